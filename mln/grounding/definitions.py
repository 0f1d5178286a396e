"""`:-` and `:=` rules, which make atoms instead of constraining them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from graphlib import TopologicalSorter

import numpy as np

from jointie.mln.constants import Constants
from jointie.mln.grounding.bindings import JoinPlan, check_size
from jointie.mln.grounding.formulas import Normaliser, variables_of, ways
from jointie.mln.grounding.kernels import FALSE
from jointie.mln.grounding.relation import Relation, distinct
from jointie.mln.grounding.world import World, blaming
from jointie.mln.language.syntax import And, Atom, Constant, Definition, Offset, Program, atoms_in
from jointie.solvers.arrays import Ints


class CompiledDefinition:
    def __init__(
        self,
        program: Program,
        definition: Definition,
        constants: Constants,
        sources: Mapping[Atom, Hashable] | None = None,
    ) -> None:
        self.definition = definition
        self.predicate = definition.head.predicate
        normalise = Normaliser(program)
        head, body = normalise(definition.head), normalise(And(definition.body))
        self.plan = plan = JoinPlan(constants, normalise.types, sources or {}, program.facts)
        variables = tuple(dict.fromkeys(variables_of(body) + variables_of(head)))
        plan.bind(ways(body, ()), variables)
        self._columns, self._constants = [0], {}
        kinds = program.predicates[self.predicate].types
        for column, (term, kind) in enumerate(zip(definition.head.terms, kinds, strict=True), 1):
            if isinstance(term, Constant):
                self._constants[column] = constants[term.text]
            self._columns.append(0 if isinstance(term, Constant) else plan.column(term))
            if isinstance(term, Offset):  # it makes no new constant, so recursion ends
                plan.keep_within(self._columns[-1], [kind])

    def heads(self, world: World) -> Ints:
        """The rows of the head. Those of different chunks may repeat."""
        found, size = [], 0
        with blaming(self.definition, world.limit):
            for table, done in self.plan.chunks(world, world.start):
                rows = table.take(self._columns, 1)
                for column, constant in self._constants.items():
                    rows[:, column] = constant
                found.append(distinct([rows]))
                size += len(found[-1])
                check_size(size, done, world.limit)
        return np.concatenate(found)


class Stratum:
    """Rules for predicates that depend on each other, run to a fixpoint."""

    def __init__(
        self, program: Program, definitions: Sequence[Definition], constants: Constants
    ) -> None:
        self.predicates = list(dict.fromkeys(rule.head.predicate for rule in definitions))
        self._first = [CompiledDefinition(program, rule, constants) for rule in definitions]
        # After the first round, anything new must follow from an atom of the round before.
        self._later = [
            CompiledDefinition(program, rule, constants, {atom: ("new", atom.predicate)})
            for rule in definitions
            for atom in rule.body
            if isinstance(atom, Atom) and atom.predicate in self.predicates
        ]

    def derive(self, world: World) -> None:
        rules = self._first
        while rules:
            heads = [(rule, rule.heads(world)) for rule in rules]
            for name in self.predicates:
                known = world[name]
                found = distinct(
                    [known.rows[:0], *(rows for r, rows in heads if r.predicate == name)]
                )
                new = found[known.codes_of(found) == FALSE]
                world["new", name] = Relation.true(new)
                world[name] = Relation.true(np.concatenate((known.rows, new)))
            for rule in rules:
                with blaming(rule.definition, world.limit):
                    check_size(len(world[rule.predicate].rows), 1, world.limit)
            grew = any(len(world["new", name].rows) for name in self.predicates)
            rules = self._later if grew else []


def strata(program: Program, rules: Sequence[Definition], constants: Constants) -> list[Stratum]:
    """In an order in which every predicate is complete before another stratum reads it."""
    needs: dict[str, set[str]] = {rule.head.predicate: set() for rule in rules}
    for rule in rules:
        read = {atom.predicate for atom in atoms_in(And(rule.body))}
        needs[rule.head.predicate] |= read & needs.keys()
    for middle in needs:  # the transitive closure
        for needed in needs.values():
            if middle in needed:
                needed |= needs[middle]
    leader = {
        name: min({name} | {other for other in needs[name] if name in needs[other]})
        for name in needs
    }
    graph = {
        first: sorted({leader[name] for name in needs[first]} - {first})
        for first in leader.values()
    }
    return [
        Stratum(
            program,
            [r for r in rules if leader[r.head.predicate] == first],
            constants,
        )
        for first in TopologicalSorter(graph).static_order()
    ]
