"""Merging pairwise exclusions into cliques.

The relaxation meets "not both" for every pair of a group by making each member half true. Rows
for the whole group forbid that, and are added only where it happens. A hard group gets "at most
one". If s members of a soft group are true, s(s-1)/2 pairs pay, which is the sum over t of how far
s exceeds t: so a price can move from the pairs to the rows "at most t" and change no answer's cost.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jointie.solvers.kernels import Indices, inlined, kernel, signed, step, trailing_zeros, unsigned
from jointie.solvers.lowering import OPEN, ROWS, Relaxed, close_row, end_of_rows, put
from jointie.solvers.search.tableau import Records, Tableau

HARD, SOFT = np.array([False, True])  # as NumPy values, both share one compiled function
WORTHWHILE = 0.05  # the least violation that earns new rows

# Literal ``2 * variable`` is that variable of the tableau, and ``2 * variable + 1`` its negation.
LITERAL = np.dtype(
    [
        ("truth", "f8"),
        ("row", "i4"),  # scratch: the soft row that it shares with the member at hand
        ("pairs", "i4"),  # the first of its soft pairs, or -1
        ("covered", "?"),  # it starts no further clique
    ],
    align=True,
)
PAIR = np.dtype([("other", "u4"), ("next", "i4")])  # pairs 2 * r and 2 * r + 1 are row r's


class Graph(NamedTuple):
    excluded: NDArray[np.int64]  # a bit set per literal
    candidates: NDArray[np.int64]
    literals: Records
    pairs: Records
    members: Indices


@kernel
def new_graph(rows: int, capacity: int) -> Graph:
    words = (2 * capacity + 63) // 64
    return Graph(
        np.empty(2 * capacity * words, np.int64),
        np.empty(words, np.int64),
        np.empty(2 * capacity, LITERAL),
        np.empty(2 * rows, PAIR),
        np.empty(2 * capacity, np.uint32),
    )


@step
def add_cliques(model: Relaxed, table: Tableau, graph: Graph, soft: bool) -> bool:
    """Add rows that cut off the present point, if any. Soft ones call for a restart."""
    state, before = table.state[0], model.size[ROWS]
    for literal in range(2 * state.variables):
        x, node = table.x[table.variables[literal >> 1].column], graph.literals[literal]
        node.truth, node.covered, node.pairs = 1 - x if literal & 1 else x, not 0.01 < x < 0.99, -1
    words = (2 * state.variables + 63) // 64
    if not _connect(model, table, graph, words, soft):
        return False

    for seed in range(2 * state.variables):
        if graph.literals[seed].covered:
            continue
        size = _grow(graph, seed, words)
        levels = size - 1 if soft else 1
        if size < 3 or _violation(graph, size, levels) < WORTHWHILE:
            continue
        entries_left = len(model.columns) - end_of_rows(model)
        if size * levels > entries_left or model.size[ROWS] + levels >= len(model.low):
            break
        price = _take_price(model, graph, size, words) if soft else np.inf
        for level in range(1, 2 if price == np.inf else size):
            entry, negated = end_of_rows(model), 0
            for at in range(size):
                member = signed(graph.members[at])
                graph.literals[member].covered = True
                literal = 2 * table.variables[member >> 1].column + (member & 1)
                negated += put(model, entry + at, literal ^ 1, 1)
            table.paid[model.size[ROWS]] = False
            close_row(model, entry + size, size - level - negated, OPEN, price)

    state.next_row = before
    state.work += 4 * before + 2 * state.variables * words
    added = model.size[ROWS] > before
    if added and soft:
        _drop_free_rows(model)
    return added


@inlined
def _connect(model: Relaxed, table: Tableau, graph: Graph, words: int, soft: bool) -> bool:
    """Join the literals that exclude each other. Return whether a row of the wanted kind does."""
    for word in range(2 * table.state[0].variables * words):
        graph.excluded[word] = 0
    wanted = False
    for row in range(model.size[ROWS]):
        start, end, hard = model.starts[row], model.starts[row + 1], model.price[row] == np.inf
        if not (hard or (soft and end - start == 2)):
            continue
        size = least = most = 0
        for entry in range(start, end):
            coefficient = model.coefficients[entry]
            variable = table.variable_of[model.columns[entry]]
            least, most = least + min(coefficient, 0), most + max(coefficient, 0)
            if variable >= 0:
                graph.members[size] = 2 * variable + (1 if coefficient < 0 else 0)
                size += 1
        one_false_at_most = most - model.low[row] <= 1
        if size < 2 or not (one_false_at_most or model.high[row] - least <= 1):
            continue
        flip = 1 if one_false_at_most else 0  # then it is the negations that exclude each other
        wanted |= hard != soft
        for one in range(size):
            literal = graph.members[one] ^ flip
            for at in range(size):
                other = graph.members[at] ^ flip
                word = unsigned(literal * words + (other >> 6))
                graph.excluded[word] |= 1 << (other & 63) if one != at else 0
            if not hard:
                pair, node = graph.pairs[2 * row + one], graph.literals[literal]
                pair.other, pair.next = graph.members[1 - one] ^ flip, node.pairs
                node.pairs = 2 * row + one
    return wanted


@inlined
def _grow(graph: Graph, member: int, words: int) -> int:
    """Gather a clique around the literal, truest first, in `members`. Return its size."""
    for word in range(words):
        graph.candidates[word] = -1
    size, total = 0, 0.0
    while member >= 0:
        graph.members[size], size, total = member, size + 1, total + graph.literals[member].truth
        last, member, truest = member, -1, -1.0
        for word in range(words):
            bits = graph.candidates[word] & graph.excluded[unsigned(last * words + word)]
            graph.candidates[word] = bits
            while bits:
                other = unsigned(64 * word + trailing_zeros(bits))
                bits &= bits - 1
                if graph.literals[other].truth > truest:
                    member, truest = signed(other), graph.literals[other].truth
        if truest < 0.01 and total < 1 + WORTHWHILE:
            break
    return size


@inlined
def _violation(graph: Graph, size: int, levels: int) -> float:
    """How much more the group's rows would fall short than its pairs do."""
    total = excess = 0.0
    for one in range(size):
        truth = graph.literals[graph.members[one]].truth
        total += truth
        for other in range(one):
            excess -= max(0.0, truth + graph.literals[graph.members[other]].truth - 1)
    for level in range(1, levels + 1):
        excess += max(0.0, total - level)
    return excess


