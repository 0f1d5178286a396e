"""The sources' votes on one text, which take the place of a scorer's probabilities."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from jointie.extraction.passage import UNTYPED, Entity, Link, Passage
from jointie.extraction.text import Range
from jointie.merging.schema import Schema
from jointie.mln.instance import Atoms, Instance
from jointie.mln.language.syntax import Program
from jointie.tasks.spans import atoms, text_rules

NUDGE = 1e-3  # of a vote: where rivals have equal votes, the earlier source wins
NOT_IN_SCHEMA = "not in the schema"
PREDICATES = {"entity": "Entity", "relation": "Relation"}

Needed = tuple[float, float]  # the votes that an entity needs, and that a relation needs
Atom = tuple[str, ...]  # a span and its type; or two spans and their relation


class Change(NamedTuple):
    """One thing that merging did to what the sources say."""

    document: str
    action: str  # dropped, added, typed, retyped, turned or respelt
    kind: str  # entity or relation
    label: str
    words: str
    rule: str  # the label or the text of the rule, or another cause


class Ballot:
    """A source gives an atom one vote, or its confidence if it has one."""

    def __init__(
        self, versions: Sequence[Passage], program: Program, schema: Schema | None
    ) -> None:
        self.passage = versions[0].unlabelled()
        self.program, self.schema, self.sources = program, schema, len(versions)
        self.changes: list[Change] = []
        self.votes: dict[Atom, float] = defaultdict(float)
        self._nudges: dict[Atom, float] = defaultdict(float)
        for number, version in enumerate(versions):
            for atom, vote in self._votes_of(version.spaced_like(self.passage)).items():
                self.votes[atom] += vote
                self._nudges[atom] += NUDGE * 0.5**number
        self.votes = dict(self.votes)

    def change(self, action: str, atom: Atom, rule: str) -> Change:
        *spans, label = atom
        words = " to ".join(repr(self.passage.text[slice(*atoms.range_of(it))]) for it in spans)
        return Change(self.passage.id, action, kind_of(atom), label, words, rule)

    def _votes_of(self, version: Passage) -> dict[Atom, float]:
        name = self.passage.id
        for kind, words, label in version.unplaced:
            self.changes.append(Change(name, "dropped", kind, label, words, "not in the text"))
        votes: dict[Atom, float] = {}
        types: dict[Entity, str] = {}
        items: list[Entity | Link] = [*version.entities, *version.links]
        for item in items:
            ends = [item] if isinstance(item, Entity) else [item.head, item.tail]
            given = (*map(atoms.name_of, ends), item.label)
            if any(end.gaps for end in ends):
                self.changes.append(self.change("dropped", given, "discontinuous"))
                continue
            atom = self._as_listed(given)
            if isinstance(item, Entity):  # a relation may still give a type to its span
                atom = atom or (atoms.name_of(item), UNTYPED)
                types[item] = atom[-1]
            elif atom is not None:
                atom = self._directed(atom, types[item.head], types[item.tail])
            if atom is not None:
                votes[atom] = max(votes.get(atom, 0), version.confidences.get(item, 1))
        return votes

    def _as_listed(self, atom: Atom) -> Atom | None:
        """With its label as the rules spell it, or None if they list no such label."""
        *spans, label = atom
        kind = "type" if len(spans) == 1 else "relation"
        listed = self.program.domains.get(kind, () if self.schema else [label])
        if label in listed or label == UNTYPED:
            return atom
        alike = [it for it in listed if _letters(it) == _letters(label)]
        if len(alike) != 1:
            self.changes.append(self.change("dropped", atom, NOT_IN_SCHEMA))
            return None
        self.changes.append(self.change("respelt", atom, "spelling in the schema"))
        return (*spans, alike[0])

    def _directed(self, atom: Atom, head_type: str, tail_type: str) -> Atom:
        """A symmetric relation points forwards, so that its votes add up. Any other is turned if
        its types fit only the other way round."""
        if self.schema is None:
            return atom
        head, tail, label = atom
        relation = self.schema.relations[label]
        if relation.symmetric:
            return (*sorted((head, tail), key=atoms.range_of), label)
        if not relation.joins(head_type, tail_type) and relation.joins(tail_type, head_type):
            self.changes.append(self.change("turned", atom, "signature"))
            return tail, head, label
        return atom

    def weights(self, needed: Needed, types: Collection[str]) -> dict[Atom, float]:
        """Each atom weighs the votes that it has to spare, and half a vote.

        An end of a relation that a source left untyped may take any of the ``types``, but one that
        no source gave it gains nothing by itself.
        """
        ends = {span for atom in self.votes if kind_of(atom) == "relation" for span in atom[:2]}
        offered = {
            (span, label) for span in ends if (span, UNTYPED) in self.votes for label in types
        }
        weights = {}
        for atom in sorted({it for it in self.votes if it[-1] != UNTYPED} | offered):
            votes = self.votes.get(atom, 0) + self._nudges.get(atom, 0)
            if kind_of(atom) == "relation":
                weights[atom] = votes - needed[1] + 0.5
            else:
                weight = votes + self.votes.get((atom[0], UNTYPED), 0) - needed[0] + 0.5
                weights[atom] = weight if atom in self.votes else min(weight, -NUDGE / 4)
        return weights

    def instance(self, weights: dict[Atom, float]) -> Instance:
        rows = {size: [(*it, w) for it, w in weights.items() if len(it) == size] for size in (2, 3)}
        declared = self.program.predicates.keys()
        spans = {atoms.range_of(span) for span, *_ in rows[2]}
        facts = self._text_facts(sorted(spans), declared & set(text_rules.PREDICATES))
        instance = atoms.instance(rows[2], rows[3], facts)
        return replace(
            instance,
            id=self.passage.id,
            scores={name: it for name, it in instance.scores.items() if it or name in declared},
            facts={name: it for name, it in instance.facts.items() if name in declared},
        )

    def _text_facts(self, spans: Sequence[Range], predicates: Collection[str]) -> Atoms:
        if not predicates:
            return {}
        passage = self.passage.labelled(Entity(*it, UNTYPED) for it in spans).cut_at_entities()
        return text_rules.facts(passage, passage.token_ranges(spans), sorted(predicates))

    def labelled(self, true: Collection[Atom]) -> Passage:
        """An item's confidence is its share of the votes. At a span with several types, a
        relation ends in the one with the most."""
        typed = sorted(
            (it for it in true if len(it) == 2), key=lambda it: (self.votes.get(it, 0), it)
        )
        entities = {it: Entity(*atoms.range_of(it[0]), it[1]) for it in typed}
        on = {span: entity for (span, _), entity in entities.items()}

        def end(span: str) -> Entity:
            return on.get(span) or Entity(*atoms.range_of(span), UNTYPED)

        links = {it: Link(end(it[0]), end(it[1]), it[2]) for it in true if len(it) == 3}
        items: list[tuple[Atom, Entity | Link]] = [*entities.items(), *links.items()]
        shares = {it: self.votes[atom] / self.sources for atom, it in items if atom in self.votes}
        ends = (entity for link in links.values() for entity in link[:2])
        return self.passage.labelled(
            [*entities.values(), *ends], links.values(), "predicted", shares
        )


def kind_of(atom: Atom) -> str:
    return "entity" if len(atom) == 2 else "relation"


def by_predicate(atoms: Collection[Atom]) -> Atoms:
    rows = {name: [it for it in atoms if kind_of(it) == kind] for kind, name in PREDICATES.items()}
    return {name: some for name, some in rows.items() if some}


def _letters(label: str) -> str:
    return "".join(filter(str.isalnum, label)).casefold()
