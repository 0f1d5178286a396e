"""Reading a circuit with sums or with maxima, for a batch of potentials.

The batch is taken a block at a time. Working arrays have a row for each node and a column, or lane,
for each member of the block: `WIDTH` of them, or just one. A weight is ``mantissa * 2 ** exponent``
with the mantissa from 1 to 2 and the exponent a whole number in a float, or -inf for 0. That has
the range of logarithms, but a sum needs no call to exp or log.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.circuits.draft import FIRST_LEAF, ONE, ZERO
from jointie.solvers.circuits.lanes import (
    LOG_2,
    Lanes,
    exponential,
    larger,
    load,
    normalised,
    power_of_two,
    store,
)
from jointie.solvers.kernels import Indices, inlined, kernel, step, unsigned


class Nodes(NamedTuple):
    """Zero, one, the leaves, and then sums of products of two earlier nodes."""

    columns: Ints  # per leaf, whose weight is exp(sign * the column's potential)
    signs: Floats
    starts: Indices  # node n sums the products pairs[starts[n] : starts[n + 1]]
    pairs: Indices
    roots: Ints  # per component
    # Rows of a component, a column and a count. An event that nearly always happens is counted here
    # as if it always did, and a leaf of sign -1 takes it back in the few worlds where it does not.
    usual: Ints


@kernel
def sums(nodes: Nodes, potentials: Floats, counting: bool, room: Floats) -> tuple[Floats, Floats]:
    """Each root's log sum and, if ``counting``, each column's expected count.

    ``room`` is three working arrays.
    """
    logs, counts = np.empty((len(potentials), len(nodes.roots))), np.zeros(potentials.shape)
    width, flat = room.shape[2], room.reshape((len(room), -1))
    for first in range(0, len(potentials), width):
        _set_leaves(nodes, potentials[first:], room[1], -math.inf)
        if width == 1:
            _sum(nodes, counting, flat[0], flat[1], flat[2])
        else:
            _sum(nodes, counting, room[0], room[1], room[2])
        _read_roots(nodes, room[0], room[1], logs[first : first + width])
        if counting:
            _add_leaves(nodes, room[2], counts[first : first + width])
    _add_usual(nodes, potentials, logs, counts)
    return logs, counts


@kernel
def covariances(
    nodes: Nodes, potentials: Floats, direction: Floats, room: Floats
) -> tuple[Floats, Floats]:
    """The log sums, and how fast the expected counts change as the potentials move that way.

    ``room`` is five working arrays.
    """
    logs, found = np.empty((len(potentials), len(nodes.roots))), np.zeros(potentials.shape)
    width, flat = room.shape[2], room.reshape((len(room), -1))
    for first in range(0, len(potentials), width):
        _set_leaves(nodes, potentials[first:], room[1], -math.inf)
        _set_leaves(nodes, direction[first:], room[3], 0.0)
        if width == 1:
            _vary(nodes, flat[0], flat[1], flat[2], flat[3], flat[4])
        else:
            _vary(nodes, room[0], room[1], room[2], room[3], room[4])
        _read_roots(nodes, room[0], room[1], logs[first : first + width])
        _add_leaves(nodes, room[4], found[first : first + width])
    _add_usual(nodes, potentials, logs, np.zeros(potentials.shape))
    return logs, found


@kernel
def best(nodes: Nodes, potentials: Floats, values: Floats) -> tuple[Floats, Floats, Bools]:
    """Each root's best value, each column's count in the best world, and whether another ties.

    ``values`` is a working array, which ends with the last block's best value of each node.
    """
    tops, counts = np.empty((len(potentials), len(nodes.roots))), np.zeros(potentials.shape)
    width, waiting = values.shape[1], np.empty(len(values), np.uint32)
    tied = np.zeros(len(potentials), np.bool_)
    for first in range(0, len(potentials), width):
        _set_leaves(nodes, potentials[first:], values, -math.inf)
        if width == 1:
            _maximise(nodes, values.reshape(-1))
        else:
            _maximise(nodes, values)
        for lane in range(min(width, len(potentials) - first)):
            own = first + lane
            tied[own] = _walk_best(nodes, values, lane, waiting, tops[own], counts[own])
    _add_usual(nodes, potentials, tops, counts)
    return tops, counts, tied


@step
def _maximise(nodes: Nodes, values: Floats) -> None:
    for node in range(FIRST_LEAF + len(nodes.columns), len(values)):
        store(values, node, _largest(nodes, values, node))


@step
def _walk_best(
    nodes: Nodes, values: Floats, lane: int, waiting: Indices, tops: Floats, counts: Floats
) -> bool:
    """Returns whether a second product of some node on the way is as good."""
    tied = False
    for component, root in enumerate(nodes.roots):
        tops[component], waiting[0] = values[root, lane], root
        height = 1 if values[root, lane] > -math.inf else 0
        while height:
            height -= 1
            node = waiting[height]
            if node >= FIRST_LEAF + len(nodes.columns):
                at = best_product(nodes, values, node, lane)
                tied = tied or _has_rival(nodes, values, node, lane, at)
                waiting[height], waiting[height + 1] = nodes.pairs[at, 0], nodes.pairs[at, 1]
                height += 2
            elif node >= FIRST_LEAF:
                counts[nodes.columns[node - FIRST_LEAF]] += nodes.signs[node - FIRST_LEAF]
    return tied


@inlined
def _has_rival(nodes: Nodes, values: Floats, node: int, lane: int, chosen: int) -> bool:
    least = values[node, lane] - rounding(values[node, lane])
    for at in range(nodes.starts[node], nodes.starts[node + 1]):
        left, right = nodes.pairs[at, 0], nodes.pairs[at, 1]
        if at != chosen and values[left, lane] + values[right, lane] >= least:
            return True
    return False


@inlined
def rounding(value: float) -> float:
    """How far below the value another may lie, and still be equal to it but for rounding."""
    return 1e-9 + 1e-12 * abs(value)


@inlined
def best_product(nodes: Nodes, values: Floats, node: int, lane: int) -> int:
    """The first of the node's products that reaches its maximum."""
    last = nodes.starts[node + 1] - 1
    for at in range(nodes.starts[node], last):
        left, right = nodes.pairs[at, 0], nodes.pairs[at, 1]
        if values[left, lane] + values[right, lane] == values[node, lane]:
            return at
    return last


