"""A document is a row of clauses, some of which pair up as an emotion and its cause."""

from __future__ import annotations

from dataclasses import dataclass, replace

Pair = tuple[int, int]
"""The numbers of an emotion clause and a cause clause, from 1."""


@dataclass(frozen=True)
class Clause:
    text: str
    category: str | None = None  # gold, like the keyword; several are joined by "&"
    keyword: str | None = None
    speaker: str | None = None
    after: str = "\n"  # what stands between this clause and the next when the document is shown


@dataclass(frozen=True)
class Document:
    id: str
    clauses: tuple[Clause, ...]
    pairs: tuple[Pair, ...] = ()  # sorted and distinct

    @property
    def texts(self) -> list[str]:
        return [clause.text for clause in self.clauses]

    @property
    def group(self) -> str:
        """The text without its spacing, so that copies of a document stay together."""
        return "".join("".join(self.texts).split())

    @property
    def emotions(self) -> set[int]:
        return {emotion for emotion, _ in self.pairs}

    @property
    def causes(self) -> set[int]:
        return {cause for _, cause in self.pairs}

    def unlabelled(self) -> Document:
        bare = (replace(clause, category=None, keyword=None) for clause in self.clauses)
        return Document(self.id, tuple(bare))
