"""From an experiment to its jobs. Every name is checked here, before any work starts."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache as once
from pathlib import Path
from typing import Any

from jointie import cache, data
from jointie.cache import Arrays
from jointie.report.results import row_label
from jointie.runner import checks, corpora, scoring, stages
from jointie.runner.contrast import contrast
from jointie.runner.corpora import Fold
from jointie.runner.jobs import Job
from jointie.runner.manifest import Experiment, Variant, merged
from jointie.runner.provenance import engine_version, solver_version
from jointie.runner.untuned import UntunedSystem, resolve
from jointie.solvers.registry import solver_names
from jointie.validation import blaming, check_names

BROWSED = 300  # documents in the report's browser, for each scorer of an experiment


@dataclass(frozen=True, eq=False)
class Run:
    """One trained scorer."""

    fold: Fold
    seed: int
    training: scoring.Training
    scores: Job
    diagnosis: Job
    where: str
    reference: UntunedSystem  # whose hard rules `violations` counts


@dataclass(frozen=True, eq=False)
class Contender:
    """One system on one scorer's runs: a row of the tables."""

    label: str  # SYSTEM, SCORER/SYSTEM or VARIANT/SYSTEM
    scorer: str
    variant: str | None
    system: str
    runs: Sequence[Run]
    untuned: Sequence[UntunedSystem]  # by run, since training documents may shape the rules
    tunings: Sequence[Job]  # by run
    answers: dict[str | None, list[Job]] = field(default_factory=dict)  # by solver, then run

    @property
    def solver(self) -> str | None:
        """The one whose answers are the system's; None for a baseline."""
        return next(iter(self.answers))


