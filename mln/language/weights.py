"""The same rules under other weights, scales, biases and thresholds."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from string import ascii_lowercase

from jointie.mln.errors import InputError, unknown
from jointie.mln.language.printer import rule_text
from jointie.mln.language.syntax import Atom, Constant, Program, Rule, Term, Variable

ALL_HARD = "*"
BIAS = "bias"  # the label of the rules that `with_bias` writes


def reweighted(
    program: Program, weights: Mapping[str | int, float], scales: Mapping[str, float]
) -> Program:
    """A rule is named by its label, or its number from 1; ``*`` stands for the other hard rules."""
    labels = [rule.label for rule in program.rules if rule.label]
    for name, weight in weights.items():
        if isinstance(name, int) and not 1 <= name <= len(program.rules):
            raise InputError(f"there is no rule {name}; they count from 1 to {len(program.rules)}")
        if isinstance(name, str) and name not in (ALL_HARD, *labels):
            raise unknown("rule label", name, labels)
        if not weight > -math.inf:
            raise InputError(
                f"expected a number, or inf for a hard rule, as weight; found {weight}"
            )
    for name, scale in scales.items():
        if name not in program.open_predicates:
            raise unknown("open predicate", name, program.open_predicates)
        if not math.isfinite(scale):
            raise InputError(f"expected a finite number as the scale of {name}, found {scale}")

    rules = []
    for number, rule in enumerate(program.rules, 1):
        names = (number, rule.label, ALL_HARD if rule.hard else None)
        new = next((weights[name] for name in names if name is not None and name in weights), None)
        rules.append(rule if new is None or new == rule.weight else with_weight(rule, float(new)))
    factors = {name: float(scale) for name, scale in scales.items()}
    return replace(program, rules=tuple(rules), scales=program.scales | factors)


def with_bias(program: Program, predicate: str, bias: float, label: str | None = None) -> Program:
    """With a rule of one atom, which acts as if ``bias`` were added to each of its scores.

    It replaces an earlier bias of the same atoms. A ``label`` is a constant of the marked column,
    or else of the last one.
    """
    declared = program.predicates[predicate]
    terms: list[Term] = [Variable(name) for name in ascii_lowercase[: len(declared.types)]]
    if label is not None:
        terms[declared.labels[-1] if declared.labels else -1] = Constant(label)
    rule = with_weight(Rule(Atom(predicate, tuple(terms)), 0.0, label=BIAS), float(bias))
    kept = [old for old in program.rules if (old.label, old.formula) != (BIAS, rule.formula)]
    return replace(program, rules=(*kept, rule) if bias else tuple(kept))


def have_same_groundings(old: Program, new: Program, learning: bool) -> bool:
    """Whether they differ only in numbers that change no row. Learning keeps a weight of 0."""
    if len(old.rules) != len(new.rules):
        return False
    if replace(old, rules=(), scales={}) != replace(new, rules=(), scales={}):
        return False
    for before, after in zip(old.rules, new.rules, strict=True):
        left_out = before.weight == 0 and (before.frozen or not learning)
        tabled = isinstance(before.weight, Variable) or isinstance(after.weight, Variable)
        other_rows = left_out or tabled or before.hard or after.hard
        if before.formula != after.formula or (other_rows and before.weight != after.weight):
            return False
    return True


def with_weight(rule: Rule, weight: float) -> Rule:
    """With another weight, and text that says so."""
    return replace(rule, weight=weight, text=rule_text(replace(rule, weight=weight, label=None)))
