"""That the benchmarks run and check their answers. No test here looks at a time."""

import json
import os
import sys
from functools import partial

import numpy as np
import pytest

from jointie.bench import BENCHMARKS, peers
from jointie.bench.solving import against_peers
from jointie.cli.bench import PEER
from jointie.solvers.contract import random_problem
from jointie.solvers.edits import side_by_side

TINY = ["--size", 6, "--sample", 3, "--repeats", 1, "--stream", 20]


def test_every_benchmark_gives_a_row(cli, monkeypatch):
    monkeypatch.delenv("TUFFY_CLASSPATH", raising=False)
    done = cli("bench", "--json", "--peer", "highs", *TINY)
    rows = json.loads(done.out)
    assert done.code == 0
    assert {row["name"] for row in rows} == set(BENCHMARKS)
    for row in rows:
        assert row["ratio"] > 0 if row["ratio"] else row["note"].startswith("not run")
        assert row["ratio"] or row["peer"] in ("tuffy", "cpmpy", "pytorch-crf", "klay")


def test_the_help_lists_every_peer():
    assert all(name in PEER for name in peers.PEERS)


@pytest.mark.parametrize("peer", peers.PEERS)
def test_each_peer_is_given_the_same_problem(peer):
    problem = side_by_side([random_problem(seed) for seed in range(25)])
    (row,) = against_peers("random", problem, [peer], 25, 1)
    if row["ratio"] is None:
        pytest.skip(row["note"])
    assert row["agree"]


def test_a_disagreement_fails_the_command(cli, monkeypatch):
    monkeypatch.setitem(peers.PEERS, "highs", lambda _, count: (1.0, np.zeros(count, bool)))
    done = cli("bench", "--only", "solve", "--peer", "highs", *TINY)
    assert done.code == 1
    assert "THE OBJECTIVES DIFFER" in done.out


def test_a_peer_that_crashes_is_compared_on_the_rest(monkeypatch):
    calls = iter([lambda *_: peers.apart(partial(os._exit, 1))])
    monkeypatch.setitem(peers.PEERS, "cbc", lambda *given: next(calls, peers.highs)(*given))
    problem = side_by_side([random_problem(seed) for seed in range(9)])
    (row,) = against_peers("random", problem, ["cbc"], 9, 1)
    assert row["agree"] and row["ratio"] > 0 and "the 1 on which it crashed" in row["note"]


def test_a_missing_peer_is_reported_on_the_users_own_files(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pytoulbar2", None)
    (tmp_path / "prog.mln").write_text("P(thing)\n1 P(A) v P(B)\n")
    (tmp_path / "evidence.db").write_text("")
    (tmp_path / "query.db").write_text("P\n")
    (tmp_path / "mine.jsonl").write_text('{"id": 1, "scores": {"P": [["A", -1], ["B", -2]]}}')
    own = ["--case", tmp_path, "--instances", f"{tmp_path}/prog.mln,{tmp_path}/mine.jsonl"]
    rows = json.loads(cli("bench", "--json", "--only", "solve", "--peer", "toulbar2", *own).out)
    assert [row["workload"] for row in rows] == [tmp_path.name, "mine, prog"]
    assert all("jointie[bench]" in row["note"] for row in rows)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--only", "solv"], "did you mean 'solve'"),
        (["--peer", "cplex"], "unknown peer"),
        (["--instances", "rules.mln"], "expected --instances RULES,FILE"),
        (["--only", "solve", "--case", "nowhere"], "prog.mln: cannot read"),
        (["--only", "words", "--size", "6", "--words", "nowhere"], "expected an .npz file"),
    ],
)
def test_a_mistake_gets_a_message(cli, flags, message):
    done = cli("bench", *flags)
    assert done.code == 2
    assert message in done.err
