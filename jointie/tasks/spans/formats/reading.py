"""What the readers share: which side of a file is wanted, and a document as its labels come in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple
from unicodedata import normalize

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StrictInt, StringConstraints

from jointie.extraction.passage import UNTYPED, Entity, Link, Origin, Passage, Unplaced
from jointie.extraction.text import Range
from jointie.mln.errors import InputError, Place
from jointie.mln.notes import Notes
from jointie.tasks.spans.formats.alignment import Finder, best_counting, joined

Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Name = StrictInt | str
End = Entity | Unplaced

GENERIC = "Entity"  # the type of entities in a file that tells no types apart
ONE_SIDE = "it does not hold both gold and predictions; give a file of each"


class Record(BaseModel):
    """Other tools' files have many keys that are of no use here, and those are passed over."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


def keys(*names: Any, default: Any = None) -> Any:
    """A field that tools call by different names. The first that a record has counts."""
    return Field(default, validation_alias=AliasChoices(*names))


@dataclass(frozen=True)
class Reading:
    """How to read one file."""

    predicted: bool = False  # its predictions are wanted, and not its gold
    both: bool = False  # the user says that it holds both
    strict_tags: bool = False
    notes: Notes = field(default_factory=Notes)

    def takes_predictions(self, has_gold: bool, has_predictions: bool) -> bool:
        """For a format with a place for each. Gold is never taken from the predictions' place, but
        a file without predictions, such as a second annotator's, can be scored as if it had."""
        if self.both and not (has_gold and has_predictions):
            raise InputError(ONE_SIDE)
        return self.predicted and has_predictions

    def note(self, place: Place | str, text: str) -> None:
        self.notes.add(text, place, text)


class Region(NamedTuple):
    """An entity as a file gives it: by its offsets, by its words, or by both."""

    label: str
    pieces: Sequence[Range] = ()
    quote: str | None = None
    confidence: Any = None
    place: Place | None = None  # if it has a line of its own


