"""Label Studio's JSON export."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any, Literal

from jointie.extraction.passage import Entity, Link, Passage
from jointie.mln.errors import InputError, Place
from jointie.tasks.spans.formats.offsets import Region, located
from jointie.tasks.spans.formats.records import Label, Name, Record
from jointie.tasks.spans.omissions import Omissions
from jointie.validation import validated

UNNAMED = "related"  # an arrow that was given no label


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


class _Arrow(Record):
    from_id: str
    to_id: str
    direction: Literal["right", "left", "bi"] = "right"
    labels: list[Label] | None = None


class _Annotation(Record):
    result: Sequence[dict[str, Any]] = ()
    was_cancelled: bool = False
    ground_truth: bool = False


class _Task(Record):
    id: Name | None = None
    data: dict[str, Any]
    annotations: Sequence[_Annotation] = ()
    predictions: Sequence[_Annotation | int] = ()  # an export may give only their ids


def from_task(record: Any, name: str, place: Place, omissions: Omissions) -> Passage:
    """Of several annotations, the ground truth counts, or else the first. A task without any is
    read as its first prediction."""
    task = validated(_Task, record)
    name = name if task.id is None else str(task.id)
    where = f"{place}, task {name}"
    done = [it for it in task.annotations if not it.was_cancelled]
    done.sort(key=lambda annotation: not annotation.ground_truth)
    for _ in range(len(task.annotations) - len(done)):
        omissions.add("cancelled annotations", where)
    for _ in done[1:]:
        omissions.add("further annotations of the same task", where)
    chosen = done or [it for it in task.predictions if isinstance(it, _Annotation)]
    items = chosen[0].result if chosen else []
    marks = [validated(_Labels, item) for item in items if item.get("type") == "labels"]
    names = {"from_name": marks[0].from_name, "to_name": marks[0].to_name} if marks else {}
    text = _text(task.data, names.get("to_name"))
    extra = {"data": task.data, "names": names, "id": name if task.id is None else task.id}
    passage = replace(Passage.of_text(name, text), extra=extra)
    if not chosen:
        return passage

    regions = [
        (mark.id, Region(mark.value.start, mark.value.end, label, mark.value.text, place))
        for mark in marks
        for label in mark.value.labels
    ]
    entities = located(text, [region for _, region in regions])
    by_id = defaultdict(list)
    for (key, _), entity in zip(regions, entities, strict=True):
        by_id[key].append(entity)
    for _ in (mark for mark in marks if not mark.value.labels):
        omissions.add("regions without a label", where)
    links = []
    for item in items:
        if item.get("type") == "relation":
            links += (found := _links(validated(_Arrow, item), by_id))
            if not found:
                omissions.add("relations whose ends are no entities", where)
        elif item.get("type") != "labels":
            omissions.add(f"results of the type {item.get('type')!r:.40}", where)
    return passage.labelled(entities, links, "annotated" if done else "predicted")


def _text(data: dict[str, Any], control: str | None) -> str:
    """The export does not say which field was shown. It is the one that is named like the control
    that showed it, or `text`, or else the only one."""
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    for key in (control, "text", *(texts if len(texts) == 1 else ())):
        if key in texts:
            return texts[key]
    raise InputError(f"expected the text in data.text; the fields are {', '.join(data) or 'none'}")


def _links(arrow: _Arrow, by_id: dict[str, list[Entity]]) -> list[Link]:
    found = product(by_id[arrow.from_id], by_id[arrow.to_id], arrow.labels or [UNNAMED])
    right = [Link(*link) for link in found]
    left = [Link(tail, head, label) for head, tail, label in right]
    return {"right": right, "left": left, "bi": right + left}[arrow.direction]


def to_task(passage: Passage) -> dict[str, Any]:
    """A model's labels are written as predictions, which Label Studio offers for correction."""
    names = passage.extra.get("names") or {"from_name": "label", "to_name": "text"}
    keys = {entity: f"e{number}" for number, entity in enumerate(passage.entities, 1)}
    result: list[dict[str, Any]] = [
        {
            "id": key,
            "type": "labels",
            **names,
            "value": {"start": a, "end": b, "text": passage.text[a:b], "labels": [label]},
        }
        for (a, b, label, *_), key in keys.items()
    ]
    result += [
        {"type": "relation", "from_id": keys[head], "to_id": keys[tail]}
        | {"direction": "right", "labels": [label]}
        for head, tail, label in passage.links
    ]
    task = {
        "id": passage.extra.get("id", passage.id),
        "data": passage.extra.get("data", {"text": passage.text}),
    }
    if passage.origin == "blank":
        return task
    key = "predictions" if passage.origin == "predicted" else "annotations"
    return task | {key: [{"result": result}]}
