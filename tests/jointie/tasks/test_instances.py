import json
import shutil
from pathlib import Path

import pytest

import jointie
from jointie.runner import manifest, run
from jointie.tasks.instances import Instances
from tests.jointie.runner.lab import find

EXAMPLE = Path(__file__).parents[3] / "examples" / "no_python"


def write(path, *lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def test_the_example_needs_no_python_and_is_set_against_its_strongest_baseline():
    path = EXAMPLE / "compare.toml"
    finished = run.run(manifest.load(path), path, jobs=1)
    systems = ("pipeline", "ilp", "mln", "mln-learned")
    f1 = {name: find(finished.results, name, "all.f1")["value"] for name in systems}
    assert finished.exit_code == 0
    assert min(f1["ilp"], f1["mln"], f1["mln-learned"]) > f1["pipeline"] > 0.5
    assert find(finished.results, "pipeline", "violations")["value"] > 0
    assert find(finished.results, "ilp", "violations")["value"] == 0

    results = finished.results
    for name in ("cascade", "greedy"):
        row = find(results, name, "violations")
        assert (row["value"], row["solver"]) == (0, None)
    baselines = [it for it in results.experiments[0].systems if it.solver is None]
    strongest = max(baselines, key=lambda it: it.dev).system
    assert {it.baseline for it in results.comparisons if it.main} == {strongest}


def test_a_bias_spares_the_labels_that_are_not_counted():
    task = Instances(EXAMPLE / "rules.mln", ["None"])
    scores = {
        "scores": {"Entity": [[1, "Place", 1], [1, "None", 0]]},
        "facts": {},
        "ignore": ["None"],
    }
    biased = task.systems["greedy"].instance(scores, {"bias.Entity": -2})
    assert biased.scores == {"Entity": [[1, "Place", -1], [1, "None", 0]]}


def test_the_pipeline_takes_best_labels_and_positive_atoms_and_none_is_not_counted(tmp_path):
    rules = tmp_path / "rules.mln"
    rules.write_text(
        "Span(span, label!)\nLink(span, span)\nLink(a, b) => Span(a, O) ^ Span(b, N).\n"
    )
    case = {
        "scores": {
            "Span": [[1, "O", -2], [1, "N", -1], [2, "O", 3], [2, "N", 0]],
            "Link": [[1, 2, 0.1], [2, 1, -0.1]],
        },
        "gold": {"Span": [["1", "O"], ["2", "O"]], "Link": [["1", "2"]]},
    }
    write(tmp_path / "dev.jsonl", {"id": "a", **case})
    write(tmp_path / "held out.jsonl", {"id": "b", **case})
    path = tmp_path / "m.toml"
    path.write_text(
        'rules = "rules.mln"\ncorpus = "."\nsplit.test = "held out.jsonl"\n'
        'ignore = ["N"]\nsystems = ["pipeline"]'
    )
    results = run.run(manifest.load(path), path, jobs=1).results
    metrics = ("Span.precision", "Span.recall", "Link.f1", "all.f1", "violations")
    found = [find(results, "pipeline", metric)["value"] for metric in metrics]
    assert found == pytest.approx([1, 0.5, 1, 0.8, 1])  # both conjuncts fail in one grounding


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"id": "x", "scores": {}}, "expected 'gold'"),
        ({"id": "x", "scores": {"Entiti": [[0, "Person", 1]]}, "gold": {}}, "'Entity'"),
        ({"id": "x", "scores": {}, "gold": {"Entiti": [[0, "Person"]]}}, "'Entity'"),
        ({"id": "s150", "scores": {}, "gold": {}}, "s150"),
    ],
)
def test_a_mistake_in_an_instance_names_its_line(tmp_path, cli, line, message):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "instances.jsonl").open("a") as file:
        file.write(json.dumps(line))
    done = cli("run", tmp_path / "compare.toml", "--out", tmp_path)
    assert done.code == 2 and "instances.jsonl:151" in done.err and message in done.err


def test_cross_validation_tests_each_instance_once():
    splits = Instances().splits(EXAMPLE / "instances.jsonl", {"folds": 4})
    assert len({it.id for split in splits for it in split.test}) == 150
    for split in splits:
        assert (
            len({it.id for it in (*split.dev, *split.test)}) == len(split.dev + split.test) == 150
        )


def test_score_and_compare(tmp_path, cli):
    def answers(name, picks):
        lines = ({"id": f"d{at}", "gold": {"Pick": [[it]]}} for at, it in enumerate(picks))
        return write(tmp_path / name, *reversed(list(lines)))

    gold, good, poor = (
        answers(name, [1] * right + [2] * (40 - right))
        for name, right in (("gold", 40), ("good", 30), ("poor", 10))
    )
    assert json.loads(cli("score", "instances", gold, good, "--json").out)["Pick.f1"] == 0.75
    assert "75.0 (" in cli("score", "instances", gold, good).out
    found = json.loads(cli("compare", "instances", gold, good, poor, "--json").out)["all.f1"]
    assert (found["a"], found["b"], found["difference"]) == (0.75, 0.25, 0.5) and found["p"] < 0.01
    assert "+50.0 (" in cli("compare", "instances", gold, good, poor).out

    short = answers("short", [1] * 38)
    refused = cli("score", "instances", gold, short)
    assert refused.code == 2 and "2 documents" in refused.err and "'d39'" in refused.err
    assert "does not have" in cli("score", "instances", short, gold).err


