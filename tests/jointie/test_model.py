"""The example plugin, installed as a user would install it, through every command."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jointie.model import Model
from jointie.runner import manifest, run
from tests.jointie.runner.lab import find

PLUGIN = Path(__file__).parents[2] / "examples" / "coreference_plugin"
TEXT = (
    "Zoë 😀 waved.\n\n  Ada paid Marlow, and then it sued her.\n"
    "Marlow paid Ada, and then he sued her."
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    offline = ["--no-index", "--no-build-isolation", "--no-deps", "--disable-pip-version-check"]
    command = [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", folder, PLUGIN]
    subprocess.run(command, check=True, capture_output=True)
    return folder


@pytest.fixture
def model(site, monkeypatch, tmp_path, cli):
    monkeypatch.syspath_prepend(site)
    done = cli(
        "train", "coreference", "sample", "--out", tmp_path / "made", "--set", "smoothing=0.4"
    )
    assert done.code == 0 and "pair" in done.out
    shutil.rmtree(os.environ["JOINTIE_CACHE"])
    return (tmp_path / "made").rename(tmp_path / "moved model")


def test_the_plugin_runs_from_a_manifest(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    path = PLUGIN / "coreference.toml"
    results = run.run(manifest.load(path), path, jobs=1).results
    f1 = [find(results, it, "pair.f1", solver=solver)["value"] for it, solver in
          (("pipeline", None), ("ilp", "auto"))]  # fmt: skip
    assert f1[1] > f1[0] > 0
    assert results.provenance.versions["jointie-coreference"] == "0.1.0"


def test_predictions_point_into_the_text(model, cli, tmp_path):
    done = cli("predict", model, TEXT)
    lines = [json.loads(line) for line in done.out.splitlines()]
    for part in [*lines, *(span for line in lines for span in line["spans"])]:
        assert TEXT[part["start"] : part["end"]] == part["text"]
    found = [[(it["text"], it["label"]) for it in line["spans"]] for line in lines[1:]]
    assert found == [
        [("Ada", "Woman"), ("Marlow", "Company"), ("it", "Company"), ("her", "Woman")],
        [("Marlow", "Man"), ("Ada", "Woman"), ("he", "Man"), ("her", "Woman")],
    ]
    assert [(it["from"], it["to"]) for it in lines[1]["links"]] == [(0, 3), (1, 2)]
    assert all(0.5 < it["confidence"] <= 1 for line in lines[1:] for it in line["spans"])
    assert [it.json() for it in Model.load(model).predict(TEXT)] == lines

    quick = [
        json.loads(it) for it in cli("predict", model, TEXT, "--no-marginals").out.splitlines()
    ]
    assert [it["links"] for it in quick] == [it["links"] for it in lines]
    assert {span["confidence"] for it in quick for span in it["spans"]} == {None}

    saved = tmp_path / "from windows.txt"
    saved.write_bytes(TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    assert cli("predict", model, saved).out == done.out
    with saved.open() as file, pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", file)
        assert cli("predict", model).out == done.out
    assert "Same: Marlow → it" in cli("predict", model, TEXT, "--highlight").out
    assert cli("predict", model, "").out == ""
    assert "cannot read" in cli("predict", model, "mistyped.txt").err


def test_predictions_on_a_corpus_can_be_scored(model, cli, tmp_path):
    gold, predicted = PLUGIN / "jointie_coreference" / "sample.jsonl", tmp_path / "predicted.jsonl"
    assert cli("predict", model, gold, "--corpus", "--out", predicted).code == 0
    assert (
        0.7 < json.loads(cli("score", "coreference", gold, predicted, "--json").out)["kind.f1"] < 1
    )


def test_a_damaged_or_newer_model_is_refused_and_the_output_is_kept(model, cli, tmp_path):
    out = tmp_path / "out.jsonl"
    out.write_text("kept")
    description = json.loads((model / "model.json").read_text())
    for change, message in (
        ({"format": 2, "new": 1}, "format 2"),
        ({"scorer_version": 2}, "upgrade the package"),
        ({"system": "ipl"}, "unknown system"),
        ({}, "cannot load the scorer"),
    ):
        (model / "model.json").write_text(json.dumps(description | change))
        os.truncate(model / "scorer" / "bayes.json", 9)
        done = cli("predict", model, TEXT, "--out", out)
        assert done.code == 2 and message in done.err
    assert out.read_text() == "kept"


def test_a_model_opens_after_its_scorers_version_is_raised(model, monkeypatch):
    before = Model.load(model)
    monkeypatch.setattr(type(before.scorer), "version", 2)
    assert list(Model.load(model).predict(TEXT)) == list(before.predict(TEXT))


def test_training_replaces_only_a_model(model, cli, tmp_path):
    arguments = ("train", "coreference", "sample", "--out")
    assert cli(*arguments, model, "--set", "smoothing=-1").code == 2
    assert (model / "rules.mln").exists()
    assert cli(*arguments, model, "--system", "pipeline").code == 0
    assert sorted(it.name for it in model.iterdir()) == [".jointie-files", "model.json", "scorer"]
    assert json.loads(cli("predict", model, "Ada met Chen.").out)["status"] is None
    (model / "notes.txt").write_text("mine")
    assert cli(*arguments, model).code == 0 and (model / "notes.txt").read_text() == "mine"
    edited = (model / "rules.mln").read_text() + "// mine\n"
    (model / "rules.mln").write_text(edited)
    assert "changed since" in cli(*arguments, model).err
    assert (model / "rules.mln").read_text() == edited
    (tmp_path / "model.json").write_text("another tool's")
    assert "no record" in cli(*arguments, tmp_path).err
