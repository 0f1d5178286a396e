"""Before writing: what a format cannot hold is changed or left out, and the user is told."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jointie.extraction.passage import UNTYPED, Entity, Link, Passage
from jointie.mln.notes import Notes
from jointie.tasks.spans.formats import aste, tokenised
from jointie.tasks.spans.formats.reading import GENERIC


class Limit(NamedTuple):
    loss: str  # what becomes of each entity or relation that the format cannot hold
    apply: Callable[[Passage], Passage]


def _without_overlaps(passage: Passage, nesting: bool = False) -> Passage:
    """The longest entities stay, and with ``nesting`` those inside them."""
    kept: list[Entity] = []
    for entity in sorted(passage.entities, key=lambda it: it.start - it.end):
        overlapping = (it for it in kept if it.start < entity.end and entity.start < it.end)
        if all(nesting and it.start <= entity.start and entity.end <= it.end for it in overlapping):
            kept.append(entity)
    return passage.keeping(kept)


def _with_one_word_labels(passage: Passage) -> Passage:
    def word(label: str) -> str:
        return re.sub(r"[\s<>]+", "_", label)

    passage = passage.changed(lambda it: it._replace(label=word(it.label)))
    links = (Link(head, tail, word(label)) for head, tail, label in passage.links)
    return passage.labelled(passage.entities, links, passage.origin)


NO_RELATIONS = Limit("left out a relation", lambda it: it.labelled(it.entities, (), it.origin))
NO_GAPS = Limit(
    "left out a discontinuous entity, or its relation",
    lambda it: it.keeping(entity for entity in it.entities if not entity.gaps),
)
NO_OVERLAPS = Limit("left out the shorter of two entities that overlap", _without_overlaps)
NO_CROSSING = Limit(
    "left out the shorter of two entities that cross", lambda it: _without_overlaps(it, True)
)
TYPED = Limit(
    f"gave the type {GENERIC} to a span without one",
    lambda it: it.changed(lambda one: one._replace(label=GENERIC) if one.label == UNTYPED else one),
)
ONE_WORD = Limit("wrote a label with _ for its spaces", _with_one_word_labels)
FIRST_TYPES = Limit("moved a relation to the first type of its span", tokenised.with_first_types)
TRIPLETS = Limit("left out an entity or a relation that is in no triplet", aste.triplets_only)


def fitted(passage: Passage, limits: Sequence[Limit], format: str, notes: Notes) -> Passage:
    losses = ["left out a label that is not in its text"] * len(passage.unplaced)
    for limit in limits:
        before = {*passage.entities, *passage.links}
        changed = limit.apply(passage)
        if lost := before.difference(changed.entities, changed.links):
            losses += [limit.loss] * len(lost)
            passage = changed
    for loss in losses:
        notes.add(loss, f"document {passage.id}", f"{loss}, as the format {format} demands")
    return passage
