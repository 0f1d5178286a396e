"""Cutting planes: ask a relaxation, add the rows that its answer violates, and ask again.

A relaxation lacks some rows, so its optimum is an upper bound. An answer that violates none of the
missing rows is therefore an answer of the whole problem. That holds for the best answer, for a
ranking, and for the answer nearest to some labels.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from jointie.solvers.solver import Clock

Relaxation = TypeVar("Relaxation")
Answer = TypeVar("Answer")

UNLIMITED = Clock(None)


class LastRound(NamedTuple, Generic[Relaxation, Answer]):
    relaxation: Relaxation  # with all the rows that were added, also those of the last round
    answer: Answer
    converged: bool  # whether the answer violates no row that was missing


def cutting_planes(
    relaxation: Relaxation,
    question: Callable[[Relaxation], Answer],
    separate: Callable[[Relaxation, Answer], Relaxation | None],
    clock: Clock = UNLIMITED,
) -> LastRound[Relaxation, Answer]:
    """Runs until an answer violates no missing row, or the clock expires. It asks at least once.

    ``separate`` is the source of violated rows. It gives a relaxation that has them, or the same
    object if there are none, or None if a further round would be of no use.
    """
    while True:
        answer = question(relaxation)
        tighter = separate(relaxation, answer)
        if tighter is None or tighter is relaxation:
            return LastRound(relaxation, answer, converged=tighter is relaxation)
        if clock.expired:
            return LastRound(tighter, answer, converged=False)
        relaxation = tighter
