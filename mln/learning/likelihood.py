"""Fitting by conditional likelihood.

Where every component is summed exactly, this is one run of L-BFGS. Other components are sampled in
rounds. Within a round their loss is that of picking out the gold from among the samples. It has the
likelihood's gradient where the samples were drawn and, unlike an estimate of log Z, a lower bound.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from jointie.mln.inference import objectives
from jointie.mln.inference.prepared import States
from jointie.mln.learning.compiled import Compiled, Sums
from jointie.mln.learning.parameters import Loss, Parameters
from jointie.mln.learning.pool import Pool
from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.components import extract, split
from jointie.solvers.events import events_of, potentials
from jointie.solvers.marginals.sampler import Sampler
from jointie.solvers.problem import Problem
from jointie.solvers.watch import alarm

ROUND_WORK = 40_000_000
CHAINS = 8
FEWEST_SWEEPS, MOST_SWEEPS = 4, 250
MOST_ROUNDS = 25
AVERAGED_ROUNDS = 3  # once the rounds gain no more than their noise


class Likelihood:
    """``start`` is a feasible answer that matches the gold."""

    def __init__(
        self, prepared: Compiled, parameters: Parameters, gold: States, start: Bools
    ) -> None:
        self._prepared, self._parameters, self._gold = prepared, parameters, gold
        seed = 2 * prepared.options.seed
        self._matching = _Samples(prepared.compiled(gold), parameters, start, seed + 1)
        self._all = _Samples(prepared.compiled(None), parameters, start, seed)
        self.sampled = self._all.components | self._matching.components

    def fit(self, iterations: int, progress: Callable[[str], None]) -> tuple[Floats, bool]:
        """The best vector, and whether the search for it converged."""
        vector, minimise = self._parameters.start, self._parameters.minimise
        if not self.sampled.any():
            step = minimise(self._loss_around(vector), vector, iterations, near=False)
            return step.vector, step.converged
        # Sampling alone makes a round appear to gain about this much.
        noise = 0.5 + 2 * len(vector) / self._all.count + self.sampled.sum() / 200
        steady: list[Floats] = []
        for turn in range(min(iterations, MOST_ROUNDS)):
            try:
                loss = self._loss_around(vector)
            except TimeoutError:
                return vector, False
            vector, gain, _ = minimise(loss, vector, 25, near=True, tolerance=0.02)
            progress(f"round {turn + 1}: the log likelihood rose by {gain:.1f}")
            if steady or gain < noise:
                steady.append(vector)
            if len(steady) == AVERAGED_ROUNDS:
                break
        converged = bool(steady) and not self._parameters.clock.expired
        return np.mean(steady or [vector], axis=0), converged

    def _loss_around(self, vector: Floats) -> Loss:
        """The negative log likelihood up to a constant; where it is sampled, near this vector."""
        pools = self._all.draw(vector), self._matching.draw(vector)
        return partial(self._loss, *pools, self._losses(*pools, vector)[0])

    def _loss(
        self, every: Pool, matching: Pool, origin: Floats, vector: Floats
    ) -> tuple[float, Floats]:
        losses, gradient = self._losses(every, matching, vector)
        losses -= origin
        factors, sampled, samples = np.ones(len(losses)), self._all.components, self._all.count
        odds = losses[sampled] + np.log(samples)
        losses[sampled] = np.logaddexp(0, odds) * (1 + 1 / samples)
        factors[sampled] = expit(odds) * (1 + 1 / samples)
        return losses.sum(), gradient(factors * self._prepared.used)

    def _losses(
        self, every: Pool, matching: Pool, vector: Floats
    ) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Each component's loss, and a function that gives the gradient of any weighting."""
        prepared, parameters = self._prepared, self._parameters
        prepared.potentials = parameters.potentials(vector)
        exact = objectives.likelihood(prepared, self._gold)
        sums, shares = every.soft_best(vector)
        gold_sums, gold_shares = matching.soft_best(vector)

        def gradient(factors: Floats) -> Floats:
            return (
                parameters.gradient(exact, factors)
                + every.total(shares * factors[every.owners])
                - matching.total(gold_shares * factors[matching.owners])
            )

        return np.where(prepared.used, exact.totals + sums - gold_sums, 0), gradient


class _Chains(NamedTuple):
    """The Markov chains of one component."""

    sampler: Sampler
    problem: Problem
    moved: Ints  # those of its events that parameters move
    places: Ints  # of those, in `Parameters.features`
    columns: Ints  # the parameters that move them
    features: csr_array  # by those parameters and events


class _Samples:
    """Worlds of the components that are too hard to sum. The chains run on from round to round."""

    def __init__(self, sums: Sums, parameters: Parameters, start: Bools, seed: int) -> None:
        self._parameters, self.components, self._chains = parameters, sums.too_hard, []
        parts = split(sums.problem.constraints)
        for component in np.flatnonzero(self.components).tolist():
            parameters.check_time()
            own, feasible = extract(sums.problem, component), start[parts.variables_of(component)]
            sampler = Sampler(own, feasible, CHAINS, seed * parts.number + component)
            moved, places = parameters.places_of(events_of(sums.problem, component))
            features = parameters.features[places]
            columns = np.unique(features.indices)
            self._chains.append(
                _Chains(sampler, own, moved, places, columns, features[:, columns].T)
            )
        work = sum(chains.sampler.work for chains in self._chains)
        self._sweeps = int(np.clip(ROUND_WORK // max(work, 1), FEWEST_SWEEPS, MOST_SWEEPS))
        self._burn_in = 3 * self._sweeps  # the chains start at the gold
        self.count = CHAINS * self._sweeps  # in each component

    def draw(self, vector: Floats) -> Pool:
        """New worlds, each of which has the value 0 at this vector."""
        pool, by_event = Pool(len(self.components), len(vector)), self._parameters.by_event(vector)
        entries, columns, lengths = [], [], []
        for chains in self._chains:
            features = self._features_of_worlds(chains, by_event)
            entries.append(features[features != 0])
            columns.append(chains.columns[np.nonzero(features)[1]])
            lengths.append(np.count_nonzero(features, axis=1))
        if self._chains:
            starts = np.concatenate([[0], *lengths]).cumsum()
            layout = (np.concatenate(entries), np.concatenate(columns), starts)
            worlds = csr_array(layout, (len(starts) - 1, len(vector)))
            owners = np.repeat(np.flatnonzero(self.components), self.count)
            pool.add(owners, worlds, -(worlds @ vector))
        self._burn_in = self._sweeps // 2
        return pool

    def _features_of_worlds(self, chains: _Chains, by_event: Floats) -> Floats:
        """By world and the chains' columns."""
        sampler, clock, own = chains.sampler, self._parameters.clock, potentials(chains.problem)
        own[chains.moved] = by_event[chains.places]
        scores, costs = np.split(own, [len(chains.problem.scores)])
        problem, found = Problem(chains.problem.constraints, scores, -costs), []
        with alarm(clock.left, sampler.stop):
            for drawn in sampler.draw(problem, self._burn_in + self._sweeps):
                if sampler.stop[0] or clock.expired:
                    raise TimeoutError
                happened = drawn.reshape(-1, len(own))[:, chains.moved]
                found.append((chains.features @ happened.T).T)
        return np.concatenate(found)[-self.count :]
