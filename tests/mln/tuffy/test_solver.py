import os
import sys

import numpy as np
import pytest

from jointie.mln.formats.jsonl import read_instances
from jointie.mln.formats.tuffy.dialect import decimal
from jointie.mln.formats.tuffy.solver import Tuffy, TuffyFailed
from jointie.mln.grounding import ground
from jointie.mln.instance import Instance
from jointie.mln.language.parser import load_program, parse_program
from jointie.solvers.contract import random_problem
from jointie.solvers.problem import Options, Status
from jointie.solvers.registry import get_solver
from jointie.solvers.solver import SolverUnavailable
from tests.mln.asking import solve
from tests.mln.export.programs import TASK_RULES, awkward_files, instances_file

CONFIG = "db_url = unused\ndb_username = unused\ndb_password = unused\n"


@pytest.fixture
def network():
    program = parse_program("P(t)\nCOUNT(x: P(x)) <= 1.")
    return ground(program, [Instance({"P": [("é", 2.0), (7, 1.0)]}), Instance({"P": [(7, 0.5)]})])


@pytest.fixture
def java(tmp_path, monkeypatch):
    """Makes the only `java` on the path a Python script with this body."""
    (tmp_path / "tuffy.conf").write_text(CONFIG)
    monkeypatch.setenv("TUFFY_CONF", str(tmp_path / "tuffy.conf"))
    monkeypatch.setenv("TUFFY_CLASSPATH", "tuffy.jar")
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(body):
        start = "import sys, time\nflags = dict(zip(sys.argv, sys.argv[1:]))"
        (tmp_path / "java").write_text(f"#!{sys.executable}\n{start}\n{body}")
        (tmp_path / "java").chmod(0o755)

    return install


def test_the_answer_is_read_back_and_scored(java, network):
    java("""assert flags["-conf"].endswith("tuffy.conf")
open(flags["-r"], "w").write('P("I0", "x___e9_")\\nP("I1", 7)\\n')""")
    answers = network.answers(solve(network, "tuffy"))
    assert [(answer.true, answer.score) for answer in answers] == [
        ({"P": [("é",)]}, 2.0),
        ({"P": [(7,)]}, 0.5),
    ]
    assert answers[0].status == "feasible"


@pytest.mark.parametrize("code", [0, 2])
def test_a_missing_output_file_is_a_failure(java, network, code):
    java(f"print('USAGE', file=sys.stderr); sys.exit({code})")
    with pytest.raises(TuffyFailed, match=f"exit code {code}.*\nUSAGE"):
        Tuffy().solve_network(network)


def test_the_time_limit_stops_it(java, network):
    java("time.sleep(60)")
    solution = Tuffy().solve_network(network, Options(time_limit=0.2))
    assert solution.status == Status.UNKNOWN
    assert "time limit" in solution.notes[0]


def test_it_never_runs_without_a_config(java, network, tmp_path, monkeypatch):
    with pytest.raises(SolverUnavailable, match="needs Java"):
        Tuffy()
    java(f"open({str(tmp_path / 'ran')!r}, 'w')")
    solver = Tuffy()
    (tmp_path / "tuffy.conf").write_text(CONFIG.replace("db_url", "# db_url"))
    with pytest.raises(SolverUnavailable, match="db_url"):
        solver.solve_network(network)
    (tmp_path / "tuffy.conf").unlink()
    with pytest.raises(SolverUnavailable, match="cannot read"):
        solver.solve_network(network)
    monkeypatch.delenv("TUFFY_CONF")
    with pytest.raises(SolverUnavailable, match="set TUFFY_CLASSPATH"):
        Tuffy()
    assert not (tmp_path / "ran").exists()


real_tuffy = pytest.mark.skipif(
    not (os.environ.get("TUFFY_CLASSPATH") and os.environ.get("TUFFY_CONF")),
    reason="set TUFFY_CLASSPATH and TUFFY_CONF to test against real Tuffy",
)


def check_real_tuffy(rules, instances):
    """Its search may miss an optimum, but on problems this small not every one."""
    network = ground(load_program(rules), list(read_instances(instances)))
    best, found = (network.scores(solve(network, name).values) for name in ("auto", "tuffy"))
    assert np.isclose(best, found)[best != 0].any()


@real_tuffy
@pytest.mark.parametrize("rules", TASK_RULES, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_real_tuffy_solves_the_tasks(rules, tmp_path):
    check_real_tuffy(rules, instances_file(rules, tmp_path / "in.jsonl", 10, range(3)))


@real_tuffy
def test_real_tuffy_takes_every_form_of_rule(tmp_path):
    check_real_tuffy(*awkward_files(tmp_path, 10, ["é", 3]))


@real_tuffy
def test_real_tuffy_solves_a_bare_problem():
    problem = random_problem(1)
    best = get_solver("auto").solve(problem).objective
    assert Tuffy().solve(problem).objective == pytest.approx(best)


@pytest.mark.parametrize(("number", "text"), [(-0.0, "0"), (-1e-5, "-0.00001"), (3.0, "3")])
def test_numbers_are_written_in_the_forms_that_tuffy_reads(number, text):
    assert decimal(number) == text
