"""Overlap and exact matching of spans and links, and Sentiment Graph F1.

A set of tokens is an integer with one bit for each.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from jointie.mln.errors import InputError
from jointie.task import Counts
from jointie.tasks.opinion.sentences import KINDS, RELATIONS, Sentence, Span

Graph = list[tuple[str | None, int, int, int]]  # polarity, source, target, expression

NOTHING = Counts(0, 0, 0, 0)


def count(gold: Sentence, predicted: Sentence) -> dict[str, Counts]:
    if gold.text.rstrip(" ") != predicted.text.rstrip(" "):
        raise InputError(f"sentence '{gold.id}' has another text in the predictions")
    theirs, ours = _items(gold), _items(predicted)
    counts = {}
    for name in (*KINDS, *RELATIONS):
        wanted, given = theirs[name], ours[name]
        overlap = same = NOTHING
        if wanted or given:
            meets: Callable[[Any, Any], int] = int.__and__ if name in KINDS else _both_meet
            correct = sum(any(meets(one, other) for other in wanted) for one in given)
            found = sum(any(meets(one, other) for other in given) for one in wanted)
            overlap, same = Counts(correct, len(given), found, len(wanted)), _same(wanted, given)
        counts[f"{name}.overlap"], counts[f"{name}.exact"] = overlap, same
    truth, guess = _graph(gold), _graph(predicted)
    counts["sentiment_graph"] = Counts(
        _credit(guess, truth), len(guess), _credit(truth, guess), len(truth)
    )
    return counts


def exact(gold: Sentence, predicted: Sentence) -> dict[str, Counts]:
    """Only the exact matches, by kind and relation."""
    theirs, ours = _items(gold), _items(predicted)
    return {name: _same(theirs[name], ours[name]) for name in theirs}


def _same(wanted: set[Any], given: set[Any]) -> Counts:
    same = len(wanted & given)
    return Counts(same, len(given), same, len(wanted))


def bits(first: int, last: int) -> int:
    return (1 << last) - (1 << first)


def token_set(sentence: Sentence, span: Span) -> int:
    found = 0
    for first, last in sentence.token_ranges(span):
        found |= bits(first, last)
    return found


def _both_meet(one: tuple[int, int], other: tuple[int, int]) -> int:
    return one[0] & other[0] and one[1] & other[1]


def _items(sentence: Sentence) -> dict[str, set[Any]]:
    """The distinct spans by kind and links by relation."""
    items: dict[str, set[Any]] = {}
    tokens: dict[Span, int] = {}
    for kind in KINDS:
        of_kind = {span: token_set(sentence, span) for span in sentence.spans(kind)}
        items[kind] = set(of_kind.values())
        tokens |= of_kind
    for name in RELATIONS:
        items[name] = {(tokens[opinion], tokens[other]) for opinion, other in sentence.pairs(name)}
    return items


def _graph(sentence: Sentence) -> Graph:
    """Tuples as the official scorer of SemEval-2022 Task 10 sees them."""
    tokens = sentence.tokens
    missing = 1 << len(tokens)  # a token of its own, so that it matches only another missing one

    def aligned(span: Span) -> int:
        """A piece that starts inside a token is lost; one that ends inside one never ends."""
        found = 0
        for start, end in span:
            first = bisect_left(tokens, start, key=itemgetter(0))
            last = bisect_left(tokens, end, first, key=itemgetter(1))
            if first < len(tokens) and tokens[first][0] == start:
                ends = last < len(tokens) and tokens[last][1] == end
                found |= bits(first, last + 1 if ends else len(tokens))
        return found

    return [
        (
            o.polarity,
            aligned(o.source) or missing,
            aligned(o.target) or missing,
            aligned(o.expression),
        )
        for o in sentence.opinions
    ]


def _credit(graph: Graph, other: Graph) -> float:
    """A tuple that meets one of its polarity earns its best share of tokens with any it meets."""
    total = 0.0
    for polarity, *own in graph:
        met = [(sign, [a & b for a, b in zip(own, rest, strict=True)]) for sign, *rest in other]
        met = [(sign, shared) for sign, shared in met if all(shared)]
        if any(sign == polarity for sign, _ in met):
            total += max(
                sum(s.bit_count() / o.bit_count() for s, o in zip(shared, own, strict=True)) / 3
                for _, shared in met
            )
    return total
