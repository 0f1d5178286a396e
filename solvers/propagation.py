"""Unit propagation: the values that single hard rows force on a partial assignment."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Bools, Offsets
from jointie.solvers.edits import Indices, only_rows
from jointie.solvers.kernels import interpretable, kernel, signed, step
from jointie.solvers.problem import Problem

FALSE, TRUE, UNASSIGNED = 0, 1, -1
NO_ROW = -1
UNLIMITED = 1 << 40


class _State(NamedTuple):
    """A partial assignment. An entry is one literal of one row, however often it is listed."""

    # Per entry
    literal: Offsets
    row: Offsets
    times: Offsets  # how often it is listed
    uses: Offsets  # the entries, ordered by variable
    # Per row
    starts: Offsets  # of its entries
    widest: Offsets  # the largest of its `times`
    low: Offsets
    high: Offsets
    least: Offsets  # the range of counts that it can still reach
    most: Offsets
    # Per variable
    use_starts: Offsets
    values: Offsets
    reasons: Offsets  # the row that forced its value, or NO_ROW
    trail: Offsets  # the true literals, oldest first
    size: Offsets  # of the trail, in one cell


def assign_greedily(problem: Problem, literals: Indices) -> Bools:
    """Make each literal true in its turn, with all that follows; if that breaks a hard row, make it
    false. Earlier choices are never taken back, so both may fail. Then the row stays broken.
    """
    state = _unassigned(problem)
    _assign_in_turn(state, literals.astype(np.int64))
    return state.values == TRUE


def forced(problem: Problem) -> Bools:
    """The variables to which propagation alone gives a value."""
    state = _unassigned(problem)
    _propagate_all(state)
    return state.values != UNASSIGNED


def refutation(problem: Problem) -> Bools:
    """The hard rows from which propagation alone derives a contradiction; none if it does not."""
    rows = np.zeros(len(problem.weights), bool)
    rows[problem.weights == np.inf] = _propagate_all(_unassigned(problem))
    return rows


def _unassigned(problem: Problem) -> _State:
    hard = only_rows(problem, np.flatnonzero(problem.weights == np.inf)).constraints
    rows, variables, lengths = len(hard), hard.variables, np.diff(hard.starts).astype(np.int64)
    width = max(2 * variables, 1)
    listed = np.repeat(np.arange(rows), lengths) * width + hard.literals
    entries, times = np.unique(listed, return_counts=True)
    row, literal = np.divmod(entries, width)
    uses = np.argsort(literal, kind="stable")
    widest = np.zeros(rows, np.int64)
    np.maximum.at(widest, row, times)
    return _State(
        literal,
        row,
        times,
        uses,
        starts=np.searchsorted(row, np.arange(rows + 1)),
        widest=widest,
        low=hard.low.astype(np.int64),
        high=hard.high.astype(np.int64),
        least=np.zeros(rows, np.int64),
        most=lengths,
        use_starts=np.searchsorted(literal[uses] >> 1, np.arange(variables + 1)),
        values=np.full(variables, UNASSIGNED, np.int64),
        reasons=np.full(variables, NO_ROW, np.int64),
        trail=np.zeros(variables, np.int64),
        size=np.zeros(1, np.int64),
    )


@kernel
def _assign_in_turn(state: _State, literals: Offsets) -> None:
    for row in range(len(state.low)):
        start = state.size[0]
        if not _force(state, row) or _propagate(state, start) != NO_ROW:
            _undo(state, start)
            _waive(state, row)
    for literal in literals:
        while state.values[literal >> 1] == UNASSIGNED:
            broken = _try(state, literal)
            if broken != NO_ROW and _try(state, literal ^ 1) != NO_ROW:
                _waive(state, broken)


@interpretable
def _propagate_all(state: _State) -> Bools:
    """Propagate from every row. Return the rows behind the contradiction, if there is one."""
    core = np.zeros(len(state.low), np.bool_)
    broken = NO_ROW
    for row in range(len(state.low)):  # all of them first, which keeps the chains of reasons short
        if not _force(state, row):
            broken = row
            break
    if broken == NO_ROW:
        broken = _propagate(state, signed(0))
    if broken == NO_ROW:
        return core

    # Back along the trail, a row is to blame if it forced a variable of a row that is to blame.
    involved = np.zeros(len(state.values), np.bool_)
    _blame(state, broken, core, involved)
    for at in range(state.size[0] - 1, -1, -1):
        variable = state.trail[at] >> 1
        if involved[variable] and not core[state.reasons[variable]]:
            _blame(state, state.reasons[variable], core, involved)
    return core


@step
def _blame(state: _State, row: int, core: Bools, involved: Bools) -> None:
    core[row] = True
    for entry in range(state.starts[row], state.starts[row + 1]):
        involved[state.literal[entry] >> 1] = True


@step
def _try(state: _State, literal: int) -> int:
    """Assign the literal and propagate. If that breaks a row, undo it all and return the row."""
    start = state.size[0]
    _assign(state, literal, signed(NO_ROW))
    broken = _propagate(state, start)
    if broken != NO_ROW:
        _undo(state, start)
    return broken


@step
def _propagate(state: _State, start: int) -> int:
    """Draw the consequences of the trail from ``start`` on. Return the first row that breaks."""
    at = start
    while at < state.size[0]:
        variable = state.trail[at] >> 1
        for use in range(state.use_starts[variable], state.use_starts[variable + 1]):
            row = state.row[state.uses[use]]
            if not _force(state, row):
                return row
        at += 1
    return NO_ROW


@step
def _force(state: _State, row: int) -> bool:
    """Whether the row can still hold. If so, assign the literals that it leaves no choice."""
    low, high = state.low[row], state.high[row]
    if state.least[row] > high or state.most[row] < low:
        return False
    slack = min(high - state.least[row], state.most[row] - low)
    if slack < state.widest[row] and state.least[row] < state.most[row]:
        for entry in range(state.starts[row], state.starts[row + 1]):
            literal, times = state.literal[entry], state.times[entry]
            if state.values[literal >> 1] != UNASSIGNED:
                continue
            if state.least[row] + times > high:
                _assign(state, literal ^ 1, row)
            elif state.most[row] - times < low:
                _assign(state, literal, row)
    return True


@step
def _assign(state: _State, literal: int, reason: int) -> None:
    state.values[literal >> 1] = FALSE if literal & 1 else TRUE
    state.reasons[literal >> 1] = reason
    state.trail[state.size[0]] = literal
    state.size[0] += 1
    _count(state, literal, 1)


@step
def _undo(state: _State, size: int) -> None:
    for at in range(size, state.size[0]):
        state.values[state.trail[at] >> 1] = UNASSIGNED
        _count(state, state.trail[at], -1)
    state.size[0] = size


@step
def _count(state: _State, literal: int, sign: int) -> None:
    for use in range(state.use_starts[literal >> 1], state.use_starts[(literal >> 1) + 1]):
        entry = state.uses[use]
        if state.literal[entry] == literal:
            state.least[state.row[entry]] += sign * state.times[entry]
        else:
            state.most[state.row[entry]] -= sign * state.times[entry]


@step
def _waive(state: _State, row: int) -> None:
    state.low[row], state.high[row] = -UNLIMITED, UNLIMITED
