"""What to say when the hard rows cannot all hold."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from solvers.components import Arrays, arrays, split
from solvers.edits import only_rows
from solvers.events import Occurrences, occurrences
from solvers.kernels import kernel
from solvers.problem import Bools, Constraints, Ints, Options, Problem, Solution, Status
from solvers.registry import get_solver
from solvers.solver import DEFAULTS, Solver


def feasible_values(problem: Problem) -> Bools | None:
    """Some assignment that satisfies the hard rows; None if there is none."""
    hard = np.flatnonzero(problem.weights == np.inf)
    return _test(_bare(problem, hard), np.zeros(len(hard), bool))[0]


def conflict(problem: Problem, background: Bools | None = None) -> Ints:
    """Hard rows that cannot hold together, though they can without any one of them.

    Empty if the problem is feasible. The ``background`` rows, which must be able to hold by
    themselves, always apply and are never reported.
    """
    rows = np.flatnonzero(problem.weights == np.inf)
    given = np.zeros(len(problem.weights), bool) if background is None else background
    values, core = _test(_bare(problem, rows), given[rows])
    if values is not None:
        return np.empty(0, np.int32)
    rows, needed = rows[core], given.copy()
    chunk = len(rows) // 2
    # Drop many rows at a time while that works, and fewer when it does not.
    while len(doubtful := rows[~needed[rows]]):
        dropped = doubtful[-max(chunk, 1) :]
        rest = np.setdiff1d(rows, dropped, assume_unique=True)
        values, core = _test(_bare(problem, rest), given[rest])
        if values is None:
            rows, chunk = rest[core], 2 * len(dropped)
        else:
            _rotate(only_rows(problem, rows).constraints, values, rows, needed)
            chunk = len(dropped) // 2
    return rows[~given[rows]].astype(np.int32)


def least_violating(
    problem: Problem, breakable: Bools, solver: Solver, options: Options = DEFAULTS
) -> Solution:
    """The best answer among those that fail the fewest of the ``breakable`` hard rows.

    Its objectives and bounds leave those rows out.
    """
    parts, hard = split(problem.constraints), problem.weights == np.inf
    breakable = breakable & hard
    # One failure costs more than everything else in its component together.
    prices = 1 + np.bincount(parts.of_variable, np.abs(problem.scores), parts.number)
    prices = prices + np.bincount(parts.of_row[~hard], np.abs(problem.weights[~hard]), parts.number)
    weights = np.where(breakable, prices[parts.of_row], problem.weights)
    found = solver.solve(replace(problem, weights=weights), options)
    failed = breakable & ~problem.constraints.holds(found.values)
    paid = prices * np.bincount(parts.of_row[failed], minlength=parts.number)
    return replace(found, objectives=found.objectives + paid, bounds=found.bounds + paid)


def _bare(problem: Problem, rows: Ints) -> Problem:
    return replace(only_rows(problem, rows), scores=np.zeros(len(problem.scores)))


def _test(problem: Problem, background: Bools) -> tuple[Bools | None, Bools]:
    """Values that satisfy every row, or else None and some rows that already cannot hold."""
    core = _refute(arrays(problem), occurrences(problem.constraints))
    if core.any():
        if background.any():  # a smaller core may need the definitions of this one's helpers
            rows = np.flatnonzero(core | background)
            component = split(only_rows(problem, rows).constraints).of_row
            core[rows] = np.isin(component, component[core[rows]])
        return None, core
    found, parts = get_solver("auto").solve(problem), split(problem.constraints)
    failed = np.flatnonzero(found.statuses == Status.INFEASIBLE)
    if len(failed):
        return None, parts.of_row == failed[parts.sizes[failed].argmin()]
    if found.status == Status.UNKNOWN:
        raise RuntimeError(f"cannot tell whether the hard rules can hold: {found.notes}")
    return found.values, core


def _rotate(core: Constraints, values: Bools, rows: Ints, needed: Bools) -> None:
    """A row is needed if some assignment fails it alone. Mending that row often shows another."""
    trials = [(values, -1)]
    while trials:
        values, flipped = trials.pop()
        if flipped >= 0:
            values = values.copy()
            values[flipped] ^= True
        failed = np.flatnonzero(~core.holds(values))
        if len(failed) == 1 and not needed[rows[row := failed[0]]]:
            needed[rows[row]] = True
            inside = core.literals[core.starts[row] : core.starts[row + 1]] >> 1
            trials += [(values, other) for other in set(inside.tolist()) - {flipped}]


@kernel
def _refute(problem: Arrays, uses: Occurrences) -> Bools:
    """The rows behind a contradiction that unit propagation finds; none if it finds none."""
    variables, rows = len(problem.scores), len(problem.low)
    least, most = np.empty(rows, np.int64), np.empty(rows, np.int64)
    core, spent = np.zeros(rows, np.bool_), np.zeros(rows, np.bool_)
    chosen, reasons = np.empty(variables, np.int64), np.empty(variables, np.int64)
    times = np.empty(variables, np.int64)
    queue, tail = np.empty(rows + len(problem.literals), np.int64), rows
    for variable in range(variables):
        times[variable] = len(queue)
    for row in range(rows):
        least[row], most[row], queue[row] = 0, problem.starts[row + 1] - problem.starts[row], row

    head, failed = 0, -1
    while head < tail and failed < 0:  # breadth first, which keeps the reasons short
        row = queue[head]
        head += 1
        if least[row] > problem.high[row] or most[row] < problem.low[row]:
            failed = row
        elif not spent[row] and (least[row] == problem.high[row] or most[row] == problem.low[row]):
            spent[row], negate = True, least[row] == problem.high[row]
            for at in range(problem.starts[row], problem.starts[row + 1]):
                variable = problem.literals[at] >> 1
                if times[variable] < len(queue):
                    continue
                chosen[variable] = problem.literals[at] ^ negate
                times[variable], reasons[variable] = head - 1, row
                for use in range(uses.starts[variable], uses.starts[variable + 1]):
                    other, false = (
                        uses.entries[use] >> 1,
                        (uses.entries[use] ^ chosen[variable]) & 1,
                    )
                    least[other] += 1 - false
                    most[other] -= false
                    queue[tail] = other
                    tail += 1

    # The queue becomes a stack of rows to explain, and `least` the time at which each one acted.
    tail = 0
    if failed >= 0:
        queue[0], least[failed], core[failed], tail = failed, head, True, 1
    while tail:
        tail -= 1
        row = queue[tail]
        for at in range(problem.starts[row], problem.starts[row + 1]):
            variable = problem.literals[at] >> 1
            if times[variable] < least[row] and not core[reasons[variable]]:
                queue[tail], least[reasons[variable]] = reasons[variable], times[variable]
                core[reasons[variable]] = True
                tail += 1
    return core
