"""Instances stand for documents, and their scores for a scorer's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self, TextIO

from pydantic import BaseModel

from jointie.evaluation.atoms import (
    ALL,
    UNCOUNTED,
    atom_labels,
    check_atoms,
    count_atoms,
    none_labels,
    refuse_misspelt_labels,
    refuse_unclear_labels,
)
from jointie.mln.constants import text_of
from jointie.mln.engine import Engine
from jointie.mln.errors import InputError, unknown
from jointie.mln.formats.jsonl import instance_json, raising
from jointie.mln.inference.gold import refuse_unclear_omissions
from jointie.mln.instance import Atoms, Instance, Kind
from jointie.mln.language.parser import load_program
from jointie.mln.language.printer import atom_text
from jointie.mln.language.syntax import Program
from jointie.records import numbered, read_records
from jointie.scores import plain_each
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
from jointie.tasks.instances.cases import Case, cases_of
from jointie.tuned import THRESHOLD
from jointie.tuning.grid import BIAS, LogOdds, grid_for, only

PENALTIES = LogOdds((2.0, 0.5, 1.0, 4.0, 8.0))  # what breaking a softened rule may cost
FOLDS = 5
DESCRIPTIONS = {
    "pipeline": "Each decision by its own score, without rules",
    "cascade": "One predicate after another, as far as the hard rules allow",
    "greedy": "The surest atoms first, as far as the hard rules allow",
    "ilp": "The best answer under the rules as written",
    "ilp-tuned": "As ilp, with tuned biases, scales, weights and way of decoding",
    "mln": "The hard rules made soft, with one weight, and tuned as ilp-tuned",
    "mln-learned": "The softened rules, with learned weights and tuned biases",
}


class GivenScores(Scorer[Case]):
    """The scores in the file."""

    class Settings(BaseModel):
        pass

    @classmethod
    def train(cls, settings: Any, train: Sequence[Case], dev: Sequence[Case], seed: int) -> Self:
        return cls()

    def score(self, documents: Sequence[Case]) -> list[Scores]:
        return [
            {"scores": case.scores, "facts": case.facts, "ignore": sorted(case.ignore)}
            for case in documents
        ]

    def save(self, folder: Path) -> None:
        """There is nothing to keep."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls()


def _instance(program: Program, scores: Scores, settings: Settings) -> Instance:
    """A predicate's bias goes to those of its atoms that count."""
    biased, ignore = dict(scores["scores"]), set(scores["ignore"])
    for name, rows in scores["scores"].items():
        if bias := settings.get(BIAS + name):
            biased[name] = [
                [*atom, float(score) + (0 if ignore & atom_labels(program, name, atom) else bias)]
                for *atom, score in rows
            ]
    return Instance(biased, scores["facts"])


def _local_answers(program: Program, scores: Sequence[Scores]) -> list[Atoms]:
    from jointie.mln.inference.explain.breaches import local_values

    networks = Engine(program).networks(_instance(program, each, {}) for each in scores)
    return [true for network in networks for true in network.true_atoms(local_values(network))]


def _local_answer(program: Program, scores: Scores, settings: Settings) -> Atoms:
    return _local_answers(program, [scores])[0]


@dataclass(frozen=True, kw_only=True)
class Pipeline(Baseline):
    """Each key's best label, and the other atoms with a positive score."""

    program: Program

    def decide_all(self, scores: Sequence[Scores], settings: Settings) -> list[Atoms]:
        return _local_answers(self.program, scores)


def _systems(rules: Path, program: Program) -> dict[str, System | Baseline]:
    """All but `pipeline` and `ilp` are tuned as `Rules.tune` does it, in what bears on them."""
    grid, ilp = grid_for(program), System(rules, partial(_instance, program))
    of_scores = only(grid, BIAS, "scale.")
    return {
        "pipeline": Pipeline(partial(_local_answer, program), program=program),
        "cascade": replace(ilp, grid=of_scores, search="cascade"),
        "greedy": replace(ilp, grid=of_scores, search="greedy"),
        "ilp": ilp,
        "ilp-tuned": replace(ilp, grid=grid),
        "mln": replace(ilp, grid={"weight.*": PENALTIES, **grid}),
        "mln-learned": replace(
            ilp, grid={"weight.*": PENALTIES[:1], **only(grid, BIAS, THRESHOLD)}, learn=True
        ),
    }


