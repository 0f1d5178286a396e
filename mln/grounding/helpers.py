"""Variables that are no atoms. Each is a function of earlier variables, and hard rows say so."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jointie.mln.grounding.relation import Rows, filled
from jointie.solvers.arrays import Bools, Ints

BASE = 64  # of the digits in which large terms are added

Numbers = NDArray[np.integer[Any]]


@dataclass(frozen=True, eq=False)
class Helpers:
    """Variables from ``first`` on, which depend on how many literals of a list are true."""

    first: int
    literals: Ints  # list after list
    lengths: Numbers

    @cached_property
    def lists(self) -> Numbers:
        """Per variable, the list that it depends on."""
        return np.arange(len(self.lengths))

    @cached_property
    def variables(self) -> Ints:
        return np.arange(self.first, self.first + len(self.lists), dtype=np.int32)

    def instances(self, by_variable: Ints) -> Ints:
        """Per variable its instance, given those of the earlier variables."""
        return by_variable[self.literals[(self._ends - self.lengths)[self.lists]] >> 1]

    @property
    def size(self) -> int:
        """About how many literals its rows have."""
        return 3 * len(self.literals)

    def values(self, earlier: Bools) -> Bools:
        true = earlier[self.literals >> 1] != (self.literals & 1)
        return self._of_counts(np.add.reduceat(true, self._ends - self.lengths, dtype=np.int64))

    def rows(self) -> list[Rows]:
        raise NotImplementedError

    def _of_counts(self, counts: Numbers) -> Bools:
        raise NotImplementedError

    @cached_property
    def _ends(self) -> Numbers:
        return self.lengths.cumsum()

    def _extended(self, literals: Ints, added: Ints, repeats: Numbers) -> Ints:
        """With a literal for each variable, so many times, at the end of the variable's list."""
        places = self._ends[self.lists].repeat(repeats)
        places += np.arange(len(places))
        extended = filled(len(literals) + len(places), -1)
        extended[places] = added.repeat(repeats)
        extended[extended < 0] = literals
        return extended


@dataclass(frozen=True, eq=False)
class Thresholds(Helpers):
    """One variable for each list, true when at least so many of its literals are."""

    least: Ints

    def rows(self) -> list[Rows]:
        true, too_few = 2 * self.variables, self.lengths - self.least + 1
        return [
            self._unless(true ^ 1, self.literals, self.least),
            self._unless(true, self.literals ^ 1, too_few),
        ]

    def _unless(self, escapes: Ints, literals: Ints, least: Numbers) -> Rows:
        """Per list: at least so many of the literals are true, unless the escape is."""
        lengths = self.lengths + least
        return _rows(self._extended(literals, escapes, least), lengths, least, lengths)

    def _of_counts(self, counts: Numbers) -> Bools:
        return counts >= self.least


@dataclass(frozen=True, eq=False)
class Carries(Helpers):
    """For each list, the bits of ``(true literals + pad) // BASE``, the lowest first."""

    pads: Numbers
    widths: Numbers

    @cached_property
    def lists(self) -> Numbers:
        return np.arange(len(self.widths)).repeat(self.widths)

    @property
    def places(self) -> Numbers:
        """Per variable, which bit it is."""
        return np.arange(self.widths.sum()) - (np.cumsum(self.widths) - self.widths)[self.lists]

    def rows(self) -> list[Rows]:
        """The count and the pad, less `BASE` times the carry, leave one digit."""
        literals = self._extended(self.literals, 2 * self.variables + 1, BASE << self.places)
        full = BASE * ((1 << self.widths) - 1)
        low, lengths = full - self.pads, self.lengths + full
        return [_rows(literals, lengths, low, np.minimum(low + BASE - 1, lengths))]

    def _of_counts(self, counts: Numbers) -> Bools:
        carries = (counts + self.pads) // BASE
        return (carries[self.lists] >> self.places) & 1 == 1


@dataclass(frozen=True, eq=False)
class Falsehoods(Helpers):
    """Variables with empty lists, which are always false. A row that needs one can never hold."""

    owners: Ints  # per variable, its instance

    def instances(self, by_variable: Ints) -> Ints:
        return self.owners

    def values(self, earlier: Bools) -> Bools:
        return np.zeros(len(self.owners), bool)

    def rows(self) -> list[Rows]:
        ones = filled(len(self.owners), 1)
        return [_rows(2 * self.variables + 1, ones, ones, ones)]


def _rows(literals: Ints, lengths: Numbers, low: Numbers, high: Numbers) -> Rows:
    shapes = np.zeros((len(lengths), 4), np.int32)
    shapes[:, 1], shapes[:, 2], shapes[:, 3] = lengths, low, high
    return Rows(shapes, literals)
