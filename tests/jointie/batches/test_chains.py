"""Chains that are scanned, against each sequence ground by itself and against the textbook."""

import math
from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from jointie import Batch, Instance, Layer, Rules

SIZE, WIDTH = 3, 4
DECLARATIONS = """
    Tag(token, tag!)    *Joined(token)    *Cue(token, cue)    cue = {U, V}
    *Next(tag, tag)     Next(A, B). Next(B, B). Next(B, C). Next(C, A). Next(A, A).
    *Move(tag, tag, float_)     Move(A, B, 0.5). Move(B, A, -1.5).
"""
RULES = (
    "Tag(i, C) => Tag(i - 1, B) v Tag(i - 1, C).",
    "Tag(i, B) => Tag(i + 1, C) v Tag(i + 1, A).",
    "Joined(i), Tag(i, t) => Tag(i + 1, t).",
    "Tag(i, a), Tag(i + 1, b) => Next(a, b).",
    "!Tag(i, A) => Tag(i - 1, A) v Tag(i, B).",
    "Tag(i, A) v Tag(i + 1, A) v Tag(i, B).",
    "!Tag(0, B).",
    "0.8 Tag(0, A)",
    "0.7 Tag(i, A) ^ Tag(i + 1, B)",
    "-0.4 Tag(i, t) ^ Tag(i - 1, t)",
    "0.3 Tag(i, +a) ^ Tag(i + 1, +b)",
    "1.2 Cue(i, U) => Tag(i, B)",
    "-0.9 !Joined(i - 1), Tag(i - 1, A) => Tag(i, C)",
    "0.6 EXIST t Tag(i, t), Next(t, B) => Cue(i + 1, V)",
    "0.5 COUNT(t: Tag(i + 1, t), t != A) >= 1",
    "w: Move(a, b, w), Tag(i, a) => !Tag(i + 1, b)",
    "#scale Tag 0.5",
)
NEARLY = (  # no chains
    "0.5 Tag(i - 1, A) => Tag(i + 1, B)",
    "COUNT(i: Tag(i, A)) <= 1.",
    "0.9 Tag(i, A), i > 1 => Tag(i + 1, B)",
    "0.4 Tag(1, A)",
    "0.7 (Tag(i, A) ^ Tag(i + 1, B)) v (Tag(i, B) ^ Tag(i + 1, C))",
)
seeds = st.integers(0, 10**6)


