"""Compiling buckets from the leaves up, with a node for every context."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Bools, Ints, Offsets
from jointie.solvers.circuits.buckets import Buckets
from jointie.solvers.circuits.draft import ONE, ZERO, Draft, product, total, with_room, written
from jointie.solvers.circuits.tables import TOO_MANY
from jointie.solvers.kernels import inlined, kernel, signed, step, unsigned


class _Odometer(NamedTuple):
    """Goes through one bucket's contexts. Wheel ``w`` has the value of the ``w``-th choice in one.

    When a wheel advances, those before it go back to 0, and only the later members need a new look.
    """

    sizes: Offsets  # per wheel; one more, which never moves, ends the count
    digits: Offsets
    restarts: Offsets  # per wheel: the first member that depends on it or on one before it
    jumps: Offsets  # per wheel and member: how its place moves
    places: Offsets  # per member, for the value 0 of the bucket's choice
    steps: Offsets  # per member: how its place moves with that value
    partial: Ints  # per member and value: the product of the members before it
    terms: Ints


@kernel
def sweep(
    buckets: Buckets, choices: Offsets, component: Ints, limits: Offsets,
    cells: Ints, free: int, roots: Ints, draft: Draft, stop: Bools,
) -> Draft:  # fmt: skip
    """Takes the choices by component and in elimination order, and gives each component a root
    unless it needs more products than its limit. Children's nodes go in the cells from ``free``."""
    wheel_of = np.zeros(len(buckets.sizes), np.int64)
    own, before, end, offset = -1, 0, 0, free
    for choice in choices:
        if component[choice] != own:
            own, before, offset = component[choice], draft.nodes[0], free
            end = written(draft) + limits[own]
        if stop[0] or end < 0:
            continue
        size, member = buckets.sizes[choice], buckets.parent[choice]
        members = buckets.member_starts[choice + 1] - buckets.member_starts[choice]
        width = (
            buckets.scope_starts[member + 1] - buckets.scope_starts[member] if member >= 0 else 0
        )
        wheels, columns = np.zeros((3, width + 1), np.int64), np.zeros((2, members), np.int64)
        odometer = _Odometer(
            wheels[0], wheels[1], wheels[2], np.zeros((width + 1, members), np.int64), columns[0],
            columns[1], np.full((members, size), ONE, np.int32), np.empty((size, 2), np.int32),
        )  # fmt: skip
        contexts = _set_up(buckets, choice, offset, wheel_of, odometer)
        draft = with_room(draft, max(end - written(draft), 0) + members * size)
        computer = buckets.computer[choice] - buckets.member_starts[choice]
        if not _run(odometer, computer, cells, offset, contexts, draft, end, stop):
            draft.nodes[0], end = before, -1
        elif member < 0:
            roots[own] = cells[offset]
        offset += contexts
    return draft


@step
def _set_up(buckets: Buckets, choice: int, offset: int, wheel_of: Offsets, meter: _Odometer) -> int:
    """Also tells the parent where the bucket's nodes will be. Returns how many there will be."""
    own, contexts, width = buckets.parent[choice], 1, len(meter.sizes) - 1
    for wheel in range(width):
        at = buckets.scope_starts[own] + wheel
        meter.sizes[wheel], wheel_of[buckets.scopes[at]] = buckets.sizes[buckets.scopes[at]], wheel
        buckets.offsets[own], buckets.strides[at] = offset, contexts
        contexts *= meter.sizes[wheel]
    for column in range(len(meter.places) - 1, -1, -1):
        member = buckets.member_starts[choice] + column
        first, last = buckets.scope_starts[member], buckets.scope_starts[member + 1]
        meter.places[column], meter.steps[column] = buckets.offsets[member], buckets.strides[first]
        for at in range(first + 1, last):
            wheel = wheel_of[buckets.scopes[at]]
            meter.jumps[wheel, column] += buckets.strides[at]
            meter.restarts[wheel] = column
            for later in range(wheel + 1, width):
                meter.jumps[later, column] -= (meter.sizes[wheel] - 1) * buckets.strides[at]
                meter.restarts[later] = column
    return contexts


@step
def _run(
    meter: _Odometer, computer: int, cells: Ints, offset: int, contexts: int,
    draft: Draft, end: int, stop: Bools,
) -> bool:  # fmt: skip
    """Write each context's node. False if the draft passes ``end`` products first.

    ``computer`` is the member that holds the choice's value, or is negative.
    """
    restart = 0
    for context in range(contexts):
        if written(draft) > end or stop[0]:
            return False
        if computer < 0:
            node = _summed(meter, cells, restart, draft)
        else:
            node = _computed(meter, cells, computer, draft)
        cells[unsigned(offset + context)] = node
        wheel = unsigned(0)
        while meter.digits[wheel] + 1 == meter.sizes[wheel]:
            meter.digits[wheel], wheel = 0, unsigned(wheel + 1)
        meter.digits[wheel] += 1
        restart = meter.restarts[wheel]
        for member in range(unsigned(restart), len(meter.places)):
            meter.places[member] += meter.jumps[wheel, member]
    return True


@inlined
def _computed(meter: _Odometer, cells: Ints, computer: int, draft: Draft) -> int:
    """The product of the other members, at the one value that the context gives the choice."""
    value, node = cells[meter.places[computer]], ONE
    if value == TOO_MANY:
        return ZERO
    for member in range(len(meter.places)):
        if member != computer:
            factor = cells[unsigned(meter.places[member] + value * meter.steps[member])]
            node = product(draft, node, signed(factor))
    return node


@inlined
def _summed(meter: _Odometer, cells: Ints, restart: int, draft: Draft) -> int:
    partial, last, count = meter.partial, unsigned(len(meter.places) - 1), 0
    for member in range(unsigned(restart), last):
        for value in range(len(meter.terms)):
            factor = cells[unsigned(meter.places[member] + value * meter.steps[member])]
            so_far = signed(partial[member, value])
            partial[member + 1, value] = product(draft, so_far, signed(factor))
    for value in range(len(meter.terms)):
        factor = cells[unsigned(meter.places[last] + value * meter.steps[last])]
        meter.terms[unsigned(count), 0] = partial[last, value]
        meter.terms[unsigned(count), 1] = factor
        count += 1 if factor != ZERO and partial[last, value] != ZERO else 0
    return total(draft, meter.terms, 0, count)
