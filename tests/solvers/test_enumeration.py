"""Tiny components, against a sorted list of all their worlds."""

import numpy as np
import pytest

from jointie.solvers import kernels
from jointie.solvers.components import extract, split
from jointie.solvers.contract import random_problem
from jointie.solvers.edits import side_by_side
from jointie.solvers.problem import Options, Status
from jointie.solvers.registry import get_solver
from tests.solvers.worlds import worlds

K = 7


def ranked_worlds(problem):
    """By objective, then by fewest true variables, then by earliest."""
    values, _, objectives = worlds(problem)
    listed = zip(objectives.round(9).tolist(), values.tolist(), strict=True)
    feasible = [world for world in listed if world[0] > -np.inf]
    return sorted(feasible, key=lambda world: (world[0], -sum(world[1]), world[1]), reverse=True)


@pytest.mark.parametrize("interpreted", [False, True])
@pytest.mark.parametrize("name", ["auto", "search"])
def test_the_best_answers_come_in_the_stated_order_under_any_limit(name, interpreted, monkeypatch):
    if interpreted:
        monkeypatch.setattr(kernels.Interpretable, "__call__", kernels.interpreted)
    problem = side_by_side([random_problem(seed, 7, ties=seed % 3) for seed in range(120)])
    solver, parts, no_time = get_solver(name), split(problem.constraints), Options(time_limit=0)
    best, listed = solver.solve(problem, no_time), solver.rank(problem, K, no_time)
    for component in range(parts.number):
        own = extract(problem, component)
        expected, answers = ranked_worlds(own)[:K], list(listed[component])
        assert [values.tolist() for _, values in answers] == [values for _, values in expected]
        assert best.statuses[component] == (Status.OPTIMAL if expected else Status.INFEASIBLE)
        if expected:
            top, values = expected[0]
            losses = [top - objective for objective, _ in expected]
            assert [loss for loss, _ in answers] == pytest.approx(losses, abs=1e-8)
            assert best.values[parts.variables_of(component)].tolist() == values
            assert solver.solve(own).values.tolist() == values
