"""Instances stand for documents, and their scores for a scorer's."""

from __future__ import annotations

import json
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self, TextIO

from pydantic import BaseModel

from jointie.mln.constants import text_of
from jointie.mln.engine import Engine
from jointie.mln.errors import InputError, unknown
from jointie.mln.instance import Atoms, Instance
from jointie.mln.language.parser import load_program
from jointie.mln.language.printer import atom_text
from jointie.mln.language.syntax import Program
from jointie.records import numbered
from jointie.task import (
    Baseline,
    Counts,
    Highlight,
    Markup,
    Scorer,
    Scores,
    Settings,
    Split,
    System,
    Task,
)
from jointie.tasks.instances.cases import Case, cases_of, read_cases

ALL = "all"
PENALTIES = (2.0, 0.5, 1.0, 4.0, 8.0)  # what breaking a softened rule may cost
BIASES = (0.0, -0.5, 0.5, -1.0, 1.0, -2.0, 2.0)  # what may be added to a predicate's scores
FOLDS = 5
DESCRIPTIONS = {
    "pipeline": "Each decision by its own score, without rules",
    "cascade": "One predicate after another, as far as the hard rules allow",
    "greedy": "The surest atoms first, as far as the hard rules allow",
    "ilp": "The best answer under the rules as written",
    "ilp-tuned": "As ilp, with a tuned bias on each predicate",
    "mln": "The hard rules made soft, with one tuned weight",
    "mln-learned": "The softened rules, with learned weights",
}


class GivenScores(Scorer[Case]):
    """The scores in the file."""

    class Settings(BaseModel):
        pass

    @classmethod
    def train(cls, settings: Any, train: Sequence[Case], dev: Sequence[Case], seed: int) -> Self:
        return cls()

    def score(self, documents: Sequence[Case]) -> list[Scores]:
        return [{"scores": case.scores, "facts": case.facts} for case in documents]

    def save(self, folder: Path) -> None:
        """There is nothing to keep."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls()


def _instance(ignore: Set[str], scores: Scores, settings: Settings) -> Instance:
    """A predicate's bias goes to those of its atoms that count."""
    biased = dict(scores["scores"])
    for name, rows in scores["scores"].items():
        if bias := settings.get(f"bias.{name}"):
            biased[name] = [
                [*atom, float(score) + bias * ignore.isdisjoint(map(text_of, atom))]
                for *atom, score in rows
            ]
    return Instance(biased, scores["facts"])


def _local_answers(program: Program, scores: Sequence[Scores]) -> list[Atoms]:
    from jointie.mln.inference.explain import local_values

    networks = Engine(program).networks(Instance(**each) for each in scores)
    return [true for network in networks for true in network.true_atoms(local_values(network))]


def _local_answer(program: Program, scores: Scores, settings: Settings) -> Atoms:
    return _local_answers(program, [scores])[0]


@dataclass(frozen=True, kw_only=True)
class Pipeline(Baseline):
    """Each key's best label, and the other atoms with a positive score."""

    program: Program

    def decide_all(self, scores: Sequence[Scores], settings: Settings) -> list[Atoms]:
        return _local_answers(self.program, scores)


