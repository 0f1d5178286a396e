"""Joint inference for information extraction: write the rules once, solve them exactly."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jointie.batches.batch import Batch
    from jointie.comparing import compare, score
    from jointie.compiling import compile
    from jointie.layer import Layer
    from jointie.losses import hinge_loss, likelihood_loss
    from jointie.merging import merge
    from jointie.mln.errors import InputError, Place
    from jointie.mln.files import read_lines
    from jointie.mln.formats.jsonl import read_instances
    from jointie.mln.inference.explain import Audit, Explanation
    from jointie.mln.inference.marginals import Marginals
    from jointie.mln.instance import Answer, Instance
    from jointie.mln.notes import JointieWarning
    from jointie.model import Model
    from jointie.rules import Grounded, Rules
    from jointie.solvers.adapters.base import ComponentSolver, IlpSolver
    from jointie.solvers.lowering import Linear
    from jointie.solvers.problem import Constraints, Options, Problem, Solution, Status
    from jointie.solvers.registry import get_solver
    from jointie.solvers.solver import (
        Outcome,
        Solver,
        SolverUnavailable,
        solution_of,
    )
    from jointie.task import Baseline, Counts, Highlight, Markup, Scorer, Split, System, Task
    from jointie.tasks import get_task

__version__ = "0.3.0"

# Names load on first use, so that the command line starts without NumPy and Numba.
_HOMES = {
    name: module
    for module, names in {
        "jointie.batches.batch": "Batch",
        "jointie.layer": "Layer",
        "jointie.compiling": "compile",
        "jointie.losses": "hinge_loss likelihood_loss",
        "jointie.comparing": "compare score",
        "jointie.merging": "merge",
        "jointie.model": "Model",
        "jointie.rules": "Grounded Rules",
        "jointie.task": "Baseline Counts Highlight Markup Scorer Split System Task",
        "jointie.tasks": "get_task",
        "jointie.mln.errors": "InputError Place",
        "jointie.mln.inference.explain": "Audit Explanation",
        "jointie.mln.notes": "JointieWarning",
        "jointie.mln.files": "read_lines",
        "jointie.mln.instance": "Answer Instance",
        "jointie.mln.formats.jsonl": "read_instances",
        "jointie.mln.inference.marginals": "Marginals",
        "jointie.solvers.adapters.base": "ComponentSolver IlpSolver",
        "jointie.solvers.lowering": "Linear",
        "jointie.solvers.problem": "Constraints Options Problem Solution Status",
        "jointie.solvers.registry": "get_solver",
        "jointie.solvers.solver": "Outcome Solver SolverUnavailable solution_of",
    }.items()
    for name in names.split()
}

__all__ = [
    "Answer",
    "Audit",
    "Baseline",
    "Batch",
    "ComponentSolver",
    "Constraints",
    "Counts",
    "Explanation",
    "Grounded",
    "Highlight",
    "IlpSolver",
    "InputError",
    "Instance",
    "JointieWarning",
    "Layer",
    "Linear",
    "Marginals",
    "Markup",
    "Model",
    "Options",
    "Outcome",
    "Place",
    "Problem",
    "Rules",
    "Scorer",
    "Solution",
    "Solver",
    "SolverUnavailable",
    "Split",
    "Status",
    "System",
    "Task",
    "compare",
    "compile",
    "get_solver",
    "get_task",
    "hinge_loss",
    "likelihood_loss",
    "merge",
    "read_instances",
    "read_lines",
    "score",
    "solution_of",
]
if importlib.util.find_spec("torch") is None:  # `import *` must work without the extra `neural`
    __all__.remove("Layer")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jointie' has no attribute '{name}'")
    globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
