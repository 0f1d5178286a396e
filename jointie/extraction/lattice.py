"""Exact n-best taggings and span marginals of a linear-chain CRF.

Tag 0 is outside any span. A span of kind k is tag 2k + 1 and then any number of tags 2k + 2.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

import numpy as np

from jointie.solvers.kernels import kernel

OUTSIDE = -1  # as a kind: every token of the range is outside any span


def tag_count(kinds: int) -> int:
    return 1 + 2 * kinds


def tags_of(spans: Iterable[tuple[int, int, int]], length: int) -> list[int]:
    """From rows of first token, end and kind. A span that meets an earlier one is left out."""
    tags = [0] * length
    for first, last, kind in spans:
        if not any(tags[first:last]):
            tags[first:last] = [2 * kind + 1] + [2 * kind + 2] * (last - first - 1)
    return tags


@cache
def _well_formed(tags: int) -> tuple[np.ndarray, np.ndarray]:
    """Which tags may start a sentence, and which may follow which, as ``[before, after]``."""
    tag = np.arange(tags)
    may_start = (tag == 0) | (tag % 2 == 1)
    return may_start, may_start | ((tag[:, None] + 1) // 2 == tag // 2)


class Lattice:
    """The distribution over a sentence's well-formed taggings."""

    def __init__(self, emissions: np.ndarray, transitions: np.ndarray) -> None:
        may_start, may_follow = _well_formed(len(transitions))
        self.emissions = np.array(emissions, dtype=np.float64)
        self.emissions[:1, ~may_start] = -np.inf
        self.transitions = np.where(may_follow, transitions.astype(np.float64), -np.inf)
        self._sums = _forward_backward(self.emissions, self.transitions)

    def best(self, n: int) -> np.ndarray:
        """The n most probable taggings, best first; fewer if there are fewer."""
        return _best(self.emissions, self.transitions, n)

    def spans(self, n: int) -> np.ndarray:
        """Rows of first token, end, kind and rank for the distinct spans of the n best taggings."""
        return _distinct_spans(self.best(n))

    def probabilities(self, spans: np.ndarray) -> np.ndarray:
        """For rows that start with first token, end and kind: that exactly this span is tagged."""
        return _probabilities(spans, *self._sums)

    def expected(self) -> tuple[np.ndarray, np.ndarray]:
        """The probability of each token's tags, and the expected count of each transition."""
        steps, gains, forward, backward = self._sums
        return forward * backward, steps * (forward[:-1].T @ (gains * backward)[1:])

    def log_z(self) -> float:
        """The logarithm of the summed weight of all taggings."""
        _, gains, _, _ = self._sums
        return float((self.emissions.max(1) - np.log(gains.max(1))).sum())

    def plus(self, scores: np.ndarray) -> Lattice:
        """With these added to the scores of each token's tags."""
        return Lattice(self.emissions + scores, self.transitions)


@kernel
def _best(emissions: np.ndarray, transitions: np.ndarray, n: int) -> np.ndarray:
    length, tags = emissions.shape
    if length == 0:
        return np.zeros((1, 0), np.int64)
    scores = np.full((tags, n), -np.inf)  # of the best paths that end in each tag, descending
    for tag in range(tags):
        scores[tag, 0] = emissions[0, tag]
    back = np.empty((length + 1, tags, n), np.int32)  # the previous tag * n + its place
    taken = np.empty(tags, np.int64)
    offers = np.empty(tags)
    for token in range(1, length + 1):  # the step after the last token merges all tags into tag 0
        merged = np.full((tags, n), -np.inf)
        for tag in range(tags if token < length else 1):
            for before in range(tags):
                taken[before] = 0
                offers[before] = scores[before, 0]
                if token < length:
                    offers[before] += transitions[before, tag]
            for place in range(n):
                winner = 0
                for before in range(1, tags):
                    if offers[before] > offers[winner]:
                        winner = before
                if offers[winner] == -np.inf:
                    break
                merged[tag, place] = offers[winner]
                back[token, tag, place] = winner * n + taken[winner]
                taken[winner] += 1
                offers[winner] = scores[winner, taken[winner]] if taken[winner] < n else -np.inf
                if token < length:
                    merged[tag, place] += emissions[token, tag]
                    offers[winner] += transitions[winner, tag]
        scores = merged
    found = 0
    while found < n and scores[0, found] > -np.inf:
        found += 1
    paths = np.empty((found, length), np.int64)
    for rank in range(found):
        tag, place = 0, rank
        for token in range(length, 0, -1):
            tag, place = back[token, tag, place] // n, back[token, tag, place] % n
            paths[rank, token - 1] = tag
    return paths


@kernel
def _distinct_spans(paths: np.ndarray) -> np.ndarray:
    count, length = paths.shape
    spans = np.empty((count * length, 4), np.int64)
    found = 0
    for first in range(length):
        same_start = found
        for rank in range(count):
            tag = paths[rank, first]
            if tag % 2 == 0:
                continue
            last = first + 1
            while last < length and paths[rank, last] == tag + 1:
                last += 1
            new = True
            for row in range(same_start, found):
                new = new and not (spans[row, 1] == last and spans[row, 2] == tag // 2)
            if new:
                spans[found, 0], spans[found, 1] = first, last
                spans[found, 2], spans[found, 3] = tag // 2, rank + 1
                found += 1
    return spans[:found]


@kernel
def _forward_backward(
    emissions: np.ndarray, transitions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Rabiner's scaled sums: ``forward * backward`` is a tag's probability, and a path grows by
    ``steps[before, tag] * gains[token, tag]``."""
    length, tags = emissions.shape
    steps, gains = np.empty((tags, tags)), np.empty((length, tags))
    forward, backward = np.zeros((length, tags)), np.ones((length, tags))
    for before in range(tags):
        for tag in range(tags):
            steps[before, tag] = np.exp(transitions[before, tag])
    for token in range(length):
        top, total = emissions[token].max(), 0.0
        for tag in range(tags):
            gains[token, tag] = np.exp(emissions[token, tag] - top)
            arriving = 0.0 if token else 1.0
            for before in range(tags if token else 0):
                arriving += forward[token - 1, before] * steps[before, tag]
            forward[token, tag] = arriving * gains[token, tag]
            total += forward[token, tag]
        for tag in range(tags):
            forward[token, tag] /= total
            gains[token, tag] /= total
    for token in range(length - 1, 0, -1):
        for before in range(tags):
            leaving = 0.0
            for tag in range(tags):
                leaving += steps[before, tag] * gains[token, tag] * backward[token, tag]
            backward[token - 1, before] = leaving
    return steps, gains, forward, backward


@kernel
def _probabilities(
    spans: np.ndarray,
    steps: np.ndarray,
    gains: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
) -> np.ndarray:
    chances, tags = np.empty(len(spans)), len(steps)
    for row in range(len(spans)):
        first, last, kind = spans[row, 0], spans[row, 1], spans[row, 2]
        tag, inside = (0, 0) if kind == OUTSIDE else (2 * kind + 1, 2 * kind + 2)
        chance = forward[first, tag]
        for token in range(first + 1, last):
            chance *= steps[tag, inside] * gains[token, inside]
            tag = inside
        if last < len(gains):
            leaving = 0.0
            for after in range(tags):
                if after != inside or kind == OUTSIDE:
                    leaving += steps[tag, after] * gains[last, after] * backward[last, after]
            chance *= leaving
        chances[row] = chance
    return chances