@step
def _sum(nodes: Nodes, counting: bool, mantissas: Floats, exponents: Floats, flows: Floats) -> None:
    _weigh(nodes, mantissas, exponents)
    if counting:
        _flow(nodes, mantissas, exponents, flows)


@inlined
def _weigh(nodes: Nodes, mantissas: Floats, exponents: Floats) -> None:
    """The weight of every node, the sum over its worlds, from the leaves' logs in ``exponents``."""
    inner = FIRST_LEAF + len(nodes.columns)
    for node in range(inner):
        mantissa, exponent = exponential(load(exponents, node))
        store(mantissas, node, mantissa)
        store(exponents, node, exponent)
    for node in range(inner, len(exponents)):
        first, end = nodes.starts[node], nodes.starts[node + 1]
        top, total = _largest(nodes, exponents, node), load(exponents, ONE)  # which is 0
        if end - first == 1:  # most nodes, and there is nothing to align
            total = load(mantissas, nodes.pairs[first, 0]) * load(mantissas, nodes.pairs[first, 1])
        else:
            for at in range(first, end):
                total = total + _term(nodes, mantissas, exponents, at, top)
        mantissa, carry = normalised(total)
        store(mantissas, node, mantissa)
        store(exponents, node, top + carry)


@inlined
def _flow(nodes: Nodes, mantissas: Floats, exponents: Floats, flows: Floats) -> None:
    """How often each node is expected to occur in a world. A node shares its flow among its
    products by their weights, and a product passes its share to both of its factors."""
    zero, one = load(exponents, ONE), load(mantissas, ONE)
    for node in range(len(flows)):
        store(flows, node, zero)
    for root in nodes.roots:
        store(flows, root, load(flows, root) + one)
    for node in range(len(flows) - 1, FIRST_LEAF + len(nodes.columns) - 1, -1):
        first, end = nodes.starts[node], nodes.starts[node + 1]
        if end - first == 1:
            _pass_on(nodes, flows, first, load(flows, node))
            continue
        share, top = load(flows, node) / load(mantissas, node), load(exponents, node)
        for at in range(first, end):
            _pass_on(nodes, flows, at, share * _term(nodes, mantissas, exponents, at, top))


