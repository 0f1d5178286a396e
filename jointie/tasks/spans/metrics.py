"""Exact-match counts, in the terms of Taillé et al. (2020)."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from jointie.extraction.passage import Passage
from jointie.task import Counts

FAMILIES = ("entity", "relation.boundaries", "relation.strict")

Items = set[tuple[Any, ...]]  # the label comes last


def count(
    gold: Passage, predicted: Passage, ignore: Collection[str] = (), symmetric: Collection[str] = ()
) -> dict[str, Counts]:
    """Each family as a whole, and by label as in ``entity[Person]``."""
    ignore, symmetric = {*ignore, *gold.unannotated}, {*symmetric, *gold.symmetric}
    sides = (_items(passage, ignore, symmetric) for passage in (gold, predicted))
    counts = {}
    for family, wanted, found in zip(FAMILIES, *sides, strict=True):
        counts[family] = _matches(wanted, found)
        for label in sorted({item[-1] for item in wanted | found}):
            own = ({item for item in side if item[-1] == label} for side in (wanted, found))
            counts[f"{family}[{label}]"] = _matches(*own)
    return counts


def _items(
    passage: Passage, ignore: Collection[str], symmetric: Collection[str]
) -> tuple[Items, Items, Items]:
    """What each family compares. A symmetric relation is one item, whichever way it points."""
    strict: Items = {
        (*(sorted((head, tail)) if label in symmetric else (head, tail)), label)
        for head, tail, label in passage.links
        if label not in ignore
    }
    boundaries: Items = {(head[:2], tail[:2], label) for head, tail, label in strict}
    return {it[:3] for it in passage.entities if it.label not in ignore}, boundaries, strict


def _matches(wanted: Items, found: Items) -> Counts:
    hits = len(wanted & found)
    return Counts(hits, len(found), hits, len(wanted))
