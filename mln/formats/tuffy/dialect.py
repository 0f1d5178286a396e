"""The names, constants, numbers and rules that real Tuffy reads correctly."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from jointie.mln.language.printer import expression_text
from jointie.mln.language.syntax import (
    And,
    Atom,
    Call,
    Condition,
    Constant,
    Formula,
    Implies,
    Not,
    Offset,
    Or,
    Rule,
    Term,
    Variable,
)
from jointie.mln.language.tokens import KEYWORDS

INSTANCE = "instance"  # the type of the first column of every predicate
_PLAIN = re.compile(r"(?!x__)[A-Za-z][A-Za-z0-9_]*|0|[1-9][0-9]{0,8}")


class Names:
    """Hands out short ASCII names that differ by more than case, since they become SQL names."""

    def __init__(self, initial: str, taken: Iterable[str] = ()) -> None:
        self._initial = initial
        self._taken = {name.lower() for name in (*KEYWORDS, "FD", "priorProb", *taken)}

    def new(self, wish: str) -> str:
        name = stem = re.sub(r"\W", "_", wish, flags=re.ASCII)[:32].strip("_")
        if not stem[:1].isalpha() or (self._initial.islower() and not stem[0].islower()):
            name = stem = self._initial + stem
        number = 1
        while name.lower() in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name.lower())
        return name


@lru_cache(maxsize=1 << 16)
def safe_constant(text: str) -> str:
    """The text itself if Tuffy's output keeps it intact, else a spelling that no other text has."""
    if _PLAIN.fullmatch(text):
        return text
    return "x__" + re.sub(r"[^A-Za-z0-9]", lambda odd: f"_{ord(odd[0]):x}_", text)


def decimal(number: float) -> str:
    return np.format_float_positional(number + 0.0, trim="-")  # Tuffy cannot read "-0"


class Table(NamedTuple):
    """A predicate as it is declared to Tuffy, less the column for the instance."""

    name: str
    types: tuple[str, ...]

    def atom(self, instance: str, terms: Iterable[str]) -> str:
        return f"{self.name}({', '.join((instance, *terms))})"


class _Literal(NamedTuple):
    true: bool
    part: Atom | Condition


def lifted(rule: Rule, tables: Mapping[str, Table], unsafe: Container[str] = ()) -> str | None:
    """The rule in Tuffy's dialect, or None unless Tuffy is sure to give it our meaning.

    That takes one clause without quantifiers, whose negated atoms bind all its variables.
    """
    formula = rule.formula
    sides = (formula.body, formula.head) if isinstance(formula, Implies) else (And(()), formula)
    body, head = _literals(sides[0], And), _literals(sides[1], Or)
    if body is None or head is None:
        return None
    clause = [*(_Literal(not true, part) for true, part in body), *head]
    atoms = [part for _, part in clause if isinstance(part, Atom)]
    if any(atom.predicate in unsafe for atom in atoms):
        return None
    uses = Counter(_key(term) for _, part in clause for term in _terms(part))
    bound = {
        _key(term)
        for true, part in clause
        if not true and isinstance(part, Atom)
        for term in part.terms
    }
    numeric = [
        _key(term)
        for atom in atoms
        for term, kind in zip(atom.terms, tables[atom.predicate].types, strict=True)
        if kind == "float_"
    ]
    if any(isinstance(term, Variable) and term not in bound for term in uses):
        return None
    if any(isinstance(term, Offset) for term in uses):
        return None
    kinds = {
        (_key(term), kind)
        for atom in atoms
        for term, kind in zip(atom.terms, tables[atom.predicate].types, strict=True)
        if isinstance(term, Variable)
    }
    if len(kinds) > len(dict(kinds)):  # Tuffy's domain for a variable of two types is unclear
        return None
    if any(isinstance(term, Constant) or uses[term] > 1 for term in numeric):
        return None
    if isinstance(rule.weight, Variable) and (
        rule.weight not in numeric or any(isinstance(term, Constant) for term in uses)
    ):
        return None
    if not all(any(isinstance(part, Atom) for _, part in side) for side in (body, head)):
        body, head = [], clause
    return _text(rule, body, head, tables, list(uses))


def _key(term: Term) -> Term:
    return Variable(term.name) if isinstance(term, Variable) else term


def _terms(part: Atom | Condition) -> tuple[Term, ...]:
    return part.terms if isinstance(part, Atom) else part.test.arguments  # type: ignore[union-attr,return-value]


def _literals(side: Formula, joiner: type[And | Or]) -> list[_Literal] | None:
    literals = []
    for formula in side.parts if isinstance(side, joiner) else (side,):
        part = formula.part if isinstance(formula, Not) else formula
        match part:
            case Atom() | Condition(Call("=" | "!=", (Variable(), Variable() | Constant()))):
                literals.append(_Literal(part is formula, part))
            case _:
                return None
    return literals


def _text(
    rule: Rule,
    body: list[_Literal],
    head: list[_Literal],
    tables: Mapping[str, Table],
    terms: list[Term],
) -> str:
    names = Names("x")
    spelt = {
        term: f'"{safe_constant(term.text)}"'
        if isinstance(term, Constant)
        else names.new(expression_text(term))
        for term in terms
    }
    instance = names.new("d")

    def side_text(side: list[_Literal], separator: str) -> str:
        atoms, tests = [], []  # Tuffy wants comparisons last
        for true, part in side:
            words = [spelt[_key(term)] for term in _terms(part)]
            if isinstance(part, Atom):
                atom = tables[part.predicate].atom(instance, words)
                atoms.append(atom if true else f"!{atom}")
            else:
                equal = isinstance(part.test, Call) and part.test.function == "="
                tests.append((" = " if equal == true else " != ").join(words))
        return separator.join(atoms + tests)

    clause = " => ".join(filter(None, (side_text(body, ", "), side_text(head, " v "))))
    return weighted(
        clause, spelt[rule.weight] if isinstance(rule.weight, Variable) else rule.weight
    )


def weighted(clause: str, weight: float | str) -> str:
    """A rule with a number or a variable as its weight."""
    if isinstance(weight, str):
        return f"{weight}: {clause}"
    return f"{clause}." if weight == np.inf else f"{decimal(weight)} {clause}"
