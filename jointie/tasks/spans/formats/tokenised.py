"""The JSON of SpERT and of DyGIE, which both count tokens."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Annotated, Any

from pydantic import BeforeValidator

from jointie.extraction.passage import Entity, Link, Passage
from jointie.mln.errors import InputError, Place
from jointie.tasks.spans.formats.records import Label, Name, Record
from jointie.tasks.spans.omissions import Omissions
from jointie.validation import validated


def entity_on(passage: Passage, first: int, last: int, label: str) -> Entity:
    """`Passage.entity` for numbers that a file gave."""
    if not 0 <= first < last <= len(passage.tokens):
        count = len(passage.tokens)
        raise InputError(f"an entity is on tokens {first} to {last - 1}, of 0 to {count - 1}")
    return passage.entity(first, last, label)


class _SpertEntity(Record):
    type: Label
    start: int
    end: int  # exclusive


class _SpertRelation(Record):
    type: Label
    head: int
    tail: int


class _Spert(Record):
    tokens: list[str]
    entities: list[_SpertEntity] | None = None
    relations: Sequence[_SpertRelation] = ()
    orig_id: Name | None = None


def from_spert(record: Any, name: str, place: Place, omissions: Omissions) -> Passage:
    found = validated(_Spert, record)
    passage = Passage.of_words(name, [found.tokens])
    if found.orig_id is not None:
        passage = replace(passage, id=str(found.orig_id), extra={"id": found.orig_id})
    entities = [entity_on(passage, it.start, it.end, it.type) for it in found.entities or ()]
    for end in (end for it in found.relations for end in (it.head, it.tail)):
        if not 0 <= end < len(entities):
            raise InputError(f"a relation names entity {end}, of 0 to {len(entities) - 1}")
    links = [Link(entities[it.head], entities[it.tail], it.type) for it in found.relations]
    return passage if found.entities is None else passage.labelled(entities, links)


def to_spert(passage: Passage) -> dict[str, Any]:
    passage = passage.cut_at_entities()
    index = {entity: number for number, entity in enumerate(passage.entities)}
    ranges = {entity: passage.token_range(entity) for entity in passage.entities}
    return {
        "tokens": passage.words,
        "entities": [{"type": it.label, "start": a, "end": b} for it, (a, b) in ranges.items()],
        "relations": [
            {"type": label, "head": index[head], "tail": index[tail]}
            for head, tail, label in passage.links
        ],
        "orig_id": passage.extra.get("id", passage.id),
    }


def _leading(count: int) -> BeforeValidator:
    """DyGIE's predictions have scores after the label."""
    return BeforeValidator(lambda row: row[:count] if isinstance(row, list) else row)


_Ner = Annotated[tuple[int, int, Label], _leading(3)]
_Relation = Annotated[tuple[int, int, int, int, Label], _leading(5)]


class _Dygie(Record):
    """Tokens count from the start of the document, and ends are inclusive."""

    sentences: list[list[str]]
    doc_key: Name | None = None
    ner: list[list[_Ner]] | None = None
    relations: Sequence[list[_Relation]] = ()
    predicted_ner: list[list[_Ner]] | None = None
    predicted_relations: Sequence[list[_Relation]] = ()
    clusters: Sequence[Any] = ()
    events: Sequence[list[Any]] = ()


def from_dygie(record: Any, name: str, place: Place, omissions: Omissions) -> Passage:
    """A model's output repeats the gold beside its predictions; it is read as the predictions."""
    found = validated(_Dygie, record)
    passage = Passage.of_words(
        name if found.doc_key is None else str(found.doc_key), found.sentences
    )
    passage = replace(passage, extra={"dataset": record["dataset"]} if "dataset" in record else {})
    predicted = found.predicted_ner is not None
    ner = found.predicted_ner if predicted else found.ner
    if ner is None:
        return passage
    for _ in found.clusters:
        omissions.add("coreference clusters", place)
    for _ in (event for sentence in found.events for event in sentence):
        omissions.add("events", place)
    on: dict[tuple[int, int], list[Entity]] = defaultdict(list)
    for number, rows in enumerate(ner):
        start = sum(map(len, found.sentences[:number]))
        for first, last, label in rows:
            if first < start:
                raise InputError(
                    f"sentence {number + 1} starts at token {start}, but has an entity at {first};"
                    " tokens count from the start of the document"
                )
            on[first, last].append(entity_on(passage, first, last + 1, label))
    links = []
    for arcs in found.predicted_relations if predicted else found.relations:
        for a, b, c, d, label in arcs:
            ends = list(product(on[a, b], on[c, d]))
            links += [Link(head, tail, label) for head, tail in ends]
            if not ends:
                omissions.add("relations whose ends are no entities", place)
    entities = [entity for some in on.values() for entity in some]
    return passage.labelled(entities, links, "predicted" if predicted else "annotated")


def to_dygie(passage: Passage) -> dict[str, Any]:
    passage = passage.cut_at_entities()
    words = passage.words
    ner: list[list[Any]] = [[] for _ in passage.stops]
    relations: list[list[Any]] = [[] for _ in passage.stops]

    def add(rows: list[list[Any]], label: str, *entities: Entity) -> None:
        ends = [end for a, b in map(passage.token_range, entities) for end in (a, b - 1)]
        rows[bisect_right(passage.stops, ends[0])].append([*ends, label])

    for entity in passage.entities:
        add(ner, entity.label, entity)
    for head, tail, label in passage.links:
        add(relations, label, head, tail)
    return {
        "doc_key": passage.id,
        **({"dataset": passage.extra["dataset"]} if "dataset" in passage.extra else {}),
        "sentences": [words[first:last] for first, last in passage.sentences],
        "ner": ner,
        "relations": relations,
    }
