"""Where each atom of an instance lies in one row of cells."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from jointie.mln.constants import Constants
from jointie.mln.errors import InputError, unknown
from jointie.mln.language.syntax import Predicate, Program
from jointie.solvers.arrays import Bools, Ints


class Axis:
    """The constants of a type along an array: its declared ones, or positions from 0.

    Masked positions are packed out, so that each instance numbers its own from 0 without a gap.
    """

    def __init__(self, width: int, names: Sequence[str] = (), mask: Bools | None = None) -> None:
        self.width, self.names, self.mask = width, names, mask
        self.size = width  # once packed
        self.lengths: Any = width if mask is None else mask.sum(axis=1)  # of all, or by instance
        self._order = None  # per instance, the positions that it keeps, if they are no prefix
        if mask is not None and not names:
            self.size = int(np.max(self.lengths))
            if (mask[:, 1:] > mask[:, :-1]).any():
                self._order = np.argsort(~mask, axis=1, kind="stable")[:, : self.size]
        self.moves = self._order is not None or self.size < width  # whether packing changes arrays
        self.absent = None if mask is None else ~self.packed(mask, 1)

    def packed(self, array: np.ndarray, axis: int) -> np.ndarray:
        if self._order is None:
            return array[(slice(None),) * axis + (slice(self.size),)]
        instances = np.arange(len(array))[:, None]
        return array.swapaxes(1, axis)[instances, self._order].swapaxes(1, axis)

    def unpacked(self, array: np.ndarray, axis: int) -> np.ndarray:
        """With zeros at the positions that packing left out."""
        whole = np.zeros((*array.shape[:axis], self.width, *array.shape[axis + 1 :]), array.dtype)
        kept: Any = slice(None), slice(self.size)
        if self._order is not None:
            kept = np.arange(len(array))[:, None], self._order
        whole.swapaxes(1, axis)[kept] = array.swapaxes(1, axis)
        return whole

    def constants(self, positions: Ints) -> list[Any]:
        listed = positions.tolist()
        return [self.names[at] for at in listed] if self.names else listed

    def positions(self, constants: Iterable[Any]) -> Ints:
        """A constant that is not on the axis gets a position past its end."""
        numbers = Constants(self.names or map(str, range(self.width)))
        return np.fromiter(map(numbers.__getitem__, constants), np.int32)


class Layout:
    """The predicates' packed arrays end to end, and a last cell that stands for any other atom."""

    def __init__(self, axes: Mapping[str, Axis], predicates: Iterable[Predicate]) -> None:
        self.axes, self.predicates = axes, {each.name: each for each in predicates}
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.spans: dict[str, slice] = {}
        self.nowhere = 0
        for name, predicate in self.predicates.items():
            self.shapes[name] = tuple(axes[kind].size for kind in predicate.types)
            self.spans[name] = slice(self.nowhere, self.nowhere + math.prod(self.shapes[name]))
            self.nowhere = self.spans[name].stop

    def view(self, cells: np.ndarray, name: str) -> np.ndarray:
        """The predicate's part of one row of cells or of many, as its packed array."""
        return cells[..., self.spans[name]].reshape(cells.shape[:-1] + self.shapes[name])

    def packed(self, name: str, array: np.ndarray) -> np.ndarray:
        for axis, kind in enumerate(self.predicates[name].types, 1):
            if self.axes[kind].moves:
                array = self.axes[kind].packed(array, axis)
        return array

    def unpacked(self, name: str, cells: np.ndarray) -> np.ndarray:
        array = self.view(cells, name)
        for axis, kind in enumerate(self.predicates[name].types, 1):
            if self.axes[kind].moves:
                array = self.axes[kind].unpacked(array, axis)
        return array

    def unmasked(self, kinds: Sequence[str], array: Bools) -> Bools:
        """An array with an axis for each of the types, made false wherever a mask is."""
        for axis, kind in enumerate(kinds, 1):
            if (mask := self.axes[kind].mask) is not None:
                shape = [1] * array.ndim
                shape[0], shape[axis] = mask.shape
                array = array & mask.reshape(shape)
        return array

    def unmasked_count(self, name: str, instances: int) -> int:
        """How many of the predicate's atoms the masks leave, in all the instances."""
        counts = math.prod(self.axes[kind].lengths for kind in self.predicates[name].types)
        return counts * instances if isinstance(counts, int) else int(counts.sum())

    def rows(self, name: str, chosen: Bools) -> list[tuple[Any, ...]]:
        """The constants of the atoms at which a packed array, or each of many in turn, is true."""
        kinds = self.predicates[name].types
        columns = zip(kinds, np.nonzero(chosen)[-len(kinds) :], strict=True)
        return list(zip(*(self.axes[kind].constants(at) for kind, at in columns), strict=True))

    def coordinates(self, name: str, rows: Sequence[Sequence[Any]]) -> Ints:
        """For each column, the position of each row's constant."""
        kinds = enumerate(self.predicates[name].types)
        return np.array([self.axes[kind].positions(r[at] for r in rows) for at, kind in kinds])

    def cells(self, name: str, coordinates: Ints) -> Ints:
        cells, inside = np.zeros(coordinates.shape[1], np.intp), True
        for positions, size in zip(coordinates, self.shapes[name], strict=True):
            cells, inside = cells * size + positions, inside & (positions < size)
        return np.where(inside, self.spans[name].start + cells, self.nowhere)

    def cells_of(self, name: str, rows: Sequence[Sequence[Any]]) -> Ints:
        if name not in self.spans:
            return np.full(len(rows), self.nowhere)
        return self.cells(name, self.coordinates(name, rows))


def axes_of(
    program: Program, arrays: Iterable[tuple[str, np.ndarray]], masks: Mapping[str, np.ndarray]
) -> tuple[int, dict[str, Axis]]:
    """The number of instances, and an axis for each type that is declared or in an array."""
    widths = {kind: len(names) for kind, names in program.domains.items()}
    count = None

    def check(what: str, kinds: Sequence[str], shape: tuple[int, ...]) -> None:
        nonlocal count
        known = [count, *map(widths.get, kinds)]
        if len(shape) == len(known):
            count = shape[0] if count is None else count
            if shape == (count, *map(widths.setdefault, kinds, shape[1:])):
                return
        wanted = [
            name if n is None else n for n, name in zip(known, ("batch", *kinds), strict=True)
        ]
        sizes = ", ".join(map(str, wanted))
        raise InputError(f"expected an array of shape ({sizes}) for {what}, found {shape}")

    for name, array in arrays:
        check(name, program.predicates[name].types, array.shape)
    if not count:
        raise InputError("a batch needs the scores of at least one instance")
    for kind, mask in masks.items():
        if kind not in widths:
            raise unknown("type to mask", str(kind), widths)
        check(f"the mask of {kind}", [kind], mask.shape)
        if mask.dtype != bool and ((mask != 0) & (mask != 1)).any():
            raise InputError(f"expected Booleans, or 0 and 1, in the mask of {kind}")
    kept = {kind: mask.astype(bool, copy=False) for kind, mask in masks.items()}
    return count, {
        kind: Axis(width, program.domains.get(kind, ()), kept.get(kind))
        for kind, width in widths.items()
    }
