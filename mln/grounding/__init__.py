"""Grounding: joins over tables of constants turn a program and a batch into solver rows.

given -> populate -> (formulas -> bindings -> gates, per rule) -> grounder -> network
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from operator import length_hint

from jointie.mln.errors import InputError
from jointie.mln.grounding.cuts import add_rules
from jointie.mln.grounding.grounder import Grounder
from jointie.mln.grounding.inverses import with_gold_as_scored
from jointie.mln.grounding.network import Network
from jointie.mln.grounding.world import MAX_SIZE, TooLarge
from jointie.mln.instance import Evidence, Instance
from jointie.mln.language.syntax import Program
from jointie.solvers.kernels import running_time
from jointie.solvers.solver import Clock

__all__ = ["MAX_SIZE", "TooLarge", "batched", "ground"]

BATCH_ROWS = 50_000  # of scores and facts: enough to hide a call's cost, few enough for the cache


def ground(
    program: Program,
    data: Sequence[Instance] | Evidence,
    *,
    limit: int = MAX_SIZE,
    learning: bool = False,
    lazy: bool = False,
    seconds: float | None = None,
) -> Network:
    """One network for all the instances, or for all the worlds of the evidence.

    ``learning`` keeps the rules of weight 0. With ``lazy``, huge rules are `Network.deferred`.
    So is any rule that is not ground within ``seconds``, which is otherwise an error. With both
    ``learning`` and ``lazy``, only structures are deferred.
    """
    started, clock = running_time(), Clock(seconds)
    if isinstance(data, Evidence):
        instances, evidence = [Instance() for _ in data.worlds], data
    else:
        instances, evidence = list(data), None
    if program.inverses:
        instances = [with_gold_as_scored(program, instance) for instance in instances]
    grounder = Grounder(program, instances, evidence, limit, learning)
    if program.structures:
        from jointie.mln.grounding.structures import add_structures  # SciPy is slow to import

        add_structures(grounder, lazy)
    add_rules(grounder, clock, lazy and not learning)
    return Network.of(grounder, started)


def batched(instances: Iterable[Instance | InputError]) -> Iterator[list[Instance] | InputError]:
    """Runs of instances to ground together. An error ends a run, and comes after it."""
    batch: list[Instance] = []
    rows = 0
    try:
        for each in instances:
            if isinstance(each, InputError):
                if batch:
                    yield batch
                yield each
                batch, rows = [], 0
                continue
            batch.append(each)
            rows += 10 + sum(map(length_hint, (*each.scores.values(), *each.facts.values())))
            if rows >= BATCH_ROWS:
                yield batch
                batch, rows = [], 0
    except Exception:  # of the source, which must not cost what it gave before
        if batch:
            yield batch
        raise
    if batch:
        yield batch
