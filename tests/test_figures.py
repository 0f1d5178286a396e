"""Each table of scores or speeds in the manual is what the committed results say.

A table's numbers are read row by row, less its first column. A page's tables of results are listed
here in order, so a new one fails until it is listed.
"""

import json
import re
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
GRAPH, PAIR, STRICT = "sentiment_graph.f1", "pair.f1", "relation.strict.f1"


@cache
def results(manifest):
    path = ROOT / "experiments" / "results" / manifest / "results.json"
    return json.loads(path.read_text(encoding="utf-8"))


def with_interval(test):
    return [100 * test[key] for key in ("difference", "low", "high")]


class Run:
    """The part of a manifest's results that has these values, such as one experiment."""

    def __init__(self, manifest, **values):
        self.results, self.values = results(manifest), {"variant": None} | values

    def find(self, key, **values):
        wanted = self.values | values
        return [x for x in self.results[key] if all(x.get(k) == v for k, v in wanted.items())]

    def score(self, system, metric, **values):
        main = {"subset": None, "fold": None, "seed": None} | values
        return 100 * self.find("rows", system=system, metric=metric, **main)[0]["value"]

    def scores(self, systems, metric):
        return [self.score(system, metric) for system in systems]

    def lead(self, system, metric):
        """Over the strongest baseline, with its interval."""
        (test,) = self.find("comparisons", system=system, metric=metric, main=True, subset=None)
        return with_interval(test)

    @property
    def experiment(self):
        name = self.values.get("experiment")
        (experiment,) = [x for x in self.results["experiments"] if name in (None, x["name"])]
        return experiment

    def best_on_dev(self, kinds):
        wanted = {k: v for k, v in self.values.items() if k != "experiment"}
        systems = [x for x in self.experiment["systems"] if wanted.items() <= x.items()]
        return max((x for x in systems if x["kind"] in kinds), key=lambda x: x["dev"])["system"]

    def verdict(self, metric):
        """The pipeline, the strongest baseline, the best joint system and its lead."""
        baseline, joint = self.best_on_dev({"baseline"}), self.best_on_dev({"hard", "soft"})
        return self.scores(["pipeline", baseline, joint], metric) + self.lead(joint, metric)

    def quoted(self, metric):
        figures = [x["figures"] for x in self.experiment["quoted"]]
        return [100 * x[metric] for x in figures if metric in x]


def spans_tables():
    systems = ["pipeline", "cascade", "greedy", "ilp", "mln", "mln-learned"]
    domains = ["aste_14res", "aste_14lap", "aste_15res", "aste_16res"]
    crf = [Run("conll04"), *(Run("aste", experiment=name) for name in domains)]
    encoder = [Run("conll04-encoder"), *(Run("aste-encoder", experiment=x) for x in domains[:2])]
    for runs in (encoder, crf):
        yield [
            run.scores(systems, STRICT)
            + run.verdict(STRICT)[3:]
            + run.quoted(STRICT) * (runs is encoder)
            for run in runs
        ]


def emotion_cause_tables():
    systems = [
        "pipeline",
        "top-1",
        "lexicon",
        "threshold",
        "ilp",
        "mln",
        "mln-learned",
        "mln-marginal",
    ]
    runs = [
        Run("rankcp"),
        Run("rankcp-bert"),
        Run("rankcp-bert", variant="keywords"),
        Run("rankcp-top-layers"),
        Run("emotion-cause-english", experiment="ecpe_en"),
        Run("emotion-cause-english", experiment="reccon"),
    ]
    yield [run.scores(systems, PAIR) for run in runs]

    def change(variant, system, of=None):
        run = Run("rankcp-ablations")
        return run.score(system, PAIR, variant=variant) - run.score(of or system, PAIR)

    def both(variant, *quoted):
        return [change(variant, "top-1"), change(variant, "lexicon"), *quoted]

    yield [
        both("pair-loss-alone", -3.7),
        both("pairwise-loss"),
        both("no-positions", -3.5),
        both("vanilla-positions", -0.3),
        [change("no-ranking", "pipeline", of="lexicon")],
        both("many-root-trees"),
        both("one-root-trees"),
    ]

    splits = Run("rankcp-20-splits")
    assert splits.best_on_dev({"baseline"}) == "threshold"
    assert splits.best_on_dev({"hard", "soft"}) == "mln-marginal"
    yield [
        *([splits.score(x, PAIR)] for x in systems[:4]),
        *([splits.score(x, PAIR), *splits.lead(x, PAIR)] for x in ("ilp", *systems[6:])),
        *([figure] for figure in splits.quoted(PAIR)),
    ]


