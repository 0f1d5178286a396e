"""Our own solvers: `auto`, `search` and `walksat`. Each is a table of methods, tried in order."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.components import split
from jointie.solvers.enumeration import enumerate_best, enumerate_k_best, is_tiny
from jointie.solvers.events import potentials
from jointie.solvers.generation import generate
from jointie.solvers.methods import Method, TableSolver
from jointie.solvers.partition import Components
from jointie.solvers.precision import sharpen
from jointie.solvers.presolve import merge_duplicate_helpers
from jointie.solvers.problem import Options, Problem, Solution, Status
from jointie.solvers.registry import get_solver
from jointie.solvers.search import search_briefly, search_longer, search_to_the_end
from jointie.solvers.search.small import solve_at_once
from jointie.solvers.solver import DEFAULTS, Answers, Clock, solution_of
from jointie.solvers.walksat import local_search

LARGE = 20_000  # in `Components.sizes`
ROUNDING = 1e-15  # of a circuit's sums, as a share of all its weights


def every(parts: Components) -> Bools:
    return np.ones(parts.number, bool)


def is_large(parts: Components) -> Bools:
    return parts.sizes >= LARGE


def generate_rows(
    solver: str, problem: Problem, solution: Solution, components: Ints, options: Options
) -> Solution:
    return generate(problem, solution, components, get_solver(solver).solve, options)


def circuit_best(
    problem: Problem, solution: Solution, components: Ints, options: Options
) -> Solution:
    """Prove the components that are narrow enough for a circuit."""
    from jointie.solvers.circuits.settle import settle  # slow to import, and seldom needed

    clock, parts = Clock(options.time_limit), split(problem.constraints)
    new = settle(problem, solution, options)
    proven = (new.statuses == Status.OPTIMAL) & (solution.statuses != Status.OPTIMAL)
    if proven.any():
        soft = np.abs(np.where(problem.weights < np.inf, problem.weights, 0))
        totals = np.bincount(parts.of_variable, np.abs(problem.scores), parts.number)
        totals += np.bincount(parts.of_row, soft, parts.number)
        resolutions = np.where(proven, ROUNDING * totals, 0)
        sharpen(problem, new, resolutions, lambda own: Auto().solve(own, clock.remaining(options)))
    return new


def circuit_k_best(
    problem: Problem, components: Ints, k: int, options: Options
) -> dict[int, Answers]:
    from jointie.solvers.circuits import LIGHT, compile_circuit

    seconds = options.time_limit
    circuit = compile_circuit(problem, components=components, effort=LIGHT, time_limit=seconds)
    ranked, parts = circuit.ranked(potentials(problem)), split(problem.constraints)

    def answers(component: int) -> Answers:
        for loss, events in ranked.worlds(component, k):
            values = np.zeros(len(parts.variables_of(component)), bool)
            values[parts.local[events[events < len(problem.scores)]]] = True
            yield loss, values

    return {each: answers(each) for each in components[circuit.covered[components]].tolist()}


def highs(problem: Problem, solution: Solution, components: Ints, options: Options) -> Solution:
    from jointie.solvers.adapters.highs import Highs  # slow to import, and seldom needed

    return Highs().improve(problem, solution, options)


# Each row: the components that it takes, its share of the time that is left, and what it answers.
FIRST_STEPS = (
    Method(is_tiny, None, best=enumerate_best, k_best=enumerate_k_best),
    Method(every, 0.8, best=search_briefly),
    Method(is_large, 1.0, presolve=merge_duplicate_helpers),
)
AUTO = (
    *FIRST_STEPS,
    Method(is_large, 0.6, best=partial(generate_rows, "auto")),
    Method(every, 0.15, best=circuit_best, k_best=circuit_k_best),
    Method(every, 0.2, best=search_longer),
    Method(every, 0.8, best=local_search, needs_limit=True),
    Method(every, 1.0, best=highs),
)
SEARCH = (
    *FIRST_STEPS,
    Method(is_large, 0.6, best=partial(generate_rows, "search")),
    Method(every, 0.5, best=local_search, needs_limit=True),
    Method(every, 1.0, best=search_to_the_end),
)
WALKSAT = (Method(every, 1.0, best=local_search),)


class Search(TableSolver):
    """Our compiled exact branch and bound."""

    name = "search"
    methods: ClassVar[Sequence[Method]] = SEARCH

    def solve(self, problem: Problem, options: Options = DEFAULTS) -> Solution:
        return solve_at_once(problem) or super().solve(problem, options)


class Auto(Search):
    """The default: `search`, with circuits for narrow components and HiGHS for hard ones."""

    name = "auto"
    methods = AUTO
    chooses_methods = True


class WalkSat(TableSolver):
    """Our compiled MaxWalkSAT with annealing: local search, seeded, with no proof."""

    name = "walksat"
    methods = WALKSAT

    def solve(self, problem: Problem, options: Options = DEFAULTS) -> Solution:
        return self.improve(problem, solution_of(problem, problem.scores > 0), options)
