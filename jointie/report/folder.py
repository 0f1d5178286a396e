"""A run's folder. Files in it that jointie did not write, or that were changed since, are safe."""

from __future__ import annotations

from collections.abc import Sequence

from jointie.report import markdown, page, saved
from jointie.report.cards import Disagreements
from jointie.report.results import Results

PUBLISHED = (saved.RESULTS, markdown.MARKDOWN, "plots")  # they hold no text of the corpus
EVERYTHING = (*PUBLISHED, saved.DOCUMENTS, page.PAGE, "tables", "tracebacks")


def published(results: Results) -> dict[str, str]:
    return {saved.RESULTS: saved.results_text(results), **markdown.files(results)}


def everything(results: Results, disagreements: Sequence[Disagreements]) -> dict[str, str]:
    documents = {saved.DOCUMENTS: saved.documents_text(disagreements)}
    return published(results) | documents | page.files(results, disagreements)
