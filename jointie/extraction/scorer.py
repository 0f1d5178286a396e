"""A scorer's settings and its file. Its model, and the libraries behind it, load on first use."""

from __future__ import annotations

import importlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field

from jointie.hashing import encoder_fingerprint
from jointie.mln.errors import InputError, Place
from jointie.mln.files import read_json
from jointie.neural import needing_extra
from jointie.task import D, Scorer, Scores

FORMAT = 2  # of a saved scorer
FILE = "scorer.json"
AT_ONCE = 2_000  # documents scored together, which bounds the memory for their features


class ScorerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    def fingerprints(self) -> dict[str, Any]:
        """What identifies each pretrained model that the settings name, for the cache."""
        return {}


class CandidateSettings(ScorerSettings):
    n_best: int = Field(30, ge=1, le=1000)  # taggings whose spans are candidates
    floor: float = Field(0.01, ge=0, le=1)  # less probable spans are left out, unless in the best


class CrfSettings(CandidateSettings):
    c1: float = Field(0.02, ge=0)  # the CRF's L1 and L2 penalties
    c2: float = Field(0.1, ge=0)
    iterations: int = Field(60, ge=1)
    link_c: float = Field(0.3, gt=0)  # the inverse of the pair classifiers' L2 penalty


class NetworkSettings(CandidateSettings):
    model: str = "FacebookAI/roberta-base"  # a Hugging Face encoder
    frozen: int = Field(8, ge=0)  # the lowest layers, whose output is cached
    tuned: int = Field(0, ge=0)  # the layers above those, which are fine-tuned; the rest is unused
    width: int = Field(128, ge=1)
    dropout: float = Field(0.3, ge=0, lt=1)
    epochs: int = Field(10, ge=1)
    batch_size: int = Field(16, ge=1)
    learning_rate: float = Field(2e-3, gt=0)
    tuning_rate: float = Field(1e-4, gt=0)  # the learning rate of the fine-tuned layers
    members: int = Field(1, ge=1, le=100)  # networks, trained one by one, whose logits are averaged

    def fingerprints(self) -> dict[str, Any]:
        return {"model": encoder_fingerprint(self.model)}


class LazyScorer(Scorer[D]):
    """``home`` names the model's class as ``module:Class``. That has `Scorer`'s four methods, but
    calls the first ``trained``, since a torch module has a ``train`` of its own."""

    home: ClassVar[str]

    def __init__(self, model: Any) -> None:
        self.model = model

    @classmethod
    def model_class(cls) -> Any:
        module, name = cls.home.split(":")
        with needing_extra():
            return getattr(importlib.import_module(module), name)

    @classmethod
    def train(cls, settings: Any, train: Sequence[D], dev: Sequence[D], seed: int) -> Self:
        return cls(cls.model_class().trained(settings, train, dev, seed))

    def score(self, documents: Sequence[D]) -> list[Scores]:
        batches = (documents[at : at + AT_ONCE] for at in range(0, len(documents), AT_ONCE))
        return [scores for batch in batches for scores in self.model.score(batch)]

    def save(self, folder: Path) -> None:
        self.model.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(cls.model_class().load(folder))


def save(folder: Path, settings: ScorerSettings, parts: dict[str, Any]) -> None:
    """Settings that name files are left out: ``parts`` must hold what those files gave."""
    kept = {name: value for name, value in settings if not isinstance(value, Path)}
    text = json.dumps({"format": FORMAT, "settings": kept} | parts)
    (folder / FILE).write_text(text, encoding="utf-8")


@contextmanager
def saved(folder: Path) -> Iterator[dict[str, Any]]:
    """What `save` wrote. A failure to use it is reported as damage to the file."""
    place = Place(str(folder / FILE))
    parts = read_json(folder / FILE)
    try:
        if (version := parts.pop("format")) > FORMAT:
            message = f"the scorer has format {version}, but this jointie reads up to {FORMAT}"
            raise InputError(f"{message}; upgrade jointie", place)
        yield _upgraded(parts) if version == 1 else parts
    except InputError:
        raise
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"not a saved scorer, or a damaged one: {error!r}", place) from None


def _upgraded(parts: dict[str, Any]) -> dict[str, Any]:
    """From format 1, which did not identify its encoder, and had a layout for each task's CRF."""
    if "tagger" in parts:
        parts["taggers"] = [parts.pop("tagger")]
    if "relations" in parts:
        parts["classifiers"] = {name: parts.pop(name) for name in ("rare", "relations")}
    return {"encoder": None, "whole": False} | parts
