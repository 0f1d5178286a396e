"""`Layer` beside hand-written layers, on one thread and with fresh lengths in every batch."""

from __future__ import annotations

import itertools
import statistics
import tracemalloc
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from jointie import Batch, Layer, Rules
from jointie.bench.measure import Row, once, row

BATCH, STEPS = 32, 4  # steps for each repeat
CHAINS = (32, 50, 9), (32, 128, 17), (64, 256, 37), (32, 128, 67)  # sentences, tokens and tags
FIRST_STEP, FIRST_SECONDS, FIRST_BYTES = (8, 512, 101), 2.0, 500e6
TYPES = ("None", "Person", "Firm", "Place", "Other")
SIGNATURES = {
    "Works_for": (1, 2), "Lives_in": (1, 3), "Based_in": (2, 3), "Lies_in": (3, 3), "Kills": (1, 1),
}  # fmt: skip
LABELS, BRANCHING = 500, 8
ABSENT = -1e4  # KLay's gradients are NaN at -inf

Work = Callable[[Batch], Any]


def against_layers(size: int, repeats: int) -> Iterator[Row]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    try:
        for peer, rows in (("pytorch-crf", partial(_chains, size)), ("klay", _circuits)):
            try:
                yield from rows(repeats)
            except ModuleNotFoundError:
                yield row("layer", "", peer, note="not run: pip install 'jointie[bench]'")
    finally:
        torch.set_num_threads(threads)


def _compared(
    workload: str, ours: Work, peers: Mapping[str, Sequence[Work]], draw: Callable[[], Batch],
    repeats: int,
) -> Iterator[Row]:  # fmt: skip
    """Each side has a few batches to warm up on. A peer has the best of its variants."""
    batches = [draw() for _ in range(STEPS * (repeats + 1))]

    def timed(work: Work) -> tuple[float, Any]:
        seconds = [once(partial(work, batch))[0] for batch in batches[:-1]]
        last, result = once(partial(work, batches[-1]))
        return statistics.median([*seconds[STEPS:], last]), result

    own, mine = timed(ours)
    for peer, variants in peers.items():
        seconds, results = zip(*map(timed, variants), strict=True)
        agree = all(_same(mine, theirs) for theirs in results)
        yield row(
            "layer", workload, peer, own, min(seconds), agree=agree, instances=len(batches[0])
        )


def _same(ours: Any, theirs: Any) -> bool:
    if isinstance(theirs, list):  # taggings
        return [tags[tags >= 0].tolist() for tags in ours] == theirs
    return all(map(partial(torch.allclose, rtol=1e-3, atol=1e-3), ours, theirs))


def _trained(loss: Callable[[Batch], Tensor], module: torch.nn.Module | None = None) -> Work:
    """A forward and a backward pass, which give the losses and the scores' gradients."""
    parameters = list(module.parameters()) if module else []

    def step(batch: Batch) -> tuple[Tensor, ...]:
        losses, scores = loss(batch), list(batch.scores.values())
        gradients = torch.autograd.grad(losses.sum(), scores + parameters)
        return losses, *gradients[: len(scores)]

    return step


def _mask(shortest: int, longest: int, count: int = BATCH) -> Tensor:
    return torch.arange(longest) < torch.randint(shortest, longest + 1, (count, 1))


def _chains(most: int, repeats: int) -> Iterator[Row]:
    from torchcrf import CRF

    for shape in dict.fromkeys(tuple(min(it, most) for it in full) for full in CHAINS):
        layer, crf = _crf_layer(shape[-1]), CRF(shape[-1], batch_first=True)
        crf.start_transitions.data.zero_(), crf.end_transitions.data.zero_()
        layer.weights[0].data.copy_(crf.transitions.data.normal_())
        draw, size = partial(_sentences, *shape), " x ".join(map(str, shape))
        peers: dict[str, list[Work]] = {
            "pytorch-crf": [_trained(partial(_crf_loss, crf), crf)],
            "NumPy, matrix products": [partial(_forward_backward, crf.transitions.detach())],
        }
        yield from _compared(f"CRF loss, {size}", _trained(layer, layer), peers, draw, repeats)
        with torch.no_grad():
            ours, peers = partial(_tags, layer), {"pytorch-crf": [partial(_crf_tags, crf)]}
            found = list(_compared(f"CRF decoding, {size}", ours, peers, draw, 1))
        yield from found
    yield from _first_step(FIRST_STEP if most >= FIRST_STEP[-1] else (most, most, most))


