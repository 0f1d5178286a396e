"""jointie score"""

import json
from pathlib import Path
from typing import Annotated

import typer

TaskName = Annotated[str, typer.Argument(metavar="TASK", help="Such as spans or opinion.")]
Gold = Annotated[Path, typer.Argument(help="The gold file.")]
Predicted = Annotated[Path, typer.Argument(help="Predictions, in the gold file's format.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, keyed by metric.")]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="LABEL", help="A label not to count, such as None; repeatable."),
]
Symmetric = Annotated[
    list[str] | None,
    typer.Option(metavar="RELATION", help="For spans: count it in either direction; repeatable."),
]


def command(
    task: TaskName,
    gold: Gold,
    predicted: Predicted,
    as_json: AsJson = False,
    ignore: Ignore = None,
    symmetric: Symmetric = None,
) -> None:
    """Score anyone's predictions."""
    from jointie.comparing import tallies
    from jointie.evaluation.bootstrap import intervals
    from jointie.evaluation.tally import ENDINGS
    from jointie.report.table import INTERVALS, Table, with_interval
    from jointie.report.terminal import show_table

    (tally,) = tallies(task, gold, {"predicted": predicted}, ignore or (), symmetric or ())
    if as_json:
        print(json.dumps(tally.scores(), indent=1))
        return
    cells = {metric: with_interval(*estimate) for metric, estimate in intervals(tally).items()}
    rows = []
    for family in (it for it in tally.families if "[" not in it):
        rows.append([family, *(cells[f"{family}.{ending}"] for ending in ENDINGS)])
        if macro := cells.get(f"{family}.macro_f1"):
            rows.append([f"{family}, macro", "", "", macro])
    for family in sorted(it for it in tally.families if "[" in it):
        rows.append([family, *(cells[f"{family}.{ending}"] for ending in ENDINGS)])
    title = f"{predicted}, {len(tally.groups):,} documents"
    show_table(Table(title, ["metric", *ENDINGS], rows, INTERVALS))
