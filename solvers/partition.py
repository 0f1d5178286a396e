"""Finding the connected components of some rows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jointie.solvers.arrays import Ints, Offsets, read_only
from jointie.solvers.kernels import inlined, interpretable, unsigned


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


def partition(variables: int, starts: Offsets, literals: Ints) -> Components:
    starts, literals = read_only(starts, np.int64), read_only(literals, np.int32)
    return Components(*find_components(int(variables), starts, literals))


@interpretable
def find_components(variables: int, starts: Offsets, literals: Ints) -> tuple[NDArray[Any], ...]:
    """The fields of `Components`."""
    rows = len(starts) - 1
    parent = np.empty(variables, np.int32)  # always a variable that comes no later
    for variable in range(variables):
        parent[variable] = variable
    empty_rows = 0
    for row in range(rows):
        entry, end = starts[row] + 1, starts[row + 1]
        if entry > end:
            empty_rows += 1
            continue
        first = unsigned(literals[unsigned(entry - 1)]) >> 1
        while entry < end:
            _unite(parent, first, unsigned(literals[unsigned(entry)]) >> 1)
            entry += 1

    count = 0
    of_variable, of_row = np.empty(variables, np.int32), np.empty(rows, np.int32)
    for variable in range(variables):
        of_variable[variable] = count  # which stays if it is its own parent, and so a first one
        of_variable[variable] = of_variable[unsigned(parent[variable])]
        count += 1 if parent[variable] == variable else 0
    sizes = np.empty(count + empty_rows, np.int64)
    variable_starts = np.empty(len(sizes) + 1, np.int64)
    row_starts = np.empty(len(sizes) + 1, np.int64)
    for component in range(len(sizes)):
        sizes[component] = variable_starts[component + 1] = row_starts[component + 1] = 0

    # Two stable counting sorts, which count each component in the start of the next.
    local = parent
    for variable in range(variables):
        after = unsigned(of_variable[variable] + 1)
        local[variable] = variable_starts[after]
        variable_starts[after] += 1
    for row in range(rows):
        length = starts[row + 1] - starts[row]
        if length:
            component = of_variable[unsigned(literals[unsigned(starts[row])]) >> 1]
        else:
            component, count = count, count + 1
        of_row[row] = component
        row_starts[unsigned(component + 1)] += 1
        sizes[unsigned(component)] += length
    variable_starts[0] = row_starts[0] = placed = 0
    for component in range(count):
        own = row_starts[component + 1]
        sizes[component] += variable_starts[component + 1] + own
        variable_starts[component + 1] += variable_starts[component]
        row_starts[component + 1], placed = placed, placed + own
    variable_order, row_order = np.empty(variables, np.int32), np.empty(rows, np.int32)
    for variable in range(variables):
        first = variable_starts[unsigned(of_variable[variable])]
        variable_order[unsigned(first + local[variable])] = variable
    for row in range(rows):
        after = unsigned(of_row[row] + 1)
        row_order[unsigned(row_starts[after])] = row
        row_starts[after] += 1
    return of_variable, of_row, variable_starts, variable_order, row_starts, row_order, local, sizes


@inlined
def _unite(parent: Ints, one: int, other: int) -> None:
    """Rem's algorithm: climb from both, hanging the later path under the earlier."""
    one, other = unsigned(one), unsigned(other)
    while parent[one] != parent[other]:
        if parent[one] < parent[other]:
            one, other = other, one
        above, parent[one] = unsigned(parent[one]), parent[other]
        if above == one:
            break
        one = above
