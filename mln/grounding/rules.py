"""A rule, compiled once into a plan and gates, then run on any batch."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jointie.mln.constants import Constants
from jointie.mln.grounding.bindings import JoinPlan
from jointie.mln.grounding.families import MEMBER, Family
from jointie.mln.grounding.formulas import (
    Differ,
    Every,
    Literal,
    Node,
    Normaliser,
    Some,
    clauses,
    negate,
    operands,
    ways,
)
from jointie.mln.grounding.gates import Compiler
from jointie.mln.grounding.kernels import FALSE, TRUE
from jointie.mln.grounding.ranges import keep_to_keys
from jointie.mln.grounding.relation import Relation, Rows, filled, ints
from jointie.mln.grounding.world import World
from jointie.mln.language.syntax import Atom, Program, Variable, free_variables
from jointie.solvers.arrays import Floats, Ints


@dataclass(eq=False)
class Block:
    """Rows of one rule, or of one family, with the bindings that they came from."""

    rows: Rows
    rules: Ints  # per row
    bindings: Ints  # per binding: the instance, then each variable's constant
    variables: tuple[str, ...]
    weights: Floats | None = None  # per row, if a weight table gives them
    key: str | None = None  # the predicate, if the rows are its keys
    wording: Callable[[list[str]], str] | None = None  # of a structure's rows, from their nodes
    refuted: bool = False  # the facts alone break these rows


def in_answer(predicate: str) -> str:
    """The name of the relation that holds the predicate's true atoms while an answer is checked."""
    return f"true {predicate}"


class CompiledRule:
    def __init__(
        self,
        program: Program,
        family: Family,
        constants: Constants,
        uncertain: frozenset[str],
        *,
        violated_only: bool = False,
    ) -> None:
        """``violated_only`` lists only bindings that the atoms `in_answer` may violate."""
        self.family = family
        self.rule = rule = program.rules[family.members[0]]
        normalise = Normaliser(program)
        node = normalise(family.formula)
        self.variables = free_variables(family.formula)
        self._program, self._node, self._uncertain = program, node, uncertain

        # Evidence decides every other grounding. Those that break a hard rule are wanted too.
        found = ways(negate(node) if rule.hard else Every((negate(node), node)), uncertain)
        if violated_only and not isinstance(rule.weight, Variable):  # a table has both signs
            found = [tuple(map(self._in_answer, way)) for way in ways(self._costly, ())]
        sources: dict[Atom, Hashable] = {}
        self.table = None
        if family.table:
            rows = [[constants[text] for text in texts] for texts in family.constants]
            self.table = Relation.true(np.column_stack((rows, family.members)).astype(np.int32))
            sources[family.table] = self
        self.plan = plan = JoinPlan(constants, normalise.types, sources, program.facts)
        plan.bind(found, self.variables)

        for part in operands(Some, node):  # the sooner satisfied bindings go, the better
            if isinstance(part, Literal):
                plan.read(part, drop=TRUE)
        keep_to_keys(plan, node, program)
        compiler = Compiler(program, uncertain)
        parts = clauses(node) if rule.hard else [self._unguarded(node)]
        self.gates = [compiler.gate(plan, part) for part in parts]
        self.needs_helpers = compiler.needs_helpers
        self._kept = ints(0, *(plan.columns[name] for name in self.variables))

    def _unguarded(self, node: Node) -> Node:
        """The node less the disjuncts that evidence decides, which the plan has left false.

        So `Fact => A ^ B` is one row, and needs no helper for the conjunction.
        """
        parts = operands(Some, node)
        left = [
            part
            for part in parts
            if not isinstance(part, Literal)
            or getattr(part.base, "predicate", "") in self._uncertain
        ]
        return left[0] if len(left) == 1 and isinstance(left[0], Every | Differ) else node

    @cached_property
    def violated_only(self) -> CompiledRule:
        known = self.plan.constants
        return CompiledRule(self._program, self.family, known, self._uncertain, violated_only=True)

    @cached_property
    def triggers(self) -> list[list[str]]:
        """For each way to violate it, the predicates of the atoms that must be true."""
        if isinstance(self.rule.weight, Variable):  # a table has both signs
            return [[]]
        return [
            [it.base.predicate for it in way if it.positive and isinstance(it.base, Atom)]
            for way in ways(self._costly, ())
        ]

    @property
    def _costly(self) -> Node:
        weight = self.rule.weight
        return self._node if not isinstance(weight, Variable) and weight < 0 else negate(self._node)

    def _in_answer(self, literal: Literal) -> Literal:
        atom = literal.base
        if isinstance(atom, Atom) and atom.predicate in self._uncertain:
            return Literal(replace(atom, predicate=in_answer(atom.predicate)), literal.positive)
        return literal

    def blocks(self, world: World, broken: list[Block]) -> Iterator[tuple[Block, float]]:
        """Each with the share of the rule that is done. Groundings of a hard rule that evidence
        alone breaks go to ``broken``, as blocks whose rows have no literals."""
        if self.table is not None:
            world[self] = self.table
        for table, done in self.plan.chunks(world, world.start):
            if not len(table) and done == 1:
                continue
            bindings = table.take(self._kept, 1)
            made = [gate(world, table) for gate in self.gates]
            parts = [part.rows for part in made]
            if self.rule.hard and any(part.broken for part in made):
                lost = np.any([part.verdicts == FALSE for part in made], axis=0)
                broken.append(
                    self._block(world, Rows.without_literals(lost.nonzero()[0]), bindings)
                )
                parts = [rows.where(~lost[rows.bindings]) for rows in parts]
            for rows in parts:
                yield self._block(world, rows, bindings), done

    def _block(self, world: World, rows: Rows, bindings: Ints) -> Block:
        weights = None
        if isinstance(self.rule.weight, Variable):
            column = 1 + self.variables.index(self.rule.weight.name)
            weights = world.constants.numbers[bindings[rows.bindings, column]]
        if self.table is None:
            rules = filled(len(rows.shapes), self.family.members[0])
        else:
            rules = bindings[rows.bindings, 1 + self.variables.index(MEMBER)]
        return Block(rows, rules, bindings, self.variables, weights)
