"""Any rule file as a PyTorch module."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from itertools import chain
from typing import Any, Unpack

import numpy as np
import torch
from torch import Tensor, nn

from jointie.batches import questions
from jointie.batches.autograd import attached
from jointie.batches.batch import Batch, BatchAnswer, as_numpy, untraced
from jointie.batches.training import Differentiable, Loss, Training, likelihood, summing_of
from jointie.keywords import takes
from jointie.mln.errors import InputError
from jointie.mln.language.syntax import (
    Constant,
    Program,
    Rule,
    Variable,
    atoms_in,
    substitute,
    variable_in,
)
from jointie.mln.language.weights import with_weight
from jointie.mln.padded.weights import Weights, weighted_rules
from jointie.rules import Rules, SumSettings

MOST_COMBINATIONS = 100_000  # of one rule's `+` variables; each becomes a rule of its own


class Layer(nn.Module):
    """Rules on top of a network. Calling it on a `Batch` gives minus each log-likelihood.

    ``weights`` has a parameter for each soft rule that is not frozen, with an axis for each of its
    ``+`` variables. ``scales`` has an entry for each open predicate. Settings are as in `Rules`,
    and hold in every call and every loss.
    """

    @takes(SumSettings)
    def __init__(self, rules: Rules, **settings: Unpack[SumSettings]) -> None:
        super().__init__()
        if not isinstance(rules, Rules):
            raise TypeError("use Layer(Rules.parse(text)) or Layer(Rules.load(path))")
        expanded, trained = list[Rule](), list[int]()
        self.weights = nn.ParameterList()
        self._spans: list[slice] = []  # of each parameter, among the trained rules
        for rule in rules.program.rules:
            if rule.hard or rule.frozen or isinstance(rule.weight, Variable):
                expanded.append(rule)
                continue
            shape, combinations = _combinations(rules.program, rule)
            self.weights.append(nn.Parameter(torch.full(shape, float(rule.weight))))
            self._spans.append(slice(len(trained), len(trained) + len(combinations)))
            trained += range(len(expanded), len(expanded) + len(combinations))
            expanded += combinations
        program = replace(rules.program, rules=tuple(expanded))
        self._start = Weights.of(program)
        self.scales = nn.Parameter(torch.tensor(self._start.scales.tolist()))
        self._trained = np.searchsorted(weighted_rules(program), trained)
        self._settings = {name: value for name, value in settings.items() if value is not None}
        self._summing = summing_of(self._settings)
        self._rules = Rules(program, max_size=settings.get("max_size") or rules.max_size)
        self._own_engine = self._rules._engine(self._settings)

    @untraced
    def forward(self, batch: Batch) -> Tensor:
        """Minus the log probability of each instance's gold, summed over what is unlabelled."""
        return self._attached(self._training(batch).loss(likelihood(self._summing)), batch)[0]

    @untraced
    def log_z(self, batch: Batch) -> Tensor:
        """The log of the sum of exp(score) over each instance's answers."""
        return self._attached(self._training(batch).log_z(self._summing), batch)[0]

    @untraced
    def marginals(self, batch: Batch) -> dict[str, Tensor]:
        """Each atom's probability, by predicate and in the shape of its scores."""
        training = self._training(batch)
        arrays = self._attached(training.marginals(self._summing), batch)
        return dict(zip(training.packed.answered, arrays, strict=True))

    @untraced
    def best(self, batch: Batch) -> BatchAnswer:
        """Each instance's answer with the highest score."""
        training = self._training(batch)
        answers = questions.best(training.engine, training.packed, training.weights)
        self._rules._notes.warn(chain.from_iterable(answers.warnings))
        return answers

    def rules(self) -> Rules:
        """The rules with the weights as they stand, and one for each combination under ``+``."""
        program = self._weights().program(self._rules.program)
        listed = list(program.rules)
        for number in np.array(weighted_rules(program), int)[self._trained].tolist():
            listed[number] = with_weight(listed[number], listed[number].weight)
        return Rules(replace(program, rules=tuple(listed)), max_size=self._rules.max_size)

    def extra_repr(self) -> str:
        return f"on {', '.join(self._rules.program.open_predicates)}"

    def _weights(self) -> Weights:
        rules, scales = self._start.rules.copy(), self.scales.tolist()
        if self._spans:
            rules[self._trained] = np.concatenate([as_numpy(it).ravel() for it in self.weights])
        if not math.isfinite(sum(scales) + rules.sum()):
            raise InputError("the layer's weights are no longer finite; lower the learning rate")
        return Weights(rules, np.array(scales))

    def _training(self, batch: Any, settings: dict[str, Any] | None = None) -> Training:
        if not isinstance(batch, Batch):
            raise InputError(
                f"a Layer takes a Batch, not a {type(batch).__name__}; for instances, use"
                " layer.rules()"
            )
        engine = self._own_engine if settings is None else self._rules._engine(settings)
        return Training(engine, batch, settings or self._settings, self._weights())

    def _loss(self, batch: Any, loss: Loss, settings: dict[str, Any]) -> Tensor:
        """For the functions in `jointie.losses`."""
        return self._attached(self._training(batch, settings).loss(loss), batch)[0]

    def _attached(self, found: Differentiable, batch: Batch) -> list[Tensor]:
        weights, trained, spans = list(self.weights), self._trained, self._spans
        self._rules._notes.warn(found.notes)

        def pull_back(*outer: Any) -> list[Any]:
            gradients = found.pull_back(*outer)
            rules = gradients.rules[trained]
            shaped = [rules[at].reshape(it.shape) for at, it in zip(spans, weights, strict=True)]
            return [*gradients.scores, gradients.scales, *shaped]

        return attached(found.values, pull_back, [*batch.scores.values(), self.scales, *weights])


def _combinations(program: Program, rule: Rule) -> tuple[tuple[int, ...], list[Rule]]:
    """How many constants each `+` variable has, and the rule for each combination of them."""
    constants: dict[str, tuple[str, ...]] = {}
    for atom in atoms_in(rule.formula):
        for term, kind in zip(atom.terms, program.predicates[atom.predicate].types, strict=True):
            if (variable := variable_in(term)) and variable.per_constant:
                if kind not in program.domains:
                    raise InputError(
                        f"a Layer has a weight for each constant of +{variable.name}, so list"
                        f" them, as in `{kind} = {{A, B, C}}`",
                        rule.place,
                    )
                constants.setdefault(variable.name, program.domains[kind])
    shape = tuple(map(len, constants.values()))
    if np.prod(shape, dtype=float) > MOST_COMBINATIONS:
        message = f"`{rule.text}` has more than {MOST_COMBINATIONS:,} combinations to weigh"
        raise InputError(message, rule.place)
    bindings = (
        dict(zip(constants, map(Constant, texts), strict=True))
        for texts in itertools.product(*constants.values())
    )
    return shape, [replace(rule, formula=substitute(rule.formula, it)) for it in bindings]
