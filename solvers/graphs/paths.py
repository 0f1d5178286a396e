"""Shortest paths, which close the cycles that cutting planes forbid."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from jointie.solvers.arrays import Bools, Floats, Ints

DISTANCES = 2_000_000  # that are held at once


def graph_of(nodes: int, arcs: Ints, lengths: Floats | Ints | None = None) -> csr_array:
    """``arcs`` has a row for each: where it starts, and where it ends."""
    lengths = np.ones(len(arcs)) if lengths is None else lengths
    return csr_array((lengths, tuple(arcs.astype(np.int32).T)), (nodes, nodes))


def groups_of(graph: csr_array, *, both_ways: bool = False) -> Ints:
    """A number for each node, shared by those that arcs join, or that can reach each other."""
    labels: Ints = connected_components(graph, connection="strong" if both_ways else "weak")[1]
    return labels


def reached_from(graph: csr_array, starts: Bools) -> Bools:
    """Per node: whether a path leads to it from one of the starts."""
    if not starts.any():
        return starts
    reached: Bools = dijkstra(graph, indices=np.flatnonzero(starts), min_only=True) < np.inf
    return reached


def shortest_paths(
    graph: csr_array, ends: Ints, limits: Floats | Ints | None = None
) -> Iterator[tuple[Ints, Ints]]:
    """For each row of ``ends``, a shortest path from its first node to its second.

    Gives, some at a time, the rows that have a path shorter than their limit, and a row of nodes
    for each. A path with fewer nodes than the others repeats its first one.
    """
    limits = np.full(len(ends), np.inf) if limits is None else limits
    sources, source = np.unique(ends[:, 0], return_inverse=True)
    at_once = max(1, DISTANCES // max(1, graph.shape[0]))
    for first in range(0, len(sources), at_once):
        distances, previous = dijkstra(
            graph,
            indices=sources[first : first + at_once],
            return_predecessors=True,
            limit=limits.max(),
        )
        rows = np.flatnonzero((first <= source) & (source < first + at_once))
        rows = rows[distances[source[rows] - first, ends[rows, 1]] < limits[rows]]
        steps = [ends[rows, 1]]
        while (before := previous[source[rows] - first, steps[-1]]).max(initial=-1) >= 0:
            steps.append(np.where(before >= 0, before, steps[-1]))
        yield rows.astype(np.int32), np.column_stack(steps[::-1]).astype(np.int32)
