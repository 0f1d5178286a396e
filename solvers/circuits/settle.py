"""The best answer of each narrow component, from its circuit."""

from __future__ import annotations

import numpy as np

from jointie.solvers.circuits import Effort, compile_circuit
from jointie.solvers.components import objectives
from jointie.solvers.events import potentials
from jointie.solvers.problem import Options, Problem, Solution, Status
from jointie.solvers.solver import unsettled

ONLY_NARROW = Effort(items=0, products=0)


def settle(problem: Problem, solution: Solution, options: Options) -> Solution:
    """Prove those of the open components that are narrow. Giving up on one takes linear time."""
    left, seconds = unsettled(solution), options.time_limit
    circuit = compile_circuit(problem, components=left, effort=ONLY_NARROW, time_limit=seconds)
    done = left[circuit.covered[left]]
    if not len(done):
        return solution
    (tops,), (counts,) = circuit.best(potentials(problem)[None])
    new, own = solution.copy(), np.isin(solution.component, done)
    new.values[own] = counts[: len(own)][own] > 0
    new.objectives[done] = new.bounds[done] = objectives(problem, new.values)[done]
    new.statuses[done] = np.where(tops[done] > -np.inf, Status.OPTIMAL, Status.INFEASIBLE)
    for component in new.notes.keys() & done.tolist():
        del new.notes[component]
    return new
