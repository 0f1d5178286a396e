"""Sequences of any lengths, answered by scanning the few steps that their rules compile to."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from jointie.mln.grounding.network import Network
from jointie.mln.inference.prepared import FALSE, Potentials, Reading, States
from jointie.mln.padded.cells import Padded
from jointie.mln.padded.stack import LONG_CHAIN
from jointie.mln.padded.step_rules import OUTSIDE, Positions, StepRules, sides_of
from jointie.mln.padded.template import weight_columns
from jointie.mln.padded.weights import Weights, weighted_rules
from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.circuits import scan
from jointie.solvers.circuits.steps import HARD, MOST_SIZE, Steps, compile_step, joined
from jointie.solvers.edits import only_rows
from jointie.solvers.problem import Constraints

MOST_KINDS = 256  # of step
THREAD_WORK = 5_000_000  # edges times steps: less is done before a thread has started


@dataclass(frozen=True, eq=False)
class StepRows:
    """Of one kind of step, over the labels before it, the labels after it, and one false atom."""

    rows: Constraints
    by_column: csr_array  # by column of weights and row
    usual: Bools  # per row: the scan counts its failures from this

    def corrections(self, absent: Bools) -> Floats:
        """By column, over these steps: the failures that the scan counts but should not, and the
        rows that are left open. ``absent`` is by step and label, before the step and after it."""
        rows, false = self.rows, np.vstack((absent.T, np.ones(len(absent))))
        shape = len(rows), rows.variables
        signs, variables = rows.literals & 1, rows.literals >> 1
        negated, plain = (
            csr_array((np.where(signs == sign, 1.0, 0.0), variables, rows.starts), shape)
            for sign in (1, 0)
        )
        least, most = negated @ false, np.diff(rows.starts)[:, None] - plain @ false
        low, high = rows.low[:, None], rows.high[:, None]
        failed = (most < low) | (least > high)
        undecided = ~failed & ((least < low) | (most > high))
        excess = failed.sum(axis=1) - len(absent) * self.usual
        return np.stack((self.by_column @ excess, self.by_column @ undecided.sum(axis=1)))


@dataclass(frozen=True, eq=False)
class Chain:
    """The columns of weights are the weighted rules, and then the weights from tables."""

    kinds: Ints  # in rising order
    steps: Steps
    rows: list[StepRows]  # by kind
    table: Floats
    warnings: list[str]

    @classmethod
    def of(
        cls, rules: StepRules, positions: Positions, kinds: Ints, ground: Callable[..., Network]
    ) -> Chain | None:
        """None if it would be too large, or a rule needs helper variables."""
        if len(kinds) > MOST_KINDS or len(kinds) * len(rules.anchors) > MOST_SIZE:
            return None
        network = ground(rules.program, *map(positions.instance, kinds.tolist()))
        problem, labels = network.problem, positions.labels
        if len(problem.scores) != 2 * labels * len(kinds):
            return None
        renamed = _step_variables(network, positions, kinds)
        soft, columns = np.flatnonzero(problem.weights != np.inf), np.full(len(network.rule), HARD)
        columns[soft], table = weight_columns(network, soft)
        width = len(weighted_rules(rules.program)) + len(table)

        steps, listed, row_instance, size = [], [], network.row_instance, 0
        for at, kind in enumerate(kinds.tolist()):
            own = np.flatnonzero((row_instance == at) & rules.applying(kind)[network.rule])
            rows = only_rows(problem, own).constraints
            literals = 2 * renamed[rows.literals >> 1] + (rows.literals & 1)
            rows = Constraints(2 * labels + 1, rows.starts, literals, rows.low, rows.high)
            step = compile_step(rows, columns[own], labels)
            if step is None or (size := size + len(step.sources)) > MOST_SIZE:
                return None
            weighted = np.flatnonzero(columns[own] != HARD)
            entries = np.ones(len(weighted)), (columns[own][weighted], weighted)
            steps.append(step)
            listed.append(StepRows(rows, csr_array(entries, (width, len(rows))), step.usual))
        warnings = dict.fromkeys(it for notes in network.warnings.values() for it in notes)
        return cls(kinds, joined(steps, labels), listed, table, list(warnings))

    @property
    def size(self) -> int:
        return len(self.steps.sources) + sum(len(it.rows.literals) for it in self.rows)

    @cached_property
    def corrections(self) -> Floats:
        """By kind, `StepRows.corrections` for one step in which no label is absent."""
        nothing = np.zeros((1, 2 * self.steps.states), bool)
        return np.array([rows.corrections(nothing) for rows in self.rows])


def _step_variables(network: Network, positions: Positions, kinds: Ints) -> Ints:
    """Each variable's number in `StepRows`. Those past either end are the false atom."""
    layout, name, labels = positions.cells.layout, positions.tag.name, positions.labels
    atoms = [atom.constants for atom in network.atoms(np.arange(network.atom_count))]
    shape = 2, *layout.shapes[name][1:]
    numbers = np.ravel_multi_index(tuple(layout.coordinates(name, atoms)), shape)
    sides = np.array(list(map(sides_of, kinds.tolist())))
    return np.where(sides[network.instance, numbers // labels] == OUTSIDE, 2 * labels, numbers)


class ChainBatch(Padded):
    """Sequences that share a chain."""

    def __init__(self, chain: Chain, positions: Positions, weights: Weights, threads: int) -> None:
        super().__init__(positions.cells, weights)
        self.chain, self.positions, self.warnings = chain, positions, chain.warnings
        self._kinds = chain.kinds.searchsorted(positions.kinds)
        work = len(chain.steps.sources) * int(positions.lengths.sum())
        self._threads = min(threads, self.cells.count, work // THREAD_WORK)

    def constant(self) -> tuple[Floats, Floats]:
        """An instance is not charged for rows that its absent labels decide, and a negative weight
        costs where its row holds."""
        chain, every = self.chain, np.concatenate((self.weights.rules, self.chain.table))
        if not len(every):
            return np.zeros(self.cells.count), np.zeros((self.cells.count, 0))
        is_whole, found = self.positions.kinds > 0, np.zeros((self.cells.count, 2, len(every)))
        for at, steps, absent in self._steps_with_absent_labels():
            is_whole[at, steps] = False
            for kind in np.unique(self._kinds[at, steps]):
                found[at] += chain.rows[kind].corrections(absent[self._kinds[at, steps] == kind])
        for kind, corrections in enumerate(chain.corrections):
            found += ((self._kinds == kind) & is_whole).sum(axis=1)[:, None, None] * corrections
        slopes = found[:, 0] + found[:, 1] * (1 - np.sign(every)) / 2
        return slopes @ every, slopes[:, : len(self.weights.rules)]

    def best(self, potentials: Potentials) -> Reading:
        chosen, failures = self._zeros(bool)
        totals, tied = np.zeros(self.cells.count), np.zeros(self.cells.count, bool)

        def read(weights: Floats, sequences: scan.Sequences, own: slice) -> None:
            found = scan.best(self.chain.steps, weights, sequences, chosen[own], failures[own])
            totals[own], tied[own] = found

        self._share(read, potentials)
        return Reading(totals, chosen, -failures, tied=tied)

    def answers(self) -> Reading:
        """A long sequence is never marked as tied: alone it is scanned too, with the same ties."""
        found = self.best(self.potentials)
        if found.tied is not None and found.tied.any():
            sizes = self.cells.scored.sum(axis=1)
            is_table = sizes == self.positions.lengths * self.positions.labels
            found.tied &= ~(is_table & (sizes >= LONG_CHAIN))
        return found

    def sums(self, potentials: Potentials) -> Reading:
        marginals, failures = self._zeros(float)
        totals = self._add_sums(potentials, 1.0, marginals, failures)
        return Reading(totals, marginals, -failures)

    def sums_less_gold(self, potentials: Potentials, gold: States) -> Reading:
        marginals, failures = self._zeros(float)
        every = self._add_sums(potentials, 1.0, marginals, failures)
        matching = self._add_sums(potentials.holding(gold), -1.0, marginals, failures)
        with np.errstate(invalid="ignore"):  # NaN where there is no answer at all
            return Reading(every - matching, marginals, -failures)

    def covariances(self, potentials: Potentials, direction: Floats) -> Reading:
        changes, failures = self._zeros(float)

        def read(weights: Floats, sequences: scan.Sequences, own: slice) -> None:
            arrays = direction[own], changes[own], failures[own]
            scan.covariances(self.chain.steps, weights, sequences, *arrays)

        self._share(read, potentials)
        return Reading(np.zeros(len(changes)), changes, -failures)

    def _add_sums(
        self, potentials: Potentials, sign: float, marginals: Floats, failures: Floats
    ) -> Floats:
        totals = np.zeros(self.cells.count)

        def read(weights: Floats, sequences: scan.Sequences, own: slice) -> None:
            arrays = marginals[own], failures[own]
            totals[own] = scan.sums(self.chain.steps, weights, sequences, sign, *arrays)

        self._share(read, potentials)
        return totals

    def _share(
        self, read: Callable[[Floats, scan.Sequences, slice], None], potentials: Potentials
    ) -> None:
        """Have each thread read some of the sequences."""
        scores, weights, held = potentials
        if weights is None:
            every = np.zeros(len(self.weights.rules) + len(self.chain.table))
        else:
            every = np.concatenate((weights, self.chain.table))
        # A label is held true by its rivals being held false.
        masks = self.cells.states if held is None else np.minimum(self.cells.states, held)
        first, lengths, kinds = self.positions.first, self.positions.lengths, self._kinds

        def read_some(own: slice) -> None:
            sequences = scan.Sequences(scores[own], masks[own], first, lengths[own], kinds[own])
            read(every, sequences, own)

        if self._threads < 2:
            read_some(slice(None))
            return
        size = math.ceil(len(scores) / self._threads)
        with ThreadPoolExecutor(self._threads) as pool:  # a lasting pool would not survive a fork
            list(pool.map(read_some, (slice(at, at + size) for at in range(0, len(scores), size))))

    def _zeros(self, dtype: type) -> tuple[np.ndarray, Floats]:
        """By instance and cell, and by instance and rule."""
        rules = self.cells.count, len(self.weights.rules)
        return np.zeros(self.cells.scores.shape, dtype), np.zeros(rules)

    def _steps_with_absent_labels(self) -> Iterator[tuple[int, Ints, Bools]]:
        """An instance, such steps, and by step the labels that are absent before and after it."""
        if self.cells.dense:
            return
        states = self.positions.states(self.positions.tag.name)
        for at, length in enumerate(self.positions.lengths):
            absent = np.pad(states[at, :length] == FALSE, ((1, 1), (0, 0)))
            absent = np.hstack((absent[:-1], absent[1:]))
            if len(steps := np.flatnonzero(absent.any(axis=1))):
                yield at, steps, absent[steps]
