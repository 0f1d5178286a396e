"""The search for the best settings, which `Rules.tune` and manifests share."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from jointie.evaluation.bootstrap import paired
from jointie.evaluation.tally import Tally
from jointie.mln.grounding.network import Network
from jointie.mln.inference.thresholds import TOLERANCE
from jointie.mln.instance import Atoms, Instance
from jointie.task import Counts, Scores, Settings
from jointie.tuned import THRESHOLD, TunedSystem, of_scores
from jointie.tuning.grid import Grid, LogOdds, unit_of

FULL_GRID = 32  # points; a larger grid is searched one setting at a time
NOISE = 0.1  # a cautious search keeps a change if a paired test gives it a two-sided p below this

Point = tuple[int, ...]  # an index into each setting's values


def search(
    grid: Grid,
    value: Callable[[Settings], float],
    convinces: Callable[[Settings, Settings], bool] = lambda new, old: True,
) -> dict[str, Any]:
    """The best settings found. Ties go to the earlier, as does a gain that does not convince."""
    sizes = [len(values) for values in grid.values()]

    def settings(point: Point) -> dict[str, Any]:
        return {name: grid[name][index] for name, index in zip(grid, point, strict=True)}

    def improved(old: Point, others: Iterable[Point]) -> Point:
        new = max([old, *others], key=lambda point: value(settings(point)))
        return new if new != old and convinces(settings(new), settings(old)) else old

    best, before = (0,) * len(sizes), None
    if math.prod(sizes) <= FULL_GRID:
        return settings(improved(best, itertools.product(*map(range, sizes))))
    while best != before:
        before = best
        for axis, size in enumerate(sizes):
            best = improved(best, [(*best[:axis], at, *best[axis + 1 :]) for at in range(size)])
    return settings(best)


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
        self._tallies: dict[str, Tally] = {}  # by the settings
        self._cautious = False
        self._weighing = False  # then a rule of weight 0 must keep its groundings
        self._networks: list[Network] = []
        self._ground_for: Settings | None = None
        self._marginals: list[Any] = []  # by network
        self._summed_for: Settings | None = None
        self._counted: dict[tuple[int, str], Mapping[str, Counts]] = {}

    @property
    def made(self) -> int:
        return len(self._tallies)

    def best(self, grid: Grid) -> dict[str, Any]:
        """Thresholds that may be None are a second way of decoding. Marginals are slow, so it is
        tried under just two choices of the other settings: their defaults, and their best.

        A grid that was made for any rules is searched cautiously, since most of its settings do
        not matter to these and would only fit noise.
        """
        self._cautious = any(isinstance(values, LogOdds) for values in grid.values())
        self._weighing = any(name.startswith("weight.") for name in grid)
        thresholds = {name: it[1:] for name, it in grid.items() if it[0] is None and _decides(name)}
        rest = self._in_units({name: it for name, it in grid.items() if name not in thresholds})
        best = search(rest, self.value, self._convinces)
        if not thresholds or any(network.deferred for network in self._networks):
            return best
        for start in ({name: values[0] for name, values in rest.items()}, best):
            fixed = {name: [value] for name, value in start.items()}
            found = search(fixed | thresholds, self.value, self._convinces)
            if self.value(found) > self.value(best) and self._convinces(found, best):
                best = found
        return best

    def tally(self, settings: Settings) -> Tally:
        if (key := repr(settings)) not in self._tallies:
            fitted = self.under(settings)
            answers = self._solve(fitted) if fitted.program else fitted.decide(self.scores)
            counts = [self._count(index, true) for index, true in enumerate(answers)]
            self._tallies[key] = Tally.of(counts, list(map(str, range(len(counts)))))
        return self._tallies[key]

    def value(self, settings: Settings) -> float:
        return self.tally(settings).mean(self.objective)

    def _convinces(self, new: Settings, old: Settings) -> bool:
        if not self._cautious:
            return True
        tests = paired(self.tally(new), self.tally(old))
        gains = (tests[metric] for metric in self.objective if metric in tests)
        return any(gain.difference > 0 and gain.p < NOISE for gain in gains)

    def _in_units(self, grid: Grid) -> dict[str, Sequence[Any]]:
        relative = {name: it for name, it in grid.items() if isinstance(it, LogOdds)}
        if not relative:
            return dict(grid)
        start = self.under({name: values[0] for name, values in grid.items()})
        assert start.program is not None
        unit = unit_of(start.program, start.instances(self.scores))
        return {**grid, **{name: [unit * it for it in each] for name, each in relative.items()}}

    def _solve(self, fitted: TunedSystem) -> list[Atoms]:
        settings = fitted.settings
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
