"""Finding a span in a text: by offsets as another tool counted them, or by its words."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, product
from unicodedata import normalize

from jointie.extraction.passage import Passage
from jointie.extraction.text import Range

Quoted = tuple[Sequence[Range], str | None]  # a span's pieces, and its words if a file has them

_PLAIN_PUNCTUATION = str.maketrans("‘’`“”‐‑–—", "'''\"\"----")


def best_counting(text: str, spans: Sequence[Quoted]) -> list[list[Range] | None]:
    """Each span's pieces by our offsets. They are None if the span lies outside the text or does
    not hold its words, and empty if it holds only white space.

    Tools differ on whether a line ending, a byte-order mark or an emoji takes an extra place. The
    way of counting that fits the most quotes is the file's.
    """
    tried = []
    for positions in _ways_of_counting(text):
        tried.append([_pieces(text, positions, *span) for span in spans])
        if None not in tried[-1] or not any(quote for _, quote in spans):
            break
    return min(tried, key=lambda found: found.count(None))


def _ways_of_counting(text: str) -> Iterator[Sequence[int]]:
    """For each way, the number that it gives to each offset of ours."""
    yield range(len(text) + 1)
    for first, ending, emoji in product((0, 1), (1, 2), (1, 2)):
        widths = (ending if it == "\n" else emoji if it > "\uffff" else 1 for it in text)
        yield list(accumulate(widths, initial=first))


def _pieces(
    text: str, positions: Sequence[int], given: Sequence[Range], quote: str | None
) -> list[Range] | None:
    if not all(0 <= start <= end <= positions[-1] for start, end in given):
        return None
    pieces = [(bisect_left(positions, start), bisect_left(positions, end)) for start, end in given]
    words = " ".join(text[start:end] for start, end in pieces).split()
    # Tools write a quote's line breaks as spaces, or as a backslash and an n.
    if quote is not None and words not in (quote.split(), quote.replace("\\n", " ").split()):
        return None
    return joined(text, pieces)


def joined(text: str, pieces: Sequence[Range]) -> list[Range]:
    """Without white space at their ends, and as one where only white space divides them."""
    found: list[Range] = []
    for start, end in sorted(pieces):
        if not (words := text[start:end].strip()):
            continue
        start = text.index(words, start)
        end = start + len(words)
        if found and not text[found[-1][1] : start].strip():
            found[-1] = found[-1][0], max(end, found[-1][1])
        else:
            found.append((start, end))
    return found


@cache
def _folded_character(character: str) -> str:
    return "".join(normalize("NFKD", character.casefold()).translate(_PLAIN_PUNCTUATION).split())


def folded(text: str) -> str:
    """Without what a language model may change in quoting: case, spacing and forms of signs."""
    return "".join(map(_folded_character, text))


class Finder:
    """Looks for words in one document."""

    def __init__(self, passage: Passage) -> None:
        self._text = passage.text
        self._folded = folded(passage.text)
        self._offsets = [at for at, it in enumerate(passage.text) for _ in _folded_character(it)]
        self._edges = {edge for token in passage.tokens for edge in token}

    def occurrences(self, quote: str) -> list[Range]:
        """The best places of the words: whole tokens before others, and as spelt before not.

        A quote is believed inside a word, as in Lisbon|ers, only if it is spelt alike and is not
        in lower case, so that "us" is not found in "August".
        """
        if not (wanted := folded(quote)):
            return []
        starts = (it.start() for it in re.finditer(f"(?={re.escape(wanted)})", self._folded))
        spans = [(self._offsets[at], self._offsets[at + len(wanted) - 1] + 1) for at in starts]
        alike = {it for it in spans if self._text[slice(*it)].split() == quote.split()}
        found = (
            [it for it in spans if self._edges.issuperset(it)]
            or [it for it in spans if not any(map(self._is_inside_a_word, it))]
            or [it for it in spans if it in alike and not quote.islower()]
        )
        # A quote in lower case may have lost its capitals, so it favours no spelling.
        return found if quote.islower() else [it for it in found if it in alike] or found

    def _is_inside_a_word(self, at: int) -> bool:
        return at > 0 and self._text[at - 1].isalnum() and self._text[at : at + 1].isalnum()
