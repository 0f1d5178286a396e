"""Losses that train a local model through any rule file.

Each takes a `Batch`, or instances whose scores are logits in tensors, and gives one loss per
instance. A predicate that the gold leaves out is unlabelled. Gold that the rules do not allow is
replaced by the nearest answer that they do. A `Layer`'s settings are the defaults of a call.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from jointie.batches import training
from jointie.batches.batch import Batch, is_tensor, untraced
from jointie.batches.logits import read_logits, refuse_stated_probabilities
from jointie.batches.training import Loss
from jointie.keywords import takes
from jointie.mln.errors import InputError
from jointie.mln.instance import Instance
from jointie.mln.language.syntax import Program
from jointie.rules import Rules, Settings, SumSettings
from jointie.scores import as_instance, flatten

if TYPE_CHECKING:  # the base install has no torch
    from torch import Tensor

    from jointie import Layer

__all__ = ["hinge_loss", "likelihood_loss"]

Instances = Batch | Instance | Iterable[Instance]


@untraced
@takes(Settings)
def hinge_loss(
    rules: Rules | Layer, instances: Instances, *, margin: float = 1.0, **settings: Unpack[Settings]
) -> Tensor:
    """How far the gold is from beating every answer by ``margin`` for each of its mistakes."""
    if not 0 <= margin < math.inf:
        raise InputError(f"the margin must be a number of at least 0, not {margin}")
    return _loss(rules, instances, training.hinge(margin), _settings(rules, settings))


@untraced
@takes(SumSettings)
def likelihood_loss(
    rules: Rules | Layer, instances: Instances, **settings: Unpack[SumSettings]
) -> Tensor:
    """Minus the log probability of the gold among all the answers that the rules allow.

    Where an instance is too hard for exact sums, its loss and gradient are estimated from
    ``samples``. ``method="exact"`` refuses such an instance.
    """
    every = _settings(rules, settings)
    return _loss(rules, instances, training.likelihood(training.summing_of(every)), every)


def _settings(rules: Rules | Layer, given: Any) -> dict[str, Any]:
    if not isinstance(rules, Rules) and not hasattr(rules, "_loss"):
        raise TypeError(f"a loss takes Rules or a Layer, not a {type(rules).__name__}")
    own = {} if isinstance(rules, Rules) else rules._settings
    return own | {name: value for name, value in given.items() if value is not None}


def _loss(rules: Rules | Layer, given: Instances, loss: Loss, settings: dict[str, Any]) -> Any:
    if not isinstance(rules, Rules):
        return rules._loss(given, loss, settings)
    if not isinstance(given, Batch):
        listed = [given] if isinstance(given, Instance | Mapping) else given
        instances = [as_instance(rules.program, each) for each in listed]
        return _loss_of_instances(rules, instances, loss, settings)
    trainer = training.Training(rules._engine(settings), given, settings)
    values, pull_back, notes = trainer.loss(loss)
    rules._notes.warn(notes)
    if not any(map(is_tensor, given.scores.values())):
        return trainer.packed.result(values[0])
    from jointie.batches.autograd import attached

    return attached(values, lambda outer: pull_back(outer).scores, [*given.scores.values()])[0]


def _loss_of_instances(
    rules: Rules, given: list[Instance], loss: Loss, settings: dict[str, Any]
) -> Tensor:
    from jointie.batches.autograd import attached

    if not given:
        raise InputError("a loss needs at least one instance")
    tensor, starts = _joined(rules.program, given)
    instances = read_logits(
        lambda kind: list(rules._instances(given, kind)), settings.get("kind"), [tensor]
    )
    refuse_stated_probabilities(*(instance.kind for instance in given))
    named = [it if it.id != "" else replace(it, id=str(at)) for at, it in enumerate(instances)]
    engine = rules._engine(settings)
    values, pull_back, notes = training.loss_of_instances(engine, named, loss, starts, len(tensor))
    rules._notes.warn(notes)
    return attached(values, lambda outer: pull_back(outer).scores, [tensor])[0]


def _joined(program: Program, instances: Sequence[Instance]) -> tuple[Tensor, np.ndarray]:
    """All the scores that are tensors, and where they start by instance and predicate, or -1."""
    import torch

    tensors, size = [], 0
    starts = np.full((len(instances), len(program.predicates)), -1)
    for at, instance in enumerate(instances):
        for number, name in enumerate(program.predicates):
            scores = flatten(program, name, instance.scores.get(name, ()))[1]
            if not is_tensor(scores):
                if (first := next(filter(is_tensor, scores), None)) is None:
                    continue
                scores = torch.stack(
                    [it if is_tensor(it) else first.new_tensor(it) for it in scores]
                )
            starts[at, number], size = size, size + len(scores)
            tensors.append(scores)
    if not tensors:
        raise InputError("no score is a tensor, so there is nothing to train")
    return torch.cat(tensors), starts
