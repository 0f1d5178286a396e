"""An order in which to eliminate choices, by the rule of least fill.

Two choices are neighbours if a table has both. Eliminating one makes neighbours of all its
neighbours, and its fill is the pairs that this would add, weighted by their bits. Fills are kept up
to date edge by edge, so that a narrow graph takes time in proportion to its size.
A computed count goes before the choices that it is computed from.
"""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Bools, Floats, Ints, Offsets
from jointie.solvers.circuits.choices import NONE
from jointie.solvers.kernels import inlined, kernel, signed

BIT = 16  # the weight of a choice of two values
NEVER = -1


class Order(NamedTuple):
    position: Offsets  # per choice; `NEVER` if it was not eliminated
    owners: Offsets  # a choice, and ...
    context: Offsets  # ... one of its neighbours at the time


class _Graph(NamedTuple):
    weights: Offsets  # per choice; 0 once it is eliminated
    around: Offsets  # per choice: the weight of its neighbours
    fills: Offsets
    near: list[list[int]]  # per choice; eliminated neighbours stay listed
    edges: set[int]
    changed: list[int]  # choices whose fills changed


@kernel
def find_order(
    scopes: Ints, inputs: Ints, weights: Offsets, component: Ints,
    widest: int, steps: Floats, stop: Bools,
) -> tuple[Offsets, Offsets, Offsets]:  # fmt: skip
    """The fields of an `Order`. No choice is eliminated while its neighbours weigh over ``widest``,
    or once its component has spent its ``steps``. ``inputs`` are the two that each is computed
    from, or `NONE`."""
    count = len(weights)
    position, owners, context = np.full(count, NEVER, np.int64), [0][:0], [0][:0]
    around, fills = np.zeros(count, np.int64), np.zeros(count, np.int64)
    near = [[0][:0] for _ in range(count)]
    graph = _Graph(weights.copy(), around, fills, near, {-1}, [0][:0])
    for table in range(len(scopes)):
        own = component[scopes[table, 0]]
        if steps[own] >= 0 and not stop[0]:
            scope = [signed(choice) for choice in scopes[table] if choice != NONE]
            steps[own] -= _join(graph, scope)
            graph.changed.clear()

    heap, eliminated = [(0, 0, 0)][:0], 0
    listed = np.full(count, -1, np.int64)  # the turn at which each was last put on the heap
    needed = np.zeros(count, np.int64)  # by how many computed counts that are still there
    for choice in range(1, count):
        graph.changed.append(choice)
        for source in inputs[choice]:
            needed[source] += 1
    while not stop[0]:
        for choice in graph.changed:
            if listed[choice] < eliminated and around[choice] <= widest and not needed[choice]:
                heapq.heappush(heap, (fills[choice], around[choice], choice))
                listed[choice] = eliminated
        graph.changed.clear()
        if not heap:
            break
        fill, width, choice = heapq.heappop(heap)
        is_current = position[choice] == NEVER and (fill, width) == (fills[choice], around[choice])
        if is_current and steps[component[choice]] >= 0:
            neighbours = [other for other in near[choice] if position[other] == NEVER]
            if fill > 0:
                steps[component[choice]] -= _join(graph, neighbours)
            _remove(graph, choice, neighbours)
            for source in inputs[choice]:
                needed[source] -= 1
            position[choice], eliminated = eliminated, eliminated + 1
            for other in neighbours:
                owners.append(choice)
                context.append(other)
    return position, np.array(owners), np.array(context)


@kernel
def _join(graph: _Graph, choices: list[int]) -> int:
    """Make neighbours of them all. Returns the steps taken."""
    weights, around, fills, near, edges, changed = graph
    count, steps = len(weights), 0
    for at in range(len(choices)):
        for earlier in range(at):
            one, other, steps = choices[at], choices[earlier], steps + 1
            if _edge(one, other, count) in edges:
                continue
            if len(near[one]) > len(near[other]):
                one, other = other, one
            shared = 0
            for third in near[one]:
                if weights[third] and _edge(third, other, count) in edges:
                    shared += weights[third]
                    fills[third] -= weights[one] * weights[other]
                    changed.append(third)
            steps += len(near[one])
            edges.add(_edge(one, other, count))
            for end, far in ((one, other), (other, one)):
                fills[end] += weights[far] * (around[end] - shared)
                around[end] += weights[far]
                near[end].append(far)
    return steps


@inlined
def _edge(one: int, other: int, count: int) -> int:
    """A different number for each pair, spread out since a set takes it for its own hash."""
    return (min(one, other) * count + max(one, other)) * 0x9E3779B97F4A7C1 & (1 << 60) - 1


@kernel
def _remove(graph: _Graph, choice: int, neighbours: list[int]) -> None:
    """Its neighbours have been joined, so it is missed only beside their other neighbours."""
    weights, around = graph.weights, graph.around
    for other in neighbours:
        around[other] -= weights[choice]
        graph.fills[other] -= weights[choice] * (around[other] - around[choice] + weights[other])
        graph.changed.append(other)
    weights[choice] = 0
