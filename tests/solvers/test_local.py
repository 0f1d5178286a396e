"""Local search, the sampler and row generation on networks with helper variables."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jointie
from jointie.bench.networks import one_label_per_word
from jointie.mln.grounding import ground
from jointie.mln.instance import Instance
from jointie.solvers import generation
from jointie.solvers.contract import hard_problem, random_problem, verify
from jointie.solvers.edits import clamped, folded, side_by_side
from jointie.solvers.local.moves import walker_at
from jointie.solvers.local.wiring import definitions, wire
from jointie.solvers.marginals import marginals
from jointie.solvers.marginals.estimate import estimate
from jointie.solvers.presolve import merge_duplicate_helpers
from jointie.solvers.problem import Constraints, Options, Problem, Status
from jointie.solvers.registry import get_solver
from jointie.solvers.solver import Solver, solution_of, unsettled
from tests.solvers.worlds import worlds

AUTO, WALKSAT = get_solver("auto"), get_solver("walksat")
NESTED = (
    "Edge(a, b) => (On(a) ^ !On(b)) v (!On(a) ^ On(b))",
    "Edge(a, b) => (On(a) <=> On(b))",
    "Edge(a, b) => (On(a) ^ !On(b)) v (!On(a) ^ On(b) ^ On(0))",
    "Edge(a, b), On(a) => COUNT(c: Edge(b, c), On(c)) = 1",
)
seeds = st.integers(0, 10**6)


def network(rules, nodes, seed, density=0.3, spread=1.0):
    random = np.random.default_rng(seed)
    edges = np.argwhere(np.tril(random.random((nodes, nodes)) < density, -1)).tolist()
    scores = list(enumerate(random.normal(0, spread, nodes).tolist()))
    program = jointie.Rules.parse("\n".join(["*Edge(n, n)", "On(n)", *rules])).program
    return ground(program, [Instance({"On": scores}, {"Edge": edges})])


def nested(seed, nodes=10):
    """Two soft rules that are no clauses, weak or strong, and sometimes a hard one."""
    random = np.random.default_rng(seed)
    weights = random.choice([0.05, 0.5, 1.5, 4], 2) * random.choice([1, 1, -1], 2)
    rules = [f"{weight} {rule}" for weight, rule in zip(weights, random.choice(NESTED, 2))]  # noqa: B905
    if seed % 3 == 0:
        rules.append("Edge(a, b) => !On(a) v !On(b) v (On(1) <=> On(2)).")
    return network(rules, nodes, seed)


@pytest.mark.parametrize("seed", range(6))
def test_every_helper_of_the_grounder_follows_its_atoms(seed):
    found = nested(seed)
    problem, values = found.problem, found.problem.scores > 0
    assert set(range(found.atom_count, len(values))) <= set(definitions(problem)[0].tolist())
    assert (walker_at(wire(problem), values).values == found.completed(values)).all()


@given(seeds)
def test_rows_that_are_nearly_a_definition_are_not_taken_for_one(seed):
    random = np.random.default_rng(seed)
    inputs, least = random.integers(0, 6, 3), int(random.integers(1, 4))
    rows = [[*inputs, *[7] * least], [*(inputs ^ 1), *[6] * (4 - least)]]
    limits, weights = [[least, 3 + least], [4 - least, 7 - least]], np.full(2, math.inf)
    row, change = random.integers(2), random.integers(4)
    if change == 1:
        rows[row][random.integers(len(rows[row]))] = random.integers(8)
    limits[row][random.integers(2)] -= change == 2
    weights[row] = 1 if change == 3 else math.inf
    constraints = Constraints.from_rows(4, [(rows[at], *limits[at]) for at in range(2)])
    problem = Problem(constraints, np.zeros(4), weights)
    values, holds, _ = worlds(problem)
    if len(definitions(problem)[0]):
        followed = [(walker_at(wire(problem), world).values == world).all() for world in values]
        assert change != 3 and followed == holds.all(axis=1).tolist()
    else:
        assert change


@given(seeds)
def test_folding_shifts_every_objective_alike(seed):
    problem = random_problem(seed, 6)
    before, after = worlds(problem)[2], worlds(folded(problem))[2]
    feasible = before > -math.inf
    assert (feasible == (after > -math.inf)).all()
    assert not feasible.any() or np.ptp(before[feasible] - after[feasible]) < 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_merging_duplicate_helpers_changes_no_objective(seed):
    rules = ["1 Edge(a, b), (On(a) v On(0)) => On(b) ^ (On(a) <=> On(1))", "Edge(a, 0) => !On(a)."]
    found = network(rules, 6, seed, density=0.8)
    problem = replace(found.problem, scores=found.problem.scores + 0.25)
    smaller, numbers = merge_duplicate_helpers(problem, problem.constraints.components.all)
    assert len(smaller.scores) < len(problem.scores)
    for atoms in itertools.product([False, True], repeat=6):
        values = walker_at(wire(smaller), np.resize(atoms, len(smaller.scores))).values > 0
        assert smaller.objective(values) == pytest.approx(problem.objective(values[numbers]))


def test_one_label_for_each_word_is_proven_on_a_large_network():
    rules, instance = one_label_per_word(700)
    problem = ground(rules.program, [instance]).problem
    assert len(problem.constraints.literals) > 100_000
    solution = AUTO.solve(problem)
    assert solution.status == Status.OPTIMAL
    assert solution.objective == pytest.approx(problem.objective(solution.values))
    assert solution.objective >= WALKSAT.solve(problem, Options(time_limit=0.3)).objective - 1e-6


def test_walksat_reaches_the_optimum_through_helpers():
    problem = side_by_side([nested(seed).problem for seed in range(12)])
    assert WALKSAT.solve(problem).objective == pytest.approx(AUTO.solve(problem).objective)


def test_walksat_comes_to_rest_where_many_rows_must_cost():
    random = np.random.default_rng(0)
    keys = [(key, 1, 1) for key in 2 * np.arange(120).reshape(30, 4)]
    pairs = [(pair, 1, 2) for pair in random.integers(0, 120, (150, 2)) * 2 + [0, 1]]
    weights = np.r_[np.full(30, math.inf), random.choice([-1, -0.5, 3], 150)]
    problem = Problem(Constraints.from_rows(120, keys + pairs), random.normal(0, 2, 120), weights)
    assert WALKSAT.solve(problem).objective > AUTO.solve(problem).objective - 1


@pytest.mark.parametrize("name", ["auto", "search", "walksat"])
def test_a_dense_network_gets_an_answer_that_no_flip_improves(name):
    found = network([f"1 {NESTED[0]}"], 100, 0, density=0.2, spread=0.1)
    solution = get_solver(name).solve(found.problem, Options(time_limit=0.7))
    assert solution.status == Status.FEASIBLE
    for atom in range(found.atom_count):
        other = solution.values.copy()
        other[atom] ^= True
        assert found.problem.objective(found.completed(other)) <= solution.objective + 1e-9


class Guesser(Solver):
    def solve(self, problem, options=None):
        return solution_of(problem, problem.scores > 0)


@pytest.mark.parametrize("solver", [AUTO, WALKSAT, get_solver("highs"), Guesser()], ids=type)
def test_improving_loses_nothing_of_the_start(solver):
    problem = side_by_side([random_problem(seed) for seed in range(30)])
    best = AUTO.solve(problem)
    for values in (best.values, ~best.values):
        start = solution_of(problem, values)
        found = solver.improve(problem, start, Options())
        assert (found.objectives >= start.objectives).all()
        verify(problem, found, exact=getattr(solver, "name", "") in ("auto", "highs"))


def test_row_generation_proves_what_the_whole_search_does(monkeypatch):
    monkeypatch.setattr(generation, "MOST_ROWS", 1)
    problems = [random_problem(seed) for seed in range(40)]
    problem = side_by_side(problems + [nested(seed, 7).problem for seed in range(9)])
    start, best = solution_of(problem, problem.scores > 0), AUTO.solve(problem)
    found = generation.generate(problem, start, unsettled(start), AUTO.solve, Options())
    assert (found.statuses == best.statuses).all()
    assert found.objectives == pytest.approx(best.objectives)


def test_row_generation_that_stops_early_has_a_valid_bound(monkeypatch):
    monkeypatch.setattr(generation, "MOST_ROWS", 0.5)
    problem = side_by_side([random_problem(seed) for seed in range(40)])
    start = solution_of(problem, problem.scores > 0)
    found = generation.generate(problem, start, unsettled(start), AUTO.solve, Options())
    verify(problem, found, exact=False)
    assert (found.statuses == Status.FEASIBLE).any()


def test_chains_move_under_a_weak_rule_that_is_no_clause():
    problem = network([f"0.01 {NESTED[0]}"], 60, 0, density=0.15, spread=0).problem
    found = marginals(problem, method="sample", samples=4000)
    assert found.true[:60] == pytest.approx(0.5, abs=0.04)
    assert 0.005 < found.errors[:60].mean() < 0.012


def test_the_stated_error_covers_the_real_one():
    ratios = []
    for seed in range(30):
        problem = nested(seed).problem
        exact, found = marginals(problem), marginals(problem, method="sample", samples=1600)
        ratios += (np.abs(found.true - exact.true) / (found.errors + 1e-12)).tolist()
        assert np.abs(found.true - exact.true).max() <= 4 * found.errors.max() + 1e-9
    assert np.mean(np.array(ratios) < 2) > 0.93
    assert np.mean(np.array(ratios) < 4) > 0.995


def test_chains_that_never_move_state_a_large_error():
    pairs = [([2 * a, 2 * b + 1], 1, 1) for a, b in itertools.combinations(range(12), 2)]
    peaked = Problem(Constraints.from_rows(12, pairs), np.full(12, 50.0), np.full(66, 50.0))
    assert marginals(peaked, method="sample", samples=1600).errors.min() > 0.05


def test_what_the_hard_rows_force_has_no_error():
    problem = clamped(hard_problem(12)[0], np.array([0]), np.array([True]))
    found = marginals(problem, method="sample", samples=160)
    assert (found.true[0], found.errors[0]) == (1, 0) and found.errors[1:].min() > 0


def test_sampling_with_no_time_admits_that_it_knows_nothing():
    problem = hard_problem(3000)[0]
    events, errors = estimate(problem, problem.scores > 0, 10**9, 0, time_limit=0)
    assert np.isfinite(events).all() and (errors == 0.5).all()
