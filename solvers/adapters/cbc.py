"""CBC, the program that comes with PuLP."""

from __future__ import annotations

import math
import re
import tempfile
import warnings
from pathlib import Path

import highspy
import numpy as np

from jointie.solvers.adapters.base import IlpSolver
from jointie.solvers.adapters.children import patience, run_child
from jointie.solvers.adapters.highs_arrays import loaded
from jointie.solvers.lowering import Linear
from jointie.solvers.problem import Options
from jointie.solvers.solver import Clock, Outcome, SolverFailed, SolverUnavailable

EXACT = ("-ratioGap", "0", "-allowableGap", "0", "-increment", "1e-9")
VERDICTS = (
    "Optimal",
    "Stopped on time",
    "Stopped on iterations",
    "Infeasible",
    "Integer infeasible",
)


class Cbc(IlpSolver):
    """Integer programming with CBC."""

    name = "cbc"

    def __init__(self) -> None:
        import pulp

        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            bundled = getattr(pulp.PULP_CBC_CMD, "pulp_cbc_path", None)
        commands = (pulp.COIN_CMD(path=bundled), pulp.COIN_CMD())
        path = next(filter(None, (command.available() for command in commands)), None)
        if path is None:
            raise SolverUnavailable("PuLP has no CBC for this machine; put `cbc` on the PATH")
        self._path = str(Path(path).absolute())

    def solve_linear(self, model: Linear, options: Options) -> Outcome:
        clock = Clock(options.time_limit)
        # CBC splits its arguments at spaces, so it runs in the folder and is given bare names.
        with tempfile.TemporaryDirectory(prefix="jointie-cbc-") as folder:
            _write(model, Path(folder, "model.mps"))
            asked = Clock(seconds := clock.share(options, 0.9).time_limit)
            limit = (
                [] if seconds is None else ["-timeMode", "elapsed", "-seconds", f"{seconds:.6f}"]
            )
            command = [self._path, "model.mps", *limit, *EXACT, "-solve", "-solution", "answer"]
            if (ended := run_child(command, patience(seconds), folder)) is None:
                return Outcome()
            answer = Path(folder, "answer")
            verdict, *lines = (answer.read_text() if answer.exists() else "").split("\n")

        if ended.returncode or not verdict.startswith(VERDICTS):
            said = verdict or (ended.stderr or ended.stdout).strip().rpartition("\n")[2]
            raise SolverFailed(f"CBC failed with exit code {ended.returncode}: {said}")
        if "infeasible" in verdict.lower():  # which it also says after a time-out in preprocessing
            return Outcome(proven=not asked.expired)
        values = np.zeros(len(model.gains), bool)
        for *_, name, value, _ in map(str.split, filter(None, lines)):
            values[int(name[1:])] = float(value) > 0.5
        printed = re.search(r"^Lower bound:\s+(-?\d+\.\d+)$", ended.stdout, re.MULTILINE)
        bound = 1e-3 - float(printed[1]) if printed else math.inf  # printed to three decimals
        return Outcome(None if "no integer" in verdict else values, "Optimal" in verdict, bound)


def _write(model: Linear, file: Path) -> None:
    """As a minimum, since CBC's figures then all have one sign. Columns are named c0, c1, ..."""
    highs = loaded(model._replace(gains=-model.gains))
    highs.changeObjectiveSense(highspy.ObjSense.kMinimize)
    if highs.writeModel(str(file)) == highspy.HighsStatus.kError:
        raise SolverFailed(f"cannot write the model for CBC to {file}")
