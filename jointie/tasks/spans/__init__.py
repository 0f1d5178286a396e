"""Entities and the relations between them, of whatever types the annotations have."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO, get_args

from jointie.extraction.passage import Passage, paragraphs
from jointie.mln.errors import setting
from jointie.mln.instance import Atoms
from jointie.task import Counts, Highlight, Markup, Probability, Scores, Task
from jointie.tasks.spans import atoms, corpora, formats, metrics
from jointie.tasks.spans.formats.reading import Reading
from jointie.tasks.spans.gold import Empty, annotated
from jointie.tasks.spans.scorers import CrfScorer, EncoderScorer
from jointie.tasks.spans.systems import DESCRIPTIONS, SYSTEMS
from jointie.validation import check_names


class SpansTask(Task[Passage]):
    name = "spans"
    scorers = {"crf": CrfScorer, "encoder": EncoderScorer}  # noqa: RUF012
    systems = SYSTEMS
    descriptions = DESCRIPTIONS
    default_system = "mln"
    primary = "relation.strict.f1"
    headline = (*(f"{family}.f1" for family in metrics.FAMILIES), "relation.strict.macro_f1")
    objective = ("entity.f1", primary)
    sample = Path(__file__).parent / "sample.jsonl"
    sample_note = "synthetic"

    splits = staticmethod(corpora.splits)
    segment = staticmethod(paragraphs)
    formats = formats.FORMATS
    options = {  # noqa: RUF012
        "ignore": (),  # labels that are not counted
        "symmetric": (),  # relations that count in either direction
        "overlap": False,  # also count the spans that only overlap the gold
        "strict_tags": False,  # tags that break their scheme make no entity
        "empty": None,  # whether a document without labels is gold, where its file does not say
    }

    def _reading(self, predicted: bool = False, both: bool = False) -> Reading:
        return Reading(predicted, both, self.options["strict_tags"])

    def read(self, path: str | Path) -> list[Passage]:
        return formats.read(path, self._reading())

    def read_predictions(self, path: str | Path) -> list[Passage]:
        return formats.read(path, self._reading(predicted=True))

    def read_both(self, path: Path) -> tuple[list[Passage], list[Passage]]:
        wanted = formats.read(path, self._reading(both=True))
        return wanted, formats.read(path, self._reading(predicted=True, both=True))

    def parse(self, records: Sequence[Any], name: str, predicted: bool = False) -> list[Passage]:
        return formats.parse(records, name, self._reading(predicted))

    def annotated(self, documents: Sequence[Passage]) -> list[Passage]:
        empty = self.options["empty"]
        check_names("value of empty", [empty] if empty else [], get_args(Empty))
        return annotated(documents, empty, setting("empty"))

    def text_of(self, document: Passage) -> str:
        return document.unspaced

    def labels(self, document: Passage) -> Collection[str]:
        return document.labels

    def write(self, documents: Sequence[Passage], file: TextIO, like: Path | None = None) -> None:
        formats.write(documents, file, formats.format_of(like) if like else "plain")

    def save(
        self,
        documents: Sequence[Passage],
        path: str | Path | None,
        format: str | None = None,
        like: Path | None = None,
    ) -> None:
        """Write a file, or a folder for brat. The default format is ``plain``."""
        self.check_format(format)
        format = format or (formats.format_of(like) if like else "plain")
        formats.save(documents, None if path is None else Path(path), format)

    def gold(self, document: Passage, scores: Scores) -> Atoms:
        return atoms.gold(document, scores)

    def label(self, document: Passage, scores: Scores, true: Atoms) -> Passage:
        return atoms.label(document, scores, true)

    def count(self, gold: Passage, predicted: Passage) -> dict[str, Counts]:
        ignore, symmetric, overlap = (self.options[it] for it in ("ignore", "symmetric", "overlap"))
        return metrics.count(gold, predicted, ignore, symmetric, overlap)

    def markup(self, document: Passage) -> Markup:
        index = {entity: number for number, entity in enumerate(document.entities)}
        links = [(label, index[head], index[tail]) for head, tail, label in document.links]
        return Markup(document.text, [Highlight(*entity[:3]) for entity in index], links)

    def words_of(self, document: Passage, constant: str) -> str | None:
        named = atoms.NAME.fullmatch(constant)
        return document.text[slice(*atoms.range_of(constant))] if named else None

    def confident(
        self, document: Passage, scores: Scores, true: Atoms, probability: Probability
    ) -> Markup:
        """Where there is no probability under the rules, the scorer's own stands in."""
        real = atoms.chance_of_entity(scores)
        local: dict[tuple[str, ...], float] = {}
        local |= {(span, label): chance for span, label, chance, _ in scores["entities"]}
        local |= {(a, b, r): chance * real[a] * real[b] for a, b, r, chance in scores["links"]}

        def confidence(predicate: str, *constants: str) -> float | None:
            joint = probability(predicate, constants)
            return local.get(constants) if joint is None else joint

        labelled = atoms.label(document, scores, true)
        markup = self.markup(labelled)
        highlights = [
            replace(it, confidence=confidence("Entity", atoms.name_of(entity), entity.label))
            for it, entity in zip(markup.highlights, labelled.entities, strict=True)
        ]
        of_links = [
            confidence("Relation", atoms.name_of(head), atoms.name_of(tail), label)
            for head, tail, label in labelled.links
        ]
        return Markup(markup.text, highlights, markup.links, of_links)

    def statistics(self, gold: Sequence[Passage]) -> dict[str, float]:
        return {
            "sentences": sum(len(it.stops) for it in gold),
            "entities": sum(len(it.entities) for it in gold),
            "relations": sum(len(it.links) for it in gold),
        }

    def diagnose(
        self, gold: Sequence[Passage], scores: Sequence[Scores]
    ) -> list[dict[str, Counts]]:
        """How much of the gold is among the candidates, as ``candidates.entity.recall``."""
        found = []
        for passage, its in zip(gold, scores, strict=True):
            reachable = atoms.label(passage, its, atoms.among_candidates(passage, its))
            reached = metrics.count(passage, reachable)
            offered = {"entity": len(its["entities"]), "relation.strict": len(its["links"])}
            found.append(
                {f"candidates.{it}": reached[it]._replace(predicted=n) for it, n in offered.items()}
            )
        return found


TASK = SpansTask()
