"""Answers without a search: the decoders that one would write by hand, derived from the rules."""

from __future__ import annotations

import numpy as np

from jointie.mln.grounding.network import KEY, Network
from jointie.mln.inference.lazy import including
from jointie.mln.instance import Atoms
from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.cutting_planes import cutting_planes
from jointie.solvers.propagation import assign_greedily


def greedy(network: Network, cascade: bool = False) -> list[Atoms]:
    """Settle the atoms, surest first, as their scores suggest and the hard rules still allow.

    A ``cascade`` finishes one predicate before it starts the next. Soft rules play no part.
    """

    def assigned(network: Network) -> Bools:
        return network.completed(assign_greedily(network.problem, _literals(network, cascade)))

    network, values, _ = cutting_planes(network, assigned, including)
    return list(network.true_atoms(values))


def _literals(network: Network, cascade: bool) -> Ints:
    """For each atom the literal that the scores favour, in the order of settling."""
    margins = _margins(network)[: network.atom_count]
    order = np.argsort(-np.abs(margins), kind="stable")
    if cascade:
        order = order[_stages(network)[network.predicate[order]].argsort(kind="stable")]
    return np.where(margins[order] > 0, 2 * order, 2 * order + 1).astype(np.int32)


def _margins(network: Network) -> Floats:
    """Each atom's score; under a `!` key, less that of its best rival."""
    rows, scores = network.problem.constraints, np.clip(network.problem.scores, -1e300, 1e300)
    row = rows.row_of_literal
    keyed = ((network.rule == KEY) & (rows.low == 1) & (np.diff(rows.starts) > 1))[row]
    row, labels = row[keyed], rows.literals[keyed] >> 1
    labels = labels[np.lexsort((-scores[labels], row))]
    _, firsts, key = np.unique(row, return_index=True, return_inverse=True)
    rivals = labels[firsts][key]
    rivals[firsts] = labels[firsts + 1]
    scores[labels] -= scores[rivals]
    return scores


def _stages(network: Network) -> Ints:
    """By predicate. Those about one thing come before those about two; ties go as declared."""
    sizes = [len(it.key_columns) for it in network.program.predicates.values()]
    return np.argsort(np.argsort(sizes, kind="stable")).astype(np.int32)
