"""A dual simplex method for the linear relaxation.

It starts from each variable's own best value and repairs one violated row at a time, so the
objective is an upper bound throughout. Rounding errors can slow it but never mislead the search,
which trusts only `certified_bound`.
"""

from __future__ import annotations

import numpy as np

from jointie.solvers.arrays import Floats
from jointie.solvers.kernels import inlined, signed, step, unsigned
from jointie.solvers.lowering import COLUMNS, OPEN, ROWS, Relaxed
from jointie.solvers.search.tableau import (
    SLACK,
    Tableau,
    add_rates,
    enqueue,
    exchange,
    gather,
    hold_at,
    make_unit,
    move,
)

SOLVED, CUT_OFF, INFEASIBLE, PAUSED, FULL = range(5)
SMALLEST_PIVOT = 1e-7


@step
def start(model: Relaxed, table: Tableau, offset: float, jitter: float) -> None:
    state = table.state[0]
    state.capacity = min(len(table.variables), model.size[COLUMNS])
    state.words = (state.capacity + 63) // 64
    state.stride = 64 * state.words + 8  # a power of two would crowd the processor's cache
    state.variables = state.work = state.pivots = 0
    state.jitter = jitter
    for column in range(model.size[COLUMNS]):
        table.variable_of[column], table.x[column] = -1, 1 if model.gains[column] > 0 else 0
    restart(model, table, offset)


@step
def restart(model: Relaxed, table: Tableau, offset: float) -> None:
    """Forget the rows, and the rounding errors with them, but keep the bounds."""
    state = table.state[0]
    state.queued = state.next_row = 0
    for word in range(state.words):
        table.pending[word] = 0
    for row in range(model.size[ROWS]):
        table.paid[row] = False
    for variable in range(state.variables):
        record = table.variables[variable]
        table.x[record.column] = record.high if record.gain > 0 else record.low
        make_unit(table, variable)
    for column in range(model.size[COLUMNS]):
        offset += model.gains[column] * table.x[column]
    state.objective = offset


@step
def apply_bounds(table: Tableau) -> None:
    """Take in the variables' changed bounds."""
    state = table.state[0]
    for at in range(state.variables):
        slot = table.slots[at]
        if slot.holds >= 0:
            record = table.variables[slot.holds]
            x = table.x[record.column]
            at_high = slot.slope > 0 or (slot.slope == 0 and x > 0.5)
            hold_at(slot, record.low, record.high, at_high)
            distance = (record.high if at_high else record.low) - x
            if abs(distance) > SLACK:
                move(table, at, distance)
    for variable in range(state.variables):
        record = table.variables[variable]
        if not record.low <= table.x[record.column] <= record.high:
            enqueue(table, variable)
    state.work += 2 * state.variables


@step
def optimise(model: Relaxed, table: Tableau, cutoff: float, until: int, ray: Floats) -> int:
    """Pivot until nothing is violated, the objective falls to `cutoff`, or the work is `until`.

    When INFEASIBLE, `ray` holds multipliers of the rows that should prove it.
    """
    state, rows = table.state[0], model.size[ROWS]
    while state.objective > cutoff:
        if state.work >= until:
            return PAUSED
        # Choose what to repair: a variable outside its bounds, or else a row, written as ~row.
        price, paid = np.inf, False
        if state.queued:
            state.queued -= 1
            item = signed(table.queue[state.queued])
            record = table.variables[item]
            record.queued = False
            value, low, high = table.x[record.column], signed(record.low), signed(record.high)
            if low - SLACK <= value <= high + SLACK:
                continue
            add_rates(table, item, 1.0)
        else:
            row, value = _next_violated(model, table, rows)
            if row < 0:
                return SOLVED
            item, low, high = ~row, signed(model.low[row]), signed(model.high[row])
            price, paid = model.price[row], table.paid[row]
            for entry in range(model.starts[row], model.starts[row + 1]):
                column = model.columns[entry]
                if table.variable_of[column] < 0:
                    if state.variables == state.capacity:
                        gather(table)  # which clears the sum
                        return FULL
                    _add_variable(model, table, column)
                factor = float(model.coefficients[entry])
                add_rates(table, signed(table.variable_of[column]), factor)

        # Repair it by a pivot, or pay its price.
        rising = value < low
        sign = 1.0 if rising else -1.0
        distance = abs((low if rising or paid else high) - value)
        involved = gather(table)
        entering, multiplier, distance = _ratio_test(table, involved, sign, distance, price)
        state.pivots += 1
        state.work += 20 + 2 * involved
        if entering >= 0:
            leaving = table.slots[table.involved[entering]]
            length = sign * distance / table.rates[entering]
            if leaving.holds < 0 and length < 0 and leaving.least < 0:
                table.paid[~leaving.holds] = True
                state.objective -= leaving.least * length
            moved = move(table, signed(table.involved[entering]), length)
            exchange(table, entering, involved, moved)
        elif price < np.inf:  # paying for the row, or ceasing to, is cheaper than any repair
            table.paid[~item] = not paid
            state.objective -= price * distance
        else:
            _write_ray(model, table, item, sign, involved, ray)
            return INFEASIBLE

        # Update the dual values.
        for at in range(involved):
            table.slots[table.involved[at]].slope += sign * multiplier * table.rates[at]
        if entering >= 0:
            slot = table.slots[table.involved[entering]]
            slot.holds, slot.slope = item, multiplier - price if paid else -sign * multiplier
            hold_at(slot, low, high, not (rising or paid))
            if price < np.inf:
                slot.least, table.paid[~item] = -price, False
    return CUT_OFF


