"""A component as linear rows, as tight as each row allows on its own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Floats, Ints, Offsets
from jointie.solvers.components import Arrays, arrays, split
from jointie.solvers.kernels import Indices, inlined, kernel, signed, step, unsigned
from jointie.solvers.partition import Components
from jointie.solvers.problem import Problem


class Linear(NamedTuple):
    """Maximise ``offset + gains @ x`` over 0/1 columns, with ``low <= A @ x <= high``.

    The component's variables come first. Each later column says that a soft row is violated.
    """

    offset: float  # -inf if some hard row can never hold
    gains: Floats
    starts: Offsets  # A, by rows
    columns: Ints
    coefficients: Floats
    low: Floats
    high: Floats  # inf in a one-sided row


class Relaxed(NamedTuple):
    """Room for a `Linear` in which a soft clause has no column, but a price for falling short."""

    size: Offsets  # COLUMNS and ROWS in use
    gains: Floats
    starts: Indices
    columns: Indices
    coefficients: Ints
    low: Ints
    high: Ints  # OPEN in a one-sided row
    price: Floats  # per unit below `low`; inf in a hard row
    last_row: Ints  # scratch: the last long row that listed each variable
    net: Ints  # scratch, all 0 between rows: each variable's coefficient in the row at hand
    terms: Ints  # scratch: the row's literals, each variable once
    counts: Ints  # scratch: how much each of them counts


COLUMNS, ROWS = 0, 1
OPEN = 2**31 - 1


def lower(problem: Problem, component: int) -> Linear:
    """The integer program of one component."""
    return Linear(*_lower(arrays(problem), split(problem.constraints), int(component)))


@kernel
def _lower(problem: Arrays, parts: Components, component: int) -> tuple:
    model = room(parts.sizes[component])
    offset = relax(problem, parts, component, model)
    width, height = model.size[COLUMNS], model.size[ROWS]
    starts = np.empty(height + 1, np.int64)
    columns = np.empty(int(model.starts[height]) + height, np.int32)
    coefficients, low, high = np.empty(len(columns)), np.empty(height), np.empty(height)
    starts[0] = end = 0
    for row in range(height):
        for entry in range(model.starts[row], model.starts[row + 1]):
            columns[end], coefficients[end] = model.columns[entry], model.coefficients[entry]
            end += 1
        if model.price[row] < np.inf:
            columns[end], coefficients[end], model.gains[width] = width, 1, -model.price[row]
            end += 1
            width += 1
        starts[row + 1], low[row] = end, model.low[row]
        high[row] = np.inf if model.high[row] == OPEN else model.high[row]
    return offset, model.gains[:width], starts, columns[:end], coefficients[:end], low, high


@kernel
def room(size: int) -> Relaxed:
    """Enough for any component up to this size, and for as many rows again."""
    return Relaxed(
        np.empty(2, np.int64),
        np.empty(2 * size),
        np.empty(3 * size + 1, np.uint32),
        np.empty(8 * size, np.uint32),
        np.empty(8 * size, np.int32),
        np.empty(3 * size, np.int32),
        np.empty(3 * size, np.int32),
        np.empty(3 * size),
        np.empty(size, np.int32),
        np.empty(size, np.int32),
        np.empty(size, np.int32),
        np.empty(size, np.int32),
    )


@step
def relax(problem: Arrays, parts: Components, component: int, model: Relaxed) -> float:
    """Write the component into `model`, and return the objective's offset."""
    first = parts.variable_starts[component]
    model.size[COLUMNS] = parts.variable_starts[component + 1] - first
    model.size[ROWS] = model.starts[0] = 0
    for column in range(model.size[COLUMNS]):
        model.net[column], model.last_row[column] = 0, -1
        model.gains[column] = problem.scores[unsigned(parts.variables[unsigned(first + column)])]

    offset = 0.0
    for at in range(parts.row_starts[component], parts.row_starts[component + 1]):
        row = unsigned(parts.rows[unsigned(at)])
        weight, low, high = problem.weights[row], problem.low[row], problem.high[row]
        start, length = problem.starts[row], problem.starts[row + 1] - problem.starts[row]
        if weight == 0:
            continue
        if (length == 2) & (low == 1) & (high >= 2) & (weight > 0):  # most rows are binary clauses
            one, other = _literal(problem, parts, start), _literal(problem, parts, start + 1)
            if one >> 1 != other >> 1:
                entry = end_of_rows(model)
                negated = put(model, entry, one, 1) + put(model, entry + 1, other, 1)
                close_row(model, entry + 2, 1 - negated, OPEN, weight)
                continue

        # Write the row as it is. That will do for most of the others, if no variable repeats.
        entry, negated, repeats = end_of_rows(model), 0, False
        for term in range(length):
            literal = _literal(problem, parts, start + term)
            repeats |= model.last_row[unsigned(literal >> 1)] == row
            model.last_row[unsigned(literal >> 1)] = row
            negated += put(model, entry + term, literal, 1)
        if not repeats and length > 1 and low == 1 and high >= length and weight > 0:
            close_row(model, entry + length, 1 - negated, OPEN, weight)
            continue
        if not repeats and weight == np.inf and low <= 0 and high >= length:
            continue
        if not repeats and weight == np.inf and 0 < low <= high < length:
            close_row(model, entry + length, low - negated, high - negated, weight)
            continue

        terms, total = _merge_repeats(model, entry, entry + length)
        always = (length - total) // 2  # one of each literal and its negation is true
        low, high = max(low - always, 0), min(high - always, total)
        offset += _between(model, terms, total, low, high, weight)
    return offset


