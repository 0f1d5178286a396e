"""What both scorers share: gold as tags, candidates from a lattice, and what gold says of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jointie.extraction.candidates import of_best_taggings
from jointie.extraction.lattice import OUTSIDE, Lattice, tag_count, tags_of
from jointie.mln.errors import InputError
from jointie.task import Scores
from jointie.tasks.opinion.atoms import LABELS, LINKS, likeness, name_of
from jointie.tasks.opinion.metrics import bits, token_set
from jointie.tasks.opinion.sentences import KINDS, Range, Sentence, Span

TAGS = tag_count(len(KINDS))
JOIN = "joins"
PAIRS = {relation.name: relation.argument for relation in LINKS} | {JOIN: "opinion"}
MAX_GAP = 10  # tokens between two pieces of an expression
MAX_DISTANCE = 100  # tokens between an opinion and its argument


class Candidate(NamedTuple):
    first: int
    last: int
    kind: str
    rank: int = 1
    probability: float = 1.0
    outside: float = 0.0  # the probability that none of its tokens is in any span

    @property
    def span(self) -> tuple[int, int, str]:
        """What two candidates share if they differ only in rank and probabilities."""
        return self.first, self.last, self.kind

    @property
    def name(self) -> str:
        return name_of(self.first, self.last)

    @property
    def tokens(self) -> int:
        return bits(self.first, self.last)


Pair = tuple[Candidate, Candidate]


def trainable(sentences: Sequence[Sentence]) -> list[Sentence]:
    kept = [sentence for sentence in sentences if sentence.tokens]
    if len({sentence.group for sentence in kept if sentence.opinions}) < 2:
        raise InputError("training needs opinions from at least two articles")
    return kept


def gold_pieces(sentence: Sentence) -> list[Candidate]:
    return [
        Candidate(first, last, kind)
        for kind in KINDS
        for span in sentence.spans(kind)
        for first, last in sentence.token_ranges(span)
    ]


def gold_tags(sentence: Sentence) -> list[int]:
    """Tags cannot overlap, so opinions come before sources and targets, and short before long."""
    order = ("opinion", "source", "target")
    pieces = sorted(gold_pieces(sentence), key=lambda p: (order.index(p.kind), p.last - p.first))
    return tags_of(((p.first, p.last, KINDS.index(p.kind)) for p in pieces), len(sentence.tokens))


def argument_tags(sentence: Sentence) -> dict[Candidate, list[int]]:
    """For each piece of a gold opinion, the tags of its own sources and targets."""
    arguments: dict[Span, list[tuple[int, int, int]]] = defaultdict(list)
    for relation in LINKS:
        kind = KINDS.index(relation.argument)
        for opinion, argument in sentence.pairs(relation.name):
            arguments[opinion] += [(*piece, kind) for piece in sentence.token_ranges(argument)]
    return {
        Candidate(*piece, "opinion"): tags_of(arguments[opinion], len(sentence.tokens))
        for opinion in sentence.spans("opinion")
        for piece in sentence.token_ranges(opinion)
    }


def from_lattice(lattice: Lattice, n_best: int, floor: float) -> list[Candidate]:
    """The spans of the n best taggings, without those of later ones that are below the floor."""
    rows = [span[:4] for span in of_best_taggings([lattice], n_best, floor)]
    return _with_probabilities(lattice, np.array(rows, np.int64).reshape(-1, 4))


def proposed(lattice: Lattice, spans: Sequence[tuple[Range, str]], rank: int) -> list[Candidate]:
    """Candidates for spans that come from elsewhere, with the lattice's probabilities."""
    rows = [(*tokens, KINDS.index(kind), rank) for tokens, kind in spans]
    return _with_probabilities(lattice, np.array(rows, np.int64).reshape(-1, 4))