def score(gold, true, **options):
    records = [{"id": 1, "gold": gold}], [{"id": 1, **true}]
    return jointie.score("instances", *records, **options)


def test_clusters_are_closed_before_they_are_counted():
    rules = jointie.Rules.parse("Coref(m, m)\n#equivalence Coref")
    answer = rules.best({"Coref": {("a", "b"): 2.0, ("b", "c"): 2.0}})
    true = {key: answer.json()[key] for key in ("true", "clusters")}
    assert score({"Coref": [["b", "a"], ["b", "c"]]}, true)["all.f1"] == 1
    assert score({"Coref": [["b", "a"]]}, true)["all.precision"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("none", ["None", "NONE", "no_relation", "nil"])
def test_a_label_for_none_is_not_counted_unless_the_user_says_so(none):
    rest = [[f"w{n}", none] for n in range(9)]
    gold, true = {"Type": [["Ada", "Person"], *rest]}, {"true": {"Type": [["Ada", none], *rest]}}
    assert score(gold, true)["all.f1"] == 0
    assert score(gold, true, ignore=[""])["all.f1"] == pytest.approx(0.9)


def test_a_frequent_label_that_may_mean_none_is_refused_but_not_in_a_small_file():
    def gold(others):
        return {"Type": [["Ada", "Person"], *([f"w{n}", "Other"] for n in range(others))]}

    with pytest.raises(jointie.InputError, match="has the label 'Other'"):
        score(gold(30), {"true": gold(30)})
    assert score(gold(30), {"true": gold(0)}, ignore=["Other"])["all.f1"] == 1
    assert score(gold(3), {"true": gold(0)})["all.recall"] == 0.25


def test_an_unlabelled_predicate_is_not_counted():
    found = score(
        {"Type": [["a", "T"]], "Link": None}, {"true": {"Type": [["a", "T"]], "Link": [[1, 2]]}}
    )
    assert found["all.f1"] == 1


def test_every_tuned_system_gets_a_bias():
    for name, system in Instances(EXAMPLE / "rules.mln").systems.items():
        assert ("bias.Entity" in system.grid) == (name not in ("pipeline", "ilp"))


@pytest.mark.parametrize("labelled", [["Parent"], ["Child"], ["Parent", "Child"]])
def test_an_inverse_of_two_predicates_counts_under_each_and_once_in_all(tmp_path, labelled):
    rules = tmp_path / "rules.mln"
    rules.write_text("Parent(e, e) Child(e, e) Old(e) #inverse Parent(a, b) = Child(b, a)")
    spelt = {"Parent": [[1, 2]], "Child": [[2, 1]]}
    gold = {"Old": [[1]], **{name: spelt[name] for name in labelled}}
    found = score(gold, {"true": {"Parent": [[1, 2]]}}, rules=rules)
    assert [found[f"{name}.f1"] for name in labelled] == [1] * len(labelled)
    assert (found["all.precision"], found["all.recall"]) == (1, 0.5)


def test_a_thing_that_is_spelt_like_an_ignored_label_is_counted(tmp_path):
    rules = tmp_path / "rules.mln"
    rules.write_text("Tag(token, tag!) Link(token, token)")
    gold = {"Tag": [[0, 1], [1, 0]], "Link": [[1, 0]]}
    found = score(gold, {"true": gold}, ignore=["0"], rules=rules)
    assert found["Tag.f1"] == found["Link.f1"] == 1
    words = {"Tag": [["O", "B"], ["dear", "O"]]}
    assert score(words, {"true": words})["Tag.f1"] == 1


def test_an_unlabelled_instance_is_no_exact_match():
    gold = [{"id": "1", "gold": {"Pick": [[1]]}}, {"id": "2", "gold": {"Pick": None}}]
    answers = [{"id": it["id"], "true": {"Pick": [[2]]}} for it in gold]
    assert jointie.score("instances", gold, answers)["exact.f1"] == 0


def test_scoring_does_not_ask_what_kind_the_scores_are(tmp_path):
    rules = tmp_path / "rules.mln"
    rules.write_text("Pick(item)")
    scores = {"Pick": [[n, n / 40] for n in range(1, 40)]}
    gold = write(tmp_path / "gold.jsonl", {"id": "1", "scores": scores, "gold": {"Pick": [[39]]}})
    answers = [{"id": "1", "true": {"Pick": [[39]]}}]
    assert jointie.score("instances", gold, answers, rules=rules)["all.f1"] == 1
