import io
import os
import shutil
import subprocess
import sys
import time
from contextlib import redirect_stdout

import numba
import numpy as np
import pytest
from hypothesis import given, settings

import jointie
from jointie.mln.grounding import ground
from jointie.solvers import kernels
from jointie.solvers.components import arrays, objectives, split
from jointie.solvers.propagation import refutation
from jointie.solvers.solver import Clock
from tests.mln.strategies import cases


def test_a_kernel_is_compiled_again_only_when_its_code_changes(tmp_path):
    def run():
        done = subprocess.run(
            [sys.executable, "-B", "outer.py"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            env=os.environ | {"NUMBA_CACHE_DIR": ""},
        )
        return done.stdout.strip(), "Compiling" in done.stderr

    inner = "from jointie.solvers.kernels import step\n@step\ndef inner(): return {}"
    (tmp_path / "inner.py").write_text(inner.format(1))
    (tmp_path / "sizes.py").write_text("MORE = 0")
    (tmp_path / "outer.py").write_text(
        "from inner import inner\nfrom sizes import MORE\n"
        "from jointie.solvers.kernels import kernel\n"
        "@kernel\ndef outer(): return inner() + MORE\nprint(outer())"
    )
    assert run() == ("1", True)
    assert run() == ("1", False)
    (tmp_path / "inner.py").write_text(inner.format(2))
    assert run() == ("2", True)
    (tmp_path / "sizes.py").write_text("MORE = 10")
    assert run() == ("12", True)


def test_compiling_takes_nothing_from_a_time_limit():
    @numba.njit
    def total(values):
        return values.sum()

    clock, start = Clock(100), time.monotonic()
    total(np.ones(3))
    assert 100 - clock.left < (time.monotonic() - start) / 2


def test_kernels_run_where_nothing_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in a folder's place stops the superuser too
    code = "from jointie.solvers.kernels import kernel\n@kernel\ndef f(): return 1\nprint(f())"
    (tmp_path / "one.py").write_text(code)
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "__pycache__"))
    done = subprocess.run(
        [sys.executable, tmp_path / "one.py"],
        env=os.environ | nowhere | {"NUMBA_CACHE_DIR": ""},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "1\n"


QUESTIONS = """
import jointie
rules = jointie.Rules.parse('''Type(name, type!) Works_for(name, name)
    Works_for(a, b) => Type(a, Person) ^ Type(b, Firm).
    1.0 COUNT(b: Works_for(a, b)) <= 1''')
for ada in ({"Person": 1.0, "Firm": 1.0, "Place": -0.5}, {"Firm": 1.0}):
    scores = {
        "Type": {"Ada": ada, "Dell": {"Person": 1.0, "Firm": 1.0, "Place": -2.0}},
        "Works_for": {("Ada", "Dell"): 0.0, ("Dell", "Ada"): -1.0},
    }
    print(rules.best(scores), *rules.k_best(scores, k=5))
    print(rules.explain(scores, atom="Works_for(Ada, Dell)").why)
    print(round(rules.marginals(scores)["Type", "Dell", "Firm"], 9))
"""


def test_just_after_installing_small_questions_compile_nothing_and_get_the_later_answers(tmp_path):
    uncompiled = shutil.ignore_patterns("*.kernel")
    shutil.copytree(jointie.__path__[0], tmp_path / "jointie", ignore=uncompiled)
    fresh = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    command = [sys.executable, "-P", "-c", QUESTIONS]
    first = subprocess.run(command, env=fresh, capture_output=True, text=True)
    assert first.stderr == ""
    with redirect_stdout(io.StringIO()) as later:
        exec(QUESTIONS, {})
    assert first.stdout == later.getvalue()


@settings(max_examples=40)
@given(cases(instances=2))
def test_interpreted_kernels_give_what_compiled_ones_do(case):
    def results():
        problem = ground(*case).problem
        found = objectives(problem, problem.scores > 0), refutation(problem)
        return [each.tolist() for each in (*arrays(problem), *split(problem.constraints), *found)]

    expected = results()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels.Interpretable, "__call__", kernels.interpreted)
        assert results() == expected
