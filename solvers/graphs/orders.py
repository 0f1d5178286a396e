"""A good order of the nodes, without a proof. The arcs that point forward in it have no cycle."""

from __future__ import annotations

import numpy as np

from jointie.solvers.arrays import Floats, Ints
from jointie.solvers.graphs.paths import graph_of
from jointie.solvers.solver import Clock


def good_order(nodes: int, arcs: Ints, gains: Floats, clock: Clock) -> Ints:
    """Each node's place. An arc gains, more than 0 and perhaps ``inf``, if it points forward.

    Each node in turn moves to its best place, until none gains by moving.
    """
    fixed = gains == np.inf
    gains = np.where(fixed, 2 * gains[~fixed].sum() + 1, gains)
    graph = graph_of(nodes, arcs, gains)
    ahead = (graph - graph.T).tocsr()  # what a node gains by standing before each neighbour
    places = np.lexsort((-ahead.sum(1), _depths(nodes, arcs[fixed]))).argsort()
    moved = True
    while moved and not clock.expired:
        moved = False
        for node in range(nodes):
            own = slice(ahead.indptr[node], ahead.indptr[node + 1])
            order = places[ahead.indices[own]].argsort()
            others, pulls = places[ahead.indices[own]][order], ahead.data[own][order]
            losses = np.append(0, pulls.cumsum())  # by the number of neighbours that it follows
            now, best = np.searchsorted(others, places[node]), losses.argmin()
            if losses[best] < losses[now] - 1e-12 * np.abs(pulls).sum():
                places[places > places[node]] -= 1
                new = others[best] if best < now else others[best - 1]
                places[places >= new] += 1
                places[node], moved = new, True
    return places.astype(np.int32)


def _depths(nodes: int, arcs: Ints) -> Ints:
    """The length of the longest path to each node, if the arcs have no cycle."""
    depths = np.zeros(nodes, np.int32)
    for _ in range(nodes):
        if (depths[arcs[:, 0]] < depths[arcs[:, 1]]).all():
            break
        np.maximum.at(depths, arcs[:, 1], depths[arcs[:, 0]] + 1)
    return depths
