"""The inverse of the tight constraints, which the simplex method updates.

A point is fixed by as many tight constraints as it has variables. Each sits in a *slot*, and
``cells[variable, slot]`` is how far a variable moves per unit of that constraint. A column of the
model becomes a *variable* of the tableau, with a slot for its own bound, only when a violated row
first involves it, so the work follows the conflicts and not the size of the component.

Bit sets mark the cells that may not be zero, and lose a mark when a zero is read. The inner loops
turn tests into masks and counts, since a mispredicted branch would cost more than their work.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jointie.solvers.arrays import Floats, Ints
from jointie.solvers.kernels import Indices, inlined, kernel, signed, step, trailing_zeros, unsigned

Records = NDArray[Any]

VARIABLE = np.dtype(
    [
        ("column", "u4"),
        ("low", "i1"),  # bounds, which branching narrows
        ("high", "i1"),
        ("queued", "?"),
        ("gain", "f8"),  # slightly perturbed, against cycling
    ],
    align=True,
)
SLOT = np.dtype(
    [
        ("holds", "i8"),  # a variable, or ~row
        ("slope", "f8"),  # of the objective, per unit of the constraint
        ("least", "f8"),  # the slopes between which leaving the constraint gains nothing
        ("most", "f8"),
    ],
    align=True,
)
STATE = np.dtype(
    [
        ("variables", "i8"),
        ("capacity", "i8"),
        ("words", "i8"),  # in a bit set
        ("stride", "i8"),  # from one variable's cells to the next one's
        ("queued", "i8"),
        ("next_row", "i8"),
        ("work", "i8"),  # roughly, the entries read so far
        ("pivots", "i8"),
        ("objective", "f8"),
        ("jitter", "f8"),
    ],
    align=True,
)
ZERO = 1e-11
SLACK = 1e-7  # a constraint that is off by less holds


class Tableau(NamedTuple):
    state: Records  # one STATE
    x: Floats  # per column
    variable_of: Ints  # per column; -1 while it simply follows the sign of its gain
    paid: NDArray[np.bool_]  # per row: it is soft, and its price is part of the objective
    variables: Records
    slots: Records
    cells: Floats
    by_variable: NDArray[np.int64]  # bit sets of slots
    by_slot: NDArray[np.int64]  # bit sets of variables
    sums: Floats  # per slot; zero but where `pending` has a bit
    pending: NDArray[np.int64]
    involved: Indices  # the slots that the violated constraint depends on
    rates: Floats  # how far it moves per unit of each of those
    pattern: NDArray[np.int64]  # the same slots as a bit set
    moved: Indices
    queue: Indices  # variables that may be outside their bounds


@kernel
def new_tableau(columns: int, rows: int, capacity: int) -> Tableau:
    words = (capacity + 63) // 64
    return Tableau(
        np.empty(1, STATE),
        np.empty(columns),
        np.empty(columns, np.int32),
        np.empty(rows, np.bool_),
        np.empty(capacity, VARIABLE),
        np.empty(capacity, SLOT),
        np.empty(capacity * (64 * words + 8)),
        np.empty(capacity * words, np.int64),
        np.empty(capacity * words, np.int64),
        np.empty(capacity),
        np.empty(words, np.int64),
        np.empty(capacity, np.uint32),
        np.empty(capacity),
        np.empty(words, np.int64),
        np.empty(capacity, np.uint32),
        np.empty(capacity + 1, np.uint32),
    )


@step
def make_unit(table: Tableau, variable: int) -> None:
    """Hold the variable at a bound by the slot of its own number."""
    state, record, slot = table.state[0], table.variables[variable], table.slots[variable]
    for word in range(state.words):
        table.by_variable[variable * state.words + word] = 0
        table.by_slot[variable * state.words + word] = 0
    _mark(table, variable, variable >> 6, 1 << (variable & 63))
    table.by_slot[variable * state.words + (variable >> 6)] = 1 << (variable & 63)
    table.cells[variable * state.stride + variable] = 1.0
    slot.holds, slot.slope = variable, record.gain
    record.queued, table.sums[variable] = False, 0.0
    hold_at(slot, record.low, record.high, table.x[record.column] > 0.5)


@inlined
def _mark(table: Tableau, variable: int, word: int, bits: int) -> None:
    """Put cells to use. A word's 64 cells are cleared when the first of them is."""
    state = table.state[0]
    at = unsigned(variable * state.words + word)
    if table.by_variable[at] == 0:
        first = np.uint64(variable * state.stride + 64 * word)
        for cell in range(64):
            table.cells[first + np.uint64(cell)] = 0.0
    table.by_variable[at] |= bits


