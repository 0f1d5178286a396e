from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from jointie.solvers import k_best as ranking
from jointie.solvers.auto import Auto
from jointie.solvers.components import split
from jointie.solvers.contract import random_problem
from jointie.solvers.edits import side_by_side
from jointie.solvers.k_best import k_best
from jointie.solvers.problem import Constraints, Options, Problem, Status
from jointie.solvers.registry import get_solver
from tests.solvers.worlds import chain, grid, worlds

seeds = st.integers(0, 10**6)


@settings(max_examples=40)
@given(seeds, st.integers(1, 12), st.booleans(), st.sampled_from(["auto", "search"]))
def test_each_group_gets_its_best_worlds_in_order(seed, k, ties, solver):
    small = [random_problem(seed + at, 4, ties) for at in range(4)]
    members = [side_by_side(small[:3]), small[3]]
    batch = side_by_side(members)
    boundary = len(members[0].scores)
    groups = np.zeros(split(batch.constraints).number, np.int32)
    groups[split(batch.constraints).of_variable[boundary:]] = 1
    solutions, found = k_best(batch, k, get_solver(solver), groups=groups)

    for group, (member, own) in enumerate(
        zip(members, (slice(boundary), slice(boundary, None)), strict=True)
    ):
        expected = sorted((each for each in worlds(member)[2] if each > -np.inf), reverse=True)[:k]
        ranked = solutions[: found[group]]
        statuses = {solution.statuses[groups == group].max() for solution in ranked}
        if not expected:
            assert statuses == {Status.INFEASIBLE} and len(ranked) == 1
            continue
        assert statuses == {Status.OPTIMAL}
        assert [member.objective(each.values[own]) for each in ranked] == pytest.approx(expected)
        assert len({each.values[own].tobytes() for each in ranked}) == len(expected)


def test_many_independent_variables():
    scores = np.arange(1.0, 201)
    problem = Problem(Constraints.from_rows(200, []), scores, np.empty(0))
    solutions, _ = k_best(problem, 7, get_solver("auto"))
    assert [scores.sum() - each.objective for each in solutions] == [0, 1, 2, 3, 3, 4, 4]


class Unlisting(Auto):
    """It lists nothing at the first time of asking, as if the rows were too wide for a circuit."""

    was_asked = False

    def rank(self, problem, k, options):
        listed = super().rank(problem, k, options) if self.was_asked else {}
        self.was_asked = True
        return listed


@given(seeds, st.integers(2, 12))
def test_ranking_by_fewer_rows_gives_the_same_losses(seed, k):
    problem = random_problem(seed, 8)
    expected = np.sort(worlds(problem)[2])[::-1][:k]
    assume(expected[0] > -np.inf)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranking, "LARGE", 1)
        solutions, _ = k_best(problem, k, Unlisting())
    assert [each.objective for each in solutions] == pytest.approx(expected[expected > -np.inf])


def test_a_long_chain_and_a_wide_grid_take_no_solve_but_the_first(monkeypatch):
    auto, wide = get_solver("auto"), grid(30)
    problem = side_by_side([chain(60, 6)[0], replace(wide, scores=wide.scores + 2)])
    monkeypatch.setattr(ranking, "_Splitter", type("Unusable", (), {}))
    monkeypatch.setattr(ranking, "LARGE", 1)
    solutions, _ = k_best(problem, 6, auto)
    assert {each.status for each in solutions} == {Status.OPTIMAL}
    assert len({each.values.tobytes() for each in solutions}) == 6
    assert (np.diff([each.objective for each in solutions]) <= 0).all()


def test_a_solver_that_lists_nothing_finds_the_same_answers():
    listed, split_up = (k_best(grid(2), 5, get_solver(name)) for name in ("auto", "highs"))
    expected = [each.objective for each in listed.solutions]
    assert [each.objective for each in split_up.solutions] == pytest.approx(expected)


@pytest.mark.parametrize("solver", ["auto", "search"])
def test_a_ranking_cut_short_does_not_end_as_optimal(solver):
    problem = Problem(Constraints.from_rows(3, []), np.ones(3), np.empty(0))
    solutions, _ = k_best(problem, 5, get_solver(solver), Options(time_limit=0))
    assert len(solutions) < 5 and solutions[-1].status != Status.OPTIMAL