@inlined
def _take_price(model: Relaxed, graph: Graph, size: int, words: int) -> float:
    """Take the same price from each soft pair of the clique. A pair with no soft row is hard."""
    price = np.inf
    for one in range(size):
        _find_rows(model, graph, size, one)
        for at in range(one):
            row = graph.literals[graph.members[at]].row
            price = min(price, model.price[row]) if row >= 0 else price
    for one in range(size):
        _find_rows(model, graph, size, one)
        for at in range(one):
            member, other = graph.members[one], graph.members[at]
            row = graph.literals[other].row
            if row >= 0:
                model.price[row] -= price
                if model.price[row] == 0:
                    graph.excluded[member * words + (other >> 6)] &= ~(1 << (other & 63))
                    graph.excluded[other * words + (member >> 6)] &= ~(1 << (member & 63))
    return price


@inlined
def _find_rows(model: Relaxed, graph: Graph, size: int, one: int) -> None:
    """Give each member the soft row that it shares with this one. Duplicates merge into it."""
    for at in range(size):
        graph.literals[graph.members[at]].row = -1
    first = pair = graph.literals[graph.members[one]].pairs
    while pair >= 0:
        graph.literals[graph.pairs[pair].other].row = pair >> 1
        pair = graph.pairs[pair].next
    pair = first
    while pair >= 0:
        row, kept = pair >> 1, graph.literals[graph.pairs[pair].other].row
        if row != kept:
            model.price[kept] += model.price[row]
            model.price[row] = 0
        pair = graph.pairs[pair].next


@inlined
def _drop_free_rows(model: Relaxed) -> None:
    rows, model.size[ROWS] = model.size[ROWS], 0
    start = 0
    for row in range(rows):
        end, to = signed(model.starts[row + 1]), end_of_rows(model)
        if model.price[row] > 0:
            for entry in range(start, end):
                model.columns[to] = model.columns[entry]
                model.coefficients[to] = model.coefficients[entry]
                to += 1
            close_row(model, to, model.low[row], model.high[row], model.price[row])
        start = end
