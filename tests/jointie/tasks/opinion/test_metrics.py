import pytest

from jointie.mln.errors import InputError
from jointie.tasks.opinion import TASK
from jointie.tasks.opinion.sentences import Opinion
from tests.jointie.tasks.opinion.helpers import f1, sentence

TEXT = "Ann really loved the old pool but hated the bar"
GOLD = sentence(
    TEXT,
    ("really loved", "Ann", "the old pool", "Positive"),
    ("hated", "Ann", "the bar", "Negative"),
)


def test_overlap_is_not_one_to_one_and_exact_is_strict():
    guess = sentence(
        TEXT,
        ("loved", "", "old", "Positive"),
        ("loved", "", "pool", "Positive"),
        ("hated", "Ann", "the old pool", "Negative"),
    )
    counts = TASK.count(GOLD, guess)
    assert counts["opinion.overlap"] == (2, 2, 2, 2)
    assert counts["opinion.exact"] == (1, 2, 1, 2)
    assert counts["target.overlap"] == (3, 3, 1, 2)
    assert counts["source.exact"] == (1, 1, 1, 1)
    assert counts["is_about.overlap"] == (2, 3, 1, 2)
    assert counts["is_about.exact"] == (0, 3, 0, 2)
    assert counts["is_from.exact"] == (1, 1, 1, 2)


def test_a_span_in_pieces_does_not_cover_its_gap():
    gold = sentence(TEXT, ("really … pool", "", "", "Positive"))
    assert TASK.count(gold, sentence(TEXT, ("old", "", "", None)))["opinion.overlap"] == (
        0,
        1,
        0,
        1,
    )
    assert TASK.count(gold, sentence(TEXT, ("pool", "", "", None)))["opinion.overlap"] == (1,) * 4


@pytest.mark.parametrize(
    ("opinion", "correct", "found"),
    [
        (("loved", "Ann", "pool", "Positive"), 1, (1 / 2 + 1 + 1 / 3) / 3),
        (("loved", "Ann", "pool", "positive"), 0, 0),
        (("loved", "", "pool", "Positive"), 0, 0),
        (("", "Ann", "pool", "Positive"), 0, 0),
    ],
)
def test_sentiment_graph_credit(opinion, correct, found):
    counts = TASK.count(GOLD, sentence(TEXT, opinion))["sentiment_graph"]
    assert counts == pytest.approx((correct, 1, found, 2))


def test_sentiment_graph_keeps_the_official_scorers_quirks():
    gold = sentence("very good food", ("good", "", "", "Positive"))

    def credit(gold, piece):
        guess = gold.with_opinions([Opinion((piece,), polarity="Positive")])
        return TASK.count(gold, guess)["sentiment_graph"].correct

    assert credit(gold, (6, 9)) == 0  # starts inside a token
    assert credit(gold, (5, 8)) == pytest.approx((1 / 2 + 2) / 3)  # runs on to the end
    both = sentence(gold.text, ("good", "", "", "Positive"), ("very good", "", "", "Negative"))
    assert credit(both, (0, 9)) == 1  # the best tuple need not have the polarity


def test_predictions_for_another_text_are_refused():
    with pytest.raises(InputError, match="another text"):
        TASK.count(GOLD, sentence("Something else"))


def enclosed(opinion):
    return Opinion(
        *(s and ((s[0][0], max(e for _, e in s)),) for s in opinion[:3]), opinion.polarity
    )


@pytest.mark.parametrize(
    ("corpus", "official"),
    [
        ("opener_en", [1, 0.8867, 0.6890, 0.9980]),
        ("multibooked_ca", [1, 0.8987, 0.6099, 0.9973]),
        ("norec", [1, 0.9109, 0.7101, 0.9939]),
    ],
)
def test_sentiment_graph_matches_the_official_scorer(corpora, corpus, official):
    gold = TASK.read(corpora / corpus / "test.json")
    changes = (
        lambda o: o,
        lambda o: o._replace(source=()),
        lambda o: o._replace(polarity="Positive"),
        enclosed,
    )
    for change, value in zip(changes, official, strict=True):
        counts = [TASK.count(s, s.with_opinions(list(map(change, s.opinions)))) for s in gold]
        assert round(f1(c["sentiment_graph"] for c in counts), 4) == value
