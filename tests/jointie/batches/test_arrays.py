"""Batches of NumPy arrays."""

import subprocess
import sys

import numpy as np
import pytest

from jointie import Batch, JointieWarning, Rules
from jointie.mln.engine import Engine
from jointie.mln.grounding import bindings

RULES = Rules.parse("Tag(token, tag?)\ntag = {B, I}\nTag(i, I) => Tag(i - 1, B) v Tag(i - 1, I).")
LOGITS = np.array([[[1.0, 2.0], [-1.0, -2.5]], [[-0.5, 0.25], [9.0, 9.0]]])
BATCH = Batch({"Tag": LOGITS}, mask={"token": np.array([[1, 1], [1, 0]])})


def test_the_k_best_have_an_axis_for_the_rank():
    found = RULES.k_best(BATCH, k=3)
    assert found["Tag"][1].tolist() == [[-1, -100], [0, -100], [-100, -100]]
    assert found["Tag"][0, 0].tolist() == [0, -1]
    assert found.score.tolist() == [[1, 0, 0], [0, -0.5, -np.inf]]


def test_each_instance_is_explained_as_if_alone():
    first, second = RULES.explain(BATCH)
    assert str(first) == "0: " + str(RULES.explain({"Tag": LOGITS[0]}))
    assert str(second) == "1: " + str(RULES.explain({"Tag": LOGITS[1, :1]}))


def test_facts_beside_a_batch_may_be_arrays_or_rows():
    rules = Rules.parse("Keep(item)\n*Banned(item)\nBanned(a) => !Keep(a).")
    batch = Batch({"Keep": np.ones((2, 2))})
    assert rules.best(batch, {"Banned": np.eye(2, dtype=bool)})["Keep"].tolist() == [[0, 1], [1, 0]]
    assert rules.best(batch, {"Banned": [(0,)]})["Keep"].tolist() == [[0, 1], [0, 1]]


def test_arrays_need_no_torch():
    code = """if True:
        import sys
        import jointie, numpy as np
        rules = jointie.Rules.parse("Tag(token, tag!)")
        batch = jointie.Batch({"Tag": np.zeros((1, 1, 2))}, gold={"Tag": np.zeros((1, 1), int)})
        rules.best(batch), rules.marginals(batch), rules.k_best(batch, k=2), rules.explain(batch)
        print(*jointie.likelihood_loss(rules, batch), *jointie.hinge_loss(rules, batch))
        assert "torch" not in sys.modules
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert list(map(float, done.stdout.split())) == pytest.approx([np.log(2), 2])


@pytest.mark.parametrize("form", [lambda it: {"Tag": it[0]}, lambda it: Batch({"Tag": it})])
def test_each_kind_of_warning_is_issued_once(form):
    rules = Rules.parse("Tag(token, tag!)\nTag(i, Person) => Tag(i + 1, 0).")
    with pytest.warns(JointieWarning, match="Person") as caught:
        for length in (2, 3, 40):
            rules.best(form(np.ones((1, length, 3)) * [2, 3, 4]))
    assert len(caught) == 1 and caught[0].filename == __file__


def test_a_batch_has_no_more_time_than_its_instances(monkeypatch):
    monkeypatch.setattr(bindings, "CHUNK", 16)
    rules, scores = Rules.parse("P(item)\n1 P(a) <=> P(b) ^ P(c)"), np.arange(12.0).reshape(2, 6)
    with pytest.warns(JointieWarning, match="raise time_limit="):
        assert rules.best(Batch({"P": scores}), time_limit=0).status == ["unknown"] * 2
    assert rules.best(Batch({"P": scores})).status == ["optimal"] * 2


def test_pairs_that_nobody_scored_cost_no_grounding(monkeypatch):
    rules = Rules.parse("Type(span, type!)\nRel(span, span, rel!)\nRel(a, b, 1) => Type(a, 1).")
    random = np.random.default_rng(0)
    scores = {"Type": random.normal(size=(6, 3, 2)), "Rel": random.normal(size=(6, 3, 3, 2))}
    scores["Rel"][:, range(3), range(3)] = -np.inf
    batch = Batch(scores, mask={"span": np.arange(3) < np.array([[2], [3]] * 3)})
    expected = rules.best(batch, solver="search").score
    monkeypatch.delattr(Engine, "ground")
    assert rules.best(batch).score == pytest.approx(expected)
