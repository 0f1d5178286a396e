"""Rules for a padded instance, of which every smaller one is a special case.

The special case fixes variables: its absent atoms are false, and its facts true. For that to give
the answers of the instance alone, the rules change in three ways.

- The closed predicates whose facts vary become open.
- A `!` key becomes `?`, and may go without a label only where a switch says that it is empty.
- A rule that absent atoms do not settle applies only where a switch says its constant is there.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jointie.mln.grounding.formulas import (
    CountRange,
    Differ,
    Every,
    Literal,
    Node,
    Normaliser,
    Reaches,
    Some,
)
from jointie.mln.inference.prepared import FALSE, FREE, TRUE, States
from jointie.mln.language.syntax import (
    And,
    Atom,
    Constant,
    Exists,
    Formula,
    Implies,
    Not,
    Or,
    Predicate,
    Program,
    Rule,
    Variable,
    atoms_in,
    free_variables,
    is_numeric,
    parts_of,
)
from jointie.solvers.arrays import Bools

EMPTY, PRESENT = "#empty ", "#present "  # then a predicate's name, or a type's


class Unpaddable(Exception):
    """Fixing variables cannot make these rules' padded instance equal a smaller one."""


@dataclass(frozen=True)
class Padding:
    program: Program  # with the original's rules first, in their order
    switches: tuple[Predicate, ...]

    def states(self, live: Mapping[str, Bools]) -> dict[str, States]:
        """Each switch as a row of cells for each instance, given its atoms that are not absent."""
        states = {}
        for name, used in self.used(live).items():
            # An empty key's rule turns its switch on, which is cheaper than holding it so.
            on, off = (FALSE, FREE) if name.startswith(EMPTY) else (TRUE, FALSE)
            states[name] = cells = np.full((len(used), used[0].size + 1), off, np.int8)
            np.copyto(cells[:, :-1], on, where=used.reshape(len(used), -1))
        return states

    def candidates(self, live: Mapping[str, Bools]) -> dict[str, Bools]:
        """Of each switch, beside these atoms. A key that has none of them must be empty."""
        used = self.used(live)
        return {
            name: np.ones_like(own) if name.startswith(EMPTY) else own for name, own in used.items()
        }

    def used(self, live: Mapping[str, Bools]) -> dict[str, Bools]:
        """By switch, the keys or constants that these atoms have."""
        found: dict[str, Any] = {}
        for switch in self.switches:
            if (name := switch.name.removeprefix(EMPTY)) in live:
                labels = self.program.predicates[name].labels
                found[switch.name] = live[name].any(tuple(1 + column for column in labels))
                continue
            found[switch.name] = np.logical_or.reduce(
                [
                    array.any(tuple({*range(1, array.ndim)} - {axis}))
                    for name, array in live.items()
                    for axis, kind in enumerate(self.program.predicates[name].types, 1)
                    if (kind,) == switch.types
                ]
            )
        return found

    def always_on(self, shared: Mapping[str, Collection[tuple]]) -> dict[str, list[tuple]]:
        return {
            PRESENT + kind: [(constant,) for constant in constants]
            for kind, constants in named_constants(self.program, shared).items()
            if PRESENT + kind in self.program.predicates
        }


def named_constants(
    program: Program, shared: Mapping[str, Collection[tuple]]
) -> dict[str, list[Any]]:
    """By type, those that the rules or the shared facts name. They are in every instance."""
    rows: list[tuple[str, Sequence[str | None]]] = [
        (atom.predicate, [it.text if isinstance(it, Constant) else None for it in atom.terms])
        for rule in program.rules
        for atom in atoms_in(rule.formula)
    ]
    rows += [(n, row) for facts in (program.facts, shared) for n in facts for row in facts[n]]
    named: dict[str, list[Any]] = {}
    for name, row in rows:
        for kind, constant in zip(program.predicates[name].types, row, strict=True):
            if constant is not None:
                named.setdefault(kind, []).append(constant)
    return named


def needing_every_key(program: Program) -> set[str]:
    """The predicates with an atom whose being false does not make its rule hold.

    For any other, leaving out the groundings of a key is the same as making its atoms false.
    """
    needed = set()
    for rule in program.rules:
        node = Normaliser(program)(rule.formula)
        parts = node.parts if isinstance(node, Some) else (node,)
        settling = {it.base for it in parts if isinstance(it, Literal) and not it.positive}
        needed |= {atom.predicate for atom in atoms_in(rule.formula) if atom not in settling}
    return needed


