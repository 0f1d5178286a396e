"""Benchmarks from instances to answers, through the Python interface."""

from __future__ import annotations

import itertools
import math
import statistics
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import partial

from jointie.bench.measure import Row, repeated, row, warm
from jointie.bench.peers import DIGITS
from jointie.bench.workloads import HARD_RULES, Workload
from jointie.mln.instance import Instance
from jointie.mln.language.parser import load_program
from jointie.mln.language.printer import program_text
from jointie.rules import Rules
from jointie.tasks.opinion.atoms import LABELS, LINKS, NONE

LATENCY_LIMIT = 0.002
MOST_LINKS = 3


def is_modelled(batch: Workload) -> bool:
    """Whether the batch's rules are those that `by_hand` writes out."""
    return program_text(batch.program) == program_text(load_program(HARD_RULES))


def against_cpmpy(batch: Workload, sample: int, repeats: int) -> Iterator[Row]:
    instances = batch.instances[:: math.ceil(len(batch.instances) / sample)]
    ours = warm(lambda: list(Rules(batch.program).best(instances)), 3 * repeats)
    try:
        by_hand(instances[0])
    except ImportError as error:
        note = f"not run: {error}; pip install 'jointie[bench]'"
        yield row("end-to-end", batch.name, "cpmpy", ours, note=note)
        return
    runs = repeated(lambda: [by_hand(instance) for instance in instances], repeats)
    agree = all(
        answer.score is not None and math.isclose(answer.score, score, abs_tol=1e-3)
        for answer, score in zip(Rules(batch.program).best(instances), runs[0][1], strict=True)
    )
    theirs = statistics.median(seconds for seconds, _ in runs)
    yield row(
        "end-to-end", batch.name, "cpmpy", ours, theirs, agree=agree, instances=len(instances)
    )


def by_hand(instance: Instance) -> float:
    """The best score under the five constraints, as a CPMpy user would find it."""
    import cpmpy as cp

    scores = {(name, *r[:-1]): r[-1] for name, rows in instance.scores.items() for r in rows}
    if not scores:
        return 0.0
    x = {atom: cp.boolvar() for atom in scores}
    groups = defaultdict(list)  # the labels of a span, and the links from and to one
    for atom, variable in x.items():
        if len(atom) == 3:
            groups[atom[0], atom[1], "from"].append(variable)
            groups[atom[0], atom[2], "to"].append(variable)

    spans = [span for name, span, end in groups if (name, end) == ("Span", "from")]
    model = cp.Model([cp.sum(groups["Span", span, "from"]) == 1 for span in spans])
    model += [x["Span", i, NONE] | x["Span", j, NONE] for i, j in instance.facts["Overlap"]]
    for link in LINKS:
        label = LABELS[link.argument]
        for i, j, _ in instance.scores[link.predicate]:
            model += x[link.predicate, i, j].implies(x["Span", j, label] & ~x[link.implicit, i])
        for (i,) in instance.facts["Opinion"]:
            model += x[link.implicit, i] | x["Span", i, LABELS["opinion"]]
            model += cp.any([x[link.implicit, i], *groups[link.predicate, i, "from"]])
        for span in spans:
            if ("Span", span, label) in x:
                model += cp.any([~x["Span", span, label], *groups[link.predicate, span, "to"]])
            for end in ("from", "to"):
                if len(links := groups[link.predicate, span, end]) > MOST_LINKS:
                    model += cp.sum(links) <= MOST_LINKS
    model.maximize(cp.sum([round(score * 10**DIGITS) * x[atom] for atom, score in scores.items()]))
    model.solve(solver="ortools", num_workers=1)
    return sum(score for atom, score in scores.items() if x[atom].value())


def scaling(batch: Workload, repeats: int) -> Iterator[Row]:
    """The peer is the base size's time, multiplied: a ratio of 1 is linear."""

    def decode(times: int) -> None:
        stream = itertools.chain.from_iterable([batch.instances] * times)
        deque(Rules(batch.program).best(stream), maxlen=0)

    base = warm(partial(decode, 1), 3 * repeats)
    for times in (3, 30):
        seconds = statistics.median(run[0] for run in repeated(partial(decode, times), repeats))
        peer, count = f"{times} times the base", times * len(batch.instances)
        yield row("scaling", batch.name, peer, seconds, times * base, instances=count)


def latency(batch: Workload, sample: int, repeats: int) -> Iterator[Row]:
    rules = Rules(batch.program)
    instances = batch.instances[:: math.ceil(len(batch.instances) / sample)]
    seconds = [warm(partial(rules.best, instance), repeats) for instance in instances]
    middle = statistics.median(seconds)
    yield row("latency", batch.name, "the limit", middle, LATENCY_LIMIT, worst_seconds=max(seconds))
