"""Instances that are ready for questions under any potentials.

There are two ways to prepare them: `ground.Ground` holds a network, and `jointie.mln.padded` holds
arrays that share one circuit. The objectives see only this interface.

An array "by atom" has whatever shape the way of preparing gives it. A *group* is what has a total:
an instance or, in learning, a component.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jointie.solvers.arrays import Bools, Floats

if TYPE_CHECKING:
    from jointie.solvers.marginals import Method

FALSE, FREE, TRUE = -1, 0, 1  # the state of an atom; in gold, a free one is unlabelled
States = NDArray[np.int8]

STEP = 1e-5  # of a central difference, whose error is then about 1e-10


class Summing(NamedTuple):
    """How to sum. Without ``totals``, a sampled group's total is NaN, which saves much time."""

    method: Method = "auto"
    samples: int = 1000
    totals: bool = True


class Potentials(NamedTuple):
    """The numbers that a question is asked under."""

    scores: Floats  # by atom, scaled and finite
    weights: Floats | None  # of the soft rules; None leaves every soft rule out
    held: States | None = None  # by atom: a free atom that this fixes still adds its score

    def holding(self, gold: States) -> Potentials:
        return self._replace(held=gold)


@dataclass
class Reading:
    """A total for each group, and its gradient in the potentials."""

    totals: Floats  # -inf where no answer is feasible; the group's gradient then means nothing
    atoms: Floats | Bools  # by atom: its probability, or its value in the best answer
    weights: Floats  # minus the number of groundings that fail, or are expected to
    estimated: Bools | None = None  # by group: it was sampled, or the search has no proof
    tied: Bools | None = None  # by group: another answer scores as much, but for rounding
    mended: bool = False  # of a loss: some gold allowed no feasible answer, and was changed

    def __sub__(self, other: Reading) -> Reading:
        with np.errstate(invalid="ignore"):  # NaN where neither has an answer
            totals = self.totals - other.totals
        atoms = np.subtract(self.atoms, other.atoms, dtype=float)
        flags = [it.estimated for it in (self, other) if it.estimated is not None]
        estimated = np.logical_or.reduce(flags) if flags else None
        return Reading(totals, atoms, self.weights - other.weights, estimated)


class Prepared(ABC):
    """Totals leave out each group's `constant`, which a loss cancels and few callers read."""

    potentials: Potentials  # as the instances and the rules give them

    @property
    @abstractmethod
    def free(self) -> Bools:
        """By atom: whether it is a candidate that no fact fixes."""

    @abstractmethod
    def total(self, by_atom: np.ndarray) -> Floats:
        """The sum over each group's atoms."""

    @abstractmethod
    def spread(self, by_group: np.ndarray) -> np.ndarray:
        """Each atom's group's entry, or an array that broadcasts to that."""

    @abstractmethod
    def constant(self) -> tuple[Floats, Floats]:
        """What the totals lack under `potentials`, and its gradient in the weights."""

    @abstractmethod
    def best(self, potentials: Potentials) -> Reading:
        """The answer with the highest score. Where it is `tied`, the choice may depend on how the
        instances were prepared."""

    @abstractmethod
    def sums(self, potentials: Potentials) -> Reading:
        """The log of the sum of exp(score) over all answers."""

    @abstractmethod
    def reachable(self, gold: States) -> States:
        """The gold, with a `!` key unlabelled if it allows none of the key's candidates."""

    def sums_less_gold(self, potentials: Potentials, gold: States) -> Reading:
        """The sums over all answers, less those over the answers that match the gold.

        A total is inf where none does. An override may fuse the two readings.
        """
        return self.sums(potentials) - self.sums(potentials.holding(gold))

    def covariances(self, potentials: Potentials, direction: Floats) -> Reading:
        """How fast the gradients of exact `sums` change as the scores move in this direction.

        That is also the gradient of the marginals' product with it. The totals mean nothing.
        """
        largest = np.abs(direction).max(initial=0) or 1.0
        step = direction * (STEP / largest)
        ahead = self.sums(potentials._replace(scores=potentials.scores + step))
        change = ahead - self.sums(potentials._replace(scores=potentials.scores - step))
        change.atoms *= largest / (2 * STEP)
        change.weights *= largest / (2 * STEP)
        return change
