"""Structures as users meet them: their words, limits, files, training and larger inputs."""

import json
import math

import numpy as np
import pytest
from scipy.special import logsumexp

import jointie
from jointie.mln import learning
from jointie.mln.engine import Engine
from jointie.solvers.adapters.highs import Highs
from tests.mln.deferring import defer_every_rule
from tests.mln.test_structures import KINDS, case, world_of

SHE = {("Ada", "She"): 2.0, ("Bo", "She"): 1.5, ("Ada", "Bo"): -4.0, ("Her", "She"): 3.0}


def rules_of(kind, more=""):
    return jointie.Rules.parse(f"P(node, node)\n#{kind} P\n{more}")


def noise(kind, nodes, seed=0):
    scores = np.random.default_rng(seed).normal(size=(nodes, nodes))
    if kind == "tree":
        scores[0] = -np.inf
    return {"P": scores}


def test_clusters_take_either_order_both_or_neither():
    scores = {(2, 1): 1.0, (2, 3): 3.0, (3, 2): -1.0, (4, 5): 1.0, (5, 4): -2.0, (0, 0): 9.0}
    answer = rules_of("equivalence").best({"P": scores})
    assert answer.clusters("P") == answer.json()["clusters"]["P"] == [[0], [1, 2, 3], [4], [5]]
    assert answer.score == 2 and ("P", 1, 3) in answer and ("P", 0, 0) not in answer
    assert "P {1, 2, 3}" in str(answer)


@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_clusters_that_no_score_joins_stay_apart(solver):
    scores = {(a, a + 1): 1.0 for a in range(12) if a % 3 < 2}
    answer = rules_of("equivalence").best({"P": scores}, solver=solver)
    assert answer.clusters("P") == np.arange(12).reshape(4, 3).tolist()


def test_facts_join_what_they_connect():
    answer = rules_of("equivalence").best({"P": SHE}, {"P": [("Bo", "Cy"), ("Ada", "Cy")]})
    assert [set(each) for each in answer.clusters("P")] == [{"Ada", "Bo", "Cy", "She", "Her"}]
    assert answer.score == 2.5


def test_only_an_equivalence_has_clusters():
    answer = rules_of("acyclic").best({"P": SHE})
    with pytest.raises(jointie.InputError, match="#equivalence P"):
        answer.clusters("P")
    with pytest.raises(jointie.InputError, match="unknown open predicate 'Q'"):
        answer.clusters("Q")


@pytest.mark.parametrize("kind", KINDS)
def test_an_instance_with_nothing_to_decide(kind):
    instances = [{"P": []}, {"facts": {"P": [(1, 0)]}}]
    assert [(it.status, it.score) for it in rules_of(kind).best(instances)] == [("optimal", 0)] * 2
    assert [it.log_z for it in rules_of(kind).marginals(instances)] == [0, 0]


@pytest.mark.parametrize(
    ("kind", "facts", "cause"),
    [
        ("acyclic", [(1, 2), (2, 1)], "the facts have a cycle through 1, 2"),
        ("acyclic", [(1, 1)], "the facts have a cycle through 1"),
        ("tree", [(1, 2), (2, 1)], "the facts have a cycle through 1, 2"),
        ("tree", [(1, 0), (1, 2)], "the facts give 1 several parents"),
    ],
)
def test_facts_that_break_a_structure_are_its_conflict(kind, facts, cause):
    rules, given = rules_of(kind), (noise(kind, 4), {"P": facts})
    line = f"<rules>:2: #{kind} P: {cause}"
    assert rules.marginals(*given).conflict == rules.k_best(*given, k=2)[0].conflict == [line]
    for solver in ("auto", "highs"):
        answer = rules.best(*given, solver=solver)
        assert (answer.status, answer.conflict) == ("infeasible", [line])
        waived = rules.best(*given, solver=solver, least_violating=True)
        assert waived.status == "optimal" and set(facts) <= set(waived["P"])
        assert line in waived.warnings[0]


def test_a_pair_that_is_scored_in_both_orders_counts_once():
    rules = rules_of("equivalence")
    assert rules.best({"P": {(0, 1): 1.0, (1, 0): 3.0}}).score == 2
    found = rules.marginals({"P": np.full((2, 2), math.log(4))})
    assert found["P", 0, 1] == pytest.approx(0.8)


