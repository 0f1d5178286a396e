"""jointie score"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

TaskName = Annotated[str, typer.Argument(metavar="TASK", help="Such as spans or opinion.")]
Gold = Annotated[Path, typer.Argument(help="The gold file.")]
Predicted = Annotated[Path, typer.Argument(help="A file of predictions.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, keyed by metric.")]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="LABEL", help="A label not to count, such as None; repeatable."),
]
Symmetric = Annotated[
    list[str] | None,
    typer.Option(metavar="RELATION", help="For spans: count it in either direction; repeatable."),
]
Overlap = Annotated[
    bool, typer.Option("--overlap", help="For spans: also count those that only overlap the gold.")
]
StrictTags = Annotated[
    bool,
    typer.Option("--strict-tags", help="For spans: tags that break their scheme make no entity."),
]
Empty = Annotated[
    str | None,
    typer.Option(metavar="keep|skip", help="For spans: gold documents that have no labels."),
]
Rules = Annotated[
    Path | None, typer.Option(help="For instances: rules that say which atoms mean the same.")
]


def command(
    task: TaskName,
    gold: Gold,
    predicted: Annotated[
        Path | None, typer.Argument(help="A file of predictions, unless GOLD holds them too.")
    ] = None,
    as_json: AsJson = False,
    ignore: Ignore = None,
    symmetric: Symmetric = None,
    overlap: Overlap = False,
    strict_tags: StrictTags = False,
    empty: Empty = None,
    rules: Rules = None,
) -> None:
    """Score anyone's predictions."""
    from jointie.comparing import tallies
    from jointie.evaluation.bootstrap import intervals
    from jointie.evaluation.tally import ENDINGS
    from jointie.report.table import INTERVALS, Table, with_interval
    from jointie.report.terminal import show_table

    options: dict[str, Any] = {"ignore": ignore, "symmetric": symmetric, "overlap": overlap}
    options |= {"strict_tags": strict_tags, "empty": empty, "rules": rules}
    (tally,) = tallies(task, gold, {"predicted": predicted} if predicted else {}, options)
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
    title = f"{predicted or gold}, {len(tally.groups):,} documents"
    show_table(Table(title, ["metric", *ENDINGS], rows, INTERVALS))
