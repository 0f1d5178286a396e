"""What particular solvers promise beyond the contract."""

import math
import os
import select
import signal
import subprocess
import sys
import tempfile

import numpy as np
import pytest

from jointie.solvers import watch
from jointie.solvers.adapters import gurobi, highs
from jointie.solvers.adapters.children import run_child
from jointie.solvers.contract import brute_force, hard_problem, random_problem, verify
from jointie.solvers.edits import side_by_side
from jointie.solvers.problem import Constraints, Options, Problem, Status
from jointie.solvers.registry import UnknownSolver, get_solver
from jointie.solvers.solver import SolverFailed, SolverUnavailable


def test_an_unknown_name_lists_the_solvers():
    with pytest.raises(UnknownSolver, match="auto, cbc"):
        get_solver("cplex")


@pytest.mark.parametrize(
    ("literal", "scores", "weights", "message"),
    [
        (4, [1, 1], [1], "literals from 0 to 3, found 4"),
        (-1, [1, 1], [1], "literals from 0 to 3, found -1"),
        (2, [1], [1], "expected 2 scores"),
        (2, [1, 1], [1, 1], "expected 1 weights"),
        (2, [1, math.nan], [1], "found nan"),
    ],
)
def test_a_malformed_problem_is_refused(literal, scores, weights, message):
    with pytest.raises(ValueError, match=message):
        Problem(Constraints.from_rows(2, [([0, literal], 1, 1)]), *map(np.array, (scores, weights)))


def test_a_missing_solver_names_what_to_install(monkeypatch, cli):
    monkeypatch.setitem(sys.modules, "gurobipy", None)
    gurobi._environment.cache_clear()
    with pytest.raises(SolverUnavailable, match=r"jointie\[gurobi\]"):
        get_solver("gurobi")
    listed = {line.split()[0]: line.split()[1] for line in cli("solvers").out.splitlines()}
    assert (listed["auto"], listed["gurobi"]) == ("ready", "unavailable")


def test_gurobi_solves_what_its_licence_allows():
    pytest.importorskip("gurobipy")
    wide = Constraints.from_rows(2001, [(2 * np.arange(2001), 1, 2001)])
    scores = np.where(np.arange(2001) == 0, 1.0, -1.0)
    problem = side_by_side([Problem(wide, -abs(scores), np.array([1.0])), random_problem(2)])
    solution = get_solver("gurobi").solve(problem)
    if solution.statuses[0] == Status.OPTIMAL:
        pytest.skip("this licence has no size limit")
    assert solution.statuses.tolist() == [Status.UNKNOWN] + [0] * (len(solution.statuses) - 1)
    assert "licence" in solution.notes[0]


def test_walksat_finds_small_optima():
    problems = [random_problem(seed, 7) for seed in range(50)]
    reached = [get_solver("walksat").solve(problem).objective for problem in problems]
    assert np.isclose(reached, [brute_force(problem) for problem in problems]).mean() >= 0.9


def test_walksat_follows_its_seed():
    problem, solver = hard_problem(60)[0], get_solver("walksat")
    first, again, other = (solver.solve(problem, Options(seed=seed)).values for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_walksat_proves_no_conflict():
    clash = Constraints.from_rows(1, [([0], 1, 1), ([1], 1, 1)])
    problem = Problem(clash, np.zeros(1), np.full(2, math.inf))
    assert get_solver("walksat").solve(problem).status == Status.UNKNOWN


def test_cbc_takes_a_space_in_the_temporary_path(monkeypatch, tmp_path):
    (folder := tmp_path / "my temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    verify(random_problem(2), get_solver("cbc").solve(random_problem(2)))


@pytest.mark.skipif(sys.platform == "win32", reason="runs POSIX programs")
@pytest.mark.parametrize("program", ["false", "true"])
def test_a_solver_that_leaves_no_answer_is_an_error(program):
    solver = get_solver("cbc")
    solver._path = program
    with pytest.raises(SolverFailed, match="CBC failed"):
        solver.solve(hard_problem(20)[0])


def test_highs_in_a_process_of_its_own_gives_the_same(monkeypatch):
    problem = hard_problem(12)[0]
    monkeypatch.setattr(highs, "ENTRIES_PER_SECOND", 0)
    verify(problem, get_solver("highs").solve(problem, Options(time_limit=60)))


def test_highs_starts_no_process_that_would_outlast_the_limit(monkeypatch):
    monkeypatch.setattr(highs, "ENTRIES_PER_SECOND", 0)
    monkeypatch.setattr(highs, "run_child", lambda *_: pytest.fail("it started one"))
    found = get_solver("highs").solve(hard_problem(12)[0], Options(time_limit=0.2))
    assert found.status == Status.FEASIBLE


def test_a_child_is_stopped_at_its_limit():
    assert run_child([sys.executable, "-c", "import time; time.sleep(600)"], 0.1) is None


PARENT = """
import sys
from jointie.solvers.adapters.children import run_child

run_child(["sh", "-c", 'exec 3> "$0"; sleep 0.3; echo >&3; exec sleep 60', sys.argv[1]], None)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_no_child_outlives_the_process(name, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")  # it ends when the child does
    command = [sys.executable, "-c", PARENT, pipe]
    with subprocess.Popen(command, preexec_fn=heed_ctrl_c) as parent, pipe.open("rb", 0) as child:
        child.read(1)
        parent.send_signal(getattr(signal, name))
        assert select.select([child], [], [], 20)[0]


def heed_ctrl_c():  # a job in the background inherits it as ignored
    signal.signal(signal.SIGINT, signal.SIG_DFL)


ENDLESS = """
import sys
from jointie.solvers import watch
from jointie.solvers.contract import hard_problem
from jointie.solvers.registry import get_solver

watch.LONG = 1
try:
    get_solver(sys.argv[1]).solve(hard_problem()[0])
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("name", ["search", "highs"])
def test_a_long_search_names_the_time_limit_and_ctrl_c_ends_it(name):
    command, pipe = [sys.executable, "-c", ENDLESS, name], subprocess.PIPE
    with subprocess.Popen(command, stderr=pipe, text=True, preexec_fn=heed_ctrl_c) as process:
        try:
            notice = next(line for line in process.stderr if "Compiling" not in line)
            assert "170 variables" in notice and "time_limit" in notice
            process.send_signal(signal.SIGINT)
            assert process.wait(300) == 130  # the search itself would take days
        finally:
            process.kill()


def test_a_search_with_a_time_limit_gives_no_advice(monkeypatch, caplog):
    monkeypatch.setattr(watch, "LONG", 0.01)
    get_solver("auto").solve(hard_problem()[0], Options(time_limit=0.2))
    assert "time_limit" not in caplog.text


THREADS = """
from concurrent.futures import ThreadPoolExecutor
import jointie

rules = jointie.Rules.parse("P(x)  Q(x)  P(x) => Q(x).  COUNT(x: Q(x)) <= 20.")
def ask(size):
    scores = {"P": dict.fromkeys(range(size), 2.0), "Q": dict.fromkeys(range(size), -1.0)}
    ranked = rules.k_best(scores, k=2)
    return rules.best(scores).score, ranked[1].score, rules.marginals(scores).log_z

with ThreadPoolExecutor(8) as pool:
    assert list(pool.map(ask, [1, 10] * 4)) == [ask(1), ask(10)] * 4
"""


def test_the_first_calls_may_come_from_several_threads():
    code = "from jointie.solvers.kernels import stop_waiting; stop_waiting()" + THREADS
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
