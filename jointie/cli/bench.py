"""`jointie bench`."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from jointie.mln.errors import InputError

ONLY = "A benchmark, such as solve or layer. Each line of the output begins with its name."
PEER = "highs, highs-no-presolve, cbc, cp-sat, toulbar2 or gurobi. By default, all but gurobi."
Several = list[str] | None


def command(
    as_json: Annotated[bool, Option("--json", help="Print a list of rows at the end.")] = False,
    only: Annotated[Several, Option(metavar="NAME", help=ONLY)] = None,
    peer: Annotated[Several, Option(metavar="NAME", help=PEER)] = None,
    instances: Annotated[Several, Option(metavar="RULES,FILE", help="Your instances.")] = None,
    corpus: Annotated[Several, Option(metavar="TASK,PATH", help="Trains a scorer once.")] = None,
    case: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="A folder with prog.mln, evidence.db and query.db."),
    ] = None,
    coreference: Annotated[
        Path | None,
        Option(metavar="FILE", help="An .npz with each document's upper triangle of log-odds."),
    ] = None,
    logits: Annotated[
        Path | None,
        Option(metavar="FILE", help="An .npz with the logits, lengths and labels of BIO tags."),
    ] = None,
    words: Annotated[
        Path | None,
        Option(metavar="FILE", help="An .npz with one document's words, logits and labels."),
    ] = None,
    size: Annotated[int, Option(min=1, help="Sentences to generate or tag.")] = 1000,
    sample: Annotated[int, Option(min=1, help="Instances that each peer solves.")] = 50,
    repeats: Annotated[int, Option(min=1, help="Runs to take the median of.")] = 3,
    stream: Annotated[int, Option(min=1, help="Instances to pipe through decode.")] = 20_000,
) -> None:
    """Time jointie beside other solvers. Options that name something may be repeated."""
    from jointie.bench import Bench
    from jointie.bench.measure import line

    bench = Bench(
        [(Path(rules), file) for rules, file in _pairs(instances, "--instances RULES,FILE")],
        _pairs(corpus, "--corpus TASK,PATH"),
        case or [],
        peer or [],
        size,
        sample,
        repeats,
        stream,
        documents=coreference,
        words=words,
        logits=logits,
    )
    rows = []
    for row in bench.run(only or []):
        rows.append(row)
        print(line(row), file=sys.stderr if as_json else sys.stdout, flush=True)
    if as_json:
        print(json.dumps(rows, indent=1))
    raise Exit(int(any(row.get("agree") is False for row in rows)))


def _pairs(values: Several, form: str) -> list[tuple[str, Path]]:
    parts = [value.partition(",") for value in values or []]
    for first, comma, second in parts:
        if not (first and second):
            raise InputError(f"expected {form}, found '{first}{comma}{second}'")
    return [(first.strip(), Path(second.strip())) for first, _, second in parts]
