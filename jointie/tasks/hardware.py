"""A GPU and bf16 arithmetic, where the machine has them."""

from functools import cache

import torch


@cache
def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def has_bf16() -> bool:
    """Whether bf16 is native. Emulated, it is slower than fp32."""
    if device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def autocast() -> torch.autocast:
    """For the Transformer alone: the small layers above it gain nothing."""
    return torch.autocast(device().type, torch.bfloat16, enabled=has_bf16())
