"""What rules mean where facts break them, keys have no candidate, or an atom has two spellings."""

import math
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from jointie import InputError, Instance, Rules
from jointie.mln.grounding import ground
from jointie.mln.instance import Evidence
from jointie.mln.language.inverses import in_one_spelling, spellings
from jointie.mln.language.parser import parse_program
from tests.mln import strategies
from tests.mln.reference import Reference

pytestmark = pytest.mark.filterwarnings("ignore::jointie.mln.notes.JointieWarning")

TIMES = """
    Rel(event, event, label!)
    #inverse Rel(a, b, BEFORE) = Rel(b, a, AFTER)
    Rel(a, b, BEFORE), Rel(b, c, BEFORE) => Rel(a, c, BEFORE).
"""


@pytest.mark.parametrize(
    ("text", "scores", "facts", "conflict"),
    [
        ("P(x) COUNT(x: P(x)) >= 2.", {"P": {"a": -1}}, {}, "COUNT(x: P(x)) >= 2."),
        ("P(x) EXIST x P(x).", {"P": {}}, {}, "EXIST x P(x)."),
        ("P(x) !P(A).", {"P": {"B": 1}}, {"P": [("A",)]}, "!P(A)."),
        ("P(x, l!)", {}, {"P": [("A", "X"), ("A", "Y")]}, "exactly one P(A, l!)"),
    ],
)
def test_what_the_facts_break_is_infeasible_unless_it_is_waived(text, scores, facts, conflict):
    rules, instance = Rules.parse(text), Instance(scores, facts)
    answer = rules.best(instance)
    assert (answer.status, answer.conflict) == ("infeasible", [f"<rules>:1: {conflict}"])
    assert rules.marginals(instance).method == "infeasible"
    waived = rules.best(instance, least_violating=True)
    assert waived.status == "optimal"
    assert conflict in waived.warnings[-1]


def test_a_pair_that_nobody_scored_constrains_nothing_but_the_first_token_has_no_neighbour():
    scores = {(1, 2): {"BEFORE": 5, "AFTER": 0}, (2, 3): {"BEFORE": 4, "AFTER": 0}}
    assert Rules.parse(TIMES).best({"Rel": scores}).score == 9
    tags = Rules.parse("Tag(token, tag!) Tag(i, I) => Tag(i - 1, B).")
    assert tags.best({"Tag": {0: {"I": 2, "B": 1}}})["Tag"] == [(0, "B")]
    assert tags.best({"Tag": []}).status == "optimal"


def test_scopes_run_to_a_fixpoint_in_any_order_and_an_atom_has_one_prior():
    for scopes in ("B(x) := A(x). C(x) := B(x).", "C(x) := B(x). B(x) := A(x)."):
        rules = Rules.parse(f"A(e) B(e) C(e) A(x) => B(x). B(x) => C(x). {scopes}")
        assert rules.best({"A": {1: 9.0}}).score == 9
    text = "A(e) B(e) B(x) := A(x). [priorProb=0.8] B(x) := A(x)."
    assert Rules.parse(text).marginals({"A": {1: 9.0}})["B", 1] == pytest.approx(0.8)
    with pytest.raises(InputError, match="different priors"):
        Rules.parse(text + " [priorProb=0.3] B(x) := A(x).").best({"A": {1: 9.0}})


@pytest.mark.parametrize("directive", ["#equivalence Same", "#inverse Same(a, b) = Same(b, a)"])
def test_a_pair_in_both_orders_counts_once_with_the_mean(directive):
    answer = Rules.parse(f"Same(m, m) {directive}").best({"Same": {(1, 2): 3, (2, 1): -1}})
    assert (answer.score, sorted(answer["Same"])) == (1, [(1, 2), (2, 1)])


def test_rules_see_both_spellings_and_answers_list_the_scored_one():
    rows = {(1, 2): (3, 0, -9), (3, 2): (0, 2, -9), (3, 1): (1, 0, -9), (4, 1): (0, 0, 5)}
    labels = ("BEFORE", "AFTER", "VAGUE")
    scores = {"Rel": {pair: dict(zip(labels, row, strict=True)) for pair, row in rows.items()}}
    answer = Rules.parse(TIMES).best(scores)
    assert answer["Rel"] == [(1, 2, "BEFORE"), (3, 2, "AFTER"), (3, 1, "AFTER"), (4, 1, "VAGUE")]
    assert answer.score == 10


