"""One parent for each node and no cycle: the best such trees, and the sum over all of them.

``arcs`` has a row for each choice: the child, then the parent. A node that is not marked as a root
needs a parent, and a root has no arc. With ``single_root``, the roots have one child between them.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.kernels import kernel, step

NONE = -1


class Arborescence(NamedTuple):
    """Groups are the nodes, and after them each cycle of groups that the search contracted."""

    chosen: Ints | None  # per node: its arc, or `NONE` for a root; None if there is no tree
    inside: Ints  # per group: the group that it went into, or `NONE`
    regrets: Floats  # per arc: a tree that has it gains at least this much less than the best

    def members(self, nodes: int) -> Bools:
        """For each group, its nodes. Those of several nodes are where the proof needs rows."""
        members = np.eye(len(self.inside), nodes, dtype=bool)
        for group, outer in enumerate(self.inside.tolist()):
            if outer != NONE:
                members[outer] |= members[group]
        return members


class _Groups(NamedTuple):
    top: Ints  # per node: the outermost group that it is in
    inside: Ints
    best: Ints  # per group: the best arc that leaves it
    gained: Floats  # per group: what that arc gains
    seen: Ints  # per group: the last walk that came by


def best_tree(roots: Bools, arcs: Ints, gains: Floats, single_root: bool = False) -> Arborescence:
    """By the algorithm of Chu, Liu and Edmonds. The gains are finite.

    For a single root, an arc to a root is a group's last resort (Gabow and Tarjan, 1984).
    """
    found = _arborescence(roots, arcs, gains, avoided=np.zeros_like(roots))
    if not single_root or found.chosen is None or _has_single_root(roots, arcs, found.chosen):
        return found
    found = _arborescence(roots, arcs, gains, avoided=roots.copy())  # which contracts far more
    assert found.chosen is not None
    return found if _has_single_root(roots, arcs, found.chosen) else found._replace(chosen=None)


def _has_single_root(roots: Bools, arcs: Ints, chosen: Ints) -> bool:
    return bool(roots[arcs[chosen[~roots], 1]].sum() <= 1)


def _arborescence(roots: Bools, arcs: Ints, gains: Floats, avoided: Bools) -> Arborescence:
    nodes = len(roots)
    inside, best, seen = np.full((3, 2 * nodes), NONE, np.int32)
    groups = _Groups(np.arange(nodes, dtype=np.int32), inside, best, np.zeros(2 * nodes), seen)
    arcs, reduced = np.array(arcs, np.int32, order="C"), np.array(gains, float)
    count, is_tree = _contract(np.array(roots), avoided, arcs, reduced, groups)
    if is_tree:
        _expand(arcs, count, groups)
    return Arborescence(best[:nodes] if is_tree else None, inside[:count], (-reduced).clip(0))


def ranked_trees(
    roots: Bools, arcs: Ints, gains: Floats, single_root: bool = False
) -> Iterator[Ints]:
    """The arcs of each tree, best first, by Lawler's method.

    Once the best tree of a set is listed, the others fall into subsets: those that differ from it
    first at the first child, those that differ first at the second, and so on. A subset waits with
    a bound on its gain, and is solved only when no other has a higher one.
    """
    children, order = arcs[:, 0], itertools.count()
    everything = partial(np.arange, len(arcs), dtype=np.int32)
    waiting: list[tuple[float, int, Callable[[], Ints] | _Solved]] = [(0, next(order), everything)]

    def subset(allowed: Ints, tree: Ints, at: int) -> Ints:
        """The arcs that remain if the tree's arcs are kept up to this one, and it is not."""
        kept = np.full(len(roots), NONE)
        kept[children[tree[:at]]] = tree[:at]
        wanted = kept[children[allowed]]
        return allowed[((wanted == NONE) | (wanted == allowed)) & (allowed != tree[at])]

    while waiting:
        cost, _, entry = heapq.heappop(waiting)
        if not isinstance(entry, _Solved):
            allowed = entry()
            found = best_tree(roots, arcs.take(allowed, 0), gains[allowed], single_root)
            if found.chosen is not None:
                solved = _Solved(allowed, found.chosen[~roots], found.regrets)
                heapq.heappush(waiting, (-gains[solved.tree].sum(), next(order), solved))
            continue
        yield entry.tree
        entry.regrets[entry.chosen] = np.inf
        least = np.full(len(roots), np.inf)  # regret of each child's other arcs
        np.minimum.at(least, children[entry.allowed], entry.regrets)
        for at, regret in enumerate(least[~roots].tolist()):
            if regret < np.inf:
                others = partial(subset, entry.allowed, entry.tree, at)
                heapq.heappush(waiting, (cost + regret, next(order), others))


class _Solved(NamedTuple):
    """A set of trees, and the best of them."""

    allowed: Ints  # the arcs of the set
    chosen: Ints  # places in `allowed`
    regrets: Floats  # per allowed arc

    @property
    def tree(self) -> Ints:
        return self.allowed[self.chosen]


