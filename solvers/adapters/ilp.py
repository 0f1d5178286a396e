"""What the adapters of integer programming solvers share."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import replace

import numpy as np

from jointie.solvers.arrays import Floats
from jointie.solvers.components import extract, split
from jointie.solvers.lowering import Linear, lower
from jointie.solvers.precision import NEGLIGIBLE, sharpened
from jointie.solvers.problem import Options, Problem
from jointie.solvers.solver import Clock, ComponentSolver, Outcome

TOLERANCE = 1e-6  # the difference in objective that such solvers are made to see
RAISED, LARGEST = 2.0**16, 2.0**24  # gains are scaled up to the first, and down to the second
LOADING_SPEED = 1e6  # in size per second; no solver is likely to read a model faster


class IlpSolver(ComponentSolver):
    """The base of a solver that takes each component as an integer linear program."""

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


def _shift(sizes: Floats) -> int:
    """The power of two that brings the smallest size up to 1, as far as the largest allows."""
    if len(sizes) == 0:
        return 0
    smallest, largest = math.log2(sizes.min()), math.log2(sizes.max())
    up = min(math.ceil(-smallest), math.floor(math.log2(RAISED) - largest))
    return min(max(up, 0), math.floor(math.log2(LARGEST) - largest))
