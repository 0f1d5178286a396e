"""Each test causes its fault for real, in real processes."""

import json
import os
import re
import signal
import socket
import sys

import pytest

from jointie import cache
from jointie.mln.folders import write_folder
from tests.jointie.runner.lab import scores, until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

MANIFEST = 'folds = [1]\nseeds = [0, 1]\nsystems = ["pipeline", "ilp"]\n'
RUN = ("-m", "jointie", "run", "trial.toml")
# Runs the manifest without writing a report, which would only make these tests slower.
QUIETLY = """
import pathlib, sys
from jointie.runner import manifest, run
path = pathlib.Path("trial.toml")
results = run.run(manifest.load(path), path, 1).results
pathlib.Path(sys.argv[1]).write_text(results.model_dump_json())
"""


@pytest.fixture
def expected(lab, monkeypatch, tmp_path):
    """The scores of an undisturbed run, in a cache of its own."""
    with monkeypatch.context() as apart:
        apart.setenv("JOINTIE_CACHE", str(tmp_path / "apart"))
        results = lab.run(MANIFEST).results
    (lab.folder / "log").write_text("")
    return scores(results)


def test_any_number_of_jobs_gives_the_same_scores(lab, expected, capfd):
    assert scores(lab.run(MANIFEST, jobs=2).results) == expected
    assert len({process for _, process in lab.trainings} - {os.getpid()}) == 2
    errors = capfd.readouterr().err
    for seed in (0, 1):
        assert f"train trial, noisy, fold 1, seed {seed}: on worker {seed}\n" in errors


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL)],
)
def test_a_stopped_run_resumes(lab, expected, send, number):
    process = lab.start(*RUN, "--jobs", 2, TOY_FAULT="wait")
    lab.trainer(1)
    until(lambda: list(cache.folder().glob("scores/[!.]*.npz")))
    send(process.pid, number)
    _, errors = process.communicate(timeout=60)  # the pipe closes only when the workers end too
    assert process.returncode != 0 and "Traceback" not in errors
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number and besides_progress(errors) == [
            f"Stopped by {number.name}. The same command resumes the run."
        ]
    assert scores(lab.run(MANIFEST).results) == expected
    assert sorted(seed for seed, _ in lab.trainings) == [0, 1, 1]


def besides_progress(errors):
    return [
        it for it in errors.splitlines() if not re.match(r"\[\d|\d+ jobs|train trial|Compil", it)
    ]


def test_ctrl_c_while_the_workers_start_gives_one_line(lab):
    lab.write(MANIFEST)
    process = lab.start(*RUN, "--jobs", 2, TOY_FAULT="wait")
    next(line for line in process.stderr if "seed 1: started" in line)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(timeout=60) == 130 and len(besides_progress(process.stderr.read())) == 1


