"""Decoding by marginals, which suits F1 better than the most probable answer does.

The most probable answer leaves out an atom of probability 0.45, which is worth choosing wherever
F1 is under 0.9. Here an atom gains its marginal less its threshold, and the answer is the one with
the highest gain that keeps the hard rules. An error in a marginal can move only the atoms that lie
that near their threshold, so a quick estimate serves where sums are slow.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from jointie.mln.grounding.network import Network
from jointie.mln.inference.marginals import Marginals
from jointie.mln.instance import Answer, Instance
from jointie.mln.language.syntax import Program
from jointie.mln.notes import Note

TOLERANCE = 0.02  # the standard error that an estimated marginal aims at
TIE = 1e-4  # the share of its gain that an atom without a threshold keeps


def thresholded(
    network: Network, marginals: Sequence[Marginals], thresholds: Mapping[str, float]
) -> tuple[Program, list[Instance]]:
    """The hard rules alone, and the instances with each atom scored by its marginal less its
    predicate's threshold. Other predicates follow the rules, and then their marginals."""
    program = network.program

    def gain(name: str, marginal: float) -> float:
        return marginal - thresholds[name] if name in thresholds else TIE * (marginal - 0.5)

    instances = []
    for instance, found in zip(network.instances, marginals, strict=True):
        gains = {
            name: [(*row[:-1], gain(name, row[-1])) for row in rows]
            for name, rows in found.probabilities.items()
        }
        infeasible = found.method == "infeasible"
        instances.append(instance if infeasible else replace(instance, scores=gains))
    hard = replace(program, rules=tuple(rule for rule in program.rules if rule.hard), scales={})
    return hard, instances


def qualified(answer: Answer, marginals: Marginals) -> Answer:
    """An answer that rests on estimates past the tolerance says so, and is not called optimal."""
    if marginals.error <= TOLERANCE or answer.status not in ("optimal", "feasible"):
        return answer
    text = (
        "the thresholds were applied to sampled marginals, with standard errors up to"
        f" {marginals.error:.2f}; the answer still keeps the hard rules"
    )
    note = Note("thresholds on sampled marginals", None, text)
    return replace(answer, status="feasible", warnings=[*answer.warnings, note])
