"""What particular solvers promise beyond the contract."""

import math
import os
import select
import signal
import subprocess
import sys
import tempfile
import time

import numpy as np
import pytest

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
from jointie.solvers.contract import hard_problem, random_problem
from jointie.solvers.registry import get_solver

solver, problem = get_solver(sys.argv[1]), hard_problem()[0]
solver.solve(random_problem(0))
print("highspy" in sys.modules, flush=True)
try:
    solver.solve(problem)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize(("name", "seconds"), [("search", 1), ("highs", 15)])
def test_ctrl_c_ends_the_process(name, seconds):
    command = [sys.executable, "-c", ENDLESS, name]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=heed_ctrl_c) as process:
        try:
            assert process.stdout.readline().strip().decode() == str(name == "highs")
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            assert process.wait(seconds) == 130
        finally:
            process.kill()
