"""Training from few labels and rules, from several corpora, and with missed mentions."""

import json
import random
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest

import jointie
from jointie.extraction.passage import Link, Passage
from jointie.mln.language.parser import parse_program
from jointie.tasks.spans import TASK, atoms, text_rules
from jointie.tasks.spans.coverage import marked_share

SAMPLE = TASK.read(TASK.sample)
TYPES = ("Person", "Company", "Place")


def only(passages, *types):
    return [it.keeping(one for one in it.entities if one.label in types) for it in passages]


def saved(passages, path):
    TASK.save(passages, path, "plain")
    return path


def extracted(model, text):
    records = jointie.Model.load(model).predict(text).records()
    return {(it["text"], it["label"]) for it in records if it["kind"] == "span"}


@pytest.fixture
def train(cli, tmp_path):
    def run(*arguments, rules=None):
        if rules is not None:
            (tmp_path / "mine.mln").write_text(rules)
            arguments = (*arguments, "--rules", tmp_path / "mine.mln")
        return cli("train", "spans", *arguments, "--out", tmp_path / "model")

    return run


@pytest.fixture
def five(tmp_path):
    return saved(SAMPLE[:5], tmp_path / "five.jsonl")


RULES = """
type = {Name, Year, Other}
*Cue(word, type)
Cue("dr", Name).
2 Entity(a, t), Before(a, w), Cue(w, s) => t = s
1.5 Text(a, "1999") => Entity(a, Year)
-0.5 Entity(a, t) ^ Start(a, 0) ^ Word(a, "the")
0.7 Entity(a, Other), End(a, n) => [n > 1]
Entity(a, t) => !First(a, ",").
Last(a, "ada"), First(a, "ada"), After(a, ",") => Entity(a, Name).
"""


def test_advice_is_what_each_span_gains_under_the_rules():
    declared = f"Entity(span, type?)\n{text_rules.DECLARATIONS}"
    passage = Passage.of_words("d", [["The", "Dr", "Ada", ",", "1999"]])
    guide = text_rules.Guide(parse_program(declared + RULES, "rules"), ["Year"], longest=5)
    advice = guide.advice(passage, 0, 5)
    soft = jointie.Rules.parse(declared + RULES[: RULES.index("Entity(a, t) => !First")])
    for first, last in combinations(range(6), 2):
        name = atoms.name_of(passage.characters(first, last))
        facts = text_rules.facts(passage, [(first, last)], text_rules.PREDICATES)
        for label in guide.types:
            chosen, left = (
                soft.best({"Entity": [(name, label, score)]}, facts).score for score in (50, -50)
            )
            place = advice.place(first, last, label)
            assert advice.soft[place] == pytest.approx(chosen - 50 - left)
            assert (advice.hard[place] < 0) == (first == 3)
            assert (advice.hard[place] > 0) == ((first, last, label) == (2, 3, "Name"))


@pytest.mark.parametrize(
    "rule",
    [
        '20 Text(a, "the moon") => Entity(a, Place)',
        'Before(a, "on"), Last(a, "moon") => Entity(a, Place).',
        'Entity(a, Place) := Text(a, "the moon").\nCOUNT(a: Entity(a, Place), End(a, 1)) >= 1.\n'
        'Entity(a, Place), End(a, 1) => Word(a, "the"), Start(a, 3).',
    ],
)
def test_a_rule_brings_in_a_span_that_the_scorer_did_not_propose(train, tmp_path, rule):
    text, model = "Ada works on the moon.", tmp_path / "model"
    assert train(saved(SAMPLE[:40], tmp_path / "some.jsonl")).code == 0
    (scores,) = jointie.Model.load(model).scorer.score([Passage.of_text("d", text)])
    assert "C13_21" not in [span for span, *_ in scores["entities"]]
    with (model / "rules.mln").open("a") as file:
        print(rule, file=file)
    assert ("the moon", "Place") in extracted(model, text)


def test_five_examples_are_all_trained_on_and_the_rules_are_saved(train, five, tmp_path):
    rules = 'type = {Year}\n// A year.\n9 Text(a, "1999") => Entity(a, Year)\n'
    done = train(five, rules=rules)
    assert done.code == 0 and "all 5 documents" in done.out and "cross-validation" in done.out
    (tmp_path / "mine.mln").unlink()
    assert "// A year." in (tmp_path / "model" / "rules.mln").read_text()
    assert ("1999", "Year") in extracted(tmp_path / "model", "Ada joined Dell in 1999.")


def test_rules_and_a_model_may_lie_beside_the_annotations(train, five, tmp_path):
    for _ in range(2):
        done = train(tmp_path, rules="1 Start(a, 0) => Entity(a, Person)")
        assert done.code == 0 and "all 5 documents" in done.out and "left out" not in done.err


def test_development_documents_correct_the_weight_of_a_wrong_rule(train, tmp_path):
    rules = '[Label] "wrong" 4 Start(a, 0) => !Entity(a, Person)\n'
    assert train("sample", rules=rules).code == 0
    program = jointie.Model.load(tmp_path / "model").fitted.program
    assert next(rule.weight for rule in program.rules if rule.label == "wrong") < 3.5


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ('2 Word(a, "Dell") => Entity(a, Company)', 'write "dell"'),
        ('2 Word(a, "new york") => Entity(a, Place)', "not one word"),
        ('2 Word(a, "dell") => Entity(a, Compny)', "Company"),
        ('2 Wrd(a, "dell") => Entity(a, Company)', "'Word'"),
        ("COUNT(a: Entity(a, Compny)) <= 1.", "Company"),
    ],
)
def test_a_slip_in_the_rules_is_refused_at_its_line(train, five, tmp_path, rule, message):
    done = train(five, rules=f"// mine\n{rule}\n")
    assert done.code == 2 and "mine.mln:2" in done.err and message in done.err
    assert not (tmp_path / "model").exists()


