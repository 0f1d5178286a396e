"""CoNLL columns: a token on each line with its tag last, and a blank line after each sentence."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

from jointie.extraction.passage import Passage
from jointie.mln.errors import InputError
from jointie.mln.files import read_lines
from jointie.tasks.spans.omissions import Omissions

DOCSTART = "-DOCSTART-"
_TAG = re.compile(r"O|[BIESLU](?:[-_].+)?")
UNTYPED = "Entity"  # for the bare tags B and I

Rows = list[tuple[str, str]]  # a sentence's words and tags


def read(path: Path, omissions: Omissions) -> list[Passage]:
    """Without ``-DOCSTART-`` lines, each sentence is a document."""
    documents: list[list[Rows]] = [[[]]]
    for place, line in read_lines(path):
        fields = re.split(r" *\t[\t ]*" if "\t" in line.strip() else " +", line.strip(" \t"))
        tagged = len(fields) > 1 and _TAG.fullmatch(fields[-1])
        if not line.strip():
            documents[-1].append([])
        elif fields[0] == DOCSTART:
            documents.append([[]])
        elif tagged:
            documents[-1][-1].append((fields[0], fields[-1]))
        elif not line.startswith("#"):
            expected = "a token, and then a tag such as O, B-PER or I-PER"
            raise InputError(f"expected {expected}, found {line!r:.80}", place)
    if len(documents) == 1:
        documents = [[rows] for rows in documents[0]]
    return [_passage(str(n), it) for n, it in enumerate(filter(any, documents), 1)]


def _passage(name: str, sentences: list[Rows]) -> Passage:
    sentences = [rows for rows in sentences if rows]
    passage = Passage.of_words(name, [[word for word, _ in rows] for rows in sentences])
    return passage.labelled(
        passage.entity(start + first, start + last, label)
        for (start, _), rows in zip(passage.sentences, sentences, strict=True)
        for first, last, label in _spans([tag for _, tag in rows])
    )


def _spans(tags: list[str]) -> Iterator[tuple[int, int, str]]:
    """One reading serves BIO, IOB1, BIOES and BILOU: a tag goes on with the span before it if it
    is an inner or last tag of the same type, and that span has not been closed."""
    first, before = 0, "O"
    for at, tag in enumerate([*tags, "O"]):
        if not (before[0] in "BI" and tag[0] in "IEL" and tag[2:] == before[2:]):
            if before != "O":
                yield first, at, before[2:] or UNTYPED
            first = at
        before = tag


def write(passages: Sequence[Passage], file: TextIO, omissions: Omissions) -> None:
    """In BIO. Of entities that overlap, the longest is kept."""
    whole = any(len(passage.stops) != 1 for passage in passages)
    for passage in map(Passage.cut_at_entities, passages):
        where, words = f"document {passage.id}", passage.words
        tags = ["O"] * len(words)
        for entity in sorted(passage.entities, key=lambda it: it.start - it.end):
            first, last = passage.token_range(entity)
            if set(tags[first:last]) == {"O"}:
                tags[first:last] = [f"B-{entity.label}"] + [f"I-{entity.label}"] * (
                    last - first - 1
                )
            else:
                omissions.add("overlapping entities, which columns cannot hold", where)
        for _ in passage.links:
            omissions.add("relations, which columns cannot hold", where)
        file.write(f"{DOCSTART}\tO\n\n" if whole else "")
        for first, last in passage.sentences:
            file.writelines(f"{words[at]}\t{tags[at]}\n" for at in range(first, last))
            file.write("" if tags[last : last + 1] and tags[last][0] == "I" else "\n")
