"""The report's plots, as SVG. Each has one panel, as wide as a phone or a paper's column."""

from __future__ import annotations

import colorsys
import io
import math
import re
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count, cycle
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from jointie.report.results import Comparison, Results, Sweep, TableRequest
from jointie.report.table import FileStems, one_line, percent
from jointie.report.view import ExperimentView

INK, PAPER = "#1c2129", "#ffffff"  # in a file; on the page, a plot has the page's own
STYLE = {
    "svg.fonttype": "none",  # the viewer's fonts draw the text, in any script
    "svg.hashsalt": "jointie",
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.facecolor": "none",
    "figure.facecolor": PAPER,
    "legend.frameon": False,
    **dict.fromkeys(
        ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK
    ),
}
# Okabe and Ito's colours come first. All of these show on white and on black.
PALETTE = (
    "#8a8f98", "#e69f00", "#1f83c4", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#9467d8",
    "#a3a31b", "#a5704a",
)  # fmt: skip
STROKES = ("o-", "s--", "^:", "D-.")  # of the sweeps that share a plot
WIDTH, LINE = 4.0, 0.22  # inches: of a figure, and of a row or a line of its legend
# The groups of plots.
SWEEP, PRIMARY, FURTHER = "Sweep", "Differences and time", "Differences in other metrics"
METRICS = 6  # the most that get a plot of each kind
LABEL = 24  # characters in a line of a row's name
TITLE = 44  # characters across a figure

Colours = Mapping[str, str]  # by system
Drawing = Callable[[], Figure]


@dataclass(frozen=True)
class Plot:
    group: str
    title: str
    file: str  # in a run's folder
    draw: Drawing
    published: bool  # report.md shows it too

    @property
    def folded(self) -> bool:
        """The page shows it on request."""
        return self.group == FURTHER

    @cached_property
    def svg(self) -> str:
        buffer = io.StringIO()
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph")  # matplotlib's font only measures the text
            figure = self.draw()
            figure.suptitle(_wrapped(self.title, TITLE), fontsize=10, fontweight="bold")
            metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
            figure.savefig(buffer, format="svg", metadata=metadata)
        return buffer.getvalue()

    @property
    def inline(self) -> str:
        """The element alone, to stand in a page and follow its theme."""
        element = self.svg[self.svg.index("<svg") :].replace(f"fill: {PAPER}", "fill: none")
        return re.sub(rf"(fill|stroke): {INK}", r"\1: currentColor", element)


def colours(results: Results) -> Colours:
    """One for each system, the same in every experiment, variant and plot."""
    names = (system.system for about in results.experiments for system in about.systems)
    return dict(zip(dict.fromkeys(names), _palette(), strict=False))


def _palette() -> Iterator[str]:
    yield from PALETTE
    for step in count():  # steps of the golden ratio keep hues apart, however many there are
        yield to_hex(colorsys.hls_to_rgb(step * 0.618 % 1, 0.5, 0.6))


def plots(results: Results) -> dict[str, list[Plot]]:
    """By experiment. Each is drawn when it is first needed."""
    palette, stems = colours(results), FileStems()
    made: dict[str, list[Plot]] = {}
    for about in results.experiments:
        made[about.name] = []
        for group, title, draw in _drawings(ExperimentView(results, about), palette):
            file = f"plots/{stems.new(about.name, group, title)}.svg"
            published = group.startswith(SWEEP) and title == about.primary
            made[about.name].append(Plot(group, title, file, draw, published))
    return made


def _drawings(view: ExperimentView, palette: Colours) -> Iterator[tuple[str, str, Drawing]]:
    about = view.about
    scored = [it for it in about.metrics if it.endswith("f1")]
    metrics = list(dict.fromkeys([view.primary, *scored]))[:METRICS]
    by_setting = defaultdict(list)
    for sweep in about.sweeps:
        by_setting[sweep.setting].append(sweep)
    for setting, sweeps in by_setting.items():
        group = f"{SWEEP} {sweeps[0].name if len(sweeps) == 1 else setting}"
        for metric in metrics:
            yield group, metric, partial(_sweep, view, sweeps, metric, palette)
    tests = [it for it in view.comparisons if view.label(it) in view.unswept and not it.subset]
    for metric in metrics:
        if own := [it for it in tests if it.metric == metric]:
            group = PRIMARY if metric == view.primary else FURTHER
            yield group, metric, partial(_differences, view, own, palette)
    if points := list(_timed(view)):
        yield PRIMARY, f"{view.primary} against time", partial(_against_time, points, palette)
    for title, wanted in about.tables.items():
        for metric in wanted.metrics if wanted.plot else ():
            yield title, metric, partial(_bars, view, wanted, metric, palette)


def _wrapped(text: str, width: int = LABEL) -> str:
    return textwrap.fill(one_line(text), width, max_lines=3, placeholder="…")


def _key(label: str, face: str = INK) -> Line2D:
    """An entry of a legend."""
    return Line2D([], [], ls="", marker="o", color=INK, mfc=face, label=_wrapped(label))


def _panel(height: float, legend: Sequence[Line2D] = ()) -> tuple[Figure, Axes]:
    """The figure grows to hold the whole legend."""
    lines = sum(1 + str(it.get_label()).count("\n") for it in legend)
    figure = Figure(figsize=(WIDTH, height + LINE * (lines + 1) / 2), layout="constrained")
    if legend:
        labels = [str(it.get_label()) for it in legend]
        figure.legend(legend, labels, loc="outside lower center", ncols=2, handletextpad=0.2)
    return figure, figure.subplots()


