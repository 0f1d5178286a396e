"""A rule file from annotated documents: `discovery`, with the patterns that suit spans.

The rules are written before there is a scorer, so they rest on the gold alone.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jointie.discovery.claims import SUPPORT, AnyOf, Outcomes, Support, labels_in, parse_pattern
from jointie.discovery.wording import formula_of
from jointie.discovery.worlds import Table, World
from jointie.extraction.passage import Passage
from jointie.mln.language.printer import formula_text, spell
from jointie.tasks.spans.atoms import name_of, overlapping

TOLERANCE = 0.05  # the share of its cases that may break a soft rule

DECLARATIONS = """\
Entity(span, type{one_type})
Relation(span, span, relation{one_relation})  // head, tail and label
*Covers(span, place)
*Inside(span, span)  // the first is a part of the second
*Crosses(span, span)  // they overlap, and neither is a part of the other
"""
ENDS = """\
// A relation joins two entities.
[Label] "ends" Relation(a, b, r) => COUNT(t: Entity(a, t)) >= 1.
[Label] "ends" Relation(a, b, r) => COUNT(t: Entity(b, t)) >= 1.
"""
BIASES = """\
// Learning corrects the scorer's bias for each label.
0 Entity(a, +t)
0 Relation(a, b, +r)
"""


OBSERVED = DECLARATIONS.format(one_type="", one_relation="") + "*Span(span)  *Overlap(span, span)"


class Finding(NamedTuple):
    """A possible rule, with how the gold bears it out."""

    label: str
    meaning: str
    formula: str
    support: Support
    fewest: int = SUPPORT  # cases; less for a rule that is likely before any evidence

    @property
    def holds(self) -> bool:
        return self.support.cases >= self.fewest and self.support.within(TOLERANCE)

    @property
    def is_key(self) -> bool:
        return self.support.certain or not self.support.cases

    def text(self, hard: bool) -> str:
        support = self.support
        is_hard = support.certain or (hard and support.cases >= SUPPORT)
        rule = f"{self.formula}." if is_hard else f"{support.weight:.1f} {self.formula}"
        return f'// {self.meaning}. {support}.\n[Label] "{self.label}" {rule}\n'


def rules_text(passages: Sequence[Passage], hard: bool = False, biases: bool = False) -> str:
    """With ``hard``, what nearly always holds must hold, if it has enough cases."""
    gold = [_world(passage) for passage in passages]
    types = [entity.label for passage in passages for entity in passage.entities]
    relations = [link.label for passage in passages for link in passage.links]
    one_type = _finding(gold, "one-type", "A span has one type", "COUNT(t: Entity(a, t)) <= 1")
    one_relation = _finding(
        gold, "one-relation", "A pair has one relation", "COUNT(r: Relation(a, b, r)) <= 1"
    )
    findings = [
        *_overlaps(gold, several_types=one_type.support.broken > 0),
        *(it for it in (one_type, one_relation) if not it.is_key),
        *_relations(gold),
        *_linked([world for world, it in zip(gold, passages, strict=True) if _is_whole(it)]),
    ]
    sections = [
        f"// Worked out from {len(passages):,} documents, with {len(types):,} entities and"
        f" {len(relations):,} relations.\n"
        "// A rule with a full stop is hard. One with a weight may be broken at that cost.\n",
        DECLARATIONS.format(
            one_type="?" if one_type.is_key else "", one_relation="?" if one_relation.is_key else ""
        ),
        _domain("type", set(types)) + _domain("relation", set(relations)),
        ENDS,
        *(finding.text(hard) for finding in findings if finding.holds),
        BIASES if biases else "",
    ]
    return "\n".join(filter(None, sections))


def _is_whole(passage: Passage) -> bool:
    return not passage.unannotated and passage.marked == 1


def _domain(name: str, labels: Iterable[str]) -> str:
    lines = [""]
    for label in sorted(labels):
        if len(lines[-1]) > 70:
            lines.append("")
        lines[-1] += f"{spell(label)}, "
    listed = "\n    ".join(line.rstrip() for line in lines).rstrip(",")
    return f"{name} = {{{listed}}}\n" if listed else ""


def _world(passage: Passage) -> World:
    spans = {entity[:2] for entity in passage.entities}
    pairs = [(name_of(a), name_of(b), nested) for a, b, nested in overlapping(spans)]
    both_ways = [*pairs, *((b, a, nested) for a, b, nested in pairs)]
    return {
        "Entity": Table((name_of(it), it.label) for it in passage.entities),
        "Relation": Table((name_of(a), name_of(b), label) for a, b, label in passage.links),
        "Span": Table([name_of(span)] for span in spans),
        "Overlap": Table((a, b) for a, b, _ in both_ways),
        "Crosses": Table((a, b) for a, b, nested in both_ways if not nested),
        "Inside": Table((b, a) for a, b, nested in pairs if nested),
    }


def _findings(gold: Sequence[World], label: str, meaning: str, rule: str) -> dict[str, Finding]:
    """By the value of the rule's ``+`` variable, which also fills the ``{}`` of its meaning."""
    pattern, bound = parse_pattern(OBSERVED, rule)
    return {
        name: Finding(
            label,
            meaning.format(spell(name)),
            formula_text(formula_of(pattern, (name,), bound)),
            Support.of(bound, outcomes),
        )
        for (name,), outcomes in pattern.observe(gold).items()
    }


