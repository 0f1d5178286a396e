"""A sentence with its opinions, and the splitting of raw text into sentences."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from jointie.extraction.passage import Entity, Link, Origin, Passage
from jointie.extraction.text import Range, split_sentences, tokenise

Span = tuple[Range, ...]  # the character ranges of its pieces, in order; () if there is none

KINDS = ("opinion", "target", "source")
RELATIONS = {"is_from": "source", "is_about": "target"}  # with the kind of their argument
_FIELDS = {"opinion": "expression", "target": "target", "source": "source"}  # of `Opinion`


class Opinion(NamedTuple):
    """An expression with one source and one target. More arguments make more tuples."""

    expression: Span
    source: Span = ()
    target: Span = ()
    polarity: str | None = None
    intensity: str | None = None


class Mention(NamedTuple):
    kind: str
    span: Span
    confidence: float | None = None


@dataclass(frozen=True)
class Sentence(Passage):
    """A passage whose entities are opinions, sources and targets, with polarity as an attribute.

    It also keeps the tuples that SemEval scores, since links do not say which source goes with
    which target. `with_opinions` sets both.
    """

    opinions: tuple[Opinion, ...] = ()

    @classmethod
    def of_tokens(cls, id: str, article: str, text: str, tokens: tuple[Range, ...]) -> Sentence:
        return cls(id, text, tokens, stops=(len(tokens),), article=article)

    def unlabelled(self) -> Sentence:
        return self.with_opinions((), origin="blank")

    def with_opinions(
        self,
        opinions: Sequence[Opinion],
        mentions: Sequence[Mention] = (),
        origin: Origin = "annotated",
    ) -> Sentence:
        """``mentions`` give confidences, and the spans that are in no opinion."""
        polarity = {("opinion", it.expression): it.polarity for it in opinions}
        spans = [(kind, getattr(it, _FIELDS[kind])) for kind in KINDS for it in opinions]
        spans += [(it.kind, it.span) for it in mentions]
        entities = {
            (kind, span): Entity.of_pieces(span, kind, polarity.get((kind, span)) or "")
            for kind, span in spans
            if span
        }
        links = dict.fromkeys(
            Link(entities["opinion", it.expression], entities[kind, getattr(it, kind)], relation)
            for relation, kind in RELATIONS.items()
            for it in opinions
            if it.expression and getattr(it, kind)
        )
        rated = [(kind, span, chance) for kind, span, chance in mentions if chance is not None]
        return replace(
            self,
            opinions=tuple(opinions),
            entities=tuple(sorted(entities.values(), key=lambda it: KINDS.index(it.label))),
            links=tuple(links),
            origin=origin,
            confidences={entities[kind, span]: chance for kind, span, chance in rated},
        )

    def spans(self, kind: str) -> list[Span]:
        """The distinct spans of one kind."""
        return [entity.pieces for entity in self.entities if entity.label == kind]

    def pairs(self, relation: str) -> list[tuple[Span, Span]]:
        """The distinct pairs of an expression and an argument."""
        return [(it.head.pieces, it.tail.pieces) for it in self.links if it.label == relation]


def segment(text: str) -> list[tuple[int, Sentence]]:
    """Sentences with their offsets."""
    sentences = []
    for number, run in enumerate(split_sentences(text, tokenise(text), cased=False), 1):
        offset, own = run[0][0], text[run[0][0] : run[-1][1]]
        tokens = tuple((start - offset, end - offset) for start, end in run)
        sentences.append((offset, Sentence.of_tokens(str(number), "text", own, tokens)))
    return sentences
