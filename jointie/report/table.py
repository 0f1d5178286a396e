"""A table of text, and its forms: terminal, Markdown, LaTeX and CSV. Cells stay text in each."""

from __future__ import annotations

import csv
import io
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import rich.box
import rich.console
import rich.table
from rich.text import Text

from jointie.evaluation.bootstrap import RESAMPLES

INTERVALS = "Scores are percentages, with 95% intervals."
TESTS = (
    f"Differences in points, with 95% intervals and two-sided p from {RESAMPLES:,} paired bootstrap"
    " resamples. No correction is made for the number of tests."
)
LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "−": "$-$", "–": "--", "→": r"$\to$"}
)
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    brief: bool = False  # the terminal shows it too

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        body = "\n".join(f"| {' | '.join(map(as_markdown, line))} |" for line in lines)
        parts = [f"### {as_markdown(self.title)}", body, as_markdown(self.note)]
        return "\n\n".join(filter(None, parts))

    def latex(self) -> str:
        """For the package ``booktabs``."""
        header, *rows = (
            " & ".join(map(_as_latex, line)) + r" \\" for line in (self.header, *self.rows)
        )
        lines = [
            r"\begin{table}", r"\centering\small",
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
            r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}",
            rf"\caption{{{_as_latex(f'{self.title}. {self.note}'.strip())}}}", r"\end{table}",
        ]  # fmt: skip
        return "\n".join(lines) + "\n"

    def csv(self) -> str:
        return as_csv([self.header, *self.rows])

    def show(self, heading: str = "") -> None:
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, name in enumerate(self.header):
            # A metric's name folds at its dots when the terminal is narrow.
            title = Text(one_line(name).replace(".", " ") if index else one_line(name))
            table.add_column(title, justify="right" if index else "left", overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(one_line(cell)) for cell in row))
        out = console()
        out.print(Text(one_line(f"{heading}: {self.title}" if heading else self.title), "bold"))
        out.print(table)
        out.print(Text(f"{one_line(self.note)}\n" if self.note else "", "dim"))


def console() -> rich.console.Console:
    return rich.console.Console(highlight=False, width=None if sys.stdout.isatty() else 240)


def one_line(text: str) -> str:
    return CONTROL.sub(" ", text)


def as_markdown(text: str) -> str:
    """Underscores inside a word mean nothing to Markdown, and stay as they are."""
    return re.sub(r"[\\`*\[\]<|&~$]|(?<![^\W_])_|_(?![^\W_])|^[#>]", r"\\\g<0>", one_line(text))


def _as_latex(text: str) -> str:
    return one_line(text).translate(LATEX)


def as_csv(rows: Iterable[Iterable[Any]]) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(
        [
            f"'{it}" if isinstance(it, str) and re.match(r"\s*[=+@-]|[\t\r]", it) else it
            for it in row
        ]
        for row in rows
    )
    return buffer.getvalue()


def percent(value: float) -> str:
    return f"{100 * value:.1f}".replace("-", "−")


def with_interval(value: float, low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return percent(value)
    return f"{percent(value)} ({percent(low)}–{percent(high)})"


def tested(difference: float, low: float, high: float, p: float) -> str:
    sign = "+" if difference > 0 else ""
    chance = "p<0.001" if p < 0.001 else f"p={p:.3f}"
    return f"{sign}{percent(difference)} ({percent(low)}, {percent(high)}) {chance}"