def _rows(names: Sequence[str], legend: Sequence[Line2D] = ()) -> tuple[Figure, Axes]:
    """A panel with a named row at each of 0, 1, ... from the top."""
    names = list(map(_wrapped, names))
    height = LINE + 0.14 * max(name.count("\n") for name in names)
    figure, panel = _panel(0.9 + height * len(names), legend)
    panel.set_yticks(range(len(names)), names)
    panel.set_ylim(len(names) - 0.5, -0.5)
    return figure, panel


def _differences(view: ExperimentView, tests: Sequence[Comparison], palette: Colours) -> Figure:
    opponents = list(dict.fromkeys(map(view.other_label, tests)))
    tests = sorted(tests, key=lambda it: opponents.index(view.other_label(it)))
    kind = "p<0.05, uncorrected" if tests[0].p_holm is None else "p<0.05 after Holm"
    names = [f"{view.label(it)} − {view.other_label(it)}" for it in tests]
    figure, panel = _rows(names, [_key(kind), _key("not significant", face="none")])
    panel.axvline(0, color=INK, linewidth=0.6, alpha=0.5)
    for height, it in enumerate(tests):
        colour = palette[it.system]
        face = colour if it.significant else "none"
        panel.plot([100 * it.low, 100 * it.high], [height, height], color=colour)
        panel.plot(100 * it.difference, height, "o", color=colour, mfc=face)
    panel.set_xlabel("difference in points, 95% interval")
    return figure


class Timed(NamedTuple):
    system: str
    solver: str | None
    seconds: float
    score: float
    proven: bool


def _timed(view: ExperimentView) -> Iterator[Timed]:
    """The main scorer's systems, under each solver that solved every document."""
    for label in view.groups[view.about.scorer, None]:
        runs = [it for it in view.solver_runs if view.label(it) == label]
        proofs = {it.solver: it.optimal == it.documents for it in runs if it.solved == it.documents}
        for solver, proven in (proofs or {view.systems[label].solver: False}).items():
            score, time = (view.find(label, it, solver=solver) for it in (view.primary, "seconds"))
            if score and time:
                yield Timed(label, solver, max(time.value, 1e-3), score.value, proven)


def _against_time(points: Sequence[Timed], palette: Colours) -> Figure:
    """Exact solvers reach equal scores, so each point has a row of its own, beside its score."""
    names = [f"{it.system}, {it.solver}" if it.solver else it.system for it in points]
    figure, panel = _rows(names, [_key("proven optimal"), _key("no proof", face="none")])
    for height, it in enumerate(points):
        colour = palette[it.system]
        panel.axhline(height, color=INK, linewidth=0.4, alpha=0.2)
        panel.plot(it.seconds, height, "o", color=colour, mfc=colour if it.proven else "none")
    scores = panel.secondary_yaxis("right")
    scores.set_ticks(range(len(points)), [percent(it.score) for it in points])
    powers = [math.log10(it.seconds) for it in points]  # whole ones, so that the axis has labels
    limits = 10.0 ** math.floor(min(powers) - 0.05), 10.0 ** math.ceil(max(powers) + 0.05)
    panel.set(xscale="log", xlim=limits, xlabel="seconds to decode")
    panel.xaxis.set_major_formatter("{x:g}")
    panel.xaxis.set_minor_formatter("")
    return figure


def _sweep(view: ExperimentView, sweeps: Sequence[Sweep], metric: str, palette: Colours) -> Figure:
    """A line for each system in each of the sweeps, which all vary one setting."""
    values = {str(value): value for sweep in sweeps for value in sweep.variants.values()}
    places = dict(zip(values, _places(list(values.values())), strict=True))
    lines = []
    for sweep, stroke in zip(sweeps, cycle(STROKES)):
        points = defaultdict(list)
        for label, it in view.systems.items():
            if it.variant in sweep.variants and (row := view.find(label, metric)):
                scores = (100 * (score or 0.0) for score in (row.value, row.low, row.high))
                points[it.system].append((places[str(sweep.variants[it.variant])], *scores))
        prefix = f"{sweep.name}, " if len(sweeps) > 1 else ""
        lines += [(prefix + name, palette[name], stroke, sorted(it)) for name, it in points.items()]
    legend = [
        Line2D([], [], marker=stroke[0], ls=stroke[1:], ms=4, color=colour, label=_wrapped(name))
        for name, colour, stroke, _ in lines
    ]
    figure, panel = _panel(2.7, legend)
    for _, colour, stroke, line in lines:
        place, value, low, high = zip(*line, strict=True)
        panel.plot(place, value, stroke, markersize=4, color=colour)
        panel.fill_between(place, low, high, color=colour, alpha=0.15, lw=0)
    width = max(4, TITLE // len(places))
    panel.set_xticks(list(places.values()), [_wrapped(it, width) for it in places])
    panel.set_xlabel(one_line(sweeps[0].setting))
    return figure


def _places(values: Sequence[object]) -> list[float]:
    """Numbers lie to scale, a logarithmic one if they span much. Other values are evenly spaced."""
    numbers = [float(it) for it in values if isinstance(it, int | float)]
    if len(numbers) < len(values):
        return list(range(len(values)))
    return [math.log(it) for it in numbers] if 0 < 10 * min(numbers) <= max(numbers) else numbers


def _bars(view: ExperimentView, wanted: TableRequest, metric: str, palette: Colours) -> Figure:
    labels = wanted.rows or view.unswept
    figure, panel = _rows(labels)
    for height, label in enumerate(labels):
        row = view.find(label, metric, wanted.subset)
        if row is None:
            continue
        if row.low is None or row.high is None:  # a total, which is no percentage
            panel.barh(height, row.value, 0.6, color=palette[row.system])
        else:
            panel.barh(height, 100 * row.value, 0.6, color=palette[row.system])
            panel.plot([100 * row.low, 100 * row.high], [height, height], color=INK)
    return figure
