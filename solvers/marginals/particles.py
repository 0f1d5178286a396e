"""Quick estimates for small, dense components, by passing forward and back over a thinned trellis.

Variables are set one at a time. Partial worlds that leave every row in the same state are one
particle. While there are few, this is an exact sum. When there are too many, the heavy ones are
kept and the light ones drawn by weight (Fearnhead and Clifford's rule), which keeps sums unbiased.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from jointie.solvers.arrays import Floats, Ints, Offsets
from jointie.solvers.kernels import kernel, step, unsigned
from jointie.solvers.marginals.automata import Automata, automata_of
from jointie.solvers.problem import Problem
from jointie.solvers.solver import Clock

OPENINGS = (0.15, 0.0, 0.3, 0.07)  # each gives an order
FEWEST_RUNS = 6
NARROWEST, GROWTH = 128, 1.25  # the particles in each of those, and the factor for each further run
DOMINANT = 0.9  # a run with more than this share of the weight cannot be checked by the others
LARGEST = 5_000  # variables, rows and literals; past that, Gibbs sampling is quicker
MOST_CELLS = 8_000_000  # that size times the particles of a run, which bounds time and memory
AIM, PATIENCE = 0.25, 400_000  # the share of the tolerance sought; it rises to 1 at so many cells
DROPPED = -1


class _Layer(NamedTuple):
    """The particles after some turn."""

    weights: Floats
    keys: Offsets  # a hash of the states
    states: NDArray[np.uint8]  # by particle and place


class _Children(NamedTuple):
    """What one turn makes of a layer. Edge ``2 * p + v`` is particle ``p`` taking value ``v``."""

    weights: Floats
    keys: Offsets
    edges: Ints  # per child: one of the edges into it
    names: Ints  # per child: its number in the next layer, or `DROPPED`
    slots: Ints  # children by key, in open addressing
    hashes: Offsets  # per edge: its child's key


class _Runs:
    """Independent passes in one order, pooled. Their spread gives the errors, by the jackknife."""

    def __init__(self, automata: Automata, random: np.random.Generator) -> None:
        self._automata, self._random = automata, random
        self._runs, self._log_shares = list[Floats](), list[float]()
        self.add(*[NARROWEST] * FEWEST_RUNS)

    def add(self, *widths: int) -> None:
        for width in widths:
            draws = self._random.random(len(self._automata.order))
            self._runs.append(np.zeros(len(draws)))
            log_sum = _run(self._automata, width, draws, self._runs[-1])
            self._log_shares.append(max(log_sum, -1e300) + math.log(width))  # wider is surer
        runs, shares = np.array(self._runs), softmax(self._log_shares)[:, None]
        self.true, rest = (shares * runs).sum(axis=0), np.maximum(1 - shares, 1e-9)
        shifts = shares * (runs - self.true) / rest  # of the mean, if one run is left out
        self.errors = np.sqrt((rest * shifts**2).sum(axis=0))
        unchecked = shares.max() > DOMINANT or min(self._log_shares) < -1e299
        self.error = math.inf if unchecked else self.errors.max()


def filter_particles(
    problem: Problem, tolerance: float, seed: int, time_limit: float | None = None
) -> tuple[Floats, Floats] | None:
    """Each variable's probability and standard error; None if those do not get within tolerance.

    Some orders do far better than others, so a few are tried before the best gets wider runs.
    """
    rows, clock = problem.constraints, Clock(time_limit)
    size = rows.variables + len(rows) + len(rows.literals)
    random, tried, width = np.random.default_rng(seed % 2**64), list[_Runs](), NARROWEST
    if size > LARGEST:
        return None
    for opening in OPENINGS:
        if clock.expired or (automata := automata_of(problem, opening)) is None:
            return None
        tried.append(_Runs(automata, random))
        if tried[-1].error <= tolerance:
            break
    best = min(tried, key=lambda runs: runs.error)
    while best.error > tolerance * np.clip(math.sqrt(width * size / PATIENCE), AIM, 1):
        width = int(GROWTH * width)
        if width * size > MOST_CELLS or best.error == math.inf or clock.expired:
            break
        best.add(width)
    return (best.true, best.errors) if best.error <= tolerance else None


@kernel
def _run(automata: Automata, width: int, draws: Floats, true: Floats) -> float:
    """Fills in the probabilities. Returns the log sum, up to a constant; -inf if all die."""
    turns, room, rows = len(automata.order), width + 2, 32
    for place in automata.places:
        rows = max(rows, place // 32 * 32 + 32)  # whole vectors are copied fastest
    now = _Layer(np.ones(room), np.zeros(room, np.int64), np.zeros((room, rows), np.uint8))
    after = _Layer(np.ones(room), np.zeros(room, np.int64), np.zeros((room, rows), np.uint8))
    children = _Children(
        np.empty(2 * room), np.empty(2 * room, np.int64), np.empty(2 * room, np.int32),
        np.empty(2 * room, np.int32), np.empty(_slots(room), np.int32),
        np.empty(2 * room, np.int64),
    )  # fmt: skip
    # By turn and edge: the particle that it leads to, and its share of that one's weight.
    ends, shares = np.empty((turns, 2 * room), np.int32), np.empty((turns, 2 * room))
    counts, log_sum = np.ones(turns + 1, np.int64), 0.0
    for turn in range(turns):
        made, total = _branch(automata, turn, now, counts[turn], children, ends[turn], shares[turn])
        if not total > 0:
            return -math.inf
        counts[turn + 1] = _thin(children, made, total, width, draws[turn], after)
        _move_on(automata, turn, now, children, made, after)
        for edge in range(2 * counts[turn]):
            if ends[turn, edge] != DROPPED:
                shares[turn, edge] /= children.weights[ends[turn, edge]]
                ends[turn, edge] = children.names[ends[turn, edge]]
        now, after, log_sum = after, now, log_sum + math.log(total)

    later, earlier = np.ones(room), np.ones(room)  # the probability of each particle
    for turn in range(turns - 1, -1, -1):
        chance = 0.0
        for particle in range(counts[turn]):
            earlier[particle] = 0.0
            for edge in (2 * particle, 2 * particle + 1):
                if ends[turn, edge] != DROPPED:
                    flow = later[ends[turn, edge]] * shares[turn, edge]
                    earlier[particle] += flow
                    chance += flow if edge & 1 else 0.0
        true[automata.order[turn]], later, earlier = chance, earlier, later
    return log_sum


@step
def _slots(particles: int) -> int:
    return 8 << int(math.log2(particles))


@step
def _branch(
    automata: Automata, turn: int, layer: _Layer, count: int,
    children: _Children, ends: Ints, weights: Floats,
) -> tuple[int, float]:  # fmt: skip
    """Give each edge its child and its weight. Returns the children's number and weight."""
    mask, made, total = _slots(count) - 1, 0, 0.0
    for slot in range(mask + 1):
        children.slots[slot] = DROPPED
    first, last = unsigned(automata.starts[turn]), unsigned(automata.starts[turn + 1])
    for particle in range(unsigned(count)):
        weights[2 * particle] = layer.weights[particle] * automata.priors[turn, 0]
        weights[2 * particle + 1] = layer.weights[particle] * automata.priors[turn, 1]
        children.hashes[2 * particle] = children.hashes[2 * particle + 1] = layer.keys[particle]
    for move in range(first, last):
        ratios, shifts, row = automata.ratios[move], automata.shifts[move], automata.places[move]
        for particle in range(unsigned(count)):
            state = layer.states[particle, unsigned(row)]
            for value in range(2):
                weights[2 * particle + value] *= ratios[state, value]
                children.hashes[2 * particle + value] += shifts[state, value]
    for edge in range(unsigned(2 * count)):
        ends[edge], weight, key = DROPPED, weights[edge], children.hashes[edge]
        if weight > 0:
            slot = unsigned(key >> 32 & mask)
            while children.slots[slot] != DROPPED and children.keys[children.slots[slot]] != key:
                slot = unsigned(slot + 1 & mask)
            if children.slots[slot] == DROPPED:
                children.weights[made], children.keys[made], children.edges[made] = 0.0, key, edge
                children.slots[slot], made = made, made + 1
            ends[edge], total = children.slots[slot], total + weight
            children.weights[ends[edge]] += weight
    return made, total


