"""What a report records about how it was made, and what of that may be published."""

from __future__ import annotations

import os
import platform
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache as once
from importlib.metadata import PackageNotFoundError, entry_points, version
from pathlib import Path
from typing import Any

from jointie import cache, data
from jointie.report.results import Provenance, Results, SolverRun
from jointie.runner.manifest import PACKAGE

LIBRARIES = (
    "jointie", "numpy", "numba", "scipy", "scikit-learn", "python-crfsuite", "highspy", "pulp",
    "gurobipy", "torch", "pytorch-lightning", "transformers", "spacy",
)  # fmt: skip
ENGINE = (
    "*.py",
    *(f"{it}/**/*.py" for it in ("solvers", "mln", "extraction", "evaluation", "runner")),
)
BEHIND = {"auto": "highspy", "highs": "highspy", "cbc": "pulp", "gurobi": "gurobipy"}
ABSOLUTE = re.compile(r"(?<![^\s'\"(=\[,])(?:[A-Za-z]:\\|/)(?:[^\s/\\'\"]+[/\\])+")


def versions() -> dict[str, str]:
    """Of the libraries that we use, and of every package that registers a task or a solver."""
    points = [*entry_points(group="jointie.tasks"), *entry_points(group="jointie.solvers")]
    found = {}
    for name in (*LIBRARIES, *(point.dist.name for point in points if point.dist)):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


@once
def engine_version() -> str:
    """A hash of the source that turns scores into figures. A cached choice lasts only as long."""
    sources = [it for pattern in ENGINE for it in PACKAGE.glob(pattern)]
    texts = {it.relative_to(PACKAGE).as_posix(): it.read_text("utf-8") for it in sources}
    return cache.digest([version("jointie"), texts])


@once
def solver_version(name: str) -> list[str | None]:
    owners = [it.dist.version for it in entry_points(group="jointie.solvers", name=name) if it.dist]
    return [*owners, versions().get(BEHIND.get(name, ""))]


def record(manifest: dict[str, Any]) -> Provenance:
    return Provenance(
        date=datetime.now(UTC).date().isoformat(),
        machine=f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        versions={"python": platform.python_version(), **versions()},
        manifest=manifest,
    )


def publishable(results: Results, folder: Path) -> Results:
    """Without Gurobi's times, which its licence keeps private, or this machine's paths."""
    hidden = {"seconds": None, "solve_seconds": None, "busy": False}
    rows = [it for it in results.rows if (it.solver, it.metric) != ("gurobi", "seconds")]
    solvers = [
        it.model_copy(update=hidden) if isinstance(it, SolverRun) and it.solver == "gurobi" else it
        for it in results.solvers
    ]
    table = results.model_copy(update={"rows": rows, "solvers": solvers}).model_dump()
    roots = {data.folder(): "$JOINTIE_DATA/", cache.folder(): "", folder: "", Path(sys.prefix): ""}
    prefixes = {f"{root.absolute()}{os.sep}": to for root, to in roots.items()}
    return Results.model_validate(_without_paths(table, prefixes))


def _without_paths(value: Any, roots: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {_without_paths(key, roots): _without_paths(it, roots) for key, it in value.items()}
    if isinstance(value, list):
        return [_without_paths(item, roots) for item in value]
    if not isinstance(value, str) or not ("/" in value or "\\" in value):
        return value
    for root in sorted(roots, key=len, reverse=True):
        if len(root) > 3:  # not the root of the file system
            value = value.replace(root, roots[root])
    return Path(value).name if Path(value).is_absolute() else ABSOLUTE.sub("", value)
