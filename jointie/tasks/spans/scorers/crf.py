"""The CRF scorer for spans: features of the words' spelling, and a classifier of relations."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import permutations
from typing import Self

from jointie.extraction.crf import CrfModel
from jointie.extraction.features import EDGE, Features, of_edges, of_gap, of_token, shape, size
from jointie.extraction.lattice import Lattice
from jointie.extraction.linear import Classifier, Example, Tagger, TaggerData
from jointie.extraction.passage import Passage
from jointie.extraction.text import Range
from jointie.tasks.spans.scorers.settings import CrfSettings
from jointie.tasks.spans.scorers.tagset import Tagset
from jointie.tasks.spans.scorers.windows import Reading, Typed, Window

NO_LINK = ""  # the class of a pair without a relation, which no label can be
TYPE_C = 3.0  # the inverse of the L2 penalty of the classifier of rare types


class SpansCrf(CrfModel):
    Settings = CrfSettings

    @cached_property
    def tagset(self) -> Tagset:
        return Tagset(**self.own["tagset"])

    @classmethod
    def trained(
        cls, settings: CrfSettings, passages: Sequence[Passage], dev: object, seed: int
    ) -> Self:
        """Nothing here is random, so the seed has no effect."""
        tagset, windows = Tagset.learn(settings, passages)
        views = [View(window.words) for window in windows]
        types: list[Example] = [
            (view.span((first, last)), label, 1)
            for window, view in zip(windows, views, strict=True)
            for first, last, label in window.entities
            if label in tagset.rare
        ]
        links = list(_link_examples(settings, tagset, windows, views))
        classifiers = {
            "rare": Classifier.train(types, TYPE_C),
            "relations": Classifier.train(links, settings.link_c),
        }
        taggers = _taggers(settings, tagset, windows, [view.tokens() for view in views])
        return cls(settings, {"tagset": asdict(tagset)}, taggers, classifiers)

    def read(self, windows: list[Window]) -> list[Reading]:
        views = [View(window.words) for window in windows]
        lattices = self.lattices([view.tokens() for view in views])
        return list(map(self._reading, windows, views, lattices))

    def _reading(self, window: Window, view: View, lattices: Sequence[Lattice]) -> Reading:
        tagset, floor = self.tagset, self.settings.floor
        spans = tagset.spans(window, lattices, self.settings.n_best, floor)
        features = [view.span(span) for span in tagset.of_rare_kind(spans)]
        rare = self.classifiers["rare"].probabilities(features, tagset.rare)
        reading = tagset.reading(window, spans, rare, floor)
        likeliest = {
            it[:2]: it[2] for it in sorted(reading.entities, key=reading.entities.__getitem__)
        }
        pairs, best = tagset.pairs(reading.entities, floor), sorted(reading.best)
        features = [view.pair(*pair, likeliest, best) for pair in pairs]
        chances = self.classifiers["relations"].probabilities(features, tagset.relations)
        return reading._replace(links=tagset.links(pairs, chances, floor))


def _taggers(
    settings: CrfSettings, tagset: Tagset, windows: list[Window], tokens: list[list[Features]]
) -> list[Tagger]:
    if all(map(tagset.is_complete, windows)):
        return [
            TaggerData(tokens, tags).train(range(len(tokens)), tagset.tags, settings)
            for tags in zip(*map(tagset.gold_tags, windows), strict=True)
        ]
    return [
        Tagger.from_partial_labels(tokens, annotations, settings.c2)
        for annotations in zip(*map(tagset.partial_tags, windows), strict=True)
    ]


def _link_examples(
    settings: CrfSettings, tagset: Tagset, windows: list[Window], views: list[View]
) -> Iterator[Example]:
    """One for each relation of each pair of entities. A pair without any may have a relation that
    its corpus does not annotate, so it is shared out as the other corpora suggest."""
    pairs = []
    for window, view in zip(windows, views, strict=True):
        kinds = {entity[:2]: entity[2] for entity in window.entities}
        unknown = [name for name in tagset.relations if name in window.unannotated]
        for pair in permutations(kinds, 2) if len(unknown) < len(tagset.relations) else ():
            features = view.pair(*pair, kinds, window.entities)
            pairs.append((features, window.links.get(pair, []), unknown))
    guesses = {}
    for name in sorted({name for *_, unknown in pairs for name in unknown}):
        known = [(it, name in labels, 1) for it, labels, unknown in pairs if name not in unknown]
        guesses[name] = Classifier.train(known, settings.link_c).chances([it[0] for it in pairs])
    for number, (features, labels, unknown) in enumerate(pairs):
        if labels:
            yield from ((features, label, 1) for label in labels)
            continue
        shares = {name: guesses[name][number] for name in unknown}
        shares[NO_LINK] = max(0, 1 - sum(shares.values()))
        yield from ((features, label, share) for label, share in shares.items() if share)


class View:
    """The features of one window."""

    def __init__(self, spelt: list[str]) -> None:
        self.spelt = spelt
        self.words = [word.lower() for word in spelt] + [EDGE] * 3
        self.shapes = [shape(word) for word in spelt] + [EDGE] * 3

    def tokens(self) -> list[Features]:
        words, shapes = self.words, self.shapes
        return [
            [
                *of_token(word, words, i),
                f"end4 {words[i][-4:]}",
                f"end-1 {words[i - 1][-3:]}",
                f"end+1 {words[i + 1][-3:]}",
                f"shapes-1 {shapes[i - 1]} {shapes[i]}",
                f"shapes+1 {shapes[i]} {shapes[i + 1]}",
                f"shapes {' '.join(shapes[i + step] for step in range(-2, 3))}",
                f"w-1,shape {words[i - 1]} {shapes[i]}",
                f"shape,w+1 {shapes[i]} {words[i + 1]}",
            ]
            for i, word in enumerate(self.spelt)
        ]

    def span(self, span: Range) -> Features:
        inside = self.words[slice(*span)]
        return ["bias", *of_edges(self.words, *span, "span"), *(f"in {word}" for word in inside)]

    def pair(
        self, head: Range, tail: Range, types: dict[Range, str], others: Iterable[Typed]
    ) -> Features:
        """``others`` are the entities that may lie between the two."""
        words, (left, right) = self.words, sorted((head, tail))
        start, end = left[1], max(left[1], right[0])
        side = ("R" if left == head else "L") + ("" if left[1] <= right[0] else " overlap")
        kinds = f"{side} {types[head]} {types[tail]}"
        between = words[start:end]
        passed = [it for it in others if start <= it[0] and it[1] <= end]
        rivals = [sum(it[2] == types[span] for it in passed) > 0 for span in (head, tail)]
        marks = min(2, sum(not word[:1].isalnum() for word in between))
        outline = self._outline(start, end, passed)
        return [
            "bias",
            *of_edges(words, *head, "head"),
            *of_edges(words, *tail, "tail"),
            *(f"head in {word}" for word in words[slice(*head)]),
            *(f"tail in {word}" for word in words[slice(*tail)]),
            *(f"head near {word}" for word in words[max(0, head[0] - 3) : head[0]]),
            *of_gap(between, side),
            *of_gap(outline, kinds),
            f"types {kinds}",
            f"gap {side} {size(end - start)}",
            f"gap {kinds} {size(end - start)}",
            f"passed {kinds} {min(len(passed), 3)}",
            f"rivals {kinds} {rivals} {marks}",
            f"before {kinds} {words[left[0] - 1]}",
            f"opens {kinds} {words[start]}",
            f"closes {kinds} {words[end - 1]}",
            f"after {kinds} {words[right[1]]}",
            *(
                f"around {types[head]} {types[tail]} {word[:5]}"
                for word in self._around(left, right)
            ),
        ]

    def _outline(self, start: int, end: int, passed: Sequence[Typed]) -> list[str]:
        """The words of a gap, with each entity reduced to its type."""
        outline: list[str] = self.words[start:end]
        for first, last, label in passed:
            outline[first - start : last - start] = [f"<{label}>"] + [""] * (last - first - 1)
        return list(filter(None, outline))

    def _around(self, left: Range, right: Range) -> Iterable[str]:
        near = (
            self.words[max(0, left[0] - 4) : left[1] + 6]
            + self.words[max(0, right[0] - 6) : right[1] + 4]
        )
        return dict.fromkeys(near)
