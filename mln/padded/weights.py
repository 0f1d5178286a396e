"""The numbers of a program that a circuit reads afresh at every call."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jointie.mln.language.syntax import Program, Variable
from jointie.solvers.arrays import Floats


class Weights(NamedTuple):
    rules: Floats  # of `weighted_rules`
    scales: Floats  # of the open predicates

    @classmethod
    def of(cls, program: Program) -> Weights:
        rules = [program.rules[number].weight for number in weighted_rules(program)]
        scales = [program.scales.get(name, 1) for name in program.open_predicates]
        return cls(np.array(rules, float), np.array(scales, float))

    def program(self, program: Program) -> Program:
        """The program with these numbers; the same object, and so its plans, if it has them."""
        if all(map(np.array_equal, self, Weights.of(program))):
            return program
        rules = list(program.rules)
        for number, weight in zip(weighted_rules(program), self.rules.tolist(), strict=True):
            rules[number] = replace(rules[number], weight=weight)
        scales = zip(program.open_predicates, self.scales.tolist(), strict=True)
        return replace(program, rules=tuple(rules), scales={n: s for n, s in scales if s != 1})


def weighted_rules(program: Program) -> list[int]:
    """The soft rules, but for those that read their weights from a table."""
    return [
        number
        for number, rule in enumerate(program.rules)
        if not (rule.hard or isinstance(rule.weight, Variable))
    ]
