"""The document: a text of any length, with its entities and the links between them."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple, Self, TypeVar

from jointie.extraction.text import Range, split_sentences, tokenise, touched, whole_characters

UNTYPED = ""  # the label of a span that is known only as the end of a link

# "empty" is for tools that save a text without entities just as one that nobody has looked at.
Origin = Literal["annotated", "predicted", "blank", "empty"]


class Entity(NamedTuple):
    start: int  # in characters
    end: int
    label: str
    gaps: tuple[Range, ...] = ()  # what lies between the pieces of a discontinuous entity
    attribute: str = ""  # such as an opinion's polarity

    @classmethod
    def of_pieces(cls, pieces: Sequence[Range], label: str, attribute: str = "") -> Entity:
        gaps = tuple((before[1], after[0]) for before, after in pairwise(pieces))
        return cls(pieces[0][0], pieces[-1][1], label, gaps, attribute)

    @property
    def pieces(self) -> tuple[Range, ...]:
        edges = [self.start, *(edge for gap in self.gaps for edge in gap), self.end]
        return tuple(zip(edges[::2], edges[1::2], strict=True))

    def __repr__(self) -> str:
        shown = (f"{name}={it!r}" for name, it in self._asdict().items() if it not in ((), ""))
        return f"Entity({', '.join(shown)})"


class Link(NamedTuple):
    """One instance of a relation."""

    head: Entity
    tail: Entity
    label: str


class Unplaced(NamedTuple):
    """A label that a file gives, but that is nowhere in the text. It can only be wrong."""

    kind: Literal["entity", "relation"]
    words: str
    label: str


@dataclass(frozen=True)
class Passage:
    id: str
    text: str
    tokens: tuple[Range, ...]
    stops: tuple[int, ...]  # the number of tokens up to the end of each sentence
    entities: tuple[Entity, ...] = ()
    links: tuple[Link, ...] = ()  # their ends are among the entities
    tokenised: bool = False  # its file gave the tokens, so no label can be on a part of one
    origin: Origin = "blank"  # of the labels
    symmetric: tuple[str, ...] = ()  # relations whose direction is not scored
    article: str = ""  # the longer text that it is a part of, if any
    unannotated: tuple[str, ...] = ()  # types and relations that its corpus does not annotate
    marked: float = 1.0  # the share of its mentions that were marked
    unplaced: tuple[Unplaced, ...] = ()
    confidences: Mapping[Entity | Link, float] = field(default_factory=dict, compare=False)
    extra: Mapping[str, Any] = field(default_factory=dict, compare=False)  # for writing it back

    @classmethod
    def of_text(cls, id: str, text: str) -> Passage:
        """Labels have no say in where tokens and sentences end, since new text has none."""
        tokens = tokenise(text)
        stops = accumulate(map(len, split_sentences(text, tokens)))
        return cls(id, text, tokens, tuple(stops))

    @classmethod
    def of_words(cls, id: str, sentences: Sequence[Sequence[str]]) -> Passage:
        """The text has a space between two words, and a sentence on each line."""
        sentences = [words for words in sentences if words]
        starts = accumulate((len(word) + 1 for words in sentences for word in words), initial=0)
        tokens = tuple((start, after - 1) for start, after in pairwise(starts))
        text = "\n".join(map(" ".join, sentences))
        return cls(id, text, tokens, tuple(accumulate(map(len, sentences))), tokenised=True)

    @property
    def group(self) -> str:
        return self.article or self.id

    @property
    def unspaced(self) -> str:
        """What stays of the text in every format."""
        return "".join(self.text.split())

    @property
    def labels(self) -> set[str]:
        """The types and the relations that occur in it."""
        items: list[Entity | Link | Unplaced] = [*self.entities, *self.links, *self.unplaced]
        return {item.label for item in items}

    @property
    def words(self) -> list[str]:
        text = whole_characters(self.text)
        return [text[start:end] for start, end in self.tokens]

    @property
    def sentences(self) -> Iterator[Range]:
        """Each one's range of tokens."""
        return pairwise((0, *self.stops))

    def unlabelled(self) -> Self:
        return replace(self.labelled((), (), "blank"), unannotated=(), marked=1.0)

    def labelled(
        self,
        entities: Iterable[Entity],
        links: Iterable[Link] = (),
        origin: Origin = "annotated",
        confidences: Mapping[Entity | Link, float] | None = None,
    ) -> Self:
        """With these labels, each once and in the order of the text."""
        return replace(
            self,
            entities=tuple(sorted(set(entities))),
            links=tuple(sorted(set(links))),
            origin=origin,
            unplaced=(),
            confidences=confidences or {},
        )

    def keeping(self, entities: Iterable[Entity]) -> Self:
        """With only these of its entities, and the links between them."""
        kept = set(entities)
        links = (link for link in self.links if link.head in kept and link.tail in kept)
        return self.labelled(kept, links, self.origin, self.confidences)

    def changed(self, change: Callable[[Entity], Entity]) -> Self:
        """With each entity changed, also where it is the end of a link."""
        new = {entity: change(entity) for entity in self.entities}
        links = {link: Link(new[link.head], new[link.tail], link.label) for link in self.links}
        items: dict[Any, Entity | Link] = {**new, **links}
        confidences = {items[it]: p for it, p in self.confidences.items() if it in items}
        changed = self.labelled(new.values(), links.values(), self.origin, confidences)
        return replace(changed, unplaced=self.unplaced)

    def spaced_like(self, other: Passage) -> Self:
        """With the same labels on the other's text, which differs only in white space."""
        if self.text == other.text:
            return self
        ours, theirs = ([it.start() for it in re.finditer(r"\S", p.text)] for p in (self, other))

        def moved(entity: Entity) -> Entity:
            ranges = ((bisect_left(ours, a), bisect_left(ours, b)) for a, b in entity.pieces)
            pieces = [(theirs[a], theirs[b - 1] + 1) for a, b in ranges if a < b]
            return Entity.of_pieces(pieces, entity.label, entity.attribute) if pieces else entity

        return replace(self.changed(moved), text=other.text, tokens=other.tokens, stops=other.stops)

    def quote(self, entity: Entity) -> str:
        return " ".join(self.text[start:end] for start, end in entity.pieces)

    def characters(self, first: int, last: int) -> Range:
        """Where a range of tokens lies in the text."""
        return self.tokens[first][0], self.tokens[last - 1][1]

    def entity(self, first: int, last: int, label: str) -> Entity:
        """The entity on a range of tokens."""
        return Entity(*self.characters(first, last), label)

    def token_range(self, entity: Entity) -> Range:
        """The tokens that the entity touches, with any gaps."""
        return touched(self.tokens, (entity.start, entity.end))

    def token_ranges(self, pieces: Iterable[Range]) -> list[Range]:
        """For each piece, the tokens that it touches."""
        ranges = (touched(self.tokens, piece) for piece in pieces)
        return [(first, last) for first, last in ranges if first < last]

    def cut_at_entities(self) -> Passage:
        """With every entity's ends at the ends of tokens, for formats that count tokens."""
        cuts = {offset for entity in self.entities for piece in entity.pieces for offset in piece}
        pieces = [
            list(pairwise([start, *(at for at in range(start + 1, end) if at in cuts), end]))
            for start, end in self.tokens
        ]
        before = list(accumulate(map(len, pieces), initial=0))
        tokens = tuple(piece for token in pieces for piece in token)
        return replace(self, tokens=tokens, stops=tuple(before[stop] for stop in self.stops))

    def undirected(self, relations: Sequence[str]) -> Passage:
        """With the links of these relations in both directions."""
        turned = [Link(b, a, label) for a, b, label in self.links if label in relations]
        links = tuple(sorted({*self.links, *turned}))
        return replace(self, links=links, symmetric=tuple(relations))


P = TypeVar("P", bound=Passage)


def group_repeats(passages: Sequence[P]) -> list[P]:
    """Groups with the same text become one, so that no copy of a test text is trained on."""
    texts = defaultdict(list)
    for passage in passages:
        texts[passage.group].append(passage.unspaced)
    first: dict[tuple[str, ...], str] = {}
    groups = {group: first.setdefault(tuple(own), group) for group, own in texts.items()}
    return [
        it if groups[it.group] == it.group else replace(it, article=groups[it.group])
        for it in passages
    ]


def paragraphs(text: str) -> list[tuple[int, Passage]]:
    """The stretches of raw text between blank lines, each with its offset."""
    found = re.finditer(r"\S.*(?:\n[^\S\n]*\S.*)*", text)
    return [
        (match.start(), Passage.of_text(str(number), match[0].rstrip()))
        for number, match in enumerate(found, 1)
    ]
