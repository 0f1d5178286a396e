"""The first two methods of `auto` in one compiled call, since calls are most of a small solve."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from jointie.solvers.arrays import Bools, Floats, Ints, Offsets, read_only
from jointie.solvers.components import Arrays, arrays, objective
from jointie.solvers.enumeration import MOST_SIZE, MOST_VARIABLES, TIE, new_scratch, write_best
from jointie.solvers.kernels import can_wait, kernel, signed, unchecked
from jointie.solvers.partition import Components, find_components
from jointie.solvers.precision import NEGLIGIBLE
from jointie.solvers.problem import Constraints, Problem, Solution
from jointie.solvers.search.branching import (
    BRIEF_EFFORT,
    FEASIBLE,
    FIRST_CAPACITY,
    IMPOSSIBLE,
    OPTIMAL,
    UNKNOWN,
    Incumbents,
    search,
)

SMALL = 2_000  # variables and literals
GAVE_UP = -1  # in place of a number of components
BOOL, INT8 = np.dtype(np.bool_), np.dtype(np.int8)
ONE_COMPONENT = read_only(np.zeros(SMALL), np.int32)


def solve_at_once(problem: Problem, count: int = 1) -> Solution | None:
    """What enumeration and a brief search give for a small problem, if they settle all of it.

    ``count`` is a guess at the number of components. Microseconds count here.
    """
    rows = problem.constraints
    variables = rows.variables
    if variables + len(rows.literals) > SMALL or can_wait(_solve):
        return None
    values, statuses, objectives = np.empty(variables, BOOL), np.empty(count, INT8), np.empty(count)
    found = _machine_code()(
        rows.starts, rows.literals, rows.low, rows.high, problem.scores, problem.weights,
        values, statuses, objectives,
    )  # fmt: skip
    if found != count:
        return None if found == GAVE_UP else solve_at_once(problem, found)
    owners = ONE_COMPONENT[:variables] if count == 1 else rows.components.of_variable
    return Solution(values, owners, statuses, objectives, objectives.copy(), {})


@cache
def _machine_code() -> Callable[..., int]:
    """It needs no check of its arguments, since all problems have arrays of the same types."""
    empty = Problem(Constraints.from_rows(0, []), np.empty(0), np.empty(0))
    return unchecked(_solve, *arrays(empty), np.empty(0, BOOL), np.empty(0, INT8), np.empty(0))


@kernel
def _solve(
    starts: Offsets, literals: Ints, low: Ints, high: Ints, scores: Floats, weights: Floats,
    values: Bools, statuses: NDArray[np.int8], objectives: Floats,
) -> int:  # fmt: skip
    """Fill in the arrays of a `Solution`, if they have the right length.

    Return the number of components, or GAVE_UP if one is left open or its proof is in doubt.
    """
    problem = Arrays(starts, literals, low, high, scores, weights)
    parts = Components(*find_components(len(scores), starts, literals))
    count = len(parts.sizes)
    if count != len(statuses):
        return count
    for variable in range(len(scores)):
        values[variable] = False

    scratch, ranking = new_scratch(1)
    larger = 0
    for component in range(count):
        variables = parts.variable_starts[component + 1] - parts.variable_starts[component]
        if variables > MOST_VARIABLES or parts.sizes[component] > MOST_SIZE:
            statuses[component], objectives[component] = UNKNOWN, -np.inf
            larger += 1
            continue
        loss = write_best(problem, parts, component, scratch, ranking, values)
        if loss < np.inf and TIE * loss > NEGLIGIBLE:
            return GAVE_UP
        objectives[component] = objective(problem, parts, component, values)
        statuses[component] = OPTIMAL if loss < np.inf else IMPOSSIBLE
    if larger == 0:
        return count

    components, bounds = np.empty(larger, np.int32), np.empty(count)
    for component in range(count):
        if statuses[component] == UNKNOWN:
            larger -= 1
            components[larger], bounds[component] = component, np.inf
    full, doubts, stop = np.empty(count, np.bool_), np.empty(count), np.zeros(1, np.bool_)
    found = Incumbents(values, statuses, objectives, bounds, full, doubts)
    capacity = signed(FIRST_CAPACITY)  # a literal would compile `search` a second time
    search(problem, parts, components, capacity, BRIEF_EFFORT, stop, found)
    for searched in components:
        if doubts[searched] > 0 or statuses[searched] in (FEASIBLE, UNKNOWN):
            return GAVE_UP
    return count
