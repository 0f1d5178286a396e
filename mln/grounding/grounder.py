"""Grounds a program on one batch, rule by rule."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from jointie.mln.errors import Place, others, placed
from jointie.mln.grounding.bindings import check_size
from jointie.mln.grounding.compiled import compiled
from jointie.mln.grounding.helpers import Falsehoods
from jointie.mln.grounding.keys import key_blocks, key_text
from jointie.mln.grounding.populate import populate
from jointie.mln.grounding.relation import Rows, filled, ints
from jointie.mln.grounding.rules import Block, CompiledRule
from jointie.mln.grounding.world import blaming
from jointie.mln.instance import Evidence, Instance
from jointie.mln.language.printer import rule_text
from jointie.mln.language.syntax import Program, Rule
from jointie.mln.language.tokens import spell
from jointie.mln.notes import Note
from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.solver import Clock

if TYPE_CHECKING:
    from jointie.mln.grounding.structures import GroundStructure

HELPER = -2  # in place of a rule's or a predicate's number
STRUCTURE = -3  # in place of a rule's number, for the first structure; the others count down


class Cut(NamedTuple):
    """What a deferred constraint found in an answer, besides the rows that it added."""

    unlisted: Floats | float = 0.0  # by instance: the cost of violated groundings without a row
    is_last: bool = True  # another call would add no row


class Deferred(Protocol):
    """A constraint with too many rows to list, which adds those that an answer violates."""

    @property
    def text(self) -> str:
        """The constraint in the user's words."""

    def cut(self, values: Bools, clock: Clock) -> Cut:
        """Add violated rows to the grounder. A cost that it cannot work out in time is inf."""


