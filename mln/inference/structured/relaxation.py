"""Best answers from a decomposition: each part is solved alone, by the method that suits it.

The optima of the parts add up to a bound. It is met if no other rule ties the structures, or if the
best structures happen to cost the rest nothing. Otherwise the answer needs a repair.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from jointie.mln.grounding.network import Network
from jointie.mln.grounding.structures.base import own_gains
from jointie.mln.inference.incumbent import Relaxed, instance_objectives, solve_relaxation
from jointie.mln.inference.structured.decomposition import Decomposition
from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.edits import clamped, only_rows, substituted
from jointie.solvers.problem import Options, Problem, Status
from jointie.solvers.solver import Clock, Solver


class Decomposed(Decomposition):
    """With the labels solved for each case, and the rest solved as if the arcs were free."""

    def __init__(self, network: Network, problem: Problem, solver: Solver, options: Options):
        super().__init__(network, problem)
        self.solver, self.options, clock = solver, options, Clock(options.time_limit)
        self.gains, self.labels_are_proven = own_gains(self.own), True
        if len(self.labels.rows):
            self._fold_labels(clock)
        self.free = solve_relaxation(network, self.rest, solver, clock.remaining(options))

    def solve(self, clock: Clock, prove: bool) -> Relaxed:
        """Without ``prove``, a structure's method stops at its first good answer."""
        values, gaps = self.free.values.copy(), np.zeros(len(self.network.instances))
        for done, structure in enumerate(self.structures):
            own = clock.part(1 / (len(self.structures) - done))
            found = structure.best(self.gains, own, self.options.seed, prove)
            values[structure.variables] = False if found is None else found.values
            gaps[structure.instance] += np.inf if found is None else found.gap
        values = self.with_labels(values)

        reached = self._objectives(values)
        is_bounded = (reached > -np.inf) & self.labels_are_proven
        bounds = np.full(len(reached), np.inf)
        free_gaps = self.free.bounds[is_bounded] - self.free.objectives[is_bounded]
        bounds[is_bounded] = reached[is_bounded] + gaps[is_bounded] + free_gaps
        proven = is_bounded & (gaps == 0) & self.free.proven
        return Relaxed(values, reached, bounds, proven, self.free.notes)

    def with_labels(self, values: Bools) -> Bools:
        """The same arcs, with the best labels for them."""
        labels, values = self.labels, values.copy()
        if len(labels.rows):
            arcs, cases = values[self.is_arc], labels.case_of(values)[labels.component]
            values[labels.variables] = self._label_values[cases, np.arange(len(cases))]
            values[self.is_arc] = arcs
        return values

    def repairs(self, problem: Problem, values: Bools, clock: Clock) -> Iterator[Bools]:
        """Answers near the values that have the structures, with the other variables fitted.

        After each, the arc that matters least in each failing hard row is forced the other way.
        """
        gains, values = self.gains.copy(), values.copy()
        changing = [each for each in self.structures if each.is_violated(values)]
        for structure in changing:
            own = structure.variables
            gains[own] = _gains_towards(values[own], gains[own])
        while True:
            for structure in changing:
                found = structure.best(gains, clock, self.options.seed, prove=False)
                if found is None:
                    return
                values[structure.variables] = found.values
            values = self._fitted(problem, values, clock)
            yield values.copy()

            worth = np.full(len(gains), np.inf)  # of keeping each variable as it is
            for structure in self.structures:
                own = structure.variables
                worth[own] = np.where(values[own], 1, -1) * structure.pooled(gains)
            failing = np.flatnonzero(problem.violated(values) & (problem.weights == np.inf))
            flips = _cheapest_flips(only_rows(problem, failing), values, worth)
            if len(flips) == 0:
                return
            gains[flips], changing = np.where(values[flips], -np.inf, np.inf), self.structures

    def _fold_labels(self, clock: Clock) -> None:
        labels, solutions = self.labels, []
        for case in range(labels.case_count):
            problem = clamped(labels.problem, labels.arcs, labels.cases == case)
            solutions.append(self.solver.solve(problem, clock.remaining(self.options)))
        statuses = np.array([each.statuses for each in solutions])
        self.labels_are_proven = not np.isin(statuses, (Status.FEASIBLE, Status.UNKNOWN)).any()
        self._label_values = np.array([each.values for each in solutions])
        totals = np.array([each.objectives for each in solutions])
        self.gains = labels.folded(self.gains, totals, self.choices)

    def _objectives(self, values: Bools) -> Floats:
        """Of the structures and labels at these values, and of the rest at its own."""
        whole = instance_objectives(self.network, self.problem, values)
        if not self.is_tied:
            return whole
        rest = instance_objectives(self.network, self.rest, values)
        others = only_rows(self.problem, np.flatnonzero(~self.rest_rows))
        others = Problem(others.constraints, others.scores - self.rest.scores, others.weights)
        apart = instance_objectives(self.network, others, values) + self.free.objectives
        # Where the two are the same sum, take the one that an incumbent can meet to the last bit.
        return np.where(rest >= self.free.objectives, whole, apart)

    def _fitted(self, problem: Problem, values: Bools, clock: Clock) -> Bools:
        """The same arcs, with the best values of the other variables."""
        if self.is_arc[: self.network.atom_count].all():
            return self.network.completed(values)
        given, options = substituted(problem, self.is_arc, values), clock.remaining(self.options)
        fitted = solve_relaxation(self.network, given, self.solver, options).values
        return np.where(self.is_arc, values, fitted)


def _gains_towards(values: Bools, gains: Floats) -> Floats:
    """Gains under which a structure keeps many of the true arcs, and adds few that score."""
    is_free = np.isfinite(gains)
    dear = 2 * np.abs(gains[is_free & values]).sum() + 1
    towards = np.where(values, np.abs(gains), np.where(gains == 0, 0, -dear))
    return np.where(is_free, towards, gains)


def _cheapest_flips(failing: Problem, values: Bools, worth: Floats) -> Ints:
    """For each row, the variable of least finite worth whose change brings it nearer to holding."""
    rows = failing.constraints
    row, variables = rows.row_of_literal, rows.literals >> 1
    true = values[variables] != rows.literals & 1
    too_many = np.bincount(row, true, len(rows)) > rows.high
    helps = np.flatnonzero((true == too_many[row]) & np.isfinite(worth[variables]))
    helps = helps[np.lexsort((worth[variables[helps]], row[helps]))]
    return variables[helps[np.unique(row[helps], return_index=True)[1]]]
