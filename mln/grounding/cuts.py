"""Rules that are ground only where an answer violates them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Set
from typing import NamedTuple

import numpy as np

from jointie.mln.errors import InputError, setting
from jointie.mln.grounding.bindings import FAMILY
from jointie.mln.grounding.grounder import Cut, Grounder
from jointie.mln.grounding.kernels import FALSE
from jointie.mln.grounding.relation import Relation, filled
from jointie.mln.grounding.rules import Block, CompiledRule, in_answer
from jointie.mln.grounding.world import (
    Budget,
    OutOfTime,
    Overflow,
    TooLarge,
    blaming,
    constraints_of,
)
from jointie.mln.notes import Note
from jointie.solvers.arrays import Bools, Floats, Ints, totals
from jointie.solvers.problem import Problem
from jointie.solvers.solver import Clock

WASTEFUL = 1_000_000  # literals in one rule, and
WASTEFUL_PER_ATOM = 20  # literals for each atom of the network
DENSE = 3  # how many times as large a rule may be if each check must read all its groundings
MANY_ATOMS = 1_000  # of one predicate in one instance, and
RARE = 0.05  # the share of them that may score as true, for grounding from the true atoms to pay
ROUND = 2_000_000  # literals that one rule adds in one round


def add_rules(grounder: Grounder, clock: Clock, lazy: bool) -> None:
    """With ``lazy``, a rule may wait until an answer violates it."""
    rare = _rarely_true(grounder) if lazy else set()
    rules = grounder.rules if rare else ()
    waiting = [it for it in rules if _needs_true(it, rare) and not it.needs_helpers]
    # Rules that grow no faster than the data are quicker ground at once than in rounds.
    if not any(_joins_freely(rule, rare) for rule in waiting):
        waiting = []
    for rule in grounder.rules:
        if rule in waiting:
            grounder.deferred.append(LazyRule(grounder, rule))
        else:
            _add_or_defer(grounder, rule, clock, lazy)


def _rarely_true(grounder: Grounder) -> set[str]:
    """The predicates that have many candidates in some instance, nearly all scored as false."""
    rare: set[str] = set()
    if grounder.program.structures:  # their methods need the rows that hang on their arcs
        return rare
    for name, atoms in grounder.candidates.items():
        predicate = grounder.program.predicates[name]
        if len(atoms.scores) >= MANY_ATOMS and (predicate.optional or not predicate.labels):
            instances = atoms.relation.rows[:, 0]
            sizes = np.bincount(instances)
            likely = np.bincount(instances[atoms.scores >= 0], minlength=len(sizes))
            if ((sizes >= MANY_ATOMS) & (likely <= RARE * sizes)).any():
                rare.add(name)
    return rare


def _needs_true(rule: CompiledRule, predicates: Set[str]) -> bool:
    """Whether only true atoms of these predicates can violate it."""
    return all(not predicates.isdisjoint(way) for way in rule.triggers)


def _joins_freely(rule: CompiledRule, predicates: Set[str]) -> bool:
    """Whether it joins atoms of these predicates to each other, with no fact to say which."""
    joined = ([name for name in way if name != FAMILY] for way in rule.triggers)
    return any(len(names) > 1 and predicates >= set(names) for names in joined)


def _add_or_defer(grounder: Grounder, rule: CompiledRule, clock: Clock, lazy: bool) -> None:
    """Ground the rule in full, unless that is wasteful or too slow and there is another way."""
    may_wait = lazy and not rule.needs_helpers and grounder.size <= grounder.world.limit
    most = max(WASTEFUL, WASTEFUL_PER_ATOM * grounder.atom_count) if may_wait else math.inf
    world = grounder.world
    helpers, variables = len(world.helpers), world.variables
    try:
        world.budget = Budget(
            most if _needs_true(rule, grounder.uncertain) else DENSE * most, clock
        )
        grounder.add(rule)
    except (TooLarge, OutOfTime) as error:
        world.helpers[helpers:], world.variables = [], variables
        if may_wait:
            grounder.deferred.append(LazyRule(grounder, rule))
        elif isinstance(error, OutOfTime):
            text = f"grounding `{rule.rule.text}` takes too long; raise {setting('time_limit')}"
            if not lazy:
                raise InputError(text, rule.rule.place) from None
            grounder.deferred.append(Unfinished(f"`{rule.rule.text}`"))
            for instance in range(len(grounder.instances)):
                grounder.warnings[instance].append(Note("slow grounding", None, text))
        else:
            raise
    finally:
        world.budget = Budget()


class Unfinished(NamedTuple):
    """A rule that there was no time to ground, so that no answer is known to keep it."""

    text: str

    def cut(self, values: Bools, clock: Clock) -> Cut:
        return Cut(math.inf)


class LazyRule:
    def __init__(self, grounder: Grounder, rule: CompiledRule) -> None:
        self.grounder, self.rule, self.text = grounder, rule.violated_only, f"`{rule.rule.text}`"
        self._weights = np.array([it.weight if isinstance(it.weight, float | int) else 0.0
                                  for it in grounder.program.rules])  # fmt: skip
        self._added = np.empty((0, 2 + len(rule.variables)), np.int32)  # see `_violated`
        self._has_read_facts = False
        if rule.rule.hard and not grounder.world.as_tuffy:
            grounder.falsehoods()  # `refute` needs them, and a search cannot gain variables

    def cut(self, values: Bools, clock: Clock) -> Cut:
        """It adds rows up to the size of a round, and only counts the cost of the others."""
        blocks, keys, broken = list[Block](), list[Ints](), list[Block]()
        unlisted, room = np.zeros(len(self.grounder.instances)), ROUND
        with blaming(self.rule.rule, self.grounder.world.limit):
            for block, own_keys, done in self._violated(values, broken):
                lengths = block.rows.lengths
                fits = lengths.cumsum() - lengths < room
                if fits.any():
                    blocks.append(_only(block, fits))
                    keys.append(own_keys[fits])
                    room -= int(lengths[fits].sum())
                costs = np.abs(self._weights_of(block)[~fits])
                unlisted += totals(block.bindings[~fits, 0], costs, len(unlisted))
                if (unlisted == math.inf).all() or (done < 1 - 1e-9 and clock.expired):
                    unlisted[:] = math.inf
                    break
            else:
                if not self._has_read_facts:
                    self.grounder.refute(broken)
                self._has_read_facts = True
            self._add(blocks, keys)
        return Cut(unlisted, is_last=not unlisted.any())

    def _violated(self, values: Bools, broken: list[Block]) -> Iterator[tuple[Block, Ints, float]]:
        """The violated rows that the network lacks, with their keys and the share that is done.

        A hard rule may give a binding a row for each of its clauses, so a key names both.
        """
        world, added = self.grounder.world, Relation.true(self._added)
        for name, atoms in self.grounder.candidates.items():
            true = np.flatnonzero(atoms.holding(values))
            world[in_answer(name)] = Relation.true(atoms.relation.rows.take(true, 0))
        for number, (block, done) in enumerate(self.rule.blocks(world, broken)):
            block = _only(block, self._violates(values, block))
            clause = filled(len(block.rules), number % len(self.rule.gates))
            keys = np.column_stack((clause, block.bindings))
            new = added.codes_of(keys) == FALSE
            yield (block, keys, done) if new.all() else (_only(block, new), keys[new], done)

    def _weights_of(self, block: Block) -> Floats:
        return self._weights[block.rules] if block.weights is None else block.weights

    def _violates(self, values: Bools, block: Block) -> Bools:
        rows = constraints_of(len(values), [block.rows])
        return Problem(rows, np.zeros(rows.variables), self._weights_of(block)).violated(values)

    def _add(self, blocks: list[Block], keys: list[Ints]) -> None:
        grounder = self.grounder
        size = grounder.size + sum(len(block.rows.literals) for block in blocks)
        if size > grounder.world.limit:
            raise Overflow(size)
        grounder.blocks += blocks
        grounder.size = size
        self._added = np.concatenate([self._added, *keys])


def _only(block: Block, kept: Bools) -> Block:
    """These rows, each with a binding of its own, so that the other bindings can be freed."""
    rows = block.rows.where(kept)
    bindings = block.bindings.take(rows.bindings, 0)
    rows.shapes[:, 0] = np.arange(len(rows.shapes))
    weights = None if block.weights is None else block.weights[kept]
    return Block(rows, block.rules[kept], bindings, block.variables, weights)
