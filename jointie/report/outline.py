"""What a report says and which tables it has, whatever form it then takes."""

from __future__ import annotations

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

import tomli_w

from jointie.evaluation.tally import TOTALS
from jointie.report import findings
from jointie.report.findings import Finding
from jointie.report.ranking import MARKS, Entry, as_table, mark, ranking
from jointie.report.results import SCORER, ExperimentRecord, Figure, Quotation, Results
from jointie.report.table import (
    ABSENT,
    INTERVALS,
    TESTS,
    Table,
    chance,
    change,
    percent,
    seconds,
    tested,
    with_interval,
)
from jointie.report.view import ExperimentView

COLLAPSES = {
    "runs": "where its best run has {}",
    "dev": "where it has {} on development data",
    "floor": "which is under {}",
}


@dataclass(frozen=True)
class Section:
    """The part of a report that is about one experiment."""

    view: ExperimentView
    findings: Sequence[Finding]
    further_findings: Sequence[Finding]
    solvers: str
    ranking: Sequence[Entry]
    summary: str
    warnings: Sequence[str]
    tables: Sequence[Table]

    @property
    def all_tables(self) -> list[Table]:
        """With the ranking, which the page and the terminal lay out in their own ways."""
        return [as_table(self.view, self.ranking), *self.tables] if self.ranking else [*self.tables]


def outline(results: Results) -> list[Section]:
    views = (ExperimentView(results, about) for about in results.experiments)
    return [
        Section(
            view=view,
            findings=findings.findings(view),
            further_findings=findings.further_findings(view),
            solvers=findings.solvers(view),
            ranking=ranking(view),
            summary=_summary(view.about),
            warnings=[*findings.caveats(view), *view.about.warnings, *_warnings(view)],
            tables=[table for table in _tables(view) if table.rows and len(table.header) > 1],
        )
        for view in views
    ]


def failures(results: Results) -> list[str]:
    return [
        f"The job '{it.job}' failed, and what needs it is left out: {it.message}"
        for it in results.failures
    ]


class Rerun(NamedTuple):
    advice: str
    manifest: str  # TOML
    command: str


def rerun(results: Results) -> Rerun:
    file = f"{results.name}-again.toml"
    advice = (
        f"This is the manifest, with any overrides applied. Save it as {file}, beside the original"
        " if it names files of its own, and run the command below it."
    )
    manifest = tomli_w.dumps(results.provenance.manifest).strip()
    return Rerun(advice, manifest, f"jointie run {shlex.quote(file)}")


def provenance_tables(results: Results) -> list[Table]:
    record = results.provenance
    data = [
        [about.name, str(it.fold or ABSENT), it.part, f"{it.documents:,}", it.hash[:16]]
        for about in results.experiments
        for it in about.data
    ]
    versions = [[name, version] for name, version in record.versions.items()]
    return [
        Table("Versions", ["package", "version"], versions, f"{record.date}, {record.machine}."),
        Table("Data", ["experiment", "fold", "part", "documents", "SHA-256 starts"], data),
    ]


def _summary(about: ExperimentRecord) -> str:
    text = f"Task {about.task}, corpus {about.corpus}, scorer {about.scorer}."
    text += f" {about.documents:,} test documents"
    if folds := [fold for fold in about.folds if fold is not None]:
        text += f", pooled over {_numbered('fold', folds)}"
    units = f"their {about.groups:,} groups" if about.groups < about.documents else "documents"
    text += f"; {_numbered('seed', about.seeds)}. Intervals and tests resample {units}"
    if len(about.seeds) == 1:
        return f"{text}, and leave out the variation between seeds."
    return f"{text}."


def _numbered(noun: str, numbers: Sequence[int]) -> str:
    if len(numbers) == 1:
        return f"{noun} {numbers[0]}"
    if len(numbers) > 3 and list(numbers) == list(range(numbers[0], numbers[-1] + 1)):
        return f"{noun}s {numbers[0]} to {numbers[-1]}"
    return f"{noun}s {', '.join(map(str, numbers))}"


def _run_name(view: ExperimentView, fold: int | None, seed: int) -> str:
    parts = [f"fold {fold}" if fold else "", f"seed {seed}" if len(view.about.seeds) > 1 else ""]
    return ", ".join(filter(None, parts))


def _warnings(view: ExperimentView) -> Iterator[str]:
    for row in view.collapsed:
        run = _run_name(view, row.fold, row.seed) or "its only run"
        expected = COLLAPSES[row.reason].format(percent(row.best))
        yield f"{view.label(row)} collapsed in {run}: {percent(row.value)}, {expected}."
    if any(row.busy for row in view.solver_runs):
        yield "The machine was busy, so times are too high. --retime solves again without training."


