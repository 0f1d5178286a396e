"""The base classes for adapters of other people's solvers."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jointie.solvers.arrays import Floats
from jointie.solvers.components import extract, split
from jointie.solvers.local.annealing import Walk
from jointie.solvers.lowering import Linear, lower
from jointie.solvers.precision import NEGLIGIBLE, sharpened
from jointie.solvers.problem import Options, Problem, Solution, Status
from jointie.solvers.solver import (
    DEFAULTS,
    TOO_WIDE,
    Clock,
    Outcome,
    Solver,
    describe_largest,
    solution_of,
    unsettled,
    with_better,
    with_outcomes,
)
from jointie.solvers.watch import advising

FIRST_SHARE, FIRST_EFFORT = 0.25, 2  # of the local search for a first answer under a time limit
TOLERANCE = 1e-6  # the difference in objective that such solvers are made to see
RAISED, LARGEST = 2.0**16, 2.0**24  # gains are scaled up to the first, and down to the second
LOADING_SPEED = 1e6  # in size per second; no solver is likely to read a model faster


class ComponentSolver(Solver):
    """A solver that is given one component at a time, each with a share of the time limit."""

    @abstractmethod
    def solve_component(self, problem: Problem, component: int, options: Options) -> Outcome:
        """See `components.extract` and `lowering.lower` for the component."""

    def solve(self, problem: Problem, options: Options = DEFAULTS) -> Solution:
        clock = Clock(options.time_limit)
        solution = solution_of(problem, problem.scores > 0)
        if options.time_limit is not None:
            solution = _with_incumbents(problem, solution, clock.share(options, FIRST_SHARE))
        solution = self.improve(problem, solution, clock.remaining(options))
        # The first guess for a refused component is no answer of this solver's.
        refused = [component for component, note in solution.notes.items() if note != TOO_WIDE]
        solution.statuses[refused], solution.objectives[refused] = Status.UNKNOWN, -np.inf
        return solution

    def improve(self, problem: Problem, solution: Solution, options: Options) -> Solution:
        """Work on the components that the solution leaves open, and keep the better of each."""
        clock, sizes = Clock(options.time_limit), split(problem.constraints).sizes
        waiting = sorted(unsettled(solution).tolist(), key=sizes.__getitem__)
        given: dict[int, float] = {}
        with advising(options.time_limit, describe_largest(problem)):
            while waiting and not clock.expired:
                outcomes = dict(self._take_turns(problem, waiting, given, clock, options))
                solution = with_outcomes(problem, solution, outcomes.items())
                waiting = [c for c, found in outcomes.items() if not (found.proven or found.note)]
        return solution

    def _take_turns(
        self,
        problem: Problem,
        components: list[int],
        given: dict[int, float],
        clock: Clock,
        options: Options,
    ) -> Iterator[tuple[int, Outcome]]:
        """Try each component once. ``given`` keeps the seconds of each one's last try."""
        sizes = split(problem.constraints).sizes
        size_left = sizes[components].sum()
        for done, component in enumerate(components):
            share = max(sizes[component] / size_left, 1 / (len(components) - done))
            limited = clock.share(options, share)
            seconds = math.inf if limited.time_limit is None else limited.time_limit
            size_left -= sizes[component]
            # A second try starts afresh, so it is worth making only with much more time.
            if seconds > 2 * given.get(component, 0):
                given[component] = seconds
                yield component, self.solve_component(problem, component, limited)


class IlpSolver(ComponentSolver):
    """A solver that is given each component as an integer program."""

    @abstractmethod
    def solve_linear(self, model: Linear, options: Options) -> Outcome:
        """Solve at zero gap. The model has rows, and the bound leaves out its offset.

        Its gains are already scaled to suit the usual tolerances.
        """

    def solve_component(self, problem: Problem, component: int, options: Options) -> Outcome:
        clock, parts = Clock(options.time_limit), split(problem.constraints)
        if clock.left is not None and parts.sizes[component] > LOADING_SPEED * max(clock.left, 0.1):
            return Outcome()
        model = lower(problem, component)
        if model.offset == -math.inf:
            return Outcome(proven=True)
        if len(model.low) == 0:
            return Outcome(model.gains > 0, proven=True)

        sizes = np.abs(model.gains[model.gains != 0])
        shift = _shift(sizes)
        scaled = Linear(0.0, np.ldexp(model.gains, shift), *model[2:])
        outcome = self.solve_linear(scaled, clock.remaining(options))
        resolution = math.ldexp(TOLERANCE, -shift)
        bound = math.ldexp(outcome.bound, -shift) + model.offset + resolution
        is_fine = resolution <= NEGLIGIBLE * sizes.min(initial=1)
        if is_fine or not outcome.proven or outcome.values is None:
            return replace(outcome, bound=bound)

        def again(own: Problem) -> Outcome:
            return self.solve_component(own, 0, clock.remaining(options))

        own = extract(problem, component)
        return sharpened(own, outcome.values[: len(own.scores)], resolution, again)


def _with_incumbents(problem: Problem, solution: Solution, options: Options) -> Solution:
    """With an answer from a brief local search in the components that have none."""
    components = np.flatnonzero(solution.statuses == Status.UNKNOWN).astype(np.int32)
    if len(components) == 0:
        return solution
    clock, walk = Clock(options.time_limit), Walk(problem, solution.values, options.seed)
    solution = with_better(problem, solution, walk.values)  # helpers may be all that was wrong
    walk.round(components, FIRST_EFFORT, clock.remaining(options))
    return with_better(problem, solution, walk.values)


def _shift(sizes: Floats) -> int:
    """The power of two that brings the smallest size up to 1, as far as the largest allows."""
    if len(sizes) == 0:
        return 0
    smallest, largest = math.log2(sizes.min()), math.log2(sizes.max())
    up = min(math.ceil(-smallest), math.floor(math.log2(RAISED) - largest))
    return min(max(up, 0), math.floor(math.log2(LARGEST) - largest))
