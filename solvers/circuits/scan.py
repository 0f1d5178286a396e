"""Reading a chain by repeating its `steps`: Viterbi's algorithm, and forward-backward.

A sequence of n positions takes n + 1 steps, from state 0 before its start to state 0 after its end.
Messages are logs, so nothing overflows. A step turns them into weights relative to the largest, to
multiply and add them. The few nodes whose weights then come out too small to trust are summed again
from the logs, so nothing underflows either.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.circuits.evaluation import rounding
from jointie.solvers.circuits.lanes import (
    WIDTH,
    exponential,
    larger,
    load_run,
    logarithm,
    power_of_two,
    repeated,
    store_run,
)
from jointie.solvers.circuits.steps import Steps
from jointie.solvers.kernels import inlined, kernel, signed, step

TRUSTED = 1e-200  # what underflow takes from a weight of this size is lost in rounding


class Sequences(NamedTuple):
    """From cell ``first`` on, a row of scores has each state of one position after another."""

    scores: Floats  # by sequence and cell
    masks: NDArray[np.int8]  # likewise; negative where the state is ruled out
    first: int
    lengths: Ints
    kinds: Ints  # by sequence and step


class _Edges(NamedTuple):
    """The steps under some weights."""

    logs: Floats  # per edge
    units: Floats  # by kind and node: the log of the unit that its weight is in
    factors: Floats  # per edge: its weight, from its source's unit to its target's; at most 1
    matrices: Floats  # by kind: a dense step's factors, or else its logs, by source and target


class _Trellis(NamedTuple):
    """Working arrays for one sequence."""

    logs: Floats  # by step and node
    weights: Floats  # likewise, for sums; 0 where only the log is known
    flows: Floats  # per node of the present step: its probability
    ratios: Floats  # per state after it: that over its weight
    counts: Floats  # per edge: how often it is expected to be taken


@kernel
def best(
    steps: Steps, weights: Floats, sequences: Sequences, chosen: Bools, failures: Floats
) -> tuple[Floats, Bools]:
    """Each sequence's best value, and whether another path ties with it.

    Marks the best path's cells in ``chosen``, and adds its features to ``failures``, which may have
    fewer columns than there are weights.
    """
    count = len(sequences.lengths)
    edges, trellis = _edges(steps, weights, False), _trellis(steps, sequences)
    totals, tied = np.zeros(count), np.zeros(count, np.bool_)
    for at in range(count):
        totals[at] = _forward(steps, edges, sequences, at, trellis, False)
        if totals[at] > -math.inf:
            tied[at] = _trace_back(steps, edges, sequences, at, trellis, chosen[at], failures[at])
    return totals, tied


@kernel
def sums(
    steps: Steps, weights: Floats, sequences: Sequences, sign: float,
    marginals: Floats, failures: Floats,
) -> Floats:  # fmt: skip
    """Each sequence's log sum. Adds its marginals and expected features, times the sign."""
    edges, trellis = _edges(steps, weights, True), _trellis(steps, sequences)
    totals, path = np.zeros(len(sequences.lengths)), np.zeros(len(trellis.logs), np.int64)
    for at in range(len(totals)):
        if _find_only_path(steps, sequences, at, path):
            totals[at] = _add_path(
                steps, edges, sequences, at, path, sign, marginals[at], failures[at]
            )
            continue
        totals[at] = _forward(steps, edges, sequences, at, trellis, True)
        if totals[at] > -math.inf:
            _backward(steps, edges, sequences, at, trellis, sign, marginals[at])
            _add_counts(steps, trellis.counts, failures[at])
    return totals


@kernel
def covariances(
    steps: Steps, weights: Floats, sequences: Sequences, direction: Floats,
    changes: Floats, failures: Floats,
) -> None:  # fmt: skip
    """Adds how fast the marginals and expected features change as the scores move that way."""
    edges, trellis = _edges(steps, weights, True), _trellis(steps, sequences)
    rates = np.zeros(trellis.logs.shape)
    for at in range(len(sequences.lengths)):
        if _forward(steps, edges, sequences, at, trellis, True) > -math.inf:
            _forward_rates(steps, edges, sequences, at, trellis, direction[at], rates)
            _backward_rates(steps, edges, sequences, at, trellis, rates, changes[at])
            _add_counts(steps, trellis.counts, failures[at])