@inlined
def hold_at(slot: Any, low: int, high: int, at_high: bool) -> None:
    """Set the slopes at which a constraint may stay at that end of its range."""
    slot.least = 0.0 if at_high and low != high else -np.inf
    slot.most = 0.0 if not at_high and low != high else np.inf


@inlined
def add_rates(table: Tableau, variable: int, factor: float) -> None:
    """Add a multiple of the variable to the sum that `gather` reads."""
    state = table.state[0]
    words, first = state.words, variable * state.stride
    for word in range(words):
        bits, kept = table.by_variable[unsigned(variable * words + word)], 0
        while bits:
            slot, bit = unsigned(64 * word + trailing_zeros(bits)), bits & -bits
            cell = table.cells[unsigned(first + slot)]
            used = -signed(abs(cell) > ZERO)
            table.sums[slot] += factor * cell * (used & 1)
            kept |= bit & used
            bits ^= bit
        table.by_variable[unsigned(variable * words + word)] = kept
        table.pending[word] |= kept


@inlined
def gather(table: Tableau) -> int:
    """Move the sum from `add_rates` to `involved`, `rates` and `pattern`. Return its length."""
    count = 0
    for word in range(table.state[0].words):
        bits, kept = table.pending[word], 0
        while bits:
            slot, bit = unsigned(64 * word + trailing_zeros(bits)), bits & -bits
            rate, table.sums[slot] = table.sums[slot], 0.0
            table.involved[unsigned(count)], table.rates[unsigned(count)] = slot, rate
            used = signed(abs(rate) > ZERO)
            count, kept, bits = count + used, kept | bit & -used, bits ^ bit
        table.pending[word], table.pattern[word] = 0, kept
    return count


@inlined
def move(table: Tableau, slot: int, distance: float) -> int:
    """Move along one tight constraint, keeping the others. Return how many variables `moved`."""
    state = table.state[0]
    state.objective += table.slots[unsigned(slot)].slope * distance
    words, stride, count, queued = state.words, state.stride, 0, state.queued
    for word in range(words):
        bits, kept = table.by_slot[unsigned(slot * words + word)], 0
        while bits:
            variable, bit = unsigned(64 * word + trailing_zeros(bits)), bits & -bits
            cell = table.cells[unsigned(variable * stride + slot)]
            record = table.variables[variable]
            x = table.x[record.column] = table.x[record.column] + cell * distance
            outside = (x < record.low - SLACK) | (x > record.high + SLACK)
            table.queue[unsigned(queued)], table.moved[unsigned(count)] = variable, variable
            queued += outside & ~record.queued
            record.queued |= outside
            used = signed(abs(cell) > ZERO)
            count, kept, bits = count + used, kept | bit & -used, bits ^ bit
        table.by_slot[unsigned(slot * words + word)] = kept
    state.queued = queued
    return count


@inlined
def enqueue(table: Tableau, variable: int) -> None:
    state = table.state[0]
    if not table.variables[variable].queued:
        table.variables[variable].queued, table.queue[state.queued] = True, variable
        state.queued += 1


@inlined
def exchange(table: Tableau, entering: int, involved: int, moved: int) -> None:
    """Put the gathered constraint in its `entering` slot, along which the point just moved."""
    state, slot = table.state[0], signed(table.involved[entering])
    words, stride, inverse = state.words, state.stride, 1 / table.rates[entering]
    for word in range(words):
        if table.pattern[word]:
            for at in range(moved):
                _mark(table, signed(table.moved[at]), word, table.pattern[word])
        bits = table.by_slot[unsigned(slot * words + word)]
        if bits:
            for at in range(involved):
                table.by_slot[unsigned(table.involved[at] * words + word)] |= bits
    for at in range(moved):
        first = signed(table.moved[at]) * stride
        factor = table.cells[unsigned(first + slot)] * inverse
        for other in range(involved):
            table.cells[unsigned(first + table.involved[other])] -= factor * table.rates[other]
        table.cells[unsigned(first + slot)] = factor
    state.work += moved * involved // 2
