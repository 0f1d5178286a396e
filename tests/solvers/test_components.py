import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jointie.solvers.components import extract, objectives, split
from jointie.solvers.contract import random_problem
from jointie.solvers.edits import only_variables, side_by_side, substituted
from jointie.solvers.problem import Constraints, Problem
from jointie.solvers.registry import get_solver


@given(st.lists(st.lists(st.integers(0, 23), max_size=3), max_size=10))
def test_components_are_those_of_merging_sets(rows):
    groups = [{variable} for variable in range(12)]
    for row in rows:
        touched = [group for group in groups if group & {literal >> 1 for literal in row}]
        groups = [group for group in groups if group not in touched] + [set().union(*touched)]
    expected = sorted(sorted(group) for group in groups if group) + [[]] * rows.count([])

    parts = split(Constraints.from_rows(12, [(row, 1, 1) for row in rows]))
    assert [parts.variables_of(c).tolist() for c in parts.all] == expected
    for index, row in enumerate(rows):
        assert index in parts.rows_of(parts.of_row[index])
        assert all(parts.of_variable[literal >> 1] == parts.of_row[index] for literal in row)


def test_a_component_scores_the_same_alone():
    problem = side_by_side([random_problem(seed) for seed in range(30)])
    values = np.random.default_rng(0).random(len(problem.scores)) < 0.5
    parts = split(problem.constraints)
    alone = [extract(problem, c).objective(values[parts.variables_of(c)]) for c in parts.all]
    np.testing.assert_allclose(objectives(problem, values), alone)


def test_new_weights_reuse_the_components():
    # A small problem is split within its one kernel call, which is quicker than keeping the parts.
    problem, solver = side_by_side([random_problem(1)] * 1000), get_solver("auto")
    again = Problem(problem.constraints, -problem.scores, problem.weights)
    assert solver.solve(again).component is solver.solve(problem).component


@pytest.mark.parametrize("seed", range(20))
def test_fixing_variables_changes_the_objective_by_a_constant(seed):
    problem, random = random_problem(seed), np.random.default_rng(seed)
    problem = Problem(problem.constraints, problem.scores, np.minimum(problem.weights, 9))
    values, free = random.random((2, len(problem.scores))) < 0.5
    part, differences = only_variables(substituted(problem, ~free, values), free), []
    for choice in itertools.product([False, True], repeat=free.sum()):
        values[free] = choice
        differences.append(problem.objective(values) - part.objective(values[free]))
    assert np.ptp(differences) < 1e-9