class Instances(Task[Case]):
    """Without rules it can only read and count. Atoms with a constant in ``ignore``, such as a
    label for "none", are not counted."""

    name = "instances"
    descriptions = DESCRIPTIONS
    scorers: ClassVar = {"given": GivenScores}  # type: ignore[misc]
    objective = (f"{ALL}.f1",)

    def __init__(self, rules: Path | None = None, ignore: Sequence[str] = ()) -> None:
        self.ignore = frozenset(ignore)
        self.options = {"rules": rules, "ignore": ignore}
        self.program = program = load_program(rules) if rules else None
        self.predicates = program.open_predicates if program else ()
        self.headline = [f"{name}.f1" for name in (*self.predicates, ALL)]
        self.systems = {}
        if rules and program:
            ilp = System(rules, partial(_instance, self.ignore))
            tuned = replace(ilp, grid=self._biases(program))
            self.systems = {
                "pipeline": Pipeline(partial(_local_answer, program), program=program),
                "cascade": replace(tuned, search="cascade"),
                "greedy": replace(tuned, search="greedy"),
                "ilp": ilp,
                "ilp-tuned": tuned,
                "mln": replace(ilp, grid={"weight.*": PENALTIES}),
                "mln-learned": replace(ilp, grid={"weight.*": PENALTIES[:1]}, learn=True),
            }

    def _biases(self, program: Program) -> dict[str, Sequence[float]]:
        """Under a `!` key a bias changes nothing, unless some label is spared it."""
        predicates = (program.predicates[name] for name in self.predicates)
        free = (it for it in predicates if it.optional or not it.labels or self.ignore)
        return {f"bias.{it.name}": BIASES for it in free}

    def splits(self, corpus: Path, options: Settings) -> list[Split[Case]]:
        """A folder has a development file and a test file; one file is cross-validated."""
        known = {"dev": "dev.jsonl", "test": "test.jsonl"} if corpus.is_dir() else {"folds": FOLDS}
        for name in options.keys() - known.keys():
            raise unknown("option", name, known)
        chosen: dict[str, Any] = {**known, **options}
        if corpus.is_dir():
            dev, test = (self.read(corpus / str(chosen[part])) for part in known)
            return [Split([], dev, test)]
        cases, count = self.read(corpus), chosen["folds"]
        if type(count) is not int or not 2 <= count <= len(cases):
            raise InputError(f"cannot make {count!r} folds of {len(cases):,} instances")
        return [
            Split(
                [], [it for at, it in enumerate(cases) if at % count != n], cases[n::count], n + 1
            )
            for n in range(count)
        ]

    def read(self, path: Path) -> list[Case]:
        cases = read_cases(path)
        if self.program:  # checked here, while each still knows its line
            instances = (Instance(it.scores, it.facts, it.gold, it.id, it.place) for it in cases)
            for network in Engine(self.program).networks(instances):
                network.assignment([it.gold or {} for it in network.instances])
        return cases

    def parse(self, records: Sequence[Any], name: str, predicted: bool = False) -> list[Case]:
        return cases_of(numbered(records, name))

    def with_options(self, **given: Any) -> Instances:
        return Instances(**super().with_options(**given).options)

    def labels(self, document: Case) -> set[str]:
        return {text_of(it) for rows in document.gold.values() for row in rows for it in row}

    def write(self, documents: Sequence[Case], file: TextIO, like: Path | None = None) -> None:
        for case in documents:
            line = {"id": case.id, "facts": case.facts, "scores": case.scores, "gold": case.gold}
            print(json.dumps(line, ensure_ascii=False), file=file)

    def segment(self, text: str) -> list[tuple[int, Case]]:
        raise InputError("plain instances have no text; use 'jointie decode'")

    def gold(self, document: Case, scores: Scores) -> Atoms:
        """A predicate that the gold leaves out has no true atom, as when counting."""
        return {name: document.gold.get(name, []) for name in self.predicates}

    def label(self, document: Case, scores: Scores, true: Atoms) -> Case:
        return replace(document, gold=true)

    def _atoms(self, case: Case, predicate: str) -> set[tuple[str, ...]]:
        """Those that were the model's to find: facts are not."""
        true, given = (
            {tuple(map(text_of, row)) for row in atoms.get(predicate, ())}
            for atoms in (case.gold, case.facts)
        )
        return {row for row in true - given if self.ignore.isdisjoint(row)}

    def count(self, gold: Case, predicted: Case) -> dict[str, Counts]:
        counts = {}
        for name in self.predicates or sorted({*gold.gold, *predicted.gold}):
            wanted, found = (
                self._atoms(replace(gold, gold=it.gold), name) for it in (gold, predicted)
            )
            counts[name] = Counts(len(wanted & found), len(found), len(wanted & found), len(wanted))
        return {**counts, ALL: Counts(*(sum(it[at] for it in counts.values()) for at in range(4)))}

    def markup(self, document: Case) -> Markup:
        text, highlights = "", []
        for name in sorted(document.gold):
            for row in sorted(self._atoms(document, name)):
                atom = atom_text(name, row)
                highlights.append(Highlight(len(text), len(text) + len(atom), name))
                text += f"{atom}  "
        return Markup(text, highlights, ())
