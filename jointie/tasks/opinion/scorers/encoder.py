"""A pretrained transformer that scores spans and links for the same rule files as the CRF."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from torch import Tensor

from jointie.extraction.encoder import EncoderModel, TaggedBatch
from jointie.extraction.network import lattices_of
from jointie.neural.weights import mean
from jointie.neural.words import Encoded
from jointie.task import Scores
from jointie.tasks.opinion.atoms import LINKS
from jointie.tasks.opinion.scorers.candidates import (
    JOIN,
    PAIRS,
    Candidate,
    as_scores,
    from_lattice,
    trainable,
)
from jointie.tasks.opinion.scorers.network import OpinionNetwork
from jointie.tasks.opinion.scorers.retagging import Arguments, joined, link_chance
from jointie.tasks.opinion.scorers.settings import EncoderSettings
from jointie.tasks.opinion.scorers.training import batch_loss
from jointie.tasks.opinion.sentences import Sentence


class OpinionEncoder(EncoderModel[Sentence, Scores]):
    Settings = EncoderSettings

    @property
    def polarities(self) -> list[str]:
        return self.own["polarities"]

    @classmethod
    def trained(
        cls, settings: EncoderSettings, train: Sequence[Sentence], dev: object, seed: int
    ) -> Self:
        sentences = trainable(train)
        polarities = sorted({o.polarity or "" for s in sentences for o in s.opinions})
        return cls.fitted(settings, {"polarities": polarities}, sentences, seed)

    def network(self) -> OpinionNetwork:
        return OpinionNetwork(self.settings, self.cut, len(self.polarities))

    def loss(
        self, network: OpinionNetwork, sentences: list[Sentence], encoded: list[Encoded]
    ) -> Tensor:
        return batch_loss(network, self.settings, self.polarities, sentences, encoded)

    def score(self, sentences: Sequence[Sentence]) -> list[Scores]:
        return self.read(sentences)

    def interpret(self, sentences: list[Sentence], batch: TaggedBatch) -> list[Scores]:
        settings, lattices = self.settings, [only for (only,) in batch.lattices]
        candidates = [from_lattice(x, settings.n_best, settings.floor) for x in lattices]
        if settings.retag:
            arguments = self._arguments(batch, candidates)
            parts = zip(candidates, lattices, arguments, strict=True)
            candidates = [joined(*own, settings.floor) for own in parts]
        read = zip(batch.members, batch.words, strict=True)
        each = [member.judge(words, candidates) for member, words in read]
        judged = each[0]._replace(
            absent=mean(one.absent for one in each),
            polarity=mean(one.polarity for one in each),
            links={name: mean(one.links[name] for one in each) for name in PAIRS},
        )
        links: list[dict[str, Any]] = [{name: [] for name in PAIRS} for _ in candidates]
        absent: list[dict[str, Any]] = [
            {relation.name: [] for relation in LINKS} for _ in candidates
        ]
        polarities: list[list[str]] = [[] for _ in candidates]
        for name, found in judged.pairs.items():
            for (n, pair), chance in zip(found, judged.links[name].sigmoid().tolist(), strict=True):
                if settings.retag and name != JOIN:
                    chance = (chance + link_chance(arguments[n], pair)) / 2
                links[n][name].append((pair, chance))
        answers = judged.absent.sigmoid().tolist(), judged.polarity.argmax(1).tolist()
        for (n, _), chances, sign in zip(judged.opinions, *answers, strict=True):
            polarities[n].append(self.polarities[sign])
            for relation, chance in zip(LINKS, chances, strict=True):
                absent[n][relation.name].append(chance)
        return [
            as_scores(*parts) for parts in zip(candidates, links, absent, polarities, strict=True)
        ]

    def _arguments(self, batch: TaggedBatch, candidates: list[list[Candidate]]) -> list[Arguments]:
        """What the second tagger finds in each sentence."""
        arguments: list[Arguments] = [{} for _ in candidates]
        opinions = [(n, c) for n, own in enumerate(candidates) for c in own if c.kind == "opinion"]
        if not opinions:
            return arguments
        emissions = batch.mean(lambda member, words: member.retag(words, batch.encoded, opinions))
        transitions = mean(member.retagger.transitions for member in self.members)
        lattices = lattices_of(emissions, transitions, [batch.encoded[n] for n, _ in opinions])
        for (n, opinion), (lattice,) in zip(opinions, lattices, strict=True):
            found = from_lattice(lattice, self.settings.n_best, self.settings.floor)
            arguments[n][opinion] = [it for it in found if it.kind != "opinion"]
        return arguments
