"""The first stage: train a scorer, or load the one trained before, and score documents."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

from jointie import cache, data
from jointie.cache import Arrays
from jointie.extraction.scorer import ScorerSettings
from jointie.mln.errors import InputError
from jointie.mln.files import naming
from jointie.mln.language.syntax import Program
from jointie.model import MODEL
from jointie.task import Document, Settings, Task
from jointie.validation import check_names, validated


def locate(name: str, folder: Path) -> Path:
    """A path that a manifest in the folder names, with ``~`` and variables expanded."""
    name = name.replace("$JOINTIE_DATA", str(data.folder().absolute()))
    return (folder / os.path.expandvars(os.path.expanduser(name))).absolute()  # noqa: PTH111


def scorer_settings(task: Task[Any], scorer: str, given: Settings, folder: Path) -> BaseModel:
    check_names("scorer", [scorer], task.scorers)
    model = task.scorers[scorer].Settings
    check_names("setting", given, model.model_fields)
    values = dict(given)
    for name, value in given.items():
        annotation = model.model_fields[name].annotation
        kinds = get_args(annotation) or (annotation,)
        if isinstance(value, str) and Path in kinds:
            path = locate(value, folder)
            if path.exists() or str not in kinds:  # else it is a name, such as a pretrained model's
                values[name] = path
    settings = validated(model, values)
    for name, path in paths_of(settings).items():
        if not path.exists():
            raise InputError(f"{name}: there is no file {path}{data.hint(path)}")
    return settings


def paths_of(settings: BaseModel) -> dict[str, Path]:
    return {name: value for name, value in settings if isinstance(value, Path)}


def chosen(settings: BaseModel) -> dict[str, Any]:
    """The settings that identify a model. Defaults belong to the scorer's version, so a release
    that adds a setting keeps the models trained before it."""
    fields = type(settings).model_fields
    changed = {
        name: value
        for name, value in settings
        if isinstance(value, Path) or value != fields[name].get_default(call_default_factory=True)
    }
    pretrained = settings.fingerprints() if isinstance(settings, ScorerSettings) else {}
    return changed | {f"{name} fingerprint": it for name, it in pretrained.items()}


@dataclass(frozen=True)
class Training:
    scorer: str
    settings: BaseModel
    train: Sequence[Document]
    dev: Sequence[Document]
    seed: int
    key: str
    files: Mapping[str, Arrays] = field(default_factory=dict)  # for workers without our disk

    def model(self, task: Task[Any]) -> tuple[Arrays, float]:
        """The trained scorer's files, and the seconds that training took."""
        files = dict(cache.cached_arrays("models", self.key, lambda: self._train(task)))
        return files, cache.decode(files.pop("seconds"))

    def _train(self, task: Task[Any]) -> Arrays:
        start = time.perf_counter()
        scorer = task.scorers[self.scorer].train(self._local(), self.train, self.dev, self.seed)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / MODEL
            folder.mkdir()
            with naming(folder):
                scorer.save(folder)
            return {**cache.pack(folder), "seconds": cache.encode(time.perf_counter() - start)}

    def _local(self) -> BaseModel:
        paths = {}
        for name, files in self.files.items():
            parent = cache.folder() / "files" / cache.digest([self.key, name])
            cache.unpack(files, parent)
            paths[name] = parent / getattr(self.settings, name).name
        return self.settings.model_copy(update=paths)


def score(
    task: Task[Any], training: Training, test: Sequence[Document], guide: Program | None
) -> Arrays:
    """Scores always come from the saved model, so they are what `jointie predict` would see."""
    files, seconds = training.model(task)
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / MODEL).mkdir()
        cache.unpack(files, Path(scratch))
        scorer = task.scorers[training.scorer].load(Path(scratch) / MODEL)
        if guide is not None:
            scorer.guide(guide)
        dev = [document.unlabelled() for document in training.dev]
        return {
            "dev": cache.encode(scorer.score(dev) if dev else []),
            "test": cache.encode(scorer.score(test) if test else []),
            "seconds": cache.encode(seconds),
        }
