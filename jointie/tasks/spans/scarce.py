"""For experiments: taking labels away from a corpus that has them all."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from jointie.extraction.passage import Passage
from jointie.mln.errors import InputError
from jointie.task import Split
from jointie.validation import Strict


class Options(Strict):
    """The test documents keep their labels. The last two options also drop all relations."""

    draws: int = Field(1, ge=1, le=100)  # each is a fold
    labels: int | None = Field(None, ge=1)  # documents to train on, with none for development
    one_type_each: bool = False  # the documents are dealt into a corpus for each type
    keep_mentions: float | None = Field(None, gt=0, le=1)  # the chance that one stays marked


def simulated(split: Split[Passage], options: Options, whole: bool) -> list[Split[Passage]]:
    """With ``whole``, documents that lose types do not say so."""
    if not (options.labels or options.one_type_each or options.keep_mentions):
        return [split]
    if options.labels and options.labels > len(split.train):
        raise InputError(f"'labels' is {options.labels}, but there are only {len(split.train)}")
    types = sorted({entity.label for passage in split.train for entity in passage.entities})
    splits = []
    for draw in range(1, options.draws + 1):
        chance, train, dev = random.Random(draw), list(split.train), list(split.dev)
        if options.labels:  # a larger draw holds the smaller ones
            train, dev = _shuffled(train, chance)[: options.labels], []
        if options.one_type_each:
            train, dev = (_one_type_each(it, types, whole, chance) for it in (train, dev))
        if share := options.keep_mentions:
            train, dev = [_some_mentions(it, share, chance) for it in train], []
        splits.append(Split(train, dev, split.test, draw))
    return splits


def _shuffled(passages: Sequence[Passage], chance: random.Random) -> list[Passage]:
    """Python promises the same numbers from `random` in every version, but not from `shuffle`."""
    return sorted(passages, key=lambda _: chance.random())


def _one_type_each(
    passages: Sequence[Passage], types: Sequence[str], whole: bool, chance: random.Random
) -> list[Passage]:
    dealt = []
    for number, passage in enumerate(_shuffled(passages, chance)):
        kept = types[number % len(types)]
        others = () if whole else tuple(label for label in types if label != kept)
        entities = [entity for entity in passage.entities if entity.label == kept]
        dealt.append(replace(passage.labelled(entities), unannotated=others))
    return dealt


def _some_mentions(passage: Passage, share: float, chance: random.Random) -> Passage:
    return passage.labelled([it for it in passage.entities if chance.random() < share])
