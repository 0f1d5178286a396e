"""`jointie train`: one run of one system, through the same stages and cache as a manifest's."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jointie import cache
from jointie.evaluation.tally import ENDINGS, Tally
from jointie.mln.errors import InputError
from jointie.mln.files import writing
from jointie.mln.folders import check_replaceable, writing_folder
from jointie.mln.language.parser import parse_program
from jointie.mln.language.printer import program_text
from jointie.mln.language.syntax import Program
from jointie.model import DESCRIPTION, MODEL, RULES, Description, Model
from jointie.runner import stages
from jointie.runner.corpora import Fold, corpus_path, read_splits
from jointie.runner.executors import open_workers
from jointie.runner.jobs import Failure, execute
from jointie.runner.manifest import Experiment, assignment, merged
from jointie.runner.plan import Plan
from jointie.runner.progress import Progress
from jointie.task import Baseline, Counts, Document, Split, System, Task
from jointie.tasks import get_task
from jointie.tasks.folds import held_out
from jointie.validation import check_names, validated

SETTABLE = ("split", "scorers", "define", "objective")
FOLDS = 5  # of the cross-validation of a small corpus
TRIAL = 5  # training documents on which the rules are tried before they are saved


class Check(NamedTuple):
    """How good the model is."""

    method: str  # a sentence on how that was measured
    scores: dict[str, list[float]]  # precision, recall and F1, by metric


def train(
    task_name: str,
    corpora: Sequence[str],
    out: Path,
    scorer: str | None = None,
    system: str | None = None,
    fold: int = 1,
    seed: int = 0,
    overrides: Sequence[str] = (),
    rules: Path | None = None,
) -> Check:
    """Write the model, and score it on documents that it has not seen."""
    check_replaceable(out, [DESCRIPTION, RULES, MODEL])
    task = get_task(task_name)
    if not task.systems:
        raise InputError("plain instances have no model to train; use 'jointie learn'")
    scorer = scorer or next(iter(task.scorers))
    system = system or task.default_system or task.reference
    check_names("scorer", [scorer], task.scorers)
    if rules and isinstance(task.systems.get(system), Baseline):
        raise InputError(f"the system '{system}' uses no rules; leave out --system or --rules")
    first, *others = (corpus_path(task, name, Path()) for name in corpora)
    table: dict[str, Any] = {
        "task": task_name,
        "corpus": str(first),
        "rules": rules and str(rules),
        "split": {"others": list(map(str, others))} if others else {},
        "scorers": {scorer: {}},
        "systems": [system],
        "seeds": [seed],
    }
    table = merged(task.training, table)
    for change in map(assignment, overrides):
        own = {key: value for key, value in change.items() if key in SETTABLE}
        table = merged(table, own or {"scorers": {scorer: change}})
    experiment = validated(Experiment, table)
    (split,) = read_splits(task, first, experiment.split, [fold])

    built_in = task.systems.get(system)
    learns = isinstance(built_in, System) and built_in.learn
    if split.few and not learns:
        return _train_on_all(task, experiment, [*split.train, *split.dev, *split.test], out)
    if rules and split.dev and not learns:
        # The scorer has heard the rules at their written weights, so its scale must stay.
        learning = {"define": {system: {"learn": {"towards": "start", "scales": False}}}}
        experiment = validated(Experiment, merged(learning, table))
    with writing_folder(out) as new:
        counts = _count(_write_model(experiment, split.train, split.dev, new), split.test)
    return _check(task, f"It is scored on {len(counts):,} held-out test documents", counts)


def _train_on_all(
    task: Task[Any], experiment: Experiment, documents: Sequence[Document], out: Path
) -> Check:
    """For a corpus too small to spare documents. Nothing is tuned, and other models, each without
    a few of the documents, show how good this one is."""
    with writing_folder(out) as new:
        _write_model(experiment, documents, (), new)
    method = f"It learned from all {len(documents):,} documents"
    counts, parts = [], [it for it in held_out(documents, FOLDS) if all(it)]
    if not parts:
        return Check(f"{method}, so none is left to score it on.", {})
    for test, rest in parts:
        try:
            with tempfile.TemporaryDirectory() as scratch:
                counts += _count(_write_model(experiment, rest, (), Path(scratch)), test)
        except InputError as error:  # such as a label that only the documents left out have
            return Check(f"{method}. Without some of them, it cannot be scored: {error}", {})
    return _check(task, f"{method}, and is scored by {len(parts)}-fold cross-validation", counts)


def _write_model(
    experiment: Experiment, train: Sequence[Document], dev: Sequence[Document], folder: Path
) -> Model:
    """Train and tune. The model is read back, so that what is scored is what was saved."""
    name = Path(experiment.corpus).name
    plan = Plan(name, experiment, Path(), folds=[Fold.of(Split(train, dev, train[:TRIAL]))])
    (contender,), task = plan.contenders, plan.task
    (tuning,), (untuned,), (run,) = contender.tunings, contender.untuned, contender.runs
    with open_workers(1, None) as workers:
        done = execute([run.scores, tuning], workers, Progress())
    scored, tuned = (_result(done[job.key]) for job in (run.scores, tuning))
    fitted = stages.restore(task, untuned, tuned)
    if fitted.program is not None:  # a slip in the rules shows now, and at its own line
        fitted.networks(cache.decode(scored["test"]))
    description = Description(
        task=experiment.task,
        scorer=contender.scorer,
        scorer_version=task.scorers[contender.scorer].version,
        system=untuned.base,
        settings=dict(fitted.settings),
    )
    cache.unpack(run.training.model(task)[0], folder)
    with writing(folder / DESCRIPTION) as file:
        print(description.model_dump_json(indent=1), file=file)
    if fitted.program is not None:
        with writing(folder / RULES) as file:
            file.write(_rules_text(fitted.program, untuned.text))
    return Model.load(folder)


def _result(outcome: cache.Arrays | Failure) -> cache.Arrays:
    if isinstance(outcome, Failure):
        raise outcome.error()
    return outcome


def _rules_text(program: Program, written: str | None) -> str:
    """Rules stay as they were written, unless they have changed since or need other files."""
    if written is None or "#include" in written or parse_program(written, RULES) != program:
        return program_text(program)
    return written


def _count(model: Model, gold: Sequence[Document]) -> list[dict[str, Counts]]:
    return list(map(model.task.count, gold, model.label(gold)))


def _check(task: Task[Any], method: str, counts: Sequence[dict[str, Counts]]) -> Check:
    """The headline metrics, without those of which neither side has anything."""
    scores = Tally.of(counts).scores()
    headline = (it.removesuffix(".f1") for it in task.headline if it.endswith(".f1"))
    shown = [it for it in headline if any(any(own.get(it, ())) for own in counts)]
    return Check(f"{method}.", {it: [scores[f"{it}.{end}"] for end in ENDINGS] for it in shown})