class Plan:
    def __init__(
        self,
        name: str,
        experiment: Experiment,
        folder: Path,
        remote: bool = False,
        retime: bool = False,
        folds: Sequence[Fold] = (),
    ) -> None:
        """``folds`` take the place of those that the experiment's corpus and split give."""
        self.name, self.experiment, self.folder = name, experiment, folder
        self.remote, self.retime = remote, retime
        self.task = task = corpora.task_of(experiment, folder)
        self.corpus = corpora.corpus_path(task, experiment.corpus, folder)
        sample = self.corpus == task.sample
        self._corpus_name = corpora.SAMPLE if sample else data.name_of(self.corpus)
        self.scorers = experiment.scorers or {next(iter(task.scorers)): {}}
        self.scorer = next(iter(self.scorers))
        self._untuned = once(
            lambda name, fold, added: resolve(
                task, name, experiment.define, folder, fold.train.documents, added
            )
        )
        self._pack = once(cache.pack)
        self._reference = once(
            lambda fold, added: UntunedSystem.of(task, task.reference, fold.train.documents, added)
        )
        self._code = [engine_version(), solver_version("auto"), corpora.code_version(task)]
        self._folds: dict[str, Sequence[Fold]] = (
            {cache.digest(experiment.split): folds} if folds else {}
        )
        self.objective = list(experiment.objective or task.objective)
        self.metrics = list(experiment.metrics or task.headline)
        usual = task.primary if task.primary in self.objective else None
        self.primary = experiment.primary or usual or self.objective[0]
        self.contenders: list[Contender] = []
        for scorer in self.scorers:
            self.contenders += self._contenders(Variant(scorer=scorer), None)
        for title in experiment.variants:
            with blaming(f"variants.{title}"):
                for point, plain in experiment.points(title).items():
                    self.contenders += self._contenders(plain, point)
        tests = [fold.test.documents for folds in self._folds.values() for fold in folds]
        if folds:  # whose test documents may be too few to have every label
            tests = [fold.train.documents for fold in folds]
        checks.check_metrics(experiment, task, tests)
        checks.check_labels(experiment, [contender.label for contender in self.contenders])
        self.contrasts = {scorer: self._contrasts(scorer) for scorer in self.scorers}

    def jobs(self) -> Iterator[Job]:
        for contender in self.contenders:
            yield from (run.diagnosis for run in contender.runs)
            yield from contender.tunings
            for jobs in contender.answers.values():
                yield from jobs
        for jobs in self.contrasts.values():
            yield from jobs

    def label(self, scorer: str, variant: str | None, system: str) -> str:
        return row_label(self.scorer, scorer, variant, system)

    def about(self, contender: Contender, **changes: Any) -> dict[str, Any]:
        """The keys that say whose figure a row of the results is."""
        about = {"experiment": self.name, "task": self.task.name, "corpus": self._corpus_name}
        about |= {"scorer": contender.scorer, "system": contender.system}
        return {**about, "solver": contender.solver, "variant": contender.variant, **changes}

    def _job(
        self,
        stage: str,
        name: str,
        key: Sequence[Any],
        work: Callable[..., Arrays],
        arguments: tuple[Any, ...],
        needs: Sequence[Job] = (),
    ) -> Job:
        task = self.task if any(self.task.options.values()) else self.experiment.task
        if needs:  # scores outlive changes to the code; what is made from them does not
            key = [*key, self._code, [need.key for need in needs]]
        work = stages.WithTask(task, work, arguments)
        return Job(stage, cache.digest([stage, *key]), name, work, needs)

    def _added_rules(self, variant: Variant) -> Path | None:
        """The user's rule file, which joins those of a task. Plain instances have no others."""
        own = None if "rules" in self.task.options else self.experiment.rules
        name = variant.rules or own
        return scoring.locate(name, self.folder) if name else None

    def _runs(self, scorer: str, variant: Variant, where: str) -> Iterator[Run]:
        given = merged(self.scorers.get(scorer, {}), variant.settings)
        with blaming(f"scorers.{scorer}"):
            settings = scoring.scorer_settings(self.task, scorer, given, self.folder)
        options = merged(self.experiment.split, variant.split)
        if (split := cache.digest(options)) not in self._folds:
            numbers = self.experiment.folds
            self._folds[split] = corpora.read_folds(self.task, self.corpus, options, numbers)
        paths = scoring.paths_of(settings) if self.remote else {}
        files = {name: self._pack(path) for name, path in paths.items()}
        model = [self.task.name, scorer, self.task.scorers[scorer].version]
        model.append(cache.digest(scoring.chosen(settings)))
        added = self._added_rules(variant)
        for fold in self._folds[split]:
            reference = self._reference(fold, added)
            guide = reference.program if added else None
            guidance = [reference.key, self._code] if added else []
            for seed in self.experiment.seeds:
                at = where + (f", fold {fold.number}" if fold.number else "")
                at += f", seed {seed}" if len(self.experiment.seeds) > 1 else ""
                key = cache.digest([*model, seed, fold.train.digest, fold.dev.digest])
                training = scoring.Training(
                    scorer, settings, fold.train.documents, fold.dev.documents, seed, key, files
                )
                blank, test = fold.test.unlabelled, fold.test
                scores = self._job(
                    "scores", f"train {at}", [key, blank.digest, *guidance],
                    scoring.score, (training, blank.documents, guide),
                )  # fmt: skip
                diagnosis = self._job(
                    "diagnoses", f"inspect {at}", [test.digest],
                    stages.diagnose, (test.documents,), [scores],
                )  # fmt: skip
                yield Run(fold, seed, training, scores, diagnosis, at, reference)

    def _contenders(self, variant: Variant, name: str | None) -> Iterator[Contender]:
        scorer = variant.scorer or self.scorer
        runs = list(self._runs(scorer, variant, f"{self.name}, {name or scorer}"))
        first, added = runs[0].fold, self._added_rules(variant)
        for system in self.experiment.define:  # also those that are not run
            self._untuned(system, first, added)
        everything = dict.fromkeys(
            [*(self.task.default_systems or self.task.systems), *self.experiment.define]
        )
        systems = variant.systems or self.experiment.systems or list(everything)
        for setting in variant.system_settings:
            if not any(self._untuned(system, first, added).takes(setting) for system in systems):
                known = {
                    key for system in systems for key in self._untuned(system, first, added).grid
                }
                check_names("setting", [setting], known)
        for system in systems:
            fixed = variant.system_settings
            untuned = [self._untuned(system, run.fold, added).fixing(fixed) for run in runs]
            tunings = [self._tuning(system, *pair) for pair in zip(untuned, runs, strict=True)]
            contender = Contender(
                self.label(scorer, name, system), scorer, name, system, runs, untuned, tunings
            )
            for solver in self._solvers(contender, variant) if untuned[0].joint else [None]:
                contender.answers[solver] = [
                    self._answer(contender, solver, at) for at in range(len(runs))
                ]
            yield contender

    def _solvers(self, contender: Contender, variant: Variant) -> list[str]:
        own = self.experiment.define.get(contender.system)
        listed = self.experiment.solvers
        first = variant.solver or (own and own.solver) or listed[0]
        check_names("solver", [first, *listed], solver_names())
        return list(dict.fromkeys([first, *listed] if contender.variant is None else [first]))

    def _limits(self, run: Run) -> dict[str, Any]:
        """The settings of the `Engine`, for tuning and for testing alike."""
        names = {"time_limit", "max_size", "least_violating"}
        return {"seed": run.seed, **self.experiment.model_dump(include=names, exclude_none=True)}

    def _tuning(self, system: str, untuned: UntunedSystem, run: Run) -> Job:
        dev, limits = run.fold.dev, self._limits(run)
        key = [untuned.key, self.objective, limits, dev.digest]
        return self._job(
            "tunings", f"tune {run.where}, {system}", key,
            stages.tune, (untuned, dev.documents, self.objective, limits), [run.scores],
        )  # fmt: skip

    def _answer(self, contender: Contender, solver: str | None, index: int) -> Job:
        run = contender.runs[index]
        limits, test, reference = self._limits(run), run.fold.test, run.reference
        job = self._job(
            "answers", ", ".join(filter(None, (f"decode {run.where}", contender.system, solver))),
            [solver, solver and solver_version(solver), limits, reference.key, test.digest],
            stages.answer, (contender.untuned[index], reference, solver, limits, test.documents),
            [run.scores, contender.tunings[index]],
        )  # fmt: skip
        return replace(job, fresh=self.retime)

    def _contrasts(self, scorer: str) -> list[Job]:
        contenders = [
            contender
            for contender in self.contenders
            if contender.scorer == scorer and contender.variant is None
        ]
        runs = list(enumerate(contenders[0].runs))[:: len(self.experiment.seeds)]
        limit = math.ceil(BROWSED / len(runs))
        jobs = []
        for index, run in runs if len(contenders) > 1 else ():
            systems = {contender.system: contender.untuned[index] for contender in contenders}
            needs = [run.scores]
            for contender in contenders:
                needs += [contender.tunings[index], contender.answers[contender.solver][index]]
            gold = run.fold.test.documents
            arguments = (systems, gold, self.primary, limit, self._limits(run))
            name, key = f"contrast {run.where}", [list(systems), self.primary, limit]
            jobs.append(self._job("contrasts", name, key, contrast, arguments, needs))
        return jobs
