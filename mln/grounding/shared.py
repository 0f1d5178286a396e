"""Facts that all instances share. They are tabulated once, with the program."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import replace

import numpy as np

from jointie.mln.constants import Constants
from jointie.mln.errors import InputError, Place, others
from jointie.mln.grounding.given import GivenAtoms, tabulate
from jointie.mln.grounding.kernels import FALSE
from jointie.mln.grounding.relation import Relation, distinct
from jointie.mln.grounding.world import Domain, World, domain_of
from jointie.mln.instance import Atoms, Instance
from jointie.mln.language.checker import check_member
from jointie.mln.language.printer import atom_text
from jointie.mln.language.syntax import Program
from jointie.mln.notes import Note
from jointie.solvers.arrays import Ints


def with_facts(program: Program, facts: Atoms, place: Place | None = None) -> Program:
    """The program with further shared facts. ``place`` is where they come from."""
    source, constants, shared = Instance(place=place), Constants(), dict(program.facts)
    for name, given in tabulate(program, [source], [facts], constants, scored=False).items():
        predicate = program.predicates[name]
        if not predicate.closed:
            message = f"{name} is open, so its facts cannot be shared; give them with each instance"
            raise InputError(message, place)
        rows = [tuple(constants.texts[n] for n in row) for row in given.rows[:, 1:].tolist()]
        for kind, column in zip(predicate.types, zip(*rows, strict=True), strict=False):
            for text in dict.fromkeys(column):
                check_member(program, kind, text, place)
        if rows:
            shared[name] = tuple(dict.fromkeys((*shared.get(name, ()), *rows)))
    return replace(program, facts=shared)


class SharedFacts:
    def __init__(self, program: Program, constants: Constants) -> None:
        self._relations: dict[str, Relation] = {}
        self._defined = {rule.head.predicate for rule in (*program.derivations, *program.scopes)}
        columns: dict[Domain, list[Ints]] = defaultdict(list)
        for name, facts in program.facts.items():
            rows = np.array([[0, *map(constants.__getitem__, row)] for row in facts], np.int32)
            self._relations[name] = replace(Relation.true(rows), shared=True)
            for column, kind in enumerate(program.predicates[name].types, 1):
                columns[domain_of(kind)].append(rows[:, column])
        self.domains = {domain: np.unique(np.concatenate(ids)) for domain, ids in columns.items()}

    def add_to(self, world: World, scored: Container[str], false: Mapping[str, GivenAtoms]) -> None:
        """A predicate's facts are copied to each instance only if the batch adds to them."""
        for name, relation in self._relations.items():
            own = world.rows_of(name)
            if not (len(own) or name in scored or name in false or name in self._defined):
                world[name] = relation
                continue
            rows = world.everywhere(relation.rows[:, 1:])
            if name in false:
                kept = Relation.true(false[name].rows).codes_of(rows) == FALSE
                for instance, *ids in rows[~kept][:1].tolist():
                    atom = atom_text(name, [world.constants.texts[number] for number in ids])
                    text = f"the evidence denies the fact {atom}{others((~kept).sum())}; left out"
                    world.warnings.append((instance, Note("denied fact", None, text)))
                rows = rows[kept]
            world[name] = Relation.true(distinct([own, rows]))
