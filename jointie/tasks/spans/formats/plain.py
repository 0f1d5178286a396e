"""JSON with a text and a list of spans in it, by character offsets or by their words.

One reader serves what `jointie predict` prints, triples, Prodigy, doccano, spaCy's training pairs,
LangExtract, GLiNER and Hugging Face pipelines, since they differ in little but the names of keys.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from statistics import fmean
from typing import Annotated, Any

from pydantic import AliasPath, BeforeValidator, StrictInt, model_validator

from jointie.extraction.passage import UNTYPED, Entity, Link, Passage, Unplaced
from jointie.extraction.text import Range
from jointie.mln.errors import InputError
from jointie.records import Located
from jointie.tasks.spans.formats.reading import (
    Draft,
    End,
    Label,
    Name,
    Reading,
    Record,
    Region,
    keys,
)
from jointie.tasks.spans.formats.tags import OUTSIDE, Tag, parse_cell, runs
from jointie.validation import validated

SPANS = ("spans", "entities", "ents", "extractions", "label", "labels")  # the keys of that list
TYPES = ("label", "type", "entity_group", "entity", "extraction_class")  # and of a span's type

_Type = Annotated[str, BeforeValidator(lambda it: it.strip() if isinstance(it, str) else it)]


class _Mention(Record):
    """A span, or an end of a relation, which need not say its type."""

    label: _Type | None = keys(*TYPES)
    start: int | None = keys("start", "start_offset", AliasPath("char_interval", "start_pos"))
    end: int | None = keys("end", "end_offset", AliasPath("char_interval", "end_pos"))
    pieces: Sequence[Range] = ()  # of a discontinuous span
    text: str | None = keys("text", "extraction_text")
    confidence: Any = keys("confidence", "score")

    @model_validator(mode="before")
    @classmethod
    def _from_a_row(cls, given: Any) -> Any:
        is_row = isinstance(given, list) and len(given) == 3
        return dict(zip(("start", "end", "label"), given, strict=True)) if is_row else given

    def region(self, shift: int) -> Region:
        pieces = self.pieces
        if not pieces and self.start is not None and self.end is not None:
            pieces = [(self.start, self.end)]
        if not pieces and self.text is None:
            raise InputError("a span needs 'start' and 'end', or its 'text'")
        shifted = [(start - shift, end - shift) for start, end in pieces]
        return Region(self.label or UNTYPED, shifted, self.text, self.confidence)


class _Span(_Mention):
    label: _Type | None = keys(*TYPES, default=...)
    id: Name | None = None
    answer: str = "accept"  # Prodigy's
    index: int | None = None  # of a piece of a word, from a pipeline that does not group them
    word: str = ""  # that piece
    alignment_status: str | None = None  # LangExtract's

    def region(self, shift: int) -> Region:
        """Where LangExtract has aligned the words, they may differ from those of the text."""
        region = super().region(shift)
        return region._replace(quote=None) if self.alignment_status and region.pieces else region


class _Arrow(Record):
    """An end is the number of a span, the id of one, a span of its own, or just words."""

    label: Label = keys("label", "relation", "type", "predicate", default=...)
    head: StrictInt | str | _Mention | None = keys("from", "head_span", "head", "subject")
    tail: StrictInt | str | _Mention | None = keys("to", "child_span", "tail", "object")
    from_id: Name | None = None
    to_id: Name | None = None
    head_type: _Type | None = keys("head_type", "subject_type")
    tail_type: _Type | None = keys("tail_type", "object_type")
    head_start: int | None = None
    tail_start: int | None = None
    confidence: Any = keys("confidence", "score")

    @model_validator(mode="before")
    @classmethod
    def _from_a_row(cls, given: Any) -> Any:
        is_row = isinstance(given, list) and len(given) == 3
        return dict(zip(("head", "label", "tail"), given, strict=True)) if is_row else given


class _Line(Record):
    text: str = keys("text", "data", default=...)
    id: Name | None = keys("id", "document_id")
    start: int = 0  # of the text in a longer one, from whose start the offsets count
    spans: list[_Span] | None = keys(*SPANS)
    links: list[_Arrow] | None = keys("links", "triples", "relations")
    answer: str | None = None  # Prodigy's


def from_line(record: Located, reading: Reading) -> Passage:
    line = validated(_Line, _with_one_list(record.value))
    passage = Passage.of_text(record.name if line.id is None else str(line.id), line.text)
    draft = Draft(passage, reading, record.where)
    if line.answer in ("reject", "ignore"):
        draft.note(f"left out the labels of an example whose answer is '{line.answer}'")
        return passage
    if line.spans is None and line.links is None and line.answer != "accept":
        return passage
    spans = _grouped([it for it in line.spans or () if it.answer == "accept"])
    ends = draft.add_regions([it.region(line.start) for it in spans])
    by_id = {
        str(span.id): end for span, end in zip(spans, ends, strict=True) if span.id is not None
    }
    for arrow in line.links or ():
        _link(draft, arrow, ends, by_id, line.start)
    return draft.finished()


def _with_one_list(record: dict[str, Any]) -> dict[str, Any]:
    """Keeps only the list of spans, since "label" may also be a class, and "spans" spaCy's groups.
    Words may also be listed by their type, as in ``"entities": {"Person": ["Ada"]}``."""
    by_type = record.get("entities")
    if isinstance(by_type, dict) and all(isinstance(it, list) for it in by_type.values()):
        spans = [{"label": label, "text": it} for label in by_type for it in by_type[label]]
        record = record | {"entities": spans}
    if any(isinstance(record.get(key), list) for key in SPANS):
        return {key: it for key, it in record.items() if key not in SPANS or isinstance(it, list)}
    return {key: it for key, it in record.items() if key not in ("label", "labels")}


def from_doccano(record: Located, reading: Reading) -> Passage:
    """doccano exports a text that nobody has looked at as one without labels."""
    passage = from_line(record, reading)
    is_empty = passage.origin == "annotated" and not passage.entities and not passage.unplaced
    return passage.labelled((), (), "empty") if is_empty else passage


def _grouped(spans: list[_Span]) -> list[_Span]:
    """A pipeline that does not aggregate gives a tag for each piece of a word that is not O."""
    if not spans or any(it.index is None or not parse_cell(it.label or "") for it in spans):
        return spans
    tags, pieces = [], []
    for before, span in zip([spans[0], *spans], spans, strict=False):
        tag = (parse_cell(span.label or "") or ())[0]
        if span.index != (before.index or 0) + 1:
            tags.append(Tag(OUTSIDE))
            pieces.append(span)
        elif span.word.startswith("##") and tag.label == tags[-1].label:
            tag = Tag("I", tag.label)
        tags.append(tag)
        pieces.append(span)
    grouped = []
    for first, last, label in runs(tags):
        scores = [it.confidence for it in pieces[first:last] if isinstance(it.confidence, float)]
        whole = {"end": pieces[last - 1].end, "confidence": fmean(scores) if scores else None}
        grouped.append(pieces[first].model_copy(update={"label": label, "text": None, **whole}))
    return grouped


def _link(draft: Draft, arrow: _Arrow, ends: list[End], by_id: dict[str, End], shift: int) -> None:
    """Of the places where words that name an end occur, the two nearest each other are taken."""

    def places(given: Any, key: Name | None, label: str | None, start: int | None) -> list[End]:
        if key is not None or (isinstance(given, str) and given in by_id):
            key = given if key is None else key
            return [by_id.get(str(key), Unplaced("entity", f"span {key}", UNTYPED))]
        if isinstance(given, int) and ends:
            is_known = 0 <= given < len(ends)
            return [ends[given] if is_known else Unplaced("entity", f"span {given}", UNTYPED)]
        if given is None:
            return [Unplaced("entity", "nothing", UNTYPED)]
        if not isinstance(given, _Mention):
            given = str(given)
            end = None if start is None else start + len(given)
            given = _Mention.model_validate(
                {"text": given, "label": label, "start": start, "end": end}
            )
        region = given.region(shift)
        if region.pieces:
            return draft.add_regions([region])
        found = draft.finder.occurrences(region.quote)
        listed = [it for it in found if any(it == end[:2] for end in ends)]
        if not found:
            return [draft.add_unplaced(repr(region.quote), region.label)]
        return [Entity(*it, region.label) for it in listed or found]

    if arrow.head is arrow.tail is arrow.from_id is None:
        raise InputError("a relation needs 'head' and 'tail', or 'from' and 'to'")
    heads = places(arrow.head, arrow.from_id, arrow.head_type, arrow.head_start)
    tails = places(arrow.tail, arrow.to_id, arrow.tail_type, arrow.tail_start)
    head, tail = (
        # An entity that only triples name is as sure as the surest of them.
        draft.add(it.pieces, it.label, arrow.confidence)
        if isinstance(it, Entity) and it not in ends
        else it
        for it in min(product(heads, tails), key=_distance)
    )
    draft.link(head, tail, arrow.label, arrow.confidence)


def _distance(ends: tuple[End, End]) -> tuple[bool, int]:
    """Whether two ends overlap, and how many characters lie between them."""
    head, tail = ends
    if isinstance(head, Unplaced) or isinstance(tail, Unplaced):
        return False, 0
    between = max(head.start, tail.start) - min(head.end, tail.end)
    return between < 0, between


# Writing


def _rated(passage: Passage, item: Entity | Link) -> dict[str, float]:
    confidence = passage.confidences.get(item)
    return {} if confidence is None else {"confidence": round(confidence, 4)}


def _span(passage: Passage, entity: Entity) -> dict[str, Any]:
    span = {"start": entity.start, "end": entity.end, "text": passage.quote(entity)}
    pieces = {"pieces": entity.pieces} if entity.gaps else {}
    return {**span, "label": entity.label or None, **pieces, **_rated(passage, entity)}


def to_plain(passages: Sequence[Passage]) -> Iterator[dict[str, Any]]:
    for passage in passages:
        record: dict[str, Any] = {"id": passage.id, "text": passage.text}
        index = {entity: number for number, entity in enumerate(passage.entities)}
        if passage.origin != "blank":
            record["spans"] = [_span(passage, entity) for entity in index]
            record["links"] = [
                {"label": it.label, "from": index[it.head], "to": index[it.tail]}
                | _rated(passage, it)
                for it in passage.links
            ]
        yield record


def to_triples(passages: Sequence[Passage]) -> Iterator[dict[str, Any]]:
    """With the offsets of the ends, since words may repeat, and the entities in no triple."""
    for passage in passages:
        record: dict[str, Any] = {"id": passage.id, "text": passage.text}
        if passage.origin != "blank":
            record["triples"] = [_triple(passage, link) for link in passage.links]
        linked = {entity for link in passage.links for entity in link[:2]}
        if alone := [_span(passage, it) for it in passage.entities if it not in linked]:
            record["entities"] = alone
        yield record


def _triple(passage: Passage, link: Link) -> dict[str, Any]:
    def end(role: str, entity: Entity) -> dict[str, Any]:
        typed = {f"{role}_type": entity.label} if entity.label else {}
        return {role: passage.quote(entity), **typed, f"{role}_start": entity.start}

    head, tail = end("head", link.head), end("tail", link.tail)
    return {**head, "relation": link.label, **tail, **_rated(passage, link)}


def to_doccano(passages: Sequence[Passage]) -> Iterator[dict[str, Any]]:
    """A project with relations imports another form than one without."""
    has_relations = any(passage.links for passage in passages)
    for passage in passages:
        record: dict[str, Any] = {"id": passage.id, "text": passage.text}
        ids = {entity: number for number, entity in enumerate(passage.entities, 1)}
        if not has_relations:
            yield record | {"label": [entity[:3] for entity in ids]}
            continue
        record["entities"] = [
            {"id": number, "label": it.label, "start_offset": it.start, "end_offset": it.end}
            for it, number in ids.items()
        ]
        record["relations"] = [
            {"id": number, "from_id": ids[head], "to_id": ids[tail], "type": label}
            for number, (head, tail, label) in enumerate(passage.links, 1)
        ]
        yield record


def to_spacy(passages: Sequence[Passage]) -> Iterator[list[Any]]:
    for passage in passages:
        entities = [entity[:3] for entity in passage.entities]
        yield [passage.text, {} if passage.origin == "blank" else {"entities": entities}]
