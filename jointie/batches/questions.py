"""The questions of `Rules`, for a batch. What no template answers is ground by itself.

``weights`` are those of a layer, which replace the program's own.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from jointie.batches.batch import BatchAnswer, BatchMarginals
from jointie.batches.packed import Packed
from jointie.mln.engine import Engine
from jointie.mln.inference.prepared import Summing
from jointie.mln.instance import Answer
from jointie.mln.padded.cells import Cells
from jointie.mln.padded.weights import Weights

if TYPE_CHECKING:
    from jointie.mln.inference.explain import Explanation
    from jointie.mln.inference.marginals import Method


def best(engine: Engine, packed: Packed, weights: Weights | None = None) -> BatchAnswer:
    cells = packed.cells
    found = engine.best_of_cells(cells, weights)
    status, warnings = ["optimal"] * cells.count, found.warnings()
    if left := found.left.tolist():
        engine = engine.under(weights)
        answers = engine.each(engine.best, map(cells.instance, left))
        for at, answer in zip(left, answers, strict=True):
            found.totals[at] = _mark(cells, answer, found.atoms[at])
            status[at], warnings[at] = answer.status, answer.warnings

    result = BatchAnswer(packed.results(packed.labels(found.atoms, found.totals > -np.inf)))
    result.status, result.warnings = status, warnings
    result._totals = lambda: packed.result(found.totals + found.constants())
    return result


def k_best(engine: Engine, packed: Packed, k: int) -> BatchAnswer:
    """The second axis is the rank. Past an instance's last answer, it is as if masked."""
    cells = packed.cells
    instances = map(cells.instance, range(cells.count))
    ranked = list(engine.each(partial(engine.k_best, k=k), instances))
    scores, ranks = np.full((cells.count, k), -np.inf), []
    for rank in range(k):
        true = np.zeros(cells.scores.shape, bool)
        for at, answers in enumerate(ranked):
            if rank < len(answers):
                scores[at, rank] = _mark(cells, answers[rank], true[at])
        ranks.append(packed.labels(true, scores[:, rank] > -np.inf))
    arrays = {name: np.stack([each[name] for each in ranks], axis=1) for name in packed.answered}
    result = BatchAnswer(packed.results(arrays))
    result.status = [answers[-1].status for answers in ranked]
    result.warnings = [answers[0].warnings for answers in ranked]
    result._totals = partial(packed.result, scores)
    return result


def marginals(
    engine: Engine, packed: Packed, method: Method, samples: int | None
) -> BatchMarginals:
    cells = packed.cells
    found = engine.sums_of_cells(cells, Summing(method))
    methods, errors, warnings = ["exact"] * cells.count, np.zeros(cells.count), found.warnings()
    left, question = found.left.tolist(), partial(engine.marginals, method=method, samples=samples)
    others = engine.each(question, map(cells.instance, left), summing=True)
    for at, own in zip(left, others, strict=True):
        methods[at], errors[at], warnings[at] = own.method, own.error, own.warnings
        found.totals[at] = np.nan if own.log_z is None else own.log_z
        for name, rows in own.probabilities.items():
            found.atoms[at, cells.layout.cells_of(name, rows)] = [row[-1] for row in rows]
        if own.method == "infeasible":
            found.totals[at], found.atoms[at, cells.scored[at]] = -np.inf, np.nan

    result = BatchMarginals(packed.results(packed.unpacked(found.atoms)))
    result.method, result.error, result.warnings = methods, packed.result(errors), warnings
    result._totals = lambda: packed.result(found.totals + found.constants())
    return result


def explain(engine: Engine, packed: Packed, atom: str | None) -> list[Explanation]:
    instances = map(packed.cells.instance, range(packed.cells.count))
    return [engine.explain(engine.ground([instance]), atom) for instance in instances]


def _mark(cells: Cells, answer: Answer, true: np.ndarray) -> float:
    """Marks the answer's atoms in its row of cells, and gives its score."""
    for name, rows in answer.true.items():
        true[cells.layout.cells_of(name, rows)] = True
    return -np.inf if answer.score is None else answer.score
