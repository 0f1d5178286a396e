"""Ways of choosing pairs from the same scores."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from jointie.mln.instance import Atoms, Instance
from jointie.task import Baseline, Scores, Settings, System
from jointie.tasks.emotion_cause.document import Pair

RULES = Path(__file__).parent / "rules"

PairRows = Sequence[list[Any]]  # emotion clause, cause clause, logit


def atoms_of(pairs: Iterable[Pair]) -> dict[str, list[tuple[int, ...]]]:
    """The pairs, and the emotions and causes that they imply."""
    chosen = sorted(set(pairs))
    return {
        "Pair": [*chosen],
        "Emotion": sorted({(emotion,) for emotion, _ in chosen}),
        "Cause": sorted({(cause,) for _, cause in chosen}),
    }


def best_rows(scores: Scores, count: int) -> PairRows:
    return heapq.nlargest(count, scores["pairs"], key=lambda row: row[2])


def pipeline(scores: Scores, _: Settings) -> Atoms:
    """Every predicted emotion with every predicted cause."""
    emotions, causes = (
        [number for number, logit in enumerate(scores[role], 1) if logit > 0]
        for role in ("emotion", "cause")
    )
    return {
        "Pair": list(product(emotions, causes)),
        "Emotion": [(number,) for number in emotions],
        "Cause": [(number,) for number in causes],
    }


def top_1(scores: Scores, _: Settings) -> Atoms:
    return atoms_of((emotion, cause) for emotion, cause, _ in best_rows(scores, 1))


def lexicon(scores: Scores, settings: Settings) -> Atoms:
    """The best pair, and those of the next few whose emotion clause has a keyword."""
    return atoms_of(
        (emotion, cause)
        for rank, (emotion, cause, logit) in enumerate(best_rows(scores, settings["top"]))
        if rank == 0 or (scores["keyword"][emotion - 1] and logit > settings["least_logit"])
    )


def threshold(scores: Scores, settings: Settings) -> Atoms:
    """Every pair above a threshold, and perhaps the best one in any case."""
    rows = [row for row in scores["pairs"] if row[2] > settings["least_logit"]]
    chosen = rows or best_rows(scores, int(settings["keep_best"]))
    return atoms_of((emotion, cause) for emotion, cause, _ in chosen)


def consistent(scores: Scores, settings: Settings) -> Instance:
    """All candidates. ``bias`` trades precision for recall."""
    return Instance(_weights(scores, scores["pairs"], settings))


def _weights(scores: Scores, rows: PairRows, settings: Settings) -> Atoms:
    bias, share = settings["bias"], settings["clause_weight"]
    weights: dict[str, list[tuple[Any, ...]]] = {
        "Pair": [(emotion, cause, logit + bias) for emotion, cause, logit in rows]
    }
    for column, role in enumerate(("emotion", "cause")):
        numbers = sorted({row[column] for row in rows})
        weights[role.title()] = [(number, share * scores[role][number - 1]) for number in numbers]
    return weights


def informed(scores: Scores, settings: Settings) -> Instance:
    """The best candidates, with their keywords.

    Rules between pairs tie all candidates together, so few are kept: learning then stays exact.
    """
    rows = sorted(best_rows(scores, settings["candidates"]))
    weights = _weights(scores, rows, settings)
    keywords = [(e, _strength(scores["keyword"][e - 1])) for e, _ in weights["Emotion"]]
    return Instance(weights, {"Keyword": keywords})


def _strength(precision: float) -> str:
    return "Strong" if precision >= 0.6 else "Weak" if precision else "None"


_WEIGHING = {"bias": (1, 0, 0.5, 1.5, 2), "clause_weight": (0.5, 0, 0.25, 1)}

SYSTEMS: dict[str, System | Baseline] = {
    "pipeline": Baseline(pipeline),
    "top-1": Baseline(top_1),
    "lexicon": Baseline(lexicon, {"top": (3,), "least_logit": (0.0,)}),
    "threshold": Baseline(
        threshold, {"least_logit": (0, -0.5, -1, -1.5, -2, 0.5, 1), "keep_best": (True, False)}
    ),
    "ilp": System(RULES / "pairs.mln", consistent, _WEIGHING),
    "mln": System(RULES / "pairs.mln", consistent, {**_WEIGHING, "weight.*": (4, 2, 8)}),
    "mln-learned": System(
        RULES / "learned.mln",
        informed,
        {"bias": (1, 0, 2), "clause_weight": (0.5,), "candidates": (8,)},
        learn=True,
        # Likelihood calibrates the scores, and F1 is then best with some more pairs than that.
        learning={"settings": {"bias": 0}, "deviation": 1.0},
    ),
    "mln-marginal": System(
        RULES / "learned.mln",
        informed,
        # With calibrated marginals, the best threshold is half of the F1 that it reaches.
        {
            "threshold.Pair": (0.35, 0.3, 0.25, 0.4),
            "bias": (0,),
            "clause_weight": (0.5,),
            "candidates": (8,),
        },
        learn=True,
        learning={"deviation": 1.0},
    ),
}
# Every document of the benchmarks has a pair, and new text need not.
FOR_NEW_TEXT = {
    **{name: {"remove": ["some_pair"]} for name, it in SYSTEMS.items() if isinstance(it, System)},
    "threshold": {"settings": {"keep_best": False}},
}
DESCRIPTIONS = {
    "pipeline": "Every predicted emotion with every predicted cause",
    "top-1": "The pair with the best score",
    "lexicon": "The best pair, and runners-up that have an emotion keyword",
    "threshold": "Every pair above a tuned threshold",
    "ilp": "The best answer in which pairs and clauses must agree",
    "mln": "The rules of ilp, made soft with one tuned weight",
    "mln-learned": "The rules of ilp, and soft ones learned on development data",
    "mln-marginal": "The pairs that are likely enough under the learned rules",
}
