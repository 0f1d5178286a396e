"""Rules that wait until an answer violates them, against a network that has every row."""

import numpy as np
import pytest

import jointie
from jointie.mln.engine import Engine
from jointie.scores import plain
from jointie.solvers.auto import Auto
from tests.mln.deferring import defer_every_rule

RELATIONS = jointie.Rules.parse("""
    relation = {In, Has, Near, A, B, C, D, E, F, G, H, I}
    Rel(entity, entity, relation)
    Rel(a, b, In) => Rel(b, a, Has).
    Rel(a, b, In), Rel(b, c, In), a != c => Rel(a, c, In).
    0.7 Rel(a, b, Near), Rel(b, c, In) => Rel(a, c, Near)
""")


def table(seed, mean=-5.0):
    scores = np.random.default_rng(seed).normal(mean, 2, size=(10, 10, 12))
    scores[..., :3] += 3
    return {"Rel": scores}


def network_of(rules, scores, **how):
    return Engine(rules.program).ground([plain(rules.program, jointie.Instance(scores))], **how)


@pytest.mark.parametrize("seed", range(3))
def test_a_whole_table_is_ground_from_its_true_atoms(seed):
    engine = Engine(RELATIONS.program)
    whole = network_of(RELATIONS, table(seed, -5.5), whole=True)
    grown, found = engine.solve(network_of(RELATIONS, table(seed, -5.5)))
    assert 0 < len(grown.rule) < len(whole.rule) / 10
    assert str(found.status) == "optimal"
    assert found.objective == pytest.approx(whole.problem.objective(found.values[:1200]))
    assert found.objective == pytest.approx(engine.solve(whole)[1].objective)


def test_a_table_with_many_true_atoms_is_ground_at_once():
    assert not network_of(RELATIONS, table(0, mean=0)).deferred


def test_facts_that_break_a_waiting_rule_are_its_conflict(monkeypatch):
    defer_every_rule(monkeypatch)
    given = table(0), {"Rel": [(0, 20, "In")]}
    answer = RELATIONS.best(*given)
    assert answer.status == "infeasible"
    assert answer.conflict == ["<rules>:4: Rel(a, b, In) => Rel(b, a, Has). with a = 0, b = 20"]
    assert ("Rel", 0, 20, "In") in RELATIONS.best(*given, least_violating=True)


def test_a_search_that_ends_without_a_proof_has_a_true_score_and_bound(monkeypatch):
    """A solver that gives up at once stands for a problem that is too large for its time."""

    class Hurried(Auto):
        def improve(self, problem, solution, options):
            return solution

    defer_every_rule(monkeypatch, round_size=40)
    rules = jointie.Rules.parse("P(m, m)\n0.6 P(a, b), P(b, c) => P(a, c)\n-0.2 P(a, b)")
    scores = {"P": np.random.default_rng(0).normal(0.5, size=(6, 6))}
    whole, lazy = network_of(rules, scores, whole=True), network_of(rules, scores)
    optimum = Engine(rules.program).solve(whole)[1].objective
    _, found = Engine(rules.program, Hurried(), time_limit=600).solve(lazy)
    assert found.objective == pytest.approx(whole.problem.objective(found.values))
    assert found.objective == pytest.approx(optimum)  # which local search has found
    assert str(found.status) == "feasible"
    assert optimum < found.bound < whole.problem.scores.clip(0).sum()
