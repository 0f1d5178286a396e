"""Raw text into documents, clauses and words."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container

from jointie.tasks.emotion_cause.document import Clause, Document

CLAUSES_AT_ONCE = 200  # a longer paragraph becomes several documents
LONGEST_WORD = 6  # in Chinese characters

_HAN = "\u3400-\u9fff\uf900-\ufaff"
# Accents and vowel signs, which belong to their words although \w leaves them out.
_SIGNS = "".join(it for it in map(chr, range(0x300, 0x2000)) if unicodedata.category(it)[0] == "M")
_LETTER = rf"(?:[^\W{_HAN}]|[{_SIGNS}])"
_WORD = re.compile(rf"([{_HAN}]+)|{_LETTER}+?(?=n't\b)|n't\b|'?{_LETTER}+|\S")
_UNIT = re.compile(rf"[{_HAN}]|{_LETTER}+")
# Latin marks end a clause only before a space or a Chinese character, so 3.14 and 1,000 survive.
_BOUNDARY = re.compile(rf"[，。；：！？…—।،؛؟\n]|[,.;:!?](?=[\"'”’)]?(?:[\s{_HAN}]|$))")
_TITLE = re.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|vs|[A-HJ-Z]|e\.g|i\.e)$")
_TRIMMED = re.compile(rf"\w(?:.*[\w{_SIGNS}])?", re.DOTALL)


def segment(text: str) -> list[tuple[int, Document]]:
    """A document for each paragraph, with its offset. Punctuation and line ends divide clauses."""
    paragraphs: list[list[tuple[int, int]]] = []
    start = previous = 0
    for end in [*_boundaries(text), len(text)]:
        if clause := _TRIMMED.search(text, start, end):
            blank_line = text.count("\n", previous, clause.start()) > 1
            if not paragraphs or blank_line or len(paragraphs[-1]) == CLAUSES_AT_ONCE:
                paragraphs.append([])
            paragraphs[-1].append(clause.span())
            previous = clause.end()
        start = end
    found = []
    for number, spans in enumerate(paragraphs, 1):
        stops = [start for start, _ in spans[1:]] + [spans[-1][1]]
        clauses = (
            Clause(text[start:end], after=text[end:stop])
            for (start, end), stop in zip(spans, stops, strict=True)
        )
        found.append((spans[0][0], Document(str(number), tuple(clauses))))
    return found


def _boundaries(text: str) -> list[int]:
    marks = (mark.start() for mark in _BOUNDARY.finditer(text))
    return [at for at in marks if text[at] != "." or not _TITLE.search(text, max(0, at - 4), at)]


def words(text: str, known: Container[str] | None = None) -> list[str]:
    """The words in lower case. Chinese is cut into the longest known words, if any are given."""
    found = []
    for match in _WORD.finditer(_plain(text)):
        if known is None or not (run := match[1]):
            found.append(match[0])
            continue
        start = 0
        while start < len(run):
            ends = range(min(len(run), start + LONGEST_WORD), start + 1, -1)
            end = next((end for end in ends if run[start:end] in known), start + 1)
            found.append(run[start:end])
            start = end
    return found


def units(text: str) -> list[str]:
    """Chinese characters and other scripts' words: what keywords match, however text is spaced."""
    return _UNIT.findall(_plain(text))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower().replace("’", "'")
