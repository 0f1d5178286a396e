"""Each row as an automaton that reads its variables in one order, and guesses how it will end.

A row's state is its count so far, until that decides it. The guesses come from belief propagation:
a state's backward message is the weight that the row expects from there, if its remaining variables
were independent. They only steer `particles`, so a poor guess costs time and biases nothing.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from jointie.solvers.arrays import Floats, Offsets
from jointie.solvers.components import Arrays, arrays
from jointie.solvers.events import Occurrences, occurrences
from jointie.solvers.kernels import kernel, step
from jointie.solvers.problem import Problem

MOST_STATES = 16
STRONGEST = 50.0  # potential; stronger ones are too much for plain floating point
ROUNDS, DAMPING = 4, 0.5  # with more rounds, the loops among rows make beliefs too sure
DOUBT = 1e-9  # the least that a belief leaves to a value, so that no state looks impossible


class Automata(NamedTuple):
    """A move is one row reading one variable. Moves are sorted by the variable's turn."""

    order: Offsets  # the variable of each turn
    priors: Floats  # by turn and value
    starts: Offsets  # per turn: its first move
    places: Offsets  # per move: where its row's state is kept
    targets: NDArray[np.uint8]  # by move, state and value: the next state
    shifts: Offsets  # likewise: the change in a hash of all the rows' states
    ratios: Floats  # likewise: the factor on the weight, times the change in backward message


def automata_of(problem: Problem, opening: float) -> Automata | None:
    """None if a row counts too far, or a potential is too strong. For ``opening``, see `_order`."""
    rows, soft = problem.constraints, problem.weights[problem.weights < np.inf]
    lengths = np.diff(rows.starts)
    low, high = np.maximum(rows.low, 0), np.minimum(rows.high, lengths)
    decided = int(np.where(high == lengths, low, high + 1).max(initial=1))  # the last state
    strongest = np.abs(np.append(problem.scores, soft)).max(initial=0)
    if decided >= MOST_STATES or strongest > STRONGEST or not lengths.all():
        return None

    order = _order(arrays(problem), occurrences(rows), opening)
    owner = np.repeat(np.arange(len(rows)), lengths)
    pairs = owner * len(order) + np.argsort(order)[rows.literals >> 1]
    pairs, move = np.unique(pairs, return_inverse=True)
    row, turn = np.divmod(pairs, len(order))
    gains = np.bincount(2 * move + 1 - (rows.literals & 1), minlength=2 * len(row))
    gains = gains.reshape(-1, 1, 2)  # what each move adds to the count, by value
    later = rows.starts[row + 1] - gains.sum(axis=(1, 2)).cumsum()  # literals still to be read

    least = np.arange(decided + 1)[:, None] + gains
    most, low, high = least + later[:, None, None], low[row, None, None], high[row, None, None]
    fails, holds = (least > high) | (most < low), (low <= least) & (most <= high)
    targets = np.where(fails | holds, decided, np.minimum(least, decided)).astype(np.uint8)
    factors = np.where(fails, np.exp(-problem.weights)[row, None, None], 1.0)
    targets[:, decided], factors[:, decided] = decided, 1

    priors = expit(problem.scores[order, None] * [-1, 1])
    starts = np.searchsorted(row, np.arange(len(rows) + 1))
    ratios = _propagate_beliefs(starts, turn, targets, factors, priors)
    by_turn = turn.argsort(kind="stable")
    targets[starts[1:] - 1] = 0  # a finished row leaves its place ready for another
    places, targets = (
        _places(turn[starts[:-1]], turn[starts[1:] - 1])[row[by_turn]],
        targets[by_turn],
    )
    starts = np.searchsorted(turn[by_turn], np.arange(len(order) + 1))
    codes = np.random.default_rng(0).integers(0, 2**63, len(rows))
    shifts = codes[places, None, None] * (targets - np.arange(decided + 1)[:, None])
    return Automata(order, priors, starts, places, targets, shifts, ratios[by_turn])


def _places(firsts: Offsets, lasts: Offsets) -> Offsets:
    """From the turns at which rows begin and end. Rows that are never open together share one."""
    begun, ended, places = firsts.argsort(), lasts.argsort(), np.empty(len(firsts), np.int64)
    reused = 0
    for count, (row, free) in enumerate(
        zip(begun, lasts[ended].searchsorted(firsts[begun]), strict=True)
    ):
        if reused < free:
            places[row], reused = places[ended[reused]], reused + 1
        else:
            places[row] = count - reused
    return places


