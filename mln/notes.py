"""Warnings: what is worth saying about input that is not a mistake, and how it reaches the user."""

from __future__ import annotations

import inspect
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

from jointie.mln.errors import Place, others


class JointieWarning(UserWarning):
    """The category of jointie's warnings, for the filters of Python's `warnings` module."""


class Note(str):
    """One warning. It is the line that users read, so it is printed and stored like any string.

    Notes of one ``kind`` differ only in their particulars, and only the first is shown. A place
    is a position in a file, or a name such as that of a document.
    """

    kind: str
    place: Place | str | None
    text: str

    def __new__(cls, kind: str, place: Place | str | None, text: str) -> Self:
        where = replace(place, column=None) if isinstance(place, Place) else place
        note = super().__new__(cls, f"{where}: {text}" if where else text)
        note.kind, note.place, note.text = kind, place, text
        return note

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.kind, self.place, self.text


class Notes:
    """Counts notes by kind, and warns of each kind once in its life.

    A ``with`` block warns when it ends without an error.
    """

    def __init__(self, notes: Iterable[str] = ()) -> None:
        self.counts: Counter[str] = Counter()
        self._first: dict[str, Note] = {}
        self._said: set[str] = set()
        self.extend(notes)

    def add(self, kind: str, place: Place | str | None, text: str) -> None:
        self.extend([Note(kind, place, text)])

    def extend(self, notes: Iterable[str]) -> None:
        """A plain string, such as one that was read from a file, is a kind of its own."""
        for line in notes:
            note = line if isinstance(line, Note) else Note(line, None, line)
            self._first.setdefault(note.kind, note)
            self.counts[note.kind] += 1

    def summary(self) -> list[Note]:
        """The first note of each kind, with the number of the others."""
        return [
            Note(kind, first.place, first.text + others(self.counts[kind]))
            for kind, first in self._first.items()
        ]

    def warn(self, notes: Iterable[str] = ()) -> None:
        """Adds these notes, and issues a `JointieWarning` for each kind that has not had one."""
        self.extend(notes)
        if len(self._said) == len(self._first):
            return
        for note in self.summary():
            if note.kind not in self._said:
                self._said.add(note.kind)
                warnings.warn(JointieWarning(note), stacklevel=_level_of_caller())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self.warn()


def warn(kind: str, place: Place | str | None, text: str) -> None:
    """For a warning that can arise only once in a call."""
    Notes().warn([Note(kind, place, text)])


@contextmanager
def printing_warnings() -> Iterator[None]:
    """For commands: each of jointie's warnings is one plain line on standard error."""
    show_others = warnings.showwarning
    printed: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if not issubclass(category, JointieWarning):
            show_others(message, category, *where)
        elif str(message) not in printed:
            printed.add(str(message))
            print(f"warning: {message}", file=sys.stderr)

    with warnings.catch_warnings(action="always", category=JointieWarning):
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def _level_of_caller() -> int:
    """The ``stacklevel`` at which a warning points to the user's own line."""
    level, frame = 0, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").split(".")[0] == "jointie":
        level, frame = level + 1, frame.f_back
    return level