def _first_step(shape: tuple[int, int, int]) -> Iterator[Row]:
    """With the kernels loaded. Tracing memory slows Python down, so it has a run of its own."""
    batch, name = _sentences(*shape), "first step, " + " x ".join(map(str, shape))
    timed, traced = (_crf_layer(shape[-1]) for _ in range(2))
    seconds, _ = once(partial(_trained(timed, timed), batch))
    yield row("layer", name, "the limit", seconds, FIRST_SECONDS)
    tracemalloc.start()
    try:
        _trained(traced, traced)(batch)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    yield row("layer", name, "the limit", peak, FIRST_BYTES, unit="bytes")


def _crf_layer(labels: int) -> Layer:
    names = ", ".join(map(str, range(labels)))
    return Layer(Rules.parse(f"Tag(token, tag!)\ntag = {{{names}}}\n0 Tag(i, +a) ^ Tag(i + 1, +b)"))


def _sentences(count: int, tokens: int, labels: int) -> Batch:
    logits = torch.randn(count, tokens, labels, requires_grad=True)
    gold, mask = torch.randint(labels, (count, tokens)), _mask(max(1, tokens // 5), tokens, count)
    return Batch({"Tag": logits}, gold={"Tag": gold}, mask={"token": mask})


def _forward_backward(transitions: Tensor, batch: Batch) -> tuple[Tensor, ...]:
    """The losses and their gradients, by scaled products in double precision, as ours are.

    The longest sentences come first, so that a step reads no padding.
    """
    assert batch.gold
    order = batch.mask["token"].sum(1).argsort(descending=True)
    arrays = batch.scores["Tag"].detach().double(), batch.gold["Tag"], batch.mask["token"]
    scores, gold, mask = (it[order].transpose(0, 1).contiguous().numpy() for it in arrays)
    moves, going = transitions.double().numpy(), mask.sum(axis=1)
    factors, tops = np.exp(moves), scores.max(axis=2, keepdims=True)
    emitted, ahead, sums = np.exp(scores - tops), np.zeros(scores.shape), np.ones(tops.shape)
    for at, count in enumerate(going):
        own = emitted[at, :count] * (ahead[at - 1, :count] @ factors if at else 1)
        sums[at, :count] = own.sum(axis=1, keepdims=True)
        ahead[at, :count] = own / sums[at, :count]
    behind, by_move = np.ones(scores.shape), np.zeros(moves.shape)
    for at, count in reversed(list(enumerate(going))[1:]):
        own = emitted[at, :count] * behind[at, :count] / sums[at, :count]
        behind[at - 1, :count] = own @ factors.T
        by_move += ahead[at - 1, :count].T @ own
    by_score, by_move = ahead * behind, by_move * factors
    by_score[*mask.nonzero(), gold[mask]] -= 1
    np.subtract.at(by_move, (gold[:-1][mask[1:]], gold[1:][mask[1:]]), 1)
    terms = (np.log(sums) + tops - np.take_along_axis(scores, gold[..., None], 2))[..., 0]
    terms[1:] -= moves[gold[:-1], gold[1:]]
    found = (terms * mask).sum(axis=0), by_score.swapaxes(0, 1)
    return tuple(torch.from_numpy(it).float()[order.argsort()] for it in found)


def _crf_loss(crf: Any, batch: Batch) -> Tensor:
    assert batch.gold
    return -crf(batch.scores["Tag"], batch.gold["Tag"], batch.mask["token"], reduction="none")


def _tags(layer: Layer, batch: Batch) -> Tensor:
    return layer.best(batch)["Tag"]


def _crf_tags(crf: Any, batch: Batch) -> list[list[int]]:
    return crf.decode(batch.scores["Tag"], batch.mask["token"])


def _circuits(repeats: int) -> Iterator[Row]:
    """KLay gets circuits written by hand, which are smaller than a compiler's."""
    lines = [
        f"Entity(span, type!)\ntype = {{{', '.join(TYPES)}}}",
        f"Relation(span, span, relation!)\nrelation = {{None, {', '.join(SIGNATURES)}}}",
        *(
            f"Relation(i, j, {name}) => Entity(i, {TYPES[head]}) ^ Entity(j, {TYPES[tail]})."
            for name, (head, tail) in SIGNATURES.items()
        ),
    ]
    layer = Layer(Rules.parse("\n".join(lines)))
    for spans in (4, 6):
        variants = [_trained(partial(_klay_relations, grouped=it)) for it in (False, True)]
        draw, name = partial(_relations, spans), f"typed relations, {spans} spans"
        yield from _compared(name, _trained(layer, layer), {"klay": variants}, draw, repeats)

    facts = "".join(f"Parent({child}, {_parent(child)}).\n" for child in range(1, LABELS))
    rule = "Has(label)\n*Parent(label, label)\nParent(c, p), Has(c) => Has(p).\n"
    layer, theirs = Layer(Rules.parse(rule + facts)), _trained(_klay_hierarchy)
    name = f"hierarchy, {LABELS} labels"
    yield from _compared(name, _trained(layer, layer), {"klay": [theirs]}, _labelled, repeats)


def _relations(spans: int) -> Batch:
    """With each relation that the gold types allow, half of the time. No span relates to itself."""
    types = torch.randint(len(TYPES), (BATCH, spans))
    relations = torch.zeros(BATCH, spans, spans, dtype=torch.long)
    for number, (head, tail) in enumerate(SIGNATURES.values(), 1):
        fits = (types == head)[:, :, None] & (types == tail)[:, None]
        relations[fits & (torch.rand(relations.shape) < 0.5)] = number
    links = torch.randn(*relations.shape, 1 + len(SIGNATURES))
    links[:, range(spans), range(spans)] = -torch.inf
    relations[:, range(spans), range(spans)] = -100
    scores = {"Entity": torch.randn(*types.shape, len(TYPES)), "Relation": links}
    for tensor in scores.values():
        tensor.requires_grad_()
    return Batch(
        scores, gold={"Entity": types, "Relation": relations}, mask={"span": _mask(2, spans)}
    )


def _klay_relations(batch: Batch, grouped: bool) -> Tensor:
    """With one padded circuit, or with one for each number of spans."""
    assert batch.gold
    mask = batch.mask["span"]
    pairs = mask[:, :, None] & mask[:, None] & ~torch.eye(mask.shape[1], dtype=torch.bool)
    inputs, gold = [], 0
    for name, kept in (("Entity", mask), ("Relation", pairs)):
        scores, labels = batch.scores[name], batch.gold[name] * kept
        only_none = torch.full(scores.shape[-1:], ABSENT).index_fill(0, torch.tensor(0), 0)
        inputs.append(torch.where(kept[..., None], scores, only_none))
        gold += inputs[-1].gather(-1, labels[..., None]).flatten(1).sum(1)
    sizes = mask.sum(1) if grouped else torch.full((BATCH,), mask.shape[1])
    log_z = torch.zeros(BATCH)
    for size in sizes.unique().tolist():
        own = sizes == size
        parts = inputs[0][own, :size].flatten(1), inputs[1][own, :size, :size].flatten(1)
        weights = torch.cat(parts, 1)
        log_z[own] = _relation_circuit(size)(weights, torch.zeros_like(weights))[:, 0]
    return log_z - gold


@cache
def _relation_circuit(spans: int) -> Any:
    """Decides the types one span after another, and sums over each pair's relations once."""
    import klay

    circuit, types = klay.Circuit(), range(len(TYPES))
    literals = map(circuit.literal_node, itertools.count(1))
    entity = {key: next(literals) for key in itertools.product(range(spans), types)}
    keys = itertools.product(range(spans), range(spans), [None, *SIGNATURES.values()])
    relation = {key: next(literals) for key in keys}

    @cache
    def pair(head: int, tail: int, signature: tuple[int, int]) -> Any:
        allowed = [None, signature] if signature in SIGNATURES.values() else [None]
        return circuit.or_node([relation[head, tail, each] for each in allowed])

    def rest(chosen: tuple[int, ...]) -> Any:
        span, branches = len(chosen), []
        for own in types:
            parts = [entity[span, own], *([rest((*chosen, own))] if span + 1 < spans else [])]
            for earlier, other in enumerate(chosen):
                parts += [pair(earlier, span, (other, own)), pair(span, earlier, (own, other))]
            branches.append(circuit.and_node(parts))
        return circuit.or_node(branches)

    circuit.set_root(rest(()))
    return circuit.to_torch_module(semiring="log", compile=False)


def _parent(label: int) -> int:
    return (label - 1) // BRANCHING


def _labelled() -> Batch:
    """Three labels each, with their ancestors."""
    gold, chosen = torch.zeros(BATCH, LABELS, dtype=torch.bool), torch.randint(LABELS, (BATCH, 3))
    for _ in range(4):
        gold.scatter_(1, chosen, True)
        chosen = ((chosen - 1) // BRANCHING).clamp(0)
    return Batch({"Has": torch.randn(BATCH, LABELS, requires_grad=True)}, gold={"Has": gold})


def _klay_hierarchy(batch: Batch) -> Tensor:
    assert batch.gold
    scores = batch.scores["Has"]
    log_z = _hierarchy_circuit()(scores, torch.zeros_like(scores))[:, 0]
    return log_z - (scores * batch.gold["Has"]).sum(1)


@cache
def _hierarchy_circuit() -> Any:
    import klay

    circuit = klay.Circuit()

    def below(label: int) -> Any:
        children = [below(child) for child in range(1, LABELS) if _parent(child) == label]
        held = circuit.and_node([circuit.literal_node(label + 1), *children])
        return circuit.or_node([circuit.literal_node(-label - 1), held])

    circuit.set_root(below(0))
    return circuit.to_torch_module(semiring="log", compile=False)
