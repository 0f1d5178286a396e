"""What a search knows about each instance: the best answer so far, and a bound on any other.

Both are kept by instance and not by component, since rows that are still missing join components.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jointie.mln.grounding.network import Network
from jointie.solvers.arrays import Bools, Floats, Ints, totals
from jointie.solvers.components import objectives, split
from jointie.solvers.edits import only_variables
from jointie.solvers.problem import Options, Problem, Solution, Status
from jointie.solvers.solver import Solver, solution_of

if TYPE_CHECKING:
    from jointie.mln.grounding.structures import GroundStructure


class Relaxed(NamedTuple):
    """The answer of a relaxation. All but the values are by instance."""

    values: Bools
    objectives: Floats  # in the relaxation
    bounds: Floats  # -inf where it is infeasible
    proven: Bools  # the bound is the relaxation's optimum
    notes: dict[int, str]  # why the solver left an instance unsolved


class Incumbent:
    def __init__(self, network: Network, problem: Problem) -> None:
        self._instance, count = network.instance, len(network.instances)
        self.values = problem.scores > 0
        self.objectives = np.full(count, -np.inf)  # under all the rules
        self.bounds = totals(network.instance[self.values], problem.scores[self.values], count)
        self._optima = self.bounds.copy()  # the lowest bounds that came with a proof
        self._notes: dict[int, str] = {}

    @property
    def is_feasible(self) -> bool:
        """Whether every instance has an answer that keeps the hard rules."""
        return bool((self.objectives > -np.inf).all())

    @property
    def is_settled(self) -> bool:
        """Whether every instance is proven optimal, or proven infeasible."""
        return bool((self.objectives >= self._optima).all())

    def offer(self, values: Bools, reached: Floats, replace_ties: bool = False) -> None:
        """Keep the values in each instance where they are better."""
        better = reached >= self.objectives if replace_ties else reached > self.objectives
        if better.any():
            self.values = np.where(better[self._instance], values, self.values)
            self.objectives = np.maximum(self.objectives, reached)

    def tighten(self, relaxed: Relaxed) -> None:
        self.bounds = np.minimum(self.bounds, relaxed.bounds)
        self._optima = np.minimum(self._optima, np.where(relaxed.proven, relaxed.bounds, np.inf))
        self._notes = relaxed.notes

    def solution(self, problem: Problem) -> Solution:
        """An instance's components share its status. The first of them holds its gap, and the cost
        of any violated groundings that have no row."""
        settled, feasible = self.objectives >= self._optima, self.objectives > -np.inf
        statuses = np.where(
            settled,
            np.where(feasible, Status.OPTIMAL, Status.INFEASIBLE),
            np.where(feasible, Status.FEASIBLE, Status.UNKNOWN),
        ).astype(np.int8)
        parts, reached = split(problem.constraints), objectives(problem, self.values)
        owners = component_owners(self._instance, problem)
        bounds, notes = reached.copy(), {}
        for instance in range(len(statuses)):
            own, objective = np.flatnonzero(owners == instance), self.objectives[instance]
            if len(own) == 0:
                continue
            bound = objective if settled[instance] else max(objective, self.bounds[instance])
            if not feasible[instance]:
                reached[own], bounds[own] = -np.inf, 0
            elif not np.isclose(listed := reached[own].sum(), objective, 1e-12, 0):
                reached[own[0]] += objective - listed
                bounds[own[0]] = reached[own[0]]
            if statuses[instance] != Status.OPTIMAL:
                bounds[own[0]] += bound - bounds[own].sum()
            if instance in self._notes and not settled[instance]:
                notes[int(own[0])] = self._notes[instance]
        return Solution(self.values, parts.of_variable, statuses[owners], reached, bounds, notes)


def solve_relaxation(
    network: Network, problem: Problem, solver: Solver, options: Options, start: Bools | None = None
) -> Relaxed:
    """The solver is spared the variables that are in no row, which are often nearly all."""
    values, in_rows = problem.scores > 0, variables_in_rows(problem)
    smaller, count = only_variables(problem, in_rows), len(network.instances)
    if start is None:
        found = solver.solve(smaller, options)
    else:
        found = solver.improve(smaller, solution_of(smaller, start[in_rows]), options)
    others = np.flatnonzero(values & ~in_rows)
    values[in_rows] = found.values

    owners = np.zeros(len(found.statuses), np.int32)
    owners[found.component] = network.instance[in_rows]
    statuses = np.zeros(count, np.int8)
    np.maximum.at(statuses, owners, found.statuses)
    reached = instance_objectives(network, problem, values)
    bounds = totals(network.instance[others], problem.scores[others], count)
    bounds += totals(owners, np.where(found.statuses == Status.INFEASIBLE, 0, found.bounds), count)
    bounds = np.where(statuses == Status.OPTIMAL, reached, bounds)
    bounds[statuses == Status.INFEASIBLE] = -np.inf
    proven = (statuses == Status.OPTIMAL) | (statuses == Status.INFEASIBLE)
    notes = {int(owners[component]): note for component, note in found.notes.items()}
    return Relaxed(values, reached, bounds, proven, notes)


def instance_objectives(network: Network, problem: Problem, values: Bools) -> Floats:
    """Each instance's objective; -inf where the values break a hard row."""
    rows, count = problem.constraints, len(network.instances)
    true, violated = np.flatnonzero(values), np.flatnonzero(problem.violated(values))
    owners = network.instance[rows.literals[rows.starts[violated]] >> 1]
    gained = totals(network.instance[true], problem.scores[true], count)
    return gained - totals(owners, np.abs(problem.weights[violated]), count)


def component_owners(instance: Ints, problem: Problem) -> Ints:
    """The instance of each component, from that of each variable."""
    parts = split(problem.constraints)
    owners: Ints = instance[parts.variables[parts.variable_starts[:-1]]]
    return owners


def variables_in_rows(problem: Problem) -> Bools:
    in_rows = np.zeros(len(problem.scores), bool)
    in_rows[problem.constraints.literals >> 1] = True
    return in_rows


def deferred_structures(network: Network) -> list[GroundStructure]:
    deferred = set(network.deferred)
    return [structure for structure in network.structures if structure in deferred]
