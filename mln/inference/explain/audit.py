"""How often the local model's answers and the gold break each rule."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jointie.mln.grounding.network import KEY, STRUCTURE, Network
from jointie.mln.inference.conflicts import breached, groundings
from jointie.mln.inference.explain.breaches import gold_world, local_values
from jointie.mln.inference.lazy import including
from jointie.mln.language.printer import rule_text
from jointie.mln.language.syntax import Program
from jointie.mln.notes import Notes
from jointie.mln.printable import Printable
from jointie.solvers.arrays import Bools
from jointie.solvers.conflict import one_of_each

KEYS = "each key has exactly one label"
OPTIONAL_KEYS = f"{KEYS}, or under ? at most one"


class Worth(NamedTuple):
    """How much of a metric is lost without a rule, and the 95% interval of that."""

    lost: float
    low: float
    high: float

    def __str__(self) -> str:
        lost, low, high = (round(100 * it, 1) + 0.0 for it in self)
        return f"{lost:+.1f} ({low:+.1f} to {high:+.1f})"


class RuleAudit(NamedTuple):
    rule: str
    groundings: int  # those that the facts leave open
    local: int  # groundings that the local answers break
    local_instances: int
    gold: int
    gold_instances: int


@dataclass
class Audit(Printable):
    """How often the local model's answers and the gold break each rule."""

    rules: list[RuleAudit]  # the rules, then the structures, then the keys
    instances: int
    labelled: int  # instances with gold
    outside: int  # instances with gold atoms that are not candidates
    warnings: list[str] = field(default_factory=list)
    worth: dict[str, Worth] = field(default_factory=dict)  # by rule; it takes gold
    metric: str | None = None  # in which the worth is measured

    def __str__(self) -> str:
        def cell(groundings: int, instances: int) -> str:
            return f"{groundings:,} in {instances:,}" if groundings else "0"

        table = [("groundings", "local breaks", "gold breaks", "worth", "rule")]
        for row in self.rules:
            local = cell(row.local, row.local_instances)
            gold = cell(row.gold, row.gold_instances) if self.labelled else "-"
            worth = str(self.worth.get(row.rule, "-"))
            table.append((f"{row.groundings:,}", local, gold, worth, row.rule))
        widths = [max(len(line[at]) for line in table) for at in range(4)]
        lines = ["  ".join((*map(str.rjust, line, widths), line[-1])) for line in table]
        lines += ["", '"3 in 2" means three groundings in two instances.']
        if self.metric:
            lines.append(f"Worth: the points of {self.metric} lost without a rule (95% interval).")
        lines.append(
            f"Instances: {self.instances:,}; with gold: {self.labelled:,};"
            f" with gold atoms that are not candidates: {self.outside:,}."
        )
        return "\n".join((*lines, *(f"warning: {warning}" for warning in self.warnings)))


def audit(program: Program, networks: Iterable[Network]) -> Audit:
    """How often the local answers and the gold break each rule."""
    counts = np.zeros((5, len(program.rules) + len(program.structures) + 2), np.int64)
    result, warnings = Audit([], 0, 0, 0), Notes()

    def count(column: int, network: Network, values: Bools) -> None:
        network = including(network, values)
        rows = breached(network, values)
        pairs = np.unique(np.stack((network.rule[rows], network.row_instance[rows])), axis=1)
        np.add.at(counts[column], network.rule[rows], 1)
        np.add.at(counts[column + 1], pairs[0], 1)

    for network in networks:
        result.instances += len(network.instances)
        for each in network.warnings.values():
            warnings.extend(each)
        rows = one_of_each(np.arange(len(network.rule)), groundings(network))
        np.add.at(counts[0], network.rule[rows], 1)
        count(1, network, local_values(network))
        if any(instance.gold is not None for instance in network.instances):
            labelled, values, outside = gold_world(network)
            count(3, labelled, values)
            result.labelled += len(labelled.instances)
            result.outside += sum(map(bool, outside))

    texts = {number: rule.text or rule_text(rule) for number, rule in enumerate(program.rules)}
    for number, structure in enumerate(program.structures):  # one grounding in each instance
        at = STRUCTURE - number
        texts[at] = structure.text
        counts[[0, 1, 3], at] = result.instances, counts[2, at], counts[4, at]
    if keyed := [predicate for predicate in program.predicates.values() if predicate.labels]:
        texts[KEY] = OPTIONAL_KEYS if any(it.optional for it in keyed) else KEYS
    result.rules = [RuleAudit(text, *counts[:, at].tolist()) for at, text in texts.items()]
    result.warnings = list(warnings.summary())
    return result