def test_every_question_knows_every_spelling():
    rules = Rules.parse(TIMES)
    pairs = {(1, 2): (2, 0), (2, 1): (0, 1), (2, 3): (1, 0)}
    scores = {"Rel": {pair: {"BEFORE": a, "AFTER": b} for pair, (a, b) in pairs.items()}}
    assert [answer.score for answer in rules.k_best(scores, k=9)] == [2.5, 1.5, 1, 0]
    assert ("Rel", 3, 2, "AFTER") in rules.best(scores)
    found, sigmoid = rules.marginals(scores), lambda score: 1 / (1 + math.exp(-score))
    assert len(found.to_polars()["probability"]) == 6
    assert found["Rel", 2, 1, "AFTER"] == pytest.approx(sigmoid(1.5))
    assert found["Rel", 3, 2, "AFTER"] == pytest.approx(sigmoid(1))
    assert rules.best(scores, thresholds={"Rel": 0.5}).true == rules.best(scores).true
    assert rules.explain(scores, atom="Rel(3, 2, AFTER)").why.cost == 1
    assert rules.explain(scores, {"Rel": [(3, 4, "BEFORE")]}, atom="Rel(4, 3, AFTER)").why.value
    with pytest.raises(InputError, match="takes 3 arguments"):
        rules.best(Instance(scores, gold={"Rel": [3]}))


def test_gold_and_metrics_take_either_spelling():
    program = parse_program(TIMES)
    both = {"Rel": [(1, 2, "BEFORE"), (2, 1, "AFTER")]}
    assert in_one_spelling(program, both) == {"Rel": [(1, 2, "BEFORE")]}
    scores = {"Rel": [(2, 1, "BEFORE", 0), (2, 1, "AFTER", 0)]}
    network = ground(program, [Instance(scores, gold={"Rel": [(1, 2, "BEFORE")]})])
    assert network.instances[0].gold == {"Rel": [(2, 1, "AFTER")]}


def test_evidence_about_one_spelling_holds_for_the_other():
    program = parse_program("Wed(p, p) #inverse Wed(a, b) = Wed(b, a)")
    evidence = Evidence(true={"Wed": [("A", "B")]}, false={"Wed": [("A", "C"), ("A", "A")]})
    network = ground(program, evidence)
    [true] = network.true_atoms(np.ones(network.atom_count, bool))
    assert network.atom_count == 3
    assert {"".join(row) for row in true["Wed"]} == {"AB", "BA", "BB", "BC", "CB", "CC"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("R(a, b) = R(a, b)", "are the same"),
        ("R(a, b) = R(b, c)", "the same variables"),
        ("R(a, a) = R(a, a + 1)", "different variables"),
        ("R(a, b) = G(b, a)", "is closed"),
        ("R(a, b) = R(b, a) #tree R", "one spelling"),
        ("R(a, b) < R(b, a)", "expected '='"),
    ],
)
def test_a_bad_inverse_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        parse_program(f"R(t, t) *G(t, t) #inverse {text}")


INVERSES = [("R(x, y)", "R(y, x)"), ("L(x, X)", "P(x)"), ("R(x, A)", "P(x)")]


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_an_inverse_is_two_atoms_that_agree_and_share_their_scores(seed):
    random = Random(seed)
    text = strategies.DECLARATIONS + "\n".join(strategies.rules(random)) + "\n"
    pairs, instance = random.sample(INVERSES, random.randint(1, 3)), strategies.instance(random, 4)
    program = parse_program(text + "\n".join(f"#inverse {a} = {b}" for a, b in pairs))
    twin = parse_program(
        text + "\n".join(f"{a} := {b}. {b} := {a}. {a} <=> {b}." for a, b in pairs)
    )

    scored = {(name, row[:-1]) for name, rows in instance.scores.items() for row in rows}
    facts, scores = {}, {}
    for name, rows in instance.facts.items():
        for other, spelt in (way for row in rows for way in spellings(program, name, row)):
            facts.setdefault(other, []).append(spelt)
    for name, rows in instance.scores.items():
        for *row, score in rows:
            sharers = scored.intersection(spellings(program, name, row))
            scores.setdefault(name, []).append((*row, score / len(sharers)))
    reference = Reference(twin, replace(instance, scores=scores, facts=facts))
    assume(len(reference.candidates) <= 8)
    total = sum(math.exp(score) for _, score in reference.worlds())

    network = ground(program, [instance])
    worlds = (np.arange(2**network.atom_count)[:, None] >> np.arange(len(network.instance))) % 2
    found = [network.scores(network.completed(world == 1))[0] for world in worlds]
    assert np.exp(found).sum() == pytest.approx(total)
    entries = network.entries
    names = np.array(list(program.predicates))[entries.predicate]
    given = [instance.scores[name][row][-1] for name, row in zip(names, entries.row, strict=True)]
    local = np.bincount(entries.variable + 1, entries.share * given, len(network.instance) + 1)
    assert local[1:] == pytest.approx(network.local_scores)
