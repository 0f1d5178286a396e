"""The search on problems that reach its rarer paths: cliques, deep trees and odd scales."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from jointie.solvers import search
from jointie.solvers.arrays import read_only
from jointie.solvers.auto import every
from jointie.solvers.contract import hard_problem, random_problem, verify
from jointie.solvers.edits import side_by_side
from jointie.solvers.methods import Method, TableSolver
from jointie.solvers.problem import Constraints, Options, Problem, Status
from jointie.solvers.registry import get_solver


class BranchAndBound(TableSolver):
    """With no enumeration before it, so that it meets problems that brute force can check."""

    methods = (Method(every, 1.0, best=search.search_to_the_end),)


SEARCH, AUTO, HIGHS = BranchAndBound(), get_solver("auto"), get_solver("highs")


def exclusions(seed, variables, hard=0.5):
    """Attractive literals that exclude one another in overlapping groups, some pairs twice."""
    random = np.random.default_rng(seed)
    negated = random.integers(0, 2, variables)
    rows = []
    for _ in range(variables // 2):
        group = random.choice(variables, random.integers(2, 7), replace=False)
        rows += [(pair, 1, 2) for pair in itertools.combinations(2 * group + 1 - negated[group], 2)]
    rows += [(row, 1, 3) for row in random.integers(0, 2 * variables, (variables // 2, 3))]
    weights = np.where(random.random(len(rows)) < hard, math.inf, random.integers(1, 4, len(rows)))
    scores = random.uniform(1, 4, variables) * (1 - 2 * negated)
    return Problem(Constraints.from_rows(variables, rows), scores, weights)


def pigeons(holes):
    """One pigeon too many, with each hole's limit written as pairs."""
    sits = 2 * np.arange((holes + 1) * holes).reshape(holes + 1, holes)
    rows = [(pigeon, 1, holes) for pigeon in sits]
    rows += [(pair, 1, 2) for hole in sits.T for pair in itertools.combinations(hole + 1, 2)]
    constraints = Constraints.from_rows(sits.size, rows)
    return Problem(constraints, np.ones(sits.size), np.full(len(rows), math.inf))


def test_many_small_problems():
    problem = side_by_side([random_problem(seed, 11, ties=seed % 2) for seed in range(1000, 1500)])
    verify(problem, SEARCH.solve(problem))


@pytest.mark.parametrize("hard", [0, 0.5, 1])
def test_exclusions(hard):
    problem = side_by_side([exclusions(seed, 11, hard) for seed in range(60)])
    verify(problem, SEARCH.solve(problem))


def test_larger_problems_against_highs():
    problems = [random_problem(seed, 30) for seed in range(8)]
    problem = side_by_side(problems + [exclusions(seed, 30, seed % 3 / 2) for seed in range(8)])
    ours, theirs = SEARCH.solve(problem), HIGHS.solve(problem)
    np.testing.assert_array_equal(ours.statuses, theirs.statuses)
    np.testing.assert_allclose(ours.objectives, theirs.objectives, atol=1e-6)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_scale_of_the_weights_changes_no_answer(scale):
    problem = side_by_side([random_problem(seed) for seed in range(100)])
    scaled = Problem(problem.constraints, scale * problem.scores, scale * problem.weights)
    found, expected = SEARCH.solve(scaled), SEARCH.solve(problem)
    np.testing.assert_array_equal(found.statuses, expected.statuses)
    np.testing.assert_allclose(found.objectives / scale, expected.objectives, atol=1e-9)


def test_huge_weights_do_not_hide_small_ones():
    problem = side_by_side([exclusions(seed, 11, 1) for seed in range(40)])
    nearly_hard = Problem(problem.constraints, problem.scores, np.minimum(problem.weights, 1e9))
    expected = SEARCH.solve(problem).objectives
    feasible = expected > -np.inf
    np.testing.assert_allclose(SEARCH.solve(nearly_hard).objectives[feasible], expected[feasible])


def test_cliques_settle_the_pigeonhole_problem():
    assert SEARCH.solve(pigeons(14), Options(time_limit=20)).status == Status.INFEASIBLE


def test_an_interrupted_search_has_a_valid_bound(monkeypatch):
    class Brief(TableSolver):
        methods = (Method(every, 1.0, best=search.search_briefly),)

    problem = side_by_side([exclusions(seed, 11) for seed in range(40)])
    for effort in (1.0, 10.0, 30.0, 60.0):
        monkeypatch.setattr(search, "BRIEF_EFFORT", effort)
        early = Brief().solve(problem)
        final = SEARCH.improve(problem, early, Options())
        verify(problem, final)
        assert (early.bounds >= final.objectives - 1e-9).all()
        assert effort > 1 or early.status != Status.OPTIMAL


@pytest.mark.parametrize(("name", "count"), [("search", 1600), ("auto", 1600), ("walksat", 400)])
def test_threads_change_nothing(name, count):
    problem = side_by_side([random_problem(at % 200, 12, ties=True) for at in range(count)])
    solver = get_solver(name)
    one, three = solver.solve(problem), solver.solve(problem, Options(threads=3))
    np.testing.assert_array_equal(one.values, three.values)


@pytest.mark.parametrize("name", ["search", "auto", "highs"])
def test_a_hard_component_leaves_time_for_the_others(name):
    easy = [exclusions(seed, 11, 0) for seed in range(3)]
    problem = side_by_side([hard_problem()[0], *easy])
    statuses = get_solver(name).solve(problem, Options(time_limit=1)).statuses
    assert statuses[0] == Status.FEASIBLE
    assert (statuses[1:] == Status.OPTIMAL).all()


def test_past_its_capacity_search_says_so_and_auto_hands_over(monkeypatch):
    monkeypatch.setattr(search, "CAPACITIES", (2, 4))
    problem = exclusions(0, 11)
    for options in (Options(), Options(time_limit=30)):
        refused = SEARCH.solve(problem, options)
        assert refused.status != Status.OPTIMAL
        assert "use `auto`" in refused.notes[0]
    solved = AUTO.improve(problem, refused, Options())
    verify(problem, solved)
    assert not solved.notes


def test_a_tiny_problem_takes_arrays_of_any_kind():
    for problem in map(random_problem, range(20)):
        rows, usual = problem.constraints, AUTO.solve(problem)
        wide = replace(rows, literals=rows.literals.astype(np.int64))
        strided, fixed = problem.scores.repeat(2)[::2], read_only(problem.scores, float)
        for other in ({"constraints": wide}, {"scores": strided}, {"scores": fixed}):
            found = AUTO.solve(replace(problem, **other))
            assert (found.status, found.objective) == (usual.status, usual.objective)
            assert (found.values == usual.values).all()
            assert (found.component == usual.component).all()


def test_a_component_gets_one_answer_alone_and_in_any_company():
    problems = [random_problem(seed, 20, ties=True) for seed in range(150)]
    alone = np.concatenate([AUTO.solve(problem).values for problem in problems])
    np.testing.assert_array_equal(AUTO.solve(side_by_side(problems)).values, alone)
