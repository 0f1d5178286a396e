"""Which systems are tested against which, and where a joint system's gain comes from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from jointie.evaluation.bootstrap import holm, paired
from jointie.evaluation.tally import Tally
from jointie.report.results import Comparison, Kind, Step, SystemRecord
from jointie.runner.plan import Plan

START = "pipeline"  # the system that the steps lead from
STEPS: dict[Kind, str] = {
    "baseline": "tuned decoding without a solver",
    "hard": "exact search",
    "soft": "soft or learned rules",
}


def with_strongest(systems: Sequence[SystemRecord]) -> list[SystemRecord]:
    """With a mark on the best baseline of each group. Test documents have no say."""
    best = [_best(group, "baseline") for group in _groups(systems)]
    return [it.model_copy(update={"strongest": it in best}) for it in systems]


def _groups(systems: Iterable[SystemRecord]) -> list[list[SystemRecord]]:
    """Of those that decode the same scores."""
    groups = defaultdict(list)
    for system in systems:
        groups[system.scorer, system.variant].append(system)
    return list(groups.values())


def _best(group: Sequence[SystemRecord], kind: Kind) -> SystemRecord | None:
    """The best of a kind on development data. Ties go to the one listed first."""
    known = [it for it in group if it.kind == kind and it.dev is not None]
    return max(known, key=lambda it: it.dev or 0.0, default=None)


class Comparisons:
    def __init__(
        self,
        plan: Plan,
        tallies: Mapping[str, Mapping[str | None, Tally]],  # by label, then subset
        systems: Sequence[SystemRecord],
    ) -> None:
        self.plan, self.tallies, self.systems = plan, tallies, systems
        self.finished = {it.label: it for it in plan.contenders if it.label in tallies}
        self.asked = plan.experiment.pairs

    def tests(self, shown: Sequence[str]) -> list[Comparison]:
        """Those of the primary metric on all documents are corrected for their number."""
        plan, main = self.plan, set(self._main_pairs())
        metrics = {plan.primary, *plan.objective, *(it for it in shown if it.endswith("f1"))}
        found = {
            (first, second, subset, metric): difference
            for first, second in self._pairs()
            for subset, tally in self.tallies[first].items()
            for metric, difference in paired(tally, self.tallies[second][subset]).items()
            if metric in metrics
        }
        family = [key for key in found if key[2:] == (None, plan.primary)]
        corrected = dict(zip(family, holm([found[key].p for key in family]), strict=True))
        tests = []
        for key, difference in found.items():
            first, second, subset, metric = key
            test = Comparison(
                **self._about(first, second),
                subset=subset,
                metric=metric,
                **difference._asdict(),
                p_holm=corrected.get(key),
                main=key in corrected and (first, second) in main,
            )
            tests.append(test)
        return tests

    def steps(self) -> Iterator[Step]:
        """From the pipeline through the best system of each kind. The differences add up."""
        metric = self.plan.primary
        for group in _groups(it for it in self.systems if it.label in self.finished):
            start = [it.label for it in group if it.system == START]
            kinds = {best.label: kind for kind in STEPS if (best := _best(group, kind))}
            if not start or set(kinds.values()) <= {"baseline"}:
                continue
            for before, after in pairwise(dict.fromkeys([*start, *kinds])):
                name = STEPS[kinds[after]]
                if kinds[after] == "soft" and "hard" not in kinds.values():
                    name = f"{STEPS['hard']}, with {name}"
                found = paired(self.tallies[after][None], self.tallies[before][None]).get(metric)
                if found:
                    yield Step(
                        **self._about(after, before),
                        step=name,
                        metric=metric,
                        difference=found.difference,
                        low=found.low,
                        high=found.high,
                    )

    def warnings(self) -> list[str]:
        return [
            f"No test of {first} against {second}: their data differ."
            for first, second in self.asked
            if {first, second} <= self.finished.keys() and not self._comparable(first, second)
        ]

    def _main_pairs(self) -> Iterator[tuple[str, str]]:
        """Each joint system with the strongest baseline; with all, if nothing could choose one."""
        for group in _groups(self.systems):
            baselines = [it for it in group if not it.solver]
            for other in [it for it in baselines if it.strongest] or baselines:
                yield from ((it.label, other.label) for it in group if it.solver)

    def _further_pairs(self) -> Iterator[tuple[str, str]]:
        plan, experiment = self.plan, self.plan.experiment
        baselines = plan.task.baselines if experiment.baselines is None else experiment.baselines
        for contender in plan.contenders:
            definition = experiment.define.get(contender.system)
            others = [*baselines, *(["ilp"] if contender.system.startswith("mln") else [])]
            others += [definition.base] if definition and definition.base else []
            for other in others:
                yield contender.label, plan.label(contender.scorer, contender.variant, other)
            main = plan.label(contender.scorer, None, contender.system)
            yield (
                contender.label,
                main if contender.variant and main in self.tallies else contender.system,
            )

    def _pairs(self) -> Iterator[tuple[str, str]]:
        """Each once, and in both directions only if the manifest asks for that."""
        done: set[tuple[str, str]] = set()
        for first, second in (*self._main_pairs(), *self._further_pairs(), *self.asked):
            if first == second or not {first, second} <= self.finished.keys():
                continue
            if (first, second) in done or (second, first) in done - set(self.asked):
                continue
            done.add((first, second))
            if self._comparable(first, second):
                yield first, second

    def _comparable(self, first: str, second: str) -> bool:
        ours, theirs = (
            [run.fold.test.digest for run in self.finished[label].runs] for label in (first, second)
        )
        return ours == theirs

    def _about(self, first: str, second: str) -> dict[str, Any]:
        other = self.finished[second]
        against = {"baseline": other.system, "baseline_scorer": other.scorer}
        return self.plan.about(self.finished[first], **against, baseline_variant=other.variant)
