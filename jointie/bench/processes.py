"""Benchmarks of whole processes."""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from jointie.bench.measure import Row, repeated, row, warm
from jointie.bench.workloads import Case, Workload
from jointie.mln.files import read_json
from jointie.mln.formats.jsonl import instance_json
from jointie.mln.formats.tuffy.launch import tuffy_command
from jointie.solvers.solver import SolverUnavailable

JOINTIE = [sys.executable, "-m", "jointie"]
HELP_LIMIT = 0.3
MEMORY_LIMIT = 2e9

# A child starts with its parent's peak memory, so a small process stands between us.
PEAK = """
import resource, subprocess, sys
with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE) as child:
    lines = sum(1 for _ in child.stdout)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(lines, peak if sys.platform == "darwin" else 1024 * peak)
"""


def against_tuffy(case: Case, repeats: int) -> Iterator[Row]:
    """Both with default flags. Tuffy's search is inexact, so costs are reported, not matched."""
    result = partial(row, "process", case.name, "tuffy")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours = [*JOINTIE, "mln", *case.flags, "--stats", "stats.json"]
        if (first := _run([*ours, "-r", "ours.txt"], folder)).returncode:
            yield result(note=f"not run: {first.stderr.strip()}")
            return
        seconds = warm(partial(_run, [*ours, "-r", "ours.txt"], folder), repeats)
        stats = read_json(folder / "stats.json")
        details = {key: stats[key] for key in ("status", "cost", "ground_seconds", "solve_seconds")}
        try:
            tuffy = [*tuffy_command(), *case.flags, "-r", "theirs.txt"]
        except SolverUnavailable as error:
            yield result(seconds, note=f"not run: {error}", **details)
            return
        runs = [seconds for seconds, _ in repeated(partial(_run, tuffy, folder), repeats)]
        if not (folder / "theirs.txt").exists():
            yield result(seconds, note="not run: Tuffy gave no answer for these files", **details)
            return
        judged = _run([*ours, "--evaluate", "theirs.txt"], folder)
    cost = None if judged.returncode else float(judged.stdout)
    theirs = "breaks a hard rule" if cost is None else f"costs {cost:.2f}"
    note = f"ours is {stats['status']} at {stats['cost']:.2f}; Tuffy's answer {theirs}"
    yield result(seconds, statistics.median(runs), peer_cost=cost, note=note, **details)


def help_time(repeats: int) -> Iterator[Row]:
    seconds = warm(partial(_run, [*JOINTIE, "--help"], Path()), 3 * repeats)
    yield row("help", "jointie --help", "the limit", seconds, HELP_LIMIT)


def stream(batch: Workload, count: int) -> Iterator[Row]:
    """The peak memory of `jointie decode`, fed the batch over and over through a pipe."""
    result = partial(row, "stream", batch.name, "the limit", unit="bytes", instances=count)
    if sys.platform == "win32":
        yield result(note="not run: peak memory is measured only on POSIX systems")
        return
    lines = [instance_json(replace(one, id="ID", gold=None)) + "\n" for one in batch.instances]
    command = [sys.executable, "-c", PEAK, *JOINTIE, "decode", str(batch.rules), "-"]
    start, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8") as process:
        assert process.stdin
        for number in range(count):
            process.stdin.write(lines[number % len(lines)].replace('"ID"', f'"{number}"', 1))
        answered, peak = map(int, process.communicate()[0].split())
    if answered != count:
        yield result(note=f"failed: {answered:,} answers for {count:,} instances")
        return
    seconds = time.perf_counter() - start
    yield result(peak, MEMORY_LIMIT, seconds=seconds, note=f"{count:,} in {seconds:.0f} s")


def _run(command: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
