"""What a task gives the runner and the commands.

    documents -> scorer -> scores -> system -> instances -> true atoms -> documents -> counts

A prediction is a document like any other, with predicted labels in place of gold ones.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol, Self, TextIO, TypeVar

from pydantic import BaseModel

from jointie.mln.errors import InputError, Place, setting, unknown
from jointie.mln.files import writing
from jointie.mln.instance import Atoms, Instance
from jointie.mln.language.syntax import Program
from jointie.mln.printable import Mark, highlighted


class Document(Protocol):
    """The unit of inference: a sentence, a story, a dialogue."""

    @property
    def id(self) -> str: ...

    @property
    def group(self) -> str:
        """Documents of one group, such as an article's sentences, split and resample together."""

    def unlabelled(self) -> Self:
        """A copy without any gold annotation, which is all that scorers and systems get to see."""


D = TypeVar("D", bound=Document)

Scores = dict[str, Any]
"""What a scorer says about one document. It is cached as JSON, and only its task reads it."""

Settings = Mapping[str, Any]

Probability = Callable[[str, Sequence[Any]], float | None]
"""An atom's probability under the rules, by predicate and constants; None if it is not known."""


class Counts(NamedTuple):
    """Precision is ``correct / predicted`` and recall is ``found / gold``."""

    correct: float
    predicted: float
    found: float
    gold: float


@dataclass(frozen=True)
class Split(Generic[D]):
    """``train`` fits the scorer, ``dev`` makes every choice, and ``test`` is only scored."""

    train: Sequence[D]
    dev: Sequence[D]
    test: Sequence[D]
    fold: int | None = None  # from 1
    few: bool = False  # the corpus is so small that `jointie train` should train on all of it


class Scorer(ABC, Generic[D]):
    """A local model. Import heavy libraries inside the methods, so that manifests check quickly."""

    version: ClassVar[int] = 1  # raise it when the same settings start to give other scores
    Settings: ClassVar[type[BaseModel]]  # what a manifest may set; `Path` fields are hashed

    @classmethod
    @abstractmethod
    def train(cls, settings: Any, train: Sequence[D], dev: Sequence[D], seed: int) -> Self: ...

    @abstractmethod
    def score(self, documents: Sequence[D]) -> list[Scores]: ...

    def guide(self, program: Program) -> None:
        """Hear the rules before scoring, so that they can bring in candidates."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write JSON, NPZ or safetensors files into an existing folder."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> Self: ...


@dataclass(frozen=True)
class System:
    """A rule file and a way of turning scores into weights. Any solver can run it.

    ``grid`` lists the values to try for each setting, the default first; development data picks
    among them. A setting named ``weight.LABEL`` or ``scale.Predicate`` changes the rules, and
    ``threshold.Predicate`` decodes by marginals. With ``learn``, development data first fits the
    rules' weights and scales, at the default settings.

    ``rules`` is a file, or a function that writes their text from a fold's training documents.
    A ``search`` other than "exact" makes a baseline of the system, which uses no solver: "greedy"
    settles the atoms surest first, as far as the hard rules allow, and "cascade" does so for one
    predicate after another.
    """

    rules: Path | Callable[[Sequence[Any]], str]
    instance: Callable[[Scores, Settings], Instance]
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    learn: bool = False
    learning: Settings = field(default_factory=dict)  # options for `jointie.mln.learning.learn`
    search: Literal["exact", "greedy", "cascade"] = "exact"


@dataclass(frozen=True)
class Baseline:
    """A decoder that uses neither rules nor a solver."""

    decide: Callable[[Scores, Settings], Atoms]
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def decide_all(self, scores: Sequence[Scores], settings: Settings) -> list[Atoms]:
        return [self.decide(each, settings) for each in scores]


def is_joint(system: System | Baseline) -> bool:
    """Whether a solver finds its answers."""
    return isinstance(system, System) and system.search == "exact"


@dataclass(frozen=True)
class Highlight:
    """A labelled stretch of a document's text, as a report shows it."""

    start: int
    end: int
    label: str
    confidence: float | None = None
    note: str | None = None  # what else is said of it, such as an opinion's polarity


@dataclass(frozen=True)
class Markup:
    """A document as a reader sees it. Offsets count characters; links join highlights by index."""

    text: str
    highlights: Sequence[Highlight]
    links: Sequence[tuple[str, int, int]]
    link_confidences: Sequence[float | None] = ()  # one for each link, or none at all

    def _repr_html_(self) -> str:
        marks = []
        for it in self.highlights:
            confidence = "" if it.confidence is None else f"{it.confidence:.2f}"
            marks.append(Mark(it.start, it.end, it.label, f"{it.note or ''} {confidence}".strip()))
        words = [self.text[it.start : it.end] for it in self.highlights]
        links = [
            (label if confidence is None else f"{label} {confidence:.2f}", words[a], words[b])
            for (label, a, b), confidence in zip_longest(self.links, self.link_confidences)
        ]
        return highlighted(self.text, marks, links)


