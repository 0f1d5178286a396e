"""Dividing a corpus into training, development and test sentences."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from jointie.extraction.passage import group_repeats
from jointie.mln.errors import InputError, Place, unknown
from jointie.mln.notes import warn
from jointie.task import Settings, Split
from jointie.tasks.folds import held_out
from jointie.tasks.opinion import mpqa, semeval
from jointie.tasks.opinion.sentences import Sentence

OPTIONS: dict[str, tuple[Any, ...]] = {  # the default comes first
    "filter": ("A", "D"),
    "only_opinionated": (False, True),
}
PARTS = ("train", "dev", "test")
FOLDS = 5


def splits(corpus: Path, options: Settings) -> list[Split[Sentence]]:
    """A folder's own split if it has one. Else a fifth of the articles tune, and the rest give
    five folds."""
    for name, value in options.items():
        if name not in OPTIONS:
            raise unknown("split option", name, OPTIONS)
        if value not in OPTIONS[name]:
            choices = " or ".join(map(json.dumps, OPTIONS[name]))
            raise InputError(f"expected the split option '{name}' to be {choices}, not {value!r}")

    def kept(sentences: list[Sentence]) -> list[Sentence]:
        return [s for s in sentences if s.opinions or not options.get("only_opinionated")]

    if mpqa.is_release(corpus):
        sentences, account = mpqa.read(corpus, strict=options.get("filter") == "D")
        warn("MPQA", None, account)
    elif "filter" in options:
        raise InputError("the split option 'filter' is for MPQA only", Place(str(corpus)))
    elif corpus.is_dir():
        train, dev, test = (kept(semeval.read(corpus / f"{part}.json")) for part in PARTS)
        return [Split(train, dev, test)]
    else:
        sentences = group_repeats(semeval.read(corpus))

    articles = len({sentence.group for sentence in sentences})
    if articles < FOLDS + 2:
        message = f"{FOLDS} folds and a tuning part need {FOLDS + 2} articles, not {articles}"
        raise InputError(message, Place(str(corpus)))
    dev, rest = held_out(sentences, FOLDS)[0]
    return [
        Split(kept(train), kept(dev), kept(test), fold)
        for fold, (test, train) in enumerate(held_out(rest, FOLDS), 1)
    ]
