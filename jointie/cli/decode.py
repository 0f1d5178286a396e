"""`jointie decode`."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option

from jointie.cli.options import (
    FactsFile,
    InstancesFile,
    LeastViolating,
    MaxSize,
    ScoreKind,
    SolverName,
    TimeLimit,
    given,
    numbers,
)
from jointie.mln.errors import InputError
from jointie.mln.files import writing
from jointie.mln.notes import Notes

Method = Literal["auto", "exact", "sample"]


def _repeated(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=f"{help}; may be repeated.")


def command(
    rules: Annotated[Path, Argument(help="The rule file.")],
    instances: InstancesFile,
    out: Annotated[
        Path | None, Option(metavar="FILE", dir_okay=False, help="Where to write the answers.")
    ] = None,
    solver: SolverName = "auto",
    marginals: Annotated[bool, Option("--marginals", help="Add each atom's probability.")] = False,
    method: Annotated[Method, Option(help="How marginals are computed.")] = "auto",
    samples: Annotated[int | None, Option(min=1, help="How many, where it samples.")] = None,
    k_best: Annotated[int | None, Option(metavar="K", min=1, help="Add the K best.")] = None,
    time_limit: TimeLimit = None,
    seed: Annotated[int, Option(min=0, help="For local search and sampling.")] = 0,
    threads: Annotated[int, Option(min=1, help="For solving.")] = 1,
    kind: ScoreKind = None,
    facts: FactsFile = None,
    max_size: MaxSize = None,
    least_violating: LeastViolating = False,
    weight: Annotated[
        list[str] | None, _repeated("RULE=W", "A new weight, by the rule's label or number")
    ] = None,
    scale: Annotated[
        list[str] | None, _repeated("PREDICATE=S", "A new factor for a predicate's scores")
    ] = None,
    threshold: Annotated[
        list[str] | None, _repeated("PREDICATE=P", "Decode by marginals, with this threshold")
    ] = None,
    keep_going: Annotated[
        bool, Option("--keep-going", help="Write an error in a bad instance's place, and go on.")
    ] = False,
) -> None:
    """Find the best answer for each instance."""
    from jointie.decoding import records, records_of_stack, refusal
    from jointie.mln.engine import Engine
    from jointie.mln.formats.jsonl import with_facts_from
    from jointie.mln.language.parser import load_program
    from jointie.mln.language.weights import reweighted
    from jointie.scores import many_instances

    if threshold and k_best:
        raise InputError("--threshold and --k-best cannot be used together")
    program = with_facts_from(facts, load_program(rules))
    labels = {rule.label for rule in program.rules}
    weights = {
        int(name) if name.isdecimal() and name not in labels else name: value
        for name, value in numbers("--weight", weight).items()
    }
    engine = Engine(
        reweighted(program, weights, numbers("--scale", scale)),
        solver,
        seed=seed,
        threads=threads,
        least_violating=least_violating,
        thresholds=numbers("--threshold", threshold),
        **given(time_limit=time_limit, max_size=max_size),
    )
    question = partial(records, engine, k_best, method if marginals else None, samples)
    stream = many_instances(program, instances, kind)
    of_stack = None if k_best or marginals else partial(records_of_stack, engine)
    lines = engine.each(question, stream, refusal if keep_going else None, of_stack=of_stack)
    counts = _write(lines, out)
    if counts["optimal"] < counts.total():
        shown = ("optimal", "feasible", "unknown", "infeasible", "error", "with warnings")
        summary = ", ".join(f"{counts[status]:,} {status}" for status in shown if counts[status])
        print(f"Answers: {summary}.", file=sys.stderr)
    raise Exit(2 if counts["error"] else 3 if counts["infeasible"] else 0)


def _write(records: Iterable[dict[str, Any]], out: Path | None) -> Counter[str]:
    """Says each kind of warning once. Gives how many answers have each status, or warnings."""
    from jointie.mln.formats.jsonl import line_of

    counts, unfinished = Counter[str](), out and out.with_name(f"unfinished-{out.name}")
    with Notes() as notes, writing(out, unfinished) as file:
        for record in records:
            counts[record["status"]] += 1
            if "warnings" in record:
                counts["with warnings"] += 1
                notes.extend(record["warnings"])
            file.write(line_of(record) + "\n")
    return counts
