"""Files of JSON records, saved as one list or as one record on each line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from jointie.mln.errors import InputError, Place
from jointie.mln.files import parse_json, read_text


class Located(NamedTuple):
    """A JSON value, and where to find it."""

    value: Any
    place: Place
    name: str  # its number among the records

    @property
    def where(self) -> str:
        return str(self.place) if self.place.line else f"{self.place}: record {self.name}"

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Errors name the record's line, or its number if it has no line of its own."""
        try:
            yield
        except InputError as error:
            record = "" if self.place.line else f"record {self.name}: "
            raise InputError(record + error.message, self.place) from None


def numbered(values: Iterable[Any], file: str) -> list[Located]:
    return [Located(it, Place(file), str(number)) for number, it in enumerate(values, 1)]


def read_records(path: str | Path) -> list[Located]:
    """Whatever the file's ending. A file of one object has one record."""
    text = re.sub(r"(?m)^```\w*[ \t]*$", "", read_text(path))  # as a language model fences it
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if len(lines) > 1 and re.fullmatch(r"\{.*\}|\[.*\]", lines[0][1].strip()):
        places = [(Place(str(path), number), line) for number, line in lines]
        return [Located(parse_json(it, at), at, str(n)) for n, (at, it) in enumerate(places, 1)]
    value = parse_json(text, Place(str(path))) if lines else []
    return numbered(value if isinstance(value, list) else [value], str(path))
