"""A solver as a table of methods, each of which takes what the ones before it have left open."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.components import split
from jointie.solvers.partition import Components
from jointie.solvers.presolve import Reduction
from jointie.solvers.problem import Options, Problem, Solution, Status
from jointie.solvers.solver import (
    DEFAULTS,
    Answers,
    Clock,
    Solver,
    blank_solution,
    describe_largest,
    unsettled,
    with_better,
)
from jointie.solvers.watch import advising


class Method(NamedTuple):
    """One row of a table. Each of its functions is given the open components that it takes."""

    takes: Callable[[Components], Bools]
    share: float | None  # of the time that is left, at most; None if no limit applies
    best: Callable[[Problem, Solution, Ints, Options], Solution] | None = None
    k_best: Callable[[Problem, Ints, int, Options], dict[int, Answers]] | None = None
    presolve: Callable[[Problem, Ints], Reduction] | None = None  # for the rows below it
    needs_limit: bool = False  # it proves nothing, so it helps only if a proof may come too late


class TableSolver(Solver):
    methods: ClassVar[Sequence[Method]]

    def solve(self, problem: Problem, options: Options = DEFAULTS) -> Solution:
        return self.improve(problem, blank_solution(split(problem.constraints)), options)

    def improve(self, problem: Problem, solution: Solution, options: Options) -> Solution:
        with advising(options.time_limit, describe_largest(problem)):
            solution = _apply(self.methods, problem, solution, Clock(options.time_limit), options)
        if (solution.statuses == Status.UNKNOWN.value).any():
            # The scores alone may keep the hard rows.
            return with_better(problem, solution, problem.scores > 0)
        return solution

    def rank(self, problem: Problem, k: int, options: Options) -> dict[int, Answers]:
        parts, clock = split(problem.constraints), Clock(options.time_limit)
        listed: dict[int, Answers] = {}
        for method in self.methods:
            wanted = method.takes(parts)
            wanted[list(listed)] = False
            if method.k_best and wanted.any():
                components = np.flatnonzero(wanted).astype(np.int32)
                listed |= method.k_best(problem, components, k, clock.remaining(options))
        return listed


def _apply(
    methods: Sequence[Method], problem: Problem, solution: Solution, clock: Clock, options: Options
) -> Solution:
    parts = split(problem.constraints)
    for row, method in enumerate(methods):
        components = unsettled(solution)
        if len(components) == 0 or (clock.expired and method.share is not None):
            break
        components = components[method.takes(parts)[components]]
        if len(components) == 0 or (method.needs_limit and options.time_limit is None):
            continue
        if method.presolve:
            smaller = method.presolve(problem, components)
            rest, start = methods[row + 1 :], smaller.restrict(solution)
            return smaller.extend(_apply(rest, smaller.problem, start, clock, options))
        if method.best:
            limited = clock.share(options, method.share) if method.share else options
            solution = method.best(problem, solution, components, limited)
    return solution
