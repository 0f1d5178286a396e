"""The systems. Their rules come from the training documents."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from jointie.extraction.candidates import logit
from jointie.extraction.passage import Passage
from jointie.mln.instance import Atoms, Instance
from jointie.task import Baseline, Scores, Settings, System
from jointie.tasks.spans import atoms, schema, text_rules


def rules_text(passages: Sequence[Passage], hard: bool = False, biases: bool = False) -> str:
    return f"{schema.rules_text(passages, hard, biases)}\n{text_rules.DECLARATIONS}"


def pipeline(scores: Scores, settings: Settings) -> Atoms:
    """The best tagging, and then each likely relation between its entities."""
    entities = [(span, label) for span, label, _, best in scores["entities"] if best]
    spans = {span for span, _ in entities}
    relations = [
        (head, tail, label)
        for head, tail, label, chance in scores["links"]
        if head in spans and tail in spans and chance >= settings["relation_cut"]
    ]
    return {"Entity": entities, "Relation": relations}


def instance(scores: Scores, settings: Settings, soft_rules: bool = True) -> Instance:
    """A candidate weighs what its log-odds exceed those of a cut.

    A relation's probability presumes that its ends are entities. Taken as it is, it would drag in
    doubtful ends; multiplied by theirs, it would count their doubt twice. The root lies between.

    Where ``soft_rules`` will apply, the bonuses that they gave the scorer are taken out again, so
    that they count once.
    """
    real, weight = atoms.chance_of_entity(scores), settings["relation_weight"]
    entity_cut, relation_cut = logit(settings["entity_cut"]), logit(settings["relation_cut"])
    bonuses = {(a, t): it for a, t, it in scores.get("bonuses", ())} if soft_rules else {}
    entities = [
        (span, label, logit(p) - entity_cut - bonuses.get((span, label), 0))
        for span, label, p, _ in scores["entities"]
    ]
    relations = [
        (a, b, label, weight * (logit(p * math.sqrt(real[a] * real[b])) - relation_cut))
        for a, b, label, p in scores["links"]
    ]
    return atoms.instance(entities, relations, scores.get("facts"))


GRID = {
    "entity_cut": (0.4, 0.5, 0.3, 0.2, 0.1),
    "relation_cut": (0.3, 0.4, 0.5, 0.6, 0.2, 0.1),
    "relation_weight": (1.0, 0.5, 2.0),
}
# Learning sees plain log-odds and stays near the schema's weights. Its answer is the likeliest,
# which has too little recall for the best F1, so the cuts are tuned afterwards.
LEARNING = {
    "towards": "start",
    "deviation": 1.0,
    "settings": {"entity_cut": 0.5, "relation_cut": 0.5},
}

_ILP = System(partial(rules_text, hard=True), instance, GRID, learning=LEARNING)
_SOLVER_FREE = replace(_ILP, instance=partial(instance, soft_rules=False))
SYSTEMS: dict[str, System | Baseline] = {
    "pipeline": Baseline(pipeline, {"relation_cut": GRID["relation_cut"]}),
    "cascade": replace(_SOLVER_FREE, search="cascade"),
    "greedy": replace(_SOLVER_FREE, search="greedy"),
    "ilp": _ILP,
    "mln": System(rules_text, instance, GRID, learning=LEARNING),
    "mln-learned": System(partial(rules_text, biases=True), instance, GRID, True, LEARNING),
}
DESCRIPTIONS = {
    "pipeline": "The best tagging, then each likely relation",
    "cascade": "Entities first, then the relations that the rules allow",
    "greedy": "Entities and relations, surest first, as far as the rules allow",
    "ilp": "The best answer with every rule of the schema hard",
    "mln": "The best answer under the schema's hard and soft rules",
    "mln-learned": "As mln, with weights learned on development data",
}
