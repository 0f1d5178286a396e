"""The solver that a user named."""

from __future__ import annotations

from mln.errors import InputError, unknown
from solvers.registry import UnknownSolver, get_solver, solver_names
from solvers.solver import Solver, SolverUnavailable


def solver_of(solver: str | Solver) -> Solver:
    if not isinstance(solver, str):
        return solver
    try:
        return get_solver(solver)
    except UnknownSolver:
        raise unknown("solver", solver, solver_names()) from None
    except SolverUnavailable as error:
        raise InputError(str(error)) from None
