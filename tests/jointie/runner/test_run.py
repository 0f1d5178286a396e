import json
import math
import random
from dataclasses import replace
from statistics import fmean

import pytest

from jointie import cache
from jointie.runner import stages
from jointie.runner.manifest import Experiment
from jointie.runner.plan import Plan
from jointie.solvers.solver import SolverUnavailable
from jointie.tasks import get_task
from tests.jointie.runner import toy
from tests.jointie.runner.lab import find, scores


def test_the_figures_are_those_of_the_obvious_computation(lab):
    results = lab.run("define.pipeline.settings.bias = 0").results
    questions = list(toy.questions())
    blurred = toy.Noisy(seed=0, noise=1.0, shift=0).score([it.unlabelled() for it in questions])
    values = [it["values"] for it in blurred]
    right = [it.index(max(it)) in gold.picked for it, gold in zip(values, questions, strict=True)]
    row = find(results, "ilp")
    assert row["low"] < row["value"] == pytest.approx(fmean(right)) and row["value"] < row["high"]
    assert (row["task"], row["scorer"], row["solver"]) == ("toy", "noisy", "auto")
    assert find(results, "ilp", fold=2, seed=0)["value"] == pytest.approx(fmean(right[40:]))
    long = [hit for hit, it in zip(right, values, strict=True) if len(it) > 3]
    assert find(results, "ilp", subset="long")["value"] == pytest.approx(fmean(long))
    broken = sum(sum(value > 0 for value in it) != 1 for it in values)
    assert find(results, "pipeline", "violations")["value"] == broken > 0
    assert find(results, "ilp", "violations")["value"] == 0
    assert find(results, "ilp", table="solvers")["objective"] >= sum(map(max, values)) - 80
    folds = [find(results, "pipeline", fold=fold, seed=0)["value"] for fold in (1, 2)]
    assert find(results, "pipeline", "pick.f1.fold_mean")["value"] == pytest.approx(fmean(folds))
    assert find(results, "scorer", "candidates.recall")["value"] == 1

    tests = {
        (it["system"], it["baseline"]): it for it in results["comparisons"] if not it["subset"]
    }
    assert set(tests) == {("ilp", "pipeline"), ("mln", "pipeline"), ("mln", "ilp")}
    gain = row["value"] - find(results, "pipeline")["value"]
    assert tests["ilp", "pipeline"]["difference"] == pytest.approx(gain)


def test_test_labels_choose_nothing(lab):
    before = lab.run("folds = [1]").results["tuning"]
    questions = list(toy.questions())
    lab.corpus([replace(it, picked=(0, 1)) for it in questions[:40]] + questions[40:])
    assert lab.run("folds = [1]").results["tuning"] == before
    assert len(lab.trainings) == 1


def test_derived_systems_and_variants(lab):
    (lab.folder / "two.mln").write_text("Pick(item)\nCOUNT(i: Pick(i)) = 2.\n")
    results = lab.run("""
        folds = [1]
        compare = [["free", "ilp"]]
        define.free = { base = "ilp", remove = ["one", "some"] }
        define.loose = { base = "ilp", soften = { one = 0, some = 0 } }
        define.firm = { base = "mln", harden = ["one"], solver = "highs" }
        define.two = { base = "ilp", rules = "two.mln" }
        define.taught = { base = "mln", learn = true, settings = { "weight.one" = 0.5 } }
        variants.exact = { settings = { noise = 0 }, systems = ["ilp"] }
        variants.short = { split = { first = 20 }, systems = ["ilp"] }
        variants.bias = { over = "system_settings.bias", values = [-9, 9], systems = ["pipeline"] }
    """).results

    def value(*arguments, **wanted):
        return find(results, *arguments, **wanted)["value"]

    assert value("free") == value("loose") == value("pipeline") != value("ilp")
    assert value("firm", solver="highs") == value("ilp")
    assert value("two", "violations") == 40
    assert find(results, "taught", table="tuning", fold=1, seed=0)["learning"]
    assert value("ilp", variant="exact") == 1
    assert [value("pipeline", "pick.recall", variant=f"bias={it}") for it in (-9, 9)] == [0, 1]
    pairs = {(it["variant"], it["system"], it["baseline"]) for it in results["comparisons"]}
    assert {("exact", "ilp", "ilp"), (None, "firm", "mln"), (None, "free", "ilp")} <= pairs
    assert ("short", "ilp", "ilp") not in pairs  # other documents: no paired test


