"""The links over each set of choices as one table, whose cells are nodes of the circuit.

A cell is the product of the events that its combination of values brings about, or 0 if a hard row
forbids it. A row visits only the cells where it may depart from what it usually does. So one soft
rule for each pair of labels, which fails for all the other pairs, gives each cell a single leaf.

The table of a link with a computed count has no axis for that count. Its cells hold the count.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Bools, Floats, Ints, Offsets
from jointie.solvers.circuits.choices import (
    AFTER,
    BEFORE,
    FIRST,
    LAST,
    NONE,
    PLACES,
    ROW,
    SCOPE,
    Choices,
)
from jointie.solvers.circuits.compilation import Compilation
from jointie.solvers.circuits.draft import ONE, ZERO, Draft, product, with_room
from jointie.solvers.kernels import inlined, kernel, signed, step

TOO_MANY = -1  # in place of a computed count
COUNT_PLACE = 2  # in a link's scope: that of the count after it
RARE = 8  # a soft row usually fails if it may fail in over so many cells for each where it may hold


class Tables(NamedTuple):
    """Every choice has a table of its own, which holds the leaves of its variables."""

    scopes: Ints  # `PLACES` choices for each table; the first changes fastest along its cells
    shapes: Ints  # likewise: the length of each axis
    areas: Floats  # per table: how many cells it has
    of_choice: Offsets
    of_link: Offsets


class _Row(NamedTuple):
    """One link while it is entered. Each field has a row for each place in the scope."""

    gains: Ints  # per value: what it adds to the count
    extremes: Ints  # the least and the greatest gain
    visits: Ints  # the values to visit
    lengths: Ints  # how many those are


def tables_of(choices: Choices) -> Tables:
    count = len(choices.sizes)
    scopes = np.concatenate((np.zeros((count, PLACES), np.int32), choices.links[:, SCOPE:]))
    scopes[:count, 0] = np.arange(count)
    halves = scopes.view(np.int64)
    order = np.lexsort(halves.T)
    first = np.append(True, np.diff(halves[order], axis=0).any(axis=1))
    table = np.empty(len(scopes), np.int64)
    table[order] = first.cumsum() - 1
    scopes = scopes[order[first]]
    shapes = choices.sizes[scopes]
    shapes[choices.computed[scopes[:, COUNT_PLACE]], COUNT_PLACE] = 1
    return Tables(scopes, shapes, shapes.prod(axis=1, dtype=float), *np.split(table, [count]))


def fill(
    job: Compilation, choices: Choices, tables: Tables, steps: Floats
) -> tuple[Offsets, Ints, Bools]:
    """Where each table starts, the cells, and the rows that usually fail.

    Spends each component's ``steps``. It is left out from the moment that they are negative.
    """
    wanted = steps[choices.component] >= 0
    wanted[NONE] = False
    areas = np.where(wanted[tables.scopes[:, 0]], tables.areas, 0)
    offsets = np.append(0, areas.astype(np.int64).cumsum())
    cells = np.full(offsets[-1], ONE, np.int32)
    variables = np.flatnonzero(wanted[choices.choice])
    places = offsets[tables.of_choice[choices.choice[variables]]] + choices.value[variables]
    cells[places] = job.leaves[variables]

    widest = PLACES, choices.sizes.max()
    row = _Row(*(np.empty(shape, np.int32) for shape in (widest, (PLACES, 2), widest, PLACES)))
    usual = np.zeros(len(choices.rows), bool)
    leaves = job.leaves[len(choices.choice) + choices.rows]
    given = choices, offsets[tables.of_link], leaves, row, cells, usual, steps, job.draft
    job.draft = job.run(tables.areas[tables.of_link].sum(), _fill, *given)
    return offsets, cells, usual


@kernel
def _fill(
    choices: Choices, offsets: Offsets, leaves: Ints, row: _Row,
    cells: Ints, usual: Bools, steps: Floats, draft: Draft, stop: Bools,
) -> Draft:  # fmt: skip
    for at in range(len(choices.links)):
        link, table = choices.links[at], cells[offsets[at] :]
        number, component = link[ROW], choices.component[link[SCOPE]]
        if stop[0]:
            break
        if steps[component] < 0:
            continue
        base = _find_gains(choices, link, row)
        low, high = choices.low[number] - base, choices.high[number] - base
        if link[AFTER] != NONE:
            _pass_count(choices, link, row, base, table)
            continue
        node = ZERO if choices.hard[number] else signed(leaves[number])
        holding = _find_visits(choices, link, row, low, high, True)
        visits = _find_visits(choices, link, row, low, high, False)
        if node > ONE and RARE * holding < visits:
            visits = _find_visits(choices, link, row, low, high, True)
            usual[number], node = True, node + 1
        steps[component] -= visits
        if steps[component] >= 0:
            draft = with_room(draft, visits)
            _multiply(choices, link, row, low, high, usual[number], node, table, draft)
    return draft


@inlined
def _find_gains(choices: Choices, link: Ints, row: _Row) -> int:
    """Returns the count that the gains add to."""
    for place in range(PLACES):
        is_count = link[SCOPE + place] == link[BEFORE]
        for value in range(choices.sizes[link[SCOPE + place]]):
            row.gains[place, value] = value if is_count else 0
    base = place = 0
    for literal in choices.literals[link[FIRST] : link[LAST]]:
        if choices.choice[literal >> 1] != link[SCOPE + place]:
            place += 1
        row.gains[place, choices.value[literal >> 1]] += 1 - 2 * (literal & 1)
        base += literal & 1
    for place in range(PLACES):
        least = most = row.gains[place, 0]
        for value in range(choices.sizes[link[SCOPE + place]]):
            least, most = min(least, row.gains[place, value]), max(most, row.gains[place, value])
        row.extremes[place, 0], row.extremes[place, 1] = least, most
    return base


@step
def _find_visits(choices: Choices, link: Ints, row: _Row, low: int, high: int, holds: bool) -> int:
    """List the values with which the row may hold, or else may fail. Returns their combinations."""
    combinations, least, most = 1, 0, 0
    for place in range(PLACES):
        least, most = least + row.extremes[place, 0], most + row.extremes[place, 1]
    for place in range(PLACES):
        length = 0
        for value in range(choices.sizes[link[SCOPE + place]]):
            fewest = least - row.extremes[place, 0] + row.gains[place, value]
            greatest = most - row.extremes[place, 1] + row.gains[place, value]
            may_hold, may_fail = fewest <= high and greatest >= low, fewest < low or greatest > high
            row.visits[place, length] = value
            if may_hold if holds else may_fail:
                length += 1
        row.lengths[place], combinations = length, combinations * length
    return combinations


@inlined
def _multiply(
    choices: Choices, link: Ints, row: _Row, low: int, high: int, holds: bool,
    node: int, table: Ints, draft: Draft,
) -> None:  # fmt: skip
    """Multiply by the node each visited cell where the row holds, or else fails."""
    sizes, gains, visits, lengths = choices.sizes, row.gains, row.visits, row.lengths
    for fourth in visits[3, : lengths[3]]:
        for third in visits[2, : lengths[2]]:
            for second in visits[1, : lengths[1]]:
                run = (fourth * sizes[link[SCOPE + 2]] + third) * sizes[link[SCOPE + 1]] + second
                rest = gains[3, fourth] + gains[2, third] + gains[1, second]
                for first in visits[0, : lengths[0]]:
                    if (low <= rest + gains[0, first] <= high) == holds:
                        cell = run * sizes[link[SCOPE]] + first
                        table[cell] = product(draft, signed(table[cell]), node)


@inlined
def _pass_count(choices: Choices, link: Ints, row: _Row, base: int, table: Ints) -> None:
    """Allow just the cells where the count after the link follows from the count before it."""
    values, befores = choices.sizes[link[SCOPE]], choices.sizes[link[BEFORE]]
    afters, number = choices.sizes[link[AFTER]], link[ROW]
    for before in range(befores):
        for value in range(values):
            count, cell = base + before + row.gains[0, value], before * values + value
            too_many = choices.hard[number] and count > choices.high[number]
            count = TOO_MANY if too_many else min(count, afters - 1)
            if choices.computed[link[AFTER]]:
                table[cell] = count
                continue
            for after in range(afters):
                if after != count:
                    table[after * befores * values + cell] = ZERO
