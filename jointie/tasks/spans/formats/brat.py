"""brat's standoff format: a text in NAME.txt, and its annotations in NAME.ann."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path

from jointie.extraction.passage import Entity, Link, Passage
from jointie.mln.errors import InputError, Place
from jointie.mln.files import read_lines, read_text, writing
from jointie.tasks.spans.formats.offsets import Region, located
from jointie.tasks.spans.omissions import Omissions

_RANGE = r"\d{1,18} \d{1,18}"
_ENTITY = re.compile(rf"(T\S*)\s+(\S+) ({_RANGE})((?:;{_RANGE})*)(?:\s(.*))?")
_RELATION = re.compile(r"R\S*\s+(\S+) [^\s:]+:(\S+) [^\s:]+:(\S+)(?:\t.*)?")
_EQUIVALENCE = re.compile(r"\*\s+(\S+)((?: \S+){2,})")
_EXPECTED = {"T": "T1<tab>Type 0 3<tab>Ada", "R": "R1<tab>Type Arg1:T1 Arg2:T2"}
_UNUSED = {"E": "events", "A": "attributes", "M": "attributes", "N": "normalisations", "#": "notes"}


def read(path: Path, omissions: Omissions) -> list[Passage]:
    """One document by either of its files, or all those in a folder and below it."""
    if not path.is_dir():
        return [_passage(path.with_suffix(".txt"), path.stem, omissions)]
    texts = {
        file.with_suffix(".txt") for kind in ("txt", "ann") for file in path.rglob(f"*.{kind}")
    }
    if not texts:
        raise InputError("expected brat's .txt and .ann files; or name one file", Place(str(path)))
    names = {text: text.relative_to(path).with_suffix("") for text in sorted(texts)}
    return [
        _passage(text, name.as_posix(), omissions)
        for text, name in names.items()
        if not any(part.startswith(".") for part in name.parts)
    ]


def _passage(path: Path, name: str, omissions: Omissions) -> Passage:
    passage = Passage.of_text(name, read_text(path))
    if not path.with_suffix(".ann").exists():
        return passage
    regions: dict[str, Region] = {}
    unused: set[str] = set()
    arcs: list[tuple[str, str, str, Place]] = []
    for place, line in read_lines(path.with_suffix(".ann")):
        if not (line := line.strip()):
            continue
        if match := _ENTITY.fullmatch(line):
            key, label, offsets, pieces, quote = match.groups()
            if key in regions or key in unused:
                raise InputError(f"the id {key} is used twice", place)
            start, end = map(int, offsets.split())
            if pieces or start == end:
                omissions.add("discontinuous entities" if pieces else "empty entities", place)
                unused.add(key)
            else:
                regions[key] = Region(start, end, label, quote, place)
        elif match := _RELATION.fullmatch(line):
            arcs.append((match[2], match[3], match[1], place))
        elif match := _EQUIVALENCE.fullmatch(line):
            arcs += [(a, b, match[1], place) for a, b in permutations(match[2].split(), 2)]
        elif line[0] in _UNUSED:
            omissions.add(_UNUSED[line[0]], place)
            unused.add(line.split()[0])
        else:
            expected = _EXPECTED.get(line[0], _EXPECTED["T"])
            raise InputError(f"expected a line such as '{expected}', found {line!r:.80}", place)
    entities = dict(zip(regions, located(passage.text, list(regions.values())), strict=True))
    links = []
    for head, tail, label, place in arcs:
        if missing := [key for key in (head, tail) if key not in entities and key not in unused]:
            raise InputError(f"no line defines {missing[0]}", place)
        if head in entities and tail in entities:
            links.append(Link(entities[head], entities[tail], label))
        else:
            omissions.add("relations of events or of entities that were left out", place)
    return passage.labelled(entities.values(), links)


def write(passages: Sequence[Passage], folder: Path) -> None:
    """No file is replaced, since the folder may hold someone's annotations."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError("brat files go into a new or empty folder", Place(str(folder)))
    for passage in passages:
        if not (folder / f"{passage.id}.txt").resolve().is_relative_to(folder.resolve()):
            raise InputError(f"the id '{passage.id}' cannot be the name of a file in {folder}")
    for passage in passages:
        with writing(folder / f"{passage.id}.txt") as file:
            file.write(re.sub("\r\n?", lambda ending: "\n".rjust(len(ending[0])), passage.text))
        with writing(folder / f"{passage.id}.ann") as file:
            file.writelines(_lines(passage))


def _lines(passage: Passage) -> list[str]:
    keys: dict[Entity, str] = {entity: f"T{n}" for n, entity in enumerate(passage.entities, 1)}
    flat = passage.flat_text
    return [
        f"{key}\t{_name(label)} {start} {end}\t{flat[start:end]}\n"
        for (start, end, label, *_), key in keys.items()
    ] + [
        f"R{number}\t{_name(label)} Arg1:{keys[head]} Arg2:{keys[tail]}\n"
        for number, (head, tail, label) in enumerate(passage.links, 1)
    ]


def _name(label: str) -> str:
    return "_".join(label.split())
