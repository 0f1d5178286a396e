"""A pretrained transformer that scores spans and links for the same rule files as the CRF."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from jointie.task import Scores
from jointie.tasks.opinion.atoms import LINKS
from jointie.tasks.opinion.scorers.candidates import (
    PAIRS,
    Truth,
    as_scores,
    from_lattice,
    gold_pieces,
    gold_tags,
)
from jointie.tasks.opinion.scorers.network import Network
from jointie.tasks.opinion.scorers.pretrained import BATCH, Encoded, by_length, encode
from jointie.tasks.opinion.scorers.settings import EncoderSettings, save, saved
from jointie.tasks.opinion.sentences import Sentence
from mln.errors import InputError, Place

WEIGHTS = "weights.safetensors"
WARM_UP = 0.1  # the share of steps in which the learning rate rises; then it falls to zero
NEAR_MISSES = (5, 0.03)  # n-best and floor for the candidates that join the gold ones in training


@dataclass
class EncoderModel:
    settings: EncoderSettings
    polarities: list[str]
    network: Network

    @classmethod
    def train(cls, settings: EncoderSettings, sentences: Sequence[Sentence], seed: int) -> Self:
        """The last epoch is kept, so development data is left untouched for tuning the systems."""
        encoded = encode(settings.model, settings.frozen, sentences)
        polarities = sorted({o.polarity or "" for s in sentences for o in s.opinions})
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            network = Network(settings, encoded[0].states.shape[1], len(polarities))
            model = cls(settings, polarities, network)
            for _ in model.epochs(sentences, encoded, random.Random(seed)):
                pass
        return model

    def epochs(
        self, sentences: Sequence[Sentence], encoded: Sequence[Encoded], chance: random.Random
    ) -> Iterator[int]:
        """Train, with a pause after each epoch."""
        settings, trained = self.settings, self._trained()
        rates = {False: settings.learning_rate, True: settings.tuning_rate}
        groups = [
            {
                "params": [p for n, p in trained.items() if n.startswith("upper") == upper],
                "lr": rate,
            }
            for upper, rate in rates.items()
        ]
        optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
        steps = settings.epochs * math.ceil(len(sentences) / settings.batch_size)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (WARM_UP * steps), 1 - step / steps)
        )
        for epoch in range(settings.epochs):
            self.network.train()
            lengths = [len(item.word) * chance.uniform(0.85, 1.15) for item in encoded]
            batches = by_length(lengths, settings.batch_size)
            chance.shuffle(batches)
            for batch in batches:
                self._loss([sentences[n] for n in batch], [encoded[n] for n in batch]).backward()
                torch.nn.utils.clip_grad_norm_(trained.values(), 5.0, foreach=True)
                optimiser.step()
                optimiser.zero_grad()
                schedule.step()
            yield epoch

    def _trained(self) -> dict[str, Tensor]:
        return {name: p for name, p in self.network.named_parameters() if p.requires_grad}

    def _loss(self, sentences: list[Sentence], encoded: list[Encoded]) -> Tensor:
        network = self.network
        words, emissions = network(encoded)
        lattices = network.lattices(emissions, [item.length for item in encoded])
        loss = network.tagging_loss(emissions, lattices, [gold_tags(s) for s in sentences])

        # As for the CRF's classifiers: only opinions that meet a gold one give examples.
        truths = [Truth(sentence) for sentence in sentences]
        candidates = []
        for sentence, truth, lattice in zip(sentences, truths, lattices, strict=True):
            found = from_lattice(lattice, *NEAR_MISSES) if sentence.opinions else []
            distinct = {c[:3]: c for c in found + gold_pieces(sentence)}.values()
            candidates.append([c for c in distinct if c.kind != "opinion" or truth.expression(c)])
        judged = network.judge(words, candidates)
        if not judged.opinions:
            return loss / len(sentences)

        asked = [(truths[n], opinion) for n, opinion in judged.opinions]
        fit = {item: truths[item[0]].fit(item[1]) for item in judged.opinions}
        weights = torch.tensor(list(fit.values()))
        signs = torch.tensor([self.polarities.index(truth.polarity(o)) for truth, o in asked])
        loss += cross_entropy(judged.polarity, signs, reduction="none") @ weights
        lacks = [[truth.lacks(relation.name, o) for relation in LINKS] for truth, o in asked]
        loss += _binary(judged.absent, lacks).sum(1) @ weights
        for name, found_pairs in judged.pairs.items():
            answers = [truths[n].link(name, *pair) for n, pair in found_pairs]
            weights = torch.tensor([fit[n, opinion] for n, (opinion, _) in found_pairs])
            loss += _binary(judged.links[name], answers) @ weights
        return loss / len(sentences)

    @torch.inference_mode()
    def score(self, sentences: Sequence[Sentence]) -> list[Scores]:
        self.network.eval()
        encoded = encode(self.settings.model, self.settings.frozen, sentences)
        scores: dict[int, Scores] = {}
        for batch in by_length([len(item.word) for item in encoded], BATCH):
            scores.update(zip(batch, self._scores([encoded[n] for n in batch]), strict=True))
        return [scores[number] for number in range(len(sentences))]

    def _scores(self, batch: list[Encoded]) -> list[Scores]:
        words, emissions = self.network(batch)
        lattices = self.network.lattices(emissions, [item.length for item in batch])
        candidates = [from_lattice(x, self.settings.n_best, self.settings.floor) for x in lattices]
        judged = self.network.judge(words, candidates)
        links: list[dict[str, Any]] = [{name: [] for name in PAIRS} for _ in batch]
        absent: list[dict[str, Any]] = [{relation.name: [] for relation in LINKS} for _ in batch]
        polarities: list[list[str]] = [[] for _ in batch]
        for name, found in judged.pairs.items():
            for (n, pair), chance in zip(found, judged.links[name].sigmoid().tolist(), strict=True):
                links[n][name].append((pair, chance))
        answers = judged.absent.sigmoid().tolist(), judged.polarity.argmax(1).tolist()
        for (n, _), chances, sign in zip(judged.opinions, *answers, strict=True):
            polarities[n].append(self.polarities[sign])
            for relation, chance in zip(LINKS, chances, strict=True):
                absent[n][relation.name].append(chance)
        return [
            as_scores(*parts) for parts in zip(candidates, links, absent, polarities, strict=True)
        ]

    def save(self, folder: Path) -> None:
        """Only what training changed. The frozen layers are loaded by the model's name."""
        parts = {"settings": self.settings.model_dump(), "polarities": self.polarities}
        save(folder, parts | {"features": self.network.project.in_features})
        save_file(self._stored(), folder / WEIGHTS)

    def _stored(self) -> dict[str, Tensor]:
        trained, state = self._trained(), self.network.state_dict()
        return {n: t for n, t in state.items() if n in trained or not n.startswith("upper")}

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            weights = load_file(folder / WEIGHTS)
        except (OSError, SafetensorError) as error:
            raise InputError(
                f"cannot read the weights: {error}", Place(str(folder / WEIGHTS))
            ) from None
        with saved(folder) as parts:
            settings, polarities = EncoderSettings(**parts["settings"]), parts["polarities"]
            model = cls(settings, polarities, Network(settings, parts["features"], len(polarities)))
            model.network.load_state_dict({n: weights[n] for n in model._stored()}, strict=False)
            return model


def _binary(logits: Tensor, answers: list[Any]) -> Tensor:
    wanted = torch.tensor(answers, dtype=torch.float32)
    return binary_cross_entropy_with_logits(logits, wanted, reduction="none")
