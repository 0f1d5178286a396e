"""The two scorers. Both say the same things about a document:

emotion, cause   a logit for each clause
keyword          each clause's keyword strength: 0 without a keyword, else up to 1
pairs            rows of emotion clause, cause clause and logit, for the candidates
best_by_epoch    with ``keep_epochs``: the best pair after each epoch
"""

from __future__ import annotations

from jointie.extraction.scorer import LazyScorer
from jointie.tasks.emotion_cause.document import Document
from jointie.tasks.emotion_cause.settings import RankCPSettings, TwoStepSettings


class RankCP(LazyScorer[Document]):
    Settings = RankCPSettings
    home = "jointie.tasks.emotion_cause.neural.models:RankCPModel"


class TwoStep(LazyScorer[Document]):
    Settings = TwoStepSettings
    home = "jointie.tasks.emotion_cause.neural.models:TwoStepModel"
