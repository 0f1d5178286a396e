"""What workers do with scores: fit a system, and run it on the test documents."""

from __future__ import annotations

import gc
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from jointie.cache import Arrays, decode, encode
from jointie.mln.engine import Engine
from jointie.mln.grounding.network import Network
from jointie.mln.inference.conflicts import broken
from jointie.mln.inference.lazy import including
from jointie.mln.instance import Atoms
from jointie.mln.language.parser import parse_program
from jointie.mln.language.printer import program_text
from jointie.mln.notes import Note
from jointie.runner import tuning
from jointie.runner.untuned import UntunedSystem
from jointie.solvers.arrays import Bools
from jointie.solvers.registry import get_solver
from jointie.task import Document, Scores, Settings, Task
from jointie.tasks import get_task
from jointie.tuned import TunedSystem, adjusted, of_scores


@dataclass(frozen=True)
class WithTask:
    """A stage that finds its task where it runs. A task travels only if it has options."""

    task: str | Task[Any]
    stage: Callable[..., Arrays]
    arguments: tuple[Any, ...]

    def __call__(self, *inputs: Arrays) -> Arrays:
        task = get_task(self.task) if isinstance(self.task, str) else self.task
        return self.stage(task, *self.arguments, *inputs)


def diagnose(task: Task[Any], gold: Sequence[Document], scored: Arrays) -> Arrays:
    counts = task.diagnose(gold, decode(scored["test"]))
    return {"counts": encode(counts), "seconds": scored["seconds"]}


def tune(
    task: Task[Any],
    untuned: UntunedSystem,
    dev: Sequence[Document],
    objective: Sequence[str],
    limits: Settings,
    scored: Arrays,
) -> Arrays:
    fitted, record = tuning.fit(task, untuned, dev, decode(scored["dev"]), objective, limits)
    rules = fitted.program.rules if fitted.program else ()
    soft = untuned.learning is not None or any(it.weight != 0 and not it.hard for it in rules)
    learned = fitted.program if untuned.learning is not None else None
    return {
        "record": encode({"settings": fitted.settings, "soft": soft, **record}),
        "learned": encode(learned and program_text(learned)),
    }


def restore(task: Task[Any], untuned: UntunedSystem, tuned: Arrays) -> TunedSystem:
    settings = decode(tuned["record"])["settings"]
    if learned := decode(tuned["learned"]):
        return TunedSystem(
            task.systems[untuned.base], parse_program(learned, "learned rules"), settings
        )
    program = untuned.program and adjusted(untuned.program, settings)
    return TunedSystem(task.systems[untuned.base], program, settings)


def answer(
    task: Task[Any],
    untuned: UntunedSystem,
    reference: UntunedSystem,
    solver: str | None,
    limits: Settings,
    gold: Sequence[Document],
    scored: Arrays,
    tuned: Arrays,
) -> Arrays:
    """Decode the test documents, then count. The gold labels meet only finished answers."""
    scores, fitted = decode(scored["test"]), restore(task, untuned, tuned)
    summary: dict[str, Any] = {}
    if solver is None:
        fitted.decide(scores[:3], **limits)  # loading kernels is not decoding
        with _timed(summary):
            true = fitted.decide(scores, **limits)
    else:
        true = _solve(fitted, scores, fitted.engine(solver=get_solver(solver), **limits), summary)
    judge = judge_of(task, reference, fitted)
    networks = judge.networks(scores, **limits) if judge.program else []
    summary["violations"] = sum(
        len(broken(including(network, values), values))
        for network, values in zip(networks, assignments(networks, true), strict=True)
    )
    counts = [
        task.count(document, task.label(document.unlabelled(), each, atoms))
        for document, each, atoms in zip(gold, scores, true, strict=True)
    ]
    return {"summary": encode(summary), "counts": encode(counts), "true": encode(true)}


def _solve(
    fitted: TunedSystem, scores: Sequence[Scores], engine: Engine, summary: dict[str, Any]
) -> list[Atoms]:
    for network in engine.networks(fitted.instances(scores[:3])):
        engine.best(network)  # loading and compiling a solver is not solving
    with _timed(summary):
        networks = list(engine.networks(fitted.instances(scores)))
        start = time.perf_counter()
        # Where local search ends with a hard rule broken, that is the answer its user would get.
        answers = [each for network in networks for each in engine.best(network, guesses=True)]
        summary["solve_seconds"] = time.perf_counter() - start
    unsolved = (each for each in answers if each.status in ("feasible", "unknown"))
    of_grounding = {text for it in networks for texts in it.warnings.values() for text in texts}
    reasons = (text for each in unsolved for text in each.warnings if text not in of_grounding)
    summary["statuses"] = [each.status for each in answers]
    summary["objectives"] = [each.score for each in answers]
    summary["reasons"] = list(islice(reasons, 1))
    summary["warnings"] = [
        (line.kind if isinstance(line, Note) else line, line)
        for each in answers
        for line in each.warnings
    ]
    return [each.true for each in answers]


@contextmanager
def _timed(summary: dict[str, Any]) -> Iterator[None]:
    gc.disable()  # one sweep over what training left behind can take ten times a system's decoding
    try:
        start, processor = time.perf_counter(), sum(os.times()[:4])
        yield
        summary["seconds"] = time.perf_counter() - start
        summary["processor_seconds"] = sum(os.times()[:4]) - processor
    finally:
        gc.enable()


def judge_of(task: Task[Any], reference: UntunedSystem, fitted: TunedSystem) -> TunedSystem:
    """The task's reference system, over the same candidates as far as it shares settings."""
    settings = {
        name: fitted.settings.get(name, value)
        for name, value in of_scores(reference.defaults).items()
    }
    return TunedSystem(task.systems[reference.base], reference.program, settings)


def assignments(networks: Sequence[Network], true: Sequence[Atoms]) -> Iterator[Bools]:
    """Any system's answers as values of each network, which may lack some of its predicates."""
    rest = iter(true)
    for network in networks:
        names = network.program.open_predicates
        part = islice(rest, len(network.instances))
        yield network.assignment([{name: it.get(name, ()) for name in names} for it in part])