def by_type(folder):
    folder.mkdir()
    return [saved(only(SAMPLE[n:150:3], it), folder / f"{it}.jsonl") for n, it in enumerate(TYPES)]


@pytest.mark.parametrize("together", [False, True])
def test_each_corpus_teaches_only_its_own_types(train, tmp_path, together):
    files = by_type(tmp_path / "parts")
    done = train(*([tmp_path / "parts"] if together else files))
    assert done.code == 0 and ("taken not to annotate" in done.err) == together
    assert float(done.out.split()[-1]) > 80  # the other types are no errors
    unseen = only(SAMPLE[150:], *TYPES)
    found = jointie.Model.load(tmp_path / "model").label(unseen)
    assert jointie.score("spans", unseen, found)["entity.f1"] > 0.8


def test_a_small_file_may_lack_a_type_by_chance(tmp_path):
    (tmp_path / "parts").mkdir()
    saved(SAMPLE[:100], tmp_path / "parts" / "large.jsonl")
    saved(only(SAMPLE[100:104], "Person", "Place"), tmp_path / "parts" / "small.jsonl")
    (split,) = TASK.splits(tmp_path / "parts", {})
    assert not any(it.unannotated for it in (*split.train, *split.dev, *split.test))


def test_a_corpus_without_relations_does_not_teach_their_absence(train, tmp_path):
    related = saved(SAMPLE[:40], tmp_path / "related.jsonl")
    bare = saved([it.labelled(it.entities) for it in SAMPLE[40:190]], tmp_path / "bare.jsonl")
    assert train(related, bare, "--system", "mln-learned").code == 0
    found = jointie.Model.load(tmp_path / "model").label(SAMPLE[190:])
    assert jointie.score("spans", SAMPLE[190:], found)["relation.strict.recall"] > 0.6


def test_unannotated_labels_are_unknown_to_learning():
    passage = Passage.of_words("d", [["Ada", "Dell"]])
    ada, dell = passage.entity(0, 1, "Person"), passage.entity(1, 2, "Company")
    scores = {
        "entities": [["C0_3", "Person", 0.9, True], ["C4_8", "Company", 0.9, True]],
        "links": [["C0_3", "C4_8", "WorksFor", 0.9]],
    }
    passage = passage.labelled([ada, dell], [Link(ada, dell, "WorksFor")])
    assert all(TASK.gold(passage, scores).values())
    bare = replace(passage.labelled([ada, dell]), unannotated=("WorksFor",))
    assert TASK.gold(bare, scores) == TASK.gold(passage, scores) | {"Relation": None}


def some_marked(passages, share):
    chance = random.Random(0)
    return [it.keeping(one for one in it.entities if chance.random() < share) for it in passages]


def test_missed_mentions_are_not_learned_as_absent(train, tmp_path):
    notes, recall = saved(some_marked(SAMPLE[:150], 0.35), tmp_path / "notes.jsonl"), []
    for flags in ([], ["--incomplete"]):
        assert train(notes, *flags).code == 0
        found = jointie.Model.load(tmp_path / "model").label(SAMPLE[150:])
        recall.append(jointie.score("spans", SAMPLE[150:], found)["entity.recall"])
    assert recall[1] > max(0.7, recall[0] + 0.1)


@pytest.mark.parametrize("share", [0.3, 0.7])
def test_the_share_of_marked_mentions_is_estimated(share):
    assert marked_share(some_marked(SAMPLE, share)) == pytest.approx(share, abs=0.12)


def test_simulated_scarcity_counts_every_label_and_spares_the_test_documents():
    (whole,) = TASK.splits(TASK.sample, {})
    small, large = (TASK.splits(TASK.sample, {"labels": n, "draws": 2}) for n in (5, 20))
    for few, more in zip(small, large, strict=True):
        assert few.train == more.train[:5] and not few.dev and few.test == whole.test
    assert small[0].train != small[1].train
    (dealt,) = TASK.splits(TASK.sample, {"one_type_each": True})
    assert all(len({one.label for one in it.entities}) <= 1 for it in (*dealt.train, *dealt.dev))
    (unmarked,) = TASK.splits(TASK.sample, {"keep_mentions": 0.3, "marked": 0.3})
    assert dealt.test == unmarked.test == whole.test


def test_the_rules_about_citations_help_on_real_ones(cli, corpora, tmp_path):
    rules = Path(__file__).parents[4] / "experiments" / "citations.mln"
    (tmp_path / "few.toml").write_text(
        f'task = "spans"\ncorpus = "{corpora / "citations"}"\nsystems = ["mln"]\n'
        f'split = {{ last = 30, labels = 5 }}\nvariants.rules.rules = "{rules}"\n'
    )
    assert cli("run", tmp_path / "few.toml", "--jobs", 1, "--out", tmp_path / "out").code == 0
    rows = json.loads((tmp_path / "out" / "results.json").read_text())["rows"]
    scores = {row["variant"]: row["value"] for row in rows if row["metric"] == "entity.f1"}
    assert scores["rules"] > scores[None] + 0.05
