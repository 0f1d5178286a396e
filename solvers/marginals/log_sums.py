"""An estimate of log Z from samples, by stepping-stone sampling.

Each step charges a little more for every variable that differs from one likely world, the anchor.
Samples give the ratio of each step's sum to the next one's. At the end the anchor holds a share of
the sum that is large enough to count, and its own weight is known.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from jointie.solvers.arrays import Bools
from jointie.solvers.events import potentials
from jointie.solvers.marginals.sampler import Sampler
from jointie.solvers.problem import Problem
from jointie.solvers.solver import Clock

CHAINS = 16
FEWEST_SWEEPS = 8
ENOUGH = 0.3  # of the samples at the anchor
MOST_CHARGE = 100.0  # chains that still keep away from the anchor cannot reach it


def estimate_log_z(
    problem: Problem, start: Bools, samples: int, seed: int, clock: Clock
) -> float | None:
    """For a connected problem with this feasible ``start``, from ``samples`` at each step.

    Once time is up, the remaining steps take the fewest sweeps. None if the chains do not mix.
    """
    sampler, variables = Sampler(problem, start, CHAINS, seed), len(start)
    sweeps = max(FEWEST_SWEEPS, samples // CHAINS)

    def draw(charged: Problem, sweeps: int) -> Bools:
        """By world and event. The first sweeps let the chains settle."""
        drawn = np.concatenate([it.copy() for it in sampler.draw(charged, sweeps + sweeps // 2)])
        return drawn[-sweeps:].reshape(sweeps * CHAINS, -1)

    sampler.scatter(problem, sweeps)
    worlds = draw(problem, sweeps)
    anchor = worlds[np.argmax(worlds @ np.nan_to_num(potentials(problem), neginf=0)), :variables]
    log_z, charge, towards = problem.objective(anchor), 0.0, np.where(anchor, 1, -1)
    while charge < MOST_CHARGE:
        sweeps = FEWEST_SWEEPS if clock.expired else sweeps
        worlds = draw(replace(problem, scores=problem.scores + charge * towards), sweeps)
        distances = (worlds[:, :variables] != anchor).sum(axis=1)
        if (share := np.mean(distances == 0)) >= ENOUGH:
            return log_z - math.log(share)
        step = 1 / max(distances.std(), 1)
        log_z -= logsumexp(-step * distances) - math.log(len(distances))
        charge += step
    return None
