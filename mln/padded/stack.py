"""Instances whose scores fill whole tables, stacked into the batch that they could have been.

Templates then answer them without grounding each. Any other instance, and any that may deserve an
error of its own, is left to be ground.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, pairwise
from operator import length_hint
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jointie.mln.constants import Constants
from jointie.mln.grounding.given import MAX_SCORE, ROW, ArrayRows
from jointie.mln.inference.prepared import FALSE, TRUE
from jointie.mln.instance import Answer, Instance
from jointie.mln.language.syntax import Predicate, Program
from jointie.mln.padded.cache import Cache
from jointie.mln.padded.cells import Cells, allows_templates
from jointie.mln.padded.layout import Axis, Layout
from jointie.mln.padded.reading import BatchReading
from jointie.mln.padded.step_rules import is_chain
from jointie.solvers.arrays import Floats, Ints

if TYPE_CHECKING:
    from jointie.mln.inference.marginals import Marginals

FEWEST_INSTANCES, FEWEST_SCORES = 8, 1000  # that repay a template
SMALL = 12  # scores of one instance, which are ground as quickly as they are stacked
LONG_CHAIN = 100  # scores of one instance, from which a scan is quicker than grounding

Domains = Mapping[str, Constants]  # the position of each constant of a declared type


class NoTable(Exception):
    """An instance cannot be stacked."""


class Table(NamedTuple):
    """One predicate's scores in one instance."""

    shape: tuple[int, ...]
    scores: Floats  # of the flattened array
    rows: Sequence[Sequence[Any]]
    places: Ints | slice  # of the rows, in that array


class Member(NamedTuple):
    number: int  # among the instances that were given
    instance: Instance
    scores: dict[str, Table]
    facts: dict[str, Ints]  # positions by column and row
    lengths: dict[str, int]  # by type


class Stack:
    """Instances that score the same predicates."""

    def __init__(self, program: Program, members: Sequence[Member]) -> None:
        self.program, self.members, scored_names = program, members, members[0].scores.keys()
        axes = {kind: Axis(len(names), names) for kind, names in program.domains.items()}
        for kind in members[0].lengths:
            lengths = np.array([member.lengths[kind] for member in members])
            width = int(lengths.max())
            mask = np.arange(width) < lengths[:, None]
            axes[kind] = Axis(width, mask=None if mask.all() else mask)
        given = {*program.open_predicates, *(name for member in members for name in member.facts)}
        predicates = (it for it in program.predicates.values() if it.name in given)
        layout = Layout(axes, (it for it in predicates if axes.keys() >= {*it.types}))

        scores = np.zeros((len(members), layout.nowhere + 1))
        scored = np.zeros(scores.shape, bool)
        for name in scored_names:
            values, marks = layout.view(scores, name), layout.view(scored, name)
            marks[...] = layout.unmasked(program.predicates[name].types, ~marks)
            values[marks] = np.concatenate([member.scores[name].scores for member in members])
        self._in_range = np.abs(scores).max(axis=1) <= MAX_SCORE  # grounding names the others
        scores[~self._in_range] = 0
        states = scored.view(np.int8) + np.int8(FALSE)
        for at, member in enumerate(members):
            for name, positions in member.facts.items():
                layout.view(states[at], name)[tuple(positions)] = TRUE
        self.cells = Cells(program, layout, scores, scored, states, {}, scored_names, False)

    def answers(self, found: BatchReading) -> dict[int, Answer]:
        """By the instances' numbers."""
        answers = {}
        chosen = {name: self._true_atoms(found, name) for name in self.members[0].scores}
        for at, member, score, warnings in self._answered(found):
            true: dict[str, Any] = {name: [] for name in self.program.open_predicates}
            for name, table in member.scores.items():
                true[name] = chosen[name][at]
                if not isinstance(table.rows, ArrayRows):  # in the given order and spelling
                    numbers = self._values(found, at, name).nonzero()[0].tolist()
                    true[name] = [tuple(table.rows[number][:-1]) for number in numbers]
            instance = member.instance
            answers[member.number] = Answer(
                instance.id, "optimal", score, true, warnings=warnings, text=instance.text,
                data=instance.data, declarations=self.program.declarations,
            )  # fmt: skip
        return answers

    def marginals(self, found: BatchReading) -> dict[int, Marginals]:
        from jointie.mln.inference.marginals import Marginals

        results = {}
        for at, member, log_z, warnings in self._answered(found):
            tables: dict[str, Any] = {name: [] for name in self.program.open_predicates}
            for name, table in member.scores.items():
                values = self._values(found, at, name).clip(0, 1).tolist()
                rows = zip(table.rows, values, strict=True)
                tables[name] = [(*row[:-1], value) for row, value in rows]
            results[member.number] = Marginals(
                member.instance.id, "exact", log_z, 0.0, tables, warnings=warnings,
                declarations=self.program.declarations,
            )  # fmt: skip
        return results

    def _answered(self, found: BatchReading) -> Iterator[tuple[int, Member, float, list[str]]]:
        totals, warnings = (found.totals + found.constants()).tolist(), found.warnings()
        answered = found.answered[self._in_range[found.answered]].tolist()
        return ((at, self.members[at], totals[at], warnings[at]) for at in answered)

    def _true_atoms(self, found: BatchReading, name: str) -> list[list[tuple[Any, ...]]]:
        """By member. Members share the tuples, since making those takes most of the time."""
        layout = self.cells.layout
        true = layout.view(found.atoms, name).astype(bool, copy=False)
        used = np.logical_or.reduce(true)
        distinct, numbers = layout.rows(name, used), used.cumsum() - 1
        members, cells = np.divmod(np.flatnonzero(true), used.size)
        rows = list(map(distinct.__getitem__, numbers[cells].tolist()))
        starts = members.searchsorted(np.arange(len(true) + 1)).tolist()
        return [rows[start:end] for start, end in pairwise(starts)]

    def _values(self, found: BatchReading, at: int, name: str) -> np.ndarray:
        """What was found for each of a member's atoms, in the order in which they were given."""
        table, padded = self.members[at].scores[name], self.cells.layout.view(found.atoms[at], name)
        return padded[*map(slice, table.shape)].ravel()[table.places]


