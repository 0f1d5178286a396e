import itertools
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jointie.extraction.lattice import OUTSIDE, Lattice
from jointie.extraction.linear import Tagger, TaggerData
from jointie.tasks.opinion import TASK
from jointie.tasks.opinion.scorers.candidates import TAGS, gold_tags
from jointie.tasks.opinion.scorers.features import View


def well_formed(tags):
    return all(
        tag == 0 or tag % 2 or before in (tag - 1, tag)
        for before, tag in itertools.pairwise((0, *tags))
    )


def spans_of(tags):
    for first, tag in enumerate(tags):
        if tag % 2:
            inside = itertools.takewhile((tag + 1).__eq__, tags[first + 1 :])
            yield first, first + 1 + len(list(inside)), tag // 2


@settings(max_examples=40)
@given(st.integers(0, 4), st.integers(1, 40), st.sampled_from([1, 8]), st.integers(0, 999))
def test_lattice_agrees_with_enumeration(length, n, spread, seed):
    random = np.random.default_rng(seed)
    emissions = random.normal(size=(length, TAGS)) * spread
    transitions = random.normal(size=(TAGS, TAGS))
    weights = {
        tags: np.exp(
            emissions[range(length), list(tags)].sum()
            + sum(transitions[step] for step in itertools.pairwise(tags))
        )
        for tags in filter(well_formed, itertools.product(range(TAGS), repeat=length))
    }
    total, ranked = sum(weights.values()), sorted(weights, key=weights.get, reverse=True)
    chances, ranks = defaultdict(float), {}
    on_tags, on_steps = np.zeros((length, TAGS)), np.zeros((TAGS, TAGS))
    for rank, tags in enumerate(ranked, 1):
        chance = weights[tags] / total
        for span in spans_of(tags):
            chances[span] += chance
            ranks.setdefault(span, rank)
        for first, last in itertools.combinations(range(length + 1), 2):
            chances[first, last, OUTSIDE] += chance * (not any(tags[first:last]))
        on_tags[range(length), list(tags)] += chance
        for step in itertools.pairwise(tags):
            on_steps[step] += chance

    lattice = Lattice(emissions, transitions)
    assert list(map(tuple, lattice.best(n).tolist())) == ranked[:n]
    expected = [[*span, rank] for span, rank in sorted(ranks.items()) if rank <= n]
    assert sorted(lattice.spans(n).tolist()) == expected
    found = lattice.probabilities(np.array(list(chances), np.int64).reshape(-1, 3))
    assert found == pytest.approx(list(chances.values()))
    assert lattice.expected()[0] == pytest.approx(on_tags)
    assert lattice.expected()[1] == pytest.approx(on_steps)


def test_a_long_sentence_does_not_underflow():
    emissions = np.zeros((2000, TAGS))
    emissions[:, 0] = 40
    emissions[1000, 1] = 80
    lattice = Lattice(emissions, np.zeros((TAGS, TAGS)))
    assert lattice.spans(1).tolist() == [[1000, 1001, 0, 1]]
    assert lattice.probabilities(lattice.spans(1)) == pytest.approx([1])


def test_best_tagging_is_crfsuites():
    sentences = TASK.read(TASK.sample / "dev.json")
    tokens = [View(s, None, {}).tokens() for s in sentences]
    data = TaggerData(tokens, [gold_tags(s) for s in sentences])
    crf = data.fit(range(70), max_iterations=20)
    lattices = Tagger.from_crf(crf, data.features, TAGS).lattices(tokens[70:])
    theirs = [list(map(int, crf.predict_single(items))) for items in data.items[70:]]
    same = [
        lattice.best(1)[0].tolist() == tags
        for lattice, tags in zip(lattices, theirs, strict=True)
        if well_formed(tags)
    ]
    assert len(same) > 25 and all(same)
