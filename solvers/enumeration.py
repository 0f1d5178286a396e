"""Tiny components, solved by trying the assignments in turn.

The kernels here also run as plain Python, so a first small question waits for no compiler, and gets
the answer that it will get later. Among answers of equal score, the one with the fewest true
variables comes first, and then the one whose true variables are earliest.

An answer's *loss* is what it gives up: see `precision`. It only grows as more variables get their
values, so a partial assignment that has already lost too much is not completed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Bools, Floats, Ints, Offsets
from jointie.solvers.components import Arrays, arrays, objective, split
from jointie.solvers.kernels import inlined, interpretable, kernel, signed, step
from jointie.solvers.partition import Components
from jointie.solvers.precision import NEGLIGIBLE, sharpen
from jointie.solvers.problem import Options, Problem, Solution, Status
from jointie.solvers.solver import DEFAULTS, Answers, blank_solution
from jointie.solvers.watch import run_on_components

MOST_VARIABLES, MOST_SIZE = 12, 200  # of a tiny component; see `Components.sizes`
TIE = 2e-15  # losses that differ by less than this share are equal but for rounding
EFFORT = 100  # an estimate of the work per unit of size
NO_ENTRY = -1
OPTIMAL, INFEASIBLE = Status.OPTIMAL.value, Status.INFEASIBLE.value  # NumPy is slow with enums


class Scratch(NamedTuple):
    """A component laid out for the search. An entry is one literal of one row."""

    last_entry: Offsets  # per variable
    earlier_entry: Offsets  # per entry: the one before it with the same variable
    counter: Offsets  # per entry: the place in `slack` that it uses up if its variable is true
    slack: Offsets  # two per row: how many more of its literals may be true, and false
    weights: Floats  # per row
    gains: Floats  # per variable: its score, shifted by `_centre`
    tries: Offsets  # per variable: how many of its values the present branch has had
    losses: Floats  # per depth, as is the next: of the variables before it
    keys: Offsets  # the order among ties: see `_key_of`


class Ranking(NamedTuple):
    """The best answers so far, in order. A place that is still empty has an infinite loss."""

    losses: Floats
    keys: Offsets


def is_tiny(parts: Components) -> Bools:
    """Per component."""
    variables = parts.variable_starts[1:] - parts.variable_starts[:-1]
    return (variables <= MOST_VARIABLES) & (parts.sizes <= MOST_SIZE)


def enumerate_best(
    problem: Problem, solution: Solution, components: Ints, options: Options
) -> Solution:
    """Prove these tiny components. No time limit applies, since nothing else would be quicker."""
    given, parts, new = arrays(problem), split(problem.constraints), solution.copy()
    losses = np.zeros(parts.number)

    def run(batch: Ints, stop: Bools) -> None:
        _best_of_each(given, parts, batch, stop, new.values, new.objectives, losses)

    def solve_again(own: Problem) -> Solution:
        whole = split(own.constraints)
        return enumerate_best(own, blank_solution(whole), whole.all, DEFAULTS)

    run_on_components(run, parts, components, EFFORT, Options(threads=options.threads))
    reached = new.bounds[components] = new.objectives[components]
    new.statuses[components] = np.where(reached > -np.inf, OPTIMAL, INFEASIBLE)
    new.notes = {key: note for key, note in new.notes.items() if key not in components}
    is_coarse = (TIE * losses > NEGLIGIBLE) & (losses < np.inf)
    sharpen(problem, new, np.where(is_coarse, TIE * losses, 0), solve_again)
    return new


def enumerate_k_best(
    problem: Problem, components: Ints, k: int, options: Options
) -> dict[int, Answers]:
    """The k best answers of each of these tiny components, worked out when they are read."""
    given, parts = arrays(problem), split(problem.constraints)

    def answers(component: int) -> Answers:
        losses, values = _k_best(given, parts, component, min(k, 2**MOST_VARIABLES))
        for loss, own in zip(losses.tolist(), values, strict=True):
            yield max(0.0, loss - losses[0]), own

    return {component: answers(component) for component in components.tolist()}


@interpretable
def _best_of_each(
    problem: Arrays,
    parts: Components,
    components: Ints,
    stop: Bools,
    values: Bools,
    objectives: Floats,
    losses: Floats,
) -> None:
    scratch, ranking = new_scratch(1)
    for component in components:
        if stop[0]:
            break
        losses[component] = write_best(problem, parts, component, scratch, ranking, values)
        objectives[component] = objective(problem, parts, component, values)


@interpretable
def _k_best(problem: Arrays, parts: Components, component: int, k: int) -> tuple[Floats, Bools]:
    scratch, ranking = new_scratch(k)
    _enumerate(problem, parts, component, scratch, ranking)
    found = 0
    while found < k and ranking.losses[found] < np.inf:
        found += 1
    count = parts.variable_starts[component + 1] - parts.variable_starts[component]
    values = np.empty((found, count), np.bool_)
    for place in range(found):
        for variable in range(count):
            values[place, variable] = _is_true(ranking.keys[place], variable)
    return ranking.losses[:found], values


@kernel
def new_scratch(k: int) -> tuple[Scratch, Ranking]:
    """Room for any tiny component and k answers, cut from two arrays since each takes its time."""
    whole, real = np.empty((7, max(2 * MOST_SIZE, k)), np.int64), np.empty((4, max(MOST_SIZE, k)))
    scratch = Scratch(
        whole[0], whole[1], whole[2], whole[3], real[0], real[1], whole[4], real[2], whole[5]
    )
    return scratch, Ranking(real[3][:k], whole[6][:k])


@inlined
def write_best(
    problem: Arrays,
    parts: Components,
    component: int,
    scratch: Scratch,
    ranking: Ranking,
    values: Bools,
) -> float:
    """Put the component's best answer into `values`. Return its loss; inf if there is none."""
    _enumerate(problem, parts, signed(component), scratch, ranking)
    first = parts.variable_starts[component]
    for at in range(first, parts.variable_starts[component + 1]):
        values[parts.variables[at]] = _is_true(ranking.keys[0], at - first)
    return ranking.losses[0]


