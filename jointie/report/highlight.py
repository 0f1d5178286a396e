"""Predictions as marked text in a terminal."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TextIO

from rich.console import Console
from rich.text import Text

from jointie.report.table import CONTROL
from jointie.task import Markup

STYLES = ("bold cyan", "bold yellow", "bold green", "bold magenta", "bold blue", "bold red")


def show(markups: Iterable[Markup], file: TextIO) -> None:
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
