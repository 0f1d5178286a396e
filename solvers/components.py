"""A problem one connected component at a time, and in the form that kernels take."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Bools, Floats, Ints, Offsets, read_only
from jointie.solvers.edits import only_rows
from jointie.solvers.kernels import interpretable, signed, step, unsigned
from jointie.solvers.partition import Components
from jointie.solvers.problem import Constraints, Problem


class Arrays(NamedTuple):
    """A problem as kernels take it. Nothing is copied."""

    starts: Offsets
    literals: Ints
    low: Ints
    high: Ints
    scores: Floats
    weights: Floats


def split(constraints: Constraints) -> Components:
    """Found once for each `Constraints`, whatever the weights."""
    return constraints.components


def arrays(problem: Problem) -> Arrays:
    rows = problem.constraints
    return Arrays(
        read_only(rows.starts, np.int64),
        read_only(rows.literals, np.int32),
        read_only(rows.low, np.int32),
        read_only(rows.high, np.int32),
        read_only(problem.scores, np.float64),
        read_only(problem.weights, np.float64),
    )


def extract(problem: Problem, component: int) -> Problem:
    """One component as a problem of its own, over `Components.variables_of` and `rows_of`."""
    parts = split(problem.constraints)
    if parts.number == 1:
        return problem
    variables, own = parts.variables_of(component), only_rows(problem, parts.rows_of(component))
    literals = own.constraints.literals
    literals = 2 * parts.local[literals >> 1] + (literals & 1)
    constraints = replace(own.constraints, variables=len(variables), literals=literals)
    return Problem(constraints, problem.scores[variables], own.weights)


def objectives(problem: Problem, values: Bools) -> Floats:
    """The assignment's value in each component; ``-inf`` where it breaks a hard row."""
    return _objectives(arrays(problem), split(problem.constraints), read_only(values, np.bool_))


@interpretable
def _objectives(problem: Arrays, parts: Components, values: Bools) -> Floats:
    found = np.empty(len(parts.sizes))
    for component in range(len(found)):
        found[component] = objective(problem, parts, component, values)
    return found


@step
def objective(problem: Arrays, parts: Components, component: int, values: Bools) -> float:
    total = 0.0
    for at in range(parts.variable_starts[component], parts.variable_starts[component + 1]):
        variable = unsigned(parts.variables[unsigned(at)])
        total += problem.scores[variable] if values[variable] else 0.0
    for at in range(parts.row_starts[component], parts.row_starts[component + 1]):
        row = unsigned(parts.rows[unsigned(at)])
        entry, end, true = problem.starts[row], problem.starts[row + 1], 0
        while entry < end:
            literal = unsigned(problem.literals[unsigned(entry)])
            true += signed(values[literal >> 1]) ^ (literal & 1)  # a branch would be mispredicted
            entry += 1
        holds = (problem.low[row] <= true) & (true <= problem.high[row])
        if holds == (problem.weights[row] < 0):
            total -= abs(problem.weights[row])
    return total
