"""The best few answers of each instance."""

from __future__ import annotations

import numpy as np

from jointie.mln.errors import InputError
from jointie.mln.grounding.network import Network
from jointie.mln.inference.choice import solver_of
from jointie.mln.inference.conflicts import conflict
from jointie.mln.inference.lazy import deferred_text, including, solve_lazily
from jointie.mln.instance import Answer
from jointie.solvers import k_best as numeric
from jointie.solvers.cutting_planes import LastRound, cutting_planes
from jointie.solvers.kernels import running_time
from jointie.solvers.problem import Options, Solution, Status
from jointie.solvers.solver import DEFAULTS, Clock, Solver, solution_of
from jointie.solvers.watch import advising

MAX_K = 10_000


def k_best(
    network: Network, k: int, solver: str | Solver = "auto", options: Options = DEFAULTS
) -> list[list[Answer]]:
    """By instance, best first. An instance without a feasible answer has one that says why."""
    if not 1 <= k <= MAX_K:
        raise InputError(f"the number of answers must be from 1 to {MAX_K:,}, not {k}")
    network, (solutions, found) = _ranking(network, k, solver_of(solver), options)
    ranked = [[answer] for answer in network.answers(solutions[0])]
    for instance, (best,) in enumerate(ranked):
        if best.status == "infeasible":
            best.conflict = conflict(network, instance, options.time_limit)
    for rank, solution in enumerate(solutions[1:], 1):
        for answers, answer, count in zip(ranked, network.answers(solution), found, strict=False):
            if rank < count:
                answers.append(answer)
    return ranked


def _ranking(
    network: Network, k: int, solver: Solver, options: Options
) -> tuple[Network, numeric.Ranking]:
    if not network.deferred:
        groups = network.component_instance
        return network, numeric.k_best(network.problem, k, solver, options, groups)
    clock = Clock(options.time_limit)
    if network.structures and solver.chooses_methods and k > 1:
        from jointie.mln.inference.structured.ranking import rank_trees  # SciPy is slow to import

        if solutions := rank_trees(network, k, solver, options):
            return network, numeric.Ranking(solutions, np.array([len(solutions)], np.int32))
    network, best = solve_lazily(network, solver, clock.share(options, 0.5))
    if k > 1 and best.status == Status.OPTIMAL:
        with advising(options.time_limit, f"the {k:,} best answers under {deferred_text(network)}"):
            network, ranking, converged = _by_cutting_planes(
                network, best, k, solver, options, clock
            )
        if converged:
            return network, ranking
        best = solution_of(network.problem, best.values)
        best.statuses[:] = Status.FEASIBLE  # or it would read as the only answer that there is
    return network, numeric.Ranking([best], np.ones(1, np.int32))


def _by_cutting_planes(
    network: Network, best: Solution, k: int, solver: Solver, options: Options, clock: Clock
) -> LastRound[Network, numeric.Ranking]:
    started = running_time()
    for structure in network.structures:
        structure.add_around(best.values)
    return cutting_planes(
        network.grown(started),
        lambda network: numeric.k_best(network.problem, k, solver, clock.share(options, 0.5)),
        lambda network, ranking: including(network, *(it.values for it in ranking.solutions)),
        clock,
    )
