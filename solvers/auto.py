"""The default solver."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from jointie.solvers.components import split
from jointie.solvers.enumeration import MOST_SIZE, only_best
from jointie.solvers.events import potentials
from jointie.solvers.generation import generate
from jointie.solvers.kernels import can_wait
from jointie.solvers.precision import sharpen
from jointie.solvers.problem import Options, Problem, Solution, Status
from jointie.solvers.search import Search
from jointie.solvers.search.branching import search_afresh
from jointie.solvers.search.passes import at_once, deepen
from jointie.solvers.search.patches import polish
from jointie.solvers.solver import DEFAULTS, TOO_WIDE, Answers, Clock, started, unsettled
from jointie.solvers.walksat import WalkSat

EFFORT = 10_000  # about what HiGHS would spend on an easy component of the same size
SMALL = 2_000  # the size up to which that takes less time than compiling a circuit
CIRCUIT_SPEED = 2e6  # the most size per second that compiling one gets through
ROUNDING = 1e-15  # of a circuit's sums, as a share of all its weights


class Auto(Search):
    """The default: `search`, with circuits for narrow components and HiGHS for hard ones."""

    name = "auto"
    chooses_methods = True

    def solve(self, problem: Problem, options: Options = DEFAULTS) -> Solution:
        is_tiny = len(problem.scores) <= MOST_SIZE
        if is_tiny and can_wait(search_afresh) and (tiny := only_best(problem)):
            return tiny
        return at_once(problem) or self._solve(problem, None, options)

    def rank(self, problem: Problem, k: int, options: Options) -> dict[int, Answers]:
        from jointie.solvers.circuits import LIGHT, compile_circuit

        circuit = compile_circuit(problem, effort=LIGHT, time_limit=options.time_limit)
        ranked, parts = circuit.ranked(potentials(problem)), split(problem.constraints)

        def answers(component: int) -> Answers:
            for loss, events in ranked.worlds(component, k):
                values = np.zeros(len(parts.variables_of(component)), bool)
                values[parts.local[events[events < len(problem.scores)]]] = True
                yield loss, values

        return {c: answers(c) for c in np.flatnonzero(circuit.covered).tolist()}

    def _finish(
        self, problem: Problem, solution: Solution, clock: Clock, options: Options
    ) -> Solution:
        """Each step works on the components that are still open, for a share of the time left."""
        small, limited = split(problem.constraints).sizes <= SMALL, options.time_limit is not None
        solution = deepen(problem, solution, EFFORT, clock.share(options, 0.25), small)
        if limited:
            solution = started(problem, solution, clock.share(options, 0.5))
        solution = generate(problem, solution, self.solve, clock.share(options, 0.6))
        solution = self._settled(problem, solution, clock.share(options, 0.15))
        solution = deepen(problem, solution, EFFORT, clock.share(options, 0.1), ~small)
        if limited:
            solution = WalkSat().improve(problem, solution, clock.share(options, 0.75))
            solution = polish(problem, solution, clock.share(options, 0.4))
        if len(unsettled(solution)) == 0:
            return solution
        # What was too much for `search` may not be for HiGHS.
        solution = replace(
            solution, notes={c: n for c, n in solution.notes.items() if n == TOO_WIDE}
        )
        from jointie.solvers.adapters.highs import Highs  # slow to import, and seldom needed

        return Highs().improve(problem, solution, clock.share(options))

    def _settled(self, problem: Problem, solution: Solution, options: Options) -> Solution:
        """With the components proven that are narrow enough for a circuit."""
        clock, parts = Clock(options.time_limit), split(problem.constraints)
        size = parts.sizes[unsettled(solution)].sum()
        if size == 0 or (clock.left is not None and size > CIRCUIT_SPEED * clock.left):
            return solution
        from jointie.solvers.circuits.settle import settle  # as slow, and as seldom

        new = settle(problem, solution, options)
        proven = (new.statuses == Status.OPTIMAL) & (solution.statuses != Status.OPTIMAL)
        if proven.any():
            soft = np.abs(np.where(problem.weights < np.inf, problem.weights, 0))
            totals = np.bincount(parts.of_variable, np.abs(problem.scores), parts.number)
            totals += np.bincount(parts.of_row, soft, parts.number)
            resolutions = proven * ROUNDING * totals
            sharpen(problem, new, resolutions, lambda own: self.solve(own, clock.share(options)))
        return new
