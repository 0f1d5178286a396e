"""Run a manifest from end to end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jointie import data
from jointie.mln.errors import spelling_settings
from jointie.report.cards import Disagreements
from jointie.report.results import FailedJob, Results, SolverRun
from jointie.runner import corpora, provenance
from jointie.runner.executors import open_workers
from jointie.runner.jobs import Failure, execute
from jointie.runner.manifest import Manifest, as_key
from jointie.runner.plan import Plan
from jointie.runner.progress import Progress
from jointie.runner.results import Collected
from jointie.validation import blaming


@dataclass(frozen=True)
class Finished:
    results: Results
    disagreements: list[Disagreements]
    failures: Sequence[Failure]

    @property
    def tracebacks(self) -> dict[str, str]:
        """By the files that `results` names."""
        return {
            entry.traceback: f"{failure.job}\n{failure.details}"
            for failure, entry in zip(self.failures, self.results.failures, strict=True)
            if entry.traceback
        }

    @property
    def exit_code(self) -> int:
        if self.failures:
            return 2 if all(it.kind in ("input", "unavailable") for it in self.failures) else 1
        runs = (it for it in self.results.solvers if isinstance(it, SolverRun))
        return 3 if any(it.infeasible for it in runs) else 0


def _failed_job(failure: Failure, number: int) -> FailedJob:
    file = f"tracebacks/{number}.txt" if failure.details else None
    return FailedJob(job=failure.job, message=failure.message, traceback=file)


def absent_corpora(manifest: Manifest, path: Path) -> list[Path]:
    with blaming(path), spelling_settings(as_key):
        wanted = [
            corpora.corpus_path(corpora.task_of(it, path.parent), it.corpus, path.parent)
            for it in manifest.experiments.values()
        ]
    return [corpus for corpus in wanted if data.missing(corpus)]


def run(
    manifest: Manifest,
    path: Path,
    jobs: int | None = None,
    scheduler: str | None = None,
    retime: bool = False,
) -> Finished:
    plans = []
    for name, experiment in manifest.experiments.items():
        with blaming(path), blaming(f"experiment '{name}'"), spelling_settings(as_key):
            plans.append(Plan(name, experiment, path.parent, scheduler is not None, retime))
    with open_workers(jobs, scheduler) as workers:
        outcomes = execute((job for plan in plans for job in plan.jobs()), workers, Progress())
    # A solver that is only being compared may be missing; one that gives a system's scores may not.
    needed = {
        job.key
        for plan in plans
        for contender in plan.contenders
        for job in contender.answers[contender.solver]
    }
    failures = {
        outcome: None
        for key, outcome in outcomes.items()
        if isinstance(outcome, Failure) and (outcome.kind != "unavailable" or key in needed)
    }
    parts = [Collected(plan, outcomes) for plan in plans]
    results = Results(
        name=path.stem,
        title=manifest.title or path.stem,
        notes=manifest.notes,
        failures=[_failed_job(it, number) for number, it in enumerate(failures, 1)],
        experiments=[part.experiment for part in parts],
        rows=[it for part in parts for it in part.rows],
        comparisons=[it for part in parts for it in part.comparisons],
        steps=[it for part in parts for it in part.steps],
        solvers=[it for part in parts for it in part.solvers],
        tuning=[it for part in parts for it in part.tuning],
        training=[it for part in parts for it in part.training],
        collapsed=[it for part in parts for it in part.collapsed],
        provenance=provenance.record(manifest.model_dump(exclude_defaults=True)),
    )
    return Finished(results, [it for part in parts for it in part.disagreements()], list(failures))
