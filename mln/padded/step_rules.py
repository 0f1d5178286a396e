"""Rules that are the same at every position of a sequence, restated for one step.

A step leads from one position to the next, and there is one before the first and one after the
last. Steps are of one *kind* if they have the same facts on either side. A kind is ground on the
two positions `BEFORE` and `AFTER`, whatever the lengths of the sequences.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from jointie.mln.inference.prepared import FALSE, TRUE
from jointie.mln.instance import Instance
from jointie.mln.language.syntax import (
    And,
    Atom,
    Constant,
    Count,
    Exists,
    Offset,
    Predicate,
    Program,
    Rule,
    Term,
    Variable,
    atoms_in,
    is_numeric,
    map_children,
)
from jointie.mln.padded.cells import Cells
from jointie.solvers.arrays import Bools, Ints

BEFORE, AFTER = 0, 1
OUTSIDE = -1  # in place of a position's facts, past either end
MOST_FACTS = 30  # cells of one position, whose truths are the bits of one number

Anchor = Literal["before", "after", "first"]
"""The side of a step that a rule's position variable stands on. A rule without one holds once,
in the first step."""


class NoChain(Exception):
    """A rule is not the same at every position, or reaches further than a neighbour."""


def is_chain(program: Program) -> bool:
    """Whether the rules allow a scan, as far as that can be told without the instances."""
    tag = _tag_of(program)
    return tag is not None and StepRules.of(program, (), tag) is not None


def _tag_of(program: Program) -> Predicate | None:
    if len(program.open_predicates) != 1:
        return None
    tag = program.predicates[program.open_predicates[0]]
    is_tag = tag.labels and not tag.optional and tag.labels == tuple(range(1, len(tag.types)))
    return tag if is_tag else None


def tag_predicate(cells: Cells) -> Predicate | None:
    """The only open predicate, if it gives each position one label and any facts are of positions.

    Other types must have the same constants in every instance.
    """
    program, layout = cells.program, cells.layout
    if (tag := _tag_of(program)) is None or tag.name not in layout.spans or cells.has_open_facts:
        return None
    position, *labels = tag.types
    whole = {kind for kind in labels if cells.dense and layout.axes[kind].mask is None}
    fixed = (whole | program.domains.keys()) - {position}
    own = layout.predicates.values()
    if not all(it.types[0] == position and fixed.issuperset(it.types[1:]) for it in own):
        return None
    facts = sum(math.prod(shape[1:]) for name, shape in layout.shapes.items() if name != tag.name)
    is_counted = not (layout.axes[position].names or is_numeric(position))
    return tag if is_counted and facts <= MOST_FACTS and all(layout.shapes[tag.name]) else None


class Positions:
    """The length of each sequence, and the kind of each of its steps."""

    def __init__(self, cells: Cells, tag: Predicate) -> None:
        layout = cells.layout
        self.cells, self.tag, self.first = cells, tag, layout.spans[tag.name].start
        self.facts = [name for name in layout.spans if name != tag.name]
        self.labels = math.prod(layout.shapes[tag.name][1:])
        states = self.states(tag.name)
        is_there = (states[..., 0] if cells.dense else states.max(axis=2)) != FALSE
        self.lengths = is_there.sum(axis=1)
        codes = np.full((cells.count, is_there.shape[1] + 2), OUTSIDE)
        codes[:, 1:-1] = np.where(is_there, self._fact_bits(), OUTSIDE)
        self.kinds = _kind(codes[:, :-1], codes[:, 1:])  # 0 past the end

    @cached_property
    def distinct_kinds(self) -> set[int]:
        if not self.facts:
            return {_kind(OUTSIDE, 0), _kind(0, 0), _kind(0, OUTSIDE)}
        return set(np.unique(self.kinds).tolist()) - {_kind(OUTSIDE, OUTSIDE)}

    def states(self, name: str) -> np.ndarray:
        """Of a predicate's atoms, by instance, position and the rest."""
        own = self.cells.layout.view(self.cells.states, name)
        return own.reshape(*own.shape[:2], -1)

    def instance(self, kind: int) -> Instance:
        """Two positions with every label, and with the facts of this kind of step."""
        layout = self.cells.layout
        facts = dict[str, Any](self.cells.shared)
        bits = np.maximum(sides_of(kind), 0)[:, None] >> np.arange(MOST_FACTS) & 1
        for name in self.facts:
            shape = layout.shapes[name][1:]
            own, bits = np.split(bits, [math.prod(shape)], axis=1)
            facts[name] = layout.rows(name, own.reshape(2, *shape))
        atoms = layout.rows(self.tag.name, np.ones((2, *layout.shapes[self.tag.name][1:]), bool))
        return Instance({self.tag.name: [(*atom, 0.0) for atom in atoms]}, facts)

    def _fact_bits(self) -> Ints | int:
        if not self.facts:
            return 0
        true = np.concatenate([self.states(name) == TRUE for name in self.facts], axis=2)
        return true @ (1 << np.arange(true.shape[2]))


