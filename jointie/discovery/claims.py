"""Patterns, what happens in their cases, and the rules that this bears out.

A pattern is a rule with its conclusion left open, such as ``Rel(a, b, +r) => Rel(b, a, +s)``.
Each binding of its body is a *case*. The case's *outcome* lists the matches of the head, each as
the values of the head's ``+`` variables. Cases are kept apart by the body's ``+`` variables.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from jointie.discovery.worlds import Row, World, bindings
from jointie.mln.language.parser import parse_program
from jointie.mln.language.syntax import (
    And,
    Comparison,
    Constant,
    Count,
    Formula,
    Implies,
    Not,
    atoms_in,
    free_variables,
    marked_variables,
)

SUPPORT = 20  # cases; with fewer, that a rule was never broken may be luck, and it stays soft

Outcome = tuple[Row, ...]
Outcomes = Counter[Outcome]
"""How many cases had each outcome."""


@dataclass(frozen=True)
class Pattern:
    body: tuple[Formula, ...]
    head: tuple[Formula, ...]
    over: tuple[Formula, ...] = ()  # further literals that find the cases, but go without saying
    counted: tuple[str, ...] = ()  # variables that belong to the head alone, though `over` has them
    optional: bool = False  # a case in which the head has no match at all is left out

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The variables by which cases are kept apart."""
        return marked_variables(*self.body, *self.over)

    @cached_property
    def asked(self) -> tuple[str, ...]:
        """The variables whose values make an outcome."""
        return tuple(name for name in marked_variables(*self.head) if name not in self.labels)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """Those that a case binds."""
        return tuple(it for it in _names((*self.body, *self.over)) if it not in self.counted)

    @cached_property
    def fresh(self) -> tuple[str, ...]:
        """Those that a count of the head runs over."""
        return tuple(it for it in _names(self.head) if it not in (*self.variables, *self.asked))

    @cached_property
    def predicates(self) -> frozenset[str]:
        parts = (*self.body, *self.head, *self.over)
        return frozenset(atom.predicate for part in parts for atom in atoms_in(part))

    def observe(self, worlds: Iterable[World]) -> dict[Row, Outcomes]:
        """The outcomes of the cases in these worlds, by the cases' labels."""
        found: dict[Row, Outcomes] = defaultdict(Counter)
        for world in worlds:
            matches = bindings((*self.body, *self.over), world, {})
            for values in {tuple(each[name] for name in self.variables) for each in matches}:
                case = dict(zip(self.variables, values, strict=True))
                heads = bindings(self.head, world, case)
                outcome = tuple(sorted(tuple(each[it] for it in self.asked) for each in heads))
                if outcome or not self.optional:
                    found[tuple(case[name] for name in self.labels)][outcome] += 1
        return dict(sorted(found.items()))


def labels_in(outcomes: Outcomes) -> Counter[Row]:
    """In how many cases the head had each label."""
    labels = Counter[Row]()
    for outcome, count in sorted(outcomes.items()):
        labels.update(dict.fromkeys(outcome, count))
    return labels


def _names(parts: Iterable[Formula]) -> list[str]:
    return list(dict.fromkeys(name for part in parts for name in free_variables(part)))


@dataclass(frozen=True)
class Bound:
    """The head has at least ``low`` matches, and at most ``high``."""

    low: int
    high: float = math.inf

    def holds(self, outcome: Outcome) -> bool:
        return self.low <= len(outcome) <= self.high


@dataclass(frozen=True)
class AnyOf:
    """The head holds with one of these labels."""

    labels: tuple[Row, ...]

    def holds(self, outcome: Outcome) -> bool:
        return any(label in outcome for label in self.labels)


@dataclass(frozen=True)
class Lacks:
    """The head does not hold with this label."""

    label: Row

    def holds(self, outcome: Outcome) -> bool:
        return self.label not in outcome


Conclusion = Bound | AnyOf | Lacks
SOME, NONE = Bound(1), Bound(0, 0)


class Support(NamedTuple):
    """How some cases bear out a rule."""

    broken: int
    cases: int

    @classmethod
    def of(cls, conclusion: Conclusion, *parts: Outcomes) -> Support:
        outcomes = [item for part in parts for item in part.items()]
        broken = sum(count for outcome, count in outcomes if not conclusion.holds(outcome))
        return cls(broken, sum(count for _, count in outcomes))

    def within(self, tolerance: float) -> bool:
        return self.broken <= tolerance * self.cases

    @property
    def certain(self) -> bool:
        """Whether the rule may be hard."""
        return self.broken == 0 and self.cases >= SUPPORT

    @property
    def weight(self) -> float:
        """Of the rule when it is soft: the log-odds of its being kept."""
        return math.log((self.cases - self.broken + 1) / (self.broken + 1))

    def __str__(self) -> str:
        return f"Broken in {self.broken:,} of {self.cases:,}"


class Claim(NamedTuple):
    labels: Row | None  # of the cases that it is about; None for all
    conclusion: Conclusion
    support: Support


@cache
def parse_pattern(declarations: str, rule: str) -> tuple[Pattern, Bound]:
    """A pattern from the text of a rule, and what the rule concludes. Its head is a conjunction,
    a negated atom or a count."""
    formula = parse_program(f"{declarations}\n0 {rule}").rules[-1].formula
    body: tuple[Formula, ...] = ()
    head = formula
    if isinstance(formula, Implies):
        body, head = _conjuncts(formula.body), formula.head
    match head:
        case Comparison(Count(counted, parts), sign, Constant(text)):
            number = int(text)
            bound = Bound(0 if sign == "<=" else number, math.inf if sign == ">=" else number)
            return Pattern(body, parts, () if body else parts, counted), bound
        case Not(atom):
            return Pattern(body, (atom,)), NONE
    return Pattern(body, _conjuncts(head)), SOME


def _conjuncts(formula: Formula) -> tuple[Formula, ...]:
    return formula.parts if isinstance(formula, And) else (formula,)
