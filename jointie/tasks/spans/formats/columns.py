"""CoNLL columns: a token on each line, and a blank line after each sentence.

The words and the tags are found by a header if there is one, and else by what the columns hold.
"""

from __future__ import annotations

import csv
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from jointie.extraction.passage import Passage
from jointie.mln.errors import InputError, Place
from jointie.mln.files import read_lines
from jointie.tasks.spans.formats.reading import GENERIC, Draft, Reading
from jointie.tasks.spans.formats.tags import (
    OUTSIDE,
    Scheme,
    Tag,
    add_tagged,
    parse_cell,
    runs,
    to_bio,
)

DOCSTART = "-DOCSTART-"
CHUNKS = set("NP VP PP ADJP ADVP SBAR PRT CONJP INTJ LST UCP NC VC PC".split())  # noqa: SIM905
AGREEMENT = 0.2  # layers repeat hardly any entity, and predictions more than this share of theirs

_DECLARED = re.compile(r"#\s*global\.columns\s*=(.*)")  # as in CoNLL-U Plus
_NEW_ARTICLE = re.compile(r"#\s*newdoc\b")
_WORDS = re.compile(r"(?i)tokens?|words?|form|text")
_TAGS = re.compile(r"(?i).*(?:ner|tag|label|entit|gold|true|bio|iob|outer|layer).*|ne")
_PREDICTED = re.compile(r"(?i).*(?:pred|guess|system|output).*")
_SENTENCE = re.compile(r"(?i)sent.*")
_TABS, _SPACES = re.compile(r" *\t[\t ]*"), re.compile(r"[ \t]+")
_CSV_LINE = re.compile(r'\S+[,;]\S+|".*"\t".*"')
_NUMBER = re.compile(r"\d+(?:[-.]\d+)?")


class Row(NamedTuple):
    place: Place
    cells: list[str]  # none on a blank line

    @property
    def is_token(self) -> bool:
        """Surely so; a line that starts with # may be a comment."""
        return bool(self.cells) and self.cells[0] != DOCSTART and not self.cells[0].startswith("#")


@dataclass(frozen=True)
class Layout:
    width: int
    word: int
    tags: dict[int, Scheme]  # by column
    sentence: int | None = None  # a column whose value changes where a sentence begins


def read(path: Path, reading: Reading) -> list[Passage]:
    """Each sentence is a document, unless ``-DOCSTART-`` lines divide the file."""
    names, rows = _header(_rows(path))
    if not any(row.cells and row.cells[0] != DOCSTART for row in rows):
        return []
    layout = _layout(names, rows)
    wanted = _side(names, rows, layout, reading)
    documents = list(_documents(rows, layout))
    starts = [row for row in rows if row.cells[:1] == [DOCSTART]]
    if len(starts) < 2 and len(documents) == 1:
        documents = [[sentence] for sentence in documents[0]]
    articles = [row.place.line or 0 for row in rows if _NEW_ARTICLE.match(" ".join(row.cells))]
    passages = []
    for number, sentences in enumerate(documents, 1):
        place = sentences[0][0].place
        words = [[row.cells[layout.word] for row in sentence] for sentence in sentences]
        passage = Passage.of_words(str(number), words)
        if article := bisect(articles, place.line or 0):
            passage = replace(passage, article=f"{path.name}, document {article}")
        draft = Draft(passage, reading, place)
        for (start, _), sentence in zip(passage.sentences, sentences, strict=True):
            for column in wanted:
                scheme = layout.tags[column]
                add_tagged(draft, start, [_tags(row, column, scheme) for row in sentence], scheme)
        passages.append(draft.finished() if wanted else passage)
    return passages


def _tags(row: Row, column: int, scheme: Scheme) -> Sequence[Tag]:
    try:
        return scheme.tags(row.cells[column])
    except InputError as error:
        raise InputError(error.message, row.place) from None


def _rows(path: Path) -> list[Row]:
    lines = list(read_lines(path))
    first = next((line for _, line in lines if line.strip() and line[0] != "#"), "")
    if ".csv" in (suffix.lower() for suffix in path.suffixes) or _CSV_LINE.fullmatch(first):
        delimiter = max("\t;,", key=first.count)
        rows = [Row(place, _split_csv(line, delimiter, place)) for place, line in lines]
    else:
        rows = [Row(place, _split(line)) for place, line in lines]
    return [row if "".join(row.cells).strip() else Row(row.place, []) for row in rows]


