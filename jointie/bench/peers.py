"""Other exact solvers, on our compact rows. Where they can be told apart, building is not timed."""

from __future__ import annotations

import itertools
import math
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache, partial
from typing import Any

import numpy as np

from jointie.bench.measure import once
from jointie.solvers.arrays import Bools
from jointie.solvers.lowering import Linear
from jointie.solvers.problem import Options
from jointie.solvers.registry import get_solver
from jointie.solvers.solver import SolverUnavailable

DIGITS = 6  # that the solvers with integer costs keep of each weight
Timed = tuple[float, Bools | None]  # seconds (NaN after a crash), and the values if any
Peer = Callable[[Linear, int], Timed]  # a component, and how many of its columns are variables


def highs(model: Linear, _: int, presolve: str = "choose") -> Timed:
    from jointie.solvers.adapters.highs_arrays import loaded

    solver = loaded(model)
    solver.setOptionValue("presolve", presolve)
    solver.resetGlobalScheduler(True)  # it refuses a thread count other than this thread's last
    seconds = once(solver.run)[0]
    answer = solver.getSolution()
    return seconds, np.array(answer.col_value) > 0.5 if answer.value_valid else None


def _adapter(name: str) -> Peer:
    """Timed with the model's building, and for CBC with the start of its process."""

    def peer(model: Linear, _: int) -> Timed:
        solver: Any = get_solver(name)
        seconds, outcome = once(lambda: solver.solve_linear(model, Options()))
        if outcome.note:
            raise SolverUnavailable(outcome.note)
        return seconds, outcome.values

    return peer


def cp_sat(model: Linear, _: int) -> Timed:
    import cpmpy as cp

    x = [cp.boolvar() for _ in model.gains]
    solver = cp.SolverLookup.get("ortools")
    for columns, coefficients, low, high in _rows(model):
        if _is_clause(coefficients, low, high):
            terms = zip(columns, coefficients, strict=True)
            solver += cp.any([x[column] if sign > 0 else ~x[column] for column, sign in terms])
            continue
        total = cp.sum(np.array(coefficients) * cp.cpm_array([x[column] for column in columns]))
        solver += total == low if low == high else total >= low
        if low < high < math.inf:
            solver += total <= int(high)
    solver.maximize(cp.sum((model.gains * 10**DIGITS).round().astype(int) * cp.cpm_array(x)))
    found = solver.solve(num_workers=1, linearization_level=2)  # else soft rules take minutes
    values = np.array([bool(column.value()) for column in x]) if found else None
    return solver.status().runtime, values


def toulbar2(model: Linear, variables: int) -> Timed:
    """In a process of its own, since it crashes on a few valid models."""
    import pytoulbar2  # noqa: F401 (a missing package is no crash)

    return apart(partial(_toulbar2, model, variables))


def apart(work: Callable[[], Timed]) -> Timed:
    try:
        return _worker().submit(work).result()
    except BrokenProcessPool:
        _worker.cache_clear()
        return math.nan, None


@cache
def _worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _toulbar2(model: Linear, variables: int) -> Timed:
    """Clauses are its own cost functions, so a soft one needs no column."""
    import pytoulbar2

    network = pytoulbar2.CFN(resolution=DIGITS)
    uses, gains = np.bincount(model.columns, minlength=len(model.gains)), model.gains.tolist()
    rows = []
    for columns, coefficients, low, high in _rows(model):
        cost = network.Top if _is_clause(coefficients, low, high) else None
        if cost and columns[-1] >= variables and uses[columns[-1]] == 1:
            cost, gains[columns[-1]] = -gains[columns[-1]], None
            del columns[-1], coefficients[-1]
        rows.append((columns, coefficients, low, high, cost))
    for column, gain in enumerate(gains):
        if gain is not None:
            network.AddVariable(f"x{column}", [0, 1])
            network.AddFunction([f"x{column}"], [max(gain, 0), max(-gain, 0)])
    for columns, coefficients, low, high, cost in rows:
        scope = [f"x{column}" for column in columns]
        if cost:
            network.AddCompactFunction(scope, 0, [[int(sign < 0) for sign in coefficients]], [cost])
            continue
        network.AddLinearConstraint(coefficients, scope, "==" if low == high else ">=", low)
        if low < high < math.inf:
            network.AddLinearConstraint(coefficients, scope, "<=", int(high))
    seconds, answer = once(network.Solve)
    return seconds, np.array(answer[0]) > 0 if answer else None


def _rows(model: Linear) -> Iterator[tuple[list[int], list[int], int, float]]:
    columns, coefficients = model.columns.tolist(), model.coefficients.astype(int).tolist()
    for row, (start, end) in enumerate(itertools.pairwise(model.starts.tolist())):
        yield columns[start:end], coefficients[start:end], int(model.low[row]), model.high[row]


def _is_clause(coefficients: list[int], low: int, high: float) -> bool:
    return high == math.inf and {*coefficients} <= {1, -1} and low == 1 - coefficients.count(-1)


PEERS: dict[str, Peer] = {
    "highs": highs,
    "highs-no-presolve": partial(highs, presolve="off"),
    "cbc": _adapter("cbc"),
    "cp-sat": cp_sat,
    "toulbar2": toulbar2,
    "gurobi": _adapter("gurobi"),
}
FREE = tuple(name for name in PEERS if name != "gurobi")
