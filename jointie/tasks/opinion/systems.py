"""The systems: a rule file each, and a way of turning probabilities into weights."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from jointie.extraction.candidates import TINY, logit
from jointie.mln.errors import InputError, unknown
from jointie.mln.instance import Atoms, Instance
from jointie.task import Baseline, Scores, Settings, System
from jointie.tasks.opinion.atoms import KIND_OF, LABELS, LINKS, NONE, complete, range_of
from jointie.tasks.opinion.greedy import GREEDY

RULES = Path(__file__).parent / "rules"

ScoredAtoms = dict[str, list[tuple[Any, ...]]]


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
            and absent[o] <= settings["max_implicit"]
            and chance >= settings["xi"]
        ]
    return complete(scores, labels, links)


def _log_odds(scores: Scores, settings: Settings) -> ScoredAtoms:
    """The most probable answer, with a bonus for each kind of span that favours recall."""
    share, rest = 2 * settings["lambda"], 2 * (1 - settings["lambda"])
    rows: ScoredAtoms = {}
    refund = {name: 0.0 for name, _ in scores["no_source"]}
    for relation in LINKS:
        rows[relation.predicate] = [(o, a, rest * logit(p)) for o, a, p in scores[relation.name]]
        weight = rest * settings["implicit"]
        rows[relation.implicit] = [(o, weight * logit(p)) for o, p in scores[relation.absent]]
        for opinion, chance in scores[relation.absent]:  # so it pays log p or log (1 - p) if chosen
            refund[opinion] += weight * math.log(chance + TINY)
    bonus = {label: settings[f"{kind}_bonus"] for label, kind in KIND_OF.items()}
    return _with_spans(rows, scores, lambda label, p: share * logit(p) + bonus[label], refund)


def _gains(scores: Scores, settings: Settings) -> ScoredAtoms:
    """Each span and link gains its chance of being right, less a cut. That aims at F1, where the
    most probable answer as a whole drops a sure opinion whose arguments are in doubt."""
    share, rest = settings["lambda"], 1 - settings["lambda"]
    real = {name: chance for name, label, _, chance, _ in scores["spans"] if label == "O"}
    rows: ScoredAtoms = {}
    refund = dict.fromkeys(real, 0.0)
    for relation in LINKS:
        rows[relation.predicate] = [
            (o, a, rest * (real[o] * p - settings["link_cut"])) for o, a, p in scores[relation.name]
        ]
        weight = rest * settings["implicit"]
        rows[relation.implicit] = [
            (o, weight * real[o] * (p - 0.5)) for o, p in scores[relation.absent]
        ]
        for opinion, gain in rows[relation.implicit]:
            refund[opinion] += gain
    cut = {label: settings[f"{kind}_cut"] for label, kind in KIND_OF.items()}
    return _with_spans(rows, scores, lambda label, p: share * (p - cut[label]), refund)


def _with_spans(
    rows: ScoredAtoms,
    scores: Scores,
    weight: Callable[[str, float], float],
    refund: dict[str, float],
) -> ScoredAtoms:
    """The rules make a rejected opinion implicit, so it collects those scores too. A refund on the
    label O keeps them from deciding whether it is chosen."""
    labelled = [
        (name, label, weight(label, p) + (refund[name] if label == "O" else 0.0))
        for name, label, _, p, _ in scores["spans"]
    ]
    names = dict.fromkeys(row[0] for row in labelled)
    return {"Span": labelled + [(name, NONE, 0.0) for name in names]} | rows


def _probabilities(scores: Scores, settings: Settings) -> ScoredAtoms:
    """Yang and Cardie's objective: span marginals, and P(yes) - P(no) for the classifiers."""
    share, rest = settings["lambda"], 1 - settings["lambda"]
    outside = {name: chance for name, *_, chance in scores["spans"]}
    rows: ScoredAtoms = {
        "Span": [(name, label, share * p) for name, label, _, p, _ in scores["spans"]]
    }
    rows["Span"] += [(name, NONE, share * chance) for name, chance in outside.items()]
    for relation in LINKS:
        rows[relation.predicate] = [(o, a, rest * (2 * p - 1)) for o, a, p in scores[relation.name]]
        rows[relation.implicit] = [(o, rest * (2 * p - 1)) for o, p in scores[relation.absent]]
    return rows


