"""The search for the best settings, which `Rules.tune` and manifests share."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from jointie.evaluation.tally import Tally
from jointie.mln.grounding.network import Network
from jointie.mln.inference.thresholds import TOLERANCE
from jointie.mln.instance import Atoms, Instance
from jointie.task import Counts, Scores, Settings
from jointie.tuned import THRESHOLD, TunedSystem, of_scores
from jointie.tuning.grid import Grid, LogOdds, unit_of

FULL_GRID = 32  # points; a larger grid is searched one setting at a time


def search(grid: Grid, value: Callable[[dict[str, Any]], float]) -> tuple[dict[str, Any], float]:
    """The best settings found, and their value. Ties go to the earlier."""
    sizes = [len(values) for values in grid.values()]
    tried: dict[tuple[int, ...], float] = {}

    def settings(point: tuple[int, ...]) -> dict[str, Any]:
        return {name: grid[name][index] for name, index in zip(grid, point, strict=True)}

    def at(point: tuple[int, ...]) -> float:
        if point not in tried:
            tried[point] = value(settings(point))
        return tried[point]

    if math.prod(sizes) <= FULL_GRID:
        best = max(itertools.product(*map(range, sizes)), key=at)
    else:
        best, before = (0,) * len(sizes), None
        while best != before:
            before = best
            for axis, size in enumerate(sizes):
                line = [(*best[:axis], index, *best[axis + 1 :]) for index in range(size)]
                best = max([best, *line], key=at)
    return settings(best), tried[best]


class Trials:
    """Scores one system under many settings, grounding and counting only what they change.

    ``under`` makes the system for some settings, ``count`` counts the answer to one of the
    ``scores``, and the mean of the ``objective``'s metrics is maximised. ``limits`` go to `Engine`.
    """

    def __init__(
        self,
        under: Callable[[Settings], TunedSystem],
        scores: Sequence[Scores],
        count: Callable[[int, Atoms], Mapping[str, Counts]],
        objective: Collection[str],
        limits: Settings,
    ) -> None:
        self.under, self.scores, self.count = under, scores, count
        self.objective, self.limits = list(objective), limits
        self.made = 0  # how many trials
        self._weighing = False  # then a rule of weight 0 must keep its groundings
        self._networks: list[Network] = []
        self._ground_for: Settings | None = None
        self._marginals: list[Any] = []  # by network
        self._summed_for: Settings | None = None
        self._counted: dict[tuple[int, str], Mapping[str, Counts]] = {}

    def best(self, grid: Grid) -> tuple[dict[str, Any], float]:
        """The best settings and their value.

        Thresholds that may be None are a second way of decoding. Marginals are slow, so it is
        tried under just two choices of the other settings: their defaults, and their best.
        """
        self._weighing = any(name.startswith("weight.") for name in grid)
        thresholds = {name: it[1:] for name, it in grid.items() if it[0] is None and _decides(name)}
        rest = {name: values for name, values in grid.items() if name not in thresholds}
        rest = self._in_units(rest)
        found = [search(rest, self._value)]
        if thresholds and not any(network.deferred for network in self._networks):
            starts = [{name: values[0] for name, values in rest.items()}, found[0][0]]
            for start in starts[:1] if starts[0] == starts[1] else starts:
                fixed = {name: [value] for name, value in start.items()}
                found.append(search(fixed | thresholds, self._value))
        return max(found, key=lambda it: it[1])

    def tally(self, settings: Settings) -> Tally:
        fitted = self.under(settings)
        if fitted.program is None:
            answers = fitted.decide(self.scores)
        else:
            answers = self._solve(fitted, settings)
        return Tally.of([self._count(index, true) for index, true in enumerate(answers)])

    def _in_units(self, grid: Grid) -> dict[str, Sequence[Any]]:
        relative = {name: it for name, it in grid.items() if isinstance(it, LogOdds)}
        if not relative:
            return dict(grid)
        start = self.under({name: values[0] for name, values in grid.items()})
        assert start.program is not None
        unit = unit_of(start.program, start.instances(self.scores))
        return {**grid, **{name: [unit * it for it in each] for name, each in relative.items()}}

    def _value(self, settings: Settings) -> float:
        self.made += 1
        return self.tally(settings).mean(self.objective)

    def _solve(self, fitted: TunedSystem, settings: Settings) -> list[Atoms]:
        engine = fitted.engine(**self.limits)
        if of_scores(settings) != self._ground_for:
            self._ground_for = of_scores(settings)
            instances = fitted.instances(self.scores)
            self._networks = self._rescored(instances) or list(
                engine.networks(instances, learning=self._weighing)
            )
        if not fitted.joint:
            return list(engine.again(fitted.greedily, self._networks))
        if not any(map(_decides, settings)):
            return [answer.true for answer in engine.again(engine.best, self._networks)]
        others = {name: value for name, value in settings.items() if not _decides(name)}
        if others != self._summed_for:

            def summed(network: Network) -> list[Any]:
                return [(network, engine.marginals(network, tolerance=TOLERANCE))]

            self._summed_for, self._marginals = others, list(engine.again(summed, self._networks))
        return [answer.true for each in self._marginals for answer in engine.best(*each)]

    def _rescored(self, instances: Sequence[Instance]) -> list[Network]:
        networks, rest = [], iter(instances)
        for old in self._networks:
            if (new := old.rescored(list(itertools.islice(rest, len(old.instances))))) is None:
                return []
            networks.append(new)
        return networks

    def _count(self, index: int, true: Atoms) -> Mapping[str, Counts]:
        key = (index, repr(true))
        if key not in self._counted:
            self._counted[key] = self.count(index, true)
        return self._counted[key]


def _decides(setting: str) -> bool:
    return setting.startswith(THRESHOLD)
