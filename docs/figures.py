"""Write the published results into the README and the manual: `make figures`.

In a page, the paragraph or table under a line `<!-- figures: NAME -->` is what `BLOCKS[NAME]`
gives. The tests check that it is up to date.
"""

import json
import re
import shutil
import tempfile
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jointie.bench.measure import amount, times
from jointie.report import page, saved
from jointie.report.findings import Finding, findings, further_findings, listed
from jointie.report.results import Results
from jointie.report.table import ABSENT, change, percent
from jointie.report.view import ExperimentView

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "experiments" / "results"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^(<!-- figures: (.+) -->\n\n)(?:.+\n)+", re.MULTILINE)

WORK = {  # by benchmark
    "solve": "in a solver's median call",
    "layer": "as a PyTorch layer",
    "viterbi": "in decoding tags",
    "sums": "in exact marginals",
    "trees": "in finding trees",
}
YARDSTICKS = ("the limit", "linear growth", "a Batch")  # they stand in the column of peers


@cache
def results(manifest: str) -> Results:
    return saved.read_run(RESULTS / manifest)[0]


class Run(NamedTuple):
    """A row of a table. It stands for the headline of an experiment, or for one of its variants."""

    label: str
    manifest: str
    experiment: str | None = None  # if the manifest has several
    variant: str | None = None

    @property
    def view(self) -> ExperimentView:
        found = results(self.manifest)
        (about,) = [it for it in found.experiments if self.experiment in (None, it.name)]
        return ExperimentView(found, about)

    @property
    def finding(self) -> Finding:
        view = self.view
        if self.variant is None:
            return findings(view)[0]
        sides = view.sides(view.about.scorer, self.variant)
        return next(it for it in further_findings(view) if it.sides == sides)

    def label_of(self, system: str) -> str:
        return f"{self.variant}/{system}" if self.variant else system

    def link(self, root: str = "../") -> str:
        return f"[{self.label}]({root}experiments/results/{self.manifest}/report.md)"


README = [
    Run("Five labelled citations, against no rules", "scarce", "citations"),
    Run(
        "The same, against the same rules applied greedily",
        "scarce",
        "citations",
        "rules, labels=5",
    ),
    Run("Opinions in hotel reviews, CRF", "ilp-vs-mln", "opinion"),
    Run("Emotion-cause pairs, BiLSTM", "ilp-vs-mln", "emotion-cause"),
    Run("Relations in news, RoBERTa", "conll04-encoder"),
]
SPANS = [
    Run("`conll04`, encoder", "conll04-encoder"),
    *(Run(f"`{it}`, encoder", "aste-encoder", it) for it in ("aste_14res", "aste_14lap")),
    Run("`conll04`, CRF", "conll04"),
    *(
        Run(f"`aste_{it}`, CRF", "aste", f"aste_{it}")
        for it in ("14res", "14lap", "15res", "16res")
    ),
]
OPINION = [
    *(Run(f"`{it}`, CRF", "semeval", it) for it in ("opener_en", "multibooked_ca", "norec")),
    Run("`opener_en`, tuned RoBERTa", "opener-encoder"),
    Run("`mpqa`, CRF", "mpqa"),
    Run("`mpqa`, frozen RoBERTa", "mpqa-encoder"),
]
EMOTION_CAUSE = [
    Run("BiLSTM", "rankcp"),
    Run("Frozen BERT", "rankcp-bert"),
    Run("The same with `keyword_input`", "rankcp-bert", variant="keywords"),
    Run("The same on the 20 splits", "rankcp-20-splits"),
]


def table(header: Sequence[str], rows: Iterable[Sequence[str]], figures: int) -> str:
    """The first ``figures`` columns after the labels are aligned as numbers."""
    rule = ["---", *["--:"] * figures, *["---"] * (len(header) - figures - 1)]
    first, *rest = (f"| {' | '.join(row)} |\n" for row in (header, *rows))
    return "".join([first, f"|{'|'.join(rule)}|\n", *rest])


