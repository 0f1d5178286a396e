"""The top layers of a Transformer, which train over the cached states of the lower ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mln.errors import InputError

# The architectures whose layers read nothing but the states below them.
DIVISIBLE = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")
ATTENTION = "within_windows"


class TopLayers(nn.ModuleList):
    """A batch's windows go through end to end: large products, and no work on padding."""

    def __init__(self, model: Any, count: int) -> None:
        from transformers import AttentionInterface

        if (kind := model.config.model_type) not in DIVISIBLE:
            message = f"tuned_layers must be 0 or 'all' for a model of type {kind}"
            raise InputError(f"{message}; top layers can be tuned in {', '.join(DIVISIBLE)}")
        AttentionInterface.register(ATTENTION, _attend_within_windows)
        model.set_attn_implementation(ATTENTION)
        # Each architecture keeps its layers under a name of its own.
        stack = next(part for part in model.modules() if isinstance(part, nn.ModuleList))
        super().__init__(stack[-count:])

    def forward(self, states: Tensor, windows: Sequence[int]) -> Tensor:
        for layer in self:
            states = layer(states[None], windows=windows)[0]
        return states


def _attend_within_windows(
    _layer: nn.Module,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    _mask: None,
    scaling: float,
    windows: Sequence[int],
    **_: Any,
) -> tuple[Tensor, None]:
    """Without dropout on the weights, whose random draws are slow on a CPU."""
    parts = (heads[0].split(windows, 1) for heads in (queries * scaling, keys, values))
    mixed = [(q @ k.mT).softmax(2) @ v for q, k, v in zip(*parts, strict=True)]
    return torch.cat([window.transpose(0, 1) for window in mixed])[None], None
