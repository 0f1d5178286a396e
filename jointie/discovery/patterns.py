"""The patterns worth trying under some declarations, the most general first."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from jointie.discovery.claims import Claim, Pattern
from jointie.discovery.columns import Columns, domain_of, role_of
from jointie.discovery.evidence import Evidence
from jointie.mln.language.syntax import (
    Atom,
    Call,
    Condition,
    Formula,
    Not,
    Offset,
    Predicate,
    Term,
    Variable,
)

A, B, C = Variable("a"), Variable("b"), Variable("c")
THINGS = (A, B, C, Variable("d"))


class Family(NamedTuple):
    """One kind of rule about particular predicates."""

    kind: str  # the rule's label
    pattern: Pattern
    claims: Callable[[Evidence], list[Claim]] = Evidence.bounds


def families(columns: Columns) -> list[Family]:
    """An earlier family that holds makes later ones needless, so the order shapes the result."""
    kinds = (_keys, _through_facts, _links, _sequences, _groups, _partners, _chains, _exclusions)
    return list(dict.fromkeys(family for kind in kinds for family in kind(columns)))


def _keys(columns: Columns) -> Iterator[Family]:
    """``COUNT(r: Entity(a, r)) <= 1``: how many labels a thing has."""
    for predicate in columns.open:
        if columns.labels(predicate) and not predicate.labels:
            yield from _counts("key", columns, predicate, columns.things(predicate))


def _partners(columns: Columns) -> Iterator[Family]:
    """How many atoms each thing is in, how many there are, and which things are in any."""
    for predicate in columns.open:
        things, labels = columns.things(predicate), columns.labels(predicate)
        for group in [*([column] for column in things if len(things) > 1), []]:
            yield from _counts("count", columns, predicate, group)
            if labels and things:
                yield from _counts("count", columns, predicate, group, by_label=True)
    for body, head in itertools.product(columns.open, repeat=2):
        if len(columns.things(body)) == 1 and len(columns.things(head)) == 2:
            atom = columns.atom(body, [A], "+r")
            for ends in ([A, B], [B, A]):
                if columns.fits((body, [A]), (head, ends)):
                    yield Family("linked", Pattern((atom,), (columns.atom(head, ends, "s"),)))


def _counts(
    kind: str, columns: Columns, predicate: Predicate, group: list[int], by_label: bool = False
) -> Iterator[Family]:
    """Counts of the predicate's atoms that agree in the columns of the group."""
    things = columns.things(predicate)
    atom = columns.atom(predicate, THINGS[: len(things)], "+r" if by_label else "r")
    if len(group) <= 1:  # a lower bound is about every thing, with or without an atom
        shared = [*group, *columns.labels(predicate)] if by_label else group
        every = [Atom(domain_of(predicate.types[at]), (atom.terms[at],)) for at in shared]
        yield Family(kind, Pattern((), (atom,), tuple(every)))
    if group:  # groups without an atom would drown the few that break an upper bound
        rest = [at for at in range(len(atom.terms)) if at not in group]
        rest = [at for at in rest if at in things or not by_label]
        counted = tuple(atom.terms[at].name for at in rest)  # type: ignore[union-attr]
        yield Family(kind, Pattern((), (atom,), (atom,), counted))


def _links(columns: Columns) -> Iterator[Family]:
    """``Rel(a, b, +r) => Rel(b, a, +s)``, ``Works_for(a, b) => Type(b, +s)`` and their like."""
    for body, head, things in _linked(columns):
        atom = columns.atom(body, THINGS[: len(columns.things(body))], "+r")
        if body == head and len(things) == 2 and things[0] == B:
            same_label = Pattern((atom,), (columns.atom(head, things, "+r"),))
            yield Family("symmetry", same_label)
        if len(things) < len(columns.things(body)):
            kind = "signature"
        else:
            kind = "inverse" if list(things[:2]) == [B, A] else "implication"
        yield _concluding(kind, columns, (atom,), head, things)


def _exclusions(columns: Columns) -> Iterator[Family]:
    """``Topic(+r) => !Topic(+s)``. These tables can be long, so they come last."""
    for body, head, things in _linked(columns):
        if columns.labels(head) and not head.labels and not head.closed:
            atom = columns.atom(body, THINGS[: len(columns.things(body))], "+r")
            pattern = Pattern((atom,), (columns.atom(head, things, "+s"),))
            yield Family("exclusion", pattern, Evidence.exclusions)


def _linked(columns: Columns) -> Iterator[tuple[Predicate, Predicate, Sequence[Variable]]]:
    """Each body with each head whose things are among the body's, and those things."""
    for body, head in itertools.product(columns.predicates, repeat=2):
        own, wanted = THINGS[: len(columns.things(body))], len(columns.things(head))
        if (body.closed and head.closed) or (own and not wanted):
            continue
        for things in itertools.permutations(own, wanted):
            is_the_body = body == head and things == own and not columns.labels(head)
            if not is_the_body and columns.fits((body, own), (head, things)):
                yield body, head, things


