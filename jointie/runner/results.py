"""From an experiment's finished jobs to its records in results.json."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from jointie import cache
from jointie.cache import Arrays, decode
from jointie.evaluation.bootstrap import intervals
from jointie.evaluation.tally import TOTALS, Tally
from jointie.mln.notes import Note, Notes
from jointie.report.cards import Disagreements
from jointie.report.results import (
    SCORER,
    Collapse,
    DataPart,
    ExperimentRecord,
    Figure,
    Kind,
    MissingSolver,
    Quotation,
    SolverRun,
    Sweep,
    SystemRecord,
    TableRequest,
    Training,
    Tuning,
)
from jointie.runner.comparisons import Comparisons, with_strongest
from jointie.runner.jobs import Failure, Job, Outcome
from jointie.runner.plan import Contender, Plan, Run

COLLAPSED = 0.5  # of the best run's score, or of the run's own on development data
FLOOR = 0.1  # a run under this score has collapsed, whatever the others do
BUSY = 1.25  # elapsed time over processor time, past which the machine was doing something else

Summary = dict[str, Any]  # what `stages.answer` notes about one run of one system


class Collected:
    """One experiment's share of each list in results.json."""

    def __init__(self, plan: Plan, outcomes: Mapping[str, Outcome]) -> None:
        self.plan, self.outcomes = plan, outcomes
        self.rows: list[Figure] = []
        self.solvers: list[SolverRun | MissingSolver] = []
        self.tuning: list[Tuning] = []
        self.training: list[Training] = []
        self.collapsed: list[Collapse] = []
        self._warnings: list[str] = []
        self._tallies: dict[str, dict[str | None, Tally]] = {}  # by label, then subset
        listed = [*plan.metrics, *plan.objective, plan.primary]
        listed += [metric for table in plan.experiment.tables.values() for metric in table.metrics]
        self._shown = list(dict.fromkeys(listed))

        systems, inspected = [], set()
        for contender in plan.contenders:
            records = [decode(it["record"]) for it in self._finished(contender.tunings) or ()]
            systems.append(self._system(contender, records))
            self._add_tuning(contender, records)
            self._add_answers(contender, records)
            if contender.runs[0].diagnosis.key not in inspected:
                inspected.add(contender.runs[0].diagnosis.key)
                self._add_diagnosis(contender)
        systems = with_strongest(systems)
        compared = Comparisons(plan, self._tallies, systems)
        self.comparisons, self.steps = compared.tests(self._shown), list(compared.steps())
        self.experiment = _experiment(plan, systems, self._warnings + compared.warnings())

    def disagreements(self) -> Iterator[Disagreements]:
        """They hold the corpus's text, so results.json omits them."""
        for scorer, jobs in self.plan.contrasts.items():
            if found := [decode(it["contrast"]) for it in self._finished(jobs) or ()]:
                yield Disagreements(
                    experiment=self.plan.name,
                    scorer=scorer,
                    differing=sum(it["differing"] for it in found),
                    documents=[card for it in found for card in it["documents"]],
                )

    def _finished(self, jobs: Sequence[Job]) -> list[Arrays] | None:
        """All the results or none: a figure over some of the folds would pass for the whole."""
        outcomes = [self.outcomes[job.key] for job in jobs]
        done = [outcome for outcome in outcomes if not isinstance(outcome, Failure)]
        return done if len(done) == len(jobs) else None

    def _about_run(self, contender: Contender, run: Run, **changes: Any) -> dict[str, Any]:
        return self.plan.about(contender, fold=run.fold.number, seed=run.seed, **changes)

    def _add_scores(self, about: dict[str, Any], tally: Tally, only: Sequence[str] = ()) -> None:
        for metric, (value, low, high) in intervals(tally).items():
            if not only or metric in only:
                self.rows.append(Figure(**about, metric=metric, value=value, low=low, high=high))

    def _system(self, contender: Contender, records: Sequence[dict[str, Any]]) -> SystemRecord:
        plan, untuned = self.plan, contender.untuned[0]
        scores = [it["scores"].get(plan.primary, 0.0) for it in records if it["dev"] is not None]
        kind: Kind = "soft" if any(it["soft"] for it in records) else "hard"
        return SystemRecord(
            label=contender.label,
            scorer=contender.scorer,
            variant=contender.variant,
            system=contender.system,
            solver=contender.solver,
            kind=kind if contender.solver else "baseline",
            dev=fmean(scores) if scores else None,
            strongest=False,
            description=plan.task.descriptions.get(contender.system),
            hash=cache.digest(untuned.key)[:16],
            tuned=[name for name, values in untuned.grid.items() if len(values) > 1],
            scorer_version=plan.task.scorers[contender.scorer].version,
            scorer_settings=contender.runs[0].training.settings.model_dump(mode="json"),
        )

    def _add_tuning(self, contender: Contender, records: Sequence[dict[str, Any]]) -> None:
        for run, record in zip(contender.runs, records, strict=False):
            kept = {key: record[key] for key in ("settings", "dev", "trials", "learning")}
            self.tuning.append(Tuning(**self._about_run(contender, run), **kept))

    def _add_answers(self, contender: Contender, records: Sequence[dict[str, Any]]) -> None:
        summaries = {}
        for solver, jobs in contender.answers.items():
            about = self.plan.about(contender, solver=solver)
            if (answers := self._finished(jobs)) is None:
                missing = self.outcomes[jobs[0].key]
                if isinstance(missing, Failure) and missing.kind == "unavailable":
                    self.solvers.append(MissingSolver(**about, unavailable=missing.message))
                continue
            counts = [decode(it["counts"]) for it in answers]
            runs = [decode(it["summary"]) for it in answers]
            tally = _tally(contender.runs, counts)
            self._add_scores(about, tally, () if solver == contender.solver else self._shown)
            self.rows += [Figure(**about, metric=it, value=self._total(runs, it)) for it in TOTALS]
            if solver is not None:
                summaries[solver] = runs
            if solver == contender.solver:
                each = [_tally([run], [it]) for run, it in zip(contender.runs, counts, strict=True)]
                self._add_subsets(contender, tally)
                self._add_runs(contender, each)
                self._add_collapsed(contender, each, records)
        self._add_solvers(contender, summaries)

    def _total(self, summaries: Sequence[Summary], name: str) -> float:
        """Summed over folds, averaged over seeds."""
        return sum(summary[name] for summary in summaries) / len(self.plan.experiment.seeds)

    def _add_subsets(self, contender: Contender, tally: Tally) -> None:
        tallies = self._tallies[contender.label] = {None: tally}
        documents = (it for run in contender.runs for it in run.fold.test.documents)
        members = [self.plan.task.subsets(it) for it in documents]
        for subset in sorted({name for names in members for name in names}):
            tallies[subset] = tally.where([subset in names for names in members])
            self._add_scores(
                self.plan.about(contender, subset=subset), tallies[subset], self._shown
            )

    def _add_runs(self, contender: Contender, tallies: Sequence[Tally]) -> None:
        if len(tallies) == 1:
            return
        about = self.plan.about(contender)
        for metric in self._shown:
            if any(metric in it.metrics for it in tallies):
                mean = fmean(it.mean([metric]) for it in tallies)
                self.rows.append(Figure(**about, metric=f"{metric}.fold_mean", value=mean))
        metrics = self.plan.objective if contender.variant else self._shown
        for run, tally in zip(contender.runs, tallies, strict=True):
            self._add_scores(self._about_run(contender, run), tally, metrics)

    def _add_collapsed(
        self, contender: Contender, tallies: Sequence[Tally], records: Sequence[dict[str, Any]]
    ) -> None:
        values = [it.mean(self.plan.objective) for it in tallies]
        for run, value, record in zip(contender.runs, values, records, strict=False):
            about = self._about_run(contender, run, value=value)
            if value < COLLAPSED * max(values):
                self.collapsed.append(Collapse(**about, best=max(values), reason="runs"))
            elif value < COLLAPSED * (record["dev"] or 0.0):
                self.collapsed.append(Collapse(**about, best=record["dev"], reason="dev"))
            elif value < FLOOR:
                self.collapsed.append(Collapse(**about, best=FLOOR, reason="floor"))

    def _add_solvers(self, contender: Contender, summaries: Mapping[str, list[Summary]]) -> None:
        reached = {
            solver: [score for summary in runs for score in summary["objectives"]]
            for solver, runs in summaries.items()
        }
        best = [
            max((score for score in scores if score is not None), default=0.0)
            for scores in zip(*reached.values(), strict=True)
        ]
        for solver, runs in summaries.items():
            statuses = [status for summary in runs for status in summary["statuses"]]
            solved = [it for it in zip(reached[solver], best, strict=True) if it[0] is not None]
            seconds = self._total(runs, "seconds")
            row = SolverRun(
                **self.plan.about(contender, solver=solver),
                documents=len(statuses),
                solved=len(solved),
                optimal=statuses.count("optimal"),
                infeasible=statuses.count("infeasible"),
                objective=sum(score for score, _ in solved),
                shortfall=sum(top - score for score, top in solved),
                seconds=seconds,
                solve_seconds=self._total(runs, "solve_seconds"),
                busy=seconds > BUSY * self._total(runs, "processor_seconds") + 0.02 * len(runs),
                reason=next((reason for it in runs for reason in it["reasons"]), None),
            )
            self.solvers.append(row)
            if solver == contender.solver:
                self._warn_of(contender.label, row, runs)

    def _warn_of(self, label: str, row: SolverRun, runs: Sequence[Summary]) -> None:
        if row.solved < row.documents:
            self._warnings.append(
                f"{label}: {row.solver} solved {row.solved:,} of {row.documents:,} documents, and"
                f" the hard rules cannot hold in {row.infeasible:,}. All are scored."
            )
        notes = Notes(Note(kind, label, line) for it in runs for kind, line in it["warnings"])
        self._warnings += map(str, notes.summary())

    def _add_diagnosis(self, contender: Contender) -> None:
        if (found := self._finished([run.diagnosis for run in contender.runs])) is None:
            return
        scorer: dict[str, Any] = {"system": SCORER, "solver": None}
        tally = _tally(contender.runs, [decode(it["counts"]) for it in found])
        if tally.families:
            self._add_scores(self.plan.about(contender, **scorer), tally)
        for run, it in zip(contender.runs, found, strict=True):
            about, model = self._about_run(contender, run, **scorer), run.training.key[:16]
            self.training.append(Training(**about, seconds=decode(it["seconds"]), model=model))