@step
def _vary(
    nodes: Nodes, mantissas: Floats, exponents: Floats, flows: Floats, rates: Floats,
    changes: Floats,
) -> None:  # fmt: skip
    """On the way up, ``rates`` gets the rate of change of each node's log weight. On the way down,
    ``changes`` gets that of its flow."""
    _sum(nodes, True, mantissas, exponents, flows)
    inner, zero = FIRST_LEAF + len(nodes.columns), load(exponents, ONE)
    for node in range(inner, len(rates)):
        top, rate = load(exponents, node), zero
        for at in range(nodes.starts[node], nodes.starts[node + 1]):
            rate = rate + _term(nodes, mantissas, exponents, at, top) * _added(nodes, rates, at)
        store(rates, node, rate / load(mantissas, node))
    for node in range(len(changes)):
        store(changes, node, zero)
    for node in range(len(rates) - 1, inner - 1, -1):
        top, unit = load(exponents, node), 1.0 / load(mantissas, node)
        for at in range(nodes.starts[node], nodes.starts[node + 1]):
            share = unit * _term(nodes, mantissas, exponents, at, top)
            gain = _added(nodes, rates, at) - load(rates, node)
            _pass_on(nodes, changes, at, share * (load(changes, node) + load(flows, node) * gain))


@inlined
def _pass_on(nodes: Nodes, flows: Floats, at: int, flow: Lanes) -> None:
    left, right = nodes.pairs[at, 0], nodes.pairs[at, 1]
    store(flows, left, load(flows, left) + flow)
    store(flows, right, load(flows, right) + flow)


@inlined
def _added(nodes: Nodes, logs: Floats, at: int) -> Lanes:
    """The sum over a product's two factors."""
    return load(logs, nodes.pairs[at, 0]) + load(logs, nodes.pairs[at, 1])


@inlined
def _largest(nodes: Nodes, logs: Floats, node: int) -> Lanes:
    top = load(logs, ZERO)
    for at in range(nodes.starts[node], nodes.starts[node + 1]):
        top = larger(_added(nodes, logs, at), top)
    return top


@inlined
def _term(nodes: Nodes, mantissas: Floats, exponents: Floats, at: int, top: Lanes) -> Lanes:
    """The weight of a product, in units of two to the power ``top``."""
    product = load(mantissas, nodes.pairs[at, 0]) * load(mantissas, nodes.pairs[at, 1])
    return product * power_of_two(_added(nodes, exponents, at) - top)


@step
def _set_leaves(nodes: Nodes, potentials: Floats, logs: Floats, of_zero: float) -> None:
    """From the first potentials. Lanes to spare repeat the last."""
    for lane in range(logs.shape[1]):
        own = potentials[min(lane, len(potentials) - 1)]
        logs[ZERO, lane], logs[ONE, lane] = of_zero, 0.0
        for leaf, column in enumerate(nodes.columns):
            logs[unsigned(FIRST_LEAF + leaf), lane] = nodes.signs[leaf] * own[unsigned(column)]


@step
def _read_roots(nodes: Nodes, mantissas: Floats, exponents: Floats, logs: Floats) -> None:
    for component, root in enumerate(nodes.roots):
        for lane in range(len(logs)):
            logs[lane, component] = exponents[root, lane] * LOG_2 + math.log(mantissas[root, lane])


@step
def _add_leaves(nodes: Nodes, flows: Floats, counts: Floats) -> None:
    for lane, own in enumerate(counts):
        for leaf, column in enumerate(nodes.columns):
            own[unsigned(column)] += nodes.signs[leaf] * flows[unsigned(FIRST_LEAF + leaf), lane]


@step
def _add_usual(nodes: Nodes, potentials: Floats, logs: Floats, counts: Floats) -> None:
    for lane in range(len(potentials)):
        for at in range(len(nodes.usual)):
            component, column, count = nodes.usual[at, 0], nodes.usual[at, 1], nodes.usual[at, 2]
            logs[lane, component] += count * potentials[lane, column]
            counts[lane, column] += count
