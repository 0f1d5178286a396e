"""`jointie schema`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument

from jointie.cli.options import (
    FactsFile,
    MaxSize,
    MetricName,
    RulesOut,
    ScoreKind,
    SolverName,
    TimeLimit,
    given,
)
from jointie.cli.score import Ignore, Symmetric
from jointie.cli.tune import write_revised
from jointie.mln.errors import InputError
from jointie.mln.files import writing


def command(
    source: Annotated[str, Argument(help="A rule file, a corpus of spans, or a TOML schema.")],
    instances: Annotated[
        Path | None, Argument(help="After a rule file: instances with gold, and any scores.")
    ] = None,
    out: RulesOut = None,
    metric: MetricName = "f1",
    ignore: Ignore = None,
    kind: ScoreKind = None,
    facts: FactsFile = None,
    solver: SolverName = "auto",
    max_size: MaxSize = None,
    time_limit: TimeLimit = None,
    symmetric: Symmetric = None,
) -> None:
    """Write the rules that the gold of some instances, or of a corpus, keeps."""
    settings = given(max_size=max_size, time_limit=time_limit)
    if instances is None:
        if source.endswith(".mln"):
            raise InputError("expected a file of instances after the rule file")
        if settings or ignore or kind or facts or (metric, solver) != ("f1", "auto"):
            raise InputError("a corpus takes only --out and --symmetric")
        _write_for_corpus(source, out, symmetric or [])
        return
    if symmetric:
        raise InputError("--symmetric is for a corpus; in a rule file, write #inverse")
    from jointie.discovery import discover

    grown = partial(discover, metric=metric, ignore=ignore or ())
    write_revised(grown, Path(source), instances, out, kind, facts, {"solver": solver, **settings})


def _write_for_corpus(corpus: str, out: Path | None, symmetric: list[str]) -> None:
    from jointie.merging.schema import Schema
    from jointie.runner.corpora import corpus_path, read_splits
    from jointie.tasks.spans import TASK
    from jointie.tasks.spans.schema import rules_text

    if corpus.endswith(".toml") and not symmetric:
        text = Schema.load(corpus).rules_text()
    else:
        path = corpus_path(TASK, corpus, Path())
        (split,) = read_splits(TASK, path, {"symmetric": symmetric}, None)
        text = rules_text(split.train)
    with writing(out) as file:
        file.write(text)
