"""A network's weights in a file, which runs no code when it is read."""

from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from jointie.mln.errors import InputError, Place

Weights = dict[str, Tensor]


def mean(tensors: Iterable[Tensor]) -> Tensor:
    """How the members of an ensemble combine their logits."""
    return torch.stack(list(tensors)).mean(0)


def write_weights(weights: Weights, path: Path) -> None:
    save_file({name: value.cpu().contiguous() for name, value in weights.items()}, path)


def read_weights(path: Path) -> Weights:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        message = f"cannot read the weights, so the model is damaged: {error}"
        raise InputError(message, Place(str(path))) from None
