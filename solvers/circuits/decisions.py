"""Compiling by search with component caching, which suits dense hard rows.

The search branches on a variable, does unit propagation, splits what is left into independent
pieces and looks each one up among those already met. It gains from every world that the hard rows
forbid. A decision becomes the sum of two branches, and a branch the product of its items: the
events that it brings about, and its pieces.
"""

from __future__ import annotations

import numpy as np

from jointie.solvers.arrays import Bools, Ints, Offsets
from jointie.solvers.circuits.compilation import UNKNOWN, Compilation
from jointie.solvers.circuits.draft import ONE, ZERO, Draft, product, total, with_room
from jointie.solvers.circuits.trail import (
    ASSIGNED,
    CHECK,
    CHOICE,
    DECIDED,
    FIRST,
    FREE,
    HASH,
    ITEMS,
    LAST,
    NEXT,
    PENDING,
    PIECE,
    PIECES,
    SECOND,
    SLOTS,
    WORK,
    Trail,
    assign,
    inspect,
    note,
    propagate,
    push_pieces,
    slot_of,
    undo,
)
from jointie.solvers.components import Arrays, arrays
from jointie.solvers.events import Occurrences, occurrences
from jointie.solvers.kernels import kernel, signed, step
from jointie.solvers.partition import Components

WORK_PER_ITEM = 100  # visits to a literal that the search may spend for each item it may record


def decide(job: Compilation, components: Ints, items: int, links_first: bool = False) -> None:
    """Compile those of the components that need no more than about so many items.

    The search starts with the variables that are in the most rows, such as labels, which rule out
    most links. With ``links_first`` it counts long rows only, and so sweeps a table of links.
    """
    rows, parts = job.problem.constraints, job.parts
    components = components[parts.sizes[components] <= WORK_PER_ITEM * items]
    if not len(components):
        return
    sizes = parts.sizes[components]
    depth = int(np.diff(parts.variable_starts)[components].max()) + 2
    lengths = np.diff(rows.starts).astype(np.int32)
    counted = np.repeat(lengths > (2 if links_first else 0), lengths)
    trail = Trail(
        leaves=job.leaves,
        priority=np.bincount(rows.literals[counted] >> 1, minlength=rows.variables),
        tops=np.zeros(7, np.int64),
        values=np.full(rows.variables, FREE, np.int8),
        true=np.zeros_like(lengths),
        free=lengths,
        settled=np.zeros(len(rows), bool),
        assigned=np.empty(depth, np.int32),
        decided=np.empty(sizes.max(), np.int32),
        pending=np.empty(items + 2 * sizes.max() + 8, np.int32),
        order=parts.variables.copy(),
        queue=np.empty(depth, np.int32),
        seen=np.full(rows.variables + len(rows), -1),
        pieces=np.empty((2 * depth, 5), np.int64),
        frames=np.empty((depth, 7), np.int64),
        cache=np.zeros((1 << items.bit_length(), 3), np.int64),
        slots=np.empty(items, np.int64),
    )
    given = arrays(job.problem), parts, occurrences(rows), trail, components, items, job.roots
    job.draft = job.run(WORK_PER_ITEM * items * len(components), _decide, *given, job.draft)


@kernel
def _decide(
    problem: Arrays, parts: Components, uses: Occurrences, trail: Trail,
    components: Ints, items: int, roots: Ints, draft: Draft, stop: Bools,
) -> Draft:  # fmt: skip
    terms = np.empty((2, 2), np.int32)
    for component in components:
        if stop[0]:
            break
        draft, before = with_room(draft, items + len(trail.pending)), draft.nodes[0]
        roots[component] = _search(
            problem, parts, uses, trail, component, items, draft, terms, stop
        )
        if roots[component] == UNKNOWN:
            draft.nodes[0] = before
    return draft