class Grounder:
    """Starts with the atoms and their keys; `add` then takes each of `rules`."""

    def __init__(
        self,
        program: Program,
        instances: Sequence[Instance],
        evidence: Evidence | None,
        limit: int,
        learning: bool,
    ) -> None:
        self.program, self.instances, self.evidence = program, instances, evidence
        self.learning = learning
        self.world, self.candidates = populate(program, instances, evidence, limit)
        self.atom_count = self.size = self.world.variables
        self.uncertain = frozenset(self.candidates)
        self.rules = compiled(program).rules(self.uncertain, learning)
        self.blocks: list[Block] = []  # it only grows, so a row keeps its number
        self.deferred: list[Deferred] = []
        self.numbers: dict[int, dict[str, Any]] = {}  # by instance, once `spelling` has read them
        self.structures: list[GroundStructure] = []
        self.warnings: dict[int, list[str]] = defaultdict(list)
        self.unlike_tuffy: set[int] = set()  # the rules that Tuffy would ground in another way
        self._falsehoods: dict[int, int] = {}  # by instance, a literal that is always false
        if program.warnings:
            for instance in range(len(instances)):
                self.warnings[instance] += program.warnings
        for instance, note in self.world.warnings:
            self.warnings[instance].append(note)
        for name, predicate in program.predicates.items():
            if predicate.labels:
                block, broken = key_blocks(self.world, predicate, self.candidates.get(name))
                self.blocks.append(block)
                self.refute(broken)

    @property
    def revision(self) -> int:
        """It rises whenever rows or warnings are added."""
        return len(self.blocks) + sum(map(len, self.warnings.values()))

    def add(self, rule: CompiledRule) -> None:
        """Adds nothing if it raises `TooLarge` or `OutOfTime`."""
        world, blocks, broken, size = self.world, list[Block](), list[Block](), 0
        helpers, room = len(world.helpers), world.limit - self.size
        skipped = world.skipped_bindings
        with blaming(rule.rule, world.limit):
            for block, done in rule.blocks(world, broken):
                blocks.append(block)
                size += len(block.rows.literals)
                while helpers < len(world.helpers):
                    size += world.helpers[helpers].size
                    helpers += 1
                check_size(size, done, room)
                world.check_budget(size, done)
        self.blocks += blocks
        self.size += size
        if self.refute(broken) or world.skipped_bindings > skipped:
            self.unlike_tuffy.update(rule.family.members)

    def refute(self, broken: Sequence[Block]) -> int:
        """Adds the groundings that the facts alone break, and gives their number.

        Each becomes a row that can never hold. Tuffy leaves them out, and so does its command here.
        """
        if self.world.as_tuffy:
            self.warn(broken)
            return 0
        for block in broken:
            shapes = block.rows.shapes.copy()
            shapes[:, 1:] = 1  # one literal, which must be true
            literals = self.falsehoods(block.bindings[block.rows.bindings, 0])
            self.blocks.append(replace(block, rows=Rows(shapes, literals), refuted=True))
        return sum(len(block.rules) for block in broken)

    def falsehoods(self, instances: Ints | None = None) -> Ints:
        """For each of these instances, or of all, a literal of its own that is always false."""
        world = self.world
        wanted = (world.start[:, 0] if instances is None else instances).tolist()
        if new := sorted({*wanted} - self._falsehoods.keys()):
            helpers = Falsehoods(world.variables, ints(), filled(len(new), 0), np.array(new))
            self._falsehoods.update(zip(new, world.add_helpers(helpers).tolist(), strict=True))
        return np.array([self._falsehoods[instance] for instance in wanted], np.int32)

    def warn(self, broken: Sequence[Block]) -> None:
        """Once for each rule and instance."""
        firsts: dict[tuple[int, int], tuple[Block, int]] = {}
        counts = Counter[tuple[int, int]]()
        for block in broken:
            owners = block.bindings[block.rows.bindings, 0].tolist()
            for row, key in enumerate(zip(owners, block.rules.tolist(), strict=True)):
                firsts.setdefault(key, (block, row))
                counts[key] += 1
        for key, first in firsts.items():
            place, what = self._described(*first)
            text = f"the evidence alone breaks {what}{others(counts[key])}; left out"
            self.warnings[key[0]].append(Note(f"broken at {place}", place, text))

    def describe(self, block: Block, row: int) -> str:
        return placed(*self._described(block, row))

    def _described(self, block: Block, row: int) -> tuple[Place | None, str]:
        binding = block.bindings[block.rows.shapes[row, 0]].tolist()
        if block.key is not None:
            predicate = self.program.predicates[block.key]
            key = [self.world.constants.texts[number] for number in binding[1:]]
            how_many = "at most one" if predicate.optional else "exactly one"
            return predicate.place, f"{how_many} {key_text(predicate, key)}"
        if block.wording is not None:
            structure = self.program.structures[STRUCTURE - block.rules[row]]
            names = [spell(self.world.constants.texts[n]) for n in dict.fromkeys(binding[1:])]
            return structure.place, f"{structure.text}: {block.wording(names)}"
        if block.rules[row] == HELPER:
            return None, "the definition of a subformula"
        rule = self.program.rules[block.rules[row]]
        return rule.place, self._grounding(rule, block.variables, binding)

    def _grounding(self, rule: Rule, variables: Sequence[str], binding: list[int]) -> str:
        values = [
            f"{name} = {spell(self.world.constants.texts[number])}"
            for name, number in zip(variables, binding[1:], strict=True)
            if not name.startswith("#")
        ]
        return (rule.text or rule_text(rule)) + (f" with {', '.join(values)}" if values else "")

    def variable_instances(self) -> Ints:
        instance = filled(self.world.variables, 0)
        for atoms in self.candidates.values():
            instance[atoms.variables] = atoms.relation.rows[atoms.own, 0]
        for helpers in self.world.helpers:
            instance[helpers.variables] = helpers.instances(instance)
        return instance

    def helper_blocks(self) -> list[Block]:
        """Hard rows that give each helper variable its value."""
        return [
            Block(rows, filled(len(rows.shapes), HELPER), ints(0).reshape(1, 1), ())
            for helpers in self.world.helpers
            for rows in helpers.rows()
        ]
