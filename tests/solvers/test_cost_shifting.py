import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jointie.solvers.contract import random_problem
from jointie.solvers.cost_shifting import shifted_bounds
from jointie.solvers.problem import Constraints, Problem
from tests.solvers.worlds import worlds


def bound_of(problem):
    return shifted_bounds(problem, np.zeros(len(problem.scores), np.int32), 1)[0]


@given(st.integers(0, 10**6))
def test_no_answer_passes_the_bound(seed):
    problem = random_problem(seed, 8)
    assert bound_of(problem) >= worlds(problem)[2].max() - 1e-9


def test_a_score_is_shared_between_the_rows_that_oppose_it():
    """The middle variable of a path excludes both ends, which are worth more together."""
    rows = Constraints.from_rows(3, [([0, 2], 0, 1), ([2, 4], 0, 1)])
    assert bound_of(Problem(rows, np.array([2.0, 3.0, 2.0]), np.full(2, np.inf))) == 4