@step
def _thin(
    children: _Children, made: int, total: float, width: int, draw: float, kept: _Layer
) -> int:
    """Keep the children over a threshold, and the others with a chance of their weight over it, at
    evenly spaced draws. The kept weights sum to about 1. Returns how many there are."""
    threshold = total / width if made > width else 0.0
    for _ in range(3 if made > width else 0):  # each time lower, and leaving at most `width`
        heavy, light = 0, 0.0
        for weight in children.weights[:made]:
            heavy += 1 if weight > threshold else 0
            light += 0.0 if weight > threshold else weight
        threshold = light / max(width - heavy, 1)
    count, distance = 0, draw * threshold
    for child in range(made):
        weight, children.names[child] = children.weights[child], DROPPED
        if weight <= threshold:
            distance -= weight
        if (weight > threshold or distance < 0) and count < len(kept.weights):
            distance += threshold if distance < 0 else 0.0
            kept.weights[count] = max(weight, threshold) / total
            children.names[child], count = count, count + 1
    return count


@step
def _move_on(
    automata: Automata, turn: int, layer: _Layer, children: _Children, made: int, kept: _Layer
) -> None:
    """Work out the states of the children that were kept."""
    for child in range(made):
        if children.names[child] != DROPPED:
            edge, own = unsigned(children.edges[child]), kept.states[children.names[child]]
            kept.keys[children.names[child]], parent = children.keys[child], layer.states[edge >> 1]
            for row in range(len(own)):
                own[row] = parent[row]
            for move in range(unsigned(automata.starts[turn]), unsigned(automata.starts[turn + 1])):
                at = unsigned(automata.places[move])
                own[at] = automata.targets[move, own[at], edge & 1]
