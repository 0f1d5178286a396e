import json
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

from jointie import Rules
from jointie.mln.errors import InputError
from jointie.mln.grounding import ground
from jointie.mln.instance import Evidence, Instance
from jointie.mln.language.parser import load_program, parse_program
from jointie.mln.language.printer import program_text, rule_text
from jointie.mln.learning import learn, soften
from jointie.solvers import circuits
from tests.solvers.worlds import worlds

RULES = """
*Near(item, item)
*Word(item, word)
*Hint(item, float_)
Tag(item, tag!)
Link(item, item)

Link(i, j) => !Link(j, i).
1 Link(i, j) => Tag(i, A) ^ Tag(j, B)
-0.5 Near(i, j) => Link(i, j)
0 COUNT(i: Tag(i, A)) <= 1
0 Word(i, +w) => Tag(i, A)
@0.7 Tag(i, B)
w: Hint(i, w) => Tag(i, B)
"""
PAIRS = [("a", "b"), ("b", "a"), ("b", "c")]


def examples(count, hidden=False):
    """Gold that is drawn from the rules. With `hidden`, every other instance lacks its links."""
    random, program = np.random.default_rng(0), parse_program(RULES)
    for at in range(count):
        instance = Instance(
            scores={
                "Tag": [(i, tag, random.normal()) for i in "abc" for tag in "AB"],
                "Link": [(*pair, random.normal()) for pair in PAIRS],
            },
            facts={
                "Near": [PAIRS[at % 3]],
                "Word": [("a", ["the", "naïve cat"][at % 2]), ("c", "7")],
                "Hint": [("b", random.normal())],
            },
            id=str(at),
        )
        network = ground(program, [instance])
        values, _, objectives = worlds(network.problem)
        drawn = values[np.argmax(objectives + random.gumbel(size=len(values)))]
        (gold,) = network.true_atoms(drawn)
        yield replace(instance, gold={"Tag": gold["Tag"]} if hidden and at % 2 else gold)


def naive_objective(program, instances, method):
    """The loss plus the prior as a function of the program, by enumeration."""
    networks = [ground(program, [instance], learning=True) for instance in instances]
    tables = []
    for network, instance in zip(networks, instances, strict=True):
        values, holds, objectives = worlds(network.problem)
        values, holds = values[objectives > -math.inf], holds[objectives > -math.inf]
        named = [at for at, name in enumerate(program.predicates) if name in instance.gold]
        wrong = (values != network.assignment([instance.gold])) & np.isin(network.predicate, named)
        tables.append((values, holds, wrong.sum(axis=1)))

    def objective(program):
        free = [rule.weight for rule in program.rules[1:-2]]
        total = sum(x**2 for x in free + [scale - 1 for scale in program.scales.values()]) / 8
        for network, (values, holds, wrong) in zip(networks, tables, strict=True):
            problem = network.reweighted(program).problem
            scores = values @ problem.scores + holds @ np.nan_to_num(problem.weights, posinf=0)
            if method == "margin":
                total += (scores + wrong).max() - scores[wrong == 0].max()
            else:
                total += logsumexp(scores) - logsumexp(scores[wrong == 0])
        return total

    return objective


def moved(program, step):
    rules = list(program.rules)
    for at, change in enumerate(step[2:], 1):
        rules[at] = replace(rules[at], weight=rules[at].weight + change)
    scales = {name: program.scales[name] + step[at] for at, name in enumerate(("Tag", "Link"))}
    return replace(program, rules=tuple(rules), scales=scales)


def numbers(program):
    return [*program.scales.values(), *(rule.weight for rule in program.rules[1:-2])]


@pytest.fixture(scope="module", params=[False, True], ids=["labelled", "partly labelled"])
def data(request):
    return list(examples(24, request.param))


def test_the_written_program_is_where_the_naive_likelihood_is_flat(data):
    learned = learn(parse_program(RULES), data)
    program = parse_program(program_text(learned.program))
    assert program == learned.program and learned.converged and not learned.sampled
    objective = naive_objective(program, data, "likelihood")
    for step in 1e-4 * np.eye(8):
        slope = (objective(moved(program, step)) - objective(moved(program, -step))) / 2e-4
        assert abs(slope) < 2e-3


