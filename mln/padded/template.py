"""One instance, ground and compiled, that stands for many."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from jointie.mln.grounding.network import HELPER, Network
from jointie.mln.inference.prepared import FALSE, FREE, TRUE, Potentials, Reading, States
from jointie.mln.padded import kernels
from jointie.mln.padded.cells import Cells, Padded
from jointie.mln.padded.kernels import RowCounters
from jointie.mln.padded.layout import Layout
from jointie.mln.padded.padding import Padding
from jointie.mln.padded.weights import Weights, weighted_rules
from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.circuits import Circuit, Effort, compile_circuit
from jointie.solvers.circuits.lanes import WIDTH
from jointie.solvers.edits import only_rows
from jointie.solvers.events import occurrences
from jointie.solvers.kernels import Indices
from jointie.solvers.problem import Constraints, Problem

KEPT_SHAPES = 8
THREAD_WORK = 1_000_000  # products times instances: less is done before a thread has started


class Places(NamedTuple):
    """Where a template's atoms are in the batches of one shape."""

    cells: Indices  # per atom; a switch's is nowhere
    states: Ints  # per atom, in a row of cells that each switch's own row follows
    missing: Ints  # the cells that no atom has


@dataclass(frozen=True, eq=False)
class Template:
    """The circuit's columns are the weighted rules, the weights from tables, and then the atoms."""

    circuit: Circuit
    padding: Padding | None  # without it, the instances have exactly these candidates and facts
    coordinates: Mapping[str, Ints]  # of the atoms, in order
    table: Floats
    implied: Bools  # per atom: it is under a `!` key, so it is true once the other labels are false
    soft: Constraints
    columns: Ints  # per soft row
    helpers: Constraints  # the rows that define the helper variables
    counters: RowCounters | None  # if there are none of those
    warnings: list[str]
    _places: dict[Any, Places] = field(default_factory=dict)  # by the shapes of a batch

    @classmethod
    def of(
        cls,
        network: Network,
        layout: Layout,
        padding: Padding | None,
        effort: Effort,
        time_limit: float | None,
    ) -> Template | None:
        """None if the network is too hard, or has atoms that the layout has no cells for."""
        program, problem, count = network.program, network.problem, network.atom_count
        coordinates, implied = {}, []
        for name, atoms in groupby(network.atoms(np.arange(count)), lambda atom: atom.predicate):
            if name not in layout.spans:
                return None
            coordinates[name] = layout.coordinates(name, [atom.constants for atom in atoms])
            if (layout.cells(name, coordinates[name]) == layout.nowhere).any():
                return None
            predicate = layout.predicates[name]
            needs_label = bool(predicate.labels) and not (predicate.optional or predicate.closed)
            implied += [needs_label] * coordinates[name].shape[1]
        if not count:
            return None

        soft = np.flatnonzero(problem.weights != np.inf)
        columns, table = weight_columns(network, soft)
        sources = np.full(len(problem.scores) + len(problem.weights), -1, np.int32)
        sources[:count] = len(weighted_rules(program)) + len(table) + np.arange(count)
        sources[len(problem.scores) + soft] = columns
        circuit = compile_circuit(problem, sources, effort=effort, time_limit=time_limit)
        if not circuit.covered.all():
            return None
        return cls(
            circuit, padding, coordinates, table, np.array(implied),
            only_rows(problem, soft).constraints, columns,
            only_rows(problem, np.flatnonzero(network.rule == HELPER)).constraints,
            _counters(problem, sources, sources[0]) if count == len(problem.scores) else None,
            list(network.warnings.get(0, ())),
        )  # fmt: skip

    @property
    def size(self) -> int:
        return self.circuit.size + len(self.implied) + len(self.soft.literals)

    def places(self, layout: Layout) -> Places:
        key = tuple(layout.shapes.values())
        if (known := self._places.get(key)) is not None:
            return known
        if len(self._places) > KEPT_SHAPES:
            self._places.clear()
        homes, end = dict.fromkeys(layout.spans, (layout, 0)), layout.nowhere + 1
        for switch in self.padding.switches if self.padding else ():
            own = Layout(layout.axes, [switch])
            homes[switch.name], end = (own, end), end + own.nowhere + 1
        listed = self.coordinates.items()
        states = np.concatenate([homes[n][1] + homes[n][0].cells(n, atoms) for n, atoms in listed])
        cells = np.minimum(states, layout.nowhere).astype(np.uint32)
        missing = np.setdiff1d(np.arange(layout.nowhere), cells)
        return self._places.setdefault(key, Places(cells, states, missing))

    def read(self, question: Callable[..., Any], threads: int, *arrays: Floats) -> list[Floats]:
        """What one of the circuit's methods gives, with the instances shared among threads."""
        count = len(arrays[0])
        threads = min(threads, count // WIDTH, count * self.circuit.size // THREAD_WORK)
        if threads < 2:
            found = question(*arrays)
            return list(found) if isinstance(found, tuple) else [found]
        with ThreadPoolExecutor(threads) as pool:  # a lasting pool would not survive a fork
            shares = (np.array_split(array, threads) for array in arrays)
            parts = list(pool.map(lambda *own: self.read(question, 1, *own), *shares))
        return [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]

    def offsets(self, states: np.ndarray, weights: Floats) -> tuple[Floats, Floats]:
        """What each instance's score has beyond the circuit's, and the slope of that by rule.

        The circuit charges a weight for every row that fails. An instance is not charged for rows
        that its facts and absent atoms decide, and a negative weight costs where its row holds.
        """
        failed, undecided = (self._by_column @ rows for rows in self._verdicts(states))
        every = np.concatenate((weights, self.table))
        slopes = failed.T + undecided.T * (1 - np.sign(every)) / 2
        return slopes @ every, slopes[:, : len(weights)]

    def _verdicts(self, states: np.ndarray) -> tuple[Bools, Bools]:
        """By soft row and instance: whether the states make it fail, or leave it open."""
        sure = np.zeros((2 * self.soft.variables, len(states)), np.float32)  # by literal
        sure[: 2 * states.shape[1] : 2] = states.T == TRUE
        sure[1 : 2 * states.shape[1] : 2] = states.T == FALSE
        # A helper's literal ends its row, `low` times. It holds once the others cannot suffice.
        escapes = self.helpers.literals[self.helpers.starts[1:] - 1]
        while self.padding and len(escapes):
            _, most = _bounds(self.helpers, sure)
            unknown = (sure[escapes] == 0) & (sure[escapes ^ 1] == 0)
            rows, instances = np.nonzero(unknown & (most < 2 * self.helpers.low[:, None]))
            if not len(rows):
                break
            sure[escapes[rows], instances] = 1
        least, most = _bounds(self.soft, sure)
        low, high = self.soft.low[:, None], self.soft.high[:, None]
        failed = (most < low) | (least > high)
        return failed, ~failed & ((least < low) | (most > high))

    @cached_property
    def _by_column(self) -> csr_array:
        rows, first = len(self.columns), len(self.circuit.uses) - len(self.implied)
        return csr_array(
            (np.ones(rows, np.float32), (self.columns, np.arange(rows))), (first, rows)
        )


def weight_columns(network: Network, soft: Ints) -> tuple[Ints, Floats]:
    """Each of these rows' column, and the weights from tables, which follow the weighted rules."""
    weighted = weighted_rules(network.program)
    of_rule = np.full(len(network.program.rules), -1)
    of_rule[weighted] = np.arange(len(weighted))
    columns = of_rule[network.rule[soft]]
    table, entries = np.unique(network.problem.weights[soft[columns < 0]], return_inverse=True)
    columns[columns < 0] = len(weighted) + entries
    return columns, table


def _counters(problem: Problem, sources: Ints, last: int) -> RowCounters:
    rows, nothing = problem.constraints, np.zeros(len(problem.scores), bool)
    columns = np.where(problem.weights == np.inf, last, sources[len(nothing) :]).astype(np.int32)
    negated = np.diff(np.append(0, np.cumsum(rows.literals & 1))[rows.starts]).astype(np.int32)
    failing = np.bincount(columns, ~rows.holds(nothing), last + 1).astype(float)
    low, high = rows.low.copy(), rows.high.copy()
    return RowCounters(occurrences(rows), low, high, columns, negated, failing)


def _bounds(rows: Constraints, sure: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By row and instance, the fewest and the most literals that can be true."""
    ones, shape = np.ones(len(rows.literals), np.float32), (len(rows), len(sure))
    true, false = (csr_array((ones, rows.literals ^ n, rows.starts), shape) @ sure for n in (0, 1))
    return true, np.diff(rows.starts).astype(np.float32)[:, None] - false


class TemplateBatch(Padded):
    """Instances that share a template."""

    def __init__(self, template: Template, cells: Cells, weights: Weights, threads: int) -> None:
        super().__init__(cells, weights)
        self.template, self.warnings, self._threads = template, template.warnings, threads
        layout, padding = cells.layout, template.padding
        self._cells, places, _ = template.places(layout)  # by atom
        self._states: States  # by instance and atom
        if padding is None:
            self._states = np.zeros((cells.count, len(places)), np.int8)
        else:
            live = cells.states != FALSE
            switches = padding.states({name: layout.view(live, name) for name in layout.spans})
            self._states = np.concatenate((cells.states, *switches.values()), 1).take(places, 1)

    def constant(self) -> tuple[Floats, Floats]:
        totals, slopes = self.template.offsets(self._states, self.weights.rules)
        return totals + self.scores_of_facts(), slopes

    def best(self, potentials: Potentials) -> Reading:
        columns, gained = self._columns(potentials)
        tops, counts, tied = self._read(self.template.circuit.best_with_ties, columns)
        found = self._reading(tops.sum(axis=1) + gained, counts, bool)
        found.tied = tied
        return found

    def sums(self, potentials: Potentials) -> Reading:
        columns, gained = self._columns(potentials)
        logs, counts = self._read(self.template.circuit.sums, columns)
        return self._reading(logs.sum(axis=1) + gained, counts)

    def sums_less_gold(self, potentials: Potentials, gold: States) -> Reading:
        """Complete gold is one answer, whose score needs no circuit."""
        if self.template.counters is None:
            return super().sums_less_gold(potentials, gold)
        columns, _ = self._columns(potentials)
        logs, counts = self._read(self.template.circuit.sums, columns)
        totals, nowhere = logs.sum(axis=1), self.cells.layout.nowhere
        partial = kernels.subtract_gold(
            self.template.counters, self._states, gold.take(self._cells, 1), self._cells, nowhere,
            columns, counts, totals,
        )  # fmt: skip
        if np.count_nonzero(partial):
            columns, gained = self._columns(potentials.holding(gold))
            logs, held_counts = self._read(self.template.circuit.sums, columns[partial])
            with np.errstate(invalid="ignore"):  # NaN where there is no answer at all
                totals[partial] -= logs.sum(axis=1) + gained[partial]
            counts[partial] -= held_counts
        return self._reading(totals, counts)

    def covariances(self, potentials: Potentials, direction: Floats) -> Reading:
        columns, _ = self._columns(potentials)
        along = np.zeros_like(columns)
        along[:, -len(self._cells) :] = np.where(
            self._states == FREE, direction.take(self._cells, 1), 0
        )
        [changes] = self._read(self.template.circuit.covariances, columns, along)
        return self._reading(np.zeros(len(changes)), changes)

    def _columns(self, potentials: Potentials) -> tuple[Floats, Floats]:
        """What the circuit reads, and the scores of the atoms held true, which it does not add."""
        scores, weights, held = potentials
        states, gained = self._states, np.zeros(len(scores))
        if held is not None:
            # Holding an atom true costs digits, and a key's other labels being false implies it.
            most = np.where(self.template.implied, np.int8(FREE), np.int8(TRUE))
            states = np.where(states == FREE, np.minimum(held.take(self._cells, 1), most), states)
            gained = scores.take(self._cells, 1).sum(axis=1, where=states > self._states)
        if weights is None:
            every = np.zeros(len(self.weights.rules) + len(self.template.table))
        else:
            every = np.concatenate((weights, self.template.table))
        return kernels.columns_of(scores, self._cells, states, every), gained

    def _read(self, question: Callable[..., Any], *arrays: Floats) -> list[Any]:
        return self.template.read(question, self._threads, *arrays)

    def _reading(self, totals: Floats, counts: Floats, dtype: type = float) -> Reading:
        atoms: np.ndarray = np.zeros(self.cells.scores.shape, dtype)
        kernels.store(counts, self._cells, atoms)
        return Reading(totals, atoms, -counts[:, : len(self.weights.rules)])
