"""The scorer over a pretrained transformer: one network, or several whose logits are averaged."""

from __future__ import annotations

import random
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import torch
from torch import Tensor

from jointie.extraction.lattice import Lattice
from jointie.extraction.network import SpanNetwork, lattices_of
from jointie.extraction.scorer import NetworkSettings, save, saved
from jointie.neural.batches import by_length, shuffled
from jointie.neural.cuts import Cut
from jointie.neural.hardware import seeded
from jointie.neural.pretrained import Pretrained
from jointie.neural.weights import mean, read_weights, write_weights
from jointie.neural.words import Encoded, Worded, encode

Item = TypeVar("Item", bound=Worded)
Result = TypeVar("Result")

NEAR_MISSES = (5, 0.03)  # n-best and floor for the candidates that join the gold ones in training
OLD_NAMES = {  # of the weights in stored models
    r"^upper\.model\..*?\.(?=\d)": "upper.top.",
    r"\.opinion\.": ".head.",
    r"\.other\.": ".tail.",
}


class TaggedBatch(NamedTuple):
    """A batch of sentences that every member has read."""

    encoded: list[Encoded]
    lattices: list[list[Lattice]]  # by sentence and layer, from the members' mean scores
    members: list[Any]
    words: list[Tensor]  # each member's states

    def mean(self, logits: Callable[[Any, Tensor], Tensor]) -> Tensor:
        """The average of what each member makes of its own states."""
        return mean(map(logits, self.members, self.words))


@dataclass
class EncoderModel(ABC, Generic[Item, Result]):
    """A task gives the network's classifiers and its loss, and reads what they say."""

    Settings: ClassVar[type[NetworkSettings]]

    settings: Any
    own: dict[str, Any]  # the task's labels, as JSON
    cut: Cut
    members: list[Any] = field(default_factory=list)

    @abstractmethod
    def network(self) -> SpanNetwork:
        """A new member."""

    @abstractmethod
    def loss(self, network: Any, sentences: list[Item], encoded: list[Encoded]) -> Tensor: ...

    @abstractmethod
    def interpret(self, sentences: list[Item], batch: TaggedBatch) -> list[Result]: ...

    @classmethod
    def fitted(
        cls, settings: NetworkSettings, own: dict[str, Any], sentences: Sequence[Item], seed: int
    ) -> Self:
        """The last epoch is kept, so development data is left untouched for tuning the systems."""
        from jointie.neural.training import fit  # Lightning is slow to import

        cut = Cut.checked(Pretrained(settings.model), settings.frozen, settings.tuned)
        model, encoded = cls(settings, own, cut), encode(cut, sentences)
        lengths = [len(item.word) for item in encoded]
        order = partial(shuffled, lengths, settings.batch_size, random.Random(seed))
        rates = {False: settings.learning_rate, True: settings.tuning_rate}

        def loss(member: SpanNetwork, batch: list[int]) -> Tensor:
            return model.loss(member, [sentences[n] for n in batch], [encoded[n] for n in batch])

        with seeded(seed):
            for _ in range(settings.members):
                member = model.network()
                parts = groupby(member.named_parameters(), lambda it: it[0].startswith("upper"))
                groups = [{"params": [p for _, p in named], "lr": rates[up]} for up, named in parts]
                optimizer = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
                fit(member, optimizer, partial(loss, member), order, settings.epochs, 5, decay=1)
                model.members.append(member)
        return model

    @torch.inference_mode()
    def read(self, sentences: Sequence[Item]) -> list[Result]:
        encoded = encode(self.cut, sentences)
        results: dict[int, Result] = {}
        for numbers in by_length([len(item.word) for item in encoded]):
            batch = self._tag([encoded[n] for n in numbers])
            found = self.interpret([sentences[n] for n in numbers], batch)
            results.update(zip(numbers, found, strict=True))
        return [results[number] for number in range(len(sentences))]

    def _tag(self, encoded: list[Encoded]) -> TaggedBatch:
        words, emissions = zip(*(member(encoded) for member in self.members), strict=True)
        transitions = mean(member.transitions for member in self.members)
        lattices = lattices_of(mean(emissions), transitions, encoded)
        return TaggedBatch(encoded, lattices, self.members, list(words))

    def save(self, folder: Path) -> None:
        encoder = {"whole": self.cut.whole, "encoder": self.cut.pretrained.fingerprint}
        save(folder, self.settings, self.own | encoder)
        for number, member in enumerate(self.members):
            write_weights(member.state_dict(), _weights_file(folder, number))

    @classmethod
    def load(cls, folder: Path) -> Self:
        with saved(folder) as parts:
            settings = cls.Settings(**parts.pop("settings"))
            pretrained = Pretrained.as_saved(settings.model, parts.pop("encoder"))
            cut = Cut(pretrained, settings.frozen, settings.tuned, parts.pop("whole"))
            model = cls(settings, parts, cut)
            for number in range(settings.members):
                weights = read_weights(_weights_file(folder, number))
                for old, new in OLD_NAMES.items():
                    weights = {re.sub(old, new, name): value for name, value in weights.items()}
                model.members.append(model.network().eval())
                model.members[-1].load_state_dict(weights)
            return model


def _weights_file(folder: Path, member: int) -> Path:
    return folder / (f"weights-{member}.safetensors" if member else "weights.safetensors")
