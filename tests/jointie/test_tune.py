"""`Rules.tune`, and each rule's worth."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest

import jointie
from jointie import InputError, Instance, Rules

PICKS = "Pick(item)\nCOUNT(a: Pick(a)) <= 4."


def picks(count, shift, unit=1.0, seed=0):
    """Scores that rank well, and are all too low by ``shift``."""
    chance, instances = random.Random(seed), []
    for number in range(count):
        gold = chance.sample(range(8), chance.randint(1, 4))
        scores = [(at, chance.gauss(1.5 if at in gold else -1.5) - shift) for at in range(8)]
        rows = [(at, unit * score) for at, score in scores]
        instances.append(Instance({"Pick": rows}, gold={"Pick": list(zip(gold))}, id=str(number)))
    return instances


def f1(rules, instances):
    return jointie.score("instances", instances, list(rules.best(instances)))["all.f1"]


@pytest.mark.parametrize("unit", [1, 100])
def test_a_bias_is_found_in_any_unit_and_saved(tmp_path, unit):
    rules, test = Rules.parse(PICKS), picks(100, 2, unit, seed=1)
    tuned = rules.tune(picks(60, 2, unit))
    tuned.save(tmp_path / "tuned.mln")
    assert f1(rules, test) < 0.6
    assert f1(Rules.load(tmp_path / "tuned.mln"), test) == f1(tuned, test) > 0.88


def test_the_summary_gives_what_the_rules_then_score():
    rules, instances = Rules.parse(PICKS), picks(60, 2)
    tuned = rules.tune(instances)
    assert tuned.training.before == pytest.approx(f1(rules, instances))
    assert tuned.training.after == pytest.approx(f1(tuned, instances))
    assert tuned.tune(instances).training.after >= tuned.training.after


def test_settings_that_are_right_already_are_not_fitted_to_noise():
    rules = Rules.parse(PICKS)
    changed = [str(rules.tune(picks(30, 0, seed=seed))) != str(rules) for seed in range(5)]
    assert sum(changed) <= 1


def test_marginals_are_chosen_where_no_single_answer_does_as_well():
    """Rivals share their probability, so a lone atom of a lower score is the likelier."""
    rules = Rules.parse("Pick(item)\n*Rival(item)\nCOUNT(a: Rival(a), Pick(a)) <= 1.")
    rivals = [(f"r{n}", 1.0 + n / 100) for n in range(5)]
    facts = {"Rival": [[name] for name, _ in rivals]}
    instance = Instance({"Pick": [*rivals, ("lone", 0.5)]}, facts, {"Pick": [["lone"]]}, "1")
    tuned = rules.tune([instance] * 8)
    assert "#threshold Pick" in str(tuned) and tuned.best(instance)["Pick"] == [("lone",)]


def test_the_metric_decides():
    rules, instances = Rules.parse(PICKS), picks(60, 0)

    def chosen(metric):
        return sum(len(it["Pick"]) for it in rules.tune(instances, metric=metric).best(instances))

    assert chosen("precision") < chosen("f1") < chosen("Pick.recall")
    assert chosen(lambda gold, true: -len(true["Pick"])) < chosen("precision")
    with pytest.raises(InputError, match="did you mean 'recall'"):
        chosen("recal")


def test_the_command_keeps_shared_facts_in_their_file(tmp_path, cli):
    rules, scored, facts = (tmp_path / name for name in ("a.mln", "a.jsonl", "facts.json"))
    rules.write_text(f"*Banned(item)\n{PICKS}\nBanned(a) => !Pick(a).")
    facts.write_text('{"Banned": [[7]]}')
    records = ({"id": it.id, "scores": it.scores, "gold": it.gold} for it in picks(40, 2))
    scored.write_text("\n".join(map(json.dumps, records)))
    done = cli("tune", rules, scored, "--facts", facts)
    assert done.code == 0 and "F1 went from" in done.err
    assert str(Rules.parse(done.out)) != str(Rules.load(rules)) and "Banned(7)" not in done.out


def test_a_rules_worth_is_what_is_lost_without_it():
    instances = picks(80, -1.5)
    lines = ["Pick(item)", "COUNT(a: Pick(a)) <= 4.", "!Pick(0)."]
    rules = Rules.parse("\n".join(lines))
    audit = rules.audit([*instances, replace(instances[0], gold=None, id="unlabelled")])
    for number, (lost, low, high) in enumerate(audit.worth.values(), 1):
        without = Rules.parse("\n".join(lines[:number] + lines[number + 1 :]))
        assert lost == pytest.approx(f1(rules, instances) - f1(without, instances))
        assert low <= lost <= high
    assert list(audit.worth) == lines[1:]
    assert audit.worth[lines[1]].low > 0 and str(audit.worth[lines[1]]) in str(audit)


@pytest.mark.parametrize("call", ["tune", "discover", "audit"])
def test_a_misspelt_label_to_ignore_is_refused_but_not_an_absent_one(call):
    ask = getattr(Rules.parse("Type(word, type!)"), call)
    scores = {"Type": [("left", "None", 2.0), ("left", "Person", -1.0)]}
    instances = [Instance(scores, gold={"Type": [("left", "None")]})]
    with pytest.raises(InputError, match="did you mean 'None'"):
        ask(instances, ignore=["none"])
    assert ask(instances, ignore=["None", "Other"])


@pytest.mark.parametrize("call", ["tune", "discover", "audit", "learn", "ground"])
def test_a_batch_is_refused_where_instances_are_needed(call):
    with pytest.raises(InputError, match="not a Batch"):
        getattr(Rules.parse(PICKS), call)(jointie.Batch({"Pick": np.zeros((2, 3))}))


def test_instances_without_an_answer_are_reported():
    rules = Rules.parse("Pick(item)\nCOUNT(a: Pick(a)) >= 9.")
    with pytest.warns(jointie.JointieWarning, match="cannot hold in 2 of 2 instances"):
        rules.tune(picks(2, 0))
