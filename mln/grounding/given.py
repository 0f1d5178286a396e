"""Users' rows of constants, checked and turned into tables."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from jointie.mln.constants import Constants, number_of, text_of
from jointie.mln.errors import InputError
from jointie.mln.instance import Atoms, Instance
from jointie.mln.language.checker import check_arity
from jointie.mln.language.syntax import Predicate, Program, is_numeric
from jointie.solvers.arrays import Floats, Ints

MAX_SCORE = 1e12  # beyond it, sums of doubles lose ordinary scores altogether
ROW = (list, tuple, np.ndarray)
NUMBERS: tuple[Any, ...] = (int, float, np.integer, np.floating)


@dataclass(frozen=True, eq=False)
class ArrayRows(Sequence[tuple[Any, ...]]):
    """The rows of an array of scores. Grounding reads them without a Python object for each."""

    axes: Sequence[Sequence[Any]]  # per column, the constants along its axis
    positions: Ints  # per column and row
    scores: Floats

    def constants(self, rows: Any = slice(None)) -> list[tuple[Any, ...]]:
        """Of all the rows, or of those with these numbers."""
        columns = zip(self.axes, self.positions[:, rows].tolist(), strict=True)
        return list(zip(*(map(axis.__getitem__, at) for axis, at in columns), strict=True))

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        rows = zip(self.constants(), self.scores.tolist(), strict=True)
        return ((*constants, score) for constants, score in rows)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return ArrayRows(self.axes, self.positions[:, row], self.scores[row])
        return (*self.constants([row])[0], float(self.scores[row]))


@dataclass(frozen=True, eq=False)
class GivenAtoms:
    """One predicate's rows from every instance of a batch, in order."""

    source: list[Any] | ArrayRows  # a list has the constants as spelt, row after row
    counts: list[int]  # rows per instance
    rows: Ints
    scores: Floats | None

    @property
    def cells(self) -> list[Any]:
        """The constants as spelt, row after row."""
        source = self.source
        return source if isinstance(source, list) else [*chain.from_iterable(source.constants())]

    def spelt(self, rows: Ints) -> list[tuple[Any, ...]]:
        """The constants of the rows with these numbers."""
        source, arity = self.source, self.rows.shape[1] - 1
        if isinstance(source, ArrayRows):
            return source.constants(rows)
        return [tuple(source[at : at + arity]) for at in (rows * arity).tolist()]


def error_in(instance: Instance, message: str) -> InputError:
    return InputError(
        f"instance '{instance.id}': {message}" if instance.id != "" else message, instance.place
    )


def tabulate(
    program: Program,
    instances: Sequence[Instance],
    atoms: Sequence[Atoms],
    constants: Constants,
    *,
    scored: bool,
) -> dict[str, GivenAtoms]:
    """By predicate; ``atoms`` holds one field of each instance."""
    tables = {}
    for name in dict.fromkeys(chain.from_iterable(atoms)):
        listed = [by_predicate.get(name, ()) for by_predicate in atoms]
        try:
            tables[name] = _table(program.predicates[name], listed, constants, scored)
        except (KeyError, TypeError, ValueError, OverflowError):
            # The quick way cannot say which row is at fault, nor read the less usual shapes.
            listed = [
                _checked(program, instance, name, by_predicate[name], scored)
                if name in by_predicate
                else ()
                for instance, by_predicate in zip(instances, atoms, strict=True)
            ]
            tables[name] = _table(program.predicates[name], listed, constants, scored)
    return tables


def _table(
    predicate: Predicate, listed: list[Any], constants: Constants, scored: bool
) -> GivenAtoms:
    if {type(rows) for rows in listed if len(rows)} == {ArrayRows}:
        return _table_of_arrays(listed, constants)
    arity = len(predicate.types)
    width = arity + 1 if scored else arity
    rows = list(chain.from_iterable(listed))
    shapes = {*map(type, listed), *map(type, rows)}
    if not (shapes <= {list, tuple, ArrayRows} and set(map(len, rows)) <= {width}):
        raise ValueError
    cells = list(chain.from_iterable(rows))
    if bool in set(map(type, cells)):
        raise ValueError
    scores = None
    if scored:
        scores = np.frombuffer(array("d", cells[arity :: arity + 1]))
        del cells[arity :: arity + 1]
        if not np.abs(scores).max(initial=0) <= MAX_SCORE:
            raise ValueError

    spelt = cells
    for column, kind in enumerate(predicate.types):
        if is_numeric(kind):  # there "1.50" is 1.5
            spelt = list(spelt)
            spelt[column::arity] = map(_number, spelt[column::arity])
    ids = np.fromiter(map(constants.__getitem__, spelt), np.int32, len(spelt))
    counts = list(map(len, listed))
    table = np.empty((len(rows), 1 + arity), np.int32)
    table[:, 0] = np.arange(len(counts)).repeat(counts) if len(counts) > 1 else 0
    table[:, 1:] = ids.reshape(len(rows), arity)
    return GivenAtoms(cells, counts, table, scores)


def _table_of_arrays(listed: list[Any], constants: Constants) -> GivenAtoms:
    """A column's axes all start alike, so the longest serves every instance."""
    arrays, counts = [rows for rows in listed if len(rows)], list(map(len, listed))
    axes = [max(column, key=len) for column in zip(*(rows.axes for rows in arrays), strict=True)]
    positions = np.concatenate([rows.positions for rows in arrays], axis=1)
    scores = np.concatenate([rows.scores for rows in arrays])
    if not np.abs(scores).max() <= MAX_SCORE:
        raise ValueError
    table = np.empty((len(scores), 1 + len(axes)), np.int32)
    table[:, 0] = np.arange(len(counts)).repeat(counts) if len(counts) > 1 else 0
    for column, axis in enumerate(axes):
        ids = np.fromiter(map(constants.__getitem__, axis), np.int32, len(axis))
        table[:, 1 + column] = ids.take(positions[column])
    return GivenAtoms(ArrayRows(axes, positions, scores), counts, table, scores)


def _number(constant: Any) -> Any:
    return number_of(constant) if isinstance(constant, str) else float(constant)


def _checked(program: Program, instance: Instance, name: str, rows: Any, scored: bool) -> list[Any]:
    try:
        predicate = program.predicate(name)
        if isinstance(rows, str | dict) or not hasattr(rows, "__iter__"):
            raise InputError(f"expected a list of rows for {name}, found {_short(rows)}")
        return [_checked_row(predicate, row, scored) for row in rows]
    except InputError as error:
        raise error_in(instance, error.message) from None


def _checked_row(predicate: Predicate, given: Any, scored: bool) -> list[Any]:
    several = isinstance(given, ROW)
    row = list(given) if several else [given]  # a bare constant is a row of one
    where = f"in {predicate.name} row {_short(given)}"
    try:
        check_arity(predicate, len(row) - 1 if scored else len(row), None)
        for constant, kind in zip(row, predicate.types, strict=False):
            text = text_of(constant)
            if is_numeric(kind) and not math.isfinite(number_of(text)):
                raise ValueError(f"expected a number for the type {kind}, found {constant!r}")
    except InputError as error:
        raise InputError(f"{where}: {error.message}{', then a score' if scored else ''}") from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"{where}: {error}") from None
    score = row[-1]
    if scored and (
        isinstance(score, bool) or not (isinstance(score, NUMBERS) and abs(score) <= MAX_SCORE)
    ):
        raise InputError(f"{where}: expected a finite score within ±{MAX_SCORE:g} at the end")
    return row


def _short(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
