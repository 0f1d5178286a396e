import re

from jointie.extraction.text import between_spaces
from jointie.tasks.opinion.sentences import Opinion, Sentence


def sentence(text, *opinions, name="s"):
    """Each opinion is (expression, source, target, polarity), with ' … ' between pieces."""

    def span(words):
        pieces = words.split(" … ") if words else []
        return tuple(re.search(rf"(?<!\S){re.escape(p)}(?!\S)", text).span() for p in pieces)

    labels = tuple(Opinion(*map(span, spans), polarity) for *spans, polarity in opinions)
    return Sentence.of_tokens(name, "", text, between_spaces(text)).with_opinions(labels)


def spelt(document):
    """The opposite of `sentence`."""
    return [
        (*(" … ".join(document.text[a:b] for a, b in span) for span in opinion[:3]), opinion[3])
        for opinion in document.opinions
    ]


def f1(counts):
    correct, predicted, found, gold = map(sum, zip(*counts, strict=True))
    precision, recall = correct / (predicted or 1), found / (gold or 1)
    return 2 * precision * recall / ((precision + recall) or 1)
