"""Instances with their true atoms, which are gold labels or someone's predictions."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from jointie.mln.constants import text_of
from jointie.mln.errors import InputError, Place
from jointie.mln.formats.jsonl import parse_instance
from jointie.mln.instance import Atoms, Instance
from jointie.records import Located, read_records


@dataclass(frozen=True)
class Case:
    id: str
    scores: Atoms
    facts: Atoms
    gold: Atoms
    place: Place | None = field(default=None, compare=False)

    @property
    def group(self) -> str:
        return self.id

    def unlabelled(self) -> Self:
        return replace(self, gold={})


def read_cases(path: Path) -> list[Case]:
    """From instances with ``gold``, or from the answers that `jointie decode` writes."""
    return cases_of(read_records(path))


def cases_of(records: list[Located]) -> list[Case]:
    cases: dict[str, Case] = {}
    for record, place, number in records:
        if isinstance(record, Instance):
            record = {"id": record.id, "facts": record.facts, "gold": record.gold}
        if isinstance(record, dict) and record.get("id") in (None, "") and not place.line:
            record = {**record, "id": number}
        if isinstance(record, dict) and "true" in record:
            record = {"id": record.get("id"), "gold": record["true"]}
        instance = parse_instance(record, place)
        if instance.gold is None:
            raise InputError("expected 'gold', the atoms that are true", place)
        for name, rows in (*instance.gold.items(), *instance.facts.items()):
            if not _are_rows(rows):
                raise InputError(f"expected '{name}' to be a list of lists of constants", place)
        case = Case(text_of(instance.id), instance.scores, instance.facts, instance.gold, place)
        if (first := cases.setdefault(case.id, case)) is not case:
            raise InputError(f"the id '{case.id}' was already used at {first.place}", place)
    return list(cases.values())


def _are_rows(rows: object) -> bool:
    if not isinstance(rows, list) or not all(isinstance(row, list) for row in rows):
        return False
    try:
        for row in rows:
            for constant in row:
                text_of(constant)
    except (ValueError, OverflowError):
        return False
    return True