def _split(line: str) -> list[str]:
    """At tabs if there are any, and else at spaces. A token that is white space is a space."""
    line = line.rstrip(" \t")
    cells = (_TABS if "\t" in line.lstrip() else _SPACES).split(line.lstrip(" \t"))
    return [" ", *cells] if len(cells) == 1 and line.startswith((" ", "\t")) else cells


def _split_csv(line: str, delimiter: str, place: Place) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
    except csv.Error as error:
        raise InputError(f"not valid CSV: {error}", place) from None


def _header(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The columns' names, if the file starts with them, and the other rows."""
    for at, row in enumerate(rows):
        if declared := _DECLARED.match(" ".join(row.cells)):
            return declared[1].split(), rows[at + 1 :]
        if row.is_token:
            has_words = any(map(_WORDS.fullmatch, row.cells))
            has_tags = any(_TAGS.fullmatch(it) or _PREDICTED.fullmatch(it) for it in row.cells)
            if has_words and has_tags and not any(map(parse_cell, row.cells)):
                return row.cells, rows[at + 1 :]
            break
    return [], rows


def _layout(names: list[str], rows: list[Row]) -> Layout:
    tokens = [row for row in rows if row.is_token]
    tokens = tokens or [row for row in rows if row.cells and row.cells[0] != DOCSTART]
    [(width, _)] = Counter(len(row.cells) for row in tokens).most_common(1)
    columns = list(zip(*(row.cells for row in tokens if len(row.cells) == width), strict=True))
    if names and len(names) != width:
        message = f"the header names {len(names)} columns, but most lines have {width}"
        raise InputError(message, tokens[0].place)
    word = next((at for at, name in enumerate(names) if _WORDS.fullmatch(name)), None)
    tags = _tag_columns(names, columns, word)
    others = [at for at in range(width) if at not in tags]
    if not tags or not others:
        raise InputError(
            "this is in none of the formats that can be read: it is no JSON, and no column holds"
            f" tags such as O and B-PER; the line is {' '.join(tokens[0].cells)!r:.80}",
            tokens[0].place,
        )
    if word is None:
        word = next((at for at in others if not _is_numbering(rows, at, width)), others[0])
    sentence = next((at for at, name in enumerate(names) if _SENTENCE.fullmatch(name)), None)
    return Layout(width, word, tags, sentence)


def _tag_columns(
    names: list[str], columns: Sequence[Sequence[str]], word: int | None
) -> dict[int, Scheme]:
    """Those with tags such as B-PER. Failing that, those that are mostly O, as in the scheme IO.
    The first column is tried last, since a word may look like a tag."""
    schemes = {at: Scheme.of(cells) for at, cells in enumerate(columns) if at != word}
    outside = {at: columns[at].count(OUTSIDE) / len(columns[at]) for at in schemes}
    later = [at for at in schemes if at > 0]
    if any(schemes[at].positions for at in later):
        found = [at for at in later if schemes[at].positions or outside[at] == 1]
    else:
        found = [at for at in later if outside[at] > 0.5 or (outside[at] and at == later[-1])]
    if not found and 0 in schemes and (schemes[0].positions or outside[0] == 1):
        found = [0]
    named = [at for at in schemes if names and _TAGS.fullmatch(names[at])]
    predicted = [at for at in schemes if names and _PREDICTED.fullmatch(names[at]) and outside[at]]
    return {at: schemes[at] for at in sorted({*(found or named[-1:]), *predicted})}


def _is_numbering(rows: list[Row], column: int, width: int) -> bool:
    """Whether the column numbers the tokens, or names their sentence or document."""
    cells = [row.cells[column] if row.is_token and len(row.cells) == width else "" for row in rows]
    if all(_NUMBER.fullmatch(cell) for cell in cells if cell):
        return True
    repeats = [a == b for a, b in pairwise(cells) if a and b]
    return len(repeats) > 2 and all(repeats)


def _side(names: list[str], rows: list[Row], layout: Layout, reading: Reading) -> list[int]:
    """The columns of tags to read. Several are layers, or the gold and then the predictions."""
    place = next(row.place for row in rows if row.cells)
    syntax = [at for at, it in layout.tags.items() if it.labels and it.labels <= CHUNKS | {GENERIC}]
    columns = [at for at in layout.tags if at not in syntax] or syntax
    for at in set(syntax) - set(columns):
        if GENERIC in layout.tags[at].labels:
            reading.note(place, f"left out column {at + 1}, whose tags have no types")
    if names:
        predicted = [at for at in columns if _PREDICTED.fullmatch(names[at])]
    else:
        predicted = columns[(len(columns) + 1) // 2 :]
    gold = [at for at in columns if at not in predicted]
    if predicted and not names and not reading.both:
        if _agree(rows, layout, gold, predicted):
            role, own = ("predictions", predicted) if reading.predicted else ("gold", gold)
            numbers = " and ".join(f"column {at + 1}" for at in own)
            reading.note(place, f"{numbers} taken for the {role}, as conlleval would")
        elif reading.predicted:
            raise InputError(
                "there are several columns of tags; name the columns in a first line, such as"
                " 'token gold predicted', or 'token outer inner' for layers",
                place,
            )
        else:
            gold, predicted = columns, []
    return predicted if reading.takes_predictions(bool(gold), bool(predicted)) else gold


def _agree(rows: list[Row], layout: Layout, first: list[int], second: list[int]) -> bool:
    tokens = [row for some in _documents(rows, layout) for sentence in some for row in sentence]

    def entities(columns: list[int]) -> set[tuple[int, int, str]]:
        tagged = ([_tags(row, at, layout.tags[at])[0] for row in tokens] for at in columns)
        return {entity for tags in tagged for entity in runs(tags)}

    later = entities(second)
    return len(entities(first) & later) > AGREEMENT * len(later)


def _documents(rows: list[Row], layout: Layout) -> Iterator[list[list[Row]]]:
    """The sentences between two ``-DOCSTART-`` lines, whose rows all have the full width."""
    sentences: list[list[Row]] = [[]]
    name = ""
    for row in [*rows, Row(rows[-1].place, [DOCSTART])]:
        if not row.cells:
            if layout.sentence is None:
                sentences.append([])
        elif row.cells[0] == DOCSTART:
            if any(sentences):
                yield list(filter(None, sentences))
            sentences = [[]]
        elif row.is_token or not _is_comment(row, layout):
            row = _of_full_width(row, layout)
            if layout.sentence is not None and row.cells[layout.sentence] not in ("", name):
                name = row.cells[layout.sentence]
                sentences.append([])
            sentences[-1].append(row)


def _is_comment(row: Row, layout: Layout) -> bool:
    """Of a line that starts with #, which may also be a token such as a hashtag."""
    if len(row.cells) != layout.width or (layout.word > 0 and 0 not in layout.tags):
        return True
    for at, scheme in layout.tags.items():
        cell = row.cells[at]
        is_known = cell == OUTSIDE or cell in scheme.labels
        is_tag = parse_cell(cell) and (len(cell) > 1 or GENERIC in scheme.labels)
        is_hashtag = not scheme.positions and row.cells[0] != "#"
        if not (is_known or is_tag or is_hashtag):
            return True
    return False


def _of_full_width(row: Row, layout: Layout) -> Row:
    """Where the word is first and the tags are last, it may have spaces, or cells may be missing
    between them."""
    if len(row.cells) == layout.width:
        return row
    count = layout.width - min(layout.tags)
    if layout.word > 0 or layout.width - 1 not in layout.tags or len(row.cells) <= count:
        found = " ".join(row.cells)
        raise InputError(f"expected {layout.width} columns, found {found!r:.80}", row.place)
    word = " ".join(row.cells[: max(1, len(row.cells) - layout.width + 1)])
    return Row(row.place, [word, *[""] * (layout.width - count - 1), *row.cells[-count:]])


def write(passages: Sequence[Passage]) -> Iterator[str]:
    """In BIO. Entities that overlap go into further columns, which a header names."""
    passages = [it.cut_at_entities() for it in passages]
    tagged = [to_bio(it) for it in passages]
    depth = max(map(len, tagged), default=1)
    if depth > 1:
        yield "# global.columns = FORM NER " + " ".join(f"NER{n}" for n in range(2, depth + 1))
    divider = "\t".join([DOCSTART, *[OUTSIDE] * depth]) + "\n"
    has_documents = any(len(passage.stops) > 1 for passage in passages)
    for passage, layers in zip(passages, tagged, strict=True):
        layers += [[OUTSIDE] * len(passage.tokens)] * (depth - len(layers))
        if has_documents:
            yield divider
        for at, (word, *tags) in enumerate(zip(passage.words, *layers, strict=True)):
            if at in passage.stops and not any(tag.startswith("I") for tag in tags):
                yield ""
            if word.strip():
                yield "\t".join([" ".join(word.split()), *tags])
        yield ""
    if has_documents and len(passages) == 1:  # one divider alone is taken for a heading
        yield divider
