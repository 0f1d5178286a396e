"""Learning without listing the rows of clusters, orders and trees, where the method allows it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jointie.mln.grounding.network import Network
from jointie.mln.inference.gold import nearest_gold
from jointie.mln.inference.lazy import including, solve_lazily
from jointie.mln.inference.structured.tree_sums import TreeSums
from jointie.mln.instance import Atoms
from jointie.solvers.arrays import Bools, Floats
from jointie.solvers.edits import only_rows, with_rows
from jointie.solvers.kernels import running_time
from jointie.solvers.problem import Options, Problem, Solution
from jointie.solvers.solver import DEFAULTS, Solver


def for_learning(network: Network, labels: Sequence[Atoms]) -> Network:
    """With each deferred structure in one component, and the rows that mending the gold takes."""
    started = running_time()
    for structure in network.structures:
        if structure in network.deferred:
            structure.add_link()
    network = network.grown(started)
    while (grown := including(network, nearest_gold(network, labels).values)) is not network:
        network = grown
    return network


class CuttingPlanes(Solver):
    """For the network's problem under other weights, perhaps with hard rows after its own."""

    name = "cutting planes"

    def __init__(self, network: Network, solver: Solver) -> None:
        self._rule, self._network, self._solver = network.rule, network, solver

    def solve(self, problem: Problem, options: Options = DEFAULTS) -> Solution:
        own = len(self._rule)
        further = only_rows(problem, np.arange(own, len(problem.weights))).constraints

        def pose(grown: Problem) -> Problem:
            """The rules' rows come first, and keep their places as the structures gain rows."""
            weights, rules = grown.weights.copy(), np.flatnonzero(self._rule >= 0)
            weights[rules] = problem.weights[rules]
            return with_rows(Problem(grown.constraints, problem.scores, weights), further)

        self._network, solution = solve_lazily(self._network, self._solver, options, pose)
        return solution


class Determinants(TreeSums):
    """Only for the components that are ``used``."""

    def __init__(self, network: Network, problem: Problem, used: Bools) -> None:
        super().__init__(network, problem)
        self.covered &= used

    def sums(self, potentials: Floats) -> tuple[Floats, Floats]:
        log_z, chances = super().sums(potentials)
        return np.where(self.covered, log_z, 0), chances
