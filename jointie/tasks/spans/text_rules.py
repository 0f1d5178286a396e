"""Rules that speak of the text: the facts that they read, and their advice to the scorer.

Inference chooses only among candidates, so a rule that knows better than the scorer must be heard
before those are drawn up. Each rule about one span at a time gives every span of the text a bonus,
and the scorer proposes the spans that are likely with their bonuses.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jointie.extraction.passage import Passage
from jointie.extraction.text import Range
from jointie.mln.errors import InputError, Place
from jointie.mln.grounding import ground
from jointie.mln.grounding.network import Network
from jointie.mln.instance import Instance
from jointie.mln.language.syntax import (
    And,
    Atom,
    Constant,
    Formula,
    Program,
    Variable,
    atoms_in,
    free_variables,
)
from jointie.tasks.spans.atoms import LAYOUT, name_of

DECLARATIONS = """\
// What rules may say of a span's text. Words are in lower case, and punctuation marks are words.
*Text(span, text)  // all of it, as it is spelt
*Word(span, word)  // each of its words
*First(span, word)
*Last(span, word)
*Before(span, word)  // the word before it, if there is one
*After(span, word)
*Start(span, int_)  // how many words of the document come before it
*End(span, int_)  // and how many come after it
"""
PREDICATES = ("Text", "Word", "First", "Last", "Before", "After", "Start", "End")
DEMAND = 1000.0  # the bonus of a span that a hard rule demands, which outweighs any scorer


def facts(passage: Passage, spans: Iterable[Range], predicates: Collection[str]) -> dict[str, Any]:
    """The rows of these predicates, for ranges of tokens."""
    words = [word.lower() for word in passage.words]
    rows: dict[str, list[tuple[str, Any]]] = {predicate: [] for predicate in predicates}
    for first, last in spans:
        start, end = passage.characters(first, last)
        name = name_of((start, end))
        values: dict[str, Iterable[Any]] = {
            "Text": [" ".join(passage.text[start:end].split())] if "Text" in rows else [],
            "Word": dict.fromkeys(words[first:last]),
            "First": [words[first]],
            "Last": [words[last - 1]],
            "Before": words[max(0, first - 1) : first],
            "After": words[last : last + 1],
            "Start": [first],
            "End": [len(words) - last],
        }
        for predicate, own in rows.items():
            own += [(name, value) for value in values[predicate]]
    return rows


class Advice(NamedTuple):
    """What the rules say of a window's spans, by first token, length less one, and type."""

    types: list[str]
    soft: np.ndarray  # what the soft rules add to a span's score
    hard: np.ndarray  # -inf where a hard rule forbids it, and `DEMAND` where one demands it
    wanted: np.ndarray  # whether a `:=` rule makes it a candidate

    def place(self, first: int, last: int, label: str) -> tuple[int, int, int]:
        return first, last - first - 1, self.types.index(label)


