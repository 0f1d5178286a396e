"""Programs written against a release keep working, and what it stored still opens."""

import inspect
import json
import pkgutil
import re
import shutil
from pathlib import Path

import pytest

from jointie import Batch, Rules, cache

RELEASE = Path(__file__).parent / "release"
INTERFACE = (RELEASE / "interface.txt").read_text().splitlines()


@pytest.fixture
def first_release(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASE / "0.1.0", tmp_path / "release"))


@pytest.fixture
def second_release(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASE / "0.2.0", tmp_path / "release"))


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_keeps(new, old, tolerance=2e-3):
    """Later versions may add keys. Numbers may differ by what another processor changes."""
    if isinstance(old, dict):
        for key in old:
            assert_keeps(new[key], old[key], tolerance)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_keeps(*pair, tolerance)
    else:
        assert new == (pytest.approx(old, abs=tolerance) if isinstance(old, float) else old)


def test_every_public_name_takes_the_calls_that_it_took():
    for line in (line for line in INTERFACE if line.startswith("jointie.")):
        path, _, listed = line.rstrip(")").partition("(")
        owner_path, _, name = path.rpartition(".")
        owner = pkgutil.resolve_name(owner_path)
        fields = (inspect.get_annotations(base) for base in getattr(owner, "__mro__", ()))
        assert hasattr(owner, name) or any(name in each for each in fields), f"{path} is gone"
        if not listed:
            continue
        signature, words = inspect.signature(getattr(owner, name)), listed.split(", ")
        positional = [word.rstrip("=") for word in words[: (words + ["*"]).index("*")]]  # noqa: RUF005
        assert list(signature.parameters)[: len(positional)] == positional, line
        named = dict.fromkeys(word.rstrip("=") for word in words[len(positional) + 1 :])
        signature.bind(*positional, **named)
        required = {it.name for it in signature.parameters.values() if it.default is it.empty}
        starred = {it.name for it in signature.parameters.values() if "*" in str(it)}
        assert required - starred <= set(words), line


@pytest.mark.parametrize("line", [line for line in INTERFACE if line.startswith("$")])
def test_every_command_has_its_flags(cli, line):
    command, flags = line.removeprefix("$ ").split(": ")
    offered = re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", cli(*command.split(), "--help").out)
    assert set(flags.split()) <= set(offered)


def test_rules_and_instances_give_the_stored_answers(first_release, cli):
    stored = records(Path("answers.jsonl").read_text())
    assert_keeps(records(cli("decode", "rules.mln", "instances.jsonl").out), stored)
    assert cli("score", "instances", "instances.jsonl", "answers.jsonl").code == 0
    learned = Rules.load("learned.mln")
    assert learned.program.scales
    assert {answer.status for answer in learned.best("instances.jsonl")} == {"optimal"}


@pytest.mark.parametrize(
    ("model", "texts", "flags"),
    [("opinion-crf", "reviews", ["--no-marginals"]), ("emotion-rankcp", "stories", [])],
)
def test_a_stored_model_predicts_the_same(first_release, cli, model, texts, flags):
    predicted = records(cli("predict", model, f"{texts}.txt", *flags).out)
    assert_keeps(predicted, records(Path(f"{texts}.jsonl").read_text()))


def test_a_stored_manifest_gives_the_stored_results_which_still_open(first_release, cli, tmp_path):
    def figures(results):
        keys = ("system", "metric", "fold", "subset")
        scores = (row for row in results["rows"] if "seconds" not in row["metric"])
        return {repr([row[key] for key in keys]): row["value"] for row in scores}

    stored = json.loads(Path("results.json").read_text())
    assert cli("run", "study.toml", "--jobs", 1, "--out", "run").code == 0
    assert_keeps(figures(json.loads(Path("run/results.json").read_text())), figures(stored))
    assert cli("report", "results.json", "--out", tmp_path / "again").code == 0
    assert "uncapped" in (tmp_path / "again" / "report.md").read_text()


def test_a_stored_export_has_the_optimum_of_its_instances(first_release, cli):
    files = ("-i", "export/prog.mln", "-e", "export/evidence.db", "-queryFile", "export/query.db")
    printed = set(cli("mln", *files).out.splitlines())
    atoms = json.loads(Path("export/atoms.json").read_text())["atoms"]
    true = {(it["id"], it["predicate"], *it["constants"]) for it in atoms if it["name"] in printed}
    answers = records(Path("answers.jsonl").read_text())[:2]
    assert true == {
        (it["id"], name, *row)
        for it in answers
        for name, rows in it["true"].items()
        for row in rows
    }


def test_a_stored_cache_entry_is_found(first_release, monkeypatch):
    monkeypatch.setenv("JOINTIE_CACHE", "cache")
    assert cache.cached("tunings", {"system": "ilp", "grid": [0.5, 2]}, dict) == {"bonus": 2}


@pytest.mark.parametrize("model", ["spans-crf", "spans-encoder"])
def test_a_stored_model_of_spans_predicts_the_same(second_release, cli, model):
    predicted = records(cli("predict", model, "news.txt", "--no-marginals").out)
    stored = records(Path(f"{model}.jsonl").read_text())
    assert_keeps(predicted, stored, tolerance=0.02)  # some processors run a transformer in bf16


def test_stored_structures_give_the_stored_marginals(second_release, cli):
    found = records(cli("decode", "structures.mln", "structures.jsonl", "--marginals").out)
    assert_keeps(found, records(Path("marginals.jsonl").read_text()))


def test_a_stored_run_is_drawn_with_its_documents(second_release, cli):
    assert cli("report", "saved-run", "--out", "drawn").code == 0
    assert "uncapped" in Path("drawn/report.md").read_text()
    assert "s156" in Path("drawn/report.html").read_text()


def test_a_stored_layer_gives_the_stored_losses(second_release):
    import torch
    from safetensors.torch import load_file

    from jointie import Layer

    rules = """
        tag = {O, B, I}
        Tag(token, tag!)
        Tag(i, I) => Tag(i - 1, B) v Tag(i - 1, I).
        0 Tag(i, +a) ^ Tag(i + 1, +b)
        0.5 COUNT(i: Tag(i, B)) <= 1
    """
    layer = Layer(Rules.parse(rules))
    layer.load_state_dict(load_file("layer.safetensors"))
    gold = torch.tensor([[1, 2, 0, 1], [0, 1, 2, -100]])
    logits = torch.arange(24.0).reshape(2, 4, 3).sin()
    batch = Batch({"Tag": logits}, gold={"Tag": gold}, mask={"token": gold >= 0})
    assert_keeps(layer(batch).tolist(), [5.6687, 2.6973])
