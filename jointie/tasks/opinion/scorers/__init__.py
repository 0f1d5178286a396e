"""The two scorers. Their models, and the libraries behind those, are imported on first use."""

from __future__ import annotations

from jointie.extraction.scorer import LazyScorer
from jointie.tasks.opinion.scorers.settings import CrfSettings, EncoderSettings
from jointie.tasks.opinion.sentences import Sentence


class Crf(LazyScorer[Sentence]):
    Settings = CrfSettings
    home = "jointie.tasks.opinion.scorers.crf:OpinionCrf"


class EncoderScorer(LazyScorer[Sentence]):
    version = 2  # version 1 cut the layers of some architectures wrongly
    Settings = EncoderSettings
    home = "jointie.tasks.opinion.scorers.encoder:OpinionEncoder"
