"""report.html, which needs no other file, and the same tables and plots as files of their own."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import jinja2

from jointie.report import ranking
from jointie.report.cards import Disagreements
from jointie.report.outline import Section, failures, outline, provenance_tables, rerun
from jointie.report.plots import colours, plots
from jointie.report.results import Results
from jointie.report.table import FileStems, Table, as_csv, percent, signed

PAGE = "report.html"
BROWSER = '<div class="browser"'  # in a page that holds cards
BYTE_ORDER_MARK = "\ufeff"  # Excel needs it to read UTF-8


def files(results: Results, disagreements: Sequence[Disagreements]) -> dict[str, str]:
    """The page, the tables and the plots, by their paths in a run's folder."""
    sections, drawn = outline(results), plots(results)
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
        drawn=drawn,
        colours=colours(results),
        disagreements=disagreements,
        ranking_note=ranking.NOTE,
        provenance=provenance_tables(results),
        rerun=rerun(results),
    )
    images = {plot.file: plot.svg for own in drawn.values() for plot in own}
    return {PAGE: page, **_numbers(results), **_tables(sections, disagreements), **images}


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


def _tables(sections: Sequence[Section], disagreements: Sequence[Disagreements]) -> dict[str, str]:
    made, stems = {}, FileStems()
    for section in sections:
        name = section.view.about.name
        listings = [_listing(it) for it in disagreements if it.experiment == name]
        for table in [*section.all_tables, *listings]:
            stem = f"tables/{stems.new(name, table.title)}"
            made[f"{stem}.csv"] = BYTE_ORDER_MARK + table.csv()
            made[f"{stem}.tex"] = table.latex()
    return made


def _listing(found: Disagreements) -> Table:
    """The cards, for those who would rather sort them in a spreadsheet."""
    systems = list(found.documents[0].systems) if found.documents else []
    rows = []
    for card in found.documents:
        answers = ("; ".join(marks.in_words()) for marks in (card.gold, *card.systems.values()))
        rows.append([card.id, card.gold.text, *answers])
    return Table(f"Disagreements {found.scorer}", ["id", "text", "gold", *systems], rows)