def lead(run: Run) -> str:
    """Bold if it is significant."""
    test = run.finding.test
    assert test is not None
    difference, interval = change(test.difference, test.low, test.high).split(" ", 1)
    return f"**{difference}** {interval}" if test.significant else f"{difference} {interval}"


def headlines(runs: Sequence[Run]) -> str:
    def scores(run: Run) -> list[str]:
        view, sides = run.view, run.finding.sides or ()
        named = [f"{percent(view.score(it))} `{view.systems[it].system}`" for it in sides]
        return [*named, percent(view.score(run.label_of("pipeline")))]

    header = ["Test F1", "Lead", "Joint", "Strongest baseline", "`pipeline`"]
    return table(header, ([run.link(), lead(run), *scores(run)] for run in runs), figures=1)


def readme() -> str:
    def row(run: Run) -> list[str]:
        scores = (percent(run.view.score(it)) for it in run.finding.sides or ())
        return [run.link(root=""), lead(run), *scores, f"`jointie run {run.manifest}`"]

    return table(["Test F1", "Lead", "Joint", "Baseline", "Command"], map(row, README), figures=3)


def tally() -> str:
    """So that the README's rows are not all that a reader sees."""
    runs = [*SPANS, *OPINION, *EMOTION_CAUSE]
    verdicts = Counter(run.finding.verdict for run in runs)

    def violations(system: str) -> str:
        both = [it for it in runs if it.view.find(it.label_of("ilp"), "violations")]
        found = (it.view.find(it.label_of(system), "violations") for it in both)
        total = sum(figure.value for figure in found if figure)
        return f"{total:,.0f}" if total else "none"

    text = (
        f"Of all {len(runs)} comparisons with full training data, on"
        " [spans](docs/spans.md#results), [opinions](docs/opinion.md#results) and"
        " [emotions](docs/emotion-cause.md#results),"
        f" joint inference wins {verdicts['win']} and loses {verdicts['loss'] or 'none'}; the other"
        " differences are not significant. There, plain pipelines break hard rules in"
        f" {violations('pipeline')} places, and exact inference in {violations('ilp')}."
    )
    return textwrap.fill(text, 100, break_on_hyphens=False) + "\n"


def bench_rows() -> list[dict[str, Any]]:
    rows = json.loads((RESULTS / "benchmarks.json").read_text("utf-8"))
    assert all(it["peer"] != "gurobi" for it in rows), "its licence forbids publishing its times"
    return [it for it in rows if it["ratio"] is not None]


def speed() -> str:
    """Each workload counts once, against its fastest peer. Solvers are compared call for call."""
    ratios: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in bench_rows():
        if row["peer"] not in YARDSTICKS:
            ratios[row["name"]][row["workload"]].append(row.get("median_ratio", row["ratio"]))

    def extremes(*names: str) -> list[float]:
        found = [min(peers) for name in names for peers in ratios[name].values()]
        return [min(found), max(found)] if found else []

    def between(ends: Iterable[float]) -> str:
        return " to ".join(times(it).removesuffix("x") for it in sorted(ends))

    parts = [f"{between(extremes(name))} {work}" for name, work in WORK.items() if ratios[name]]
    text = (
        "On one CPU thread, jointie's [speed](docs/performance.md) as a multiple of the fastest"
        f" free peer's is {listed(parts)}."
    )
    if harder := extremes("labelled", "k-best", "relations"):
        text += (
            " Labelled trees, the five best trees and unpruned relations take"
            f" {between(1 / it for it in harder)} times as long as their plain forms."
        )
    return textwrap.fill(text, 100, break_on_hyphens=False) + "\n"


def benchmarks() -> str:
    """Of the solvers, only the fastest free one is shown, for the batch and for a single call."""
    found, rows, previous = bench_rows(), [], None
    for row in found:
        if row["name"] == "solve" and not row.get("fastest"):
            continue
        work = row["workload"] if row["name"] == previous else f"`{row['name']}` {row['workload']}"
        previous = row["name"]
        rows.append([work, times(row["ratio"]), amount(row["ours"], row["unit"]), row["peer"]])
        if row["name"] == "solve":
            own = [it for it in found if it["workload"] == row["workload"] and "worst_ratio" in it]
            worst = min(own, key=lambda it: it["worst_ratio"])
            rows.append(["its worst single call", times(worst["worst_ratio"]), "", worst["peer"]])
    return table(["Work", "Ratio", "Ours", "Peer"], rows, figures=2)