def _finding(gold: Sequence[World], label: str, meaning: str, rule: str) -> Finding:
    """For a rule without a ``+`` variable, which is believed on a single case."""
    pattern, bound = parse_pattern(OBSERVED, rule)
    return Finding(label, meaning, rule, Support.of(bound, *pattern.observe(gold).values()), 1)


def _overlaps(gold: Sequence[World], several_types: bool) -> Iterator[Finding]:
    """That no entities overlap; or failing that, that they only nest, and in which types.

    Each is counted by span, and then stated over the facts that a scorer's candidates have.
    """
    alone = "Span(a) => COUNT(b: {}) = 0"
    flat = _finding(gold, "overlap", "An entity overlaps no other", alone.format("Overlap(a, b)"))
    if flat.holds and not several_types:  # the count would forbid a second type
        yield flat._replace(formula="COUNT(a, t: Covers(a, p), Entity(a, t)) <= 1")
        return
    meaning = "Entities overlap only by nesting"
    nested = _finding(gold, "overlap", meaning, alone.format("Crosses(a, b)"))
    yield nested._replace(formula="Crosses(a, b), Entity(a, s) => COUNT(t: Entity(b, t)) = 0")
    formula = "Inside(a, b), Entity(b, {}) => COUNT(t: Entity(a, t)) = 0"
    never = _finding(gold, "nesting", "No entity holds another", alone.format("Inside(b, a)"))
    never = never._replace(formula=formula.format("s"), fewest=SUPPORT)
    if never.holds:
        yield never
        return
    by_type = "Entity(a, +t) => COUNT(b: Inside(b, a)) = 0"
    for name, finding in _findings(gold, "nesting", "{} holds no other entity", by_type).items():
        yield finding._replace(formula=formula.format(spell(name)))


def _relations(gold: Sequence[World]) -> Iterator[Finding]:
    link, back = "Relation(a, b, +r)", "Relation(b, a, r)"
    symmetric = _findings(gold, "symmetric", "{} goes both ways", f"{link} => {back}")
    one_way = _findings(gold, "one-way", "{} goes one way", f"{link} => !{back}")
    one_tail = _findings(gold, "one-partner", "A head of {} has one tail", f"COUNT(b: {link}) <= 1")
    one_head = _findings(gold, "one-partner", "A tail of {} has one head", f"COUNT(a: {link}) <= 1")
    ends, _ = parse_pattern(OBSERVED, f"{link} => Entity(a, +s) ^ Entity(b, +t)")
    for (name,), outcomes in ends.observe(gold).items():
        yield from _signature(spell(name), outcomes)
        yield symmetric[name]._replace(fewest=2)
        typed = [outcome[0] for outcome in outcomes if len(outcome) == 1]  # ends of one type each
        heads, tails = ({pair[end] for pair in typed} for end in (0, 1))
        if heads & tails:  # else the signature says so already
            yield one_way[name]
        yield from (one_tail[name], one_head[name])


def _signature(relation: str, outcomes: Outcomes) -> Iterator[Finding]:
    """The types that a relation joins, leaving out the rarest pairs as far as tolerance allows."""
    seen = labels_in(outcomes)
    usual, exceptions = sorted(seen, key=lambda pair: (-seen[pair], pair)), 0
    while exceptions + seen[usual[-1]] <= TOLERANCE * outcomes.total():
        exceptions += seen[usual.pop()]
    heads, tails = ({pair[end] for pair in usual} for end in (0, 1))
    yield Finding(
        "signature",
        f"{relation} goes from {_either(heads)} to {_either(tails)}",
        f"Relation(a, b, {relation}) => {_typed('a', heads)} ^ {_typed('b', tails)}",
        Support.of(AnyOf(tuple((a, b) for a in heads for b in tails)), outcomes),
        fewest=1,
    )
    for head in sorted(heads):
        if (own := {tail for first, tail in usual if first == head}) != tails:
            cases = Counter({it: n for it, n in outcomes.items() if any(p[0] == head for p in it)})
            yield Finding(
                "signature",
                f"From {spell(head)}, {relation} goes to {_either(own)}",
                f"Relation(a, b, {relation}), Entity(a, {spell(head)}) => {_typed('b', own)}",
                Support.of(AnyOf(tuple((head, tail) for tail in own)), cases),
            )


def _either(labels: set[str]) -> str:
    return " or ".join(map(spell, sorted(labels)))


def _typed(variable: str, labels: set[str]) -> str:
    options = " v ".join(f"Entity({variable}, {spell(label)})" for label in sorted(labels))
    return f"({options})" if len(labels) > 1 else options


def _linked(gold: Sequence[World]) -> Iterator[Finding]:
    """The types that are marked only where they take part in a relation."""
    for role, ends in (("head", "a, b"), ("tail", "b, a")):
        rule = f"Entity(a, +t) => COUNT(b, r: Relation({ends}, r)) >= 1"
        yield from _findings(
            gold, "linked", f"Each {{}} is the {role} of a relation", rule
        ).values()
