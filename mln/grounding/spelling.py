"""From rows of ids back to constants, spelt as each instance spells them."""

from __future__ import annotations

from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jointie.mln.constants import text_of
from jointie.mln.grounding.candidates import Candidates
from jointie.mln.grounding.given import ROW, ArrayRows
from jointie.mln.grounding.grounder import Grounder
from jointie.mln.grounding.relation import group_rows
from jointie.mln.instance import Instance
from jointie.solvers.arrays import Ints


def spelt(
    grounder: Grounder, atoms: Candidates, which: NDArray[np.integer]
) -> list[tuple[Any, ...]]:
    """The constants of some of a predicate's atoms."""
    rows, sources = atoms.relation.rows, atoms.sources[which]
    arity = rows.shape[1] - 1
    unscored = (sources < 0).nonzero()[0]
    if atoms.scored and len(unscored) < len(sources):
        listed = atoms.scored.spelt(np.maximum(sources, 0))
    else:
        listed = [()] * len(sources)
    if len(unscored):
        own = rows[which[unscored]]
        uses = np.column_stack((own[:, 0].repeat(arity), own[:, 1:].ravel()))
        group, firsts = group_rows(uses)  # each constant of an instance is looked up once
        names = map(spelt_constants(grounder, uses[firsts]).__getitem__, group.tolist())
        for at, row in zip(unscored.tolist(), zip(*[names] * arity, strict=True), strict=False):
            listed[at] = row
    return listed


def spelt_constants(grounder: Grounder, uses: Ints) -> list[Any]:
    """From rows of an instance and a constant."""
    constants, numbers = grounder.world.constants, grounder.numbers
    texts, has_numbers = constants.texts, len(constants) > len(constants.texts)
    for instance in set(uses[:, 0].tolist()) - numbers.keys():
        numbers[instance] = _numbers(grounder.instances[instance]) if has_numbers else {}
    return [numbers[instance].get(texts[n], texts[n]) for instance, n in uses.tolist()]


def _numbers(instance: Instance) -> dict[str, Any]:
    """The constants that the instance gives as numbers, by their text."""
    rows: list[Any] = []
    for scored in instance.scores.values():
        rows += scored.axes if isinstance(scored, ArrayRows) else (row[:-1] for row in scored)
    rows += [
        row if isinstance(row, ROW) else [row] for rows in instance.facts.values() for row in rows
    ]
    cells = dict.fromkeys(chain.from_iterable(rows))
    return {text_of(cell): cell for cell in cells if not isinstance(cell, str)}
