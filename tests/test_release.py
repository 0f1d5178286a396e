"""Programs written against a release keep working, and what it stored still opens."""

import inspect
import json
import pkgutil
import re
import shutil
from pathlib import Path

import pytest

from jointie import Rules, cache

RELEASE = Path(__file__).parent / "release"
INTERFACE = (RELEASE / "interface.txt").read_text().splitlines()


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASE, tmp_path / "release"))


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_keeps(new, old):
    """Later versions may add keys. Numbers may differ by what another processor changes."""
    if isinstance(old, dict):
        for key in old:
            assert_keeps(new[key], old[key])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_keeps(*pair)
    else:
        assert new == (pytest.approx(old, abs=2e-3) if isinstance(old, float) else old)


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


def test_rules_and_instances_give_the_stored_answers(cli):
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
def test_a_stored_model_predicts_the_same(cli, model, texts, flags):
    predicted = records(cli("predict", model, f"{texts}.txt", *flags).out)
    assert_keeps(predicted, records(Path(f"{texts}.jsonl").read_text()))


def test_a_stored_manifest_gives_the_stored_results_which_still_open(cli, tmp_path):
    def figures(results):
        keys = ("system", "metric", "fold", "subset")
        scores = (row for row in results["rows"] if "seconds" not in row["metric"])
        return {repr([row[key] for key in keys]): row["value"] for row in scores}

    stored = json.loads(Path("results.json").read_text())
    assert cli("run", "study.toml", "--jobs", 1, "--out", "run").code == 0
    assert_keeps(figures(json.loads(Path("run/results.json").read_text())), figures(stored))
    assert cli("report", "results.json", "--out", tmp_path / "again").code == 0
    assert "uncapped" in (tmp_path / "again" / "report.md").read_text()


def test_a_stored_export_has_the_optimum_of_its_instances(cli):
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


def test_a_stored_cache_entry_is_found(monkeypatch):
    monkeypatch.setenv("JOINTIE_CACHE", "cache")
    assert cache.cached("tunings", {"system": "ilp", "grid": [0.5, 2]}, dict) == {"bonus": 2}
