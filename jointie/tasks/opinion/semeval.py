"""The JSON of SemEval-2022 Task 10, which is also the format of predictions."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from jointie.extraction.text import between_spaces, whole_characters
from jointie.mln.errors import InputError, Place, unknown
from jointie.mln.notes import Notes
from jointie.records import Located, read_records
from jointie.tasks.opinion.sentences import (
    KINDS,
    Mention,
    Opinion,
    Range,
    Sentence,
    Span,
)

MAX_TOKENS = 2_000  # in a sentence
MIN_GROUPS = 10  # ids that give fewer articles than this do not name articles

ELEMENTS = {"Polar_expression": "expression", "Source": "source", "Target": "target"}
UNLINKED = "unlinked"  # our addition, which the official scorer ignores: spans in no opinion

_OFFSETS = re.compile(r"\s*([0-9]{1,12})\s*:\s*([0-9]{1,12})\s*")


OUTSIDE = "offsets outside their sentence"
MISMATCH = "offsets that do not give their strings"

Note = Callable[[str, str], None]  # takes a kind of flaw and its description


def read(path: Path, strict: bool = True) -> list[Sentence]:
    return parse(read_records(path), strict)


def parse(records: Sequence[Located], strict: bool) -> list[Sentence]:
    """A corpus to learn from is read strictly. Anyone's predictions are scored by their offsets, as
    the official scorer does, with a warning for each kind of flaw."""
    notes = Notes()

    def note(place: Place, which: str, kind: str, description: str) -> None:
        if strict and kind == OUTSIDE:
            raise InputError(description)
        notes.add(kind, place, f"{which}: {description}")

    sentences: dict[str, Sentence] = {}
    for record, place, number in records:
        name = record.get("sent_id") if isinstance(record, dict) else None
        which = f"sentence {number}" + (f" ('{name}')" if isinstance(name, str) else "")
        try:
            sentence = _sentence(record, partial(note, place, which))
            if sentence.id in sentences:
                raise InputError("an earlier sentence has the same sent_id")
        except InputError as error:
            raise InputError(f"{which}: {error.message}", place) from None
        sentences[sentence.id] = sentence
    notes.warn()
    if len({sentence.group for sentence in sentences.values()}) < MIN_GROUPS:
        return [replace(sentence, article="") for sentence in sentences.values()]
    return list(sentences.values())


def _field(record: Any, key: str, kind: Any, expected: str) -> Any:
    if not isinstance(record, dict):
        raise InputError(f"expected an object with the key '{key}'")
    if not isinstance(record.get(key), kind):
        raise InputError(f"expected '{key}' to be {expected}")
    return record.get(key)


def _sentence(record: Any, note: Note) -> Sentence:
    name = whole_characters(str(_field(record, "sent_id", str | int, "a string")).strip())
    text = _field(record, "text", str, "a string")
    tokens = between_spaces(text)
    if len(tokens) > MAX_TOKENS:
        raise InputError(f"it has {len(tokens):,} tokens; the limit is {MAX_TOKENS:,}")
    listed = _field(record, "opinions", list, "an array")
    opinions = tuple(_opinion(item, text, note) for item in listed)
    mentions = []
    unlinked = _field(record, UNLINKED, dict | None, "an object") or {}
    for kind in unlinked:
        if kind not in KINDS:
            raise unknown("kind of span", kind, KINDS)
        spans = _field(unlinked, kind, list, "an array")
        mentions += [Mention(kind, _span(span, kind, text, note)) for span in spans]
    return Sentence.of_tokens(name, _article(name), text, tokens).with_opinions(opinions, mentions)


def _article(name: str) -> str:
    """An id is an article's name and then numbers: ``108886-02-01``."""
    parts = name.split("-")
    while len(parts) > 1 and parts[-1].isdigit():
        parts.pop()
    return "-".join(parts)


def _opinion(record: Any, text: str, note: Note) -> Opinion:
    spans = (_span(_field(record, key, list, "an array"), key, text, note) for key in ELEMENTS)
    expression, source, target = spans
    polarity, intensity = (
        _field(record, key, str | None, "a string") for key in ("Polarity", "Intensity")
    )
    return Opinion(expression, source, target, polarity and polarity.strip(), intensity)


def _span(element: Any, key: str, text: str, note: Note) -> Span:
    """Offsets decide, as in the official scorer: the strings beside them are sometimes wrong."""
    if not (isinstance(element, list) and len(element) == 2 and isinstance(element[1], list)):
        raise InputError(f"expected '{key}' to be [[strings], [offsets]], or [[], []]")
    strings = [str(it).strip() for it in element[0]] if isinstance(element[0], list) else []
    pieces = set()
    for offsets in element[1]:
        match = _OFFSETS.fullmatch(offsets) if isinstance(offsets, str) else None
        if not match:
            raise InputError(f"expected the offsets of '{key}' as \"start:end\", not {offsets!r}")
        start, end = int(match[1]), int(match[2])
        if start < end == len(text) + 1:  # as once in MultiBooked's test file
            end -= 1
        if not start <= end <= len(text):
            note(OUTSIDE, f"'{key}' {offsets} is not within the text's {len(text)} characters")
        elif strings and (found := text[start:end].strip()) not in strings:
            note(MISMATCH, f"'{key}' {offsets} is {found[:40]!r}, not {strings[0][:40]!r}")
        pieces.add((start, end))
    return tuple(sorted(pieces))


def write(sentences: Sequence[Sentence], file: TextIO) -> None:
    lines = (json.dumps(_record(sentence), ensure_ascii=False) for sentence in sentences)
    file.write("[\n" + ",\n".join(lines) + "\n]\n")


def _record(sentence: Sentence) -> dict[str, Any]:
    raw = sentence.tokens != between_spaces(sentence.text)  # the format wants spaced tokens
    text = " ".join(sentence.words) if raw else sentence.text
    spaced = replace(sentence, text=text, tokens=between_spaces(text))

    def element(span: Span) -> list[list[str]]:
        pieces: Sequence[Range] = span
        if raw:
            pieces = [spaced.characters(*tokens) for tokens in sentence.token_ranges(span)]
        return [[text[start:end] for start, end in pieces], [f"{a}:{b}" for a, b in pieces]]

    opinions = [
        {key: element(getattr(opinion, field)) for key, field in ELEMENTS.items()}
        | {"Polarity": opinion.polarity, "Intensity": opinion.intensity}
        for opinion in sentence.opinions
    ]
    record: dict[str, Any] = {"sent_id": sentence.id, "text": text, "opinions": opinions}
    in_opinions = sentence.with_opinions(sentence.opinions)
    for kind in KINDS:
        linked = set(in_opinions.spans(kind))
        if loose := [element(span) for span in sentence.spans(kind) if span not in linked]:
            record.setdefault(UNLINKED, {})[kind] = loose
    return record