def _tally(runs: Sequence[Run], counts: Sequence[Any]) -> Tally:
    """Runs pooled. A document that several of them test stays in its one group."""
    groups = [document.group for run in runs for document in run.fold.test.documents]
    seeds = [run.seed for run in runs for _ in run.fold.test.documents]
    return Tally.of([document for run in counts for document in run], groups, seeds)


def _experiment(plan: Plan, systems: list[SystemRecord], warnings: list[str]) -> ExperimentRecord:
    """What was run, on which data."""
    experiment, first = plan.experiment, plan.contenders[0]
    folds = [run.fold for run in first.runs[:: len(experiment.seeds)]]
    documents = [document for fold in folds for document in fold.test.documents]
    about = plan.about(first)
    title = experiment.title or f"{about['task'].capitalize()}, {about['corpus']}"
    if plan.corpus == plan.task.sample:
        title += f" ({plan.task.sample_note} sample data, not a real corpus)"
    sweeps = [
        Sweep(
            name=name,
            setting=variant.over.split(".", 1)[1],
            variants=dict(zip(experiment.points(name), variant.values, strict=True)),
        )
        for name, variant in experiment.variants.items()
        if variant.over and variant.values
    ]
    data = [
        DataPart(fold=fold.number, part=name, documents=len(it.documents), hash=it.digest)
        for fold in dict.fromkeys(run.fold for it in plan.contenders for run in it.runs)
        for name, it in (("train", fold.train), ("dev", fold.dev), ("test", fold.test))
    ]
    return ExperimentRecord(
        name=plan.name,
        title=title,
        task=about["task"],
        corpus=about["corpus"],
        scorer=about["scorer"],
        notes=experiment.notes,
        warnings=warnings,
        documents=len(documents),
        groups=len({document.group for document in documents}),
        statistics=plan.task.statistics(documents),
        folds=[fold.number for fold in folds],
        seeds=experiment.seeds,
        metrics=plan.metrics,
        objective=plan.objective,
        primary=plan.primary,
        systems=systems,
        tables={title: TableRequest(**it.model_dump()) for title, it in experiment.tables.items()},
        quoted=[Quotation(**it.model_dump()) for it in experiment.quoted],
        sweeps=sweeps,
        data=data,
    )
