"""A problem in three parts: its deferred structures, their labels, and the rest.

A *label* is any component of the other rows that hangs on one arc, or on several arcs of which at
most one is true. It can be worked out once for each case, and folded into the gains of those arcs.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jointie.mln.grounding.network import STRUCTURE, Network
from jointie.mln.grounding.structures.base import separable
from jointie.mln.inference.incumbent import deferred_structures, variables_in_rows
from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.components import split
from jointie.solvers.edits import only_rows, only_variables
from jointie.solvers.problem import Constraints, Problem


class Decomposition:
    """``problem`` is the network's, perhaps with other scores or with further hard rows."""

    def __init__(self, network: Network, problem: Problem) -> None:
        self.network, self.problem = network, problem
        self.structures = deferred_structures(network)
        self.choices = np.full(len(problem.scores), -1)  # per variable; rival arcs share a number
        for structure in self.structures:
            self.choices[structure.variables] = structure.choices()
        self.is_arc = self.choices >= 0
        rows = problem.constraints
        reads_only_arcs = np.logical_and.reduceat(self.is_arc[rows.literals >> 1], rows.starts[:-1])
        # The structures' methods keep their own rows, and those that gains can stand for.
        self.own_rows = separable(problem)
        self.own_rows[: len(network.rule)] |= network.rule <= STRUCTURE
        self.own_rows &= reads_only_arcs
        self._absorb(np.flatnonzero(reads_only_arcs & ~self.own_rows & (problem.weights == np.inf)))
        self.labels = Labels.among(problem, np.flatnonzero(~self.own_rows), self.choices)
        self.rest_rows = ~self.own_rows
        self.rest_rows[self.labels.rows] = False

    @cached_property
    def own(self) -> Problem:
        """Over all the variables, but with only the scores of the arcs."""
        scores = np.where(self.is_arc, self.problem.scores, 0)
        return replace(only_rows(self.problem, np.flatnonzero(self.own_rows)), scores=scores)

    @cached_property
    def rest(self) -> Problem:
        """Over all the variables, but without the scores of arcs and labels."""
        scores = np.where(self.is_arc, 0, self.problem.scores)
        scores[self.labels.variables] = 0
        return replace(only_rows(self.problem, np.flatnonzero(self.rest_rows)), scores=scores)

    @cached_property
    def is_tied(self) -> bool:
        """Whether the rest reads any arc, or a deferred rule may."""
        read = self.is_arc[self.rest.constraints.literals >> 1]
        return self.network.defers_rules or bool(read.any())

    def _absorb(self, hard: Ints) -> None:
        """Offer these rows to the structures' methods."""
        rows = self.problem.constraints
        instances = self.network.instance[rows.literals[rows.starts[hard]] >> 1]
        for at, structure in enumerate(self.structures):
            if len(near := hard[instances == structure.instance]):
                self.structures[at], absorbed = structure.absorbing(only_rows(self.problem, near))
                self.own_rows[near[absorbed]] = True


@dataclass(frozen=True)
class Labels:
    """In case 0 a component's arcs are all false, and in case n its n-th arc is true."""

    problem: Problem  # of the labels alone, in which the arcs score nothing
    variables: Ints  # the whole problem's number for each of its variables, and for each row
    rows: Ints
    arcs: Ints  # which of its variables are arcs
    cases: Ints  # per arc: the case in which it is true

    @classmethod
    def among(cls, whole: Problem, rows: Ints, choices: Ints) -> Labels:
        if len(rows) == 0:  # as for a plain structure, whose whole answer takes little longer
            nothing = Problem(Constraints.from_rows(0, []), np.empty(0), np.empty(0))
            return cls(nothing, rows, rows, rows, rows)
        parts = split(only_rows(whole, rows).constraints)
        arcs = np.flatnonzero(choices >= 0)
        component = parts.of_variable[arcs]
        choice = np.full(parts.number, -1)  # of any one of its arcs
        choice[component] = choices[arcs]
        is_label = choice >= 0
        is_label[component[choices[arcs] != choice[component]]] = False

        rows = rows[is_label[parts.of_row]]
        own = only_rows(replace(whole, scores=np.where(choices >= 0, 0, whole.scores)), rows)
        in_rows = variables_in_rows(own)
        variables = np.flatnonzero(in_rows)
        arcs = np.flatnonzero(choices[variables] >= 0)
        component = parts.of_variable[variables[arcs]]
        order = component.argsort(kind="stable")
        places = np.arange(len(arcs)) - np.searchsorted(component[order], component[order])
        return cls(only_variables(own, in_rows), variables, rows, arcs[order], places + 1)

    @property
    def case_count(self) -> int:
        return int(self.cases.max(initial=0)) + 1

    @cached_property
    def component(self) -> Ints:
        """Per variable."""
        return split(self.problem.constraints).of_variable

    def folded(self, gains: Floats, totals: Floats, choices: Ints) -> Floats:
        """The gains with those of the labels, which ``totals`` gives by case and component."""
        arcs, component = self.variables[self.arcs], self.component[self.arcs]
        with_arc, without = totals[self.cases, component], totals[0, component]
        is_needed = without == -np.inf  # the label cannot do without one of its arcs
        is_only = np.bincount(component)[component] == 1
        change = np.zeros(len(gains))
        change[np.isin(choices, choices[arcs[is_needed & ~is_only]])] = -np.inf
        change[arcs] = with_arc - np.where(is_needed, 0, without)
        change[arcs[is_needed & is_only]] = np.inf
        with np.errstate(invalid="ignore"):  # NaN where an arc is forced both ways
            gains = gains + change
        return np.where(np.isnan(gains), -np.inf, gains)

    def case_of(self, values: Bools) -> Ints:
        """Per component, under the whole problem's values of the arcs."""
        true = values[self.variables[self.arcs]]
        cases = np.zeros(split(self.problem.constraints).number, np.int32)
        cases[self.component[self.arcs[true]]] = self.cases[true]
        return cases
