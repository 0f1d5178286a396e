"""Label Studio's exports: JSON, also from before version 1, and JSON-MIN."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, Literal

from jointie.extraction.passage import Entity, Link, Passage, Unplaced
from jointie.mln.errors import InputError
from jointie.records import Located
from jointie.tasks.spans.formats.reading import (
    Draft,
    End,
    Label,
    Name,
    Reading,
    Record,
    Region,
    keys,
)
from jointie.validation import validated

UNNAMED = "related"  # an arrow that was given no label
BETWEEN_FIELDS = "\n\n"
_ADDRESS = re.compile(r"(?:/data/|\w[\w-]*://)\S+")
_ABOUT_THE_ANNOTATION = {"annotator", "annotation_id", "created_at", "updated_at", "lead_time"}

Fields = dict[str, str]  # by the name of the control that showed a text, its key in the data
Controls = dict[tuple[str, str | None], str]  # which control gives a text a label, or any (None)


class _Value(Record):
    start: int
    end: int
    text: str | None = None
    labels: Sequence[Label] = ()


class _Labels(Record):
    id: str = ""
    value: _Value
    from_name: str = "label"
    to_name: str = "text"
    score: Any = None


class _Arrow(Record):
    from_id: str
    to_id: str
    direction: Literal["right", "left", "bi"] = "right"
    labels: list[Label] | None = None
    score: Any = None


class _Annotation(Record):
    result: Sequence[dict[str, Any]] = ()
    was_cancelled: bool = keys("was_cancelled", "skipped", default=False)
    ground_truth: bool = False

    @property
    def marks(self) -> list[_Labels]:
        return [validated(_Labels, it) for it in self.result if it.get("type") == "labels"]


class _Task(Record):
    id: Name | None = None
    data: dict[str, Any]
    annotations: Sequence[_Annotation] = keys("annotations", "completions", default=())
    predictions: Sequence[_Annotation | int] = ()  # an export may give only their ids

    @property
    def texts(self) -> dict[str, str]:
        return {key: value for key, value in self.data.items() if isinstance(value, str)}

    @property
    def predicted(self) -> list[_Annotation]:
        return [it for it in self.predictions if isinstance(it, _Annotation)]


def is_task(record: dict[str, Any]) -> bool:
    return isinstance(record.get("data"), dict) and not record.keys() & {"spans", "scores", "gold"}


def is_minimal(record: dict[str, Any]) -> bool:
    return "annotation_id" in record or any(map(_are_regions, record.values()))


def _are_regions(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and {"start", "labels"} <= first.keys()


def parse_minimal(records: Sequence[Located], reading: Reading) -> list[Passage]:
    """JSON-MIN has a record for each annotation, with the task's data beside the regions."""
    tasks: dict[str, Located] = {}
    for record in records:
        given = record.value
        controls = [key for key, value in given.items() if _are_regions(value)]
        data = {
            it: given[it] for it in given if it not in {"id", *controls, *_ABOUT_THE_ANNOTATION}
        }
        task = {"id": given.get("id"), "data": data, "annotations": []}
        task = tasks.setdefault(
            str(given.get("id", record.name)), record._replace(value=task)
        ).value
        result = [
            {"type": "labels", "from_name": name, "value": value}
            for name in controls
            for value in given[name]
        ]
        if result or given.get("annotation_id"):
            task["annotations"].append({"result": result})
    return parse(list(tasks.values()), reading)


def parse(records: Sequence[Located], reading: Reading) -> list[Passage]:
    tasks = []
    marks: list[tuple[_Task, _Labels]] = []
    for record in records:
        with record.blamed():
            tasks.append(task := validated(_Task, record.value))
            marks += [
                (task, mark) for it in (*task.annotations, *task.predicted) for mark in it.marks
            ]
    predicted = reading.takes_predictions(
        any(it.annotations for it in tasks), any(it.predictions for it in tasks)
    )
    if predicted and not any(it.predicted for it in tasks):
        raise InputError("the export has only the ids of its predictions, and not their results")
    fields = _fields(marks)
    controls = {
        (mark.to_name, label): mark.from_name
        for _, mark in marks
        for label in (*mark.value.labels, None)
    }
    passages = []
    for record, task in zip(records, tasks, strict=True):
        with record.blamed():
            passage = _unlabelled(task, record.name, fields, controls)
            draft = Draft(passage, reading, f"{record.place}, task {passage.id}")
            chosen = _chosen(task.predicted if predicted else task.annotations, draft)
            passages.append(passage if chosen is None else _labelled(draft, chosen))
    return passages


def _fields(marks: Sequence[tuple[_Task, _Labels]]) -> Fields:
    """The export does not say which field a control showed. It is the one that has the words of
    the most regions at their offsets, or else the one with the control's name."""
    fits: dict[str, Counter[str]] = defaultdict(Counter)
    for task, mark in marks:
        value = mark.value
        own = (
            key for key, text in task.texts.items() if text[value.start : value.end] == value.text
        )
        fits[mark.to_name].update(own)
    return {
        control: max(counts, key=lambda key: (counts[key], key == control), default=control)
        for control, counts in sorted(fits.items())
    }