def stacks(program: Program, instances: Sequence[Instance], cache: Cache) -> Iterator[Stack]:
    """Of those instances that are worth stacking."""
    sizes = [sum(map(length_hint, instance.scores.values())) for instance in instances]
    if sum(sizes) < LONG_CHAIN or not allows_templates(program):
        return
    scans = cache.remember("is chain", partial(is_chain, program))

    def repays(sizes: Sequence[int]) -> bool:
        fewest_scores = max(FEWEST_SCORES, SMALL * len(sizes))
        is_many = len(sizes) >= FEWEST_INSTANCES and sum(sizes) >= fewest_scores
        return is_many or (scans and max(sizes) >= LONG_CHAIN)

    if not repays(sizes):
        return
    domains = {kind: Constants(names) for kind, names in program.domains.items()}
    alike: dict[Hashable, list[Member]] = defaultdict(list)
    for number, instance in enumerate(instances):
        if number == FEWEST_INSTANCES and not (alike or scans):  # the rest will be like these
            return
        try:
            member = _member(program, domains, number, instance)
        except (NoTable, OverflowError):
            continue
        size_class = sizes[number].bit_length() // 3  # so padding is at most eight times the data
        widths = [table.shape[1:] for table in member.scores.values()] if scans else []
        alike[size_class, *member.scores, *widths].append(member)
    for members in alike.values():
        if repays([sizes[member.number] for member in members]):
            yield Stack(program, members)


def _member(program: Program, domains: Domains, number: int, instance: Instance) -> Member:
    """Every type must be declared or count from 0, and every atom must have a score. The facts must
    be of closed predicates, and about those same constants."""
    scores, facts, lengths = {}, {}, dict[str, int]()
    if not instance.scores:
        raise NoTable
    for name, rows in instance.scores.items():
        if name not in program.open_predicates:
            raise NoTable
        scores[name] = table = _table(program.predicates[name], domains, rows)
        for kind, length in zip(program.predicates[name].types, table.shape, strict=True):
            declared = program.domains.get(kind)
            if length != (len(declared) if declared else lengths.setdefault(kind, length)):
                raise NoTable
    for name, rows in instance.facts.items():
        predicate = program.predicates.get(name)
        if predicate is None or not predicate.closed or not isinstance(rows, ROW):
            raise NoTable
        if rows:
            facts[name] = _positions(predicate, domains, _columns(rows, len(predicate.types)))
            ends = [
                len(program.domains.get(it, ())) or lengths.get(it, 0) for it in predicate.types
            ]
            if (facts[name].max(axis=1) >= ends).any():
                raise NoTable
    return Member(number, instance, scores, facts, lengths)


def _table(predicate: Predicate, domains: Domains, rows: Sequence[Sequence[Any]]) -> Table:
    if isinstance(rows, ArrayRows):
        shape = tuple(map(len, rows.axes))
        if not 0 < len(rows.scores) == math.prod(shape):
            raise NoTable
        return Table(shape, rows.scores, rows, slice(None))
    arity = len(predicate.types)
    if not (isinstance(rows, ROW) and rows):
        raise NoTable
    first = zip(predicate.types, _columns(rows[:1], arity + 1), strict=False)
    if any(type(constant) is str and kind not in domains for kind, [constant] in first):
        raise NoTable  # at once, as most do
    *columns, numbers = _columns(rows, arity + 1)
    positions = _positions(predicate, domains, columns)
    shape = tuple(last + 1 for last in positions.max(axis=1).tolist())
    if math.prod(shape) != len(rows) or not set(map(type, numbers)) <= {int, float}:
        raise NoTable
    places = np.ravel_multi_index(tuple(positions), shape)
    array = np.full(len(rows), np.nan)  # a repeated row leaves a NaN, which is out of range
    array[places] = np.fromiter(numbers, float, len(rows))
    return Table(shape, array, rows, places)


def _columns(rows: Sequence[Any], width: int) -> list[list[Any]]:
    if not set(map(type, rows)) <= {list, tuple} or set(map(len, rows)) != {width}:
        raise NoTable
    cells = list(chain.from_iterable(rows))
    return [cells[column::width] for column in range(width)]


def _positions(predicate: Predicate, domains: Domains, columns: Sequence[Sequence[Any]]) -> Ints:
    """By column and row. A constant that its type does not declare is past the end."""
    positions = np.empty((len(columns), len(columns[0])), np.int64)
    for own, kind, column in zip(positions, predicate.types, columns, strict=True):
        types = set(map(type, column))
        if kind in domains and types <= {int, str}:
            numbers = map(domains[kind].__getitem__, column)
            own[:] = np.fromiter(numbers, np.int64, len(own))
        elif types == {int}:
            own[:] = np.fromiter(column, np.int64, len(own))
        else:
            raise NoTable
    if positions.min() < 0:
        raise NoTable
    return positions