def test_each_change_redoes_what_depends_on_it_and_no_more(lab, monkeypatch, tmp_path):
    rules, common, shift = (lab.folder / name for name in ("a.mln", "b.mln", "shift.txt"))
    rules.write_text('#include "b.mln"\n')
    common.write_text("Pick(item)\nCOUNT(i: Pick(i)) = 1.\n")
    shift.write_text("0")
    text = """
        folds = [1]
        systems = ["pipeline", "ilp"]
        define.ilp.rules = "a.mln"
        scorers.noisy.shift = "shift.txt"
    """
    first = lab.run(text).results
    assert lab.run(text).results == first  # times included: nothing ran

    def redone(trainings, *overrides):
        before = len(lab.trainings)
        results = lab.run(text, *overrides).results
        assert len(lab.trainings) - before == trainings
        with monkeypatch.context() as cold:
            cold.setenv("JOINTIE_CACHE", str(tmp_path / str(len(lab.trainings))))
            assert scores(results) == scores(lab.run(text, *overrides).results) != scores(first)

    redone(0, "solvers=['highs']")
    redone(0, "define.pipeline.settings.bias=5")
    redone(1, "scorers.noisy.noise=2")
    redone(1, "seeds=[3]")
    shift.write_text("-3")
    redone(1)
    shift.write_text("0")
    common.write_text("Pick(item)\nCOUNT(i: Pick(i)) = 2.\n")
    redone(0)
    common.write_text("Pick(item)\nCOUNT(i: Pick(i)) = 1.\n")
    lab.corpus(replace(it, values=it.values[::-1]) for it in toy.questions())
    redone(1)


def test_a_model_is_shared_by_manifests_until_its_version_changes(lab, monkeypatch):
    lab.run('folds = [1]\nsystems = ["pipeline"]')
    lab.run('folds = [1]\nsystems = ["pipeline"]\n[experiments.other.scorers.noisy]\nnoise = 1')
    assert len(lab.trainings) == 1
    monkeypatch.setattr(toy.Noisy, "version", 2)
    lab.run('folds = [1]\nsystems = ["pipeline"]')
    assert len(lab.trainings) == 2


def test_retime_decodes_again_and_nothing_else(lab):
    first = lab.run("folds = [1]").results
    files = {entry.path: entry.path.stat().st_ino for entry in cache.entries()}
    again = lab.run("folds = [1]", retime=True).results
    assert scores(again) == scores(first)
    assert {path.parent.name for path in files if path.stat().st_ino != files[path]} == {"answers"}


def test_a_linked_corpus_keeps_the_name_of_its_link(tmp_path):
    (tmp_path / "reviews").symlink_to(get_task("opinion").sample)
    plan = Plan("linked", Experiment(task="opinion", corpus="reviews"), tmp_path)
    assert plan.about(plan.contenders[0])["corpus"] == "reviews"


def test_a_collapsed_run_is_flagged(lab, monkeypatch):
    monkeypatch.setenv("TOY_FAULT", "collapse")
    results = lab.run('folds = [1]\nseeds = [0, 1, 2]\nsystems = ["pipeline"]').results
    assert [(it["seed"], it["value"]) for it in results["collapsed"]] == [(1, 0)]


def test_a_missing_solver_fails_only_if_it_gives_the_scores(lab, cli, monkeypatch):
    def get_solver(name, real=stages.get_solver):
        if name == "cbc":
            raise SolverUnavailable("pip install pulp")
        return real(name)

    monkeypatch.setattr(stages, "get_solver", get_solver)
    done = cli("run", lab.write('folds = [1]\nsolvers = ["auto", "cbc"]'), "--jobs", 1)
    assert done.code == 0
    said = " ".join(done.out.split())
    assert "proven optimal by auto. cbc is not available: pip install pulp" in said
    assert "40 of 40 solved" in (lab.folder / "runs/trial/report.md").read_text()
    assert lab.run('folds = [1]\nsolvers = ["cbc"]').exit_code == 2


