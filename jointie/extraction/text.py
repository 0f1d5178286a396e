"""Splitting raw text into tokens and sentences, which keep their character offsets.

The boundaries are Unicode's, from ICU, which also has dictionaries for scripts such as Thai. They
are then adjusted to how annotated corpora are tokenised.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from operator import itemgetter

from icu4py.breakers import SentenceBreaker, WordBreaker

Range = tuple[int, int]  # the end is exclusive

MAX_SEGMENT = 150  # tokens; raw text that runs on for longer is cut there
LOCALE = "und"  # no language in particular

_IDEOGRAPH = "[\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"  # and kana
# Tokens, whatever Unicode makes of them. The first that fits counts.
_TOKEN = re.compile(
    rf"""\b(?:(?!{_IDEOGRAPH})[^\W\d]\.){{2,}}                    # U.S.
    | \b(?:Mrs?|Ms|Dr|Prof|St|Gen|Sen|Rep|Inc|Corp|Co|Ltd|vs)\.
    | \b\d+(?:[.,:]\d+)+                                        # 12:30
    | [nN]['’][tT]\b | (?<=\w)['’](?i:s|re|ve|ll|d|m)\b         # English clitics
    | (?<=[0-9A-Za-zÀ-ɏ])['’](?!['’])                           # l'eau
    | --+ | \.\.+ | `` | '' | [.,:;]
    | {_IDEOGRAPH}[\u3099\u309a\ufe00-\ufe0f\U000e0100-\U000e01ef]*  # each, with its marks
    | \b[0-9A-Za-z]{{1,9}}[²³½¼¾]                                # km²
    """,
    re.VERBOSE,
)
_LETTER_AND_STOP = re.compile(rf"(?!{_IDEOGRAPH}|[가-힣])[^\W\d_]\.")
_SHORTENED = re.compile(r"(?i)approx|ca|cf|esp|incl|al|resp")  # nearly always
_BEFORE_A_NUMBER = re.compile(
    r"(?i)jan|feb|mar|apr|jun|jul|aug|sept?|o[ck]t|nov|de[cz]|nos?|nr|pp?|vol|figs?|art|sec|ch"
)
_GERMAN_MONTH = re.compile(  # which follows a day with a full stop, and has a capital
    r"Januar|Februar|März|April|Mai|Juni|Juli|August|September|Oktober|November|Dezember"
)


def touched(tokens: Sequence[Range], piece: Range) -> Range:
    """The range of the tokens that share a character with the piece."""
    return (
        bisect_right(tokens, piece[0], key=itemgetter(1)),
        bisect_left(tokens, piece[1], key=itemgetter(0)),
    )


def whole_characters(text: str) -> str:
    """Text that was cut within an emoji has half a character, which native libraries refuse."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def _ends(segments: Iterable[str]) -> set[int]:
    return set(accumulate(map(len, segments), initial=0))


def tokenise(text: str) -> tuple[Range, ...]:
    """Unicode's words, with clitics and punctuation apart, and abbreviations and initials whole.
    Chinese and Japanese are annotated by the character, so each is a token."""
    cuts = _ends(WordBreaker(whole_characters(text), LOCALE))
    for match in re.finditer(r"\s", text):
        cuts.update(match.span())
    for match in _TOKEN.finditer(text):
        cuts.difference_update(range(*match.span()))
        cuts.update(match.span())
    for match in _LETTER_AND_STOP.finditer(text):
        if cuts.issuperset(match.span()) and _is_initial(text, match.start()):
            cuts.discard(match.start() + 1)
    return tuple(it for it in pairwise(sorted(cuts)) if not text[it[0]].isspace())


def _is_initial(text: str, at: int) -> bool:
    """Of a letter before a full stop. "I" is a word, unless another initial is beside it."""
    if text[at] == "I":
        return bool(re.search(r"\b[A-Z]\. I\.|I\. [A-Z]\.", text[max(0, at - 4) : at + 5]))
    return not text[at].islower()


def between_spaces(text: str) -> tuple[Range, ...]:
    """The tokens of a text that is already tokenised."""
    return tuple(match.span() for match in re.finditer(r"[^ ]+", text))


def split_sentences(text: str, tokens: Sequence[Range], cased: bool = True) -> list[list[Range]]:
    """The tokens of each sentence. A blank line ends one, and so does final punctuation.

    In ``cased`` text a sentence does not start in lower case, which tells abbreviations from full
    stops and wrapped lines from headings. Reviews and messages are not written so carefully.
    """
    after_stop = _after_final_punctuation(text)
    words = [text[start:end] for start, end in tokens]
    sentences: list[list[Range]] = []
    for number, (start, end) in enumerate(tokens):
        gap = text[tokens[number - 1][1] : start] if number else ""
        stopped = start in after_stop and not _is_abbreviation(words, number)
        if not sentences or len(sentences[-1]) == MAX_SEGMENT or gap.count("\n") > 1:
            starts = True
        elif cased and text[start].islower():
            starts = stopped and "\n" in gap
        elif stopped:
            starts = bool(gap) or not text[start - 1 : start + 1].isascii()
        else:
            starts = cased and "\n" in gap
        if starts:
            sentences.append([])
        sentences[-1].append((start, end))
    return sentences


def _after_final_punctuation(text: str) -> set[int]:
    """ICU would also go by case and by line breaks, so it is shown a text that has neither."""
    capitals = "".join("X" if it.islower() or it.isdigit() else it for it in text)
    capitals = re.sub(r"(?<=\s)[-–—]", "X", re.sub(r"\s", " ", capitals)).replace("…", ".")
    return _ends(SentenceBreaker(whole_characters(capitals), LOCALE))


def _is_abbreviation(words: Sequence[str], after: int) -> bool:
    """Whether the full stop before this word belongs to an abbreviation, an initial or a date."""
    word, stop = ["", "", *words[max(0, after - 2) : after]][-2:]
    if stop != ".":
        return stop.endswith(".") and stop[0].isalpha()
    if word.isdecimal():
        return len(word) <= 2 and bool(_GERMAN_MONTH.fullmatch(words[after]))
    if words[after][0].isdigit() and _BEFORE_A_NUMBER.fullmatch(word):
        return True
    return word.islower() and bool(_SHORTENED.fullmatch(word)) and not words[after][0].isupper()
