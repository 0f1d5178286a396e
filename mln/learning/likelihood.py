"""Conditional likelihood: the log sum over all worlds, less that over those that match the gold.

Where every component is summed exactly, this is one run of L-BFGS. Other components are sampled in
rounds. Within a round their loss is that of picking out the gold from among the samples. It has the
likelihood's gradient where the samples were drawn and, unlike an estimate of log Z, a lower bound.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from jointie.mln.grounding.network import Network
from jointie.mln.inference.gold import Gold
from jointie.mln.learning.parameters import Loss, Parameters
from jointie.mln.learning.pool import Pool
from jointie.mln.learning.structures import Determinants
from jointie.solvers.arrays import Bools, Floats
from jointie.solvers.circuits import FULL, LIGHT, Circuit, Effort, compile_circuit
from jointie.solvers.components import extract, split
from jointie.solvers.events import events_of
from jointie.solvers.marginals.sampler import Sampler
from jointie.solvers.problem import Problem
from jointie.solvers.solver import DEFAULTS, Clock
from jointie.solvers.watch import alarm

# Shared by the components that are not easy, since each iteration evaluates them all.
TOTAL_ITEMS = 3_000_000
TOTAL_PRODUCTS = 8_000_000
COMPILING = 0.3  # of the time that is left
ROUND_WORK = 40_000_000

CHAINS = 8
FEWEST_SWEEPS, MOST_SWEEPS = 4, 250
MOST_ROUNDS = 25
AVERAGED_ROUNDS = 3  # once the rounds gain no more than their noise


def _circuits(problem: Problem, used: Bools, clock: Clock) -> list[Circuit]:
    """One for the easy components, and then one for those of the others that can be afforded."""
    wanted = np.flatnonzero(used).astype(np.int32)
    easy = compile_circuit(problem, components=wanted, effort=LIGHT, time_limit=clock.left)
    if not len(left := wanted[~easy.covered[wanted]]):
        return [easy]
    effort = Effort(min(FULL.items, TOTAL_ITEMS // len(left)), TOTAL_PRODUCTS // len(left))
    return [easy, compile_circuit(problem, components=left, effort=effort, time_limit=clock.left)]


class _Sums:
    """The log sum over the worlds of each component, as a function of the parameters."""

    def __init__(
        self,
        network: Network,
        problem: Problem,
        parameters: Parameters,
        start: Bools,
        used: Bools,
        seed: int,
    ) -> None:
        self._parameters, parts = parameters, split(problem.constraints)
        clock = Clock(parameters.clock.share(DEFAULTS, COMPILING).time_limit)
        trees = [Determinants(network, problem, used)] if network.deferred else []
        wanted = used & ~trees[0].covered if trees else used
        self._circuits: list[Circuit | Determinants] = [*trees, *_circuits(problem, wanted, clock)]
        # Rows past the network's own hold the gold in place. They are hard, and have no features.
        self._extra = np.full(len(start) + len(problem.weights) - len(parameters.fixed), -np.inf)
        self._owners = np.concatenate((parts.of_variable, parts.of_row))[: len(parameters.fixed)]
        self.sampled = used & ~np.any([each.covered for each in self._circuits], axis=0)
        self._chains = []
        for component in np.flatnonzero(self.sampled).tolist():
            parameters.check_time()
            own, events = extract(problem, component), events_of(problem, component)
            features = parameters.features[events[events < len(parameters.fixed)]]
            columns = np.unique(features.indices)
            feasible = start[parts.variables_of(component)]
            sampler = Sampler(own, feasible, CHAINS, seed * parts.number + component)
            self._chains.append((component, own, events, columns, features[:, columns].T, sampler))
        work = sum(chain[-1].work for chain in self._chains)
        self._sweeps = int(np.clip(ROUND_WORK // max(work, 1), FEWEST_SWEEPS, MOST_SWEEPS))
        self.samples = CHAINS * self._sweeps
        self._warming = 3 * self._sweeps  # the chains start at the gold

    def resample(self, vector: Floats) -> None:
        """Draw new worlds. Sums are then relative to their values at this vector."""
        potentials = self._potentials(vector)
        self._pool, self._origin = Pool(len(self.sampled), len(vector)), np.zeros(1)
        blocks, indices, lengths = [], [], []
        for _, own, events, columns, features, sampler in self._chains:
            scores, costs = np.split(potentials[events], [len(own.scores)])
            problem, real = Problem(own.constraints, scores, -costs), features.shape[1]
            draws = sampler.draw(problem, self._warming + self._sweeps)
            values = []
            with alarm(self._parameters.clock.left, sampler.stop):
                for drawn in draws:
                    if sampler.stop[0] or self._parameters.clock.expired:
                        raise TimeoutError
                    values.append((features @ drawn.reshape(-1, len(events))[:, :real].T).T)
            block = np.concatenate(values)[-self.samples :]
            blocks.append(block[block != 0])
            indices.append(columns[np.nonzero(block)[1]])
            lengths.append(np.count_nonzero(block, axis=1))
        if blocks:
            starts = np.concatenate([[0], *lengths]).cumsum()
            layout = (np.concatenate(blocks), np.concatenate(indices), starts)
            worlds = csr_array(layout, (len(starts) - 1, len(vector)))
            owners = np.repeat(np.flatnonzero(self.sampled), self.samples)
            self._pool.add(owners, worlds, -(worlds @ vector))
        self._warming = self._sweeps // 2
        origin = self.at(vector)[0]
        self._origin = np.where(np.isfinite(origin), origin, 0)

    def at(self, vector: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The sums, and a function that gives the gradient of any weighting of them."""
        potentials = self._potentials(vector)[None]
        readings = [circuit.sums(potentials) for circuit in self._circuits]
        (exact,), (probabilities,) = (np.sum(parts, 0) for parts in zip(*readings, strict=True))
        estimates, shares = self._pool.soft_best(vector)

        def gradient(factors: Floats) -> Floats:
            expected = probabilities[: len(self._owners)] * factors[self._owners]
            sampled = self._pool.total(shares * factors[self._pool.owners])
            return self._parameters.features.T @ expected + sampled

        return exact + estimates - self._origin, gradient

    def _potentials(self, vector: Floats) -> Floats:
        return np.concatenate((self._parameters.potentials(vector), self._extra))


