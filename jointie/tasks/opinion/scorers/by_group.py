"""Slow analyses of sentences, cached an article at a time so that every fold shares them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from jointie.cache import cached_arrays
from jointie.tasks.opinion.sentences import Sentence

AT_ONCE = 512  # sentences: a miss also computes the next groups, since models want large batches

Analyse = Callable[[list[list[str]]], list[np.ndarray]]


def analysed(
    stage: str, key: Any, sentences: Sequence[Sentence], analyse: Analyse
) -> list[np.ndarray]:
    """One array for each sentence, from the cache or from ``analyse``, which is given words."""
    words = [sentence.words for sentence in sentences]
    ahead: dict[int, np.ndarray] = {}

    def compute(first: int, last: int) -> dict[str, np.ndarray]:
        missing = [number for number in range(first, last) if number not in ahead]
        if missing:
            stop = max(last, missing[0] + AT_ONCE)
            ahead.update(enumerate(analyse(words[missing[0] : stop]), missing[0]))
        arrays = [ahead.pop(number) for number in range(first, last)]
        return {"rows": np.concatenate(arrays), "ends": np.cumsum([len(a) for a in arrays])}

    results: list[np.ndarray] = []
    for _, group in groupby(sentences, key=lambda sentence: sentence.group):
        first, last = len(results), len(results) + len(list(group))
        stored = cached_arrays(stage, [key, words[first:last]], partial(compute, first, last))
        results += np.split(stored["rows"], stored["ends"][:-1])
    return results
