"""The encoder scorer for spans, with classifiers of rare types and of relations."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import permutations
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from jointie.extraction.candidates import Tagged
from jointie.extraction.encoder import NEAR_MISSES, EncoderModel, TaggedBatch
from jointie.extraction.lattice import Lattice
from jointie.extraction.network import Located, PairHead, SpanNetwork, lattices_of, tagging_loss
from jointie.extraction.passage import Passage
from jointie.neural.cuts import Cut
from jointie.neural.words import Encoded
from jointie.tasks.spans.scorers.settings import EncoderSettings
from jointie.tasks.spans.scorers.tagset import Pair, Tagset
from jointie.tasks.spans.scorers.windows import Reading, Window


class EntityNetwork(SpanNetwork):
    def __init__(self, settings: EncoderSettings, cut: Cut, tagset: Tagset) -> None:
        super().__init__(settings, cut, tagset.tags, tagset.layers)
        # Torch has no layer without outputs, so a corpus with no such labels gets one unused.
        self.rare = nn.Linear(settings.width, len(tagset.rare) or 1)
        self.relations = PairHead(settings.width, len(tagset.relations) or 1)

    def rare_logits(self, words: Tensor, located: Sequence[Located]) -> Tensor:
        return self.rare(self.spans(words, located).vectors)

    def link_logits(self, words: Tensor, pairs: Sequence[Iterable[Pair]]) -> Tensor:
        """For each window's pairs in turn, by relation."""
        ends = [((n, *a), (n, *b)) for n, own in enumerate(pairs) for a, b in own]
        located = sorted({span for pair in ends for span in pair})
        number = {span: place for place, span in enumerate(located)}
        return self.relations(self.spans(words, located), [(number[a], number[b]) for a, b in ends])


class SpansEncoder(EncoderModel[Window, Reading]):
    Settings = EncoderSettings

    @cached_property
    def tagset(self) -> Tagset:
        return Tagset(**self.own["tagset"])

    @classmethod
    def trained(
        cls, settings: EncoderSettings, passages: Sequence[Passage], dev: object, seed: int
    ) -> Self:
        tagset, windows = Tagset.learn(settings, passages)
        return cls.fitted(settings, {"tagset": asdict(tagset)}, windows, seed)

    def network(self) -> EntityNetwork:
        return EntityNetwork(self.settings, self.cut, self.tagset)

    def loss(
        self, network: EntityNetwork, sentences: list[Window], encoded: list[Encoded]
    ) -> Tensor:
        tagset, (words, emissions) = self.tagset, network(encoded)
        lattices = lattices_of(emissions, network.transitions, encoded)
        tags = [
            tagset.gold_tags(it) if tagset.is_complete(it) else tagset.partial_tags(it)
            for it in sentences
        ]
        loss = tagging_loss(emissions, network.transitions, lattices, tags)
        if rare := {
            (n, first, last): tagset.rare.index(label)
            for n, window in enumerate(sentences)
            for first, last, label in window.entities
            if label in tagset.rare
        }:
            logits = network.rare_logits(words, list(rare))
            loss += cross_entropy(logits, torch.tensor(list(rare.values())), reduction="sum")
        if tagset.relations:
            loss += self._link_loss(network, words, sentences, lattices)
        return loss / len(sentences)

    def _link_loss(
        self,
        network: EntityNetwork,
        words: Tensor,
        windows: list[Window],
        lattices: list[list[Lattice]],
    ) -> Tensor:
        """Over the pairs of gold entities and near misses, and the relations that are annotated."""
        relations = self.tagset.relations
        pairs, answers, annotated = [], [], []
        for window, own in zip(windows, lattices, strict=True):
            spans = {entity[:2] for entity in window.entities}
            if window.marked == 1:  # else a near miss may be an entity that nobody marked
                spans |= {span[:2] for span in self.tagset.spans(window, own, *NEAR_MISSES)}
            pairs.append(list(permutations(sorted(spans), 2)))
            for pair in pairs[-1]:
                answers.append([name in window.links.get(pair, ()) for name in relations])
                annotated.append([name not in window.unannotated for name in relations])
        logits = network.link_logits(words, pairs)
        wanted, counted = (torch.tensor(it).float().view_as(logits) for it in (answers, annotated))
        return binary_cross_entropy_with_logits(logits, wanted, counted, reduction="sum")

    def interpret(self, sentences: list[Window], batch: TaggedBatch) -> list[Reading]:
        tagset, floor = self.tagset, self.settings.floor
        readings = []
        for n, (window, lattices) in enumerate(zip(sentences, batch.lattices, strict=True)):
            spans = tagset.spans(window, lattices, self.settings.n_best, floor)
            rare = self._rare_logits(batch, n, spans).softmax(1).numpy()
            readings.append(tagset.reading(window, spans, rare, floor))
        pairs = [tagset.pairs(reading.entities, floor) for reading in readings]
        chances = batch.mean(lambda member, words: member.link_logits(words, pairs)).sigmoid()
        by_window = chances.split([len(own) for own in pairs])
        return [
            reading._replace(links=tagset.links(own, its.numpy(), floor))
            for reading, own, its in zip(readings, pairs, by_window, strict=True)
        ]

    def _rare_logits(self, batch: TaggedBatch, window: int, spans: Sequence[Tagged]) -> Tensor:
        located = [(0, *span) for span in self.tagset.of_rare_kind(spans)]
        return batch.mean(lambda it, words: it.rare_logits(words[window : window + 1], located))
