"""The field's file formats: NUSTM's text, with ECF's form of it, RankCP's JSON and RECCON's."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, TextIO, TypeVar

from pydantic import BaseModel, Field, StrictInt, StringConstraints, TypeAdapter, ValidationError

from jointie.mln.errors import InputError, Place
from jointie.mln.files import read_json, read_lines
from jointie.tasks.emotion_cause.document import Clause, Document, Pair

MAX_CLAUSES = 2_000  # in one document: graph attention takes the square of this

Found = Iterator[tuple[Place, Document]]
Writer = Callable[[Sequence[Document], TextIO], None]
T = TypeVar("T")


def read(path: Path) -> list[Document]:
    return _distinct(_format_of(path)[0](path), Place(str(path)))


def parse(records: Sequence[Any], name: str) -> list[Document]:
    """From RankCP's records in memory."""
    return _distinct(_parse_array(records, Place(name)), Place(name))


def _distinct(found: Found, source: Place) -> list[Document]:
    documents: dict[str, Document] = {}
    for place, document in found:
        if document.id in documents:
            raise InputError(f"the document id '{document.id}' is used twice", place)
        documents[document.id] = document
    if not documents:
        raise InputError("expected documents, but there is none", source)
    return list(documents.values())


def write(documents: Sequence[Document], file: TextIO, like: Path | None = None) -> None:
    (_format_of(like)[1] if like else _write_text)(documents, file)


def _format_of(path: Path) -> tuple[Callable[[Path], Found], Writer]:
    first, *rest = [line for _, line in islice(_filled_lines(path), 3)] or [""]
    json_formats = {"[": (_read_array, _write_array), "{": (_read_dialogues, _write_dialogues)}
    is_ecf = any(map(_TURN.match, rest))
    return json_formats.get(first[:1], (_read_text, _write_turns if is_ecf else _write_text))


def _filled_lines(path: Path) -> Iterator[tuple[Place, str]]:
    return ((place, line.strip()) for place, line in read_lines(path) if line.strip())


def _document(id: str, clauses: Sequence[Clause], pairs: Iterable[Pair], place: Place) -> Document:
    if not 1 <= len(clauses) <= MAX_CLAUSES:
        message = f"document {id} has {len(clauses):,} clauses; expected 1 to {MAX_CLAUSES:,}"
        raise InputError(message, place)
    distinct = tuple(sorted(set(pairs)))
    for pair in distinct:
        if not all(1 <= number <= len(clauses) for number in pair):
            message = f"document {id} has clauses 1 to {len(clauses)}, but the pair {pair}"
            raise InputError(message, place)
    return Document(id, tuple(clauses), distinct)


def _clause(text: str, category: str, keyword: str, speaker: str | None = None) -> Clause:
    text, category, keyword = (" ".join(part.split()) for part in (text, category, keyword))
    labels = [None if part in ("", "null") else part for part in (category, keyword)]
    return Clause(text, labels[0], labels[1], speaker)


# NUSTM's text

_PAIR = re.compile(r"\(\s*(\d{1,9})\s*,\s*(\d{1,9})\s*\)")
_TURN = re.compile(r"\d{1,9}\s*\|")  # starts a line of one of ECF's conversations


def _read_text(path: Path) -> Found:
    lines = _filled_lines(path)
    for start, header in lines:
        *name, count = header.rsplit(maxsplit=1)
        if not name or not re.fullmatch(r"\d{1,9}", count):
            raise InputError("expected a document's id and number of clauses, as in '1 9'", start)
        at_pairs, line = _next(lines, "its line of pairs", start)
        rest = lines
        if _TURN.match(line):  # ECF leaves the line of pairs blank if there is none
            rest, line = chain([(at_pairs, line)], lines), ""
        if _PAIR.sub("", line).replace(",", "").strip() not in ("", "()"):
            raise InputError("expected pairs, as in '(7,9), (7,8)', or '()' for none", at_pairs)
        pairs = [(int(emotion), int(cause)) for emotion, cause in _PAIR.findall(line)]
        clauses = [
            _numbered(*_next(rest, f"clause {number} of {count}", start), number, count)
            for number in range(1, int(count) + 1)
        ]
        yield start, _document(name[0], clauses, pairs, at_pairs)


def _numbered(place: Place, line: str, number: int, count: str) -> Clause:
    """A line for a clause, or for a turn, which may end in a time that we have no use for."""
    is_turn = _TURN.match(line)
    fields = [" ".join(it.split()) for it in (line.split("|") if is_turn else line.split(",", 3))]
    if len(fields) < 4 or fields[0] != str(number):
        form = " | speaker | emotion | words" if is_turn else ",category,keyword,words"
        raise InputError(f"expected clause {number} of {count}, as '{number}{form}'", place)
    if is_turn:
        return _clause(
            fields[3], "" if fields[2] == "neutral" else fields[2], "", fields[1] or None
        )
    return _clause(fields[3], fields[1], fields[2])


def _next(lines: Iterator[tuple[Place, str]], what: str, start: Place) -> tuple[Place, str]:
    if (found := next(lines, None)) is None:
        raise InputError(f"the file ends before this document has {what}", start)
    return found