def test_conflicts_are_in_the_users_words():
    [line] = rules_of("tree").best({"P": np.ones((3, 3))}).conflict
    assert line.endswith(
        "#tree P: no root (a node with no candidate parent) can be reached from 0, 1, 2"
    )
    cycle = rules_of("acyclic", "P(A, B).\nP(B, A).").best({"P": {("A", "B"): 1, ("B", "A"): 1}})
    assert len(cycle.conflict) == 3 and any(
        "no cycle" in it and "->" in it for it in cycle.conflict
    )
    rules = rules_of("equivalence", "P(Ada, She).\nP(She, Bo).\n!P(Ada, Bo).")
    line = "<rules>:2: #equivalence P: P(Ada, She), P(She, Bo) => P(Ada, Bo)"
    assert line in rules.best({"P": SHE}).conflict
    waived = rules.best({"P": SHE}, least_violating=True)
    assert waived.clusters("P") == [["Ada", "She", "Her"], ["Bo"]] and waived.score == 5


def test_explanations_and_audits_name_the_structure():
    instance = jointie.Instance({"P": SHE}, gold={"P": [("Her", "Ada"), ("She", "Her")]})
    explanation = rules_of("equivalence").explain(instance, atom="P(Bo, She)")
    assert [change.gain for change in explanation.why.changes] == [1.5, -2]
    assert explanation.why.rules == ["<rules>:2: #equivalence P"]
    assert len(explanation.local) == 3 and explanation.gold == []
    cyclic = jointie.Instance(
        {"P": {(1, 0): 1, (1, 2): 0, (2, 1): 0}}, gold={"P": [(1, 2), (2, 1)]}
    )
    assert rules_of("tree").audit([cyclic]).rules == [("#tree P", 1, 0, 0, 1, 1)]


def test_two_structures_and_a_rule_between_them():
    rules = rules_of(
        "equivalence", "Before(node, node)\n#acyclic Before\nBefore(a, b) => !P(a, b)."
    )
    before = {(0, 1): 3.0, (1, 2): 2.0, (2, 0): 1.5}
    for solver in ("auto", "highs"):
        answer = rules.best({"P": {(1, 2): 1.0, (0, 1): 1.0}, "Before": before}, solver=solver)
        assert answer.score == 5.5 and answer.clusters("P") == [[0], [1, 2]]


def test_a_structure_beside_a_rule_that_is_too_large_to_ground(monkeypatch):
    defer_every_rule(monkeypatch)
    for kind in KINDS:
        rules, scores = rules_of(kind, "0.6 P(a, b), P(b, c) => a < c"), noise(kind, 4)
        engine = Engine(rules.program)
        lazy = engine.ground([jointie.scores.plain(rules.program, jointie.Instance(scores))])
        assert lazy.defers_rules
        assert engine.best(lazy)[0].score == pytest.approx(engine.best(engine.whole(lazy))[0].score)


@pytest.mark.parametrize("kind", KINDS)
def test_an_answer_without_a_proof_keeps_all_rules_and_has_a_true_bound(kind):
    for seed in range(16):
        rules, instance, worlds = case(kind, seed)
        answer = rules.best(instance, time_limit=0)
        if answer.score is not None:
            assert answer.score == pytest.approx(worlds[world_of(answer)])
            assert (answer.bound or answer.score) >= max(worlds.values()) - 1e-9


@pytest.mark.parametrize("kind", KINDS)
def test_no_time_still_gives_an_answer(kind):
    rules, scores = rules_of(kind), noise(kind, 12)
    quick, top = rules.best(scores, time_limit=0), rules.best(scores).score
    assert 0.7 * top <= quick.score <= top + 1e-9 <= (quick.bound or quick.score) + 2e-9


@pytest.mark.parametrize("kind", KINDS)
def test_a_named_solver_finds_the_answer_itself(kind):
    class Recording(Highs):
        def solve(self, problem, options):
            found.append(super().solve(problem, options))
            return found[-1]

    found, scores = [], noise(kind, 7)
    answer = rules_of(kind).best(scores, solver=Recording())
    assert answer.score == pytest.approx(found[-1].objective)
    assert answer.score == pytest.approx(rules_of(kind).best(scores).score)


@pytest.mark.parametrize("more", ["", "COUNT(a: P(a, 0)) = 1."])
def test_a_long_tree_is_summed_exactly(more):
    rules = jointie.Rules.parse(f"P(node, node!)\n#tree P\n{more}")
    scores = noise("tree", 41)["P"]
    weights = np.exp(scores[1:]) * (1 - np.eye(41)[1:])
    laplacian = np.diag(weights[:, bool(more) :].sum(1)) - weights[:, 1:]
    if more:  # Koo, Globerson, Carreras and Collins (2007)
        laplacian[:, 0] = weights[:, 0]
    found = rules.marginals({"P": scores}, max_size=20_000)
    assert found.log_z == pytest.approx(np.linalg.slogdet(laplacian)[1])
    assert sum(row[-1] for row in found.probabilities["P"]) == pytest.approx(40)


