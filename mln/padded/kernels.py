"""The passes between a batch's cells and a circuit's columns, each fused into one loop."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from jointie.mln.inference.prepared import FALSE, FREE, TRUE, States
from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.events import Occurrences
from jointie.solvers.kernels import Indices, inlined, kernel, unsigned


class RowCounters(NamedTuple):
    """What it takes to count the rows that a world fails. Hard rows have the last column."""

    uses: Occurrences
    low: Ints
    high: Ints
    columns: Ints  # per row
    true: Ints  # per row: its true literals while every variable is false
    failing: Floats  # per column: its failing rows then


@kernel
def sift(
    scores: Floats, scored: Bools, first: int, end: int, least: float, most: float
) -> tuple[int, int, int]:
    """In these cells, marks the scores above ``least`` and zeroes the rest.

    Gives how many it marked, how many of those are not within ±``most``, and how many are not
    from 0 to 1.
    """
    marked = beyond = improbable = 0
    for instance in range(len(scores)):
        own, marks = scores[instance, first:end], scored[instance, first:end]
        for cell in range(len(own)):
            masked = own[cell] <= least
            score = 0.0 if masked else own[cell]
            marks[cell], own[cell] = not masked, score
            marked += not masked
            beyond += not abs(score) <= most
            improbable += not 0 <= score <= 1
    return marked, beyond, improbable


@kernel
def label_states(labels: Floats, labelled: Bools, lowest: int, count: int) -> tuple[States, int]:
    """Each key's row of states from its label number, and the first key with a bad one, or -1."""
    states = np.zeros((len(labels), count), np.int8)
    for key, label in enumerate(labels):
        if labelled[key]:
            if not (lowest <= label < count and label == int(label)):
                return states, key
            for each in range(count):
                states[key, each] = TRUE if each == int(label) else FALSE
    return states, -1


@kernel
def columns_of(scores: Floats, cells: Indices, states: States, weights: Floats) -> Floats:
    """Minus the weights, and then each atom's score, or ±inf where its state fixes it."""
    found, first = np.empty((len(scores), len(weights) + len(cells))), len(weights)
    for instance, own in enumerate(scores):
        for column in range(first):
            found[instance, column] = -weights[column]
        atoms = found[instance, first:]
        for atom in range(len(cells)):
            state = states[instance, atom]
            atoms[atom] = own[cells[atom]] if state == FREE else state * math.inf
    return found


@kernel
def store(columns: Floats, cells: Indices, target: Floats | Bools) -> None:
    """Write the atoms' columns, which come last, into their cells."""
    for instance, own in enumerate(target):
        atoms = columns[instance, columns.shape[1] - len(cells) :]
        for atom in range(len(cells)):
            own[cells[atom]] = atoms[atom]


@kernel
def subtract_gold(
    counters: RowCounters, states: States, gold: States, cells: Indices, nowhere: int,
    potentials: Floats, counts: Floats, values: Floats,
) -> Bools:  # fmt: skip
    """Take the gold's counts and value from each instance's. Gold that breaks a hard rule has the
    value -inf. Gives the instances that it skipped, because their gold is partial.

    It starts from the world in which nothing is true and visits only the rows of true atoms, which
    are few. A free atom with no cell is the switch of an empty key, and is true.
    """
    first, true = len(counters.failing) - 1, np.empty_like(counters.true)
    failing, listed = np.empty(first + 1), np.empty(len(cells), np.uint32)
    partial = np.zeros(len(states), np.bool_)
    for lane in range(len(states)):
        chosen = listed[: _list_not_false(states[lane], gold[lane], listed)]
        for row in range(len(true)):
            true[row] = counters.true[row]
        for column in range(first + 1):
            failing[column] = counters.failing[column]
        for atom in chosen:
            if states[lane, atom] == gold[lane, atom] == FREE and cells[atom] != nowhere:
                partial[lane] = True
                break
            _make_true(counters, atom, true, failing)
        if partial[lane]:
            continue
        if failing[first] > 0:
            values[lane] += math.inf
            continue
        for column in range(first):
            counts[lane, column] -= failing[column]
            values[lane] -= failing[column] * potentials[lane, column]
        for atom in chosen:
            counts[lane, first + atom] -= 1
            if states[lane, atom] == FREE:
                values[lane] -= potentials[lane, first + atom]
    return partial


@inlined
def _list_not_false(states: States, gold: States, listed: Indices) -> int:
    count = 0
    for atom in range(len(states)):
        if 2 * states[atom] + gold[atom] >= 0:  # a state outweighs the gold
            listed[count], count = atom, count + 1
    return count


@inlined
def _make_true(counters: RowCounters, atom: int, true: Ints, failing: Floats) -> None:
    starts, entries = counters.uses
    for entry in entries[starts[atom] : starts[atom + 1]]:
        row = unsigned(entry >> 1)
        low, high, before = counters.low[row], counters.high[row], true[row]
        after = true[row] = before + 1 - 2 * (entry & 1)
        change = ((low <= before) & (before <= high)) - ((low <= after) & (after <= high))
        failing[unsigned(counters.columns[row])] += change


@kernel
def pull_back(
    outer: Floats, by_cell: Floats, by_rule: Floats, scores: Floats, scored: Bools, scales: Floats
) -> tuple[Floats, Floats, Floats]:
    """From each instance's slopes, the gradients in each score, each rule and each cell's scale."""
    by_score, by_scale = np.empty(by_cell.shape), np.zeros(len(scales))
    by_weight = np.zeros(by_rule.shape[1])
    for instance, factor in enumerate(outer):
        for cell in range(len(scales)):
            gradient = factor * by_cell[instance, cell]
            by_scale[cell] += gradient * scores[instance, cell]
            by_score[instance, cell] = gradient * scales[cell] if scored[instance, cell] else 0.0
        for rule in range(len(by_weight)):
            by_weight[rule] += factor * by_rule[instance, rule]
    return by_score, by_weight, by_scale
