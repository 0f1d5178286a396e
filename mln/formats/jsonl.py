"""Instances and answers as JSON Lines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from jointie.mln.constants import text_of
from jointie.mln.errors import InputError, Place, unknown
from jointie.mln.files import parse_json, read_json, read_lines
from jointie.mln.instance import KINDS, Instance
from jointie.mln.language.syntax import Program

FORMAT = 1  # of a line that states none
_ATOMS = ("scores", "facts", "gold")
KEYS = ("id", *_ATOMS, "kind", "text", "data")
_FENCE = re.compile(r"```\w*\s*$")  # around a language model's answer
_BEFORE_ITEM = re.compile(r"\s*[\[,]\s*")


def read_instances(path: str | Path) -> Iterator[Instance]:
    """The instances in a file of JSON Lines, or of one JSON list.

    Their rows are checked later, against the rules that they are ground with.
    """
    return raising(instances_or_errors(path))


def raising(instances: Iterable[Instance | InputError]) -> Iterator[Instance]:
    for each in instances:
        if isinstance(each, InputError):
            raise each
        yield each


def instances_or_errors(path: str | Path) -> Iterator[Instance | InputError]:
    """A bad record gives its error, and reading goes on."""
    seen: dict[str, int | None] = {}
    for place, record in read_records(path):
        try:
            if isinstance(record, InputError):
                raise record
            instance = parse_instance(record, place)
            _check_writable(instance)
            if (name := text_of(instance.id)) in seen:
                raise InputError(f"the id '{name}' was already used on line {seen[name]}", place)
        except InputError as error:
            yield error
        else:
            seen[name] = place.line
            yield instance


def _check_writable(instance: Instance) -> None:
    """Python reads NaN and Infinity, but an answer that carried them would not be JSON."""
    if instance.data is not None:
        try:
            line_of(instance.data)
        except ValueError:
            raise InputError("'data' holds NaN or Infinity; write null", instance.place) from None


def read_records(path: str | Path) -> Iterator[tuple[Place, Any]]:
    """The value on each line, or its `InputError`; or else the items of the file's one list."""
    lines = ((at, "" if _FENCE.match(line) else line) for at, line in read_lines(path))
    place, first = next(((at, line) for at, line in lines if line.strip()), (Place(str(path)), ""))
    if first.lstrip().startswith("[") or first.rstrip().endswith(("{", "[", ",")):
        rest = list(lines)
        if not (first.rstrip().endswith("]") and any(line.startswith("[") for _, line in rest)):
            yield from _items("\n".join([first, *(line for _, line in rest)]), place)
            return
        lines = (numbered for numbered in rest)  # a list on each line
    for at, line in chain([(place, first)], lines):
        if line and not line.isspace():
            try:
                yield at, parse_json(line, at)
            except InputError as error:
                yield at, error


def _items(text: str, place: Place) -> Iterator[tuple[Place, Any]]:
    """Those of a JSON list, each with the place where it starts. An object is a list of one."""
    items = parse_json(text, place)
    if not isinstance(items, list):
        yield place, items
        return
    line, line_start, start, end = place.line or 1, 0, 0, 0
    for item in items:
        gap = _BEFORE_ITEM.match(text, end)
        assert gap, "the text is a valid list"
        previous, start = start, gap.end()
        line += text.count("\n", previous, start)
        line_start = max(line_start, text.rfind("\n", previous, start) + 1)
        yield Place(place.file, line, start - line_start + 1), item
        _, end = json.JSONDecoder().raw_decode(text, start)


def parse_instance(record: Any, place: Place | None = None) -> Instance:
    if not isinstance(record, dict):
        raise InputError('expected one object for each instance: {"id": ..., "scores": {}}', place)
    if record.get("format", FORMAT) != FORMAT:
        raise InputError(f"format {record['format']!r} needs a newer jointie", place)
    for key, value in record.items():
        if key not in ("format", *KEYS):
            error = unknown("key", str(key), KEYS)
            raise InputError(f"{error.message} (anything of your own goes under 'data')", place)
        if key in _ATOMS and not isinstance(value, dict | None):
            raise InputError(f"expected '{key}' to be an object of rows by predicate", place)
    if type(record.get("id")) not in (str, int):
        raise InputError("expected an 'id' that is a string or a whole number", place)
    kind, text = record.get("kind"), record.get("text")
    if kind not in (None, *KINDS):
        raise unknown("kind of score", str(kind), KINDS, place)
    if not isinstance(text, str | None):
        raise InputError("expected 'text' to be a string; anything else goes under 'data'", place)
    scores, facts = record.get("scores") or {}, record.get("facts") or {}
    gold, data = record.get("gold"), record.get("data")
    return Instance(scores, facts, gold, record["id"], place, kind, text, data)


def with_facts_from(path: str | Path | None, program: Program) -> Program:
    """The program with the shared facts in the file, if there is one."""
    if path is None:
        return program
    from jointie.mln.grounding.shared import with_facts  # compiled, so slow to import

    facts, place = read_json(path), Place(str(path))
    if not isinstance(facts, dict):
        raise InputError('expected one object of rows by predicate: {"Near": [["a", "b"]]}', place)
    return with_facts(program, facts, place)


def instance_json(instance: Instance) -> str:
    record = {"id": instance.id, "facts": instance.facts, "scores": instance.scores}
    optional = {key: getattr(instance, key) for key in ("gold", "kind", "text", "data")}
    return line_of(record | {key: value for key, value in optional.items() if value is not None})


def line_of(record: Any) -> str:
    """Without its line ending."""
    return _ENCODER.encode(record)


_ENCODER = json.JSONEncoder(allow_nan=False, default=lambda numpy_value: numpy_value.tolist())
