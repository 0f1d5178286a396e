"""`!` and `?` in a declaration: each key has exactly one label, or at most one."""

from __future__ import annotations

import numpy as np

from jointie.mln.grounding import kernels
from jointie.mln.grounding.candidates import Candidates
from jointie.mln.grounding.gates import count_groups
from jointie.mln.grounding.kernels import FALSE
from jointie.mln.grounding.relation import Rows, filled, ints
from jointie.mln.grounding.rules import Block
from jointie.mln.grounding.world import World
from jointie.mln.language.inverses import keeps_keys
from jointie.mln.language.syntax import Predicate
from jointie.mln.language.tokens import spell
from jointie.solvers.arrays import Ints

KEY = -1  # in place of a rule's number


def key_blocks(
    world: World, predicate: Predicate, atoms: Candidates | None
) -> tuple[Block, list[Block]]:
    """The keys' rows, and rows without literals for the keys that the facts alone break."""
    relation = world[predicate.name]
    columns = ints(0, *(column + 1 for column in predicate.key_columns))
    group, firsts = kernels.groups(relation.rows, columns)
    codes = relation.codes
    if atoms and atoms.listed < len(codes) and keeps_keys(world.program, predicate):
        # A key that nobody scored only mirrors another, and may lack the labels without an inverse.
        firsts = firsts[firsts < atoms.listed]
        group, codes = group[group < len(firsts)], codes[group < len(firsts)]
    keys = relation.rows.take(firsts, 0).take(columns, 1)
    least = 0 if predicate.optional else 1
    verdicts, rows, broken = count_groups(len(keys), group, codes, least, 1)

    def block(rows: Rows, keys: Ints) -> Block:
        return Block(rows, filled(len(rows.shapes), KEY), keys, (), key=predicate.name)

    if not broken:
        return block(rows, keys), []
    lost = keys[verdicts == FALSE]
    if relation.shared:
        lost = world.everywhere(lost[:, 1:])
    return block(rows, keys), [block(Rows.without_literals(np.arange(len(lost))), lost)]


def key_text(predicate: Predicate, key: list[str]) -> str:
    """Such as ``Span("a", label!)``."""
    texts = iter(key)
    terms = [
        kind + predicate.mark if column in predicate.labels else spell(next(texts))
        for column, kind in enumerate(predicate.types)
    ]
    return f"{predicate.name}({', '.join(terms)})"
