"""The two-step baselines (Xia and Ding 2019): find the clauses, then filter their combinations."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from jointie.tasks.emotion_cause.neural.encoders import ClauseEncoder
from jointie.tasks.emotion_cause.neural.examples import CAUSE, EMOTION, Batch, Reader
from jointie.tasks.emotion_cause.neural.logits import Logits
from jointie.tasks.emotion_cause.neural.lstm import BiLSTM
from jointie.tasks.emotion_cause.neural.rankcp import POSITION_WIDTH
from jointie.tasks.emotion_cause.settings import TwoStepSettings

FARTHEST = 75  # longer offsets share its vector


class Tower(nn.Module):
    """One logit for each clause. A tower that listens also reads the other's probabilities."""

    def __init__(self, reader: Reader, listens: bool) -> None:
        super().__init__()
        width = reader.settings.width
        self.encoder = ClauseEncoder(reader)
        self.lstm = BiLSTM(width + 2 * listens, width)
        self.out = nn.Linear(width, 1)
        nn.init.constant_(self.out.bias, -2.0)

    def forward(self, batch: Batch, heard: Tensor | None = None) -> Tensor:
        vectors = self.encoder(batch)
        if heard is not None:
            vectors = torch.cat([vectors, heard.sigmoid(), (-heard).sigmoid()], 1)
        return self.out(self.lstm(vectors, batch.sizes))


class ClauseFinder(nn.Module):
    def __init__(self, settings: TwoStepSettings, reader: Reader) -> None:
        super().__init__()
        self.interaction = settings.interaction
        self.first = Tower(reader, listens=False)
        self.second = Tower(reader, listens=self.interaction != "indep")

    def forward(self, batch: Batch) -> Logits:
        first = self.first(batch)
        second = self.second(batch, None if self.interaction == "indep" else first)
        columns = [second, first] if self.interaction == "inter-ce" else [first, second]
        return Logits(torch.cat(columns, 1), first.new_zeros(len(batch.pairs)))

    def loss(self, batch: Batch) -> Tensor:
        logits, roles = self(batch).clauses, batch.joined("roles")
        return binary_cross_entropy_with_logits(logits, roles, reduction="sum") / len(batch.sizes)


class PairFilter(nn.Module):
    """A logistic regression on two clause vectors and a frozen random vector for their offset."""

    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self.encoder = ClauseEncoder(reader)
        self.register_buffer("offsets", 0.1 * torch.randn(2 * FARTHEST + 1, POSITION_WIDTH))
        self.out = nn.Linear(2 * reader.settings.width + POSITION_WIDTH, 1)

    def forward(self, batch: Batch) -> Logits:
        vectors, emotions, causes = self.encoder(batch), *batch.pairs.T[[EMOTION, CAUSE]]
        offsets = self.offsets[(causes - emotions).clamp(-FARTHEST, FARTHEST) + FARTHEST]
        features = torch.cat([vectors[emotions], vectors[causes], offsets], 1)
        return Logits(vectors.new_zeros(len(vectors), 2), self.out(features)[:, 0])

    def loss(self, batch: Batch) -> Tensor:
        return binary_cross_entropy_with_logits(self(batch).pairs, batch.joined("labels"))
