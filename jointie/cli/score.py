"""jointie score"""

import json
from pathlib import Path
from typing import Annotated

import typer

TaskName = Annotated[str, typer.Argument(metavar="TASK", help="Such as opinion or emotion-cause.")]
Gold = Annotated[Path, typer.Argument(help="The gold file.")]
Predicted = Annotated[Path, typer.Argument(help="Predictions, in the gold file's format.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, keyed by metric.")]


def command(task: TaskName, gold: Gold, predicted: Predicted, as_json: AsJson = False) -> None:
    """Score anyone's predictions."""
    from jointie.evaluation.bootstrap import intervals
    from jointie.evaluation.files import tally_files
    from jointie.report.table import INTERVALS, Table, with_interval
    from jointie.report.terminal import show_table
    from jointie.tasks import get_task

    (tally,) = tally_files(get_task(task), gold, predicted)
    if as_json:
        print(json.dumps(tally.scores(), indent=1))
        return
    cells = [with_interval(*estimate) for estimate in intervals(tally).values()]
    rows = [[family, *cells[3 * at : 3 * at + 3]] for at, family in enumerate(tally.families)]
    title = f"{predicted}, {len(tally.groups):,} documents"
    show_table(Table(title, ["metric", "precision", "recall", "f1"], rows, INTERVALS))
