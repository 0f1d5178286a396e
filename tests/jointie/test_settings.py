"""Each setting has one meaning, whichever question it is given to."""

import inspect
import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

import jointie
from jointie import InputError, Instance, Rules
from jointie.mln.engine import Engine
from jointie.mln.grounding import bindings
from jointie.mln.language.printer import atom_text
from jointie.scores import plain
from tests.mln.deferring import defer_every_rule
from tests.mln.strategies import cases

LINKS = "Link(node, node)\nLink(a, b) => Link(b, a)."
STUCK = "P(item)\nP(A).\nP(A) => P(B).\n!P(B).\n!P(B) v !P(A)."
STUCK_SCORES = {"P": {"A": 0.5, "B": 1.0, "C": 2.0}}
QUESTIONS = {
    "best": lambda rules, it, **settings: rules.best(it, **settings),
    "k_best": lambda rules, it, **settings: rules.k_best(it, k=2, **settings)[0],
    "explain": lambda rules, it, **settings: rules.explain(it, **settings).answer,
    "marginals": lambda rules, it, **settings: rules.marginals(it, **settings),
}
OTHERS = {
    "audit": lambda rules, it, **settings: rules.audit([it], **settings),
    "learn": lambda rules, it, **settings: rules.learn([it], **settings),
}


@pytest.mark.parametrize("ask", (QUESTIONS | OTHERS).values(), ids=list(QUESTIONS | OTHERS))
def test_the_size_limit_and_unknown_settings_are_refused_in_pythons_words(ask):
    instance = Instance({"Link": np.linspace(-1, 1, 144).reshape(12, 12)}, gold={"Link": []})
    ask(Rules.parse(LINKS, max_size=100_000), instance)
    with pytest.raises(InputError, match="raise max_size="):
        ask(Rules.parse(LINKS, max_size=50), instance)
    with pytest.raises(InputError, match="raise max_size="):
        ask(Rules.parse(LINKS), instance, max_size=50)
    with pytest.raises(TypeError, match=r"has no setting 'maxsize'; it takes .*kind.*max_size"):
        ask(Rules.parse(LINKS), instance, maxsize=50)


@pytest.mark.parametrize("name", QUESTIONS | OTHERS)
def test_settings_are_real_keywords(name):
    kinds = {it.kind for it in inspect.signature(getattr(Rules, name)).parameters.values()}
    assert inspect.Parameter.VAR_KEYWORD not in kinds


@pytest.mark.parametrize("name", QUESTIONS)
def test_the_fewest_hard_rules_are_waived_on_request(name):
    found = QUESTIONS[name](Rules.parse(STUCK), STUCK_SCORES, least_violating=True)
    if name == "marginals":
        assert found["P", "C"] == pytest.approx(1 / (1 + math.exp(-2)))
    else:
        assert (found.status, found.score, found["P"]) == ("optimal", 2.5, [("A",), ("C",)])
    assert found.warnings == [
        "the answer breaks 1 hard grounding(s), such as <rules>:3: P(A) => P(B)."
    ]


def _broken(answer):
    return sum(int(each.split()[3]) for each in answer.warnings if "answer breaks" in each)


@settings(max_examples=80)
@given(cases(instances=1))
def test_cutting_planes_change_no_result(case):
    program, [instance] = case
    rules = Rules(program)
    atoms = [atom_text(n, row[:-1]) for n, rows in instance.scores.items() for row in rows]

    def results():
        ranked = rules.k_best(instance, k=4)
        explained = rules.explain(instance, atom=next(iter(atoms), None))
        nearest = rules.best(instance, least_violating=True)
        figures = [rules.best(instance).score, *(each.score for each in ranked), nearest.score]
        figures += [explained.why and explained.why.cost, rules.marginals(instance).log_z]
        figures += [len(explained.local), _broken(nearest)]
        return [each.status for each in ranked], figures

    whole = results()
    with pytest.MonkeyPatch.context() as patch:
        defer_every_rule(patch, round_size=4)
        statuses, figures = results()
    assert statuses == whole[0]
    assert figures[: len(statuses) + 2] == pytest.approx(whole[1][: len(statuses) + 2])
    assert figures[-3:] == pytest.approx(whole[1][-3:])
    assert (figures[-4] is None) == (whole[1][-4] is None)


def test_transitivity_too_large_to_ground_is_proven_for_each_instance_of_a_stream():
    rules = Rules.parse("Same(m, m)\nSame(a, b), Same(b, c) => Same(a, c).", max_size=50_000)
    together = np.equal.outer(np.arange(40) % 8, np.arange(40) % 8)
    scores = np.where(together, 1.0, -1.0)
    scores[0, 1], scores[0, 8] = 0.5, -0.5
    for answer in rules.best([{"Same": scores}] * 2):
        assert answer.status == "optimal"
        assert set(answer["Same"]) == set(map(tuple, np.argwhere(together).tolist()))


def test_each_instance_has_the_time_limit_to_itself(monkeypatch):
    class Slow(jointie.Solver):
        """Proves nothing unless it has a second for each component."""

        name = "slow"

        def solve(self, problem, options=None):
            found = jointie.get_solver("auto").solve(problem)
            if options.time_limit < len(found.statuses):
                found.statuses[:] = jointie.Status.FEASIBLE
            return found

    rules, scores = Rules.parse("Tag(token, tag!)"), {"Tag": np.array([[1.0, 2.0]])}
    assert {it.status for it in rules.best([scores] * 9, solver=Slow(), time_limit=5)} == {
        "optimal"
    }
    ranked = rules.k_best([scores] * 9, k=2, solver=Slow(), time_limit=5)
    assert {tuple((it.status, it.score) for it in each) for each in ranked} == {
        (("optimal", 2), ("optimal", 1))
    }