class Likelihood:
    """Over the ``used`` components."""

    def __init__(
        self, network: Network, parameters: Parameters, gold: Gold, used: Bools, seed: int
    ) -> None:
        problem = parameters.problem(parameters.start)
        self._parameters, self._used = parameters, used
        held, start = gold.imposed_on(problem), gold.values
        self._gold = _Sums(network, held, parameters, start, used, 2 * seed + 1)
        self._all = _Sums(network, problem, parameters, start, used, 2 * seed)
        self.sampled = self._all.sampled | self._gold.sampled

    def around(self, vector: Floats) -> Loss:
        """The negative log likelihood up to a constant; where it is sampled, near this vector."""
        self._all.resample(vector)
        self._gold.resample(vector)
        return self._loss

    def fit(self, iterations: int, progress: Callable[[str], None]) -> tuple[Floats, bool]:
        """The best vector, and whether the search for it converged."""
        vector, minimise = self._parameters.start, self._parameters.minimise
        if not self.sampled.any():
            step = minimise(self.around(vector), vector, iterations, near=False)
            return step.vector, step.settled
        # Sampling alone makes a round appear to gain about this much.
        noise = 0.5 + 2 * len(vector) / self._all.samples + self.sampled.sum() / 200
        steady: list[Floats] = []
        for turn in range(min(iterations, MOST_ROUNDS)):
            try:
                loss = self.around(vector)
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

    def _loss(self, vector: Floats) -> tuple[float, Floats]:
        every, of_every = self._all.at(vector)
        gold, of_gold = self._gold.at(vector)
        losses = np.where(self._used, every, 0) - np.where(self._used, gold, 0)
        factors, sampled, samples = self._used.astype(float), self._all.sampled, self._all.samples
        odds = losses[sampled] + np.log(samples)
        losses[sampled] = np.logaddexp(0, odds) * (1 + 1 / samples)
        factors[sampled] = expit(odds) * (1 + 1 / samples)
        return losses.sum(), of_every(factors) - of_gold(factors)
