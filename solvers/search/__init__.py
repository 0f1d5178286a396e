"""Our exact branch and bound, as methods for the tables in `auto`."""

from __future__ import annotations

import math

import numpy as np

from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.components import arrays, split
from jointie.solvers.precision import sharpen
from jointie.solvers.problem import Options, Problem, Solution
from jointie.solvers.search.branching import (
    BRIEF_EFFORT,
    FIRST_CAPACITY,
    Incumbents,
    search,
)
from jointie.solvers.solver import Clock, blank_solution, unsettled
from jointie.solvers.watch import run_on_components

LONGER_EFFORT = 10_000.0  # about what HiGHS would spend on an easy component of the same size
CAPACITIES = (FIRST_CAPACITY, 2_048, 8_192)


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