def test_no_step_improves_the_naive_hinge(data):
    learned = learn(parse_program(RULES), data, method="margin")
    objective = naive_objective(learned.program, data, "margin")
    best = objective(learned.program)
    steps = np.random.default_rng(0).normal(0, 0.02, (30, 8))
    assert learned.converged
    assert min(objective(moved(learned.program, step)) for step in steps) > 0.997 * best


def test_sampling_learns_what_exact_sums_do(data, monkeypatch):
    program = parse_program(RULES)
    expected = numbers(learn(program, data).program)
    monkeypatch.setattr(circuits, "_try_in_turn", lambda *arguments: None)
    learned = learn(program, data)
    assert learned.sampled == learned.components and learned.converged
    assert numbers(learned.program) == pytest.approx(expected, abs=0.08)
    assert learn(program, data).program == learned.program


def test_fixed_rules_stay_and_plus_rules_are_written_out(data):
    before = parse_program(RULES)
    after = learn(before, data).program
    assert (after.rules[0], *after.rules[-2:]) == (before.rules[0], *before.rules[-2:])
    assert [rule_text(rule).split(" ", 1)[1] for rule in after.rules[4:-2]] == [
        "Word(i, 7) => Tag(i, A)",
        'Word(i, "naïve cat") => Tag(i, A)',
        'Word(i, "the") => Tag(i, A)',
    ]


CUES = parse_program(
    "*Cue(item)\n*Anti(item)\n*Rare(item)\nPos(item)\n"
    "0.1 Cue(x) => Pos(x)\n0.1 Anti(x) => Pos(x)\n3 Rare(x) => Pos(x)"
)


def items(prefix, count):
    return [(f"{prefix}{at}",) for at in range(count)]


def cue_world():
    true = {"Cue": items("C", 20), "Anti": items("A", 20), "Pos": items("C", 16) + items("A", 5)}
    return Evidence(true=true)


@pytest.mark.parametrize(
    "settings, expected",
    [
        ({}, [1.2885, -1.031, 3]),
        ({"deviation": 1000}, [math.log(4), -math.log(3), 3]),
        ({"deviation": 0.001}, [0, 0, 3]),
        ({"deviation": 0.001, "towards": "start"}, [0.1, 0.1, 3]),
    ],
)
def test_the_prior(settings, expected):
    program = learn(CUES, cue_world(), query=["Pos"], **settings).program
    assert [rule.weight for rule in program.rules] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("prior", [0.05, 0.95])
def test_priors_on_an_unlabelled_predicate_count(prior):
    program = parse_program("Pos(item)\nAux(item)\n0.1 Aux(x) => Pos(x)")
    scores = {"Aux": [(*row, math.log(prior / (1 - prior))) for row in items("C", 20)]}
    learned = learn(
        program, Evidence({"Pos": items("C", 16)}, scores=scores), query=["Pos"]
    ).program

    weights = np.linspace(-5, 5, 10_001)
    false = 1 - prior + prior * np.exp(-weights)
    posterior = 4 * np.log(false) - 20 * np.log(1 + false) - weights**2 / 8
    assert learned.rules[0].weight == pytest.approx(weights[posterior.argmax()], abs=2e-3)
    assert not learned.scales


def test_overconfident_scores_get_a_small_scale():
    random = np.random.default_rng(0)
    odds = random.normal(0, 2, 3000)
    gold = np.flatnonzero(odds > random.logistic(size=3000))
    instance = Instance({"P": list(enumerate(50 * odds))}, gold={"P": gold[:, None].tolist()})
    learned = learn(parse_program("P(item)"), [instance])
    assert learned.program.scales["P"] == pytest.approx(1 / 50, rel=0.1)


