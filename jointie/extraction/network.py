"""The layers above a transformer: a BiLSTM, CRFs, vectors for spans, and a classifier of pairs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from jointie.extraction.features import SIZES, size
from jointie.extraction.lattice import Lattice
from jointie.extraction.partial import Partial, posteriors
from jointie.extraction.scorer import NetworkSettings
from jointie.neural.cuts import Cut
from jointie.neural.words import Encoded, word_states

BINS = len(SIZES) + 1

Located = tuple[int, int, int]  # a span: its sentence in the batch, its first word and its end


class Spans(NamedTuple):
    located: Sequence[Located]
    vectors: Tensor
    sums: Tensor  # running totals over each sentence's words, which give the mean of any stretch


class SpanNetwork(nn.Module):
    """A task adds its own classifiers. There is a CRF for each of ``layers``, and their tag scores
    and transitions lie one after another."""

    def __init__(self, settings: NetworkSettings, cut: Cut, tags: int, layers: int = 1) -> None:
        super().__init__()
        width, features = settings.width, cut.pretrained.config.hidden_size
        self.upper = cut.tuned_layers()
        # A few dimensions of a transformer's states dwarf the others, so each is standardised.
        self.standard = nn.BatchNorm1d(features, affine=False, momentum=0.02)
        self.drop = Dropout(settings.dropout)
        self.project = nn.Linear(features, 2 * width)
        self.forwards = nn.LSTM(2 * width, width, batch_first=True)
        self.backwards = nn.LSTM(2 * width, width, batch_first=True)
        self.emit = nn.Linear(2 * width, layers * tags)
        self.transitions = nn.Parameter(torch.zeros(layers * tags, tags))
        self.edges = nn.Linear(2 * width, 3 * width)  # as first word, last word, and any word
        self.lengths = nn.Embedding(BINS, width)

    def forward(self, batch: Sequence[Encoded]) -> tuple[Tensor, Tensor]:
        """The state and the tag scores of each word."""
        states, real = word_states(self.upper, batch)
        means = states[real]
        if self.training and len(means) == 1:  # statistics need two words
            self.standard.eval()
        projected = self.project(self.drop(self.standard(means)))
        self.standard.train(self.training)
        words = projected.new_zeros(*real.shape, projected.shape[1])
        words[real] = projected

        read = both_ways(self.forwards, self.backwards, words, real.sum(1))
        words = self.drop(read + nn.functional.gelu(words) / 2)
        return words, self.emit(words)

    def spans(self, words: Tensor, located: Sequence[Located]) -> Spans:
        """A vector for each span, from its first word, its last, its mean and its length."""
        row, first, last, length = _columns([(n, a, b - 1, size(b - a)) for n, a, b in located], 4)
        starts, ends, inside = self.edges(words).chunk(3, 2)
        sums = inside.cumsum(1)
        total = sums[row, last] - sums[row, first] + inside[row, first]
        mean = total / (last + 1 - first)[:, None]
        vectors = starts[row, first] + ends[row, last] + mean + self.lengths(length) / 10
        return Spans(located, nn.functional.gelu(vectors), sums)


def both_ways(forwards: nn.LSTM, backwards: nn.LSTM, words: Tensor, lengths: Tensor) -> Tensor:
    """A BiLSTM's states. Reversing each sentence within its padding keeps scores independent of
    the batch, and is several times faster on a CPU than a packed sequence."""
    lengths, place = lengths[:, None], torch.arange(words.shape[1])
    mirrored = torch.where(place < lengths, lengths - 1 - place, place)
    turned = torch.arange(len(words))[:, None], mirrored
    return torch.cat([forwards(words)[0], backwards(words[turned])[0][turned]], 2)


def lattices_of(
    emissions: Tensor, transitions: Tensor, batch: Sequence[Encoded]
) -> list[list[Lattice]]:
    """By sentence and layer."""
    count = transitions.shape[1]
    scores = emissions.detach().unflatten(2, (-1, count)).numpy()
    steps = transitions.detach().unflatten(0, (-1, count)).numpy()
    return [
        [Lattice(row[: item.length, layer], own) for layer, own in enumerate(steps)]
        for row, item in zip(scores, batch, strict=True)
    ]


def tagging_loss(
    emissions: Tensor,
    transitions: Tensor,
    lattices: Sequence[Sequence[Lattice]],
    tags: Sequence[Sequence[list[int] | Partial]],
) -> Tensor:
    """A stand-in with the gradient of the CRFs' negative log-likelihood, which is the expected
    counts less the gold ones. The lattices, by sentence and layer, have done that work."""
    count, layers = transitions.shape[1], len(lattices[0])
    on_tags = np.zeros((*emissions.shape[:2], layers, count), np.float32)
    on_steps = np.zeros((layers, count, count), np.float32)
    for layer in range(layers):
        partial = {}
        for n, (own, wanted) in enumerate(zip(lattices, tags, strict=True)):
            expected, steps = own[layer].expected()
            on_tags[n, : len(expected), layer] = expected
            on_steps[layer] += steps
            if isinstance(gold := wanted[layer], Partial):
                partial[n] = gold
            else:
                on_tags[n, range(len(gold)), layer, gold] -= 1
                np.subtract.at(on_steps[layer], (gold[:-1], gold[1:]), 1)
        given, _ = posteriors([lattices[n][layer] for n in partial], list(partial.values()))
        for n, lattice in zip(partial, given, strict=True):
            expected, steps = lattice.expected()
            on_tags[n, : len(expected), layer] -= expected
            on_steps[layer] -= steps
    return (emissions * torch.from_numpy(on_tags).flatten(2)).sum() + (
        transitions * torch.from_numpy(on_steps).flatten(0, 1)
    ).sum()


class PairHead(nn.Module):
    """Logits for ordered pairs of spans, from both, their distance and the words between them."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.head = nn.Linear(width, 2 * width)
        self.tail = nn.Linear(width, 2 * width)
        self.gaps = nn.Embedding(2 * BINS, width)
        self.between = nn.Linear(width, width)
        self.out = nn.Linear(width, outputs)

    def forward(self, spans: Spans, pairs: Sequence[tuple[int, int]]) -> Tensor:
        """``pairs`` are numbers of spans."""
        rows = [(a, b, *_between(spans.located[a], spans.located[b])) for a, b in pairs]
        head, tail, sentence, start, end, gap = _columns(rows, 6)
        total = spans.sums[sentence, end] - spans.sums[sentence, start]
        between = total / (end - start + 1)[:, None]
        a, b = self.head(spans.vectors)[head].chunk(2, 1)
        c, d = self.tail(spans.vectors)[tail].chunk(2, 1)
        hidden = a + c + b * d + self.between(between) + self.gaps(gap) / 2
        return self.out(nn.functional.gelu(hidden))


class Dropout(nn.Module):
    """The same as `nn.Dropout`, whose Bernoulli draws are slow on a CPU."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        return values * torch.rand_like(values).ge_(self.rate).div_(1 - self.rate)


def _between(head: Located, tail: Located) -> tuple[int, int, int, int]:
    """The sentence, the last word of the left span, the word before the right one, and the gap's
    size with its direction. Spans that overlap have nothing between them."""
    (sentence, _, start), (_, end, _) = sorted((head, tail))
    direction = BINS if tail < head else 0
    return sentence, start - 1, max(start, end) - 1, size(end - start) + direction


def _columns(rows: Sequence[tuple[int, ...]], count: int) -> Tensor:
    return torch.from_numpy(np.array(rows, np.int64).reshape(-1, count).T)
