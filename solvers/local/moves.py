"""Moves that keep the hard rows.

Flipping one variable cannot change a key's label or cross an equivalence. So a move flips one,
then more to repair the rows that this broke. The flipped variables are its *block*. Defined
variables are in no block: every flip brings them up to date.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.events import scramble
from jointie.solvers.kernels import Indices, inlined, kernel, signed, step, unsigned
from jointie.solvers.local.wiring import Wiring

NOISE = 0.08  # the usual share of repairs that choose at random, so that any repair is possible
HARD_PRICE = 3.0  # the most that one row counts in choosing a repair

STATE = np.dtype(
    [
        ("random", "u8"),  # the generator's counter
        ("noise", "f8"),
        ("work", "i8"),  # roughly, the entries read so far
        ("size", "i8"),  # of the block
        ("hard", "i8"),  # the lengths of the two lists of broken rows
        ("soft", "i8"),
    ],
    align=True,
)


class Walker(NamedTuple):
    values: NDArray[np.uint8]  # per variable
    counts: Ints  # per row: its true literals


class Move(NamedTuple):
    """The move at hand. Only the rows in `hard` can be broken hard rows of its walker."""

    state: NDArray[Any]  # one STATE
    block: Indices
    queue: Indices  # a ring of the defined variables that may be out of date
    marked: Bools  # per variable: it is in the block or, if defined, in the queue
    hard: Indices
    listed: Bools  # per row: it is in `hard`
    soft: Indices  # some of the soft rows that the block has made cost


def new_move(wiring: Wiring) -> Move:
    variables, rows = len(wiring.scores), len(wiring.rows)
    state = np.zeros(1, STATE)
    state["noise"] = NOISE
    return Move(
        state,
        np.empty(variables, np.uint32),
        np.empty(2 << variables.bit_length(), np.uint32),
        np.zeros(variables, bool),
        np.empty(rows, np.uint32),
        np.zeros(rows, bool),
        np.empty(1024, np.uint32),
    )


def walker_at(wiring: Wiring, values: Bools) -> Walker:
    """At these values, but for the defined variables, which are worked out."""
    walker = Walker(values.astype(np.uint8), np.zeros(len(wiring.rows), np.int32))
    _count(wiring, walker)
    return walker


@kernel
def _count(wiring: Wiring, walker: Walker) -> None:
    for variable in range(len(walker.values)):  # a definition reads only earlier variables
        row = wiring.definition[variable]
        if row >= 0:
            walker.values[variable] = walker.counts[row] >= wiring.rows[row].low
        for at in range(wiring.use_starts[variable], wiring.use_starts[variable + 1]):
            walker.counts[wiring.uses[at] >> 1] += walker.values[variable] ^ (wiring.uses[at] & 1)


@step
def propose(
    wiring: Wiring,
    walker: Walker,
    move: Move,
    variable: int,
    inverse_temperature: float,
    repairs: int,
    longest: int,
    enough: float,
) -> float:
    """Make a move that starts at the variable, and return its gain. `finish` must follow.

    It repairs hard rows, and up to `repairs` soft ones until it has gained `enough`. It has failed
    if `move.hard` is not empty: at a dead end, or with a block of `longest` variables.
    """
    state, gain = move.state[0], 0.0
    while variable >= 0:
        move.block[state.size], move.marked[variable] = variable, True
        state.size += 1
        gain += _flip(wiring, walker, move, variable, True)[0]
        while state.hard and not costs(wiring, walker, move.hard[state.hard - 1]):
            state.hard -= 1
            move.listed[move.hard[state.hard]] = False
        if state.size >= longest:
            break
        variable = -1
        if state.hard:
            variable = repair(
                wiring, walker, move, signed(move.hard[state.hard - 1]), inverse_temperature
            )
        while variable < 0 and not state.hard and state.soft and repairs > 0 and gain < enough:
            at = below(move, state.soft)
            state.soft -= 1
            row, move.soft[at] = signed(move.soft[at]), move.soft[state.soft]
            forgiven = math.exp(-inverse_temperature * abs(wiring.rows[row].weight))
            if costs(wiring, walker, row) and uniform(move) > forgiven:
                variable, repairs = (
                    repair(wiring, walker, move, row, inverse_temperature),
                    repairs - 1,
                )
    return gain


@step
def finish(wiring: Wiring, walker: Walker, move: Move, keep: bool) -> None:
    """Keep the move or take it back, and forget its block."""
    state = move.state[0]
    if not keep:
        flip_block(wiring, walker, move)
    for at in range(state.size):
        move.marked[move.block[at]] = False
    state.size = state.soft = 0


@step
def flip_block(wiring: Wiring, walker: Walker, move: Move) -> float:
    """Return the gain of a walker that kept the hard rows: ``-inf`` if it no longer does."""
    gain, broken = 0.0, 0
    for at in range(move.state[0].size):
        gained, broke = _flip(wiring, walker, move, signed(move.block[at]), False)
        gain, broken = gain + gained, broken + broke
    return -math.inf if broken > 0 else gain


@inlined
def _flip(
    wiring: Wiring, walker: Walker, move: Move, variable: int, listing: bool
) -> tuple[float, int]:
    """Flip a free variable, and the defined ones that follow it.

    Return the gain in scores and soft rows, and the change in the number of broken hard rows.
    """
    state, mask = move.state[0], len(move.queue) - 1
    gain, broken, head, tail, work = 0.0, 0, 0, 0, 0
    while variable >= 0:
        value = walker.values[unsigned(variable)] = walker.values[unsigned(variable)] ^ 1
        gain += wiring.scores[unsigned(variable)] * (2 * signed(value) - 1)
        first, end = (
            wiring.use_starts[unsigned(variable)],
            wiring.use_starts[unsigned(variable + 1)],
        )
        work += 3 + end - first
        for at in range(first, end):
            use = wiring.uses[unsigned(at)]
            index = unsigned(use >> 1)
            row, before = wiring.rows[index], walker.counts[index]
            walker.counts[index] = after = before + 2 * signed(value ^ (use & 1)) - 1
            change = fails(row, after) - fails(row, before)
            if row.defines >= 0:  # the counters add a test's result, to spare this loop a branch
                move.queue[unsigned(tail & mask)] = row.defines
                tail += (change != 0) & ~move.marked[unsigned(row.defines)]
                move.marked[unsigned(row.defines)] |= change != 0
            elif row.weight == math.inf:
                broken += change
                if listing and change > 0:
                    list_broken(move, index)
            else:
                gain -= change * row.weight
                if listing and state.soft < len(move.soft):
                    move.soft[unsigned(state.soft)] = index
                    state.soft += change * row.weight > 0

        variable = -1
        while variable < 0 and head < tail:
            defined, head = move.queue[unsigned(head & mask)], head + 1
            index, move.marked[defined] = unsigned(wiring.definition[defined]), False
            if walker.values[defined] != (walker.counts[index] >= wiring.rows[index].low):
                variable = signed(defined)
    state.work += work
    return gain, broken


@step
def repair(
    wiring: Wiring, walker: Walker, move: Move, index: int, inverse_temperature: float
) -> int:
    """A free variable outside the block that brings the row nearer to changing; -1 if none does.

    It is drawn with odds of exp(`inverse_temperature` times its likely gain).
    """
    while True:
        row, count = wiring.rows[index], walker.counts[index]
        rise = count < row.low
        if not fails(row, count):  # it should fail, on a side where it can
            rise = row.low <= 0 or (row.high < row.length and uniform(move) < 0.5)
        is_random = uniform(move) < move.state[0].noise
        chosen, best, choices = -1, -math.inf, 0
        for entry in range(row.start, row.start + row.length):
            choices += _helps(wiring, walker, move, entry, rise)
        for entry in range(row.start, row.start + row.length):
            if _helps(wiring, walker, move, entry, rise):
                variable = signed(wiring.literals[entry] >> 1)
                merit = 0.0 if choices == 1 else -math.log(-math.log(uniform(move)))  # Gumbel
                if choices > 1 and not is_random:
                    merit += _likely_gain(wiring, walker, move, variable, inverse_temperature)
                if merit > best:
                    chosen, best = variable, merit
        move.state[0].work += 5 + row.length + 5 * choices
        if chosen < 0 or wiring.definition[chosen] < 0:
            return chosen
        index = signed(wiring.definition[chosen])


@inlined
def _helps(wiring: Wiring, walker: Walker, move: Move, entry: int, rise: bool) -> bool:
    literal = unsigned(wiring.literals[unsigned(entry)])
    return (walker.values[literal >> 1] ^ (literal & 1) != rise) & ~move.marked[literal >> 1]


@inlined
def _likely_gain(
    wiring: Wiring, walker: Walker, move: Move, variable: int, inverse_temperature: float
) -> float:
    """From the variable's score and its own rows, without what follows from them."""
    value = signed(walker.values[variable])
    gain = inverse_temperature * wiring.scores[variable] * (1 - 2 * value)
    first, end = wiring.use_starts[variable], wiring.use_starts[variable + 1]
    for at in range(first, end):
        use = wiring.uses[unsigned(at)]
        row, count = wiring.rows[use >> 1], walker.counts[use >> 1]
        change = fails(row, count + 1 - 2 * (value ^ signed(use & 1))) - fails(row, count)
        gain -= change * max(-HARD_PRICE, min(inverse_temperature * row.weight, HARD_PRICE))
    move.state[0].work += end - first
    return gain


@inlined
def list_broken(move: Move, row: int) -> None:
    if not move.listed[row]:
        move.hard[move.state[0].hard], move.listed[row] = row, True
        move.state[0].hard += 1


@inlined
def costs(wiring: Wiring, walker: Walker, index: int) -> bool:
    row = wiring.rows[unsigned(index)]
    return row.weight > 0 if fails(row, walker.counts[unsigned(index)]) else row.weight < 0


@inlined
def fails(row: Any, count: int) -> int:
    return signed((count < row.low) | (count > row.high))


@inlined
def uniform(move: Move) -> float:
    """A random number above 0 and below 1."""
    move.state[0].random += np.uint64(0x9E3779B97F4A7C15)
    return (signed(scramble(move.state[0].random) >> np.uint64(12)) + 0.5) / 2.0**52


@inlined
def below(move: Move, limit: int) -> int:
    return int(uniform(move) * limit)