def test_a_better_answer_found_while_explaining_replaces_the_first():
    class Timid(jointie.Solver):
        """Makes true only what it must."""

        name = "timid"

        def solve(self, problem, options=None):
            found = jointie.get_solver("auto").solve(replace(problem, scores=-abs(problem.scores)))
            return jointie.solution_of(problem, found.values)

    found = Rules.parse("P(item)").explain({"P": {"a": 2.0}}, atom="P(a)", solver=Timid())
    assert (found.answer.score, found.why.value, found.why.cost) == (2, True, 2)


BAD = [{"Link": [("a", 1.0)]}, {"Lnk": []}, "text", {"Link": np.zeros(3)}]


@pytest.mark.parametrize("bad", BAD)
def test_a_bad_instance_costs_no_other_answer(bad):
    rules, good = Rules.parse(LINKS), {"Link": [("a", "a", 1.0)]}
    answers = rules.best([good] * 5 + [bad, good])
    assert [each.score for each in itertools.islice(answers, 5)] == [1] * 5
    with pytest.raises(InputError):
        next(answers)
    kinds = map(type, rules.best([good, bad, good, bad], keep_going=True))
    assert list(kinds) == [jointie.Answer, InputError] * 2


def test_a_failing_source_costs_no_answer_before_it():
    def source():
        yield {"Link": [("a", "a", 1.0)]}
        raise OSError

    answers = Rules.parse(LINKS).best(source())
    assert next(answers).score == 1
    with pytest.raises(OSError):
        next(answers)


@pytest.mark.parametrize(
    ("weights", "scales", "groundings"),
    [
        ({"mirror": 3}, {}, 0),
        ({1: -1}, {"Link": 0.5}, 0),
        ({"mirror": math.inf}, {}, 1),
        ({"*": 0.1}, {}, 1),
        ({3: 2}, {}, 1),
    ],
)
def test_ground_instances_are_solved_again_under_new_weights(
    weights, scales, groundings, monkeypatch
):
    rules = Rules.parse("""
        Link(node, node)
        [Label] "mirror" 0.2 Link(a, b) => Link(b, a)
        !Link(a, a).
        0 Link(a, b), Link(b, c) => Link(a, c)
    """)
    instances = [{"Link": it} for it in np.random.default_rng(0).normal(size=(5, 4, 4))]
    grounded, changed = rules.ground(instances), rules.reweighted(weights, scales)
    expected = [each.score for each in Rules.parse(str(changed)).best(instances)]
    assert expected != [each.score for each in rules.best(grounded)]
    calls, ground = [], Engine.ground
    monkeypatch.setattr(Engine, "ground", lambda *a, **k: calls.append(1) or ground(*a, **k))
    assert [each.score for each in changed.best(grounded)] == pytest.approx(expected)
    assert len(calls) == groundings


def test_rules_of_every_sign_are_scored_without_listing_what_an_answer_violates(monkeypatch):
    text = """
        *Cost(m, float_)  Same(m, m)
        0.3 Same(a, b), Same(b, c) => Same(a, c)
        -0.1 Same(a, b) ^ Same(a, c)
        0.2 Same(a, b) v Same(c, b)
        w: Cost(c, w), Same(a, c) => Same(c, b)
    """
    random = np.random.default_rng(0)
    instance = Instance({"Same": random.normal(size=(9, 9))}, {"Cost": [(0, 0.5), (1, -0.5)]})
    rules = Rules.parse(text)
    whole = Engine(rules.program).ground([plain(rules.program, instance)], whole=True)
    defer_every_rule(monkeypatch, round_size=10)
    answer = Rules.parse(text, max_size=300).best(instance, time_limit=5)
    assert answer.status == "feasible" and answer.bound > answer.score
    assert answer.score == pytest.approx(whole.scores(whole.assignment([answer.true]))[0])


def test_every_clause_of_a_deferred_rule_is_enforced(monkeypatch):
    defer_every_rule(monkeypatch)
    rules = Rules.parse("A(x) B(x) C(x)\nA(x) => B(x) ^ C(x).\n!B(x) v !C(x).")
    answer = rules.best({"A": {0: 5.0}, "B": {0: 1.0}, "C": {0: -0.1}})
    assert (answer.status, answer.score) == ("optimal", 1)


def test_a_rule_that_there_is_no_time_to_ground_is_named(monkeypatch):
    monkeypatch.setattr(bindings, "CHUNK", 16)
    rules, scores = Rules.parse("P(item)\n1 P(a) <=> P(b) ^ P(c)"), {"P": np.ones(6)}
    answer = rules.best(scores, time_limit=0)
    assert answer.status == "unknown"
    assert answer.warnings == [
        "grounding `1 P(a) <=> P(b) ^ P(c)` takes too long; raise time_limit="
    ]


def test_sums_and_learning_refuse_a_rule_that_there_is_no_time_to_ground(monkeypatch):
    monkeypatch.setattr(bindings, "CHUNK", 16)
    rules = Rules.parse("P(item)\n1 P(a) ^ P(b) => P(c)")
    instance = Instance({"P": np.ones(6)}, gold={"P": [(0,)]})
    for ask, data in ((rules.marginals, instance), (rules.learn, [instance])):
        with pytest.raises(InputError, match="takes too long; raise time_limit="):
            ask(data, time_limit=0)