def _unlabelled(task: _Task, name: str, fields: Fields, controls: Controls) -> Passage:
    """The annotated fields make one text, with a blank line between them."""
    texts = task.texts
    shown = {control: key for control, key in fields.items() if key in texts}
    if not shown:
        if "text" not in texts and len(texts) != 1:
            found = ", ".join(task.data) or "none"
            raise InputError(f"expected the text in data.text; the fields are {found}")
        shown = dict.fromkeys(fields or ["text"], "text" if "text" in texts else next(iter(texts)))
    used = [key for key in texts if key in shown.values()]
    lengths = (len(texts[key] + BETWEEN_FIELDS) for key in used)
    starts = dict(zip(used, accumulate(lengths, initial=0), strict=False))
    extra = {
        "id": name if task.id is None else task.id,
        "data": task.data,
        "starts": {control: starts[key] for control, key in shown.items()},
        "controls": controls,
    }
    text = BETWEEN_FIELDS.join(texts[key] for key in used)
    return replace(Passage.of_text(str(extra["id"]), text), extra=extra)


def _chosen(annotations: Sequence[_Annotation], draft: Draft) -> _Annotation | None:
    """The ground truth, or else the first."""
    done = sorted(
        (it for it in annotations if not it.was_cancelled), key=lambda it: not it.ground_truth
    )
    for _ in range(len(annotations) - len(done)):
        draft.note("left out a cancelled annotation")
    for _ in done[1:]:
        draft.note("left out a further annotation of the same task")
    return done[0] if done else None


def _labelled(draft: Draft, annotation: _Annotation) -> Passage:
    text, marks = draft.passage.text, annotation.marks
    if _ADDRESS.fullmatch(text) and any(not it.value.text for it in marks):
        raise InputError(
            f"the export has the address {text!r:.80} in place of a text; put it there"
        )
    ids, regions = [], []
    for mark in marks:
        value, start = mark.value, draft.passage.extra["starts"].get(mark.to_name, 0)
        pieces = [(start + value.start, start + value.end)]
        ids += [mark.id] * len(value.labels)
        regions += [Region(label, pieces, value.text, mark.score) for label in value.labels]
        if not value.labels:
            draft.note("left out a region without a label")
    ends: dict[str, End] = {}
    for key, end in zip(ids, draft.add_regions(regions, exact=True), strict=True):
        ends.setdefault(key, end)  # an arrow is one relation, however many labels its ends have
    for item in annotation.result:
        if item.get("type") == "relation":
            _link(draft, validated(_Arrow, item), ends)
        elif item.get("type") != "labels":
            draft.note(f"left out a result of the type {item.get('type')!r:.40}")
    return draft.finished()


def _link(draft: Draft, arrow: _Arrow, ends: dict[str, End]) -> None:
    head, tail = (
        ends.get(key, Unplaced("entity", f"region {key}", ""))
        for key in (arrow.from_id, arrow.to_id)
    )
    for label in arrow.labels or [UNNAMED]:
        if arrow.direction != "left":
            draft.link(head, tail, label, arrow.score)
        if arrow.direction != "right":
            draft.link(tail, head, label, arrow.score)


def to_tasks(passages: Sequence[Passage]) -> Iterator[dict[str, Any]]:
    """A model's labels are written as predictions, which Label Studio offers for correction."""
    for passage in passages:
        task = {
            "id": passage.extra.get("id", passage.id),
            "data": passage.extra.get("data", {"text": passage.text}),
        }
        if passage.origin != "blank":
            key = "predictions" if passage.origin == "predicted" else "annotations"
            task[key] = [{"result": list(_results(passage))}]
        yield task


def _results(passage: Passage) -> Iterator[dict[str, Any]]:
    def rated(item: Entity | Link) -> dict[str, float]:
        return {"score": passage.confidences[item]} if item in passage.confidences else {}

    ids = {entity: f"e{number}" for number, entity in enumerate(passage.entities, 1)}
    starts, controls = passage.extra.get("starts", {"text": 0}), passage.extra.get("controls", {})
    for entity, key in ids.items():
        start, shown = max((at, name) for name, at in starts.items() if at <= entity.start)
        control = controls.get((shown, entity.label)) or controls.get((shown, None), "label")
        value = {"start": entity.start - start, "end": entity.end - start}
        value |= {"text": passage.quote(entity), "labels": [entity.label]}
        names = {"from_name": control, "to_name": shown}
        yield {"id": key, "type": "labels", **names, "value": value, **rated(entity)}
    for link in passage.links:
        ends = {"from_id": ids[link.head], "to_id": ids[link.tail], "direction": "right"}
        yield {"type": "relation", **ends, "labels": [link.label], **rated(link)}
