"""Benchmarks of the opinion model: its CRF decoder, and its confidences."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from jointie.bench.measure import Row, row, warm
from jointie.bench.workloads import trained
from jointie.extraction.linear import Tagger, TaggerData
from jointie.model import TOLERANCE, Model
from jointie.runner.untuned import UntunedSystem
from jointie.tasks.opinion import TASK
from jointie.tasks.opinion.scorers.candidates import TAGS, gold_tags
from jointie.tasks.opinion.scorers.features import View
from jointie.tasks.opinion.scorers.settings import CrfSettings
from jointie.tuned import TunedSystem

BEST = 30
CHECKED = 20  # sentences whose confidences are compared with the full sums


def against_crfsuite(corpus: Path, size: int, repeats: int) -> Iterator[Row]:
    """One model and one set of features, which each side gets as lists of strings."""
    sentences = [s for s in TASK.splits(corpus, {})[0].train if s.tokens][:size]
    tokens = [View(sentence, None, {}).tokens() for sentence in sentences]
    data, settings = (
        TaggerData(tokens, [gold_tags(s) for s in sentences]),
        CrfSettings.model_validate({}),
    )
    crf = data.fit(range(len(tokens)), c1=settings.c1, c2=settings.c2, max_iterations=30)
    tagger = Tagger.from_crf(crf, data.features, TAGS)
    numbers = {feature: str(number) for number, feature in enumerate(data.features, 1)}
    numbered = [[[numbers.get(name, name) for name in token] for token in one] for one in tokens]

    def ours() -> list[object]:
        return [lattice.probabilities(lattice.spans(BEST)) for lattice in tagger.lattices(tokens)]

    def theirs() -> list[list[str]]:
        return [crf.tagger_.tag(sentence) for sentence in numbered]

    # CRFsuite may start a span with an inside tag, which ours rules out.
    same = sum(
        lattice.best(1)[0].tolist() == [int(tag) for tag in tags]
        for lattice, tags in zip(tagger.lattices(tokens), theirs(), strict=True)
    )
    seconds = warm(ours, 3 * repeats), warm(theirs, 3 * repeats)
    note = f"the same best tagging in {same} of {len(tokens)} sentences"
    yield row("crf", corpus.stem, "crfsuite, 1-best", *seconds, instances=len(tokens), note=note)


def confidences(corpus: Path, sample: int, repeats: int) -> Iterator[Row]:
    """Predicting from text with marginals against without, under the untuned reference system."""
    untuned = UntunedSystem.of(TASK, TASK.reference)
    system = TunedSystem(TASK.systems[TASK.reference], untuned.program, untuned.defaults)
    model, test = Model(TASK, trained(TASK, corpus), system), TASK.splits(corpus, {})[0].test
    sentences = [each.unlabelled() for each in test[:: max(1, len(test) // sample)][:sample]]

    def predicted(marginals: bool) -> int:
        text = "\n\n".join(each.text for each in sentences)
        return len(list(model.predict(text, marginals=marginals)))

    ours, theirs = (warm(partial(predicted, each), repeats) for each in (True, False))
    count, engine = predicted(False), system.engine()
    network = engine.ground(system.instances(model.scorer.score(sentences[:CHECKED])))
    worst = max(
        abs(quick[name, *atom] - chance)
        for quick, full in zip(
            engine.marginals(network, tolerance=TOLERANCE), engine.marginals(network), strict=True
        )
        for name, rows in full.probabilities.items()
        for *atom, chance in rows
    )
    yield row(
        "confidences", corpus.stem, "no marginals", ours / count, theirs / count, instances=count,
        agree=worst < 4 * TOLERANCE, note=f"no probability is off by more than {worst:.3f}",
    )  # fmt: skip
