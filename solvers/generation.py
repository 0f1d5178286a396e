"""Row generation: cutting planes on a large component, whose rows are all at hand.

Good answers violate few of its rows, and those usually fall into many small components.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.components import extract, split
from jointie.solvers.cutting_planes import cutting_planes
from jointie.solvers.edits import Indices, only_rows, only_variables
from jointie.solvers.local.moves import walker_at
from jointie.solvers.local.wiring import definitions, wire
from jointie.solvers.problem import Options, Problem, Solution, Status
from jointie.solvers.solver import Clock, Outcome, with_outcomes

MOST_ROWS = 0.2  # the share of a component's rows past which too little is saved
MOST_ROUNDS = 50

Solve = Callable[[Problem, Options], Solution]


def generate(
    problem: Problem, solution: Solution, components: Ints, solve: Solve, options: Options
) -> Solution:
    """Try each of the components, smallest first, with an equal share of the time that is left."""
    clock, sizes = Clock(options.time_limit), split(problem.constraints).sizes
    outcomes = []
    for done, component in enumerate(sorted(components.tolist(), key=sizes.__getitem__)):
        if not clock.expired:
            limited = clock.share(options, 1 / (len(components) - done))
            generation = _Generation(extract(problem, component), solve, limited)
            outcomes.append((component, generation.run()))
    return with_outcomes(problem, solution, outcomes)


class _Generation:
    """A relaxation has some of the rows, the variables that they or the scores involve, and the
    definitions of those."""

    def __init__(self, whole: Problem, solve: Solve, options: Options) -> None:
        self.whole, self.solve, self.options = whole, solve, options
        self.clock = Clock(options.time_limit)
        self.wiring, self.definitions = wire(whole), definitions(whole)
        self.rows, self.variables = np.zeros(len(whole.weights), bool), whole.scores != 0
        self.values, self.rounds = whole.scores > 0, 0  # of the latest relaxation
        self.incumbent: Bools | None = None
        self.objective, self.bound = -math.inf, math.inf

    def run(self) -> Outcome:
        self._add(self._missing_rows())
        if not self._is_worth_solving():
            return Outcome(self.incumbent)
        _, last, converged = cutting_planes(
            self._relaxation(), self._solve, self._separate, self.clock
        )
        if last.status == Status.INFEASIBLE:
            return Outcome(proven=True)
        if converged and last.status == Status.OPTIMAL:
            return Outcome(self.values, proven=True, bound=self.bound)
        return Outcome(self.incumbent, bound=self.bound)

    def _solve(self, relaxation: Problem) -> Solution:
        self.rounds += 1
        return self.solve(relaxation, self.clock.share(self.options, 0.5))

    def _separate(self, relaxation: Problem, found: Solution) -> Problem | None:
        if found.status > Status.FEASIBLE:
            return None
        self.bound = min(self.bound, found.bound)
        self.values[self.variables] = found.values
        missing = self._missing_rows()
        if len(missing) == 0:
            return relaxation
        self._add(missing)
        return self._relaxation() if self._is_worth_solving() else None

    def _missing_rows(self) -> Indices:
        """Those that the latest values violate. The values may become the incumbent."""
        walker, rows = walker_at(self.wiring, self.values), self.wiring.rows
        self.values, weights = walker.values.astype(bool), rows["weight"]
        fails = (walker.counts < rows["low"]) | (walker.counts > rows["high"])
        violated = np.flatnonzero(np.where(fails, weights > 0, weights < 0))
        objective = self.whole.scores[self.values].sum() - np.abs(weights[violated]).sum()
        if objective > self.objective:
            self.incumbent, self.objective = self.values.copy(), objective
        missing = violated[~self.rows[violated]]
        # Soft rows wait, since an answer that breaks hard rows says little about which matter.
        hard = missing[weights[missing] == math.inf]
        return hard if len(hard) else missing

    def _add(self, rows: Indices) -> None:
        defined, first, second = self.definitions
        while len(rows):  # definitions involve further variables
            self.rows[rows] = True
            self.variables[only_rows(self.whole, rows).constraints.literals >> 1] = True
            undefined = self.variables[defined] & ~self.rows[first]
            rows = np.concatenate((first[undefined], second[undefined]))

    def _is_worth_solving(self) -> bool:
        is_small = self.rows.mean() <= MOST_ROWS
        return is_small and self.rounds < MOST_ROUNDS and not self.clock.expired

    def _relaxation(self) -> Problem:
        return only_variables(only_rows(self.whole, np.flatnonzero(self.rows)), self.variables)
