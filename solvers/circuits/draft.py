"""A circuit while it is being written.

A node is 0, 1, a leaf, or a sum of products of two earlier nodes. Each column of potentials has two
leaves: the exponential of the potential, and that of minus the potential.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Ints, Offsets
from jointie.solvers.kernels import Indices, inlined, kernel, signed, unsigned

ZERO, ONE, FIRST_LEAF = 0, 1, 2
RECENT_BITS = 12


class Draft(NamedTuple):
    nodes: Offsets  # one entry: how many there are. Lowering it takes nodes back.
    starts: Indices  # node n sums the products pairs[starts[n] : starts[n + 1]]
    pairs: Indices  # two columns
    recent: Indices  # nodes of one product, by a hash of its factors; entries may be out of date


def new_draft(columns: int) -> Draft:
    nodes = FIRST_LEAF + 2 * columns
    return Draft(
        np.array([nodes], np.int64),
        np.zeros(nodes + 1, np.uint32),
        np.empty((0, 2), np.uint32),
        np.zeros(1 << RECENT_BITS, np.uint32),
    )


def leaves_of(sources: Ints) -> Ints:
    """The leaf of each event, or `ONE` if it has no column. The next node is its reciprocal."""
    return np.where(sources < 0, ONE, FIRST_LEAF + 2 * sources).astype(np.int32)


@inlined
def written(draft: Draft) -> int:
    """How many products it has."""
    return signed(draft.starts[unsigned(draft.nodes[0])])


@kernel
def with_room(draft: Draft, products: int) -> Draft:
    """The same nodes, with room for so many more products."""
    nodes, used = draft.nodes[0], written(draft)
    if used + products <= len(draft.pairs):
        return draft
    room = 2 * used + products
    starts, pairs = np.empty(nodes + 1 + room, np.uint32), np.empty((room, 2), np.uint32)
    for node in range(nodes + 1):
        starts[node] = draft.starts[node]
    for at in range(used):
        pairs[at, 0], pairs[at, 1] = draft.pairs[at, 0], draft.pairs[at, 1]
    return Draft(draft.nodes, starts, pairs, draft.recent)


@inlined
def product(draft: Draft, left: int, right: int) -> int:
    """A node for the product; the same one as before, if that was written recently."""
    if left <= ONE or right <= ONE:
        return left * right
    slot = unsigned(left * 0x9E3779B1 + right * 0x85EBCA6B) >> 32 - RECENT_BITS
    node, at = draft.recent[slot], draft.starts[draft.recent[slot]]
    single = node < draft.nodes[0] and draft.starts[node + 1] == at + 1
    if single and draft.pairs[at, 0] == left and draft.pairs[at, 1] == right:
        return signed(node)
    node = draft.recent[slot] = unsigned(draft.nodes[0])
    at = draft.starts[node]
    draft.pairs[at, 0], draft.pairs[at, 1] = left, right
    draft.starts[node + 1], draft.nodes[0] = at + 1, node + 1
    return signed(node)


@inlined
def total(draft: Draft, terms: Ints, first: int, last: int) -> int:
    """A node for the sum of the products ``terms[first:last]``, none of which is 0."""
    if last == first:
        return ZERO
    if last == first + 1:
        return product(draft, signed(terms[first, 0]), signed(terms[first, 1]))
    node, at = draft.nodes[0], written(draft)
    for term in range(first, last):
        draft.pairs[unsigned(at), 0] = terms[unsigned(term), 0]
        draft.pairs[unsigned(at), 1] = terms[unsigned(term), 1]
        at += 1
    draft.starts[node + 1], draft.nodes[0] = at, node + 1
    return node


@kernel
def pruned(draft: Draft, roots: Ints, columns: int) -> tuple[Ints, Indices, Indices, Ints]:
    """Only what the roots use, numbered anew: the leaves' old numbers, starts, pairs and roots."""
    count, inner = draft.nodes[0], FIRST_LEAF + 2 * columns
    used = np.zeros(count, np.bool_)
    used[ZERO] = used[ONE] = True
    for root in roots:
        used[root] = True
    nodes = products = leaves = 0
    for node in range(count - 1, -1, -1):
        if used[node]:
            nodes += 1
            leaves += 1 if FIRST_LEAF <= node < inner else 0
            for at in range(draft.starts[node], draft.starts[node + 1]):
                used[draft.pairs[at, 0]] = used[draft.pairs[at, 1]] = True
                products += 1

    names, old_leaves = np.empty(count, np.uint32), np.empty(leaves, np.int32)
    starts, pairs = np.zeros(nodes + 1, np.uint32), np.empty((products, 2), np.uint32)
    nodes = products = 0
    for node in range(count):
        if used[node]:
            if FIRST_LEAF <= node < inner:
                old_leaves[nodes - FIRST_LEAF] = node
            for at in range(draft.starts[node], draft.starts[node + 1]):
                pairs[products, 0] = names[draft.pairs[at, 0]]
                pairs[products, 1] = names[draft.pairs[at, 1]]
                products += 1
            names[node], starts[nodes + 1] = nodes, products
            nodes += 1
    new_roots = np.empty(len(roots), np.int32)
    for at in range(len(roots)):
        new_roots[at] = names[roots[at]]
    return old_leaves, starts, pairs, new_roots
