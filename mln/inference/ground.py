"""A network as a `Prepared`: its atoms are its variables, and any method may answer for it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from jointie.mln.errors import InputError
from jointie.mln.grounding.network import Network
from jointie.mln.inference.gold import with_label_sets
from jointie.mln.inference.lazy import including, solve_lazily
from jointie.mln.inference.marginals import distribution
from jointie.mln.inference.prepared import (
    FREE,
    TRUE,
    Potentials,
    Prepared,
    Reading,
    States,
    Summing,
)
from jointie.solvers.arrays import Bools, Floats, Ints, totals
from jointie.solvers.circuits import compile_circuit
from jointie.solvers.components import extract, split
from jointie.solvers.conflict import feasible_values
from jointie.solvers.edits import clamped, only_rows
from jointie.solvers.events import potentials as event_potentials
from jointie.solvers.marginals.log_sums import estimate_log_z
from jointie.solvers.problem import Options, Problem, Status
from jointie.solvers.registry import get_solver
from jointie.solvers.solver import Clock, Solver


class Ground(Prepared):
    """The weights are those of the `rows` that learning may change. Each question has the whole of
    the options' time limit, and a total is NaN where that ran out before any answer was found.

    ``groups`` is by variable, and no row may join two of them. By default they are the instances.
    """

    def __init__(
        self,
        network: Network,
        solver: Solver,
        options: Options,
        summing: Summing | None = None,
        groups: Ints | None = None,
    ) -> None:
        self.network = network  # it gains the deferred rows that questions turn out to need
        self.solver, self.options, self.summing = solver, options, summing or Summing()
        self.groups = network.instance if groups is None else groups
        self.count = len(network.instances) if groups is None else int(groups.max(initial=-1)) + 1
        self.rows = np.flatnonzero(network.parameter >= 0)
        self.potentials = Potentials(network.problem.scores, network.problem.weights[self.rows])
        # Those of `jointie.solvers.events` that potentials are given for.
        self.events = np.append(np.arange(len(self.groups)), len(self.groups) + self.rows)

    @property
    def free(self) -> Bools:
        return self.network.predicate >= 0

    def total(self, by_atom: np.ndarray) -> Floats:
        return self._by_group(self.groups, by_atom)

    def spread(self, by_group: np.ndarray) -> np.ndarray:
        return by_group[self.groups]

    def reachable(self, gold: States) -> States:
        return with_label_sets(self.network, gold)

    def constant(self) -> tuple[Floats, Floats]:
        """For groups that are instances."""
        slopes = (1 - np.sign(self.network.problem.weights[self.rows])) / 2
        return self.network.fixed_scores + self._negative_weights(self.potentials), slopes

    def best(self, potentials: Potentials) -> Reading:
        if potentials.held is not None and self.is_complete(potentials.held):
            return self.reading_of(self.network.completed(potentials.held == TRUE), potentials)
        # The named solver decodes. Mending gold is no decoding, and needs an exact method.
        solver = get_solver("auto") if potentials.weights is None else self.solver
        transform = partial(self.transformed, potentials=potentials)
        self.network, found = solve_lazily(self.network, solver, self.options, transform)
        statuses = np.zeros(self.count, np.int8)
        np.maximum.at(statuses, self.groups, found.statuses[found.component])
        reading = self.reading_of(found.values, potentials)
        reading.totals[statuses == Status.UNKNOWN] = np.nan
        reading.totals[statuses == Status.INFEASIBLE] = -np.inf
        reading.estimated = statuses == Status.FEASIBLE
        return reading

    def sums(self, potentials: Potentials) -> Reading:
        if potentials.held is not None and self.is_complete(potentials.held):
            return self.best(potentials)
        if potentials.held is not None and self.network.deferred:
            best = self.best(potentials)  # a determinant cannot tell that no tree is left
            if (best.totals == -np.inf).any():
                return best
        problem, (method, samples, with_totals) = self.problem_under(potentials), self.summing
        found = distribution(
            replace(self.network, problem=problem),
            method=method,
            samples=samples,
            seed=self.options.seed,
            seconds=self.options.time_limit,
        )
        log_z, sampled = found.log_z.copy(), np.isnan(found.log_z)
        if with_totals:
            log_z[sampled] = self._estimates(problem, np.flatnonzero(sampled))
        owners = np.zeros(len(log_z), np.int32)
        owners[found.component] = self.groups
        return Reading(
            self._by_group(owners, log_z) - self._negative_weights(potentials),
            np.nan_to_num(found.true),
            np.nan_to_num(found.holds[self.rows] - 1),
            estimated=self._by_group(owners, sampled) > 0,
        )

    def covariances(self, potentials: Potentials, direction: Floats) -> Reading:
        problem = self.problem_under(potentials)
        wanted = np.unique(split(problem.constraints).of_variable[direction != 0])
        if self.network.deferred:
            return super().covariances(potentials, direction)
        circuit = compile_circuit(problem, components=wanted, time_limit=self.options.time_limit)
        if not circuit.covered[wanted].all():
            return super().covariances(potentials, direction)
        along = np.pad(direction, (0, len(problem.weights)))
        [changes] = circuit.covariances(event_potentials(problem)[None], along[None])
        return self.reading_of_events(np.zeros(self.count), changes)

    def reading_of_events(self, by_group: Floats, counts: Floats) -> Reading:
        """From a figure for each event of `jointie.solvers.events`."""
        variables = len(self.groups)
        return Reading(by_group, counts[:variables], -counts[variables + self.rows])

    def is_complete(self, held: States) -> bool:
        """Whether it leaves only one answer."""
        return bool(held[: self.network.atom_count].all())

    def problem_under(self, potentials: Potentials) -> Problem:
        return self.transformed(self.network.problem, potentials)

    def transformed(self, problem: Problem, potentials: Potentials) -> Problem:
        """The network's problem under the potentials, with rows after its own for what is held."""
        weights = problem.weights.copy()
        if potentials.weights is not None:
            weights[self.rows] = potentials.weights
        else:
            weights[weights < np.inf] = 0
        problem = Problem(problem.constraints, potentials.scores, weights)
        if potentials.weights is None and not self.network.deferred:  # which needs rows in place
            problem = only_rows(problem, np.flatnonzero(weights))
        if (held := potentials.held) is None:
            return problem
        fixed = np.flatnonzero(held != FREE)
        return clamped(problem, fixed, held[fixed] == TRUE)

    def groups_of_rows(self, problem: Problem) -> Ints:
        return self.groups[problem.constraints.first_variables]

    def reading_of(self, values: Bools, potentials: Potentials) -> Reading:
        """The score is worked out here, from the answer and every grounding that it violates."""
        self.network = including(self.network, values)
        problem = self.problem_under(potentials._replace(held=None))
        costs = np.where(problem.violated(values), np.abs(problem.weights), 0)
        lost = self._by_group(self.groups_of_rows(problem), costs)
        scores = self.total(values * potentials.scores) - lost - self._negative_weights(potentials)
        holds = self.network.problem.constraints.holds(values)[self.rows]
        return Reading(scores, values, np.where(holds, 0.0, -1.0))

    def _negative_weights(self, potentials: Potentials) -> Floats:
        """A negative weight costs where its row holds. Totals credit it where the row fails, which
        differs by this constant, and keeps them linear in the weights."""
        if potentials.weights is None:
            return np.zeros(self.count)
        owners = self.groups_of_rows(self.network.problem)[self.rows]
        return self._by_group(owners, np.minimum(potentials.weights, 0))

    def _estimates(self, problem: Problem, components: Ints) -> list[float]:
        """The log sums of these components, which are too hard to sum."""
        clock, estimates = Clock(self.options.time_limit), []
        for component in components.tolist():
            own = extract(problem, component)
            start, samples, seed = (
                feasible_values(own, None),
                self.summing.samples,
                self.options.seed,
            )
            assert start is not None, "it has just been sampled"
            estimate = estimate_log_z(own, start, samples, seed, clock)
            if estimate is None:
                first = split(problem.constraints).variables_of(component)[0]
                instance = self.network.instances[self.network.instance[first]]
                raise InputError(
                    f"the sum over the answers of instance '{instance.id}' is too hard even to"
                    " estimate; mask unlikely candidates with -inf, or use hinge_loss"
                )
            estimates.append(estimate)
        return estimates

    def _by_group(self, owners: Ints, values: np.ndarray) -> Floats:
        return totals(owners, values, self.count)
