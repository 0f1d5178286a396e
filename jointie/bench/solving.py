"""Benchmarks of the solver on ground problems."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from jointie.bench.measure import Row, once, repeated, row, warm
from jointie.bench.peers import DIGITS, FREE, PEERS
from jointie.bench.workloads import Workload
from jointie.rules import Many, Rules
from jointie.solvers.arrays import Floats
from jointie.solvers.components import extract, split
from jointie.solvers.edits import side_by_side
from jointie.solvers.lowering import lower
from jointie.solvers.problem import Options, Problem
from jointie.solvers.registry import get_solver
from jointie.solvers.solver import SolverUnavailable


def against_peers(
    workload: str, problem: Problem, peers: Sequence[str], sample: int, repeats: int
) -> list[Row]:
    """Evenly spaced components: we get them as one batch and must split it, and a peer gets them
    one at a time. The fastest free peer's row says so."""
    parts = split(problem.constraints)
    nonempty = [c for c in parts.all if len(parts.rows_of(c)) and len(parts.variables_of(c))]
    if not nonempty:
        return [row("solve", workload, "any", note="the rules leave nothing to solve")]
    picks = np.unique(np.linspace(0, len(nonempty) - 1, sample).astype(int))
    pieces = [extract(problem, nonempty[pick]) for pick in picks]

    def together(some: Sequence[Problem]) -> float:
        return _seconds(side_by_side(some), 5 * repeats)

    ours = together(pieces)
    alone = np.array([_seconds(piece, 5 * repeats) for piece in pieces])
    best = np.array([get_solver("auto").solve(piece).objective for piece in pieces])
    about: Row = {
        "instances": len(pieces),
        "of": len(nonempty),
        "median_seconds": float(np.median(alone)),
        "worst_seconds": float(alone.max()),
    }

    rows = []
    for peer in peers:
        try:
            runs = [run for _, run in repeated(partial(_run_peer, peer, pieces), repeats)]
        except (ImportError, SolverUnavailable) as error:
            hint = "; pip install 'jointie[bench]'" if isinstance(error, ImportError) else ""
            rows.append(row("solve", workload, peer, ours, note=f"not run: {error}{hint}"))
            continue
        theirs = np.median([seconds for seconds, _ in runs], axis=0)
        ran = np.isfinite(theirs)  # where a peer crashed, neither side's time counts
        if not ran.any():
            rows.append(row("solve", workload, peer, ours, note="not run: it always crashed"))
            continue
        shared = ours if ran.all() else together(list(compress(pieces, ran)))
        rounding = np.array([len(p.scores) + len(p.weights) for p in pieces]) * 10.0**-DIGITS
        details: Row = {
            "agree": bool(np.isclose(runs[0][1], best, rtol=1e-9, atol=rounding)[ran].all()),
            "median_ratio": float(np.nanmedian(theirs / alone)),
            "worst_ratio": float(np.nanmin(theirs / alone)),
        }
        if not ran.all():
            details["note"] = f"without the {(~ran).sum()} on which it crashed"
        rows.append(row("solve", workload, peer, shared, np.nansum(theirs), **details, **about))
    if free := [found for found in rows if found["peer"] in FREE and found["ratio"]]:
        min(free, key=lambda found: found["ratio"])["fastest"] = True
    return rows


def _seconds(problem: Problem, repeats: int) -> float:
    """Each solve gets a copy, without the components that a solve leaves with the constraints."""
    copies = [replace(problem, constraints=replace(problem.constraints)) for _ in range(repeats)]
    solve = get_solver("auto").solve
    solve(problem)
    return statistics.median(once(partial(solve, copy))[0] for copy in copies)


def _run_peer(peer: str, pieces: Sequence[Problem]) -> tuple[Floats, Floats]:
    """Each piece's seconds, and the objective that we compute from the peer's answer."""
    found = []
    for piece in pieces:
        model, count = lower(piece, 0), len(piece.scores)
        if model.offset == -np.inf or len(model.low) == 0:  # lowering has solved it
            seconds, values = once(partial(np.greater, model.gains, 0))
        else:
            seconds, values = PEERS[peer](model, count)
        found.append((seconds, -np.inf if values is None else piece.objective(values[:count])))
    return tuple(np.array(found).T)


def new_weights(batch: Workload, repeats: int) -> Iterator[Row]:
    """From instances to answers, with the scores of one predicate halved."""
    rules = Rules(batch.program)
    grounded = rules.ground(batch.instances)
    scales = dict.fromkeys(list(batch.instances[0].scores)[:1], 0.5)

    def scores(given: Many) -> list[float]:
        return [answer.score or 0.0 for answer in rules.reweighted(scales=scales).best(given)]

    again, afresh = (warm(partial(scores, each), repeats) for each in (grounded, batch.instances))
    agree = bool(np.allclose(scores(grounded), scores(batch.instances)))
    yield row("reweight", batch.name, "grounding again", again, afresh, agree=agree)


def two_threads(workload: str, problem: Problem, repeats: int) -> Iterator[Row]:
    one, two = (partial(get_solver("auto").solve, problem, Options(threads=n)) for n in (1, 2))
    agree = bool(np.array_equal(one().values, two().values))
    pairs = [(once(two)[0], once(one)[0]) for _ in range(5 * repeats)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    yield row("threads", workload, "one thread", ours, theirs, agree=agree)
