"""Marginals, k-best, conflicts and learning on whole programs, against the naive reference."""

import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from scipy.special import logsumexp

from jointie.mln.engine import Engine
from jointie.mln.errors import InputError
from jointie.mln.grounding import ground
from jointie.mln.inference.conflicts import broken, conflict, least_violating
from jointie.mln.inference.k_best import k_best
from jointie.mln.inference.marginals import marginals
from jointie.mln.instance import Instance
from jointie.mln.language.parser import parse_program
from jointie.mln.language.syntax import Variable
from jointie.mln.learning import learn
from tests.mln.asking import best
from tests.mln.reference import Reference, atom_of
from tests.mln.strategies import cases


def thresholded(network, thresholds):
    return Engine(network.program, thresholds=thresholds).best(network)


def feasible_worlds(reference):
    return {chosen: score for chosen, score in reference.worlds() if score > -math.inf}


@settings(max_examples=60)
@given(cases(instances=2))
def test_k_best_and_marginals_match_the_reference(case):
    program, instances = case
    network = ground(program, instances)
    for instance, answers, found in zip(
        instances, k_best(network, 5), marginals(network), strict=True
    ):
        reference = Reference(program, instance)
        worlds = feasible_worlds(reference)
        if not worlds:
            assert [answer.status for answer in answers] == [found.method] == ["infeasible"]
            assert answers[0].conflict == found.conflict != []
            continue
        top = sorted(worlds.values(), reverse=True)[:5]
        atoms = ({atom_of(n, row) for n, rows in a.true.items() for row in rows} for a in answers)
        chosen = [frozenset(each - reference.true) for each in atoms]
        assert len(set(chosen)) == len(top)
        assert [worlds[each] for each in chosen] == pytest.approx(top)
        assert [answer.score for answer in answers] == pytest.approx(top)
        assert found.log_z == pytest.approx(logsumexp(list(worlds.values())))
        for name, row in reference.candidates:
            shares = (math.exp(s - found.log_z) for w, s in worlds.items() if (name, row) in w)
            assert found[(name, *row)] == pytest.approx(sum(shares))


@settings(max_examples=60)
@given(cases(instances=2))
def test_thresholds_give_the_feasible_answer_of_highest_expected_gain(case):
    program, instances = case
    name = program.open_predicates[0]
    answers = thresholded(ground(program, instances), {name: 0.3})
    for instance, answer in zip(instances, answers, strict=True):
        reference = Reference(program, instance)
        worlds = feasible_worlds(reference)
        assert answer.status == ("optimal" if worlds else "infeasible")
        if worlds:
            log_z = logsumexp(list(worlds.values()))
            gains = {
                atom: sum(math.exp(s - log_z) for w, s in worlds.items() if atom in w) - 0.3
                for atom in reference.candidates
                if atom[0] == name
            }
            expected = {world: sum(gains.get(atom, 0) for atom in world) for world in worlds}
            chosen = {atom_of(n, row) for n, rows in answer.true.items() for row in rows}
            gained = expected[frozenset(chosen - reference.true)]
            assert gained == pytest.approx(max(expected.values()), abs=1e-3)


def test_a_threshold_takes_both_of_two_likely_rivals():
    program = parse_program("A(x)\nB(x)\n3 COUNT(x: A(x)) = 1")
    scores = {"A": [("a", 0.1), ("b", 0), ("c", -3)], "B": [("a", 1), ("b", -1)]}
    network = ground(program, [Instance(scores)])
    assert best(network)[0].true == {"A": [("a",)], "B": [("a",)]}
    assert thresholded(network, {"A": 0.35})[0].true == {"A": [("a",), ("b",)], "B": [("a",)]}
    with pytest.raises(InputError, match="open predicate 'C'"):
        thresholded(network, {"C": 0.35})


@settings(max_examples=40)
@given(cases())
def test_learned_weights_zero_the_gradient_of_the_reference(case):
    program, (instance,) = case
    reference = Reference(program, instance)
    free = [
        at
        for at, rule in enumerate(program.rules)
        if not rule.hard and not isinstance(rule.weight, Variable)
    ]
    worlds = list(feasible_worlds(reference))
    if not (free and worlds and reference.candidates):
        return
    truth = worlds[len(worlds) // 2]
    gold = {name: [row for n, row in truth if n == name] for name in program.open_predicates}
    data = [replace(instance, gold=gold)]
    learned = learn(program, data, scales=False, towards="start").program

    def objective(at, step):
        rules = list(learned.rules)
        rules[at] = replace(rules[at], weight=rules[at].weight + step)
        scores = feasible_worlds(Reference(replace(learned, rules=tuple(rules)), instance))
        prior = (rules[at].weight - program.rules[at].weight) ** 2 / 8
        return logsumexp(list(scores.values())) - scores[truth] + prior

    for at in free:
        assert abs(objective(at, 1e-4) - objective(at, -1e-4)) / 2e-4 < 1e-3


@pytest.mark.parametrize("method, within", [("exact", 1e-12), ("sample", 0.015)])
def test_a_hard_disjunction_gives_two_thirds(method, within):
    program = parse_program("P(item)\nQ(item)\nP(x) v Q(x).")
    network = ground(program, [Instance({"P": [(1, 0)], "Q": [(1, 0)]})])
    (found,) = marginals(network, method=method)
    assert [found["P", "1"], found["Q", 1]] == pytest.approx([2 / 3] * 2, abs=within)
    assert (found.error > 0) == (found.log_z is None) == ("sampled" in str(found))
    assert found["P", 2] == 0


STUCK = parse_program(
    """*Sure(item)
P(item)
Q(item)
R(item)
Sure(x) => P(x).
P(x) => (Q(x) ^ R(x)) v (Q(x) ^ !R(x)).
!Q(x).
R(x) v P(x).
"""
)
SCORES = {"P": [("a", 1)], "Q": [("a", -2)], "R": [("a", 0.5)]}
BATCH = [Instance(SCORES), Instance(SCORES, {"Sure": [("a",)]})]


def test_a_conflict_names_the_rules_and_no_helper():
    network = ground(STUCK, BATCH)
    assert conflict(network, 0) == []
    found = conflict(network, 1)
    assert len(found) == 3
    assert all(any(rule.text in line for line in found) for rule in STUCK.rules[:3])


def test_the_least_violating_answer_is_scored_without_the_rule_it_breaks():
    network = ground(STUCK, BATCH)
    solution = least_violating(network)
    (row,) = broken(network, solution.values)
    assert network.rule[row] == 1
    assert [answer.score for answer in network.answers(solution)] == pytest.approx([0.5, 1.5])


def test_limits_are_named():
    network = ground(STUCK, BATCH)
    with pytest.raises(InputError, match="from 1 to"):
        k_best(network, 0)
    with pytest.raises(InputError, match="did you mean 'exact'"):
        marginals(network, method="exat")
    dense = parse_program("P(item)\n0.1 P(x), x != y => P(y)")
    network = ground(dense, [Instance({"P": [(at, 0) for at in range(40)]}, id="d")])
    with pytest.raises(InputError, match="'d', a component of 40 variables is too hard"):
        marginals(network, method="exact")
