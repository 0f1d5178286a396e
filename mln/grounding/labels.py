"""Labels on which the rules, the declarations and the data disagree.

A rule about `Persn` is valid, and never meets the data's `Person`. What is surely a slip is an
error. What sparse data could also explain is a warning. Words and names are not labels: a rule
about `Cat` is right beside facts with `Cats`.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from jointie.mln.constants import WHOLE, Constants
from jointie.mln.errors import InputError, Place, nearest, others
from jointie.mln.grounding.given import GivenAtoms, error_in
from jointie.mln.grounding.relation import distinct
from jointie.mln.instance import Instance
from jointie.mln.language.checker import check_member
from jointie.mln.language.printer import expression_text
from jointie.mln.language.syntax import (
    And,
    Atom,
    Constant,
    Formula,
    Offset,
    Predicate,
    Program,
    Variable,
    atoms_in,
    compared_constants,
    free_variables,
    is_numeric,
    variable_in,
)
from jointie.mln.language.tokens import quote
from jointie.mln.notes import Note
from jointie.solvers.arrays import Ints

Tables = Mapping[str, GivenAtoms]
Column = tuple[str, int]  # of a predicate's relation, whose first is the instance

# A table of scores that has the same labels for this many keys shows all of a model's labels.
FULL_TABLE_KEYS, FULL_TABLE_LABELS = 20, 3
# Data that lacks more of the rules' labels than this is sparse, so a label's absence shows little.
FEW_ABSENT = 3
_NO_CELLS = np.empty((0, 2), np.int32)
_SEPARATORS = re.compile(r"\s+|(?<=[^\W\d])[-_]+(?=[^\W\d])")


class _Finding(NamedTuple):
    instances: list[int]
    kind: str
    place: Place | None  # in the rules; none if the data is at fault
    text: str
    is_slip: bool


class _Mention(NamedTuple):
    """A constant in a rule, or in a shared fact."""

    predicate: Predicate
    place: Place | None
    is_hard: bool
    is_fact: bool = False


class _Lookalike(NamedTuple):
    """A variable whose name is a word."""

    variable: Variable
    column: Column
    is_lone: bool  # it joins nothing
    needs_constant: bool  # its atom has no other term, and the rule makes little sense with any


@dataclass
class _Type:
    name: str
    columns: list[Column] = field(default_factory=list)
    declared: set[str] = field(default_factory=set)
    named: dict[str, _Mention] = field(default_factory=dict)
    made: set[str] = field(default_factory=set)  # by definitions' heads, or in shared facts
    lookalikes: list[_Lookalike] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)  # those of `named` that any batch has had
    is_open: bool = False  # it is a column of an open predicate
    is_class: bool = False  # it is the last or the marked column of those, and never a key
    is_marked: bool = False
    is_in_facts: bool = False  # of instances, as words are

    @property
    def is_listed(self) -> bool:
        """One declared constant is only a special member, such as Root."""
        return len(self.declared) > 1

    def named_like(self, label: str) -> set[str]:
        """The named constants that are a slip of the hand away from the label."""
        alike = (text for part in _shortened(label) for text in self._by_shortened.get(part, ()))
        return {text for text in alike if text != label and _are_near(text, label)}

    @cached_property
    def _by_shortened(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for text in self.named:
            for part in _shortened(text):
                index[part].append(text)
        return index


class LabelChecks:
    def __init__(self, program: Program) -> None:
        self._program, self._types = program, _types_of(program)
        self._offsets: dict[Column, tuple[Offset, Place | None]] = {}
        for definition in (*program.derivations, *program.scopes):
            for term, kind, _ in self._terms(definition.head):
                if isinstance(term, Constant):
                    kind.made.add(term.text)
            self._read(And((definition.head, *definition.body)), is_hard=True)
        for inverse in program.inverses:
            self._read(And((inverse.left, inverse.right)), is_hard=True)
        for rule in program.rules:
            self._read(rule.formula, rule.hard)
        for name, rows in program.facts.items():
            self._read_facts(program.predicates[name], rows)

    def check(
        self,
        instances: Sequence[Instance],
        constants: Constants,
        scores: Tables,
        facts: Sequence[Tables],
        as_tuffy: bool,
    ) -> Iterator[tuple[int, Note]]:
        """The warnings, each with its instance. A slip is an error, except ``as_tuffy``."""
        batch = _Batch(constants, scores, facts, as_tuffy)
        for name in self._program.closed_types:
            self._refuse_strangers(self._types[name], batch, instances)
        for found in self._findings(batch):
            if found.is_slip and not as_tuffy:
                if found.place is None:
                    raise error_in(instances[found.instances[0]], found.text)
                raise InputError(found.text, found.place)
            note = Note(found.kind, found.place, found.text)
            yield from ((instance, note) for instance in found.instances)

    def _findings(self, batch: _Batch) -> Iterator[_Finding]:
        for kind in self._types.values():
            if is_numeric(kind.name):
                continue
            if kind.is_class or kind.is_listed or kind.named:
                data = batch.labels(kind.columns)
                kind.seen |= kind.named.keys() & data.counts.keys()
                if kind.lookalikes:
                    yield from _variables_like_labels(kind, batch, data)
                if not kind.declared.issuperset(data.counts):
                    yield from _undeclared(kind, batch) if kind.is_listed else _alike(kind, data)
                yield from _absent(kind, batch, data)
            elif kind.lookalikes:
                yield from _variables_like_labels(kind, batch, None)
        for (name, column), (offset, place) in self._offsets.items():
            kind = self._types[self._program.predicates[name].types[column - 1]]
            yield from _unnumbered(kind, name, batch.labels([(name, column)]), offset, place)

    def _refuse_strangers(self, kind: _Type, batch: _Batch, instances: Sequence[Instance]) -> None:
        data = batch.labels(kind.columns)
        for text in sorted(data.counts.keys() - kind.declared):
            try:
                check_member(self._program, kind.name, text)
            except InputError as error:
                raise error_in(instances[data.having([text])[0]], error.message) from None

    def _terms(self, atom: Atom) -> Iterator[tuple[object, _Type, Column]]:
        types = self._program.predicates[atom.predicate].types
        for column, (term, kind) in enumerate(zip(atom.terms, types, strict=True), 1):
            yield term, self._types[kind], (atom.predicate, column)

    def _read(self, formula: Formula, is_hard: bool) -> None:
        atoms, free = list(atoms_in(formula)), free_variables(formula)
        compared = list(compared_constants(formula))
        uses = Counter(variable_in(term) for atom in atoms for term in atom.terms)
        uses.update(variable for variable, _ in compared)
        for atom in atoms:
            predicate = self._program.predicates[atom.predicate]
            mention = _Mention(predicate, atom.place, is_hard)
            for term, kind, column in self._terms(atom):
                if isinstance(term, Offset):
                    self._offsets.setdefault(column, (term, atom.place))
                elif isinstance(term, Constant):
                    _name(kind, term.text, mention)
                elif isinstance(term, Variable):
                    for variable, constant in compared:
                        if variable.name == term.name:
                            _name(kind, constant.text, mention._replace(place=variable.place))
                    is_word = len(term.name) > 1 and term.name != kind.name
                    if is_word and term.name in free and not term.per_constant:
                        is_lone = uses[term] == 1
                        is_bare = is_lone and len(atom.terms) == 1 and not predicate.closed
                        needs_constant = is_bare and (is_hard or len(atoms) > 1)
                        kind.lookalikes.append(_Lookalike(term, column, is_lone, needs_constant))

    def _read_facts(self, predicate: Predicate, rows: Sequence[Sequence[str]]) -> None:
        """Where they hold labels, as a table of signatures does, they stand for rules."""
        mention = _Mention(predicate, predicate.place, is_hard=True, is_fact=True)
        for name, texts in zip(predicate.types, zip(*rows, strict=True), strict=True):
            kind = self._types[name]
            if kind.is_class or kind.is_listed:
                kind.named = dict.fromkeys(texts, mention) | kind.named
            else:
                kind.made.update(texts)


def _types_of(program: Program) -> dict[str, _Type]:
    types = {name: _Type(name) for each in program.predicates.values() for name in each.types}
    keys = set()
    for predicate in program.predicates.values():
        last = [len(predicate.types) - 1] if len(predicate.types) > 1 else []
        for column, name in enumerate(predicate.types):
            kind = types[name]
            kind.columns.append((predicate.name, column + 1))
            if predicate.closed:
                kind.is_in_facts |= predicate.name not in program.facts
                continue
            kind.is_open = True
            kind.is_marked |= column in predicate.labels
            if column not in (predicate.labels or last):
                keys.add(name)
    for kind in types.values():
        kind.declared = set(program.domains.get(kind.name, ()))
        kind.is_class = kind.is_open and kind.name not in keys
        kind.is_class &= kind.is_marked or not kind.is_in_facts
    return types


def _name(kind: _Type, text: str, mention: _Mention) -> None:
    """Of a constant's mentions, the first in an open atom matters most."""
    earlier = kind.named.setdefault(text, mention)
    if earlier.predicate.closed and not mention.predicate.closed:
        kind.named[text] = mention


