"""What a rule is worth: how much of a metric is lost when the instances are answered without it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

from jointie.evaluation.atoms import Metric, UserMetric
from jointie.evaluation.bootstrap import Difference, paired
from jointie.evaluation.tally import Tally
from jointie.mln.engine import Engine
from jointie.mln.inference.explain.audit import Audit, Worth
from jointie.mln.instance import Instance
from jointie.mln.language.syntax import Program, Structure


class Ablation:
    """The engine's answers to the metric's instances, against those under fewer rules."""

    def __init__(self, engine: Engine, metric: Metric) -> None:
        self.engine, self.metric = engine, metric

    def without_rules(self, numbers: Collection[int]) -> Difference:
        program = self.engine.program
        rules = tuple(rule for number, rule in enumerate(program.rules) if number not in numbers)
        return self._lost_under(replace(program, rules=rules))

    def without_structure(self, structure: Structure) -> Difference:
        program = self.engine.program
        others = tuple(other for other in program.structures if other != structure)
        return self._lost_under(replace(program, structures=others))

    def _lost_under(self, program: Program) -> Difference:
        found = paired(self._whole, self._tally(program))
        return found.get(self.metric.key, Difference(0.0, 0.0, 0.0, 1.0))

    @cached_property
    def _whole(self) -> Tally:
        return self._tally(self.engine.program)

    def _tally(self, program: Program) -> Tally:
        engine = replace(self.engine, program=program)
        return self.metric.tally(it.true for it in engine.each(engine.best, self.metric.instances))


def worth_of(lost: Difference) -> Worth:
    return Worth(lost.difference, lost.low, lost.high)


def audit(
    engine: Engine,
    instances: Sequence[Instance],
    metric: str | UserMetric = "f1",
    ignore: Collection[str] = (),
) -> Audit:
    """The engine's audit, with each rule's worth on the instances that have gold."""
    found, program = engine.audit(instances), engine.program
    if not (labelled := [instance for instance in instances if instance.gold]):
        return found
    ablation = Ablation(engine, Metric(engine, labelled, metric, ignore))
    lost = [ablation.without_rules([number]) for number in range(len(program.rules))]
    lost += map(ablation.without_structure, program.structures)
    worth = {row.rule: worth_of(each) for row, each in zip(found.rules, lost, strict=False)}
    return replace(found, worth=worth, metric=ablation.metric.name)
