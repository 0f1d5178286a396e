"""A pretrained transformer over a document: ``[CLS] clause [SEP]`` for each clause, in windows."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from jointie.neural.cuts import Cut
from jointie.neural.pretrained import Pretrained
from jointie.tasks.emotion_cause.settings import CommonSettings

SHUFFLED = 256  # documents whose states are in memory at once
WINDOW = 512  # for a model that has no length of its own


def cut_of(
    settings: CommonSettings, whole: bool | None = None, fingerprint: str | None = None
) -> Cut:
    """A saved model knows whether it runs ``whole``, and its encoder's ``fingerprint``."""
    pretrained = Pretrained.as_saved(settings.bert, fingerprint)
    layers, tuned = settings.bert_layers, settings.tuned_layers
    if tuned == "all":
        return Cut(pretrained, 0, layers, whole=True, embeddings=True, padding=False)
    if whole is None:
        return Cut.checked(pretrained, layers - tuned, tuned, padding=False)
    return Cut(pretrained, layers - tuned, tuned, whole, padding=False)


def encode(cut: Cut, documents: Sequence[Sequence[str]]) -> Iterator[dict[str, Tensor]]:
    """Each document's ``subwords``, from `Cut.inputs`, and their counts in its ``clauses`` and
    ``windows``."""
    # In the same order, jobs that run side by side would only wait for each other's documents.
    for start in range(0, len(documents), SHUFFLED):
        part = [_tokenize(cut.pretrained, texts) for texts in documents[start : start + SHUFFLED]]
        order = random.Random().sample(range(len(part)), len(part))
        found = dict(zip(order, cut.inputs([part[n][0] for n in order]), strict=True))
        for number, (_, clauses) in enumerate(part):
            yield {
                "subwords": torch.cat(found[number]),
                "clauses": torch.tensor(clauses),
                "windows": torch.tensor([len(window) for window in found[number]]),
            }


def _tokenize(pretrained: Pretrained, clauses: Sequence[str]) -> tuple[list[np.ndarray], list[int]]:
    """Each window's rows of id and segment, and the lengths of the clauses."""
    ids = pretrained.tokenizer(list(clauses), verbose=False)["input_ids"]
    lengths = [len(clause) for clause in ids]
    rows = np.stack([np.concatenate(ids), np.repeat(np.arange(len(ids)) % 2, lengths)], 1)
    usual = getattr(pretrained.config, "max_position_embeddings", 0)
    sizes = windows(lengths, min(pretrained.limit, usual if usual > 0 else WINDOW))
    return np.split(rows, np.cumsum(sizes)[:-1]), lengths


def windows(lengths: Sequence[int], limit: int) -> list[int]:
    """The sizes of runs of whole clauses. Only a clause longer than the limit is divided."""
    sizes = [0]
    for length in lengths:
        if sizes[-1] and sizes[-1] + length > limit:
            sizes.append(0)
        while length > limit:
            sizes[-1:] = [limit, 0]
            length -= limit
        sizes[-1] += length
    return sizes
