"""Rules with the biases, scales, weights and way of decoding that score best on some instances."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jointie.evaluation.atoms import Metric, UserMetric, label_column
from jointie.mln.constants import text_of
from jointie.mln.engine import Engine
from jointie.mln.instance import Instance
from jointie.mln.language import weights
from jointie.mln.language.syntax import Program
from jointie.task import Settings, System
from jointie.tuned import TunedSystem, adjusted
from jointie.tuning.grid import BIAS, Grid, grid_for
from jointie.tuning.trials import Trials

FEWEST = 10  # gold atoms of a label, before it gets a bias of its own


@dataclass(frozen=True)
class Tuned:
    """How `Rules.tune` made some rules. The values are those on the instances that it was given."""

    program: Program
    metric: str
    before: float
    after: float
    trials: int
    warnings: list[str]  # those of the answers under the rules as they were

    def summary(self) -> str:
        if self.after == self.before:
            return (
                f"In {self.trials} trials, no change clearly beat the rules as they are:"
                f" {self.metric} stays {100 * self.before:.1f}."
            )
        way = "by marginals" if self.program.thresholds else "by the best answer"
        return (
            f"On these instances, {self.metric} went from {100 * self.before:.1f} to"
            f" {100 * self.after:.1f} in {self.trials} trials, decoding {way}."
            " New instances will show somewhat less."
        )


def tune(
    engine: Engine,
    instances: Sequence[Instance],
    metric: str | UserMetric = "f1",
    ignore: Collection[str] = (),
) -> Tuned:
    measure = Metric(engine, instances, metric, ignore)
    answers = list(engine.each(engine.best, measure.instances))
    warnings = [warning for answer in answers for warning in answer.warnings]
    if stuck := [answer for answer in answers if answer.status == "infeasible"]:
        warnings.append(
            f"the hard rules cannot hold in {len(stuck):,} of {len(answers):,} instances, which"
            f" count as empty answers; in the first: {'; '.join(stuck[0].conflict)}"
        )
    before = measure.tally(answer.true for answer in answers).mean([measure.key])
    program, grid = _with_bias_rules(engine.program, measure)
    system = System(Path(), lambda scores, settings: scores["instance"])

    def under(settings: Settings) -> TunedSystem:
        return TunedSystem(system, adjusted(program, settings), settings)

    limits = {name: getattr(engine, name) for name in ("solver", "time_limit", "max_size", "seed")}
    scores = [{"instance": instance} for instance in measure.instances]
    trials = Trials(under, scores, measure.count, [measure.key], limits)
    settings = trials.best(grid)
    after = trials.value(settings)
    program = _tidied(under(settings)) if after > before else engine.program
    return Tuned(program, measure.name, before, max(before, after), trials.made, warnings)


def _with_bias_rules(program: Program, metric: Metric) -> tuple[Program, Grid]:
    """Adds a one-atom rule for each bias, as a rule file stores it, and gives the grid to try."""
    rules = tuple(rule for rule in program.rules if rule.label != weights.BIAS)
    program = replace(program, rules=rules, thresholds={})
    general = grid_for(program)
    biases = {}
    for name, label in list(_biased(program, metric)):
        program = weights.with_bias(program, name, 1.0, label)
        biases[f"weight.{len(program.rules)}"] = general[BIAS + name]
    return program, biases | {name: it for name, it in general.items() if not name.startswith(BIAS)}


def _biased(program: Program, metric: Metric) -> Iterator[tuple[str, str | None]]:
    """The predicates, and their labels, whose bias can move the metric."""
    for name in program.open_predicates:
        predicate = program.predicates[name]
        if not predicate.labels or predicate.optional:  # a `!` key would raise all its labels alike
            yield name, None
        if (column := label_column(predicate)) is None:
            continue
        rows = (row for it in metric.instances for row in (it.gold or {}).get(name, ()))
        for label, count in sorted(Counter(text_of(row[column]) for row in rows).items()):
            matters = metric.key == f"{name}.macro_f1" and count >= FEWEST
            if matters or label in metric.ignore:
                yield name, label


def _tidied(tuned: TunedSystem) -> Program:
    """With its thresholds, and without the biases and scales that change nothing."""
    program = tuned.program
    assert program is not None
    return replace(
        program,
        rules=tuple(it for it in program.rules if it.weight != 0 or it.label != weights.BIAS),
        scales={name: scale for name, scale in program.scales.items() if scale != 1},
        thresholds=tuned.thresholds,
    )
