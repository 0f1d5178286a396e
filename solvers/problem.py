"""What every solver is asked, and what it answers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from jointie.solvers.arrays import Bools, Floats, Ints, Offsets

if TYPE_CHECKING:
    from jointie.solvers.partition import Components


@dataclass(frozen=True, eq=False)
class Constraints:
    """Rows of the form ``low <= number of true literals <= high``, in flat arrays.

    Literal ``2 * v`` is variable ``v`` and ``2 * v + 1`` is its negation. A literal counts as often
    as it is listed. A clause is a row whose ``low`` is 1 and whose ``high`` is its length.

    This is the part of a problem that new weights leave alone, so it owns what solvers derive from
    it, such as the components.
    """

    variables: int
    starts: Offsets  # row r is literals[starts[r] : starts[r + 1]]
    literals: Ints
    low: Ints
    high: Ints

    def __post_init__(self) -> None:
        _convert(self, np.int64, "starts")
        _convert(self, np.int32, "literals", "low", "high")

    @classmethod
    def from_rows(cls, variables: int, rows: Sequence[tuple[Sequence[int], int, int]]) -> Self:
        """From ``(literals, low, high)`` for each row."""
        literals = [literal for row in rows for literal in row[0]]
        for literal in literals:
            if not 0 <= literal < 2 * variables:
                raise ValueError(
                    f"expected literals from 0 to {2 * variables - 1}, found {literal}"
                )
        return cls(
            variables,
            np.cumsum([0, *(len(row[0]) for row in rows)], dtype=np.int64),
            np.array(literals, np.int32),
            np.array([row[1] for row in rows], np.int32),
            np.array([row[2] for row in rows], np.int32),
        )

    def __len__(self) -> int:
        return len(self.low)

    @property
    def row_of_literal(self) -> Offsets:
        """Per entry of `literals`."""
        return np.arange(len(self)).repeat(np.diff(self.starts))

    @property
    def first_variables(self) -> Ints:
        """Per row, none of which may be empty."""
        return self.literals[self.starts[:-1]] >> 1

    @cached_property
    def components(self) -> Components:
        from jointie.solvers.partition import partition  # compiled, so slow to import

        return partition(self.variables, self.starts, self.literals)

    def holds(self, values: Bools) -> Bools:
        """Which rows the assignment satisfies."""
        true = np.zeros(len(self.literals) + 1, np.int32)
        true[1:] = values.take(self.literals >> 1) ^ (self.literals & 1)
        before = true.cumsum(out=true).take(self.starts)
        counts = before[1:] - before[:-1]
        return (self.low <= counts) & (counts <= self.high)


@dataclass(frozen=True, eq=False)
class Problem:
    """Maximise the scores of the true variables less the cost of the violated rows.

    A row of weight ``inf`` is hard. One of weight ``w > 0`` costs ``w`` when it fails, and one of
    weight ``w < 0`` costs ``-w`` when it holds. Unrelated problems may share one ``Problem``.
    """

    constraints: Constraints
    scores: Floats  # one per variable
    weights: Floats  # one per row

    def __post_init__(self) -> None:
        """Kernels check nothing, so they would solve a wrong problem or crash."""
        _convert(self, np.float64, "scores", "weights")
        _check("scores", self.scores, self.constraints.variables)
        _check("weights", self.weights, len(self.constraints.low))

    def violated(self, values: Bools) -> Bools:
        """Which rows cost something under the assignment."""
        return np.where(self.constraints.holds(values), self.weights < 0, self.weights > 0)

    def objective(self, values: Bools) -> float:
        """The assignment's value; ``-inf`` if it breaks a hard row."""
        return float(self.scores[values].sum() - np.abs(self.weights[self.violated(values)]).sum())


def _convert(record: object, dtype: type, *fields: str) -> None:
    """Give these fields of a frozen record the one kind of array that kernels take."""
    for field in fields:
        given = getattr(record, field)
        converted: NDArray[Any] = np.ascontiguousarray(given, dtype)
        if converted is not given:
            object.__setattr__(record, field, converted)


def _check(name: str, numbers: Floats, count: int) -> None:
    if numbers.shape != (count,):
        raise ValueError(f"expected {count} {name}, found the shape {numbers.shape}")
    if count and math.isnan(numbers[numbers.argmax()]):  # which finds a NaN quicker than `isnan`
        raise ValueError(f"expected numbers as {name}, found nan")


class Status(IntEnum):
    """Ordered so that the status of several components is the largest of theirs."""

    OPTIMAL = 0
    FEASIBLE = 1
    UNKNOWN = 2
    INFEASIBLE = 3

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(eq=False, slots=True)  # a frozen one takes a fifth of a small solve to make
class Solution:
    """An assignment, with what is known about each connected component of the problem."""

    values: Bools  # per variable
    component: Ints  # per variable
    statuses: NDArray[np.int8]  # per component
    objectives: Floats  # per component; -inf without a feasible assignment
    bounds: Floats  # per component, upper; inf where none is known
    notes: dict[int, str]  # why a component was left unsolved

    @property
    def status(self) -> Status:
        return Status(int(self.statuses.max(initial=0)))

    @property
    def objective(self) -> float:
        return float(self.objectives.sum())

    @property
    def bound(self) -> float:
        return float(self.bounds.sum())

    def copy(self) -> Solution:
        """One that can be changed in place."""
        own = (self.statuses.copy(), self.objectives.copy(), self.bounds.copy(), dict(self.notes))
        return Solution(self.values.copy(), self.component, *own)


@dataclass(frozen=True)
class Options:
    """The settings of one call to a solver."""

    time_limit: float | None = None  # seconds, for the whole problem
    seed: int = 0
    threads: int = 1
