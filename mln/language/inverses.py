"""The spellings of ground atoms under `#inverse`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jointie.mln.constants import text_of
from jointie.mln.language.syntax import Atom, Constant, Definition, Predicate, Program

Spelling = tuple[str, tuple[Any, ...]]  # a predicate and its constants


def directions(program: Program) -> Iterator[tuple[Atom, Atom]]:
    """Each `#inverse`, from left to right and from right to left."""
    for inverse in program.inverses:
        yield inverse.left, inverse.right
        yield inverse.right, inverse.left


def as_scopes(program: Program) -> list[Definition]:
    """`:=` rules that make every spelling of a candidate a candidate."""
    return [
        Definition(target, (source,), None, target.place, "#inverse")
        for source, target in directions(program)
    ]


def spellings(program: Program, predicate: str, constants: Sequence[Any]) -> list[Spelling]:
    """Every way to write the atom, the given one first."""
    found = [(predicate, tuple(constants))]
    seen = {as_texts(found[0])}
    for name, row in found:  # it grows while it is read
        for source, target in directions(program):
            other = _respelt(row, source, target) if source.predicate == name else None
            if other and as_texts(other) not in seen:
                seen.add(as_texts(other))
                found.append(other)
    return found


def in_one_spelling(
    program: Program, atoms: Mapping[str, Sequence[Sequence[Any]]]
) -> dict[str, list[tuple[Any, ...]]]:
    """Each atom once under each of its predicates, in the spelling that sorts first there, so that
    gold and answers compare."""
    found: dict[str, dict[Spelling, tuple[Any, ...]]] = {name: {} for name in atoms}
    for name, rows in atoms.items():
        for row in rows:
            last_first = sorted(spellings(program, name, row), key=as_texts, reverse=True)
            for first in dict(last_first).items():
                found.setdefault(first[0], {}).setdefault(as_texts(first), first[1])
    return {name: list(rows.values()) for name, rows in found.items()}


def keeps_keys(program: Program, predicate: Predicate) -> bool:
    """Whether the other spellings of a key's atoms are all of one key, as with a pair's labels."""

    def key(atom: Atom) -> set[Any]:
        return {term for at, term in enumerate(atom.terms) if at not in predicate.labels}

    return all(
        source.predicate == predicate.name and key(source) == key(target)
        for source, target in directions(program)
        if target.predicate == predicate.name
    )


def as_texts(atom: Spelling) -> Spelling:
    return atom[0], tuple(map(text_of, atom[1]))


def _respelt(row: tuple[Any, ...], source: Atom, target: Atom) -> Spelling | None:
    """None if the row does not fit the source."""
    if len(row) != len(source.terms):
        return None
    for term, constant in zip(source.terms, row, strict=True):
        if isinstance(term, Constant) and term.text != text_of(constant):
            return None
    values = dict(zip(source.terms, row, strict=True))
    constants = (term.text if isinstance(term, Constant) else values[term] for term in target.terms)
    return target.predicate, tuple(constants)
