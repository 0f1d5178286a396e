"""Benchmarks on single large networks, under a time limit."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from jointie.bench.measure import Row, once, row
from jointie.mln.errors import InputError, Place
from jointie.mln.instance import Instance
from jointie.rules import Rules
from jointie.solvers.arrays import Bools, Floats

KINDS = ("PER", "ORG", "LOC", "MISC")
TAGS = ("O", *(f"{place}-{kind}" for kind in KINDS for place in "BI"))
WORD_SECONDS, DENSE_SECONDS = 20.0, 3.0
DENSITY = 0.12


def one_label_per_word(tokens: int) -> tuple[Rules, Instance]:
    """A tagged document, in which a word should be in the same kind of name throughout.

    Words follow Zipf's law. A fifth of the rarer ones are names, which the tagger often confuses.
    """
    random, ranks = np.random.default_rng(0), np.arange(1, tokens // 2 + 2)
    odds = 1 / (ranks + 2)
    words = random.choice(len(ranks), tokens, p=odds / odds.sum())
    is_name = (ranks > 20) & (random.random(len(ranks)) < 0.2)
    usual = np.where(is_name, 1 + 2 * random.integers(len(KINDS), size=len(ranks)), 0)[words]
    logits = random.normal(-1.5, 1, (tokens, len(TAGS)))
    logits[np.arange(tokens), usual] += np.where(usual, 7, 11)
    confused = np.flatnonzero(random.random(tokens) < np.where(usual, 0.3, 0.01))
    logits[confused, random.integers(len(TAGS), size=len(confused))] += 8
    return _problem(words.tolist(), logits, TAGS)


def _document(file: Path) -> tuple[Rules, Instance]:
    try:
        with np.load(file) as arrays:
            words, logits, tags = (arrays[name] for name in ("words", "logits", "labels"))
        if logits.shape == (len(words), len(tags)):
            return _problem(words.tolist(), logits, tags.tolist())
    except (OSError, ValueError, TypeError, KeyError, EOFError, BadZipFile):
        pass
    message = "expected an .npz file of words, BIO labels, and logits by word and label"
    raise InputError(message, Place(str(file)))


def _problem(words: Sequence[Any], logits: Floats, tags: Sequence[str]) -> tuple[Rules, Instance]:
    lines = ["*Word(token, word)", "Tag(token, tag!)"]
    for kind in (tag[2:] for tag in tags if tag[:2] == "B-"):
        inside = f'Tag({{0}}, "B-{kind}") v Tag({{0}}, "I-{kind}")'.format
        lines.append(f'Tag(i, "I-{kind}") => {inside("i - 1")}.')
        lines.append(f"1 Word(i, w), Word(j, w), i != j, ({inside('i')}) => {inside('j')}")
    scores = [(at, tags[tag], float(score)) for (at, tag), score in np.ndenumerate(logits)]
    instance = Instance({"Tag": scores}, {"Word": list(enumerate(words))})
    return Rules.parse("\n".join(lines)), instance


def words(file: Path | None, size: int) -> Iterator[Row]:
    """From scores to a proven answer, against HiGHS under the same time limit."""
    rules, small = one_label_per_word(min(700, 4 * size))
    for solver in ("auto", "highs"):  # loads the kernels
        rules.best(small, solver=solver, time_limit=1)
    rules, instance = _document(file) if file else one_label_per_word(4 * size)
    (ours, found), (theirs, rival) = (
        once(partial(rules.best, instance, solver=solver, time_limit=WORD_SECONDS))
        for solver in ("auto", "highs")
    )
    ahead = (found.score or -np.inf) - (rival.score or -np.inf)
    proven = {"optimal"} == {found.status, rival.status}
    agree = bool(abs(ahead) < 1e-6 if proven else found.status != "optimal" or ahead > -1e-6)
    if rival.status != "optimal":  # it needs at least the limit, even if it gave up sooner
        theirs = max(theirs, WORD_SECONDS)
    note = f"ours is {found.status}, and theirs {rival.status} and {ahead:,.1f} lower"
    workload = f"{len(instance.facts['Word']):,} tokens"
    yield row("words", workload, "highs", ours, theirs, agree=agree, note=note)


def dense(size: int) -> Iterator[Row]:
    """The cost of a cut of a random graph, against flipping atoms in NumPy for as long."""
    rules = Rules.parse("*Edge(node, node)\nOn(node)\n1 Edge(a, b) => (On(a) <=> !On(b))")
    nodes, seconds = max(40, size // 2), DENSE_SECONDS * min(1, max(0.1, size / 1000))
    random = np.random.default_rng(0)
    edges, scores = (
        np.tril(random.random((nodes, nodes)) < DENSITY, -1),
        random.normal(0, 0.1, nodes),
    )

    def cost(on: Bools) -> float:
        return float((edges & (on[:, None] == on)).sum() - scores[on].sum())

    best = partial(rules.best, {"On": scores}, {"Edge": np.argwhere(edges).tolist()})
    best(time_limit=0.3)  # loads the kernels
    spent, found = once(partial(best, time_limit=seconds))
    ours = cost(np.isin(np.arange(nodes), found["On"]))
    theirs = min(map(cost, _climbed(edges, scores, seconds)))
    details: Row = {
        "agree": bool(np.isclose(-ours, found.score or np.nan)),
        "note": f"{spent:.1f} s of a limit of {seconds:g} s",
    }
    yield row("dense", f"{nodes} nodes", "flipping in NumPy", ours, theirs, "cost", **details)


def _climbed(edges: Bools, scores: Floats, seconds: float) -> Iterator[Bools]:
    """Cuts that no flip improves: from the scores' signs, and then from random starts."""
    deadline, random = time.perf_counter() + seconds, np.random.default_rng(0)
    both, side = (edges | edges.T).astype(float), np.where(scores > 0, 1.0, -1.0)
    while True:
        pull = both @ side - scores
        while side[node := (side * pull).argmax()] * pull[node] > 1e-9:
            side[node] *= -1
            pull += 2 * side[node] * both[node]
        yield side > 0
        if time.perf_counter() > deadline:
            return
        side = random.choice([-1.0, 1.0], len(side))
