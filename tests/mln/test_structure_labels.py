"""Labels that are folded into a structure's arcs, against a network that has every row."""

import numpy as np
import pytest

import jointie
from jointie.mln.engine import Engine

DECLARED = """
label = {A, B}
P(node, node)
Label(node, node, label?)
Role(node, label!)
"""
LABELS = {
    "of an arc": "P(a, b) <=> EXIST l Label(a, b, l).",
    "optional": "Label(a, b, l) => P(a, b).\n-0.4 Label(a, b, A) ^ P(a, b)",
    "of a child": "P(a, 0) <=> Role(a, A).\n0.8 P(a, b), b < a => Role(a, B)",
    "that needs an arc": "Role(a, A) => P(a, 0) v P(a, 1).\nRole(2, A).\nLabel(3, 2, B).\n"
    "Label(a, b, l) => P(a, b).",
    "with one root": "P(a, b) <=> EXIST l Label(a, b, l).\nCOUNT(a: P(a, 0)) = 1.",
    "that are tied": "P(a, b) <=> EXIST l Label(a, b, l).\nCOUNT(a: Label(a, b, A)) <= 1.",
}


def sentence(words, seed, labels=2):
    random = np.random.default_rng(seed)
    arcs, named = random.normal(size=(words, words)), random.normal(size=(words, words, labels))
    arcs[0] = named[0] = -np.inf
    return {"P": arcs, "Label": named}


@pytest.mark.parametrize("kind", ["tree", "acyclic", "equivalence"])
@pytest.mark.parametrize("labels", LABELS)
def test_every_question_has_the_answer_of_all_the_rows(labels, kind):
    rules = jointie.Rules.parse(f"{DECLARED}#{kind} P\n{LABELS[labels]}")
    engine = Engine(rules.program)
    for seed in range(4):
        scores = sentence(4, seed) | {"Role": np.random.default_rng(seed).normal(size=(4, 2))}
        scores["Role"][0] = -np.inf
        whole = engine.ground(
            [jointie.scores.plain(rules.program, jointie.Instance(scores))], whole=True
        )
        [ranked], [summed] = engine.k_best(whole, 12), engine.marginals(whole)
        expected = [answer.score for answer in ranked]
        assert rules.best(scores).score == pytest.approx(expected[0])
        answers = rules.k_best(scores, k=12)
        assert [answer.score for answer in answers] == pytest.approx(expected)
        assert len({str(answer.true) for answer in answers}) == len(ranked)
        found = rules.marginals(scores)
        assert found.log_z == pytest.approx(summed.log_z)
        for name, rows in summed.probabilities.items():
            chances = [found[name, *row[:-1]] for row in rows]
            assert chances == pytest.approx([row[-1] for row in rows], abs=1e-9)


def test_a_long_labelled_tree_is_a_tree_over_each_arcs_labels():
    plain = jointie.Rules.parse("P(node, node)\n#tree P")
    rules = jointie.Rules.parse(f"{plain}\nLabel(node, node, label?)\n{LABELS['of an arc']}")
    scores = sentence(40, seed=0, labels=5)
    best = plain.best({"P": scores["P"] + scores["Label"].max(2)})
    assert rules.best(scores).score == pytest.approx(best.score)
    assert [it.status for it in rules.k_best(scores, k=3)] == ["optimal"] * 3
    summed = plain.marginals({"P": scores["P"] + np.logaddexp.reduce(scores["Label"], 2)})
    found = rules.marginals(scores)
    assert (found.method, found.log_z) == ("exact", pytest.approx(summed.log_z))
