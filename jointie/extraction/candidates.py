"""The spans that taggers propose, with or without the advice of rules."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:  # it is compiled, so slow to import
    from jointie.extraction.lattice import Lattice

TINY = 1e-4  # no probability counts as nearer than this to 0 or 1


class Tagged(NamedTuple):
    first: int
    last: int
    kind: int
    rank: int  # of the best tagging that has it, from 1
    probability: float


def logit(probability: float) -> float:
    return math.log((probability + TINY) / (1 - probability + TINY))


def of_best_taggings(lattices: Sequence[Lattice], n_best: int, floor: float) -> list[Tagged]:
    """The spans of each layer's n best taggings, less the unlikely ones of later taggings."""
    ranks: dict[tuple[int, int, int], int] = {}
    for lattice in lattices:
        for first, last, kind, rank in lattice.spans(n_best).tolist():
            ranks[first, last, kind] = min(rank, ranks.get((first, last, kind), rank))
    table = np.array(list(ranks), np.int64).reshape(-1, 3)
    probabilities = np.minimum(1, sum(lattice.probabilities(table) for lattice in lattices))
    return [
        Tagged(*span, rank, probability)
        for (span, rank), probability in zip(ranks.items(), probabilities.tolist(), strict=True)
        if rank == 1 or probability >= floor
    ]


def under_bonuses(
    lattices: Sequence[Lattice], bonuses: np.ndarray, wanted: np.ndarray, floor: float
) -> list[Tagged]:
    """The spans that are likely once each gains its bonus, and the ``wanted`` ones in any case.

    Both arrays are by first token, length less one, and kind. The rank is 1 or 2.
    """
    layers = [Segmentations(lattice, bonuses) for lattice in lattices]
    probabilities = np.minimum(1, sum(layer.probabilities() for layer in layers))
    best = np.zeros(bonuses.shape, bool)
    for layer in layers:
        for first, last, kind in layer.best():
            best[first, last - first - 1, kind] = True
    kept = best | wanted | ((probabilities >= floor) & (probabilities > 0))
    rows = zip(np.argwhere(kept).tolist(), best[kept], probabilities[kept].tolist(), strict=True)
    return [
        Tagged(first, first + extra + 1, kind, 1 if is_best else 2, probability)
        for (first, extra, kind), is_best, probability in rows
    ]


class Segmentations:
    """A lattice in which each span gains a bonus, which makes it a semi-Markov CRF.

    A segment is a span, or one token outside any. Here the latter is kind 0, and the others move up
    by one. ``bonuses`` may have more kinds than the lattice: such a kind is taken to read like the
    known one that fits best, and to be rarer.
    """

    def __init__(self, lattice: Lattice, bonuses: np.ndarray) -> None:
        self.length, longest, kinds = bonuses.shape
        known = _span_scores(lattice, longest)
        count = known.shape[2]
        unknown = (known.max(2, keepdims=True) - math.log(count + 1)).repeat(kinds - count, 2)
        outside = np.full((self.length, longest, 1), -np.inf)
        outside[:, 0, 0] = lattice.emissions[:, 0]
        self.scores = np.dstack([outside, np.dstack([known, unknown]) + bonuses])

        # A transition leads from the last tag of a segment into the kind of the next.
        steps = lattice.transitions[:, [0, *range(1, 2 * count, 2)]]
        steps = np.hstack([steps, steps[:, 1:].mean(1, keepdims=True).repeat(kinds - count, 1)])
        self.steps = np.vstack([steps, np.tile(steps[1:].mean(0), (2 * (kinds - count), 1))])
        self.last_tags = np.tile(np.arange(0, 2 * kinds + 1, 2), (longest, 1))
        self.last_tags[0, 1:] -= 1

    def probabilities(self) -> np.ndarray:
        """In the shape of the bonuses."""
        onward = self._onward(np.logaddexp.reduce)
        ending = np.full((self.length + len(self.last_tags), len(self.steps)), -np.inf)
        arriving = np.zeros((self.length, self.steps.shape[1]))
        for first in range(self.length):
            if first:
                arriving[first] = np.logaddexp.reduce(ending[first][:, None] + self.steps)
            ends = self._ends(first)
            ending[ends] = np.logaddexp(ending[ends], arriving[first] + self.scores[first])
        total = np.logaddexp.reduce(onward[0], axis=None)
        return np.exp(arriving[:, None] + onward - total)[..., 1:]

    def best(self) -> list[tuple[int, int, int]]:
        """The first token, end and kind of each span in the best segmentation."""
        onward, spans = self._onward(np.maximum.reduce), []
        first, step = 0, np.zeros(self.steps.shape[1])
        while first < self.length:
            extra, kind = divmod(int((onward[first] + step).argmax()), len(step))
            if kind:
                spans.append((first, first + extra + 1, kind - 1))
            first, step = first + extra + 1, self.steps[self.last_tags[extra, kind]]
        return spans

    def _onward(self, combine: Callable[..., np.ndarray]) -> np.ndarray:
        """Each segment's score with that of all that follows it: the backward pass."""
        rest = np.zeros((self.length + len(self.last_tags), len(self.steps)))  # by the tag before
        onward = np.empty(self.scores.shape)
        for first in reversed(range(self.length)):
            onward[first] = self.scores[first] + rest[self._ends(first)]
            rest[first] = combine(self.steps + combine(onward[first]), axis=1)
        return onward

    def _ends(self, first: int) -> tuple[np.ndarray, np.ndarray]:
        """The end and the last tag of each segment that starts here."""
        return first + 1 + np.arange(len(self.last_tags))[:, None], self.last_tags


def _span_scores(lattice: Lattice, longest: int) -> np.ndarray:
    """Tag scores and inner transitions, by first token, length less one, and kind."""
    opening, inside = lattice.emissions[:, 1::2], lattice.emissions[:, 2::2]
    length, kinds = opening.shape
    scores = np.full((length, longest, kinds), -np.inf)
    scores[:, 0], step = opening, lattice.transitions[1::2, 2::2].diagonal()
    for extra in range(1, min(longest, length)):
        scores[:-extra, extra] = scores[:-extra, extra - 1] + step + inside[extra:]
        step = lattice.transitions[2::2, 2::2].diagonal()
    return scores
