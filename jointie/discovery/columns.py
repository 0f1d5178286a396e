"""Which columns hold labels, which recur in all instances, and which hold an instance's things."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from jointie.mln.constants import WHOLE
from jointie.mln.language.syntax import Atom, Predicate, Program, Term, Variable, is_numeric

MOST_LABELS = 2000
MOST_THINGS = 3  # columns of a predicate; patterns over wider ones are too many to try

Domains = Mapping[str, set[str]]
"""The constants of each type in one instance."""


def domain_of(type_name: str) -> str:
    """The table that lists an instance's constants of the type. No rule can name it."""
    return f"#{type_name}"


def role_of(fact: Predicate, column: int) -> str:
    """The predicate for whatever stands in this column of some fact."""
    return fact.name if len(fact.types) == 1 else f"In_{fact.name}_{column + 1}"


class Columns:
    def __init__(self, program: Program, domains: Sequence[Domains]) -> None:
        self._program, self._domains = program, domains
        types = {name for it in program.predicates.values() for name in it.types}
        self.label_types = set(filter(self._holds_labels, types))
        derived = {rule.head.predicate for rule in program.derivations}  # no instance lists them
        self.predicates = [
            predicate
            for predicate in program.predicates.values()
            if predicate.name not in derived
            and len(self.things(predicate)) <= MOST_THINGS
            and not any(map(is_numeric, predicate.types))
        ]
        self.open = [predicate for predicate in self.predicates if not predicate.closed]
        self.closed = [predicate for predicate in self.predicates if predicate.closed]

    def labels(self, predicate: Predicate) -> list[int]:
        return [at for at, name in enumerate(predicate.types) if name in self.label_types]

    def things(self, predicate: Predicate) -> list[int]:
        return [at for at, name in enumerate(predicate.types) if name not in self.label_types]

    def is_sequence(self, predicate: Predicate) -> bool:
        """Whether it is about one thing, which is a position."""
        things = self.things(predicate)
        return len(things) == 1 and self._is_numbered(predicate.types[things[0]])

    def atom(self, predicate: Predicate, things: Sequence[Term], label: str) -> Atom:
        """The atom about these things. Its labels are variables named like ``r`` or ``+r``."""
        terms = dict(zip(self.things(predicate), things, strict=True))
        for number, at in enumerate(self.labels(predicate)):
            terms[at] = Variable(f"{label.lstrip('+')}{number or ''}", label.startswith("+"))
        return Atom(predicate.name, tuple(terms[at] for at in sorted(terms)))

    def fits(self, *atoms: tuple[Predicate, Sequence[Variable]]) -> bool:
        """Whether each variable would stand in columns of one type."""
        typed = {
            (variable, predicate.types[at])
            for predicate, variables in atoms
            for variable, at in zip(variables, self.things(predicate), strict=True)
        }
        return len(typed) == len(dict(typed))

    def _holds_labels(self, name: str) -> bool:
        predicates = [it for it in self._program.predicates.values() if name in it.types]
        if any(it.types.count(name) > 1 for it in predicates if not it.closed):
            return False  # such as the events that an order relates
        keyed = [it.types.index(name) in it.labels for it in predicates if it.labels]
        if keyed:
            return all(keyed)
        if name in self._program.domains:
            return True
        instances = Counter(it for each in self._domains for it in each.get(name, ()))
        if not 0 < len(instances) <= MOST_LABELS or instances.total() < 3 * len(instances):
            return False
        if not self._is_numbered(name):
            return True
        # Numbers are positions, unless they come last and every instance has the same ones.
        last = all(it.types[-1] == name for it in predicates if not it.closed)
        return last and min(instances.values()) == len(self._domains)

    def _is_numbered(self, name: str) -> bool:
        return all(WHOLE.fullmatch(it) for each in self._domains for it in each.get(name, ()))
