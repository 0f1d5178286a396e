"""HiGHS on plain arrays. It imports nothing of jointie's, so as a program it starts quickly."""

from __future__ import annotations

import math
import pickle
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import highspy
import numpy as np

SETTINGS = {
    "output_flag": False,
    "threads": 1,
    "mip_rel_gap": 0.0,
    "mip_abs_gap": 1e-9,
    "mip_heuristic_run_feasibility_jump": False,  # it doubles the time of a small model
}


def loaded(model: Sequence[Any], time_limit: float | None = None, seed: int = 0) -> highspy.Highs:
    """With the fields of a `Linear`."""
    _, gains, starts, columns, coefficients, low, high = model
    highs, width = highspy.Highs(), len(gains)
    limit = math.inf if time_limit is None else float(time_limit)
    for option, value in (SETTINGS | {"time_limit": limit, "random_seed": seed % 2**31}).items():
        highs.setOptionValue(option, value)
    highs.passModel(
        width, len(low), len(columns),
        int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMaximize), 0.0,
        gains, np.zeros(width), np.ones(width), low, high,
        starts.astype(np.int32), columns, coefficients, np.ones(width, np.int32),
    )  # fmt: skip
    return highs


def result(highs: highspy.Highs) -> tuple[str, Any, float]:
    """The name of its status, its values if it has any, and its bound."""
    answer = highs.getSolution()
    values = np.array(answer.col_value) > 0.5 if answer.value_valid else None
    return highs.getModelStatus().name, values, highs.getInfo().mip_dual_bound


if __name__ == "__main__":  # replaces the question in the file by its answer
    file = Path(sys.argv[1])
    fields, deadline, given_seed = pickle.loads(file.read_bytes())
    solver = loaded(fields, max(0.0, deadline - time.time()), given_seed)
    solver.run()
    file.write_bytes(pickle.dumps(result(solver)))
