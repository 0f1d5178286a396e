"""Aspect sentiment triplets: ``The soup was cold .####[([1], [3], 'NEG')]``.

A triplet is a link from an opinion to an aspect, labelled with its polarity.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from jointie.extraction.passage import Entity, Passage
from jointie.mln.errors import InputError
from jointie.mln.files import read_lines
from jointie.tasks.spans.formats.alignment import joined
from jointie.tasks.spans.formats.reading import Draft, End, Reading

SEPARATOR = "####"
SPAN_ASTE = "#### #### "  # Span-ASTE's files have this before it, and list only a span's ends
ASPECT, OPINION = "Aspect", "Opinion"
LINE = re.compile(r".*####\s*\[")
_NUMBERS = r"\[\s*(\d{1,9}(?:\s*,\s*\d{1,9})*)\s*\]"
_TRIPLET = re.compile(rf"""[(\[]\s*{_NUMBERS}\s*,\s*{_NUMBERS}\s*,\s*['"]([^'"]+)['"]\s*[)\]]""")


def read(path: Path, reading: Reading) -> list[Passage]:
    passages: list[Passage] = []
    for place, line in read_lines(path):
        if not line.strip():
            continue
        text, separator, listed = line.rpartition(SEPARATOR)
        if not separator or not re.fullmatch(r"\s*\[[\s,]*\]\s*", _TRIPLET.sub("", listed)):
            raise InputError("expected a line such as: Cold soup####[([1], [0], 'NEG')]", place)
        words = re.findall(r"[^ \t]+", text.removesuffix(SPAN_ASTE))
        draft = Draft(Passage.of_words(str(len(passages) + 1), [words]), reading, place)
        ends_only = text.endswith(SPAN_ASTE)
        for aspect, opinion, polarity in _TRIPLET.findall(listed):
            head = _add(draft, opinion, OPINION, ends_only)
            draft.link(head, _add(draft, aspect, ASPECT, ends_only), polarity)
        passages.append(draft.finished())
    return passages


def _add(draft: Draft, listed: str, label: str, ends_only: bool) -> End:
    numbers, passage = sorted(map(int, listed.split(","))), draft.passage
    if not ends_only and numbers[-1] < len(passage.tokens):
        pieces = joined(passage.text, [passage.tokens[at] for at in numbers])
        if len(pieces) > 1:
            return draft.add(pieces, label)
    return draft.add_tokens(numbers[0], numbers[-1] + 1, label)


def triplets_only(passage: Passage) -> Passage:
    links = [it for it in passage.links if (it.head.label, it.tail.label) == (OPINION, ASPECT)]
    return passage.labelled((end for link in links for end in link[:2]), links, passage.origin)


def write(passages: Sequence[Passage]) -> Iterator[str]:
    for passage in passages:
        # A token with white space in it would be read as several, or as none.
        spaced = Passage.of_words(passage.id, [" ".join(passage.cut_at_entities().words).split()])
        passage = passage.spaced_like(spaced)
        triplets = [
            (_numbers(passage, aspect), _numbers(passage, opinion), polarity)
            for opinion, aspect, polarity in passage.links
        ]
        yield f"{' '.join(passage.words)}{SEPARATOR}{triplets}"


def _numbers(passage: Passage, entity: Entity) -> list[int]:
    return [at for tokens in passage.token_ranges(entity.pieces) for at in range(*tokens)]
