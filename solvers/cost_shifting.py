"""A bound in linear time, for problems that are too large for a linear program.

Take the answer that follows the scores' signs. Each row that it violates costs its weight, unless
one of its variables gives up its score. So a share of each variable's score is set against each
such row, and the least of those shares, up to the weight, is lost either way.
"""

from __future__ import annotations

import numpy as np

from jointie.solvers.arrays import Floats, Ints, totals
from jointie.solvers.edits import only_rows
from jointie.solvers.problem import Problem

PASSES = 8  # each shares out what the one before has left


def shifted_bounds(problem: Problem, groups: Ints, count: int) -> Floats:
    """An upper bound for each of so many groups of variables, which no row joins."""
    bounds = totals(groups, problem.scores.clip(0), count)
    spare = np.abs(problem.scores)
    violated = only_rows(problem, np.flatnonzero(problem.violated(problem.scores > 0)))
    for _ in range(PASSES):
        rows, costs = violated.constraints, np.abs(violated.weights)
        if len(costs) == 0:
            break
        variables, firsts = rows.literals >> 1, rows.starts[:-1]
        shares = spare / np.bincount(variables, minlength=len(spare)).clip(1)
        lost = np.minimum(costs, np.minimum.reduceat(shares[variables], firsts))
        bounds -= totals(groups[variables[firsts]], lost, count)
        spare = (spare - totals(variables, lost.repeat(np.diff(rows.starts)), len(spare))).clip(0)
        is_spent = np.minimum.reduceat(spare[variables], firsts) <= 1e-9 * lost
        left = Problem(rows, problem.scores, costs - lost)
        violated = only_rows(left, np.flatnonzero(~is_spent & (left.weights > 0)))
    return bounds
