"""What results.json holds. The runner builds these records, and reports read nothing else."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

FORMAT = 1
LEVEL = 0.05  # of significance
SCORER = "scorer"  # stands for a system in rows about the scorer itself

Kind = Literal["baseline", "hard", "soft"]  # a joint system has only hard rules, or also soft ones


def row_label(first_scorer: str, scorer: str, variant: str | None, system: str) -> str:
    """What tables and manifests call a system: SYSTEM, SCORER/SYSTEM or VARIANT/SYSTEM."""
    prefix = variant or (scorer if scorer != first_scorer else None)
    return f"{prefix}/{system}" if prefix else system


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Row(Record):
    """The keys that say which system a row is about."""

    experiment: str
    task: str
    corpus: str
    scorer: str
    system: str
    solver: str | None
    variant: str | None


class Figure(Row):
    """Without a subset, a fold or a seed, it is pooled over all test documents."""

    subset: str | None = None
    fold: int | None = None
    seed: int | None = None
    metric: str
    value: float
    low: float | None = None
    high: float | None = None


class Difference(Row):
    """The system's score less another's, with its 95% interval."""

    baseline: str
    baseline_scorer: str
    baseline_variant: str | None
    subset: str | None = None
    metric: str
    difference: float
    low: float
    high: float


class Comparison(Difference):
    p: float
    p_holm: float | None = None  # only tests of the primary metric on all documents are corrected
    main: bool = False  # a joint system against the strongest baseline

    @property
    def significant(self) -> bool:
        return (self.p if self.p_holm is None else self.p_holm) < LEVEL

    def reversed(self) -> Self:
        """The figures of the same test from the other system's side."""
        figures = {"difference": -self.difference, "low": -self.high, "high": -self.low}
        return self.model_copy(update=figures)


class Step(Difference):
    step: str


class SolverRun(Row):
    documents: Annotated[int, Field(gt=0)]
    solved: int
    optimal: int
    infeasible: int
    objective: float
    shortfall: float  # below the best objective that any solver reached
    seconds: float | None  # None if a licence forbids publishing it
    solve_seconds: float | None
    busy: bool = False
    reason: str | None  # why the first unsolved document is so


class MissingSolver(Row):
    unavailable: str


class RunRow(Row):
    fold: int | None
    seed: int


class Tuning(RunRow):
    settings: dict[str, JsonValue]
    dev: float | None  # the objective
    trials: int
    learning: str | None


class Training(RunRow):
    seconds: float
    model: str


class Collapse(RunRow):
    value: float
    best: float  # the score that it fell far short of
    reason: Literal["runs", "dev", "floor"]


class SystemRecord(Record):
    label: str
    scorer: str
    variant: str | None
    system: str
    solver: str | None  # None for a baseline
    kind: Kind | None  # None if the run did not record it
    dev: float | None  # the primary metric on development data, averaged over the runs
    strongest: bool  # of the baselines on the same scores
    description: str | None
    hash: str  # of its rules and grid
    tuned: list[str]
    scorer_version: int
    scorer_settings: dict[str, JsonValue]


class TableRequest(Record):
    metrics: list[str]
    rows: list[str] | None
    subset: str | None
    plot: bool


class Quotation(Record):
    name: str
    source: str
    figures: dict[str, float]
    subset: str | None
    table: str | None


class Sweep(Record):
    name: str
    setting: str
    variants: Annotated[dict[str, JsonValue], Field(min_length=1)]  # the setting's value in each


class DataPart(Record):
    fold: int | None
    part: str
    documents: int
    hash: str


class ExperimentRecord(Record):
    name: str
    title: str
    task: str
    corpus: str
    scorer: str  # the first, whose rows have no prefix
    notes: list[str]
    warnings: list[str]
    documents: int
    groups: int
    statistics: dict[str, int | float]
    folds: list[int | None]
    seeds: Annotated[list[int], Field(min_length=1)]
    metrics: list[str]
    objective: Annotated[list[str], Field(min_length=1)]
    primary: str
    systems: list[SystemRecord]
    tables: dict[str, TableRequest]
    quoted: list[Quotation]
    sweeps: list[Sweep]
    data: list[DataPart]


class FailedJob(Record):
    job: str
    message: str
    traceback: str | None = None  # its file in the run's folder


class Provenance(Record):
    date: str
    machine: str
    versions: dict[str, str]
    manifest: dict[str, Any]


class Results(Record):
    format: int = FORMAT
    name: str
    title: str
    notes: list[str]
    failures: list[FailedJob]
    experiments: list[ExperimentRecord]
    rows: list[Figure]
    comparisons: list[Comparison]
    steps: list[Step]
    solvers: list[SolverRun | MissingSolver]
    tuning: list[Tuning]
    training: list[Training]
    collapsed: list[Collapse]
    provenance: Provenance

    @model_validator(mode="after")
    def _rows_name_listed_systems(self) -> Self:
        listed = {
            (experiment.name, it.scorer, it.variant, it.system)
            for experiment in self.experiments
            for it in experiment.systems
        }
        for row in (*self.rows, *self.comparisons, *self.solvers, *self.tuning):
            owner = (row.experiment, row.scorer, row.variant, row.system)
            if row.system != SCORER and owner not in listed:
                raise ValueError(f"a row is about '{row.system}', which its experiment lacks")
        return self