def test_rules_that_cannot_hold_are_reported(lab):
    (lab.folder / "three.mln").write_text("Pick(item)\nCOUNT(i: Pick(i)) >= 2.\n!Pick(0).\n")
    finished = lab.run('systems = ["ilp"]\ndefine.ilp.rules = "three.mln"')
    short = sum(len(it.values) < 3 for it in toy.questions())
    assert finished.exit_code == 3
    assert find(finished.results, "ilp", table="solvers")["solved"] == 80 - short
    assert f"cannot hold in {short}" in finished.results["experiments"][0]["warnings"][0]


def test_publishing_drops_gurobi_times_and_paths(lab, cli, tmp_path):
    pytest.importorskip("gurobipy")
    elsewhere = tmp_path / "private place" / "shift.txt"
    elsewhere.parent.mkdir()
    elsewhere.write_text("0")
    path = lab.write('folds = [1]\nsystems = ["ilp"]\nsolvers = ["auto", "gurobi"]')
    overrides = ["--set", f"scorers.noisy.shift={elsewhere}", "--set", "notes=see /srv/me/a.txt"]
    assert cli("run", path, "--jobs", 1, "--publish", *overrides).code == 0
    own = json.loads((lab.folder / "runs/trial/results.json").read_text())
    assert find(own, "ilp", "seconds", solver="gurobi")["value"] > 0
    folder = lab.folder / "experiments/results/trial"
    texts = {file.name: file.read_text() for file in folder.glob("r*")}
    assert set(texts) == {"results.json", "report.md"}
    for text in texts.values():
        assert "private" not in text and "/srv" not in text and str(tmp_path) not in text
    published = json.loads(texts["results.json"])
    assert scores(published) == scores(own)
    assert [row["solver"] for row in published["rows"] if row["metric"] == "seconds"] == ["auto"]
    row = find(published, "ilp", table="solvers", solver="gurobi")
    assert row["seconds"] is row["solve_seconds"] is None
    (line,) = [it for it in texts["report.md"].splitlines() if it.startswith("| ilp | gurobi")]
    assert line.startswith("| ilp | gurobi | – | – |")


def test_the_sample_runs_in_place_of_an_absent_corpus(lab, cli, monkeypatch):
    monkeypatch.setattr(toy.Toy, "sample", lab.folder / "corpus.jsonl")
    monkeypatch.setattr(toy.Toy, "sample_note", "synthetic")
    (lab.folder / "small.toml").write_text(
        'task = "toy"\ncorpus = "sample"\nsystems = ["pipeline"]'
    )
    (lab.folder / "real.toml").write_text('task = "toy"\ncorpus = "norec"\nsample = "small.toml"')
    refused = cli("run", "real.toml")
    assert refused.code == 2 and "jointie data fetch norec" in refused.err
    done = cli("run", "real.toml", "--or-sample", "--jobs", 1)
    assert done.code == 0 and "synthetic sample data" in done.out
    assert done.out.endswith("jointie data fetch norec && jointie run real.toml\n")


def test_probabilities_are_refused_until_the_manifest_says_so_and_then_equal_logits(lab, cli):
    def run(to_score, *flags):
        logits = random.Random(0)
        with (lab.folder / "scored.jsonl").open("w") as file:
            for number in range(20):
                scores = [[item, to_score(logits.gauss(-item, 1))] for item in range(3)]
                line = {"id": number, "scores": {"Pick": scores}, "gold": {"Pick": [[0]]}}
                print(json.dumps(line), file=file)
        done = cli("run", "mine.toml", "--jobs", 1, "--out", "run", *flags)
        return done if done.code else json.loads((lab.folder / "run/results.json").read_text())

    def probability(logit):
        return 1 / (1 + math.exp(-logit))

    (lab.folder / "rules.mln").write_text("Pick(item)\nCOUNT(i: Pick(i)) <= 1.\n")
    text = 'rules = "rules.mln"\ncorpus = "scored.jsonl"\nsystems = ["pipeline", "ilp"]'
    (lab.folder / "mine.toml").write_text(text)
    refused = run(probability)
    assert refused.code == 2 and "'kind' in the manifest" in refused.err
    assert scores(run(probability, "--set", "kind=probabilities")) == scores(run(float))
