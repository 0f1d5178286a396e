"""The best answers of a network."""

from __future__ import annotations

import numpy as np

from jointie.mln.grounding.network import Network
from jointie.mln.inference.conflicts import broken, conflict, least_violating
from jointie.mln.inference.lazy import including
from jointie.mln.instance import Answer
from jointie.mln.notes import Note
from jointie.solvers.cutting_planes import cutting_planes
from jointie.solvers.problem import Options, Solution, Status
from jointie.solvers.solver import Clock, Solver, solution_of

WAIVERS_SHOWN = 10  # for one instance


def answers_of(
    network: Network, solution: Solution, time_limit: float | None, guesses: bool = False
) -> list[Answer]:
    """One per instance; an infeasible one has a minimal conflict."""
    answers = network.answers(solution)
    if solution.status > Status.FEASIBLE:
        reached = network.true_atoms(solution.values)
        for number, answer in enumerate(answers):
            if answer.status == "infeasible":
                answer.conflict = conflict(network, number, time_limit)
            elif answer.status == "unknown" and guesses:
                answer.true = reached[number]
    return answers


def waive_fewest(network: Network, solver: Solver, options: Options) -> tuple[Network, Solution]:
    """The best answer that breaks the fewest ground hard rules, in a network that waives those."""
    clock = Clock(options.time_limit)

    def fewest(network: Network) -> Solution:
        share = 0.5 if network.deferred else 1  # so that further rounds have time
        return least_violating(network, solver, clock.share(options, share))

    grown, found, converged = cutting_planes(
        network, fewest, lambda network, found: including(network, found.values), clock
    )

    notes: dict[int, list[str]] = {}
    rows = broken(grown, found.values)
    for instance in np.unique(grown.row_instance[rows]).tolist():
        own = rows[grown.row_instance[rows] == instance].tolist()
        listed = "; ".join(map(grown.describe, own[:WAIVERS_SHOWN]))
        text = f"the answer breaks {len(own):,} hard grounding(s), such as {listed}"
        notes[instance] = [Note("waived hard rules", None, text)]
    if found.status > Status.FEASIBLE:  # not even the keys hold
        return grown, found if converged else solution_of(grown.problem, found.values)
    hard = grown.problem.weights == np.inf
    waived = grown.waiving(np.flatnonzero(hard & grown.problem.violated(found.values)), notes)
    return waived, found if converged else solution_of(waived.problem, found.values)
