"""Decoding under BIO rules, from scores to answers, beside Viterbi's algorithm in NumPy."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jointie import Batch, Instance, Rules
from jointie.bench.measure import Row, row, warm
from jointie.mln.errors import InputError
from jointie.solvers.arrays import Floats

SENTENCES, TOKENS = 128, 300
TYPES = 250, 350, 1000  # of entity
LABELS = ("O", *(f"{part}-{kind}" for kind in ("MISC", "PER", "ORG", "LOC") for part in "BI"))


def against_viterbi(file: Path | None, size: int, repeats: int) -> Iterator[Row]:
    """The file has the ``logits`` of sentences end to end, their ``lengths`` and ``labels``."""
    sentences, labels = _read(file) if file else _generated(min(size, SENTENCES))
    rules = _bio_rules(labels)
    start = np.array([-np.inf if label.startswith("I-") else 0 for label in labels])
    moves = np.array([np.where([it[2:] == one[2:] for it in labels], 0, start) for one in labels])

    def padded() -> tuple[Floats, Any]:
        lengths = np.array(list(map(len, sentences)))
        mask = np.arange(lengths.max()) < lengths[:, None]
        logits = np.zeros((*mask.shape, len(labels)), sentences[0].dtype)
        logits[mask] = np.concatenate(sentences)
        return logits, mask

    def as_batch() -> Any:
        logits, mask = padded()
        return rules.best(Batch({"Tag": logits}, mask={"token": mask}))["Tag"][mask]

    def as_list() -> list[Any]:
        return list(rules.best([{"Tag": logits} for logits in sentences]))

    def one_by_one() -> list[list[int]]:
        return [_viterbi(logits, start, moves) for logits in sentences]

    def together() -> Any:
        logits, mask = padded()
        return _batched_viterbi(logits, mask, start, moves)[mask]

    expected = [tag for tags in one_by_one() for tag in tags]
    listed = [labels.index(label) for answer in as_list() for _, label in answer["Tag"]]
    agree = expected == listed == as_batch().tolist() == together().tolist()
    batch, plain, loop, vectorised = (
        warm(work, 5 * repeats) for work in (as_batch, as_list, one_by_one, together)
    )
    name = file.stem if file else "BIO tags"
    details: dict[str, Any] = {"agree": agree, "instances": len(sentences)}
    yield row("viterbi", f"{name}, a Batch", "NumPy, by sentence", batch, loop, **details)
    yield row("viterbi", f"{name}, a list", "NumPy, by sentence", plain, loop, **details)
    yield row("viterbi", f"{name}, a Batch", "NumPy, batched", batch, vectorised, **details)
    yield _ten_times_longer(rules, np.concatenate(sentences), min(size, TOKENS), repeats)
    for types in dict.fromkeys(min(it, 10 * size) for it in TYPES):
        yield _many_tags(types, repeats)
    yield _list_against_batch(min(size, SENTENCES), repeats)


def _bio_rules(labels: Sequence[str]) -> Rules:
    inside = [label for label in labels if label.startswith("I-")]
    lines = [f"Tag(i, {it}) => Tag(i - 1, B{it[1:]}) v Tag(i - 1, {it})." for it in inside]
    return Rules.parse("\n".join(["Tag(token, tag!)", f"tag = {{{', '.join(labels)}}}", *lines]))


def _many_tags(types: int, repeats: int) -> Row:
    """A batch without padding. The peer knows that only an entity's own tags lead inside it."""
    labels = ["O", *(f"{part}-T{kind}" for kind in range(types) for part in "BI")]
    logits = np.random.default_rng(0).normal(size=(16, 64, len(labels)))
    ours = partial(_bio_rules(labels).best, Batch({"Tag": logits}))
    theirs = partial(_sparse_viterbi, logits)
    agree = np.array_equal(ours()["Tag"], theirs())
    seconds = warm(ours, 3 * repeats), warm(theirs, 3 * repeats)
    name = f"{len(labels):,} tags, no padding"
    return row("viterbi", name, "NumPy, for BIO alone", *seconds, agree=agree, instances=16)


