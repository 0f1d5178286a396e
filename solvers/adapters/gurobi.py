"""Gurobi, through gurobipy."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from jointie.solvers.adapters.base import IlpSolver
from jointie.solvers.lowering import Linear
from jointie.solvers.problem import Options
from jointie.solvers.solver import Clock, Outcome, SolverFailed, SolverUnavailable
from jointie.solvers.watch import watched


class Gurobi(IlpSolver):
    """Integer programming with Gurobi, within the limits of your licence."""

    name = "gurobi"

    def __init__(self) -> None:
        _environment()

    def solve_linear(self, model: Linear, options: Options) -> Outcome:
        from gurobipy import GRB, GurobiError, Model
        from scipy.sparse import csr_array

        clock = Clock(options.time_limit)
        shape = (len(model.low), len(model.gains))
        matrix = csr_array((model.coefficients, model.columns, model.starts), shape)
        equal = model.low == model.high
        capped = np.flatnonzero(~equal & np.isfinite(model.high))
        with Model(env=_environment()) as program:
            x = program.addMVar(shape[1], vtype=GRB.BINARY, obj=model.gains)
            program.addMConstr(matrix, x, np.where(equal, "=", ">"), model.low)
            if len(capped):
                program.addMConstr(matrix[capped], x, "<", model.high[capped])
            program.ModelSense = GRB.MAXIMIZE
            program.Params.Threads = options.threads
            program.Params.Seed = options.seed % GRB.MAXINT
            if (left := clock.left) is not None:
                program.Params.TimeLimit = left
            try:
                watched([program.optimize], program.terminate)
            except GurobiError as error:
                if error.errno != GRB.Error.SIZE_LIMIT_EXCEEDED:
                    raise SolverFailed(f"Gurobi failed: {error}") from None
                size = f"{shape[1]:,} variables and {shape[0] + len(capped):,} constraints"
                return Outcome(note=f"{size} are past the size limit of this Gurobi licence")

            if program.Status == GRB.INTERRUPTED:  # Gurobi takes Ctrl-C for itself
                raise KeyboardInterrupt
            if program.Status in (GRB.INFEASIBLE, GRB.INF_OR_UNBD):
                return Outcome(proven=True)
            if program.Status not in (GRB.OPTIMAL, GRB.TIME_LIMIT):
                raise SolverFailed(f"Gurobi failed with the status {program.Status}")
            values = np.asarray(x.X) > 0.5 if program.SolCount else None
            bound = getattr(program, "ObjBound", math.inf)
            bound = bound if abs(bound) < GRB.INFINITY else math.inf
            return Outcome(values, program.Status == GRB.OPTIMAL, bound)


@cache
def _environment() -> Any:
    try:
        import gurobipy
    except ImportError:
        raise SolverUnavailable("the solver gurobi needs: pip install 'jointie[gurobi]'") from None
    try:
        return gurobipy.Env(params={"OutputFlag": 0, "MIPGap": 0, "MIPGapAbs": 0})
    except gurobipy.GurobiError as error:
        raise SolverUnavailable(f"Gurobi needs a valid licence: {error}") from None
