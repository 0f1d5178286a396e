"""A transformer cut in two: frozen layers, whose output is cached, and tuned ones above them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache as once
from importlib.metadata import version

import numpy as np
import torch
from torch import Tensor

from jointie import cache
from jointie.neural.batches import BATCH, by_length
from jointie.neural.hardware import seeded
from jointie.neural.layers import PACKABLE, Layers, PackedLayers, stack_of
from jointie.neural.pretrained import Pretrained

PROBE = [12, 7]  # the lengths of the random sequences that check a cut


@dataclass(frozen=True)
class Cut:
    pretrained: Pretrained
    frozen: int  # the lowest layers
    tuned: int  # the layers above those; the rest are unused
    whole: bool = False  # the frozen layers run with the tuned ones each time, and are not cached
    embeddings: bool = False  # they train too; this goes with `whole` and no frozen layer
    padding: bool = True  # short sequences are faster in padded batches, and long ones are not

    @classmethod
    def checked(cls, pretrained: Pretrained, frozen: int, tuned: int, padding: bool = True) -> Cut:
        """Run whole, unless the two parts give what the whole model does. They do not where
        something happens around the layers, such as a last normalisation."""
        cut = cls(pretrained, frozen, tuned, padding=padding)
        if not tuned:
            return cut
        key = [pretrained.fingerprint, frozen, tuned, version("transformers")]
        return replace(cut, whole=not cache.cached("cuts", key, cut._is_exact))

    def inputs(self, groups: Sequence[Sequence[np.ndarray]]) -> list[list[Tensor]]:
        """What the tuned layers read for each sequence of rows (id, segment): the frozen layers'
        states in half precision, or the rows if the model runs whole. Each group is cached by
        itself, so folds, seeds and variants share it."""
        if self.whole:
            return [list(map(torch.from_numpy, group)) for group in groups]
        layers = once(self._frozen_layers)  # not loaded if all is cached

        @torch.inference_mode()
        def compute(sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
            found: dict[int, np.ndarray] = {}
            for batch in by_length([len(sequence) for sequence in sequences]):
                rows = [torch.from_numpy(sequences[number]) for number in batch]
                lengths = [len(row) for row in rows]
                states = layers()(torch.cat(rows), lengths).half().cpu().split(lengths)
                found.update(zip(batch, map(Tensor.numpy, states), strict=True))
            return [found[number] for number in range(len(sequences))]

        key = [self.pretrained.fingerprint, self.frozen, self.padding]
        ahead = 16 * BATCH if self.padding else 0  # enough to find sequences of like length
        stored = cache.cached_by_group("states", key, groups, compute, ahead)
        return [list(map(torch.from_numpy, group)) for group in stored]

    def _frozen_layers(self) -> Layers:
        with seeded(0):  # loading draws numbers, so a cold cache would change the training
            return Layers(self.pretrained.model(self.frozen), self.padding).eval()

    def tuned_layers(self) -> Layers | None:
        """They read what `inputs` gives."""
        return self._upper_layers() if self.tuned else None

    def _upper_layers(self) -> Layers:
        model = self.pretrained.model(self.frozen + self.tuned).train()
        if not self.whole:
            del stack_of(model)[: self.frozen]
            model.config.num_hidden_layers = self.tuned
        packable = model.config.model_type in PACKABLE and self.embeddings == self.whole
        if packable and not self.padding:
            return PackedLayers(model, self.tuned, self.embeddings)
        return Layers(model, self.padding, self.tuned, self.embeddings)

    @torch.no_grad()
    def _is_exact(self) -> bool:
        cut = replace(self, padding=True)  # which runs in fp32
        with seeded(0):
            ids = torch.randint(self.pretrained.config.vocab_size, [sum(PROBE)])
            subwords = torch.stack([ids, torch.zeros_like(ids)], 1)
            expected = replace(cut, whole=True)._upper_layers().eval()(subwords, PROBE)
            try:
                found = cut._upper_layers().eval()(cut._frozen_layers()(subwords, PROBE), PROBE)
            except Exception:  # each architecture has its own way to refuse a missing layer
                return False
        return torch.allclose(found, expected, rtol=1e-4, atol=1e-5)
