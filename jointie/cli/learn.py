"""`jointie learn`."""

from __future__ import annotations

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from jointie.cli.options import (
    FactsFile,
    InstancesFile,
    MaxSize,
    RulesOut,
    ScoreKind,
    TimeLimit,
    given,
)

Method = Literal["likelihood", "margin"]
Towards = Literal["zero", "start"]


def command(
    rules: Annotated[Path, Argument(help="The rule file.")],
    instances: InstancesFile,
    out: RulesOut = None,
    method: Annotated[Method, Option(help="What to optimise.")] = "likelihood",
    deviation: Annotated[float, Option(help="Of the Gaussian prior; smaller pulls harder.")] = 2.0,
    towards: Annotated[Towards, Option(help="Where the prior pulls a weight.")] = "zero",
    scales: Annotated[bool, Option(help="Learn a #scale for each scored predicate.")] = True,
    soften: Annotated[bool, Option("--soften", help="Learn weights for hard rules too.")] = False,
    iterations: Annotated[int, Option(min=1, help="The most steps to take.")] = 200,
    seed: Annotated[int, Option(min=0, help="For components that are sampled.")] = 0,
    solver: Annotated[str, Option(help="What decodes for the method 'margin'.")] = "auto",
    kind: ScoreKind = None,
    facts: FactsFile = None,
    max_size: MaxSize = None,
    time_limit: TimeLimit = None,
) -> None:
    """Learn rule weights and score scales from instances with gold."""
    from jointie.mln import learning
    from jointie.mln.engine import Engine
    from jointie.mln.files import writing
    from jointie.mln.formats.jsonl import raising, with_facts_from
    from jointie.mln.language.parser import load_program
    from jointie.mln.language.printer import program_text
    from jointie.scores import many_instances

    written, say = load_program(rules), partial(print, file=sys.stderr)
    program = with_facts_from(facts, written)
    limits = given(time_limit=time_limit, max_size=max_size)
    engine = Engine(learning.soften(program) if soften else program, solver, seed=seed, **limits)
    with writing(out) as file:  # opened first, so that a bad path wastes no training
        learned = engine.learn(
            raising(many_instances(engine.program, instances, kind)),
            method=method,
            deviation=deviation,
            towards=towards,
            scales=scales,
            iterations=iterations,
            progress=say,
        )
        file.write(program_text(replace(learned.program, facts=written.facts)))
    say(learned.summary())
