"""Gold means the same in learning, in the losses of instances, and in a batch."""

import math

import numpy as np
import pytest
import torch

from jointie import (
    Batch,
    InputError,
    Instance,
    JointieWarning,
    Layer,
    Rules,
    hinge_loss,
    likelihood_loss,
)

TAGS = Rules.parse("Tag(token, tag!)\ntag = {A, B, C}\n0 Tag(i, +t)")
LOGITS = torch.tensor([[1.0, -2.0, 0.5], [0.0, 2.0, -1.0]], dtype=torch.float64)


def test_a_set_of_labels_is_summed_over():
    expected = -LOGITS.softmax(1)[0, 1:].sum().log() - LOGITS.softmax(1)[1, 0].log()
    rows = Instance({"Tag": LOGITS}, gold={"Tag": [(0, "B"), (0, "C"), (1, "A")]})
    allowed = torch.tensor([[[0, 1, 1], [1, 0, 0]]]).bool()
    batch = Batch({"Tag": LOGITS[None]}, gold={"Tag": allowed})
    found = likelihood_loss(TAGS, rows), likelihood_loss(TAGS, batch), Layer(TAGS).double()(batch)
    assert [it.item() for it in found] == pytest.approx([expected.item()] * 3)
    assert hinge_loss(TAGS, rows).item() == hinge_loss(TAGS, batch).item() == 1.5 + 4


def test_learning_from_sets_of_labels_favours_the_label_that_they_share():
    golds = [[(0, "A"), (0, "B")], [(0, "B"), (0, "C")]] * 10
    scores = {"Tag": np.zeros((1, 3))}
    learned = TAGS.learn([Instance(scores, gold={"Tag": it}) for it in golds])
    assert learned.training.inconsistent == 0
    assert learned.marginals(scores)["Tag", 0, "B"] > 0.9


def test_a_key_without_a_label_is_refused():
    instance = Instance({"Tag": LOGITS}, gold={"Tag": [(0, "B")]})
    for train in (likelihood_loss, hinge_loss, Rules.learn):
        with pytest.raises(InputError, match=r"no label to Tag\(1.*declare Tag\(token, tag\?\)"):
            train(TAGS, [instance])
    nothing = Batch({"Tag": LOGITS[None]}, gold={"Tag": torch.zeros(1, 2, 3).bool()})
    with pytest.raises(InputError, match=r"allows no label at Tag\[0, 0\]"):
        likelihood_loss(TAGS, nothing)


def test_a_label_that_is_no_candidate_teaches_nothing():
    logits = LOGITS.clone()
    logits[0, 1] = -math.inf
    logits.requires_grad_()
    rows = Instance({"Tag": logits}, gold={"Tag": [(0, "B"), (1, "A")]})
    for given in (rows, Batch({"Tag": logits[None]}, gold={"Tag": torch.tensor([[1, 0]])})):
        [gradient] = torch.autograd.grad(likelihood_loss(TAGS, given), logits)
        assert gradient[0].abs().max() < 1e-12 and gradient[1, 0] < 0


def test_clusters_are_closed_before_they_are_trained_on():
    rules = Rules.parse("Same(m, m)\n#equivalence Same")
    logits = torch.tensor([[0, 1, -3], [0, 0, 2.0], [0, 0, 0]]).double()
    logits = logits.masked_fill(torch.ones(3, 3).tril().bool(), -math.inf)
    linked = torch.zeros(3, 3).bool()
    linked[1, 0] = linked[1, 2] = True
    expected = math.log(2 + math.exp(1) + math.exp(-3) + math.exp(2))
    instance = Instance({"Same": logits}, gold={"Same": [(1, 0), (1, 2)]})
    for given in (instance, Batch({"Same": logits[None]}, gold={"Same": linked[None]})):
        assert likelihood_loss(rules, given).item() == pytest.approx(expected)
    training = rules.learn([instance]).training
    assert (training.inconsistent, training.outside) == (0, 0)


def test_a_predicate_that_is_named_only_where_it_is_true_must_be_explained():
    rules, scores = Rules.parse("Entity(x)  Link(x)\n0 Link(x)"), {"Link": {"a": 0.0}}

    def chance(otherwise):
        golds = [otherwise if n % 5 else {"Link": [("a",)]} for n in range(50)]
        learned = rules.learn([Instance(scores, gold=gold) for gold in golds], deviation=100)
        return learned.marginals(scores)["Link", "a"]

    with pytest.raises(InputError, match=r'"Link": \[\] where none is true, or "Link": null'):
        chance({})
    assert chance({"Link": []}) == pytest.approx(0.2, abs=0.01)
    assert chance({"Link": None}) > 0.99


def test_gold_that_breaks_a_rule_is_mended_with_a_warning():
    text = "Tag(token, tag!)\ntag = {A, B, C}\nTag(i, C) => Tag(i - 1, B)."
    rows = Instance({"Tag": LOGITS}, gold={"Tag": [(0, "A"), (1, "C")]})
    batch = Batch({"Tag": LOGITS[None]}, gold={"Tag": torch.tensor([[0, 2]])})
    nearest = Instance({"Tag": LOGITS}, gold={"Tag": [(0, "A"), (1, "B")]})
    for loss in (likelihood_loss, hinge_loss):
        for given in (rows, batch):
            with pytest.warns(JointieWarning, match="breaks a hard rule"):
                found = loss(Rules.parse(text), given).item()
            assert found == pytest.approx(loss(Rules.parse(text), nearest).item())
    with pytest.warns(JointieWarning, match="In 1 of the instances, the gold breaks a hard rule"):
        Rules.parse(text).learn([rows, nearest])
