"""Joins under comparisons, such as of the spans that overlap, without listing every pair.

The comparisons are still checked afterwards, so these bounds only have to leave out no match.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jointie.mln.constants import Constants
from jointie.mln.grounding.formulas import Literal
from jointie.mln.language.conditions import evaluate_limit, kind_of
from jointie.mln.language.syntax import Call, Condition, Expression, Variable, free_variables
from jointie.solvers.arrays import Floats, Ints

_LESS, _MORE = ("<", "<="), (">", ">=")


class Bound(NamedTuple):
    """A column of the joined relation is at least, or at most, a number that each binding gives."""

    column: int
    is_lower: bool
    limit: Expression
    variables: Mapping[str, int]  # the limit's, each with its column in the bindings


def bounds_of(
    guards: Iterable[Literal], new: Mapping[str, int], bound: Mapping[Hashable, int]
) -> list[Bound]:
    """What the guards say of the ``new`` variables, in terms of those that are ``bound``."""
    found = []
    for guard in guards:
        if not isinstance(guard.base, Condition):
            continue
        for less, more in _ordered(guard.base.test, guard.positive):
            for side, limit, is_lower in ((more, less, True), (less, more, False)):
                names = free_variables(limit)
                if isinstance(side, Variable) and side.name in new and bound.keys() >= {*names}:
                    variables = {name: bound[name] for name in names}
                    found.append(Bound(new[side.name], is_lower, limit, variables))
    return found


def _ordered(test: Expression, holds: bool) -> Iterator[tuple[Expression, Expression]]:
    """Pairs of which the first is at most the second."""
    match test:
        case Call("AND", parts) if holds:
            for part in parts:
                yield from _ordered(part, holds)
        case Call(sign, (left, right)) if sign in _LESS + _MORE:
            yield (left, right) if (sign in _LESS) == holds else (right, left)
        case Call("=", (left, right)) if holds and "n" in (kind_of(left), kind_of(right)):
            yield from ((left, right), (right, left))


def windows(
    table: Ints, rows: Ints, bounds: Sequence[Bound], constants: Constants
) -> tuple[Ints, Ints, Ints] | None:
    """An order of the rows, and for each binding the start and the end of a run in that order.

    No other row of its instance keeps the bounds. None if some column holds more than numbers.
    """
    values = [constants.numbers[rows[:, bound.column]] for bound in bounds]
    if np.isnan(values).any():
        return None
    order = np.lexsort((values[0], rows[:, 0]))
    owners = rows[order, 0]
    starts, ends = (np.searchsorted(owners, table[:, 0], side) for side in ("left", "right"))
    for bound, column in zip(bounds, values, strict=True):
        columns = {name: table[:, at] for name, at in bound.variables.items()}
        limits = np.broadcast_to(evaluate_limit(bound.limit, columns, constants), len(table))
        keys, wanted = _by_instance(owners, column[order], table[:, 0], limits)
        if bound.is_lower:  # the running maximum is sorted, and below the limit only where all are
            starts = np.maximum(starts, np.searchsorted(np.maximum.accumulate(keys), wanted))
        else:
            least_from_here = np.minimum.accumulate(keys[::-1])[::-1]
            ends = np.minimum(ends, np.searchsorted(least_from_here, wanted, "right"))
    return order, starts, np.maximum(starts, ends)


def _by_instance(
    owners: Ints, values: Floats, askers: Ints, limits: Floats
) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers for the values and the limits, that compare by instance and then as they do."""
    ranks = np.unique(np.concatenate((values, limits)), return_inverse=True)[1]
    keys = np.concatenate((owners, askers)).astype(np.int64) * len(ranks) + ranks
    return keys[: len(values)], keys[len(values) :]
