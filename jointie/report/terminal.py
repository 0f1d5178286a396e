"""Tables and marked text in a terminal."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from jointie.evaluation.tally import TOTALS
from jointie.report.findings import sweeps
from jointie.report.outline import Section, cell, outline
from jointie.report.ranking import NOTE, as_table
from jointie.report.results import Results
from jointie.report.table import CONTROL, Table, one_line
from jointie.task import Markup

STYLES = ("bold cyan", "bold yellow", "bold green", "bold magenta", "bold blue", "bold red")
COLOURS = {"win": "green", "loss": "red", "tie": "default", "unclear": "default"}
WIDTH = 100  # of results
SYSTEMS, FURTHER, WARNINGS = 12, 4, 3  # the most that are shown for an experiment
GAP = 2  # between columns

Column = Sequence[Sequence[str]]  # the lines of each cell, the header's first


def _say(text: str, style: str = "", width: int | None = None) -> None:
    """Wrapped at the width, or else only by a terminal."""
    console = Console(width=width, soft_wrap=width is None and not sys.stdout.isatty())
    console.print(Text(one_line(text), style))


def show_results(results: Results) -> None:
    """The findings and the primary metric, in about a screen for each experiment."""
    width = min(WIDTH, Console().width) if sys.stdout.isatty() else WIDTH
    for section in outline(results):
        _say(section.view.about.title, "bold underline", width)
        print()
        for finding in section.findings:
            _say(finding.headline, f"bold {COLOURS[finding.verdict]}", width)
            if finding.details:
                _say(" ".join(finding.details), "", width)
            print()
        if section.ranking:
            show_table(_brief(section, width), width)
        further = [it.headline for it in section.further_findings[:FURTHER]]
        for line in filter(None, (*further, *sweeps(section.view), section.solvers)):
            _say(line, "", width)
        for warning in section.warnings[:WARNINGS]:
            _say(f"Warning: {warning}", "yellow", width)
        if more := len(section.warnings[WARNINGS:]):
            _say(f"The report has {more} more.", "yellow", width)
        print()


def _brief(section: Section, width: int) -> Table:
    """The ranking, with violations and seconds in place of descriptions, if they fit."""
    view, entries = section.view, section.ranking[:SYSTEMS]
    table = as_table(view, entries)
    columns = [[*column] for column in zip(table.header, *table.rows, strict=True)][:-1]
    for name in TOTALS:
        column = [name, *(cell(view.find(it.label, name)) for it in entries)]
        if _width([[[text] for text in it] for it in (*columns, column)]) <= width:
            columns.append(column)
    header, *rows = zip(*columns, strict=True)
    more = len(section.ranking[SYSTEMS:])
    note = f"The report has {more} more rows. {NOTE}" if more else NOTE
    return Table("", header, rows, note)


def show_table(table: Table, width: int | None = None) -> None:
    """A figure is never cut. Where a table is too wide, intervals go under their figures, and then
    the columns continue below."""
    room = width or (Console().width if sys.stdout.isatty() else sys.maxsize)
    cells = [list(map(one_line, it)) for it in zip(table.header, *table.rows, strict=True)]
    columns: list[Column] = [[[text] for text in column] for column in cells]
    if _width(columns) > room:
        columns[1:] = [
            [re.split(r"[. ](?=\D)", header), *(re.split(r" (?=\(|p[=<])", it) for it in rest)]
            for header, *rest in cells[1:]
        ]
    names = list(range(max(1, table.alignment.find("r"))))  # these columns start every block
    blocks = [names.copy()]
    for index in range(len(names), len(columns)):
        if blocks[-1] != names and _width([columns[at] for at in (*blocks[-1], index)]) > room:
            blocks.append(names.copy())
        blocks[-1].append(index)
    if table.title:
        _say(table.title, "bold", width)
    for block in blocks:
        _print([columns[at] for at in block], [table.alignment[at] for at in block])
    if table.note:
        _say(table.note, "dim", width)
        print()


def _width(columns: Sequence[Column]) -> int:
    widths = (max(cell_len(line) for lines in column for line in lines) for column in columns)
    return sum(widths) + GAP * (len(columns) - 1)


def _print(columns: Sequence[Column], sides: Sequence[str]) -> None:
    widths = [_width([column]) for column in columns]
    for number, row in enumerate(zip(*columns, strict=True)):
        for line in zip_longest(*row, fillvalue=""):
            padded = []
            for text, width, side in zip(line, widths, sides, strict=True):
                space = " " * (width - cell_len(text))
                padded.append(text + space if side == "l" else space + text)
            print((" " * GAP).join(padded).rstrip())
        if number == 0:
            print("-" * _width(columns))
    print()


def show_markups(markups: Iterable[Markup], file: TextIO) -> None:
    """Each text in colour, then its spans and links in words, which survive without colour."""
    console = Console(file=file, highlight=False, soft_wrap=True)
    styles: dict[str, str] = {}
    for markup in markups:
        plain = CONTROL.sub(lambda found: " " * len(found[0]), markup.text)
        words = [plain[it.start : it.end] for it in markup.highlights]
        text, lines = Text(plain), []
        for it, word in zip(markup.highlights, words, strict=True):
            style = styles.setdefault(it.label, STYLES[len(styles) % len(STYLES)])
            text.stylize(style, it.start, it.end)
            confidence = "" if it.confidence is None else f" ({it.confidence:.2f})"
            said = f": {word} [{one_line(it.note)}]" if it.note else f": {word}"
            lines.append(Text.assemble("  ", (it.label, style), said, (confidence, "dim")))
        lines += [Text(f"  {label}: {words[a]} → {words[b]}") for label, a, b in markup.links]
        console.print(Text("\n").join([text, *lines, Text()]))
