"""One step of a chain, compiled into a weighted graph from the states before it to those after it.

A row costs the same for nearly all pairs of states. It departs from that for a few states before,
for a few states after, and for the pairs of those, which are the step's exceptions. Each exception
is an edge. Where they are many, every pair gets one, and the step is a matrix. Otherwise a tree of
inner nodes sums the states before, and each state after takes the few subtrees that hold none of
its exceptions. So nothing is ever subtracted, and the work follows the number of exceptions.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from jointie.solvers.arrays import Bools, Floats, Ints, Offsets
from jointie.solvers.circuits.lanes import WIDTH
from jointie.solvers.kernels import Indices
from jointie.solvers.problem import Constraints

HARD = -1  # in place of a row's column
BRANCHING = 8  # of the tree
CELLS_PER_EDGE = 32  # of a matrix, which are read in the time of one edge
MOST_SIZE = 4_000_000  # edges, or features


class Step(NamedTuple):
    """Nodes are the states before, the inner nodes, and the states after; see `_levels`."""

    sources: Ints  # per edge
    targets: Ints  # per edge, in rising order
    forbidden: Bools  # per edge; only a matrix keeps such edges
    features: csr_array  # by edge and column: how many more rows fail than `usual`
    usual: Bools  # per row: whether it fails while every atom is false
    dense: bool


class Steps(NamedTuple):
    """Several kinds of step between the same states, as kernels take them."""

    states: int
    width: int  # the states, rounded up to whole lanes
    after: int  # the node of the first state after the step
    spans: Offsets  # per node before that: the first state under it in the tree, and the end
    dense: Bools  # per kind. Such a step has no inner nodes, and `width` edges into each state.
    starts: Indices  # by kind and node: the edges into it
    sources: Indices  # per edge
    forbidden: Bools
    feature_starts: Indices  # per edge
    columns: Indices  # per feature
    counts: Floats


class _Side(NamedTuple):
    """An entry for each row and each state, on one side of the step, that changes its count."""

    starts: Ints  # per row
    rows: Ints
    nodes: Ints
    gains: Ints  # in true literals
    changes: Ints  # in the row's failing, while no state on the other side has a gain


def compile_step(rows: Constraints, columns: Ints, states: int) -> Step | None:
    """None if it would be too large.

    The rows' variables are the states before the step, the states after it, and then any that are
    always false. Each row reads its weight from a column, or is `HARD`.
    """
    levels, after = _levels(states)
    every, hard = np.arange(len(rows)), columns == HARD
    owner, negated = rows.row_of_literal, rows.literals & 1
    gains = csr_array((1 - 2 * negated, (owner, rows.literals >> 1)), (len(rows), rows.variables))
    base = np.bincount(owner, negated, len(rows))  # true literals, while every atom is false

    def fails(row: Ints, gain: Ints | int) -> Ints:
        true = base[row] + gain
        return np.where((true < rows.low[row]) | (true > rows.high[row]), 1, 0)

    def side(own: csr_array, first_node: int) -> _Side:
        row = every.repeat(np.diff(own.indptr))
        changes = fails(row, own.data) - usual[row]
        return _Side(own.indptr, row, first_node + own.indices.astype(np.int64), own.data, changes)

    usual = fails(every, 0)
    early, late = side(gains[:, :states], 0), side(gains[:, states : 2 * states], after)
    in_early, in_late = np.diff(early.starts), np.diff(late.starts)
    if in_early.astype(float) @ in_late > MOST_SIZE:
        return None

    row, first, second = _pairs(early.starts, late.starts)
    joint = fails(row, early.gains[first] + late.gains[second])
    joint -= usual[row] + early.changes[first] + late.changes[second]
    row, first, second, joint = (each[joint != 0] for each in (row, first, second, joint))
    exceptions = late.nodes[second] * after + early.nodes[first]

    # How many hard rows each state breaks, outside the exceptions. A row that usually fails counts
    # on the side that can mend it. If both can, only a matrix can tell which pairs do.
    broken = hard & (usual == 1)
    leaves = np.bincount(early.nodes, early.changes * hard[early.rows], after)
    leaves[:states] += np.count_nonzero(broken & (in_late == 0))
    enters = np.bincount(late.nodes, late.changes * hard[late.rows], after + states)
    enters[after:] += np.count_nonzero(broken & (in_late > 0))
    width, dense = _rounded(states), bool((broken & (in_early > 0) & (in_late > 0)).any())
    if not dense:
        edges = _sparse_edges(np.unique(exceptions), levels, after, leaves == 0, enters == 0)
        dense = len(exceptions) > 0 and states * width <= CELLS_PER_EDGE * len(edges)
    if dense:
        if states * states > MOST_SIZE:
            return None
        edges = ((after + np.arange(states))[:, None] * after + np.arange(width)).ravel()
    targets, sources = np.divmod(edges, after)
    excepted = edges.searchsorted(exceptions)
    breaches = np.bincount(excepted, joint * hard[row], len(edges))
    is_filler = (states <= sources) & (sources < width)
    forbidden = (leaves[sources] + enters[targets] + breaches > 0) | is_filler

    def table(places: Ints, owners: Ints, changes: Ints, height: int) -> csr_array:
        kept = (changes != 0) & ~hard[owners]
        entries = changes[kept].astype(float), (places[kept], columns[owners[kept]])
        return csr_array(entries, (height, int(columns.max(initial=0)) + 1))

    by_source = table(early.nodes, early.rows, early.changes, after)
    by_target = table(late.nodes, late.rows, late.changes, after + states)
    size = np.diff(by_source.indptr)[sources].sum() + np.diff(by_target.indptr)[targets].sum()
    if size > MOST_SIZE:
        return None
    features = by_source[sources] + by_target[targets] + table(excepted, row, joint, len(edges))
    kept = np.flatnonzero(~forbidden | dense)
    return Step(sources[kept], targets[kept], forbidden[kept], features[kept], usual == 1, dense)


def joined(steps: Sequence[Step], states: int) -> Steps:
    """Each step's kind is its place in the list."""
    (levels, after), width = _levels(states), _rounded(states)
    spans = np.zeros((after, 2), np.int64)
    for height, level in enumerate(levels):
        spans[level] = BRANCHING**height * (np.arange(len(level))[:, None] + [0, 1])
    firsts = np.cumsum([0, *(len(step.sources) for step in steps)])
    nodes = np.arange(after + width + 1)
    starts = [
        first + it.targets.searchsorted(nodes) for first, it in zip(firsts, steps, strict=False)
    ]
    lengths = np.concatenate([[0], *(np.diff(step.features.indptr) for step in steps)])
    return Steps(
        states,
        width,
        after,
        spans,
        np.array([step.dense for step in steps]),
        np.array(starts, np.uint32),
        np.concatenate([step.sources for step in steps]).astype(np.uint32),
        np.concatenate([step.forbidden for step in steps]),
        lengths.cumsum().astype(np.uint32),
        np.concatenate([step.features.indices for step in steps]).astype(np.uint32),
        np.concatenate([step.features.data for step in steps]),
    )


