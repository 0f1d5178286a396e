"""What learning may change, as a vector, and the way back from that vector to a program."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse import csr_array

from jointie.mln.inference.ground import Ground
from jointie.mln.inference.prepared import Potentials, Reading
from jointie.mln.language.syntax import Constant, Program, Rule, substitute
from jointie.mln.language.weights import with_weight
from jointie.solvers.arrays import Floats, Ints
from jointie.solvers.events import potentials
from jointie.solvers.solver import Clock

Loss = Callable[[Floats], tuple[float, Floats]]
"""The value and the gradient at a vector."""

REACH = 2.0  # how far a trusted step may move a typical potential
OUT_OF_ITERATIONS, STOPPED = 1, 99  # SciPy's statuses


class Descent(NamedTuple):
    vector: Floats
    gain: float
    converged: bool  # it reached a minimum, and not a limit on iterations, time or distance


class Parameters:
    """The weights of `Network.parameters`, then the scales of the ``scaled`` predicates.

    The potentials of `Ground.events` are ``fixed + features @ vector``. Whatever fits them keeps
    to the `clock`.
    """

    def __init__(
        self,
        ground: Ground,
        scaled: Collection[str],
        deviation: float,
        to_start: bool,
        clock: Clock,
    ) -> None:
        network, program = ground.network, ground.network.program
        self._network, self._events, self.clock = network, ground.events, clock
        self._groups = ground.count
        self._owners = np.append(ground.groups, ground.groups_of_rows(network.problem)[ground.rows])
        variables, weights = len(network.predicate), len(network.parameters)
        numbers = [at for at, name in enumerate(program.predicates) if name in scaled]
        scored = np.flatnonzero((network.local_scores != 0) & np.isin(network.predicate, numbers))
        used, scale = np.unique(network.predicate[scored], return_inverse=True)
        self.scaled = [list(program.predicates)[at] for at in used]

        places = np.concatenate((variables + np.arange(len(ground.rows)), scored))
        columns = np.concatenate((network.parameter[ground.rows], weights + scale))
        entries = np.concatenate((np.full(len(ground.rows), -1.0), network.local_scores[scored]))
        self.fixed = potentials(network.problem)[self._events]
        self.fixed[places] = 0
        self.features = csr_array(
            (entries, (places, columns)), (len(self.fixed), weights + len(used))
        )

        starts: list[Any] = [program.rules[each.rule].weight for each in network.parameters]
        self.start = np.array(starts + [program.scales.get(name, 1) for name in self.scaled], float)
        uses = np.bincount(columns, minlength=len(self.start))
        squares = np.bincount(columns, entries**2, len(self.start))
        # The data say nothing about a rule that never grounds, so it keeps its weight.
        stays = to_start | (np.arange(len(uses)) >= weights) | (uses == 0)
        self._mean, self._precision = self.start * stays, deviation**-2
        self._units = (0.05 * squares + self._precision) ** -0.5  # a guess at the curvature
        self._reach = REACH / np.sqrt(np.maximum(squares / np.maximum(uses, 1), 1))

    def by_event(self, vector: Floats) -> Floats:
        return self.fixed + self.features @ vector

    def potentials(self, vector: Floats) -> Potentials:
        scores, costs = np.split(self.by_event(vector), [len(self._network.predicate)])
        return Potentials(scores, -costs)

    def places_of(self, events: Ints) -> tuple[Ints, Ints]:
        """Which of these events are among `Ground.events`, and where."""
        places = self._events.searchsorted(events).clip(max=len(self._events) - 1)
        known = np.flatnonzero(self._events[places] == events)
        return known, places[known]

    def gradient(self, reading: Reading, factors: Floats) -> Floats:
        """Of the sum of the reading's totals, each times its group's factor."""
        own = factors[self._owners]
        return self.features.T @ np.where(own == 0, 0, _counts(reading) * own)

    def gradients(self, reading: Reading) -> csr_array:
        """Of each group's total."""
        counts = _counts(reading)
        happen, shape = np.flatnonzero(counts), (self._groups, len(counts))
        return csr_array((counts[happen], (self._owners[happen], happen)), shape) @ self.features

    def check_time(self) -> None:
        if self.clock.expired:
            raise TimeoutError

    def minimise(
        self, loss: Loss, start: Floats, iterations: int, *, near: bool, tolerance: float = 1e-4
    ) -> Descent:
        """Minimise the loss plus the prior, ``near`` the start if it is valid only there."""
        values = []

        def objective(move: Floats) -> tuple[float, Floats]:
            vector = start + self._units * move
            (value, gradient), away = loss(vector), vector - self._mean
            values.append(value + self._precision * (away @ away) / 2)
            return values[-1] - values[0], self._units * (gradient + self._precision * away)

        def stop_if_late(_: Floats) -> None:
            if self.clock.expired:
                raise StopIteration

        reach = self._reach / self._units * (1 if near else math.inf)
        found = minimize(
            objective,
            np.zeros(len(start)),
            jac=True,
            method="L-BFGS-B",
            callback=stop_if_late,
            bounds=Bounds(-reach, reach),
            options={"maxiter": iterations, "gtol": tolerance, "ftol": 1e-11, "maxcor": 30},
        )
        converged = found.status not in (OUT_OF_ITERATIONS, STOPPED) and bool(
            (np.abs(found.x) < reach).all()
        )
        return Descent(start + self._units * found.x, -found.fun, converged)

    def program(self, vector: Floats) -> Program:
        """A rule with `+` variables becomes one rule for each combination of constants seen."""
        program, parameters = self._network.program, self._network.parameters
        numbers = [float(f"{value:.6g}") if abs(value) > 1e-9 else 0.0 for value in vector]
        learned: dict[int, list[Rule]] = defaultdict(list)
        for (at, constants), weight in sorted(zip(parameters, numbers, strict=False)):
            values = {name: Constant(text) for name, text in constants}
            formula = substitute(program.rules[at].formula, values)
            learned[at].append(with_weight(replace(program.rules[at], formula=formula), weight))
        rules = [new for at, old in enumerate(program.rules) for new in learned.get(at, [old])]
        scales = dict(zip(self.scaled, numbers[len(parameters) :], strict=True))
        return replace(program, rules=tuple(rules), scales=program.scales | scales)


def _counts(reading: Reading) -> Floats:
    """How often each of `Ground.events` happens."""
    return np.concatenate((reading.atoms, -reading.weights), dtype=float)
