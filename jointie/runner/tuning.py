"""Every choice that a system makes, made on development documents."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jointie.mln.engine import Engine
from jointie.mln.errors import InputError
from jointie.mln.instance import Atoms
from jointie.mln.language.syntax import Program
from jointie.runner.untuned import UntunedSystem
from jointie.task import Counts, Document, Scores, Settings, Task
from jointie.tuned import RULE_SETTINGS, TunedSystem, adjusted
from jointie.tuning.trials import Trials


def fit(
    task: Task[Any],
    untuned: UntunedSystem,
    gold: Sequence[Document],
    scores: Sequence[Scores],
    objective: Sequence[str],
    limits: Settings,
) -> tuple[TunedSystem, dict[str, Any]]:
    """The system after learning and tuning, and a record of both. ``limits`` go to the `Engine`."""
    program = untuned.program and adjusted(untuned.program, untuned.defaults)
    start = TunedSystem(task.systems[untuned.base], program, untuned.defaults)
    record: dict[str, Any] = {"dev": None, "scores": {}, "trials": 0, "learning": None}
    if not gold:
        if untuned.learning is not None:
            raise InputError("learning needs development documents, and the split has none")
        return start, record
    rules, grid = untuned.program, untuned.grid
    if untuned.learning is not None:
        rules, record["learning"] = _learn(task, start, untuned.learning, gold, scores, limits)
        grid = {  # a weight with one value was only where learning started
            name: values
            for name, values in grid.items()
            if len(values) > 1 or not name.startswith(RULE_SETTINGS)
        }
    blank = [document.unlabelled() for document in gold]

    def under(settings: Settings) -> TunedSystem:
        return TunedSystem(start.system, rules and adjusted(rules, settings), settings)

    def count(index: int, true: Atoms) -> dict[str, Counts]:
        return task.count(gold[index], task.label(blank[index], scores[index], true))

    trials = Trials(under, scores, count, objective, limits)
    best = trials.best(grid)
    record |= {"dev": trials.value(best), "scores": trials.tally(best).scores()}
    record["trials"] = trials.made
    return under(best), record


def _learn(
    task: Task[Any],
    start: TunedSystem,
    options: Settings,
    gold: Sequence[Document],
    scores: Sequence[Scores],
    limits: Settings,
) -> tuple[Program, str]:
    options = dict(options)
    start = replace(start, settings={**start.settings, **options.pop("settings", {})})
    instances = [
        replace(instance, gold=task.gold(document, each), id=document.id)
        for instance, document, each in zip(start.instances(scores), gold, scores, strict=True)
    ]
    assert start.program is not None
    if options.pop("priors", True):
        learned = Engine(start.program, **limits).learn(instances, **options)
        return learned.program, learned.summary()
    unscored = replace(start.program, scales=dict.fromkeys(start.program.open_predicates, 0.0))
    learned = Engine(unscored, **limits).learn(instances, **{**options, "scales": False})
    return replace(learned.program, scales=start.program.scales), learned.summary()
