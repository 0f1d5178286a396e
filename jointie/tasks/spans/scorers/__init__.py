"""The two scorers. Both tag spans with CRFs and then classify pairs of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jointie.extraction.passage import Passage
from jointie.extraction.scorer import LazyScorer
from jointie.mln.language.syntax import Program
from jointie.task import Scores
from jointie.tasks.spans.scorers.settings import CrfSettings, EncoderSettings


class _SpanScorer(LazyScorer[Passage]):
    """Its model has a `Tagset`, and reads windows."""

    version = 2  # version 1 always read sentence by sentence
    _guide: Any = None

    def guide(self, program: Program) -> None:
        self._guide = self.model.tagset.guide(program)

    def score(self, documents: Sequence[Passage]) -> list[Scores]:
        return self.model.tagset.score(documents, self.model.read, self._guide)


class CrfScorer(_SpanScorer):
    Settings = CrfSettings
    home = "jointie.tasks.spans.scorers.crf:SpansCrf"


class EncoderScorer(_SpanScorer):
    Settings = EncoderSettings
    home = "jointie.tasks.spans.scorers.encoder:SpansEncoder"