@inlined
def _merge_repeats(model: Relaxed, start: int, end: int) -> tuple[int, int]:
    """Turn these entries into `terms` and `counts`. Return their number and the counts' sum."""
    for entry in range(start, end):
        model.net[model.columns[entry]] += model.coefficients[entry]
    terms = total = 0
    for entry in range(start, end):
        column = model.columns[entry]
        net, model.net[column] = model.net[column], 0
        if net != 0:
            model.terms[terms] = 2 * column + (1 if net < 0 else 0)
            model.counts[terms] = abs(net)
            terms, total = terms + 1, total + abs(net)
    return terms, total


@inlined
def _between(model: Relaxed, terms: int, total: int, low: int, high: int, weight: float) -> float:
    """Write a row of merged terms as a lower limit for each side. Return the offset's change."""
    if low > high:
        return -max(weight, 0.0)
    # A row fails on at most one side. One of negative weight pays for each side that holds, and at
    # least one does.
    offset, flip, needs = 0.0, 0, (low, total - high)
    if weight < 0:
        offset, flip, needs = -weight, 1, (total - low + 1, high + 1)
    for side in range(2):
        if needs[side] > total:
            offset -= abs(weight)
        elif needs[side] > 0:
            offset += _at_least(model, terms, flip ^ side, needs[side], abs(weight))
    return offset


@step
def _at_least(model: Relaxed, length: int, flip: int, need: int, weight: float) -> float:
    """Ask that the terms, negated if `flip`, count `need` or more. Return the offset's change."""
    enough = guard = rest = 0  # how many terms suffice alone, one of those, and the others' sum
    least = need
    for term in range(length):
        if model.counts[term] >= need:
            enough, guard = enough + 1, model.terms[term] ^ flip
        else:
            rest, least = rest + model.counts[term], min(least, model.counts[term])

    is_clause = rest < need
    if is_clause and enough == 1 and weight < np.inf:
        model.gains[guard >> 1] += -weight if guard & 1 else weight
        return 0.0 if guard & 1 else -weight

    excuse = -1
    if not is_clause and weight < np.inf:
        excuse, weight, model.gains[model.size[COLUMNS]] = 2 * model.size[COLUMNS], np.inf, -weight
        model.size[COLUMNS] += 1

    # Where all the other terms are needed, a clause for each is tighter than their sum.
    each = not is_clause and enough <= 1 and rest - least < need
    entry, negated = end_of_rows(model), 0
    for term in range(length):
        literal, count = model.terms[term] ^ flip, min(model.counts[term], need)
        if each and count < need:
            negated = put(model, entry, literal, 1)
            entry += 1
            for other in (guard if enough else -1, excuse):
                if other >= 0:
                    negated += put(model, entry, other, 1)
                    entry += 1
            close_row(model, entry, 1 - negated, OPEN, weight)
        elif not each and (count == need or not is_clause):
            negated += put(model, entry, literal, 1 if is_clause else count)
            entry += 1
    if not each:
        if excuse >= 0:
            put(model, entry, excuse, need)
            entry += 1
        close_row(model, entry, (1 if is_clause else need) - negated, OPEN, weight)
    return 0.0


@inlined
def _literal(problem: Arrays, parts: Components, entry: int) -> int:
    literal = unsigned(problem.literals[unsigned(entry)])
    return 2 * parts.local[literal >> 1] + (literal & 1)


@inlined
def put(model: Relaxed, entry: int, literal: int, count: int) -> int:
    """Write a term. A negation is ``1 - x``, so return the constant that it adds to the row."""
    model.columns[unsigned(entry)] = literal >> 1
    model.coefficients[unsigned(entry)] = count * (1 - 2 * (literal & 1))
    return count * (literal & 1)


@inlined
def end_of_rows(model: Relaxed) -> int:
    return signed(model.starts[unsigned(model.size[ROWS])])


@inlined
def close_row(model: Relaxed, end: int, low: int, high: int, price: float) -> None:
    """Make a row of the entries from the last row's end to `end`."""
    row = unsigned(model.size[ROWS])
    model.starts[row + 1], model.low[row], model.high[row], model.price[row] = end, low, high, price
    model.size[ROWS] = row + 1
