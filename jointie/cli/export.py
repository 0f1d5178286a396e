"""`jointie export`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from jointie.cli.options import FactsFile, InstancesFile, MaxSize, ScoreKind, given

Target = Literal["tuffy", "lp", "wcnf"]


def command(
    rules: Annotated[Path, Argument(help="The rule file.")],
    instances: InstancesFile,
    to: Annotated[
        Target,
        Option(help="Tuffy's three files, an integer program, or MaxSAT."),
    ],
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="The folder to write to.")],
    kind: ScoreKind = None,
    facts: FactsFile = None,
    max_size: MaxSize = None,
) -> None:
    """Write rules and instances as files for another program."""
    from jointie.mln.engine import Engine
    from jointie.mln.formats.export import export
    from jointie.mln.formats.jsonl import raising, with_facts_from
    from jointie.mln.language.parser import load_program
    from jointie.mln.notes import Notes
    from jointie.scores import many_instances

    engine = Engine(with_facts_from(facts, load_program(rules)), **given(max_size=max_size))
    network = engine.ground(
        list(raising(many_instances(engine.program, instances, kind))), whole=True
    )
    Notes().warn(note for notes in network.warnings.values() for note in notes)
    for path in export(network, to, out):
        print(f"wrote {path}", file=sys.stderr)
