"""jointie merge"""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from jointie.mln.errors import InputError
from jointie.mln.files import check_output, writing


def command(
    predictions: Annotated[
        list[Path], typer.Argument(help="One file or several, of extractions from the same texts.")
    ],
    schema: Annotated[
        Path | None, typer.Option(help="TOML with the types, and which each relation joins.")
    ] = None,
    rules: Annotated[
        Path | None, typer.Option(help="A rule file in its place. [default: from the data]")
    ] = None,
    gold: Annotated[
        Path | None, typer.Option(help="Annotations, to give the rules and to tune --votes.")
    ] = None,
    votes: Annotated[
        float | None, typer.Option(help="That an extraction needs. [default: over a third]")
    ] = None,
    greedy: Annotated[
        bool, typer.Option("--greedy", help="Take the surest first, without a solver.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="[default: standard output]")] = None,
    format: Annotated[
        str | None, typer.Option(help="The format to write. [default: the first file's]")
    ] = None,
    changes: Annotated[
        Path | None, typer.Option(help="Write each thing that was dropped or corrected, and why.")
    ] = None,
) -> None:
    """Make extractions keep a schema, and merge several by votes."""
    from jointie.merging import merge
    from jointie.tasks.spans import TASK

    TASK.check_format(format)
    if changes and out and changes.resolve() == out.resolve():
        raise InputError("--changes and --out name the same file")
    merged = merge(predictions, schema=schema, rules=rules, gold=gold, votes=votes, greedy=greedy)
    if changes:
        if out:  # so that a refusal leaves neither file
            check_output(out)
        with writing(changes) as file:
            file.writelines(json.dumps(it, ensure_ascii=False) + "\n" for it in merged.records())
    TASK.save(merged.documents, out, format, like=predictions[0])
    print(merged, file=sys.stderr)