def padding(program: Program, names: Collection[str]) -> Padding:
    """For instances that may differ in any atom of the named predicates."""
    predicates = dict(program.predicates)
    kinds = {kind for name in names for kind in predicates[name].types}
    loose = kinds - program.domains.keys()  # an instance may lack any constant of these
    facts = {name for name in names if predicates[name].closed}
    for rule in program.derivations:
        for atom in atoms_in(And((rule.head, *rule.body))):
            read = predicates[atom.predicate]
            if read.name in names or not read.closed or loose.intersection(read.types):
                raise Unpaddable
    if any(map(is_numeric, kinds)):
        raise Unpaddable

    predicates |= {name: Predicate(name, predicates[name].types) for name in facts}
    if not facts.isdisjoint(program.facts):
        raise Unpaddable
    opened = replace(program, predicates=predicates)
    rules = [_guarded(program, opened, rule, loose, facts) for rule in program.rules]
    used = {atom.predicate for rule in rules for atom in atoms_in(rule.formula)}
    switches = [
        Predicate(PRESENT + kind, (kind,)) for kind in sorted(loose) if PRESENT + kind in used
    ]
    for name in names:
        predicate = predicates[name]
        if not predicate.optional and 0 < len(predicate.labels) < len(predicate.types):
            switch, keyed = _keyed(predicate)
            predicates[name] = replace(predicate, optional=True)
            switches.append(switch)
            rules += keyed
    predicates |= {switch.name: switch for switch in switches}
    return Padding(replace(program, predicates=predicates, rules=tuple(rules)), tuple(switches))


def _keyed(predicate: Predicate) -> tuple[Predicate, list[Rule]]:
    """The switch is true just where the key has no label. Any slack would be more circuit."""
    terms = [Variable(f"x{column}") for column in range(len(predicate.types))]
    key = predicate.key_columns
    switch = Predicate(EMPTY + predicate.name, tuple(predicate.types[column] for column in key))
    labels = tuple(terms[column].name for column in predicate.labels)
    empty = Atom(switch.name, tuple(terms[column] for column in key))
    labelled = Atom(predicate.name, tuple(terms))
    formulas = Or((empty, Exists(labels, labelled))), Implies(empty, Not(labelled))
    return switch, [Rule(formula, math.inf) for formula in formulas]


def _guarded(
    program: Program, opened: Program, rule: Rule, loose: set[str], facts: set[str]
) -> Rule:
    """The rule, so that a grounding with an absent constant holds or, if soft, is decided."""
    normalise = Normaliser(program)
    node = normalise(rule.formula)
    sums = any(isinstance(part, Reaches) for part in _parts(node))
    reads_facts = not facts.isdisjoint(atom.predicate for atom in atoms_in(rule.formula))
    gives_numbers = sums or isinstance(rule.weight, Variable)
    if reads_facts and (gives_numbers or Normaliser(opened)(rule.formula) != node):
        raise Unpaddable  # grounding must know facts that give it numbers, or select for EXIST
    if sums and not rule.hard:  # `template` cannot tell when absent atoms fix such a sum
        raise Unpaddable

    def may_lack(variable: str) -> bool:
        return not loose.isdisjoint(normalise.types[variable])

    for count in _parts(node):
        for addend in count.addends if isinstance(count, Reaches) else [count]:
            for variable in filter(may_lack, getattr(addend, "variables", ())):
                if _without(variable, addend.body) is not False:  # type: ignore[union-attr]
                    raise Unpaddable
    guards: list[Formula] = []
    for variable in filter(may_lack, free_variables(rule.formula)):
        value = _without(variable, node)
        if value is None or (rule.hard and not value):
            if len(kinds := normalise.types[variable]) > 1:
                raise Unpaddable
            guards.append(Atom(PRESENT + min(kinds), (Variable(variable),)))
    formula = rule.formula
    if reads_facts and not rule.hard and _facts_imply_conjunction(program, formula):
        formula = And(parts_of(formula))  # false facts decide both, and this one needs no helper
    return replace(rule, formula=Implies(And(tuple(guards)), formula) if guards else formula)


def _facts_imply_conjunction(program: Program, formula: Formula) -> bool:
    return (isinstance(formula, Implies) and isinstance(formula.head, And)) and all(
        program.predicates[atom.predicate].closed for atom in atoms_in(formula.body)
    )


def _parts(node: Node) -> Iterator[Node]:
    yield node
    match node:
        case Every(parts) | Some(parts):
            inner = list(parts)
        case Differ(left, right):
            inner = [left, right]
        case CountRange(_, body):
            inner = [body]
        case Reaches(addends):
            inner = [addend.body for addend in addends]
        case _:
            inner = []
    for part in inner:
        yield from _parts(part)


def _without(variable: str, node: Node) -> bool | None:
    """The node's value where every atom with this variable is false; None if it is still open."""
    match node:
        case Literal(Atom(_, terms), positive):
            if any(isinstance(term, Variable) and term.name == variable for term in terms):
                return not positive
        case Every(parts) | Some(parts):
            values, decisive = {_without(variable, part) for part in parts}, isinstance(node, Some)
            if decisive in values or None not in values:
                return decisive if decisive in values else not decisive
        case Differ(left, right):
            values = {_without(variable, left), _without(variable, right)}
            if None not in values:
                return len(values) == 2
        case CountRange(_, body, low):
            if _without(variable, body) is False:
                return low == 0
    return None