def _absent(kind: _Type, batch: _Batch, data: _Labels) -> Iterator[_Finding]:
    """The constants that rules name, and that are neither declared nor ever in the data."""
    absent = kind.named.keys() - kind.declared - kind.made - kind.seen
    if not absent or not data.counts:
        return
    scored = batch.labels(kind.columns, scored_only=True)
    known = kind.declared | scored.counts.keys() if kind.is_listed or kind.is_class else set()
    has_labels = kind.is_listed or not kind.is_in_facts or scored.is_table(keys=2, labels=2)
    is_complete = kind.is_marked and scored.is_table(FULL_TABLE_KEYS, FULL_TABLE_LABELS)
    is_sparse = len(absent) > FEW_ABSENT and not kind.is_listed
    misspelt = _misspelt(kind, known, is_sparse) & absent if has_labels else set()
    if is_sparse and kind.seen:  # of a taxonomy in the facts, an instance has but few labels
        absent = {text for text in absent if text in misspelt or not kind.named[text].is_fact}
    doubtful = []
    for text in sorted(absent):
        mention = kind.named[text]
        is_ruled_out = (kind.is_listed and kind.is_open) or (is_complete and not mention.is_fact)
        if text in misspelt or is_ruled_out:
            yield _unknown(kind, [text], known, data, is_slip=True)
        elif kind.is_listed or batch.should_have(kind, mention):
            doubtful.append(text)
    if doubtful:
        yield _unknown(kind, doubtful, known or data.counts, data, is_slip=False)


