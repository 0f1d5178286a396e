"""Probabilities under `#tree` from a determinant, where no other rule ties its arcs together."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from jointie.mln.grounding.network import Network
from jointie.mln.grounding.structures.base import own_gains
from jointie.mln.grounding.structures.tree import Tree
from jointie.mln.inference.structured.decomposition import Decomposition
from jointie.solvers.arrays import Bools, Floats, Ints, totals
from jointie.solvers.circuits import Circuit, compile_circuit
from jointie.solvers.components import split
from jointie.solvers.edits import only_rows, only_variables
from jointie.solvers.events import potentials as potentials_of
from jointie.solvers.marginals import Distribution, TooHard
from jointie.solvers.problem import Problem


def has_determinants(network: Network) -> bool:
    """Whether it defers only such trees, all feasible. Explaining a conflict takes the rows."""
    if not all(isinstance(each, Tree) for each in network.deferred):
        return False
    trees = TreeSums(network)
    return trees.applies and trees.sums(potentials_of(network.problem)[None])[0].sum() > -np.inf


def with_trees(network: Network, summed: Callable[[Problem], Distribution]) -> Distribution:
    """``summed`` takes the components that have no arc."""
    problem, trees = network.problem, TreeSums(network)
    parts, variables = split(problem.constraints), len(problem.scores)
    (log_z,), (chances,) = trees.sums(potentials_of(problem)[None])
    log_z += totals(parts.of_row, np.minimum(problem.weights, 0), parts.number)
    true, holds = chances[:variables], 1 - chances[variables:]
    errors, exact = np.zeros(variables), np.ones(parts.number, bool)

    others, rows = ~trees.covered[parts.of_variable], np.flatnonzero(~trees.covered[parts.of_row])
    try:
        rest = summed(only_variables(only_rows(problem, rows), others))
    except TooHard as error:
        error.variables = np.flatnonzero(others)[error.variables]
        raise
    true[others], errors[others], holds[rows] = rest.true, rest.errors, rest.holds
    log_z[~trees.covered], exact[~trees.covered] = rest.log_z, rest.exact
    return Distribution(true, holds, errors, parts.of_variable, exact, log_z)


class TreeSums:
    """Sums over a network's deferred trees and their labels, read like a `Circuit`.

    Of the log sums of one tree's components, only the total means anything.
    """

    def __init__(self, network: Network, problem: Problem | None = None) -> None:
        self._parts = parts = Decomposition(network, problem or network.problem)
        components, variables = split(parts.problem.constraints), len(parts.problem.scores)
        self.covered = np.zeros(components.number, bool)
        self.covered[components.of_variable[parts.is_arc]] = True
        self._owners = np.concatenate((components.of_variable, components.of_row))  # per event
        self._own_events = variables + np.flatnonzero(parts.own_rows)
        self._label_events = np.concatenate((parts.labels.variables, variables + parts.labels.rows))

    @property
    def applies(self) -> bool:
        has_labels = len(self._parts.labels.rows) > 0
        return not self._parts.is_tied and (not has_labels or bool(self._circuit.covered.all()))

    def sums(self, potentials: Floats) -> tuple[Floats, Floats]:
        """For each row of potentials: the log sum of each component, and each event's chance."""
        log_z, chances = zip(*map(self._sums, potentials), strict=True)
        return np.array(log_z), np.array(chances)

    def _sums(self, potentials: Floats) -> tuple[Floats, Floats]:
        """Each log sum is that of the best tree's answers, and how far all trees lie above it."""
        parts, labels, variables = self._parts, self._parts.labels, len(self._parts.is_arc)
        weights = np.where(parts.own.weights == np.inf, np.inf, -potentials[self._own_events])
        own = replace(parts.own, scores=potentials[:variables], weights=weights)
        label_sums, label_chances = self._sums_by_case(potentials)
        gains = labels.folded(own_gains(own), label_sums, parts.choices)

        log_z, chances = np.zeros(len(self.covered)), np.zeros(len(potentials))
        best = np.zeros(variables, bool)
        for tree in parts.structures:
            assert isinstance(tree, Tree)
            lead, best[tree.variables], chances[tree.variables] = tree.sums(gains)
            log_z[self._owners[tree.variables[0]]] += lead
        log_z += self._own_potentials(own, best)
        chances[self._own_events] = _failures(own, chances[:variables])

        if len(labels.rows):
            component = split(labels.problem.constraints)
            firsts = labels.variables[component.variables[component.variable_starts[:-1]]]
            of_best = label_sums[labels.case_of(best), np.arange(component.number)]
            log_z += totals(self._owners[firsts], of_best, len(log_z))
            shares = np.zeros(label_sums.shape)  # the chance of each case
            shares[labels.cases, labels.component[labels.arcs]] = chances[
                labels.variables[labels.arcs]
            ]
            shares[0] = 1 - shares.sum(0)
            owners = np.concatenate((component.of_variable, component.of_row))
            possible = label_sums[:, owners] > -np.inf
            chances[self._label_events] = (shares[:, owners] * label_chances).sum(0, where=possible)
        return log_z, chances.clip(0, 1)

    def _sums_by_case(self, potentials: Floats) -> tuple[Floats, Floats]:
        labels = self._parts.labels
        if len(labels.rows) == 0:
            return np.empty((1, 0)), np.empty((1, 0))
        lanes = np.tile(potentials[self._label_events], (labels.case_count, 1))
        lanes[:, labels.arcs] = -np.inf
        lanes[labels.cases, labels.arcs] = np.inf
        return self._circuit.sums(lanes)

    def _own_potentials(self, own: Problem, values: Bools) -> Floats:
        """By component: those of the true arcs, and of the structures' rows that fail."""
        arcs = np.flatnonzero(self._parts.is_arc)
        is_held = own.scores[arcs] == np.inf  # true, and adds nothing
        gained = np.where(values[arcs] & ~is_held, own.scores[arcs], 0)
        gained[is_held & ~values[arcs]] = -np.inf
        lost = np.where(own.constraints.holds(values), 0, -own.weights)
        events: Ints = np.concatenate((arcs, self._own_events))
        return totals(self._owners[events], np.concatenate((gained, lost)), len(self.covered))

    @cached_property
    def _circuit(self) -> Circuit:
        return compile_circuit(self._parts.labels.problem)


def _failures(own: Problem, true: Floats) -> Floats:
    """The chance that each row fails. The hard ones never do, and a soft one reads one arc."""
    fails, soft = np.zeros(len(own.weights)), np.flatnonzero(own.weights < np.inf)
    rows = only_rows(own, soft).constraints
    for value, chance in ((True, true), (False, 1 - true)):
        fails[soft] += np.where(
            rows.holds(np.full(len(true), value)), 0, chance[rows.literals >> 1]
        )
    return fails