@pytest.mark.parametrize("method", ["likelihood", "margin"])
def test_gold_out_of_reach_is_replaced_and_counted(method):
    program = parse_program("*Bad(x)\nP(x)\nQ(x)\nP(x) => Q(x).\nBad(x) => P(x).\n"
                            "Bad(x) => !Q(x).\n0 P(x)")  # fmt: skip
    scores = {"P": [("a", 1.0)], "Q": [("a", 0.5)]}
    clean = Instance(scores, gold={"P": [("a",)], "Q": [("a",)]})
    outside = replace(clean, gold={"P": [("a",), ("z",)], "Q": [("a",)]})
    inconsistent = replace(clean, gold={"P": [("a",)], "Q": []})
    hopeless = replace(clean, facts={"Bad": [("a",)]})
    learned = learn(program, [clean, outside, inconsistent, hopeless], method=method)
    assert (learned.outside, learned.inconsistent, learned.skipped) == (1, 1, 1)
    assert "Learned from 3 of 4" in str(learned)
    expected = learn(program, [clean] * 3, method=method).program
    assert learned.program.rules[-1].weight == pytest.approx(expected.rules[-1].weight, abs=1e-3)


def test_soften_keeps_keys_and_soft_rules():
    program = parse_program(RULES)
    softened = soften(program, 1.5)
    assert softened.rules[0].text == "1.5 Link(i, j) => !Link(j, i)"
    assert softened.rules[1:] == program.rules[1:] and softened.predicates == program.predicates


@pytest.mark.parametrize(
    "instances, settings, message",
    [
        ([], {}, "no instance"),
        ([Instance({"Pos": [("a", 1)]}, id="x")], {}, "'x': there is no .gold"),
        ([Instance({"Pos": [("a", 1)]}, gold={"Cue": []})], {}, "in facts, not gold"),
        ([Instance({"Pos": [("a", 1)]}, gold={})], {}, "labels no candidate"),
        ([Instance({"Pos": [("a", 1)]}, gold={"Poss": []})], {}, "did you mean 'Pos'"),
        ([], {"deviation": math.nan}, "deviation"),
        ([], {"method": "margins"}, "did you mean 'margin'"),
        (Evidence(), {}, "needs a query"),
    ],
)
def test_mistakes_are_named(instances, settings, message):
    with pytest.raises(InputError, match=message):
        learn(CUES, instances, **settings)


def test_the_command_writes_rules_that_load(cli, tmp_path, data):
    rules, lines, out = (tmp_path / name for name in ("my rules.mln", "a.jsonl", "out.mln"))
    rules.write_text(RULES, encoding="utf-8")
    fields = ("id", "scores", "facts", "gold")
    lines.write_text("\n".join(json.dumps({f: getattr(it, f) for f in fields}) for it in data))
    result = cli("learn", rules, lines, "--out", out, "--soften")
    assert (result.code, result.out) == (0, "") and "Learned from 24 of 24" in result.err
    assert load_program(out) == learn(soften(parse_program(RULES)), data).program


@pytest.mark.parametrize("keyed", [False, True])
def test_a_margin_keeps_the_scores_that_it_would_ignore(keyed):
    def instance(score, true):
        if keyed:
            rows = [("a", "Yes", score), ("a", "No", 0.0)]
            return Instance({"P": rows}, gold={"P": [("a", "Yes" if true else "No")]})
        return Instance({"P": [("a", score)]}, gold={"P": [("a",)] * true})

    program = parse_program("P(x, l!)\n0 P(x, Yes)" if keyed else "P(x)\n0 P(x)")
    data = [instance(score, n < true) for score, true in ((-1.0, 4), (-3.0, 1)) for n in range(10)]
    learned = learn(program, data, method="margin")
    assert "The scale of P was left alone" in learned.summary()
    assert Rules(learned.program).best(instance(5.0, True)).true == instance(5.0, True).gold
    assert "left alone" not in learn(program, data).summary()


def test_a_margin_that_can_only_choose_nothing_is_refused():
    world = Evidence(true={"Cue": items("C", 20), "Pos": items("C", 4)})
    with pytest.raises(InputError, match=r"choosing no atom of Pos.*'likelihood'"):
        learn(CUES, world, query=["Pos"], method="margin")
    assert learn(CUES, cue_world(), query=["Pos"], method="margin").converged
