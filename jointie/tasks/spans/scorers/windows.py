"""A scorer reads a passage in windows: one sentence each, or a few if relations cross sentences."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from jointie.extraction.passage import Entity, Passage
from jointie.extraction.text import MAX_SEGMENT, Range
from jointie.mln.notes import Notes
from jointie.task import Scores
from jointie.tasks.spans import text_rules
from jointie.tasks.spans.atoms import name_of
from jointie.tasks.spans.scorers.settings import MAX_REACH
from jointie.tasks.spans.text_rules import Advice, Guide

MAX_WINDOW = 250  # tokens, which leaves room for a transformer's subwords
COVERAGE = 0.95  # the share of the training relations that windows should hold
CROSSING = 0.02  # the share of the entities that may cross the end of a sentence by mistake
COVERED = 0.9  # the share of the tokens, above which entities are the fields of a record

Typed = tuple[int, int, str]  # a range of a window's tokens, and a type


class Window(NamedTuple):
    id: str
    group: str
    first: int  # the passage's token with which it starts
    words: list[str]
    entities: list[Typed]
    links: dict[tuple[Range, Range], list[str]]
    unannotated: tuple[str, ...]  # these two are the passage's
    marked: float
    advice: Advice | None = None

    def advised(self, passage: Passage, guide: Guide | None) -> Window:
        if guide is None or not guide.has_advice:
            return self
        return self._replace(advice=guide.advice(passage, self.first, self.first + len(self.words)))


class Reading(NamedTuple):
    """What a scorer says about a window."""

    entities: dict[Typed, float]
    best: set[Typed]  # those of the best tagging
    links: dict[tuple[Range, Range, str], float]
    bonuses: Mapping[Typed, float] = {}  # from soft rules, and already in the probabilities


def with_bonuses(window: Window, reading: Reading) -> Reading:
    if (advice := window.advice) is None:
        return reading
    bonuses = {typed: float(advice.soft[advice.place(*typed)]) for typed in reading.entities}
    return reading._replace(bonuses=bonuses)


def keeps_to_sentences(passages: Sequence[Passage]) -> bool:
    """Whether the ends of sentences bound the entities. They do not where entities cross them, or
    cover the text as the fields of a citation or an address do."""
    crossing, covered = [], 0
    for passage in passages:
        ranges, stops = list(map(passage.token_range, passage.entities)), passage.stops
        crossing += [bisect_right(stops, a) < bisect_right(stops, b - 1) for a, b in ranges]
        covered += len({token for span in ranges for token in range(*span)})
    tokens = sum(len(passage.tokens) for passage in passages)
    return sum(crossing) <= CROSSING * len(crossing) and covered <= COVERED * tokens


def _stops(passage: Passage, by_sentence: bool = True) -> list[int]:
    """The ends of the sentences, or of the whole passage, with overlong ones cut."""
    return [
        min(at + MAX_SEGMENT, last)
        for first, last in (passage.sentences if by_sentence else [(0, len(passage.tokens))])
        for at in range(first, last, MAX_SEGMENT)
    ]


def _bounds(passage: Passage, reach: int, by_sentence: bool) -> Iterator[Range]:
    stops, covered = _stops(passage, by_sentence), 0
    for number, first in enumerate([0, *stops][:-1]):
        last = max(it for it in stops[number : number + reach + 1] if it - first <= MAX_WINDOW)
        if last > covered:
            yield first, last
            covered = last


def needed_reach(passages: Sequence[Passage]) -> int:
    distances: Counter[int] = Counter()
    for passage in passages:
        stops = _stops(passage)
        for link in passage.links:
            head, tail = (bisect_right(stops, passage.token_range(end)[0]) for end in link[:2])
            distances[abs(head - tail)] += 1
    for reach in range(MAX_REACH):
        if sum(distances[near] for near in range(reach + 1)) >= COVERAGE * distances.total():
            return reach
    return MAX_REACH


def windows_of(passage: Passage, reach: int, by_sentence: bool = True) -> list[Window]:
    """Each with the labels that lie wholly in it, widened to whole tokens."""
    words, windows = passage.words, []
    ranges = {entity: passage.token_range(entity) for entity in passage.entities}
    starting, leaving = defaultdict(list), defaultdict(list)
    for entity, (start, _) in ranges.items():
        starting[start].append(entity)
    for link in passage.links:
        leaving[link.head].append(link)
    for first, last in _bounds(passage, reach, by_sentence):
        inside: dict[Entity, Range] = {
            entity: (start - first, ranges[entity][1] - first)
            for start in range(first, last)
            for entity in starting.get(start, ())
            if start < ranges[entity][1] <= last
        }
        links = defaultdict(list)
        for head, tail, label in (link for entity in inside for link in leaving[entity]):
            if tail in inside and inside[head] != inside[tail]:
                links[inside[head], inside[tail]].append(label)
        entities = sorted({(*span, entity.label) for entity, span in inside.items()})
        labels = entities, dict(links), passage.unannotated, passage.marked
        windows.append(Window(passage.id, passage.group, first, words[first:last], *labels))
    return windows


def training_windows(
    passages: Sequence[Passage], reach: int, by_sentence: bool, notes: Notes
) -> list[Window]:
    """The windows of all the passages. The gold that no prediction could match is counted."""
    found = []
    for passage in passages:
        found += (windows := windows_of(passage, reach, by_sentence))
        where = f"document {passage.id}"
        spans = {_moved(it, window) for window in windows for it in window.entities}
        pairs = {(_moved(a, it), _moved(b, it)) for it in windows for a, b in it.links}
        for entity in passage.entities:
            span = passage.token_range(entity)
            if span not in spans:
                notes.add("crossing", where, "a training entity crosses the end of a sentence")
            elif passage.entity(*span, entity.label) != entity:
                notes.add("cutting", where, "a training entity cuts a word, and is widened")
        for head, tail, _ in passage.links:
            if (pair := (passage.token_range(head), passage.token_range(tail))) not in pairs:
                fault = "joins a span to itself" if pair[0] == pair[1] else "is out of reach"
                notes.add(fault, where, f"a training relation {fault}, and is left out")
    return found


def _moved(span: Range | Typed, window: Window) -> Range:
    """In the passage's tokens."""
    return span[0] + window.first, span[1] + window.first


