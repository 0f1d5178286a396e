"""Random rules on every form of input, against each instance alone."""

import json
import math
from dataclasses import replace
from itertools import cycle
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from jointie import Batch, InputError, Instance, Layer, Rules, hinge_loss, likelihood_loss
from jointie.scores import plain
from tests.mln import strategies

SIZE, WIDTH = 3, 3
SHAPES = {"P": (WIDTH,), "R": (WIDTH, WIDTH), "L": (WIDTH, 2)}
FACTS = {"F": (WIDTH,), "G": (WIDTH, WIDTH)}
CHAINS = (
    "L(x, X) => L(x - 1, Y).", "L(x - 1, X) => L(x, Y) v P(x).", "0.7 L(x, l) <=> L(x + 1, l)",
    "-0.4 L(x, X) ^ L(x + 1, Y)", "1.1 G(x, y) => L(x, X) ^ P(y)", "0.3 !P(x + 1) v P(x - 1)",
    "COUNT(x: P(x)) <= 1.", "SUM(x: P(x)) <= 2.", "Q(x) := P(x), !F(x).\n0.5 Q(x) => P(x + 1)",
    "[priorProb=0.8] P(x) := F(x).", "0.6 COUNT(x: !P(x)) >= 2", "#scale L -0.5",
    "L(x, X) => P(x).", "-0.8 L(x, Y) ^ L(y, X) => R(x, y)", "#equivalence R", "#acyclic R",
    "#inverse R(x, y) = R(y, x)", "F(x) => L(x, l) <=> L(x + 1, l).",
)  # fmt: skip
COPIES = 40  # of each instance in a list, which is then long enough to be stacked

pytestmark = pytest.mark.filterwarnings("ignore::jointie.JointieWarning")


def has_ties(seed):
    return seed % 2 == 1


def case(seed):
    random, numbers = Random(seed), np.random.default_rng(seed)
    lines = [random.choice(CHAINS) for _ in range(random.randint(0, 2))]
    lines += [line for line in strategies.rules(random) if random.random() < 0.6]
    text = "\n".join([strategies.DECLARATIONS, "Q(item)\nlabel = {X, Y}", *lines])
    text = text.replace("A", "0").replace("B", "1").replace("C)", "2)").replace("(C,", "(2,")
    text = text.replace("!)\n", random.choice("!?") + ")\n", 1)
    scores = {name: numbers.normal(size=(SIZE, *shape)) for name, shape in SHAPES.items()}
    is_whole = random.random() < 0.5
    for array in scores.values():
        if has_ties(seed):
            array[...] = array.round()
        if not is_whole:
            array[numbers.random(array.shape) < random.choice([0, 0.2, 0.6])] = -math.inf
    facts = {name: numbers.random((SIZE, *shape)) < 0.4 for name, shape in FACTS.items()}
    facts = {name: array for name, array in facts.items() if random.random() < 0.8}
    if random.random() < 0.2:
        facts["P"] = numbers.random((SIZE, WIDTH)) < 0.3
    gold = {"P": numbers.random((SIZE, WIDTH)) < 0.5, "L": numbers.integers(2, size=(SIZE, WIDTH))}
    gold["R"] = numbers.random((SIZE, WIDTH, WIDTH)) < 0.3
    if random.random() < 0.3:  # sets of allowed labels
        gold["L"] = (gold["L"][..., None] == [0, 1]) | (numbers.random((SIZE, WIDTH, 1)) < 0.4)
    gold = {name: array for name, array in gold.items() if random.random() < 0.8}
    mask = numbers.random((SIZE, WIDTH)) < 0.8
    return Rules.parse(text), Batch(scores, facts, gold, {"item": mask})


def alone(batch, at):
    """The instance that slicing each array by its mask gives."""
    kept = np.flatnonzero(batch.mask["item"][at])

    def cut(name, array):
        return array[at][kept][:, kept] if name in "RG" else array[at][kept]

    scores, facts, gold = (
        {name: cut(name, array) for name, array in arrays.items()}
        for arrays in (batch.scores, batch.facts, batch.gold)
    )
    if "L" in gold and gold["L"].dtype != bool:
        gold["L"] = [(item, "XY"[label]) for item, label in enumerate(gold["L"])]
    return Instance(scores, facts, gold), kept


def spread(rows, name, kept):
    array = np.zeros(SHAPES[name])
    for *constants, value in rows:
        if all(c in ("X", "Y") or int(c) < len(kept) for c in constants):
            at = ("XY".index(c) if c in ("X", "Y") else kept[int(c)] for c in constants)
            array[tuple(at)] = value
    return array


def check_questions(seed):
    rules, batch = case(seed)
    for _ in range(2):  # an exact template is compiled when its instance comes again
        best, marginals = rules.best(batch), rules.marginals(batch)
        for at in range(SIZE):
            instance, kept = alone(batch, at)
            answer, expected = rules.best(instance), rules.marginals(instance)
            assert (best.status[at], marginals.method[at]) == (answer.status, expected.method)
            if answer.status == "infeasible":
                assert best.score[at] == marginals.log_z[at] == -math.inf
                continue
            assert best.score[at] == pytest.approx(answer.score, abs=1e-7)
            assert marginals.log_z[at] == pytest.approx(expected.log_z, abs=1e-7)
            for name in SHAPES:
                shares = spread(expected.probabilities[name], name, kept)
                assert marginals[name][at] == pytest.approx(shares, abs=1e-7)
            true = {
                name: spread([(*row, 1) for row in answer[name]], name, kept) for name in SHAPES
            }
            assert (best["L"][at, :, None] == [0, 1]).tolist() == true["L"].tolist()
            assert all(np.array_equal(best[name][at], true[name]) for name in "PR")


