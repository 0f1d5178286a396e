"""Instances with their true atoms, which are gold labels or someone's predictions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from jointie.mln.constants import text_of
from jointie.mln.errors import InputError
from jointie.mln.formats.jsonl import parse_instance
from jointie.mln.instance import Answer, Atoms, Instance
from jointie.records import Located


@dataclass
class Case(Instance):
    gold: Atoms = field(default_factory=dict)
    ignore: frozenset[str] = frozenset()  # the labels that are not counted
    clustered: frozenset[str] = frozenset()  # the predicates for which an answer gave clusters

    @property
    def group(self) -> str:
        return self.id

    def unlabelled(self) -> Self:
        return replace(self, gold={})


def cases_of(records: Iterable[Located]) -> list[Case]:
    """From instances with ``gold`` or from answers, as objects or as JSON."""
    cases: dict[str, Case] = {}
    places: dict[str, str] = {}
    for record in records:
        with record.blamed():
            case = _case(record)
            if case.id in cases:
                raise InputError(f"the id '{case.id}' was already used at {places[case.id]}")
        cases[case.id], places[case.id] = case, record.where
    return list(cases.values())


def _case(record: Located) -> Case:
    value, clustered = record.value, frozenset[str]()
    if isinstance(value, Answer):
        value = value.json()
    if isinstance(value, dict) and "true" in value:
        clustered = frozenset(value.get("clusters") or ())
        value = {"id": value.get("id"), "gold": value["true"]}
    instance = value if isinstance(value, Instance) else parse_instance(value, record.place)
    if instance.gold is None:
        raise InputError("expected 'gold', the atoms that are true")
    for name, rows in (*instance.gold.items(), *instance.facts.items()):
        if rows is not None and not _are_rows(rows):
            raise InputError(f"expected '{name}' to be a list of lists of constants")
    fields: dict[str, Any] = vars(instance) | {"id": text_of(instance.id) or record.name}
    return replace(Case(**fields), clustered=clustered)


def _are_rows(rows: object) -> bool:
    if not isinstance(rows, list | tuple) or not all(isinstance(it, list | tuple) for it in rows):
        return False
    try:
        for row in rows:
            for constant in row:
                text_of(constant)
    except (ValueError, OverflowError):
        return False
    return True
