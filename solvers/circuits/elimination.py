"""Compiling by eliminating choices one at a time, which suits narrow graphs like chains and trees.

The steps are `choices`, `tables`, `ordering` and `buckets`. Then `sweep` writes the circuit if the
contexts are few enough to list, and `descent` tries if they are not.
"""

from __future__ import annotations

import numpy as np

from jointie.solvers.arrays import Bools, Floats, Ints, totals
from jointie.solvers.circuits.buckets import buckets_of
from jointie.solvers.circuits.choices import AFTER, BEFORE, NONE, ROW, SCOPE, Choices, choices_of
from jointie.solvers.circuits.compilation import UNKNOWN, Compilation
from jointie.solvers.circuits.descent import STEPS_PER_PRODUCT, descend
from jointie.solvers.circuits.ordering import BIT, NEVER, Order, find_order
from jointie.solvers.circuits.sweep import sweep
from jointie.solvers.circuits.tables import Tables, fill, tables_of

WIDEST = 160  # bits in a context
# Past these allowances, ordering and descending get only what is in proportion to the component.
ORDERING_STEPS, DESCENDING_PRODUCTS, PER_SIZE = 4_000_000, 1_000_000, 64
GIVEN_UP = -1  # in place of a limit


def eliminate(job: Compilation, components: Ints, products: Floats, small: int = 0) -> None:
    """Compile those of the components that need no more than about so many products each.

    Descending is tried only on those whose size is over ``small``.
    """
    limits = np.full(job.parts.number, GIVEN_UP, float)
    limits[components] = products
    choices = choices_of(job.problem, components)
    tables, owner = tables_of(choices), choices.component

    def summed(amounts: Floats | Bools) -> Floats:  # from choices to their components
        return totals(owner[1:], amounts[1:], len(limits))

    limits[summed(totals(tables.scopes[:, 0], tables.areas)) > limits] = GIVEN_UP
    order = _order(job, choices, tables, limits)
    limits[summed(order.position == NEVER) > 0] = GIVEN_UP
    bits = np.bincount(order.owners, np.log2(choices.sizes)[order.context], len(owner))
    contexts = np.exp2(bits).round()
    listed = summed(contexts * np.where(choices.computed, 1, choices.sizes)) <= limits
    promising = _narrowed(choices, len(limits)) & (job.parts.sizes > small)
    promising &= summed(choices.computed) == 0  # only `sweep` computes counts
    limits[~listed & ~promising] = GIVEN_UP
    if (limits < 0).all() or job.clock.expired:
        return

    steps = limits.copy()
    offsets, cells, usual = fill(job, choices, tables, steps)
    buckets = buckets_of(choices, tables, offsets, order)
    ready = np.flatnonzero(steps[owner[1:]] >= 0) + 1
    if len(swept := ready[listed[owner[ready]]]) and not job.clock.expired:
        swept = swept[np.lexsort((order.position[swept], owner[swept]))]
        slots = np.bincount(owner[swept], contexts[swept])
        room = np.append(cells, np.empty(int(slots.max()), np.int32))
        most = (2 * limits).astype(np.int64)  # a bucket of many members needs some more
        given = buckets, swept, owner, most, room, len(cells), job.roots, job.draft
        job.draft = job.run(STEPS_PER_PRODUCT * slots.sum(), sweep, *given)
    lasts = ready[~listed[owner[ready]] & (buckets.parent[ready] < 0)]
    if len(lasts) and not job.clock.expired:
        most = np.minimum(limits, DESCENDING_PRODUCTS + PER_SIZE * job.parts.sizes).astype(np.int64)
        work = STEPS_PER_PRODUCT * most[owner[lasts]].sum()
        job.draft = job.run(work, descend, buckets, lasts, owner, most, cells, job.roots, job.draft)
    usual &= job.roots[job.parts.of_row[choices.rows]] != UNKNOWN
    job.usual[choices.rows[usual]] = True


def _order(job: Compilation, choices: Choices, tables: Tables, limits: Floats) -> Order:
    steps = np.minimum(limits, ORDERING_STEPS + PER_SIZE * job.parts.sizes)
    weights = np.ceil(BIT * np.log2(choices.sizes)).astype(np.int64)
    links, inputs = choices.links, np.full((len(weights), 2), NONE, np.int32)
    computing = links[choices.computed[links[:, AFTER]]]
    inputs[computing[:, AFTER]] = computing[:, [SCOPE, BEFORE]]
    given = tables.scopes, inputs, weights, choices.component, BIT * WIDEST, steps
    return Order(*job.run(steps.clip(0).sum(), find_order, *given))


def _narrowed(choices: Choices, components: int) -> Bools:
    """Which components have hard rows between choices, and so may meet few of their contexts."""
    links = choices.links
    joining = choices.hard[links[:, ROW]] & (links[:, SCOPE + 1] != NONE)
    return np.bincount(choices.component[links[joining, SCOPE]], minlength=components) > 0
