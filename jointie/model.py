"""A trained scorer with its rules and settings, in a folder that loads on any machine."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from jointie.keywords import known_keywords
from jointie.mln.constants import text_of
from jointie.mln.engine import FIRST_SHARE, Engine
from jointie.mln.errors import InputError
from jointie.mln.files import read_json
from jointie.mln.grounding import MAX_SIZE
from jointie.mln.grounding.network import Network
from jointie.mln.inference.thresholds import TOLERANCE
from jointie.mln.instance import Answer, Atoms
from jointie.mln.language.parser import load_program
from jointie.mln.notes import Note, Notes
from jointie.predictions import Prediction, Predictions
from jointie.task import Baseline, D, Document, Probability, Scorer, Scores, Task
from jointie.tasks import get_task
from jointie.tuned import TunedSystem
from jointie.validation import Strict, Values, blaming, check_names, validated

FORMAT = 1
DESCRIPTION = "model.json"
RULES = "rules.mln"
MODEL = "scorer"  # the folder that a scorer saves itself in
BATCH = 256  # documents; memory stays flat however long the text is


class Description(Strict):
    format: int = FORMAT
    task: str
    scorer: str
    scorer_version: int
    system: str
    settings: Values


class Part(NamedTuple):
    """A document, and where it lies if it was cut from raw text."""

    document: Document
    start: int | None = None
    text: int = 0

    @property
    def place(self) -> str:
        if self.start is None:
            return f"document {self.document.id}"
        return f"{f'text {self.text}' if self.text else 'the text'}, at character {self.start:,}"


@dataclass(frozen=True)
class Model:
    """A folder that `jointie train` wrote, ready to extract from new text."""

    task: Task[Any]
    scorer: Scorer[Any]
    fitted: TunedSystem
    _notes: Notes = field(default_factory=Notes, init=False, compare=False, repr=False)

    @classmethod
    def load(cls, folder: str | Path) -> Model:
        """What `jointie train` wrote. Nothing in the folder is run as code."""
        folder = Path(folder)
        table = read_json(folder / DESCRIPTION)
        with blaming(folder / DESCRIPTION):
            if isinstance(table, dict) and table.get("format") not in (None, FORMAT):
                message = f"the model has format {table['format']}, and this jointie reads {FORMAT}"
                raise InputError(f"{message}; upgrade jointie")
            about = validated(Description, table)
            task = get_task(about.task)
            check_names("scorer", [about.scorer], task.scorers)
            check_names("system", [about.system], task.systems)
            kind, system = task.scorers[about.scorer], task.systems[about.system]
            if about.scorer_version > kind.version:
                raise InputError(
                    f"the model was trained by version {about.scorer_version} of '{about.scorer}',"
                    f" and this is version {kind.version}; upgrade the package that has it"
                )
        program = None if isinstance(system, Baseline) else load_program(folder / RULES)
        settings = {**{name: values[0] for name, values in system.grid.items()}, **about.settings}
        with blaming(folder / MODEL):
            try:
                scorer = kind.load(folder / MODEL)
            except InputError:
                raise
            except Exception as error:  # each file format has its own way of being damaged
                raise InputError(f"cannot load the scorer: {error}") from error
        if program is not None:
            scorer.guide(program)
        return cls(task, scorer, TunedSystem(system, program, settings))

    @known_keywords
    def predict(
        self,
        text: str | Iterable[str],
        solver: str = "auto",
        *,
        marginals: bool = True,
        time_limit: float | None = None,
        max_size: int = MAX_SIZE,
        least_violating: bool = False,
    ) -> Predictions:
        """Split one raw text or many as the task does, and label the parts in batches.

        Confidences are ``marginals`` under the rules. The other settings are as in `Rules`.
        """
        settings = {
            "time_limit": time_limit,
            "max_size": max_size,
            "least_violating": least_violating,
        }
        parts = self._segment([text] if isinstance(text, str) else text)
        return Predictions(self.decode(parts, marginals, solver=solver, **settings))

    @known_keywords
    def label(
        self,
        documents: Sequence[D],
        solver: str = "auto",
        *,
        time_limit: float | None = None,
        max_size: int = MAX_SIZE,
        least_violating: bool = False,
    ) -> list[D]:
        """The documents with predicted labels in place of any that they had."""
        settings = {
            "time_limit": time_limit,
            "max_size": max_size,
            "least_violating": least_violating,
        }
        parts = map(Part, documents)
        return [it.document for it in self.decode(parts, False, solver=solver, **settings)]

    def decode(
        self, parts: Iterable[Part], marginals: bool, **settings: Any
    ) -> Iterator[Prediction]:
        """A prediction for each part. ``settings`` go to the engine."""
        rest = iter(parts)
        while batch := list(islice(rest, BATCH)):
            documents = [part.document.unlabelled() for part in batch]
            scores = self.scorer.score(documents)
            found = list(self._answers(scores, marginals, settings))
            answers = (answer for _, answer, _ in found)
            self._notes.warn(chain.from_iterable(map(_notes_of, batch, answers)))
            for part, document, its, (true, answer, table) in zip(
                batch, documents, scores, found, strict=True
            ):
                markup = self.task.confident(document, its, true, _probability(table))
                labelled = self.task.label(document, its, true)
                status = answer.status if answer else None
                yield Prediction(part.start or 0, markup, status, part.text, labelled)

    def _segment(self, texts: Iterable[str]) -> Iterator[Part]:
        for number, text in enumerate(texts):
            if not isinstance(text, str):
                raise InputError(f"expected text {number} to be a string, found {text!r:.60}")
            yield from (Part(it, start, number) for start, it in self.task.segment(text))

    def _answers(
        self, scores: Sequence[Scores], marginals: bool, settings: dict[str, Any]
    ) -> Iterator[tuple[Atoms, Answer | None, Atoms]]:
        """The true atoms, the solver's answer if there is one, and the atoms' probabilities."""
        if not self.fitted.joint:
            return ((true, None, {}) for true in self.fitted.decide(scores))
        engine = self.fitted.engine(**settings)
        found = engine.each(partial(_solved, engine, marginals), self.fitted.instances(scores))
        return ((answer.true, answer, table) for answer, table in found)


def _notes_of(part: Part, answer: Answer | None) -> Iterator[str]:
    if answer is None:
        return
    yield from answer.warnings
    if answer.status == "infeasible":
        conflict = "; ".join(answer.conflict)
        yield Note(
            "infeasible", part.place, f"it has no labels, as hard rules conflict: {conflict}"
        )
    elif answer.status == "unknown":
        yield Note("unknown", part.place, "it has no labels, as no answer was found in time")


def _solved(engine: Engine, confident: bool, network: Network) -> list[tuple[Answer, Atoms]]:
    """Each with its atoms' probabilities, which also serve a system that has thresholds."""
    if not confident:
        return [(answer, {}) for answer in engine.best(network)]
    engine = engine.sharing(FIRST_SHARE)
    marginals = engine.marginals(network, tolerance=TOLERANCE)
    tables = (each.probabilities for each in marginals)
    return list(zip(engine.best(network, marginals), tables, strict=True))


def _probability(table: Atoms) -> Probability:
    known = {(name, *map(text_of, row[:-1])): row[-1] for name in table for row in table[name]}
    return lambda predicate, constants: known.get((predicate, *map(text_of, constants)))
