"""Which rules the local model's answer breaks, and which the gold breaks."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jointie.mln.grounding import MAX_SIZE, ground
from jointie.mln.grounding.network import KEY, Network
from jointie.mln.inference.choice import solver_of
from jointie.mln.inference.conflicts import breached, groundings
from jointie.mln.inference.gold import labelled_variables, labels_of, lacking, with_label_sets
from jointie.mln.inference.lazy import including
from jointie.mln.inference.prepared import FALSE, FREE, TRUE
from jointie.mln.instance import Atoms, Instance
from jointie.solvers.arrays import Bools
from jointie.solvers.conflict import BACKGROUND, least_violating
from jointie.solvers.cutting_planes import cutting_planes
from jointie.solvers.edits import clamped


class Breach(NamedTuple):
    rule: str  # in the user's words, with the values of its variables
    cost: float  # inf for a hard rule

    def __str__(self) -> str:
        return f"{'hard' if self.cost == math.inf else f'{self.cost:.4g}':>8}  {self.rule}"


def local_values(network: Network) -> Bools:
    """The answer without the rules: each key's best label, and other atoms that score above 0."""
    rows, scores = network.problem.constraints, network.local_scores
    row = rows.row_of_literal
    keyed = network.rule[row] == KEY
    row, labels = row[keyed], rows.literals[keyed] >> 1
    order = np.lexsort((-scores[labels], row))
    keys, first = np.unique(row[order], return_index=True)
    values = scores > 0
    values[labels] = False
    best = labels[order[first]]
    wanted = (rows.low[keys] > 0) | (scores[best] > 0)  # under `?`, no label scores 0
    values[best] = wanted & (rows.high[keys] > 0)  # else a fact has given the label
    for structure in network.structures:
        structure.choose_locally(values, scores)
    return network.completed(values)


def breaches(network: Network, values: Bools) -> list[Breach]:
    """The ground rules that the values break, the costliest first."""
    rows, costs = breached(network, values).tolist(), np.abs(network.problem.weights)
    found = (Breach(network.describe(row), float(costs[row])) for row in rows)
    return sorted(found, key=lambda breach: -breach.cost)


def gold_world(network: Network) -> tuple[Network, Bools, list[Atoms]]:
    """The gold of the instances that have it, on a network in which all of it is a candidate.

    Also gives the atoms that this took. Unlabelled atoms take the values that break the least.
    """
    labels = labels_of(network, required=False)
    reachable = network.true_atoms(network.assignment(labels))
    outside: list[Atoms] = list(map(lacking, labels, reachable))
    widened = [
        replace(instance, scores={**instance.scores, **_scored(instance, missing)})
        for instance, missing in zip(network.instances, outside, strict=True)
        if instance.gold is not None
    ]
    # The gold may add candidates, so a limit that the instance kept is not held against it.
    limit, lazy = max(network.limit, MAX_SIZE), bool(network.deferred)
    network = ground(network.program, widened, limit=limit, lazy=lazy)
    labels = labels_of(network)
    values, labelled = network.assignment(labels), labelled_variables(network, labels)
    states = with_label_sets(network, np.where(values, TRUE, FALSE).astype(np.int8))
    in_sets = values & (states == FREE)  # several labels for one key, of which any is right
    labelled &= ~in_sets
    if labelled[network.predicate >= 0].all():
        return including(network, values), values, outside

    def least_broken(network: Network) -> Bools:
        unscored = replace(network.problem, scores=np.zeros(len(values)))
        problem = clamped(unscored, np.flatnonzero(labelled), values[labelled])
        groups = np.append(groundings(network), np.full(labelled.sum(), BACKGROUND))
        return least_violating(problem, groups, solver_of("auto")).values

    network, completed, _ = cutting_planes(network, least_broken, including)
    return network, completed, outside


def _scored(instance: Instance, atoms: Atoms) -> Atoms:
    return {
        name: [*instance.scores.get(name, ()), *((*row, 0.0) for row in rows)]
        for name, rows in atoms.items()
    }
