"""Anyone's predictions against the gold, from files or from memory."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from jointie.evaluation.bootstrap import paired
from jointie.evaluation.tally import Tally
from jointie.extraction.passage import Passage
from jointie.mln.constants import text_of
from jointie.mln.errors import InputError, Place
from jointie.mln.instance import Answer, Instance
from jointie.task import Task
from jointie.tasks import get_task
from jointie.tasks.instances import Instances
from jointie.tasks.spans import SpansTask
from jointie.tasks.spans.omissions import Omissions
from jointie.validation import check_names

Source = str | os.PathLike[str] | Iterable[Any]
"""A path; or the task's documents, its JSON records, or for plain instances `Answer` objects."""


class Documents(NamedTuple):
    name: str  # of their source, for messages
    by_id: dict[str, Any]


def score(
    task: str | Task[Any],
    gold: Source,
    predicted: Source,
    *,
    ignore: Sequence[str] = (),
    symmetric: Sequence[str] = (),
) -> dict[str, float]:
    """Each metric's value, from 0 to 1, as `jointie score --json` prints it.

    Labels in ``ignore`` are not counted, and ``symmetric`` relations count in either direction.
    """
    return tallies(task, gold, {"predicted": predicted}, ignore, symmetric)[0].scores()


def compare(
    task: str | Task[Any],
    gold: Source,
    a: Source,
    b: Source,
    *,
    ignore: Sequence[str] = (),
    symmetric: Sequence[str] = (),
) -> dict[str, dict[str, float]]:
    """By metric: ``a``, ``b``, their ``difference``, its 95% interval from ``low`` to ``high``,
    and the ``p`` of a paired test. The keywords are those of `score`."""
    both = tallies(task, gold, {"a": a, "b": b}, ignore, symmetric)
    first, second = (tally.scores() for tally in both)
    return {
        metric: {"a": first[metric], "b": second[metric], **test._asdict()}
        for metric, test in paired(*both).items()
    }


def tallies(
    task: str | Task[Any],
    gold: Source,
    predictions: Mapping[str, Source],
    ignore: Sequence[str] = (),
    symmetric: Sequence[str] = (),
) -> list[Tally]:
    task = get_task(task) if isinstance(task, str) else task
    wanted = documents_of(task, gold, "gold")
    sides = [documents_of(task, source, name) for name, source in predictions.items()]
    everything = [document for side in (wanted, *sides) for document in side.by_id.values()]
    task = _counting(task, _listed(ignore), _listed(symmetric), everything)
    rows = list(zip(wanted.by_id.values(), *(aligned(wanted, it) for it in sides), strict=True))
    if isinstance(task, SpansTask):
        with Omissions() as omissions:
            for blank in (row[0] for row in rows if row[0].origin == "blank"):
                omissions.add("documents that no one has annotated", f"document {blank.id}")
        rows = [row for row in rows if row[0].origin != "blank"]
    if not rows:
        raise InputError("there are no documents to score", Place(wanted.name))
    groups = [row[0].group for row in rows]
    return [
        Tally.of([task.count(row[0], row[side]) for row in rows], groups)
        for side in range(1, len(sides) + 1)
    ]


def _listed(labels: Sequence[str]) -> list[str]:
    return [labels] if isinstance(labels, str) else list(labels)


def _counting(
    task: Task[Any], ignore: list[str], symmetric: list[str], documents: Sequence[Any]
) -> Task[Any]:
    """The task with these options. A misspelt label would change the scores in silence."""
    if not ignore and not symmetric:
        return task
    if isinstance(task, SpansTask):
        relations = {link.label for it in documents for link in it.links}
        types = {entity.label for it in documents for entity in it.entities}
        check_names("label", ignore, types | relations)
        check_names("relation", symmetric, relations)
        return SpansTask(ignore, symmetric)
    if isinstance(task, Instances) and not symmetric:
        rows = (row for it in documents for rows in it.gold.values() for row in rows)
        check_names("label", ignore, {text_of(constant) for row in rows for constant in row})
        return Instances(ignore=ignore)
    option, tasks = ("symmetric", "spans") if symmetric else ("ignore", "spans and instances")
    raise InputError(f"'{option}' is for {tasks}, not for {task.name}")


def documents_of(task: Task[Any], source: Source, name: str) -> Documents:
    """``name`` stands for the source if that is no path."""
    if isinstance(source, str | os.PathLike):
        name, found = str(source), task.read(Path(source))
    else:
        found = list(source)
        if not all(hasattr(document, "unlabelled") for document in found):
            found = _from_records(task, found, name)
    by_id: dict[str, Any] = {}
    for document in found:
        if by_id.setdefault(document.id, document) is not document:
            raise InputError(f"two documents have the id '{document.id}'", Place(name))
    return Documents(name, by_id)


def _from_records(task: Task[Any], objects: Sequence[Any], name: str) -> list[Any]:
    """They go through a file, so that they meet the one reader and its checks."""
    lines = [_json(it, number, name) for number, it in enumerate(objects, 1)]
    text = "\n".join(lines) if isinstance(task, Instances) else "[" + ",\n".join(lines) + "]"
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"{name}.json")
        path.write_text(text, encoding="utf-8")
        try:
            return task.read(path)
        except InputError as error:
            place = replace(error.place, file=name) if error.place else Place(name)
            raise InputError(error.message, place) from None


def _json(item: Any, number: int, name: str) -> str:
    if isinstance(item, Instance):
        item = {"id": item.id or number, "facts": item.facts, "gold": item.gold}
    elif isinstance(item, Answer):
        item = {"id": item.id or number, "true": item.true}
    elif hasattr(item, "json"):  # such as a model's prediction
        item = item.json()
    try:
        return json.dumps(item, default=lambda number: number.item())  # NumPy's numbers
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f"expected documents or JSON records, found {item!r:.60}", Place(name)
        ) from None


def aligned(wanted: Documents, found: Documents) -> list[Any]:
    """What was found for each wanted document. They are matched by id, in any order; or passages
    by their order, if the ids differ but the texts do not."""
    ours, theirs = (
        {name: it.flat_text for name, it in side.by_id.items() if isinstance(it, Passage)}
        for side in (wanted, found)
    )
    if ours and list(ours.values()) == list(theirs.values()) and ours.keys() != theirs.keys():
        return list(found.by_id.values())
    for ids, others, fault in (
        (wanted.by_id, found.by_id, f"of {wanted.name} without a prediction"),
        (found.by_id, wanted.by_id, f"that {wanted.name} does not have"),
    ):
        if stray := [name for name in ids if name not in others]:
            count = f"{len(stray):,} document{'s' if stray[1:] else ''}"
            raise InputError(f"{count} {fault}, first '{stray[0]}'", Place(found.name))
    for name, text in ours.items():
        if text != theirs[name]:
            message = f"document '{name}' has another text than in {wanted.name}"
            raise InputError(message, Place(found.name))
    return [found.by_id[name] for name in wanted.by_id]