def _misspelt(kind: _Type, known: Iterable[str], is_sparse: bool) -> set[str]:
    """The named constants that are surely slips for known labels, if the data lacks them."""
    found = set()
    for label in known:
        for text in kind.named_like(label):
            # Rules may name both Iceland and Ireland, and learned ones name every label.
            may_be_both = label in kind.named and (is_sparse or not kind.named[text].is_hard)
            if kind.is_listed or not (may_be_both or _differ_in_ending(text, label)):
                found.add(text)
    return found


def _unknown(
    kind: _Type, texts: list[str], known: Collection[str], data: _Labels, is_slip: bool
) -> _Finding:
    if near := near_miss(texts[0], known) or nearest(texts[0], known):
        hint = f"did you mean {quote(near)}?"
    else:
        shown = [*map(quote, sorted(known)[:8]), *(["..."] if len(known) > 8 else [])]
        hint = f"known: {', '.join(shown)}"
    text = (
        f"the {kind.name} {quote(texts[0])}{others(len(texts))} is neither declared nor in the data"
        f" ({hint}); if it is right, declare it in {kind.name} = {{...}}"
    )
    place = kind.named[texts[0]].place or Place("the rules")
    return _Finding(data.having(data.counts), f"absent {kind.name}", place, text, is_slip)


