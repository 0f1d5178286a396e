"""Reading and writing annotated text. A file's format is told from its name and its contents."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO
from unicodedata import normalize

from jointie.extraction.passage import Passage
from jointie.mln.errors import InputError, Place
from jointie.mln.files import writing
from jointie.mln.notes import Notes
from jointie.records import Located, numbered, parse_each, read_records
from jointie.tasks.spans.formats import (
    aste,
    brat,
    columns,
    detection,
    inline,
    label_studio,
    limits,
    plain,
    tokenised,
)
from jointie.tasks.spans.formats.limits import NO_GAPS, NO_RELATIONS, ONE_WORD, TYPED, Limit
from jointie.tasks.spans.formats.reading import ONE_SIDE, Reading
from jointie.validation import blaming

Parts = dict[str | None, list[Passage]]
Parser = Callable[[Sequence[Located], Reading], list[Passage]]
Lines = Callable[[Sequence[Passage]], Iterable[str]]
Records = Callable[[Sequence[Passage]], Iterable[Any]]


def _each(parse: Callable[[Located, Reading], Passage]) -> Parser:
    return lambda records, reading: parse_each(records, lambda it: parse(it, reading))


def _as_lines(records: Records) -> Lines:
    return lambda passages: (json.dumps(it, ensure_ascii=False) for it in records(passages))


def _as_list(records: Records) -> Lines:
    return lambda passages: ["[", ",\n".join(_as_lines(records)(passages)), "]"]


class Writer(NamedTuple):
    lines: Lines | None  # None for a folder
    limits: Sequence[Limit] = ()


READERS = {"brat": brat.read, "conll": columns.read, "aste": aste.read, "inline": inline.read}
PARSERS: dict[str, Parser] = {  # of JSON
    "label-studio": label_studio.parse,
    "label-studio-min": label_studio.parse_minimal,
    "dygie": tokenised.parse_dygie,
    "spert": _each(tokenised.from_spert),
    "tags": tokenised.parse_tagged,
    "gliner": _each(tokenised.from_gliner),
    "doccano": _each(plain.from_doccano),
    **dict.fromkeys(("plain", "triples", "spacy"), _each(plain.from_line)),
}
TWO_SIDED = ("conll", "label-studio", "dygie", "tags")  # with a place for gold and for predictions
_FLAT = (NO_RELATIONS, NO_GAPS, TYPED, limits.NO_OVERLAPS)
WRITERS = {
    "plain": Writer(_as_lines(plain.to_plain)),
    "triples": Writer(_as_lines(plain.to_triples), [NO_GAPS]),
    "brat": Writer(None, [TYPED, ONE_WORD]),
    "label-studio": Writer(_as_list(label_studio.to_tasks), [NO_GAPS, TYPED]),
    "doccano": Writer(_as_lines(plain.to_doccano), [NO_GAPS, TYPED]),
    "spacy": Writer(_as_list(plain.to_spacy), _FLAT),
    "spert": Writer(_as_list(tokenised.to_spert), [NO_GAPS, TYPED]),
    "dygie": Writer(_as_lines(tokenised.to_dygie), [NO_GAPS, limits.FIRST_TYPES]),
    "tags": Writer(_as_lines(tokenised.to_tagged), _FLAT),
    "conll": Writer(columns.write, [NO_RELATIONS, NO_GAPS, TYPED]),
    "inline": Writer(inline.write, [NO_RELATIONS, NO_GAPS, TYPED, ONE_WORD, limits.NO_CROSSING]),
    "aste": Writer(aste.write, [limits.TRIPLETS]),
}
FORMATS = tuple(WRITERS)
# These keep neither a document without text, nor that nobody has annotated one.
_LINE_BASED = ("conll", "inline", "aste")


def format_of(path: Path) -> str:
    """The format in which to write something like this file."""
    format = detection.text_format(path) or detection.json_format(_json_records(path))
    return {"label-studio-min": "label-studio"}.get(
        format, format if format in WRITERS else "plain"
    )


def _json_records(path: Path) -> list[Located]:
    return [it for records in detection.by_part(read_records(path)).values() for it in records]


def read(path: str | Path, reading: Reading | None = None) -> list[Passage]:
    """By default, the gold."""
    return [it for passages in read_parts(Path(path), reading).values() for it in passages]


def read_parts(path: Path, reading: Reading | None = None) -> Parts:
    """The passages under ``None``; or by part, from a JSON object of train, dev and test."""
    reading = reading or Reading()
    with reading.notes, blaming(path):
        if format := detection.text_format(path):
            if reading.both and format not in TWO_SIDED:
                raise InputError(ONE_SIDE)
            parts: Parts = {None: READERS[format](path, reading)}
        else:
            parts = _parse(read_records(path), reading)
        _note_doubts(str(path), parts, reading)
    return parts


def parse(records: Sequence[Any], name: str, reading: Reading) -> list[Passage]:
    """From JSON records in memory."""
    with reading.notes, blaming(Place(name)):
        parts = _parse(numbered(records, name), reading)
        _note_doubts(name, parts, reading)
    return [it for passages in parts.values() for it in passages]


def _parse(records: Sequence[Located], reading: Reading) -> Parts:
    parts = detection.by_part(records)
    format = detection.json_format([it for some in parts.values() for it in some])
    if format not in TWO_SIDED:
        parts = {part: list(detection.one_side(some, reading)) for part, some in parts.items()}
    return {part: PARSERS[format](some, reading) for part, some in parts.items()}


def _note_doubts(name: str, parts: Parts, reading: Reading) -> None:
    passages = [it for some in parts.values() for it in some]
    if reading.predicted and passages and all(it.origin == "blank" for it in passages):
        reading.note(name, "it has texts, but no predictions")
    for field in ("entities", "links"):
        spellings = defaultdict(list)
        for label in sorted({item.label for it in passages for item in getattr(it, field)}):
            spellings[normalize("NFKC", label).casefold().strip(" .")].append(label)
        if alike := [" and ".join(map(repr, it)) for it in spellings.values() if len(it) > 1]:
            reading.note(name, f"these are different labels: {'; '.join(alike)}")


def write(passages: Sequence[Passage], file: TextIO, format: str) -> None:
    lines = WRITERS[format].lines
    if lines is None:
        raise InputError("brat files need a folder to go into; give one, or choose another format")
    file.writelines(f"{line}\n" for line in lines(_fitted(passages, format)))


def save(passages: Sequence[Passage], path: Path | None, format: str) -> None:
    """To a file, to a folder for brat, or without a path to standard output."""
    if format == "brat" and path is not None:
        brat.save(_fitted(passages, format), path)
    else:
        with writing(path) as file:
            write(passages, file, format)


def _fitted(passages: Sequence[Passage], format: str) -> list[Passage]:
    found = []
    with Notes() as notes:
        for passage in passages:
            where = f"document {passage.id}"
            if format in _LINE_BASED and not passage.unspaced:
                notes.add("no text", where, f"left out, since {format} cannot hold an empty text")
                continue
            if format in _LINE_BASED and passage.origin == "blank":
                text = f"nobody has annotated it, but in {format} it will seem to have no entities"
                notes.add("blank", where, text)
            found.append(limits.fitted(passage, WRITERS[format].limits, format, notes))
    return found
