"""Local search as a method: rounds of annealing, each longer than the last."""

from __future__ import annotations

import math

import numpy as np

from jointie.solvers.arrays import Ints
from jointie.solvers.components import split
from jointie.solvers.local.annealing import TEMPERATURE, Walk
from jointie.solvers.problem import Options, Problem, Solution, Status
from jointie.solvers.solver import Clock, with_better

FIRST_EFFORT, GROWTH = 10.0, 3  # work per unit of size in the first round, and from round to round
ROUNDS = 5  # under a time limit there are more, for as long as they gain
# Taken in turn, since networks differ in what suits them.
TEMPERATURES = (TEMPERATURE, 2 * TEMPERATURE, TEMPERATURE, 5 * TEMPERATURE)
PATIENCE = 2  # rounds without a gain


def local_search(
    problem: Problem, solution: Solution, components: Ints, options: Options
) -> Solution:
    """Walk from the solution's values, whether or not they keep the hard rows."""
    clock, sizes = Clock(options.time_limit), split(problem.constraints).sizes
    walk = Walk(problem, solution.values, options.seed)
    solution = with_better(problem, solution, walk.values)
    last_gain = np.zeros(len(sizes), np.int64)  # the round in which each component last improved
    effort, speed, rounds = FIRST_EFFORT, math.inf, 0

    while len(components := components[solution.statuses[components] != Status.OPTIMAL]):
        size, seconds = sizes[components].sum(), clock.left
        if seconds == 0 or (seconds is None and rounds == ROUNDS):
            break
        # A round that is stopped while still hot gains nothing, so the last one is made to fit.
        affordable = math.inf if seconds is None else 0.9 * seconds * speed / size
        is_last = affordable < effort
        temperature = TEMPERATURE if is_last else TEMPERATURES[rounds % len(TEMPERATURES)]
        walk.round(components, min(effort, affordable), clock.remaining(options), temperature)
        rounds += 1
        better = with_better(problem, solution, walk.values)
        last_gain[better.objectives > solution.objectives] = rounds
        solution = better
        if is_last:
            break
        if seconds is not None:
            speed = effort * size / max(seconds - (clock.left or 0), 1e-9)
        if rounds >= ROUNDS:
            components = components[rounds - last_gain[components] < PATIENCE]
        effort *= GROWTH
    return solution
