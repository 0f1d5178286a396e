"""An objective of some instances, with its gradient in the given scores and weights."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jointie.batches.batch import Batch, is_tensor
from jointie.batches.logits import read_logits
from jointie.batches.packed import Packed
from jointie.mln.engine import Engine
from jointie.mln.errors import InputError, setting
from jointie.mln.grounding.given import error_in
from jointie.mln.grounding.network import Network
from jointie.mln.inference import objectives
from jointie.mln.inference.gold import (
    gold_states,
    labels_of,
    refuse_unclear_omissions,
    with_label_sets,
)
from jointie.mln.inference.prepared import FALSE, FREE, TRUE, Prepared, Reading, States, Summing
from jointie.mln.instance import Instance
from jointie.mln.notes import Note
from jointie.mln.padded import kernels
from jointie.mln.padded.cells import Cells, Padded
from jointie.mln.padded.reading import BatchReading
from jointie.mln.padded.weights import Weights, weighted_rules
from jointie.solvers.arrays import Floats, Ints, totals

if TYPE_CHECKING:
    from jointie.mln.inference.ground import Ground

FEWEST_NAMED = 8  # instances that name a predicate: a smaller minibatch proves no habit of omitting
SAMPLED = (
    "an instance is too hard for exact sums, so it is sampled: that is slow, and its values and"
    " gradients are estimates. To stay exact, mask all but the gold and the best-scoring candidates"
    " with -inf, or tie fewer atoms together; hinge_loss needs no sums"
)
MENDED = Note(
    "mended gold",
    None,
    "some gold breaks a hard rule or names a masked atom, so the nearest answer that the rules"
    " allow stands in for it; Rules.audit shows the rules concerned",
)
UNPROVEN = (
    "the search for an instance's most violating answer ended without a proof, so its hinge loss"
    " is an estimate; allow more time, or use the solver 'auto'"
)


class Loss(NamedTuple):
    of: Callable[[Prepared, States], Reading]
    summing: Summing | None = None  # if it needs sums


def likelihood(summing: Summing) -> Loss:
    return Loss(objectives.likelihood, summing)


def hinge(margin: float) -> Loss:
    return Loss(partial(objectives.hinge, margin=margin))


def summing_of(settings: Mapping[str, Any]) -> Summing:
    return Summing(settings.get("method", "auto"), settings.get("samples", Summing().samples))


class Gradients(NamedTuple):
    scores: list[Floats]  # in the order and the shapes in which they were given
    rules: Floats
    scales: Floats


class Differentiable(NamedTuple):
    values: list[Floats]
    pull_back: Callable[..., Gradients]  # from a gradient in each of the values
    notes: list[str]


def loss_of_instances(
    engine: Engine, instances: Sequence[Instance], loss: Loss, starts: Ints, size: int
) -> Differentiable:
    """The gradient is in one vector of ``size`` scores. ``starts`` says where in it the rows of
    each instance and predicate begin, or is -1 for rows that are constants."""
    program = engine.program
    refuse_unclear_omissions(instances, program, FEWEST_NAMED)
    scales = np.array([program.scales.get(name, 1.0) for name in program.predicates])
    values, notes = np.zeros(0), list[str]()
    slopes, owners = np.zeros(size), np.zeros(size, int)
    for ground in engine.prepared(instances, loss.summing):
        network = ground.network
        found = _loss_of(engine, ground, loss, gold_states(network, labels_of(network)))
        notes += _notes(ground, found, loss.summing)
        instance, predicate, row, _, _ = network.entries
        first = starts[len(values) + instance, predicate]
        places = (first + row)[first >= 0]
        slopes[places] = (_by_entry(network, found.atoms) * scales[predicate])[first >= 0]
        owners[places] = (len(values) + instance)[first >= 0]
        values = np.append(values, found.totals.clip(0))

    def pull_back(outer: Floats) -> Gradients:
        return Gradients([outer[owners] * slopes], np.zeros(0), np.zeros(0))

    return Differentiable([values], pull_back, notes)


class Training:
    """The objectives of one batch. ``weights`` are those of a layer, and get gradients too."""

    def __init__(
        self, engine: Engine, batch: Batch, settings: Mapping[str, Any],
        weights: Weights | None = None,
    ) -> None:  # fmt: skip
        pack = partial(Packed, engine.program, batch)
        self.packed = read_logits(pack, settings.get("kind"), _tensors(batch))
        if "threads" not in settings and any(map(is_tensor, batch.scores.values())):
            threads = sys.modules["torch"].get_num_threads()
            engine = engine if threads == engine.threads else replace(engine, threads=threads)
        self.engine, self.cells, self.weights = engine, self.packed.cells, weights

    def loss(self, loss: Loss) -> Differentiable:
        gold = self.packed.gold()

        def of_part(instances: Ints, padded: Padded) -> Reading:
            return loss.of(padded, gold if len(instances) == len(gold) else gold.take(instances, 0))

        found = self._by_templates(of_part, loss.summing)
        slopes = _Slopes(self, found)
        for ground in self._by_grounding(found, loss.summing):
            states = _gold_of_variables(self.cells, gold, ground.network)
            slopes.add(ground, _loss_of(self.engine, ground, loss, states), loss.summing)
        return Differentiable([np.maximum(found.totals, 0)], slopes.pull_back, slopes.notes)

    def log_z(self, summing: Summing) -> Differentiable:
        found = self._by_templates(lambda _, padded: objectives.log_z(padded), summing)
        found.add_facts()
        slopes = _Slopes(self, found)
        for ground in self._by_grounding(found, summing):
            slopes.add(ground, objectives.log_z(ground), summing, of_facts=1)
        slopes.clear(found.totals == -np.inf)
        return Differentiable([found.totals], slopes.pull_back, slopes.notes)

    def marginals(self, summing: Summing) -> Differentiable:
        """An array for each predicate of `Packed.answered`."""
        cells, summing = self.cells, summing._replace(totals=False)
        found = self.engine.sums_of_cells(cells, summing, self.weights)
        grounds, notes = list(self._by_grounding(found, summing)), _warnings(found)
        sampled = np.zeros(cells.count, bool)
        for ground in grounds:
            own, numbers = ground.sums(ground.potentials), _numbers(ground.network)
            _store_marginals(cells, ground.network, own.atoms, found.atoms)
            found.totals[numbers], sampled[numbers] = own.totals, own.estimated
            notes += _notes(ground, own, summing)
        infeasible = found.totals == -np.inf
        found.atoms[infeasible] = np.where(cells.scored[infeasible], np.nan, 0)

        def pull_back(*outer: Floats) -> Gradients:
            direction = self.packed.cells_of(outer)
            direction[infeasible] = 0
            for at in np.flatnonzero(sampled)[direction[sampled].any(axis=1)].tolist():
                raise InputError(f"the marginals of instance {at} are sampled, so have no gradient")
            return self._covariances(found, grounds, direction).pull_back(np.ones(cells.count))

        return Differentiable([*self.packed.unpacked(found.atoms).values()], pull_back, notes)

    def _covariances(self, sums: BatchReading, grounds: list[Ground], direction: Floats) -> _Slopes:
        def of_part(instances: Ints, padded: Padded) -> Reading:
            found = padded.covariances(padded.potentials, direction[instances])
            found.totals = np.where(np.isin(instances, sums.left), np.nan, 0)
            return found

        slopes = _Slopes(self, BatchReading(self.cells, sums.parts, of_part))
        for ground in grounds:
            instances, cells, variables = _cells_of_variables(self.cells, ground.network)
            along = totals(variables, direction[instances, cells], len(ground.groups))
            slopes.add(ground, ground.covariances(ground.potentials, along), None)
        return slopes

    def _by_templates(
        self, question: Callable[[Ints, Padded], Reading], summing: Summing | None
    ) -> BatchReading:
        parts = self.engine.templated(self.cells, summing, self.weights)
        return BatchReading(self.cells, parts, question)

    def _by_grounding(self, found: BatchReading, summing: Summing | None) -> Iterator[Ground]:
        if len(found.left):
            instances = map(self.cells.instance, found.left.tolist())
            learning = self.weights is not None and len(self.weights.rules) > 0
            yield from self.engine.under(self.weights).prepared(instances, summing, learning)


class _Slopes:
    """Each instance's gradient, first from the templates and then from the networks."""

    def __init__(self, training: Training, found: BatchReading) -> None:
        self.packed, self.cells, self.notes = training.packed, training.cells, _warnings(found)
        self.weights = training.weights or training.engine.weights
        self.totals, self.by_cell = found.totals, found.atoms  # the slope in the scaled score
        self.by_rule = np.zeros((self.cells.count, 0))
        if training.weights is not None and len(self.weights.rules):
            self.by_rule = found.weights(len(self.weights.rules))
        # In the scales, through the scores that `:=` rules give and that have no cell.
        self.by_prior = np.zeros((self.cells.count, len(self.cells.program.predicates)))

    def add(
        self, ground: Ground, found: Reading, summing: Summing | None, of_facts: float = 0
    ) -> None:
        """``of_facts`` is the slope in the score of an atom that a fact fixes true."""
        network, numbers = ground.network, _numbers(ground.network)
        self.totals[numbers] = found.totals
        self.notes += _notes(ground, found, summing)
        self.by_cell[_cells_of_entries(self.cells, network)] = _by_entry(
            network, found.atoms, of_facts
        )
        rules = np.searchsorted(weighted_rules(network.program), network.rule[ground.rows])
        np.add.at(self.by_rule, (numbers[network.row_instance[ground.rows]], rules), found.weights)
        made = np.setdiff1d(np.arange(network.atom_count), network.entries.variable)
        places = numbers[network.instance[made]], network.predicate[made]
        np.add.at(self.by_prior, places, found.atoms[made] * network.local_scores[made])

    def clear(self, instances: np.ndarray) -> None:
        self.by_cell[instances], self.by_rule[instances], self.by_prior[instances] = 0, 0, 0

    def pull_back(self, outer: Floats) -> Gradients:
        cells, program = self.cells, self.cells.program
        by_score, by_rule, by_scale = kernels.pull_back(
            outer, self.by_cell, self.by_rule, cells.scores, cells.scored,
            cells.by_cell(self.weights.scales),
        )  # fmt: skip
        priors = dict(zip(program.predicates, (outer @ self.by_prior).tolist(), strict=True))
        scales = [
            by_scale[cells.layout.spans.get(name, slice(0))].sum() + priors[name]
            for name in program.open_predicates
        ]
        scores = [cells.layout.unpacked(name, by_score) for name in self.packed.batch.scores]
        return Gradients(scores, by_rule, np.array(scales))


