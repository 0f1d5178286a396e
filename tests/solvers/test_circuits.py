import itertools
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from jointie.solvers import circuits
from jointie.solvers.circuits import LIGHT, Effort, compilation, compile_circuit, elimination
from jointie.solvers.circuits.settle import settle
from jointie.solvers.components import split
from jointie.solvers.contract import random_problem
from jointie.solvers.edits import side_by_side
from jointie.solvers.events import potentials
from jointie.solvers.problem import Constraints, Options, Problem, Status
from jointie.solvers.solver import solution_of
from tests.solvers.worlds import chain, enumerated, grid, problem_of, with_long_rows, worlds

seeds = st.integers(0, 10**6)


def with_keys(seed):
    """Three keys, and rows of every kind over their labels and two plain variables."""
    random = np.random.default_rng(seed)
    rows = [([2 * (3 * key + at) for at in range(3)], random.integers(2), 1) for key in range(3)]
    for _ in range(random.integers(1, 8)):
        length = random.choice([2, 2, 3, 9])
        literals = 2 * random.integers(0, 11, length) + (random.random(length) < 0.3)
        bounds = [(length, length), (1, length), sorted(random.integers(0, length + 1, 2))]
        rows.append((literals.tolist(), *bounds[random.integers(3)]))
    weights = np.where(random.random(len(rows)) < 0.2, math.inf, random.normal(0, 2, len(rows)))
    weights[:3] = math.inf
    return Problem(Constraints.from_rows(11, rows), random.normal(0, 2, 11), weights)


problems = st.one_of(
    seeds.map(lambda seed: random_problem(seed, 10)),
    seeds.map(with_long_rows),
    seeds.map(with_keys),
)
compilers = st.sampled_from(["decisions", "elimination", "descent"])