@kernel
def _order(problem: Arrays, uses: Occurrences, opening: float) -> Offsets:
    """Next is the variable that does most to finish the rows already begun, and begins the fewest.

    So a value that rules out others is soon followed by them, and few rows are open at a time.
    Finishing a row counts 1 for a variable, and beginning one counts ``opening`` against it.
    """
    variables = len(problem.scores)
    order, merits = np.empty(variables, np.int64), np.empty(variables)
    worth, read = np.full(len(problem.low), -opening), np.zeros(len(problem.low), np.int64)
    for variable in range(variables):
        merits[variable] = -opening * (uses.starts[variable + 1] - uses.starts[variable])
    for turn in range(variables):
        chosen = order[turn] = merits.argmax()
        merits[chosen] = -np.inf
        for use in uses.entries[uses.starts[chosen] : uses.starts[chosen + 1]]:
            row, before = use >> 1, worth[use >> 1]
            literals = problem.literals[problem.starts[row] : problem.starts[row + 1]]
            read[row] += 1
            worth[row] = 1 / max(len(literals) - read[row], 1)
            for literal in literals:
                merits[literal >> 1] += worth[row] - before
    return order


@kernel
def _propagate_beliefs(
    starts: Offsets, turn: Offsets, targets: NDArray[np.uint8], factors: Floats, priors: Floats
) -> Floats:
    """The ratios. Moves are sorted by row here. Beliefs and messages are odds of being true."""
    moves, states, _ = factors.shape
    beliefs, messages = np.empty(len(priors)), np.ones(moves)
    for at in range(len(priors)):
        beliefs[at] = priors[at, 1] / priors[at, 0]
    ratios, chances = np.zeros(factors.shape), np.empty((moves, 2))
    backward, forward = np.empty((moves + 1, states)), np.empty((moves + 1, states))
    for _ in range(ROUNDS):
        for row in range(len(starts) - 1):
            first, last = starts[row], starts[row + 1]
            for move in range(first, last):
                false = 1 / (1 + beliefs[turn[move]] / messages[move])
                chances[move, 0], chances[move, 1] = max(false, DOUBT), max(1 - false, DOUBT)
            _pass_back(first, last, targets, factors, chances, backward, ratios)
            for state in range(states):
                forward[first, state] = 1.0 if state == 0 else 0.0
            for move in range(first, last):
                message = _pass_on(move, targets, ratios, chances, forward)
                change = (message / messages[move]) ** DAMPING
                messages[move] *= change
                beliefs[turn[move]] *= change
    return ratios


@step
def _pass_back(
    first: int, last: int, targets: NDArray[np.uint8], factors: Floats,
    chances: Floats, backward: Floats, ratios: Floats,
) -> None:  # fmt: skip
    """Work out one row's backward messages from its last move back, and its ratios from those."""
    for state in range(backward.shape[1]):
        backward[last, state] = 1.0
    for move in range(last - 1, first - 1, -1):
        for state in range(backward.shape[1]):
            false = factors[move, state, 0] * backward[move + 1, targets[move, state, 0]]
            true = factors[move, state, 1] * backward[move + 1, targets[move, state, 1]]
            own = max(chances[move, 0] * false + chances[move, 1] * true, 1e-200)
            backward[move, state] = own
            ratios[move, state, 0], ratios[move, state, 1] = false / own, true / own


@step
def _pass_on(
    move: int, targets: NDArray[np.uint8], ratios: Floats, chances: Floats, forward: Floats
) -> float:
    """Carry the probabilities of the states over a move. Returns its message to the variable."""
    false = true = DOUBT
    for state in range(forward.shape[1]):
        forward[move + 1, state] = 0.0
    for state in range(forward.shape[1]):
        off = forward[move, state] * ratios[move, state, 0]
        on = forward[move, state] * ratios[move, state, 1]
        forward[move + 1, targets[move, state, 0]] += off * chances[move, 0]
        forward[move + 1, targets[move, state, 1]] += on * chances[move, 1]
        false, true = false + off, true + on
    return true / false
