"""A blocked Gibbs sampler that stays correct, and connected, under hard rows.

Flipping one variable at a time cannot change a key's label or cross an equivalence. So a scout
walks the problem: it flips a variable, then more to repair the rows that this broke, and offers the
whole set as a block. Every chain that agrees with the scout on the block, before or after, makes a
Gibbs choice between those two states. The scout never looks at the chains, so however it picks
blocks, each step keeps their distribution exact. Any two feasible worlds are joined by such blocks.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvers.components import Arrays, arrays
from solvers.events import Occurrences, occurrences, scramble
from solvers.kernels import kernel, step
from solvers.problem import Bools, Ints, Offsets, Problem

WORK_PER_CALL = 3_000_000  # literals times walkers times sweeps; Python hears Ctrl-C between calls
SCOUT = 0  # the first walker; the others are the chains


class Walkers(NamedTuple):
    values: NDArray[np.int8]  # by walker and variable
    counts: Ints  # by walker and row: its true literals
    random: NDArray[np.uint64]  # the generator's counter
    cursor: Offsets  # the variable that starts the next block
    block: Ints
    inside: Bools  # per variable: it is in the block
    broken: (
        Ints  # rows that the block may have broken: hard ones from the front, soft from the back
    )


class Sampler:
    """Chains over a connected problem, which persist while its finite weights change."""

    def __init__(self, problem: Problem, feasible: Bools, chains: int, seed: int) -> None:
        rows = problem.constraints
        true = feasible[rows.literals >> 1] ^ (rows.literals & 1)
        counts = np.diff(np.concatenate(([0], np.cumsum(true)))[rows.starts])
        self.chains = chains
        self.work = (chains + 1) * (len(rows.literals) + rows.variables + 1)  # of a sweep
        self._uses = occurrences(rows)
        self._walkers = Walkers(
            values=np.tile(feasible.astype(np.int8), (chains + 1, 1)),
            counts=np.tile(counts.astype(np.int32), (chains + 1, 1)),
            random=np.random.SeedSequence(seed % 2**64).generate_state(1, np.uint64),
            cursor=np.zeros(1, np.int64),
            block=np.empty(rows.variables, np.int32),
            inside=np.zeros(rows.variables, bool),
            broken=np.empty(len(rows.literals) + 1, np.int32),
        )

    def scatter(self, problem: Problem, sweeps: int) -> None:
        """Start each chain where the scout ends an annealing, so that they may find other modes."""
        flat, walkers = arrays(problem), self._walkers
        nothing = np.empty((1, 0, 0), bool)
        coldness = np.geomspace(1 / (1 + np.abs(problem.scores).max(initial=4)), 1, sweeps)
        for chain in range(1, self.chains + 1):
            for each in coldness:
                _sweep(flat, self._uses, walkers, each, nothing)
            walkers.values[chain], walkers.counts[chain] = walkers.values[0], walkers.counts[0]

    def draw(self, problem: Problem, sweeps: int) -> Iterator[Bools]:
        """Which events happen, by sweep, chain and event, some sweeps at a time."""
        flat, at_once = arrays(problem), max(1, WORK_PER_CALL // self.work)
        events = len(problem.scores) + len(problem.weights)
        for done in range(0, sweeps, at_once):
            drawn = np.empty((min(at_once, sweeps - done), self.chains, events), bool)
            _sweep(flat, self._uses, self._walkers, 1.0, drawn)
            yield drawn


@kernel
def _sweep(
    problem: Arrays, uses: Occurrences, walk: Walkers, coldness: float, drawn: Bools
) -> None:
    variables, values, block = len(problem.scores), walk.values, walk.block
    for sweep in range(len(drawn)):
        flips = 0
        # A warmer scout visits states that the chains may be in and must find a way out of.
        warmth = 0.5 if _uniform(walk) < 0.3 else 1.0
        for _ in range(variables):
            walk.cursor[0] = (walk.cursor[0] + 1) % variables
            size, gain = _propose(problem, uses, walk, walk.cursor[0])
            for chain in range(1, 1 + (drawn.shape[1] if gain > -math.inf else 0)):
                at, side = 1, values[chain, block[0]] ^ values[SCOUT, block[0]]
                while at < size and values[chain, block[at]] ^ values[SCOUT, block[at]] == side:
                    at += 1
                if at == size:
                    change = _flip(problem, uses, walk, chain, block[:size])
                    if change == -math.inf or _uniform(walk) * (1 + math.exp(-change)) >= 1:
                        _flip(problem, uses, walk, chain, block[:size])
            if _uniform(walk) * (1 + math.exp(-coldness * warmth * gain)) >= 1 or gain == -math.inf:
                _flip(problem, uses, walk, SCOUT, block[:size])
            for variable in block[:size]:
                walk.inside[variable] = False
            flips += size
            if flips > 8 * variables:  # large blocks must not make a sweep quadratic
                break
        for chain in range(drawn.shape[1]):
            for variable in range(variables):
                drawn[sweep, chain, variable] = values[chain + 1, variable]
            for row in range(len(problem.low)):
                drawn[sweep, chain, variables + row] = _fails(
                    problem, row, walk.counts[chain + 1, row]
                )


@step
def _propose(problem: Arrays, uses: Occurrences, walk: Walkers, variable: int) -> tuple[int, float]:
    """Move the scout by a new block. Gives its size and its gain, ``-inf`` at a dead end."""
    counts, broken = walk.counts[SCOUT], walk.broken
    size, gain, hard, soft = 0, 0.0, 0, len(broken)
    repairs = int(1 / (1e-9 + _uniform(walk))) - 1  # of soft rows: mostly few, sometimes very many
    while variable >= 0:
        walk.block[size], walk.inside[variable] = variable, True
        size += 1
        walk.values[SCOUT, variable] ^= 1
        gain += problem.scores[variable] * (2 * walk.values[SCOUT, variable] - 1)
        for use in range(uses.starts[variable], uses.starts[variable + 1]):
            row, change = _count(problem, walk, SCOUT, variable, uses.entries[use])
            if problem.weights[row] < math.inf:
                gain -= change * problem.weights[row]
                if change * problem.weights[row] > 0 and repairs > 0:
                    soft -= 1
                    broken[soft] = row
            elif change > 0:
                broken[hard] = row
                hard += 1

        variable = -1
        while hard and not _fails(problem, broken[hard - 1], counts[broken[hard - 1]]):
            hard -= 1
        if hard:
            variable = _repair(problem, uses, walk, broken[hard - 1])
            if variable < 0:
                return size, -math.inf
        while variable < 0 and repairs > 0 and soft < len(broken):
            at = soft + int(_uniform(walk) * (len(broken) - soft))
            row, broken[at] = broken[at], broken[soft]
            soft += 1
            costs = _fails(problem, row, counts[row]) == (problem.weights[row] > 0)
            if costs and _uniform(walk) > math.exp(-abs(problem.weights[row])):
                variable = _repair(problem, uses, walk, row)
                repairs -= 1
    return size, gain


@step
def _repair(problem: Arrays, uses: Occurrences, walk: Walkers, row: int) -> int:
    """A variable outside the block that moves the row's count as needed, likelier if it gains."""
    values, counts = walk.values[SCOUT], walk.counts[SCOUT]
    rise = counts[row] < problem.low[row]
    if not _fails(problem, row, counts[row]):  # it has a negative weight, and should fail
        rise = problem.low[row] <= 0
    chosen, total = -1, 0.0
    for at in range(problem.starts[row], problem.starts[row + 1]):
        variable = problem.literals[at] >> 1
        if walk.inside[variable] or values[variable] ^ (problem.literals[at] & 1) == rise:
            continue
        gain = problem.scores[variable] * (1 - 2 * values[variable])
        if problem.starts[row + 1] - problem.starts[row] > 2:  # else there is no other choice
            for use in range(uses.starts[variable], uses.starts[variable + 1]):
                other = uses.entries[use] >> 1
                after = counts[other] + 1 - 2 * (values[variable] ^ (uses.entries[use] & 1))
                change = _fails(problem, other, after) - _fails(problem, other, counts[other])
                gain -= change * min(problem.weights[other], 3.0)
        odds = 0.01 + 1 / (1 + math.exp(-gain))
        total += odds
        if _uniform(walk) * total <= odds:
            chosen = variable
    return chosen


