"""Probabilities from the sampler's chains, with their standard errors."""

from __future__ import annotations

import math
import time

import numpy as np

from jointie.solvers.arrays import Bools, Floats
from jointie.solvers.conflict import forced
from jointie.solvers.marginals.sampler import Sampler
from jointie.solvers.problem import Problem
from jointie.solvers.solver import Clock
from jointie.solvers.watch import alarm

CHAINS = 16
TARGET_ERROR = 0.004
SAMPLING_WORK = 60_000_000  # of one component, in `Sampler.work`, unless `samples` is given
QUICK_WORK = 6_000_000  # in its place, where a tolerance is given
FEWEST_SWEEPS = 64
BURN_IN_SHARE = 0.2  # of the sweeps, and of a time limit
UNKNOWN = 0.5  # the error of a probability about which nothing is known


def estimate(
    problem: Problem, start: Bools, samples: int | None, seed: int,
    time_limit: float | None = None, tolerance: float = 0,
) -> tuple[Floats, Floats]:  # fmt: skip
    """Each event's frequency, and each variable's standard error."""
    clock, variables = Clock(time_limit), len(problem.scores)
    sampler, open_ = Sampler(problem, start, CHAINS, seed), ~forced(problem)
    most = max(FEWEST_SWEEPS, (QUICK_WORK if tolerance else SAMPLING_WORK) // sampler.work)
    target = max(TARGET_ERROR, tolerance)
    if samples is not None:
        most = max(1, math.ceil(samples / CHAINS))

    with alarm(clock.left, sampler.stop):
        _burn_in(sampler, problem, int(np.clip(BURN_IN_SHARE * most, 16, 200)), clock)
        burnt_in = not sampler.stop[0]
        totals, done = np.zeros((CHAINS, variables + len(problem.weights))), 0
        while True:
            sweeps = most if samples is not None else min(max(done, 1024), most - done)
            for drawn in sampler.draw(problem, sweeps):
                if done and sampler.stop[0]:  # the last sweeps may have been cut short
                    break
                drawn = drawn[:1] if sampler.stop[0] else drawn
                totals += drawn.sum(axis=0, dtype=np.int32)
                done += len(drawn)
            errors = _errors(
                totals[:, :variables] / done, np.minimum(sampler.chances(), done * CHAINS)
            )
            errors = np.where(open_, errors if burnt_in and sampler.can_move else UNKNOWN, 0)
            if done >= most or errors.max(initial=0) <= target or sampler.stop[0]:
                return totals.mean(axis=0) / done, errors


def _burn_in(sampler: Sampler, problem: Problem, sweeps: int, clock: Clock) -> None:
    """Scatter the chains and let them settle, in fewer sweeps if time is short."""
    started = time.thread_time()
    sampler.sweep_proposals(np.ones(1))
    seconds = CHAINS * (time.thread_time() - started)  # of a sweep with every chain
    if (left := clock.left) is not None and seconds * sweeps > BURN_IN_SHARE * left:
        sweeps = max(1, int(BURN_IN_SHARE * left / seconds))
    sampler.scatter(problem, max(1, sweeps // 4))
    for _ in sampler.draw(problem, sweeps):
        if sampler.stop[0]:
            break


def _errors(frequencies: Floats, chances: Floats) -> Floats:
    """From each chain's frequency of each variable, and each variable's chances to change.

    Chains that mix are independent estimates, so the error is their spread over the root of their
    number. Chains that keep to their modes show where they started, not what the modes weigh, so
    the more a variable's variance lies between chains, the nearer all errors come to the spread.
    A variable with no spread is only as sure as its starts and its chances to change make it.
    """
    mean, spread = frequencies.mean(axis=0), frequencies.std(axis=0, ddof=1)
    stuck = (frequencies.var(axis=0) / np.maximum(mean * (1 - mean), 1e-300)).max(initial=0)
    return spread * math.sqrt(1 / CHAINS + stuck**2) + 1 / (CHAINS + chances)