def mpqa() -> str:
    view = Run("", "mpqa").view
    columns = {f"`{it}`": [f"{it}.overlap.f1"] for it in ("is_about", "is_from")}
    for kind in ("opinion", "target", "source"):
        columns[kind.capitalize()] = [f"{kind}.overlap.f1", f"{kind}.exact.f1"]

    def row(label: str, score: Callable[[str], float]) -> list[str]:
        return [label, *("/".join(percent(score(it)) for it in own) for own in columns.values())]

    def ours(system: str) -> list[str]:
        return row(f"`{system}`", lambda metric: view.find(system, metric).value)

    quoted = row(
        "The paper's best (quoted)", lambda it: max(q.figures[it] for q in view.about.quoted)
    )
    rows = [*map(ours, ("pipeline", "greedy", "ilp", "mln", "mln-learned", "mln-srl")), quoted]
    return table(["System", *columns], rows, figures=len(columns))


def ablations() -> str:
    view = Run("", "rankcp-ablations").view

    def row(title: str, label: str, quoted: str | None = None) -> list[str]:
        test = view.test(label, "lexicon")
        assert test is not None
        ours = change(test.difference, test.low, test.high)
        theirs = {it.name: it.figures["pair.f1"] for it in view.about.quoted}
        return [title, ours, percent(theirs[quoted] - theirs["Both levels"]) if quoted else ABSENT]

    rows = [
        row("The pair loss alone", "pair-loss-alone/lexicon", "Pair loss alone"),
        row("The pairwise loss", "pairwise-loss/lexicon"),
        row("No positions", "no-positions/lexicon", "No positions, lexicon"),
        row("Vanilla positions", "vanilla-positions/lexicon", "Vanilla, lexicon"),
        row("No ranking layer", "no-ranking/pipeline"),
    ]
    return table(["Change", "Pair F1", "The paper (quoted)"], rows, figures=2)


def scarce() -> str:
    def row(title: str, experiment: str, without: str, knowing: str) -> list[str]:
        view = Run(title, "scarce", experiment).view
        labels = [f"{without}pipeline", f"{without}greedy", f"{knowing}greedy", f"{knowing}mln"]
        return [title, *(percent(view.score(it)) for it in labels)]

    rows = [
        row(f"{n} citations", "citations", f"no rules, labels={n}/", f"rules, labels={n}/")
        for n in (5, 20, 80)
    ]
    for title, experiment in (("One type each", "one-type"), ("30% marked", "incomplete")):
        rows.append(row(f"{title}, CRF", experiment, "as-whole/", ""))
        rows.append(row(f"{title}, encoder", experiment, "encoder-as-whole/", "encoder/"))
    header = ["Labels", "Raw", "`greedy`", "Informed `greedy`", "Informed `mln`"]
    return table(header, rows, figures=4)


BLOCKS: dict[str, Callable[[], str]] = {
    "readme": readme,
    "tally": tally,
    "speed": speed,
    "benchmarks": benchmarks,
    "spans": lambda: headlines(SPANS),
    "scarce": scarce,
    "opinion": lambda: headlines(OPINION),
    "mpqa": mpqa,
    "emotion-cause": lambda: headlines(EMOTION_CAUSE),
    "ablations": ablations,
}


def refreshed(text: str) -> str:
    return BLOCK.sub(lambda found: found[1] + BLOCKS[found[2]](), text)


def photograph_report() -> None:
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, page.PAGE)
        path.write_text(page.files(results("ilp-vs-mln"), [])[page.PAGE], "utf-8")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1100, "height": 720}, device_scale_factor=1.5)
        tab.goto(path.as_uri())
        tab.screenshot(path=ROOT / "docs" / "images" / "report.png")


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(refreshed(path.read_text("utf-8")), "utf-8")
    photograph_report()
