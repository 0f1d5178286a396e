"""The best few assignments, in order.

Each component is ranked alone, and only as far as its answers can matter. The solver lists them
where it can. Otherwise the assignments are split into regions whose best and second best are known.
The best second best is the next answer, and splitting its region takes two more solves.
"""

from __future__ import annotations

import bisect
import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.components import extract, objectives, split
from jointie.solvers.cutting_planes import cutting_planes
from jointie.solvers.edits import only_rows, side_by_side, with_clauses
from jointie.solvers.problem import Options, Problem, Solution, Status
from jointie.solvers.solver import (
    DEFAULTS,
    Answers,
    Clock,
    Outcome,
    Solver,
    unsettled,
    with_outcomes,
)
from jointie.solvers.watch import advising

LARGE = 5_000  # the size of a component that is worth ranking by fewer rows
SPARE = 10  # answers past the k-th, which show more of the missing rows in one round


class Ranking(NamedTuple):
    solutions: list[Solution]  # solution r holds every group's r-th best
    found: Ints  # per group: how many it has, at least 1; after those, its best is repeated


class Region(NamedTuple):
    fixed: tuple[int, ...]  # literals
    best: Bools


class _Ranker:
    """One component, whose answers are known in advance."""

    def __init__(self, best: Bools, listed: Answers) -> None:
        self.answers, self.losses = [best], [0.0]
        self._others = (each for each in listed if not np.array_equal(each[1], best))

    def advance(self) -> bool:
        """Take the next answer, if there is one."""
        for loss, values in self._others:
            self.answers.append(values)
            self.losses.append(loss)
            return True
        return False


class _Splitter(_Ranker):
    """One component, whose answers a solver finds region by region."""

    def __init__(self, best: Bools, problem: Problem, top: float) -> None:
        super().__init__(best, iter(()))
        self.problem, self.top, self._order = problem, top, itertools.count()
        self.regions = [Region((), best)]  # those whose second best is not known yet
        self._heap: list[tuple[float, int, Region, Bools]] = []

    def without_best(self, region: Region) -> Problem:
        different = 2 * np.arange(len(region.best)) + np.where(region.best, 1, 0)
        literals = np.concatenate((region.fixed, different)).astype(np.int32)
        lengths = np.array([1] * len(region.fixed) + [len(different)], np.int32)
        return with_clauses(self.problem, literals, lengths)

    def offer(self, region: Region, second: Bools, objective: float) -> None:
        heapq.heappush(self._heap, (self.top - objective, next(self._order), region, second))

    def advance(self) -> bool:
        if not self._heap:
            return False
        loss, _, (fixed, best), second = heapq.heappop(self._heap)
        self.answers.append(second)
        self.losses.append(loss)
        at = int(np.argmax(best != second))
        literals = (2 * at, 2 * at + 1) if best[at] else (2 * at + 1, 2 * at)
        self.regions = [Region((*fixed, literals[0]), best), Region((*fixed, literals[1]), second)]
        return True


def k_best(
    problem: Problem,
    k: int,
    solver: Solver,
    options: Options = DEFAULTS,
    groups: Ints | None = None,
) -> Ranking:
    """Ranks each group of components, by default all of them as one.

    An answer after the first is `OPTIMAL` only if its rank is proven. A group's last answer is
    `OPTIMAL` only if it is the k-th, or if there are no more.
    """
    clock, best = Clock(options.time_limit), solver.solve(problem, options)
    groups = np.zeros(len(best.statuses), np.int32) if groups is None else groups
    if k == 1:
        return Ranking([best], np.ones(groups.max(initial=0) + 1, np.int32))
    with advising(options.time_limit, f"the {k:,} best answers under these rules"):
        listed = solver.rank(problem, k, clock.share(options, 0.5))
        return _rank(problem, best, listed, k, solver, clock.remaining(options), groups)


