"""Counts of entities and relations, in the terms of Taillé et al. (2020)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from itertools import product
from typing import Any
from unicodedata import category

from jointie.evaluation.atoms import means_none
from jointie.extraction.passage import UNTYPED, Entity, Passage, Unplaced
from jointie.task import Counts

FAMILIES = ("entity", "relation.boundaries", "relation.strict")
OVERLAP = {"entity.overlap": "entity", "relation.overlap": "relation.strict"}  # with their items

Item = tuple[Any, ...]  # an entity, the two ends of a relation, or an `Unplaced`


def count(
    gold: Passage,
    predicted: Passage,
    ignore: Collection[str] = (),
    symmetric: Collection[str] = (),
    overlap: bool = False,
) -> dict[str, Counts]:
    """Each family as a whole, and by label as in ``entity[Person]``. Without ``ignore``, labels
    that mean "none" are not counted."""
    ignore = ignore or {*filter(means_none, gold.labels | predicted.labels)}
    ignore, symmetric = {*ignore, *gold.unannotated, UNTYPED}, {*symmetric, *gold.symmetric}
    if gold.tokenised and predicted.tokens != gold.tokens:
        predicted = predicted.spaced_like(gold).changed(partial(_on_whole_tokens, gold))
    wanted, found = _items(gold, symmetric), _items(predicted.spaced_like(gold), symmetric)
    counts = {}
    for family in (*FAMILIES, *OVERLAP) if overlap else FAMILIES:
        ours, theirs = (side[OVERLAP.get(family, family)] for side in (wanted, found))
        by_label = {}
        for label in sorted((ours.keys() | theirs.keys()) - ignore):
            if family in OVERLAP:
                hits = _overlapping(list(ours[label]), list(theirs[label]), label in symmetric)
            else:
                hits = sum(not isinstance(it, Unplaced) for it in ours[label] & theirs[label])
            by_label[f"{family}[{label}]"] = Counts(
                hits, len(theirs[label]), hits, len(ours[label])
            )
        counts[family] = Counts(*(sum(it[at] for it in by_label.values()) for at in range(4)))
        counts |= by_label
    return counts


def _on_whole_tokens(gold: Passage, entity: Entity) -> Entity:
    """With the punctuation of the tokens that it ends in. Gold that has the token "Idaho." cannot
    mark "Idaho", so a prediction on the raw text is not held to that."""
    first, last = gold.token_range(entity)
    start, end = gold.characters(first, last) if first < last else entity[:2]
    rest = gold.text[start : entity.start] + gold.text[entity.end : end]
    is_punctuation = all(category(it).startswith("P") for it in rest)
    return entity._replace(start=start, end=end) if is_punctuation else entity


def _items(passage: Passage, symmetric: Collection[str]) -> dict[str, dict[str, set[Item]]]:
    """What each family compares, by label. A symmetric relation is one item, either way round."""
    entities, boundaries, strict = (defaultdict[str, set[Item]](set) for _ in FAMILIES)
    for entity in passage.entities:
        entities[entity.label].add((entity,))
    for head, tail, label in passage.links:
        order = sorted if label in symmetric else tuple
        strict[label].add(tuple(order((head, tail))))
        boundaries[label].add(tuple(order((head.pieces, tail.pieces))))
    for unplaced in passage.unplaced:
        for family in [entities] if unplaced.kind == "entity" else [boundaries, strict]:
            family[unplaced.label].add(unplaced)
    return dict(zip(FAMILIES, (entities, boundaries, strict), strict=True))


def _overlapping(wanted: Sequence[Item], found: Sequence[Item], symmetric: bool) -> int:
    """The most pairs of a gold and a predicted item whose entities overlap, each item in one."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    def match(ours: Item, theirs: Item) -> bool:
        if isinstance(ours, Unplaced) or isinstance(theirs, Unplaced):
            return False
        turned = symmetric and all(map(_overlap, ours, theirs[::-1]))
        return turned or all(map(_overlap, ours, theirs))

    if not wanted or not found:
        return 0
    pairs = csr_array([[match(ours, theirs) for theirs in found] for ours in wanted])
    return int((maximum_bipartite_matching(pairs) >= 0).sum())


def _overlap(one: Entity, other: Entity) -> bool:
    pieces = product(one.pieces, other.pieces)
    return one.label == other.label and any(a < d and c < b for (a, b), (c, d) in pieces)
