"""Entities and relations with type constraints, as a jointie task."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TextIO

from pydantic import TypeAdapter, ValidationError

from jointie import Baseline, Counts, Highlight, InputError, Instance, Markup, Split, System, Task
from jointie_entities.scorer import RELATIONS, Bayes
from jointie_entities.sentence import Sentence

HERE = Path(__file__).parent


def instance(scores: Any, settings: Any) -> Instance:
    """``bias`` moves every relation's score, which trades precision for recall."""
    moved = {
        name: [(a, b, it + settings["bias"]) for a, b, it in scores[name]] for name in RELATIONS
    }
    return Instance({**scores, **moved})


def pipeline(scores: Any, settings: Any) -> dict[str, list[Any]]:
    """Each classifier's own answer."""
    moved = instance(scores, settings).scores
    true = {name: [(a, b) for a, b, score in moved[name] if score > 0] for name in RELATIONS}
    best = {at: kind for at, kind, _ in sorted(scores["Entity"], key=lambda row: row[2])}
    return {"Entity": list(best.items()), **true}


def matches(gold: set[Any], predicted: set[Any]) -> Counts:
    return Counts(len(gold & predicted), len(predicted), len(gold & predicted), len(gold))


class Entities(Task[Sentence]):
    name = "entities"
    headline = objective = ("entity.f1", "relation.f1")
    sample = HERE / "sample.jsonl"
    sample_note = "synthetic"

    def __init__(self) -> None:
        grid = {"bias": (0, -1, 1, 2)}
        self.scorers = {"bayes": Bayes}
        self.systems = {
            "pipeline": Baseline(pipeline, grid),
            "ilp": System(HERE / "rules.mln", instance, grid),
            "mln": System(HERE / "rules.mln", instance, {**grid, "weight.*": (2, 1, 4)}),
        }

    def splits(self, corpus: Path, options: Any) -> list[Split[Sentence]]:
        if options:
            raise InputError("this task has no options")
        sentences = self.read(corpus)
        return [Split(train=sentences[0::3], dev=sentences[1::3], test=sentences[2::3])]

    def read(self, path: Path) -> list[Sentence]:
        parse = TypeAdapter(Sentence).validate_json
        try:
            return [
                parse(line) for line in path.read_text("utf-8-sig").splitlines() if line.strip()
            ]
        except ValidationError as error:
            raise InputError(f"{path}: {error}") from None

    def write(self, documents: Sequence[Sentence], file: TextIO, like: Path | None = None) -> None:
        file.writelines(json.dumps(asdict(sentence)) + "\n" for sentence in documents)

    def segment(self, text: str) -> list[tuple[int, Sentence]]:
        """A sentence ends at a full stop, and its capitalised words are its mentions."""
        parts = []
        for found in re.finditer(r"[^.\s][^.]*\.?", text):
            mentions = [word.span() for word in re.finditer(r"\b[A-Z]\w+", found[0])]
            parts.append((found.start(), Sentence(str(len(parts)), found[0], mentions)))
        return parts

    def gold(self, document: Sentence, scores: Any) -> dict[str, list[Any]]:
        links = {name: [it[1:] for it in document.relations if it[0] == name] for name in RELATIONS}
        return {"Entity": list(document.types.items()), **links}

    def label(self, document: Sentence, scores: Any, true: Any) -> Sentence:
        relations = [(name, a, b) for name in RELATIONS for a, b in true[name]]
        return replace(document, types=dict(true["Entity"]), relations=relations)

    def count(self, gold: Sentence, predicted: Sentence) -> dict[str, Counts]:
        return {
            "entity": matches(set(gold.types.items()), set(predicted.types.items())),
            "relation": matches(set(gold.relations), set(predicted.relations)),
        }

    def markup(self, document: Sentence) -> Markup:
        mentions = enumerate(document.mentions)
        marks = [Highlight(*span, document.types.get(at, "mention")) for at, span in mentions]
        return Markup(document.text, marks, document.relations)

    def confident(self, document: Sentence, scores: Any, true: Any, probability: Any) -> Markup:
        markup = super().confident(document, scores, true, probability)
        marks = [
            replace(mark, confidence=probability("Entity", (at, mark.label)))
            for at, mark in enumerate(markup.highlights)
        ]
        return replace(markup, highlights=marks)


TASK = Entities()
