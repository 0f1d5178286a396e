"""From bindings to solver rows. Every formula is a count of literals, or has helper variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jointie.mln.errors import InputError
from jointie.mln.grounding import kernels
from jointie.mln.grounding.bindings import JoinPlan
from jointie.mln.grounding.formulas import (
    MANY,
    Addend,
    CountRange,
    Differ,
    Every,
    Literal,
    Node,
    Reaches,
    Some,
    operands,
    ways,
)
from jointie.mln.grounding.helpers import Thresholds
from jointie.mln.grounding.kernels import FALSE, TRUE
from jointie.mln.grounding.ranges import keep_to_keys
from jointie.mln.grounding.relation import Rows, ints
from jointie.mln.grounding.sums import Terms, joined, unweighted
from jointie.mln.grounding.world import World
from jointie.mln.language.conditions import evaluate_limit
from jointie.mln.language.syntax import Program, free_variables
from jointie.solvers.arrays import Ints

MAX_TERM = 1e11  # so that no sum that fits in memory overflows 64 bits
_BEYOND = 4e18  # every such sum
_FAR = MANY // 2  # no bound, with room in 32 bits for a base to be added
_NONE = ints()


class Assembled(NamedTuple):
    verdicts: Ints  # per binding: its row, `TRUE` or `FALSE`
    rows: Rows
    broken: int  # how many verdicts are `FALSE`


def assemble(
    table: Ints, escapes: Ints, owners: Ints, codes: Ints, low: int, high: int, bases: Ints = _NONE
) -> Assembled:
    verdicts, *rows, broken = kernels.assemble(table, escapes, owners, codes, low, high, bases)
    return Assembled(verdicts, Rows(*rows), broken)


def count_groups(groups: int, owners: Ints, codes: Ints, low: int, high: int) -> Assembled:
    """For each group, the row that bounds how many of its codes are true."""
    return assemble(np.empty((groups, 0), np.int32), _NONE, owners, codes, low, high)


@dataclass(frozen=True)
class Members:
    """What a gate counts: the codes in one column, after a plan has extended each binding."""

    plan: JoinPlan
    owner: int
    literal: int

    def __call__(self, world: World, table: Ints) -> tuple[Ints, Ints]:
        return self._read(self._extended(world, table))

    def weighed(self, world: World, table: Ints, addend: Addend) -> Terms:
        table = self._extended(world, table)
        owners, codes = self._read(table)
        weights = np.full(len(table), float(addend.factor))
        if addend.term is not None:
            ids = table[:, self.plan.columns[addend.term]]
            values = np.where(codes == FALSE, 0, world.constants.numbers[ids])
            weights *= values
            wrong = (values != np.floor(values)) | (np.abs(weights) > MAX_TERM)
            for number in ids[wrong][:1].tolist():
                found = world.constants.texts[number]
                raise InputError(f"SUM adds whole numbers within ±{MAX_TERM:g}, found '{found}'")
        return Terms(owners, codes, weights.astype(np.int64))

    def _extended(self, world: World, table: Ints) -> Ints:
        if table.shape[1] > self.owner:  # later gates have added columns
            table = table[:, : self.owner].copy()
        return self.plan.all(world, kernels.append(table, np.arange(len(table), dtype=np.int32)))

    def _read(self, table: Ints) -> tuple[Ints, Ints]:
        return table[:, self.owner].copy(), table[:, self.literal >> 1] ^ (self.literal & 1)


@dataclass(frozen=True)
class Gate:
    """True if an escape is, or if from ``low`` to ``high`` members are."""

    escapes: Ints
    members: Sequence[Members]
    low: int
    high: int

    def __call__(self, world: World, table: Ints) -> Assembled:
        owners = codes = _NONE
        if len(self.members) == 1:
            owners, codes = self.members[0](world, table)
        elif self.members:
            found = [members(world, table) for members in self.members]
            owners, codes = map(np.concatenate, zip(*found, strict=True))
        return assemble(table, self.escapes, owners, codes, self.low, self.high)


@dataclass(frozen=True)
class SumGate:
    """True if an escape is, or if the node is."""

    escapes: Ints
    node: Reaches
    members: Sequence[Members]  # by addend
    columns: Mapping[str, int]  # of the limit's variables

    def __call__(self, world: World, table: Ints) -> Assembled:
        node = self.node
        addends = zip(self.members, node.addends, strict=True)
        terms = joined(*(members.weighed(world, table, addend) for members, addend in addends))
        limits = np.zeros(len(table))
        if len(table):
            columns = {name: table[:, column] for name, column in self.columns.items()}
            limits += evaluate_limit(node.limit, columns, world.constants)
        limits = limits.clip(-_BEYOND, _BEYOND)
        nearest = np.rint(limits)  # 0.1 * 30 is 3, whatever its last bit
        limits = np.where(np.abs(limits - nearest) < 1e-9, nearest, limits)
        needs = np.floor(limits) + 1 if node.strict else np.ceil(limits)
        owners, codes, bases = unweighted(world, terms, needs.astype(np.int64))
        low, high = (0, _FAR) if node.positive else (-_FAR, -1)
        return assemble(table, self.escapes, owners, codes, low, high, bases)


@dataclass(frozen=True)
class Define:
    """The step that gives a subformula a column: a code that is true exactly when it is."""

    gate: Gate | SumGate

    def __call__(self, world: World, table: Ints) -> Ints:
        codes, rows, _ = self.gate(world, table)
        enough = at_least(world, rows, rows.low)
        too_many = at_least(world, rows, rows.high + 1)
        owners = np.tile(np.arange(len(enough), dtype=np.int32), 2)
        both, rows, _ = count_groups(len(enough), owners, np.append(enough, too_many ^ 1), 2, 2)
        both[both >= 0] = at_least(world, rows, rows.low)
        codes[codes >= 0] = both
        return kernels.append(table, codes)


def at_least(world: World, rows: Rows, least: Ints) -> Ints:
    """Per row, a code for "at least so many of its literals are true"."""
    lengths = rows.lengths
    codes = np.where(least <= 0, TRUE, FALSE).astype(np.int32)
    undecided = (least > 0) & (least <= lengths)
    single, several = undecided & (lengths == 1), undecided & (lengths > 1)
    codes[single] = rows.literals[np.repeat(single, lengths)]
    if several.any():
        literals = rows.literals[np.repeat(several, lengths)]
        helpers = Thresholds(world.variables, literals, lengths[several], least[several])
        codes[several] = world.add_helpers(helpers)
    return codes


class Compiler:
    """Adds to a plan the steps that a formula's gate needs."""

    def __init__(self, program: Program, uncertain: frozenset[str]) -> None:
        self.program = program
        self.uncertain = uncertain  # the predicates whose atoms may be variables
        self.needs_helpers = False

    def gate(self, plan: JoinPlan, node: Node) -> Gate | SumGate:
        if isinstance(node, Every | Differ):
            parts = node.parts if isinstance(node, Every) else (node.left, node.right)
            literals = [self.literal(plan, part) for part in parts]
            members = [Members(_owned(plan), plan.width, literal) for literal in literals]
            count = len(parts) if isinstance(node, Every) else 1
            return Gate(_NONE, members, count, count)

        parts = operands(Some, node)
        if sums := [part for part in parts if isinstance(part, Reaches)]:
            return self._sum_gate(plan, sums[0], [part for part in parts if part != sums[0]])
        tallies = [part for part in parts if isinstance(part, CountRange)]
        one_sided = [tally for tally in tallies if tally.low == 0 or tally.high == MANY]
        # Several existentials are one. Any other count has the row to itself, with escapes if it
        # has a single bound.
        inline = [tally for tally in tallies if (tally.low, tally.high) == (1, MANY)]
        inline = tallies if len(parts) == 1 else inline or one_sided[:1]
        escapes = [self.literal(plan, part) for part in parts if part not in inline]
        members = [self._members(plan, tally) for tally in inline]
        low, high = (inline[0].low, inline[0].high) if inline else (1, MANY)
        return Gate(ints(*escapes), members, low, high)

    def literal(self, plan: JoinPlan, node: Node) -> int:
        """Twice the column that holds the node's code, plus one if it holds the negation."""
        if isinstance(node, Literal):
            plan.read(node)
            return 2 * plan.columns[node.base] + (0 if node.positive else 1)
        if node not in plan.columns:
            plan.add(Define(self.gate(plan, node)), node)
            self.needs_helpers = True
        return 2 * plan.columns[node]

    def _sum_gate(self, plan: JoinPlan, node: Reaches, others: Sequence[Node]) -> SumGate:
        escapes = ints(*(self.literal(plan, part) for part in others))
        members = [self._members(plan, addend) for addend in node.addends]
        self.needs_helpers |= any(addend.term or abs(addend.factor) > 1 for addend in node.addends)
        columns = {name: plan.columns[name] for name in free_variables(node.limit)}
        return SumGate(escapes, node, members, columns)

    def _members(self, outer: JoinPlan, tally: CountRange | Addend) -> Members:
        plan = _owned(outer)
        plan.bind(ways(tally.body, self.uncertain), tally.variables)
        keep_to_keys(plan, tally.body, self.program)
        parts = operands(Every, tally.body)
        # The joins have already made sure of the parts that evidence decides.
        left = [part for part in parts if not self._ensured(plan, part)] or parts[:1]
        node = left[0] if len(left) == 1 else Every(tuple(left))
        return Members(plan, outer.width, self.literal(plan, node))

    def _ensured(self, plan: JoinPlan, node: Node) -> bool:
        return (
            isinstance(node, Literal)
            and getattr(node.base, "predicate", None) not in self.uncertain
            and node in plan.ensured
        )


def _owned(plan: JoinPlan) -> JoinPlan:
    """A branch whose tables have one more column: the binding that each row came from."""
    branch = plan.branch()
    branch.width += 1
    return branch
