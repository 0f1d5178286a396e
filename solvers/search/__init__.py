"""Our exact branch and bound, as methods for the tables in `auto`."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

import numpy as np

from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.components import arrays, split
from jointie.solvers.kernels import can_wait
from jointie.solvers.precision import sharpen
from jointie.solvers.problem import Constraints, Options, Problem, Solution
from jointie.solvers.search.branching import (
    BRIEF_EFFORT,
    FIRST_CAPACITY,
    GAVE_UP,
    Incumbents,
    search,
    solve_small,
)
from jointie.solvers.solver import Clock, blank_solution, unsettled
from jointie.solvers.watch import run_on_components

LONGER_EFFORT = 10_000.0  # about what HiGHS would spend on an easy component of the same size
CAPACITIES = (FIRST_CAPACITY, 2_048, 8_192)
SMALL = 2_000  # variables and literals of a problem that one call splits and solves
BOOL, INT8, INT32 = np.dtype(np.bool_), np.dtype(np.int8), np.dtype(np.int32)

_LOADING = Lock()


def search_briefly(
    problem: Problem, solution: Solution, components: Ints, options: Options
) -> Solution:
    """This settles nearly all that rules on text give."""
    solution = solution.copy()
    _search(problem, solution, components, FIRST_CAPACITY, BRIEF_EFFORT, options)
    return solution


def search_longer(
    problem: Problem, solution: Solution, components: Ints, options: Options
) -> Solution:
    solution = solution.copy()
    _search_with_room(problem, solution, components, LONGER_EFFORT, options)
    return solution


def search_to_the_end(
    problem: Problem, solution: Solution, components: Ints, options: Options
) -> Solution:
    """Under a time limit in ever longer tries, so that no component uses up the others' time."""
    solution, clock, effort = solution.copy(), Clock(options.time_limit), BRIEF_EFFORT
    note = f"over {CAPACITIES[-1]:,} variables are in conflict, too many for `search`; use `auto`"
    while len(components) and not clock.expired:
        takes_turns = options.time_limit is not None and len(components) > options.threads
        effort = 8 * effort if takes_turns else math.inf
        full = _search_with_room(problem, solution, components, effort, clock.remaining(options))
        solution.notes.update(dict.fromkeys(full.tolist(), note))
        components = _without_notes(np.intersect1d(components, unsettled(solution)), solution)
    return solution


def solve_at_once(problem: Problem) -> Solution | None:
    """What enumeration and a brief search give for a small problem, if they settle all of it.

    Microseconds count here.
    """
    rows, scores = problem.constraints, problem.scores
    variables = len(scores)
    if variables + len(rows.literals) > SMALL or can_wait(solve_small):
        return None
    run, count = _solve_small(), 1
    values, owners = np.empty(variables, BOOL), np.empty(variables, INT32)
    while count != GAVE_UP:
        statuses, objectives, bounds = np.empty(count, INT8), np.empty(count), np.empty(count)
        try:
            count = run(
                rows.starts, rows.literals, rows.low, rows.high, scores, problem.weights,
                values, owners, statuses, objectives, bounds,
            )  # fmt: skip
        except TypeError:  # an array of another kind, which the longer way converts
            break
        if count == len(statuses):
            return Solution(values, owners, statuses, objectives, bounds, {})
    return None


@cache
def _solve_small() -> Callable[..., int]:
    """The kernel for read-only arrays alone. It then takes writable ones with no need of views."""
    compiled: Any = solve_small
    empty = Problem(Constraints.from_rows(0, []), np.empty(0), np.empty(0))
    found = np.empty(0, BOOL), np.empty(0, INT32), np.empty(0, INT8), np.empty(0), np.empty(0)
    with _LOADING:  # else one thread may forbid compiling while another waits to compile
        compiled(*arrays(empty), *found)
        if hasattr(compiled, "disable_compile"):  # it has not under NUMBA_DISABLE_JIT
            compiled.disable_compile()
    return compiled


def _search_with_room(
    problem: Problem, solution: Solution, components: Ints, effort: float, options: Options
) -> Ints:
    """Improve the solution in place. Return the components for which no capacity was enough."""
    clock, components = Clock(options.time_limit), _without_notes(components, solution)
    for capacity in CAPACITIES:
        if len(components):
            limited = clock.remaining(options)
            full = _search(problem, solution, components, capacity, effort, limited)
            components = components[full[components]]
    return components


def _without_notes(components: Ints, solution: Solution) -> Ints:
    """A note says why searching again would not help."""
    return components[~np.isin(components, list(solution.notes))]


def _search(
    problem: Problem,
    solution: Solution,
    components: Ints,
    capacity: int,
    effort: float,
    options: Options,
) -> Bools:
    """Improve the solution in place. Return which components were too large for the capacity."""
    clock, given, parts = Clock(options.time_limit), arrays(problem), split(problem.constraints)
    full, doubts = np.zeros(parts.number, np.bool_), np.zeros(parts.number)
    found = Incumbents(
        solution.values, solution.statuses, solution.objectives, solution.bounds, full, doubts
    )

    def run(batch: Ints, stop: Bools) -> None:
        search(given, parts, batch, capacity, effort, stop, found)

    def solve_again(own: Problem) -> Solution:
        whole = split(own.constraints)
        new = blank_solution(whole)
        _search(own, new, whole.all, capacity, effort, clock.remaining(options))
        return new

    run_on_components(run, parts, components, effort, options)
    sharpen(problem, solution, doubts, solve_again)
    return full