def test_a_full_disk_loses_nothing(lab, expected, cli):
    resource = pytest.importorskip("resource")
    report = lab.folder / "runs/trial/results.json"
    write_folder({report.name: "the last good results"}, report.parent)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, before[1]))  # models fit, and scores do not
    try:
        done = cli("run", "trial.toml", "--jobs", 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert done.code == 1 and "Traceback" not in done.err
    assert re.search(r"File too large: '.*scores/\w+\.npz'", done.err)
    assert re.search(r"File too large: '.*runs/trial", done.err)
    assert not list(report.parent.rglob(".partial*"))
    assert report.read_text() == "the last good results"
    assert {entry.stage for entry in cache.entries()} == {"models"}
    assert scores(lab.run(MANIFEST).results) == expected
    assert len(lab.trainings) == 2


def test_truncated_entries_are_rebuilt(lab, expected):
    lab.run(MANIFEST)
    for entry in cache.entries():
        os.truncate(entry.path, entry.size // 2)
    assert scores(lab.run(MANIFEST).results) == expected


def test_two_runs_share_a_cache(lab, expected):
    runs = [lab.start("-c", QUIETLY, name, TOY_FAULT="wait") for name in ("a.json", "b.json")]
    lab.trainer(1)
    for process in runs:
        assert "jobs to run" in process.stderr.readline()
    (lab.folder / "go").touch()
    for process, name in zip(runs, ("a.json", "b.json"), strict=True):
        process.communicate(timeout=120)
        assert scores(json.loads((lab.folder / name).read_text())) == expected
    assert sorted(seed for seed, _ in lab.trainings) == [0, 1]


@pytest.mark.parametrize(
    ("fault", "jobs", "cause"), [("raise", 2, "the scorer broke"), ("die", 2, "abruptly")]
)
def test_a_failed_job_keeps_the_others(lab, cli, monkeypatch, fault, jobs, cause):
    monkeypatch.setenv("TOY_FAULT", fault)
    path = lab.write("""
        systems = ["pipeline"]
        experiments.bad = { seeds = [0, 1], folds = [1] }
        experiments.good = { seeds = [2] }
    """)
    done = cli("run", path, "--jobs", jobs, "--publish")
    assert done.code == 1 and not (lab.folder / "experiments").exists()
    results = json.loads((lab.folder / "runs/trial/results.json").read_text())
    assert {row["experiment"] for row in results["rows"]} == {"good"}
    assert [it["job"] for it in results["failures"]] == ["train bad, noisy, fold 1, seed 1"]
    if fault == "raise":
        kept = lab.folder / "runs/trial" / results["failures"][0]["traceback"]
        assert "toy.py" in kept.read_text() and "tracebacks" in done.err
    for name in ("report.md", "report.html"):
        report = (lab.folder / "runs/trial" / name).read_text()
        assert "train bad, noisy, fold 1, seed 1" in report and cause in report


def test_a_cluster_survives_a_killed_worker_and_needs_none_of_our_files(lab, monkeypatch, tmp_path):
    pytest.importorskip("distributed")
    from concurrent.futures import ThreadPoolExecutor

    (lab.folder / "shift.txt").write_text("0.5")
    (lab.folder / "own.mln").write_text("Pick(item)\nCOUNT(i: Pick(i)) = 1.\n")
    text = MANIFEST + 'scorers.noisy.shift = "shift.txt"\ndefine.ilp.rules = "own.mln"'
    with monkeypatch.context() as apart:
        apart.setenv("JOINTIE_CACHE", str(tmp_path / "apart"))
        expected = scores(lab.run(text).results)
    (lab.folder / "log").write_text("")

    contact = tmp_path / "scheduler.json"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common = ["--scheduler-file", contact, *loopback]
    quiet = {"DASK_LOGGING__DISTRIBUTED": "error", "DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
    lab.start("-m", "dask", "scheduler", "--port", 0, *common, **quiet)
    workers = [
        lab.start(
            *("-m", "dask", "worker", "--nthreads", 1, "--no-nanny", *common),
            JOINTIE_CACHE=str(tmp_path / name), TOY_FAULT="wait", **quiet,
        )
        for name in ("first", "second")
    ]  # fmt: skip
    address = json.loads(until(lambda: contact.exists() and contact.read_text()))["address"]
    with ThreadPoolExecutor(1) as background:
        finished = background.submit(lab.run, text, scheduler=address)
        busy = lab.trainer(1)
        for name in ("corpus.jsonl", "shift.txt", "own.mln"):
            (lab.folder / name).unlink()
        next(worker for worker in workers if worker.pid == busy).kill()
        (lab.folder / "go").touch()
        assert scores(finished.result(timeout=120).results) == expected
    assert {pid for seed, pid in lab.trainings if seed == 1} == {it.pid for it in workers}
    assert "answers" in {entry.stage for entry in cache.entries()}  # kept here, for the next run


def test_a_worker_with_several_threads_trains_the_same_models(lab, monkeypatch, tmp_path, capsys):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setenv("TOY_FAULT", "share")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with monkeypatch.context() as apart:
        apart.setenv("JOINTIE_CACHE", str(tmp_path / "apart"))
        expected = scores(lab.run(MANIFEST).results)
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, processes=False, local_directory=tmp_path, **loopback
    ) as cluster:
        assert scores(lab.run(MANIFEST, scheduler=cluster.scheduler_address).results) == expected
    assert "one job at a time" in capsys.readouterr().err


def test_a_scheduler_that_is_not_there_gives_one_message(lab, cli):
    dask = pytest.importorskip("dask")
    path = lab.write()
    assert "expected tcp://HOST:PORT" in cli("run", path, "--scheduler", "8786").err
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))  # it never listens
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        done = cli("run", path, "--scheduler", address)
    assert done.code == 1 and address in done.err and "Traceback" not in done.err
