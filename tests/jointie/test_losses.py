import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

from jointie import Rules
from jointie.losses import hinge_loss, likelihood_loss
from jointie.mln.errors import InputError
from jointie.mln.grounding import ground
from jointie.mln.instance import Instance
from jointie.mln.language.parser import parse_program
from tests.mln.test_learning import RULES, examples
from tests.solvers.worlds import worlds

torch = pytest.importorskip("torch")

PROGRAM = replace(parse_program(RULES), scales={"Tag": 0.7})
INSTANCES = list(examples(4, hidden=True))
LOSSES = pytest.mark.parametrize("loss", [hinge_loss, likelihood_loss])


def scores():
    rows = [[row[-1] for rows in it.scores.values() for row in rows] for it in INSTANCES]
    return torch.tensor(rows, dtype=torch.float64, requires_grad=True)


def scored_by(tensor):
    """The tags as a dict and the links as rows."""
    for instance, values in zip(INSTANCES, tensor, strict=True):
        tags = {row[:-1]: values[at] for at, row in enumerate(instance.scores["Tag"])}
        links = [(*row[:-1], values[6 + at]) for at, row in enumerate(instance.scores["Link"])]
        yield replace(instance, scores={"Link": links, "Tag": tags})


def test_values_match_enumeration():
    hinges = hinge_loss(Rules(PROGRAM), scored_by(scores()), margin=0.5).tolist()
    likelihoods = likelihood_loss(Rules(PROGRAM), scored_by(scores())).tolist()
    for instance, hinge, likelihood in zip(INSTANCES, hinges, likelihoods, strict=True):
        network = ground(PROGRAM, [instance])
        values, _, objectives = worlds(network.problem)
        named = [at for at, name in enumerate(PROGRAM.predicates) if name in instance.gold]
        wrong = (values != network.assignment([instance.gold])) & np.isin(network.predicate, named)
        gold = objectives[~wrong.any(axis=1)]
        assert hinge == pytest.approx((objectives + wrong.sum(axis=1) / 2).max() - gold.max())
        assert likelihood == pytest.approx(logsumexp(objectives) - logsumexp(gold))


@LOSSES
def test_gradients_match_finite_differences(loss):
    assert torch.autograd.gradcheck(
        lambda tensor: loss(Rules(PROGRAM), scored_by(tensor)), scores()
    )


def test_sampled_gradients_are_near_the_exact_ones():
    exact, sampled = scores(), scores()
    likelihood_loss(Rules(PROGRAM), scored_by(exact)).sum().backward()
    losses = likelihood_loss(Rules(PROGRAM), scored_by(sampled), method="sample", samples=20_000)
    losses.sum().backward()
    assert losses.isfinite().all() and torch.allclose(sampled.grad, exact.grad, atol=0.03)


KEYED = Rules.parse("Tag(token, tag!)\ntag = {A, B, C}")


def test_without_rules_the_likelihood_is_cross_entropy():
    logits = torch.tensor([[1.0, -math.inf, 0.5], [0.0, 2.0, -1.0]], requires_grad=True)
    (loss,) = likelihood_loss(KEYED, Instance({"Tag": logits}, gold={"Tag": [(0, "C"), (1, "A")]}))
    expected = torch.nn.functional.cross_entropy(logits, torch.tensor([2, 0]), reduction="sum")
    assert torch.isclose(loss, expected)
    assert torch.allclose(*(torch.autograd.grad(it, logits)[0] for it in (loss, expected)))


@LOSSES
def test_training_reaches_the_gold(loss):
    logits = torch.zeros(2, 3, requires_grad=True)
    optimiser = torch.optim.SGD([logits], lr=1)
    for _ in range(10):
        optimiser.zero_grad()
        loss(KEYED, [Instance({"Tag": logits}, gold={"Tag": [(0, "C"), (1, "B")]})]).backward()
        optimiser.step()
    assert logits.argmax(dim=1).tolist() == [2, 1]


@LOSSES
def test_mistakes_are_named(loss):
    with pytest.raises(InputError, match="gold"):
        loss(KEYED, Instance({"Tag": torch.zeros(1, 3)}))
    with pytest.raises(InputError, match="no score is a tensor"):
        loss(Rules(PROGRAM), INSTANCES)
    stuck = Rules.parse("P(x)\nP(x).\n!P(x).")
    with pytest.raises(InputError, match="cannot all hold"):
        loss(stuck, Instance({"P": torch.zeros(1)}, gold={"P": []}))
