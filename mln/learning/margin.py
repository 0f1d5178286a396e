"""Max-margin learning: the gold should beat each other answer by its number of mistakes.

Each round finds every component's most violating answer, and then minimises the hinge over all such
answers so far. Unlabelled atoms take the values that suit the gold best at the start of a round.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from jointie.mln.constants import text_of
from jointie.mln.errors import InputError
from jointie.mln.grounding.network import Network
from jointie.mln.inference import objectives
from jointie.mln.inference.ground import Ground
from jointie.mln.inference.prepared import FREE, TRUE, Reading, States
from jointie.mln.learning.parameters import Parameters
from jointie.mln.learning.pool import Pool
from jointie.solvers.arrays import Bools, Floats

GAP = 2e-3  # the share of the loss that the answers found so far may fail to account for
FINAL_TEMPERATURE = 0.002  # rounds off the hinge's corners, so that L-BFGS applies
TINY = 1e-6


class Margin:
    """Over the ``used`` components. ``start`` is a feasible answer that matches the gold."""

    def __init__(
        self, ground: Ground, parameters: Parameters, gold: States, start: Bools, used: Bools
    ) -> None:
        self._ground, self._parameters, self._gold, self._used = ground, parameters, gold, used
        self._truth, self._pool = start, Pool(len(used), len(parameters.start))

    def fit(self, iterations: int, progress: Callable[[str], None]) -> tuple[Floats, bool]:
        """The best vector, and whether the search for it converged."""
        ground, parameters, used = self._ground, self._parameters, self._used
        vector, clock, converged = parameters.start, parameters.clock, False
        for turn in range(iterations):
            if clock.expired:
                break
            ground.potentials = parameters.potentials(vector)
            ground.options = clock.share(ground.options, 0.5)
            truth, moved = self._improve_truth()
            target = self._features(truth, used)
            self._keep(truth, used if turn == 0 else moved, vector)

            rival = objectives.most_violating(ground, self._gold, margin=1)
            known = np.where(used, self._pool.best(vector)[0], 0)
            excess = np.where(used & np.isfinite(rival.totals), rival.totals - known, 0).clip(0)
            hinge = (known + excess - truth.totals)[used].sum()
            progress(f"round {turn + 1}: the hinge loss is {hinge:.1f}")
            if converged and not moved.any() and excess.sum() <= GAP * hinge + TINY:
                unproven = np.isnan(rival.totals) | rival.estimated
                return vector, clock.left is None or not unproven[used].any()
            self._keep(rival, excess > TINY, vector)

            temperature = max(FINAL_TEMPERATURE, 0.3 / 2**turn)
            smooth = partial(self._smooth_hinge, target.sum(axis=0), temperature)
            step = parameters.minimise(smooth, vector, 300, near=True, tolerance=1e-3)
            vector, converged = step.vector, step.converged and temperature == FINAL_TEMPERATURE
        return vector, False

    def ignored_scores(self, vector: Floats) -> list[str]:
        """The scaled predicates of which these weights choose nothing, although the gold does.

        Where few candidates are likelier true than false, that makes the fewest mistakes. If they
        choose nothing at all, and have no scores that might, they are refused.
        """
        if self._parameters.clock.expired:
            return []
        ground, network = self._ground, self._ground.network
        best = ground.best(self._parameters.potentials(vector))
        counted = ground.spread(self._used & np.isfinite(best.totals)) & (self._gold != FREE)
        wanted = _chosen_predicates(network, counted & (self._gold == TRUE))
        silent = wanted - _chosen_predicates(network, counted & best.atoms)
        if wanted and silent == wanted and not network.local_scores.any():
            raise InputError(
                f"the margin is best served by choosing no atom of {', '.join(sorted(silent))},"
                " since no rule makes one likelier true than false; use the method 'likelihood',"
                " and decode with a threshold"
            )
        return [name for name in self._parameters.scaled if name in silent]

    def _improve_truth(self) -> tuple[Reading, Bools]:
        """The best match of the gold so far, and the components in which it has just changed."""
        ground = self._ground
        truth = ground.reading_of(self._truth, ground.potentials)
        if ground.is_complete(self._gold):
            return truth, np.zeros(ground.count, bool)
        found = objectives.best_match(ground, self._gold)
        moved = self._used & (found.totals > truth.totals + TINY)
        self._truth = np.where(ground.spread(moved), found.atoms, self._truth)
        return ground.reading_of(self._truth, ground.potentials), moved

    def _features(self, answer: Reading, components: Bools) -> csr_array:
        return self._parameters.gradients(answer)[components]

    def _keep(self, answer: Reading, components: Bools, vector: Floats) -> None:
        features = self._features(answer, components)
        constants = answer.totals[components] - features @ vector
        self._pool.add(np.flatnonzero(components), features, constants)

    def _smooth_hinge(
        self, target: Floats, temperature: float, vector: Floats
    ) -> tuple[float, Floats]:
        tops, shares = self._pool.soft_best(vector, temperature)
        return tops.sum() - target @ vector, self._pool.total(shares) - target


def _chosen_predicates(network: Network, true: Bools) -> set[str]:
    """Those with a true atom. Under a `!` key, one label throughout is like no atom at all."""
    predicates, labels = network.program.predicates, defaultdict(set)
    for name, constants in network.atoms(np.flatnonzero(true)):
        labels[name].add(tuple(text_of(constants[column]) for column in predicates[name].labels))
    return {
        name
        for name, own in labels.items()
        if len(own) > 1 or predicates[name].optional or not predicates[name].labels
    }
