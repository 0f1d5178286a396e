"""Which documents are gold, and which of their labels a model can learn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from jointie.extraction.passage import UNTYPED, Passage
from jointie.mln.errors import InputError
from jointie.mln.notes import Notes

Empty = Literal["keep", "skip"]

FEW_EMPTY = 0.1  # up to this share of the documents, or two, those left empty have no entities


def annotated(passages: Sequence[Passage], empty: Empty | None, option: str) -> list[Passage]:
    """Those that have labels. ``option`` is how the user would set ``empty``."""
    option = option if option.endswith("=") else f"{option} "
    doubtful = [it for it in passages if it.origin == "empty"]
    if empty is None and len(doubtful) > max(2, FEW_EMPTY * len(passages)):
        raise InputError(
            f"{len(doubtful):,} of {len(passages):,} documents have no labels, first"
            f" '{doubtful[0].id}', and their files do not say whether anyone has looked at them;"
            f" give {option}skip if they are not yet annotated,"
            f" or {option}keep if they have no entities"
        )
    kept = []
    with Notes() as notes:
        for passage in passages:
            if passage.origin in ("annotated", "predicted"):
                kept.append(passage)
            elif passage.origin == "empty" and empty != "skip":
                kept.append(replace(passage, origin="annotated"))
            else:
                text = "left out, since no one has annotated it"
                notes.add("blank", f"document {passage.id}", text)
    return kept


def learnable(passages: Sequence[Passage]) -> list[Passage]:
    """Without the entities that no model predicts. In scoring, those count as missed."""
    found = []
    with Notes() as notes:
        for passage in passages:
            odd = {it for it in passage.entities if it.gaps or it.label == UNTYPED}
            for entity in sorted(odd):
                kind = "is discontinuous" if entity.gaps else "has no type"
                text = f"{passage.quote(entity)!r:.60} {kind}, so it is not trained on"
                notes.add(kind, f"document {passage.id}", text)
            found.append(passage.keeping(set(passage.entities) - odd) if odd else passage)
    return found
