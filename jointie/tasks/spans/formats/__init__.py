"""Reading and writing annotated text. A file's format is told from its name and its contents."""

from __future__ import annotations

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TextIO
from unicodedata import normalize

from jointie.extraction.passage import Link, Passage
from jointie.mln.errors import InputError, Place
from jointie.mln.files import read_lines, writing
from jointie.tasks.spans.formats import aste, brat, columns, label_studio, plain, records, tokenised
from jointie.tasks.spans.omissions import Omissions
from jointie.validation import blaming, check_names

Parts = dict[str | None, list[Passage]]


class JsonFormat(NamedTuple):
    key: str  # that marks its records
    parse: Callable[[Any, str, Place, Omissions], Passage]
    record: Callable[[Passage], dict[str, Any]]
    lines: bool  # JSON Lines, not one list


JSON_FORMATS = {
    "dygie": JsonFormat("sentences", tokenised.from_dygie, tokenised.to_dygie, lines=True),
    "label-studio": JsonFormat("data", label_studio.from_task, label_studio.to_task, lines=False),
    "plain": JsonFormat("spans", plain.from_line, plain.to_line, lines=True),
    "spert": JsonFormat("tokens", tokenised.from_spert, tokenised.to_spert, lines=False),
}
TEXT_FORMATS: dict[str, Any] = {"conll": columns, "aste": aste}
FORMATS = ("brat", *JSON_FORMATS, *TEXT_FORMATS)
PARTS = {"train": "train", "training": "train", "test": "test", "testb": "test"} | dict.fromkeys(
    ("dev", "development", "val", "valid", "validation", "testa"), "dev"
)


def format_of(path: Path) -> str:
    if _is_brat(path):
        return "brat"
    if _is_json(path):
        return next((_json_format(record) for _, _, record in _records(path)), "plain")
    line = next((line for _, line in read_lines(path) if line.strip()), "")
    return "aste" if aste.SEPARATOR in line else "conll"


def read_parts(path: Path) -> Parts:
    with Omissions() as omissions:
        return _read_parts(path, omissions)


def _read_parts(path: Path, omissions: Omissions) -> Parts:
    """The passages under ``None``; or by part, from a JSON object of train, dev and test."""
    if str(path) == "-" or path.is_fifo():
        raise InputError(
            "expected a file, since it is read twice to tell its format", Place(str(path))
        )
    if _is_brat(path) or not _is_json(path):
        parts: Parts = {None: TEXT_FORMATS.get(format_of(path), brat).read(path, omissions)}
    else:
        parts = _read_json(path, omissions)
    parts = {part: list(map(_with_composed_labels, passages)) for part, passages in parts.items()}
    _warn_of_like_labels(path, [passage for passages in parts.values() for passage in passages])
    return parts


def _with_composed_labels(passage: Passage) -> Passage:
    """An accent may be saved as part of its letter or after it, and both look the same."""

    def composed(item: Any) -> Any:
        return item._replace(label=normalize("NFC", item.label))

    links = (composed(Link(composed(a), composed(b), label)) for a, b, label in passage.links)
    return replace(passage.labelled(map(composed, passage.entities), links), origin=passage.origin)


def _warn_of_like_labels(path: Path, passages: Sequence[Passage]) -> None:
    for field in ("entities", "links"):
        spellings = defaultdict(list)
        for label in sorted({item.label for it in passages for item in getattr(it, field)}):
            spellings[normalize("NFKC", label).casefold().strip(" .")].append(label)
        if alike := [" and ".join(map(repr, it)) for it in spellings.values() if it[1:]]:
            print(
                f"warning: {path}: these are different labels: {'; '.join(alike)}", file=sys.stderr
            )


def _read_json(path: Path, omissions: Omissions) -> Parts:
    parts: Parts = {}
    for part, place, record in _records(path):
        passages = parts.setdefault(part, [])
        name = f"{part}/{len(passages) + 1}" if part else str(len(passages) + 1)
        try:
            parse = JSON_FORMATS[_json_format(record)].parse
            passages.append(parse(record, name, place, omissions))
        except InputError as error:
            fault = error.message
            raise InputError(fault if place.line else f"record {name}: {fault}", place) from None
    return parts


def read(path: str | Path) -> list[Passage]:
    path = Path(path)
    with Omissions() as omissions:
        return [passage for part in _read_parts(path, omissions).values() for passage in part]


def write(passages: Sequence[Passage], file: TextIO, format: str) -> None:
    check_names("format", [format], FORMATS)
    if format == "brat":
        raise InputError("brat files need a folder to go into; give one, or choose another format")
    if format in TEXT_FORMATS:
        with Omissions() as omissions:
            TEXT_FORMATS[format].write(passages, file, omissions)
        return
    lines = [json.dumps(JSON_FORMATS[format].record(it), ensure_ascii=False) for it in passages]
    if JSON_FORMATS[format].lines:
        file.writelines(f"{line}\n" for line in lines)
    else:
        file.write("[\n" + ",\n".join(lines) + "\n]\n")


def save(passages: Sequence[Passage], path: Path | None, format: str) -> None:
    """To a file, to a folder for brat, or without a path to standard output."""
    if format == "brat" and path is not None:
        return brat.write(passages, path)
    with writing(path) as file:
        return write(passages, file, format)


def _is_brat(path: Path) -> bool:
    annotated = path.suffix == ".txt" and path.with_suffix(".ann").is_file()
    return path.is_dir() or path.suffix == ".ann" or annotated


def _is_json(path: Path) -> bool:
    if {".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes}:
        return True
    line = next((line for _, line in read_lines(path) if line.strip()), "")
    return "".join(line.split()).startswith(('{"', '[{"')) or line.strip() in ("[", "{")


def _records(path: Path) -> Iterator[tuple[str | None, Place, Any]]:
    """Each record with its part, if the file has parts."""
    for place, value in records.values(path):
        parted = isinstance(value, dict) and value and value.keys() <= PARTS.keys()
        for key, listed in value.items() if parted else [("", value)]:
            for record in listed if isinstance(listed, list) else [listed]:
                with blaming(place):
                    _json_format(record)
                yield PARTS.get(key), place, record


def _json_format(record: Any) -> str:
    keys = record if isinstance(record, dict) else ()
    for name, format in JSON_FORMATS.items():
        if format.key in keys:
            return name
    if keys and record.keys() <= {"id", "text"}:
        return "plain"
    expected = ", ".join(f"'{format.key}' ({name})" for name, format in JSON_FORMATS.items())
    raise InputError(f"expected objects with one of the keys {expected}; found {record!r:.60}")
