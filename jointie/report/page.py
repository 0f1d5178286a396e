"""report.html, which needs no other file, and the same tables and plots as files of their own."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

import jinja2

from jointie.report import ranking
from jointie.report.cards import Disagreements
from jointie.report.outline import Section, failures, outline, provenance_tables, rerun
from jointie.report.plots import Plot, colours, plots
from jointie.report.results import Results
from jointie.report.table import Table, as_csv, percent, signed

PAGE = "report.html"
BROWSER = '<div class="browser"'  # in a page that holds cards
BYTE_ORDER_MARK = "\ufeff"  # Excel needs it to read UTF-8


def files(results: Results, disagreements: Sequence[Disagreements]) -> dict[str, str]:
    """The page, the tables and the plots, by their paths in a run's folder."""
    palette = colours(results)
    sections = [(section, plots(section.view, palette)) for section in outline(results)]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jointie.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "signed": signed, "scale": _scale}
    environment.policies["json.dumps_kwargs"] = {"sort_keys": False}  # systems keep their order
    page = environment.get_template(PAGE).render(
        results=results,
        failures=failures(results),
        sections=sections,
        colours=palette,
        disagreements=disagreements,
        ranking_note=ranking.NOTE,
        provenance=provenance_tables(results),
        rerun=rerun(results),
    )
    return {PAGE: page, **_numbers(results), **_exports(sections, disagreements)}


def _scale(entries: Sequence[ranking.Entry]) -> Callable[[float], str]:
    """Where a score lies between the lowest and highest end of their intervals, for CSS."""
    ends = [end for it in entries for end in (it.figure.low, it.figure.high) if end is not None]
    low, high = min(ends, default=0.0), max(ends, default=1.0)
    return lambda value: f"{100 * ((value or 0.0) - low) / (high - low or 1):.1f}%"


def _numbers(results: Results) -> dict[str, str]:
    """For programs, which would take a byte-order mark for a part of the first column's name."""
    made = {}
    for name, records in (("rows", results.rows), ("comparisons", results.comparisons)):
        if rows := [it.model_dump() for it in records]:
            made[f"tables/{name}.csv"] = as_csv([rows[0], *(row.values() for row in rows)])
    return made


def _exports(
    sections: Sequence[tuple[Section, Sequence[Plot]]], disagreements: Sequence[Disagreements]
) -> dict[str, str]:
    made: dict[str, str] = {}
    for section, drawn in sections:
        name = section.view.about.name
        listings = [_listing(it) for it in disagreements if it.experiment == name]
        for table in [*section.all_tables, *listings]:
            stem = _unused(f"tables/{_slug(name, table.title)}", ".csv", made)
            made |= {f"{stem}.csv": BYTE_ORDER_MARK + table.csv(), f"{stem}.tex": table.latex()}
        for plot in drawn:
            stem = _unused(f"plots/{_slug(name, plot.group, plot.title)}", ".svg", made)
            made[f"{stem}.svg"] = plot.svg
    return made


def _slug(*parts: str) -> str:
    return "-".join(re.findall(r"\w+", " ".join(parts).lower()))[:80]


def _unused(stem: str, suffix: str, files: Mapping[str, str]) -> str:
    return _unused(f"{stem}-", suffix, files) if stem + suffix in files else stem


def _listing(found: Disagreements) -> Table:
    """The cards, for those who would rather sort them in a spreadsheet."""
    systems = list(found.documents[0].systems) if found.documents else []
    rows = []
    for card in found.documents:
        answers = ("; ".join(marks.in_words()) for marks in (card.gold, *card.systems.values()))
        rows.append([card.id, card.gold.text, *answers])
    return Table(f"Disagreements {found.scorer}", ["id", "text", "gold", *systems], rows)