@pytest.mark.parametrize("kind", ["equivalence", "acyclic"])
def test_too_many_rows_are_refused_by_name(kind):
    with pytest.raises(jointie.InputError, match=f"`#{kind} P` on 40 nodes.*max_size"):
        rules_of(kind).marginals(noise(kind, 40), max_size=20_000)


def test_the_command_sums_a_tree_as_its_rows_do(cli, tmp_path):
    rules, evidence = tmp_path / "rules.mln", tmp_path / "evidence.db"
    rules.write_text("*Arc(w, w)\nHead(w, w)\n#tree Head\nHead(a, b) := Arc(a, b).\n")
    evidence.write_text("Arc(A, R)\nArc(B, R)\nArc(A, B)\nArc(B, A)\n")
    done = cli("mln", "-i", rules, "-e", evidence, "-q", "Head", "-marginal")
    chances = sorted(float(line.split()[0]) for line in done.out.splitlines())
    assert chances == pytest.approx([1 / 3, 1 / 3, 2 / 3, 2 / 3], abs=1e-3)


def test_evidence_files_and_instances_on_the_command_line(cli, tmp_path):
    rules, evidence, out = (tmp_path / name for name in ("rules.mln", "evidence.db", "out"))
    rules.write_text("*Near(m, m)\nSame(m, m)\n#equivalence Same\n2 Near(a, b) => Same(a, b)\n")
    evidence.write_text("Near(A, B)\nNear(B, C)\nSame(C, D)\n!Same(D, B)\n")
    assert cli("mln", "-i", rules, "-e", evidence, "-q", "Same", "-r", out).code == 0
    assert sorted(out.read_text().splitlines())[:2] == ['Same("A", "B")', 'Same("B", "A")']
    assert '"B", "C"' not in out.read_text()
    evidence.write_text(
        json.dumps({"id": "d", "scores": {"Same": [["a", "b", 1], ["b", "c", -1]]}})
    )
    assert json.loads(cli("decode", rules, evidence).out)["clusters"] == {
        "Same": [["a", "b"], ["c"]]
    }


@pytest.mark.parametrize(
    ("kind", "method"), [("tree", "likelihood"), *((kind, "margin") for kind in KINDS)]
)
def test_learning_gives_what_it_would_with_every_row(kind, method, monkeypatch):
    rules = rules_of(kind, "Q(node)\n0 P(a, b) => a < b\n0 Q(a) => a < 1")
    data = []
    for seed in range(4):
        scores = noise(kind, 4, seed) | {"Q": np.array([0.5, -0.2])}
        gold = rules.best({"P": 2 * scores["P"] + noise(kind, 4, seed + 9)["P"]})["P"]
        gold = gold if seed else [(1, 2), (2, 1)]  # one that must be mended
        data.append(jointie.Instance(scores, gold={"P": gold, "Q": [(seed % 2,)]}))
    lazy, ground = rules.learn(data, method=method), learning.ground
    monkeypatch.setattr(learning, "ground", lambda *a, **k: ground(*a, **k | {"lazy": False}))
    whole = rules.learn(data, method=method)
    assert lazy.training.inconsistent == whole.training.inconsistent == (kind != "equivalence")
    ours, theirs = (
        [*it.program.scales.values(), *(rule.weight for rule in it.program.rules)]
        for it in (lazy, whole)
    )
    assert ours == pytest.approx(theirs, abs=0.03 if method == "margin" else 1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_losses(kind):
    torch = pytest.importorskip("torch")
    for seed in range(6):
        rules, instance, worlds = case(kind, seed)
        if not worlds:
            continue
        gold = min(worlds, key=worlds.get)
        values = torch.tensor([row[2] for row in instance.scores["P"]], requires_grad=True)
        rows = [(*row[:2], value) for row, value in zip(instance.scores["P"], values, strict=True)]
        labels = {name: [row for own, row in gold if own == name] for name in "PQ"}
        given = jointie.Instance({**instance.scores, "P": rows}, instance.facts, labels)
        hinge = max(score + len(world ^ gold) for world, score in worlds.items()) - worlds[gold]
        assert jointie.hinge_loss(rules, given).item() == pytest.approx(hinge, abs=1e-4)
        loss, log_z = jointie.likelihood_loss(rules, given), logsumexp(list(worlds.values()))
        assert loss.item() == pytest.approx(log_z - worlds[gold], abs=1e-4)
        loss.sum().backward()
        for (*pair, _), slope in zip(rows, values.grad.tolist(), strict=True):
            atom = ("P", tuple(map(str, pair)))
            chance = sum(math.exp(s - log_z) for world, s in worlds.items() if atom in world)
            is_shared = kind == "equivalence" and pair[::-1] in [[*row[:2]] for row in rows]
            share = 0.5 if is_shared else 1
            assert slope == pytest.approx(share * (chance - (atom in gold)), abs=1e-4)
