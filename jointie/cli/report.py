"""jointie report"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from jointie.mln.errors import InputError
from jointie.mln.folders import check_replaceable, write_folder


def command(
    run: Annotated[Path, typer.Argument(help="A run's folder, or its results.json.")],
    out: Annotated[
        Path | None, typer.Option(help="The folder to write to. [default: the run's]")
    ] = None,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Write only report.md, and the plots that it shows.")
    ] = False,
) -> None:
    """Draw the report of a saved run again, without running anything."""
    from jointie.report import markdown as text
    from jointie.report import page, saved, terminal

    results, disagreements = saved.read_run(run)
    files = text.files(results)
    if not markdown:
        files |= page.files(results, disagreements)
    if out is None:
        out = run if run.is_dir() else run.parent
        if _would_lose_something(out, files):
            out /= "redrawn"
    write_folder(files, out, keep_earlier=True)
    terminal.show_results(results)
    whole = out / (text.MARKDOWN if markdown else page.PAGE)
    print(f"The whole report is {whole}", file=sys.stderr)


def _would_lose_something(folder: Path, files: dict[str, str]) -> bool:
    """That is a user's changes, or cards of which the old page has the only copy."""
    from jointie.report.page import BROWSER, PAGE

    try:
        check_replaceable(folder, files)
    except InputError:
        return True
    if PAGE not in files or BROWSER in files[PAGE] or not (folder / PAGE).exists():
        return False
    return BROWSER.encode() in (folder / PAGE).read_bytes()
