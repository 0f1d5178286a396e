"""Trained models: the reader and the networks together, from documents to scores and to disk."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from jointie.extraction.scorer import save, saved
from jointie.neural.hardware import device, seeded
from jointie.neural.weights import mean, read_weights, write_weights
from jointie.task import Scores
from jointie.tasks.emotion_cause.document import Document
from jointie.tasks.emotion_cause.lexicon import Lexicon
from jointie.tasks.emotion_cause.neural import bert
from jointie.tasks.emotion_cause.neural.examples import (
    CAUSE,
    EMOTION,
    Example,
    ExampleBatch,
    Reader,
)
from jointie.tasks.emotion_cause.neural.logits import Logits, predict
from jointie.tasks.emotion_cause.neural.rankcp import RankCPNetwork
from jointie.tasks.emotion_cause.neural.two_step import ClauseFinder, PairFilter
from jointie.tasks.emotion_cause.neural.vocabulary import Vocabulary
from jointie.tasks.emotion_cause.settings import CommonSettings, RankCPSettings, TwoStepSettings

DOCUMENTS_AT_ONCE = 512  # bounds the memory that scoring takes
WEIGHTS = "weights.safetensors"
TABLE = "word_vectors"  # stored among the weights


class PairModel(nn.Module, ABC):
    Settings: ClassVar[type[CommonSettings]]

    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self.reader = reader
        self.settings: Any = reader.settings

    @classmethod
    def trained(
        cls, settings: Any, train: Sequence[Document], dev: Sequence[Document], seed: int
    ) -> PairModel:
        reader = Reader.build(settings, train)
        examples = reader.examples(train, training=True), reader.examples(dev)
        with seeded(seed):
            model = cls(reader)
            model.fit(*examples)
        return model.eval()

    def score(self, documents: Sequence[Document]) -> list[Scores]:
        starts = range(0, len(documents), DOCUMENTS_AT_ONCE)
        parts = (documents[start : start + DOCUMENTS_AT_ONCE] for start in starts)
        return [scores for part in parts for scores in self.score_all(self.reader.examples(part))]

    def save(self, folder: Path) -> None:
        reader, vocabulary, weights = self.reader, self.reader.vocabulary, self.state_dict()
        description = {
            "lexicon": {part.name: getattr(reader.lexicon, part.name) for part in fields(Lexicon)},
            "features": reader.features,
            "whole": reader.cut and reader.cut.whole,
            "encoder": reader.cut and reader.cut.pretrained.fingerprint,
            "words": vocabulary and vocabulary.words,
            "tokenizer": vocabulary and vocabulary.tokenizer,
        }
        save(folder, self.settings, description)
        if vocabulary and vocabulary.table is not None:
            weights[TABLE] = vocabulary.table
        write_weights(weights, folder / WEIGHTS)

    @classmethod
    def load(cls, folder: Path) -> PairModel:
        with saved(folder) as parts:
            settings, words = cls.Settings.model_validate(parts["settings"]), parts["words"]
            weights = read_weights(folder / WEIGHTS)
            reader = Reader(
                settings,
                Lexicon(**{name: Counter(counts) for name, counts in parts["lexicon"].items()}),
                Vocabulary(words, weights.pop(TABLE, None), parts["tokenizer"]) if words else None,
                None if words else bert.cut_of(settings, parts["whole"], parts["encoder"]),
                parts["features"],
            )
            model = cls(reader)
            model.load_state_dict(weights)
        return model.to(device()).eval()

    @abstractmethod
    def fit(self, train: list[Example], dev: list[Example]) -> None: ...

    @abstractmethod
    def score_all(self, examples: list[Example]) -> list[Scores]: ...


class RankCPModel(PairModel):
    Settings = RankCPSettings

    def __init__(self, reader: Reader) -> None:
        super().__init__(reader)
        settings = self.settings
        self.members = nn.ModuleList(
            RankCPNetwork(settings, reader) for _ in range(settings.members)
        )
        kept = settings.epochs if settings.keep_epochs else 0
        self.epochs = nn.ModuleList(copy.deepcopy(self.members) for _ in range(kept))

    def fit(self, train: list[Example], dev: list[Example]) -> None:
        from jointie.tasks.emotion_cause.neural.training import fit  # Lightning is slow to import

        train, dev = self._candidates(train), self._candidates(dev)
        for number, member in enumerate(self.members):
            history = fit(member, train, dev, _pair_quality, self.settings, bool(self.epochs))
            for kept, weights in zip(self.epochs, history, strict=True):
                kept[number].to(next(member.parameters()).device).load_state_dict(weights)

    def score_all(self, examples: list[Example]) -> list[Scores]:
        examples = self._candidates(examples)
        found = list(map(_scores, examples, _averaged(self.members, examples)))
        for members in self.epochs:
            for scores, logits in zip(found, _averaged(members, examples), strict=True):
                best = scores["pairs"][int(logits.pairs.argmax())]
                scores.setdefault("best_by_epoch", []).append(best[:2])
        return found

    @torch.no_grad()
    def attention(self, document: Document) -> list[np.ndarray]:
        """Each graph layer's weights in the first member: attending clause by attended clause."""
        _, steps = self.members[0].attend(ExampleBatch(self.reader.examples([document])))
        return [step.weights[0].cpu().numpy() for step in steps]

    def _candidates(self, examples: list[Example]) -> list[Example]:
        return [example.within(self.settings.window) for example in examples]


