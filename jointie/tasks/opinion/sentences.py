"""A sentence with its opinions, and the splitting of raw text into sentences and tokens."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

Range = tuple[int, int]  # the end is exclusive
Span = tuple[Range, ...]  # the character ranges of its pieces, in order; () if there is none

KINDS = ("opinion", "target", "source")
RELATIONS = {"is_from": "source", "is_about": "target"}  # with the kind of their argument

MAX_SEGMENT = 150  # tokens; raw text that runs on for longer is cut there

_LETTER = r"[\w\u00b7\u0300-\u036f]"  # with the Catalan middle dot and combining accents
_TOKEN = re.compile(
    rf"""(?:[^\W\d]\.){{2,}} | (?:Mrs?|Ms|Dr|Prof|St|Gen|Sen|Rep|Inc|Corp|Co|Ltd|vs|[A-HJ-Z])\.
    | \d+(?:[.,:]\d+)+
    | [nN]['’][tT]\b | (?<=\w)['’](?i:s|re|ve|ll|d|m)\b
    | (?:(?![nN]['’][tT]\b){_LETTER})+
    | --+ | \.\.+ | `` | '' | \S""",
    re.VERBOSE,
)
_STOP = re.compile(r"[.!?…。！？]+")
_CLOSER = re.compile(r"""[)\]"'”’»]+""")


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


def touched(tokens: tuple[Range, ...], piece: Range) -> Range:
    """The range of the tokens that share a character with the piece."""
    return (
        bisect_right(tokens, piece[0], key=itemgetter(1)),
        bisect_left(tokens, piece[1], key=itemgetter(0)),
    )


def tokenise(text: str) -> tuple[Range, ...]:
    return tuple(match.span() for match in _TOKEN.finditer(text))


def between_spaces(text: str) -> tuple[Range, ...]:
    """The tokens of a text that is already tokenised."""
    return tuple(match.span() for match in re.finditer(r"[^ ]+", text))


def segment(text: str) -> list[tuple[int, Sentence]]:
    """Sentences with their offsets. A blank line, or a space after final punctuation, ends one."""
    runs: list[list[Range]] = []
    stopped, previous = False, 0
    for start, end in tokenise(text):
        word, gap = text[start:end], text[previous:start]
        if not runs or (stopped and gap) or gap.count("\n") > 1 or len(runs[-1]) == MAX_SEGMENT:
            runs.append([])
            stopped = False
        runs[-1].append((start, end))
        stopped = bool(_STOP.fullmatch(word) or (stopped and _CLOSER.fullmatch(word)))
        previous = end
    sentences = []
    for number, run in enumerate(runs, 1):
        offset = run[0][0]
        tokens = tuple((start - offset, end - offset) for start, end in run)
        sentences.append((offset, Sentence(str(number), "text", text[offset : run[-1][1]], tokens)))
    return sentences