@inlined
def _next_violated(model: Relaxed, table: Tableau, rows: int) -> tuple[int, float]:
    """Go round the rows from the last one found. A paid row must not be more than met."""
    state = table.state[0]
    row, entry = unsigned(state.next_row), model.starts[state.next_row]
    for checked in range(rows):
        if row == rows:
            row, entry = unsigned(0), unsigned(0)
        end = model.starts[row + 1]
        value = 0.0
        if end - entry == 2:
            value = model.coefficients[entry] * table.x[model.columns[entry]]
            value += model.coefficients[entry + 1] * table.x[model.columns[entry + 1]]
        else:
            while entry < end:
                value += model.coefficients[entry] * table.x[model.columns[entry]]
                entry = unsigned(entry + 1)
        entry = end
        short = model.low[row] - value
        if ((-short if table.paid[row] else short) > SLACK) | (value > model.high[row] + SLACK):
            state.next_row = row + 1
            state.work += 2 * checked
            return signed(row), value
        row = unsigned(row + 1)
    state.work += 2 * rows
    return -1, 0.0


@inlined
def _add_variable(model: Relaxed, table: Tableau, column: int) -> None:
    state = table.state[0]
    variable, record = state.variables, table.variables[state.variables]
    state.variables += 1
    table.variable_of[column] = variable
    jitter = state.jitter * (0.5 + (variable * variable * 40503 + variable * 9973) % 65521 / 131042)
    record.column, record.low, record.high = column, 0, 1
    record.gain = model.gains[column] + (jitter if model.gains[column] > 0 else -jitter)
    make_unit(table, variable)


@inlined
def _ratio_test(
    table: Tableau, involved: int, sign: float, distance: float, price: float
) -> tuple[int, float, float]:
    """The entry that repairs the row most cheaply (or -1), its unit cost, and the distance left.

    A variable that cannot cover the distance goes to its other bound, and the next one is tried.
    """
    while True:
        entering, cheapest = -1, price
        for at in range(involved):
            slot = table.slots[table.involved[at]]
            rate = sign * table.rates[at]
            cost = ((slot.most if rate > 0 else slot.least) - slot.slope) / rate
            if (cost < cheapest) & (abs(rate) > SMALLEST_PIVOT):
                entering, cheapest = at, cost
        if entering < 0:
            return -1, price, distance
        slot, rate = table.slots[table.involved[entering]], table.rates[entering]
        if slot.holds < 0 or abs(rate) > distance - SLACK:
            return entering, max(cheapest, 0.0), distance
        upwards = sign * rate > 0
        move(table, signed(table.involved[entering]), 1.0 if upwards else -1.0)
        hold_at(slot, 0, 1, upwards)
        distance -= abs(rate)
        table.state[0].work += involved


@inlined
def _write_ray(
    model: Relaxed, table: Tableau, item: int, sign: float, involved: int, ray: Floats
) -> None:
    for row in range(model.size[ROWS]):
        ray[row] = 0.0
    for at in range(involved):
        slot = table.slots[table.involved[at]]
        if slot.holds < 0 and model.price[~slot.holds] == np.inf:
            ray[~slot.holds] = -sign * table.rates[at]
    if item < 0:
        ray[~item] = sign
    else:
        enqueue(table, item)


@step
def write_multipliers(model: Relaxed, table: Tableau, multipliers: Floats) -> None:
    for row in range(model.size[ROWS]):
        multipliers[row] = model.price[row] if table.paid[row] else 0.0
    for at in range(table.state[0].variables):
        slot = table.slots[at]
        if slot.holds < 0:
            multipliers[~slot.holds] = min(-slot.slope, model.price[~slot.holds])


@step
def certified_bound(
    model: Relaxed, table: Tableau, multipliers: Floats, scale: float, reduced: Floats
) -> float:
    """The Lagrangian bound on `scale` times the objective less its offset, within the bounds.

    It is computed from the model alone and is valid for any multipliers up to the rows' prices.
    With scale 0, a negative value proves infeasibility. `reduced` gets each column's net gain.
    """
    bound = 0.0
    for column in range(model.size[COLUMNS]):
        reduced[column] = scale * model.gains[column]
    for row in range(model.size[ROWS]):
        multiplier = multipliers[row]
        if multiplier > 0 or (multiplier < 0 and model.high[row] != OPEN):
            bound -= multiplier * (model.low[row] if multiplier > 0 else model.high[row])
            for entry in range(model.starts[row], model.starts[row + 1]):
                reduced[model.columns[entry]] += multiplier * model.coefficients[entry]
    for column in range(model.size[COLUMNS]):
        bound += max(reduced[column], 0.0)
    for variable in range(table.state[0].variables):
        record = table.variables[variable]
        if record.low == record.high:
            gain = reduced[record.column]
            bound += gain * record.low - max(gain, 0.0)
    table.state[0].work += model.size[ROWS] + model.size[COLUMNS]
    return bound
