"""Instances as rows of cells, and what every way of preparing them has in common."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jointie.mln.inference.prepared import FALSE, FREE, TRUE, Potentials, Prepared, Reading, States
from jointie.mln.instance import Instance
from jointie.mln.language.syntax import Predicate, Program
from jointie.mln.padded.layout import Layout
from jointie.mln.padded.weights import Weights
from jointie.solvers.arrays import Bools, Floats, Ints

Rows = tuple[tuple[Any, ...], ...]


@dataclass(frozen=True, eq=False)
class Cells:
    """The arrays are by instance and cell."""

    program: Program
    layout: Layout
    scores: Floats  # before `#scale`, and 0 where there is none
    scored: Bools
    states: States  # a fact is `TRUE`, any other scored atom is `FREE`, and the rest is `FALSE`
    shared: Mapping[str, Rows]  # facts of all the instances, which need no cells
    whole: Set[str]  # predicates that score every atom, up to its instance's length on each axis
    has_open_facts: bool

    @property
    def count(self) -> int:
        return len(self.scores)

    @property
    def dense(self) -> bool:
        """Whether all its open predicates are `whole`."""
        names = self.program.open_predicates
        return all(name in self.whole for name in names if name in self.layout.spans)

    def only(self, instances: Ints) -> Cells:
        """These instances, in rising order. The layout's masks are still those of them all."""
        if len(instances) == self.count:
            return self
        return Cells(
            self.program, self.layout, self.scores.take(instances, 0),
            self.scored.take(instances, 0), self.states.take(instances, 0), self.shared,
            self.whole, self.has_open_facts,
        )  # fmt: skip

    def instance(self, at: int) -> Instance:
        """Its id is its number. Its rows of scores are in the order of their cells."""
        layout, scores, facts = self.layout, {}, dict[str, Any](self.shared)
        for name in layout.spans:
            scored = layout.view(self.scored[at], name)
            if rows := layout.rows(name, scored):
                values = layout.view(self.scores[at], name)[scored].tolist()
                scores[name] = [(*row, value) for row, value in zip(rows, values, strict=True)]
            if rows := layout.rows(name, layout.view(self.states[at], name) == TRUE):
                facts[name] = rows
        return Instance(scores, facts, id=str(at))

    def by_cell(self, by_predicate: Floats) -> Floats:
        """From a number for each open predicate."""
        spread = np.zeros(self.scores.shape[1])
        for name, number in zip(self.program.open_predicates, by_predicate, strict=True):
            spread[self.layout.spans.get(name, slice(0))] = number
        return spread

    def with_every_key(self, names: Collection[str], named: Mapping[str, Sequence[Any]]) -> Bools:
        """The instances in which each `!` key of these predicates has a candidate.

        The ``named`` constants, by type, are in every instance however short it is.
        """
        complete, layout = np.ones(self.count, bool), self.layout
        kinds = [kind for kind in named if kind in layout.axes and not layout.axes[kind].names]
        doubtful = [it for it in _needing_labels(layout) if it.name in names]
        if not kinds and all(it.name in self.whole for it in doubtful):
            return complete
        live = {name: layout.view(self.states != FALSE, name) for name in layout.spans}
        lengths = self._lengths(live)
        for kind in kinds:
            lengths[kind] = lengths[kind].clip(layout.axes[kind].positions(named[kind]).max() + 1)
        for predicate in doubtful:
            columns = predicate.key_columns
            keys = np.prod([lengths[predicate.types[column]] for column in columns], axis=0)
            has_label = live[predicate.name].any(_label_axes(predicate))
            complete &= has_label.reshape(self.count, -1).sum(axis=1) == keys
        return complete

    def _lengths(self, live: Mapping[str, Bools]) -> dict[str, Ints]:
        """By type and instance: all of a named axis, or else up to the last position in use."""
        axes = self.layout.axes.items()
        lengths = {kind: np.full(self.count, len(axis.names)) for kind, axis in axes}
        for name, array in live.items():
            for axis, kind in enumerate(self.layout.predicates[name].types, 1):
                if not self.layout.axes[kind].names:
                    used = array.any(tuple({*range(1, array.ndim)} - {axis}))
                    last = (used * np.arange(1, used.shape[1] + 1)).max(axis=1, initial=0)
                    lengths[kind] = np.maximum(lengths[kind], last)
        return lengths


def allows_templates(program: Program) -> bool:
    """Whether its candidates are just the scored atoms, and it has no structure."""
    return not (program.structures or program.scopes or program.inverses)


def _needing_labels(layout: Layout) -> list[Predicate]:
    return [it for it in layout.predicates.values() if it.labels and not (it.optional or it.closed)]


def _label_axes(predicate: Predicate) -> tuple[int, ...]:
    return tuple(1 + column for column in predicate.labels)


class Padded(Prepared):
    """Its atoms are the cells, by instance and cell, and its weights are by instance and rule."""

    warnings: Sequence[str] = ()  # of every instance

    def __init__(self, cells: Cells, weights: Weights) -> None:
        self.cells, self.weights = cells, weights

    @cached_property
    def potentials(self) -> Potentials:  # type: ignore[override]
        scores, scales = self.cells.scores, self.weights.scales
        if any(scale != 1 for scale in scales.tolist()):
            scores = scores * self.cells.by_cell(scales)
        return Potentials(scores, self.weights.rules)

    @property
    def free(self) -> Bools:
        return self.cells.states == FREE

    def total(self, by_atom: np.ndarray) -> Floats:
        return by_atom.sum(axis=1, dtype=float)

    def spread(self, by_group: np.ndarray) -> np.ndarray:
        return by_group[:, None]

    def reachable(self, gold: States) -> States:
        layout = self.cells.layout
        gold, allowed = gold.copy(), (gold != FALSE) & (self.cells.states != FALSE)
        for predicate in _needing_labels(layout):
            has_label = layout.view(allowed, predicate.name).any(
                _label_axes(predicate), keepdims=True
            )
            np.copyto(layout.view(gold, predicate.name), FREE, where=~has_label)
        return gold

    def answers(self) -> Reading:
        """`best`. An answer is `tied` if the instance by itself might get another."""
        return self.best(self.potentials)

    def scores_of_facts(self) -> Floats:
        """What each instance gains from the scored atoms that its facts fix true."""
        if not self.cells.has_open_facts:
            return np.zeros(self.cells.count)
        return self.total(np.where(self.cells.states == TRUE, self.potentials.scores, 0))


Part = tuple[Ints, Padded]
"""Some of a batch's instances, and those instances prepared."""
