"""brat's standoff format: a text in NAME.txt, and its annotations in NAME.ann."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import count, permutations
from pathlib import Path

from jointie.extraction.passage import Passage
from jointie.mln.errors import InputError, Place
from jointie.mln.files import read_lines, read_text, writing
from jointie.mln.folders import RECORD, writing_folder
from jointie.tasks.spans.formats.reading import Draft, Reading, Region

_RANGE = r"\d{1,18}[ \t]\d{1,18}"
_ENTITY = re.compile(rf"(T\S*)\s+(\S+)[ \t]({_RANGE}(?:;{_RANGE})*)(?:\s(.*))?", re.DOTALL)
_RELATION = re.compile(r"R\S*\s+(\S+)\s[^\s:]+:(\S+)\s[^\s:]+:(\S+)(?:\t.*)?")
_EQUIVALENCE = re.compile(r"\*\s+(\S+)((?:\s\S+){2,})")
_EVENT = re.compile(r"(E\S*)\s+[^\s:]+:(\S+).*")
_EXPECTED = {"T": "T1<tab>Type 0 3<tab>Ada", "R": "R1<tab>Type Arg1:T1 Arg2:T2"}
_UNUSED = {"A": "an attribute", "M": "an attribute", "N": "a normalisation", "#": "a note"}
_FRAGMENT = re.compile(r"\S(?:[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]*\S)?")  # within one line


def read(path: Path, reading: Reading) -> list[Passage]:
    """One document by either of its files, or all those in a folder and below it."""
    if not path.is_dir():
        return [_passage(path.with_suffix(".txt"), path.stem, reading)]
    texts = {
        file.with_suffix(".txt") for kind in ("txt", "ann") for file in path.rglob(f"*.{kind}")
    }
    if not texts:
        raise InputError("expected brat's .txt and .ann files; or name one file", Place(str(path)))
    names = {text: text.relative_to(path).with_suffix("") for text in sorted(texts)}
    return [
        _passage(text, name.as_posix(), reading)
        for text, name in names.items()
        if not any(part.startswith(".") for part in name.parts)
    ]


def _passage(path: Path, name: str, reading: Reading) -> Passage:
    passage, annotations = Passage.of_text(name, read_text(path)), path.with_suffix(".ann")
    if not annotations.exists():
        return passage
    draft = Draft(passage, reading, Place(str(annotations)))
    lines = [(place, line.strip()) for place, line in read_lines(annotations) if line.strip()]
    regions: dict[str, Region] = {}
    triggers: dict[str, str] = {}
    arcs: list[tuple[str, str, str, Place]] = []
    for place, line in lines:
        if match := _ENTITY.fullmatch(line):
            key, label, offsets, quote = match.groups()
            if key in regions:
                raise InputError(f"the id {key} is used twice", place)
            pieces = [(int(a), int(b)) for a, b in map(str.split, offsets.split(";"))]
            regions[key] = Region(label, pieces, quote, place=place)
        elif match := _RELATION.fullmatch(line):
            arcs.append((match[2], match[3], match[1], place))
        elif match := _EQUIVALENCE.fullmatch(line):
            arcs += [(a, b, match[1], place) for a, b in permutations(match[2].split(), 2)]
        elif match := _EVENT.fullmatch(line):
            triggers[match[1]] = match[2]
            draft.note("left out an event, but for its trigger", place)
        elif line[0] in _UNUSED:
            draft.note(f"left out {_UNUSED[line[0]]}", place)
        else:
            expected = _EXPECTED.get(line[0], _EXPECTED["T"])
            raise InputError(f"expected a line such as '{expected}', found {line!r:.80}", place)
    ends = dict(zip(regions, draft.add_regions(list(regions.values()), exact=True), strict=True))
    for head, tail, label, place in arcs:
        head, tail = triggers.get(head, head), triggers.get(tail, tail)
        if missing := [key for key in (head, tail) if key not in ends]:
            raise InputError(f"no line defines {missing[0]}", place)
        draft.link(ends[head], ends[tail], label)
    # brat makes an empty file for each text that it imports.
    return draft.finished("annotated" if lines else "empty")


def save(passages: Sequence[Passage], folder: Path) -> None:
    """Not into someone's own folder, where the files would pass for annotations."""
    if folder.is_dir() and any(folder.iterdir()) and not (folder / RECORD).exists():
        raise InputError("brat files go into a new or empty folder", Place(str(folder)))
    with writing_folder(folder) as scratch:
        for passage, name in zip(passages, _file_names(passages), strict=True):
            with writing(scratch / f"{name}.txt") as file:
                # A space keeps the place of the carriage return, which brat may not count.
                file.write(passage.text.replace("\r\n", " \n").replace("\r", "\n"))
            if passage.origin != "blank":
                with writing(scratch / f"{name}.ann") as file:
                    file.writelines(f"{line}\n" for line in _annotations(passage))
        with writing(scratch / "annotation.conf") as file:
            file.writelines(f"{line}\n" for line in _configuration(passages))


def _file_names(passages: Sequence[Passage]) -> Iterator[str]:
    """The ids, with a number on those that repeat. Some systems tell no case in names."""
    used: set[str] = set()
    for passage in passages:
        if any(not it or it.startswith(".") or "\0" in it for it in re.split(r"[/\\]", passage.id)):
            raise InputError(f"the id {passage.id!r} cannot be the name of a file")
        names = (passage.id if n == 1 else f"{passage.id}-{n}" for n in count(1))
        name = next(it for it in names if it.casefold() not in used)
        used.add(name.casefold())
        yield name


def _annotations(passage: Passage) -> Iterator[str]:
    """brat demands a fragment for each line of the text that an entity is on."""
    keys = {entity: f"T{number}" for number, entity in enumerate(passage.entities, 1)}
    for entity, key in keys.items():
        fragments = [
            it for piece in entity.pieces for it in _FRAGMENT.finditer(passage.text, *piece)
        ]
        offsets = ";".join(f"{it.start()} {it.end()}" for it in fragments)
        yield f"{key}\t{entity.label} {offsets}\t{' '.join(it[0] for it in fragments)}"
    for number, (head, tail, label) in enumerate(passage.links, 1):
        yield f"R{number}\t{label} Arg1:{keys[head]} Arg2:{keys[tail]}"


def _configuration(passages: Sequence[Passage]) -> Iterator[str]:
    """The labels, without which brat offers none and marks every annotation as an error."""
    yield "[entities]"
    yield from sorted({entity.label for it in passages for entity in it.entities})
    yield "[relations]"
    for label in sorted({link.label for it in passages for link in it.links}):
        yield f"{label}\tArg1:<ENTITY>, Arg2:<ENTITY>"
    yield "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"
    yield "[events]\n[attributes]"