def check_streams(seed, path):
    rules, batch = case(seed)
    instances = [alone(batch, at)[0] for at in range(SIZE)]
    answers, marginals = (list(map(ask, instances)) for ask in (rules.best, rules.marginals))
    listed = instances * COPIES
    with path.open("w", encoding="utf-8") as file:
        for number, instance in enumerate(listed):
            rows = plain(rules.program, instance)
            scores = {name: list(own) for name, own in rows.scores.items()}
            print(json.dumps({"id": number, "scores": scores, "facts": rows.facts}), file=file)
    forms = listed, instances, path, rules.ground(instances)
    for form in (*forms, iter(listed)):
        for found, expected in zip(rules.best(form), cycle(answers), strict=False):
            assert (found.status, found.true) == (expected.status, expected.true)
            assert found.score == pytest.approx(expected.score, abs=1e-7)
    for form in forms:
        for found, expected in zip(rules.marginals(form), cycle(marginals), strict=False):
            assert found.method == expected.method
            assert found.log_z == pytest.approx(expected.log_z, abs=1e-7)
            assert by_atom(found) == pytest.approx(by_atom(expected), abs=1e-7)


def by_atom(marginals):
    tables = marginals.probabilities.items()
    return {(name, *row[:-1]): row[-1] for name, rows in tables for row in rows}


def check_losses(seed):
    rules, batch = case(seed)
    scores = {name: torch.tensor(it, requires_grad=True) for name, it in batch.scores.items()}
    batch, outer = replace(batch, scores=scores), torch.arange(1.0, SIZE + 1)
    for loss in (likelihood_loss, hinge_loss):
        try:
            expected = loss(rules, [alone(batch, at)[0] for at in range(SIZE)])
        except InputError:
            with pytest.raises(InputError, match="cannot all hold"):
                loss(rules, batch)
            continue
        singles = torch.cat([loss(rules, alone(batch, at)[0]) for at in range(SIZE)])
        assert singles.tolist() == pytest.approx(expected.tolist(), abs=1e-5)
        slopes = torch.autograd.grad(expected, [*scores.values()], outer)
        for rule_holder in (rules, rules, Layer(rules).double()):
            found = loss(rule_holder, batch)
            assert found.tolist() == pytest.approx(expected.tolist(), abs=1e-5)
            if loss is hinge_loss and has_ties(seed):  # any of the tied answers gives a subgradient
                continue
            for ours, theirs in zip(
                torch.autograd.grad(found, [*scores.values()], outer), slopes, strict=True
            ):
                assert torch.allclose(ours, theirs, atol=1e-5)


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_questions_match_each_instance_alone(seed):
    check_questions(seed)


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_lists_iterators_and_files_match_each_instance_alone(tmp_path_factory, seed):
    check_streams(seed, tmp_path_factory.mktemp("forms") / "instances.jsonl")


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_losses_match_each_instance_alone(seed):
    check_losses(seed)


@pytest.mark.parametrize("length", [5, 60])
def test_tied_chains_do_not_depend_on_their_companions(length, tmp_path, cli):
    rules = Rules.parse(
        "Tag(token, tag!)\ntag = {O, B, I}\nTag(i, I) => Tag(i - 1, B) v Tag(i - 1, I)."
    )
    votes = np.random.default_rng(0).integers(0, 3, (80, 70, 3)).astype(float)
    lengths = np.array([length, 70] * 40)
    instances = [{"Tag": own[:end]} for own, end in zip(votes, lengths, strict=True)]
    expected = [rules.best(instance)["Tag"] for instance in instances]
    assert [answer["Tag"] for answer in rules.best(instances)] == expected
    tags = rules.best(Batch({"Tag": votes}, mask={"token": np.arange(70) < lengths[:, None]}))[
        "Tag"
    ]
    assert [[(at, "OBI"[it]) for at, it in enumerate(own[own >= 0])] for own in tags] == expected

    rules.save(tmp_path / "rules.mln")
    rows = (list(plain(rules.program, Instance(it)).scores["Tag"]) for it in instances)
    lines = (json.dumps({"id": at, "scores": {"Tag": own}}) for at, own in enumerate(rows))
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    written = cli("decode", tmp_path / "rules.mln", tmp_path / "in.jsonl").out.splitlines()
    assert [list(map(tuple, json.loads(line)["true"]["Tag"])) for line in written] == expected


@pytest.mark.parametrize("odd", [math.nan, 1e300, 10**400, "1", "repeated"])
def test_a_bad_table_among_good_ones_gets_its_own_error(odd):
    rules = Rules.parse("Tag(token, tag!)\ntag = {O, B}\n0.5 Tag(i, B) => Tag(i + 1, O)")
    rows = [(at, tag, float(at % 3 - (tag == "B"))) for at in range(60) for tag in "OB"]
    bad = [*rows[:-1], (0, "O", 7.0) if odd == "repeated" else (59, "B", odd)]
    first, second, third = rules.best([{"Tag": it} for it in (rows, bad, rows)], keep_going=True)
    assert isinstance(second, InputError) and first == third == rules.best({"Tag": rows})
