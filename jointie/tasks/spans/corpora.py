"""Dividing a corpus into training, development and test documents."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from jointie.extraction.passage import Passage, group_repeats
from jointie.mln.errors import InputError, Place
from jointie.mln.notes import Notes
from jointie.task import Settings, Split
from jointie.tasks.folds import held_out
from jointie.tasks.spans import formats, gold
from jointie.validation import Strict, check_names, validated

SHARES = 7  # a part that the corpus lacks is one of so many shares of its training documents


class Options(Strict):
    symmetric: list[str] = Field(default_factory=list)
    empty: gold.Empty | None = None


def splits(corpus: Path, options: Settings) -> list[Split[Passage]]:
    """The corpus's own parts, with any that it lacks held out of the training documents."""
    chosen = validated(Options, options)
    symmetric = chosen.symmetric
    parts = {
        part: _with_distinct_ids(gold.annotated(passages, chosen.empty, "--set split.empty="))
        for part, passages in _parts(corpus).items()
    }
    links = [link for passages in parts.values() for it in passages for link in it.links]
    check_names("relation", symmetric, {link.label for link in links})
    parts = {part: [it.undirected(symmetric) for it in parts[part]] for part in parts}
    train = group_repeats(parts.get("train", []))
    lacking = [part for part in ("test", "dev") if not parts.get(part)]
    if (texts := len({it.group for it in train})) <= len(lacking):
        wanted = " and ".join(["train", *lacking])
        message = f"expected at least {len(lacking) + 1} annotated documents for {wanted}"
        raise InputError(f"{message}, found {texts} different ones", Place(str(corpus)))
    for part in lacking:
        parts[part], train = held_out(train, SHARES)[0]
    return [Split(gold.learnable(train), parts["dev"], parts["test"])]


def _parts(corpus: Path) -> dict[str, list[Passage]]:
    parts: dict[str, list[Passage]] = {}
    with Notes() as notes:
        sources = _sources(corpus, notes)
    for part, path in sources:
        for own, passages in formats.read_parts(path).items():
            if len(sources) > 1:  # each file counts its documents from 1
                passages = [replace(it, id=f"{path.name}/{it.id}") for it in passages]
            parts.setdefault(own or part, []).extend(passages)
    return parts


def _sources(corpus: Path, notes: Notes) -> list[tuple[str, Path]]:
    """What to read, each with its part. In a folder, a word of a name says the part."""
    if not corpus.is_dir() or any(corpus.glob("*.ann")):
        return [("train", corpus)]
    children, brat = _visible(corpus), any(corpus.rglob("*.ann"))
    words = {child: re.findall("[a-z]+", child.name.lower()) for child in children}
    named = {it: {formats.PARTS[w] for w in words[it] if w in formats.PARTS} for it in children}
    sources = []
    for child, parts in named.items():
        other = re.match("(?i)readme|licen", child.name) or (brat and child.is_file())
        if not parts and not other and {"train"} not in named.values():
            parts = {"train"}
        if len(parts) != 1:
            text = "left out, since it is not named for one of train, dev and test"
            notes.add("unnamed", str(child), text)
            continue
        several = child.is_dir() and not any(child.rglob("*.ann"))
        sources += [(min(parts), path) for path in (_visible(child) if several else [child])]
    return sources


def _visible(folder: Path) -> list[Path]:
    return [it for it in sorted(folder.iterdir()) if not it.name.startswith(".")]


def _with_distinct_ids(passages: list[Passage]) -> list[Passage]:
    """Ids that repeat are told apart, since each is a group."""
    kept, seen = [], Counter[str]()
    for passage in passages:
        seen[passage.id] += 1
        repeat = seen[passage.id]
        kept.append(replace(passage, id=f"{passage.id}#{repeat}") if repeat > 1 else passage)
    return kept
