"""JSON records, from a file or from memory, each with where to find it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from jointie.mln.errors import InputError, Place
from jointie.mln.formats import jsonl

T = TypeVar("T")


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


def parse_each(records: Iterable[Located], parse: Callable[[Located], T]) -> list[T]:
    """An error names its record."""
    parsed = []
    for record in records:
        with record.blamed():
            parsed.append(parse(record))
    return parsed


def numbered(values: Iterable[Any], file: str) -> list[Located]:
    return [Located(it, Place(file), str(number)) for number, it in enumerate(values, 1)]


def read_records(path: str | Path) -> list[Located]:
    """Whatever the file's ending. A file of one object has one record."""
    records = []
    for number, (place, value) in enumerate(jsonl.read_records(path), 1):
        if isinstance(value, InputError):
            raise value
        records.append(Located(value, place, str(number)))
    return records
