import itertools
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from jointie.extraction.candidates import Segmentations
from jointie.extraction.lattice import OUTSIDE, Lattice
from jointie.extraction.linear import Tagger, TaggerData
from jointie.extraction.partial import Partial, posteriors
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


def taggings(length, tags):
    return list(filter(well_formed, itertools.product(range(tags), repeat=length)))


def score_of(tags, emissions, transitions):
    steps = sum(transitions[step] for step in itertools.pairwise(tags))
    return emissions[range(len(tags)), list(tags)].sum() + steps


@settings(max_examples=30)
@given(st.integers(1, 4), st.integers(1, 4), st.integers(0, 999))
def test_bonuses_for_spans_agree_with_enumeration(length, longest, seed):
    random = np.random.default_rng(seed)
    emissions, transitions = random.normal(size=(length, 5)), random.normal(size=(5, 5))
    bonuses = 2 * random.normal(size=(length, min(length, longest), 2))
    bonuses[random.random(bonuses.shape) < 0.2] = -np.inf
    weights = {}
    for tags in taggings(length, 5):
        places = tuple((first, last - first - 1, kind) for first, last, kind in spans_of(tags))
        if all(extra < longest for _, extra, _ in places):
            bonus = sum(bonuses[place] for place in places)
            weights[places] = np.exp(score_of(tags, emissions, transitions) + bonus)
    expected = np.zeros(bonuses.shape)
    for places, weight in weights.items():
        for place in places:
            expected[place] += weight / sum(weights.values())

    found = Segmentations(Lattice(emissions, transitions), bonuses)
    assert found.probabilities() == pytest.approx(expected)
    best = tuple((first, last - first - 1, kind) for first, last, kind in found.best())
    assert best == max(weights, key=weights.get)


def chance_of_annotation(annotation, tags, marked):
    """That of missing the other spans. Marking these has the same chance in every tagging."""
    seen, real = set(spans_of(annotation)), set(spans_of(tags))
    return np.prod([1 - marked[kind] for *_, kind in real - seen]) if seen <= real else 0


@settings(max_examples=40)
@given(st.integers(1, 4), st.lists(st.sampled_from([0, 0.3, 1]), min_size=2, max_size=2), st.data())
def test_an_incomplete_annotation_weighs_the_taggings_that_could_give_it(length, marked, data):
    annotation = data.draw(st.sampled_from(taggings(length, 5)))
    possible = Partial.of(list(annotation), np.array(marked, float)).possible
    for tags in taggings(length, 5):
        found = np.exp(possible[range(length), list(tags)].sum())
        assert found == pytest.approx(chance_of_annotation(annotation, tags, marked))


@pytest.mark.parametrize("missed", [0.01, 1.5, 2.5])
def test_the_posterior_holds_at_least_the_spans_that_were_missed(missed):
    emissions, transitions = np.tile([2.0, 0, 0], (4, 1)), np.zeros((3, 3))
    annotation = Partial.of([0, 1, 0, 0], np.array([0.3]), missed)
    _, bonus = posteriors([Lattice(emissions, transitions)], [annotation])
    every = taggings(4, 3)
    counts = np.array([len(list(spans_of(tags))) - 1 for tags in every])
    weights = np.exp([score_of(tags, emissions, transitions) for tags in every] + bonus * counts)
    weights *= [chance_of_annotation((0, 1, 0, 0), tags, [0.3]) for tags in every]
    found = weights @ counts / weights.sum()
    assert (bonus == 0 and found > missed) if missed < 1 else found == pytest.approx(missed, 0.01)


def test_training_on_partial_labels_finds_the_top_of_their_likelihood():
    sentences = [[["bias", word] for word in text] for text in ("ab", "ba", "aab", "b")]
    annotations = [(1, 0), (3, 0), (1, 2, 0), (0,)]
    marked = [(1, 0), (0, 1), (0.5, 0.5), (0.5, 0.5)]
    possible = [
        Partial.of(list(tags), np.array(shares, float))
        for tags, shares in zip(annotations, marked, strict=True)
    ]
    tagger = Tagger.from_partial_labels(sentences, possible, c2=0.1)

    def loss():
        total = 0.1 * ((tagger.linear.weights**2).sum() + (tagger.transitions**2).sum())
        for tokens, annotation, shares in zip(sentences, annotations, marked, strict=True):
            every, emissions = taggings(len(tokens), 5), tagger.linear(tokens)
            chances = softmax([score_of(it, emissions, tagger.transitions) for it in every])
            total -= np.log(
                chances @ [chance_of_annotation(annotation, it, shares) for it in every]
            )
        return total

    least = loss()
    for table in (tagger.linear.weights[1:], tagger.transitions):
        for place, step in itertools.product(np.ndindex(table.shape), (0.05, -0.05)):
            table[place] += step
            assert loss() > least
            table[place] -= step
