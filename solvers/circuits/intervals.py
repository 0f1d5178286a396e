"""Compiling spans that must not overlap, as the semi-Markov dynamic program does.

It takes a component in which every row is hard and allows at most one of its variables, or exactly
one. Each variable must exclude, of the later ones, just those up to some point. That holds of spans
in the order of their starts, however many overlap. A world then goes through the variables, and
either passes one or takes it and jumps to that point.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Bools, Ints, Offsets
from jointie.solvers.circuits.compilation import Compilation
from jointie.solvers.circuits.draft import ONE, ZERO, Draft, total, with_room
from jointie.solvers.events import Occurrences, occurrences
from jointie.solvers.kernels import kernel, step
from jointie.solvers.partition import Components

PER_SIZE = 512  # the pairs of variables that it may compare, for each unit of a component's size


class _Exclusions(NamedTuple):
    uses: Occurrences
    is_needed: Bools  # per row: one of its variables must be true
    lasts: Ints  # per row: its last variable, as its component numbers them
    visitors: Offsets  # per row: the variable that last marked it


def compile_intervals(job: Compilation, components: Ints) -> None:
    """Compile those of the components that have this form."""
    rows, parts = job.problem.constraints, job.parts
    if not len(components) or not len(rows.literals):
        return
    lengths = np.diff(rows.starts)
    negated = np.diff(np.append(0, np.cumsum(rows.literals & 1))[rows.starts])
    fewest, most = np.where(
        negated, (lengths - rows.high, lengths - rows.low), (rows.low, rows.high)
    )
    fits = (job.problem.weights == math.inf) & (most == 1) & (fewest <= 1)
    fits &= (lengths > 0) & ((negated == 0) | (negated == lengths))
    components = components[np.bincount(parts.of_row, ~fits, parts.number)[components] == 0]
    if len(components):
        local = np.append(parts.local[rows.literals >> 1], np.int32(0))
        lasts = np.maximum.reduceat(local, rows.starts[:-1])
        marks = np.full(len(rows), -1)
        found = _Exclusions(occurrences(rows), fewest == 1, lasts, marks)
        given = found, parts, components, job.leaves, job.roots, job.draft
        job.draft = job.run(PER_SIZE * parts.sizes[components].sum(), _compile, *given)


@kernel
def _compile(
    rows: _Exclusions, parts: Components, components: Ints,
    leaves: Ints, roots: Ints, draft: Draft, stop: Bools,
) -> Draft:  # fmt: skip
    terms = np.empty((2, 2), np.int32)
    for component in components:
        if stop[0]:
            break
        first, last = parts.variable_starts[component], parts.variable_starts[component + 1]
        variables = parts.variables[first:last]
        ends, marks = np.empty(len(variables), np.int64), np.full(len(variables), -1)
        if not _find_ends(rows, variables, ends, marks, PER_SIZE * parts.sizes[component], stop):
            continue
        draft = with_room(draft, 2 * len(variables))
        # From each variable on: the node of those worlds, and how many needed rows end there.
        nodes, owed = np.full(len(variables) + 1, ONE), np.zeros(len(variables) + 1, np.int64)
        for at in range(len(variables) - 1, -1, -1):
            needing, ending = _needed_rows(rows, variables[at], at)
            owed[at], count = owed[at + 1] + ending, 0
            if ending == 0 and nodes[at + 1] != ZERO:
                terms[0, 0], terms[0, 1], count = ONE, nodes[at + 1], 1
            if needing == owed[at] - owed[ends[at]] and nodes[ends[at]] != ZERO:
                terms[count, 0], terms[count, 1] = leaves[variables[at]], nodes[ends[at]]
                count += 1
            nodes[at] = total(draft, terms, 0, count)
        roots[component] = nodes[0]
    return draft


@step
def _find_ends(
    rows: _Exclusions, variables: Ints, ends: Offsets, marks: Offsets, steps: int, stop: Bools
) -> bool:
    """The first later variable that each does not exclude. False if it excludes any after that.

    The variable marks its rows, and their last variables, which settles rows of two at once.
    """
    starts, entries = rows.uses
    for at, variable in enumerate(variables):
        ends[at] = at + 1
        for entry in entries[starts[variable] : starts[variable + 1]]:
            row = entry >> 1
            if rows.visitors[row] == variable:  # it is listed twice
                return False
            rows.visitors[row], marks[rows.lasts[row]] = variable, at
            ends[at] = max(ends[at], rows.lasts[row] + 1)
        for later in range(at + 1, ends[at]):
            use, last = starts[variables[later]], starts[variables[later] + 1]
            while marks[later] != at and rows.visitors[entries[use] >> 1] != variable:
                use, steps = use + 1, steps - 1
                if use == last:
                    return False
        steps -= ends[at] - at
        if steps < 0 or stop[0]:
            return False
    return True


@step
def _needed_rows(rows: _Exclusions, variable: int, at: int) -> tuple[int, int]:
    """How many of the rows that need a true variable have this one, and have it last."""
    needing = ending = 0
    for entry in rows.uses.entries[rows.uses.starts[variable] : rows.uses.starts[variable + 1]]:
        if rows.is_needed[entry >> 1]:
            needing += 1
            ending += 1 if rows.lasts[entry >> 1] == at else 0
    return needing, ending