def _kind(before: Any, after: Any) -> Any:
    return (before + 1) << (MOST_FACTS + 1) | (after + 1)


def sides_of(kind: int) -> tuple[int, int]:
    """The facts before and after a step."""
    before, after = divmod(kind, 1 << (MOST_FACTS + 1))
    return before - 1, after - 1


@dataclass(frozen=True)
class StepRules:
    """A program with `BEFORE` and `AFTER` in place of its position variables, and with no key."""

    program: Program
    anchors: np.ndarray  # by rule

    @classmethod
    def of(cls, program: Program, shared: Iterable[str], tag: Predicate) -> StepRules | None:
        """``shared`` are the predicates of facts that all the instances have."""
        position = tag.types[0]
        placed = {name for name, it in program.predicates.items() if position in it.types}
        derived = [atoms_in(And((rule.head, *rule.body))) for rule in program.derivations]
        given = {*program.facts, *shared, *(atom.predicate for it in derived for atom in it)}
        if given & placed or any(position in program.predicates[it].types[1:] for it in placed):
            return None
        try:
            found = [_on_one_step(rule, placed) for rule in program.rules]
        except NoChain:
            return None
        predicates = program.predicates | {tag.name: Predicate(tag.name, tag.types)}
        rules, anchors = tuple(rule for rule, _ in found), np.array([it for _, it in found], str)
        return cls(replace(program, predicates=predicates, rules=rules), anchors)

    def applying(self, kind: int) -> Bools:
        """By rule, whether this kind of step has its groundings."""
        before, after = (side != OUTSIDE for side in sides_of(kind))
        wanted = {"before": before, "after": after, "first": not before}
        return np.isin(self.anchors, [anchor for anchor in wanted if wanted[anchor]])


def _on_one_step(rule: Rule, placed: set[str]) -> tuple[Rule, Anchor]:
    """``placed`` are the predicates whose first column is a position."""
    atoms = (atom for atom in atoms_in(rule.formula) if atom.predicate in placed)
    positions = [_position(atom.terms[0]) for atom in atoms]
    names, offsets = {name for name, _ in positions}, {offset for _, offset in positions}
    if len(names) > 1 or not (offsets <= {-1, 0} or offsets <= {0, 1}):
        raise NoChain
    variable = min(names, default="")
    anchor: Anchor = "first" if not variable else "before" if 1 in offsets else "after"
    side = BEFORE if anchor == "before" else AFTER

    def moved(node: Any) -> Any:
        match node:
            case Atom(name, (position, *rest)) if name in placed:
                return Atom(name, (Constant(str(side + _position(position)[1])), *map(moved, rest)))
            case Variable(name) if name == variable:
                raise NoChain
            case Variable() | Constant():
                return node
            case Exists(bound) | Count(bound) if variable in bound:
                raise NoChain
        return map_children(node, moved)

    return replace(rule, formula=moved(rule.formula)), anchor


def _position(term: Term) -> tuple[str, int]:
    """A variable and an offset. The first position, which every sequence has, has no variable."""
    match term:
        case Variable(name):
            return name, 0
        case Offset(Variable(name), by):
            return name, by
        case Constant("0"):
            return "", 0
    raise NoChain
