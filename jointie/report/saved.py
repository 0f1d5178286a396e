"""The files from which a report can be drawn again. Those of earlier releases are upgraded here."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from jointie.evaluation.bootstrap import holm
from jointie.mln.errors import InputError
from jointie.mln.files import read_json
from jointie.report.cards import Disagreements, Documents
from jointie.report.results import Results
from jointie.tasks import get_task
from jointie.validation import blaming, validated

RESULTS = "results.json"
DOCUMENTS = "documents.json"  # holds text of the corpus, so it is never published
DIGITS = 6  # more would record nothing but the order of additions

Json = dict[str, Any]
Stored = TypeVar("Stored", Results, Documents)


def results_text(results: Results) -> str:
    """A line for each row, so that a diff of two runs reads well."""
    parts = []
    for key, value in results.model_dump().items():
        if isinstance(value, list) and value:
            text = "[\n" + ",\n".join(f"  {_line(item)}" for item in value) + "\n ]"
        else:
            text = _line(value)
        parts.append(f' "{key}": {text}')
    return "{\n" + ",\n".join(parts) + "\n}\n"


def as_stored(results: Results) -> Results:
    """Rounded as in the file, so that a report is the same when it is drawn again."""
    return Results.model_validate(json.loads(results_text(results)))


def _line(value: Any) -> str:
    if isinstance(value, dict):
        value = {key: round(it, DIGITS) if type(it) is float else it for key, it in value.items()}
    return json.dumps(value, ensure_ascii=False)


def documents_text(disagreements: Sequence[Disagreements]) -> str:
    documents = Documents(disagreements=list(disagreements))
    return json.dumps(documents.model_dump(), ensure_ascii=False)


def read_run(run: Path) -> tuple[Results, list[Disagreements]]:
    """The results in a folder or a file, and the cards if they are beside them."""
    path = run / RESULTS if run.is_dir() else run
    results, beside = _read(path, Results, _upgrade_results), path.with_name(DOCUMENTS)
    if path.name != RESULTS or not beside.exists():
        return results, []
    return results, _read(beside, Documents, _upgrade_documents).disagreements


def _read(path: Path, model: type[Stored], upgrade: Callable[[Json], None]) -> Stored:
    table, newest = read_json(path), model.model_fields["format"].default
    with blaming(path):
        if not isinstance(table, dict) or not isinstance(table.get("format"), int):
            raise InputError("expected a file that 'jointie run' wrote")
        if table["format"] > newest:
            message = f"it has format {table['format']}, and this jointie reads {newest}"
            raise InputError(f"{message}; upgrade jointie")
        # What an upgrade cannot follow is left as it is, for validation to name.
        with suppress(LookupError, TypeError, AttributeError):
            upgrade(table)
        with blaming("it is damaged"):
            return validated(model, table)


def _upgrade_results(results: Json) -> None:
    """Every release writes format 1, and each has added keys to it."""
    for step in results.setdefault("steps", []):
        if step["step"] == "more candidates and tuning":  # which not every baseline has
            step["step"] = "tuned decoding without a solver"
    for row in results["collapsed"]:
        row.setdefault("reason", "runs")
    for experiment in results["experiments"]:
        name = experiment["name"]
        if "primary" not in experiment:
            tunings = [it for it in results["tuning"] if it["experiment"] == name]
            tests = [it for it in results["comparisons"] if it["experiment"] == name]
            _choose_and_correct(experiment, tunings, tests)
        for system in experiment["systems"]:
            if "description" not in system:
                system["description"] = _description(experiment["task"], system["system"])
        for sweep in experiment["sweeps"]:
            sweep.setdefault("setting", next(iter(sweep["variants"])).split("=")[0])


def _choose_and_correct(experiment: Json, tunings: list[Json], tests: list[Json]) -> None:
    """Version 0.1.0 had no primary metric, no strongest baseline and no correction."""
    objective = experiment["objective"]
    primary = experiment["primary"] = objective[-1]  # a task's metric of whole structures
    if len(objective) > 1:
        experiment["warnings"].append(
            "This run kept only the mean of its objective on development data, so that mean"
            " stands for the primary metric in choosing systems."
        )
    if len(experiment["seeds"]) > 1:
        experiment["warnings"].append(
            "This run is from version 0.1.0, which did not widen intervals for the variation"
            " between seeds. Run it again for that."
        )

    def whose(row: Json) -> tuple[str, str | None, str]:
        return row["scorer"], row["variant"], row["system"]

    strongest: dict[tuple[str, str | None], Json] = {}
    for system in experiment["systems"]:
        scores = [
            it["dev"] for it in tunings if whose(it) == whose(system) and it["dev"] is not None
        ]
        system["dev"] = fmean(scores) if scores else None
        system |= {"kind": None if system["solver"] else "baseline", "strongest": False}
        group = system["scorer"], system["variant"]
        if scores and not system["solver"]:
            strongest[group] = max(strongest.get(group, system), system, key=lambda it: it["dev"])
    for system in strongest.values():
        system["strongest"] = True

    family = [it for it in tests if it["metric"] == primary and it["subset"] is None]
    for test, corrected in zip(family, holm([it["p"] for it in family]), strict=True):
        rival = strongest.get((test["scorer"], test["variant"]))
        other = test["baseline_scorer"], test["baseline_variant"], test["baseline"]
        test["p_holm"] = corrected
        test["main"] = bool(test["solver"] and rival and whose(rival) == other)


def _description(task: str, system: str) -> str | None:
    try:
        return get_task(task).descriptions.get(system)
    except InputError:  # a plugin that is not installed here
        return None


def _upgrade_documents(documents: Json) -> None:
    """Format 1 listed the rules that each answer breaks, which need not be why answers differ."""
    if documents["format"] > 1:
        return

    def cited(rule: Json) -> Json:
        return rule | {"formula": rule["rule"], "hard": rule["weight"] is None}

    for group in documents["disagreements"]:
        for card in group["documents"]:
            card["disputes"] = None
            card["breaks"] = {
                system: {owner: [cited(it) for it in found["rules"]] for owner, found in by.items()}
                for system, by in card["against"].items()
            }
