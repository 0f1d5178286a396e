"""What a manifest may set. This module is light, so that manifests are checked quickly."""

from __future__ import annotations

from pydantic import Field

from jointie.extraction import scorer

MAX_REACH = 3


class SpanSettings(scorer.CandidateSettings):
    # Sentences that a relation may pass on to; by default as many as the training documents need.
    reach: int | None = Field(None, ge=0, le=MAX_REACH)


class CrfSettings(scorer.CrfSettings, SpanSettings):
    pass


class EncoderSettings(scorer.NetworkSettings, SpanSettings):
    tuned: int = Field(3, ge=0)
