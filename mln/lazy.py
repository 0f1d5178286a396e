"""Cutting planes: solve without the largest rules, add what the answer violates, solve again."""

from __future__ import annotations

import time
from dataclasses import replace

import numpy as np

from mln.choice import solver_of
from mln.grounding import MAX_SIZE, ground_evidence
from mln.grounding.cuts import add_or_defer
from mln.grounding.grounder import Grounder
from mln.instance import Evidence, Instance
from mln.network import Network
from mln.syntax import Program
from solvers.problem import Bools, Options, Solution, Status
from solvers.solver import DEFAULTS, Clock, Solver, solution_of


def solve_lazily(
    program: Program,
    evidence: Evidence,
    solver: str | Solver = "auto",
    options: Options = DEFAULTS,
    limit: int = MAX_SIZE,
) -> tuple[Network, Solution]:
    """The best answer, in a network that has every grounding that the answer violates."""
    solver = solver_of(solver)
    if hasattr(solver, "solve_network"):
        network = ground_evidence(program, evidence, limit=limit)
        return network, solver.solve_network(network, options)
    started, clock = time.perf_counter(), Clock(options.time_limit)
    grounder = Grounder(program, [Instance()], evidence, limit, learning=False)
    lazy = add_or_defer(grounder)
    network = Network.of(grounder, started)
    if not lazy:
        return network, solver.solve(network.problem, options)

    checked: list[Bools] = []  # answers whose violated groundings are all in the network

    def violations(values: Bools) -> bool:
        """Add them, and say whether there may be any."""
        nonlocal network
        started = time.perf_counter() - network.ground_seconds
        grace = Clock(None if clock.left is None else clock.left + 0.1 * (options.time_limit or 0))
        cuts = [rule.cut(values, grace) for rule in lazy]
        network = Network.of(grounder, started)
        if all(complete for _, complete in cuts):
            checked.append(values)
        return any(added or not complete for added, complete in cuts)

    violations(network.assignment([{}]))  # something to fall back on
    share = 1 / 3  # of the time that is left, until a round finds nothing to add
    while True:
        relaxed = solver.solve(network.problem, clock.share(options, share))
        if relaxed.status == Status.INFEASIBLE:
            return network, relaxed
        settled = not violations(relaxed.values)
        if settled and relaxed.status == Status.OPTIMAL:
            return network, relaxed
        if clock.expired or (settled and (share == 1 or clock.left is None)):
            break
        share = 1 if settled else 1 / 3
    return network, _best_of(network, checked, relaxed)


def _best_of(network: Network, checked: list[Bools], relaxed: Solution) -> Solution:
    """With the bound of a relaxation, whose components have only merged since."""
    values = max(checked, key=network.problem.objective, default=relaxed.values)
    solution = solution_of(network.problem, values)
    merged = np.zeros(len(relaxed.bounds), np.int32)
    merged[relaxed.component] = solution.component
    bounds = np.minimum(solution.bounds, np.bincount(merged, relaxed.bounds, len(solution.bounds)))
    if not checked:
        solution.statuses[:], solution.objectives[:] = Status.UNKNOWN, -np.inf
    return replace(solution, bounds=np.maximum(bounds, solution.objectives))
