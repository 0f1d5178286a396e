"""HiGHS, through highspy."""

from __future__ import annotations

import math
import pickle
import sys
import tempfile
import time
from pathlib import Path

from jointie.solvers.adapters import highs_arrays
from jointie.solvers.adapters.base import IlpSolver
from jointie.solvers.adapters.children import patience, run_child
from jointie.solvers.arrays import Bools
from jointie.solvers.lowering import Linear
from jointie.solvers.problem import Options
from jointie.solvers.solver import Outcome, SolverFailed
from jointie.solvers.watch import watched

# HiGHS seldom looks at the clock while it prepares a model. One with more entries than this for
# each second of the time limit goes to a process that can be stopped.
ENTRIES_PER_SECOND = 20_000
STARTING = 0.25  # seconds that such a process needs before it can begin


class Highs(IlpSolver):
    """Integer programming with HiGHS."""

    name = "highs"

    def solve_linear(self, model: Linear, options: Options) -> Outcome:
        limit = options.time_limit
        if limit is not None and len(model.columns) > ENTRIES_PER_SECOND * max(limit, 0.5):
            return _solved_apart(model, limit, options.seed) if limit > STARTING else Outcome()
        highs = highs_arrays.loaded(model, limit, options.seed)
        highs.HandleUserInterrupt = True
        watched([highs.run], highs.cancelSolve)
        return _outcome(*highs_arrays.result(highs))


def _solved_apart(model: Linear, seconds: float, seed: int) -> Outcome:
    deadline = time.time() + 0.9 * seconds
    with tempfile.TemporaryDirectory(prefix="jointie-highs-") as folder:
        file = Path(folder, "model")
        file.write_bytes(pickle.dumps((tuple(model), deadline, seed)))
        command = [sys.executable, "-P", highs_arrays.__file__, str(file)]
        if (ended := run_child(command, patience(deadline - time.time()))) is None:
            return Outcome()
        if ended.returncode:
            said = ended.stderr.strip().rpartition("\n")[2]
            raise SolverFailed(f"HiGHS failed with exit code {ended.returncode}: {said}")
        return _outcome(*pickle.loads(file.read_bytes()))


def _outcome(status: str, values: Bools | None, bound: float) -> Outcome:
    if status in ("kInfeasible", "kUnboundedOrInfeasible"):
        return Outcome(proven=True)
    if status not in ("kOptimal", "kTimeLimit"):
        raise SolverFailed(f"HiGHS failed with the status {status}")
    return Outcome(values, status == "kOptimal", bound if math.isfinite(bound) else math.inf)