def _tensors(batch: Batch) -> Iterator[Any]:
    yield from batch.scores.values() if isinstance(batch.scores, Mapping) else ()


def _loss_of(engine: Engine, ground: Ground, loss: Loss, gold: States) -> Reading:
    """An instance that has no loss is an error."""
    found = loss.of(ground, gold)
    for at in np.flatnonzero(~np.isfinite(found.totals)).tolist():
        instance = ground.network.instances[at]
        [answer] = engine.best(engine.ground([instance]))
        if answer.status == "infeasible":
            raise error_in(instance, "\n  ".join(["these cannot all hold:", *answer.conflict]))
        raise error_in(
            instance,
            "the solver found no answer that keeps the hard rules; use 'auto', or raise"
            f" {setting('time_limit')}",
        )
    return found


def _notes(ground: Ground, found: Reading, summing: Summing | None) -> list[str]:
    notes = list(chain.from_iterable(ground.network.warnings.values()))
    if found.mended:
        notes.append(MENDED)
    if found.estimated is not None and found.estimated.any():
        if summing is None:
            notes.append(Note("unproven loss", None, UNPROVEN))
        elif summing.method != "sample":
            notes.append(Note("sampled loss", None, SAMPLED))
    return notes


def _warnings(found: BatchReading) -> list[str]:
    notes = [note for _, padded in found.parts for note in padded.warnings]
    return [*notes, MENDED] if found.mended else notes