def opinion_tables():
    corpora = [Run("semeval", experiment=x) for x in ("opener_en", "multibooked_ca", "norec")]
    systems = ["pipeline", "greedy", "ilp", "ilp-gains", "mln", "mln-learned"]
    yield [run.scores(systems, GRAPH) + run.lead("ilp", GRAPH) for run in corpora]
    yield [[100 * run.find("steps")[n]["difference"] for run in corpora] for n in range(3)]

    mpqa = Run("mpqa")
    spans = [
        f"{x}.{how}.f1" for x in ("opinion", "target", "source") for how in ("overlap", "exact")
    ]
    metrics = [*spans, "is_from.overlap.f1", "is_about.overlap.f1"]
    ilps = ["ilp", "ilp-gains", "ilp-nested"]
    systems = ["pipeline", "greedy", *ilps, "mln", "mln-learned", "mln-srl"]
    ours = [[mpqa.score(system, metric) for metric in metrics] for system in systems]
    yield [*ours, [max(mpqa.quoted(metric)) for metric in metrics]]

    ablations = Run("mpqa-ablations")
    metrics = ["target.overlap.f1", "target.exact.f1", "is_about.overlap.f1"]
    systems = [*(f"without-{n}" for n in range(1, 6)), "uncapped", "soft", "ilp-nested", "walksat"]
    yield [
        [ablations.score(x, m) - ablations.score("ilp-gains", m) for m in metrics] for x in systems
    ]
    sizes = (1, 5, 10, 30)
    yield [
        [ablations.score("scorer", f"best_{n}.opinion.recall") for n in sizes],
        [ablations.score("scorer", f"best_{n}.target.recall") for n in sizes],
        [ablations.score("ilp-gains", metrics[2], variant=f"n_best={n}") for n in sizes],
    ]

    metrics = [
        "is_from.overlap",
        "is_about.overlap",
        "opinion.exact",
        "is_from.exact",
        "is_about.exact",
    ]
    encoder, systems = Run("mpqa-encoder"), ["pipeline", "greedy", "ilp-gains", "ilp-nested"]
    yield [*([encoder.score(x, f"{m}.f1") for m in metrics] for x in systems), [65.3, 59.5, 44.0]]

    runs = [Run("opener-encoder", variant=name) for name in ("frozen", None, "ensemble")]
    systems = ["pipeline", "greedy", "ilp", "mln-learned"]
    yield [run.scores(systems, GRAPH) + run.lead("mln-learned", GRAPH) for run in runs]


def learning_tables():
    runs = [Run("rankcp-rule-losses", variant=name) for name in (None, "hinge", "likelihood")]
    tests = [
        run.find("comparisons", system="ilp", baseline="ilp", metric=PAIR, subset=None)
        for run in runs
    ]
    yield [
        run.scores(["top-1", "ilp"], PAIR) + [x for test in found for x in with_interval(test)]
        for run, found in zip(runs, tests, strict=True)
    ]


def readme_tables():
    def emotion(manifest, baseline):
        run = Run(manifest)
        systems = {"system": "mln-learned", "baseline": baseline, "baseline_variant": None}
        (test,) = run.find("comparisons", metric=PAIR, subset=None, **systems)
        return run.scores(["pipeline", baseline, "mln-learned"], PAIR) + with_interval(test)

    yield [
        Run("semeval", experiment="opener_en").verdict(GRAPH),
        Run("opener-encoder", variant="ensemble").verdict(GRAPH),
        Run("mpqa").verdict("is_about.overlap.f1"),
        Run("mpqa-encoder").verdict("is_about.overlap.f1"),
        Run("conll04").verdict(STRICT),
        Run("conll04-encoder").verdict(STRICT),
        Run("aste", experiment="aste_14res").verdict(STRICT),
        Run("aste-encoder", experiment="aste_14res").verdict(STRICT),
        Run("rankcp-20-splits").verdict(PAIR),
        emotion("rankcp-bert", "lexicon"),
        emotion("rankcp-top-layers", "top-1"),
    ]


def printed(page, heading, number=r"−?\d+\.\d\b"):
    """The numbers of each table under the heading."""
    section = (ROOT / page).read_text(encoding="utf-8").split(f"\n## {heading}\n")[1]
    tables = re.findall(r"(?:^\|.*\n)+", section.split("\n## ")[0], re.MULTILINE)
    rows = [[row.split("|", 2)[2] for row in table.splitlines()[2:]] for table in tables]
    numbers = [[re.findall(number, row) for row in table] for table in rows]
    return [table for table in numbers if any(table)]


@pytest.mark.parametrize(
    ("page", "heading", "tables"),
    [
        ("README.md", "Does it help?", readme_tables),
        ("docs/spans.md", "Results", spans_tables),
        ("docs/opinion.md", "Results", opinion_tables),
        ("docs/emotion-cause.md", "Results", emotion_cause_tables),
        ("docs/learning.md", "Training a network through the rules", learning_tables),
    ],
)
def test_the_tables_agree_with_the_results(page, heading, tables):
    expected = [[[f"{x:z.1f}".replace("-", "−") for x in row] for row in t] for t in tables()]
    assert printed(page, heading) == expected
