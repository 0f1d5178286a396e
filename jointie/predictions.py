"""What a model finds in text, as JSON, a table or a graph."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Any

from jointie.mln.errors import InputError
from jointie.mln.tables import Tabular, graph
from jointie.task import Markup


@dataclass(frozen=True)
class Prediction(Tabular):
    """One sentence or document of a text. The markup's offsets count from ``start``."""

    start: int
    markup: Markup
    status: str | None  # the solver's; None if the system uses none
    id: int = 0  # the place of its text among those that were given, from 0
    document: Any = field(default=None, compare=False, repr=False)  # the task's, with its labels

    def json(self) -> dict[str, Any]:
        """With offsets into the whole text."""
        text = self.markup.text
        spans = [
            {
                "start": self.start + it.start,
                "end": self.start + it.end,
                "text": text[it.start : it.end],
                "label": it.label,
                "confidence": _rounded(it.confidence),
            }
            for it in self.markup.highlights
        ]
        rated = zip_longest(self.markup.links, self.markup.link_confidences)
        links = [
            {"label": label, "from": a, "to": b, "confidence": _rounded(confidence)}
            for (label, a, b), confidence in rated
        ]
        where = {"start": self.start, "end": self.start + len(text), "text": text}
        return {**where, "status": self.status, "spans": spans, "links": links}

    def records(self) -> list[dict[str, Any]]:
        """A dict for each span, and then for each link, which has the spans at both its ends."""
        found = self.json()
        spans = found["spans"]
        records = [{"id": self.id, "kind": "span", **span} for span in spans]
        for link in found["links"]:
            head, tail = spans[link["from"]], spans[link["to"]]
            own = {"kind": "link", "label": link["label"], "confidence": link["confidence"]}
            other_end = {f"to_{key}": tail[key] for key in ("start", "end", "text")}
            records.append({"id": self.id, **head, **own, **other_end})
        return records

    def to_networkx(self) -> Any:
        """A `MultiDiGraph`, with a node for each span and an edge for each link."""
        return _graph([self])

    def _repr_html_(self) -> str:
        return self.markup._repr_html_()


class Predictions(Iterator[Prediction], Tabular):
    """What `Model.predict` finds. Each part is worked out when a loop reaches it, and is not kept,
    so memory stays flat. A table or a graph keeps them all."""

    def __init__(self, parts: Iterator[Prediction]) -> None:
        self._parts = parts
        self._started = False

    def __next__(self) -> Prediction:
        self._started = True
        return next(self._parts)

    @cached_property
    def _all(self) -> list[Prediction]:
        if self._started:
            raise InputError("a loop has used these predictions up; make the table or graph first")
        parts = list(self._parts)
        self._parts = iter(parts)
        return parts

    def records(self) -> list[dict[str, Any]]:
        return [record for part in self._all for record in part.records()]

    def to_networkx(self) -> Any:
        """A `MultiDiGraph`, with a node for each span and an edge for each link."""
        return _graph(self._all)


def _graph(predictions: Iterable[Prediction]) -> Any:
    nodes: dict[tuple[Any, ...], dict[str, Any]] = {}
    edges = []
    for prediction in predictions:
        found = prediction.json()
        keys = [(prediction.id, it["start"], it["end"], it["label"]) for it in found["spans"]]
        nodes.update(zip(keys, found["spans"], strict=True))
        for link in found["links"]:
            attributes = {"label": link["label"], "confidence": link["confidence"]}
            edges.append((keys[link["from"]], keys[link["to"]], attributes))
    return graph(nodes, edges)


def _rounded(confidence: float | None) -> float | None:
    return None if confidence is None else round(confidence, 4)