def descend_instead(buckets, choices, component, limits, cells, free, *rest):
    lasts = choices[buckets.parent[choices] < 0]
    return elimination.descend(buckets, lasts, component, limits // 50, cells, *rest)


def compiled(problem, compiler, sources=None):
    """By that compiler alone, but for rows without literals, which only the search takes."""

    def only(job, wanted, effort):
        if compiler != "decisions":
            products = np.full(len(wanted), 1e6)
            circuits.eliminate(job, wanted, products)
            wanted = wanted[np.diff(job.parts.variable_starts) == 0]
        circuits.decide(job, wanted, 10**5)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(circuits, "_try_in_turn", only)
        if compiler == "descent":
            patch.setattr(elimination, "sweep", descend_instead)
        circuit = compile_circuit(problem, sources)
    assert circuit.covered.all()
    return circuit


def table(problem, row, sources=None):
    """The value of each world that the hard rows and the infinities allow, and its counts."""
    values, holds, _ = worlds(problem)
    events = np.hstack((values, ~holds))[holds[:, problem.weights == math.inf].all(axis=1)]
    sources = np.arange(len(row)) if sources is None else sources
    counts = events @ (sources[:, None] == np.arange(len(row))).astype(float)
    possible = (counts[:, row == math.inf] > 0).all(1) & (counts[:, row == -math.inf] == 0).all(1)
    return counts[possible] @ np.where(np.isfinite(row), row, 0), counts[possible]


def batch_for(problem, seed, lanes, scale, shared):
    """Potentials with masked and held variables; the soft rows may share two columns."""
    random, variables = np.random.default_rng(seed), len(problem.scores)
    rows = len(problem.weights)
    own = random.integers(-1, 2, rows) if shared else np.arange(rows)
    sources = np.append(np.arange(variables), np.where(own < 0, -1, variables + own))
    batch = scale * random.normal(0, 2, (lanes, sources.max(initial=-1) + 1))
    marks = random.random((lanes, variables)) * (1 + np.arange(lanes)[:, None] % 2 * 1e9)
    batch[:, :variables][marks < 0.2] = math.inf
    batch[:, :variables][marks < 0.1] = -math.inf
    return sources, batch


@settings(max_examples=150)
@given(problems, compilers, seeds, st.sampled_from([1, 3, 18]), st.sampled_from([1, 1, 1e5]))
def test_sums_and_maxima_match_enumeration(problem, compiler, seed, lanes, scale):
    sources, batch = batch_for(problem, seed, lanes, scale, shared=seed % 2)
    circuit = compiled(problem, compiler, sources)
    direction = np.random.default_rng(seed).normal(size=batch.shape)
    (log_z, expected), (tops, best) = circuit.sums(batch), circuit.best(batch)
    changes = circuit.covariances(batch, direction)
    assert np.array_equal(circuit.log_z(batch), log_z)
    assert np.isfinite([expected, best, changes]).all()
    for lane in {0, lanes // 2, lanes - 1}:
        values, counts = table(problem, batch[lane], sources)
        if not len(values):
            assert log_z[lane].sum() == tops[lane].sum() == -math.inf
            continue
        shares = np.exp(values - logsumexp(values))
        mean = shares @ counts
        assert log_z[lane].sum() == pytest.approx(logsumexp(values), abs=1e-9 * scale)
        assert expected[lane] == pytest.approx(mean, abs=1e-8)
        covariances = (shares * ((counts - mean) @ direction[lane])) @ (counts - mean)
        assert changes[lane] == pytest.approx(covariances, abs=1e-7)
        assert tops[lane].sum() == pytest.approx(values.max(), abs=1e-9 * scale)
        assert best[lane].tolist() in counts[values >= values.max() - 1e-9 * scale].tolist()


@given(seeds.map(with_keys), compilers, seeds)
def test_ranked_worlds_are_all_the_worlds_in_order(problem, compiler, seed):
    every = list(range(0, 22, 2))  # a row that joins everything, and costs nothing
    rows = problem.constraints
    listed = np.split(rows.literals, rows.starts[1:-1])
    joined = Constraints.from_rows(
        11, [*zip(listed, rows.low, rows.high, strict=True), (every, 0, 11)]
    )
    problem = Problem(joined, problem.scores, np.append(problem.weights, 0))
    _, (row,) = batch_for(problem, seed, 1, 1, shared=False)
    row = row.round(seed % 2 * 9)  # whole numbers tie
    values, counts = table(problem, row)
    right = {
        tuple(np.flatnonzero(own[:11])): value for own, value in zip(counts, values, strict=True)
    }
    found = list(compiled(problem, compiler).ranked(row).worlds(0, 40))
    assert [loss for loss, _ in found] == pytest.approx(
        sorted(values.max(initial=-1e9) - values)[:40], abs=1e-9
    )
    for loss, columns in found:
        assert right.pop(tuple(sorted(columns[columns < 11]))) == pytest.approx(values.max() - loss)


def test_the_compilers_agree_past_enumeration():
    problem = grid(5)
    first, second = (compiled(problem, name) for name in ("decisions", "elimination"))
    for one, other in zip(
        *(it.sums(potentials(problem)[None]) for it in (first, second)), strict=True
    ):
        assert one == pytest.approx(other)


def test_a_chain_has_one_product_for_each_pair_of_labels_and_shares_its_parameters():
    tokens, labels = 30, 9
    problem, emit, move = chain(tokens, labels)
    pairs = np.tile(np.arange(labels**2), tokens - 1)
    sources = np.concatenate((np.arange(emit.size), [-1] * tokens, emit.size + pairs))
    circuit = pickle.loads(pickle.dumps(compile_circuit(problem, sources, effort=LIGHT)))
    assert circuit.size <= tokens * (labels**2 + labels)
    ahead = emit[0]
    for row in emit[1:]:
        ahead = logsumexp(ahead[:, None] + move, axis=0) + row
    (log_z,) = circuit.log_z(np.append(emit, -move)[None])
    assert log_z + (tokens - 1) * move.sum() == pytest.approx(logsumexp(ahead))


@pytest.mark.parametrize("further", [[], [([0, 2, 4], 0, 2)]], ids=["alone", "with another row"])
def test_intervals_are_narrow_though_many_overlap(further):
    spans = [(start, start + length) for start in range(150) for length in range(1, 8)]
    rows = [
        ([2 * one + 1, 2 * other + 1], 1, 2)
        for one in range(len(spans))
        for other in range(one + 1, min(one + 50, len(spans)))
        if spans[other][0] < spans[one][1]
    ]
    rows += further
    scores = np.random.default_rng(0).normal(size=len(spans))
    problem = Problem(Constraints.from_rows(len(spans), rows), scores, np.full(len(rows), math.inf))
    behind = np.zeros(160)  # the best from each token on
    for (start, end), score in reversed(list(zip(spans, scores, strict=True))):
        behind[start] = max(behind[start], behind[start + 1], score + behind[end])
    found = settle(problem, solution_of(problem, scores > 0), Options())
    assert found.status == Status.OPTIMAL and found.objective == pytest.approx(behind[0])


def test_settling_leaves_a_wide_component_open_and_proves_the_others():
    clash = Problem(
        Constraints.from_rows(1, [([0], 1, 1), ([1], 1, 1)]), np.ones(1), np.full(2, math.inf)
    )
    problem = side_by_side([grid(3), grid(25), clash])
    found = settle(problem, solution_of(problem, problem.scores > 0), Options())
    assert found.statuses.tolist() == [Status.OPTIMAL, Status.FEASIBLE, Status.INFEASIBLE]
    assert found.objectives[0] == pytest.approx(worlds(grid(3))[2].max())


@pytest.mark.parametrize("effort", [LIGHT, Effort(2_000, 20_000)])
def test_a_component_given_up_leaves_the_others_right(effort):
    small = with_keys(3)
    batch = side_by_side([small, grid(20), small])
    circuit = compile_circuit(batch, effort=effort)
    (logs,), (events,) = circuit.sums(potentials(batch)[None])
    alone = compile_circuit(small).sums(potentials(small)[None])[1][0, :11]
    assert np.flatnonzero(~circuit.covered) == [split(batch.constraints).of_variable[11]]
    assert events[411:422] == pytest.approx(alone) and logs[~circuit.covered] == 0


def test_blocks_of_lanes_give_the_very_numbers_of_one_lane(monkeypatch):
    problem = grid(3)
    circuit = compile_circuit(problem)
    _, batch = batch_for(problem, 0, 19, 1, shared=False)

    def readings():
        slopes = circuit.covariances(batch, np.isfinite(batch) * 1.0)
        return *circuit.sums(batch), *circuit.best(batch), slopes

    in_blocks = readings()
    monkeypatch.setattr(circuits.circuit, "MOST_CELLS", 0)
    np.testing.assert_equal(readings(), in_blocks)


def test_a_component_too_large_for_the_time_is_not_begun(monkeypatch):
    problem = side_by_side([chain(200, 4)[0], chain(3, 2)[0]])
    monkeypatch.setattr(compilation, "SPEED", 20)
    assert compile_circuit(problem, time_limit=60).covered.tolist() == [False, True]


def with_high_counts(seed):
    """Two rows that count far, over repeated literals, a key, and some pairs that are tied."""
    random = np.random.default_rng(seed)
    rows = [([0, 2, 4], random.integers(2), 1)]
    for _ in range(2):
        literals = 2 * np.arange(11) + (random.random(11) < 0.2)
        literals = literals.repeat(random.integers(1, 8, 11))
        low = random.integers(len(literals) // 2)
        rows.append((literals.tolist(), low * random.integers(2), low + random.integers(10, 20)))
    rows += [(random.integers(0, 22, 2).tolist(), 1, 2) for _ in range(3)]
    weights = np.where(random.random(len(rows)) < 0.6, math.inf, random.normal(0, 2, len(rows)))
    weights[0] = math.inf
    return Problem(Constraints.from_rows(11, rows), random.normal(0, 2, 11), weights)


@given(seeds.map(with_high_counts))
def test_high_counts_match_enumeration(problem):
    circuit = compile_circuit(problem, effort=Effort(0, 10**7))
    (log_z,), (expected,) = circuit.sums(potentials(problem)[None])
    values, counts = table(problem, np.nan_to_num(potentials(problem), neginf=0))
    assert circuit.covered.all()
    assert log_z.sum() == pytest.approx(logsumexp(values))
    if len(values):
        assert expected == pytest.approx(np.exp(values - logsumexp(values)) @ counts, abs=1e-9)


def test_a_count_has_two_products_for_each_cell_of_its_dynamic_program():
    atoms, most = 600, 120
    problem = problem_of(np.zeros(atoms), [(list(range(0, 2 * atoms, 2)), 0, most)])
    circuit = compile_circuit(problem)
    (log_z,) = circuit.log_z(potentials(problem)[None])
    assert log_z == pytest.approx([math.log(sum(math.comb(atoms, n) for n in range(most + 1)))])
    assert circuit.size <= 2 * atoms * (most + 1)


def with_spans(seed):
    """Rows by token or by pair, of which some need a span. A few problems are out of order."""
    random = np.random.default_rng(seed)
    spans = sorted(np.sort(random.integers(0, 6, (10, 2))).tolist())
    spans = random.permutation(spans).tolist() if seed % 5 == 0 else spans
    rows = []
    for token in range(6):
        own = [2 * at for at, (first, last) in enumerate(spans) if first <= token <= last]
        if random.random() < 0.5:
            rows.append((own + own[: seed % 11 // 10], int(random.random() < 0.4), 1))
        else:
            rows += [([a + 1, b + 1], 1, 2) for a, b in itertools.combinations(own, 2)]
    return problem_of(random.normal(size=10), rows)


@settings(max_examples=150)
@given(seeds.map(with_spans))
def test_spans_match_enumeration(problem):
    circuit = compile_circuit(problem, effort=Effort(0, 10**6))
    (log_z,), (expected,) = circuit.sums(potentials(problem)[None])
    right, true, _ = enumerated(problem)
    if circuit.covered.all():  # a row without literals needs the search
        assert log_z.sum() == pytest.approx(right)
        assert true is None or expected[:10] == pytest.approx(true)


@pytest.mark.parametrize("needed, worlds_of_40", [(1, 2**39), (0, 37889062373143906)])
def test_all_the_spans_of_a_sentence_take_two_products_each(needed, worlds_of_40):
    first, last = np.triu_indices(40)
    rows = [
        ((2 * np.flatnonzero((first <= at) & (at <= last))).tolist(), needed, 1) for at in range(40)
    ]
    problem = problem_of(np.zeros(len(first)), rows)
    circuit = compile_circuit(problem, effort=LIGHT)
    assert circuit.size <= 2 * len(first)
    assert circuit.log_z(potentials(problem)[None]).sum() == pytest.approx(math.log(worlds_of_40))
