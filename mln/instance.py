"""One inference problem and its answer, in the shape of their JSON Lines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal, get_args

from jointie.mln.errors import InputError, Place, unknown
from jointie.mln.language.inverses import spellings
from jointie.mln.language.printer import atom_text
from jointie.mln.language.syntax import NO_DECLARATIONS, Predicate, Program
from jointie.mln.printable import Printable, highlighted_atoms
from jointie.mln.tables import Tabular, atom_record, column_names, graph, groups_of, is_table

Atoms = Mapping[str, Sequence[Sequence[Any]]]
"""Rows of constants by predicate: ``{"Overlap": [("a", "b")]}``."""
Kind = Literal["weights", "logits", "probabilities"]
KINDS = get_args(Kind)


@dataclass
class Instance:
    """Candidates with scores, and the facts that the rules may use.

    A row of ``scores`` is an atom's constants and then its score. Constants are strings or
    numbers, and are local to the instance. ``kind`` says whether the scores are "weights",
    "logits" or "probabilities". ``text`` and any other ``data`` are handed on to the answer.
    """

    scores: Atoms = field(default_factory=dict)
    facts: Atoms = field(default_factory=dict)
    gold: Atoms | None = None
    id: str = ""
    place: Place | None = field(default=None, compare=False, repr=False)
    kind: Kind | None = None
    text: str | None = None
    data: Any = None

    def split(self, column: str) -> list[Instance]:
        """An instance for each id in this column of the pandas or Polars tables.

        Facts without the column go to every instance. Gold without a row for an id says that no
        atom is true there.
        """
        scores, facts, gold = (
            {
                name: groups_of(table, column)
                for name, table in part.items()
                if is_table(table) and column in table.columns  # type: ignore[attr-defined]
            }
            for part in (self.scores, self.facts, self.gold or {})
        )
        for name in [*(self.scores.keys() - scores), *((self.gold or {}).keys() - gold)]:
            raise InputError(f"expected a table with the column '{column}' for {name}")
        tables = (*scores.values(), *facts.values(), *gold.values())
        ids = dict.fromkeys(each for groups in tables for each in groups)

        def own(part: Mapping[str, Mapping[Any, Any]], id: Any) -> dict[str, Any]:
            return {name: groups.get(id, []) for name, groups in part.items()}

        return [
            replace(
                self,
                scores=own(scores, id),
                facts={**self.facts, **own(facts, id)},
                gold=self.gold and own(gold, id),
                id=id,
            )
            for id in ids
        ]


@dataclass
class Answer(Printable, Tabular):
    """The atoms that inference makes true in one instance.

    ``warnings`` has a line for each doubt about the input, such as a label that the data lacks,
    and for anything that was waived or left unsolved. Each kind is also a `JointieWarning`, once.
    """

    id: str
    status: str  # optimal, feasible, infeasible or unknown
    score: float | None  # gained scores less the cost of violated soft rules
    true: dict[str, list[tuple[Any, ...]]]  # every open predicate, constants spelt as given
    bound: float | None = None  # on the score, when the status is `feasible`
    conflict: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    clustered: dict[str, list[list[Any]]] = field(default_factory=dict, repr=False)
    text: str | None = field(default=None, repr=False)  # the instance's, as is `data`
    data: Any = field(default=None, repr=False)
    declarations: Program = field(default=NO_DECLARATIONS, compare=False, repr=False)

    def __getitem__(self, predicate: str) -> list[tuple[Any, ...]]:
        return self.true[predicate]

    def __contains__(self, atom: tuple[Any, ...]) -> bool:
        """As in ``("Span", "a", "O") in answer``, in any spelling."""
        ways = spellings(self.declarations, atom[0], atom[1:])
        return any(constants in self.true[name] for name, constants in ways)

    def clusters(self, predicate: str) -> list[list[Any]]:
        """Those of a predicate under `#equivalence`. A node that is alone is a cluster of one."""
        if predicate not in self.true:
            raise unknown("open predicate", str(predicate), self.true)
        if predicate not in self.clustered:
            raise InputError(
                f"{predicate} has no clusters; the rules need #equivalence {predicate}"
            )
        return self.clustered[predicate]

    def json(self) -> dict[str, Any]:
        # Rounding hides the last bits of a sum, which depend on the order of its terms.
        score, bound = (x if x is None else round(x, 9) + 0.0 for x in (self.score, self.bound))
        record: dict[str, Any] = {
            "id": self.id,
            "status": self.status,
            "score": score,
            "true": self.true,
        }
        if self.status == "feasible":
            record["bound"] = bound
        notes = {"clusters": self.clustered, "conflict": self.conflict, "warnings": self.warnings}
        record |= {key: lines for key, lines in notes.items() if lines}
        carried = {"text": self.text, "data": self.data}
        return record | {key: value for key, value in carried.items() if value is not None}

    def records(self) -> list[dict[str, Any]]:
        """A dict for each true atom: the id, the predicate, and its constants by their types."""
        return [
            atom_record(self.id, self._predicate(name), row)
            for name, rows in self.true.items()
            for row in rows
        ]

    def _column_names(self) -> list[str]:
        names = (column_names(self._predicate(name).types) for name in self.true)
        return ["id", "predicate", *chain.from_iterable(names)]

    def to_networkx(self) -> Any:
        """A `MultiDiGraph`. An atom about two things is an edge, with its predicate and its other
        constants as attributes. An atom about one thing is an attribute of that node.
        """
        predicates = map(self._predicate, self.true)
        things = {predicate.types[0] for predicate in predicates}
        nodes: dict[Any, dict[str, Any]] = defaultdict(dict)
        edges = []
        for name, rows in self.true.items():
            types, labels = self._predicate(name).types, self._predicate(name).labels
            for first, *rest in rows:
                value = tuple(rest) if len(rest) > 1 else rest[0] if rest else True
                if rest and (types[1] in things or (len(rest) > 1 and 1 not in labels)):
                    attributes = dict(zip(column_names(types)[2:], rest[1:], strict=True))
                    edges.append((first, rest[0], {"predicate": name, **attributes}))
                elif not rest or (labels and 0 not in labels):
                    nodes[first][name] = value
                else:
                    nodes[first].setdefault(name, []).append(value)
        return graph(nodes, edges)

    def _predicate(self, name: str) -> Predicate:
        """An answer that was made by hand does not know its types."""
        if name in self.declarations.predicates:
            return self.declarations.predicates[name]
        return Predicate(name, ("constant",) * max(map(len, self.true[name]), default=1))

    def __str__(self) -> str:
        return "\n  ".join([_heading(self), *listing(self), *_remarks(self)])

    def _repr_html_(self) -> str:
        notes = [*_clusters(self), *_remarks(self), _heading(self)]
        return highlighted_atoms(_unclustered(self), notes)


def listing(answer: Answer) -> list[str]:
    """The true atoms as text, with clusters in place of their pairs."""
    return [*(atom_text(*atom) for atom in _unclustered(answer)), *_clusters(answer)]


def _unclustered(answer: Answer) -> list[tuple[str, tuple[Any, ...]]]:
    names = (name for name in answer.true if name not in answer.clustered)
    return [(name, row) for name in names for row in answer.true[name]]


def _clusters(answer: Answer) -> list[str]:
    return [
        f"{name} {{{atom_text('', cluster)[1:-1]}}}"
        for name, clusters in answer.clustered.items()
        for cluster in clusters
    ]


def _heading(answer: Answer) -> str:
    head = f"{answer.id}: {answer.status}" if answer.id != "" else answer.status
    head += "" if answer.score is None else f", score {answer.score:.6g}"
    return head if answer.bound is None else f"{head} (at most {answer.bound:.6g})"


def _remarks(answer: Answer) -> list[str]:
    conflict = [f"conflict: {line}" for line in answer.conflict]
    return conflict + [f"warning: {line}" for line in answer.warnings]


@dataclass
class Evidence:
    """One world, as Markov logic files give it.

    Unlike in an instance, every atom of an open predicate without a `:=` rule is a candidate.
    """

    true: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)
    false: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)
    scores: dict[str, list[tuple[Any, ...]]] = field(default_factory=dict)  # priors, as log-odds
    constants: dict[str, list[str]] = field(default_factory=dict)  # by type: those of the query
    further: list[Evidence] = field(default_factory=list)  # independent worlds, to learn from

    @property
    def worlds(self) -> list[Evidence]:
        return [self, *self.further]
