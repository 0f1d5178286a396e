"""Layers over sequences that lie end to end in one tensor. No result depends on the batch."""

from __future__ import annotations

import torch
from torch import Tensor, nn


def mask_of(sizes: Tensor) -> Tensor:
    return torch.arange(int(sizes.max()), device=sizes.device) < sizes[:, None]


def starts_of(sizes: Tensor) -> Tensor:
    return sizes.cumsum(0) - sizes


def pad(flat: Tensor, mask: Tensor) -> Tensor:
    rows = mask.flatten().nonzero()[:, 0]
    padded = flat.new_zeros(mask.numel(), flat.shape[-1]).index_copy(0, rows, flat)
    return padded.unflatten(0, mask.shape)


def unpad(padded: Tensor, mask: Tensor) -> Tensor:
    return padded.flatten(0, 1).index_select(0, mask.flatten().nonzero()[:, 0])


class AttentionPool(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1, False))

    def forward(self, flat: Tensor, sizes: Tensor) -> Tensor:
        mask = mask_of(sizes)
        scores = pad(self.score(flat), mask).masked_fill(~mask[..., None], -torch.inf)
        weighted = flat * unpad(scores.softmax(1), mask)
        owners = torch.repeat_interleave(sizes)
        return flat.new_zeros(len(sizes), flat.shape[1]).index_add(0, owners, weighted)
