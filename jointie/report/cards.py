"""What documents.json holds: the documents on which systems disagree, and why they do."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, Self

from jointie.report.results import Record
from jointie.task import Markup

FORMAT = 2


class Marks(Record):
    """A markup in a fixed order, so that equal answers are equal."""

    text: str
    spans: list[tuple[int, int, str, str]]  # start, end, label and note
    links: list[tuple[str, int, int]]  # a label, and the places of two spans

    @classmethod
    def of(cls, markup: Markup) -> Self:
        spans = [(it.start, it.end, it.label, it.note or "") for it in markup.highlights]
        place = {span: at for at, span in enumerate(sorted(set(spans)))}
        links = {(label, place[spans[a]], place[spans[b]]) for label, a, b in markup.links}
        return cls(text=markup.text, spans=list(place), links=sorted(links))

    def in_words(self) -> Iterator[str]:
        words = [self.text[start:end] for start, end, _, _ in self.spans]
        for (_, _, label, note), word in zip(self.spans, words, strict=True):
            yield f"{label} ({note}): {word}" if note else f"{label}: {word}"
        yield from (f"{label}: {words[a]} → {words[b]}" for label, a, b in self.links)


class CitedRule(Record):
    formula: str
    label: str | None = None
    comment: str = ""
    weight: float | None = None  # None if it is hard, or comes from a table
    hard: bool = True
    values: dict[str, str] = {}  # of its variables, in a grounding that stands in the way


class Cause(Record):
    """Why a system gives an atom the value that it does.

    ``rule``: decoded without any one of the ``rules``, the atom gets the other value.
    ``rules``: it does so only without all of them.
    ``candidate``: the atom is not among the system's candidates.
    ``tie``: an answer with the other value scores the same.
    ``solver``: its solver is not exact, and another search gives the other value.
    """

    kind: Literal["rule", "rules", "candidate", "tie", "solver"]
    rules: list[CitedRule] = []


class Dispute(Record):
    """An atom that some systems make true and others do not. Each mapping is by system."""

    atom: str  # with the document's words in place of its constants
    chosen_by: list[str]
    shown_by: list[str]  # those whose marks would change without it
    errors: dict[str, float]  # how many more the answer has with the atom than without
    causes: dict[str, Cause]  # a system without one gives the atom that value with no rule too


class Card(Record):
    id: str
    gold: Marks
    systems: dict[str, Marks]
    errors: dict[str, float]  # as the primary metric counts them
    disputes: list[Dispute] | None  # None if the run was made before they were worked out
    # Such a run has the rules that each answer breaks, by its system and then by the rules' system.
    breaks: dict[str, dict[str, list[CitedRule]]] = {}


class Disagreements(Record):
    experiment: str
    scorer: str
    differing: int  # documents, of which only the first may have cards
    documents: list[Card]


class Documents(Record):
    format: int = FORMAT
    disagreements: list[Disagreements]