@step
def _enumerate(
    problem: Arrays, parts: Components, component: int, scratch: Scratch, ranking: Ranking
) -> None:
    """Fill the ranking, depth first. Each variable tries first the value that its gain favours."""
    count = parts.variable_starts[component + 1] - parts.variable_starts[component]
    rows, last_place = _lay_out(problem, parts, component, scratch), len(ranking.keys) - 1
    for place in range(last_place + 1):
        ranking.losses[place], ranking.keys[place] = np.inf, 0

    variable = scratch.tries[0] = scratch.keys[0] = 0
    while variable >= 0:
        loss, key = scratch.losses[variable], scratch.keys[variable]
        if variable == count:
            _insert(ranking, loss + _negative_weights_paid(scratch, rows), key)
            variable -= 1
            continue
        gain, tries = scratch.gains[variable], scratch.tries[variable]
        value = gain > 0  # the first try; the second is its opposite
        if tries == 2:
            _unassign(scratch, variable, not value)
            variable -= 1
            continue
        if tries == 1:
            _unassign(scratch, variable, value)
            value, loss = not value, loss + abs(gain)
        scratch.tries[variable] = tries + 1
        loss += _assign(scratch, variable, value)
        if value:
            key += _key_of(variable)
        if _comes_before(loss, key, ranking, last_place):
            variable += 1
            scratch.tries[variable], scratch.losses[variable], scratch.keys[variable] = 0, loss, key


