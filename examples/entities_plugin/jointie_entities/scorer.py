"""Two naive Bayes classifiers that know nothing of each other: one for types, one for relations."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PositiveFloat

from jointie import Scorer
from jointie_entities.sentence import Sentence

TYPES = ("Person", "Company", "Place")
RELATIONS = ("WorksFor", "LivesIn", "BasedIn")
NONE = "None"


def around(sentence: Sentence, mention: int) -> list[str]:
    start, end = sentence.mentions[mention]
    before = ["^", *sentence.text[:start].split()][-1]
    return [f"name={sentence.text[start:end]}", f"before={before}"]


def between(sentence: Sentence, a: int, b: int) -> list[str]:
    words = sentence.text[sentence.mentions[a][1] : sentence.mentions[b][0]].split()
    return [f"gap={b - a}", f"last={' '.join(words[-3:])}"]


class Bayes(Scorer[Sentence]):
    class Settings(BaseModel):
        smoothing: PositiveFloat = 0.5

    def __init__(self, counts: dict[str, int], smoothing: float) -> None:
        self.counts, self.smoothing = Counter(counts), smoothing

    @classmethod
    def train(
        cls, settings: Any, train: Sequence[Sentence], dev: Sequence[Sentence], seed: int
    ) -> Bayes:
        counts: Counter[str] = Counter()
        for sentence in train:
            examples = [(kind, around(sentence, at)) for at, kind in sentence.types.items()]
            linked = {(a, b): relation for relation, a, b in sentence.relations}
            for pair in combinations(range(len(sentence.mentions)), 2):
                examples.append((linked.get(pair, NONE), between(sentence, *pair)))
            for label, features in examples:
                counts.update([label, *(f"{label} {feature}" for feature in features)])
        return cls(counts, settings.smoothing)

    def _evidence(self, label: str, features: list[str]) -> float:
        seen = self.counts[label] + self.smoothing
        shares = ((self.counts[f"{label} {it}"] + self.smoothing) / seen for it in features)
        return math.log(seen) + sum(map(math.log, shares))

    def _scores(self, sentence: Sentence) -> dict[str, list[list[Any]]]:
        """Log-odds: of each type against the best one, and of each relation against none."""
        scores: dict[str, list[list[Any]]] = {name: [] for name in ("Entity", *RELATIONS)}
        for at in range(len(sentence.mentions)):
            found = {kind: self._evidence(kind, around(sentence, at)) for kind in TYPES}
            scores["Entity"] += [[at, kind, found[kind] - max(found.values())] for kind in TYPES]
        for a, b in combinations(range(len(sentence.mentions)), 2):
            features = between(sentence, a, b)
            for relation in RELATIONS:
                odds = self._evidence(relation, features) - self._evidence(NONE, features)
                scores[relation].append([a, b, odds])
        return scores

    def score(self, documents: Sequence[Sentence]) -> list[dict[str, Any]]:
        return [self._scores(sentence) for sentence in documents]

    def save(self, folder: Path) -> None:
        (folder / "bayes.json").write_text(json.dumps([self.counts, self.smoothing]))

    @classmethod
    def load(cls, folder: Path) -> Bayes:
        return cls(*json.loads((folder / "bayes.json").read_text()))
