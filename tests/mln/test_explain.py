import json
import math
from dataclasses import replace

import pytest

from jointie import Rules
from jointie.mln.errors import InputError
from jointie.mln.grounding import ground
from jointie.mln.inference.explain.breaches import local_values
from jointie.mln.instance import Instance
from jointie.mln.language.parser import parse_program
from jointie.mln.language.printer import atom_text
from tests.mln.test_learning import RULES as MIXED_RULES
from tests.mln.test_learning import examples
from tests.solvers.worlds import worlds

RULES = """*Overlap(span, span)
Span(span, label!)
About(span, span)
Overlap(i, j) => Span(i, N) v Span(j, N).
About(i, j) => Span(i, O) ^ Span(j, T).
0.5 EXIST i Span(j, T) => About(i, j)
"""
PROGRAM = parse_program(RULES, "r.mln")
LABELS = [("a", "O", 2), ("b", "T", 1.5), ("c", "T", 1)]
SENTENCE = Instance(
    scores={
        "Span": LABELS + [(span, "N", 0) for span in "abc"],
        "About": [("a", "b", 1), ("a", "c", 0.25)],
    },
    facts={"Overlap": [("b", "c")]},
    gold={"Span": [("a", "N"), ("b", "N"), ("c", "T"), ("d", "O")], "About": [("d", "b")]},
    id="s",
)


def explain(program, instance, atom=None):
    return Rules(program).explain(instance, atom=atom)


def audit(program, instances):
    return Rules(program).audit(instances)


def test_the_local_answer_takes_the_best_label_even_if_negative():
    scores = {"Span": [("a", "O", -2), ("a", "N", -1), ("b", "O", 1), ("b", "T", 2), ("c", "T", 3)]}
    instance = Instance(
        scores | {"About": [("a", "b", 0.1), ("b", "a", 0)]}, {"Span": [("c", "N")]}
    )
    network = ground(PROGRAM, [instance])
    (true,) = network.true_atoms(local_values(network))
    assert set(true["Span"]) == {("a", "N"), ("b", "T"), ("c", "N")}
    assert true["About"] == [("a", "b")]


def test_what_the_local_answer_and_the_gold_break():
    found = explain(PROGRAM, SENTENCE)
    ((rule, cost),) = found.local
    assert "Overlap(i, j) => Span(i, N) v Span(j, N)" in rule and cost == math.inf
    assert (found.added, found.removed) == (['Span("c", N)'], ['Span("c", T)', 'About("a", "c")'])
    assert [cost for _, cost in found.gold] == [math.inf, 0.5]
    assert found.outside == ['Span("d", O)', 'About("d", "b")']


def test_why_an_atom_is_false():
    why = explain(PROGRAM, SENTENCE, "Span(c, T)").why
    assert (why.value, why.cost, why.other.score) == (False, 1.25, 3.25)
    assert why.other.true["About"] == [("a", "c")]
    assert why.changes[0] == ('Span("c", T)', "true", 1)
    for words in ("Overlap(i, j) =>", "About(i, j) =>", "EXIST i"):
        assert any(words in rule for rule in why.rules)


def test_every_cost_matches_enumeration():
    program = parse_program(MIXED_RULES)
    for instance in examples(3):
        network = ground(program, [instance])
        values, _, objectives = worlds(network.problem)
        for variable, atom in enumerate(network.atoms(range(network.atom_count))):
            why = explain(program, instance, atom_text(*atom)).why
            expected = objectives[values[:, variable] != why.value].max()
            assert why.other.score == pytest.approx(expected)
            assert why.cost == pytest.approx(objectives.max() - expected)


def test_a_rule_is_named_through_a_helper_that_does_not_change():
    program = parse_program("P(x)\nQ(x)\nR(x)\nS(x)\n((P(x) v Q(x)) ^ R(x)) <=> S(x).")
    scores = {"P": [("a", -1)], "Q": [("a", -2)], "R": [("a", 9)], "S": [("a", 9)]}
    why = explain(program, Instance(scores), "P(a)").why
    assert why.cost == 1 and why.rules and all("<=>" in rule for rule in why.rules)


