"""What the structures share: a graph of atoms, and a way to add rows about it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np

from jointie.mln.errors import setting
from jointie.mln.grounding.closure import nodes_of
from jointie.mln.grounding.formulas import MANY
from jointie.mln.grounding.gates import count_groups
from jointie.mln.grounding.grounder import Cut, Grounder
from jointie.mln.grounding.kernels import TRUE
from jointie.mln.grounding.relation import Relation, Rows, filled, ints
from jointie.mln.grounding.rules import Block
from jointie.mln.grounding.world import TooLarge
from jointie.mln.instance import Answer
from jointie.mln.language.syntax import Structure
from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.edits import only_rows
from jointie.solvers.problem import Problem
from jointie.solvers.solver import Clock

NAMES_SHOWN = 12  # nodes in the description of one row


class Demands(NamedTuple):
    """Rows of one kind. In each, from ``low`` to ``high`` of some codes are true."""

    codes: Ints  # a line for each row, filled up with `FALSE`
    nodes: Ints  # a line for each row, of those that it is about; a repeat counts once
    wording: Callable[[list[str]], str]  # from the names of those nodes
    low: int = 1
    high: int = MANY


class Choice(NamedTuple):
    values: Bools  # for `GroundStructure.variables`
    gap: float  # how much more the best choice may gain; 0 with a proof


class GroundStructure(ABC):
    """One directive in one instance. The atom ``P(a, b)`` is an arc from the node a to b."""

    def __init__(
        self, grounder: Grounder, declared: Structure, rule: int, instance: int, atoms: Relation
    ) -> None:
        self.grounder, self.declared, self.rule, self.instance = grounder, declared, rule, instance
        nodes, self.arcs = nodes_of(atoms.rows)
        self.constants, self.codes = nodes[:, 1], atoms.codes  # per node, and per arc
        self.variables = self.codes[self.codes >= 0] >> 1
        self.text = f"`{declared.text}`"
        self._added: set[bytes] = set()

    @abstractmethod
    def start(self) -> bool:
        """Add the rows that are few enough to be always there. Gives whether there are others."""

    @abstractmethod
    def add_all(self) -> None:
        """Add the others, or rows that mean the same. Any helpers follow from the atoms."""

    @abstractmethod
    def violated(self, values: Bools) -> Iterator[Demands]:
        """Some of those others that the values break; none only if they break none."""

    @abstractmethod
    def best(self, gains: Floats, clock: Clock, seed: int = 0, prove: bool = True) -> Choice | None:
        """The best choice under this structure alone; None if it found none.

        ``gains`` is per variable of the network, and infinite where a value is forced.
        """

    def absorbing(self, rules: Problem) -> tuple[Self, Bools]:
        """A structure whose methods also keep some of these hard rows, and which those are."""
        return self, np.zeros(len(rules.weights), bool)

    def choices(self) -> Ints:
        """Per variable of its own: a variable that stands for all those that exclude each other."""
        return self.variables

    def add_likely(self, gains: Floats) -> None:  # noqa: B027
        """Add rows that a solver is likely to need, which saves it rounds."""

    def add_around(self, values: Bools) -> None:  # noqa: B027
        """Add rows that a search for the next best answers is likely to need."""

    def pooled(self, gains: Floats) -> Floats:
        """Per variable of its own: what it gains, with any that always has the same value."""
        return gains[self.variables]

    def choose_locally(self, values: Bools, scores: Floats) -> None:
        """Set its atoms to what a local model means by its scores."""
        values[self.variables] = self.pooled(scores) > 0

    def close(self, values: Bools, links: Bools) -> None:  # noqa: B027
        """Set its atoms to what the true ``links`` imply, if atoms imply others."""

    def report(self, values: Bools, answer: Answer) -> None:  # noqa: B027
        """Add to the answer what its atoms do not show."""

    def cut(self, values: Bools, clock: Clock) -> Cut:
        """As for any `Deferred`. One violated hard row is enough to rule an answer out."""
        for demands in self.violated(values):
            self.add_new(demands)
        return Cut()

    def is_violated(self, values: Bools) -> bool:
        return next(self.violated(values), None) is not None

    def true(self, values: Bools) -> Bools:
        """Per arc."""
        true = self.codes == TRUE
        true[self.codes >= 0] = values[self.variables]
        return true

    def per_arc(self, gains: Floats) -> Floats:
        """A fact is forced."""
        found = np.full(len(self.codes), np.inf)
        found[self.codes >= 0] = gains[self.variables]
        return found

    def add_new(self, demands: Demands) -> None:
        """Add those that have not been added this way before."""
        new = []
        for row, codes in enumerate(np.sort(demands.codes)):
            if (key := codes[codes >= 0].tobytes()) not in self._added:
                self._added.add(key)
                new.append(row)
        self.add(demands._replace(codes=demands.codes[new], nodes=demands.nodes[new]))

    def add(self, demands: Demands) -> None:
        count, width = demands.codes.shape
        owners = np.arange(count, dtype=np.int32).repeat(width)
        self.add_counts(owners, demands._replace(codes=demands.codes.ravel()))

    def add_counts(self, owners: Ints, demands: Demands) -> None:
        """For codes that come one after another, each with the number of its row."""
        codes, nodes, wording, low, high = demands
        rows = count_groups(len(nodes), owners, codes.astype(np.int32), low, high).rows
        if len(rows.shapes):
            self.take_room(len(rows.literals))
            bindings = np.column_stack((filled(len(nodes), self.instance), self.constants[nodes]))
            rules = filled(len(rows.shapes), self.rule)
            self.grounder.blocks.append(Block(rows, rules, bindings, (), wording=wording))

    def add_link(self) -> None:
        """A row that always holds, and puts all its variables into one component."""
        size = len(self.variables)
        rows = Rows(np.array([[0, size, 0, size]], np.int32), 2 * self.variables)
        bindings = filled(1, self.instance)[None]
        self.grounder.blocks.append(Block(rows, filled(1, self.rule), bindings, (), wording=listed))

    def take_room(self, size: int) -> None:
        self.check_room(size)
        self.grounder.size += size

    def check_room(self, size: int) -> None:
        limit = self.grounder.world.limit
        if self.grounder.size + size > limit:
            raise TooLarge(
                f"the rows of {self.text} on {len(self.constants):,} nodes pass the"
                f" limit of {limit:,} literals and atoms. Probabilities, learning and exports need"
                f" them all, unlike the best answer; keep fewer nodes, or raise"
                f" {setting('max_size')}",
                self.declared.place,
            )

    def refute(self, nodes: Ints, wording: Callable[[list[str]], str]) -> None:
        """The facts alone break the structure at these nodes."""
        bindings = np.append(self.instance, self.constants[nodes]).astype(np.int32)[None]
        rows = Rows.without_literals(ints(0))
        self.grounder.refute([Block(rows, filled(1, self.rule), bindings, (), wording=wording)])


def separable(problem: Problem) -> Bools:
    """The rows that read one variable, and the hard ones that leave their literals no choice."""
    rows, lengths = problem.constraints, np.diff(problem.constraints.starts)
    return (lengths == 1) | (
        (problem.weights == np.inf) & ((rows.high == 0) | (rows.low == lengths))
    )


def own_gains(problem: Problem) -> Floats:
    """What each variable gains by being true, through its score and the `separable` rows.

    It is infinite where those force a value.
    """
    simple = only_rows(problem, np.flatnonzero(separable(problem)))
    rows, gains = simple.constraints, problem.scores.copy()
    row = rows.row_of_literal
    for value, sign in ((True, -1), (False, 1)):
        is_true = value != rows.literals & 1
        count = np.where(is_true, np.diff(rows.starts)[row], 0)  # if all were like this literal
        holds, weights = (rows.low[row] <= count) & (count <= rows.high[row]), simple.weights[row]
        broken = np.where(holds, weights < 0, weights > 0)
        costs = np.bincount(rows.literals[broken] >> 1, np.abs(weights[broken]), len(gains))
        gains[gains > -np.inf] += sign * costs[gains > -np.inf]
    return gains


def listed(names: list[str]) -> str:
    more = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
