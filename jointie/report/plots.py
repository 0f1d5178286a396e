"""The report's plots, as SVG."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from jointie.report.table import one_line
from jointie.report.view import ExperimentView, Row

STYLE = {
    "svg.fonttype": "none",  # the viewer's fonts draw the text, in any script
    "svg.hashsalt": "jointie",
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "axes.prop_cycle": cycler(
        color=["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
    ),
}
MARKERS = "osD^vP*X"
PANELS = 6


class Plot(NamedTuple):
    title: str
    svg: str


def plots(view: ExperimentView) -> list[Plot]:
    drawn = []
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # matplotlib's font only measures the text
        for title, figure in _figures(view):
            buffer = io.StringIO()
            figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
            drawn.append(Plot(title, buffer.getvalue()))
    return drawn


def _figures(view: ExperimentView) -> Iterator[tuple[str, Figure]]:
    about = view.about
    scored = [it for it in about["metrics"] if it.endswith(".f1")][:PANELS] or about["objective"]
    tests = [
        row
        for row in view.all("comparisons")
        if row["subset"] is None and row["metric"] in scored and view.label(row) in view.unswept
    ]
    if tests:
        yield "F1 differences in points, with 95% intervals", _differences(view, tests)
    if any(view.find(label, "seconds") for label in view.unswept):
        yield "Quality against time", _against_time(view)
    for sweep in about["sweeps"]:
        yield f"Sweep {sweep['name']}", _sweep(view, sweep, scored)
    for title, wanted in about["tables"].items():
        if wanted["plot"]:
            yield title, _bars(view, wanted)


def _panels(titles: Sequence[str], height: float, shared: bool) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(3.5 + 1.7 * len(titles), height), layout="constrained")
    panels = list(figure.subplots(1, len(titles), sharey=shared, squeeze=False)[0])
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(one_line(title))
    return figure, panels


def _name_rows(panel: Axes, names: Sequence[str]) -> None:
    panel.set_yticks(range(len(names)), map(one_line, names))
    panel.set_ylim(len(names) - 0.5, -0.5)


def _differences(view: ExperimentView, tests: Sequence[Row]) -> Figure:
    names = [f"{view.label(row)} − {view.label(row, 'baseline')}" for row in tests]
    pairs = list(dict.fromkeys(names))
    metrics = list(dict.fromkeys(row["metric"] for row in tests))
    figure, panels = _panels(metrics, 0.9 + 0.26 * len(pairs), shared=True)
    for panel in panels:
        panel.axvline(0, color="#999999", linewidth=0.8)
    for name, row in zip(names, tests, strict=True):
        panel, height = panels[metrics.index(row["metric"])], pairs.index(name)
        colour = "#777777" if row["p"] >= 0.05 else "C0" if row["difference"] > 0 else "C1"
        panel.plot([100 * row["low"], 100 * row["high"]], [height, height], color=colour)
        panel.plot(100 * row["difference"], height, "o", color=colour, markersize=4)
    _name_rows(panels[0], pairs)
    return figure


def _against_time(view: ExperimentView) -> Figure:
    figure, (panel,) = _panels([""], 3.4, shared=False)
    figure.set_figwidth(7.5)
    whole = [row for row in view.all("solvers") if row.get("solved", -1) == row.get("documents")]
    solvers = list(dict.fromkeys(row["solver"] for row in whole))
    for index, label in enumerate(view.unswept):
        own = [row["solver"] for row in whole if view.label(row) == label]
        for solver in own or [None]:
            score, time = view.quality(label, solver), view.find(label, "seconds", solver=solver)
            if score is not None and time:
                marker = MARKERS[solvers.index(solver) % len(MARKERS)] if solver else "x"
                seconds = max(time["value"], 1e-3)
                panel.plot(seconds, 100 * score, marker, color=f"C{index}", alpha=0.8)
        panel.plot([], [], color=f"C{index}", linewidth=4, label=one_line(label))
    for index, solver in enumerate(solvers):
        panel.plot([], [], MARKERS[index % len(MARKERS)], color="#777777", label=solver)
    panel.set(xscale="log", xlabel="seconds to decode the test documents")
    panel.set_ylabel(one_line(view.quality_name))
    panel.xaxis.set_major_formatter("{x:g}")
    panel.xaxis.set_minor_formatter("")
    figure.legend(loc="outside right upper", ncols=1 + (len(view.unswept) + len(solvers)) // 16)
    return figure


def _sweep(view: ExperimentView, sweep: Row, metrics: Sequence[str]) -> Figure:
    variants = sweep["variants"]
    systems = [it["system"] for it in view.systems.values() if it["variant"] in variants]
    figure, panels = _panels(metrics, 2.8, shared=False)
    for panel, metric in zip(panels, metrics, strict=True):
        for system in dict.fromkeys(systems):
            found = [view.find(f"{variant}/{system}", metric) for variant in variants]
            value, low, high = (
                [100 * row[key] if row else float("nan") for row in found]
                for key in ("value", "low", "high")
            )
            panel.plot(value, "o-", markersize=4, label=one_line(system))
            panel.fill_between(range(len(found)), low, high, alpha=0.12)
        panel.set_xticks(range(len(variants)), [one_line(str(it)) for it in variants.values()])
        panel.set_xlabel(one_line(next(iter(variants)).split("=")[0]))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
    return figure


def _bars(view: ExperimentView, wanted: Row) -> Figure:
    labels = wanted["rows"] or view.unswept
    figure, panels = _panels(wanted["metrics"], 0.9 + 0.3 * len(labels), shared=True)
    for panel, metric in zip(panels, wanted["metrics"], strict=True):
        for height, label in enumerate(labels):
            if row := view.find(label, metric, wanted["subset"]):
                total = row["low"] is None
                panel.barh(height, row["value"] * (1 if total else 100), 0.6, color="#56b4e9")
                if not total:
                    panel.plot([100 * row["low"], 100 * row["high"]], [height] * 2, color="#222222")
    _name_rows(panels[0], labels)
    return figure