def _undeclared(kind: _Type, batch: _Batch) -> Iterator[_Finding]:
    """The labels of the scores that neither their declared type nor any rule has."""
    scored = batch.labels(kind.columns, scored_only=True)
    strangers = scored.counts.keys() - kind.declared - kind.named.keys()
    for instance, texts in scored.by_instance(strangers):
        meant = {text: near for text in texts if (near := near_miss(text, kind.declared))}
        first = next(iter(meant), texts[0])
        text = (
            f"the scores have {quote(first)}{others(len(texts))}, which the type {kind.name} lacks"
        )
        text += f" (did you mean {quote(meant[first])}?)" if meant else ""
        text += f"; if it is right, declare it in {kind.name} = {{...}}"
        yield _Finding([instance], f"undeclared {kind.name}", None, text, bool(meant))


def _alike(kind: _Type, data: _Labels) -> Iterator[_Finding]:
    """The labels of the data that differ only in case or spacing."""
    if not kind.is_class or kind.is_in_facts:
        return
    spellings: dict[str, list[str]] = defaultdict(list)
    for text in data.counts:
        if len(text) > 1:
            spellings[_folded(text)].append(text)
    usual: dict[str, str] = {}
    for texts in (texts for texts in spellings.values() if len(texts) > 1):
        known = [text for text in texts if text in kind.named or text in kind.declared]
        first = max(known or texts, key=data.counts.__getitem__)
        usual |= {text: first for text in texts if text != first and text not in known}
    for instance, texts in data.by_instance(usual):
        missed = [text for text in texts if usual[text] in kind.named]  # by a rule about the other
        first = (missed or texts)[0]
        text = (
            f"{quote(first)} and {quote(usual[first])}{others(len(texts))} are two labels of"
            f" {kind.name} that differ only in case or spaces; if that is right, declare both in"
            f" {kind.name} = {{...}}"
        )
        yield _Finding([instance], f"alike {kind.name}", None, text, bool(missed))


def _variables_like_labels(kind: _Type, batch: _Batch, data: _Labels | None) -> Iterator[_Finding]:
    """`Type(a, person)` has a variable, and so is about every type."""
    labels = set(kind.declared if kind.is_open or kind.is_listed else ())
    if data and kind.is_class and not kind.is_in_facts:
        labels.update(data.counts)
    for variable, column, is_lone, needs_constant in kind.lookalikes:
        name = variable.name
        meant = [text for text in labels if text == name or (is_lone and text.lower() == name)]
        if meant:
            instances, is_slip = [0], True
        elif is_lone and name in batch.constants:  # it may be a word of the text, by chance
            instances, is_slip = batch.labels([column]).having([name]), needs_constant
        else:
            continue
        constant = quote(min(meant, default=name))
        text = f"{name} is a variable here; rename it or, for the constant, write {constant}"
        if instances:
            place = variable.place or Place("the rules")
            yield _Finding(instances, f"variable {name}", place, text, is_slip)


def _unnumbered(
    kind: _Type, predicate: str, data: _Labels, offset: Offset, place: Place | None
) -> Iterator[_Finding]:
    """The constants that have no neighbours. A few special ones, such as a root, are usual."""
    numbers = [text for text in data.counts if WHOLE.fullmatch(text)]
    odd = data.counts.keys() - numbers - kind.declared - kind.named.keys()
    numbered = set(data.having(numbers)) if odd else set()
    for instance, texts in data.by_instance(odd):
        with_digits = [text for text in texts if any(map(str.isdigit, text))]
        is_slip = len(with_digits) > 1 or (len(texts) > 2 and instance not in numbered)
        text = (
            f"{predicate} has {quote(texts[0])}{others(len(texts))}, which is no plain whole"
            f" number, so it is never {expression_text(offset)}; number the positions, and declare"
            f" any special one in {kind.name} = {{...}}"
        )
        yield _Finding([instance], f"unnumbered {kind.name}", place, text, is_slip)


def near_miss(text: str, labels: Iterable[str]) -> str | None:
    """A label that the text is a slip of the hand away from."""
    return min((label for label in labels if _are_near(text, label)), default=None)


