"""When the hard rules cannot all hold: why not, and the nearest thing to an answer."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from jointie.mln.grounding.network import HELPER, Network
from jointie.mln.grounding.relation import group_rows
from jointie.mln.inference.choice import solver_of
from jointie.solvers import conflict as numeric
from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.conflict import BACKGROUND
from jointie.solvers.edits import only_rows
from jointie.solvers.problem import Options, Solution
from jointie.solvers.solver import DEFAULTS, Solver

LEAST_SECONDS = 1.0  # for naming a conflict, which is worth a short wait past the limit


def groundings(network: Network) -> Ints:
    """A number for each row's ground rule, as a hard one may take several; none for a helper's."""
    numbers = np.where(network.rule == HELPER, BACKGROUND, np.arange(len(network.rule)))
    by_width, end = defaultdict(list), 0
    for block in network.blocks:
        rows, end = np.arange(end, end + len(block.rules)), end + len(block.rules)
        if len(rows) and block.rules[0] >= 0 and network.problem.weights[rows[0]] == np.inf:
            keys = np.column_stack((block.rules, block.bindings[block.rows.shapes[:, 0]]))
            by_width[keys.shape[1]].append((rows, keys))
    for blocks in by_width.values():
        rows, keys = map(np.concatenate, zip(*blocks, strict=True))
        group, firsts = group_rows(np.ascontiguousarray(keys))
        numbers[rows] = rows[firsts][group]
    return numbers.astype(np.int32)


def conflict(network: Network, instance: int = 0, time_limit: float | None = None) -> list[str]:
    """Ground hard rules that cannot hold together, though they can without any one of them.

    If the time runs out, there may be rules to spare, or none at all.
    """
    rows = np.flatnonzero(network.row_instance == instance)
    seconds = None if time_limit is None else max(time_limit, LEAST_SECONDS)
    found = numeric.conflict(only_rows(network.problem, rows), groundings(network)[rows], seconds)
    return [network.describe(row) for row in rows[found].tolist()]


def least_violating(
    network: Network, solver: str | Solver = "auto", options: Options = DEFAULTS
) -> Solution:
    """The best answer among those that break the fewest ground hard rules.

    Keys and structures still hold, except where the facts alone break them.
    """
    groups = np.where((network.rule < 0) & ~network.refuted, BACKGROUND, groundings(network))
    return numeric.least_violating(network.problem, groups, solver_of(solver), options)


def breached(network: Network, values: Bools) -> Ints:
    """One row for each ground rule, hard or soft, that the values break."""
    rows = np.flatnonzero(network.problem.violated(values))
    return numeric.one_of_each(rows, groundings(network))


def broken(network: Network, values: Bools) -> Ints:
    """One row for each ground hard rule that the values break."""
    rows = breached(network, values)
    return rows[network.problem.weights[rows] == np.inf]
