"""What to say when the hard rows cannot all hold."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.components import split
from jointie.solvers.edits import Indices, only_rows, with_rows
from jointie.solvers.problem import Constraints, Options, Problem, Solution, Status
from jointie.solvers.propagation import forced, refutation  # noqa: F401
from jointie.solvers.registry import get_solver
from jointie.solvers.solver import DEFAULTS, Clock, Solver, solution_of

BACKGROUND = -1


def feasible_values(problem: Problem, time_limit: float | None = None) -> Bools | None:
    """Some assignment that satisfies the hard rows; None if there is none.

    Raises `TimeoutError` if the time is too short to tell.
    """
    return _test(problem, np.flatnonzero(problem.weights == np.inf), Clock(time_limit))[0]


def conflict(problem: Problem, groups: Ints | None = None, time_limit: float | None = None) -> Ints:
    """One row of each of some groups that cannot hold together, but can without any one of them.

    Empty if the problem is feasible. By default each hard row is a group. `BACKGROUND` rows, which
    must be able to hold by themselves, always apply and are never reported. When the time
    runs out, the result is the smallest conflict so far, which may have groups to spare, or none.
    """
    groups = np.arange(len(problem.weights), dtype=np.int32) if groups is None else groups
    smallest: Indices = np.empty(0, np.int32)
    with suppress(TimeoutError):
        for rows in _ever_smaller_conflicts(problem, groups, Clock(time_limit)):
            smallest = rows
    return one_of_each(smallest, groups)


def _ever_smaller_conflicts(problem: Problem, groups: Ints, clock: Clock) -> Iterator[Indices]:
    rows: Indices = np.flatnonzero(problem.weights == np.inf)
    values, core = _test(problem, rows, clock)
    if values is not None:
        return
    needed = np.zeros(groups.max() + 2, bool)
    needed[BACKGROUND] = True
    yield (rows := _whole(problem, groups, rows, core))
    chunk = len(rows) // 2
    # Drop many groups at a time while that works, and fewer when it does not.
    while len(doubtful := np.unique(groups[rows][~needed[groups[rows]]])) and not clock.expired:
        dropped = doubtful[-max(chunk, 1) :]
        rest = rows[~np.isin(groups[rows], dropped)]
        values, core = _test(problem, rest, clock)
        if values is None:
            rows, chunk = _whole(problem, groups, rest, core), 2 * len(dropped)
            yield rows
        else:
            _rotate(only_rows(problem, rows).constraints, groups[rows], values, needed, clock)
            chunk = len(dropped) // 2


def one_of_each(rows: Indices, groups: Ints) -> Ints:
    """The first of these rows in each group, and none of the background."""
    names, first = np.unique(groups[rows], return_index=True)
    return np.sort(rows[first[names != BACKGROUND]]).astype(np.int32)


def least_violating(
    problem: Problem, groups: Ints, solver: Solver, options: Options = DEFAULTS
) -> Solution:
    """The best answer among those that fail the fewest groups of hard rows, and no `BACKGROUND`.

    Its objectives and bounds leave the groups out.
    """
    variables, breakable = len(problem.scores), (groups >= 0) & (problem.weights == np.inf)
    soft = replace(problem, weights=np.where(breakable, 0, problem.weights))
    rows = np.flatnonzero(breakable)
    shared = np.bincount(groups[rows])[groups[rows]] > 1
    # A group of several rows gets a variable that excuses them all, at the price of one.
    excuses = variables + np.unique(groups[rows[shared]], return_inverse=True)[1]
    excused = soft
    for side in _sides(only_rows(problem, rows[shared]).constraints, excuses):
        excused = with_rows(excused, side)

    # One failure costs more than everything else in its component together.
    parts, sizes = split(excused.constraints), np.nan_to_num(np.abs(excused.weights), posinf=0)
    prices = np.bincount(parts.of_variable, np.abs(excused.scores), parts.number)
    prices = 1 + prices + np.bincount(parts.of_row, sizes, parts.number)
    excused.scores[variables:] = -prices[parts.of_variable[variables:]]
    excused.weights[rows[~shared]] = prices[parts.of_row[rows[~shared]]]
    found = solver.solve(excused, options)

    own, result = split(problem.constraints), solution_of(soft, found.values[:variables])
    result.statuses[own.of_row] = found.statuses[parts.of_row[: len(groups)]]
    result.statuses[own.of_variable] = found.statuses[parts.of_variable[:variables]]
    bounds = np.where(result.statuses == Status.OPTIMAL, result.objectives, result.bounds)
    return replace(result, bounds=bounds)


def _sides(rows: Constraints, excuses: Indices) -> Iterator[Constraints]:
    """The rows' lower limits and then their upper ones, each waived if its excuse is true."""
    lengths, variables = np.diff(rows.starts), int(excuses.max(initial=rows.variables - 1)) + 1
    true, false = rows.low.clip(0), (lengths - rows.high).clip(0)  # how many must be
    for listed, need in ((rows.literals, true), (rows.literals ^ 1, false)):
        at, extra = np.repeat(rows.starts[1:], need), np.repeat(2 * excuses, need)
        literals = np.insert(listed, at, extra)
        starts = np.concatenate(([0], np.cumsum(lengths + need)))
        yield Constraints(variables, starts, literals, need, lengths + need)


def _test(problem: Problem, rows: Indices, clock: Clock) -> tuple[Bools | None, Bools]:
    """Values that satisfy these rows, or else None and some of them that already cannot hold."""
    problem = replace(only_rows(problem, rows), scores=np.zeros(len(problem.scores)))
    core = refutation(problem)
    if core.any():
        return None, core
    found = get_solver("auto").solve(problem, Options(clock.left))
    parts = split(problem.constraints)
    failed = np.flatnonzero(found.statuses == Status.INFEASIBLE)
    if len(failed):
        return None, parts.of_row == failed[parts.sizes[failed].argmin()]
    if found.status == Status.UNKNOWN:
        raise TimeoutError("the time limit is too short to tell whether the hard rules can hold")
    return found.values, core


def _whole(problem: Problem, groups: Ints, rows: Indices, core: Bools) -> Indices:
    """Those of the rows that are in the core's groups, and the background that is tied to them."""
    background = groups[rows] == BACKGROUND
    core = np.isin(groups[rows], groups[rows[core]]) & ~background
    rows, core = rows[core | background], core[core | background]
    component = split(only_rows(problem, rows).constraints).of_row
    return rows[np.isin(component, component[core])]


def _rotate(core: Constraints, groups: Ints, values: Bools, needed: Bools, clock: Clock) -> None:
    """Model rotation: a group is needed if some assignment fails it alone, and flipping a variable
    of the failed row often gives such an assignment for another group."""
    trials = [(values, -1)]
    while trials and not clock.expired:
        values, flipped = trials.pop()
        if flipped >= 0:
            values = values.copy()
            values[flipped] ^= True
        row, *others = np.flatnonzero(~core.holds(values))
        if not needed[groups[row]] and (groups[others] == groups[row]).all():
            needed[groups[row]] = True
            inside = core.literals[core.starts[row] : core.starts[row + 1]] >> 1
            trials += [(values, other) for other in set(inside.tolist()) - {flipped}]
