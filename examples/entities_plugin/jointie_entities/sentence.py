"""The task's document."""

from __future__ import annotations

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Sentence:
    id: str
    text: str
    mentions: list[tuple[int, int]]  # character offsets, which the task takes as given
    types: dict[int, str] = field(default_factory=dict)  # by mention
    relations: list[tuple[str, int, int]] = field(default_factory=list)

    @property
    def group(self) -> str:
        return self.id

    def unlabelled(self) -> Sentence:
        return replace(self, types={}, relations=[])
