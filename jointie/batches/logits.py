"""Telling the logits of a network in training from its probabilities.

Scores that all lie between 0 and 1 are elsewhere refused as probabilities. But the logits of a
network that has hardly been trained are close together, and may well lie there.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from jointie.batches.batch import is_tensor
from jointie.mln.errors import InputError
from jointie.mln.instance import Kind

Read = TypeVar("Read")

SURE = 0.9  # a trained network's probabilities reach this
SQUASHING = ("Sigmoid", "Softmax")
MOVING = (
    "Cat", "Clone", "Expand", "Index", "MaskedFill", "Permute", "Reshape", "Select", "Slice",
    "Squeeze", "Stack", "ToCopy", "Transpose", "Unbind", "UnsafeView", "Unsqueeze", "View",
)  # fmt: skip


def read_logits(
    read: Callable[[Kind | None], Read], kind: Kind | None, scores: Iterable[Any]
) -> Read:
    """What ``read`` makes of the scores, which must not be probabilities."""
    refuse_stated_probabilities(kind)
    try:
        return read(kind)
    except InputError:
        if kind is not None or not all(map(_may_be_logits, scores)):
            raise
    return read("logits")


def refuse_stated_probabilities(*kinds: str | None) -> None:
    if "probabilities" in kinds:
        raise InputError(
            "training takes logits, not probabilities; pass the scores from before the softmax or"
            " the sigmoid"
        )


def _may_be_logits(scores: Any) -> bool:
    if not is_tensor(scores):
        return False
    if scores.requires_grad:
        return not _is_squashed(scores.grad_fn)
    return not ((scores > SURE).any() and (scores <= 1).all())


def _is_squashed(step: Any) -> bool:
    """Whether the last step of torch's graph that changed any number made probabilities."""
    name = type(step).__name__
    if name.startswith(MOVING):
        return any(_is_squashed(earlier) for earlier, _ in step.next_functions)
    return name.startswith(SQUASHING)
