"""Attention between the clauses of a document: Equations 2 to 4, and Appendix B."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

SLOPE = 0.2


class Attended(NamedTuple):
    states: Tensor  # document, clause, width
    weights: Tensor  # document, attending clause, attended clause; averaged over heads
    roots: Tensor | None = None  # document, clause: the probability of being a root


class GraphAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, width, bias=False)
        self.bias = nn.Parameter(torch.zeros(width))
        self.sides = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, width // heads, 2)))

    def forward(self, states: Tensor, mask: Tensor) -> Attended:
        values = self.project(states).unflatten(2, (self.heads, -1)).transpose(1, 2)
        own, other = (values.tanh() @ self.sides).unbind(3)
        scores = leaky_relu(own[..., None] + other[..., None, :], SLOPE)
        weights = scores.masked_fill(~mask[:, None, None, :], -torch.inf).softmax(3)
        mixed = (weights @ values).transpose(1, 2).flatten(2)
        return Attended((mixed + self.bias).relu(), weights.detach().mean(1))


class StructuredAttention(nn.Module):
    """Each clause gathers its likely parents and children in a latent dependency tree."""

    def __init__(self, width: int, one_root: bool) -> None:
        super().__init__()
        self.one_root = one_root
        self.score = nn.Sequential(
            nn.Linear(width, width, bias=False), nn.Tanh(), nn.Linear(width, 3, bias=False)
        )
        self.root = nn.Parameter(torch.zeros(width))
        self.merge = nn.Linear(3 * width, width)

    def forward(self, states: Tensor, mask: Tensor) -> Attended:
        parent, child, root = self.score(states).unbind(2)
        scores = leaky_relu(parent[..., None] + child[:, None, :], SLOPE)
        edges, roots = tree_marginals(scores, root, mask, self.one_root)
        parents = roots[..., None] * self.root + edges.mT @ states
        merged = self.merge(torch.cat([parents, edges @ states, states], 2)).relu()
        return Attended(merged, edges.detach(), roots)


def tree_marginals(
    edge_scores: Tensor, root_scores: Tensor, mask: Tensor, one_root: bool
) -> tuple[Tensor, Tensor]:
    """The probability that clause i is the parent of j, and that j is a root.

    This is the matrix-tree theorem (Koo et al. 2007). The paper's Equation 20 holds only with its
    one-root Laplacian (21); with the many-root one (19), no row is special.
    """
    eye = torch.eye(mask.shape[1], dtype=torch.bool, device=mask.device)
    edges = edge_scores.double().exp() * (mask[..., None] & mask[:, None, :] & ~eye)
    roots = root_scores.double().exp() * mask
    laplacian = torch.diag_embed(edges.sum(1) + ~mask) - edges  # padding is an identity block
    if one_root:
        inverse = torch.cat([roots[:, None], laplacian[:, 1:]], 1).inverse()
        root_marginals = roots * inverse[:, :, 0]
        inverse = inverse * ~eye[0]  # the replaced row holds no edges
    else:
        inverse = (laplacian + torch.diag_embed(roots)).inverse()
        root_marginals = roots * inverse.diagonal(dim1=1, dim2=2)
    marginals = edges * (inverse.diagonal(dim1=1, dim2=2)[:, None, :] - inverse.mT)
    return marginals.to(edge_scores.dtype), root_marginals.to(edge_scores.dtype)


class Highway(nn.Module):
    """A gate between an attention layer's result and its input."""

    def __init__(self, attention: nn.Module, width: int, dropout: float) -> None:
        super().__init__()
        self.attention = attention
        self.gate = nn.Linear(width, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, states: Tensor, mask: Tensor) -> Attended:
        attended = self.attention(states, mask)
        mixed = torch.lerp(states, attended.states, self.gate(states).sigmoid())
        return attended._replace(states=self.dropout(mixed))
