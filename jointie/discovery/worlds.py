"""The true atoms of one instance, and the bindings under which some literals hold in them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from jointie.mln.constants import WHOLE, text_of
from jointie.mln.language.syntax import (
    Atom,
    Call,
    Condition,
    Constant,
    Formula,
    Not,
    Offset,
    Term,
    Variable,
)

Row = tuple[str, ...]
Binding = dict[str, str]


class Table:
    """The true atoms of one predicate, indexed by whichever columns a join knows."""

    def __init__(self, rows: Iterable[Sequence[Any]] = ()) -> None:
        self.rows: list[Row] = list(dict.fromkeys(tuple(map(text_of, row)) for row in rows))
        self._indexes: dict[tuple[int, ...], dict[Row, list[Row]]] = {}

    def having(self, known: Mapping[int, str]) -> Sequence[Row]:
        """The rows with these constants in these columns."""
        columns = tuple(known)
        if columns not in self._indexes:
            index: dict[Row, list[Row]] = defaultdict(list)
            for row in self.rows:
                index[tuple(row[column] for column in columns)].append(row)
            self._indexes[columns] = index
        return self._indexes[columns].get(tuple(known.values()), ())


World = Mapping[str, Table]


def bindings(parts: Sequence[Formula], world: World, given: Binding) -> Iterator[Binding]:
    """Each extension of the given binding that makes all the parts true.

    A part is an atom or, once its variables are bound, a negated atom or ``x != y``.
    """
    if not parts:
        yield given
        return
    match parts[0]:
        case Atom() as atom:
            extended = _matches(atom, world, given)
        case Not(Atom() as atom):
            extended = [] if _matches(atom, world, given) else [given]
        case Condition(Call("!=", (Variable(left), Variable(right)))):
            extended = [given] if given[left] != given[right] else []
        case other:
            raise ValueError(f"a pattern cannot have the part {other}")
    for binding in extended:
        yield from bindings(parts[1:], world, binding)


def _matches(atom: Atom, world: World, given: Binding) -> list[Binding]:
    """An unbound variable may occur only once in the atom, and not in an offset."""
    known, unknown = {}, {}
    for column, term in enumerate(atom.terms):
        if isinstance(term, Variable) and term.name not in given:
            unknown[term.name] = column
        else:
            known[column] = _value(term, given)
    rows = world[atom.predicate].having(known) if atom.predicate in world else ()
    return [given | {name: row[column] for name, column in unknown.items()} for row in rows]


def _value(term: Term, given: Binding) -> str:
    match term:
        case Constant(text):
            return text
        case Variable(name):
            return given[name]
        case Offset(Variable(name), by):
            return str(int(given[name]) + by) if WHOLE.fullmatch(given[name]) else ""
    raise ValueError(f"a pattern cannot have the term {term}")
