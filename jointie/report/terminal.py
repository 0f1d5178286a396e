"""Tables and marked text in a terminal."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any, TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from jointie.report.outline import outline
from jointie.report.table import CONTROL, Table, one_line
from jointie.task import Markup

STYLES = ("bold cyan", "bold yellow", "bold green", "bold magenta", "bold blue", "bold red")
GAP = 2  # between columns

Column = Sequence[Sequence[str]]  # the lines of each cell, the header's first


def _say(text: str, style: str = "") -> None:
    Console(soft_wrap=not sys.stdout.isatty()).print(Text(text, style))


def show_results(results: Mapping[str, Any]) -> None:
    for section in outline(results):
        _say(f"{one_line(section.summary)}\n")
        for table in section.tables:
            if table.brief:
                show_table(table, f"{section.title}: ")
        for warning in section.warnings:
            _say(f"Warning: {one_line(warning)}\n", "yellow")


def show_table(table: Table, heading: str = "") -> None:
    """A figure is never cut. Where a table is too wide, intervals go under their figures, and then
    the columns continue below."""
    width = Console().width if sys.stdout.isatty() else sys.maxsize
    cells = [list(map(one_line, it)) for it in zip(table.header, *table.rows, strict=True)]
    columns: list[Column] = [[[cell] for cell in column] for column in cells]
    if _width(columns) > width:
        columns[1:] = [
            [re.split(r"[. ](?=\D)", header), *(re.split(r" (?=\(|p[=<])", it) for it in rest)]
            for header, *rest in cells[1:]
        ]
    names = list(range(max(1, table.alignment.find("r"))))  # these columns start every block
    blocks = [names.copy()]
    for index in range(len(names), len(columns)):
        if blocks[-1] != names and _width([columns[at] for at in (*blocks[-1], index)]) > width:
            blocks.append(names.copy())
        blocks[-1].append(index)
    _say(one_line(heading + table.title), "bold")
    for block in blocks:
        _print([columns[at] for at in block], [table.alignment[at] for at in block])
    if table.note:
        _say(f"{one_line(table.note)}\n", "dim")


def _width(columns: Sequence[Column]) -> int:
    widths = (max(cell_len(line) for cell in column for line in cell) for column in columns)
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
            lines.append(Text.assemble("  ", (it.label, style), f": {word}", (confidence, "dim")))
        lines += [Text(f"  {label}: {words[a]} → {words[b]}") for label, a, b in markup.links]
        console.print(Text("\n").join([text, *lines, Text()]))
