"""How much of a text its annotations cover: which labels, and what share of their mentions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from jointie.extraction.passage import UNTYPED, Link, Passage
from jointie.mln.notes import Notes, warn

# A file plainly leaves a label out if it has none, where the other files' rate would give so many.
EXPECTED = 20
EXPECTED_APART = 5  # enough, if it shares no label at all with those files
PRIOR_REPEATS = 10  # until the text has more repeats than these, about half are taken to be marked
MOST_MARKED = 0.9  # the user says that some are missed, whatever the repeats suggest


class File(NamedTuple):
    path: Path
    parts: list[str]  # of each document
    passages: list[Passage]

    @property
    def links(self) -> list[Link]:
        return [link for passage in self.passages for link in passage.links]


def labels_in(passages: Iterable[Passage]) -> Counter[str]:
    """Types and relations, with their counts."""
    counts: Counter[str] = Counter()
    for passage in passages:
        counts.update(it.label for it in passage.entities if it.label != UNTYPED)
        counts.update(it.label for it in passage.links)
    return counts


def with_unannotated(corpora: Sequence[Sequence[File]]) -> list[list[File]]:
    """A corpus annotates the labels that occur in it. So do its files, but a file may also lack a
    label by chance, so it is taken to leave out only those that it plainly does."""
    occurring = [set(labels_in(it for file in own for it in file.passages)) for own in corpora]
    everything = set().union(*occurring)
    found = []
    with Notes() as notes:
        for files, own in zip(corpora, occurring, strict=True):
            left_out = _plainly_left_out(files)
            for file, labels in zip(files, left_out, strict=True):
                if labels:
                    text = (
                        f"it has no {', '.join(sorted(labels))}, so it is taken not to annotate"
                        " them; if it does, give --set split.whole=true"
                    )
                    notes.add("left out", str(file.path), text)
            pairs = zip(files, left_out, strict=True)
            found.append([_without(file, (everything - own) | labels) for file, labels in pairs])
    return found


def _without(file: File, labels: Collection[str]) -> File:
    unannotated = tuple(sorted(labels))
    return file._replace(passages=[replace(it, unannotated=unannotated) for it in file.passages])


def _plainly_left_out(files: Sequence[File]) -> list[set[str]]:
    counts = [labels_in(file.passages) for file in files]
    sizes = [sum(len(it.tokens) for it in file.passages) for file in files]
    left_out: list[set[str]] = [set() for _ in files]
    for label in set().union(*counts):
        having = [number for number, own in enumerate(counts) if label in own]
        rate = sum(counts[n][label] for n in having) / max(1, sum(sizes[n] for n in having))
        companions = set().union(*(counts[n] for n in having))
        for own, size, labels in zip(counts, sizes, left_out, strict=True):
            least = EXPECTED_APART if companions.isdisjoint(own) else EXPECTED
            if own and label not in own and rate * size >= least:
                labels.add(label)
    return left_out


def estimate_marked(passages: Sequence[Passage]) -> float:
    share = marked_share(passages)
    text = f"judging by repeated names, {share:.0%} of the mentions are marked"
    warn("marked", None, f"{text}; if you know better, give --set split.marked=SHARE")
    return share


def marked_share(passages: Sequence[Passage]) -> float:
    """How often the words of a marked mention are marked where they occur again.

    Each marked mention has one vote, so that a common word, which is seldom a name, has few.
    """
    marked: Counter[tuple[str, tuple[str, ...]]] = Counter()
    for passage in passages:
        words = tuple(passage.words)
        marked.update((it.label, words[slice(*passage.token_range(it))]) for it in passage.entities)
    names: dict[tuple[str, ...], list[str]] = {}
    for label, name in marked:
        names.setdefault(name, []).append(label)
    lengths = sorted({len(name) for name in names if name}, reverse=True)

    occurrences: Counter[tuple[str, tuple[str, ...]]] = Counter()
    for passage in passages:
        words, first = tuple(passage.words), 0
        while first < len(words):  # the longest name that starts here hides those inside it
            name = next((it for n in lengths if (it := words[first : first + n]) in names), ())
            occurrences.update(
                (it, name) for it in names.get(name, ()) if it not in passage.unannotated
            )
            first += len(name) or 1
    shares = [
        min(1, (count - 1) / (occurrences[it] - 1))
        for it, count in marked.items()
        for _ in range(count if occurrences[it] > 1 else 0)
    ]
    estimate = (sum(shares) + PRIOR_REPEATS / 2) / (len(shares) + PRIOR_REPEATS)
    return round(min(estimate, MOST_MARKED), 2)
