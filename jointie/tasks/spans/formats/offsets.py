"""Character offsets, as the tool that wrote them counted."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, product
from typing import NamedTuple

from jointie.extraction.passage import Entity
from jointie.mln.errors import InputError, Place


class Region(NamedTuple):
    """An entity as a file gives it. ``quote`` is its text, if the file repeats that."""

    start: int
    end: int
    label: str
    quote: str | None
    place: Place


def located(text: str, regions: Sequence[Region]) -> list[Entity]:
    """The regions as entities of the text, without white space at their ends.

    Tools differ on whether a line ending, a byte-order mark or an emoji takes an extra place. The
    first way of counting under which every region holds its own quote is the file's.
    """
    faults = []
    for positions in _ways_of_counting(text, any(region.quote for region in regions)):
        found = [entity_at(text, positions, region) for region in regions]
        if None not in found:
            return [entity for entity in found if entity]
        faults.append((found.count(None), regions[found.index(None)]))
    start, end, _, quote, place = min(faults, key=lambda fault: fault[0])[1]
    if not 0 <= start < end <= len(text):
        fault = f"are no range in a text of {len(text):,} characters"
    elif quote is None or not text[start:end].strip():
        fault = "hold only white space"
    else:
        fault = f"hold {text[start:end]!r:.80}, not {quote!r:.80}; was the text edited?"
    raise InputError(f"the offsets {start} to {end} {fault}", place)


def _ways_of_counting(text: str, quoted: bool) -> Iterator[Sequence[int]]:
    """For each way, the number that it gives to each offset of ours."""
    yield range(len(text) + 1)
    for crlf, mark, utf16 in product((0, 1), repeat=3) if quoted else ():
        widths = (1 + crlf * (c == "\n") + utf16 * (c > "\uffff") for c in text)
        yield list(accumulate(widths, initial=mark))


def entity_at(text: str, positions: Sequence[int], region: Region) -> Entity | None:
    """None if the region lies outside the text, or does not hold its quote."""
    if not 0 <= region.start < region.end <= positions[-1]:
        return None
    start, end = bisect_left(positions, region.start), bisect_left(positions, region.end)
    found = text[start:end]
    if not found.strip() or (region.quote is not None and not _same(found, region.quote)):
        return None
    start += len(found) - len(found.lstrip())
    return Entity(start, start + len(found.strip()), region.label)


def _same(found: str, quote: str) -> bool:
    """Tools write a quote's line breaks as spaces, or as a backslash and an n."""
    return found.split() in (quote.split(), quote.replace("\\n", " ").split())
