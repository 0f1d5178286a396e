"""Anyone's predictions against the gold, from files or from memory."""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jointie.evaluation.bootstrap import paired
from jointie.evaluation.tally import Tally
from jointie.mln.errors import InputError, Place
from jointie.mln.instance import Instance
from jointie.task import Task
from jointie.tasks import get_task
from jointie.validation import check_names

Source = str | os.PathLike[str] | Iterable[Any]
"""A path; or the task's documents, its JSON records, or for plain instances `Answer` objects."""

LABEL_OPTIONS = ("ignore", "symmetric")  # in which a misspelt label would change scores in silence


class Side(NamedTuple):
    """The gold, or someone's predictions."""

    name: str  # of their source, for messages
    documents: list[Any]


def score(
    task: str | Task[Any], gold: Source, predicted: Source | None = None, **options: Any
) -> dict[str, float]:
    """Each metric's value, from 0 to 1, as `jointie score --json` prints it.

    Without ``predicted``, the one file holds both. The options are the task's: labels in
    ``ignore`` are not counted, and ``symmetric`` relations count in either direction.
    """
    predictions = {} if predicted is None else {"predicted": predicted}
    return tallies(task, gold, predictions, options)[0].scores()


def compare(
    task: str | Task[Any], gold: Source, a: Source, b: Source, **options: Any
) -> dict[str, dict[str, float]]:
    """By metric: ``a``, ``b``, their ``difference``, its 95% interval from ``low`` to ``high``,
    and the ``p`` of a paired test. The options are those of `score`."""
    both = tallies(task, gold, {"a": a, "b": b}, options)
    first, second = (tally.scores() for tally in both)
    return {
        metric: {"a": first[metric], "b": second[metric], **test._asdict()}
        for metric, test in paired(*both).items()
    }


def tallies(
    task: str | Task[Any], gold: Source, predictions: Mapping[str, Source], options: dict[str, Any]
) -> list[Tally]:
    """One for each source of predictions; or without any, for those in the gold's file."""
    labels = {it: _listed(options.get(it)) for it in LABEL_OPTIONS}
    task = (get_task(task) if isinstance(task, str) else task).with_options(**options | labels)
    if predictions:
        wanted = side_of(task, gold, "gold", predicted=False)
        sides = [side_of(task, source, name) for name, source in predictions.items()]
    elif isinstance(gold, str | os.PathLike):
        wanted, *sides = (Side(str(gold), it) for it in task.read_both(Path(gold)))
    else:
        raise InputError("expected predictions, or the path of a file that holds them too")
    if named := [label for some in labels.values() for label in some if label]:
        everything = (document for side in (wanted, *sides) for document in side.documents)
        check_names("label", named, {label for it in everything for label in task.labels(it)})
    scored = task.annotated(wanted.documents)
    if not scored:
        raise InputError("there are no annotated documents to score", Place(wanted.name))
    groups = [document.group for document in scored]
    return [
        Tally.of(list(map(task.count, scored, aligned(task, wanted, side, scored))), groups)
        for side in sides
    ]


def _listed(labels: str | Iterable[str] | None) -> list[str]:
    return [labels] if isinstance(labels, str) else list(labels or ())


def side_of(task: Task[Any], source: Source, name: str, predicted: bool = True) -> Side:
    """``name`` stands for the source if that is no path."""
    if isinstance(source, str | os.PathLike):
        read = task.read_predictions if predicted else task.read
        return Side(str(source), read(Path(source)))
    given = list(source)
    if all(hasattr(document, "unlabelled") for document in given):
        return Side(name, given)
    return Side(name, task.parse([_record(it, name) for it in given], name, predicted))


def _record(item: Any, name: str) -> Any:
    """As it would be read from a file: with lists for tuples, and plain numbers for NumPy's."""
    if isinstance(item, Instance):
        return item
    try:
        value = item.json() if hasattr(item, "json") else item  # such as a model's prediction
        return json.loads(json.dumps(value, default=lambda number: number.tolist()))
    except (AttributeError, TypeError, ValueError):
        message = f"expected documents or JSON records, found {item!r:.60}"
        raise InputError(message, Place(name)) from None


def aligned(
    task: Task[Any], wanted: Side, found: Side, needed: Sequence[Any] | None = None
) -> list[Any]:
    """What was found for each ``needed`` document, by default for all that are wanted.

    Documents match by id and text. Failing that, a task's equal texts match in their order.
    """
    needed = wanted.documents if needed is None else needed
    waiting: dict[str, list[Any]] = defaultdict(list)  # by text, or else by id
    for document in found.documents:
        waiting[_key(task, document)].append(document)

    def take(document: Any, same_id: bool) -> Any:
        candidates = waiting[_key(task, document)]
        fitting = (at for at, it in enumerate(candidates) if it.id == document.id or not same_id)
        return None if (at := next(fitting, None)) is None else candidates.pop(at)

    matches = [take(document, same_id=True) for document in needed]
    matches = [it or take(one, same_id=False) for one, it in zip(needed, matches, strict=True)]
    missing = [one.id for one, it in zip(needed, matches, strict=True) if it is None]
    spare = Counter(_key(task, it) for it in wanted.documents)
    spare.subtract(_key(task, it) for it in needed)
    extra = [it.id for key, rest in waiting.items() for it in rest[spare[key] :]]
    if changed := set(missing).intersection(extra):
        message = f"document '{min(changed, key=missing.index)}' has another text than in"
        raise InputError(f"{message} {wanted.name}", Place(found.name))
    for ids, fault in (
        (missing, f"of {wanted.name} without a prediction"),
        (extra, f"that {wanted.name} does not have, or not as often"),
    ):
        if ids:
            count = "1 document" if len(ids) == 1 else f"{len(ids):,} documents"
            raise InputError(f"{count} {fault}, first '{ids[0]}'", Place(found.name))
    return matches


def _key(task: Task[Any], document: Any) -> str:
    text = task.text_of(document)
    return document.id if text is None else text
