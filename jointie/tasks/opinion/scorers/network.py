"""The layers above the transformer: what an opinion lacks, its polarity, and its links."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn

from jointie.extraction.network import PairHead, SpanNetwork
from jointie.neural.cuts import Cut
from jointie.neural.words import Encoded
from jointie.tasks.opinion.atoms import LINKS
from jointie.tasks.opinion.scorers.candidates import PAIRS, TAGS, Candidate, Pair, pairs
from jointie.tasks.opinion.scorers.retagging import Retagger
from jointie.tasks.opinion.scorers.settings import EncoderSettings


class Judged(NamedTuple):
    """Logits about a batch's candidates. Each item comes with the number of its sentence."""

    opinions: list[tuple[int, Candidate]]
    absent: Tensor  # [opinion, relation]
    polarity: Tensor  # [opinion, polarity]
    pairs: dict[str, list[tuple[int, Pair]]]
    links: dict[str, Tensor]


class OpinionNetwork(SpanNetwork):
    def __init__(self, settings: EncoderSettings, cut: Cut, polarities: int) -> None:
        super().__init__(settings, cut, TAGS)
        self.about = nn.Linear(settings.width, len(LINKS) + polarities)
        self.relations = nn.ModuleDict({name: PairHead(settings.width, 1) for name in PAIRS})
        if settings.retag:
            self.retagger = Retagger(settings)

    def retag(
        self, words: Tensor, batch: Sequence[Encoded], opinions: Sequence[tuple[int, Candidate]]
    ) -> Tensor:
        """The second tagger's scores for each opinion, which comes with its sentence's number."""
        spans = self.spans(words, [(n, opinion.first, opinion.last) for n, opinion in opinions])
        return self.retagger(words, batch, spans)

    def judge(self, words: Tensor, candidates: Sequence[Sequence[Candidate]]) -> Judged:
        flat = [(n, candidate) for n, found in enumerate(candidates) for candidate in found]
        number = {item: place for place, item in enumerate(flat)}
        spans = self.spans(words, [(n, c.first, c.last) for n, c in flat])
        opinions = [item for item in flat if item[1].kind == "opinion"]
        about = self.about(spans.vectors[[number[item] for item in opinions]])
        judged = Judged(opinions, about[:, : len(LINKS)], about[:, len(LINKS) :], {}, {})
        for name, relation in self.relations.items():
            found = [(n, pair) for n, own in enumerate(candidates) for pair in pairs(own, name)]
            numbers = [(number[n, opinion], number[n, other]) for n, (opinion, other) in found]
            judged.pairs[name], judged.links[name] = found, relation(spans, numbers)[:, 0]
        return judged
