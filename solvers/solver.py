"""What a solver is."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.components import objectives, split
from jointie.solvers.kernels import running_time
from jointie.solvers.partition import Components
from jointie.solvers.problem import Options, Problem, Solution, Status

DEFAULTS = Options()
TOO_WIDE = "the weights differ too much in size for a proof in floating point"

Answers = Iterator[tuple[float, Bools]]
"""A component's answers, best first: how much less than the best each scores, and its values."""


class SolverUnavailable(RuntimeError):
    """The solver cannot run here. The message says what to install or set."""


class SolverFailed(OSError):
    """The solver crashed, or ended with neither an answer nor a limit to blame."""


class Solver(ABC):
    """Made without arguments; the constructor raises `SolverUnavailable` if it cannot run."""

    name: ClassVar[str]
    # Whether jointie may answer in its place by any method that fits, such as a circuit or a
    # spanning tree algorithm. A solver that the user named does the work itself.
    chooses_methods: ClassVar[bool] = False
    # Whether it has `solve_network(network, options)`, which takes the rules and not their rows.
    grounds_rules: ClassVar[bool] = False

    @abstractmethod
    def solve(self, problem: Problem, options: Options = DEFAULTS) -> Solution:
        """The best assignment that it finds, with a status for each component."""

    def improve(self, problem: Problem, solution: Solution, options: Options) -> Solution:
        """A solution that is in no component worse than this one; see `solution_of`.

        A solver that cannot start from an answer solves afresh.
        """
        components = unsettled(solution).tolist()
        found, parts = self.solve(problem, options), split(problem.constraints)
        outcomes = [(c, outcome_of(found, c, parts.variables_of(c))) for c in components]
        return with_outcomes(problem, solution, outcomes)

    def rank(self, problem: Problem, k: int, options: Options) -> dict[int, Answers]:
        """The k best answers of each component that it can list directly, by default none.

        The other components are ranked by solving again.
        """
        return {}


@dataclass(frozen=True)
class Outcome:
    """What a solver learnt about one component."""

    values: Bools | None = None  # per variable of the component; any beyond those are ignored
    proven: bool = False  # that the values are optimal or, without values, that none are feasible
    bound: float = math.inf
    note: str | None = None


class Clock:
    """Counts down a time limit, which may be None. Compiling does not count."""

    def __init__(self, seconds: float | None) -> None:
        self._end = None if seconds is None else running_time() + seconds

    @property
    def left(self) -> float | None:
        return None if self._end is None else max(0.0, self._end - running_time())

    @property
    def expired(self) -> bool:
        return self.left == 0

    def part(self, share: float) -> Clock:
        """A clock for a share of the time that is left."""
        left = self.left
        return Clock(None if left is None else share * left)

    def remaining(self, options: Options) -> Options:
        """The options, limited to the time that is left."""
        return self.share(options, 1.0)

    def share(self, options: Options, share: float) -> Options:
        """The options, limited to a share of the time that is left."""
        left = self.left
        return options if left is None else Options(share * left, options.seed, options.threads)


def unsettled(solution: Solution) -> Ints:
    """The components that are neither proven optimal nor proven infeasible."""
    statuses = solution.statuses
    is_open = (statuses == Status.FEASIBLE.value) | (statuses == Status.UNKNOWN.value)
    return is_open.nonzero()[0].astype(np.int32)


def describe_largest(problem: Problem) -> str:
    starts = split(problem.constraints).variable_starts
    return f"a component of {(starts[1:] - starts[:-1]).max(initial=0):,} variables"


def blank_solution(parts: Components) -> Solution:
    """With nothing known of any component."""
    count = parts.number
    values = np.zeros(len(parts.of_variable), bool)
    statuses = np.full(count, Status.UNKNOWN, np.int8)
    objectives, bounds = np.full(count, -np.inf), np.full(count, np.inf)
    return Solution(values, parts.of_variable, statuses, objectives, bounds, {})


def solution_of(problem: Problem, values: Bools) -> Solution:
    """Wrap an answer that comes with no proof.

    The bound is the sum of the positive scores, so a component that reaches it is optimal.
    """
    parts = split(problem.constraints)
    reached = objectives(problem, values)
    bounds = np.bincount(parts.of_variable, np.maximum(problem.scores, 0), parts.number)
    statuses = np.where(reached == -np.inf, Status.UNKNOWN, Status.FEASIBLE).astype(np.int8)
    statuses[reached >= bounds] = Status.OPTIMAL
    return Solution(values, parts.of_variable, statuses, reached, bounds.astype(float), {})


def with_better(problem: Problem, solution: Solution, values: Bools) -> Solution:
    """The solution with these values in the open components where they score more."""
    new, reached = solution.copy(), objectives(problem, values)
    better = (reached > solution.objectives) & (solution.statuses != Status.OPTIMAL)
    np.copyto(new.values, values, where=better[solution.component])
    new.objectives[better] = reached[better]
    new.statuses[better] = np.where(reached < new.bounds, Status.FEASIBLE, Status.OPTIMAL)[better]
    np.maximum(new.bounds, new.objectives, out=new.bounds)
    return new


def outcome_of(solution: Solution, component: int, variables: Ints) -> Outcome:
    status = solution.statuses[component]
    return Outcome(
        solution.values[variables] if status <= Status.FEASIBLE else None,
        status in (Status.OPTIMAL, Status.INFEASIBLE),
        solution.bounds[component],
        solution.notes.get(component),
    )


def with_outcomes(
    problem: Problem, solution: Solution, outcomes: Iterable[tuple[int, Outcome]]
) -> Solution:
    """The solution with what was learnt since. Objectives are recomputed, never taken on trust."""
    parts = split(problem.constraints)
    new, outcomes = solution.copy(), list(outcomes)
    values, statuses, bounds, notes = new.values, new.statuses, new.bounds, new.notes
    for component, outcome in outcomes:
        if outcome.values is not None:
            variables = parts.variables_of(component)
            values[variables] = outcome.values[: len(variables)]
    reached = objectives(problem, values)
    worse = (reached < solution.objectives)[parts.of_variable]
    values[worse] = solution.values[worse]
    best = np.maximum(reached, solution.objectives)

    for component, outcome in outcomes:
        notes.pop(component, None)
        bounds[component] = max(best[component], min(bounds[component], outcome.bound))
        statuses[component] = Status.FEASIBLE if best[component] > -np.inf else Status.UNKNOWN
        if outcome.note:
            notes[component] = outcome.note
        elif outcome.proven and reached[component] > -np.inf and outcome.values is not None:
            statuses[component], bounds[component] = Status.OPTIMAL, best[component]
        elif outcome.proven and best[component] == -np.inf and outcome.values is None:
            statuses[component], bounds[component] = Status.INFEASIBLE, -np.inf
    return replace(new, objectives=best)
