"""A sentence with its opinions, and the splitting of raw text into sentences."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from jointie.extraction.text import Range, split_sentences, tokenise, touched

Span = tuple[Range, ...]  # the character ranges of its pieces, in order; () if there is none

KINDS = ("opinion", "target", "source")
RELATIONS = {"is_from": "source", "is_about": "target"}  # with the kind of their argument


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
class Sentence:
    id: str
    group: str
    text: str
    tokens: tuple[Range, ...]
    opinions: tuple[Opinion, ...] = ()
    mentions: tuple[Mention, ...] = ()  # what a system found, which may be in no opinion

    def unlabelled(self) -> Sentence:
        return replace(self, opinions=(), mentions=())

    @property
    def words(self) -> list[str]:
        return [self.text[start:end] for start, end in self.tokens]

    def spans(self, kind: str) -> list[Span]:
        """The distinct spans of one kind."""
        field = "expression" if kind == "opinion" else kind
        found = [getattr(opinion, field) for opinion in self.opinions]
        found += [mention.span for mention in self.mentions if mention.kind == kind]
        return [span for span in dict.fromkeys(found) if span]

    def links(self, relation: str) -> list[tuple[Span, Span]]:
        """The distinct pairs of an expression and an argument."""
        found = ((o.expression, getattr(o, RELATIONS[relation])) for o in self.opinions)
        return [pair for pair in dict.fromkeys(found) if all(pair)]

    def token_ranges(self, span: Span) -> list[Range]:
        """For each piece, the tokens that it touches."""
        ranges = (touched(self.tokens, piece) for piece in span)
        return [(first, last) for first, last in ranges if first < last]

    def characters(self, first: int, last: int) -> Range:
        """Where a range of tokens lies in the text."""
        return self.tokens[first][0], self.tokens[last - 1][1]


def segment(text: str) -> list[tuple[int, Sentence]]:
    """Sentences with their offsets. A blank line, or a space after final punctuation, ends one."""
    sentences = []
    for number, run in enumerate(split_sentences(text, tokenise(text), cased=False), 1):
        offset = run[0][0]
        tokens = tuple((start - offset, end - offset) for start, end in run)
        sentences.append((offset, Sentence(str(number), "text", text[offset : run[-1][1]], tokens)))
    return sentences
