"""A grounded batch of instances: the solver's problem, and what its variables and rows mean."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from mln.instance import Answer, Atoms, Evidence, Instance
from mln.syntax import Program
from solvers.problem import Bools, Floats, Ints, Problem, Solution

KEY = -1  # in `Network.rule`: the row says that a key has exactly one label
HELPER = -2  # the row defines a helper variable; in `Network.predicate`, the variable is one


class GroundAtom(NamedTuple):
    predicate: str
    constants: tuple[Any, ...]


class Parameter(NamedTuple):
    """A weight that learning may change."""

    rule: int
    constants: tuple[tuple[str, str], ...] = ()  # the name and value of each `+` variable


@dataclass(frozen=True, eq=False)
class Network:
    """Each grounding of a soft rule is one row. A subformula that no single row can express gets a
    helper variable, which hard rows tie to the atoms: helpers add no worlds and forbid none.
    """

    program: Program
    instances: Sequence[Instance]  # one empty instance if `evidence` is set
    evidence: Evidence | None
    problem: Problem
    instance: Ints  # per variable
    predicate: Ints  # per variable, into `program.predicates`; helpers come after all atoms
    local_scores: Floats  # per variable, before `#scale`
    rule: Ints  # per row, into `program.rules`
    parameter: Ints  # per row, into `parameters`, or -1; filled by `ground(..., learning=True)`
    parameters: Sequence[Parameter]
    warnings: Mapping[int, list[str]]  # by instance

    @property
    def row_instance(self) -> Ints:
        """The instance of each row."""
        raise NotImplementedError

    def atoms(self, variables: Ints) -> list[GroundAtom]:
        """The atoms that the variables stand for, spelt as their instances spell them."""
        raise NotImplementedError

    def variable(self, instance: int, predicate: str, constants: Sequence[Any]) -> int | None:
        """The atom's variable; None if it is no candidate, or evidence fixes it."""
        raise NotImplementedError

    def true_atoms(self, values: Bools) -> list[dict[str, list[tuple[Any, ...]]]]:
        """By instance and open predicate, with the atoms that facts fix true."""
        raise NotImplementedError

    def assignment(self, true: Sequence[Atoms]) -> Bools:
        """The values that make just these atoms true, by instance. Non-candidates are ignored."""
        raise NotImplementedError

    def scores(self, values: Bools) -> Floats:
        """Each instance's score; ``-inf`` where a hard rule is broken."""
        raise NotImplementedError

    def cost(self, objective: float) -> float:
        """The problem's objective, or a bound on it, on the scale of Markov logic costs."""
        raise NotImplementedError

    def describe(self, row: int) -> str:
        """The rule in the user's words, with its place and the values of its variables."""
        raise NotImplementedError

    def answers(self, solution: Solution) -> list[Answer]:
        """One per instance, without conflicts."""
        raise NotImplementedError

    def reweighted(self, program: Program | None = None, scores: Floats | None = None) -> Network:
        """The same constraints under the weights and scales of a program that differs in nothing
        else, or under new `local_scores`."""
        raise NotImplementedError

    def rescored(self, instances: Sequence[Instance]) -> Network | None:
        """`reweighted` with these instances' scores; None if their atoms or facts differ."""
        raise NotImplementedError