@step
def _flip(problem: Arrays, uses: Occurrences, walk: Walkers, walker: int, block: Ints) -> float:
    """Flip the block in a feasible walker, and give the change in its objective."""
    gain, failing = 0.0, 0
    for variable in block:
        walk.values[walker, variable] ^= 1
        gain += problem.scores[variable] * (2 * walk.values[walker, variable] - 1)
        for use in range(uses.starts[variable], uses.starts[variable + 1]):
            row, change = _count(problem, walk, walker, variable, uses.entries[use])
            hard = problem.weights[row] == math.inf
            failing += change * hard
            gain -= change * (0.0 if hard else problem.weights[row])
    return -math.inf if failing else gain


@step
def _count(problem: Arrays, walk: Walkers, walker: int, variable: int, use: int) -> tuple[int, int]:
    """Count a flip in one row. Gives the row, and 1 if it now fails or -1 if it now holds."""
    row = np.uint32(use >> 1)
    before = walk.counts[walker, row]
    after = walk.counts[walker, row] = before + 2 * (walk.values[walker, variable] ^ (use & 1)) - 1
    return row, _fails(problem, row, after) - _fails(problem, row, before)


@step
def _fails(problem: Arrays, row: int, count: int) -> int:
    return int((count < problem.low[row]) | (count > problem.high[row]))


@step
def _uniform(walk: Walkers) -> float:
    walk.random[0] += np.uint64(0x9E3779B97F4A7C15)
    return (scramble(walk.random[0]) >> np.uint64(11)) / 2.0**53
