"""Exact answers from one circuit, compiled for the shape of a problem and read with any scores.

The compilers write the same kind of circuit:

- `decisions` takes components that dense hard rows leave with few worlds;
- `intervals` takes spans that must not overlap, if no other row ties them;
- after `elimination` has found an order, `sweep` takes narrow graphs and counts, and `descent`
  takes short spans under further rows.

A chain needs no circuit: see `steps` and `scan`.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Floats, Ints
from jointie.solvers.circuits.circuit import Circuit
from jointie.solvers.circuits.compilation import UNKNOWN, Compilation
from jointie.solvers.circuits.decisions import decide
from jointie.solvers.circuits.draft import FIRST_LEAF, ONE, pruned
from jointie.solvers.circuits.elimination import eliminate
from jointie.solvers.circuits.evaluation import Nodes
from jointie.solvers.circuits.intervals import compile_intervals
from jointie.solvers.problem import Problem
from jointie.solvers.solver import Clock

__all__ = ["FULL", "LIGHT", "Circuit", "Effort", "compile_circuit"]


class Effort(NamedTuple):
    """The most that one component may take. Both are counts, and so the same on any machine."""

    items: int  # recorded by `decisions`
    products: int  # written by `elimination`, beyond those that any narrow component is allowed


QUICK = 2_000  # items: enough for most components, and found in about a millisecond
SMALL = 5_000  # in `Components.sizes`: a larger component is seldom that quick
NARROW = 64  # products for each variable, row and literal
MOST_PRODUCTS = 100_000_000

LIGHT = Effort(QUICK, 0)
FULL = Effort(1_000_000, 34_000_000)


def compile_circuit(
    problem: Problem,
    sources: Ints | None = None,
    *,
    components: Ints | None = None,
    effort: Effort = FULL,
    time_limit: float | None = None,
) -> Circuit:
    """A circuit that covers those of the components, by default all, that the effort allows.

    Of the scores and weights, it reads only which rows are hard. ``sources`` gives each event (see
    `jointie.solvers.events`) the column of potentials that it reads, or -1 for a potential of 0.
    Rows may share a column. By default each event has its own.
    """
    variables = len(problem.scores)
    if sources is None:
        sources = np.arange(variables + len(problem.weights), dtype=np.int32)
    columns = int(sources.max(initial=-1)) + 1
    sources = np.where(np.append(np.zeros(variables), problem.weights) == math.inf, -1, sources)
    job = Compilation(problem, sources, columns, Clock(time_limit))
    wanted = job.parts.all if components is None else np.asarray(components, np.int32)
    _try_in_turn(job, wanted, effort)
    return _finished(job, sources, columns)


def _try_in_turn(job: Compilation, wanted: Ints, effort: Effort) -> None:
    """The cheapest attempts come first, so a component costs little more than its best one."""
    sizes = job.parts.sizes

    def by_elimination(products: int) -> None:
        if len(left := job.left(wanted)):
            allowed: Floats = np.minimum(products + NARROW * sizes[left], MOST_PRODUCTS)
            # Where `decisions` has just failed on a small component, a light descent would too.
            eliminate(job, left, allowed, SMALL if effort == LIGHT else 0)

    def by_decisions(items: int) -> None:
        decide(job, job.left(wanted), items)
        decide(job, job.left(wanted), items, links_first=True)

    small, quick = sizes[wanted] <= SMALL, min(effort.items, QUICK)
    decide(job, job.left(wanted[small]), quick)
    compile_intervals(job, job.left(wanted))
    modest = min(effort.products, effort.items // 4) if effort.items > QUICK else effort.products
    by_elimination(modest)
    decide(job, job.left(wanted[~small]), quick)
    if effort.items // 20 > QUICK:
        by_decisions(effort.items // 20)
    if effort.products > modest:
        by_elimination(effort.products)
    if effort.items > QUICK:
        by_decisions(effort.items)


def _finished(job: Compilation, sources: Ints, columns: int) -> Circuit:
    covered, variables = job.roots != UNKNOWN, len(job.problem.scores)
    leaves, starts, pairs, roots = pruned(job.draft, np.where(covered, job.roots, ONE), columns)
    rows = np.flatnonzero(job.usual)
    places = job.parts.of_row[rows].astype(np.int64) * columns + sources[variables + rows]
    places, counts = np.unique(places, return_counts=True)
    usual = np.stack((*np.divmod(places, max(columns, 1)), counts), axis=1).astype(np.int32)
    signs = np.where(leaves & 1, -1.0, 1.0)
    nodes = Nodes((leaves - FIRST_LEAF) >> 1, signs, starts, pairs, roots, usual)

    owners = np.zeros(columns + 1, np.int32)
    owners[sources[:variables]] = job.parts.of_variable
    uses = np.bincount(sources[sources >= 0], minlength=columns).astype(float)
    return Circuit(nodes, covered, uses, owners[:columns], variables * math.log(2))
