"""Tags on tokens, in the schemes IO, BIO, IOB1, IOE, BIOES, BILOU and BMES."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from jointie.extraction.passage import Passage
from jointie.mln.errors import InputError
from jointie.tasks.spans.formats.reading import GENERIC, Draft

OUTSIDE = "O"
NO_TAG = (OUTSIDE, "_", "-", "0")  # what files write on a token outside all entities
_POSITIONS = dict(zip("BbIiMELSUW", "BBIIIEESSS", strict=True))  # begin, inside, end, single
_PREFIXED = re.compile(r"(?P<position>[BbIiMELSUW])[-_](?P<label>.+)")
_SUFFIXED = re.compile(r"(?P<label>.+)[-_](?P<position>[BIES])")
_BETWEEN_TAGS = re.compile(r"[,|;](?=[BIMELSUW][-_].|O(?:$|[,|;]))")


class Tag(NamedTuple):
    position: str  # B, I, E, S or O
    label: str = ""


@lru_cache(maxsize=1 << 12)
def parse_cell(cell: str) -> tuple[Tag, ...] | None:
    """A token's tags, of which it has several in ``B-ORG|B-LOC``. None if they are no tags."""
    tags = []
    for text in _BETWEEN_TAGS.split(cell):
        if text == OUTSIDE:
            tags.append(Tag(OUTSIDE))
        elif text.isupper() and text in _POSITIONS:
            tags.append(Tag(_POSITIONS[text], GENERIC))
        elif match := _PREFIXED.fullmatch(text) or _SUFFIXED.fullmatch(text):
            tags.append(Tag(_POSITIONS[match["position"]], match["label"]))
        else:
            return None
    return tuple(tags)


@dataclass(frozen=True)
class Scheme:
    """How one column of a file tags, as told from all its cells."""

    positions: frozenset[str]  # none in the scheme IO, where a tag is just a type
    labels: frozenset[str]

    @classmethod
    def of(cls, cells: Iterable[str]) -> Scheme:
        counts = Counter(cell for cell in cells if cell not in NO_TAG)
        parsed = {cell: tags for cell in counts if (tags := parse_cell(cell))}
        if 2 * sum(counts[cell] for cell in parsed) < counts.total():
            return cls(frozenset(), frozenset(counts))
        used = [tag for some in parsed.values() for tag in some if tag.position != OUTSIDE]
        return cls(frozenset(it.position for it in used), frozenset(it.label for it in used))

    def tags(self, cell: str) -> tuple[Tag, ...]:
        if cell in NO_TAG:
            return (Tag(OUTSIDE),)
        if self.labels and not self.positions and cell:
            if cell.startswith(("B-", "I-")) and cell[2:] in self.labels:
                raise InputError(f"the tags {cell!r:.60} and {cell[2:]!r:.60} are of two schemes")
            return (Tag("I", cell),)
        if tags := parse_cell(cell):
            return tags
        raise InputError(f"expected a tag such as O, B-PER or I-PER, found {cell!r:.60}")

    def is_well_formed(self, tags: Sequence[Tag]) -> bool:
        """Whether an entity's tags begin and end as the scheme demands."""
        if not self.positions:
            return True
        must_end = not self.positions.isdisjoint("ES")
        must_begin = not must_end or not self.positions.isdisjoint("BS")
        begins, ends = tags[0].position in "BS", tags[-1].position in "ES"
        return (begins or not must_begin) and (ends or not must_end)


def runs(tags: Sequence[Tag]) -> Iterator[tuple[int, int, str]]:
    """Each entity's tokens and type, as conlleval reads any scheme: an inside or end tag goes on
    with an open entity of its type, and any other tag but O begins one."""
    first, before = 0, Tag(OUTSIDE)
    for at, tag in enumerate([*tags, Tag(OUTSIDE)]):
        if not (before.position in "BI" and tag.position in "IE" and tag.label == before.label):
            if before.position != OUTSIDE:
                yield first, at, before.label
            first = at
        before = tag


def layers(cells: Sequence[Sequence[Tag]]) -> Iterator[Sequence[Tag]]:
    """The first tag of each token, then the second, and so on."""
    return zip_longest(*cells, fillvalue=Tag(OUTSIDE))


def add_tagged(draft: Draft, start: int, cells: Sequence[Sequence[Tag]], scheme: Scheme) -> None:
    """The entities of one sentence, whose first token has the number ``start``."""
    for tags in layers(cells):
        for first, last, label in runs(tags):
            if draft.reading.strict_tags and not scheme.is_well_formed(tags[first:last]):
                draft.note("left out an entity whose tags break their scheme")
            else:
                draft.add_tokens(start + first, start + last, label)


def to_bio(passage: Passage) -> list[list[str]]:
    """A tag for each token, in as many layers as overlapping entities need, the longest first."""
    found = [[OUTSIDE] * len(passage.tokens)]
    for entity in sorted(passage.entities, key=lambda it: it.start - it.end):
        first, last = passage.token_range(entity)
        free = next((tags for tags in found if set(tags[first:last]) <= {OUTSIDE}), None)
        if free is None:
            found.append(free := [OUTSIDE] * len(passage.tokens))
        for at in range(first, last):
            free[at] = f"{'B' if at == first else 'I'}-{entity.label}"
    return found
