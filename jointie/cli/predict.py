"""jointie predict"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jointie.cli.options import LeastViolating, MaxSize, SolverName, TimeLimit, given
from jointie.mln.errors import InputError
from jointie.mln.files import read_text, writing

if TYPE_CHECKING:
    from jointie.predictions import Prediction

Format = Annotated[
    str | None, typer.Option(help="With --corpus, the format to write. [default: the input's]")
]


def command(
    model: Annotated[Path, typer.Argument(help="A folder that 'jointie train' wrote.")],
    text: Annotated[str, typer.Argument(help="A file, the text itself, or - for stdin.")] = "-",
    out: Annotated[
        Path | None, typer.Option(help="The file to write. [default: standard output]")
    ] = None,
    is_file: Annotated[
        bool | None,
        typer.Option("--file/--text", help="What TEXT is. [default: a file if it looks like one]"),
    ] = None,
    lines: Annotated[bool, typer.Option("--lines", help="Each line is a text of its own.")] = False,
    highlight: Annotated[
        bool, typer.Option("--highlight", help="Show marked text instead of JSON Lines.")
    ] = False,
    corpus: Annotated[
        bool, typer.Option("--corpus", help="TEXT is a corpus file; write one for 'jointie score'.")
    ] = False,
    format: Format = None,
    solver: SolverName = "auto",
    marginals: Annotated[bool, typer.Option(help="Give confidences under the rules.")] = True,
    time_limit: TimeLimit = None,
    max_size: MaxSize = None,
    least_violating: LeastViolating = False,
) -> None:
    """Extract from new text."""
    from jointie.model import Model, Part
    from jointie.report.terminal import show_markups

    if corpus and (highlight or lines or is_file is False):
        raise InputError("--corpus goes with none of --highlight, --lines and --text")
    if format and not corpus:
        raise InputError("--format goes with --corpus")
    loaded = Model.load(model)
    task = loaded.task
    task.check_format(format)
    if corpus:
        parts = list(map(Part, task.read(Path(text))))
    else:
        content = read_text(text) if _names_a_file(text, is_file) else text
        pieces = re.finditer(r".+" if lines else r"(?s).+", content)
        parts = [Part(one, it.start() + at) for it in pieces for at, one in task.segment(it[0])]
    limits = given(time_limit=time_limit, max_size=max_size, least_violating=least_violating)
    statuses: set[str | None] = set()
    found = loaded.decode(parts, marginals and not corpus, solver=solver, **limits)
    predictions = _noting(statuses, found)
    if corpus:
        task.save([it.document for it in predictions], out, format, like=Path(text))
    else:
        with writing(out) as file:
            if highlight:
                show_markups((prediction.markup for prediction in predictions), file)
            else:
                for prediction in predictions:
                    print(json.dumps(prediction.json(), ensure_ascii=False), file=file)
    raise typer.Exit(3 if "infeasible" in statuses else 0)


def _noting(statuses: set[str | None], found: Iterable["Prediction"]) -> Iterator["Prediction"]:
    for prediction in found:
        statuses.add(prediction.status)
        yield prediction


def _names_a_file(text: str, said: bool | None) -> bool:
    """Unless the user has said, a mistyped file name is an error, not a very short text."""
    if said is not None:
        return said
    like_one = re.fullmatch(r"-|[!-~]*\.[A-Za-z]{2,5}|[^\n]*\w\.(txt|md|gz)", text)
    return bool(like_one) or os.path.exists(text)  # noqa: PTH110 (a Path raises if it is too long)