class Instances(Task[Case]):
    """Without rules it can only read and count.

    Atoms with a label in ``ignore`` are not counted; by default, those with a label for "none".
    ``kind`` says what the scores are.
    """

    name = "instances"
    descriptions = DESCRIPTIONS
    scorers: ClassVar = {"given": GivenScores}  # type: ignore[misc]
    objective = (f"{ALL}.f1",)

    def __init__(
        self, rules: Path | None = None, ignore: Sequence[str] = (), kind: Kind | None = None
    ) -> None:
        self.options = {"rules": rules, "ignore": tuple(ignore), "kind": kind}
        self.program = load_program(rules) if rules else None
        self.predicates = self.program.open_predicates if self.program else ()
        self.headline = [f"{name}.f1" for name in (*self.predicates, ALL)]
        self.systems = _systems(rules, self.program) if rules and self.program else {}

    def with_options(self, **given: Any) -> Instances:
        return Instances(**super().with_options(**given).options)

    def splits(self, corpus: Path, options: Settings) -> list[Split[Case]]:
        """A folder has a development file and a test file; one file is cross-validated."""
        known = {"dev": "dev.jsonl", "test": "test.jsonl"} if corpus.is_dir() else {"folds": FOLDS}
        for name in options.keys() - known.keys():
            raise unknown("option", name, known)
        chosen: dict[str, Any] = {**known, **options}
        if corpus.is_dir():
            dev, test = (self._to_decode(corpus / str(chosen[part])) for part in known)
            return [Split([], dev, test)]
        cases, count = self._to_decode(corpus), chosen["folds"]
        if type(count) is not int or not 2 <= count <= len(cases):
            raise InputError(f"cannot make {count!r} folds of {len(cases):,} instances")
        return [
            Split(
                [], [it for at, it in enumerate(cases) if at % count != n], cases[n::count], n + 1
            )
            for n in range(count)
        ]

    def _to_decode(self, path: Path) -> list[Case]:
        return self._checked(cases_of(read_records(path)), kind=self.options["kind"])

    def read(self, path: Path) -> list[Case]:
        return self._checked(cases_of(read_records(path)))

    def read_predictions(self, path: Path) -> list[Case]:
        return self._checked(cases_of(read_records(path)), predicted=True)

    def parse(self, records: Sequence[Any], name: str, predicted: bool = False) -> list[Case]:
        return self._checked(cases_of(numbered(records, name)), predicted)

    def _checked(
        self, cases: list[Case], predicted: bool = False, kind: Kind | None = "weights"
    ) -> list[Case]:
        """With their scores as weights. They are checked here, while each still knows its line.

        Counting never looks at scores, so only decoding needs to know their ``kind``.
        """
        instances: list[Instance] = list(cases)
        if self.program:
            instances = list(raising(plain_each(self.program, cases, kind)))
            check_atoms(Engine(self.program), instances)
        if not predicted:
            refuse_unclear_omissions(instances)
            refuse_misspelt_labels(self.program, instances, self.options["ignore"])
        if not predicted and not self.options["ignore"]:
            refuse_unclear_labels(self.program, instances)
        ignore = frozenset(self.options["ignore"]) or none_labels(self.program, instances)
        return [
            replace(case, scores=instance.scores, kind=instance.kind, ignore=ignore)
            for case, instance in zip(cases, instances, strict=True)
        ]

    def write(self, documents: Sequence[Case], file: TextIO, like: Path | None = None) -> None:
        for case in documents:
            print(instance_json(case), file=file)

    def segment(self, text: str) -> list[tuple[int, Case]]:
        raise InputError("plain instances have no text; use 'jointie decode'")

    def gold(self, document: Case, scores: Scores) -> Atoms:
        return document.gold

    def label(self, document: Case, scores: Scores, true: Atoms) -> Case:
        return replace(document, gold=true)

    def labels(self, document: Case) -> set[str]:
        """The empty string is one, so that to ignore it alone counts every label."""
        atoms = ((name, row) for name, rows in document.gold.items() for row in rows or ())
        return {""}.union(*(atom_labels(self.program, name, row) for name, row in atoms))

    def count(self, gold: Case, predicted: Case) -> dict[str, Counts]:
        ignore, clustered = gold.ignore | predicted.ignore, gold.clustered | predicted.clustered
        unlabelled = dict.fromkeys(self.predicates, UNCOUNTED)
        return unlabelled | count_atoms(self.program, gold, predicted.gold, ignore, clustered)

    def markup(self, document: Case) -> Markup:
        """The atoms that count, as a line of text."""
        text, highlights = "", []
        for name, rows in sorted(document.gold.items()):
            true, given = (
                {tuple(map(text_of, row)) for row in each or ()}
                for each in (rows, document.facts.get(name))
            )
            for row in sorted(true - given):
                if document.ignore & atom_labels(self.program, name, row):
                    continue
                atom = atom_text(name, row)
                highlights.append(Highlight(len(text), len(text) + len(atom), name))
                text += f"{atom}  "
        return Markup(text, highlights, ())