def _thresholds(scores: Scores, settings: Settings) -> ScoredAtoms:
    """Mojica and Ng's priors: one weight for all that passes a threshold. The rest is left out."""
    scores = _among(scores, [row for row in scores["spans"] if row[3] >= settings["gamma"]])
    names = dict.fromkeys(row[0] for row in scores["spans"])
    rows: ScoredAtoms = {
        "Span": [(name, label, settings["w_e"]) for name, label, *_ in scores["spans"]]
    }
    rows["Span"] += [(name, NONE, settings["w_n"]) for name in names]
    for relation in LINKS:
        passed = (row for row in scores[relation.name] if row[2] >= settings["xi"])
        rows[relation.predicate] = [(o, a, settings["w_r"]) for o, a, _ in passed]
        rows[relation.implicit] = [(o, p) for o, p in scores[relation.absent]]
    return rows


PRIORS: dict[str, Callable[[Scores, Settings], ScoredAtoms]] = {
    "log-odds": _log_odds,
    "gains": _gains,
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
_CUT = (0.1, 0.0, 0.2, 0.3)
GRIDS: dict[str, dict[str, tuple[Any, ...]]] = {
    "log-odds": {
        "lambda": (0.6, 0.45, 0.75, 0.85),
        "opinion_bonus": _BONUS,
        "source_bonus": _BONUS[:3],
        "target_bonus": _BONUS,
        "implicit": (1.0, 1.5),
    },
    "gains": {
        "lambda": (0.4,),
        "link_cut": (0.2, 0.1, 0.3, 0.4),
        "opinion_cut": (0.2, 0.3, 0.4),
        "source_cut": _CUT,
        "target_cut": _CUT,
        "implicit": (0.0, 1.0),
    },
    "thresholds": {
        "gamma": (0.3, 0.1, 0.2, 0.4),
        "xi": (0.3, 0.1, 0.2, 0.5),
        "w_e": (2.0, 4.0),
        "w_n": (1.0, 2.5),
        "w_r": (2.0, 1.0),
    },
}
DEFAULTS = {name: values[0] for grid in reversed(GRIDS.values()) for name, values in grid.items()}

# Among the spans of three taggings, the likelihood is exact for nearly every sentence. A margin is
# as quick with them all, but on a corpus where few spans are likely it learns to predict nothing.
LEARNING = {
    "towards": "start",
    "deviation": 1.0,
    "settings": {"n_best": 3} | {f"{kind}_bonus": 0.0 for kind in LABELS},
}


def _system(rules: str, priors: str, extra: tuple[str, ...] = (), learn: bool = False) -> System:
    """Every setting has a default, so that a manifest can give any system any priors."""
    fixed = DEFAULTS | {"n_best": 0, "priors": priors}
    grid = {name: (value,) for name, value in fixed.items()} | GRIDS[priors]
    if learn:  # which finds the scales; only the balance of precision and recall is left to tune
        grid |= {"lambda": (0.5,), "implicit": (1.0,)}
        grid |= {f"{kind}_bonus": (2.0, 1.0, 3.0, 4.0, 5.5) for kind in LABELS}
    return System(RULES / rules, partial(instance, extra=extra), grid, learn, LEARNING)


SYSTEMS: dict[str, System | Baseline] = {
    "pipeline": Baseline(pipeline, {"xi": (0.5, 0.1, 0.2, 0.35), "max_implicit": (0.5, 0.75, 1.0)}),
    "greedy": GREEDY,
    "ilp": _system("ilp.mln", "log-odds"),
    "ilp-gains": _system("ilp.mln", "gains"),
    "ilp-nested": _system("nested.mln", "gains", ("Inside",)),
    "mln": _system("mln.mln", "thresholds"),
    "mln-learned": _system("learned.mln", "log-odds", learn=True),
    "mln-srl": _system("srl.mln", "log-odds", ("Sense",), learn=True),
}
DESCRIPTIONS = {
    "pipeline": "The best tagging, then each link above a threshold",
    "greedy": "Opinions with their arguments, surest first, without overlaps",
    "ilp": "The best answer under Yang and Cardie's hard rules",
    "ilp-gains": "The rules of ilp, with weights that aim at F1",
    "ilp-nested": "As ilp-gains, but a target may contain other spans",
    "mln": "Mojica and Ng's soft rules, on thresholded scores",
    "mln-learned": "Soft rules with weights learned on development data",
    "mln-srl": "As mln-learned, with rules on senses and semantic roles",
}
