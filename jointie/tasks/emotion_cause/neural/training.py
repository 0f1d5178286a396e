"""One Lightning loop for all the networks. Validation documents choose the epoch."""

from __future__ import annotations

import logging
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pytorch_lightning as lightning
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor, nn

from jointie.tasks.emotion_cause.neural.encoders import BertEncoder
from jointie.tasks.emotion_cause.neural.examples import Batch, Example
from jointie.tasks.emotion_cause.neural.logits import Logits, predict
from jointie.tasks.emotion_cause.settings import LEARNING_RATES, CommonSettings
from jointie.tasks.hardware import device

Weights = dict[str, Tensor]

WARM_UP = 0.1  # the share of the steps over which the learning rate rises; then it falls to 0

log = logging.getLogger(__name__)


def fit(
    network: nn.Module,
    train: Sequence[Example],
    dev: Sequence[Example],
    quality: Callable[[Sequence[Example], Sequence[Logits]], float],
    settings: CommonSettings,
    keep_epochs: bool = False,
) -> list[Weights]:
    """Leave the network at its epoch of highest quality, and give every epoch's weights if asked.

    The network needs a method ``loss(batch)``.
    """
    for part in network.to(device()).modules():
        if isinstance(part, BertEncoder):
            part.standardise(train)
    batches = _Batches(train, settings.batch)
    module = _Training(
        network, batches, lambda: quality(dev, predict(network, dev)), settings, keep_epochs
    )
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning")
        trainer = lightning.Trainer(
            accelerator=device().type,
            devices=1,
            max_epochs=settings.epochs,
            gradient_clip_val=1.0,
            barebones=True,
            # One process, even where Slurm's variables suggest a distributed job.
            plugins=[LightningEnvironment()],
        )
        try:
            trainer.fit(module, batches)
        except SystemExit as stop:  # Lightning's answer to Ctrl-C, which our callers handle
            if isinstance(stop.__context__, KeyboardInterrupt):
                raise stop.__context__ from None
            raise
    network.load_state_dict(module.best[1])
    network.to(device()).eval()
    return module.epochs


class _Batches:
    """A new shuffle each epoch, with documents of like length together to save padding."""

    def __init__(self, examples: Sequence[Example], size: int) -> None:
        self.examples, self.size = examples, size

    def __len__(self) -> int:
        return math.ceil(len(self.examples) / self.size)

    def __iter__(self) -> Iterator[Batch]:
        lengths = torch.tensor([len(example) for example in self.examples])
        batches = (lengths * (1 + torch.rand(len(lengths)))).argsort().split(self.size)
        for number in torch.randperm(len(batches)).tolist():
            yield Batch([self.examples[index] for index in batches[number].tolist()])


class _Training(lightning.LightningModule):
    def __init__(
        self,
        network: nn.Module,
        batches: _Batches,
        quality: Callable[[], float],
        settings: CommonSettings,
        keep_epochs: bool,
    ) -> None:
        super().__init__()
        self.network, self.batches, self.quality = network, batches, quality
        self.settings, self.keep_epochs = settings, keep_epochs
        self.best: tuple[float, Weights] = (-math.inf, {})
        self.epochs: list[Weights] = []

    def training_step(self, batch: Batch, _: int) -> Tensor:
        return self.network.loss(batch)

    def on_train_epoch_end(self) -> None:
        self.network.eval()
        quality = self.quality()
        self.network.train()
        log.info("epoch %d: validation quality %.4f", self.current_epoch + 1, quality)
        weights = {name: value.cpu().clone() for name, value in self.network.state_dict().items()}
        if quality >= self.best[0]:
            self.best = (quality, weights)
        if self.keep_epochs:
            self.epochs.append(weights)

    def configure_optimizers(self) -> dict[str, Any]:
        settings, named = self.settings, list(self.network.named_parameters())
        groups = [
            {
                "params": [value for name, value in named if ".tuned." not in name],
                "lr": settings.learning_rate or LEARNING_RATES[settings.encoder],
                "weight_decay": settings.l2,
            },
            {
                "params": [value for name, value in named if ".tuned." in name],
                "lr": settings.bert_learning_rate,
                "weight_decay": 0.01,
                "decoupled_weight_decay": True,
            },
        ]
        optimizer = torch.optim.Adam(groups, fused=True)
        steps = settings.epochs * len(self.batches)

        def rate(step: int) -> float:
            return min(1, (step + 1) / (WARM_UP * steps), (steps - step) / ((1 - WARM_UP) * steps))

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, rate)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
