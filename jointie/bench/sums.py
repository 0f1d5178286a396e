"""Exact marginals under counts and over spans, beside the dynamic program for each in NumPy."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp

from jointie import Rules
from jointie.bench.measure import Row, row, warm
from jointie.solvers.arrays import Floats, Ints

ATOMS = 2000
SENTENCES = (200, 8), (40, 40)  # tokens, and the longest span
BUDGET = "Pick(item)\n*Cost(item, cost)\nSUM(n: Pick(x), Cost(x, n)) <= {}."
SEGMENTS = """
    Span(token, length)    *Covers(token, length, token)
    COUNT(first, length: Span(first, length), Covers(first, length, token)) <= 1.
"""


def against_dynamic_programs(size: int, repeats: int) -> Iterator[Row]:
    random, atoms = np.random.default_rng(0), min(ATOMS, 10 * size)
    scores, most = random.normal(size=atoms), atoms // 5
    rules = Rules.parse(f"Pick(item)\nCOUNT(x: Pick(x)) <= {most}.")
    theirs = partial(_knapsack, scores, np.ones(atoms, int), most)
    yield _compared(f"{most} of {atoms:,} atoms", rules, {"Pick": scores}, {}, theirs, repeats)

    scores, costs = scores[: atoms // 10], random.integers(5, 40, atoms // 10)
    rules, facts = Rules.parse(BUDGET.format(most)), {"Cost": list(enumerate(costs.tolist()))}
    theirs = partial(_knapsack, scores, costs, most)
    name = f"{len(scores)} items, budget {most}"
    yield _compared(name, rules, {"Pick": scores}, facts, theirs, repeats)

    for tokens, longest in SENTENCES:
        scores = random.normal(size=(tokens, longest))  # by first token and length less 1
        scores[np.arange(tokens)[:, None] + np.arange(longest) >= tokens] = -np.inf
        spans = np.argwhere(np.isfinite(scores)).tolist()
        covers = {"Covers": [(at, more, at + it) for at, more in spans for it in range(more + 1)]}
        theirs, name = partial(_segments, scores), f"segments, {tokens} x {longest}"
        yield _compared(name, Rules.parse(SEGMENTS), {"Span": scores}, covers, theirs, repeats)


def _compared(
    workload: str, rules: Rules, scores: Any, facts: Any, theirs: Callable[[], Floats], repeats: int
) -> Row:
    """Ours includes grounding and compiling."""
    ours: Any = partial(rules.marginals, scores, facts, method="exact")
    [rows] = ours().probabilities.values()
    agree = np.allclose([each[-1] for each in rows], theirs())
    return row("sums", workload, "NumPy", warm(ours, repeats), warm(theirs, repeats), agree=agree)


def _knapsack(scores: Floats, costs: Ints, budget: int) -> Floats:
    """Tables are by item and by the amount spent before it."""
    ahead = np.full((len(scores) + 1, budget + 1), -np.inf)
    behind, ahead[0, 0], logs = np.zeros(budget + 1), 0, np.empty(len(scores))
    for at, (score, cost) in enumerate(zip(scores, costs, strict=True)):
        ahead[at + 1] = ahead[at]
        ahead[at + 1, cost:] = np.logaddexp(ahead[at, cost:], ahead[at, :-cost] + score)
    for at in reversed(range(len(scores))):
        taken = behind[costs[at] :] + scores[at]
        logs[at] = np.logaddexp.reduce(ahead[at, : len(taken)] + taken)
        behind[: len(taken)] = np.logaddexp(behind[: len(taken)], taken)
    return np.exp(logs - logsumexp(ahead[-1]))


def _segments(scores: Floats) -> Floats:
    """The semi-Markov forward-backward algorithm. A token may also be in no span."""
    tokens, longest = scores.shape
    ahead, behind = np.full((2, tokens + longest), -np.inf)
    ahead[0] = behind[tokens] = 0
    for at in range(tokens):
        ends = slice(at + 1, at + 1 + longest)
        ahead[ends] = np.logaddexp(ahead[ends], ahead[at] + scores[at])
        ahead[at + 1] = np.logaddexp(ahead[at + 1], ahead[at])
    logs = np.empty(scores.shape)
    for at in reversed(range(tokens)):
        taken = scores[at] + behind[at + 1 : at + 1 + longest]
        behind[at], logs[at] = np.logaddexp.reduce(taken, initial=behind[at + 1]), ahead[at] + taken
    return np.exp(logs - behind[0])[np.isfinite(scores)]
