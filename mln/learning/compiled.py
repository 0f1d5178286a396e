"""A network whose sums are compiled once, and then read at every step of learning."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jointie.mln.inference.ground import Ground
from jointie.mln.inference.prepared import Potentials, Reading, States
from jointie.mln.inference.structured.tree_sums import TreeSums
from jointie.solvers.arrays import Bools
from jointie.solvers.circuits import FULL, LIGHT, Circuit, Effort, compile_circuit
from jointie.solvers.events import potentials as event_potentials
from jointie.solvers.problem import Problem
from jointie.solvers.solver import Clock

# Shared by the components that are not easy, since each iteration evaluates them all.
TOTAL_ITEMS = 3_000_000
TOTAL_PRODUCTS = 8_000_000


class Sums(NamedTuple):
    problem: Problem  # with rows after the network's own for what is held
    circuits: list[Circuit | TreeSums]
    too_hard: Bools  # by component


class Compiled(Ground):
    """Its groups are components. One that is not ``used``, or too hard, counts as 0 in a sum.

    Each new set of held atoms is compiled within the options' time limit.
    """

    def __init__(self, ground: Ground, used: Bools) -> None:
        super().__init__(ground.network, ground.solver, ground.options, groups=ground.groups)
        self.used, self._known = used, dict[bytes | None, Sums]()

    def sums(self, potentials: Potentials) -> Reading:
        assert potentials.weights is not None
        problem, circuits, too_hard = self.compiled(potentials.held)
        by_event = event_potentials(problem)
        by_event[self.events] = np.concatenate((potentials.scores, -potentials.weights))
        readings = [circuit.sums(by_event[None]) for circuit in circuits]
        (totals,), (counts,) = (np.sum(parts, 0) for parts in zip(*readings, strict=True))
        found = self.reading_of_events(totals, counts)
        found.estimated = too_hard
        return found

    def compiled(self, held: States | None) -> Sums:
        key = None if held is None else held.tobytes()
        if key not in self._known:
            self._known[key] = self._compile(
                self.problem_under(self.potentials._replace(held=held))
            )
        return self._known[key]

    def _compile(self, problem: Problem) -> Sums:
        """The trees, the easy components, and then those of the others that can be afforded."""
        clock, left = Clock(self.options.time_limit), self.used.copy()
        circuits: list[Circuit | TreeSums] = []

        def add(circuit: Circuit | TreeSums) -> None:
            circuits.append(circuit)
            left[circuit.covered] = False

        def circuit_for(effort: Effort) -> Circuit:
            wanted = np.flatnonzero(left).astype(np.int32)
            return compile_circuit(problem, components=wanted, effort=effort, time_limit=clock.left)

        if self.network.deferred:
            add(TreeSums(self.network, problem))
        add(circuit_for(LIGHT))
        if count := int(left.sum()):
            add(circuit_for(Effort(min(FULL.items, TOTAL_ITEMS // count), TOTAL_PRODUCTS // count)))
        return Sums(problem, circuits, left)