def _with_probabilities(lattice: Lattice, rows: np.ndarray) -> list[Candidate]:
    empty = rows.copy()
    empty[:, 2] = OUTSIDE
    chances = zip(*(lattice.probabilities(spans).tolist() for spans in (rows, empty)), strict=True)
    return [
        Candidate(first, last, KINDS[kind], rank, *chance)
        for (first, last, kind, rank), chance in zip(rows.tolist(), chances, strict=True)
    ]


def pairs(candidates: Sequence[Candidate], relation: str) -> list[Pair]:
    """The opinions with each span that could be their argument, or their next piece."""
    opinions = [c for c in candidates if c.kind == "opinion"]
    others = [c for c in candidates if c.kind == PAIRS[relation]]
    if relation == JOIN:
        return [(o, c) for o in opinions for c in others if 0 < c.first - o.last <= MAX_GAP]
    return [
        (o, c)
        for o in opinions
        for c in others
        if 0 <= max(c.first - o.last, o.first - c.last) <= MAX_DISTANCE
    ]


class Truth:
    """A sentence's gold labels, as answers about candidates that need not match them exactly."""

    def __init__(self, sentence: Sentence) -> None:
        self.expressions = {
            token_set(sentence, o.expression): o.polarity for o in sentence.opinions
        }
        self.arguments: dict[str, dict[int, list[int]]] = {r: {} for r in PAIRS}
        for span in sentence.spans("opinion"):
            pieces = [bits(*piece) for piece in sentence.token_ranges(span)]
            self.arguments[JOIN][token_set(sentence, span)] = pieces
        for relation in LINKS:
            for opinion, argument in sentence.pairs(relation.name):
                known = self.arguments[relation.name].setdefault(token_set(sentence, opinion), [])
                known += [bits(*piece) for piece in sentence.token_ranges(argument)]

    def expression(self, opinion: Candidate) -> int:
        """The tokens of the gold expression most like the candidate; 0 if it meets none."""
        met = (tokens for tokens in self.expressions if tokens & opinion.tokens)
        return max(met, key=lambda tokens: likeness(tokens, opinion.tokens), default=0)

    def fit(self, opinion: Candidate) -> float:
        return likeness(self.expression(opinion), opinion.tokens)

    def polarity(self, opinion: Candidate) -> str:
        return self.expressions[self.expression(opinion)] or ""

    def lacks(self, relation: str, opinion: Candidate) -> bool:
        return self.expression(opinion) not in self.arguments[relation]

    def link(self, relation: str, opinion: Candidate, other: Candidate) -> float:
        """How like one of the opinion's gold arguments, or other pieces, the candidate is."""
        wanted = self.arguments[relation].get(self.expression(opinion), ())
        if relation == JOIN:
            return any(piece & other.tokens and not piece & opinion.tokens for piece in wanted)
        return max((likeness(tokens, other.tokens) for tokens in wanted), default=0.0)


def as_scores(
    candidates: Sequence[Candidate],
    links: dict[str, list[tuple[Pair, float]]],
    absent: dict[str, list[float]],
    polarities: list[str],
) -> Scores:
    """The rows that `atoms` describes. The last two arguments have one item for each opinion."""
    opinions = [c.name for c in candidates if c.kind == "opinion"]
    scores: Scores = {
        "spans": [
            [c.name, LABELS[c.kind], c.rank, _short(c.probability), _short(c.outside)]
            for c in candidates
        ],
        "polarity": [[o, sign or None] for o, sign in zip(opinions, polarities, strict=True)],
        JOIN: [[left.name, right.name] for (left, right), p in links[JOIN] if p > 0.5],
    }
    for relation in LINKS:
        chances = zip(opinions, absent[relation.name], strict=True)
        scores[relation.name] = [[o.name, a.name, _short(p)] for (o, a), p in links[relation.name]]
        scores[relation.absent] = [[o, _short(p)] for o, p in chances]
    return scores


def _short(probability: float) -> float:
    return round(probability, 6)