def _rank(
    problem: Problem,
    best: Solution,
    listed: dict[int, Answers],
    k: int,
    solver: Solver,
    options: Options,
    groups: Ints,
) -> Ranking:
    parts, clock = split(problem.constraints), Clock(options.time_limit)
    best = _with_first_listed(problem, best, listed)
    unproven = set(groups[best.statuses != Status.OPTIMAL].tolist())
    unsolved = set(groups[best.statuses > Status.FEASIBLE].tolist())
    rankers: dict[int, dict[int, _Ranker]] = defaultdict(dict)
    for component in _worth_ranking(problem, groups, k).tolist():
        group, values = int(groups[component]), best.values[parts.variables_of(component)]
        if group in unsolved:
            continue
        answers = listed.get(component)
        if answers is None:
            own = extract(problem, component)
            if solver.chooses_methods and parts.sizes[component] >= LARGE and group not in unproven:
                answers = _by_fewer_rows(own, k, solver, clock.share(options, 0.5))
        if answers is None:
            rankers[group][component] = _Splitter(values, own, best.objectives[component])
        else:
            rankers[group][component] = _Ranker(values, answers)

    unproven |= _advance_all(rankers, k, solver, clock.remaining(options))
    return _put_together(problem, best, rankers, k, groups, unproven - unsolved)


def _with_first_listed(problem: Problem, best: Solution, listed: dict[int, Answers]) -> Solution:
    """A component that the solver left open is settled by the first answer in its list."""
    outcomes = []
    for component in listed.keys() & unsettled(best).tolist():
        _, values = next(listed[component], (0.0, None))
        outcomes.append((component, Outcome(values, proven=True)))
    return with_outcomes(problem, best, outcomes) if outcomes else best


def _worth_ranking(problem: Problem, groups: Ints, k: int) -> Ints:
    """The components with variables. Of those without rows, each group's k - 1 cheapest will do."""
    parts = split(problem.constraints)
    has_variables, has_rows = np.diff(parts.variable_starts) > 0, np.diff(parts.row_starts) > 0
    lone = np.flatnonzero(has_variables & ~has_rows)
    losses = np.abs(problem.scores[parts.variables[parts.variable_starts[lone]]])
    lone = lone[np.lexsort((losses, groups[lone]))]
    places = np.arange(len(lone)) - np.searchsorted(groups[lone], groups[lone])
    wanted = has_variables & has_rows
    wanted[lone[places < k - 1]] = True
    return np.flatnonzero(wanted)


def _by_fewer_rows(problem: Problem, k: int, solver: Solver, options: Options) -> Answers | None:
    """Cutting planes from the keys. The rows that good answers violate are often narrow enough for
    the solver to list, where all the rows are not."""
    rows, clock = problem.constraints, Clock(options.time_limit)

    def ranking(kept: Bools, count: int) -> list[Solution]:
        """Empty unless it is proven."""
        fewer = only_rows(problem, np.flatnonzero(kept))
        found = [best := solver.solve(fewer, clock.remaining(options))]
        if count > 1:
            listed = solver.rank(fewer, count, clock.remaining(options))
            groups = np.zeros(len(best.statuses), np.int32)
            if len(listed) < len(groups):
                return []
            found, _ = _rank(fewer, best, listed, count, solver, clock.remaining(options), groups)
        return found if found[-1].status == Status.OPTIMAL else []

    def separate(kept: Bools, found: list[Solution]) -> Bools | None:
        if not found:
            return None
        missing = np.array([problem.violated(each.values) & ~kept for each in found])
        return kept | missing.any(axis=0) if missing[:k].any() else kept

    kept = (problem.weights == np.inf) & (rows.low == 1) & (rows.high == 1)
    for count in (1, k + SPARE):  # the best answer alone finds most rows, and sooner
        kept, found, converged = cutting_planes(
            kept, partial(ranking, count=count), separate, clock
        )
        if not converged:
            return None
    return ((found[0].objective - each.objective, each.values) for each in found[:k])


