"""What a manifest may set. This module is light, so that manifests are checked quickly."""

from __future__ import annotations

from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from pydantic import Field

from jointie.extraction import scorer
from jointie.hashing import folder_fingerprint


class CrfSettings(scorer.CrfSettings):
    syntax: str | None = None  # a spaCy model
    lexicon: Path | None = None  # subjclueslen1-HLTEMNLP05.tff
    roles: Path | None = None  # senses and roles of the corpus, in CoNLL-2009 or CoNLL-U
    role_training: Path | None = None  # or such a file of other text, to train a labeller on
    folds: int = Field(4, ge=2)  # of the cross-prediction that gives the classifiers' examples
    c1: float = Field(0.1, ge=0)
    c2: float = Field(0.8, ge=0)
    iterations: int = Field(70, ge=1)
    link_c: float = Field(0.1, gt=0)

    def fingerprints(self) -> dict[str, Any]:
        return {"syntax": parser_fingerprint(self.syntax)} if self.syntax else {}


def parser_fingerprint(name: str) -> str | None:
    """The contents of a spaCy model's folder, or the version of its package, if there is one."""
    if Path(name).is_dir():
        return folder_fingerprint(Path(name))
    return next((f"{name} {it.version}" for it in distributions(name=name)), None)


class EncoderSettings(scorer.NetworkSettings):
    retag: bool = False  # a second tagger finds the sources and targets of each opinion
