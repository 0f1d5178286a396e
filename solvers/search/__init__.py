"""Our exact branch and bound."""

from __future__ import annotations

import math

import numpy as np

from solvers.batches import run_batches
from solvers.components import arrays, split
from solvers.problem import Bools, Ints, Options, Problem, Solution
from solvers.search.branching import UNKNOWN, Found, search
from solvers.solver import DEFAULTS, Clock, Solver, unsettled
from solvers.walksat import WalkSat

# Effort is work per unit of a component's size; a unit of work takes a few nanoseconds.
FIRST_EFFORT = 1_000
FIRST_CAPACITY = 512
CAPACITY = 8_192  # variables in violated rows, per component; the memory needed is quadratic


class Search(Solver):
    """Our compiled exact branch and bound."""

    name = "search"

    def solve(self, problem: Problem, options: Options = DEFAULTS) -> Solution:
        clock = Clock(options.time_limit)
        solution = first_pass(problem, options)
        if clock.left is None:
            return deepen(problem, solution, math.inf, options)
        solution = WalkSat().improve(problem, solution, clock.share(options, 0.2))
        # Ever longer tries keep one hard component from using up the time of the others.
        effort = float(FIRST_EFFORT)
        while not clock.expired and (waiting := len(unsettled(solution)) - len(solution.notes)):
            effort = 8 * effort if waiting > options.threads else math.inf
            solution = deepen(problem, solution, effort, clock.share(options))
        return solution


def first_pass(problem: Problem, options: Options) -> Solution:
    """A short search of every component, which settles nearly all that rules on text give."""
    parts = split(problem.constraints)
    count = parts.number
    blank = Solution(
        np.zeros(len(problem.scores), np.bool_),
        parts.of_variable,
        np.full(count, UNKNOWN, np.int8),
        np.full(count, -np.inf),
        np.full(count, np.inf),
        {},
    )
    _search(problem, blank, parts.all, FIRST_CAPACITY, FIRST_EFFORT, options)
    return blank


def deepen(problem: Problem, solution: Solution, effort: float, options: Options) -> Solution:
    """Search the open components again, for better answers than the solution has."""
    components = np.array([c for c in unsettled(solution) if c not in solution.notes], np.int32)
    if len(components) == 0:
        return solution
    solution = solution.copy()
    for component in np.flatnonzero(
        _search(problem, solution, components, CAPACITY, effort, options)
    ):
        solution.notes[int(component)] = (
            f"over {CAPACITY:,} variables are in conflict, too many for `search`; use `auto`"
        )
    return solution


def _search(
    problem: Problem,
    solution: Solution,
    components: Ints,
    capacity: int,
    effort: float,
    options: Options,
) -> Bools:
    """Improve the solution in place. Return which components were too large for the capacity."""
    given, parts = arrays(problem), split(problem.constraints)
    found = Found(
        solution.values,
        solution.statuses,
        solution.objectives,
        solution.bounds,
        np.zeros(parts.number, np.bool_),
    )

    def run(batch: Ints, stop: Bools) -> None:
        search(given, parts, batch, capacity, float(effort), stop, found)

    run_batches(run, parts, components, effort, options)
    return found.full
