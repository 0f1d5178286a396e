"""Tables: the atoms of one predicate, and solver rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jointie.mln.grounding import kernels
from jointie.solvers.arrays import Bools, Ints


@cache
def ints(*values: int) -> Ints:
    """A small array for a kernel. It is shared, so never write to it."""
    return np.array(values, np.int32)


def filled(length: int, value: int) -> Ints:
    array = np.empty(length, np.int32)
    array.fill(value)
    return array


def group_rows(rows: Ints) -> tuple[Ints, Ints]:
    """Each row's group of equal rows, and each group's first row."""
    return kernels.groups(rows, ints(*range(rows.shape[1])))


def distinct(tables: Sequence[Ints]) -> Ints:
    """The tables' rows, once each, in order of appearance."""
    rows = np.concatenate(tables)
    return rows.take(group_rows(rows)[1], 0)


@dataclass(eq=False)
class Relation:
    """Every atom that is not false. A row is an instance's number and then constant ids."""

    rows: Ints
    codes: Ints  # `TRUE`, or the literal of the atom's variable
    shared: bool = False  # the rows, filed under instance 0, hold in every instance
    _indexes: dict[tuple[int, ...], tuple[Ints, Ints, Ints]] = field(default_factory=dict)

    @classmethod
    def true(cls, rows: Ints) -> Relation:
        return cls(rows, filled(len(rows), kernels.TRUE))

    def index(self, columns: tuple[int, ...]) -> tuple[Ints, Ints, Ints]:
        if columns not in self._indexes:
            numbers = ints(*columns)
            self._indexes[columns] = (numbers, *kernels.index(self.rows, numbers))
        return self._indexes[columns]

    def has_repeats(self) -> bool:
        chain = self.index(tuple(range(self.rows.shape[1])))[2]  # look-ups need this index anyway
        return bool(np.count_nonzero(chain[:, 0] + 1))

    def codes_of(self, rows: Ints) -> Ints:
        """The code of each of these atoms; `FALSE` for those that are absent."""
        columns, slots, _ = self.index(tuple(range(rows.shape[1])))
        found = kernels.look_up(
            rows, columns, self.rows, self.codes, columns, slots, kernels.NOTHING
        )
        return found[:, -1]


class Rows(NamedTuple):
    """Solver rows on their way into a problem."""

    shapes: Ints  # per row: its binding (a helper's has its variable), length, low and high
    literals: Ints

    @classmethod
    def without_literals(cls, bindings: NDArray[np.integer]) -> Rows:
        shapes = np.zeros((len(bindings), 4), np.int32)
        shapes[:, 0] = bindings
        return cls(shapes, ints())

    @property
    def bindings(self) -> Ints:
        return self.shapes[:, 0]

    @property
    def lengths(self) -> Ints:
        return self.shapes[:, 1]

    @property
    def low(self) -> Ints:
        return self.shapes[:, 2]

    @property
    def high(self) -> Ints:
        return self.shapes[:, 3]

    def where(self, kept: Bools) -> Rows:
        return Rows(self.shapes[kept], self.literals[np.repeat(kept, self.lengths)])
