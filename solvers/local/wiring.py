"""A problem laid out for flipping variables, in which defined variables follow their inputs.

Grounding gives a nested formula a helper variable ``h``, with two hard rows that make it true
exactly when at least ``k`` of ``n`` earlier literals are:

    the literals, and ``not h`` listed k times:               at least k are true
    their negations, and ``h`` listed n - k + 1 times:        at least n - k + 1 are true

A walk that took these for ordinary rows would have to guess every helper of a variable in order to
flip it. So such pairs are recognised, and become one row that sets its helper.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jointie.solvers.arrays import Floats, Ints, Offsets
from jointie.solvers.components import Arrays, arrays
from jointie.solvers.kernels import Indices, inlined, kernel
from jointie.solvers.problem import Problem

ROW = np.dtype(
    [
        ("low", "i4"),
        ("high", "i4"),
        ("defines", "i4"),  # the variable that is true while this row holds, or -1
        ("length", "i4"),
        ("start", "i8"),
        ("weight", "f8"),  # 0 in a definition
    ],
    align=True,
)


class Wiring(NamedTuple):
    """Rows keep their numbers. The second row of a definition is empty, and holds."""

    rows: NDArray[Any]
    literals: Ints
    scores: Floats
    definition: Ints  # per variable: the row that defines it, or -1
    use_starts: Offsets  # variable v has uses[use_starts[v] : use_starts[v + 1]]
    uses: Indices  # twice the row, plus one where the variable is negated


def wire(problem: Problem) -> Wiring:
    given = arrays(problem)
    rows = np.empty(len(given.low), ROW)
    rows["low"], rows["high"], rows["defines"] = given.low, given.high, -1
    rows["start"], rows["length"] = given.starts[:-1], np.diff(given.starts)
    rows["weight"] = given.weights

    variables, first, second = definitions(problem)
    definition = np.full(len(given.scores), -1, np.int32)
    definition[variables], rows["defines"][first] = first, variables
    rows["length"][first] -= given.low[first]
    rows["length"][second] = rows["low"][second] = 0
    rows["weight"][first] = rows["weight"][second] = 0
    uses = _uses(rows, given.literals, len(definition))
    return Wiring(rows, given.literals, given.scores.copy(), definition, *uses)


def reweigh(wiring: Wiring, problem: Problem) -> None:
    """Take the scores and soft weights of a problem that has the same rows."""
    wiring.scores[:] = problem.scores
    np.copyto(wiring.rows["weight"], problem.weights, where=problem.weights < np.inf)


def definitions(problem: Problem) -> tuple[Offsets, Ints, Ints]:
    """The defined variables, and the first and second row of each one's definition."""
    first, second = _paired_rows(arrays(problem))
    variables = np.flatnonzero(second >= 0)
    return variables, first[variables], second[variables]


@kernel
def _paired_rows(problem: Arrays) -> tuple[Ints, Ints]:
    """Per variable, the rows of its definition; the second is -1 if it has none.

    A second row is compared only with the latest row that could be the first.
    """
    first, second = np.empty(len(problem.scores), np.int32), np.empty(len(problem.scores), np.int32)
    for variable in range(len(first)):
        first[variable] = second[variable] = -1
    for row in range(len(problem.low)):
        if _is_half(problem, row):
            last = problem.literals[problem.starts[row + 1] - 1]
            if second[last >> 1] >= 0:
                continue
            if last & 1:
                first[last >> 1] = row
            elif first[last >> 1] >= 0 and _are_opposite(problem, first[last >> 1], row):
                second[last >> 1] = row
    return first, second


@inlined
def _is_half(problem: Arrays, row: int) -> bool:
    """Whether it is hard, has no upper limit, and ends in `low` copies of its latest variable."""
    start, end, low = problem.starts[row], problem.starts[row + 1], problem.low[row]
    if problem.weights[row] < np.inf or not 0 < low < end - start <= problem.high[row]:
        return False
    last, fits = problem.literals[end - 1], True
    for entry in range(start, end):
        literal = problem.literals[entry]
        fits &= literal >> 1 < last >> 1 if entry < end - low else literal == last
    return fits


@inlined
def _are_opposite(problem: Arrays, first: int, second: int) -> bool:
    one, other = problem.starts[first], problem.starts[second]
    inputs = problem.starts[first + 1] - one - problem.low[first]
    fits = inputs == problem.starts[second + 1] - other - problem.low[second]
    fits &= problem.low[first] + problem.low[second] == inputs + 1
    if fits:
        for at in range(inputs):
            fits &= problem.literals[one + at] == problem.literals[other + at] ^ 1
    return fits


@kernel
def _uses(rows: NDArray[Any], literals: Ints, variables: int) -> tuple[Offsets, Indices]:
    """A counting sort of the rows' literals by variable."""
    starts = np.zeros(variables + 1, np.int64)
    for row in rows:
        for entry in range(row.start, row.start + row.length):
            starts[literals[entry] >> 1] += 1
    for variable in range(variables):
        starts[variable + 1] += starts[variable]
    uses = np.empty(starts[variables], np.uint32)
    for index in range(len(rows) - 1, -1, -1):
        for entry in range(rows[index].start, rows[index].start + rows[index].length):
            starts[literals[entry] >> 1] -= 1
            uses[starts[literals[entry] >> 1]] = 2 * index + (literals[entry] & 1)
    return starts, uses
