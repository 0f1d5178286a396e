"""Annotations that have only some of a sentence's spans.

Training sums over the taggings that could have given the annotation. A flexible model can still
learn by heart which mentions were marked, and take the rest for plain words. So the taggings must
also hold about as many unmarked spans as were missed. That is posterior regularisation (Ganchev et
al. 2010).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from jointie.extraction.lattice import Lattice, tag_count

NEWTON_STEPS = 12
PRECISION = 1e-3  # of the count of missed spans


class Partial(NamedTuple):
    possible: np.ndarray  # by token and tag: the log-probability of the annotation, given the tag
    missed: float = 0.0  # about how many spans the annotator missed, at least

    @classmethod
    def of(cls, tags: list[int], marked: np.ndarray, missed: float = 0.0) -> Self:
        """``marked`` is the chance that a span of each kind was marked: 1 if the annotation is
        complete for the kind, and 0 if it leaves the kind out."""
        given, possible = np.array(tags), np.zeros((len(tags), tag_count(len(marked))))
        complete = np.flatnonzero(marked == 1)
        with np.errstate(divide="ignore"):
            possible[:, 1::2] = np.log1p(-marked)
        possible[:, 2 * complete + 2] = -np.inf
        possible[1:][given[:-1] > 0, 2::2] = -np.inf  # a marked span goes on no further
        inside = np.flatnonzero(given)
        possible[inside] = -np.inf
        possible[inside, given[inside]] = 0
        return cls(possible, missed)

    @property
    def starts_of_missed(self) -> np.ndarray:
        """By token and tag, whether it starts a span that should have been marked."""
        return np.isfinite(self.possible) & (self.possible < 0)


def posteriors(
    lattices: Sequence[Lattice], annotations: Sequence[Partial], bonus: float = 0.0
) -> tuple[list[Lattice], float]:
    """The lattices once their annotations are known, and the bonus that each missed span has in
    them. It is the least that makes enough such spans, and its search starts from ``bonus``."""
    wanted = sum(it.missed for it in annotations)
    starts = [it.starts_of_missed for it in annotations]
    for steps_left in reversed(range(NEWTON_STEPS)):
        parts = zip(lattices, annotations, starts, strict=True)
        given = [lattice.plus(it.possible + bonus * own) for lattice, it, own in parts]
        if not wanted or not steps_left:
            break
        pairs = zip(given, starts, strict=True)
        chances = np.concatenate([lattice.expected()[0][own] for lattice, own in pairs])
        lacking = wanted - chances.sum()
        if abs(lacking) <= PRECISION * wanted or (lacking < 0 and bonus == 0):
            break
        variance = chances @ (1 - chances)
        bonus = max(0.0, bonus + float(lacking / max(variance, abs(lacking) / 2)))
    return given, bonus
