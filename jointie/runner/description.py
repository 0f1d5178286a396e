"""An experiment's entry in results.json: what was run, on which data."""

from __future__ import annotations

from typing import Any

from jointie import cache
from jointie.runner.plan import Contender
from jointie.runner.results import Results


def describe(results: Results) -> dict[str, Any]:
    """What a report needs to lay the rows out."""
    plan, experiment = results.plan, results.plan.experiment
    first = plan.contenders[0]
    folds = [run.fold for run in first.runs[:: len(experiment.seeds)]]
    documents = [document for fold in folds for document in fold.test.documents]
    about = plan.about(first)
    title = experiment.title or f"{about['task'].capitalize()}, {about['corpus']}"
    if plan.corpus == plan.task.sample:
        title += f" ({plan.task.sample_note} sample data, not a real corpus)"
    every = {run.fold: None for contender in plan.contenders for run in contender.runs}
    return {
        "name": plan.name,
        "title": title,
        **{key: about[key] for key in ("task", "corpus", "scorer")},
        "notes": experiment.notes,
        "warnings": results.warnings,
        "documents": len(documents),
        "groups": len({document.group for document in documents}),
        "statistics": plan.task.statistics(documents),
        "folds": [fold.number for fold in folds],
        "seeds": experiment.seeds,
        "metrics": plan.metrics,
        "objective": plan.objective,
        "primary": plan.primary,
        "systems": [_system(results, contender) for contender in plan.contenders],
        "tables": {title: view.model_dump() for title, view in experiment.tables.items()},
        "quoted": [quoted.model_dump() for quoted in experiment.quoted],
        "sweeps": [
            {"name": name, "variants": dict(zip(experiment.points(name), it.values, strict=True))}
            for name, it in experiment.variants.items()
            if it.values
        ],
        "data": [
            {
                "fold": fold.number,
                "part": name,
                "documents": len(it.documents),
                "hash": it.digest,
            }
            for fold in every
            for name, it in (("train", fold.train), ("dev", fold.dev), ("test", fold.test))
        ],
    }


def _system(results: Results, contender: Contender) -> dict[str, Any]:
    plan, untuned = results.plan, contender.untuned[0]
    return {
        "label": contender.label,
        **{key: plan.about(contender)[key] for key in ("scorer", "variant", "system", "solver")},
        **results.standings[contender.label]._asdict(),
        "description": plan.task.descriptions.get(contender.system),
        "hash": cache.digest(untuned.key)[:16],  # of its rules and grid
        "tuned": [name for name, values in untuned.grid.items() if len(values) > 1],
        "scorer_version": plan.task.scorers[contender.scorer].version,
        "scorer_settings": contender.runs[0].training.settings.model_dump(mode="json"),
    }
