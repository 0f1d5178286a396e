"""Finding an experiment's task and corpus, and dividing the corpus into folds."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from jointie import cache, data
from jointie.mln.errors import InputError
from jointie.mln.language.parser import load_program
from jointie.runner.manifest import Experiment
from jointie.runner.scoring import locate
from jointie.task import Document, Settings, Split, Task
from jointie.tasks import get_task
from jointie.validation import blaming

SAMPLE = "sample"


@dataclass(frozen=True, eq=False)
class Part:
    """Documents, with hashes that are worked out once."""

    documents: Sequence[Document]

    @cached_property
    def digest(self) -> str:
        return cache.digest(list(self.documents))

    @cached_property
    def unlabelled(self) -> Part:
        return Part([document.unlabelled() for document in self.documents])


@dataclass(frozen=True, eq=False)
class Fold:
    number: int | None
    train: Part
    dev: Part
    test: Part

    @classmethod
    def of(cls, split: Split[Any]) -> Fold:
        return cls(split.fold, Part(split.train), Part(split.dev), Part(split.test))


def task_of(experiment: Experiment, folder: Path) -> Task[Any]:
    task, options = get_task(experiment.task), experiment.model_dump(include={"ignore", "kind"})
    if "rules" in task.options:  # it has no rules of its own
        if experiment.rules is None:
            raise InputError("expected a 'task', or 'rules' for a corpus of plain instances")
        options["rules"] = locate(experiment.rules, folder)
    return task.with_options(**options)


def code_version(task: Task[Any]) -> str:
    """A hash of the task's source, so that an edit to its decoding is never met by old results."""
    module = sys.modules[type(task).__module__]
    file = Path(module.__file__ or "")
    sources = sorted(file.parent.rglob("*.py")) if module.__package__ else [file]
    rules = task.options.get("rules")
    given = rules and load_program(rules)  # with the files that it includes
    return cache.digest([task.name, task.version, sources, given, task.options])


def corpus_path(task: Task[Any], name: str, folder: Path) -> Path:
    """The task's sample, a path from the folder, or a corpus in the data folder, in that order."""
    if name == SAMPLE and task.sample is not None:
        return task.sample
    path = locate(name, folder)
    return path if path.exists() or "/" in name or os.sep in name else data.path_of(name)


def read_splits(
    task: Task[Any], path: Path, options: Settings, numbers: Sequence[int] | None
) -> list[Split[Any]]:
    if data.missing(path):
        raise InputError(f"corpus: {path} is missing{data.hint(path)}")
    with blaming("split"):
        splits = {split.fold or 1: split for split in task.splits(path, options)}
    if absent := [number for number in numbers or () if number not in splits]:
        listed = ", ".join(map(str, splits))
        raise InputError(f"folds: there is no fold {absent[0]}; the corpus has {listed}")
    return [splits[number] for number in numbers or splits]


def read_folds(
    task: Task[Any], path: Path, options: Settings, numbers: Sequence[int] | None
) -> list[Fold]:
    splits = read_splits(task, path, options, numbers)
    if not splits or not all(split.test for split in splits):
        few = ", and too few others to hold some out" if any(it.few for it in splits) else ""
        raise InputError(f"split: there are no test documents{few}")
    return list(map(Fold.of, splits))