def as_scores(
    passage: Passage, windows: Sequence[Window], readings: Sequence[Reading], guide: Guide | None
) -> Scores:
    """The rows that `atoms` describes. Where windows overlap, their readings are averaged."""
    entities: dict[tuple[Range, str], float] = defaultdict(float)
    best: Counter[tuple[Range, str]] = Counter()
    links: dict[tuple[Range, Range, str], list[float]] = defaultdict(list)
    bonuses: dict[tuple[Range, str], float] = {}
    seen_by: dict[int, set[int]] = defaultdict(set)  # the windows of each token
    for number, (window, reading) in enumerate(zip(windows, readings, strict=True)):
        for token in range(window.first, window.first + len(window.words)):
            seen_by[token].add(number)
        for typed, chance in reading.entities.items():
            entities[_moved(typed, window), typed[2]] += chance
            if typed in reading.best:
                best[_moved(typed, window), typed[2]] += 1
        bonuses |= {(_moved(it, window), it[2]): b for it, b in reading.bonuses.items() if b}
        for (head, tail, label), chance in reading.links.items():
            links[_moved(head, window), _moved(tail, window), label].append(chance)

    def name(span: Range) -> str:
        return name_of(passage.entity(*span, ""))

    def readers(*spans: Range) -> int:
        return len(seen_by[min(spans)[0]] & seen_by[max(end for _, end in spans) - 1])

    scores: Scores = {
        "entities": [
            [
                name(span),
                label,
                round(total / readers(span), 5),
                2 * best[span, label] > readers(span),
            ]
            for (span, label), total in sorted(entities.items())
        ],
        "links": [
            [name(head), name(tail), label, round(sum(chances) / len(chances), 5)]
            for (head, tail, label), chances in sorted(links.items())
        ],
    }
    if guide is not None and guide.predicates:
        spans = sorted({span for span, _ in entities})
        scores["facts"] = text_rules.facts(passage, spans, guide.predicates)
        scores["bonuses"] = [[name(span), label, it] for (span, label), it in bonuses.items()]
    return scores
