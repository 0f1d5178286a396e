"""jointie train"""

from pathlib import Path
from typing import Annotated

import typer

from jointie.cli.run import one_thread
from jointie.cli.score import TaskName
from jointie.runner.stopping import stopping_cleanly


@stopping_cleanly()
def command(
    task: TaskName,
    corpus: Annotated[
        list[str],
        typer.Argument(
            help="A path, a name in the data folder, or 'sample'. For spans there may be several,"
            " and each annotates the types that occur in it."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The folder to write.")],
    rules: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your rules, which join the model's own.")
    ] = None,
    incomplete: Annotated[
        bool, typer.Option("--incomplete", help="For spans: some mentions were never marked.")
    ] = False,
    scorer: Annotated[
        str | None, typer.Option(help="What proposes candidates. [default: the task's first]")
    ] = None,
    system: Annotated[
        str | None, typer.Option(help="What chooses among them. [default: the task's choice]")
    ] = None,
    fold: Annotated[int, typer.Option(help="Of a corpus that has several.")] = 1,
    seed: Annotated[int, typer.Option(help="For what is random in training.")] = 0,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A scorer setting, or split.NAME=VALUE."),
    ] = None,
) -> None:
    """Train a scorer, tune a system on it, and save both as a model."""
    one_thread()
    from jointie.report.table import Table, percent
    from jointie.report.terminal import show_table
    from jointie.runner.training import train

    settings = [*(overrides or ()), *(["split.incomplete=true"] if incomplete else [])]
    check = train(task, corpus, out, scorer, system, fold, seed, settings, rules)
    rows = [[name, *map(percent, values)] for name, values in check.scores.items()]
    if rows:
        show_table(
            Table(f"Saved {out}. {check.method}", ["metric", "precision", "recall", "F1"], rows)
        )
    else:
        print(f"Saved {out}. {check.method}")
