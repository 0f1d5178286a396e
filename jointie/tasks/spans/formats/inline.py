"""A document on each line, with its entities in tags: ``<author>Ada Holt.</author> Notes.``"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from xml.sax.saxutils import escape, unescape

from jointie.extraction.passage import Passage
from jointie.mln.errors import InputError, Place
from jointie.mln.files import read_lines
from jointie.tasks.spans.formats.reading import Draft, Reading, Region

CLOSING = re.compile(r"</([^\s<>]+)>")
_TAG = re.compile(r"""<(/?)([^\s<>]+)(?: +(?i:type)=["']([^"'<>]+)["'])?>""")  # MUC's have a type


def read(path: Path, reading: Reading) -> list[Passage]:
    lines = [(place, line) for place, line in read_lines(path) if line.strip()]
    names = {name for _, line in lines for name in CLOSING.findall(line)}
    passages = []
    for number, (place, line) in enumerate(lines, 1):
        text, regions = _untagged(line, names, place)
        draft = Draft(Passage.of_text(str(number), text), reading, place)
        draft.add_regions(regions)
        passages.append(draft.finished())
    return passages


def _untagged(line: str, names: Collection[str], place: Place) -> tuple[str, list[Region]]:
    """The text, with single spaces. What no line of the file closes is no tag, but text."""
    text, done, regions = "", 0, []
    opened: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for tag in (it for it in _TAG.finditer(line) if it[2] in names):
        text, done = _extended(text, line[done : tag.start()]), tag.end()
        closes, name, label = tag.groups()
        if not closes:
            opened[name].append((len(text), label or name))
        elif opened[name]:
            start, label = opened[name].pop()
            regions.append((label, start, len(text)))
        else:
            raise InputError(f"</{name}> closes a tag that its line does not open", place)
    if unclosed := [name for name in opened if opened[name]]:
        raise InputError(f"<{unclosed[0]}> is not closed on its line", place)
    text = _extended(text, line[done:]).rstrip()
    end = len(text)
    return text, [Region(label, [(min(a, end), min(b, end))]) for label, a, b in regions]


def _extended(text: str, more: str) -> str:
    more = re.sub(r"\s+", " ", unescape(more))
    return text + (more.lstrip() if text[-1:] in ("", " ") else more)


def write(passages: Sequence[Passage]) -> Iterator[str]:
    for passage in passages:
        opening, closing = defaultdict[int, str](str), defaultdict[int, str](str)
        for entity in sorted(passage.entities, key=lambda it: (it.start, -it.end)):
            opening[entity.start] += f"<{entity.label}>"
            closing[entity.end] = f"</{entity.label}>" + closing[entity.end]
        characters = [*map(escape, re.sub(r"\s", " ", passage.text)), ""]
        yield "".join(closing[at] + opening[at] + it for at, it in enumerate(characters))