@kernel
def _edges(steps: Steps, weights: Floats, summing: bool) -> _Edges:
    kinds, nodes, width = len(steps.dense), steps.after + steps.width, steps.width
    logs, factors = np.zeros(len(steps.sources)), _aligned(len(steps.sources))
    for edge in range(len(logs)):
        logs[edge] = -math.inf if steps.forbidden[edge] else 0.0
        for at in range(steps.feature_starts[edge], steps.feature_starts[edge + 1]):
            logs[edge] -= steps.counts[at] * weights[steps.columns[at]]

    units, cells = np.zeros((kinds, nodes)), 0
    for kind in range(kinds):
        cells = width * width if steps.dense[kind] else cells
        for node in range(width, nodes if summing else 0):
            unit = units[kind, node] = _largest(steps, logs, kind, node, units[kind])
            for edge in _edges_into(steps, kind, node):
                log = logs[edge] + units[kind, steps.sources[edge]]
                factors[edge] = math.exp(log - unit) if log > -math.inf else 0.0

    matrices = _aligned(kinds * cells).reshape((kinds, cells))
    for kind in range(kinds):
        for state in range(steps.states if steps.dense[kind] else 0):
            for edge in _edges_into(steps, kind, steps.after + state):
                cell = steps.sources[edge] * width + state
                matrices[kind, cell] = factors[edge] if summing else logs[edge]
    return _Edges(logs, units, factors, matrices)


@kernel
def _trellis(steps: Steps, sequences: Sequences) -> _Trellis:
    length, nodes = sequences.kinds.shape[1], steps.after + steps.width
    logs = _aligned(length * nodes).reshape((length, nodes))
    weights = _aligned(length * nodes).reshape((length, nodes))
    return _Trellis(logs, weights, _aligned(nodes), _aligned(nodes), _aligned(len(steps.sources)))


