"""The settings that any rules have, and the values worth trying for them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jointie.mln.instance import Instance
from jointie.mln.language.syntax import Program, Rule
from jointie.tuned import THRESHOLD


class LogOdds(tuple[float, ...]):
    """Values that suit scores in log-odds. For other scores they are multiplied by `unit_of`."""


BIAS = "bias."
BIASES = LogOdds((0.0, -0.5, 0.5, -1.0, 1.0, -1.5, 1.5, -2.0, 2.0, -3.0, 3.0, -4.0, 4.0))
FACTORS = (1.0, 0.5, 2.0, 0.25, 4.0)  # on a scale or a weight
THRESHOLDS = (None, 0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8, 0.1, 0.05)  # None: take the best answer
MOST_WEIGHTS = 12  # with more soft rules, tuning each would fit noise; that is a job for learning

Grid = Mapping[str, Sequence[Any]]
"""The values to try for each setting, its default first."""


def grid_for(program: Program) -> dict[str, Sequence[Any]]:
    """All that is worth tuning under these rules."""
    names = program.open_predicates
    grid: dict[str, Sequence[Any]] = {BIAS + name: BIASES for name in names}
    for name in names:
        grid[f"scale.{name}"] = [program.scales.get(name, 1.0) * factor for factor in FACTORS]
    labels = Counter(rule.label for rule in program.rules)
    soft = {number: rule for number, rule in enumerate(program.rules, 1) if _is_tunable(rule)}
    if len(soft) > MOST_WEIGHTS:
        soft = {}
    for number, rule in soft.items():
        name = rule.label if rule.label and labels[rule.label] == 1 else str(number)
        grid[f"weight.{name}"] = [rule.weight * factor for factor in FACTORS]  # type: ignore[operator]
    return grid | {THRESHOLD + name: THRESHOLDS for name in names}


def only(grid: Grid, *kinds: str) -> Grid:
    """The settings whose names start in one of these ways."""
    return {name: values for name, values in grid.items() if name.startswith(kinds)}


def _is_tunable(rule: Rule) -> bool:
    return isinstance(rule.weight, float) and rule.weight != 0 and not (rule.hard or rule.frozen)


def unit_of(program: Program, instances: Sequence[Instance]) -> float:
    """The power of ten by which the scores, as scaled, differ from log-odds of a usual size."""
    sizes = np.abs([
        row[-1] * program.scales.get(name, 1.0)
        for instance in instances
        for name, rows in instance.scores.items()
        for row in rows
    ])  # fmt: skip
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    typical = np.quantile(sizes, 0.25) if len(sizes) else 1.0
    return 1.0 if 0.2 <= typical <= 15 else 10.0 ** round(math.log10(typical / 2))
