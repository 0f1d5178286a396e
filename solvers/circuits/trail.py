"""The state and the steps of the search that `decisions` runs."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jointie.solvers.arrays import Bools, Ints, Offsets
from jointie.solvers.components import Arrays
from jointie.solvers.events import Occurrences, scramble
from jointie.solvers.kernels import step

FREE = 2

# `Trail.tops`: the heights of the stacks, the work done, the factors recorded, the slots in use.
ASSIGNED, DECIDED, PENDING, PIECES, WORK, ITEMS, SLOTS = range(7)
# A row of `Trail.pieces`: its variables in `order`, the one to branch on, and its two hashes.
FIRST, LAST, CHOICE, HASH, CHECK = range(5)
# A row of `Trail.frames`. It starts with the first four `tops` as they were on entering.
PIECE, NEXT, SECOND = range(4, 7)


class Trail(NamedTuple):
    leaves: Ints  # per event
    priority: Offsets  # per variable: the highest is branched on first, and of those the earliest
    tops: Offsets
    values: NDArray[np.int8]  # per variable: 0, 1 or FREE
    true: Ints  # per row: its literals that are true, and those that are free
    free: Ints
    settled: Bools  # per row: it holds, or fails, whatever the free variables do
    assigned: Ints  # the trails of variables and of settled rows
    decided: Ints
    pending: Ints  # the factors of the unfinished branches, as nodes
    order: Ints  # variables, arranged so that every piece is a run
    queue: Ints
    seen: Offsets  # per variable and then per row: the split that last met it
    pieces: Offsets
    frames: Offsets
    cache: Offsets  # open addressing; a slot has both hashes, and a node plus 1 or else 0
    slots: Offsets  # those in use


@step
def note(trail: Trail, node: int) -> None:
    trail.pending[trail.tops[PENDING]] = node
    trail.tops[PENDING] += 1


@step
def assign(trail: Trail, literal: int) -> None:
    trail.values[literal >> 1] = 1 - (literal & 1)
    trail.assigned[trail.tops[ASSIGNED]] = literal >> 1
    trail.tops[ASSIGNED] += 1
    if not literal & 1:
        note(trail, trail.leaves[literal >> 1])


@step
def inspect(problem: Arrays, trail: Trail, row: int) -> bool:
    """Settle the row, or assign what it forces. False if it is hard and fails."""
    least, most = trail.true[row], trail.true[row] + trail.free[row]
    low, high, hard = problem.low[row], problem.high[row], problem.weights[row] == math.inf
    fails = least > high or most < low
    if fails and hard:
        return False
    if fails or (low <= least and most <= high):
        trail.settled[row] = True
        trail.decided[trail.tops[DECIDED]] = row
        trail.tops[DECIDED] += 1
        if fails:
            note(trail, trail.leaves[len(trail.values) + row])
    elif hard and (least == high or most == low):
        trail.tops[WORK] += problem.starts[row + 1] - problem.starts[row]
        for at in range(problem.starts[row], problem.starts[row + 1]):
            if trail.values[problem.literals[at] >> 1] == FREE:
                assign(trail, problem.literals[at] ^ (1 if least == high else 0))
    return True


@step
def propagate(problem: Arrays, uses: Occurrences, trail: Trail, at: int, possible: bool) -> bool:
    """Unit propagation from the assignment ``at`` on. False after a conflict.

    It counts every assignment even then, since `undo` expects it.
    """
    while at < trail.tops[ASSIGNED]:
        variable = trail.assigned[at]
        at += 1
        trail.tops[WORK] += 1 + uses.starts[variable + 1] - uses.starts[variable]
        for use in range(uses.starts[variable], uses.starts[variable + 1]):
            row = uses.entries[use] >> 1
            trail.true[row] += trail.values[variable] ^ (uses.entries[use] & 1)
            trail.free[row] -= 1
            if possible and not trail.settled[row]:
                possible = inspect(problem, trail, row)
    return possible


@step
def undo(uses: Occurrences, trail: Trail, frame: Offsets) -> None:
    for variable in trail.assigned[frame[ASSIGNED] : trail.tops[ASSIGNED]]:
        for use in range(uses.starts[variable], uses.starts[variable + 1]):
            row = uses.entries[use] >> 1
            trail.true[row] -= trail.values[variable] ^ (uses.entries[use] & 1)
            trail.free[row] += 1
        trail.values[variable] = FREE
    for row in trail.decided[frame[DECIDED] : trail.tops[DECIDED]]:
        trail.settled[row] = False
    for top in (ASSIGNED, DECIDED, PIECES):
        trail.tops[top] = frame[top]


@step
def push_pieces(problem: Arrays, uses: Occurrences, trail: Trail, first: int, last: int) -> None:
    """Push the pieces into which the unsettled rows join the free variables of a run."""
    variables, queue, seen = len(trail.values), trail.queue, trail.seen
    trail.tops[WORK] += 1 + last - first
    stamp, head, tail, back = trail.tops[WORK], 0, 0, last - first
    for origin in trail.order[first:last]:
        if trail.values[origin] != FREE:
            back -= 1
            queue[back] = origin
        elif seen[origin] != stamp:
            piece = trail.pieces[trail.tops[PIECES]]
            trail.tops[PIECES] += 1
            piece[FIRST], seen[origin], queue[tail] = first + head, stamp, origin
            tail += 1
            one, two, best = np.uint64(0), np.uint64(0), -1
            while head < tail:
                variable = queue[head]
                head += 1
                code = scramble(np.uint64(variable + 1))
                one, two = one + code, two + scramble(code)
                trail.tops[WORK] += uses.starts[variable + 1] - uses.starts[variable]
                for use in range(uses.starts[variable], uses.starts[variable + 1]):
                    row = uses.entries[use] >> 1
                    if trail.settled[row] or seen[variables + row] == stamp:
                        continue
                    seen[variables + row] = stamp
                    # What the row still needs and allows is all that the past left of it.
                    needs = max(problem.low[row] - trail.true[row], 0)
                    allows = min(problem.high[row] - trail.true[row], trail.free[row])
                    code = scramble(np.uint64(variables + row + 1))
                    code = scramble(code + np.uint64((needs << 32) + allows))
                    one, two = one + code, two + scramble(code)
                    trail.tops[WORK] += problem.starts[row + 1] - problem.starts[row]
                    for at in range(problem.starts[row], problem.starts[row + 1]):
                        other = problem.literals[at] >> 1
                        if trail.values[other] == FREE and seen[other] != stamp:
                            seen[other], queue[tail] = stamp, other
                            tail += 1
                rank = (trail.priority[variable] + 1) * variables - variable
                if rank > best:
                    best, piece[CHOICE] = rank, variable
            piece[LAST], piece[HASH], piece[CHECK] = first + tail, np.int64(one), np.int64(two)
    for at in range(last - first):
        trail.order[first + at] = queue[at]


@step
def slot_of(trail: Trail, piece: Offsets) -> int:
    cache, mask = trail.cache, len(trail.cache) - 1
    slot = piece[HASH] & mask
    while cache[slot, 2] and (cache[slot, 0] != piece[HASH] or cache[slot, 1] != piece[CHECK]):
        slot = (slot + 1) & mask
    return slot
