"""One or several sets of extractions from the same texts, merged by votes under the rules."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import Any

from jointie.comparing import Source, aligned, side_of
from jointie.evaluation.tally import Tally
from jointie.extraction.passage import UNTYPED, Passage
from jointie.merging.reasons import Decision, add_reasons
from jointie.merging.schema import Schema
from jointie.merging.votes import NOT_IN_SCHEMA, PREDICATES, Ballot, Change, Needed
from jointie.mln.engine import Engine
from jointie.mln.errors import InputError, setting
from jointie.mln.grounding.network import Network
from jointie.mln.inference.greedy import greedy as greedy_answers
from jointie.mln.instance import Atoms
from jointie.mln.language.parser import load_program, parse_program
from jointie.mln.language.syntax import Program
from jointie.mln.tables import Tabular
from jointie.rules import Rules
from jointie.tasks.spans import TASK
from jointie.tasks.spans.formats.reading import GENERIC
from jointie.tasks.spans.schema import rules_text

Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Merged(Tabular):
    documents: list[Passage] = field(repr=False)
    sources: int
    entity_votes: float  # that an entity needs to stand by itself
    relation_votes: float
    tuned_on: int  # documents with gold; 0 if nothing was tuned
    changes: list[Change] = field(repr=False)

    @property
    def dropped(self) -> dict[str, int]:
        """By label, the extractions that are outside the schema."""
        return dict(
            Counter(it.label for it in self.changes if it.rule == NOT_IN_SCHEMA).most_common()
        )

    def records(self) -> list[dict[str, Any]]:
        """A dict for each change."""
        return [change._asdict() for change in self.changes]

    def __str__(self) -> str:
        tuned = f", as tuned on {self.tuned_on:,} gold documents" if self.tuned_on else ""
        lines = [
            f"Of {self.sources} {'vote' if self.sources == 1 else 'votes'}, an entity needed"
            f" {self.entity_votes:g} and a relation {self.relation_votes:g}{tuned}."
        ]
        if listed := ", ".join(f"{label} ({count:,})" for label, count in self.dropped.items()):
            lines.append(f"Dropped labels outside the schema: {listed}.")
        groups = defaultdict(list)
        for change in (it for it in self.changes if it.rule != NOT_IN_SCHEMA):
            groups[change.action, change.kind, change.rule].append(change)
        for (action, kind, rule), (first, *rest) in sorted(groups.items()):
            things = {"entity": "entities", "relation": "relations"}[kind] if rest else kind
            example = f"{first.label} {first.words:.80}".strip()
            lines.append(
                f"{action.title()} {len(rest) + 1:,} {things} ({rule}), first {example}"
                f" in document {first.document}."
            )
        return "\n".join(lines)


def merge(
    predictions: Source | Sequence[Source],
    *,
    schema: Path | Mapping[str, Any] | None = None,
    rules: Rules | Path | None = None,
    gold: Source | None = None,
    votes: float | None = None,
    greedy: bool = False,
) -> Merged:
    """One answer for each text, with the most votes that the rules allow.

    ``predictions`` is one source or a list of them. The rules are those of a ``schema``, or
    ``rules``; without either, they are worked out from the ``gold``, or else from what most sources
    agree on. ``votes`` is how many an extraction needs. By default it is tuned on the texts that
    the gold has too, and is otherwise more than a third of the sources. ``greedy`` uses no solver.
    """
    sources = _sources(predictions)
    count = len(sources)
    if schema is not None and rules is not None:
        raise InputError(f"give one of {setting('schema')} and {setting('rules')}")
    if votes is not None and not 0.5 <= votes < count + 0.5:
        raise InputError(f"expected from 0.5 to {count} votes, one for each source, found {votes}")
    written = None if schema is None else Schema.load(schema)
    sides = [side_of(TASK, it, f"source {n}") for n, it in enumerate(sources, 1)]
    texts = list(zip(*(aligned(TASK, sides[0], side) for side in sides), strict=True))
    if not texts:
        raise InputError(f"{sides[0].name} has no documents")
    known = [] if gold is None else _annotated(gold)
    program = _program(written, rules, known or [_majority(versions) for versions in texts])
    ballots = [Ballot(versions, program, written) for versions in texts]
    decider = _Decider(program, ballots, greedy)

    by_text = {passage.unspaced: passage for passage in known if votes is None}
    shared = [(it, by_text[text]) for it in ballots if (text := it.passage.unspaced) in by_text]
    needed: Needed = (votes or count // 3 + 1,) * 2
    needed = decider.tuned(shared, needed) if shared else needed
    decisions = decider.decide(ballots, needed)
    add_reasons(decider.engine, decisions)
    documents = [it.ballot.labelled(it.true) for it in decisions]
    changes = [change for ballot in ballots for change in ballot.changes]
    return Merged(documents, count, *needed, len(shared), changes)


def _sources(given: Any) -> list[Source]:
    """A path is one source, and so is a list of documents or of records."""
    sources = [given] if isinstance(given, str | os.PathLike) else list(given)
    if not sources:
        raise InputError("expected predictions: a path, or a list of paths or of documents")
    is_one = isinstance(sources[0], Mapping) or not isinstance(sources[0], Iterable | os.PathLike)
    return [sources] if is_one else sources


def _annotated(gold: Source) -> list[Passage]:
    side = side_of(TASK, gold, "gold", predicted=False)
    if found := TASK.annotated(side.documents):
        return found
    raise InputError(f"{side.name} has no annotated documents")


def _program(schema: Schema | None, rules: Rules | Path | None, examples: list[Passage]) -> Program:
    if schema is not None:
        return parse_program(schema.rules_text(), "the rules of the schema")
    if rules is not None:
        return rules.program if isinstance(rules, Rules) else load_program(os.fspath(rules))
    typed = [it.keeping(one for one in it.entities if one.label != UNTYPED) for it in examples]
    return parse_program(rules_text(typed), "the rules from the data")


def _majority(versions: Sequence[Passage]) -> Passage:
    """What more than half of the sources say, whether or not it keeps any rules."""
    versions = [it.spaced_like(versions[0]) for it in versions]
    counts = Counter(label for it in versions for label in (*it.entities, *it.links))
    agreed = {label for label, count in counts.items() if 2 * count > len(versions)}
    return versions[0].labelled(
        (entity for it in versions for entity in it.entities if entity in agreed),
        (link for it in versions for link in it.links if link in agreed),
    )


class _Decider:
    def __init__(self, program: Program, ballots: Sequence[Ballot], greedy: bool) -> None:
        self.engine, self.greedy = Engine(program), greedy
        voted = {atom[1] for it in ballots for atom in it.votes if len(atom) == 2} - {UNTYPED}
        self.types = list(program.domains.get("type", ())) or sorted(voted) or [GENERIC]

    def decide(self, ballots: Sequence[Ballot], needed: Needed) -> list[Decision]:
        weights = [ballot.weights(needed, self.types) for ballot in ballots]
        instances = map(Ballot.instance, ballots, weights)
        answers = self.engine.each(greedy_answers if self.greedy else self._best, instances)
        return [
            Decision(
                ballot,
                own,
                {tuple(it) for name in PREDICATES.values() for it in true.get(name, ())},
            )
            for ballot, own, true in zip(ballots, weights, answers, strict=True)
        ]

    def _best(self, network: Network) -> list[Atoms]:
        answers = self.engine.best(network)
        for answer in (it for it in answers if it.score is None):
            reason = f": {answer.conflict[0]}" if answer.conflict else ""
            raise InputError(f"the hard rules cannot hold in document '{answer.id}'{reason}")
        return [answer.true for answer in answers]

    def tuned(self, gold: Sequence[tuple[Ballot, Passage]], start: Needed) -> Needed:
        """The entities' votes and then the relations', in turn until neither gains."""
        ballots, passages = zip(*gold, strict=True)

        @cache
        def quality(needed: Needed) -> float:
            found = (it.ballot.labelled(it.true) for it in self.decide(ballots, needed))
            return Tally.of(list(map(TASK.count, passages, found))).mean(TASK.objective)

        has_confidences = any(vote % 1 for it in ballots for vote in it.votes.values())
        steps = 5 if has_confidences else 1  # to a vote
        options = [
            n / steps for n in range(steps // 2 + 1, ballots[0].sources * steps + steps // 2 + 1)
        ]
        best, before = start, None
        while best != before:
            before = best
            best = max([best, *product(options, best[1:])], key=quality)
            best = max([best, *product(best[:1], options)], key=quality)
        return best
