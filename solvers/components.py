"""The connected components of a problem, which can be solved one at a time."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvers.kernels import kernel, step
from solvers.problem import Bools, Constraints, Floats, Ints, Offsets, Problem


class Components(NamedTuple):
    """Numbered by first variable. Each row without literals is one more, after the others."""

    of_variable: Ints
    of_row: Ints
    variable_starts: Offsets  # component c has variables[variable_starts[c] : ...[c + 1]]
    variables: Ints  # in rising order within a component, as are the rows
    row_starts: Offsets
    rows: Ints
    local: Ints  # each variable's position within its component
    sizes: Offsets  # variables, rows and literals together

    @property
    def number(self) -> int:
        return len(self.sizes)

    @property
    def all(self) -> Ints:
        return np.arange(self.number, dtype=np.int32)

    def variables_of(self, component: int) -> Ints:
        return self.variables[self.variable_starts[component] : self.variable_starts[component + 1]]

    def rows_of(self, component: int) -> Ints:
        return self.rows[self.row_starts[component] : self.row_starts[component + 1]]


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


def find(constraints: Constraints) -> Components:
    starts, literals = _fixed(constraints.starts, np.int64), _fixed(constraints.literals, np.int32)
    return Components(*_find(int(constraints.variables), starts, literals))


def arrays(problem: Problem) -> Arrays:
    rows = problem.constraints
    return Arrays(
        _fixed(rows.starts, np.int64),
        _fixed(rows.literals, np.int32),
        _fixed(rows.low, np.int32),
        _fixed(rows.high, np.int32),
        _fixed(problem.scores, np.float64),
        _fixed(problem.weights, np.float64),
    )


def extract(problem: Problem, component: int) -> Problem:
    """One component as a problem of its own, over `Components.variables_of` and `rows_of`."""
    whole, parts = problem.constraints, split(problem.constraints)
    variables, rows = parts.variables_of(component), parts.rows_of(component)
    lengths = whole.starts[rows + 1] - whole.starts[rows]
    starts = np.concatenate(([0], np.cumsum(lengths)))
    shifts = np.repeat(whole.starts[rows] - starts[:-1], lengths)
    literals = whole.literals[shifts + np.arange(starts[-1])]
    literals = 2 * parts.local[literals >> 1] + (literals & 1)
    constraints = Constraints(len(variables), starts, literals, whole.low[rows], whole.high[rows])
    return Problem(constraints, problem.scores[variables], problem.weights[rows])


def objectives(problem: Problem, values: Bools) -> Floats:
    """The assignment's value in each component; ``-inf`` where it breaks a hard row."""
    return _objectives(arrays(problem), split(problem.constraints), _fixed(values, np.bool_))


@kernel
def _objectives(problem: Arrays, parts: Components, values: Bools) -> Floats:
    found = np.empty(len(parts.sizes))
    for component in range(len(found)):
        found[component] = objective(problem, parts, component, values)
    return found


@step
def objective(problem: Arrays, parts: Components, component: int, values: Bools) -> float:
    total = 0.0
    for at in range(parts.variable_starts[component], parts.variable_starts[component + 1]):
        if values[parts.variables[at]]:
            total += problem.scores[parts.variables[at]]
    for at in range(parts.row_starts[component], parts.row_starts[component + 1]):
        row = parts.rows[at]
        true = 0
        for entry in range(problem.starts[row], problem.starts[row + 1]):
            literal = problem.literals[entry]
            true += values[literal >> 1] ^ (literal & 1)
        if ((problem.low[row] <= true) & (true <= problem.high[row])) == (problem.weights[row] < 0):
            total -= abs(problem.weights[row])
    return total


def _fixed(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    """A read-only view: a kernel is compiled again for each kind of array that it meets."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


@kernel
def _find(variables: int, starts: Offsets, literals: Ints) -> tuple[NDArray[Any], ...]:
    rows = len(starts) - 1
    parent = np.empty(variables, np.int32)
    for variable in range(variables):
        parent[variable] = variable
    for row in range(rows):
        for entry in range(starts[row] + 1, starts[row + 1]):
            one, other = (
                _root(parent, literals[entry - 1] >> 1),
                _root(parent, literals[entry] >> 1),
            )
            parent[max(one, other)] = min(one, other)

    count = 0
    of_variable, of_row = np.empty(variables, np.int32), np.empty(rows, np.int32)
    for variable in range(variables):
        if parent[variable] == variable:
            of_variable[variable] = count
            count += 1
        else:
            of_variable[variable] = of_variable[parent[variable]]
    for row in range(rows):
        if starts[row] == starts[row + 1]:
            of_row[row] = count
            count += 1
        else:
            of_row[row] = of_variable[literals[starts[row]] >> 1]

    variable_starts, row_starts = np.empty(count + 1, np.int64), np.empty(count + 1, np.int64)
    variable_order, row_order = np.empty(variables, np.int32), np.empty(rows, np.int32)
    _group(of_variable, variable_starts, variable_order)
    _group(of_row, row_starts, row_order)
    local, sizes = parent, np.empty(count, np.int64)
    for component in range(count):
        first, last = variable_starts[component], variable_starts[component + 1]
        size = last - first
        for at in range(first, last):
            local[variable_order[at]] = at - first
        for at in range(row_starts[component], row_starts[component + 1]):
            size += 1 + starts[row_order[at] + 1] - starts[row_order[at]]
        sizes[component] = size
    return of_variable, of_row, variable_starts, variable_order, row_starts, row_order, local, sizes


@step
def _root(parent: Ints, variable: int) -> int:
    while parent[variable] != variable:
        parent[variable] = parent[parent[variable]]
        variable = parent[variable]
    return variable


@step
def _group(groups: Ints, starts: Offsets, order: Ints) -> None:
    """A stable counting sort."""
    for group in range(len(starts)):
        starts[group] = 0
    for group in groups:
        starts[group] += 1
    for group in range(1, len(starts)):
        starts[group] += starts[group - 1]
    for item in range(len(groups) - 1, -1, -1):
        starts[groups[item]] -= 1
        order[starts[groups[item]]] = item
