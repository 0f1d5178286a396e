"""Entities as tags, and candidates from tags.

Tags cannot overlap, so nested entities go into layers, innermost first, each with its own tagger.
A tagger's work grows with the square of its types, so the rarest share one kind, which a
classifier then divides.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, permutations
from typing import Self

import numpy as np
from scipy.special import softmax

from jointie.extraction.candidates import Tagged, of_best_taggings, under_bonuses
from jointie.extraction.lattice import Lattice, tag_count, tags_of
from jointie.extraction.partial import Partial
from jointie.extraction.passage import Passage
from jointie.extraction.text import Range
from jointie.mln.errors import InputError
from jointie.mln.language.syntax import Program
from jointie.mln.notes import Notes
from jointie.task import Scores
from jointie.tasks.spans.gold import learnable
from jointie.tasks.spans.scorers import windows
from jointie.tasks.spans.scorers.settings import SpanSettings
from jointie.tasks.spans.scorers.windows import Reading, Typed, Window
from jointie.tasks.spans.text_rules import DEMAND, Advice, Guide

MAX_KINDS = 20
MAX_LAYERS = 4
THIN_LAYER = 0.01  # a layer with a smaller share of the entities gets no tagger
AT_ONCE = 256  # windows read together
LONGEST = 40  # tokens in a span that rules weigh, unless training saw one of over half as many
MISSED = (
    0.8  # training must find this share of the mentions that the annotator seems to have missed
)

Pair = tuple[Range, Range]


@dataclass(frozen=True)
class Tagset:
    types: list[str]  # each is the kind of its number
    rare: list[str]  # the types that share the last kind
    relations: list[str]
    layers: int
    reach: int
    longest: int = 0  # tokens in a training entity
    by_sentence: bool = True  # whether entities keep within sentences
    densities: Sequence[float] = ()  # by layer, the marked entities for each training token

    @classmethod
    def learn(
        cls, settings: SpanSettings, passages: Sequence[Passage]
    ) -> tuple[Self, list[Window]]:
        """With the windows to train on."""
        passages = learnable(passages)
        if not any(passage.entities for passage in passages):
            raise InputError("the training documents have no entities")
        by_sentence = windows.keeps_to_sentences(passages)
        reach = windows.needed_reach(passages) if settings.reach is None else settings.reach
        counts = Counter(entity.label for passage in passages for entity in passage.entities)
        ranked = sorted(counts, key=lambda label: (-counts[label], label))
        common = len(ranked) if len(ranked) <= MAX_KINDS else MAX_KINDS - 1
        relations = sorted({link.label for passage in passages for link in passage.links})
        labels = ranked[:common], ranked[common:], relations
        with Notes() as notes:
            found = windows.training_windows(passages, reach, by_sentence, notes)
            layered = [cls(*labels, 0, reach)._layered(window) for window in found]
            sizes = Counter(layer for rows in layered for *_, layer in rows)
            thick = sum(size >= THIN_LAYER * sizes.total() for size in sizes.values())
            layers = min(max(thick, 1), MAX_LAYERS)
            lost = {
                (window.id, window.first + first, window.first + last, kind)
                for window, rows in zip(found, layered, strict=True)
                for first, last, kind, layer in rows
                if layer >= layers
            }
            for name, *_ in sorted(lost):
                text = "a training entity is nested too deeply to be learned"
                notes.add("deep entities", f"document {name}", text)
        longest = max((last - first for it in found for first, last, _ in it.entities), default=0)
        tokens = sum(len(window.words) for window in found)
        densities = [sizes[layer] / tokens for layer in range(layers)]
        return cls(*labels, layers, reach, longest, by_sentence, densities), found

    @property
    def tags(self) -> int:
        return tag_count(len(self._kinds))

    @property
    def _kinds(self) -> list[list[str]]:
        """The types of each."""
        return [[label] for label in self.types] + ([self.rare] if self.rare else [])

    def _layered(self, window: Window) -> list[tuple[int, int, int, int]]:
        """Rows of first token, end, kind and layer. An entity lies above the shorter ones that it
        meets, and above its own span's commoner types."""
        kinds = {label: kind for kind, label in enumerate(self.types)}
        rows = [(a, b, kinds.get(label, len(kinds))) for a, b, label in window.entities]
        height, layered = [0] * len(window.words), []
        for first, last, kind in sorted(rows, key=lambda row: (row[1] - row[0], row[2])):
            layered.append((first, last, kind, layer := max(height[first:last])))
            height[first:last] = [layer + 1] * (last - first)
        return layered

    def gold_tags(self, window: Window) -> list[list[int]]:
        """By layer and token."""
        rows = self._layered(window)
        return [
            tags_of((row[:3] for row in rows if row[3] == layer), len(window.words))
            for layer in range(self.layers)
        ]

    def is_complete(self, window: Window) -> bool:
        """Whether every entity in it is marked."""
        return window.marked == 1 and {*self.types, *self.rare}.isdisjoint(window.unannotated)

    def partial_tags(self, window: Window) -> list[Partial]:
        """By layer, for a window that may have unmarked entities."""
        annotated = [set(labels).isdisjoint(window.unannotated) for labels in self._kinds]
        marked = np.where(annotated, window.marked, 0.0)
        odds = MISSED * (1 - window.marked) / window.marked
        return [
            Partial.of(tags, marked, odds * density * len(tags))
            for tags, density in zip(self.gold_tags(window), self.densities, strict=True)
        ]

    def guide(self, program: Program) -> Guide:
        return Guide(program, self.types + self.rare, max(LONGEST, 2 * self.longest))

    def spans(
        self, window: Window, lattices: Sequence[Lattice], n_best: int, floor: float
    ) -> list[Tagged]:
        """The candidates. Types that only the rules know have kinds after the taggers' own."""
        if (advice := window.advice) is None:
            return sorted(of_best_taggings(lattices, n_best, floor))
        known = len(self.types) + len(self.rare)
        bonuses = advice.soft + advice.hard
        # The scorer knows nothing of such a type, so only the rules can speak for it.
        favoured = bonuses[..., known:] > bonuses[..., :known].max(2, keepdims=True)
        bonuses[..., known:][~favoured] = -np.inf
        firsts = [*range(len(self._kinds)), *range(known, len(advice.types))]
        bonuses, wanted = (np.maximum.reduceat(it, firsts, 2) for it in (bonuses, advice.wanted))
        return under_bonuses(lattices, bonuses, wanted, floor)

    def of_rare_kind(self, spans: Sequence[Tagged]) -> list[Range]:
        return [span[:2] for span in spans if self.rare and span.kind == len(self.types)]

    def reading(
        self, window: Window, spans: Sequence[Tagged], rare: np.ndarray, floor: float
    ) -> Reading:
        """Still without links. ``rare`` divides each span `of_rare_kind` among the rare types."""
        reading, divisions, advice = Reading({}, set(), {}), iter(rare.tolist()), window.advice
        unseen = advice.types[len(self.types) + len(self.rare) :] if advice else []
        kinds = self._kinds + [[label] for label in unseen]
        for first, last, kind, rank, chance in spans:
            shares = dict.fromkeys(kinds[kind], 1.0)
            if kinds[kind] is self.rare:
                shares = _advised(
                    dict(zip(self.rare, next(divisions), strict=True)), first, last, advice
                )
            if rank == 1:
                reading.best.add((first, last, max(shares, key=shares.__getitem__)))
            for label, share in shares.items():
                wanted = advice is not None and advice.wanted[advice.place(first, last, label)]
                if chance * share >= floor or (first, last, label) in reading.best or wanted:
                    reading.entities[first, last, label] = chance * share
        return reading

    def pairs(self, entities: dict[Typed, float], floor: float) -> dict[Pair, float]:
        """The ordered pairs of spans worth judging, each with the chance that both are entities."""
        real: dict[Range, float] = defaultdict(float)
        for (first, last, _), chance in entities.items() if self.relations else ():
            real[first, last] = min(1.0, real[first, last] + chance)
        both = {(a, b): real[a] * real[b] for a, b in permutations(real, 2)}
        return {pair: chance for pair, chance in both.items() if chance >= floor}

    def links(
        self, pairs: dict[Pair, float], chances: np.ndarray, floor: float
    ) -> dict[tuple[Range, Range, str], float]:
        """From probabilities by pair and relation, those that are not hopeless."""
        listed, both = list(pairs), np.array(list(pairs.values()))
        return {
            (*listed[pair], self.relations[relation]): float(chances[pair, relation])
            for pair, relation in np.argwhere(chances * both[:, None] >= floor).tolist()
        }

    def score(
        self,
        passages: Sequence[Passage],
        read: Callable[[list[Window]], list[Reading]],
        guide: Guide | None,
    ) -> list[Scores]:
        by_passage = [windows.windows_of(it, self.reach, self.by_sentence) for it in passages]
        advised = (
            window.advised(passage, guide)
            for passage, own in zip(passages, by_passage, strict=True)
            for window in own
        )

        def readings() -> Iterator[Reading]:
            while some := list(islice(advised, AT_ONCE)):
                yield from map(windows.with_bonuses, some, read(some))

        found = readings()
        return [
            windows.as_scores(passage, own, list(islice(found, len(own))), guide)
            for passage, own in zip(passages, by_passage, strict=True)
        ]


def _advised(
    shares: dict[str, float], first: int, last: int, advice: Advice | None
) -> dict[str, float]:
    """A span's shares of the rare types, after the bonuses of each."""
    if advice is None:
        return shares
    places = [advice.place(first, last, label) for label in shares]
    bonuses = np.array([advice.soft[at] + max(advice.hard[at], -DEMAND) for at in places])
    logits = np.log(np.array(list(shares.values())) + 1e-12) + bonuses
    return dict(zip(shares, softmax(logits).tolist(), strict=True))
