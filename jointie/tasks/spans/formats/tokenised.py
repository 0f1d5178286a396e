"""JSON that counts tokens: that of SpERT, DyGIE, Hugging Face datasets, and GLiNER's training."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasPath, BeforeValidator, StrictInt

from jointie.extraction.passage import UNTYPED, Entity, Link, Passage, Unplaced
from jointie.mln.errors import InputError
from jointie.mln.files import read_json
from jointie.records import Located, parse_each
from jointie.tasks.spans.formats.reading import Draft, Label, Name, Reading, Record, keys
from jointie.tasks.spans.formats.tags import Scheme, add_tagged, to_bio
from jointie.validation import blaming, validated

GOLD_TAGS = ("ner_tags", "tags", "labels", "ner")
PREDICTED_TAGS = ("predicted_tags", "pred_tags", "predictions")
TAG_NAMES = "dataset_info.json"  # where Hugging Face datasets keep the names of numbered tags


def _unlabelled(given: Name | None, record: Located, sentences: Sequence[Sequence[str]]) -> Passage:
    if given is None:
        return Passage.of_words(record.name, sentences)
    return replace(Passage.of_words(str(given), sentences), extra={"id": given})


# SpERT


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


def from_spert(record: Located, reading: Reading) -> Passage:
    found = validated(_Spert, record.value)
    draft = Draft(_unlabelled(found.orig_id, record, [found.tokens]), reading, record.where)
    ends = [draft.add_tokens(it.start, it.end, it.type) for it in found.entities or ()]
    for relation in found.relations:
        head, tail = (
            ends[at] if 0 <= at < len(ends) else Unplaced("entity", f"entity {at}", UNTYPED)
            for at in (relation.head, relation.tail)
        )
        draft.link(head, tail, relation.type)
    return draft.passage if found.entities is None else draft.finished()


def to_spert(passages: Sequence[Passage]) -> Iterator[dict[str, Any]]:
    for passage in map(Passage.cut_at_entities, passages):
        index = {entity: number for number, entity in enumerate(passage.entities)}
        ranges = {entity: passage.token_range(entity) for entity in passage.entities}
        labels = {
            "entities": [{"type": it.label, "start": a, "end": b} for it, (a, b) in ranges.items()],
            "relations": [
                {"type": label, "head": index[head], "tail": index[tail]}
                for head, tail, label in passage.links
            ],
        }
        labels = {} if passage.origin == "blank" else labels
        yield {"tokens": passage.words, **labels, "orig_id": passage.extra.get("id", passage.id)}


# DyGIE


def _with_confidence(count: int) -> BeforeValidator:
    """After a prediction's label come its logit and its probability."""

    def cut(row: Any) -> Any:
        if not isinstance(row, list) or len(row) < count:
            return row
        return [*row[:count], row[-1] if len(row) == count + 2 else None]

    return BeforeValidator(cut)


_Ner = Annotated[tuple[int, int, Label, Any], _with_confidence(3)]
_Relation = Annotated[tuple[int, int, int, int, Label, Any], _with_confidence(5)]


class _Dygie(Record):
    """Tokens count from the start of the document, and ends are inclusive."""

    sentences: list[list[str]]
    doc_key: Name | None = None
    dataset: Any = None
    ner: list[list[_Ner]] | None = None
    relations: list[list[_Relation]] | None = None
    predicted_ner: list[list[_Ner]] | None = None
    predicted_relations: list[list[_Relation]] | None = None
    clusters: Sequence[Any] = ()
    events: Sequence[list[Any]] = ()


def parse_dygie(records: Sequence[Located], reading: Reading) -> list[Passage]:
    """A model's output repeats the gold beside its predictions."""
    present = {key for record in records for key in record.value}
    predicted = reading.takes_predictions(
        bool(present & {"ner", "relations"}),
        bool(present & {"predicted_ner", "predicted_relations"}),
    )
    return parse_each(records, lambda record: _from_dygie(record, reading, predicted))


def _from_dygie(record: Located, reading: Reading, predicted: bool) -> Passage:
    found = validated(_Dygie, record.value)
    passage = _unlabelled(found.doc_key, record, found.sentences)
    if found.dataset is not None:
        passage = replace(passage, extra={**passage.extra, "dataset": found.dataset})
    ner = found.predicted_ner if predicted else found.ner
    relations = found.predicted_relations if predicted else found.relations
    if ner is None and relations is None:
        return passage
    draft = Draft(passage, reading, record.where)
    for _ in found.clusters:
        draft.note("left out a coreference cluster")
    for _ in (event for sentence in found.events for event in sentence):
        draft.note("left out an event")
    for number, rows in enumerate(ner or ()):
        start = sum(map(len, found.sentences[:number]))
        for first, last, label, confidence in rows:
            if 0 <= first < start:
                raise InputError(
                    f"sentence {number + 1} starts at token {start}, but has an entity at {first};"
                    " tokens count from the start of the document"
                )
            draft.add_tokens(first, last + 1, label, confidence)
    for a, b, c, d, label, confidence in (row for rows in relations or () for row in rows):
        head, tail = draft.add_tokens(a, b + 1, UNTYPED), draft.add_tokens(c, d + 1, UNTYPED)
        draft.link(head, tail, label, confidence)
    return draft.finished()


