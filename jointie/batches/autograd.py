"""Values and gradients that NumPy has worked out, as part of a torch graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from jointie.batches.batch import as_numpy, is_tensor, like
from jointie.solvers.arrays import Floats

PullBack = Callable[..., Sequence[Floats]]
"""From a gradient in each value to the gradient in each input."""


def attached(values: Sequence[Floats], pull_back: PullBack, inputs: Sequence[Any]) -> list[Tensor]:
    """The values on the device of the first tensor among the inputs. Other inputs are constants."""
    return list(_Attach.apply(values, pull_back, *inputs))


class _Attach(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Sequence[Floats], pull_back: PullBack, *inputs: Any) -> Any:
        context.pull_back, context.inputs = pull_back, inputs
        first = next(filter(is_tensor, inputs))
        return tuple(like(first, value.copy()) for value in values)

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> Any:
        inner = context.pull_back(*(as_numpy(gradient).astype(float) for gradient in outer))
        each = zip(context.inputs, inner, context.needs_input_grad[2:], strict=True)
        gradients = [like(given, it) if needed else None for given, it, needed in each]
        if torch.is_grad_enabled():  # as under create_graph=True
            causes = [*filter(is_tensor, context.inputs), *outer]
            gradients = [it if it is None else _FirstOrder.apply(it, *causes) for it in gradients]
        return None, None, *gradients


class _FirstOrder(torch.autograd.Function):
    """A gradient that depends on its causes, so that differentiating it is an error and not 0."""

    @staticmethod
    def forward(context: Any, gradient: Tensor, *causes: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> Any:
        raise RuntimeError("jointie's losses, log sums and marginals have no second derivatives")