@kernel
def _aligned(size: int) -> Floats:
    """Zeros that begin on a cache line; lanes that straddle two take twice as long to read."""
    room = np.zeros(size + WIDTH)
    first = -signed(room.ctypes.data // 8) % WIDTH
    return room[first : first + size]


@step
def _find_only_path(steps: Steps, sequences: Sequences, at: int, path: Ints) -> bool:
    """Whether the masks leave each position one state, as complete gold does."""
    length = sequences.lengths[at]
    for turn in range(length):
        first, allowed, last = _first_cell(steps, sequences, turn), 0, 0
        masks = sequences.masks[at, first : first + steps.states]
        for state in range(len(masks)):
            allowed += 1 if masks[state] >= 0 else 0
            last += state if masks[state] >= 0 else 0
        if allowed != 1:
            return False
        path[turn] = last
    path[length] = 0
    return True


@step
def _add_path(
    steps: Steps, edges: _Edges, sequences: Sequences, at: int, path: Ints,
    sign: float, marginals: Floats, failures: Floats,
) -> float:  # fmt: skip
    """`sums` for a sequence with only this path."""
    length, total = sequences.lengths[at], 0.0
    for turn in range(length + 1):
        kind, source = sequences.kinds[at, turn], path[turn - 1] if turn > 0 else 0
        node = steps.after + path[turn]
        while node != source:
            edge = _edge_towards(steps, kind, node, source)
            if edge < 0:
                return -math.inf
            _add_features(steps, edge, sign, failures)
            total, node = total + edges.logs[edge], signed(steps.sources[edge])
        if turn < length:
            cell = _first_cell(steps, sequences, turn) + path[turn]
            marginals[cell] += sign
            total += sequences.scores[at, cell]
    return total


@inlined
def _edge_towards(steps: Steps, kind: int, node: int, source: int) -> int:
    """The edge into the node from that state, or from an inner node above it; or else -1."""
    if steps.dense[kind]:
        return signed(steps.starts[kind, node]) + source
    for edge in _edges_into(steps, kind, node):
        if steps.spans[steps.sources[edge], 0] <= source < steps.spans[steps.sources[edge], 1]:
            return signed(edge)
    return -1


@step
def _forward(
    steps: Steps, edges: _Edges, sequences: Sequences, at: int, trellis: _Trellis, summing: bool
) -> float:
    """Fills the trellis, and returns the log sum or the maximum."""
    length, total = sequences.lengths[at], 0.0
    for state in range(steps.width):
        trellis.logs[0, state] = 0.0 if state == 0 else -math.inf
    for turn in range(length + 1):
        kind, logs = sequences.kinds[at, turn], trellis.logs[turn]
        if turn == length:  # only state 0 follows the end
            for node in range(steps.width, steps.after + 1):
                logs[node] = _exactly(steps, edges, kind, node, logs, summing)
                trellis.weights[turn, node] = 0.0
            break
        first = _first_cell(steps, sequences, turn)
        scores = sequences.scores[at, first : first + steps.states]
        masks = sequences.masks[at, first : first + steps.states]
        if summing:
            _sum_step(steps, edges, kind, masks, logs, trellis.weights[turn])
        else:
            _max_step(steps, edges, kind, logs)
        total += _emit(steps, scores, masks, logs[steps.after :], trellis.logs[turn + 1])
        if total == -math.inf:
            return total
    return total + trellis.logs[length, steps.after]


@inlined
def _emit(
    steps: Steps, scores: Floats, masks: NDArray[np.int8], arrived: Floats, message: Floats
) -> float:
    """Add a position's scores to make the next message. Takes out its largest, and returns that."""
    for state in range(len(scores)):
        message[state] = arrived[state] + scores[state] if masks[state] >= 0 else -math.inf
    for state in range(steps.states, steps.width):
        message[state] = -math.inf
    tops = load_run(message, 0)
    for first in range(WIDTH, steps.width, WIDTH):
        tops = larger(load_run(message, first), tops)
    store_run(message, steps.width, tops)  # the inner nodes are not yet in use
    top = -math.inf
    for lane in range(WIDTH):
        top = max(top, message[steps.width + lane])
    for first in range(0, steps.width, WIDTH):
        store_run(message, first, load_run(message, first) - top)
    return top


@inlined
def _max_step(steps: Steps, edges: _Edges, kind: int, logs: Floats) -> None:
    if not steps.dense[kind]:
        for node in range(steps.width, steps.after + steps.states):
            logs[node] = _largest(steps, edges.logs, kind, node, logs)
        return
    matrix, width = edges.matrices[kind], steps.width
    for first in range(0, width, WIDTH):
        even = odd = repeated(-math.inf)  # two maxima wait less than one
        for source in range(0, steps.states, 2):
            cell = source * width + first
            even = larger(load_run(matrix, cell) + logs[source], even)
            odd = larger(load_run(matrix, cell + width) + logs[source + 1], odd)
        store_run(logs, steps.after + first, larger(even, odd))


@inlined
def _sum_step(
    steps: Steps, edges: _Edges, kind: int, masks: NDArray[np.int8], logs: Floats, weights: Floats
) -> None:
    begin = steps.after if steps.dense[kind] else steps.width
    _weigh(steps, edges, kind, logs, weights)
    for first in range(begin, len(weights), WIDTH):
        unit = load_run(edges.units[kind], first)
        store_run(logs, first, logarithm(load_run(weights, first)) + unit)
    for node in range(begin, steps.after):
        if weights[node] < TRUSTED:
            logs[node] = _exactly(steps, edges, kind, node, logs, True)
    arrived = weights[steps.after :]
    for state in range(len(masks)):
        if masks[state] >= 0 and arrived[state] < TRUSTED:
            node = steps.after + state
            logs[node] = _exactly(steps, edges, kind, node, logs, True)


@inlined
def _weigh(steps: Steps, edges: _Edges, kind: int, logs: Floats, weights: Floats) -> None:
    """The weight of every node, from the logs of the states before."""
    width = steps.width
    for first in range(0, width, WIDTH):
        mantissa, exponent = exponential(load_run(logs, first))
        store_run(weights, first, mantissa * power_of_two(exponent))
    if not steps.dense[kind]:
        for node in range(width, len(weights)):
            total = 0.0
            for edge in _edges_into(steps, kind, node):
                total += weights[steps.sources[edge]] * edges.factors[edge]
            weights[node] = total
        return
    matrix = edges.matrices[kind]
    for first in range(0, width, WIDTH):
        one = two = three = four = repeated(0.0)  # four sums wait less than one
        for source in range(0, steps.states, 4):
            cell = source * width + first
            one = one + load_run(matrix, cell) * weights[source]
            two = two + load_run(matrix, cell + width) * weights[source + 1]
            three = three + load_run(matrix, cell + 2 * width) * weights[source + 2]
            four = four + load_run(matrix, cell + 3 * width) * weights[source + 3]
        store_run(weights, steps.after + first, (one + two) + (three + four))


@step
def _exactly(
    steps: Steps, edges: _Edges, kind: int, node: int, logs: Floats, summing: bool
) -> float:
    """A node's log sum or maximum, from the logs of its sources."""
    top, total = _largest(steps, edges.logs, kind, node, logs), 0.0
    if top == -math.inf or not summing:
        return top
    for edge in _edges_into(steps, kind, node):
        log = logs[steps.sources[edge]] + edges.logs[edge]
        if log > -math.inf:
            total += math.exp(log - top)
    return top + math.log(total)


@inlined
def _largest(steps: Steps, edge_logs: Floats, kind: int, node: int, logs: Floats) -> float:
    top = -math.inf
    for edge in _edges_into(steps, kind, node):
        log = logs[steps.sources[edge]] + edge_logs[edge]
        top = log if log > top else top
    return top


@step
def _trace_back(
    steps: Steps, edges: _Edges, sequences: Sequences, at: int, trellis: _Trellis,
    chosen: Bools, failures: Floats,
) -> bool:  # fmt: skip
    """Follow the best edges back from the end. Returns whether a second was ever as good."""
    node, tied = 0, False
    for turn in range(sequences.lengths[at], -1, -1):
        kind, logs, node = sequences.kinds[at, turn], trellis.logs[turn], steps.after + node
        while node >= steps.width:
            least, taken, rivals = logs[node] - rounding(logs[node]), 0, 0
            for edge in _edges_into(steps, kind, node):
                log = logs[steps.sources[edge]] + edges.logs[edge]
                if log >= least:
                    rivals += 1
                    taken = signed(edge) if log == logs[node] else taken
            _add_features(steps, taken, 1.0, failures)
            node, tied = signed(steps.sources[taken]), tied or rivals > 1
        if turn > 0:
            chosen[_first_cell(steps, sequences, turn - 1) + node] = True
    return tied


@step
def _backward(
    steps: Steps, edges: _Edges, sequences: Sequences, at: int, trellis: _Trellis,
    sign: float, marginals: Floats,
) -> None:  # fmt: skip
    """Each node shares its probability among its edges, by their weights."""
    flows = trellis.flows
    for state in range(steps.width):
        flows[state] = sign if state == 0 else 0.0
    for turn in range(sequences.lengths[at], -1, -1):
        _step_back(steps, flows)
        kind, logs, weights = sequences.kinds[at, turn], trellis.logs[turn], trellis.weights[turn]
        if steps.dense[kind]:
            _flow_through_matrix(steps, edges, kind, logs, weights, trellis)
        else:
            for node in range(steps.after + steps.states - 1, steps.width - 1, -1):
                if flows[node] != 0:
                    _flow_from(steps, edges, kind, node, logs, weights, trellis)
        if turn > 0:
            own = marginals[_first_cell(steps, sequences, turn - 1) :]
            for state in range(steps.states):
                own[state] += flows[state]


@inlined
def _step_back(steps: Steps, amounts: Floats) -> None:
    """The states before one step are the states after the step before it."""
    for first in range(0, steps.width, WIDTH):
        store_run(amounts, steps.after + first, load_run(amounts, first))
    for first in range(0, steps.after, WIDTH):
        store_run(amounts, first, repeated(0.0))


@inlined
def _flow_from(
    steps: Steps, edges: _Edges, kind: int, node: int, logs: Floats, weights: Floats,
    trellis: _Trellis,
) -> None:  # fmt: skip
    flows, trusted = trellis.flows, weights[node] >= TRUSTED
    flow = flows[node] / weights[node] if trusted else flows[node]
    for edge in _edges_into(steps, kind, node):
        source = steps.sources[edge]
        if trusted:
            share = weights[source] * edges.factors[edge]
        else:
            share = _share(steps, edges, edge, node, logs)
        flows[source] += flow * share
        trellis.counts[edge] += flow * share


@inlined
def _flow_through_matrix(
    steps: Steps, edges: _Edges, kind: int, logs: Floats, weights: Floats, trellis: _Trellis
) -> None:
    flows, ratios, counts, width = trellis.flows, trellis.ratios, trellis.counts, steps.width
    arrived, reached, in_use = weights[steps.after :], flows[steps.after :], False
    for state in range(steps.states):
        ratios[state] = 0.0
        if reached[state] != 0 and arrived[state] >= TRUSTED:
            ratios[state], in_use = reached[state] / arrived[state], True
        elif reached[state] != 0:
            _flow_from(steps, edges, kind, steps.after + state, logs, weights, trellis)
    for first in range(0, width if in_use else 0, WIDTH):
        own, total = load_run(weights, first), load_run(flows, first)
        edge = signed(steps.starts[kind, steps.after]) + first
        for state in range(steps.states):
            flow = load_run(edges.factors, edge) * ratios[state] * own
            store_run(counts, edge, load_run(counts, edge) + flow)
            total, edge = total + flow, edge + width
        store_run(flows, first, total)


@step
def _forward_rates(
    steps: Steps, edges: _Edges, sequences: Sequences, at: int, trellis: _Trellis,
    direction: Floats, rates: Floats,
) -> None:  # fmt: skip
    """How fast each node's log changes. That is the mean of its sources' rates."""
    length = sequences.lengths[at]
    for turn in range(length + 1):
        kind, logs, own = sequences.kinds[at, turn], trellis.logs[turn], rates[turn]
        for node in range(steps.width, steps.after + steps.states):
            state, rate = node - steps.after, 0.0
            if turn < length:
                is_reached = state < 0 or trellis.logs[turn + 1, state] > -math.inf
            else:
                is_reached = state <= 0
            if is_reached:
                for edge in _edges_into(steps, kind, node):
                    rate += _share(steps, edges, edge, node, logs) * own[steps.sources[edge]]
            own[node] = rate
        for state in range(steps.states if turn < length else 0):
            along = direction[_first_cell(steps, sequences, turn) + state]
            rates[turn + 1, state] = own[steps.after + state] + along


@step
def _backward_rates(
    steps: Steps, edges: _Edges, sequences: Sequences, at: int, trellis: _Trellis,
    rates: Floats, found: Floats,
) -> None:  # fmt: skip
    """`_backward`, with how fast each flow changes beside it."""
    flows, changes = trellis.flows, trellis.ratios
    for state in range(steps.width):
        flows[state], changes[state] = 1.0 if state == 0 else 0.0, 0.0
    for turn in range(sequences.lengths[at], -1, -1):
        _step_back(steps, flows)
        _step_back(steps, changes)
        kind, logs, own = sequences.kinds[at, turn], trellis.logs[turn], rates[turn]
        for node in range(steps.after + steps.states - 1, steps.width - 1, -1):
            if flows[node] == 0:
                continue
            for edge in _edges_into(steps, kind, node):
                source, share = steps.sources[edge], _share(steps, edges, edge, node, logs)
                change = share * (changes[node] + flows[node] * (own[source] - own[node]))
                flows[source] += share * flows[node]
                changes[source] += change
                trellis.counts[edge] += change
        for state in range(steps.states if turn > 0 else 0):
            found[_first_cell(steps, sequences, turn - 1) + state] += changes[state]


@inlined
def _share(steps: Steps, edges: _Edges, edge: int, node: int, logs: Floats) -> float:
    """The edge's part of its target's weight, from the logs."""
    log = logs[steps.sources[edge]] + edges.logs[edge]
    return math.exp(log - logs[node]) if log > -math.inf else 0.0


@step
def _add_counts(steps: Steps, counts: Floats, failures: Floats) -> None:
    """Also clears the counts."""
    for edge in range(len(counts) if len(failures) else 0):
        if counts[edge] != 0:
            _add_features(steps, edge, counts[edge], failures)
            counts[edge] = 0.0


@inlined
def _add_features(steps: Steps, edge: int, count: float, failures: Floats) -> None:
    for at in range(steps.feature_starts[edge], steps.feature_starts[edge + 1]):
        if steps.columns[at] < len(failures):
            failures[steps.columns[at]] += count * steps.counts[at]


@inlined
def _edges_into(steps: Steps, kind: int, node: int) -> range:
    return range(steps.starts[kind, node], steps.starts[kind, node + 1])


@inlined
def _first_cell(steps: Steps, sequences: Sequences, position: int) -> int:
    return sequences.first + position * steps.states
