"""Emotion-cause pair extraction, as the runner and the commands see it."""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import Any, TextIO

from jointie.mln.errors import InputError
from jointie.mln.instance import Atoms
from jointie.task import Counts, Highlight, Markup, Probability, Scores, Settings, Split, Task
from jointie.tasks.emotion_cause import formats, splits
from jointie.tasks.emotion_cause.document import Document
from jointie.tasks.emotion_cause.scorers import RankCP, TwoStep
from jointie.tasks.emotion_cause.systems import (
    DESCRIPTIONS,
    FOR_NEW_TEXT,
    SYSTEMS,
    atoms_of,
    best_rows,
)
from jointie.tasks.emotion_cause.text import segment


class EmotionCause(Task[Document]):
    name = "emotion-cause"
    scorers = {"rankcp": RankCP, "two-step": TwoStep}  # noqa: RUF012
    systems = SYSTEMS
    descriptions = DESCRIPTIONS
    baselines = ("pipeline", "top-1")
    headline = ("pair.precision", "pair.recall", "pair.f1", "emotion.f1", "cause.f1")
    objective = ("pair.f1",)
    sample = Path(__file__).parent / "sample"
    sample_note = "synthetic"
    training = {"define": FOR_NEW_TEXT}  # noqa: RUF012

    def splits(self, corpus: Path, options: Settings) -> list[Split[Document]]:
        return splits.splits(corpus, options)

    def read(self, path: Path) -> list[Document]:
        return formats.read(path)

    def parse(self, records: Sequence[Any], name: str, predicted: bool = False) -> list[Document]:
        return formats.parse(records, name)

    def write(self, documents: Sequence[Document], file: TextIO, like: Path | None = None) -> None:
        formats.write(documents, file, like)

    def segment(self, text: str) -> list[tuple[int, Document]]:
        return segment(text)

    def gold(self, document: Document, scores: Scores) -> Atoms:
        return atoms_of(document.pairs)

    def label(self, document: Document, scores: Scores, true: Atoms) -> Document:
        pairs = {(int(emotion), int(cause)) for emotion, cause in true.get("Pair", ())}
        return replace(document, pairs=tuple(sorted(pairs)))

    def count(self, gold: Document, predicted: Document) -> dict[str, Counts]:
        """Emotions and causes are the clauses of the pairs, as in the RankCP paper."""
        if len(gold.clauses) != len(predicted.clauses):
            sizes = f"{len(gold.clauses)} clauses, but its prediction has {len(predicted.clauses)}"
            raise InputError(f"document {gold.id} has {sizes}")
        return {
            "pair": _counts(set(gold.pairs), set(predicted.pairs)),
            "emotion": _counts(gold.emotions, predicted.emotions),
            "cause": _counts(gold.causes, predicted.causes),
        }

    def subsets(self, gold: Document) -> Sequence[str]:
        return ("several pairs",) if len(gold.pairs) > 1 else ("one pair",) * len(gold.pairs)

    def statistics(self, gold: Sequence[Document]) -> dict[str, float]:
        pairs, lengths = [len(d.pairs) for d in gold], [len(d.clauses) for d in gold]
        return {
            "with one pair": pairs.count(1),
            "with two pairs": pairs.count(2),
            "with more": sum(count > 2 for count in pairs),
            "mean clauses": fmean(lengths),
            "most clauses": max(lengths),
        }

    def diagnose(
        self, gold: Sequence[Document], scores: Sequence[Scores]
    ) -> list[dict[str, Counts]]:
        """The gold among the best candidates, and `top-1` at the test fold's best epoch."""
        found = [
            {
                f"top_{count}": _counts(set(d.pairs), {(e, c) for e, c, _ in best_rows(s, count)})
                for count in (3, 10)
            }
            for d, s in zip(gold, scores, strict=True)
        ]
        by_document = [
            [_counts(set(d.pairs), {tuple(pair)}) for pair in s.get("best_by_epoch", ())]
            for d, s in zip(gold, scores, strict=True)
        ]
        if epochs := list(zip(*by_document, strict=True)):
            # Each epoch predicts one pair a document, so the most hits make the best F1.
            picked = max(epochs, key=lambda epoch: sum(counts.correct for counts in epoch))
            for entry, counts in zip(found, picked, strict=True):
                entry["test_picked.pair"] = counts
        return found

    def markup(self, document: Document) -> Markup:
        return _markup(document, lambda *_: None)

    def words_of(self, document: Document, constant: str) -> str | None:
        return {str(number): text for number, text in enumerate(document.texts, 1)}.get(constant)

    def confident(
        self, document: Document, scores: Scores, true: Atoms, probability: Probability
    ) -> Markup:
        return _markup(self.label(document, scores, true), probability)


def _counts(gold: Set[Any], predicted: Set[Any]) -> Counts:
    shared = len(gold & predicted)
    return Counts(shared, len(predicted), shared, len(gold))


def _markup(document: Document, probability: Probability) -> Markup:
    parts = [clause.text + clause.after for clause in document.clauses]
    starts = [0, *accumulate(map(len, parts))]
    marked = sorted(
        [(number, "emotion") for number in document.emotions]
        + [(number, "cause") for number in document.causes]
    )
    highlights = [
        Highlight(
            starts[number - 1],
            starts[number - 1] + len(document.clauses[number - 1].text),
            role,
            probability(role.title(), (number,)),
        )
        for number, role in marked
    ]
    index = {key: position for position, key in enumerate(marked)}
    links = [("caused_by", index[e, "emotion"], index[c, "cause"]) for e, c in document.pairs]
    confidences = [probability("Pair", pair) for pair in document.pairs]
    text = "".join(parts).removesuffix(document.clauses[-1].after)
    return Markup(text, highlights, links, confidences)