def _by_entry(network: Network, by_variable: np.ndarray, of_facts: float = 0) -> Floats:
    """From slopes in the variables' scores to those in the given rows."""
    entries = network.entries
    return entries.share * np.append(by_variable, of_facts)[entries.variable]


def _numbers(network: Network) -> Ints:
    """Where in their batch the network's instances are."""
    return np.array([int(instance.id) for instance in network.instances])


def _cells_of_entries(cells: Cells, network: Network) -> tuple[Ints, Ints]:
    """The instance and the cell of each given row of scores."""
    entries, numbers = network.entries, _numbers(network)
    found = np.zeros(len(entries.row), int)
    for predicate, name in enumerate(cells.program.predicates):
        if (own := entries.predicate == predicate).any():
            span = cells.layout.spans[name]
            owners, scored = cells.scored[numbers, span].nonzero()
            firsts = np.searchsorted(owners, entries.instance[own])
            found[own] = span.start + scored[firsts + entries.row[own]]
    return numbers[entries.instance], found


def _cells_of_variables(cells: Cells, network: Network) -> tuple[Ints, Ints, Ints]:
    """Each instance, cell and variable that belong together. An atom that was scored in two
    spellings has two cells, and one that the arrays cannot hold has none."""
    instances, places = _cells_of_entries(cells, network)
    made = np.setdiff1d(np.arange(network.atom_count), network.entries.variable)
    made_places = [
        cells.layout.cells_of(name, [atom.constants for atom in atoms])
        for name, atoms in groupby(network.atoms(made), lambda atom: atom.predicate)
    ]
    instances = np.append(instances, _numbers(network)[network.instance[made]])
    places, variables = (
        np.concatenate([places, *made_places]),
        np.append(network.entries.variable, made),
    )
    kept = (variables >= 0) & (places != cells.layout.nowhere)
    return instances[kept], places[kept], variables[kept]


def _gold_of_variables(cells: Cells, gold: States, network: Network) -> States:
    """The true atoms are read as an instance's are, so that they close clusters."""
    layout, (instances, places, variables) = cells.layout, _cells_of_variables(cells, network)
    states = np.full(len(network.instance), FREE, np.int8)
    states[variables[gold[instances, places] == FALSE]] = FALSE
    true = [
        {name: layout.rows(name, layout.view(gold[at], name) == TRUE) for name in layout.spans}
        for at in _numbers(network)
    ]
    states[network.assignment(true) & (network.predicate >= 0)] = TRUE
    return with_label_sets(network, states)


def _store_marginals(
    cells: Cells, network: Network, by_variable: np.ndarray, target: Floats
) -> None:
    for at, tables in zip(_numbers(network), network.with_values(by_variable), strict=True):
        for name, rows in tables.items():
            target[at, cells.layout.cells_of(name, rows)] = [row[-1] for row in rows]
