"""A table of text, and its forms: Markdown, LaTeX and CSV. Cells stay text in each."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass
from typing import Any

from jointie.evaluation.bootstrap import RESAMPLES

ABSENT = "–"
INTERVALS = "Scores are percentages, with 95% intervals."
TESTS = (
    f"Differences in points, with 95% intervals and two-sided p from {RESAMPLES:,} paired bootstrap"
    " resamples. Unless it says Holm, p is not corrected for the number of tests."
)
LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "−": "$-$", "–": "--", "→": r"$\to$"}
    | {"▲": r"$\uparrow$", "▼": r"$\downarrow$"}
)
# An underscore inside a word means nothing to Markdown, nor does the sign in p<0.05.
MARKDOWN = re.compile(r"[\\`*\[\]|&~$]|<(?!\d)|(?<![^\W_])_|_(?![^\W_])|^[#>]")
REFERENCES = {"<": "&lt;", "&": "&amp;", "~": "&#126;", "$": "&#36;"}
FIGURE = re.compile(r"[+−]?\d")
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    folded: bool = False  # the page shows it on request
    bold: Set[tuple[int, int]] = frozenset()  # the row and column of each figure in bold

    @property
    def alignment(self) -> str:
        """For each column ``r`` if it holds figures, else ``l``."""
        columns = list(zip(self.header, *self.rows, strict=True))[1:]
        cells = ([cell for cell in column[1:] if cell != ABSENT] for column in columns)
        return "l" + "".join("l" if it and not any(map(FIGURE.match, it)) else "r" for it in cells)

    def _lines(self, escape: Callable[[str], str], markup: str) -> list[list[str]]:
        """The header and the rows. A bold figure goes in place of the % in ``markup``."""
        lines = [list(map(escape, line)) for line in (self.header, *self.rows)]
        for row, column in self.bold:
            figure, space, rest = lines[row + 1][column].partition(" ")
            lines[row + 1][column] = markup.replace("%", figure) + space + rest
        return lines

    def markdown(self) -> str:
        rule = ["---" if side == "l" else "--:" for side in self.alignment]
        header, *rows = self._lines(as_markdown, "**%**")
        body = "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *rows))
        parts = [f"### {as_markdown(self.title)}", body, as_markdown(self.note)]
        return "\n\n".join(filter(None, parts))

    def latex(self) -> str:
        """For the package ``booktabs``."""
        header, *rows = (
            " & ".join(line) + r" \\" for line in self._lines(_as_latex, r"\textbf{%}")
        )
        lines = [
            r"\begin{table}", r"\centering\small",
            rf"\begin{{tabular}}{{{self.alignment}}}",
            r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}",
            rf"\caption{{{_as_latex(f'{self.title}. {self.note}'.strip())}}}", r"\end{table}",
        ]  # fmt: skip
        return "\n".join(lines) + "\n"

    def csv(self) -> str:
        return as_csv([self.header, *self.rows])


class FileStems:
    """Names for the files of tables or plots, made from their titles, and each different."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, *titles: str) -> str:
        stem = "-".join(re.findall(r"\w+", " ".join(titles).lower()))[:80]
        while stem in self._taken:
            stem += "-"
        self._taken.add(stem)
        return stem


def one_line(text: str) -> str:
    return CONTROL.sub(" ", text)


def as_markdown(text: str) -> str:
    """Dialects differ in what a backslash escapes, and all of them read character references."""
    return MARKDOWN.sub(lambda found: REFERENCES.get(found[0], f"\\{found[0]}"), one_line(text))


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
    return f"{100 * value:z.1f}".replace("-", "−")


def with_interval(value: float, low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return percent(value)
    return f"{percent(value)} ({percent(low)}–{percent(high)})"


def seconds(value: float) -> str:
    return f"{value:,.3f}" if value < 1 else f"{value:,.1f}"


def signed(difference: float) -> str:
    return ("+" if difference >= 0.0005 else "") + percent(difference)


def change(difference: float, low: float, high: float) -> str:
    return f"{signed(difference)} ({percent(low)}, {percent(high)})"


def chance(p: float) -> str:
    return "p<0.001" if p < 0.001 else f"p={p:.3f}"


def tested(difference: float, low: float, high: float, p: float) -> str:
    return f"{change(difference, low, high)} {chance(p)}"
