"""Aspect sentiment triplets: ``The soup was cold .####[([1], [3], 'NEG')]``.

A triplet is a link from an opinion to an aspect, labelled with its polarity.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from jointie.extraction.passage import Link, Passage
from jointie.mln.errors import InputError
from jointie.mln.files import read_lines
from jointie.tasks.spans.formats.tokenised import entity_on
from jointie.tasks.spans.omissions import Omissions
from jointie.validation import blaming

SEPARATOR = "####"
SPAN_ASTE = "#### #### "  # Span-ASTE's files have this before it, and list only a span's ends
ASPECT, OPINION = "Aspect", "Opinion"
_NUMBERS = r"\[\s*(\d{1,9}(?:\s*,\s*\d{1,9})*)\s*\]"
_TRIPLET = re.compile(rf"""[(\[]\s*{_NUMBERS}\s*,\s*{_NUMBERS}\s*,\s*['"]([^'"]+)['"]\s*[)\]]""")


def read(path: Path, omissions: Omissions) -> list[Passage]:
    passages: list[Passage] = []
    for place, line in read_lines(path):
        if not line.strip():
            continue
        text, separator, listed = line.rpartition(SEPARATOR)
        ends_only = text.endswith(SPAN_ASTE)
        text = text.removesuffix(SPAN_ASTE)
        if not separator or not re.fullmatch(r"\s*\[[\s,]*\]\s*", _TRIPLET.sub("", listed)):
            raise InputError("expected a line such as: Cold soup####[([1], [0], 'NEG')]", place)
        passage = Passage.of_words(str(len(passages) + 1), [re.findall(r"[^ \t]+", text)])
        links = []
        for *spans, polarity in _TRIPLET.findall(listed):
            aspect, opinion = ([int(number) for number in span.split(",")] for span in spans)
            if not ends_only and any(
                it != list(range(it[0], it[0] + len(it))) for it in (aspect, opinion)
            ):
                omissions.add("triplets with a discontinuous span", place)
                continue
            with blaming(place):
                head = entity_on(passage, opinion[0], opinion[-1] + 1, OPINION)
                tail = entity_on(passage, aspect[0], aspect[-1] + 1, ASPECT)
            links.append(Link(head, tail, polarity))
        passages.append(passage.labelled((end for link in links for end in link[:2]), links))
    return passages


def write(passages: Sequence[Passage], file: TextIO, omissions: Omissions) -> None:
    for passage in map(Passage.cut_at_entities, passages):
        links = [it for it in passage.links if (it.head.label, it.tail.label) == (OPINION, ASPECT)]
        for _ in range(len(passage.links) - len(links)):
            omissions.add("relations that are no triplets", f"document {passage.id}")
        for _ in set(passage.entities).difference(*(link[:2] for link in links)):
            omissions.add("entities that are in no triplet", f"document {passage.id}")
        triplets = [
            (*(list(range(*passage.token_range(end))) for end in (aspect, opinion)), polarity)
            for opinion, aspect, polarity in links
        ]
        print(f"{' '.join(passage.words)}{SEPARATOR}{triplets}", file=file)
