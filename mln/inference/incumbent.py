"""What a search knows about each instance: the best answer so far, and a bound on any other.

Both are kept by instance and not by component, since rows that are still missing join components.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jointie.mln.grounding.network import Network
from jointie.solvers.arrays import Bools, Floats, Ints, totals
from jointie.solvers.components import split
from jointie.solvers.cost_shifting import shifted_bounds
from jointie.solvers.edits import folded, only_rows, only_variables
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
        parts, owners = split(problem.constraints), component_owners(self._instance, problem)
        reached = _objectives(parts.of_variable, parts.number, problem, self.values)
        bounds, notes = reached.copy(), {}
        for instance, objective in enumerate(self.objectives.tolist()):
            own = owners == instance
            if not own.any():
                continue
            first = int(own.argmax())
            if not feasible[instance]:
                reached[own], bounds[own] = -np.inf, 0
            elif not math.isclose(listed := reached.sum(where=own), objective, rel_tol=1e-12):
                bounds[first] = reached[first] = reached[first] + objective - listed
            if statuses[instance] != Status.OPTIMAL:
                bounds[first] += max(objective, self.bounds[instance]) - bounds.sum(where=own)
            if instance in self._notes and not settled[instance]:
                notes[first] = self._notes[instance]
        return Solution(self.values, parts.of_variable, statuses[owners], reached, bounds, notes)


def solve_relaxation(
    network: Network, problem: Problem, solver: Solver, options: Options, start: Bools | None = None
) -> Relaxed:
    """The solver is spared the soft rows of one literal, which become scores, and the variables
    that are then in no row. Either may be nearly all."""
    simpler, count = folded(problem), len(network.instances)
    values, in_rows = simpler.scores > 0, variables_in_rows(simpler)
    bounds, statuses, notes = np.zeros(count), np.zeros(count, np.int8), dict[int, str]()
    if in_rows.any():
        smaller, instance = only_variables(simpler, in_rows), network.instance[in_rows]
        if start is None:
            found = solver.solve(smaller, options)
        else:
            found = solver.improve(smaller, solution_of(smaller, start[in_rows]), options)
        values[in_rows], owners = found.values, component_owners(instance, smaller)
        np.maximum.at(statuses, owners, found.statuses)
        notes = {int(owners[component]): note for component, note in found.notes.items()}
        if found.status != Status.OPTIMAL:
            bounds = totals(owners, np.where(found.bounds > -np.inf, found.bounds, 0), count)
            if solver.chooses_methods:
                bounds = np.minimum(bounds, shifted_bounds(smaller, instance, count))
            bounds += _set_aside(network, problem, values & ~in_rows)

    reached = instance_objectives(network, problem, values)
    bounds = np.where(statuses == Status.OPTIMAL, reached, bounds)
    bounds[statuses == Status.INFEASIBLE] = -np.inf
    proven = (statuses == Status.OPTIMAL) | (statuses == Status.INFEASIBLE)
    return Relaxed(values, reached, bounds, proven, notes)


def _set_aside(network: Network, problem: Problem, others: Bools) -> Floats:
    """By instance, what the solver did not see: the unit rows, and the true variables in no row."""
    is_unit = (np.diff(problem.constraints.starts) == 1) & (problem.weights < np.inf)
    units = only_rows(problem, np.flatnonzero(is_unit))
    return instance_objectives(network, units, others)


def instance_objectives(network: Network, problem: Problem, values: Bools) -> Floats:
    """Each instance's objective; -inf where the values break a hard row."""
    return _objectives(network.instance, len(network.instances), problem, values)


def _objectives(group: Ints, count: int, problem: Problem, values: Bools) -> Floats:
    """Of each group of variables. It reads only the true ones, which are often few."""
    rows = problem.constraints
    true, violated = np.flatnonzero(values), np.flatnonzero(problem.violated(values))
    reached = totals(group[true], problem.scores[true], count)
    owners = group[rows.literals[rows.starts[violated]] >> 1]
    np.subtract.at(reached, owners, np.abs(problem.weights[violated]))
    return reached


def component_owners(instance: Ints, problem: Problem) -> Ints:
    """The instance of each component, from that of each variable."""
    parts = split(problem.constraints)
    owners: Ints = instance.take(parts.variables.take(parts.variable_starts[:-1]))
    return owners


def variables_in_rows(problem: Problem) -> Bools:
    in_rows = np.zeros(len(problem.scores), bool)
    in_rows[problem.constraints.literals >> 1] = True
    return in_rows


def deferred_structures(network: Network) -> list[GroundStructure]:
    deferred = set(network.deferred)
    return [structure for structure in network.structures if structure in deferred]
