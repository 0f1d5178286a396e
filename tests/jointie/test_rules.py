import math
import subprocess
import sys

import numpy as np
import pytest
import torch

import jointie
from jointie import InputError, Instance, Rules

TEXT = """
label = {O, T, N}
*Overlap(span, span)
Span(span, label!)
Link(span, span)
Overlap(i, j) => Span(i, N) v Span(j, N).
Link(i, j) => Span(i, O) ^ Span(j, T).
"""
SPANS = np.array([[2.0, 0, 0], [0, 1.5, 0], [0, 1, 0]])
LINKS = np.array([[-math.inf, 0.25, 1], [-math.inf] * 3, [-math.inf] * 3])
FACTS = {"Overlap": [(1, 2)]}
BEST = {"Span": [(0, "O"), (1, "N"), (2, "T")], "Link": [(0, 2)]}


@pytest.fixture(scope="module")
def rules():
    return Rules.parse(TEXT)


def as_dict(array, labels):
    return {(i, labels[j]): float(x) for (i, j), x in np.ndenumerate(array) if x > -math.inf}


DICTS = {"Span": as_dict(SPANS, "OTN"), "Link": as_dict(LINKS, range(3))}
ROWS = {name: [(*key, score) for key, score in scores.items()] for name, scores in DICTS.items()}


@pytest.mark.parametrize(
    "scores",
    [
        ROWS,
        DICTS,
        {
            "Span": {i: dict(zip("OTN", row, strict=True)) for i, row in enumerate(SPANS)},
            "Link": iter(ROWS["Link"]),
        },
        {"Span": SPANS, "Link": LINKS},
        {"Span": torch.tensor(SPANS, requires_grad=True), "Link": torch.tensor(LINKS).half()},
        {name: {k: torch.tensor(x) for k, x in one.items()} for name, one in DICTS.items()},
        {name: [(*r[:-1], np.float32(r[-1])) for r in rows] for name, rows in ROWS.items()},
        {"id": "", "scores": ROWS},
        Instance(DICTS),
    ],
)
def test_every_form_of_scores_gives_the_same_answer(rules, scores):
    answer = rules.best(scores, FACTS)
    assert (answer.status, answer.score, answer.true) == ("optimal", 4, BEST)


@pytest.mark.parametrize("overlap", [{(1, 2)}, np.array([[1, 2]]), np.eye(3, k=1) * [0, 0, 1] > 0])
def test_every_form_of_facts_gives_the_same_answer(rules, overlap):
    assert rules.best(DICTS, {"Overlap": overlap}).true == BEST


def test_probabilities_come_back_unchanged_where_no_rule_binds():
    free = Rules.parse("label = {A, B, C}\nTag(word, label!)\nNew(word)")
    scores = {"Tag": np.array([[0.7, 0.3, 0]]), "New": np.array([0.2])}
    found = free.marginals(scores, kind="probabilities")
    assert [found["Tag", 0, "A"], found["Tag", 0, "C"], found["New", 0]] == pytest.approx(
        [0.7, 0, 0.2], abs=1e-9
    )


def test_a_stream_is_answered_lazily_and_in_order(rules):
    def endless():
        number = 0
        while True:
            yield Instance(ROWS, FACTS, id=str(number := number + 1))

    answers = rules.best(endless())
    assert [next(answers).id for _ in range(3)] == ["1", "2", "3"]


def test_k_best_explanations_and_printing(rules):
    first, second = rules.k_best(DICTS, FACTS, k=2)
    assert (first.true, second.score) == (BEST, 3.75)
    assert ("Link", 0, 2) in first and ("Link", 0, 1) not in first
    assert str(first).splitlines()[:2] == ["optimal, score 4", "  Span(0, O)"]
    assert "Overlap(i, j) => Span(i, N)" in str(rules.explain(DICTS, FACTS, atom="Span(1, T)"))


def test_learned_rules_are_saved_as_a_rule_file(tmp_path):
    data = [Instance({"P": [(1, 0)]}, gold={"P": [(1,)] * (n < 30)}) for n in range(40)]
    learned = Rules.parse("P(item)\n0 P(x)").learn(data, deviation=100)
    learned.save(tmp_path / "learned.mln")
    assert learned.training.instances == 40
    again = Rules.load(tmp_path / "learned.mln")
    assert again.marginals({"P": [(1, 0)]})["P", 1] == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize(
    ("scores", "settings", "message"),
    [
        ({"Span": SPANS[:, :2]}, {}, r"shape \(span, 3\) for Span, found \(3, 2\)"),
        ({"Span": SPANS}, {"kind": "probabilities"}, "expected probabilities for Span, found 2.0"),
        ({"Span": SPANS * math.nan}, {}, "finite score"),
        ({"Spam": SPANS}, {}, "did you mean 'Span'"),
        (DICTS, {"kind": "logit"}, "did you mean 'logits'"),
        (DICTS, {"solver": "hihgs"}, "did you mean 'highs'"),
    ],
)
def test_mistakes_are_named(rules, scores, settings, message):
    with pytest.raises(InputError, match=message):
        rules.best(scores, **settings)


def test_every_public_name_exists():
    assert sorted(jointie._HOMES) == sorted(jointie.__all__)
    assert [getattr(jointie, name).__name__ for name in jointie.__all__] == jointie.__all__


@pytest.mark.parametrize("name", jointie.__all__)
def test_every_public_name_has_a_description(name):
    description = getattr(jointie, name).__doc__
    assert description and not description.startswith(f"{name}(")  # as a dataclass makes up


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("from jointie.cli import application; application()", {"numpy", "numba", "pydantic"}),
        (
            "from jointie import Batch, Model, Rules; Rules.parse('P(t)').best({'P': [(1, 1)]})",
            {"torch", "transformers", "sklearn", "matplotlib"},
        ),
    ],
)
def test_heavy_libraries_load_only_when_they_are_used(code, absent):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert absent.isdisjoint(loaded)


def test_an_atom_to_explain_may_be_a_tuple(rules):
    asked = (rules.explain(ROWS, FACTS, atom=atom) for atom in ("Span(1, T)", ("Span", 1, "T")))
    assert len(set(map(str, asked))) == 1


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("held_as", [None, np.float64])
def test_the_least_value_of_a_type_masks(dtype, held_as):
    scores = np.array([[1, np.finfo(dtype).min], [0, 2]], dtype)
    scores = scores.astype(held_as) if held_as and dtype != np.float16 else scores
    assert len(Rules.parse("Tag(token, tag!)").k_best({"Tag": scores}, k=9)) == 2
