"""Tags and dependency trees from spaCy, over our own tokens."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import groupby
from typing import Any

import numpy as np

from jointie.cache import cached_by_group
from jointie.mln.errors import InputError
from jointie.tasks.opinion.scorers.settings import parser_fingerprint
from jointie.tasks.opinion.sentences import Range, Sentence


class Tree:
    """A parsed sentence. A root is its own head."""

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        self.lemmas, self.tags, self.classes, self.labels, self.names, heads = (
            [row[column] for row in rows] for column in range(6)
        )
        self.heads = [int(head) for head in heads]
        self.children: list[list[int]] = [[] for _ in rows]
        for word, head in enumerate(self.heads):
            if head != word:
                self.children[head].append(word)

    @cached_property
    def ancestors(self) -> list[list[int]]:
        """From each word up to its root."""
        chains = [[word] for word in range(len(self.heads))]
        for chain in chains:
            while self.heads[chain[-1]] != chain[-1]:
                chain.append(self.heads[chain[-1]])
        return chains

    @cached_property
    def subtrees(self) -> list[Range]:
        """The tokens that each word governs, without punctuation at the edges."""
        first, last = list(range(len(self.heads))), list(range(len(self.heads)))
        for word, chain in enumerate(self.ancestors):
            if self.labels[word] != "punct":
                for above in chain:
                    first[above], last[above] = min(first[above], word), max(last[above], word)
        return [(start, end + 1) for start, end in zip(first, last, strict=True)]

    def head_of(self, start: int, end: int) -> int:
        """The word of a span that is nearest to the root."""
        return min(
            range(start, end), key=lambda w: (self.labels[w] == "punct", len(self.ancestors[w]))
        )

    def nearby(self, origin: int, steps: int = 3) -> list[tuple[int, str]]:
        """The other words within a few arcs, each with its `path`."""
        paths, edge = {origin: ""}, [origin]
        for _ in range(steps):
            arcs = [(word, self.heads[word], f"<{self.labels[word]}") for word in edge]
            arcs += [(word, w, f">{self.labels[w]}") for word in edge for w in self.children[word]]
            new = {goal: paths[word] + arc for word, goal, arc in arcs if goal not in paths}
            paths, edge = paths | new, list(new)
        return list(paths.items())[1:]

    def route(self, origin: int, goal: int) -> tuple[list[int], list[int]]:
        """The words whose arcs lead up from the origin, and then down to the goal."""
        up, down = self.ancestors[origin], self.ancestors[goal]
        shared = len(set(up) & set(down))
        return up[: len(up) - shared], down[: len(down) - shared][::-1]

    def path(self, origin: int, goal: int) -> str:
        """Such as ``<conj>nsubj``: up from a conjunct, then down to a subject."""
        up, down = self.route(origin, goal)
        return "".join([f"<{self.labels[w]}" for w in up] + [f">{self.labels[w]}" for w in down])


def parse(model: str, sentences: Sequence[Sentence]) -> list[Tree]:
    """``model`` is the name of an installed spaCy model, or its folder."""
    pipeline = load(model)

    def analyse(sentences: list[list[str]]) -> list[np.ndarray]:
        from spacy.tokens import Doc

        docs = (  # given boundaries stop the parser from splitting a sentence further
            Doc(pipeline.vocab, words, sent_starts=[w == 0 for w in range(len(words))])
            for words in sentences
        )
        return [
            np.array(
                [(t.lemma_.lower(), t.tag_, t.pos_, t.dep_, t.ent_type_, t.head.i) for t in doc],
                dtype=str,
            ).reshape(-1, 6)
            for doc in pipeline.pipe(docs, batch_size=64)
        ]

    articles = [[s.words for s in group] for _, group in groupby(sentences, lambda s: s.group)]
    parsed = cached_by_group("syntax", [model, parser_fingerprint(model)], articles, analyse)
    return [Tree(rows.tolist()) for article in parsed for rows in article]


def require_parser(model: str) -> None:
    """Without one, every word would be a tree of its own."""
    if not load(model)("Ann left.").has_annotation("DEP"):
        raise InputError(
            f"`syntax` needs dependency trees, but the spaCy model '{model}' has no parser; "
            "use one that has, such as en_core_web_sm"
        )


@cache
def load(model: str) -> Any:
    try:
        import spacy
    except ImportError:
        raise InputError("`syntax` needs spaCy: pip install 'jointie[syntax]'") from None
    try:
        return spacy.load(model)
    except OSError:
        raise InputError(
            f"'{model}' is neither an installed spaCy model nor a model's folder; "
            f"install it with: python -m spacy download {model}"
        ) from None
