import itertools
import math
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jointie import Instance, Rules
from jointie.mln.grounding import ground
from jointie.solvers.contract import hard_problem, random_problem
from jointie.solvers.edits import side_by_side
from jointie.solvers.marginals import TooHard, marginals, particles
from jointie.solvers.marginals.automata import automata_of
from tests.solvers.worlds import enumerated, grid, problem_of, with_long_rows

seeds = st.integers(0, 10**6)


problems = st.one_of(seeds.map(lambda seed: random_problem(seed, 11)), seeds.map(with_long_rows))


@given(problems, st.sampled_from([1, 1, 1000]))
def test_exact_marginals_match_enumeration(problem, scale):
    problem = replace(problem, scores=scale * problem.scores, weights=scale * problem.weights)
    log_z, true, holds = enumerated(problem)
    found = marginals(problem, method="exact")
    assert found.log_z.sum() == pytest.approx(log_z)
    if true is None:
        assert np.isnan(found.holds).any()
    else:
        assert found.true == pytest.approx(true, abs=1e-9)
        assert found.holds == pytest.approx(holds, abs=1e-9)


def test_wide_grids_and_long_rows_are_exact():
    assert marginals(grid(12), method="exact").exact.all()
    every = list(range(0, 1200, 2))
    found = marginals(problem_of(np.zeros(600), [(every, 1, 3)]), method="exact")
    assert found.log_z == pytest.approx([math.log(sum(math.comb(600, n) for n in (1, 2, 3)))])


def test_what_is_too_hard_is_sampled_or_refused():
    problem = hard_problem(60)[0]
    found = marginals(problem, samples=320)
    assert not found.exact.any() and np.isnan(found.log_z).all() and found.errors.max() > 0
    with pytest.raises(TooHard, match="60 variables"):
        marginals(problem, method="exact")


@pytest.mark.parametrize("seed", range(40))
def test_samples_match_enumeration(seed):
    problem = (with_long_rows if seed % 4 == 0 else random_problem)(seed)
    log_z, true, holds = enumerated(problem)
    found = marginals(problem, method="sample", seed=seed)
    if true is None:
        assert log_z in found.log_z
    else:
        assert found.true == pytest.approx(true, abs=0.02)
        assert found.holds == pytest.approx(holds, abs=0.02)


def permutations(size):
    cells = 2 * np.arange(size * size).reshape(size, size)
    return [(line.tolist(), 1, 1) for line in (*cells, *cells.T)]


CHAIN = [([2 * at, 2 * at + 3], 1, 1) for at in range(39)]
PARITY = [
    ([2 * (at + bit) + sign for bit, sign in enumerate(signs)], 1, 3)
    for at in range(0, 12, 2)
    for signs in itertools.product((0, 1), repeat=3)
    if sum(signs) % 2
]


@pytest.mark.parametrize(
    "variables, rows, weight",
    [
        (40, CHAIN, math.inf),
        (40, CHAIN, 30.0),
        (25, permutations(5), math.inf),
        (13, PARITY, math.inf),
        (30, [(list(range(0, 60, 2)), 1, 1)], math.inf),
    ],
    ids=["equivalences", "strong equivalences", "permutations", "parity", "one of thirty"],
)
def test_the_sampler_moves_where_single_flips_cannot(variables, rows, weight):
    problem = problem_of(np.random.default_rng(1).normal(0, 0.3, variables), rows, weight)
    found = marginals(problem, method="sample")
    assert found.true == pytest.approx(marginals(problem, method="exact").true, abs=0.025)


def test_standard_errors_are_the_size_of_the_real_errors():
    problem = grid(5)
    exact = marginals(problem).true
    runs = [marginals(problem, method="sample", samples=1600, seed=seed) for seed in range(8)]
    ratios = np.concatenate([(run.true - exact) / run.errors for run in runs])
    assert 0.8 < ratios.std() < 1.35


def test_samples_depend_on_the_seed_and_not_on_the_batch():
    def last(problem, seed):
        return marginals(problem, method="sample", samples=160, seed=seed).true[-16:].tolist()

    assert last(side_by_side([grid(3), grid(4)]), 1) == last(grid(4), 1) != last(grid(4), 2)


@given(problems)
def test_with_room_for_every_particle_filtering_is_an_exact_sum(problem):
    true = enumerated(problem)[1]
    with mock.patch.object(particles, "NARROWEST", 2**12):
        found = particles.filter_particles(problem, 1e-9, 0)
    if true is None or automata_of(problem, 0.0) is None:
        assert found is None
    else:
        assert found[0] == pytest.approx(true, abs=1e-9)


def test_a_tolerance_gives_estimates_whose_errors_cover_the_real_ones(monkeypatch):
    monkeypatch.setattr(particles, "NARROWEST", 32)
    problem = side_by_side([hard_problem(size)[0] for size in range(18, 26)])
    exact, found = marginals(problem, method="exact"), marginals(problem, tolerance=0.02)
    estimated = ~found.exact[found.component]
    assert estimated.sum() > 100 and 0.001 < found.errors.max() <= 0.02
    missed = np.abs(found.true - exact.true)
    assert missed.max() < 0.05 and np.mean((missed < 3 * found.errors)[estimated]) > 0.9


@pytest.mark.parametrize("time_limit", [None, 0])
def test_a_few_atoms_are_exact_however_many_helpers_they_have(time_limit):
    rules = Rules.parse(
        "*U(s, num)\nP(s)\nQ(s)\nCOUNT(x: P(x)) != SUM(m: Q(t), U(t, m)) - 18970373."
    )
    terms, scores = [9606335, *[9364042] * 3, 2630162], np.random.default_rng(0).normal(size=10)
    rows = {"P": list(enumerate(scores[:5])), "Q": list(enumerate(scores[5:]))}
    instance = Instance(rows, {"U": list(enumerate(terms))})
    network = ground(rules.program, [instance])
    found = marginals(network.problem, time_limit=time_limit, atoms=network.atom_count)
    worlds = np.array(list(itertools.product([0, 1], repeat=10)))
    weights = np.exp(worlds @ scores) * (worlds[:, :5].sum(1) != worlds[:, 5:] @ terms - 18970373)
    assert found.exact.all()
    assert found.true[:10] == pytest.approx(weights @ worlds / weights.sum())


def test_chains_that_cannot_move_claim_to_know_nothing():
    all_but_one_world = [([0, 2], 1, 2), ([0, 3], 1, 2), ([1, 2], 1, 2)]
    found = marginals(problem_of([0, 0], all_but_one_world), method="sample")
    assert found.errors.tolist() == [0.5, 0.5]
