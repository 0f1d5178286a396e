"""Dividing a corpus into training, development and test documents."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from jointie.extraction.passage import Passage, group_repeats
from jointie.mln.errors import InputError, Place
from jointie.mln.notes import Notes, warn
from jointie.task import Settings, Split
from jointie.tasks.folds import held_out
from jointie.tasks.spans import coverage, formats, gold, scarce
from jointie.tasks.spans.formats.detection import PARTS
from jointie.validation import check_names, validated

SHARES = 7  # a part that the corpus lacks is one of so many shares of its training documents
FEW = 500  # entities; a seventh of fewer is too little to tune on, and is missed in training
NO_CORPUS = re.compile(r"(?i)^(\.|readme|licen|dataset_info)|\.(mln|toml)$")

Parts = dict[str, list[Passage]]


class Options(scarce.Options):
    symmetric: list[str] = Field(default_factory=list)
    empty: gold.Empty | None = None
    others: list[str] = Field(default_factory=list)  # the paths of further corpora
    whole: bool = False  # every file annotates every type and relation
    incomplete: bool = False  # some mentions were never marked
    marked: float | None = Field(None, gt=0, lt=1)  # the share that were; by default estimated
    last: int | None = Field(None, ge=1)  # documents for test, with as many before them for dev


def splits(corpus: Path, options: Settings) -> list[Split[Passage]]:
    """The corpora's own parts, with any that they lack held out of their training documents."""
    chosen = validated(Options, options)
    corpora = _read([corpus, *map(Path, chosen.others)], chosen)
    if chosen.last:
        corpora = [_with_last(it, chosen.last) for it in corpora]
    incomplete = chosen.incomplete or chosen.marked is not None
    simulating = chosen.keep_mentions is not None
    # Tuning on marks that are missing would favour whatever finds least.
    split = _divided(corpora, tuning=not (incomplete or simulating))
    if not split.train:
        raise InputError("there are no annotated documents to train on", Place(str(corpus)))
    split = replace(split, train=gold.learnable(split.train))
    splits = scarce.simulated(split, chosen, chosen.whole)
    if not incomplete:
        return splits
    if not simulating:
        warn("precision", None, "precision is understated, since unmarked mentions count as errors")
    return [_incomplete(it, chosen.marked, whole_test=simulating) for it in splits]


def _incomplete(split: Split[Passage], marked: float | None, whole_test: bool) -> Split[Passage]:
    share = marked or coverage.estimate_marked(split.train)
    train, test = ([replace(it, marked=share) for it in part] for part in (split.train, split.test))
    return replace(split, train=train, test=split.test if whole_test else test)


def _read(paths: Sequence[Path], chosen: Options) -> list[Parts]:
    """Each corpus by part. Every document says which labels its file does not annotate."""
    by_corpus = [_files(path) for path in paths]
    if not chosen.whole:
        by_corpus = coverage.with_unannotated(by_corpus)
    relations = {link.label for files in by_corpus for file in files for link in file.links}
    check_names("relation", chosen.symmetric, relations)
    corpora = []
    for number, files in enumerate(by_corpus):
        parts: Parts = {}
        for file in files:
            prefix = f"{paths[number].name}/" if len(paths) > 1 else ""
            for part, passage in zip(file.parts, file.passages, strict=True):
                named = replace(passage, id=prefix + passage.id)
                parts.setdefault(part, []).append(named.undirected(chosen.symmetric))
        corpora.append(
            {
                part: _with_distinct_ids(gold.annotated(it, chosen.empty, "--set split.empty="))
                for part, it in parts.items()
            }
        )
    return corpora


def _files(corpus: Path) -> list[coverage.File]:
    with Notes() as notes:
        sources = _sources(corpus, notes)
    files = []
    for part, path in sources:
        prefix = f"{path.name}/" if len(sources) > 1 else ""  # each file counts from 1
        read = [(own or part, it) for own, some in formats.read_parts(path).items() for it in some]
        passages = [replace(it, id=prefix + it.id) for _, it in read]
        files.append(coverage.File(path, [own for own, _ in read], passages))
    return files


def _with_last(corpus: Parts, last: int) -> Parts:
    if corpus.keys() != {"train"} or len(passages := corpus["train"]) <= 2 * last:
        raise InputError(f"'last' needs a corpus of over {2 * last} documents, without parts")
    rest, test = passages[:-last], passages[-last:]
    return {"train": rest[:-last], "dev": rest[-last:], "test": test}


def _divided(corpora: list[Parts], tuning: bool) -> Split[Passage]:
    """Without ``tuning``, the development documents are trained on."""
    train, dev, test = (
        [it for corpus in corpora for it in corpus.get(part, ())]
        for part in ("train", "dev", "test")
    )
    train = group_repeats(train)
    few = not (dev or test) and sum(len(it.entities) for it in train) < FEW
    owners = [corpus for corpus in corpora for _ in corpus.get("train", ())]
    held: set[str] = set()

    def hold_out(part: str) -> list[Passage]:
        """A share of the documents of the corpora that lack the part."""
        pairs = zip(train, owners, strict=True)
        spare = [it for it, corpus in pairs if not corpus.get(part) and it.group not in held]
        share, _ = held_out(spare, SHARES)[0]
        groups = {it.group for it in share}
        held.update(groups)
        return [it for it in train if it.group in groups]

    if len({it.group for it in train}) > 2:  # else nothing can be spared
        test += hold_out("test")
        if tuning:
            dev += hold_out("dev")
    train = [it for it in train if it.group not in held]
    return Split(train, dev, test, few=few) if tuning else Split(train + dev, [], test, few=few)


def _sources(corpus: Path, notes: Notes) -> list[tuple[str, Path]]:
    """What to read, each with its part. In a folder, a word of a name says the part."""
    if not corpus.is_dir() or any(corpus.glob("*.ann")):
        return [("train", corpus)]
    children, brat = _annotations_in(corpus), any(corpus.rglob("*.ann"))
    words = {child: re.findall("[a-z]+", child.name.lower()) for child in children}
    named = {it: {PARTS[w] for w in words[it] if w in PARTS} for it in children}
    sources = []
    for child, parts in named.items():
        other = brat and child.is_file()
        if not parts and not other and {"train"} not in named.values():
            parts = {"train"}
        if len(parts) != 1:
            text = "left out, since it is not named for one of train, dev and test"
            notes.add("unnamed", str(child), text)
            continue
        paths = [child]
        if child.is_dir() and not any(child.glob("*.ann")):
            paths = [
                it for it in _annotations_in(child) if it.is_dir() or not any(child.rglob("*.ann"))
            ]
        sources += [(min(parts), path) for path in paths]
    return sources


def _annotations_in(folder: Path) -> list[Path]:
    """Without what users keep beside their annotations, such as rules or a model."""
    children = (it for it in sorted(folder.iterdir()) if not NO_CORPUS.search(it.name))
    return [it for it in children if not (it / "model.json").is_file()]


def _with_distinct_ids(passages: list[Passage]) -> list[Passage]:
    """Ids that repeat are told apart, since each is a group."""
    kept, seen = [], Counter[str]()
    for passage in passages:
        seen[passage.id] += 1
        repeat = seen[passage.id]
        kept.append(replace(passage, id=f"{passage.id}#{repeat}") if repeat > 1 else passage)
    return kept
