"""Solving a network that may lack the rows of its largest constraints."""

from __future__ import annotations

import numpy as np

from jointie.mln.grounding.network import Network
from jointie.mln.inference.rounds import Rounds, Transform
from jointie.solvers.arrays import Bools
from jointie.solvers.cutting_planes import UNLIMITED
from jointie.solvers.kernels import running_time
from jointie.solvers.problem import Options, Solution
from jointie.solvers.solver import Solver
from jointie.solvers.watch import advising

__all__ = ["Transform", "deferred_text", "including", "objective", "solve_lazily"]


def solve_lazily(
    network: Network, solver: Solver, options: Options, transform: Transform | None = None
) -> tuple[Network, Solution]:
    """The best answer, and the network with the rows that finding it took."""
    if network.deferred:
        with advising(options.time_limit, deferred_text(network)):
            return Rounds(network.grown(running_time()), solver, options, transform).run()
    if transform is None and solver.grounds_rules:
        return network, solver.solve_network(network, options)  # type: ignore[attr-defined]
    problem = transform(network.problem) if transform else network.problem
    return network, solver.solve(problem, options)


def including(network: Network, *answers: Bools) -> Network:
    """With every grounding that these values violate; the same network if it has them all."""
    started = running_time()
    for values in answers:
        for constraint in network.deferred:
            while not constraint.cut(values, UNLIMITED).is_last:
                pass
    return network.grown(started)


def objective(network: Network, values: Bools) -> tuple[Network, float]:
    """The values' objective under all the rules, in bounded memory."""
    started = running_time()
    unlisted = sum(np.sum(each.cut(values, UNLIMITED).unlisted) for each in network.deferred)
    network = network.grown(started)
    return network, network.problem.objective(values) - unlisted


def deferred_text(network: Network) -> str:
    """What the network defers, in the user's words."""
    return ", ".join(dict.fromkeys(each.text for each in network.deferred))
