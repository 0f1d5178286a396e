"""A corpus's own split or folds, or else ours. Validation documents are held out if need be."""

from __future__ import annotations

import hashlib
import re
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from jointie.mln.errors import InputError, Place
from jointie.task import Settings, Split
from jointie.tasks.emotion_cause import formats
from jointie.tasks.emotion_cause.document import Document

CORPUS_FILE = "all_data_pair.txt"
PARTS = (("train",), ("valid", "dev"), ("test",))
FOLD_FILE = re.compile(r"fold(\d{1,4})_(train|valid|val|dev|test)\.(txt|json)(\.gz)?")
LAST_IDS = (211, 422, 633, 844, 1055, 1265, 1475, 1685, 1895, 2105)  # of the published test folds


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    by: Literal["published", "text"] | None = None  # default: published, for the Chinese benchmark
    count: int = Field(10, ge=2)  # of folds by text
    validation: float = Field(0.1, gt=0, lt=1)  # the share of each fold's training documents


def splits(corpus: Path, given: Settings) -> list[Split[Document]]:
    try:
        options = Options.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        known = ", ".join(Options.model_fields)
        message = f"split.{first['loc'][0]}: {first['msg'].lower()}; the options are {known}"
        raise InputError(message) from None
    whole = corpus / CORPUS_FILE if corpus.is_dir() else corpus
    ours = whole.exists() and bool({"by", "count"} & options.model_fields_set)
    if not ours and (files := _fold_files(corpus)):
        every = formats.read(whole) if whole.exists() else []
        found = [_own_fold(number, files[number], every, options) for number in sorted(files)]
    elif ours or (whole.exists() and not all(_named(corpus, names) for names in PARTS)):
        found = _folds(formats.read(whole), options)
    else:
        train, dev, test = (formats.read(_part(corpus, names)) for names in PARTS)
        found = [Split(train, dev, test)]
    if not all(split.train and split.dev and split.test for split in found):
        message = "too few documents: training, validation and test each need one"
        raise InputError(message, Place(str(corpus)))
    return found


def _named(folder: Path, names: Sequence[str]) -> list[Path]:
    return [path for name in names for path in folder.glob(f"*{name}.*")]


def _part(folder: Path, names: Sequence[str]) -> Path:
    found = _named(folder, names)
    if len(found) != 1:
        message = (
            f"expected {CORPUS_FILE}, files such as fold1_test.txt,"
            " or one file each named *train.*, *valid.* and *test.*"
        )
        raise InputError(f"{message}; found {len(found)} for {names[0]}", Place(str(folder)))
    return found[0]


def _fold_files(folder: Path) -> dict[int, dict[str, Path]]:
    """By fold and part."""
    files: dict[int, dict[str, Path]] = {}
    for path in sorted(folder.glob("fold*")):
        if match := FOLD_FILE.fullmatch(path.name):
            part = match[2] if match[2] in ("train", "test") else "valid"
            if (first := files.setdefault(int(match[1]), {}).setdefault(part, path)) != path:
                raise InputError(f"{first.name} is the same part of this fold", Place(str(path)))
    shift = 1 if 0 in files else 0  # ours count from 1
    return {number + shift: parts for number, parts in files.items()}


def _own_fold(
    number: int, files: dict[str, Path], every: Sequence[Document], options: Options
) -> Split[Document]:
    """Without a training file, the others only name their documents among those of the corpus."""
    if lacking := {"test", *(() if every else ("train",))} - files.keys():
        place = Place(str(next(iter(files.values()))))
        raise InputError(f"this fold has no {min(lacking)} file", place)
    parts = {name: formats.read(path) for name, path in files.items()}
    if "train" not in parts:
        rest = {document.id: document for document in every}
        for name, listed in parts.items():
            if strays := [document.id for document in listed if document.id not in rest]:
                message = f"document {strays[0]} is not in {CORPUS_FILE}, or is in another part"
                raise InputError(message, Place(str(files[name])))
            parts[name] = [rest.pop(document.id) for document in listed]
        parts["train"] = list(rest.values())
    if "valid" in parts:
        return Split(parts["train"], parts["valid"], parts["test"], number)
    return _with_validation(parts["train"], parts["test"], number, options)


def _folds(documents: Sequence[Document], options: Options) -> list[Split[Document]]:
    numbered = all(d.id.isdecimal() and len(d.id) < 5 for d in documents)
    last = max((int(d.id) for d in documents), default=0) if numbered else None
    if options.by == "published" and last != LAST_IDS[-1]:
        raise InputError(f"the published folds need document ids from 1 to {LAST_IDS[-1]}")
    is_benchmark = last == LAST_IDS[-1] and len(documents) == 1945
    if options.by == "published" or (options.by is None and is_benchmark):
        count, fold_of = len(LAST_IDS), [bisect_left(LAST_IDS, int(d.id)) for d in documents]
    else:
        count, rank = options.count, _ranks(documents, "folds")
        fold_of = [rank[d.group] % count for d in documents]
    found = []
    for fold in range(count):
        test = [d for d, its in zip(documents, fold_of, strict=True) if its == fold]
        rest = [d for d, its in zip(documents, fold_of, strict=True) if its != fold]
        found.append(_with_validation(rest, test, fold + 1, options))
    return found


def _with_validation(
    rest: Sequence[Document], test: Sequence[Document], number: int, options: Options
) -> Split[Document]:
    rank = _ranks(rest, f"validation {number - 1}")
    held = len(rank) * options.validation
    train = [d for d in rest if rank[d.group] >= held]
    dev = [d for d in rest if rank[d.group] < held]
    return Split(train, dev, test, number)


def _ranks(documents: Sequence[Document], salt: str) -> dict[str, int]:
    """A shuffle of the groups that depends on their text alone, not on labels or file order."""
    groups = {document.group for document in documents}
    order = sorted(groups, key=lambda group: hashlib.sha256(f"{salt}{group}".encode()).digest())
    return {group: rank for rank, group in enumerate(order)}