def case(seed):
    random, numbers = Random(seed), np.random.default_rng(seed)
    tags = ["A", "B", "C", *(f"T{at}" for at in range(random.choice([0, 0, 1, 14])))]
    lines = random.sample(RULES, random.randint(0, 4)) + random.sample(NEARLY, seed % 7 // 6)
    rules = Rules.parse("\n".join([DECLARATIONS, f"tag = {{{', '.join(tags)}}}", *lines]))
    scores = random.choice([1, 1, 500]) * numbers.normal(size=(SIZE, WIDTH, len(tags)))
    scores[numbers.random(scores.shape) < random.choice([0, 0.3])] = -math.inf
    facts = {"Joined": (SIZE, WIDTH), "Cue": (SIZE, WIDTH, 2)}
    facts = {name: numbers.random(it) < 0.3 for name, it in facts.items() if random.random() < 0.7}
    gold = np.where(numbers.random((SIZE, WIDTH)) < 0.3, -100, numbers.integers(3, size=WIDTH))
    mask = numbers.random((SIZE, WIDTH)) < 0.8
    return rules, Batch({"Tag": scores}, facts, {"Tag": gold}, {"token": mask}), tags


@settings(max_examples=60)
@given(seeds)
def test_answers_and_marginals_match_each_sequence_alone(seed):
    rules, batch, tags = case(seed)
    best, marginals = rules.best(batch), rules.marginals(batch)
    for at, kept in enumerate(batch.mask["token"]):
        facts = {name: array[at, kept] for name, array in batch.facts.items()}
        instance = Instance({"Tag": batch.scores["Tag"][at, kept]}, facts)
        answer, expected = rules.best(instance, solver="search"), rules.marginals(instance)
        assert (best.status[at], marginals.method[at]) == (answer.status, expected.method)
        if answer.status == "infeasible":
            continue
        assert best.score[at] == pytest.approx(answer.score)
        assert marginals.log_z[at] == pytest.approx(expected.log_z)
        shares = [[expected["Tag", token, tag] for tag in tags] for token in range(kept.sum())]
        assert marginals["Tag"][at, kept].ravel() == pytest.approx(np.ravel(shares), abs=1e-8)
        labels = best["Tag"][at, kept]
        assert [(token, tags[it]) for token, it in enumerate(labels) if it >= 0] == answer["Tag"]


@settings(max_examples=25)
@given(seeds)
def test_gradients_match_differences(seed):
    rules, batch, _ = case(seed)
    if "infeasible" in rules.best(batch).status:
        return
    layer, scores = Layer(rules).double(), torch.tensor(batch.scores["Tag"], requires_grad=True)
    batch, inputs = replace(batch, scores={"Tag": scores}), [scores, *layer.parameters()]
    generator = torch.Generator().manual_seed(seed)
    directions = [torch.randn(it.shape, generator=generator, dtype=float) for it in inputs]

    def move(distance):
        for tensor, direction in zip(inputs, directions, strict=True):
            tensor.data += distance * direction

    def of_marginals(batch):
        return layer.marginals(batch)["Tag"] ** 2

    for objective in (layer, layer.log_z, of_marginals):
        gradients = torch.autograd.grad(objective(batch).sum(), inputs)
        slope = sum((one * other).sum() for one, other in zip(gradients, directions, strict=True))
        move(1e-6)
        ahead = objective(batch).sum().item()
        move(-2e-6)
        behind = objective(batch).sum().item()
        move(1e-6)
        assert slope.item() == pytest.approx((ahead - behind) / 2e-6, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("scale", [1, 1e4])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_long_crf_matches_the_forward_algorithm_under_any_weights(scale, threads):
    random, tags, lengths = np.random.default_rng(0), 40, [3000, 1, 2500, 2000]
    declared = f"Tag(token, tag!)\ntag = {{{', '.join(map(str, range(tags)))}}}"
    rules = Rules.parse(f"{declared}\n0 Tag(i, +a) ^ Tag(i + 1, +b)")
    layer = Layer(rules, threads=threads, max_size=100_000).double()  # too small to unroll it
    moves, scores = (scale * random.normal(size=it) for it in ((tags, tags), (4, 3000, tags)))
    layer.weights[0].data.copy_(torch.tensor(moves))
    gold, mask = random.integers(tags, size=(4, 3000)), np.arange(3000) < np.c_[lengths]
    losses = layer(Batch({"Tag": torch.tensor(scores)}, gold={"Tag": gold}, mask={"token": mask}))
    for at in (1, 3):
        own, path = scores[at, : lengths[at]], gold[at, : lengths[at]]
        ahead = own[0]
        for row in own[1:]:
            ahead = logsumexp(ahead[:, None] + moves, axis=0) + row
        truth = own[np.arange(len(own)), path].sum() + moves[path[:-1], path[1:]].sum()
        assert losses[at].item() == pytest.approx(logsumexp(ahead) - truth, rel=1e-10)


def test_many_bio_tags_are_decoded_without_unrolling():
    types = 300
    tags = ["O", *(f"{part}{at}" for at in range(types) for part in "BI")]
    lines = [f"Tag(i, I{at}) => Tag(i - 1, B{at}) v Tag(i - 1, I{at})." for at in range(types)]
    rules = Rules.parse("\n".join([f"Tag(token, tag!)\ntag = {{{', '.join(tags)}}}", *lines]))
    scores = np.random.default_rng(0).normal(size=(2, 200, len(tags)))
    scores[..., 2::2] += 1
    found = rules.best(Batch({"Tag": scores}), max_size=100_000)
    for own, score in zip(scores, found.score, strict=True):
        best = np.append(0, np.full(2 * types, -np.inf))
        for row in own:
            before = np.full(len(tags), best.max())
            before[2::2] = np.maximum(best[1::2], best[2::2])
            best = before + row
        assert score == pytest.approx(best.max())
