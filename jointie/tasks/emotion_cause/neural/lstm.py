"""A bidirectional LSTM that does no work on padding.

Clauses are short and uneven. On a CPU, torch's fused kernel needs padded input and its packed path
builds a graph for every step; writing the recurrence and its gradient out avoids both.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from jointie.tasks.emotion_cause.neural.ragged import mask_of, starts_of


class BiLSTM(nn.Module):
    """The first axis of each weight is the direction. Gates: candidate, input, forget, output."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        size = width // 2

        def weights(rows: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(2, rows, 4 * size).uniform_(-1, 1) / size**0.5)

        self.entering, self.recurrent, self.bias = weights(inputs), weights(size), weights(1)

    def forward(self, flat: Tensor, sizes: Tensor) -> Tensor:
        """The states of sequences that lie end to end, in the same layout."""
        order = sizes.argsort(descending=True, stable=True)
        running = mask_of(sizes[order]).T  # step by sequence
        step, rank = running.nonzero().T
        first, size = starts_of(sizes)[order[rank]], sizes[order[rank]]
        rows = torch.stack([first + step, first + size - 1 - step])
        inputs = flat.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        gates = torch.baddbmm(self.bias, inputs, self.entering)
        states = _Recurrence.apply(gates, self.recurrent, running.sum(1).tolist())
        places = (2 * rows + rows.new_tensor([[0], [1]])).flatten()
        return states.flatten(0, 1).index_select(0, places.argsort()).view(len(flat), -1)


class _Recurrence(torch.autograd.Function):
    """Rows come a step at a time, and ``counts`` says how many sequences reach each step."""

    @staticmethod
    def forward(context: Any, entering: Tensor, recurrent: Tensor, counts: list[int]) -> Tensor:
        size = recurrent.shape[1]
        gates = entering.clone()
        cells, states = (gates.new_empty(*gates.shape[:2], size) for _ in range(2))
        last_cell, last_state = cells[:, : counts[0]].zero_(), states[:, : counts[0]].zero_()
        steps = (part.split(counts, 1) for part in (gates, cells, states))
        for count, step, cell, state in zip(counts, *steps, strict=True):
            step.baddbmm_(last_state[:, :count], recurrent)
            candidate = step[..., :size].tanh_()
            enter, keep, leave = step[..., size:].sigmoid_().chunk(3, 2)
            last_cell = torch.addcmul(keep * last_cell[:, :count], enter, candidate, out=cell)
            last_state = torch.mul(leave, cell.tanh(), out=state)
        context.save_for_backward(gates, cells, states, recurrent)
        context.counts = counts
        return states

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor, Tensor, None]:
        gates, cells, states, recurrent = context.saved_tensors
        counts, size = context.counts, recurrent.shape[1]
        sizes = torch.tensor(counts, device=gates.device)
        before = torch.arange(counts[0], sum(counts), device=gates.device)
        before -= sizes[:-1].repeat_interleave(sizes[1:])  # each later row's row one step earlier

        # Each gate's local derivative, for all steps at once; the loop multiplies in the rest.
        candidate, enter, keep, leave = gates.chunk(4, 2)
        squashed = cells.tanh()
        d_gates = torch.addcmul(gates, gates, gates, value=-1)
        d_candidate, d_enter, d_keep, d_leave = d_gates.chunk(4, 2)
        torch.mul(enter, 1 - candidate.square(), out=d_candidate)
        d_enter *= candidate
        d_keep[:, : counts[0]] = 0
        d_keep[:, counts[0] :] *= cells.index_select(1, before)
        d_leave *= squashed
        through = leave * (1 - squashed.square())

        parts = (d_gates, outer.clone(), torch.zeros_like(cells), through, keep)
        d_steps, d_states, d_cells, throughs, keeps = (part.split(counts, 1) for part in parts)
        for t in reversed(range(len(counts))):
            d_cell = d_cells[t].addcmul_(d_states[t], throughs[t])
            d_steps[t][..., :-size].unflatten(2, (3, size)).mul_(d_cell[:, :, None])
            d_steps[t][..., -size:].mul_(d_states[t])
            if t:
                torch.mul(d_cell, keeps[t], out=d_cells[t - 1][:, : counts[t]])
                d_states[t - 1][:, : counts[t]].baddbmm_(d_steps[t], recurrent.mT)
        return d_gates, states.index_select(1, before).mT @ d_gates[:, counts[0] :], None
