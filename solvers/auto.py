"""The default solver."""

from __future__ import annotations

from solvers.problem import Options, Problem, Solution
from solvers.search import deepen, first_pass
from solvers.solver import DEFAULTS, Clock, Solver, unsettled
from solvers.walksat import WalkSat

EFFORT = 10_000  # as long as HiGHS typically needs for its first node


class Auto(Solver):
    """The default: `search`, handing hard components to HiGHS."""

    name = "auto"

    def solve(self, problem: Problem, options: Options = DEFAULTS) -> Solution:
        clock = Clock(options.time_limit)
        solution = first_pass(problem, clock.share(options, 0.5))
        if len(unsettled(solution)) == 0:
            return solution
        if options.time_limit is not None:
            solution = WalkSat().improve(problem, solution, clock.share(options, 0.2))
        solution = deepen(problem, solution, EFFORT, clock.share(options, 0.3))
        if len(unsettled(solution)) == 0:
            return solution
        from solvers.highs import Highs  # slow to import, and seldom needed

        return Highs().improve(problem, solution, clock.share(options))