def _tables(view: ExperimentView) -> Iterator[Table]:
    about = view.about
    columns = list(dict.fromkeys([*about.metrics, *TOTALS]))
    yield _scores(view, "Scores", view.unswept, columns)
    yield _steps(view)
    for title, wanted in about.tables.items():
        yield _scores(view, title, wanted.rows or view.unswept, wanted.metrics, wanted.subset)
    for sweep in about.sweeps:
        labels = [label for label, it in view.systems.items() if it.variant in sweep.variants]
        yield _scores(view, f"Sweep {sweep.name}", labels, columns, quoting=False)
    yield from (replace(table, folded=True) for table in _further_tables(view))


def _further_tables(view: ExperimentView) -> Iterator[Table]:
    about = view.about
    yield _main_tests(view)
    yield _tests(view, "Paired tests")
    for subset in view.subsets:
        yield _scores(view, f"Scores on the subset {subset}", view.unswept, about.metrics, subset)
        yield _tests(view, f"Paired tests on the subset {subset}", subset)
    yield _corpus(about)
    yield _solvers(view)
    yield _diagnosis(view)
    if len(view.runs) > 1:
        yield from (_runs(view, metric) for metric in about.objective)
    yield _tuning(view)


def cell(figure: Figure | None) -> str:
    if figure is None:
        return ABSENT
    if figure.metric in TOTALS:
        return _number(figure.metric, figure.value)
    return with_interval(figure.value, figure.low, figure.high)


def _number(metric: str, value: float | None) -> str:
    if value is None:
        return ABSENT
    if metric == "violations":
        return f"{value:,.1f}".removesuffix(".0")
    return seconds(value) if metric == "seconds" else percent(value)


def _scores(
    view: ExperimentView,
    title: str,
    labels: Sequence[str],
    metrics: Sequence[str],
    subset: str | None = None,
    quoting: bool = True,
) -> Table:
    scored = set(metrics) - set(TOTALS)
    quoted = [
        it
        for it in view.about.quoted
        if quoting and it.table in (None, title) and it.subset == subset
        if it.figures.keys() & (scored or set(metrics))
    ]
    parts = "folds" if len(view.about.folds) > 1 else "seeds"
    rows: list[list[str]] = []
    values: dict[int, dict[int, float]] = defaultdict(dict)  # our own scores, by column and row
    for label in labels:
        found = [view.find(label, metric, subset) for metric in metrics]
        for column, figure in enumerate(found, 1):
            if figure and figure.metric in scored:
                values[column][len(rows)] = figure.value
        rows.append([label, *map(cell, found)])
        means = [view.find(label, f"{metric}.fold_mean", subset) for metric in metrics]
        if quoted and any(means):  # papers average over folds, where we pool
            rows.append([f"{label}, mean of {parts}", *map(cell, means)])
    for it in quoted:
        rows.append([f"{it.name} (quoted)", *(_number(m, it.figures.get(m)) for m in metrics)])
    notes = [INTERVALS] if scored else []
    if "violations" in metrics:
        notes.append("Violations count broken groundings of the task's hard rules.")
    if "seconds" in metrics:
        notes.append("Seconds cover decoding the test documents, after scoring.")
    note = " ".join(notes + _sources(quoted))
    return Table(title, ["system", *metrics], rows, note, bold=_highest(values))


def _highest(values: Mapping[int, Mapping[int, float]]) -> set[tuple[int, int]]:
    """The row and column of each column's highest value, unless all are the same."""
    return {
        (row, column)
        for column, by_row in values.items()
        for row, value in by_row.items()
        if value == max(by_row.values()) > min(by_row.values())
    }


def _sources(quoted: Sequence[Quotation]) -> list[str]:
    sources = "; ".join(dict.fromkeys(it.source for it in quoted))
    return [f"Quoted figures were not run here. They come from {sources}."] if quoted else []


def _corpus(about: ExperimentRecord) -> Table:
    ours = about.statistics
    quoted = [it for it in about.quoted if it.figures.keys() & ours]
    listed = {about.corpus: ours} | {f"{it.name} (quoted)": it.figures for it in quoted}
    rows = [
        [name, *(f"{round(figures[it], 2):,.12g}" if it in figures else ABSENT for it in ours)]
        for name, figures in listed.items()
    ]
    return Table("The test documents", ["corpus", *ours], rows, " ".join(_sources(quoted)))


def _main_tests(view: ExperimentView) -> Table:
    rows = [
        [first, change(it.difference, it.low, it.high), chance(it.p_holm), chance(it.p), second]
        for (first, second), it in view.primary_tests.items()
        if it.main and it.p_holm is not None
    ]
    note = (
        "The strongest baseline is the best on development data of the systems without a solver."
        f" Holm's correction is for all {len(view.primary_tests)} tests of the primary metric."
    )
    header = ["system", view.primary, "corrected", "alone", "baseline"]
    return Table("Against the strongest baseline", header, rows, note)


