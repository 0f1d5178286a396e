"""The scorer of Yang and Cardie (2013): a CRF proposes spans, and classifiers judge their links."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

from jointie.extraction.crf import CrfModel
from jointie.extraction.lattice import Lattice
from jointie.extraction.linear import Classifier, Example, TaggerData
from jointie.mln.errors import InputError
from jointie.task import Scores
from jointie.tasks.folds import held_out
from jointie.tasks.opinion.atoms import LINKS
from jointie.tasks.opinion.scorers import lexicon, roles, syntax
from jointie.tasks.opinion.scorers.candidates import (
    PAIRS,
    TAGS,
    Candidate,
    Truth,
    as_scores,
    from_lattice,
    gold_pieces,
    gold_tags,
    pairs,
    proposed,
    trainable,
)
from jointie.tasks.opinion.scorers.features import Context, View
from jointie.tasks.opinion.scorers.settings import CrfSettings
from jointie.tasks.opinion.sentences import Sentence

FREQUENT_PATH = 0.01  # the share of a relation's links that makes a dependency path frequent
LIKELY = 0.1  # an opinion this probable also gets the phrases at the end of those paths
POLARITY = "polarity"


class OpinionCrf(CrfModel):
    """Its own parts are the lexicon's ``clues``, frequent dependency ``paths`` by kind of
    argument, a labeller of ``roles``, and the fingerprint of its ``parser``."""

    Settings = CrfSettings

    @cached_property
    def roles(self) -> roles.Roles | None:
        return self.own["roles"] and roles.from_json(self.own["roles"])

    @classmethod
    def trained(
        cls, settings: CrfSettings, train: Sequence[Sentence], dev: object, seed: int
    ) -> Self:
        """Nothing here is random, so the seed has no effect."""
        sentences = trainable(train)
        if settings.syntax is not None:
            syntax.require_parser(settings.syntax)
        clues = lexicon.read(settings.lexicon) if settings.lexicon else {}
        labeller = roles.from_settings(settings)
        views = _views(settings, clues, sentences)
        tokens = [view.tokens() for view in views]
        data = TaggerData(tokens, [gold_tags(sentence) for sentence in sentences])
        own = {
            "clues": clues,
            "paths": _frequent_paths(sentences, views),
            "roles": labeller.json() if labeller else None,
            "parser": settings.fingerprints().get("syntax"),
        }
        model = cls(settings, own, [data.train(range(len(sentences)), TAGS, settings)], {})

        # The classifiers learn from the candidates of CRFs that did not see the sentence, since
        # those are what they will meet.
        examples: dict[str, list[Example]] = {
            name: [] for name in (*PAIRS, *(relation.absent for relation in LINKS), POLARITY)
        }
        for part, _ in held_out(sentences, settings.folds):
            articles = {sentence.group for sentence in part}
            held = [n for n, s in enumerate(sentences) if s.group in articles and s.opinions]
            if not held:
                continue
            rest = [n for n, s in enumerate(sentences) if s.group not in articles]
            lattices = data.train(rest, TAGS, settings).lattices([tokens[n] for n in held])
            for number, lattice in zip(held, lattices, strict=True):
                context = model._context(views[number], lattice)
                for name, example in _examples(sentences[number], context):
                    examples[name].append(example)
        for name, found in examples.items():
            model.classifiers[name] = Classifier.train(
                found, 1.0 if name == POLARITY else settings.link_c
            )
        return model

    def score(self, sentences: Sequence[Sentence]) -> list[Scores]:
        views = _views(self.settings, self.own["clues"], sentences)
        lattices = [only for (only,) in self.lattices([view.tokens() for view in views])]
        return [self._scores(self._context(*both)) for both in zip(views, lattices, strict=True)]

    def _scores(self, context: Context) -> Scores:
        models, opinions, view = self.classifiers, context.opinions, context.view
        links = {}
        for name in PAIRS:
            found = pairs(context.candidates, name)
            chances = models[name].chances([context.pair(*pair) for pair in found])
            links[name] = list(zip(found, chances, strict=True))
        absent = {
            r.name: models[r.absent].chances([context.absence(o, r.argument) for o in opinions])
            for r in LINKS
        }
        polarities = models[POLARITY].best([view.polarity(opinion) for opinion in opinions])
        scores = as_scores(context.candidates, links, absent, polarities)
        return scores | roles.facts(self.roles, view, context.candidates) if self.roles else scores

    def _context(self, view: View, lattice: Lattice) -> Context:
        found = from_lattice(lattice, self.settings.n_best, self.settings.floor)
        if tree := view.tree:
            phrases = {
                (tree.subtrees[word], kind)
                for opinion in found
                if opinion.kind == "opinion" and opinion.probability >= LIKELY
                for word, path in tree.nearby(tree.head_of(opinion.first, opinion.last))
                for kind, paths in self.own["paths"].items()
                if path in paths
            }
            new = phrases - {((c.first, c.last), c.kind) for c in found}
            found += proposed(lattice, sorted(new), self.settings.n_best + 1)
        return Context(view, found)

    @classmethod
    def load(cls, folder: Path) -> Self:
        model = super().load(folder)
        trained_on, here = model.own.get("parser"), model.settings.fingerprints().get("syntax")
        if trained_on and here and trained_on != here:
            raise InputError(
                f"the model was trained on another version of the spaCy model"
                f" '{model.settings.syntax}' ({trained_on:.40}); put that back, or train again"
            )
        return model


def _views(
    settings: CrfSettings, clues: dict[str, str], sentences: Sequence[Sentence]
) -> list[View]:
    if settings.syntax is None:
        return [View(sentence, None, clues) for sentence in sentences]
    trees = syntax.parse(settings.syntax, sentences)
    return [View(sentence, tree, clues) for sentence, tree in zip(sentences, trees, strict=True)]


def _frequent_paths(sentences: Sequence[Sentence], views: Sequence[View]) -> dict[str, list[str]]:
    """The dependency paths that often lead from an opinion to a phrase that is its argument."""
    frequent = {}
    for relation in LINKS:
        paths: Counter[str] = Counter()
        for sentence, tree in zip(sentences, (view.tree for view in views), strict=True):
            for link in sentence.pairs(relation.name):
                pieces = [sentence.token_ranges(span) for span in link]
                if tree and all(pieces):
                    own, its = (tree.head_of(*ranges[0]) for ranges in pieces)
                    paths[tree.path(own, its) if tree.subtrees[its] == pieces[1][0] else ""] += 1
        least = FREQUENT_PATH * paths.total()
        frequent[relation.argument] = sorted(p for p, n in paths.items() if p and n >= least)
    return frequent


def _examples(sentence: Sentence, context: Context) -> Iterator[tuple[str, Example]]:
    """Each classifier's question presumes that the opinion is real, so only those that meet a gold
    one give examples. An argument that is partly right is partly a positive example."""
    truth = Truth(sentence)
    real: list[Candidate] = [o for o in context.opinions if truth.expression(o)]
    for name in PAIRS:
        for opinion, other in pairs(context.candidates, name):
            if opinion in real:
                features, alike = context.pair(opinion, other), truth.link(name, opinion, other)
                for answer, share in ((True, alike), (False, 1 - alike)):
                    if share:
                        yield name, (features, answer, share * truth.fit(opinion))
    for opinion in real:
        for relation in LINKS:
            features = context.absence(opinion, relation.argument)
            lacks = truth.lacks(relation.name, opinion)
            yield relation.absent, (features, lacks, truth.fit(opinion))
    for opinion in real + [piece for piece in gold_pieces(sentence) if piece.kind == "opinion"]:
        yield (
            POLARITY,
            (context.view.polarity(opinion), truth.polarity(opinion), truth.fit(opinion)),
        )
