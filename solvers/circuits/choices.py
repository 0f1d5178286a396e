"""A problem restated over choices: variables with many values.

A key, which is a hard row that allows at most one of its variables, is one choice. Any other
variable is a choice of two values. A row over a few choices is one link. A longer row is a chain of
links that pass on a count, and each such count is one more choice. A count that runs high is
*computed*: its link lists the one value that it takes, and its other values are never tried.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.components import Arrays, arrays, split
from jointie.solvers.edits import only_rows
from jointie.solvers.kernels import kernel, step
from jointie.solvers.problem import Problem

NONE = 0  # a choice of one value, which fills the places that a link does not use
PLACES = 4  # the most choices that a link has
MOST_COMBINATIONS = 1 << 16  # of a row that is one link, unless it has only two choices
HIGH = 8  # a row that counts further has computed counts

# A row of `Choices.links`: a row and a run of its literals, the counts before and after those (or
# `NONE`), and then the scope. The scope has the literals' choices, and then those counts.
ROW, FIRST, LAST, BEFORE, AFTER, SCOPE = range(6)


class Choices(NamedTuple):
    choice: Ints  # per variable; `NONE` outside the chosen components
    value: Ints  # per variable: the value of its choice that makes it true
    sizes: Ints  # per choice: how many values it has
    component: Ints  # per choice
    computed: Bools  # per choice
    links: Ints
    rows: Ints  # the problem's number for each row of the links
    literals: Ints  # of those rows, by choice; negated if a row's false literals count quicker
    low: Ints
    high: Ints
    hard: Bools


def choices_of(problem: Problem, components: Ints) -> Choices:
    parts = split(problem.constraints)
    wanted = np.zeros(parts.number, bool)
    wanted[components] = True
    rows = np.flatnonzero(wanted[parts.of_row]).astype(np.int32)
    own = only_rows(problem, rows)
    starts, literals = own.constraints.starts, own.constraints.literals
    lengths, hard = np.diff(starts), own.weights == math.inf
    low, high = np.maximum(own.constraints.low, 0), np.minimum(own.constraints.high, lengths)

    possible = np.flatnonzero(hard & (high == 1) & (low <= 1) & (lengths > 1))
    exactly_first = possible[np.argsort(-low[possible], kind="stable")]
    choice, value, sizes = _group(arrays(own), exactly_first, wanted[parts.of_variable])

    def cap(low: Ints, high: Ints) -> Ints:  # larger counts need not be told from this one
        return np.maximum(1, np.where(high == lengths, low, np.where(hard, high, high + 1)))

    plain, mirrored = cap(low, high), cap(lengths - high, lengths - low)
    mirror = mirrored < plain
    low, high = np.where(mirror, (lengths - high, lengths - low), (low, high)).astype(np.int32)
    owner = np.repeat(np.arange(len(rows)), lengths)
    caps, turn = np.minimum(plain, mirrored), choice.astype(np.int64)
    if (caps > HIGH).any():  # count the variables that other rows tie together one after another
        groups = split(only_rows(own, np.flatnonzero(caps <= HIGH)).constraints).of_variable
        turn = np.unique(groups * np.int64(len(sizes)) + choice, return_inverse=True)[1]
    order = np.argsort(owner * (len(choice) + 1) + turn[literals >> 1], kind="stable")
    literals = (literals[order] ^ mirror[owner]).astype(np.int32)
    links, sizes = _link(starts, choice[literals >> 1], caps, sizes)
    computed = np.zeros(len(sizes), bool)
    computed[links[:, AFTER]] = caps[links[:, ROW]] > HIGH
    computed[NONE] = False

    component = np.zeros(len(sizes), np.int32)
    component[choice] = parts.of_variable
    component[links[:, AFTER]] = parts.of_row[rows[links[:, ROW]]]
    return Choices(
        choice, value, sizes, component, computed, links, rows, literals, low, high, hard
    )


@kernel
def _group(problem: Arrays, possible: Ints, wanted: Bools) -> tuple[Ints, Ints, Ints]:
    """Takes each possible key that shares no variable with an earlier one. Choices are numbered by
    their first variables. Value 0 makes no variable true, unless the key needs one."""
    key, value = np.full(len(wanted), -1, np.int32), np.ones(len(wanted), np.int32)
    for row in possible:
        literals = problem.literals[problem.starts[row] : problem.starts[row + 1]]
        if _claim(literals, key, row):
            for at, literal in enumerate(literals):
                value[literal >> 1] = at if problem.low[row] == 1 else at + 1

    choice, of_key = np.zeros(len(wanted), np.int32), np.zeros(len(problem.low), np.int32)
    sizes, count = np.ones(len(wanted) + 1, np.int32), 1
    for variable, row in enumerate(key):
        if row >= 0 and of_key[row] != NONE:
            choice[variable] = of_key[row]
        elif wanted[variable]:
            choice[variable], count = count, count + 1
            if row >= 0:
                of_key[row] = choice[variable]
        if wanted[variable]:
            sizes[choice[variable]] = max(sizes[choice[variable]], value[variable] + 1)
    return choice, value, sizes[:count]


@step
def _claim(literals: Ints, key: Ints, row: int) -> bool:
    """Give the row its variables, if they are plain, distinct and not yet taken."""
    for at, literal in enumerate(literals):
        if literal & 1 or key[literal >> 1] >= 0:
            for earlier in literals[:at]:
                key[earlier >> 1] = -1
            return False
        key[literal >> 1] = row
    return True


@kernel
def _link(starts: Ints, choices: Ints, caps: Ints, own_sizes: Ints) -> tuple[Ints, Ints]:
    """The links of rows whose literals have these choices, and the sizes with the new counts'."""
    links, made = np.zeros((len(choices), SCOPE + PLACES), np.int32), 0
    sizes, count = np.empty(len(own_sizes) + len(choices), np.int32), len(own_sizes)
    for choice, size in enumerate(own_sizes):
        sizes[choice] = size
    for row in range(len(caps)):
        start, end = starts[row], starts[row + 1]
        whole, at, before = _is_short(choices[start:end], sizes), start, NONE
        while at < end:
            link, places, made = links[made], 0, made + 1
            link[ROW], link[FIRST], link[BEFORE] = row, at, before
            while at < end and (whole or places == 0):
                link[SCOPE + places] = choices[at]
                while at < end and choices[at] == link[SCOPE + places]:
                    at += 1
                places += 1
            link[LAST] = at
            if at < end:
                sizes[count], link[AFTER] = min(at - start, caps[row]) + 1, count
                before, count = count, count + 1
            if not whole:
                link[SCOPE + 1], link[SCOPE + 2] = link[BEFORE], link[AFTER]
    return links[:made], sizes[:count]


@step
def _is_short(choices: Ints, sizes: Ints) -> bool:
    distinct, combinations = 0, 1.0
    for at, choice in enumerate(choices):
        if at == 0 or choice != choices[at - 1]:
            distinct, combinations = distinct + 1, combinations * sizes[choice]
    return distinct <= 2 or (distinct <= PLACES and combinations <= MOST_COMBINATIONS)