@lru_cache(maxsize=1 << 14)
def _are_near(one: str, other: str) -> bool:
    """Labels of one scheme are often close, as B-PER and I-PER, ARG0 and ARG1, or NNP and NNPS are.

    So an edit counts only among letters, after the first, and inside a word of some length.
    """
    short, long = sorted((_folded(one), _folded(other)), key=len)
    if short == long:
        return len(long) > 1
    same = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    short_rest, long_rest = short[same:], long[same:]
    if same == 0 or not (short_rest[:1] + long_rest[:1]).isalpha():
        return False
    if short_rest == long_rest[1:]:  # a letter too many
        return len(long) >= 5 and not _is_initial(max(one, other, key=len), same)
    if short_rest[1:] == long_rest[1:]:  # a wrong letter
        return len(long) >= 6 and not _is_initial(one, same)
    return short_rest == long_rest[1::-1] + long_rest[2:]  # two letters swapped


@lru_cache(maxsize=1 << 14)
def _shortened(text: str) -> set[str]:
    """The text, and the text less any one letter. Two that are near have one of these in common."""
    text = _folded(text)
    return {text, *(text[:at] + text[at + 1 :] for at, it in enumerate(text) if it.isalpha())}


def _differ_in_ending(one: str, other: str) -> bool:
    """Whether they are two forms of a word, as Employer and Employee, or Cause and Caused are."""
    one, other = _folded(one), _folded(other)
    return one != other and one.rstrip("ders") == other.rstrip("ders")


def _is_initial(label: str, at: int) -> bool:
    """Whether a word of the label starts at this place of its folded form, as the I of PER-I."""
    return at in np.cumsum([len(word) for word in _SEPARATORS.split(label)[:-1]])


@lru_cache(maxsize=1 << 14)
def _folded(text: str) -> str:
    return _SEPARATORS.sub("", text).casefold()


class _Batch(NamedTuple):
    constants: Constants
    scores: Tables
    facts: Sequence[Tables]
    as_tuffy: bool

    def labels(self, columns: Sequence[Column], scored_only: bool = False) -> _Labels:
        """Evidence has no scores, so there its facts show the labels."""
        parts = [self.scores] if scored_only and not self.as_tuffy else [self.scores, *self.facts]
        return _Labels(columns, parts, self.constants)

    def should_have(self, kind: _Type, mention: _Mention) -> bool:
        """Whether it is odd that the data lacks a constant which is mentioned so."""
        if self.as_tuffy:  # every open atom is a candidate, and the facts are all that there are
            return mention.predicate.closed and mention.predicate.name in self.facts[0]
        return kind.is_class and (mention.is_fact or mention.predicate.name in self.scores)


class _Labels:
    """The constants in some columns of a batch."""

    def __init__(
        self, columns: Sequence[Column], parts: Sequence[Tables], constants: Constants
    ) -> None:
        cells = [  # each with the instance before it
            part[name].rows[:, : column + 1 : column]
            for part in parts
            for name, column in columns
            if name in part
        ]
        self._cells = cells[0] if len(cells) == 1 else np.concatenate([_NO_CELLS, *cells])
        self._constants = constants
        counts = np.bincount(self._cells[:, 1])
        ids = counts.nonzero()[0]
        texts = map(constants.texts.__getitem__, ids.tolist())
        self.counts: dict[str, int] = dict(zip(texts, counts[ids].tolist(), strict=True))

    def is_table(self, keys: int, labels: int) -> bool:
        """Whether at least so many labels all occur equally often, and at least ``keys`` times."""
        counts = set(self.counts.values())
        return len(self.counts) >= labels and len(counts) == 1 and min(counts) >= keys

    def by_instance(self, texts: Collection[str]) -> Iterable[tuple[int, list[str]]]:
        """The instances that have some of the texts, each with those."""
        found: dict[int, list[str]] = defaultdict(list)
        if texts:
            for instance, number in distinct([self._of(texts)]).tolist():
                found[instance].append(self._constants.texts[number])
        return found.items()

    def having(self, texts: Iterable[str]) -> list[int]:
        return np.unique(self._of(texts)[:, 0]).tolist()

    def _of(self, texts: Iterable[str]) -> Ints:
        wanted = np.zeros(len(self._constants.texts), bool)
        wanted[[self._constants[text] for text in texts]] = True
        return np.ascontiguousarray(self._cells[wanted[self._cells[:, 1]]])