def _list_against_batch(count: int, repeats: int) -> Row:
    """A CRF's chains, in which a fact joins some neighbours."""
    random, tags = np.random.default_rng(0), range(13)
    moves = [f"{random.normal():.3f} Tag(i, {a}) ^ Tag(i + 1, {b})" for a in tags for b in tags]
    declared = f"Tag(token, tag!)\n*Joined(token)\ntag = {{{', '.join(map(str, tags))}}}"
    rules = Rules.parse("\n".join([declared, "Joined(i), Tag(i, t) => Tag(i + 1, t).", *moves]))
    lengths, logits = random.integers(20, 50, count), random.normal(size=(count, 50, len(tags)))
    joined = (random.random((count, 50)) < 0.5) & (np.arange(50) < lengths[:, None] - 1)
    mask = {"token": np.arange(50) < lengths[:, None]}
    batch = Batch({"Tag": logits}, {"Joined": joined}, mask=mask)
    listed = [
        Instance({"Tag": own[:length]}, {"Joined": np.argwhere(facts).tolist()})
        for own, facts, length in zip(logits, joined, lengths, strict=True)
    ]

    def as_list() -> list[Any]:
        return [answer.score for answer in rules.best(listed)]

    def as_batch() -> Any:
        return rules.best(batch).score

    seconds = warm(as_list, repeats), warm(as_batch, repeats)
    agree = np.allclose(as_list(), as_batch())
    return row("viterbi", "CRF chains, a list", "a Batch", *seconds, agree=agree, instances=count)


def _ten_times_longer(rules: Rules, logits: Floats, tokens: int, repeats: int) -> Row:
    """One sequence, so the time includes grounding and solving from nothing."""
    short, long = (
        warm(partial(rules.best, {"Tag": np.resize(logits, (length, logits.shape[1]))}), repeats)
        for length in (tokens, 10 * tokens)
    )
    note = f"{long / short:.1f} times the time of {tokens:,} tokens"
    return row("viterbi", f"{10 * tokens:,} tokens", "linear growth", long, 10 * short, note=note)


def _generated(count: int) -> tuple[list[Floats], Sequence[str]]:
    random = np.random.default_rng(0)
    lengths = 3 + random.gamma(4, 7, count).astype(int)
    return [random.normal(size=(length, len(LABELS))) for length in lengths], LABELS


def _read(file: Path) -> tuple[list[Floats], Sequence[str]]:
    try:
        with np.load(file) as arrays:
            ends = arrays["lengths"].cumsum()
            return np.split(arrays["logits"], ends[:-1]), arrays["labels"].tolist()
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{file}: expected an .npz of logits, lengths and labels ({error})"
        ) from None


def _viterbi(logits: Floats, start: Floats, moves: Floats) -> list[int]:
    best, pointers = start + logits[0], []
    for scores in logits[1:]:
        table = best[:, None] + moves
        pointers.append(table.argmax(axis=0))
        best = table.max(axis=0) + scores
    tags = [int(best.argmax())]
    for back in reversed(pointers):
        tags.append(int(back[tags[-1]]))
    return tags[::-1]


def _sparse_viterbi(logits: Floats) -> Any:
    """Tag 0 is outside, and each odd tag begins the entities that the next one continues."""
    count, length, _ = logits.shape
    best = logits.swapaxes(0, 1).copy()
    best[0, :, 2::2] = -np.inf
    for before, own in itertools.pairwise(best):
        top = before.max(axis=1, keepdims=True)
        own[:, :1] += top
        own[:, 1::2] += top
        own[:, 2::2] += np.maximum(before[:, 1::2], before[:, 2::2])
    tags, every = best.argmax(axis=2), np.arange(count)
    for at in range(length - 1, 0, -1):
        tag, before = tags[at], best[at - 1]
        continued = np.where(before[every, tag] > before[every, tag - 1], tag, tag - 1)
        tags[at - 1] = np.where((tag > 0) & (tag % 2 == 0), continued, tags[at - 1])
    return tags.T


def _batched_viterbi(logits: Floats, mask: Any, start: Floats, moves: Floats) -> Any:
    best, tags = start + logits[:, 0], np.zeros(mask.shape, int)
    pointers = np.tile(np.arange(len(start)), (*mask.shape, 1))
    for at in range(1, mask.shape[1]):
        going = mask[:, at]
        table = best[going, :, None] + moves
        pointers[going, at], best[going] = table.argmax(1), table.max(1) + logits[going, at]
    tags[:, -1] = best.argmax(axis=1)
    for at in range(mask.shape[1] - 1, 0, -1):
        tags[:, at - 1] = pointers[np.arange(len(tags)), at, tags[:, at]]
    return tags
