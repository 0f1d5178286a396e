"""A blocked Gibbs sampler that stays correct, and connected, under hard rows.

A proposal chain walks the problem by the moves of `local.moves`, and offers each move's block to
the other chains. Each that agrees with it on the block, before or after, makes a Gibbs choice
between those two states. The proposal chain never looks at them, so however it picks blocks, each
step keeps their distribution exact. Any two feasible worlds are joined by such blocks.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jointie.solvers.arrays import Bools, Floats, Ints, Offsets
from jointie.solvers.kernels import inlined, kernel
from jointie.solvers.local.moves import (
    Move,
    Walker,
    fails,
    finish,
    flip_block,
    new_move,
    propose,
    uniform,
    walker_at,
)
from jointie.solvers.local.wiring import Wiring, reweigh, wire
from jointie.solvers.problem import Problem

WORK_PER_CALL = 3_000_000  # literals times walkers times sweeps; Python hears Ctrl-C between calls


class Chains(NamedTuple):
    values: NDArray[np.uint8]  # by chain and variable
    counts: Ints  # by chain and row
    free: Offsets  # the variables that no definition sets
    cursor: Offsets  # which of them starts the next block
    offers: Offsets  # per variable: how often a chain could have flipped it
    moves: Offsets  # how often a chain has moved


class Sampler:
    """Chains over a connected problem, which persist while its finite weights change.

    Once ``stop[0]`` is set, sweeps move nothing.
    """

    def __init__(self, problem: Problem, feasible: Bools, chains: int, seed: int) -> None:
        self._wiring = wiring = wire(problem)
        self._proposer, self._move = walker_at(wiring, feasible), new_move(wiring)
        self._move.state["random"] = np.random.SeedSequence(seed % 2**64).generate_state(1, "u8")
        self._chains = Chains(
            values=np.tile(self._proposer.values, (chains, 1)),
            counts=np.tile(self._proposer.counts, (chains, 1)),
            free=np.flatnonzero(wiring.definition < 0),
            cursor=np.zeros(1, np.int64),
            offers=np.zeros(len(feasible), np.int64),
            moves=np.zeros(1, np.int64),
        )
        self.chains, self.stop = chains, np.zeros(1, bool)
        self.work = (chains + 1) * (len(wiring.uses) + len(self._chains.free) + 1)  # of a sweep
        self.sweep_proposals(np.ones(0))  # compiles the kernel before any clock is read

    def sweep_proposals(self, betas: Floats) -> None:
        """Sweep the proposal chain alone, once at each of these inverse temperatures."""
        self._sweep(betas, np.empty((len(betas), 0, 0), bool))

    def scatter(self, problem: Problem, sweeps: int) -> None:
        """Start each chain at the end of an annealing run, so that they may find other modes."""
        reweigh(self._wiring, problem)
        soft = problem.weights[problem.weights < math.inf]
        strongest = np.abs(np.concatenate((problem.scores, soft))).max(initial=4)
        betas = np.geomspace(1, 1 / (1 + strongest), sweeps)[::-1]
        for chain in range(self.chains):
            self.sweep_proposals(np.append(1e-300, betas))  # the first sweep forgets the last mode
            self._chains.values[chain], self._chains.counts[chain] = self._proposer

    def draw(self, problem: Problem, sweeps: int) -> Iterator[Bools]:
        """Which events happen, by sweep, chain and event, some sweeps at a time."""
        reweigh(self._wiring, problem)
        at_once = max(1, WORK_PER_CALL // self.work)
        events = len(problem.scores) + len(problem.weights)
        for done in range(0, sweeps, at_once):
            drawn = np.empty((min(at_once, sweeps - done), self.chains, events), bool)
            self._sweep(np.ones(len(drawn)), drawn)
            yield drawn

    @property
    def can_move(self) -> bool:
        """Whether any chain has been offered a feasible change."""
        return bool(self._chains.offers.any())

    def chances(self) -> Offsets:
        """Per variable, how often it could have changed; no more often than any chain has moved."""
        chains = self._chains
        offers = np.where(self._wiring.definition < 0, chains.offers, chains.moves)
        return np.minimum(offers, chains.moves)

    def _sweep(self, betas: Floats, drawn: Bools) -> None:
        _sweep(self._wiring, self._proposer, self._move, self._chains, betas, self.stop, drawn)


@kernel
def _sweep(
    wiring: Wiring,
    proposer: Walker,
    move: Move,
    chains: Chains,
    betas: Floats,
    stop: Bools,
    drawn: Bools,
) -> None:
    """A sweep starts a block at each free variable, and has an inverse temperature in ``betas``.

    The shape of ``drawn`` says how many chains take part.
    """
    state, free = move.state[0], len(chains.free)
    for sweep in range(len(drawn)):
        # Hotter proposals visit states that the chains may be in and must find a way out of.
        beta = betas[sweep] * (0.5 if uniform(move) < 0.3 else 1.0)
        flips = 0
        for _ in range(free):
            if stop[0] or flips > 8 * free:  # large blocks must not make a sweep quadratic
                break
            chains.cursor[0] = (chains.cursor[0] + 1) % free
            first = chains.free[chains.cursor[0]]
            repairs = int(1 / uniform(move)) - 1  # of soft rows: mostly few, sometimes very many
            gain = propose(wiring, proposer, move, first, betas[sweep], repairs, free, math.inf)
            flips += state.size
            if not state.hard:
                for chain in range(drawn.shape[1]):
                    _offer(wiring, proposer, move, chains, chain)
            finish(wiring, proposer, move, not state.hard and _chooses(move, beta * gain))
        for chain in range(drawn.shape[1]):
            _record(wiring, chains, chain, drawn[sweep, chain])


@inlined
def _offer(wiring: Wiring, proposer: Walker, move: Move, chains: Chains, chain: int) -> None:
    walker, size = Walker(chains.values[chain], chains.counts[chain]), move.state[0].size
    differs = walker.values[move.block[0]] ^ proposer.values[move.block[0]]
    for at in range(1, size):
        if walker.values[move.block[at]] ^ proposer.values[move.block[at]] != differs:
            return
    gain = flip_block(wiring, walker, move)
    for at in range(size):
        if gain > -math.inf:
            chains.offers[move.block[at]] += 1
    if _chooses(move, gain):
        chains.moves[0] += 1
    else:
        flip_block(wiring, walker, move)


@inlined
def _record(wiring: Wiring, chains: Chains, chain: int, events: Bools) -> None:
    variables = len(wiring.scores)
    for variable in range(variables):
        events[variable] = chains.values[chain, variable]
    for index in range(len(wiring.rows)):
        row = wiring.rows[index]
        events[variables + index] = fails(row, chains.counts[chain, index]) & (row.defines < 0)


@inlined
def _chooses(move: Move, gain: float) -> bool:
    """A Gibbs choice between two states: whether to take the one that gains this much."""
    return gain > -40 and uniform(move) * (1 + math.exp(-gain)) < 1