def _sequences(columns: Columns) -> Iterator[Family]:
    """``Tag(i, +r) => Tag(i - 1, +s)``: what may stand before and after what."""
    position = Variable("i")
    for body, head in itertools.product(filter(columns.is_sequence, columns.open), repeat=2):
        if columns.fits((body, [position]), (head, [position])):
            atom = columns.atom(body, [position], "+r")
            for step in (-1, 1):
                yield _concluding("sequence", columns, (atom,), head, [Offset(position, step)])


def _chains(columns: Columns) -> Iterator[Family]:
    """``Rel(a, b, +r), Rel(b, c, +s) => Rel(a, c, +t)``."""
    pairs = [predicate for predicate in columns.open if len(columns.things(predicate)) == 2]
    for first, second, head in itertools.product(pairs, repeat=3):
        if columns.fits((first, [A, B]), (second, [B, C]), (head, [A, C])):
            body: list[Formula] = [
                columns.atom(first, [A, B], "+r"),
                columns.atom(second, [B, C], "+s"),
            ]
            if len({head.types[column] for column in columns.things(head)}) == 1:
                body.append(Condition(Call("!=", (A, C))))
            yield _concluding("chain", columns, tuple(body), head, [A, C], "+t")


def _concluding(
    kind: str,
    columns: Columns,
    body: tuple[Formula, ...],
    head: Predicate,
    things: Sequence[Term],
    label: str = "+s",
) -> Family:
    """The family that asks whether the head holds of these things, and with which labels."""
    # Rules do not range over a key that nobody scored, but the end of a sequence is false.
    unscored = bool(head.labels) and not head.optional and not head.closed
    optional = unscored and not any(isinstance(thing, Offset) for thing in things)
    pattern = Pattern(body, (columns.atom(head, things, label),), optional=optional)
    if not columns.labels(head):
        return Family(kind, pattern)
    single = head.labels or head.closed
    return Family(kind, pattern, Evidence.choices if single else Evidence.implications)


def _through_facts(columns: Columns) -> Iterator[Family]:
    """``Topic(a), Parent(a, b) => Topic(b)``, and ``Entity(a, r), Overlap(a, b) => ...``."""
    for link, _, atom, head in _neighbours(columns):
        yield Family("neighbour", Pattern((atom, link), (head,)))


def _groups(columns: Columns) -> Iterator[Family]:
    """Counts within the sets that facts define, such as the tops or the children of a tree."""
    for fact, predicate in itertools.product(columns.closed, columns.open):
        for at, column in _joins(fact, predicate):
            head, context = _joined(columns, predicate, column, B, "s")
            member = Atom(role_of(fact, at), (B,))
            yield Family("group", Pattern((), (head, Not(member)), context))
            yield Family("group", Pattern((), (head, member), context))
    for link, owner, atom, head in _neighbours(columns):
        yield Family("group", Pattern((atom, owner), (link, head)))
    binary = [fact for fact in columns.closed if len(fact.types) == 2]
    for fact, predicate in itertools.product(binary, columns.open):
        for at, column in _joins(fact, predicate):
            head, context = _joined(columns, predicate, column, B, "s")
            link, owner = _link(fact, 1 - at)
            yield Family("group", Pattern((owner,), (link, head), context))


def _neighbours(columns: Columns) -> Iterator[tuple[Atom, Atom, Atom, Atom]]:
    """A fact about a and b, the fact that a has some such b, and open atoms about a and b."""
    for fact in (fact for fact in columns.closed if len(fact.types) == 2):
        for body, head in itertools.product(columns.open, repeat=2):
            for (at, here), (other, there) in itertools.product(
                _joins(fact, body), _joins(fact, head)
            ):
                if at != other:
                    atom, _ = _joined(columns, body, here, A, "+r")
                    yield *_link(fact, at), atom, _joined(columns, head, there, B, "s")[0]


def _link(fact: Predicate, at: int) -> tuple[Atom, Atom]:
    """The fact with a in this column and b in the other, and the fact that a is in some."""
    return Atom(fact.name, (A, B) if at == 0 else (B, A)), Atom(role_of(fact, at), (A,))


def _joins(fact: Predicate, predicate: Predicate) -> list[tuple[int, int]]:
    """The pairs of their columns that have one type."""
    pairs = itertools.product(enumerate(fact.types), enumerate(predicate.types))
    return [(at, column) for (at, one), (column, other) in pairs if one == other]


def _joined(
    columns: Columns, predicate: Predicate, column: int, variable: Variable, label: str
) -> tuple[Atom, tuple[Atom, ...]]:
    """An atom with the variable in this column, and the literals that list its contexts.

    Facts about labels hold for each thing by itself, as in ``Topic(document, topic)``.
    """
    things = columns.things(predicate)
    about_labels = column not in things
    stem = "x" if about_labels or variable == A else "y"
    others: Mapping[int, Variable] = {at: Variable(f"{stem}{at or ''}") for at in things}
    terms = list(columns.atom(predicate, list(others.values()), label).terms)
    terms[column] = variable
    context = (Atom(domain_of(predicate.types[at]), (others[at],)) for at in things)
    return Atom(predicate.name, tuple(terms)), tuple(context) if about_labels else ()
