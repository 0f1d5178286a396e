"""Features of tokens, spans and the gaps between them, in any language.

``words`` is a sentence in lower case followed by three `EDGE`, so that a look past either end
finds one.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache

Features = list[str]

EDGE = "<edge>"
SIZES = (0, 1, 2, 3, 4, 6, 9, 14, 22)


def size(count: int) -> int:
    return bisect_left(SIZES, count)


@lru_cache(maxsize=1 << 16)
def shape(word: str) -> str:
    """``Xx`` for Austin, and ``d.d`` for 3.14."""
    classes = "".join(
        "X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in word
    )
    return re.sub(r"(.)\1+", r"\1", classes)


def of_token(spelt: str, words: Sequence[str], i: int) -> Features:
    word = words[i]
    return [
        "bias",
        f"w {word}",
        f"shape {shape(spelt)}",
        f"start3 {word[:3]}",
        f"start5 {word[:5]}",
        f"end2 {word[-2:]}",
        f"end3 {word[-3:]}",
        f"w-1 {words[i - 1]}",
        f"w+1 {words[i + 1]}",
        f"w-2 {words[i - 2]}",
        f"w+2 {words[i + 2]}",
        f"w-1,w {words[i - 1]} {word}",
        f"w,w+1 {word} {words[i + 1]}",
    ]


def of_edges(words: Sequence[str], first: int, last: int, role: str) -> Features:
    return [
        f"{role} first {words[first]}",
        f"{role} last {words[last - 1]}",
        f"{role} before {words[first - 1]}",
        f"{role} after {words[last]}",
        f"{role} size {size(last - first)}",
    ]


def of_gap(between: Sequence[str], side: str) -> Features:
    """A short gap as a phrase, and a longer one as a bag of words."""
    features = [f"between {side} {' '.join(between)}"] if len(between) <= 3 else []
    if len(between) <= 12:
        features += [f"over {side} {word}" for word in dict.fromkeys(between)]
    return features
