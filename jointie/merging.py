"""Several sets of extractions from the same texts, merged by votes under the rules."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product

from jointie.comparing import Side, Source, aligned, side_of
from jointie.evaluation.tally import Tally
from jointie.extraction.passage import Passage
from jointie.mln.engine import Engine
from jointie.mln.errors import InputError
from jointie.mln.instance import Instance
from jointie.mln.language.parser import load_program, parse_program
from jointie.mln.language.syntax import Program
from jointie.rules import Rules
from jointie.task import Scores
from jointie.tasks.spans import TASK, atoms
from jointie.tasks.spans.schema import rules_text

NUDGE = 1e-3  # of a vote: where rivals have equal votes, the earlier source wins

Votes = tuple[int, int]  # that an entity needs, and that a relation needs


@dataclass(frozen=True)
class Merged:
    documents: list[Passage] = field(repr=False)
    sources: int
    entity_votes: int  # that an entity needs to stand by itself
    relation_votes: int
    tuned_on: int  # documents with gold; 0 if nothing was tuned
    dropped: dict[str, int]  # by label, the extractions that are outside the schema

    def __str__(self) -> str:
        tuned = f", as tuned on {self.tuned_on:,} gold documents" if self.tuned_on else ""
        text = (
            f"Of {self.sources} votes, an entity needed {self.entity_votes}"
            f" and a relation {self.relation_votes}{tuned}."
        )
        listed = ", ".join(f"{label} ({count:,})" for label, count in self.dropped.items())
        return f"{text}\nDropped labels outside the schema: {listed}." if listed else text


def merge(
    predictions: Sequence[Source],
    *,
    rules: Rules | str | os.PathLike[str] | None = None,
    gold: Source | None = None,
    votes: int | None = None,
) -> Merged:
    """One answer for each text, with the most votes that the rules allow.

    Without ``rules``, they are worked out from the ``gold``, or else from what most sources agree
    on. ``votes`` is how many an extraction needs. By default it is tuned on the texts that the gold
    has too, and is otherwise more than a third of the sources.
    """
    if isinstance(predictions, str | os.PathLike) or not predictions:
        raise InputError("expected a list of predictions, each a path or a list of documents")
    count = len(predictions)
    if votes is not None and not 1 <= votes <= count:
        raise InputError(f"expected from 1 to {count} votes, one for each source, found {votes}")
    sides = [side_of(TASK, it, f"source {n}") for n, it in enumerate(predictions, 1)]
    texts = list(zip(*(aligned(TASK, sides[0], side) for side in sides), strict=True))
    texts = [tuple(it.spaced_like(versions[0]) for it in versions) for versions in texts]
    if not texts:
        raise InputError(f"{sides[0].name} has no documents")
    known = [] if gold is None else _annotated(side_of(TASK, gold, "gold", predicted=False))
    if rules is None:
        examples = known or [_majority(versions) for versions in texts]
        program = parse_program(rules_text(examples), "the rules from the data")
    else:
        program = rules.program if isinstance(rules, Rules) else load_program(os.fspath(rules))
    ballots = _Ballots(program, texts)
    by_text = {passage.unspaced: passage for passage in known}
    shared = {
        number: by_text[first.unspaced]
        for number, (first, *_) in enumerate(texts)
        if first.unspaced in by_text and votes is None
    }
    needed = ballots.tuned(shared) if shared else (votes or count // 3 + 1,) * 2
    documents = ballots.answers(range(len(texts)), needed)
    return Merged(documents, count, *needed, len(shared), dict(ballots.dropped.most_common()))


def _annotated(gold: Side) -> list[Passage]:
    if found := TASK.annotated(gold.documents):
        return found
    raise InputError(f"{gold.name} has no annotated documents")


def _majority(versions: Sequence[Passage]) -> Passage:
    """What more than half of the sources say, whether or not it keeps any rules."""
    counts = Counter(label for it in versions for label in (*it.entities, *it.links))
    agreed = {label for label, count in counts.items() if 2 * count > len(versions)}
    return versions[0].labelled(
        (entity for it in versions for entity in it.entities if entity in agreed),
        (link for it in versions for link in it.links if link in agreed),
    )


class _Ballots:
    """The votes on each text, in the place of a scorer's probabilities."""

    def __init__(self, program: Program, texts: Sequence[Sequence[Passage]]) -> None:
        self.engine, self.sources = Engine(program), len(texts[0])
        self.blank = [versions[0].unlabelled() for versions in texts]
        self.dropped: Counter[str] = Counter()
        self.scores = [self._count(versions) for versions in texts]

    def _count(self, versions: Sequence[Passage]) -> Scores:
        entities: dict[tuple[str, ...], float] = defaultdict(float)
        links: dict[tuple[str, ...], float] = defaultdict(float)
        for number, passage in enumerate(versions):
            vote = 1 + NUDGE * 0.5**number
            for entity in passage.entities:
                if self._allowed("type", entity.label):
                    entities[atoms.name_of(entity), entity.label] += vote
            for link in {(atoms.name_of(a), atoms.name_of(b), it) for a, b, it in passage.links}:
                if self._allowed("relation", link[2]):
                    links[link] += vote
        return {
            "entities": [(*entity, votes, False) for entity, votes in sorted(entities.items())],
            "links": [(*link, votes) for link, votes in sorted(links.items())],
        }

    def _allowed(self, kind: str, label: str) -> bool:
        """Rules that list no labels of a kind allow any."""
        allowed = label in self.engine.program.domains.get(kind, [label])
        self.dropped.update([] if allowed else [label])
        return allowed

    def _instance(self, scores: Scores, needed: Votes) -> Instance:
        """Each extraction weighs the votes that it has to spare, and half a vote."""
        instance = atoms.instance(
            [(span, kind, votes - needed[0] + 0.5) for span, kind, votes, _ in scores["entities"]],
            [(*link, votes - needed[1] + 0.5) for *link, votes in scores["links"]],
        )
        declared = instance.facts.keys() & self.engine.program.predicates.keys()
        return replace(instance, facts={name: instance.facts[name] for name in sorted(declared)})

    def answers(self, numbers: Iterable[int], needed: Votes) -> list[Passage]:
        numbers = list(numbers)
        instances = (self._instance(self.scores[number], needed) for number in numbers)
        found = []
        for number, answer in zip(
            numbers, self.engine.each(self.engine.best, instances), strict=True
        ):
            if answer.score is None:
                reason = f": {answer.conflict[0]}" if answer.conflict else ""
                name = self.blank[number].id
                raise InputError(f"the hard rules cannot hold in document '{name}'{reason}")
            found.append(atoms.label(self.blank[number], self.scores[number], answer.true))
        return found

    def tuned(self, gold: dict[int, Passage]) -> Votes:
        """The entities' votes and then the relations', in turn until neither gains."""

        @cache
        def quality(needed: Votes) -> float:
            pairs = zip(gold.values(), self.answers(gold, needed), strict=True)
            return Tally.of([TASK.count(*pair) for pair in pairs]).mean(TASK.objective)

        counts = range(1, self.sources + 1)
        best, before = (self.sources // 3 + 1,) * 2, None
        while best != before:
            before = best
            best = max([best, *product(counts, best[1:])], key=quality)
            best = max([best, *product(best[:1], counts)], key=quality)
        return best
