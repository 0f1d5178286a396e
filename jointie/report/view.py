"""One experiment's part of the results, looked up by the labels that tables use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, TypeVar

from jointie.report.results import (
    Comparison,
    Difference,
    ExperimentRecord,
    Figure,
    MissingSolver,
    Results,
    Row,
    SolverRun,
    row_label,
)

R = TypeVar("R", bound=Row)


class ExperimentView:
    def __init__(self, results: Results, about: ExperimentRecord) -> None:
        def own(rows: Iterable[R]) -> list[R]:
            return [row for row in rows if row.experiment == about.name]

        self.about, self.primary = about, about.primary
        self.figures, self.comparisons = own(results.rows), own(results.comparisons)
        self.steps, self.tuning = own(results.steps), own(results.tuning)
        self.collapsed = own(results.collapsed)
        self.solver_runs = [it for it in own(results.solvers) if isinstance(it, SolverRun)]
        self.missing_solvers = [it for it in own(results.solvers) if isinstance(it, MissingSolver)]
        experiments = results.provenance.manifest.get("experiments", {})
        self.manifest: dict[str, Any] = experiments.get(about.name, {})
        self.systems = {system.label: system for system in about.systems}
        swept = {variant for sweep in about.sweeps for variant in sweep.variants}
        self.unswept = [label for label, it in self.systems.items() if it.variant not in swept]
        self.primary_tests = {
            (self.label(row), self.other_label(row)): row
            for row in self.comparisons
            if row.metric == self.primary and row.subset is None
        }
        self._figures = {
            (self.label(it), it.solver, it.metric, it.subset, it.fold, it.seed): it
            for it in self.figures
        }

    def label(self, row: Row) -> str:
        return self.label_of(row.scorer, row.variant, row.system)

    def other_label(self, row: Difference) -> str:
        return self.label_of(row.baseline_scorer, row.baseline_variant, row.baseline)

    def label_of(self, scorer: str, variant: str | None, system: str) -> str:
        return row_label(self.about.scorer, scorer, variant, system)

    def find(
        self,
        label: str,
        metric: str,
        subset: str | None = None,
        run: tuple[int | None, int | None] = (None, None),
        solver: str | None = None,
    ) -> Figure | None:
        """None if a job failed. Without a solver, it is under the system's own."""
        if label not in self.systems:
            return None
        solver = solver or self.systems[label].solver
        return self._figures.get((label, solver, metric, subset, *run))

    def score(self, label: str) -> float:
        """On the primary metric, for a system that is in one of the `groups`."""
        figure = self.find(label, self.primary)
        assert figure is not None
        return figure.value

    def test(self, label: str, other: str) -> Comparison | None:
        """Of the first's primary metric less the second's, whichever way round it was run."""
        if (label, other) in self.primary_tests:
            return self.primary_tests[label, other]
        opposite = self.primary_tests.get((other, label))
        return opposite.reversed() if opposite else None

    @property
    def groups(self) -> dict[tuple[str, str | None], list[str]]:
        """By scorer and variant, the finished systems that decode the same scores."""
        groups = defaultdict(list)
        for label, system in self.systems.items():
            if self.find(label, self.primary):
                groups[system.scorer, system.variant].append(label)
        return groups

    @property
    def headline(self) -> tuple[str, str] | None:
        """The pair that the manifest wants to lead with, if it could be tested."""
        pair = self.manifest.get("headline")
        return (pair[0], pair[1]) if pair and self.test(*pair) else None

    def best_on_dev(self, labels: Sequence[str]) -> str | None:
        """Ties go to the one listed first. None if there is no development data."""
        scores = {label: dev for label in labels if (dev := self.systems[label].dev) is not None}
        return max(scores, key=scores.__getitem__, default=None)

    def sides(self, scorer: str, variant: str | None) -> tuple[str, str] | None:
        """The joint system and the baseline that a group's finding is about, if it has both.

        Without development data the manifest's order chooses: its first joint system and, since
        tasks list them from the weakest, its last baseline.
        """
        labels = self.groups[scorer, variant]
        joint = [label for label in labels if self.systems[label].solver]
        baselines = [label for label in labels if label not in joint]
        if not joint or not baselines:
            return None
        return self.best_on_dev(joint) or joint[0], self.best_on_dev(baselines) or baselines[-1]

    def mean_objective(self, label: str, solver: str | None) -> float | None:
        """The mean of the metrics that tuning maximises."""
        rows = [self.find(label, metric, solver=solver) for metric in self.about.objective]
        return fmean(row.value for row in rows if row) if all(rows) else None

    @property
    def runs(self) -> list[tuple[int | None, int]]:
        return [(fold, seed) for fold in self.about.folds for seed in self.about.seeds]

    @property
    def subsets(self) -> list[str]:
        return sorted({row.subset for row in self.figures if row.subset})
