"""What training minimises. `learn`, the losses and `Layer` all take it from here.

Gold is a state for each atom (see `gold`). Where a group has no feasible answer, its loss is NaN.
"""

from __future__ import annotations

import numpy as np

from jointie.mln.inference.prepared import FALSE, FREE, TRUE, Potentials, Prepared, Reading, States
from jointie.solvers.arrays import Bools


def log_z(prepared: Prepared) -> Reading:
    """The log of the sum of exp(score) over all answers."""
    found = prepared.sums(prepared.potentials)
    totals, slopes = prepared.constant()
    found.totals, found.weights = found.totals + totals, found.weights + slopes
    return found


def likelihood(prepared: Prepared, gold: States) -> Reading:
    """Minus the log probability of the answers that match the gold, or else the nearest gold."""
    loss = prepared.sums_less_gold(prepared.potentials, gold)
    broken = loss.totals == np.inf
    if np.count_nonzero(broken):
        nearest, found = nearest_gold(prepared, gold, broken)
        loss = prepared.sums_less_gold(prepared.potentials, nearest)
        loss.tied, loss.mended = found.tied, True
    return loss


def hinge(prepared: Prepared, gold: States, margin: float) -> Reading:
    """How far the gold is from beating every answer by ``margin`` for each of its mistakes."""
    truth, tied = best_match(prepared, gold), None
    broken = truth.totals == -np.inf
    if broken.any():
        gold, found = nearest_gold(prepared, gold, broken)
        truth, tied = best_match(prepared, gold), found.tied
    loss = most_violating(prepared, gold, margin) - truth
    loss.tied, loss.mended = tied, bool(broken.any())
    return loss


def best_match(prepared: Prepared, gold: States) -> Reading:
    """The gold, with the best values for the atoms that it leaves unlabelled."""
    return prepared.best(prepared.potentials.holding(gold))


def most_violating(prepared: Prepared, gold: States, margin: float) -> Reading:
    """The best answer when each mistake earns ``margin``: loss-augmented inference."""
    labels, potentials = np.where(prepared.free, gold, FREE), prepared.potentials
    found = prepared.best(potentials._replace(scores=potentials.scores - margin * labels))
    found.totals = found.totals + margin * prepared.total(labels == TRUE)
    return found


def nearest_gold(prepared: Prepared, gold: States, broken: Bools) -> tuple[States, Reading]:
    """The gold, changed in the ``broken`` groups as little as the hard rules allow.

    Also gives a feasible answer that matches it there. Scores settle ties.
    """
    gold, mended = prepared.reachable(gold), prepared.free & prepared.spread(broken)
    scores = np.where(mended, prepared.potentials.scores, 0)
    tie_breaks = scores / prepared.spread(2 * prepared.total(np.abs(scores)) + 1)
    found = prepared.best(Potentials(np.where(prepared.free, gold, FREE) + tie_breaks, None))
    if found.tied is not None:
        found.tied &= broken
    nearest = np.where(mended & (gold != FREE), np.where(found.atoms, TRUE, FALSE), gold)
    return nearest.astype(np.int8), found
