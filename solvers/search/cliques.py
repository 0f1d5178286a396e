"""Merging pairwise exclusions into cliques.

The relaxation meets "not both" for every pair of a group by making each member half true. One row
for the whole group forbids that. Rows are added only for groups where it happens.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from solvers.kernels import Indices, inlined, kernel, step
from solvers.lowering import OPEN, ROWS, Relaxed, close_row, end_of_rows, put
from solvers.problem import Floats
from solvers.search.tableau import Tableau, unsigned

VIOLATED = 1.05  # the least sum that is worth a row


class Graph(NamedTuple):
    """Over literals: ``2 * line`` is a line's variable, and ``2 * line + 1`` its negation."""

    excluded: NDArray[np.int64]  # a bit set per literal
    candidates: NDArray[np.int64]
    truth: Floats
    covered: NDArray[np.bool_]
    members: Indices


@kernel
def new_graph(capacity: int) -> Graph:
    literals = 2 * capacity
    words = (literals + 63) // 64
    return Graph(
        np.empty(literals * words, np.int64),
        np.empty(words, np.int64),
        np.empty(literals),
        np.empty(literals, np.bool_),
        np.empty(literals, np.uint32),
    )


@step
def add_cliques(model: Relaxed, table: Tableau, graph: Graph, given_rows: int) -> int:
    """Add rows that cut off the present point, and return how many."""
    literals = 2 * table.state[0].lines
    words = (literals + 63) // 64
    _connect(model, table, graph, given_rows, words)
    for line in range(literals // 2):
        x = table.x[table.lines[line].column]
        graph.truth[2 * line], graph.truth[2 * line + 1] = x, 1 - x
        graph.covered[2 * line] = graph.covered[2 * line + 1] = not 0.01 < x < 0.99

    added = 0
    for seed in range(literals):
        if graph.covered[seed]:
            continue
        for word in range(words):
            graph.candidates[word] = -1
        member, size, total = seed, 0, 0.0
        while member >= 0:
            graph.members[size], size, total = member, size + 1, total + graph.truth[member]
            last, member, truest = member, -1, -1.0
            for word in range(words):
                bits = graph.candidates[word] & graph.excluded[unsigned(last * words + word)]
                graph.candidates[word] = bits
                while bits:
                    other = 64 * word + trailing_zeros(bits)
                    bits &= bits - 1
                    if graph.truth[unsigned(other)] > truest:
                        member, truest = other, graph.truth[unsigned(other)]
            if total < VIOLATED and truest < 0.01:
                break
        entry, row = end_of_rows(model), model.size[ROWS]
        if total >= VIOLATED and entry + size <= len(model.columns) and row + 1 < len(model.low):
            negated = 0
            for at in range(size):
                member = np.int64(graph.members[at])
                graph.covered[member] = True
                literal = 2 * table.lines[member >> 1].column + (member & 1)
                negated += put(model, entry + at, literal ^ 1, 1)
            close_row(model, entry + size, size - 1 - negated, OPEN, np.inf)
            table.paid[row] = False
            added += 1
    table.state[0].next_row = model.size[ROWS] - added
    table.state[0].work += 4 * given_rows + literals * words
    return added


@inlined
def _connect(model: Relaxed, table: Tableau, graph: Graph, rows: int, words: int) -> None:
    """Join the literals of which a hard row lets at most one be true."""
    for word in range(2 * table.state[0].lines * words):
        graph.excluded[word] = 0
    for row in range(rows):
        if model.price[row] < np.inf:
            continue
        size = least = most = 0
        for entry in range(model.starts[row], model.starts[row + 1]):
            coefficient, line = model.coefficients[entry], table.line_of[model.columns[entry]]
            least, most = least + min(coefficient, 0), most + max(coefficient, 0)
            if line >= 0:
                graph.members[size] = 2 * line + (coefficient < 0)
                size += 1
        if most - model.low[row] <= 1:
            flip = 1
        elif model.high[row] - least <= 1:
            flip = 0
        else:
            continue
        for one in range(size):
            first = (graph.members[one] ^ flip) * words
            for other in range(size):
                literal = graph.members[other] ^ flip
                graph.excluded[unsigned(first + (literal >> 6))] |= (one != other) << (literal & 63)
