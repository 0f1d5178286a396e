"""What the compilers share while they work on one problem."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from jointie.solvers.arrays import Ints
from jointie.solvers.circuits.draft import leaves_of, new_draft
from jointie.solvers.components import split
from jointie.solvers.problem import Problem
from jointie.solvers.solver import Clock
from jointie.solvers.watch import watched

Result = TypeVar("Result")

UNKNOWN = -1  # in place of a node
BRIEF = 2_000_000  # steps that are over before a time limit or Ctrl-C could matter
SPEED = 4e6  # the most size per second that preparing an elimination, which cannot stop, reads


class Compilation:
    def __init__(self, problem: Problem, sources: Ints, columns: int, clock: Clock) -> None:
        self.problem, self.parts, self.clock = problem, split(problem.constraints), clock
        self.leaves, self.draft = leaves_of(sources), new_draft(columns)
        self.roots = np.full(self.parts.number, UNKNOWN, np.int32)
        self.usual = np.zeros(len(problem.weights), bool)  # per row: see `Nodes.usual`

    def left(self, components: Ints) -> Ints:
        """Those that have no circuit yet, as many of the smallest as there is time to read."""
        left = components[self.roots[components] == UNKNOWN]
        if (seconds := self.clock.left) is None:
            return left
        left = left[self.parts.sizes[left].argsort(kind="stable")]
        return np.sort(left[self.parts.sizes[left].cumsum() <= SPEED * seconds])

    def run(self, steps: float, kernel: Callable[..., Result], *arguments: Any) -> Result:
        """Call a kernel whose last argument is a flag at which it gives up."""
        stop = np.zeros(1, np.bool_)
        if steps <= BRIEF:
            return kernel(*arguments, stop)
        kernel(*arguments, ~stop)  # Numba compiles it here, before the clock is read
        job = partial(kernel, *arguments, stop)
        return watched([job], partial(stop.fill, True), seconds=self.clock.left)[0]