class Task(ABC, Generic[D]):
    """Registered under the entry point group ``jointie.tasks``."""

    name: str
    version: int = 1  # raise it when reading, decoding or counting changes a result
    scorers: Mapping[str, type[Scorer[D]]]  # the first is the default
    systems: Mapping[str, System | Baseline]
    descriptions: Mapping[str, str] = {}  # a line on what each system is, for reports
    baselines: Sequence[str] = ("pipeline",)  # others are tested against these, and the strongest
    reference: str = "ilp"  # the system whose hard rules `violations` counts
    headline: Sequence[str]  # the metrics that tables show
    objective: Sequence[str]  # tuning maximises the mean of these metrics
    primary: str | None = None  # the one of those that decides a comparison; else the first
    default_systems: Sequence[str] = ()  # what a manifest runs if it names none; else all
    default_system: str | None = None  # what `jointie train` fits, if not the reference
    sample: Path | None = None  # a small corpus that ships with the task
    sample_note: str = "sample"  # how it was made, for titles: "synthetic", "model-labelled"
    training: Mapping[str, Any] = {}  # the manifest keys that `jointie train` starts from
    formats: Sequence[str] = ()  # the names that `save` and --format take
    options: Mapping[str, Any] = {}  # those that `with_options` takes, such as "ignore", as set

    @abstractmethod
    def splits(self, corpus: Path, options: Settings) -> list[Split[D]]:
        """Read a corpus, a folder or a file, and divide it. ``options`` come from the manifest."""

    @abstractmethod
    def read(self, path: Path) -> list[D]:
        """The documents of one file, with their gold labels."""

    @abstractmethod
    def write(self, documents: Sequence[D], file: TextIO, like: Path | None = None) -> None:
        """Write what `read` reads back, in the format of the file ``like`` if there is one."""

    @abstractmethod
    def segment(self, text: str) -> list[tuple[int, D]]:
        """Split raw text into documents, each with its character offset."""

    @abstractmethod
    def gold(self, document: D, scores: Scores) -> Atoms:
        """The labels as atoms over the scorer's candidates, for learning."""

    @abstractmethod
    def label(self, document: D, scores: Scores, true: Atoms) -> D:
        """The unlabelled document with the labels that the true atoms stand for."""

    @abstractmethod
    def count(self, gold: D, predicted: D) -> dict[str, Counts]:
        """Counts by metric, named without the ending: ``pair`` gives ``pair.f1``."""

    @abstractmethod
    def markup(self, document: D) -> Markup: ...

    def read_predictions(self, path: Path) -> list[D]:
        """For formats that keep predictions beside the gold: only the predictions."""
        return self.read(path)

    def read_both(self, path: Path) -> tuple[list[D], list[D]]:
        """The gold and the predictions of a file that holds both."""
        raise InputError(f"the task {self.name} needs a file of gold and one of predictions")

    def parse(self, records: Sequence[Any], name: str, predicted: bool = False) -> list[D]:
        """Documents from JSON records in memory. ``name`` stands for their file in messages."""
        raise InputError(f"expected a path, or documents of the task {self.name}", Place(name))

    def save(
        self,
        documents: Sequence[D],
        path: str | Path | None,
        format: str | None = None,
        like: Path | None = None,
    ) -> None:
        """Write in one of the task's `formats`, or else in that of the file ``like``. Without a
        path, write to standard output."""
        self.check_format(format)
        with writing(path) as file:
            self.write(documents, file, like)

    def check_format(self, format: str | None) -> None:
        """Refuse a format that `save` cannot write."""
        if format is not None and not self.formats:
            raise InputError(f"the task {self.name} has no formats to choose from")
        if format is not None and format not in self.formats:
            raise unknown("format", format, self.formats)

    def with_options(self, **given: Any) -> Task[D]:
        """The task with other values in `options`. An empty value leaves its option as it is."""
        given = {name: value for name, value in given.items() if value}
        if not given:
            return self
        if lacking := [name for name in given if name not in self.options]:
            raise InputError(f"the task {self.name} does not take {setting(lacking[0])}")
        task = copy(self)
        task.options = {**self.options, **given}
        return task

    def labels(self, document: D) -> Collection[str]:
        """The labels that occur in the document, against which those in options are checked."""
        markup = self.markup(document)
        return {it.label for it in markup.highlights} | {label for label, *_ in markup.links}

    def annotated(self, documents: Sequence[D]) -> list[D]:
        """The documents that someone has annotated. Nothing is scored against the others."""
        return list(documents)

    def text_of(self, document: D) -> str | None:
        """The text that a prediction shares with its gold. With None, only ids match the two."""
        return None

    def words_of(self, document: D, constant: str) -> str | None:
        """The words that a constant of the rules stands for, if any. Reports show them for it."""
        return None

    def subsets(self, gold: D) -> Sequence[str]:
        """The named subsets that the document belongs to; each is also scored by itself."""
        return ()

    def statistics(self, gold: Sequence[D]) -> dict[str, float]:
        """Figures about a corpus, by name. Reports give them for all the folds' test documents."""
        return {}

    def diagnose(self, gold: Sequence[D], scores: Sequence[Scores]) -> list[dict[str, Counts]]:
        """Counts about the scorer itself, such as candidate recall, for one fold's documents."""
        return [{} for _ in gold]

    def confident(
        self, document: D, scores: Scores, true: Atoms, probability: Probability
    ) -> Markup:
        """The markup of a prediction, with a confidence on each highlight."""
        return self.markup(self.label(document, scores, true))
