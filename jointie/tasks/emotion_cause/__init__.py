"""Emotion-cause pair extraction: which clauses express an emotion, and which give its cause."""

from jointie.tasks.emotion_cause.task import EmotionCause

TASK = EmotionCause()