def with_first_types(passage: Passage) -> Passage:
    """A relation of DyGIE's joins spans, and cannot say which of a span's types it means."""
    first = {entity.pieces: entity for entity in reversed(passage.entities)}
    links = (Link(first[a.pieces], first[b.pieces], label) for a, b, label in passage.links)
    return passage.labelled(passage.entities, links, passage.origin)


def to_dygie(passages: Sequence[Passage]) -> Iterator[dict[str, Any]]:
    for passage in map(Passage.cut_at_entities, passages):
        words, record = passage.words, dict[str, Any](doc_key=passage.id)
        if "dataset" in passage.extra:
            record["dataset"] = passage.extra["dataset"]
        record["sentences"] = [words[first:last] for first, last in passage.sentences]
        if passage.origin != "blank":
            typed = [([it], it.label) for it in passage.entities if it.label != UNTYPED]
            record["ner"] = _by_sentence(passage, typed)
            record["relations"] = _by_sentence(
                passage, [(it[:2], it.label) for it in passage.links]
            )
        yield record


def _by_sentence(passage: Passage, items: Sequence[tuple[Sequence[Entity], str]]) -> list[Any]:
    rows: list[list[Any]] = [[] for _ in passage.stops]
    for entities, label in items:
        ends = [
            end for first, last in map(passage.token_range, entities) for end in (first, last - 1)
        ]
        rows[bisect_right(passage.stops, ends[0])].append([*ends, label])
    return rows


# GLiNER's training data


class _Gliner(Record):
    tokenized_text: list[str]
    ner: list[tuple[int, int, Label]]  # ends are inclusive


def from_gliner(record: Located, reading: Reading) -> Passage:
    found = validated(_Gliner, record.value)
    draft = Draft(Passage.of_words(record.name, [found.tokenized_text]), reading, record.where)
    for first, last, label in found.ner:
        draft.add_tokens(first, last + 1, label)
    return draft.finished()


# Hugging Face datasets


class _Tagged(Record):
    id: Name | None = None
    tokens: list[str] = keys("tokens", "words", default=...)
    gold: list[StrictInt | Label] | None = keys(*GOLD_TAGS)
    predicted: list[StrictInt | Label] | None = keys(*PREDICTED_TAGS)


def is_tagged(record: dict[str, Any]) -> bool:
    has_tags = any(isinstance(record.get(key), list) for key in (*GOLD_TAGS, *PREDICTED_TAGS))
    return has_tags and ("tokens" in record or "words" in record)


def parse_tagged(records: Sequence[Located], reading: Reading) -> list[Passage]:
    sentences = parse_each(records, lambda record: validated(_Tagged, record.value))
    gold, predicted = [it.gold for it in sentences], [it.predicted for it in sentences]
    wanted = predicted if reading.takes_predictions(any(gold), any(predicted)) else gold
    names = {tag: str(tag) for tags in wanted for tag in tags or ()}
    if any(isinstance(tag, int) for tag in names):
        names |= _tag_names(Path(records[0].place.file).with_name(TAG_NAMES), names)
    scheme = Scheme.of(names[tag] for tags in wanted for tag in tags or ())
    passages = []
    for record, sentence, tags in zip(records, sentences, wanted, strict=True):
        draft = Draft(_unlabelled(sentence.id, record, [sentence.tokens]), reading, record.where)
        with record.blamed():
            if tags is not None and len(tags) != len(sentence.tokens):
                raise InputError(f"there are {len(sentence.tokens)} tokens but {len(tags)} tags")
            add_tagged(draft, 0, [scheme.tags(names[tag]) for tag in tags or ()], scheme)
        passages.append(draft.passage if tags is None else draft.finished())
    return passages


class _Names(Record):
    names: list[Label] = keys(
        *(AliasPath("features", it, "feature", "names") for it in GOLD_TAGS), default=...
    )


def _tag_names(path: Path, used: Iterable[int | str]) -> dict[int | str, str]:
    if not path.is_file():
        raise InputError(
            f"the tags (ner_tags) are numbers; save their names beside the file, in {TAG_NAMES},"
            " with dataset.info.write_to_directory, or write names such as B-PER in their place"
        )
    with blaming(path):
        names: dict[int | str, str] = dict(enumerate(validated(_Names, read_json(path)).names))
    if unnamed := [tag for tag in used if isinstance(tag, int) and tag not in names]:
        raise InputError(f"{path} has no name for the tag {unnamed[0]}")
    return names


def to_tagged(passages: Sequence[Passage]) -> Iterator[dict[str, Any]]:
    for passage in map(Passage.cut_at_entities, passages):
        record = {"id": passage.extra.get("id", passage.id), "tokens": passage.words}
        yield record if passage.origin == "blank" else record | {"ner_tags": to_bio(passage)[0]}
