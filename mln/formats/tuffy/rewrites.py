"""Keys and small counts as plain clauses, which Tuffy then grounds for itself."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from jointie.mln.constants import number_of
from jointie.mln.language.syntax import (
    And,
    Atom,
    Call,
    Comparison,
    Condition,
    Constant,
    Count,
    Implies,
    Not,
    Offset,
    Predicate,
    Rule,
    Variable,
    substitute,
)

MAX_CAP = 4
BEFORE = "<"  # no user's predicate has this name


def exclusions(predicate: Predicate) -> Iterator[Rule]:
    """No key has two labels. Tuffy's own `!` overlooks a label that evidence gives."""
    columns = range(len(predicate.types))
    one = tuple(Variable(f"a{at + 1}") for at in columns)
    other = tuple(Variable(f"b{at + 1}") if at in predicate.labels else one[at] for at in columns)
    both = And((Atom(predicate.name, one), Atom(predicate.name, other)))
    for at in predicate.labels:
        yield Rule(Implies(both, Condition(Call("=", (one[at], other[at])))), math.inf)


class Cap(NamedTuple):
    """A hard `COUNT(x: P(..., x, ...)) <= limit`, as a clause against one atom too many.

    The clause needs facts of `BEFORE`, an order on the counted column, to name each set once.
    """

    predicate: str
    column: int
    limit: int
    clause: Rule


def cap_of(rule: Rule) -> Cap | None:
    match rule.formula:
        case Comparison(
            Count((name,), (Atom(predicate, terms) as atom,), False),
            "<=" | "<" as sign,
            Constant(n),
        ) if rule.hard and terms.count(Variable(name)) == 1:
            most = number_of(n) - 1 if sign == "<" else number_of(n)
            if most not in range(1, MAX_CAP + 1) or any(isinstance(t, Offset) for t in terms):
                return None
            limit = int(most)
            copies = [Variable(f"{name} {number}") for number in range(1, limit + 2)]
            *chosen, extra = (substitute(atom, {name: copy}) for copy in copies)
            order = (Atom(BEFORE, pair) for pair in pairwise(copies))
            clause = Rule(Implies(And((*chosen, *order)), Not(extra)), math.inf)
            return Cap(predicate, terms.index(Variable(name)), limit, clause)
    return None
