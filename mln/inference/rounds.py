"""The best answer of a network that defers some rows, by rounds of cutting planes.

Each round solves the rows so far. That is a relaxation, so it gives a bound. Its answer is then
scored under all the rules, which adds the rows that it violates and may give a better incumbent.
The search ends when the incumbent meets the bound.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from jointie.mln.grounding import TooLarge
from jointie.mln.grounding.network import Network
from jointie.mln.inference.incumbent import (
    Incumbent,
    Relaxed,
    deferred_structures,
    instance_objectives,
    solve_relaxation,
)
from jointie.solvers.arrays import Bools, Floats
from jointie.solvers.auto import WalkSat
from jointie.solvers.cutting_planes import UNLIMITED, cutting_planes
from jointie.solvers.kernels import running_time
from jointie.solvers.problem import Options, Problem, Solution
from jointie.solvers.solver import Clock, Solver

if TYPE_CHECKING:  # SciPy is slow to import, and only structures need it
    from jointie.mln.inference.structured.relaxation import Decomposed

Transform = Callable[[Problem], Problem]
"""Changes a network's problem before it is solved: its scores, or by hard rows after its own."""

CHECKS = 2  # how many times as long as the latest check is kept back for the next
STEP = 1 / 3  # of the time that is left, for each step of the search but the last
ROUND = 1 / 12  # of the time limit, for one solve while rows are still being found


class Rounds:
    def __init__(
        self, network: Network, solver: Solver, options: Options, transform: Transform | None
    ) -> None:
        self.solver, self.options, self.clock = solver, options, Clock(options.time_limit)
        self.transform = transform or (lambda problem: problem)
        self.network, self.problem = network, self.transform(network.problem)
        self.incumbent = Incumbent(network, self.problem)
        self.latest = self.incumbent.values  # the answer of the latest relaxation
        self._is_walking = False
        self._reserve = 0.0  # seconds, kept back for checking the last answer

    def run(self) -> tuple[Network, Solution]:
        """The network has all the rows that the answer violates, unless time ran out first."""
        try:
            self._search()
        except TooLarge:
            if self.options.time_limit is None or not self.incumbent.is_feasible:
                raise
        return self.network, self.incumbent.solution(self.problem)

    def _search(self) -> None:
        if self.solver.chooses_methods and self.network.structures:
            self._decompose()
        if self.incumbent.is_settled:
            return
        self._add_likely_rows()
        if self.options.time_limit is not None:
            self._rounds(ROUND * self.options.time_limit)
        self._rounds(math.inf)
        if not (self.incumbent.is_feasible or self.incumbent.is_settled):
            # A late answer is better than none, and one without true atoms is quick to check.
            self._check(self.network.completed(np.zeros_like(self.latest)), UNLIMITED)
        self._part_unscored_clusters()

    # Relaxations

    def _rounds(self, seconds: float) -> None:
        """Cutting planes, with at most so many seconds for each solve."""
        if not self._is_over:
            cutting_planes(self.network, lambda _: self._relax(seconds), self._separate)

    def _relax(self, seconds: float) -> Relaxed:
        """Once deferred rules have defeated a short solve, local search takes its place.

        Each walk goes on from the latest answer, whose violated groundings have just got rows.
        """
        may_walk = seconds < math.inf and self.solver.chooses_methods and self.network.defers_rules
        if not (may_walk and self._is_walking):
            start = self.incumbent.values if self.incumbent.is_feasible else None
            relaxed = self._solve(self.solver, start, seconds)
            if relaxed.proven.all() or not may_walk:
                return relaxed
            self.incumbent.tighten(relaxed)
            self._is_walking, self.latest = True, relaxed.values
        return self._solve(WalkSat(), self.latest, seconds)

    def _solve(self, solver: Solver, start: Bools | None, seconds: float) -> Relaxed:
        options = self.options
        if (left := self.clock.left) is not None:
            options = replace(options, time_limit=max(0, min(seconds, left - self._reserve)))
        return solve_relaxation(self.network, self.problem, solver, options, start)

    def _separate(self, network: Network, relaxed: Relaxed) -> Network | None:
        self._learn_from(relaxed)
        return None if self._is_over else self.network

    @property
    def _is_over(self) -> bool:
        left = self.clock.left
        return self.incumbent.is_settled or (left is not None and left <= self._reserve)

    def _decompose(self) -> None:
        """The relaxation in which each structure is solved alone, by its own method."""
        if not self._decomposed.is_tied:  # so its answer violates no missing row
            relaxed = self._decomposed.solve(self.clock, prove=True)
            self.incumbent.tighten(relaxed)
            self.incumbent.offer(relaxed.values, relaxed.objectives)
            return
        relaxed = self._decomposed.solve(self.clock.part(STEP), prove=False)
        self._learn_from(relaxed)
        # A proof settles the search only if the other rules cost these structures nothing.
        # Otherwise it just gives a bound, which is of use only under a time limit.
        may_settle = (self.incumbent.objectives >= relaxed.objectives).all()
        if not self.incumbent.is_settled and (may_settle or self.clock.left is not None):
            self._learn_from(self._decomposed.solve(self.clock.part(STEP), prove=True))

    def _learn_from(self, relaxed: Relaxed) -> None:
        self.latest = relaxed.values
        self.incumbent.tighten(relaxed)
        if self.incumbent.is_settled:
            return
        reached = self._check(relaxed.values, self.clock)
        if self.solver.chooses_methods and (reached < relaxed.objectives).any():
            self._repair(relaxed.values)

    def _add_likely_rows(self) -> None:
        started = running_time()
        for structure in deferred_structures(self.network):
            structure.add_likely(self._gains)
        self._grow(started)

    # Incumbents

    def _check(self, values: Bools, clock: Clock, replace_ties: bool = False) -> Floats:
        """Add the rows that the values violate, and offer them. Gives their true objectives."""
        started = running_time()
        unlisted = sum(each.cut(values, clock).unlisted for each in self.network.deferred)
        self._grow(started)
        reached = instance_objectives(self.network, self.problem, values) - unlisted
        self.incumbent.offer(values, reached, replace_ties)
        self._reserve = CHECKS * (running_time() - started)
        return reached

    def _repair(self, values: Bools) -> None:
        """Give the values any structure that they lack. Under a time limit, go on until they
        keep the hard rules too."""
        if not self.network.structures:
            return
        clock = self.clock.part(STEP)
        for repaired in self._decomposed.repairs(self.problem, values, clock):
            is_feasible = (self._check(repaired, self.clock) > -np.inf).all()
            if is_feasible or clock.left is None or clock.expired:
                return

    def _part_unscored_clusters(self) -> None:
        """A solver may join clusters that no score joins. Part them, if that costs nothing."""
        values, parted = self.incumbent.values, self.incumbent.values.copy()
        for structure in deferred_structures(self.network):
            structure.close(parted, values & (self._gains != 0))
        if not np.array_equal(parted, values):
            self._check(self.network.completed(parted), self.clock, replace_ties=True)

    def _grow(self, started: float) -> None:
        if (grown := self.network.grown(started)) is not self.network:
            self.network, self.problem = grown, self.transform(grown.problem)

    @cached_property
    def _gains(self) -> Floats:
        """Of the structures' atoms."""
        from jointie.mln.grounding.structures.base import own_gains

        return self._decomposed.gains if self.solver.chooses_methods else own_gains(self.problem)

    @cached_property
    def _decomposed(self) -> Decomposed:
        from jointie.mln.inference.structured.relaxation import Decomposed

        options = self.clock.share(self.options, STEP)
        return Decomposed(self.network, self.problem, self.solver, options)
