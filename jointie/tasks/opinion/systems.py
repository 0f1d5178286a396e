"""The systems: a rule file each, and a way of turning probabilities into weights."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from jointie.task import Baseline, Scores, Settings, System
from jointie.tasks.opinion.atoms import KIND_OF, LABELS, LINKS, NONE, complete, range_of
from mln.errors import InputError, unknown
from mln.instance import Atoms, Instance

RULES = Path(__file__).parent / "rules"
TINY = 1e-4  # no probability counts as nearer than this to 0 or 1

Rows = dict[str, list[tuple[Any, ...]]]


def pipeline(scores: Scores, settings: Settings) -> Atoms:
    """The best tagging; then which opinions are implicit; then the links of the others."""
    labels = {name: label for name, label, rank, *_ in scores["spans"] if rank == 1}
    links = {}
    for relation in LINKS:
        absent, argument = dict(scores[relation.absent]), LABELS[relation.argument]
        links[relation.predicate] = [
            (o, a)
            for o, a, chance in scores[relation.name]
            if labels.get(o) == "O"
            and labels.get(a) == argument
            and absent[o] <= settings["implicit"]
            and chance >= settings["xi"]
        ]
    return complete(scores, labels, links)


def _logit(chance: float) -> float:
    return math.log((chance + TINY) / (1 - chance + TINY))


def _log_odds(scores: Scores, settings: Settings) -> Rows:
    share, rest = 2 * settings["lambda"], 2 * (1 - settings["lambda"])
    rows: Rows = {}
    refund = {name: 0.0 for name, _ in scores["no_source"]}
    for relation in LINKS:
        rows[relation.predicate] = [(o, a, rest * _logit(p)) for o, a, p in scores[relation.name]]
        weight = rest * settings["implicit"]
        rows[relation.implicit] = [(o, weight * _logit(p)) for o, p in scores[relation.absent]]
        # The rules make a rejected opinion implicit, so it collects that score too. Adding log p
        # to the opinion leaves it paying log p or log (1 - p) if chosen, and nothing if not.
        for opinion, chance in scores[relation.absent]:
            refund[opinion] += weight * math.log(chance + TINY)
    bonus = {label: settings[kind] for label, kind in KIND_OF.items()}
    rows["Span"] = [
        (name, label, share * _logit(p) + bonus[label] + (refund[name] if label == "O" else 0))
        for name, label, _, p, _ in scores["spans"]
    ] + [(name, NONE, 0.0) for name in dict.fromkeys(row[0] for row in scores["spans"])]
    return rows


def _probabilities(scores: Scores, settings: Settings) -> Rows:
    """Yang and Cardie's objective: span marginals, and P(yes) - P(no) for the classifiers."""
    share, rest = settings["lambda"], 1 - settings["lambda"]
    outside = {name: chance for name, *_, chance in scores["spans"]}
    rows: Rows = {"Span": [(name, label, share * p) for name, label, _, p, _ in scores["spans"]]}
    rows["Span"] += [(name, NONE, share * chance) for name, chance in outside.items()]
    for relation in LINKS:
        rows[relation.predicate] = [(o, a, rest * (2 * p - 1)) for o, a, p in scores[relation.name]]
        rows[relation.implicit] = [(o, rest * (2 * p - 1)) for o, p in scores[relation.absent]]
    return rows


def _thresholds(scores: Scores, settings: Settings) -> Rows:
    """Mojica and Ng's priors: one weight for all that passes a threshold. The rest is left out."""
    scores = _among(scores, [row for row in scores["spans"] if row[3] >= settings["gamma"]])
    names = dict.fromkeys(row[0] for row in scores["spans"])
    rows: Rows = {"Span": [(name, label, settings["w_e"]) for name, label, *_ in scores["spans"]]}
    rows["Span"] += [(name, NONE, settings["w_n"]) for name in names]
    for relation in LINKS:
        passed = (row for row in scores[relation.name] if row[2] >= settings["xi"])
        rows[relation.predicate] = [(o, a, settings["w_r"]) for o, a, _ in passed]
        rows[relation.implicit] = [(o, p) for o, p in scores[relation.absent]]
    return rows


