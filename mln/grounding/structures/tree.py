"""`#tree`: each node that has a candidate parent takes one, and no cycle comes of it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from copy import copy
from typing import Self

import numpy as np

from jointie.mln.grounding.kernels import TRUE
from jointie.mln.grounding.structures.acyclic import Acyclic
from jointie.mln.grounding.structures.base import Choice, Demands, listed
from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.edits import Indices
from jointie.solvers.graphs.paths import graph_of, reached_from
from jointie.solvers.graphs.trees import best_tree, ranked_trees, tree_marginals
from jointie.solvers.problem import Problem
from jointie.solvers.solver import Clock


class Tree(Acyclic):
    """An arc leads from a child to its parent."""

    single_root = False  # whether its methods give the roots one child between them

    def start(self) -> bool:
        nodes, facts = len(self.constants), self.codes == TRUE
        given = np.bincount(self.arcs[facts, 0], minlength=nodes)
        # However many parents the facts give a child, it takes no other.
        codes = np.append(self.codes[~facts], np.full(np.count_nonzero(given), TRUE))
        owners = np.append(self.arcs[~facts, 0], np.flatnonzero(given)).astype(np.int32)
        self.add_counts(owners, Demands(codes, np.arange(nodes)[:, None], _one_parent, 1, 1))
        self.open = (given[self.arcs[:, 0]] == 0)[~facts]  # per variable: whether it can be true
        self._leave_out(facts & (given[self.arcs[:, 0]] > 1), _several_parents)
        may_cycle = super().start()
        self.roots = np.bincount(self.arcs[self._usable(), 0], minlength=nodes) == 0
        return may_cycle

    def add_all(self) -> None:
        if not self._add_stranded():
            super().add_all()

    def add_likely(self, gains: Floats) -> None:
        """With a row for each cycle that was contracted, a linear program finds the best tree."""
        if not self._add_stranded() and (problem := self._problem(gains)):
            nodes, (usable, gains) = len(self.roots), problem
            for members in best_tree(self.roots, self.arcs[usable], gains).members(nodes)[nodes:]:
                self.add_new(self._leaving(members))

    def violated(self, values: Bools) -> Iterator[Demands]:
        """Where each node has one parent, the cycles lie apart, and each has a stronger row."""
        true = self.true(values) & self._usable() & (self.arcs[:, 0] != self.arcs[:, 1])
        if np.bincount(self.arcs[true, 0]).max(initial=0) > 1:
            yield from super().violated(values)
            return
        parents = dict(self.arcs[self.on_cycles(true)].tolist())
        while parents:
            members, node = np.zeros(len(self.roots), bool), next(iter(parents))
            while node in parents:
                members[node], node = True, parents.pop(node)
            yield self._leaving(members)

    def best(self, gains: Floats, clock: Clock, seed: int = 0, prove: bool = True) -> Choice | None:
        values = next(self.ranked(gains), None)
        return None if values is None else Choice(values, 0.0)

    def ranked(self, gains: Floats) -> Iterator[Bools]:
        """The values of its variables in each tree, best first."""
        if problem := self._problem(gains):
            usable, gains = problem
            for tree in ranked_trees(self.roots, self.arcs[usable], gains, self.single_root):
                true = np.zeros(len(self.codes), bool)
                true[usable[tree]] = True
                yield true[self.codes >= 0]

    def sums(self, gains: Floats) -> tuple[float, Bools, Floats]:
        """How far the log sum lies above the best tree, that tree, and each variable's share."""
        problem, best = self._problem(gains), next(self.ranked(gains), None)
        if problem is None or best is None:
            return -math.inf, np.zeros(len(self.variables), bool), np.zeros(len(self.variables))
        (usable, own), shares = problem, np.zeros(len(self.codes))
        log_z, shares[usable] = tree_marginals(self.roots, self.arcs[usable], own, self.single_root)
        chosen = gains[self.variables[best]]
        return log_z - chosen[chosen < np.inf].sum(), best, shares[self.codes >= 0]

    def absorbing(self, rules: Problem) -> tuple[Self, Bools]:
        """The rows that repeat a child's own, as a key does, or give the roots one child."""
        child, parent = self.arcs[self.codes >= 0].T
        rooted = self.variables[self.roots[parent] & self.open]
        given = self.roots[self.arcs[self.codes == TRUE, 1]].any()
        rows, absorbed, tree = rules.constraints, np.zeros(len(rules.weights), bool), copy(self)
        children = dict(zip((2 * self.variables).tolist(), child.tolist(), strict=True))
        sizes = np.append(np.bincount(child), len(rooted))
        for row in np.flatnonzero(np.isin(np.diff(rows.starts), sizes)).tolist():
            literals = np.sort(rows.literals[rows.starts[row] : rows.starts[row + 1]])
            own = child == children.get(int(literals[0]))
            if np.array_equal(literals, 2 * self.variables[own]):
                absorbed[row] = rows.low[row] <= self.open[own].any() <= rows.high[row]
            elif np.array_equal(literals, 2 * rooted) and not given and rows.high[row] == 1:
                absorbed[row] = tree.single_root = True
        return tree, absorbed

    def choices(self) -> Ints:
        """The arcs of one child exclude each other."""
        children, choice = self.arcs[self.codes >= 0, 0], np.empty(len(self.roots), np.int32)
        choice[children] = self.variables
        return choice[children]

    def choose_locally(self, values: Bools, scores: Floats) -> None:
        children, variables = self.arcs[self.codes >= 0, 0][self.open], self.variables[self.open]
        order = np.lexsort((-scores[variables], children))
        values[self.variables] = False
        values[variables[order[np.unique(children[order], return_index=True)[1]]]] = True

    def _usable(self) -> Bools:
        usable = np.ones(len(self.codes), bool)
        usable[self.codes >= 0] = self.open
        return usable

    def _problem(self, gains: Floats) -> tuple[Indices, Floats] | None:
        """The arcs that the forced ones leave, and their gains; None if those clash."""
        gains, usable, children = self.per_arc(gains), self._usable(), self.arcs[:, 0]
        forced = gains == np.inf
        taken = np.bincount(children[forced], minlength=len(self.roots))
        if taken.max(initial=0) > 1 or (forced & ~usable).any():
            return None
        usable &= np.where(taken[children], forced, gains > -np.inf)
        return np.flatnonzero(usable), np.where(forced, 0, gains)[usable]

    def _add_stranded(self) -> bool:
        """If some nodes can reach no root, whatever is chosen, one row that cannot hold says so."""
        downwards = graph_of(len(self.roots), self.arcs[self._usable(), ::-1])
        stranded = np.flatnonzero(~reached_from(downwards, self.roots))
        if len(stranded):
            never = np.array([[2 * self.variables[0], 2 * self.variables[0] + 1]], np.int32)
            self.add_new(Demands(never, stranded[None], _no_root, 0, 0))
        return len(stranded) > 0

    def _leaving(self, members: Bools) -> Demands:
        """One of the nodes has its parent elsewhere, or, as a shorter row, not all have it here."""
        own, stays = members[self.arcs.T]
        nodes = np.flatnonzero(members)[None]
        if 0 < (own & ~stays).sum() < (own & stays).sum():
            return Demands(self.codes[None, own & ~stays], nodes, _no_cycle_among)
        return Demands(self.codes[None, own & stays], nodes, _no_cycle_among, 0, nodes.size - 1)


def _several_parents(names: list[str]) -> str:
    return f"the facts give {listed(names)} several parents"


def _one_parent(names: list[str]) -> str:
    return f"{names[0]} has exactly one parent"


def _no_cycle_among(names: list[str]) -> str:
    return f"no cycle among {listed(names)}"


def _no_root(names: list[str]) -> str:
    return f"no root (a node with no candidate parent) can be reached from {listed(names)}"
