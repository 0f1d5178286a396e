"""A second tagger, which reads a sentence once for each opinion and tags that opinion's arguments.

The first tagger marks all of a sentence's spans at once. It does not know whose target it is
drawing, and it cannot let a target contain another opinion.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from jointie.extraction.features import SIZES
from jointie.extraction.lattice import Lattice
from jointie.extraction.network import BINS, Dropout, Spans, both_ways
from jointie.neural.words import Encoded
from jointie.tasks.opinion.scorers.candidates import TAGS, Candidate, Pair, proposed
from jointie.tasks.opinion.scorers.settings import EncoderSettings

Arguments = dict[Candidate, list[Candidate]]  # of each opinion, with probabilities given that one


class Retagger(nn.Module):
    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__()
        width = settings.width
        self.word = nn.Linear(2 * width, width)
        self.given = nn.Linear(width, 2 * width)
        self.places = nn.Embedding(2 * BINS, width)  # a word's distance and side from the opinion
        self.forwards = nn.LSTM(width, width, batch_first=True)
        self.backwards = nn.LSTM(width, width, batch_first=True)
        self.drop = Dropout(settings.dropout)
        self.emit = nn.Linear(2 * width, TAGS)
        self.transitions = nn.Parameter(torch.zeros(TAGS, TAGS))

    def forward(self, words: Tensor, batch: Sequence[Encoded], opinions: Spans) -> Tensor:
        """Tag scores [opinion, word, tag]."""
        sentence, first, end = torch.tensor(opinions.located).T
        place = torch.arange(words.shape[1])
        before, after = first[:, None] - place, place + 1 - end[:, None]
        distance = torch.bucketize(torch.maximum(before, after), torch.tensor(SIZES))
        shift, scale = self.given(opinions.vectors)[:, None].chunk(2, 2)
        inputs = self.word(words)[sentence] * (1 + scale) + shift
        inputs = inputs + self.places(distance + torch.where(before > 0, BINS, 0)) / 2
        lengths = torch.tensor([item.length for item in batch])[sentence]
        return self.emit(self.drop(both_ways(self.forwards, self.backwards, inputs, lengths)))


def joined(
    candidates: list[Candidate], lattice: Lattice, arguments: Arguments, floor: float
) -> list[Candidate]:
    """The spans of both taggers. An argument's probability is the mean of what the two give it."""
    chances: dict[tuple[int, int, str], float] = defaultdict(float)
    ranks = defaultdict(list)
    for opinion, found in arguments.items():
        for argument in found:
            chances[argument.span] += opinion.probability * argument.probability
            ranks[argument.span].append(max(opinion.rank, argument.rank))
    known = {candidate.span for candidate in candidates}
    new = [(span[:2], span[2]) for span, p in chances.items() if p >= floor and span not in known]
    # Rank 1 stays with the first tagger's best tagging, whose spans never overlap.
    added = [c._replace(rank=max(2, min(ranks[c.span]))) for c in proposed(lattice, new, 2)]

    def averaged(candidate: Candidate) -> Candidate:
        second = min(1.0, chances[candidate.span])  # several opinions may share an argument
        return candidate._replace(probability=(candidate.probability + second) / 2)

    return [c if c.kind == "opinion" else averaged(c) for c in candidates + added]


def link_chance(arguments: Arguments, pair: Pair) -> float:
    """That the second tagger gives this opinion exactly this argument."""
    opinion, other = pair
    return next((it.probability for it in arguments[opinion] if it.span == other.span), 0.0)
