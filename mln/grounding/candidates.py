"""A predicate's candidates: which are facts, which are variables, and what they score."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from jointie.mln.grounding.given import GivenAtoms
from jointie.mln.grounding.kernels import FALSE
from jointie.mln.grounding.relation import Relation, distinct, filled, group_rows
from jointie.mln.grounding.world import World
from jointie.mln.language.syntax import Definition
from jointie.solvers.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Candidates:
    """The rows are the facts, and then one atom for each variable.

    Under `#inverse`, further spellings of atoms follow, with the codes of those atoms.
    """

    relation: Relation
    scores: Floats  # per row, what it adds to its atom's score
    sources: Ints  # per row, its place in `scored`, or -1
    scored: GivenAtoms | None
    fixed: int  # how many rows are facts
    listed: int  # how many rows an answer may list; only rules see the rest
    shares: Floats | None = None  # per row, if several give one atom the mean of their scores
    variables: slice = field(default_factory=lambda: slice(0, 0))

    @property
    def own(self) -> slice:
        """The rows of its `variables`."""
        return slice(self.fixed, self.fixed + self.variables.stop - self.variables.start)

    def numbered(self, world: World, count: int | None = None) -> Candidates:
        """With new variables of the world for so many rows after the facts, or for all."""
        first = world.variables
        world.variables += len(self.scores) - self.fixed if count is None else count
        atoms = replace(self, variables=slice(first, world.variables))
        atoms.relation.codes[atoms.own] = np.arange(2 * first, 2 * world.variables, 2)
        return atoms

    def holding(self, values: Bools) -> Bools:
        """Per row, whether the atom is true."""
        true = np.ones(len(self.scores), bool)
        true[self.own] = values[self.variables]
        if self.own.stop < len(true):
            rest = self.own.stop + np.flatnonzero(self.relation.codes[self.own.stop :] >= 0)
            true[rest] = values[self.relation.codes[rest] >> 1]
        return true

    def add_scores(self, by_variable: Floats) -> None:
        by_variable[self.variables] += self.scores[self.own]
        if self.own.stop < self.listed:
            rest = slice(self.own.stop, self.listed)
            np.add.at(by_variable, self.relation.codes[rest] >> 1, self.scores[rest])

    def rescored(self, scored: GivenAtoms) -> Candidates:
        assert scored.scores is not None
        given = np.append(scored.scores, 0)[self.sources]
        if self.shares is not None:
            given *= self.shares
        return replace(self, scores=np.where(self.sources >= 0, given, self.scores), scored=scored)

    def with_pairs_averaged(self) -> Candidates:
        """The two orders of a pair always agree, so together they gain the mean of their scores."""
        given = np.flatnonzero((self.sources >= 0) | (self.scores != 0))
        pairs = self.relation.rows[given]
        pairs[:, 1:].sort()
        shares = np.ones(len(self.scores))
        shares[given] = mean_shares(group_rows(pairs)[0], self.sources[given], self.scores[given])
        return replace(self, scores=self.scores * shares, shares=shares)


def mean_shares(group: Ints, sources: Ints, scores: Floats) -> Floats:
    """Each row's share in the mean of its group's given scores or, if it has none, its priors."""
    scored = sources >= 0
    counted = np.where(np.bincount(group, scored)[group] > 0, scored, scores != 0)
    return counted / np.maximum(np.bincount(group, counted)[group], 1)


class Prior(NamedTuple):
    rows: Ints
    score: float
    rule: Definition


class Pool:
    """Gathers a predicate's candidates from the facts, the scores and `:=` rules."""

    def __init__(self, true: Ints, scored: GivenAtoms | None, denied: Ints | None) -> None:
        self.true, self.denied = true, denied
        self.priors: list[Prior] = []
        self._scored = scored
        self._unscored: list[Ints] = []
        self.candidates = self._merged()

    def add(self, rows: Ints) -> None:
        self._unscored.append(rows)
        self.candidates = self._merged()

    def add_facts(self, rows: Ints) -> None:
        self.true = distinct([self.true, rows])
        self.candidates = self._merged()

    def add_prior(self, prior: Prior) -> None:
        self.priors.append(prior)
        self.candidates = self._merged()

    def _merged(self) -> Candidates:
        """Each atom once: the true ones, the scored ones, those with a prior, then the rest."""
        true, scored, fixed = self.true, self._scored, len(self.true)
        if scored and not (fixed or self.priors or self._unscored) and self.denied is None:
            assert scored.scores is not None
            relation, count = Relation.true(scored.rows), len(scored.rows)
            if not relation.has_repeats():  # the usual case
                sources = np.arange(count, dtype=np.int32)
                return Candidates(relation, scored.scores, sources, scored, 0, count)

        parts = [true, scored.rows if scored else true[:0], *(prior.rows for prior in self.priors)]
        rows = np.concatenate([*parts, *self._unscored])
        group, firsts = group_rows(rows)
        _, of_scored, *of_priors, _ = np.split(group, np.cumsum([len(part) for part in parts]))
        scores, sources = np.zeros(len(firsts)), filled(len(firsts), -1)
        for atoms, prior in reversed(list(zip(of_priors, self.priors, strict=True))):
            scores[atoms] = prior.score
        scores[:fixed] = 0
        if scored:
            scores[of_scored], sources[of_scored] = scored.scores, np.arange(len(of_scored))
        if len(firsts) < len(rows):
            rows = rows.take(firsts, 0)
        if self.denied is not None:
            kept = Relation.true(self.denied).codes_of(rows) == FALSE
            kept[:fixed] = True
            rows, scores, sources = rows[kept], scores[kept], sources[kept]
        return Candidates(Relation.true(rows), scores, sources, scored, fixed, len(rows))
