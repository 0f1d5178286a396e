"""Clusters, trees and tables of relations, from scores to answers."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from jointie.bench.measure import Row, once, row, warm
from jointie.mln.errors import InputError, Place
from jointie.rules import Rules
from jointie.solvers.arrays import Floats

COREFERENCE = "Coref(mention, mention)\n#equivalence Coref"
QUICK, PATIENT = 2, 20  # time limits, in seconds
MENTIONS, DOCUMENTS = 300, 3
HUNDREDTHS = 100  # of a log-odds, which whole numbers in a file count

TREES = {
    "any root": "Head(word, word)\n#tree Head",
    "one root": "Head(word, word)\n#tree Head\nCOUNT(word: Head(word, 0)) = 1.",
}
WORDS, SENTENCES = 50, 10
LABELLED = TREES["any root"] + "\nLabel(word, word, label?)\nHead(a, b) <=> EXIST l Label(a, b, l)."
LABELLED_WORDS, LABELS = 60, 10
RANKED_WORDS, RANKS = 80, 5

ENTITIES, RELATIONS, RULES = 25, 96, 37  # so many inverse rules, and as many chain rules
PRUNED = -4.6  # the log-odds of one in a hundred


def coreference(file: Path | None, size: int) -> Iterator[Row]:
    """Greedy merging proves nothing, so what we must agree on is to score at least as much."""
    rules = Rules.parse(COREFERENCE)
    rules.best({"Coref": _document(min(size, 60), seed=0)}, time_limit=QUICK)  # loads and compiles
    generated = ((f"look-alike {n}", _document(min(size, MENTIONS), n)) for n in range(DOCUMENTS))
    for name, scores in _documents(file) if file else generated:
        theirs, greedy = once(partial(_greedy_merging, scores))
        ours, quick = once(partial(rules.best, {"Coref": scores}, time_limit=QUICK))
        last = quick
        if quick.status != "optimal":
            ours, last = once(partial(rules.best, {"Coref": scores}, time_limit=PATIENT))
        ending = "proven" if last.bound is None else f"at most {last.bound:,.2f}"
        note = f"{last.score:,.2f}, {ending}; {quick.score:,.2f} in {QUICK} s; greedy {greedy:,.2f}"
        yield row(
            "coreference", name[:24], "greedy merging", ours, theirs,
            agree=quick.score >= greedy - 1e-6, mentions=len(scores), status=last.status,
            score=last.score, bound=last.bound, quick_score=quick.score, their_score=greedy,
            note=note,
        )  # fmt: skip


def _greedy_merging(scores: Floats) -> float:
    """Merge the best pair of clusters until none gains. Gives the score."""
    upper = np.triu(scores, 1)
    gains, total = upper + upper.T, 0.0
    while gains.flat[best := gains.argmax()] > 0:
        a, b = divmod(best, len(gains))
        total += float(gains[a, b])
        gains[a] = gains[:, a] = gains[a] + gains[b]
        gains[b] = gains[:, b] = gains[a, a] = 0
    return total


def _document(mentions: int, seed: int) -> Floats:
    """Log-odds like a surface model's. A few entities have most mentions, and many of those are
    pronouns, which attract each other and the names of their gender, the more when they are near.
    """
    random = np.random.default_rng(seed)
    main = random.choice(6, mentions, p=[0.35, 0.25, 0.15, 0.1, 0.1, 0.05])
    minor = random.random(mentions) < 0.3
    entity = np.where(minor, 6 + random.integers(mentions // 3 + 1, size=mentions), main)
    pronoun = ~minor & (random.random(mentions) < 0.6)
    a, b = np.indices((mentions, mentions))
    named = np.where(entity[a] == entity[b], 2.0, -4.0)
    guessed = np.where(pronoun[a] & pronoun[b], 0.6, -1.4) + 2.5 * np.exp(-abs(a - b) / 12)
    fits = (entity[a] % 3 == entity[b] % 3) & ~minor[a] & ~minor[b]
    odds = np.where(pronoun[a] | pronoun[b], np.where(fits, guessed, -4.0), named)
    return np.where(a < b, odds + random.normal(0, 0.5, odds.shape), -np.inf)


def _documents(file: Path) -> Iterator[tuple[str, Floats]]:
    """Each array scores the pairs of ``numpy.triu_indices(mentions, 1)``."""
    try:
        with np.load(file) as arrays:
            documents = dict(arrays)
    except (OSError, ValueError, TypeError, EOFError, BadZipFile):
        raise InputError("expected an .npz file of arrays", Place(str(file))) from None
    for name, pairs in documents.items():
        mentions = (1 + math.isqrt(1 + 8 * pairs.size)) // 2
        if pairs.shape != (math.comb(mentions, 2),) or pairs.dtype.kind not in "if":
            message = f"expected a score for each pair of mentions in '{name}', in one dimension"
            raise InputError(message, Place(str(file)))
        scores = np.full((mentions, mentions), -np.inf)
        scores[np.triu_indices(mentions, 1)] = pairs / (
            HUNDREDTHS if pairs.dtype.kind == "i" else 1
        )
        yield name, scores


def trees(size: int, repeats: int) -> Iterator[Row]:
    """The peer is timed without the rule about the root, which it cannot state."""
    words = min(size, WORDS)
    sentences = np.random.default_rng(0).normal(size=(SENTENCES, words + 1, words + 1))
    sentences[:, 0] = -np.inf  # the root
    try:
        import networkx
    except ImportError as error:
        note = f"not run: {error}; pip install 'jointie[bench]'"
        yield row("trees", f"{words} words", "networkx", note=note)
        return
    theirs = [once(partial(_arborescence, networkx, scores))[0] for scores in sentences]
    for name, text in TREES.items():
        best = Rules.parse(text).best
        ours = [warm(partial(best, {"Head": scores}), repeats) for scores in sentences]
        answers = [best({"Head": scores}) for scores in sentences]
        price = 2 * words * np.ptp(sentences[:, 1:]) if name == "one root" else 0.0
        agree = all(
            answer.status == "optimal"
            and math.isclose(answer.score or 0, _arborescence(networkx, scores, price))
            for answer, scores in zip(answers, sentences, strict=True)
        )
        ratios = [slow / quick for slow, quick in zip(theirs, ours, strict=True)]
        yield row(
            "trees", f"{words} words, {name}", "networkx",
            statistics.mean(ours), statistics.mean(theirs), agree=agree,
            instances=SENTENCES, note=f"{min(ratios):.0f}x at the worst",
        )  # fmt: skip


def _arborescence(networkx: Any, scores: Floats, price: float = 0.0) -> float:
    """The best tree's score. A high price for each child of the root leaves it one."""
    graph = networkx.DiGraph()
    graph.add_weighted_edges_from(
        (parent, child, score - price if parent == 0 else score)
        for child, parents in enumerate(scores.tolist())
        for parent, score in enumerate(parents)
        if child not in (0, parent)
    )
    tree = networkx.maximum_spanning_arborescence(graph)
    return float(sum(scores[child, parent] for parent, child in tree.edges))


