"""Verb senses and semantic roles for constraints 6 and 7: from a file, or from a small labeller.

The labeller stands in for the paper's Mate Tools. It gives each verb its most frequent sense, and
classifies the words near it in the dependency tree.
"""

from __future__ import annotations

import hashlib
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, Self

from jointie.cache import cached
from jointie.extraction.linear import Classifier, Example, Features
from jointie.mln.errors import InputError, Place
from jointie.task import Scores
from jointie.tasks.opinion.scorers import conll, syntax
from jointie.tasks.opinion.scorers.candidates import Candidate
from jointie.tasks.opinion.scorers.conll import Frame
from jointie.tasks.opinion.scorers.features import View
from jointie.tasks.opinion.scorers.settings import CrfSettings, parser_fingerprint
from jointie.tasks.opinion.scorers.syntax import Tree
from jointie.tasks.opinion.sentences import Sentence

CORE = ("A0", "A1", "A2")  # the labeller's roles; the others are too rare to learn


@dataclass
class GivenRoles:
    """A user's own frames. Their tokens may not be ours, so places count visible characters."""

    by_text: dict[str, list[Any]]

    @classmethod
    def read(cls, path: Path) -> Self:
        by_text = {}
        for words, frames in conll.read(path):
            at = _starts(words)
            by_text[_text(words)] = [
                (at[word], sense, [(at[w], role) for w, role in roles])
                for word, sense, roles in frames
            ]
        return cls(by_text)

    def frames(self, words: list[str], tree: Tree | None) -> list[Frame]:
        if _text(words) not in self.by_text:
            raise InputError(f"the `roles` file lacks the sentence: {' '.join(words)}")
        starts = _starts(words)[1:]
        return [
            Frame(bisect_right(starts, at), sense, [(bisect_right(starts, a), r) for a, r in roles])
            for at, sense, roles in self.by_text[_text(words)]
        ]

    def json(self) -> dict[str, Any]:
        return {"by_text": self.by_text}


def _starts(words: list[str]) -> list[int]:
    return list(accumulate((len("".join(word.split())) for word in words), initial=0))


def _text(words: list[str]) -> str:
    return hashlib.sha256("".join("".join(words).split()).encode()).hexdigest()[:24]


@dataclass
class Labeller:
    senses: dict[str, str]  # by lemma
    classifier: Classifier

    @classmethod
    def train(cls, path: Path, parser: str) -> Self:
        seen: dict[str, Counter[str]] = defaultdict(Counter)
        examples: list[Example] = []
        for _, tree, frames in _parsed(path, parser):
            for verb, sense, roles in frames:
                seen[tree.lemmas[verb]][sense] += 1
                wanted = dict(roles)
                examples += [(f, wanted.get(word, ""), 1.0) for word, f in _arguments(tree, verb)]
        if not seen:
            raise InputError("expected verbs with senses and roles", Place(str(path)))
        senses = {lemma: counts.most_common(1)[0][0] for lemma, counts in seen.items()}
        return cls(senses, Classifier.train(examples, c=1.0))

    def frames(self, words: list[str], tree: Tree | None) -> list[Frame]:
        assert tree is not None
        frames = []
        for verb in (word for word, kind in enumerate(tree.classes) if kind == "VERB"):
            near = dict(_arguments(tree, verb))
            roles = zip(near, self.classifier.best(list(near.values())), strict=True)
            sense = self.senses.get(tree.lemmas[verb], f"{tree.lemmas[verb]}.01")
            frames.append(Frame(verb, sense, [(word, role) for word, role in roles if role]))
        return frames

    def json(self) -> dict[str, Any]:
        return {"senses": self.senses, "classifier": self.classifier.json()}


def _parsed(path: Path, parser: str) -> Iterator[tuple[list[str], Tree, list[Frame]]]:
    """The file's sentences under our parser, with the core roles of their verbs."""
    annotated = conll.read(path)
    sentences = []
    for words, _ in annotated:
        ends = list(accumulate(map(len, words), initial=0))
        sentences.append(Sentence.of_tokens("", "", "".join(words), tuple(pairwise(ends))))
    for (words, frames), tree in zip(annotated, syntax.parse(parser, sentences), strict=True):
        verbs = [frame for frame in frames if tree.classes[frame.word] == "VERB"]
        yield words, tree, [f._replace(roles=[r for r in f.roles if r[1] in CORE]) for f in verbs]


def _arguments(tree: Tree, verb: int) -> Iterator[tuple[int, Features]]:
    children = sorted({tree.labels[child] for child in tree.children[verb]} - {"punct"})
    shape = " ".join(
        label for label in children if "subj" in label or "obj" in label or "pass" in label
    )
    lemma = tree.lemmas[verb]
    for word, path in tree.nearby(verb):
        if tree.classes[word] in ("PUNCT", "DET", "ADP", "CCONJ", "PART", "SCONJ"):
            continue
        via = tree.lemmas[tree.heads[word]]
        yield (
            word,
            [
                "bias",
                f"path {path}",
                f"path {path} lemma {lemma}",
                f"path {path} shape {shape}",
                f"path {path} tag {tree.tags[verb]}",
                f"path {path} via {via}",
                f"path {path} via {via} {lemma}",
                f"path {path} to {tree.tags[word]}",
                f"word {tree.lemmas[word]} {word < verb}",
                f"label {tree.labels[word]} {word < verb} {shape}",
            ],
        )


Roles = GivenRoles | Labeller


def from_settings(settings: CrfSettings) -> Roles | None:
    if settings.roles:
        return GivenRoles.read(settings.roles)
    path, parser = settings.role_training, settings.syntax
    if path is None:
        return None
    if parser is None:
        raise InputError("`role_training` needs a parser: set `syntax` to a spaCy model")
    if not path.is_file():
        message = "the labeller's training file is missing; get it with: jointie data fetch up_ewt"
        raise InputError(message, Place(str(path)))
    key = [path, parser_fingerprint(parser), Path(__file__)]  # every fold trains the same one
    return from_json(cached("roles", key, lambda: Labeller.train(path, parser).json()))


def from_json(stored: dict[str, Any]) -> Roles:
    if "by_text" in stored:
        return GivenRoles(**stored)
    return Labeller(stored["senses"], Classifier(**stored["classifier"]))


def facts(roles: Roles, view: View, candidates: Sequence[Candidate]) -> Scores:
    """A span has the senses and roles of its head, or of the object of a preposition that heads
    it. Without a parser, it has those of all its words."""
    frames, tree = roles.frames(view.spelt, view.tree), view.tree
    senses, labels = set(), set()
    for span in candidates:
        heads = list(range(span.first, span.last))
        if tree:
            head = tree.head_of(span.first, span.last)
            heads = [head, *(tree.children[head] if tree.classes[head] == "ADP" else [])]
        senses |= {(span.name, frame.sense) for frame in frames if frame.word in heads}
        labels |= {(span.name, role) for f in frames for word, role in f.roles if word in heads}
    return {"senses": sorted(map(list, senses)), "roles": sorted(map(list, labels))}
