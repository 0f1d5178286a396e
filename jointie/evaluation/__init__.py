"""Scores from per-document counts, with intervals and paired tests."""
