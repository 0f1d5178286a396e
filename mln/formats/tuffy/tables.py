"""The files being generated for Tuffy, with candidates and ground clauses held in tables."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import count
from typing import NamedTuple

from jointie.mln.formats.clauses import ClauseEncoder
from jointie.mln.formats.tuffy.dialect import INSTANCE, Names, Table, decimal, weighted
from jointie.solvers.problem import Problem

MAX_COUNTER = 1_000  # a count's candidates times its limit
MAX_NEGATED = 6  # Tuffy joins one table for each negated literal


class TableAtom(NamedTuple):
    table: Table
    instance: str
    constants: tuple[str, ...]


class _Shape(NamedTuple):
    """The ground clauses of one shape share a rule."""

    hard: bool
    negated: tuple[Table, ...]
    plain: tuple[Table, ...]
    quantified: bool  # a plain predicate repeats, so EXIST finds its atoms in a second table


class Files:
    """Collects declarations, rules and facts. ``atoms`` gives the atom of each variable."""

    def __init__(self, problem: Problem, describe: Callable[[int], str]) -> None:
        self.atoms: list[TableAtom] = []
        self.queried: list[Table] = []
        self._problem = problem
        self._encoder = ClauseEncoder(problem, describe, MAX_COUNTER, MAX_NEGATED)
        self._names = Names("P")
        self._declarations: list[str] = []
        self._rules: list[str] = []
        self._facts: dict[str, None] = {}  # a set in order: Tuffy counts a repeated fact twice
        self._open: list[Table] = []
        self._helper: Table | None = None

    @cached_property
    def texts(self) -> dict[str, str]:
        """By file name. Nothing may be added afterwards."""
        scopes = self._score_rules()
        if not self._facts or not self.queried:  # Tuffy refuses an empty file
            filler = self.declare("Filler", ())
            self.fact(filler, "I0", ())
            self.queried.append(filler)
        files = {
            "prog.mln": [*self._declarations, *scopes, *self._rules],
            "evidence.db": self._facts,
            "query.db": [table.name for table in self.queried],
        }
        return {name: "".join(f"{line}\n" for line in lines) for name, lines in files.items()}

    def name(self, variable: int) -> str:
        """The variable's atom, as Tuffy prints it."""
        table, instance, constants = self.atoms[variable]
        return table.atom(f'"{instance}"', (c if c.isdigit() else f'"{c}"' for c in constants))

    def atoms_of(self, row: int) -> list[TableAtom]:
        rows = self._problem.constraints
        return [self.atoms[n >> 1] for n in rows.literals[rows.starts[row] : rows.starts[row + 1]]]

    def declare(self, wish: str, types: Iterable[str], closed: bool = True) -> Table:
        table = Table(self._names.new(wish), tuple(types))
        self._declarations.append(("*" if closed else "") + table.atom(INSTANCE, table.types))
        if not closed:
            self._open.append(table)
        return table

    def fact(self, table: Table, instance: str, cells: Iterable[str]) -> None:
        columns = zip(cells, table.types, strict=True)
        terms = (cell if kind == "float_" else f'"{cell}"' for cell, kind in columns)
        self._facts[table.atom(instance, terms)] = None

    def comment(self, text: str) -> None:
        self._rules += ["", f"// {text.encode('unicode_escape').decode()}"]

    def rule(self, text: str) -> None:
        self._rules.append(text)

    def helpers(self, instances: Iterable[str]) -> None:
        """Give the next variables atoms that mean nothing to the user."""
        for instance in instances:
            self._helper = self._helper or self.declare("Helper", ("helper",), closed=False)
            self.atoms.append(TableAtom(self._helper, instance, (f"H{len(self.atoms)}",)))

    def tabulate(self, wish: str, rows: Iterable[tuple[int, str]], upper: bool = True) -> None:
        """Write the rows, each given with its instance, as tables of ground clauses."""
        groups: dict[_Shape, dict[tuple[int, ...], float]] = defaultdict(lambda: defaultdict(float))
        for row, instance in rows:
            clauses = self._encoder.clauses(row, upper)
            self.helpers([instance] * (self._encoder.variables - len(self.atoms)))
            for literals, weight in clauses:
                ordered = sorted(literals, key=lambda n: (~n & 1, self.atoms[n >> 1].table, n))
                tables = [self.atoms[literal >> 1].table for literal in ordered]
                negated = sum(literal & 1 for literal in ordered)
                plain = tuple(dict.fromkeys(tables[negated:]))
                quantified = negated + len(plain) < len(ordered)
                shape = _Shape(weight == math.inf, tuple(tables[:negated]), plain, quantified)
                groups[shape][tuple(ordered)] += weight
        for shape, weights in groups.items():
            self._tabulate_shape(wish, shape, weights)

    def _tabulate_shape(self, wish: str, shape: _Shape, rows: dict[tuple[int, ...], float]) -> None:
        numbers = count(1)
        tables = (*shape.negated, *shape.plain)
        terms = [[f"a{next(numbers)}" for _ in table.types] for table in tables]
        listed = len(shape.negated) if shape.quantified else len(tables)
        columns = [
            column
            for table, names in zip(tables[:listed], terms, strict=False)
            for column in zip(names, table.types, strict=True)
        ]
        varying = len(set(rows.values())) > 1
        columns += [("g", "grounding")] * shape.quantified + [("w", "float_")] * varying
        main = self.declare(wish, (kind for _, kind in columns))
        body, members = [main.atom("d", (name for name, _ in columns))], {}
        for table, names in zip(tables[listed:], terms[listed:], strict=True):
            members[table] = self.declare(f"{main.name}_{table.name}", ("grounding", *table.types))
            body.append(members[table].atom("d", ("g", *names)))
        atoms = [table.atom("d", names) for table, names in zip(tables, terms, strict=True)]
        head = [f"!{atom}" if at < len(shape.negated) else atom for at, atom in enumerate(atoms)]
        quantified = ", ".join(name for names in terms[listed:] for name in names)
        start = f"EXIST {quantified} " if quantified else ""
        clause = f"{start}{', '.join(body)} => {' v '.join(head)}"
        self.rule(weighted(clause, "w" if varying else next(iter(rows.values()))))

        for number, (literals, weight) in enumerate(rows.items()):
            ground = [self.atoms[literal >> 1] for literal in literals]
            cells = [constant for atom in ground[:listed] for constant in atom.constants]
            cells += [f"G{number}"] * shape.quantified + ([decimal(weight)] if varying else [])
            self.fact(main, ground[0].instance, cells)
            for table, instance, constants in ground[listed:]:
                self.fact(members[table], instance, (f"G{number}", *constants))

    def _score_rules(self) -> list[str]:
        rules, scores = ["", "// candidates and their scores"], {}
        for table in self._open:
            scores[table] = self.declare(f"{table.name}Score", (*table.types, "float_"))
            terms = [f"a{number}" for number in range(1, len(table.types) + 1)]
            atom, scored = table.atom("d", terms), scores[table].atom("d", (*terms, "w"))
            rules += [f"{atom} := {scored}.", weighted(f"{scored} => {atom}", "w")]
        known = self._problem.scores.tolist()
        for variable, (table, instance, constants) in enumerate(self.atoms):
            score = known[variable] if variable < len(known) else 0.0
            self.fact(scores[table], instance, (*constants, decimal(score)))
        return rules
