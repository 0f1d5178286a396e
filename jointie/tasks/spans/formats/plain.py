"""The JSON Lines that `jointie predict` prints. A span may be given by its text alone, which is
what a language model can supply, and the text is believed where the offsets disagree."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from jointie.extraction.passage import Entity, Link, Passage
from jointie.mln.errors import InputError, Place
from jointie.tasks.spans.formats.offsets import Region, entity_at
from jointie.tasks.spans.formats.records import Label, Name, Record
from jointie.tasks.spans.omissions import Omissions
from jointie.validation import validated


class _Span(Record):
    label: Label
    start: int | None = None
    end: int | None = None
    text: str | None = None


class _Arrow(Record):
    label: Label
    head: int = Field(alias="from")
    tail: int = Field(alias="to")


class _Line(Record):
    text: str
    id: Name | None = None
    start: int = 0  # of the text in a longer one, from whose start the offsets count
    spans: list[_Span] | None = None
    links: Sequence[_Arrow] = ()


def from_line(record: Any, name: str, place: Place, omissions: Omissions) -> Passage:
    line = validated(_Line, record)
    passage = Passage.of_text(name if line.id is None else str(line.id), line.text)
    if line.spans is None:
        return passage
    if record.get("relations"):
        omissions.add("lists of 'relations', which this format calls 'links'", place)
    seen: Counter[tuple[str | None, str]] = Counter()
    entities: dict[int, Entity] = {}
    for number, span in enumerate(line.spans):
        if span.start is not None and span.end is not None:
            start = span.start - line.start
            region = Region(start, span.end - line.start, span.label, span.text, place)
            if entity := entity_at(line.text, range(len(line.text) + 1), region):
                entities[number] = entity
            elif found := _occurrences(passage, span.text or ""):
                omissions.add("wrong offsets, in favour of the span's text", place)
                entities[number] = Entity(
                    *min(found, key=lambda it: abs(it[0] - start)), span.label
                )
        elif span.text is None:
            raise InputError("a span needs 'start' and 'end', or its 'text'")
        elif found := _occurrences(passage, span.text):
            repeats = seen[span.text, span.label]
            entities[number] = Entity(*found[min(repeats, len(found) - 1)], span.label)
            seen[span.text, span.label] += 1
        if number not in entities:
            omissions.add("spans that are not in their text", place)
    links = []
    for arrow in line.links:
        if arrow.head in entities and arrow.tail in entities:
            links.append(Link(entities[arrow.head], entities[arrow.tail], arrow.label))
        else:
            omissions.add("relations whose ends are no entities", place)
    return passage.labelled(entities.values(), links)


def _occurrences(passage: Passage, quote: str) -> list[tuple[int, int]]:
    """Where the words stand as whole tokens, or failing that, anywhere."""
    pattern = r"\s+".join(map(re.escape, quote.split()))
    found = [match.span() for match in re.finditer(pattern, passage.text)] if pattern else []
    edges = {edge for token in passage.tokens for edge in token}
    return [span for span in found if edges.issuperset(span)] or found


def to_line(passage: Passage) -> dict[str, Any]:
    index = {entity: number for number, entity in enumerate(passage.entities)}
    return {
        "id": passage.id,
        "text": passage.text,
        "spans": [
            {"start": start, "end": end, "text": passage.text[start:end], "label": label}
            for start, end, label, *_ in passage.entities
        ],
        "links": [
            {"label": label, "from": index[head], "to": index[tail]}
            for head, tail, label in passage.links
        ],
    }