@pytest.mark.parametrize(
    "atom, facts, words",
    [
        ("Span(a, T)", {}, "not a candidate"),
        ("About(a, b)", {"About": [("a", "b")]}, "true: the facts say so"),
        ("Span(c, T)", {"About": [("a", "b")]}, "allow nothing else"),
    ],
)
def test_atoms_that_cannot_change(atom, facts, words):
    why = explain(PROGRAM, replace(SENTENCE, facts=SENTENCE.facts | facts), atom).why
    assert words in str(why) and why.other is None


@pytest.mark.parametrize(
    "atom, message",
    [("Spam(a, O)", "did you mean 'Span'"), ("Span(a)", "Span"), ("Overlap(a, b)", "closed")],
)
def test_a_wrong_atom_is_refused(atom, message):
    with pytest.raises(InputError, match=message):
        explain(PROGRAM, SENTENCE, atom)


def test_the_audit_counts_groundings_and_instances():
    unlinked = replace(SENTENCE, gold={"Span": [("a", "O"), ("b", "T"), ("c", "T")], "About": None})
    found = audit(PROGRAM, [SENTENCE, unlinked, replace(SENTENCE, gold=None)])
    assert (found.instances, found.labelled, found.outside) == (3, 2, 1)
    assert [row[2:] for row in found.rules] == [(3, 3, 1, 1), (0, 0, 1, 1), (0, 0, 1, 1), (0,) * 4]


def test_the_command(cli, tmp_path):
    rules, lines = tmp_path / "r.mln", tmp_path / "i.jsonl"
    rules.write_text(RULES)
    both = {"About": [("a", "b"), ("a", "c")], **SENTENCE.facts}
    instances = [
        {"id": 0, "scores": SENTENCE.scores, "facts": SENTENCE.facts},
        {"id": "stuck", "scores": SENTENCE.scores, "facts": both},
    ]
    lines.write_text("\n".join(map(json.dumps, instances)))
    assert "local breaks" in cli("explain", rules, lines).out
    why = cli("explain", rules, lines, "--id", "0", "--atom", "Span(c, T)")
    assert why.out.startswith("0: optimal") and "Making it true costs 1.25" in why.out
    stuck = cli("explain", rules, lines, "--id", "stuck")
    assert stuck.code == 3 and "cannot hold together" in stuck.out
    missing = cli("explain", rules, lines, "--id", "stuk")
    assert missing.code == 2 and "did you mean 'stuck'" in missing.err


def test_under_a_threshold_the_answer_that_is_explained_is_the_one_that_is_decoded():
    rules = Rules.parse("P(t) Q(t) #threshold P 0.3 #threshold Q 0.9  1 P(x) => Q(x)")
    scores = {"P": {"A": 0.1}, "Q": {"A": -1.0}}
    found = rules.explain(scores, atom="P(A)")
    assert found.answer.true == rules.best(scores).true == {"P": [("A",)], "Q": []}
    assert found.why.cost == pytest.approx(rules.marginals(scores)["P", "A"] - 0.3)
    assert [breach.cost for breach in found.paid] == [1]
    assert "probability less its threshold" in str(found)


@pytest.mark.parametrize(
    ("gold", "broken"), [(None, 0), ([(0, "I"), (0, "B")], 0), ([(0, "I")], 1), ([], 1)]
)
def test_gold_may_be_unlabelled_or_a_set_of_labels(gold, broken):
    rules = Rules.parse("Tag(token, tag!) Tag(i, I) => Tag(i - 1, B).")
    instance = Instance({"Tag": {0: {"B": 0, "I": 2}}}, gold={"Tag": gold})
    assert len(rules.explain(instance).gold) == broken