class Guide:
    """The rules of a program that speak of the text, ready to advise a scorer of these types."""

    def __init__(self, program: Program, types: Sequence[str], longest: int) -> None:
        declared = program.domains.get("type", ())
        self.types = list(dict.fromkeys([*types, *declared]))
        self.longest = longest
        self._program = program
        bodies = [And((it.head, *it.body)) for it in (*program.derivations, *program.scopes)]
        everything = And((*bodies, *(rule.formula for rule in program.rules)))
        self.predicates = [name for name in PREDICATES if name in self._closed_in(everything)]
        rules = tuple(it for it in program.rules if it.weight and self._is_local(it.formula))
        scopes = tuple(it for it in program.scopes if self._is_local(And((it.head, *it.body))))
        entity = replace(program.predicates["Entity"], labels=(), optional=False)
        bare = replace(program, predicates=program.predicates | {"Entity": entity}, structures=())
        self._rules = replace(bare, rules=rules, scopes=())
        self._scopes = replace(bare, rules=(), scopes=scopes)
        self._check_words(everything)

    @property
    def has_advice(self) -> bool:
        return bool(self._rules.rules or self._scopes.scopes)

    def advice(self, passage: Passage, first: int, last: int) -> Advice:
        """For the window over these tokens."""
        length = last - first
        shape = (length, min(length, self.longest), len(self.types))
        starts, extras = np.nonzero(np.arange(length)[:, None] + np.arange(shape[1]) < length)
        spans = (first + np.stack([starts, starts + extras + 1], 1)).tolist()
        names = [name_of(passage.characters(*span)) for span in spans]
        known = facts(passage, spans, self.predicates)
        advice = Advice(self.types, np.zeros(shape), np.zeros(shape), np.zeros(shape, bool))

        atoms = [(name, label, 0.0) for name in names for label in self.types]
        network = ground(self._rules, [Instance({"Entity": atoms}, known)])
        soft, hard = _gains(network, len(names), len(self.types))
        advice.soft[starts, extras] = soft
        advice.hard[starts, extras] = np.where(hard < 0, -np.inf, DEMAND * np.sign(hard))

        if self._scopes.scopes:
            network = ground(self._scopes, [Instance({}, known)])
            made = {atom.constants for atom in network.atoms(np.arange(network.atom_count))}
            advice.wanted[starts, extras] = [[(a, t) in made for t in self.types] for a in names]
        return advice

    def _closed_in(self, formula: Formula) -> set[str]:
        """The closed predicates that the formula reads, also by way of `:-` rules."""
        found = {atom.predicate for atom in atoms_in(formula)}
        for _ in self._program.derivations:
            for derivation in self._program.derivations:
                if derivation.head.predicate in found:
                    found |= {atom.predicate for atom in atoms_in(And(derivation.body))}
        declared = self._program.predicates
        return {name for name in found if declared[name].closed}

    def _is_local(self, formula: Formula) -> bool:
        """Whether it is about the text and the type of one span at a time."""
        closed = self._closed_in(formula)
        others = {atom.predicate for atom in atoms_in(formula)} - closed
        spans = set(self._terms(formula, "span"))
        if others != {"Entity"} or closed & set(LAYOUT) or len(spans) != 1:
            return False
        (span,) = spans
        is_free = isinstance(span, Variable) and span.name in free_variables(formula)
        return is_free and bool(closed & set(PREDICATES))

    def _terms(self, formula: Formula, type_name: str) -> Iterator[Any]:
        for atom in atoms_in(formula):
            columns = zip(atom.terms, self._program.predicates[atom.predicate].types, strict=True)
            yield from (term for term, name in columns if name == type_name)

    def _check_words(self, everything: Formula) -> None:
        """A word with a capital or a space in it would never match."""
        if not self.predicates:
            return
        listed = (
            Atom(name, tuple(map(Constant, row)), self._program.predicates[name].place)
            for name, rows in self._program.facts.items()
            for row in rows
        )
        for atom in (*atoms_in(everything), *listed):
            for term in self._terms(atom, "word"):
                if isinstance(term, Constant):
                    _check_word(term.text, atom.place)


def _check_word(word: str, place: Place | None) -> None:
    if word.split() != [word]:
        raise InputError(f'"{word}" is not one word; match a phrase with Text(a, "{word}")', place)
    if word != word.lower():
        remedy = f'write "{word.lower()}", or match a whole span as it is spelt with Text'
        raise InputError(f'words are in lower case, so "{word}" never occurs; {remedy}', place)


def _gains(network: Network, spans: int, types: int) -> tuple[np.ndarray, np.ndarray]:
    """By span and type: the weight of the soft groundings that the atom mends, less those that it
    breaks, and the same count for hard ones. No grounding ties two spans, so all go at once."""
    problem, atoms = network.problem, network.atom_count
    rows = np.full(atoms, -1)
    rows[network.entries.variable] = network.entries.row
    span, kind = np.divmod(rows, types)
    components = problem.constraints.components
    span_of_component = np.zeros(components.number, np.int64)
    span_of_component[components.of_variable[:atoms]] = span
    first_variables = problem.constraints.first_variables
    span_of_row = span_of_component[components.of_variable[first_variables]]
    is_hard = np.isinf(problem.weights)
    costs = np.where(is_hard, 0, np.abs(problem.weights))

    def lost(true: np.ndarray) -> np.ndarray:
        values = np.zeros(len(problem.scores), bool)
        values[:atoms] = true
        violated = problem.violated(network.completed(values))
        return np.array([np.bincount(span_of_row, violated * it, spans) for it in (costs, is_hard)])

    without = lost(np.zeros(atoms, bool))
    soft, hard = np.stack([without - lost(kind == number) for number in range(types)], 2)
    return soft, hard
