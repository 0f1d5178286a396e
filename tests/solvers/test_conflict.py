import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from solvers.conflict import conflict, least_violating
from solvers.contract import random_problem
from solvers.problem import Constraints, Problem
from solvers.registry import get_solver
from tests.solvers.worlds import worlds


def mostly_hard(seed):
    problem = random_problem(seed, 8)
    hard = np.random.default_rng(seed).random(len(problem.weights)) < 0.8
    return replace(problem, weights=np.where(hard, math.inf, problem.weights))


def all_hard(variables, rows):
    constraints = Constraints.from_rows(variables, rows)
    return Problem(constraints, np.zeros(variables), np.full(len(rows), math.inf))


problems = st.integers(0, 10**6).map(mostly_hard)


@given(problems, st.integers(0, 3))
def test_a_conflict_cannot_hold_and_has_no_spare_row(problem, given_rows):
    holds, hard = worlds(problem)[1], problem.weights == math.inf
    background = hard & (np.arange(len(hard)) < given_rows)
    holds = holds[holds[:, background].all(axis=1)]
    if not len(holds):
        return
    found = conflict(problem, background)
    assert (len(found) == 0) == holds[:, hard].all(axis=1).any()
    if len(found):
        assert hard[found].all() and not background[found].any()
        assert not holds[:, found].all(axis=1).any()
        for row in found:
            assert holds[:, found[found != row]].all(axis=1).any()


def test_a_conflict_that_propagation_cannot_see():
    rows = [([2 * at, 2 * at + 2], 1, 2) for at in range(30)]
    corners = [([10 + a, 12 + b, 60 + c], 1, 3) for a, b, c in itertools.product((0, 1), repeat=3)]
    found = conflict(all_hard(31, corners + rows[8:28]))
    assert found.tolist() == list(range(8))


def test_a_long_chain_is_reported_whole():
    links = [([2 * at + 1, 2 * at + 2], 1, 2) for at in range(1500)]
    assert len(conflict(all_hard(1501, [([0], 1, 1), *links, ([3001], 1, 1)]))) == 1502


@settings(max_examples=50)
@given(problems)
def test_least_violating_breaks_fewest_and_then_scores_best(problem):
    hard = problem.weights == math.inf
    soft = replace(problem, weights=np.where(hard, 0, problem.weights))
    _, holds, objectives = worlds(soft)
    broken = (~holds[:, hard]).sum(axis=1)
    found = least_violating(problem, hard, get_solver("auto"))
    assert (~problem.constraints.holds(found.values))[hard].sum() == broken.min()
    assert found.objective == pytest.approx(objectives[broken == broken.min()].max(), abs=1e-6)
