"""The inverse of the tight constraints, which the simplex method updates.

A point is fixed by as many tight constraints as it has variables. Each sits in a *slot*, and
``cells[line, slot]`` is how far a variable moves per unit of that constraint. A variable gets its
*line*, and a slot for its own bound, only when a violated row first involves it, so the work
follows the conflicts and not the size of the component. Bit sets mark the cells in use.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from solvers.kernels import Indices, inlined, kernel, step
from solvers.problem import Floats, Ints

Records = NDArray[Any]

LINE = np.dtype(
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
        ("holds", "i8"),  # a line, or ~row
        ("slope", "f8"),  # of the objective, per unit of the constraint
        ("least", "f8"),  # the slopes between which leaving the constraint gains nothing
        ("most", "f8"),
        ("rate", "f8"),  # of the violated constraint, per unit of this one
    ],
    align=True,
)
STATE = np.dtype(
    [
        ("lines", "i8"),
        ("capacity", "i8"),
        ("words", "i8"),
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


class Tableau(NamedTuple):
    state: Records  # one STATE
    x: Floats  # per column
    line_of: Ints  # per column; -1 while it simply follows the sign of its gain
    paid: NDArray[np.bool_]  # per row: it is soft, and its price is part of the objective
    lines: Records
    slots: Records
    cells: Floats
    by_line: NDArray[np.int64]  # bit sets of slots
    by_slot: NDArray[np.int64]  # bit sets of lines
    seen: NDArray[np.int64]  # a bit set of slots, empty between pivots
    involved: Indices  # the slots with a rate
    queue: Indices  # lines that may be outside their bounds


@kernel
def new_tableau(columns: int, rows: int, capacity: int) -> Tableau:
    words = (capacity + 63) // 64
    return Tableau(
        np.empty(1, STATE),
        np.empty(columns),
        np.empty(columns, np.int32),
        np.empty(rows, np.bool_),
        np.empty(capacity, LINE),
        np.empty(capacity, SLOT),
        np.empty(capacity * capacity),
        np.empty(capacity * words, np.int64),
        np.empty(capacity * words, np.int64),
        np.empty(words, np.int64),
        np.empty(capacity, np.uint32),
        np.empty(capacity, np.uint32),
    )


@step
def make_unit(table: Tableau, line: int) -> None:
    """Hold the variable at a bound by the slot of its own number."""
    state, variable, slot = table.state[0], table.lines[line], table.slots[line]
    for word in range(state.words):
        table.by_line[line * state.words + word] = table.by_slot[line * state.words + word] = 0
    own = line * state.words + (line >> 6)
    table.by_line[own] = table.by_slot[own] = 1 << (line & 63)
    table.cells[line * state.capacity + line] = 1.0
    slot.holds, slot.slope = line, variable.gain
    variable.queued = False
    rest(slot, variable.low, variable.high, table.x[variable.column] > 0.5)


@inlined
def rest(slot: Any, low: int, high: int, at_high: bool) -> None:
    """Set the slopes at which a constraint may stay at that end of its range."""
    slot.least = 0.0 if at_high and low != high else -np.inf
    slot.most = 0.0 if not at_high and low != high else np.inf


@inlined
def add_rates(table: Tableau, line: int, factor: float, involved: int) -> int:
    """Add a multiple of the line to the slots' rates. Return how many slots now have one."""
    state = table.state[0]
    words, first = state.words, line * state.capacity
    for word in range(words):
        bits, seen = table.by_line[unsigned(line * words + word)], table.seen[word]
        table.seen[word] = seen | bits
        while bits:
            slot = unsigned(64 * word + trailing_zeros(bits))
            rate = factor * table.cells[unsigned(first + slot)]
            if seen & bits & -bits:
                table.slots[slot].rate += rate
            else:
                table.slots[slot].rate, table.involved[unsigned(involved)] = rate, slot
                involved += 1
            bits &= bits - 1
    return involved


@inlined
def move(table: Tableau, slot: int, distance: float) -> None:
    """Move along one tight constraint, keeping the others."""
    state = table.state[0]
    state.objective += table.slots[slot].slope * distance
    for word in range(state.words):
        bits = table.by_slot[unsigned(slot * state.words + word)]
        while bits:
            line = unsigned(64 * word + trailing_zeros(bits))
            bits &= bits - 1
            variable = table.lines[line]
            x = table.x[variable.column]
            x += table.cells[unsigned(line * state.capacity + slot)] * distance
            table.x[variable.column] = x
            if (x < variable.low) | (x > variable.high):
                enqueue(table, line)


@inlined
def enqueue(table: Tableau, line: int) -> None:
    state = table.state[0]
    if not table.lines[line].queued:
        table.lines[line].queued, table.queue[state.queued] = True, line
        state.queued += 1


@inlined
def exchange(table: Tableau, slot: int, involved: int) -> None:
    """Put the constraint whose rates the slots hold in place of this slot's."""
    state = table.state[0]
    words, capacity, pivot = state.words, state.capacity, table.slots[slot].rate
    work = 0
    for word in range(words):
        bits = table.by_slot[unsigned(slot * words + word)]
        while bits:
            line, line_bit = 64 * word + trailing_zeros(bits), bits & -bits
            bits ^= line_bit
            factor = table.cells[unsigned(line * capacity + slot)] / pivot
            work += involved
            for at in range(involved):
                other = table.involved[at]
                cell = unsigned(line * capacity + other)
                in_line, bit = unsigned(line * words + (other >> 6)), 1 << (other & 63)
                used = table.by_line[in_line] & bit != 0
                value = (table.cells[cell] if used else 0.0) - factor * table.slots[other].rate
                table.cells[cell] = value = factor if other == slot else value
                changed = -np.int64(used != (abs(value) > ZERO))
                table.by_line[in_line] ^= bit & changed
                table.by_slot[unsigned(other * words + word)] ^= line_bit & changed
    state.work += work


@inlined
def unsigned(index: int) -> int:
    return np.uint32(index)