class TwoStepModel(PairModel):
    Settings = TwoStepSettings

    def __init__(self, reader: Reader) -> None:
        super().__init__(reader)
        self.finder = ClauseFinder(self.settings, reader)
        self.filter = PairFilter(reader)

    def fit(self, train: list[Example], dev: list[Example]) -> None:
        from jointie.tasks.emotion_cause.neural.training import fit

        fit(self.finder, train, dev, _clause_quality, self.settings)
        train = [example for example in self._candidates(train)[0] if len(example.pairs)]
        if train:
            settings = self.settings.model_copy(update={"epochs": self.settings.filter_epochs})
            fit(self.filter, train, self._candidates(dev)[0], _pair_quality, settings)

    def score_all(self, examples: list[Example]) -> list[Scores]:
        examples, clauses = self._candidates(examples)
        pairs = [logits.pairs for logits in predict(self.filter, examples)]
        return list(map(_scores, examples, map(Logits, clauses, pairs)))

    def _candidates(self, examples: list[Example]) -> tuple[list[Example], list[Tensor]]:
        """Every predicted emotion with every predicted cause, and the logits that say so."""
        clauses = [logits.clauses for logits in predict(self.finder, examples)]
        return [
            example.among((logits[:, EMOTION, None] > 0) & (logits[:, CAUSE] > 0))
            for example, logits in zip(examples, clauses, strict=True)
        ], clauses


def _averaged(members: nn.ModuleList, examples: list[Example]) -> list[Logits]:
    by_example = zip(*(predict(member, examples) for member in members), strict=True)
    return [Logits(*map(mean, zip(*opinions, strict=True))) for opinions in by_example]


def _scores(example: Example, logits: Logits) -> Scores:
    def listed(values: Tensor) -> list[float]:
        return values.double().round(decimals=3).tolist()

    pairs = zip((example.pairs + 1).tolist(), listed(logits.pairs), strict=True)
    return {
        "emotion": listed(logits.clauses[:, EMOTION]),
        "cause": listed(logits.clauses[:, CAUSE]),
        "keyword": listed(example.keywords),
        "pairs": [[*pair, logit] for pair, logit in pairs],
    }


def _pair_quality(examples: Sequence[Example], logits: Sequence[Logits]) -> float:
    labels = torch.cat([example.labels for example in examples])
    return average_precision(torch.cat([part.pairs for part in logits]), labels)


def _clause_quality(examples: Sequence[Example], logits: Sequence[Logits]) -> float:
    roles = torch.cat([example.roles for example in examples])
    clauses = torch.cat([part.clauses for part in logits])
    return sum(map(average_precision, clauses.T, roles.T)) / 2


def average_precision(scores: Tensor, labels: Tensor) -> float:
    """Steadier than F1 at one threshold, and meaningful however many pairs a document has."""
    hits = labels[scores.argsort(descending=True, stable=True)]
    precisions = hits.cumsum(0) / torch.arange(1, len(hits) + 1)
    return float((precisions * hits).sum() / hits.sum().clamp(min=1))
