"""`#acyclic`: no path of true atoms leads back to its start."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from jointie.mln.grounding.gates import at_least, count_groups
from jointie.mln.grounding.kernels import FALSE, TRUE
from jointie.mln.grounding.structures.base import Choice, Demands, GroundStructure, listed
from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.graphs.orders import good_order
from jointie.solvers.graphs.paths import graph_of, groups_of, shortest_paths
from jointie.solvers.solver import Clock

HELPER_SIZE = 16  # literals in the rows that define one helper


class Acyclic(GroundStructure):
    def start(self) -> bool:
        self._leave_out(self.on_cycles(self.codes == TRUE), _cycle_of_facts)
        loops = self.arcs[:, 0] == self.arcs[:, 1]
        self.add(Demands(self.codes[loops, None] ^ 1, self.arcs[loops], _no_cycle))
        has_both_orders = np.count_nonzero(~loops) > math.comb(len(self.constants), 2)  # of a pair
        return bool(has_both_orders or self.on_cycles(~loops).any())

    def add_all(self) -> None:
        arcs = self.on_cycles(self.arcs[:, 0] != self.arcs[:, 1])
        groups = groups_of(graph_of(len(self.constants), self.arcs[arcs]))[self.arcs[:, 0]]
        for group in np.unique(groups[arcs]):
            self._eliminate(arcs & (groups == group))

    def violated(self, values: Bools) -> Iterator[Demands]:
        """The shortest cycle through each arc that is on one."""
        chosen = self.on_cycles(self.true(values) & (self.arcs[:, 0] != self.arcs[:, 1]))
        if not chosen.any():
            return
        arcs, nodes = self.arcs[chosen], len(self.constants)
        # Arcs are numbered from 1 here, since a pair that is none reads as 0.
        numbers = graph_of(nodes, arcs, np.arange(1, len(arcs) + 1))
        codes = np.append(TRUE, self.codes[chosen])
        for found, paths in shortest_paths(graph_of(nodes, arcs), arcs[:, ::-1]):
            cycles = np.column_stack((paths, arcs[found, 1]))
            steps = numbers[cycles[:, :-1].ravel(), cycles[:, 1:].ravel()].reshape(paths.shape)
            yield Demands(codes[steps] ^ 1, paths, _no_cycle)

    def best(self, gains: Floats, clock: Clock, seed: int = 0, prove: bool = True) -> Choice | None:
        """A good choice. It is known to be best only if no arc that gains has to go."""
        gains = self.per_arc(gains)
        if self.on_cycles(gains == np.inf).any():
            return None
        chosen = (gains > 0) & (self.arcs[:, 0] != self.arcs[:, 1])
        rivals = self.on_cycles(chosen)
        if rivals.any():
            places = good_order(len(self.constants), self.arcs[rivals], gains[rivals], clock)
            chosen[rivals] = np.less(*places[self.arcs[rivals].T])
        return Choice(chosen[self.codes >= 0], float(gains[rivals & ~chosen].sum()))

    def on_cycles(self, among: Bools) -> Bools:
        """Which of these arcs are on a cycle of them."""
        if not among.any():
            return among
        groups = groups_of(graph_of(len(self.constants), self.arcs[among]), both_ways=True)
        found: Bools = among & (groups[self.arcs[:, 0]] == groups[self.arcs[:, 1]])
        return found

    def _leave_out(self, facts: Bools, wording: Callable[[list[str]], str]) -> None:
        """Facts that break the structure make it infeasible. If that is waived, it ignores them."""
        if facts.any():
            self.refute(np.unique(self.arcs[facts, 0]), wording)
            self.arcs, self.codes = self.arcs[~facts], self.codes[~facts]

    def _eliminate(self, arcs: Bools) -> None:
        """Nodes go one by one, the least connected first, and each path through one becomes an arc.

        ``reaches[a, b]`` is true when a path leads from a to b through nodes that have gone. A
        cycle is left with two nodes in the end, and a row forbids those to reach each other.
        """
        nodes, ends = np.unique(self.arcs[arcs], return_inverse=True)
        self.check_room(len(nodes) ** 2)
        reaches = np.full((len(nodes), len(nodes)), FALSE, np.int32)
        reaches[*ends.T] = self.codes[arcs]
        while (known := reaches != FALSE).any():
            ins, outs = known.sum(0), known.sum(1)
            node = np.where(ins + outs > 0, ins * outs, np.inf).argmin()
            a, b = np.nonzero(known[:, node, None] & known[node])
            steps = np.column_stack((reaches[a, node], reaches[node, b]))
            pairs = np.column_stack((np.full(len(a), nodes[node]), nodes[a]))
            self.add(Demands(steps[a == b] ^ 1, pairs[a == b], _no_cycle_through))
            a, b, steps = a[a != b], b[a != b], steps[a != b]
            reaches[a, b] = self._or_both(reaches[a, b], steps)
            reaches[node] = reaches[:, node] = FALSE

    def _or_both(self, direct: Ints, steps: Ints) -> Ints:
        """Codes for "the direct arc, or both steps": two of them, with the arc counted twice."""
        self.take_room(HELPER_SIZE * len(direct))
        codes = np.column_stack((direct, direct, steps)).ravel()
        owners = np.arange(len(direct), dtype=np.int32).repeat(4)
        found, rows, _ = count_groups(len(direct), owners, codes, 2, 4)
        found[found >= 0] = at_least(self.grounder.world, rows, rows.low)
        return found


def _cycle_of_facts(names: list[str]) -> str:
    return f"the facts have a cycle through {listed(names)}"


def _no_cycle(names: list[str]) -> str:
    return f"no cycle {' -> '.join((*names, names[0]))}"


def _no_cycle_through(names: list[str]) -> str:
    return f"no cycle through {' and '.join(names)}"
