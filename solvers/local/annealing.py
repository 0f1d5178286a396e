"""Local search: MaxWalkSAT's choice of what to flip, and annealing's choice of what to keep.

As in MaxWalkSAT (Kautz, Selman and Jiang, 1997), each move starts at a row that costs something.
Where many rows must cost something, a walk that keeps every move never comes to rest. So a move
that loses is kept only with a chance that falls as the round goes on.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.components import split
from jointie.solvers.edits import folded
from jointie.solvers.kernels import Indices, inlined, kernel, signed, step
from jointie.solvers.local.moves import (
    NOISE,
    Move,
    Walker,
    below,
    costs,
    finish,
    list_broken,
    new_move,
    propose,
    repair,
    uniform,
    walker_at,
)
from jointie.solvers.local.wiring import Wiring, wire
from jointie.solvers.partition import Components
from jointie.solvers.problem import Options, Problem
from jointie.solvers.watch import run_on_components

SMALLEST = 300  # a smaller component gets the work of one of this size
MENDING = 10  # how many times a round's work may go to meeting the hard rows
TABU = 12  # the longest block while mending
TEMPERATURE = 0.5  # the usual first temperature of a round, in typical losses
COOLING = 15.0  # how many times colder a round ends
INVERSE_TEMPERATURE = 2.0  # of repairs, per typical weight


class Walk:
    """An assignment that rounds of search change. Once it keeps the hard rows, it only improves."""

    def __init__(self, problem: Problem, values: Bools, seed: int) -> None:
        problem = folded(problem)
        self._wiring, self._parts = wire(problem), split(problem.constraints)
        self._walker = walker_at(self._wiring, values)
        self._random = np.random.default_rng(seed % 2**64)

    @property
    def values(self) -> Bools:
        return self._walker.values.astype(bool)

    def round(
        self, components: Ints, effort: float, options: Options, temperature: float = TEMPERATURE
    ) -> None:
        """With this much work per unit of size. Defined variables need no particular start."""
        wiring, walker, parts = self._wiring, self._walker, self._parts
        seed, count = int(self._random.integers(2**63)), len(wiring.scores)

        def run(batch: Ints, stop: Bools) -> None:
            undo = UndoLog(np.empty(count, np.uint32), np.zeros(count, np.uint8))
            move = new_move(wiring)
            _round(wiring, walker, move, undo, parts, batch, float(effort), temperature, seed, stop)

        run_on_components(run, parts, components, (MENDING + 1) * 3 * effort, options)


class UndoLog(NamedTuple):
    """The way back to the best assignment so far."""

    variables: Indices  # flipped since then, each once
    flips: NDArray[np.uint8]  # per variable: 0 if not listed, else EVEN or ODD


EVEN, ODD = 2, 3


class _Component(NamedTuple):
    variables: Ints
    rows: Ints
    inverse_temperature: float


@kernel
def _round(
    wiring: Wiring,
    walker: Walker,
    move: Move,
    undo: UndoLog,
    parts: Components,
    components: Ints,
    effort: float,
    temperature: float,
    seed: int,
    stop: Bools,
) -> None:
    """In each component: meet the hard rows, descend, anneal, and descend again."""
    state = move.state[0]
    for number in components:
        if stop[0]:
            break
        first, end = parts.variable_starts[number], parts.variable_starts[number + 1]
        variables = parts.variables[first:end]
        rows = parts.rows[parts.row_starts[number] : parts.row_starts[number + 1]]
        weight = _typical_weight(wiring, variables, rows)
        component = _Component(variables, rows, INVERSE_TEMPERATURE / weight)
        state.random = seed  # for each component, so that its batch does not matter
        work = effort * max(parts.sizes[number], SMALLEST)
        if _mend(wiring, walker, move, component, MENDING * work, stop):
            loss = _cool(wiring, walker, move, undo, component, 0.0, work / 8, stop)
            _cool(wiring, walker, move, undo, component, temperature * loss, work * 3 / 4, stop)
            _cool(wiring, walker, move, undo, component, 0.0, work / 8, stop)


@step
def _typical_weight(wiring: Wiring, variables: Ints, rows: Ints) -> float:
    """The geometric mean, which a few huge weights do not dominate."""
    total, count = 0.0, 0
    for at in range(len(variables) + len(rows)):
        is_row = at < len(rows)
        weight = (
            wiring.rows[rows[at]].weight if is_row else wiring.scores[variables[at - len(rows)]]
        )
        if 0 < abs(weight) < math.inf:
            total, count = total + math.log(abs(weight)), count + 1
    return max(math.exp(total / max(count, 1)), 1e-250)


@step
def _mend(
    wiring: Wiring, walker: Walker, move: Move, component: _Component, work: float, stop: Bools
) -> bool:
    """Repair broken hard rows, keeping every move. Return whether all hold in the end.

    Scores guide the repairs less and less, since they may lead round in circles.
    """
    state = move.state[0]
    state.work, state.noise = 0, 0.0
    for row in component.rows:
        if wiring.rows[row].weight == math.inf and costs(wiring, walker, row):
            list_broken(move, row)
    moves, patience = 0, 10 + state.hard
    while state.hard and state.work < work and not stop[0]:
        at, top = below(move, state.hard), state.hard - 1
        row, move.hard[at] = move.hard[at], move.hard[top]
        move.hard[top] = row
        if not costs(wiring, walker, row):
            state.hard, move.listed[row] = top, False
            continue
        inverse_temperature = component.inverse_temperature * patience / (patience + moves)
        moves += 1
        variable = repair(wiring, walker, move, signed(row), inverse_temperature)
        propose(wiring, walker, move, variable, inverse_temperature, 0, 1 + below(move, TABU), 0.0)
        finish(wiring, walker, move, True)
    mended = True
    for at in range(state.hard):
        mended &= not costs(wiring, walker, move.hard[at])
        move.listed[move.hard[at]] = False
    state.hard, state.noise = 0, NOISE
    return mended


@step
def _cool(
    wiring: Wiring,
    walker: Walker,
    move: Move,
    undo: UndoLog,
    component: _Component,
    temperature: float,
    work: float,
    stop: Bools,
) -> float:
    """Anneal from this temperature, and end at the best assignment that was met.

    Return the geometric mean of what the losing moves lost.
    """
    state, rounding = move.state[0], 1e-9 / component.inverse_temperature
    state.work = logged = losses = 0
    lead = log_losses = 0.0  # the lead is over the best assignment
    while state.work < work and not stop[0]:
        variable = _start(wiring, walker, move, component)
        if variable < 0:
            continue
        enough = temperature * COOLING ** (-state.work / work) * math.log(uniform(move)) - rounding
        repairs = int(uniform(move) ** -0.7) - 1  # mostly none, sometimes many
        longest = len(component.variables)
        gain = propose(
            wiring, walker, move, variable, component.inverse_temperature, repairs, longest, enough
        )
        if gain < -rounding and not state.hard and temperature == 0:
            log_losses, losses = log_losses + math.log(-gain), losses + 1
        keep = gain >= enough and not state.hard
        if keep:
            lead, logged = lead + gain, _extend(undo, logged, move)
        finish(wiring, walker, move, keep)
        if lead > 0 or (keep and temperature == 0):
            for at in range(logged):
                undo.flips[undo.variables[at]] = 0
            lead, logged = 0.0, 0

    for at in range(logged):
        move.block[state.size] = undo.variables[at]
        if undo.flips[undo.variables[at]] == ODD:
            state.size += 1
        undo.flips[undo.variables[at]] = 0
    finish(wiring, walker, move, False)
    for at in range(state.hard):
        move.listed[move.hard[at]] = False
    state.hard = 0
    return math.exp(log_losses / losses) if losses else 0.0


@inlined
def _start(wiring: Wiring, walker: Walker, move: Move, component: _Component) -> int:
    """Draw a row or a score. If it costs something, give a variable that may mend it; else -1."""
    move.state[0].work += 2
    at = below(move, len(component.rows) + len(component.variables))
    if at < len(component.rows):
        row = signed(component.rows[at])
        if not costs(wiring, walker, row):
            return -1
    else:
        variable = signed(component.variables[at - len(component.rows)])
        if wiring.scores[variable] * (1 - 2 * signed(walker.values[variable])) <= 0:
            return -1
        row = signed(wiring.definition[variable])
        if row < 0:
            return variable
    return repair(wiring, walker, move, row, component.inverse_temperature)


@inlined
def _extend(undo: UndoLog, length: int, move: Move) -> int:
    """Add the block to the log, and return its new length."""
    for at in range(move.state[0].size):
        variable = move.block[at]
        if undo.flips[variable] == 0:
            undo.variables[length], undo.flips[variable] = variable, EVEN
            length += 1
        undo.flips[variable] ^= EVEN ^ ODD
    return length