def _advance_all(
    rankers: dict[int, dict[int, _Ranker]], k: int, solver: Solver, options: Options
) -> set[int]:
    """Find every answer that may be among its group's k best. Returns the groups left in doubt."""
    clock, doubtful = Clock(options.time_limit), set[int]()
    active = {group: list(own.values()) for group, own in rankers.items()}
    smallest = {group: list[float]() for group in active}  # losses, up to k - 1 of them
    while active and not clock.expired:
        doubtful |= _find_seconds(active, solver, clock.remaining(options))
        for group, own in list(active.items()):
            own = [ranker for ranker in own if ranker.advance()]
            for ranker in own:
                bisect.insort(smallest[group], ranker.losses[-1])
                del smallest[group][k - 1 :]
            # A component is done once the group has k answers as good as its next one can be.
            enough = smallest[group][-1] if len(smallest[group]) == k - 1 else np.inf
            active[group] = [ranker for ranker in own if ranker.losses[-1] < enough]
            if not active[group]:
                del active[group]
    return doubtful | active.keys()


def _find_seconds(active: dict[int, list[_Ranker]], solver: Solver, options: Options) -> set[int]:
    """Solve all the new regions at once. Returns the groups with one that was not proven."""
    jobs = [
        (group, ranker, region)
        for group, own in active.items()
        for ranker in own
        if isinstance(ranker, _Splitter)
        for region in ranker.regions
    ]
    if not jobs:
        return set()
    batch = side_by_side([ranker.without_best(region) for _, ranker, region in jobs])
    seconds, first, doubtful = solver.solve(batch, options), 0, set()
    for job, (group, ranker, region) in enumerate(jobs):  # each job is one component
        values = seconds.values[first : first + len(region.best)]
        first += len(values)
        if seconds.statuses[job] in (Status.FEASIBLE, Status.UNKNOWN):
            doubtful.add(group)
        if seconds.statuses[job] <= Status.FEASIBLE:
            ranker.offer(region, values, seconds.objectives[job])
    return doubtful


def _put_together(
    problem: Problem,
    best: Solution,
    rankers: dict[int, dict[int, _Ranker]],
    k: int,
    groups: Ints,
    unproven: set[int],
) -> Ranking:
    parts, found = split(problem.constraints), np.ones(groups.max(initial=0) + 1, np.int32)
    choices = {group: _combine(own.items(), k) for group, own in rankers.items()}
    for group, ranked in choices.items():
        found[group] = len(ranked)
    doubtful, solutions = np.isin(groups, list(unproven)), []
    for rank in range(found.max()):
        values = best.values.copy()
        for group, ranked in choices.items():
            if rank >= len(ranked):
                continue
            for component, answer in ranked[rank][1]:
                values[parts.variables_of(component)] = rankers[group][component].answers[answer]
        reached, statuses = objectives(problem, values), best.statuses.copy()
        # A lone first answer must not read as the only one that there is.
        statuses[doubtful & ((rank > 0) | (found[groups] == 1))] = Status.FEASIBLE
        bounds = np.where(statuses == Status.OPTIMAL, reached, best.bounds)
        solutions.append(
            replace(best, values=values, statuses=statuses, objectives=reached, bounds=bounds)
        )
    return Ranking(solutions, found)


def _combine(
    rankers: Iterable[tuple[int, _Ranker]], k: int
) -> list[tuple[float, tuple[tuple[int, int], ...]]]:
    """The k smallest total losses, each with the components that give up their best answer."""
    ranked: list[tuple[float, tuple[tuple[int, int], ...]]] = [(0.0, ())]
    useful = (each for each in rankers if len(each[1].losses) > 1)
    for component, ranker in heapq.nsmallest(k - 1, useful, key=lambda each: each[1].losses[1]):
        more = [
            (total + loss, (*changes, (component, answer)))
            for answer, loss in enumerate(ranker.losses[1:], 1)
            for total, changes in ranked[: k // (answer + 1)]
        ]
        ranked = sorted(ranked + more, key=lambda each: each[0])[:k]
    return ranked
