"""Scoring, comparing and merging anyone's predictions."""

import json
import random

import pytest

import jointie
from jointie.extraction.passage import Link
from jointie.tasks.spans import TASK

TEXT = "Ada Dell Oslo Bo"


def record(types, *links, id="d"):
    """``types`` has a label for each word, or a dash."""
    labelled = [(it, word) for it, word in zip(types.split(), TEXT.split(), strict=True)]
    kept = [number for number, (label, _) in enumerate(labelled) if label != "-"]
    return {
        "id": id,
        "text": TEXT,
        "spans": [{"text": labelled[n][1], "label": labelled[n][0]} for n in kept],
        "links": [{"label": it, "from": kept.index(a), "to": kept.index(b)} for a, b, it in links],
    }


GOLD = [record("P F L P", (0, 1, "Works"), (3, 1, "Works"), (1, 2, "In"))]
GUESS = [record("P F F -", (0, 1, "Works"), (1, 2, "In"))]


def test_scores_worked_by_hand():
    scores = jointie.score("spans", GOLD, GUESS)
    expected = {
        "entity.precision": 2 / 3,
        "entity.recall": 2 / 4,
        "entity[P].f1": 2 / 3,
        "entity.macro_f1": (2 / 3 + 2 / 3 + 0) / 3,
        "relation.boundaries.f1": 4 / 5,
        "relation.strict.f1": 2 / 5,
        "relation.strict.macro_f1": (2 / 3 + 0) / 2,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert jointie.score("spans", GOLD, GUESS, ignore=["In"])["relation.strict.precision"] == 1


def test_a_symmetric_relation_counts_once_in_either_direction():
    gold = [record("P - - P", (0, 3, "Met"), (3, 0, "Met"))]
    guess = [record("P - - P", (3, 0, "Met"))]
    assert jointie.score("spans", gold, guess)["relation.strict.recall"] == 0.5
    assert jointie.score("spans", gold, guess, symmetric=["Met"])["relation.strict.recall"] == 1


def lines(path, records):
    path.write_text("".join(f"{json.dumps(it)}\n" for it in records))
    return path


def test_python_and_the_commands_agree(cli, tmp_path):
    gold, guess = lines(tmp_path / "gold.jsonl", GOLD), tmp_path / "guess"
    TASK.save(TASK.read(lines(tmp_path / "guess.jsonl", GUESS)), guess, "brat")
    scores = jointie.score("spans", GOLD, GUESS)
    assert json.loads(cli("score", "spans", gold, guess, "--json").out) == scores
    assert jointie.score(TASK, TASK.read(gold), str(guess)) == scores
    compared = jointie.compare("spans", GOLD, GOLD, GUESS)
    assert json.loads(cli("compare", "spans", gold, gold, guess, "--json").out) == compared
    assert compared["relation.strict.f1"]["difference"] == pytest.approx(3 / 5)
    assert "relation.strict, macro" in cli("score", "spans", gold, guess).out
    assert "entity[F].f1" in cli("compare", "spans", gold, gold, guess).out


def test_documents_must_match():
    assert jointie.score("spans", GOLD, [GOLD[0] | {"id": "other"}])["entity.f1"] == 1
    with pytest.raises(jointie.InputError, match="predicted: document 'd' has another text"):
        jointie.score("spans", GOLD, [GOLD[0] | {"text": f"So {TEXT}"}])
    with pytest.raises(jointie.InputError, match=r"predicted: record 1: spans\.0\.label"):
        jointie.score("spans", GOLD, [{"text": TEXT, "spans": [{"text": "Ada"}]}])


def test_a_label_for_none_can_be_ignored(cli, tmp_path):
    gold = [{"id": "1", "gold": {"Type": [["a", "P"], ["b", "F"]]}}]
    scores = {"Type": [("a", "P", 1), ("b", "None", 1), ("c", "None", 1)]}
    answers = [jointie.Rules.parse("Type(span, type!)").best(scores)]
    assert jointie.score("instances", gold, answers)["all.precision"] == pytest.approx(1 / 3)
    assert jointie.score("instances", gold, answers, ignore=["None"])["all.precision"] == 1
    files = lines(tmp_path / "g", gold), lines(tmp_path / "p", [answers[0].json() | {"id": "1"}])
    done = cli("score", "instances", *files, "--ignore", "None", "--json")
    assert json.loads(done.out)["all.precision"] == 1
    assert "did you mean 'None'?" in cli("score", "instances", *files, "--ignore", "none").err


def test_votes_are_settled_under_the_rules(cli, tmp_path):
    """Most call Dell a place, but all say that Ada works there."""
    sources = [[record(f"P {kind} - X", (0, 1, "Works"))] for kind in "LLLFF"]
    files = [lines(tmp_path / f"{n}.jsonl", source) for n, source in enumerate(sources)]
    gold = lines(tmp_path / "gold.jsonl", [GOLD[0] | {"text": f"{TEXT}."}])
    done = cli("merge", *files, "--gold", gold, "--out", tmp_path / "merged.jsonl")
    assert done.code == 0 and "outside the schema: X (5)" in done.err
    (merged,) = TASK.read(tmp_path / "merged.jsonl")
    assert [it.label for it in (*merged.entities, *merged.links)] == ["P", "F", "Works"]
    (unruled,) = jointie.merge(sources).documents
    assert [it.label for it in unruled.entities] == ["P", "L", "X"]
    own = "Entity(span, type?) Relation(span, span, r) Relation(a, b, Works) => Entity(b, F)."
    (ruled,) = jointie.merge(sources, rules=jointie.Rules.parse(own)).documents
    assert [it.label for it in ruled.entities] == ["P", "F", "X"]


def noisy(passage, chance):
    types = ["Person", "Company", "Place", "Thing"]
    changed = {
        it: it._replace(label=chance.choice(types)) if chance.random() < 0.3 else it
        for it in passage.entities
        if chance.random() < 0.8
    }
    links = [
        Link(changed[head], changed[tail], label)
        for head, tail, label in passage.links
        if head in changed and tail in changed and chance.random() < 0.6
    ]
    return passage.labelled(changed.values(), links)


def test_the_votes_needed_are_tuned_on_gold(cli, tmp_path):
    """These sources miss relations but invent none, so one vote should be enough."""
    gold, chance = TASK.read(TASK.sample)[:80], random.Random(0)
    sources = [[noisy(passage, chance) for passage in gold] for _ in range(5)]
    tuned = jointie.merge(sources, gold=gold[:40])
    assert (tuned.relation_votes, tuned.tuned_on, list(tuned.dropped)) == (1, 40, ["Thing"])
    assert cli("schema", "sample", "--out", tmp_path / "rules.mln").code == 0
    fixed = jointie.merge(sources, rules=tmp_path / "rules.mln")
    one, default, best = (
        jointie.score("spans", gold[40:], found[40:])["relation.strict.f1"]
        for found in (sources[0], fixed.documents, tuned.documents)
    )
    assert one + 0.2 < default < best
