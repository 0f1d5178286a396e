"""When the hard rules cannot all hold: why not, and the nearest thing to an answer."""

from __future__ import annotations

import numpy as np

from mln.choice import solver_of
from mln.network import HELPER, Network
from solvers import conflict as numeric
from solvers.edits import only_rows
from solvers.problem import Bools, Ints, Options, Solution
from solvers.solver import DEFAULTS, Solver


def conflict(network: Network, instance: int = 0) -> list[str]:
    """Ground hard rules that cannot hold together, though they can without any one of them."""
    rows = np.flatnonzero(network.row_instance == instance)
    found = numeric.conflict(only_rows(network.problem, rows), network.rule[rows] == HELPER)
    return [network.describe(row) for row in rows[found].tolist()]


def least_violating(
    network: Network, solver: str | Solver = "auto", options: Options = DEFAULTS
) -> Solution:
    """The best answer among those that break the fewest ground hard rules. Keys still hold."""
    return numeric.least_violating(network.problem, network.rule >= 0, solver_of(solver), options)


def broken(network: Network, values: Bools) -> Ints:
    """The hard rows that fail."""
    hard = network.problem.weights == np.inf
    return np.flatnonzero(hard & network.problem.violated(values)).astype(np.int32)