@step
def _search(
    problem: Arrays, parts: Components, uses: Occurrences, trail: Trail,
    component: int, items: int, draft: Draft, terms: Ints, stop: Bools,
) -> int:  # fmt: skip
    """The component's node, or `UNKNOWN` if it is too hard. Each frame is one piece's decision."""
    tops, frames, pieces, pending = trail.tops, trail.frames, trail.pieces, trail.pending
    for slot in trail.slots[: tops[SLOTS]]:
        trail.cache[slot, 2] = 0
    tops[ASSIGNED] = tops[DECIDED] = tops[PENDING] = tops[SLOTS] = tops[ITEMS] = 0
    pieces[0, FIRST] = parts.variable_starts[component]
    pieces[0, LAST], tops[PIECES] = parts.variable_starts[component + 1], 1
    depth, deadline = 0, tops[WORK] + WORK_PER_ITEM * items
    _enter(trail, frames[0], 0)
    while tops[WORK] < deadline and tops[ITEMS] + tops[PENDING] <= items and not stop[0]:
        frame = frames[depth]
        own = pieces[frame[PIECE]]
        begin = frame[PENDING] if frame[SECOND] < 0 else frame[SECOND]
        if frame[NEXT] < 0:  # start a branch; the root's first one has no choice to make
            is_first = frame[SECOND] < 0
            frame[NEXT], possible = tops[PIECES], depth > 0 or is_first
            if depth > 0:
                assign(trail, 2 * own[CHOICE] + (1 if is_first else 0))  # false, and then true
            elif possible:
                for at in range(parts.row_starts[component], parts.row_starts[component + 1]):
                    possible = possible and inspect(problem, trail, signed(parts.rows[at]))
            if propagate(problem, uses, trail, frame[ASSIGNED], possible):
                push_pieces(problem, uses, trail, own[FIRST], own[LAST])
            else:
                pending[begin], tops[PENDING] = ZERO, begin + 1
        elif tops[PENDING] > begin and pending[tops[PENDING] - 1] == ZERO:  # the rest is moot
            pending[begin], tops[PENDING], frame[NEXT] = ZERO, begin + 1, tops[PIECES]

        if frame[NEXT] < tops[PIECES]:
            known = trail.cache[slot_of(trail, pieces[frame[NEXT]]), 2]
            if known:
                note(trail, known - 1)
            else:
                depth += 1
                _enter(trail, frames[depth], frame[NEXT])
            frame[NEXT] += 1
            continue

        undo(uses, trail, frame)
        if frame[SECOND] < 0:
            frame[SECOND], frame[NEXT] = tops[PENDING], -1
            continue
        node = _record(trail, frame, draft, terms)
        if depth == 0:
            return node
        if 2 * tops[SLOTS] < items:
            _remember(trail, own, node)
        tops[PENDING], depth = frame[PENDING], depth - 1
        note(trail, node)
    return UNKNOWN


@step
def _enter(trail: Trail, frame: Offsets, piece: int) -> None:
    for top in range(4):
        frame[top] = trail.tops[top]
    frame[PIECE], frame[NEXT], frame[SECOND] = piece, -1, -1


@step
def _record(trail: Trail, frame: Offsets, draft: Draft, terms: Ints) -> int:
    """The sum of the frame's two branches."""
    count, end = 0, trail.tops[PENDING]
    for first, last in ((frame[PENDING], frame[SECOND]), (frame[SECOND], end)):
        left = right = ONE
        for at in range(first, last):
            left, right = product(draft, left, right), signed(trail.pending[at])
        if right != ZERO:
            terms[count, 0], terms[count, 1], count = left, right, count + 1
    if count:
        trail.tops[ITEMS] += end - frame[PENDING] + 2
    return total(draft, terms, 0, count)


@step
def _remember(trail: Trail, piece: Offsets, node: int) -> None:
    slot = trail.slots[trail.tops[SLOTS]] = slot_of(trail, piece)
    trail.cache[slot, 0], trail.cache[slot, 1] = piece[HASH], piece[CHECK]
    trail.cache[slot, 2] = node + 1
    trail.tops[SLOTS] += 1
