"""`jointie bench`: each of our speeds beside a peer's, measured in the same run."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from jointie.bench import (
    decoding,
    networks,
    processes,
    solving,
    structures,
    sums,
    tagging,
    viterbi,
    workloads,
)
from jointie.bench.measure import Row
from jointie.bench.peers import FREE, PEERS
from jointie.bench.workloads import Case, Workload
from jointie.mln.errors import unknown
from jointie.solvers.problem import Problem
from jointie.tasks.opinion import TASK as OPINION


@dataclass(frozen=True)
class Bench:
    """Where no workload of the kind that a benchmark needs is given, it makes one."""

    instances: Sequence[tuple[Path, Path]]  # rules, and a file of instances
    corpora: Sequence[tuple[str, Path]]  # a task, and its corpus
    folders: Sequence[Path]
    peers: Sequence[str]
    size: int
    sample: int
    repeats: int
    streamed: int
    documents: Path | None = None  # scores for coreference
    logits: Path | None = None  # scores for BIO tags
    words: Path | None = None  # one document's logits

    def run(self, names: Sequence[str]) -> Iterator[Row]:
        for kind, given, known in (("benchmark", names, BENCHMARKS), ("peer", self.peers, PEERS)):
            for name in given:
                if name not in known:
                    raise unknown(kind, name, known)
        for name in dict.fromkeys(names or BENCHMARKS):
            yield from BENCHMARKS[name](self)

    @cached_property
    def generated(self) -> list[Workload]:
        return workloads.generated(self.size)

    @cached_property
    def given(self) -> list[Workload]:
        batches = [workloads.from_files(*files) for files in self.instances]
        return batches + [batch for pair in self.corpora for batch in workloads.from_corpus(*pair)]

    @property
    def batches(self) -> list[Workload]:
        return self.given or self.generated

    @property
    def cases(self) -> list[Case]:
        return [Case(folder.resolve().name, folder) for folder in self.folders]

    @cached_property
    def problems(self) -> list[tuple[str, Problem]]:
        given: list[Workload | Case] = [*self.cases, *self.given]
        chosen = given or [*self.generated, workloads.tiny(self.size)]
        return [(each.name, each.network().problem) for each in chosen]


def _solve(bench: Bench) -> Iterator[Row]:
    peers = bench.peers or FREE
    for workload, problem in bench.problems:
        yield from solving.against_peers(workload, problem, peers, bench.sample, bench.repeats)


def _threads(bench: Bench) -> Iterator[Row]:
    for workload, problem in bench.problems:
        yield from solving.two_threads(workload, problem, bench.repeats)


def _end_to_end(bench: Bench) -> Iterator[Row]:
    modelled = list(filter(decoding.is_modelled, bench.batches))
    for batch in modelled or bench.generated[:1]:
        yield from decoding.against_cpmpy(batch, bench.sample, bench.repeats)


def _reweight(bench: Bench) -> Iterator[Row]:
    for batch in bench.batches:
        yield from solving.new_weights(batch, bench.repeats)


def _latency(bench: Bench) -> Iterator[Row]:
    for batch in bench.batches:
        yield from decoding.latency(batch, bench.sample, bench.repeats)


def _process(bench: Bench) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        cases = bench.cases or [bench.generated[1].exported(bench.sample, Path(folder))]
        for case in cases:
            yield from processes.against_tuffy(case, bench.repeats)


def _opinion_corpora(bench: Bench) -> list[Path]:
    return [path for task, path in bench.corpora if task == OPINION.name] or [OPINION.sample]


def _crf(bench: Bench) -> Iterator[Row]:
    for corpus in _opinion_corpora(bench):
        yield from tagging.against_crfsuite(corpus, bench.size, bench.repeats)


def _confidences(bench: Bench) -> Iterator[Row]:
    for corpus in _opinion_corpora(bench):
        yield from tagging.confidences(corpus, bench.sample, bench.repeats)


def _layer(bench: Bench) -> Iterator[Row]:
    from jointie.bench import layers  # it needs torch

    return layers.against_layers(bench.size, bench.repeats)


BENCHMARKS: dict[str, Callable[[Bench], Iterable[Row]]] = {
    "solve": _solve,
    "layer": _layer,
    "sums": lambda bench: sums.against_dynamic_programs(bench.size, bench.repeats),
    "viterbi": lambda bench: viterbi.against_viterbi(bench.logits, bench.size, bench.repeats),
    "trees": lambda bench: structures.trees(bench.size, bench.repeats),
    "labelled": lambda bench: structures.labelled_trees(bench.size, bench.repeats),
    "k-best": lambda bench: structures.ranked_trees(bench.size, bench.repeats),
    "relations": lambda bench: structures.relations(bench.size, bench.repeats),
    "coreference": lambda bench: structures.coreference(bench.documents, bench.size),
    "words": lambda bench: networks.words(bench.words, bench.size),
    "dense": lambda bench: networks.dense(bench.size),
    "end-to-end": _end_to_end,
    "process": _process,
    "reweight": _reweight,
    "threads": _threads,
    "latency": _latency,
    "scaling": lambda bench: decoding.scaling(bench.batches[0].first(bench.size), bench.repeats),
    "stream": lambda bench: processes.stream(bench.batches[0], bench.streamed),
    "crf": _crf,
    "confidences": _confidences,
    "help": lambda bench: processes.help_time(bench.repeats),
}
