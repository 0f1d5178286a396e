"""The k best answers under one `#tree` that no other rule ties, in polynomial time.

The trees come in the order of their best answers. The other answers with the same tree differ in
its labels or in the rest, and wait until no later tree can beat them.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterator

import numpy as np

from jointie.mln.grounding.network import Network
from jointie.mln.grounding.structures.tree import Tree
from jointie.mln.inference.incumbent import deferred_structures
from jointie.mln.inference.structured.relaxation import Decomposed
from jointie.solvers.arrays import Bools
from jointie.solvers.conflict import forced
from jointie.solvers.edits import clamped, only_variables, substituted
from jointie.solvers.k_best import k_best
from jointie.solvers.problem import Options, Solution, Status
from jointie.solvers.solver import Clock, Solver, solution_of


def rank_trees(network: Network, k: int, solver: Solver, options: Options) -> list[Solution]:
    """Empty if the method does not apply, or finds no answer."""
    kinds = [type(each) for each in deferred_structures(network)]
    if kinds != [Tree] or network.defers_rules or len(network.instances) > 1:
        return []
    clock, parts = Clock(options.time_limit), Decomposed(network, network.problem, solver, options)
    if parts.is_tied or not (parts.labels_are_proven and parts.free.proven.all()):
        return []
    solutions = []
    try:
        for values in itertools.islice(_answers(parts, k, clock), k):
            solution = solution_of(network.problem, values)
            solution.statuses[:], solution.bounds[:] = Status.OPTIMAL, solution.objectives
            solutions.append(solution)
    except TimeoutError:  # the last one must not read as the last that there is
        solutions[-1].statuses[:] = Status.FEASIBLE
    return solutions


def _answers(parts: Decomposed, k: int, clock: Clock) -> Iterator[Bools]:
    """Best first. After the first, it raises `TimeoutError` if the next cannot be proven."""
    [tree], problem, order = parts.structures, parts.problem, itertools.count()
    assert isinstance(tree, Tree)
    waiting: list[tuple[float, int, Bools]] = []
    for rank, arcs in enumerate(tree.ranked(parts.gains)):
        values = parts.free.values.copy()
        values[tree.variables] = arcs
        values = parts.with_labels(values)
        if (best := problem.objective(values)) == -np.inf:
            return  # the gains forbid every arc that can be blamed, so no tree is feasible
        while waiting and -waiting[0][0] >= best:
            yield heapq.heappop(waiting)[-1]
        yield values
        if clock.expired:
            raise TimeoutError
        for other in _others_with_tree(parts, values, k - rank, clock):
            heapq.heappush(waiting, (-problem.objective(other), next(order), other))
    while waiting:
        yield heapq.heappop(waiting)[-1]


def _others_with_tree(parts: Decomposed, best: Bools, k: int, clock: Clock) -> Iterator[Bools]:
    """The k best answers that have these arcs, less the best itself."""
    if parts.is_arc.all():
        return
    arcs = np.flatnonzero(parts.is_arc)
    fixed = forced(clamped(parts.problem, arcs, best[arcs]))  # such as the labels of false arcs
    rest = only_variables(substituted(parts.problem, fixed, best), ~fixed)
    solutions, _ = k_best(rest, k, parts.solver, clock.remaining(parts.options))
    if solutions[-1].status != Status.OPTIMAL:
        raise TimeoutError
    for solution in solutions:
        values = best.copy()
        values[~fixed] = solution.values
        if not np.array_equal(values, best):
            yield values