PRIORS: dict[str, Callable[[Scores, Settings], Rows]] = {
    "log-odds": _log_odds,
    "probabilities": _probabilities,
    "thresholds": _thresholds,
}


def _among(scores: Scores, spans: list[Any]) -> Scores:
    """The scores of these spans, and of the links between them."""
    kept = {(name, label) for name, label, *_ in spans}
    fewer = {"spans": spans}
    for relation in LINKS:
        argument, links = LABELS[relation.argument], scores[relation.name]
        fewer[relation.name] = [
            r for r in links if (r[0], "O") in kept and (r[1], argument) in kept
        ]
        fewer[relation.absent] = [r for r in scores[relation.absent] if (r[0], "O") in kept]
    return scores | fewer


def instance(scores: Scores, settings: Settings, extra: tuple[str, ...] = ()) -> Instance:
    """``extra`` names the facts that only some rule files declare."""
    if settings["priors"] not in PRIORS:
        raise unknown("kind of priors", str(settings["priors"]), PRIORS)
    if settings["n_best"]:
        scores = _among(scores, [row for row in scores["spans"] if row[2] <= settings["n_best"]])
    rows = PRIORS[settings["priors"]](scores, settings)
    spans = sorted((*range_of(name), name) for name, label, _ in rows["Span"] if label == NONE)
    overlaps = []
    for place, (_, last, name) in enumerate(spans, 1):
        while place < len(spans) and spans[place][0] < last:
            overlaps.append((name, spans[place][2]))
            place += 1
    facts: dict[str, Any] = {"Overlap": overlaps, "Opinion": [r[:1] for r in rows["Implicit_src"]]}
    if "Inside" in extra:
        both_ways = overlaps + [(j, i) for i, j in overlaps]
        facts["Inside"] = [(i, j) for i, j in both_ways if _inside(i, j)]
    if "Sense" in extra:
        if "senses" not in scores:
            raise InputError("mln-srl needs the scorer `crf` with `roles` or `role_training`")
        facts |= {"Sense": scores["senses"], "Role": scores["roles"]}
    return Instance(rows, facts)


def _inside(part: str, whole: str) -> bool:
    (first, last), (start, end) = range_of(part), range_of(whole)
    return start <= first and last <= end


_BONUS = (1.0, 0.0, 2.0, 3.0)
_LOG_ODDS = {
    "priors": ("log-odds",),
    "lambda": (0.5, 0.3, 0.7),
    "opinion": _BONUS,
    "source": _BONUS,
    "target": _BONUS,
    "implicit": (1.0,),
}
_THRESHOLDS = {
    "priors": ("thresholds",),
    "gamma": (0.3, 0.2, 0.4),
    "xi": (0.3, 0.2, 0.5),
    "w_e": (2.0, 4.0),
    "w_n": (1.0, 2.5),
    "w_r": (2.0, 1.0),
}


def _grid(tuned: dict[str, Any]) -> dict[str, Any]:
    """Every setting has a default, so that a manifest can give any system any priors."""
    fixed = {name: values[:1] for name, values in (_LOG_ODDS | _THRESHOLDS).items()}
    return {"n_best": (0,)} | fixed | tuned


SYSTEMS: dict[str, System | Baseline] = {
    "pipeline": Baseline(pipeline, {"xi": (0.5, 0.1, 0.2, 0.35), "implicit": (0.5, 0.75, 1.0)}),
    "ilp": System(RULES / "ilp.mln", instance, _grid(_LOG_ODDS)),
    "ilp-nested": System(
        RULES / "nested.mln", partial(instance, extra=("Inside",)), _grid(_LOG_ODDS)
    ),
    "mln": System(RULES / "mln.mln", instance, _grid(_THRESHOLDS)),
    "mln-learned": System(RULES / "learned.mln", instance, _grid(_LOG_ODDS), learn=True),
    "mln-srl": System(
        RULES / "srl.mln", partial(instance, extra=("Sense",)), _grid(_LOG_ODDS), learn=True
    ),
}