def _write_text(documents: Sequence[Document], file: TextIO) -> None:
    for document in documents:
        pairs = ", ".join(f"({emotion},{cause})" for emotion, cause in document.pairs)
        file.write(f"{document.id} {len(document.clauses)}\n {pairs or '()'}\n")
        for number, clause in enumerate(document.clauses, 1):
            labels = (part.replace(",", " ") for part in _labels(clause))
            file.write(f"{number},{','.join(labels)},{' '.join(clause.text.split())}\n")


def _write_turns(documents: Sequence[Document], file: TextIO) -> None:
    for document in documents:
        pairs = ",".join(f"({emotion},{cause})" for emotion, cause in document.pairs)
        file.write(f"{document.id} {len(document.clauses)}\n{pairs}\n")
        for number, clause in enumerate(document.clauses, 1):
            fields = (str(number), clause.speaker or "", clause.category or "neutral", clause.text)
            print(*(" ".join(it.replace("|", " ").split()) for it in fields), sep=" | ", file=file)


def _labels(clause: Clause) -> tuple[str, str]:
    return clause.category or "null", clause.keyword or "null"


# RankCP's JSON


class _ArrayClause(BaseModel):
    clause_id: int | None = None
    emotion_category: str | None = None
    emotion_token: str | None = None
    clause: str


class _ArrayDocument(BaseModel):
    doc_id: Annotated[str, Field(coerce_numbers_to_str=True)]
    doc_len: int | None = None
    pairs: list[tuple[StrictInt, StrictInt]]
    clauses: list[_ArrayClause]


def _validated(shape: type[T], value: Any, place: Place) -> T:
    try:
        return TypeAdapter(shape).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        key = "".join(f"[{part!r}]" for part in first["loc"])
        raise InputError(f"at {key}: {first['msg'].lower()}", place) from None


def _check_numbers(id: str, numbers: Sequence[int | None], key: str, place: Place) -> None:
    for expected, number in enumerate(numbers, 1):
        if number not in (None, expected):
            raise InputError(f"document {id} has {key} {number} in place of {expected}", place)


def _read_array(path: Path) -> Found:
    return _parse_array(read_json(path), Place(str(path)))


def _parse_array(records: Any, place: Place) -> Found:
    for entry in _validated(list[_ArrayDocument], records, place):
        id, parts = entry.doc_id, entry.clauses
        if entry.doc_len not in (None, len(parts)):
            message = f"document {id} has doc_len {entry.doc_len}, but {len(parts)} clauses"
            raise InputError(message, place)
        _check_numbers(id, [part.clause_id for part in parts], "clause_id", place)
        clauses = [
            _clause(part.clause, part.emotion_category or "", part.emotion_token or "")
            for part in parts
        ]
        yield place, _document(id, clauses, entry.pairs, place)


def _write_array(documents: Sequence[Document], file: TextIO) -> None:
    keys = ("clause_id", "emotion_category", "emotion_token", "clause")
    entries = [
        {
            "doc_id": document.id,
            "doc_len": len(document.clauses),
            "pairs": document.pairs,
            "clauses": [
                dict(zip(keys, (str(number), *_labels(clause), clause.text), strict=True))
                for number, clause in enumerate(document.clauses, 1)
            ],
        }
        for document in documents
    ]
    json.dump(entries, file, ensure_ascii=False)


# RECCON's dialogues

_EVIDENCE = "expanded emotion cause evidence"
_LATENT = "b"  # a cause that no turn states
_SPELLINGS = {
    "happy": "happiness",
    "happines": "happiness",
    "excited": "happiness",
    "sad": "sadness",
    "angry": "anger",
    "surprised": "surprise",
    "neutral": "null",
}


class _Turn(BaseModel):
    turn: int | None = None
    speaker: str | None = None
    utterance: str
    emotion: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] = "neutral"
    evidence: list[Annotated[int | str, Field(union_mode="left_to_right")]] = Field(
        [], validation_alias=_EVIDENCE
    )


def _read_dialogues(path: Path) -> Found:
    place = Place(str(path))
    for id, (turns,) in _validated(dict[str, tuple[list[_Turn]]], read_json(path), place).items():
        _check_numbers(id, [turn.turn for turn in turns], "turn", place)
        pairs = []
        for number, turn in enumerate(turns, 1):
            for cause in turn.evidence:
                if isinstance(cause, int):
                    pairs.append((number, cause))
                elif cause != _LATENT:
                    message = f"expected a turn's number or '{_LATENT}' as evidence, not '{cause}'"
                    raise InputError(f"document {id}, turn {number}: {message}", place)
        clauses = [
            _clause(turn.utterance, _SPELLINGS.get(turn.emotion, turn.emotion), "", turn.speaker)
            for turn in turns
        ]
        yield place, _document(id, clauses, pairs, place)


def _write_dialogues(documents: Sequence[Document], file: TextIO) -> None:
    dialogues = {}
    for document in documents:
        turns: list[dict[str, Any]] = [
            {
                "turn": number,
                "speaker": clause.speaker,
                "utterance": clause.text,
                "emotion": clause.category or "neutral",
            }
            for number, clause in enumerate(document.clauses, 1)
        ]
        for emotion, cause in document.pairs:
            turns[emotion - 1].setdefault(_EVIDENCE, []).append(cause)
        dialogues[document.id] = [turns]
    json.dump(dialogues, file, ensure_ascii=False, indent=1)
