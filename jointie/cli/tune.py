"""`jointie tune`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from jointie.cli.options import (
    FactsFile,
    Kind,
    MaxSize,
    MetricName,
    RulesOut,
    ScoreKind,
    SolverName,
    TimeLimit,
    given,
)
from jointie.cli.score import Ignore

if TYPE_CHECKING:
    from jointie.mln.engine import Engine
    from jointie.mln.instance import Instance
    from jointie.mln.language.syntax import Program


def command(
    rules: Annotated[Path, Argument(help="The rule file.")],
    instances: Annotated[Path, Argument(help="Instances with scores and gold.")],
    out: RulesOut = None,
    metric: MetricName = "f1",
    ignore: Ignore = None,
    kind: ScoreKind = None,
    facts: FactsFile = None,
    solver: SolverName = "auto",
    max_size: MaxSize = None,
    time_limit: TimeLimit = None,
) -> None:
    """Choose the biases, scales, weights and way of decoding that score best."""
    from jointie.mln.notes import Notes
    from jointie.tuning import tune

    def tuned(engine: Engine, labelled: list[Instance]) -> Program:
        found = tune(engine, labelled, metric, ignore or ())
        Notes().warn(found.warnings)
        print(found.summary(), file=sys.stderr)
        return found.program

    settings = given(solver=solver, max_size=max_size, time_limit=time_limit)
    write_revised(tuned, rules, instances, out, kind, facts, settings)


def write_revised(
    revised: Callable[[Engine, list[Instance]], Program],
    rules: Path,
    instances: Path,
    out: Path | None,
    kind: Kind | None,
    facts: Path | None,
    settings: dict[str, Any],
) -> None:
    """Write what becomes of a rule file on some instances. Facts from a file stay in their file."""
    from jointie.mln.engine import Engine
    from jointie.mln.files import writing
    from jointie.mln.formats.jsonl import raising, with_facts_from
    from jointie.mln.language.parser import load_program
    from jointie.mln.language.printer import program_text
    from jointie.scores import many_instances

    written = load_program(rules)
    engine = Engine(with_facts_from(facts, written), **settings)
    labelled = list(raising(many_instances(engine.program, instances, kind)))
    with writing(out) as file:  # opened first, so that a bad path wastes no work
        program = revised(engine, labelled)
        new = {name: rows for name, rows in program.facts.items() if name not in written.predicates}
        file.write(program_text(replace(program, facts={**written.facts, **new})))
