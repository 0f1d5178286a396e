"""A folder with the toy task installed, its corpus, and ways to run manifests on it."""

import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from jointie.runner import manifest, run
from tests.jointie.runner import toy

ROOT = Path(__file__).parents[3]


class Lab:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.corpus(toy.questions())

    def corpus(self, questions):
        with (self.folder / "corpus.jsonl").open("w") as file:
            toy.TASK.write(questions, file)

    def write(self, text=""):
        path = self.folder / "trial.toml"
        path.write_text(f'task = "toy"\ncorpus = "corpus.jsonl"\n{text}', "utf-8")
        return path

    def run(self, text="", *overrides, jobs=1, **options):
        """``results`` is as in results.json, and ``typed`` as reports take it."""
        path = self.write(text)
        finished = run.run(manifest.load(path, overrides), path, jobs, **options)
        return SimpleNamespace(
            results=finished.results.model_dump(),
            typed=finished.results,
            disagreements=finished.disagreements,
            exit_code=finished.exit_code,
        )

    def start(self, *arguments, **environment):
        """A Python process in a group of its own, as a shell would start it."""
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            env={**os.environ, **environment},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.processes.append(process)
        return process

    @property
    def trainings(self):
        """The seed and the process of each training that has started."""
        lines = (self.folder / "log").read_text().splitlines()
        return [tuple(map(int, line.split())) for line in lines]

    def trainer(self, seed):
        return until(lambda: dict(self.trainings).get(seed))


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def scores(results):
    return [row for row in results["rows"] if row["metric"] != "seconds"], results["comparisons"]


def find(results, system, metric="pick.f1", table="rows", **wanted):
    """The one row of the main, pooled figure, unless ``wanted`` says otherwise."""
    results = results if isinstance(results, dict) else results.model_dump()
    main = dict.fromkeys(("variant", "subset", "fold", "seed"))
    wanted = {**main, "system": system, "metric": metric, **wanted}
    (row,) = [it for it in results[table] if all(it.get(k, v) == v for k, v in wanted.items())]
    return row


@pytest.fixture(name="lab")
def lab_fixture(tmp_path, monkeypatch):
    folder = tmp_path / "my lab é"
    info = folder / "site" / "toy-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: toy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[jointie.tasks]\ntoy = tests.jointie.runner.toy:TASK\n")
    (folder / "log").touch()
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(info.parent), str(ROOT)]))
    monkeypatch.setenv("TOY_LOG", str(folder / "log"))
    monkeypatch.chdir(folder)
    lab = Lab(folder)
    yield lab
    for process in lab.processes:
        process.kill()
        process.wait()
        process.stderr.close()