def labelled_trees(size: int, repeats: int) -> Iterator[Row]:
    """The peer is what an expert would do: give each arc its best label, and find a plain tree."""
    words, plain, rules = min(size, LABELLED_WORDS), _plain_trees(), Rules.parse(LABELLED)
    arcs, labels = _sentence(words), np.random.default_rng(1).normal(size=(words, words, LABELS))
    labels[0] = -np.inf

    def ours() -> float | None:
        return rules.best({"Head": arcs, "Label": labels}).score

    def theirs() -> float | None:
        return plain.best({"Head": arcs + labels.max(2)}).score

    yield row(
        "labelled", f"{words} words, {LABELS} labels", "our unlabelled tree",
        warm(ours, repeats), warm(theirs, repeats), agree=math.isclose(ours() or 0, theirs() or 1),
    )  # fmt: skip


def ranked_trees(size: int, repeats: int) -> Iterator[Row]:
    words, rules = min(size, RANKED_WORDS), _plain_trees()
    scores = {"Head": _sentence(words)}
    ranked, best = partial(rules.k_best, scores, k=RANKS), partial(rules.best, scores)
    answers = rules.k_best(scores, k=RANKS)
    agree = answers[0].true == rules.best(scores).true and all(
        it.status == "optimal" for it in answers
    )
    yield row(
        "k-best", f"{RANKS} trees of {words} words", "our best tree",
        warm(ranked, repeats), warm(best, repeats), agree=agree,
    )  # fmt: skip


def _plain_trees() -> Rules:
    return Rules.parse(TREES["any root"])


def _sentence(words: int) -> Floats:
    scores = np.random.default_rng(0).normal(0, 3, (words, words))
    scores[0] = -np.inf  # the root
    return scores


def relations(size: int, repeats: int) -> Iterator[Row]:
    """A document's whole table of scores, against the rows that pruning leaves of it."""
    rules, table = _relation_table(min(size, ENTITIES))
    likely = [(a, b, f"R{r}", table[a, b, r]) for a, b, r in np.argwhere(table > PRUNED).tolist()]
    whole, pruned = partial(rules.best, {"Rel": table}), partial(rules.best, {"Rel": likely})
    found = whole()
    # Pruning can only lose answers.
    agree = found.status == "optimal" and (found.score or 0) >= (pruned().score or 0) - 1e-6
    yield row(
        "relations", f"{np.isfinite(table).sum():,} scores", f"our {len(likely):,} likeliest",
        warm(whole, repeats), warm(pruned, repeats), agree=agree,
    )  # fmt: skip


def _relation_table(entities: int) -> tuple[Rules, Floats]:
    """Inverse and chain rules, and a scorer that knows a few relations of each entity.

    The first relations are the commonest, in rules and in documents.
    """
    random, odds = np.random.default_rng(0), 1 / np.arange(1, RELATIONS + 1)
    lines = [f"relation = {{{', '.join(f'R{n}' for n in range(RELATIONS))}}}"]
    lines.append("Rel(entity, entity, relation)")
    for r, s, t, u, v in random.choice(RELATIONS, (RULES, 5), p=odds / odds.sum()).tolist():
        lines.append(f"Rel(a, b, R{r}) => Rel(b, a, R{s}).")
        lines.append(f"Rel(a, b, R{t}), Rel(b, c, R{u}), a != c => Rel(a, c, R{v}).")
    table = random.normal(-11, 2.2, (entities, entities, RELATIONS))
    pairs = random.integers(entities, size=(2, 3 * entities))
    known = random.choice(RELATIONS, 3 * entities, p=odds / odds.sum())
    table[*pairs, known] = random.normal(0, 2, 3 * entities)
    table[np.diag_indices(entities)] = -np.inf
    return Rules.parse("\n".join(dict.fromkeys(lines))), table