def _rounded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


def _levels(states: int) -> tuple[list[range], int]:
    """The nodes of each level of the tree, from the states up to the root, and the next free node.

    The states before, the inner nodes and the states after each begin on a whole lane.
    """
    levels, first = [range(states)], _rounded(states)
    while len(levels) == 1 or len(levels[-1]) > 1:
        levels.append(range(first, first - (-len(levels[-1]) // BRANCHING)))
        first = levels[-1].stop
    return levels, _rounded(first)


def _pairs(early: Ints, late: Ints) -> tuple[Offsets, Offsets, Offsets]:
    """From where each row's entries start on either side: a row and an entry of each, every way."""
    sizes = np.diff(early).astype(np.int64) * np.diff(late)
    row = np.arange(len(sizes)).repeat(sizes)
    within = np.arange(len(row)) - (sizes.cumsum() - sizes)[row]
    first, second = np.divmod(within, np.diff(late)[row])
    return row, early[row] + first, late[row] + second


def _sparse_edges(
    exceptions: Offsets, levels: list[range], after: int, leaves: Bools, enters: Bools
) -> Offsets:
    """In order, each as ``target * after + source``. So are the exceptions.

    Outside those, only the states that ``leaves`` and ``enters`` allow have any edges.
    """
    states, edges = len(levels[0]), [exceptions]
    if not leaves[:states].any():
        return exceptions
    targets, sources = np.divmod(exceptions[enters[exceptions // after]], after)
    plain = np.setdiff1d(after + np.flatnonzero(enters[after:]), targets)
    edges.append(plain * after + levels[-1].start)
    for lower, upper in pairwise(levels):
        below = np.arange(len(lower))
        edges.append((upper.start + below // BRANCHING) * after + lower.start + below)
        # A target takes each sibling of the nodes that hold its exceptions, but not those nodes.
        holding = targets * after + lower.start + sources
        targets, sources = np.divmod(np.unique(targets * after + sources // BRANCHING), after)
        children = BRANCHING * sources[:, None] + np.arange(BRANCHING)
        siblings = (targets[:, None] * after + lower.start + children)[children < len(lower)]
        edges.append(np.setdiff1d(siblings, holding))
    return np.sort(np.concatenate(edges))
