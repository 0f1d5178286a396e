"""Between sentences and the atoms of the rule files.

Every scorer describes a sentence with these rows, in which ``W3_5`` names tokens 3 and 4:

    spans                   name, label, rank, probability, probability that no token is in a span
    is_from, is_about       opinion, argument, probability
    no_source, no_target    opinion, probability
    polarity                opinion, its polarity
    joins                   two opinions that are pieces of one expression
    senses, roles           span, its verb sense or semantic role; only with a role labeller

The rank is that of the best tagging that has the span, from 1.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from jointie.mln.instance import Atoms
from jointie.task import Scores
from jointie.tasks.opinion.metrics import bits
from jointie.tasks.opinion.sentences import KINDS, Mention, Opinion, Range, Sentence, Span

LABELS = dict(zip(KINDS, "OTS", strict=True))
KIND_OF = {label: kind for kind, label in LABELS.items()}
NONE = "N"
NAME = re.compile(r"W\d+_\d+")


class LinkKind(NamedTuple):
    name: str
    argument: str  # a kind of span
    absent: str  # the key of the scores that say that an opinion has no such argument
    predicate: str
    implicit: str  # the predicate that says so


LINKS = (
    LinkKind("is_from", "source", "no_source", "Is_from", "Implicit_src"),
    LinkKind("is_about", "target", "no_target", "Is_about", "Implicit_trg"),
)


def name_of(first: int, last: int) -> str:
    return f"W{first}_{last}"


@lru_cache(maxsize=1 << 16)
def range_of(name: str) -> Range:
    first, last = name[1:].split("_")
    return int(first), int(last)


def complete(scores: Scores, labels: dict[str, str], links: Atoms) -> Atoms:
    """All true atoms, given the chosen spans' labels and the links by predicate."""
    names = dict.fromkeys(row[0] for row in scores["spans"])
    true = {"Span": [(name, labels.get(name, NONE)) for name in names], **links}
    for relation in LINKS:
        linked = {opinion for opinion, _ in links[relation.predicate]}
        true[relation.implicit] = [(o,) for o, _ in scores[relation.absent] if o not in linked]
    return true


def gold(sentence: Sentence, scores: Scores) -> Atoms:
    """Each piece of a gold span becomes the free candidate most like it, if any meets it."""
    labels: dict[str, str] = {}
    chosen: dict[tuple[str, Span], list[str]] = defaultdict(list)
    offers = [
        (likeness(bits(*range_of(name)), bits(*piece)), chance, name, label, span, piece)
        for name, label, _, chance, _ in scores["spans"]
        for span in sentence.spans(KIND_OF[label])
        for piece in sentence.token_ranges(span)
    ]
    taken = 0
    served: dict[tuple[str, Range], str] = {}
    for alike, _, name, label, span, piece in sorted(offers, reverse=True):
        tokens = bits(*range_of(name))
        if alike and (label, piece) not in served and not tokens & taken:
            labels[name], served[label, piece] = label, name
            taken |= tokens
        if served.get((label, piece)) == name:  # two spans can share a piece
            chosen[label, span].append(name)
    links = {}
    for relation in LINKS:
        wanted = {
            pair
            for opinion, argument in sentence.pairs(relation.name)
            for pair in product(chosen["O", opinion], chosen[LABELS[relation.argument], argument])
        }
        links[relation.predicate] = [
            (o, a) for o, a, _ in scores[relation.name] if (o, a) in wanted
        ]
    return complete(scores, labels, links)


def likeness(one: int, other: int) -> float:
    """The Jaccard index of two sets of tokens."""
    return (one & other).bit_count() / ((one | other).bit_count() or 1)


def label(sentence: Sentence, scores: Scores, true: Atoms) -> Sentence:
    """The sentence with these atoms as its labels. Under soft rules, a link counts only if its
    spans have the right labels."""
    labels = dict.fromkeys((name, label) for name, label in true.get("Span", ()) if label != NONE)
    if not labels:
        return sentence.with_opinions((), origin="predicted")
    chance = {(name, label): p for name, label, _, p, _ in scores["spans"]}
    polarity = dict(scores["polarity"])

    def span(names: Iterable[str]) -> Span:
        return tuple(sorted(sentence.characters(*range_of(name)) for name in names))

    opinions: list[Opinion] = []
    mentions = [
        Mention(KIND_OF[label], span([name]), chance[name, label])
        for name, label in labels
        if label != "O"
    ]
    for pieces in _expressions([name for name, label in labels if label == "O"], scores):
        surest = max(pieces, key=lambda name: chance[name, "O"])
        mentions.append(Mention("opinion", span(pieces), chance[surest, "O"]))
        sources, targets = (
            sorted(
                {
                    span([argument])
                    for opinion, argument in true.get(relation.predicate, ())
                    if opinion in pieces and (argument, LABELS[relation.argument]) in labels
                }
            )
            for relation in LINKS
        )
        for source, target in product(sources or [()], targets or [()]):
            opinions.append(Opinion(span(pieces), source, target, polarity[surest]))
    return sentence.with_opinions(opinions, mentions, "predicted")


def _expressions(opinions: list[str], scores: Scores) -> list[list[str]]:
    """The chosen opinions from left to right, with the pieces of one expression together."""
    joins = {(left, right) for left, right in scores["joins"]}
    expressions: list[list[str]] = []
    for name in sorted(opinions, key=range_of):
        if expressions and (expressions[-1][-1], name) in joins:
            expressions[-1].append(name)
        else:
            expressions.append([name])
    return expressions


def candidates(sentence: Sentence, scores: Scores, n_best: int | None) -> Sentence:
    """The sentence with every candidate of the n best taggings as a label: the most that any
    system could find."""
    rows = [row for row in scores["spans"] if n_best is None or row[2] <= n_best]
    spans = {(name, label): (sentence.characters(*range_of(name)),) for name, label, *_ in rows}
    opinions = [
        Opinion(spans[o, "O"], source=spans[a, "S"])
        for o, a, _ in scores["is_from"]
        if (o, "O") in spans and (a, "S") in spans
    ] + [
        Opinion(spans[o, "O"], target=spans[a, "T"])
        for o, a, _ in scores["is_about"]
        if (o, "O") in spans and (a, "T") in spans
    ]
    mentions = [Mention(KIND_OF[label], span) for (_, label), span in spans.items()]
    return sentence.with_opinions(opinions, mentions, "predicted")