@kernel
def _contract(
    roots: Bools, avoided: Bools, arcs: Ints, gains: Floats, groups: _Groups
) -> tuple[int, bool]:
    """Each new group takes its best arc, and each cycle of those becomes a new group.

    An arc's gain is kept relative to the arc that it would displace. Returns the number of groups,
    and whether each has an arc that leaves it.
    """
    top, inside, best = groups.top, groups.inside, groups.best
    first, count = 0, len(roots)  # the new groups
    while first < count:
        for arc in range(len(arcs)):
            own, parent = top[arcs[arc, 0]], arcs[arc, 1]
            if own < first or own == top[parent]:
                continue
            if best[own] == NONE:
                is_better = True
            elif avoided[parent] != avoided[arcs[best[own], 1]]:
                is_better = not avoided[parent]
            else:
                is_better = gains[arc] > groups.gained[own]
            if is_better:
                best[own], groups.gained[own] = arc, gains[arc]
        for arc in range(len(arcs)):
            own = top[arcs[arc, 0]]
            if own >= first and own != top[arcs[arc, 1]]:
                gains[arc] -= groups.gained[own]
        for group in range(first, count):
            if best[group] == NONE and not (group < len(roots) and roots[group]):
                return count, False
        first, count = count, _group_cycles(arcs, first, count, groups)
        for node in range(len(roots)):
            if inside[top[node]] != NONE:
                top[node] = inside[top[node]]
    return count, True


@step
def _group_cycles(arcs: Ints, first: int, count: int, groups: _Groups) -> int:
    """Any new cycle has a new group, so walk up from those. Returns the new number of groups."""
    top, best, seen, made = groups.top, groups.best, groups.seen, count
    for start in range(first, count):
        group = start
        while best[group] != NONE and seen[group] < first:
            seen[group] = start
            group = top[arcs[best[group], 1]]
        if seen[group] == start:
            while groups.inside[group] == NONE:
                groups.inside[group] = made
                group = top[arcs[best[group], 1]]
            made += 1
    return made


@kernel
def _expand(arcs: Ints, count: int, groups: _Groups) -> None:
    """From the outside in, a group's arc displaces those of the groups around its child."""
    for group in range(count - 1, len(groups.top) - 1, -1):
        inner = arcs[groups.best[group], 0]
        while inner != group:
            groups.best[inner] = groups.best[group]
            inner = groups.inside[inner]


def tree_marginals(
    roots: Bools, arcs: Ints, gains: Floats, single_root: bool = False
) -> tuple[float, Floats]:
    """The log of the sum of exp(gains) over all trees, and each arc's share of that sum.

    This is the determinant of the matrix-tree theorem, taken in logarithms and without any
    subtraction, so that no scale of scores is too wide. Nodes are eliminated one by one: an arc
    into a node continues along each of that node's arcs, in proportion to their weights.

    For a single root, the arcs to a root are vanishingly light. They then count only in the total
    of the last node, which has no others.
    """
    chosen = best_tree(roots, arcs, gains, single_root).chosen
    if chosen is None:
        return -np.inf, np.zeros(len(arcs))
    # A child of a root goes last, so that every other node has an arc to a later one.
    children = np.flatnonzero(~roots)
    size, order = len(children), roots[arcs[chosen[children], 1]].argsort(kind="stable")
    place = np.full(len(roots), size)  # all roots share the last column
    place[children[order]] = np.arange(size)
    child, parent = place[arcs.T]
    weights, totals = np.full((size, size + 1), -np.inf), np.empty(size)
    np.logaddexp.at(weights, (child, parent), gains)
    ends = [size if single_root and node < size - 1 else size + 1 for node in range(size)]
    for node in range(size):
        onward, rest = weights[node, node + 1 :], weights[node + 1 :, node + 1 :]
        totals[node] = np.logaddexp.reduce(weights[node, node + 1 : ends[node]])
        np.logaddexp(rest, weights[node + 1 :, node, None] + (onward - totals[node]), out=rest)

    # Backwards: how often each arc is used, and how much of that went by way of the node.
    used, reached = np.zeros(weights.shape), np.where(weights > -np.inf, weights, 0)
    for node in reversed(range(size)):
        onward, later = weights[node, node + 1 :] - totals[node], np.s_[node + 1 :, node + 1 :]
        through = used[later] * np.exp(weights[node + 1 :, node, None] + onward - reached[later])
        used[node + 1 :, node] = through.sum(1)
        used[node, node + 1 :] = through.sum(0)
        counted = np.s_[node, node + 1 : ends[node]]
        used[counted] += np.exp(weights[counted] - totals[node]) * (1 - through.sum())
    shares = used[child, parent] * np.exp(gains - weights[child, parent])
    return float(totals.sum()), shares.clip(0, 1)
