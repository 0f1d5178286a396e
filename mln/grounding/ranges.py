"""Variables do not range over a `!` key that has no candidate, such as a pair that nobody scored.

Such a key has a label, which is unknown. To read all its atoms as false would constrain the rest.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jointie.mln.grounding.bindings import JoinPlan, LookUp
from jointie.mln.grounding.formulas import CountRange, Differ, Literal, Node, Reaches
from jointie.mln.grounding.kernels import FALSE, NOTHING
from jointie.mln.grounding.relation import ints
from jointie.mln.grounding.world import World, domain_of
from jointie.mln.language.syntax import Atom, Constant, Offset, Program, Term, free_variables
from jointie.solvers.arrays import Ints


@dataclass(frozen=True)
class KeyFilter:
    """Keeps a binding if the key has a candidate, or if an offset in it is past either end."""

    key: LookUp
    offsets: Sequence[LookUp]  # in their types

    def __call__(self, world: World, table: Ints) -> Ints:
        if world.as_tuffy or not len(table):
            return table
        kept = self.key(world, table)[:, -1] != FALSE
        for offset in self.offsets:
            kept |= offset(world, table)[:, -1] == FALSE
        skipped = len(table) - int(np.count_nonzero(kept))
        world.skipped_bindings += skipped
        return table[kept] if skipped else table


def keep_to_keys(plan: JoinPlan, node: Node, program: Program) -> None:
    """Filter by each key in the node whose variables the plan has bound by now."""
    ensured = (atom for literal in plan.ensured if literal.positive for atom in _atoms(literal))
    plan.keys.update(_key(program, atom) for atom in ensured if _has_key(program, atom))
    for atom in _atoms(node):
        if not _has_key(program, atom) or (key := _key(program, atom)) in plan.keys:
            continue
        name, terms = key
        if all(variable in plan.columns for _, term in terms for variable in free_variables(term)):
            plan.keys.add(key)
            plan.filtered.add(name)
            plan.add(_filter(plan, program, name, dict(terms)))


def _filter(plan: JoinPlan, program: Program, name: str, terms: dict[int, Term]) -> KeyFilter:
    places = {
        column: ~plan.constants[term.text] if isinstance(term, Constant) else plan.column(term)
        for column, term in terms.items()
    }
    types = program.predicates[name].types
    offsets = [
        LookUp(domain_of(types[column - 1]), (0, 1), ints(0, places[column]), NOTHING)
        for column, term in terms.items()
        if isinstance(term, Offset)
    ]
    return KeyFilter(LookUp(name, (0, *places), ints(0, *places.values()), NOTHING), offsets)


def _has_key(program: Program, atom: Atom) -> bool:
    predicate = program.predicates.get(atom.predicate)
    return bool(predicate and predicate.labels and not (predicate.closed or predicate.optional))


def _key(program: Program, atom: Atom) -> tuple[str, tuple[tuple[int, Term], ...]]:
    """The predicate, and the key's terms with their columns in its relation."""
    columns = program.predicates[atom.predicate].key_columns
    return atom.predicate, tuple((at + 1, atom.terms[at]) for at in columns)


def _atoms(node: Node) -> Iterator[Atom]:
    match node:
        case Literal(base):
            if isinstance(base, Atom):
                yield base
            return
        case CountRange(_, body):
            parts: Sequence[Node] = (body,)
        case Reaches(addends):
            parts = [addend.body for addend in addends]
        case Differ(left, right):
            parts = (left, right)
        case _:
            parts = node.parts
    for part in parts:
        yield from _atoms(part)
