"""A batch, checked, as one row of cells for each instance."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jointie.batches.batch import IGNORED, NO_LABEL, Batch, as_numpy, like
from jointie.mln.constants import Constants, number_of
from jointie.mln.errors import InputError, unknown
from jointie.mln.grounding.given import MAX_SCORE, tabulate
from jointie.mln.inference.prepared import FALSE, FREE, TRUE, States
from jointie.mln.instance import Instance
from jointie.mln.language.syntax import Predicate, Program
from jointie.mln.padded.cells import Cells, Rows
from jointie.mln.padded.kernels import label_states, sift
from jointie.mln.padded.layout import Axis, Layout, axes_of
from jointie.scores import (
    Kind,
    atom_rows,
    check_kind,
    least,
    refuse_probabilities,
    weights_of,
    with_tree_key,
)
from jointie.solvers.arrays import Bools, Floats, Ints


class Packed:
    """Reads a batch into `cells`, and gives arrays over the cells back in the batch's shapes."""

    def __init__(self, program: Program, batch: Batch, kind: Kind | None = None) -> None:
        check_kind(kind)
        self.program, self.batch = program, batch
        arrays = {name: as_numpy(array) for name, array in _fields(batch, "scores").items()}
        masks = {name: as_numpy(array) for name, array in _fields(batch, "mask").items()}
        for name in arrays:
            _check_open(program, name, "scores")
        facts, listed = _facts(program, batch)
        self.count, axes = axes_of(program, [*arrays.items(), *facts.items()], masks)

        shared = {}  # rows that no mask touches need no cells
        for name, rows in list(listed.items()):
            predicate = program.predicates[name]
            if predicate.closed and masks.keys().isdisjoint(predicate.types):
                shared[name] = listed.pop(name)
            else:
                axes |= _axes_by_name(predicate, rows, axes)
        given = {*program.open_predicates, *facts, *listed}
        predicates = [it for it in program.predicates.values() if it.name in given]
        self.layout = layout = Layout(axes, (it for it in predicates if axes.keys() >= {*it.types}))
        facts |= {name: self._broadcast(name, rows) for name, rows in listed.items()}

        scores = np.zeros((self.count, layout.nowhere + 1))
        scored = np.zeros(scores.shape, bool)
        whole = {name for name in arrays if self._read(name, arrays[name], kind, scores, scored)}
        states = scored.view(np.int8) + np.int8(FALSE)
        for name, array in facts.items():
            true = layout.packed(name, layout.unmasked(program.predicates[name].types, array))
            np.copyto(layout.view(states, name), TRUE, where=true)
        if not masks.keys().isdisjoint(program.domains):  # masked labels leave their keys lacking
            whole = set()
        has_open_facts = any(name in program.open_predicates for name in facts)
        self.cells = Cells(program, layout, scores, scored, states, shared, whole, has_open_facts)

    def _read(
        self, name: str, array: np.ndarray, kind: Kind | None, scores: Floats, scored: Bools
    ) -> bool:
        """Fills in the predicate's cells. Says whether only the batch's masks took any out."""
        layout, predicate = self.layout, with_tree_key(self.program, name)
        if array.dtype.kind not in "fiu":
            raise InputError(f"expected numbers as the scores of {name}, found {array.dtype}")
        values, span = layout.view(scores, name), layout.spans[name]
        values[...] = layout.packed(name, array)
        for axis, kind_of_axis in enumerate(predicate.types, 1):
            if (absent := layout.axes[kind_of_axis].absent) is not None:
                values.swapaxes(1, axis)[absent] = -math.inf
        limits = least(self.batch.scores[name]), float(MAX_SCORE)
        marked, beyond, improbable = sift(scores, scored, span.start, span.stop, *limits)
        if kind == "probabilities":
            totals = values.sum(tuple(_label_axes(predicate)[0]), keepdims=True)
            np.copyto(
                values, weights_of(predicate, values, totals), where=layout.view(scored, name)
            )
        elif beyond:
            at = np.argwhere(~(abs(layout.unpacked(name, scores)) <= MAX_SCORE))[0].tolist()
            raise InputError(
                f"expected scores within ±{MAX_SCORE:g}, or -inf to mask an atom,"
                f" but {name}{at} is {array[tuple(at)]}"
            )
        elif kind is None and not improbable:
            _refuse_probabilities(predicate, values, layout.view(scored, name))
        return marked > 0 and marked == layout.unmasked_count(name, self.count)

    def _broadcast(self, name: str, rows: Rows) -> Bools:
        """Shared rows as every instance's array. Positions past its end are like masked ones."""
        axes = [self.layout.axes[kind] for kind in self.program.predicates[name].types]
        array = np.zeros([axis.width for axis in axes], bool)
        coordinates = self.layout.coordinates(name, rows)
        outside = coordinates >= np.array(array.shape)[:, None]
        for column, row in np.argwhere(outside).tolist():
            if axes[column].names or not number_of(str(rows[row][column])).is_integer():
                found = f"the fact {name}{rows[row]} has {rows[row][column]!r}"
                raise InputError(f"{found}, which is on no axis of the batch's arrays")
        array[tuple(coordinates[:, ~outside.any(axis=0)])] = True
        return np.broadcast_to(array, (self.count, *array.shape))

    def gold(self) -> States:
        """By instance and cell."""
        if self.batch.gold is None:
            raise InputError("the batch has no gold to train on")
        gold = np.zeros(self.cells.states.shape, np.int8)
        for name, given in _fields(self.batch, "gold").items():
            _check_open(self.program, name, "gold")
            if given is None:
                continue
            if name not in self.layout.spans:
                raise InputError(f"{name} has gold but no scores")
            predicate, array = self.program.predicates[name], as_numpy(given)
            is_sets = predicate.labels and array.dtype == bool and array.ndim > len(predicate.types)
            states = (self._allowed_labels if is_sets else self._gold_states)(predicate, array)
            self.layout.view(gold, name)[...] = self.layout.packed(name, states)
        return gold

    def _allowed_labels(self, predicate: Predicate, allowed: Bools) -> States:
        """From Booleans in the shape of the scores, which are read as an instance's are."""
        shape = (self.count, *(self.layout.axes[kind].width for kind in predicate.types))
        if allowed.shape != shape:
            raise InputError(
                f"expected Booleans of shape {shape} as the allowed labels of {predicate.name},"
                f" found the shape {allowed.shape}"
            )
        label_axes = tuple(_label_axes(predicate)[0])
        counts, states = allowed.sum(label_axes, keepdims=True), 2 * allowed.view(np.int8) - 1
        if predicate.optional:
            return states
        empty = self.layout.unmasked(self._split(predicate)[0], counts.squeeze(label_axes) == 0)
        for at in np.argwhere(empty)[:1].tolist():
            raise InputError(
                f"the gold allows no label at {predicate.name}{at}, which must have one; allow"
                " every label to leave it unlabelled, or mask it"
            )
        return np.where(allowed & (counts > 1), np.int8(FREE), states)

    def _gold_states(self, predicate: Predicate, given: np.ndarray) -> np.ndarray:
        keys, labels = self._split(predicate)
        shape = (self.count, *(self.layout.axes[kind].width for kind in keys))
        if given.shape != shape or given.dtype.kind not in ("fiu" if labels else "fiub"):
            what = "label numbers" if labels else "Booleans"
            raise InputError(
                f"expected {what} of shape {shape} as the gold of {predicate.name},"
                f" found {given.dtype} of shape {given.shape}"
            )
        if given.dtype == bool:
            return 2 * given.view(np.int8) - 1
        labelled, count = self.layout.unmasked(keys, given != IGNORED), math.prod(labels or [2])
        numbers, lowest = given.astype(float).ravel(), NO_LABEL if predicate.optional else 0
        states, wrong = label_states(numbers, labelled.ravel(), lowest, count)
        if wrong >= 0:
            at, found = list(map(int, np.unravel_index(wrong, shape))), given.flat[wrong]
            wanted = f"labels from 0 to {count - 1}" if labels else "Booleans"
            is_none = labels and found == NO_LABEL
            hint = "; -1 means no label only under a key marked `?`" if is_none else ""
            raise InputError(
                f"expected {wanted} or {IGNORED} as gold, but {predicate.name}{at} is {found}{hint}"
            )
        if not labels:
            return states[:, 1].reshape(shape)
        return _moved(states.reshape(*shape, *labels), *_label_axes(predicate)[::-1])

    def _split(self, predicate: Predicate) -> tuple[list[str], list[int]]:
        """The types of the key's columns, and the widths of the label's."""
        kinds = predicate.types
        keys = [kinds[column] for column in predicate.key_columns]
        return keys, [self.layout.axes[kinds[column]].width for column in predicate.labels]

    @property
    def answered(self) -> list[str]:
        """The predicates that results have an array for."""
        return [name for name in self.program.open_predicates if name in self.layout.spans]

    def unpacked(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        """In the shapes of the scores."""
        return {name: self.layout.unpacked(name, cells) for name in self.answered}

    def cells_of(self, arrays: Sequence[Floats]) -> Floats:
        """The inverse of `unpacked`."""
        cells = np.zeros(self.cells.scores.shape)
        for name, array in zip(self.answered, arrays, strict=True):
            np.copyto(self.layout.view(cells, name), self.layout.packed(name, array))
        return cells

    def labels(self, true: np.ndarray, found: Bools) -> dict[str, Ints | Bools]:
        """An answer's arrays from its true cells. ``found`` says which instances have an answer."""
        true = true.astype(bool, copy=False)
        return {name: self._labels(name, true, found) for name in self.answered}

    def _labels(self, name: str, true: Bools, found: Bools) -> Ints | Bools:
        predicate, array = self.program.predicates[name], self.layout.unpacked(name, true)
        if not predicate.labels:
            return array
        keys, labels = self._split(predicate)
        array = _moved(array, *_label_axes(predicate))
        shape = array.shape[: 1 + len(keys)]
        numbers = np.full(shape, IGNORED)
        if predicate.optional:
            everywhere = np.broadcast_to(found.reshape(-1, *[1] * len(keys)), shape)
            numbers[self.layout.unmasked(keys, everywhere)] = NO_LABEL
        key, label = np.divmod(np.flatnonzero(array), max(1, math.prod(labels)))
        numbers.reshape(-1)[key] = label
        return numbers

    def results(self, arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
        return {name: self.result(array) for name, array in arrays.items()}

    def result(self, array: np.ndarray) -> Any:
        """The array in the kind that the scores came in."""
        first = next(iter(self.batch.scores.values()))
        return like(first if hasattr(first, "dtype") else np.asarray(first), array)


def _fields(batch: Batch, name: str) -> Mapping[str, Any]:
    given = getattr(batch, name)
    if given is not None and not isinstance(given, Mapping):
        by, example = ("type", "token") if name == "mask" else ("predicate", "Tag")
        raise InputError(f'expected a batch\'s {name} by {by}, as in {{"{example}": array}}')
    return given or {}


def _refuse_probabilities(predicate: Predicate, values: Floats, present: Bools) -> None:
    label_axes = tuple(_label_axes(predicate)[0])
    totals = values.sum(label_axes)[present.any(label_axes)] if label_axes else None
    refuse_probabilities(predicate.name, values[present], totals)


def _facts(program: Program, batch: Batch) -> tuple[dict[str, Bools], dict[str, Rows]]:
    """Those that are arrays by instance, and those that are rows for all the instances."""
    arrays, listed = {}, {}
    for name, given in _fields(batch, "facts").items():
        arity = len(program.predicate(name).types)
        if "bool" in str(getattr(given, "dtype", "")) and len(given.shape) != arity:
            arrays[name] = as_numpy(given)
        else:
            listed[name] = atom_rows(program, name, given)
    return arrays, _checked(program, listed) if listed else {}


def _check_open(program: Program, name: str, field: str) -> None:
    if name not in program.predicates:
        raise unknown("predicate", str(name), program.open_predicates)
    if program.predicates[name].closed:
        raise InputError(f"{name} is closed (declared with *): it belongs in facts, not {field}")


def _checked(program: Program, facts: Mapping[str, Any]) -> dict[str, Rows]:
    checked = {}
    for name, given in tabulate(program, [Instance()], [facts], Constants(), scored=False).items():
        arity = len(program.predicates[name].types)
        checked[name] = tuple(zip(*(given.cells[at::arity] for at in range(arity)), strict=True))
    return checked


def _axes_by_name(predicate: Predicate, rows: Rows, known: Mapping[str, Axis]) -> dict[str, Axis]:
    """For the types that no array has, axes with the constants that the rows name."""
    found: dict[str, Constants] = {}
    for column, kind in enumerate(predicate.types):
        if kind not in known or isinstance(known[kind].names, list):
            names = found.setdefault(kind, Constants(known[kind].names if kind in known else ()))
            for row in rows:
                names[row[column]]
    return {kind: Axis(len(names.texts), names.texts) for kind, names in found.items()}


def _label_axes(predicate: Predicate) -> tuple[list[int], list[int]]:
    """Where an array has the label's axes, and the same number of places at its end."""
    return [1 + column for column in predicate.labels], list(range(-len(predicate.labels), 0))


def _moved(array: np.ndarray, source: list[int], destination: list[int]) -> np.ndarray:
    """`np.moveaxis`, which is slow to find that the label's axis is last, as it usually is."""
    is_in_place = {*source, *destination} == {array.ndim - 1, -1} and len(source) == 1
    return array if is_in_place else np.moveaxis(array, source, destination)
