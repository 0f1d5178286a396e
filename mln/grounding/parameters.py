"""Which learnable weight each row carries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jointie.mln.grounding.relation import group_rows, ints
from jointie.mln.grounding.rules import Block
from jointie.mln.language.syntax import Program, Variable, marked_variables
from jointie.solvers.arrays import Ints


class Parameter(NamedTuple):
    """A weight that learning may change."""

    rule: int
    constants: tuple[tuple[str, str], ...] = ()  # the name and value of each `+` variable


def parameters_of(
    program: Program, blocks: Sequence[Block], texts: Sequence[str]
) -> tuple[Ints, list[Parameter]]:
    """Each row's parameter, or -1, and the parameters. ``texts`` spells the constants."""
    marked = {
        number: marked_variables(rule.formula)
        for number, rule in enumerate(program.rules)
        if not (rule.hard or rule.frozen or isinstance(rule.weight, Variable))
    }
    plain = [Parameter(number) for number, names in marked.items() if not names]
    numbers = {parameter: number for number, parameter in enumerate(plain)}

    by_block = [ints()]
    for block in blocks:
        # The rules of a block are alike, so they mark the same variables.
        names = next((marked[rule] for rule in np.unique(block.rules) if rule in marked), ())
        columns = [1 + block.variables.index(name) for name in names]
        bindings = block.bindings.take(block.rows.bindings, 0).take(columns, 1)
        keys = np.column_stack((block.rules, bindings))
        group, firsts = group_rows(keys)
        of_group = []
        for rule, *ids in keys[firsts].tolist():
            parameter = Parameter(rule, tuple(zip(names, (texts[n] for n in ids), strict=True)))
            of_group.append(numbers.setdefault(parameter, len(numbers)) if rule in marked else -1)
        by_block.append(np.array(of_group, np.int32)[group])
    return np.concatenate(by_block), list(numbers)
