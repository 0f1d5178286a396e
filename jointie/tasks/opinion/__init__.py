"""Fine-grained opinion extraction: who holds which opinion about what."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, TextIO

from jointie.extraction.passage import Link
from jointie.extraction.text import touched
from jointie.mln.instance import Atoms
from jointie.records import numbered
from jointie.task import Counts, Highlight, Markup, Probability, Scores, Task
from jointie.tasks.opinion import atoms, corpora, metrics, semeval, sentences
from jointie.tasks.opinion.scorers import Crf, EncoderScorer
from jointie.tasks.opinion.sentences import KINDS, RELATIONS, Sentence
from jointie.tasks.opinion.systems import DESCRIPTIONS, SYSTEMS

DEPTHS = (1, 5, 10, 30)  # of the n-best list, for candidate recall


class OpinionTask(Task[Sentence]):
    name = "opinion"
    scorers = {"crf": Crf, "encoder": EncoderScorer}  # noqa: RUF012
    systems = SYSTEMS
    descriptions = DESCRIPTIONS
    default_systems = ("pipeline", "greedy", "ilp", "mln", "mln-learned")
    headline = (*(f"{name}.overlap.f1" for name in (*KINDS, *RELATIONS)), "sentiment_graph.f1")
    objective = headline
    primary = "sentiment_graph.f1"
    sample = Path(__file__).parent / "sample"
    sample_note = "synthetic"

    splits = staticmethod(corpora.splits)
    segment = staticmethod(sentences.segment)
    count = staticmethod(metrics.count)

    def read(self, path: Path) -> list[Sentence]:
        return semeval.read(path, strict=False)

    def parse(self, records: Sequence[Any], name: str, predicted: bool = False) -> list[Sentence]:
        return semeval.parse(numbered(records, name), strict=False)

    def gold(self, document: Sentence, scores: Scores) -> Atoms:
        return atoms.gold(document, scores)

    def label(self, document: Sentence, scores: Scores, true: Atoms) -> Sentence:
        return atoms.label(document, scores, true)

    def write(self, documents: Sequence[Sentence], file: TextIO, like: Path | None = None) -> None:
        semeval.write(documents, file)

    def markup(self, document: Sentence) -> Markup:
        """Each piece of a span is a highlight, and a link joins the first pieces."""
        highlights: list[Highlight] = []
        first = {}
        for entity in document.entities:
            first[entity] = len(highlights)
            said = document.confidences.get(entity), entity.attribute or None
            highlights += [Highlight(*piece, entity.label, *said) for piece in entity.pieces]
        links = [(label, first[head], first[tail]) for head, tail, label in document.links]
        return Markup(document.text, highlights, links)

    def words_of(self, document: Sentence, constant: str) -> str | None:
        if not atoms.NAME.fullmatch(constant):
            return None
        return document.text[slice(*document.characters(*atoms.range_of(constant)))]

    def confident(
        self, document: Sentence, scores: Scores, true: Atoms, probability: Probability
    ) -> Markup:
        """A span or a link keeps the scorer's own probability if the system has no rules."""
        kinds = {it.name: it.predicate for it in atoms.LINKS}
        local = {(name, o, a): chance for name in kinds for o, a, chance in scores[name]}

        def joint(highlight: Highlight) -> Highlight:
            tokens = touched(document.tokens, (highlight.start, highlight.end))
            chance = probability("Span", (atoms.name_of(*tokens), atoms.LABELS[highlight.label]))
            return highlight if chance is None else replace(highlight, confidence=chance)

        def of_link(link: Link) -> float | None:
            """That of its surest pair of pieces."""
            ends = (
                [atoms.name_of(*it) for it in document.token_ranges(end.pieces)] for end in link[:2]
            )
            pairs = [pair for pair in product(*ends) if (link.label, *pair) in local]
            known = (probability(kinds[link.label], pair) for pair in pairs)
            chances = [it for it in known if it is not None]
            return max(chances or [local[link.label, a, b] for a, b in pairs], default=None)

        labelled = atoms.label(document, scores, true)
        markup = self.markup(labelled)
        highlights = [joint(highlight) for highlight in markup.highlights]
        return Markup(markup.text, highlights, markup.links, list(map(of_link, labelled.links)))

    def diagnose(
        self, gold: Sequence[Sentence], scores: Sequence[Scores]
    ) -> list[dict[str, Counts]]:
        """How much of the gold is exactly among the candidates: ``best_5.target.recall``, and
        ``candidates.target.recall`` for all of them."""
        depths = {f"best_{n}": n for n in DEPTHS} | {"candidates": None}
        return [
            {
                f"{prefix}.{name}": counts
                for prefix, depth in depths.items()
                for name, counts in metrics.exact(one, atoms.candidates(one, its, depth)).items()
            }
            for one, its in zip(gold, scores, strict=True)
        ]


TASK = OpinionTask()
