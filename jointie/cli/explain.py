"""`jointie explain`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from jointie.cli.options import (
    FactsFile,
    InstancesFile,
    LeastViolating,
    MaxSize,
    MetricName,
    ScoreKind,
    SolverName,
    TimeLimit,
    given,
)
from jointie.cli.score import Ignore


def command(
    rules: Annotated[Path, Argument(help="The rule file.")],
    instances: InstancesFile,
    name: Annotated[
        str | None,
        Option("--id", metavar="ID", help="The instance. Without it, count breaches in them all."),
    ] = None,
    atom: Annotated[
        str | None, Option(help="Say why this atom, such as 'Span(a, O)', is true or false.")
    ] = None,
    solver: SolverName = "auto",
    time_limit: TimeLimit = None,
    kind: ScoreKind = None,
    facts: FactsFile = None,
    max_size: MaxSize = None,
    least_violating: LeastViolating = False,
    metric: MetricName = "f1",
    ignore: Ignore = None,
) -> None:
    """Explain an answer, or show how often each rule is broken and what it is worth."""
    from jointie.mln.engine import Engine
    from jointie.mln.errors import InputError, Place, unknown
    from jointie.mln.formats.jsonl import raising, with_facts_from
    from jointie.mln.language.parser import load_program
    from jointie.scores import many_instances
    from jointie.worth import audit

    limits = given(time_limit=time_limit, max_size=max_size)
    engine = Engine(
        with_facts_from(facts, load_program(rules)),
        solver,
        least_violating=least_violating,
        **limits,
    )
    stream = raising(many_instances(engine.program, instances, kind))
    if name is None:
        if atom is not None:
            raise InputError("--atom needs --id, to say which instance it is in")
        print(audit(engine, list(stream), metric, ignore or ()))
        return
    others, matches = set(), []
    for instance in stream:
        others.add(str(instance.id))
        if str(instance.id) == name:
            matches.append(instance)
    if not matches:
        raise unknown("id", name, others, Place(str(instances)))
    if len(matches) > 1:
        raise InputError(f"the id '{name}' is also that of {matches[0].place}", matches[1].place)
    explanation = engine.explain(engine.ground(matches), atom)
    print(explanation)
    if explanation.answer.status == "infeasible":
        raise Exit(3)
