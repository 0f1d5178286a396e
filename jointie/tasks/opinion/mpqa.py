"""The raw release of the MPQA 2.0 corpus (Wiebe, Wilson and Cardie 2005; Wilson 2008).

An opinion is an explicit direct-subjective annotation. Its targets are those of its attitudes, and
its source is the nearest agent of its sentence that stands for the same holder.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

from jointie.extraction.text import between_spaces, tokenise, touched
from jointie.mln.errors import InputError
from jointie.mln.files import read_lines, read_text
from jointie.tasks.opinion.sentences import (
    KINDS,
    RELATIONS,
    Opinion,
    Range,
    Sentence,
    Span,
)

DOCUMENTS = "doclist.attitudeSubset"
LEFT_OUT = "doclist.ula-luSubset"
DRIFT = 10  # characters: the offsets of xbank/wsj_0583 run a little past its end

_ATTRIBUTE = re.compile(r'(?<![\w-])([\w-]+)="([^"]*)"')
_LINE = re.compile(r"\S+\s+(\d{1,12}),(\d{1,12})\s+\S+\s+(\S+)(.*)")


class Annotation(NamedTuple):
    start: int
    end: int
    type: str
    attributes: dict[str, str]

    def items(self, key: str) -> list[str]:
        """A comma-separated attribute, which the release spaces in several ways."""
        listed = (item.strip() for item in self.attributes.get(key, "").split(","))
        return [item for item in listed if item and item != "none"]


def is_release(folder: Path) -> bool:
    return (folder / "man_anns").is_dir()


def read(folder: Path, strict: bool = False) -> tuple[list[Sentence], str]:
    """The sentences, and an account of what was kept and dropped.

    With ``strict``, an opinion must also have an attitude and not be marked insubstantial.
    """
    left_out = set(_names(folder / LEFT_OUT))
    names = [name for name in dict.fromkeys(_names(folder / DOCUMENTS)) if name not in left_out]
    counts: Counter[str] = Counter()
    sentences = [s for name in names for s in _Document(folder, name, counts).sentences(strict)]
    kept = {"documents": len(names), "sentences": len(sentences)}
    kept |= {f"{kind}s": sum(len(s.spans(kind)) for s in sentences) for kind in KINDS}
    kept |= {f"{name} links": sum(len(s.pairs(name)) for s in sentences) for name in RELATIONS}
    lines = ["MPQA: kept " + ", ".join(f"{count:,} {what}" for what, count in kept.items())]
    lines += [f"{count:8,} {what}" for what, count in sorted(counts.items()) if count]
    return sentences, "\n".join(lines)


def _names(path: Path) -> list[str]:
    return [line.strip() for _, line in read_lines(path) if line.strip()]


def _annotations(path: Path, length: int) -> Iterator[Annotation]:
    for place, line in read_lines(path):
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        match = _LINE.fullmatch(line)
        if not match:
            raise InputError("expected a number, 'start,end', a data type and a type", place)
        start, end = int(match[1]), int(match[2])
        if not start <= end <= length + DRIFT:
            raise InputError(f"{start},{end} is not within the text's {length} characters", place)
        attributes = dict(_ATTRIBUTE.findall(match[4]))
        yield Annotation(start, end, match[3].removeprefix("GATE_"), attributes)


class _Document:
    def __init__(self, folder: Path, name: str, counts: Counter[str]) -> None:
        self.name, self.counts = name, counts
        # Offsets count characters, although the release's README says bytes.
        self.text = read_text(folder / "docs" / name)
        files, length = folder / "man_anns" / name, len(self.text)

        self.bounds: list[Range] = []
        listed = _annotations(files / "gatesentences.mpqa.2.0", length)
        for start, end, *_ in sorted(listed, key=lambda a: (a.start, -a.end)):
            if self.bounds and end <= self.bounds[-1][1]:
                counts["sentences dropped: inside another"] += 1
            else:
                self.bounds.append((start, end))
        self.tokens = [tokenise(self.text[start:end]) for start, end in self.bounds]
        self.texts = [
            " ".join(self.text[offset + start : offset + end] for start, end in tokens)
            for (offset, _), tokens in zip(self.bounds, self.tokens, strict=True)
        ]
        self.spaced = [between_spaces(text) for text in self.texts]

        self.expressions: list[Annotation] = []
        self.agents: dict[int | None, list[Annotation]] = defaultdict(list)  # by sentence
        self.by_id: dict[tuple[str, str], list[Annotation]] = defaultdict(list)  # ids do repeat
        annotations = _annotations(files / "gateman.mpqa.lre.2.0", length)
        for annotation in sorted(annotations, key=lambda a: (a.start, a.end)):
            if annotation.type == "direct-subjective":
                self.expressions.append(annotation)
            elif annotation.type == "agent":
                self.agents[self._sentence_of(annotation)].append(annotation)
            elif "id" in annotation.attributes:
                self.by_id[annotation.type, annotation.attributes["id"].strip()].append(annotation)

    def sentences(self, strict: bool) -> Iterator[Sentence]:
        opinions: dict[int, list[Opinion]] = defaultdict(list)
        for expression in self.expressions:
            number = self._sentence_of(expression)
            if "implicit" in expression.attributes:
                self.counts["opinions dropped: implicit"] += 1
            elif expression.start == expression.end:
                self.counts["opinions dropped: empty"] += 1
            elif number is None:
                self.counts["opinions dropped: in no single sentence"] += 1
            else:
                attitudes = self._linked(expression, "attitude")
                if strict and (not attitudes or "insubstantial" in expression.attributes):
                    self.counts["opinions dropped: insubstantial or without an attitude"] += 1
                else:
                    opinions[number] += self._opinions(expression, attitudes, number)
        for number, text in enumerate(self.texts):
            name = f"{self.name}-{number + 1}"
            sentence = Sentence.of_tokens(name, self.name, text, self.spaced[number])
            yield sentence.with_opinions(_distinct(opinions[number]))

    def _sentence_of(self, annotation: Annotation) -> int | None:
        """The sentence that holds all of a span with some text in it."""
        start, end = annotation.start, annotation.end
        number = bisect_right(self.bounds, start, key=lambda bound: bound[0]) - 1
        inside = number >= 0 and end <= self.bounds[number][1]
        return number if inside and self.text[start:end].strip() else None

    def _linked(self, annotation: Annotation, kind: str) -> list[Annotation]:
        found = [self.by_id[kind, name] for name in annotation.items(f"{kind}-link")]
        self.counts[f"{kind} links dropped: they point nowhere"] += found.count([])
        return [linked for same_id in found for linked in same_id]

    def _opinions(
        self, expression: Annotation, attitudes: list[Annotation], number: int
    ) -> list[Opinion]:
        linked = [target for attitude in attitudes for target in self._linked(attitude, "target")]
        targets = [self._span(t, number) for t in linked if self._sentence_of(t) == number]
        dropped = len(linked) - len(targets)
        self.counts["target links dropped: empty or outside the sentence"] += dropped
        agent = _source(expression, self.agents[number])
        if agent is None:
            self.counts["opinions kept without a source in their sentence"] += 1
        source = self._span(agent, number) if agent else ()
        span, polarity = self._span(expression, number), _polarity(attitudes)
        return [Opinion(span, source, target, polarity) for target in targets or [()]]

    def _span(self, annotation: Annotation, number: int) -> Span:
        """The annotation as whole tokens of the tokenised sentence."""
        offset, tokens = self.bounds[number][0], self.tokens[number]
        start, end = annotation.start - offset, annotation.end - offset
        first, last = touched(tokens, (start, end))
        if tokens[first][0] < start or end < tokens[last - 1][1]:
            self.counts["spans widened: they cut a word"] += 1
        return ((self.spaced[number][first][0], self.spaced[number][last - 1][1]),)


def _source(expression: Annotation, agents: list[Annotation]) -> Annotation | None:
    chain = expression.items("nested-source")
    if not chain:
        return None
    same = [agent for agent in agents if agent.items("nested-source") == chain] or [
        agent
        for agent in agents
        if chain[-1:] in (agent.items("nested-source")[-1:], agent.items("id"))
    ]
    return min(same, key=lambda agent: abs(agent.start - expression.start), default=None)


def _polarity(attitudes: list[Annotation]) -> str:
    """By the attitudes' types, such as ``sentiment-neg``; neutral if they are evenly split."""
    signs = Counter(a.attributes.get("attitude-type", "").strip()[-3:] for a in attitudes)
    if signs["pos"] == signs["neg"]:
        return "Neutral"
    return "Positive" if signs["pos"] > signs["neg"] else "Negative"


def _distinct(opinions: list[Opinion]) -> tuple[Opinion, ...]:
    """A span that is annotated twice becomes one opinion with the arguments of both."""
    by_span: dict[Span, list[Opinion]] = defaultdict(list)
    for opinion in opinions:
        by_span[opinion.expression].append(opinion)
    return tuple(
        Opinion(
            span,
            source,
            target,
            min((o.polarity for o in same), key=lambda sign: sign == "Neutral"),
        )
        for span, same in by_span.items()
        for source, target in product(
            sorted({o.source for o in same if o.source}) or [()],
            sorted({o.target for o in same if o.target}) or [()],
        )
    )
