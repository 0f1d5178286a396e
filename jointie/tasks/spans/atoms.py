"""Between passages and the atoms of the rules.

A scorer describes a passage with these rows, in which ``C4_9`` names characters 4 to 8:

    entities    span, type, probability, whether it is in the best tagging
    links       head, tail, relation, probability given that both ends are entities

Under rules that speak of the text, there are also these:

    facts       the rows that those rules read, by predicate
    bonuses     span, type, the weight of soft rules that its probability already includes
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from jointie.extraction.passage import Entity, Link, Passage
from jointie.extraction.text import Range
from jointie.mln.instance import Atoms, Instance
from jointie.task import Scores

NAME = re.compile(r"C\d+_\d+")
LAYOUT = ("Covers", "Inside", "Crosses")

Rows = Sequence[Sequence[Any]]


def name_of(span: Sequence[Any]) -> str:
    return f"C{span[0]}_{span[1]}"


@lru_cache(maxsize=1 << 16)
def range_of(name: str) -> Range:
    start, end = name[1:].split("_")
    return int(start), int(end)


def overlapping(spans: Iterable[Range]) -> Iterator[tuple[Range, Range, bool]]:
    """Each pair that overlaps, and whether the first holds the second."""
    ordered = sorted(spans, key=lambda span: (span[0], -span[1]))
    starts = [start for start, _ in ordered]
    for place, span in enumerate(ordered, 1):
        for other in ordered[place : bisect_left(starts, span[1])]:
            yield span, other, other[1] <= span[1]


def instance(entities: Rows, relations: Rows, facts: Atoms | None = None) -> Instance:
    """These scored atoms and facts, with the facts about how their spans lie."""
    layout = _layout(frozenset(row[0] for row in entities))
    return Instance({"Entity": entities, "Relation": relations}, {**layout, **(facts or {})})


@lru_cache(maxsize=1 << 12)  # tuning asks again with each setting
def _layout(names: frozenset[str]) -> Atoms:
    """Spans that overlap all cover the start of one of them, so no other place matters."""
    inside: list[tuple[str, str]] = []
    crosses: list[tuple[str, str]] = []
    covers: dict[tuple[str, int], None] = {}  # a set that keeps its order
    for a, b, nested in overlapping(map(range_of, names)):
        (inside if nested else crosses).append((name_of(b), name_of(a)))
        covers |= {(name_of(a), b[0]): None, (name_of(b), b[0]): None}
    return {"Covers": list(covers), "Inside": inside, "Crosses": crosses}


def gold(passage: Passage, scores: Scores) -> Atoms:
    """For learning. A predicate is unlabelled if one of its candidates has a label that the
    passage's corpus does not annotate."""
    labels: dict[str, Any] = dict(among_candidates(passage, scores))
    if any(label in passage.unannotated for _, label, *_ in scores["entities"]):
        labels["Entity"] = None
    if any(label in passage.unannotated for _, _, label, _ in scores["links"]):
        labels["Relation"] = None
    return labels


def among_candidates(passage: Passage, scores: Scores) -> Atoms:
    """The passage's labels that are candidates."""
    entities = {(name_of(entity), entity.label) for entity in passage.entities if not entity.gaps}
    entities &= {(span, label) for span, label, *_ in scores["entities"]}
    links = {
        (name_of(head), name_of(tail), label)
        for head, tail, label in passage.links
        if {(name_of(head), head.label), (name_of(tail), tail.label)} <= entities
    }
    links &= {tuple(row[:3]) for row in scores["links"]}
    return {"Entity": sorted(entities), "Relation": sorted(links)}


def label(passage: Passage, scores: Scores, true: Atoms) -> Passage:
    """A relation counts only if both of its ends are entities. At a span with several types, it
    ends in the likeliest."""
    chances = {(span, kind): chance for span, kind, chance, _ in scores["entities"]}
    chosen = sorted(
        (chances.get((span, kind), 0), span, kind) for span, kind in true.get("Entity", ())
    )
    entities = [(span, Entity(*range_of(span), kind)) for _, span, kind in chosen]
    on = dict(entities)
    links = [
        Link(on[head], on[tail], relation)
        for head, tail, relation in true.get("Relation", ())
        if head in on and tail in on
    ]
    return passage.labelled((entity for _, entity in entities), links, "predicted")


def chance_of_entity(scores: Scores) -> dict[str, float]:
    """By span, the probability that it is an entity of any type."""
    chances: dict[str, float] = defaultdict(float)
    for span, _, chance, _ in scores["entities"]:
        chances[span] = min(1.0, chances[span] + chance)
    return chances
