"""Presolve: merging helper variables that have the same definition.

Each grounding of a rule gets its own helper for a subformula, so a rule over pairs may define the
same thing thousands of times.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Ints, totals
from jointie.solvers.components import Arrays, arrays, split
from jointie.solvers.edits import only_rows, only_variables
from jointie.solvers.kernels import inlined, kernel
from jointie.solvers.local.wiring import definitions
from jointie.solvers.problem import Problem, Solution

TRIES = 16  # earlier definitions that one is compared with


class Reduction(NamedTuple):
    """A smaller problem, in which components keep their numbers and answers their objectives."""

    problem: Problem
    numbers: Ints  # per variable of the original: the one that stands for it

    def restrict(self, solution: Solution) -> Solution:
        """From a solution of the original, one of the smaller problem."""
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(self.numbers), prepend=-1))
        values, component = solution.values[firsts], solution.component[firsts]
        return replace(solution, values=values, component=component)

    def extend(self, solution: Solution) -> Solution:
        """From a solution of the smaller problem, one of the original."""
        values, component = solution.values[self.numbers], solution.component[self.numbers]
        return replace(solution, values=values, component=component)


def merge_duplicate_helpers(problem: Problem, components: Ints) -> Reduction:
    """Keep the first of each set of helpers with one definition, in these components."""
    among = np.isin(split(problem.constraints).of_variable, components)
    defined, first, second = definitions(problem)
    numbers = np.arange(len(among), dtype=np.int32)
    row_of = np.full(len(among), -1, np.int32)
    row_of[defined] = np.where(among[defined], first, -1)
    original = _originals(arrays(problem), row_of)
    kept, rows = original == numbers, np.ones(len(problem.weights), bool)
    if kept.all():
        return Reduction(problem, numbers)
    rows[first[~kept[defined]]] = rows[second[~kept[defined]]] = False
    rest = only_rows(problem, np.flatnonzero(rows))
    literals = 2 * original[rest.constraints.literals >> 1] + (rest.constraints.literals & 1)
    scores = totals(original, problem.scores, len(original))
    renamed = Problem(replace(rest.constraints, literals=literals), scores, rest.weights)
    return Reduction(only_variables(renamed, kept), (np.cumsum(kept, dtype=np.int32) - 1)[original])


@kernel
def _originals(problem: Arrays, row_of: Ints) -> Ints:
    """Per variable, the earliest one that has its definition, which is in ``row_of`` if any.

    The distinct definitions are kept in linked lists, by the variable with which they begin.
    """
    count = len(row_of)
    original = np.empty(count, np.int32)
    latest, earlier = np.empty(count, np.int32), np.empty(count, np.int32)
    for variable in range(count):
        original[variable], latest[variable] = variable, -1
        if row_of[variable] < 0:
            continue
        head = original[problem.literals[problem.starts[row_of[variable]]] >> 1]
        other, tries = latest[head], 0
        while other >= 0 and tries < TRIES and original[variable] == variable:
            if _are_alike(problem, original, row_of[variable], row_of[other]):
                original[variable] = other
            other, tries = earlier[other], tries + 1
        if original[variable] == variable:
            earlier[variable], latest[head] = latest[head], variable
    return original


@inlined
def _are_alike(problem: Arrays, original: Ints, row: int, other: int) -> bool:
    start, other_start = problem.starts[row], problem.starts[other]
    length = problem.starts[row + 1] - start
    if length != problem.starts[other + 1] - other_start or problem.low[row] != problem.low[other]:
        return False
    for at in range(length - problem.low[row]):  # the helper itself comes after these
        one, two = problem.literals[start + at], problem.literals[other_start + at]
        if original[one >> 1] != original[two >> 1] or one & 1 != two & 1:
            return False
    return True