@inlined
def _lay_out(problem: Arrays, parts: Components, component: int, scratch: Scratch) -> int:
    """List the rows that can hold, and return their number. The others cost every answer alike."""
    first = parts.variable_starts[component]
    for variable in range(parts.variable_starts[component + 1] - first):
        scratch.last_entry[variable] = NO_ENTRY
        scratch.gains[variable] = problem.scores[parts.variables[first + variable]]
    scratch.losses[0] = 0.0
    rows = entries = 0
    for at in range(parts.row_starts[component], parts.row_starts[component + 1]):
        row = parts.rows[at]
        start, end = problem.starts[row], problem.starts[row + 1]
        low, high = max(problem.low[row], 0), min(problem.high[row], end - start)
        if low > high:
            if problem.weights[row] == np.inf:
                scratch.losses[0] = np.inf
            continue
        if low == high == 1 and problem.weights[row] == np.inf:
            _centre(problem, parts, start, end, scratch.gains)
        scratch.slack[2 * rows], scratch.slack[2 * rows + 1] = high, end - start - low
        scratch.weights[rows] = problem.weights[row]
        for listed in range(start, end):
            variable = parts.local[problem.literals[listed] >> 1]
            scratch.counter[entries] = 2 * rows + (problem.literals[listed] & 1)
            scratch.earlier_entry[entries] = scratch.last_entry[variable]
            scratch.last_entry[variable] = entries
            entries += 1
        rows += 1
    return rows


@inlined
def _centre(problem: Arrays, parts: Components, start: int, end: int, gains: Floats) -> None:
    """Exactly one of these literals is true, so a shift of all their gains changes no ranking.

    With the second best at 0, choosing the best loses nothing, and the search prunes early.
    """
    best = second = -np.inf
    for listed in range(start, end):
        variable = problem.literals[listed] >> 1
        score = problem.scores[variable]
        if problem.literals[listed] & 1 or gains[parts.local[variable]] != score:
            return  # it is negated, or another row has shifted it
        best, second = max(best, score), max(second, min(best, score))
    if abs(second) < np.inf:
        for listed in range(start, end):
            variable = problem.literals[listed] >> 1
            gains[parts.local[variable]] = problem.scores[variable] - second


@inlined
def _assign(scratch: Scratch, variable: int, value: bool) -> float:
    """Count the variable's literals. Return the positive weights of the rows that now fail."""
    entry, loss, other_side = scratch.last_entry[variable], 0.0, 0 if value else 1
    while entry != NO_ENTRY:
        counter = scratch.counter[entry] ^ other_side
        scratch.slack[counter] -= 1
        if scratch.slack[counter] == -1:
            loss += max(scratch.weights[counter >> 1], 0.0)
        entry = scratch.earlier_entry[entry]
    return loss


@inlined
def _unassign(scratch: Scratch, variable: int, value: bool) -> None:
    entry, other_side = scratch.last_entry[variable], 0 if value else 1
    while entry != NO_ENTRY:
        scratch.slack[scratch.counter[entry] ^ other_side] += 1
        entry = scratch.earlier_entry[entry]


@inlined
def _negative_weights_paid(scratch: Scratch, rows: int) -> float:
    """What a whole assignment loses by the rows that cost when they hold."""
    loss = 0.0
    for row in range(rows):
        holds = scratch.slack[2 * row] >= 0 and scratch.slack[2 * row + 1] >= 0
        if holds and scratch.weights[row] < 0:
            loss -= scratch.weights[row]
    return loss


@inlined
def _insert(ranking: Ranking, loss: float, key: int) -> None:
    """Put the answer in its place, if it has one. The last answer makes room."""
    place = len(ranking.keys) - 1
    if not _comes_before(loss, key, ranking, place):
        return
    while place > 0 and _comes_before(loss, key, ranking, place - 1):
        ranking.losses[place] = ranking.losses[place - 1]
        ranking.keys[place] = ranking.keys[place - 1]
        place -= 1
    ranking.losses[place], ranking.keys[place] = loss, key


@inlined
def _comes_before(loss: float, key: int, ranking: Ranking, place: int) -> bool:
    other = ranking.losses[place]
    return loss < other * (1 - TIE) or (loss <= other * (1 + TIE) and key < ranking.keys[place])


@inlined
def _key_of(variable: int) -> int:
    """What a true variable adds to an answer's key, by which ties are ordered.

    The key is ``trues * 2**MOST_VARIABLES - bits``, where the first variable has the highest bit.
    """
    return (1 << MOST_VARIABLES) - (1 << (MOST_VARIABLES - 1 - variable))


@inlined
def _is_true(key: int, variable: int) -> bool:
    return (-key >> (MOST_VARIABLES - 1 - variable)) & 1 == 1
