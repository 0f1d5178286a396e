from dataclasses import replace
from uuid import uuid4

import pytest

from jointie import Model
from jointie.evaluation.bootstrap import holm
from jointie.report.markdown import markdown
from jointie.runner import jobs, plan, provenance, training
from tests.jointie.runner import toy
from tests.jointie.runner.lab import find

BASELINES = """
folds = [1]
systems = ["pipeline", "shy", "ilp", "mln"]
define.pipeline.settings.bias = 3
define.shy = { base = "pipeline", settings = { bias = 0 } }
"""


def main_tests(results):
    return [(it["system"], it["baseline"]) for it in results["comparisons"] if it["main"]]


def test_development_data_chooses_the_baseline_whatever_the_test_says(lab):
    questions = list(toy.questions())
    everything = [replace(it, picked=tuple(range(len(it.values)))) for it in questions[:40]]
    lab.corpus(everything + questions[40:])
    results = lab.run(BASELINES).results
    assert find(results, "pipeline")["value"] > find(results, "shy")["value"]
    assert main_tests(results) == [("ilp", "shy"), ("mln", "shy")]


def test_without_development_data_every_baseline_is_tested(lab, monkeypatch):
    monkeypatch.setattr(toy.Toy, "splits", lambda me, path, _: [toy.Split([], [], me.read(path))])
    assert len(main_tests(lab.run(BASELINES).results)) == 4


def test_the_primary_metric_is_corrected_and_its_steps_add_up(lab):
    finished = lab.run(BASELINES + 'primary = "pick.precision"')
    results = finished.results
    family = [it for it in results["comparisons"] if it["p_holm"]]
    assert {(it["metric"], it["subset"]) for it in family} == {("pick.precision", None)}
    assert [it["p_holm"] for it in family] == holm([it["p"] for it in family]) and len(family) == 6
    assert [(it["step"], it["system"]) for it in results["steps"]] == [
        ("tuned decoding without a solver", "shy"), ("exact search", "ilp"),
        ("soft or learned rules", "mln"),
    ]  # fmt: skip
    first, last = (find(results, it, "pick.precision")["value"] for it in ("pipeline", "mln"))
    assert sum(it["difference"] for it in results["steps"]) == pytest.approx(last - first)
    report = markdown(finished.typed)
    for expected in ("| ilp | +", "all 6 tests", "| exact search | +", ") | shy | ilp |"):
        assert expected in report


def test_a_bad_seed_widens_the_interval(lab, monkeypatch):
    monkeypatch.setenv("TOY_FAULT", "collapse")
    row = find(lab.run('seeds = [0, 1, 2]\nsystems = ["pipeline"]').results, "pipeline")
    assert row["high"] - row["low"] > 0.8


def test_a_lone_run_that_collapsed_is_flagged(lab, monkeypatch):
    lone = 'folds = [1]\nsystems = ["pipeline"]\n'
    assert not lab.run(lone).results["collapsed"]
    monkeypatch.setenv("TOY_FAULT", "collapse")
    results = lab.run(lone + "seeds = [1]").typed
    assert "pipeline collapsed in fold 1: 0.0, which is under 10.0." in markdown(results)

    questions = list(toy.questions())
    lab.corpus([replace(it, picked=(it.picked[0] - 1,)) for it in questions[:40]] + questions[40:])
    assert [it["reason"] for it in lab.run(lone).results["collapsed"]] == ["dev"]


def test_a_change_to_the_engine_tunes_again_and_trains_nothing(lab, monkeypatch, tmp_path, capsys):
    for name in ("solvers/search/simplex.py", "report/page.py"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("old")
    monkeypatch.setattr(provenance, "PACKAGE", tmp_path)
    for module in (plan, jobs):
        monkeypatch.setattr(module, "engine_version", provenance.engine_version.__wrapped__)

    def tunes_after_editing(name):
        (tmp_path / name).write_text(uuid4().hex)
        lab.run('folds = [1]\nsystems = ["ilp"]')
        return "tune trial" in capsys.readouterr().err

    edits = ("report/page.py", "report/page.py", "solvers/search/simplex.py")
    assert list(map(tunes_after_editing, edits)) == [True, False, True]
    assert len(lab.trainings) == 1


def test_rules_may_be_written_from_each_folds_training_documents(lab, monkeypatch):
    def rules(train):
        return f"// From {train[0].id}\nPick(item)\nCOUNT(i: Pick(i)) = {len(train)}.\n"

    def splits(task, path, options):
        found = task.read(path)
        return [toy.Split(found[:n], found[2:40], found[40:], n) for n in (1, 2)]

    ilp = replace(toy.TASK.systems["ilp"], rules=rules)
    monkeypatch.setattr(toy.TASK, "systems", {"ilp": ilp, "greedy": replace(ilp, search="greedy")})
    monkeypatch.setattr(toy.Toy, "splits", splits)
    results = lab.run().results
    assert find(results, "greedy", "violations")["value"] == 0
    assert find(results, "greedy")["value"] == find(results, "ilp")["value"]
    training.train("toy", ["corpus.jsonl"], lab.folder / "model", system="greedy", fold=2)
    assert (lab.folder / "model/rules.mln").read_text().startswith("// From g0-0\n")
    labelled = Model.load(lab.folder / "model").label(list(toy.questions()))
    assert {len(it.picked) for it in labelled} == {2}
