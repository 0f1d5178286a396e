"""One inference problem and its answer, in the shape of their JSON Lines."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mln.errors import Place

Atoms = Mapping[str, Sequence[Sequence[Any]]]
"""Rows of constants by predicate: ``{"Overlap": [("a", "b")]}``."""


@dataclass
class Instance:
    """Candidates with scores, and the facts that the rules may use.

    A row of ``scores`` is an atom's constants and then its score. Constants are strings or
    numbers, and are local to the instance.
    """

    scores: Atoms = field(default_factory=dict)
    facts: Atoms = field(default_factory=dict)
    gold: Atoms | None = None
    id: str = ""
    place: Place | None = field(default=None, compare=False, repr=False)


@dataclass
class Answer:
    id: str
    status: str  # optimal, feasible, infeasible or unknown
    score: float | None  # gained scores less the cost of violated soft rules
    true: dict[str, list[tuple[Any, ...]]]  # every open predicate, constants spelt as given
    bound: float | None = None  # on the score, when the status is `feasible`
    conflict: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class Evidence:
    """One world, as Markov logic files give it.

    Unlike in an instance, every atom of an open predicate without a `:=` rule is a candidate.
    """

    true: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)
    false: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)
    scores: dict[str, list[tuple[Any, ...]]] = field(default_factory=dict)  # priors, as log-odds
    constants: dict[str, list[str]] = field(default_factory=dict)  # by type: those of the query
