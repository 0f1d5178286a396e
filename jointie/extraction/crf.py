"""The scorer without torch: CRFs tag spans, and logistic regressions judge them and their pairs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from jointie.extraction.features import Features
from jointie.extraction.lattice import Lattice
from jointie.extraction.linear import Classifier, Tagger
from jointie.extraction.scorer import CrfSettings, save, saved


@dataclass
class CrfModel:
    """A task gives the features and the classifiers' examples, and reads what they say."""

    Settings: ClassVar[type[CrfSettings]]

    settings: Any
    own: dict[str, Any]  # what else the task has learned, as JSON
    taggers: list[Tagger]  # one for each layer of nested spans
    classifiers: dict[str, Classifier]

    def lattices(self, sentences: Sequence[list[Features]]) -> list[tuple[Lattice, ...]]:
        """By sentence and layer."""
        return list(zip(*(tagger.lattices(sentences) for tagger in self.taggers), strict=True))

    def save(self, folder: Path) -> None:
        parts = {
            "taggers": [tagger.json() for tagger in self.taggers],
            "classifiers": {name: model.json() for name, model in self.classifiers.items()},
        }
        save(folder, self.settings, self.own | parts)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with saved(folder) as parts:
            settings = cls.Settings(**parts.pop("settings"))
            taggers = [Tagger(**tagger) for tagger in parts.pop("taggers")]
            classifiers = {name: Classifier(**it) for name, it in parts.pop("classifiers").items()}
            return cls(settings, parts, taggers, classifiers)
