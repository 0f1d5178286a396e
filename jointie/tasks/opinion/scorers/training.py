"""What the encoder's network is trained to minimise."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from jointie.extraction.encoder import NEAR_MISSES
from jointie.extraction.network import lattices_of, tagging_loss
from jointie.neural.words import Encoded
from jointie.tasks.opinion.atoms import LINKS
from jointie.tasks.opinion.scorers.candidates import (
    Truth,
    argument_tags,
    from_lattice,
    gold_pieces,
    gold_tags,
)
from jointie.tasks.opinion.scorers.network import OpinionNetwork
from jointie.tasks.opinion.scorers.settings import EncoderSettings
from jointie.tasks.opinion.sentences import Sentence


def batch_loss(
    network: OpinionNetwork,
    settings: EncoderSettings,
    polarities: list[str],
    sentences: list[Sentence],
    encoded: list[Encoded],
) -> Tensor:
    words, emissions = network(encoded)
    lattices = lattices_of(emissions, network.transitions, encoded)
    tags = [[gold_tags(sentence)] for sentence in sentences]
    loss = tagging_loss(emissions, network.transitions, lattices, tags)
    if settings.retag:
        loss += _retagging_loss(network, words, sentences, encoded)

    # As for the CRF's classifiers: only opinions that meet a gold one give examples.
    truths = [Truth(sentence) for sentence in sentences]
    candidates = []
    for sentence, truth, (lattice,) in zip(sentences, truths, lattices, strict=True):
        found = from_lattice(lattice, *NEAR_MISSES) if sentence.opinions else []
        distinct = {c.span: c for c in found + gold_pieces(sentence)}.values()
        candidates.append([c for c in distinct if c.kind != "opinion" or truth.expression(c)])
    judged = network.judge(words, candidates)
    if not judged.opinions:
        return loss / len(sentences)

    asked = [(truths[n], opinion) for n, opinion in judged.opinions]
    fit = {item: truths[item[0]].fit(item[1]) for item in judged.opinions}
    weights = torch.tensor(list(fit.values()))
    signs = torch.tensor([polarities.index(truth.polarity(o)) for truth, o in asked])
    loss += cross_entropy(judged.polarity, signs, reduction="none") @ weights
    lacks = [[truth.lacks(relation.name, o) for relation in LINKS] for truth, o in asked]
    loss += _binary(judged.absent, lacks).sum(1) @ weights
    for name, found_pairs in judged.pairs.items():
        answers = [truths[n].link(name, *pair) for n, pair in found_pairs]
        weights = torch.tensor([fit[n, opinion] for n, (opinion, _) in found_pairs])
        loss += _binary(judged.links[name], answers) @ weights
    return loss / len(sentences)


def _retagging_loss(
    network: OpinionNetwork, words: Tensor, sentences: list[Sentence], encoded: list[Encoded]
) -> Tensor:
    gold = [(n, *item) for n, own in enumerate(sentences) for item in argument_tags(own).items()]
    if not gold:
        return words.new_zeros(())
    emissions = network.retag(words, encoded, [(n, opinion) for n, opinion, _ in gold])
    transitions = network.retagger.transitions
    lattices = lattices_of(emissions, transitions, [encoded[n] for n, *_ in gold])
    return tagging_loss(emissions, transitions, lattices, [[tags] for *_, tags in gold])


def _binary(logits: Tensor, answers: list[Any]) -> Tensor:
    wanted = torch.tensor(answers, dtype=torch.float32)
    return binary_cross_entropy_with_logits(logits, wanted, reduction="none")