class Draft:
    """One document, while its labels are read."""

    def __init__(self, passage: Passage, reading: Reading, place: Place | str) -> None:
        self.passage, self.reading, self.place = passage, reading, place
        self.entities: list[Entity] = []
        self._links: list[Link] = []
        self._unplaced: dict[Unplaced, None] = {}  # a set that keeps its order
        self._confidences: dict[Entity | Link, float] = {}

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.passage)

    def note(self, text: str, place: Place | None = None) -> None:
        self.reading.note(place or self.place, text)

    def add(self, pieces: Sequence[Range], label: str, confidence: Any = None) -> Entity:
        entity = Entity.of_pieces(pieces, normalize("NFC", label))
        self.entities.append(entity)
        self._rate(entity, confidence)
        return entity

    def add_tokens(self, first: int, last: int, label: str, confidence: Any = None) -> End:
        count = len(self.passage.tokens)
        if not 0 <= first < last <= count:
            return self.add_unplaced(f"tokens {first} to {last - 1}, of 0 to {count - 1}", label)
        given = [self.passage.characters(first, last)]
        if pieces := joined(self.passage.text, given):
            return self.add(pieces, label, confidence)
        return self._add_blank(Region(label, given))

    def add_unplaced(self, words: str, label: str, place: Place | None = None) -> Unplaced:
        text = f"an entity is not in its text: {words:.80}"
        self.reading.notes.add("unplaced entity", place or self.place, text)
        unplaced = Unplaced("entity", words, normalize("NFC", label))
        self._unplaced[unplaced] = None
        return unplaced

    def add_regions(self, regions: Sequence[Region], exact: bool = False) -> list[End]:
        """Where offsets and words disagree, the words are believed. A tool's ``exact`` offsets are
        wrong throughout a document only if its text was changed, which is refused."""
        text = self.passage.text
        counted = {at: it for at, it in enumerate(regions) if it.pieces}
        fitting = best_counting(text, [(it.pieces, it.quote) for it in counted.values()])
        ends: dict[int, End] = {}
        for (at, region), pieces in zip(counted.items(), fitting, strict=True):
            if pieces:
                ends[at] = self.add(pieces, region.label, region.confidence)
            elif pieces is not None:
                ends[at] = self._add_blank(region)
        misfits = [it for at, it in counted.items() if at not in ends]
        if exact and len(misfits) > max(2, len(counted) / 2):
            message = f"{len(misfits):,} of {len(counted):,} entities are not at their offsets"
            raise InputError(f"{message}; was the text edited?", misfits[0].place)
        # A long name goes first, so that a part of it is looked for elsewhere.
        for at in sorted(range(len(regions)), key=lambda at: -len(regions[at].quote or "")):
            if at not in ends:
                ends[at] = self._add_quoted(regions[at])
        return [ends[at] for at in range(len(regions))]

    def _add_blank(self, region: Region) -> Unplaced:
        """From a model it is an error, and from an annotator a stray click."""
        words = f"white space at {region.pieces[0][0]}"
        if self.reading.predicted:
            return self.add_unplaced(words, region.label, region.place)
        self.note("left out an entity that holds only white space", region.place)
        return Unplaced("entity", words, region.label)

    def _add_quoted(self, region: Region) -> End:
        found = self.finder.occurrences(region.quote or "")
        if not found:
            words = repr(region.quote) if region.quote else f"offsets {list(region.pieces)}"
            return self.add_unplaced(words, region.label, region.place)
        if region.pieces:
            self.note("an entity is not at its offsets, so its words were looked for", region.place)
            chosen = min(found, key=lambda it: abs(it[0] - region.pieces[0][0]))
        else:
            chosen = min(found, key=self._taken)
        return self.add([chosen], region.label, region.confidence)

    def _taken(self, span: Range) -> tuple[bool, bool]:
        """Whether an entity is on exactly this span, and whether one overlaps it."""
        overlapping = [it[:2] for it in self.entities if it.start < span[1] and span[0] < it.end]
        return span in overlapping, bool(overlapping)

    def link(self, head: End, tail: End, label: str, confidence: Any = None) -> None:
        label = normalize("NFC", label)
        if isinstance(head, Entity) and isinstance(tail, Entity):
            self._links.append(Link(head, tail, label))
            self._rate(self._links[-1], confidence)
            return
        words = (
            repr(self.passage.quote(it)) if isinstance(it, Entity) else it.words
            for it in (head, tail)
        )
        unplaced = Unplaced("relation", " to ".join(words), label)
        self._unplaced[unplaced] = None
        text = f"an end of a relation is not in its text: {label}, {unplaced.words:.120}"
        self.reading.notes.add("unplaced relation", self.place, text)

    def _rate(self, item: Entity | Link, confidence: Any) -> None:
        if isinstance(confidence, int | float) and 0 <= confidence <= 1:
            self._confidences[item] = max(float(confidence), self._confidences.get(item, 0))
        elif confidence is not None:
            self.note("left out a confidence that is no number from 0 to 1")

    def finished(self, origin: Origin = "annotated") -> Passage:
        """A link's end that has no type is the first typed entity on its span, if there is one."""
        typed = defaultdict(list)
        for entity in dict.fromkeys(self.entities):
            if entity.label != UNTYPED:
                typed[entity.pieces].append(entity)

        def resolved(entity: Entity) -> Entity:
            if entity.label != UNTYPED or not typed[entity.pieces]:
                return entity
            self._confidences.pop(entity, None)
            if len(typed[entity.pieces]) > 1:
                self.note("a relation ends in a span with several types, and takes the first")
            return typed[entity.pieces][0]

        origin = "predicted" if self.reading.predicted else origin
        passage = self.passage.labelled(self.entities, self._links, origin, self._confidences)
        return replace(passage.changed(resolved), unplaced=tuple(self._unplaced))
