"""Weighted partial MaxSAT, as the MaxSAT Evaluations write it: a hard clause starts with `h`."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from jointie.mln.errors import InputError
from jointie.mln.formats.clauses import Clause, ClauseEncoder
from jointie.mln.grounding.network import Network

MAX_COUNTER = 1_000_000  # a count's candidates times its limit
MAX_DECIMALS = 9
MAX_TOTAL = 2**62  # of the whole-number weights; solvers add them in 64 bits


class Wcnf(NamedTuple):
    """An answer's score is ``offset - cost / scale``. Variable ``v`` is number ``v + 1``."""

    text: str
    offset: float
    scale: int


def wcnf(network: Network) -> Wcnf:
    problem = network.problem
    encoder = ClauseEncoder(problem, network.describe, MAX_COUNTER)
    clauses = [
        Clause((2 * variable if score > 0 else 2 * variable + 1,), abs(score))
        for variable, score in enumerate(problem.scores.tolist())
        if score
    ]
    for row in range(len(problem.constraints)):
        clauses += encoder.clauses(row)
    soft = np.array([clause.weight for clause in clauses if clause.weight < math.inf])
    offset, scale = network.cost(0) + float(network.fixed_scores.sum()), _scale(soft)
    whole = {weight: max(round(weight * scale), 1) for weight in soft.tolist()}
    lines = [f"c score = {offset!r} - cost / {scale}"]
    for literals, weight in clauses:
        numbers = (f"{'-' if literal & 1 else ''}{literal // 2 + 1}" for literal in literals)
        lines.append(f"{whole.get(weight, 'h')} {' '.join(numbers)} 0")
    return Wcnf("\n".join(lines) + "\n", offset, scale)


def _scale(weights: np.ndarray) -> int:
    """The least power of ten that makes every weight whole, or else the largest that fits."""
    if weights.sum() >= MAX_TOTAL:
        raise InputError("the weights are too large for the wcnf format; use lp")
    scale = 1
    while scale < 10**MAX_DECIMALS and weights.sum() * scale * 10 < MAX_TOTAL:
        if np.allclose(weights * scale, np.rint(weights * scale), rtol=1e-14, atol=0):
            break
        scale *= 10
    return scale
