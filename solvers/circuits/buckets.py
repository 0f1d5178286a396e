"""The tables, arranged along an elimination order.

Each choice has a bucket. Its members are the tables in which that choice is eliminated first, and
its children: the buckets whose contexts it leads. A bucket's context is the later choices that it
depends on. Its node, for given values of those, sums the product of its members over its values.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jointie.solvers.arrays import Ints, Offsets
from jointie.solvers.circuits.choices import NONE, Choices
from jointie.solvers.circuits.ordering import Order
from jointie.solvers.circuits.tables import COUNT_PLACE, Tables


class Buckets(NamedTuple):
    """A member's node has a place: its offset, plus each choice's value times its stride.

    Children's offsets and strides are left for a compiler to fill in.
    """

    sizes: Ints  # per choice
    parent: Offsets  # per choice: its bucket as a member; -1 for the last of a component
    member_starts: Offsets  # per choice, whose members are numbered from here
    computer: Offsets  # per choice: the member that holds its value if it is computed, else -1
    child: Offsets  # per member; `NONE` for a table
    offsets: Offsets
    scope_starts: Offsets  # per member. A scope is in elimination order, so it starts with ...
    scopes: Offsets  # ... the choice whose bucket has the member.
    strides: Offsets


def buckets_of(choices: Choices, layout: Tables, offsets: Offsets, order: Order) -> Buckets:
    """``offsets`` say where each table's cells start."""
    sizes, tables, lengths = choices.sizes, layout.scopes, layout.shapes.astype(np.int64)
    table, place = np.nonzero(tables != NONE)
    strides = np.append((lengths.cumprod(axis=1) // lengths)[table, place], 0 * order.context)
    member = np.append(table, len(tables) + order.owners)  # the tables, and then the buckets
    scopes = np.append(tables[table, place], order.context)
    sorting = np.argsort(member * len(sizes) + order.position[scopes], kind="stable")
    member, scopes, strides = member[sorting], scopes[sorting], strides[sorting]
    firsts = np.flatnonzero(np.diff(member, prepend=-1))
    widths = np.diff(firsts, append=len(member))

    # Products are shared most if they start with the members that change least often.
    second = order.position[scopes[np.where(widths > 1, firsts + 1, firsts)]]
    ranking = np.lexsort((-second, widths, scopes[firsts]))
    firsts, widths = firsts[ranking], widths[ranking]
    scope_starts = np.append(0, widths.cumsum())
    entries = np.repeat(firsts - scope_starts[:-1], widths) + np.arange(scope_starts[-1])
    child = np.maximum(member[firsts] - len(tables), NONE)
    parent = np.full(len(sizes), -1)
    parent[child] = np.arange(len(child))
    own = np.minimum(member[firsts], len(tables))  # a member's table, if it has one
    counts = np.append(tables[:, COUNT_PLACE], NONE)[own]
    computer = np.full(len(sizes), -1)
    computer[counts[choices.computed[counts]]] = np.flatnonzero(choices.computed[counts])
    return Buckets(
        sizes,
        parent,
        np.searchsorted(scopes[firsts], np.arange(len(sizes) + 1)),
        computer,
        child,
        offsets[own],
        scope_starts,
        scopes[entries],
        strides[entries],
    )