def _steps(view: ExperimentView) -> Table:
    rows = [
        [it.step, change(it.difference, it.low, it.high), view.other_label(it), view.label(it)]
        for it in view.steps
        if view.label(it) in view.unswept
    ]
    note = "Each step leads to the system of its kind that is best on development data."
    header = ["step", view.primary, "from", "to"]
    return Table("Where the gain over the pipeline comes from", header, rows, note)


def _tests(view: ExperimentView, title: str, subset: str | None = None) -> Table:
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for it in view.comparisons:
        if it.subset == subset and view.label(it) in view.unswept:
            holm = "" if it.p_holm is None else f", Holm {chance(it.p_holm)}"
            text = f"{tested(it.difference, it.low, it.high, it.p)}{holm} {mark(it)}"
            cells[f"{view.label(it)} − {view.other_label(it)}"][it.metric] = text
    wanted = dict.fromkeys([view.primary, *view.about.metrics, *view.about.objective])
    shown = [metric for metric in wanted if any(metric in found for found in cells.values())]
    rows = [[pair, *(found.get(it, ABSENT) for it in shown)] for pair, found in cells.items()]
    return Table(title, ["difference", *shown], rows, f"{TESTS} {MARKS}")


def _solvers(view: ExperimentView) -> Table:
    objective = view.about.objective
    quality = f"mean of {len(objective)} scores" if len(objective) > 1 else objective[0]
    header = ["system", "solver", "total seconds", "solve seconds", quality]
    header += ["optimal", "objective", "shortfall", "documents"]
    runs = [it for it in view.solver_runs if view.label(it) in view.unswept]
    rows = []
    for it in runs:
        whole = it.solved == it.documents
        score = view.mean_objective(view.label(it), it.solver) if whole else None
        rows.append(
            [
                view.label(it),
                str(it.solver),
                _number("seconds", it.seconds),
                _number("seconds", it.solve_seconds),
                _number(quality, score),
                f"{1000 * it.optimal // it.documents / 10:.1f}%",  # never rounded up to all
                f"{it.objective:,.3f}".replace("-", "−"),
                f"{it.shortfall:,.3f}",
                f"{it.solved:,} of {it.documents:,} solved",
            ]
        )
    notes = [
        "Every solver of a system gets the same problem. The total time includes weighing and"
        " grounding. Optimal is the share of documents with a proof. The objective is summed over"
        " the solved documents, and the shortfall is how far it lies below the best that any solver"
        " reached on them."
    ]
    if len(objective) > 1:
        notes.append(f"The mean is of {', '.join(objective)}.")
    if any(it.seconds is None for it in runs):
        notes.append("Gurobi's licence does not allow its times to be published.")
    reasons = {it.solver: it.reason for it in runs if it.reason}
    notes += [f"{solver}: {reason.rstrip('.')}." for solver, reason in reasons.items()]
    return Table("Systems by solver", header, rows, " ".join(notes))


def _diagnosis(view: ExperimentView) -> Table:
    cells: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for it in view.figures:
        if it.system == SCORER:
            family, _, ending = it.metric.rpartition(".")
            cells[it.variant or it.scorer, family][ending] = cell(it)
    endings = ["precision", "recall", "f1"]
    rows = [[*key, *(found.get(it, ABSENT) for it in endings)] for key, found in cells.items()]
    note = "These describe the scorer, and are no system's results."
    return Table("The scorer itself", ["scorer", "measure", *endings], rows, note)


def _runs(view: ExperimentView, metric: str) -> Table:
    collapsed = {(view.label(row), row.fold, row.seed) for row in view.collapsed}
    rows = []
    for label in view.systems:
        cells = []
        for run in view.runs:
            found = view.find(label, metric, run=run)
            flag = " collapsed" if (label, *run) in collapsed else ""
            cells.append(percent(found.value) + flag if found else ABSENT)
        rows.append([label, cell(view.find(label, f"{metric}.fold_mean")), *cells])
    header = ["system", "mean", *(_run_name(view, *run) for run in view.runs)]
    return Table(f"{metric} of each run", header, rows)


def _tuning(view: ExperimentView) -> Table:
    rows = []
    for label, system in view.systems.items():
        runs = [it for it in view.tuning if view.label(it) == label and it.dev is not None]
        if not runs:
            continue
        values = {
            name: dict.fromkeys(json.dumps(it.settings.get(name)) for it in runs)
            for name in system.tuned
        }
        settings = ", ".join(f"{name}={' / '.join(chosen)}" for name, chosen in values.items())
        score = percent(fmean(it.dev or 0.0 for it in runs))
        rows.append([label, _number(view.primary, system.dev), score, settings])
    note = (
        f"The objective is the mean of {', '.join(view.about.objective)}. Both figures are on the"
        " development documents that chose the settings, so they flatter. Where runs chose"
        " differently, each value is listed."
    )
    header = ["system", view.primary, "objective", "settings"]
    return Table("Chosen on development data", header, rows, note)
