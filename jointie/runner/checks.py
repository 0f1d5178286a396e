"""The names in an experiment's tables and tests, checked before there is anything to show."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jointie.evaluation.tally import TOTALS, Tally
from jointie.mln.errors import InputError
from jointie.runner.manifest import Experiment
from jointie.task import Document, Task
from jointie.validation import blaming, check_names


def check_metrics(
    experiment: Experiment, task: Task[Any], tests: Sequence[Sequence[Document]]
) -> None:
    """A task names its metrics and subsets only by counting documents."""
    known = Tally.of([task.count(it, it) for it in tests[0][:200]]).metrics
    with blaming("objective"):
        check_names("metric", experiment.objective or (), known)
    with blaming("primary"):
        check_names("metric", filter(None, [experiment.primary]), known)
    shown = {
        "metrics": experiment.metrics or (),
        "tables": [metric for view in experiment.tables.values() for metric in view.metrics],
        "quoted": [metric for quoted in experiment.quoted for metric in quoted.figures],
    }
    for key, metrics in shown.items():
        further = task.statistics(tests[0]) if key == "quoted" else ()
        with blaming(key):
            check_names("metric", metrics, [*known, *TOTALS, *further])
    subsets = {name for test in tests for it in test for name in task.subsets(it)}
    asked = [it.subset for it in experiment.tables.values()]
    asked += [it.subset for it in experiment.quoted]
    check_names("subset", filter(None, asked), subsets)


def check_labels(experiment: Experiment, labels: Sequence[str]) -> None:
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"variants: two rows would be called '{repeated[0]}'")
    named = {
        "baselines": experiment.baselines or (),
        "headline": experiment.headline or (),
        "compare": [label for pair in experiment.compare for label in pair],
        "tables": [label for view in experiment.tables.values() for label in view.rows or ()],
    }
    for key, names in named.items():
        with blaming(key):
            check_names("system", names, labels)
    with blaming("quoted"):
        check_names("table", [it.table for it in experiment.quoted if it.table], experiment.tables)
