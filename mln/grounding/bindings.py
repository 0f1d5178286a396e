"""Plans that list the bindings of variables by joins, a table at a time.

Column 0 of a table of bindings is the instance. Each step adds columns or removes bindings.
"""

from __future__ import annotations

import copy
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from jointie.mln.constants import Constants
from jointie.mln.errors import InputError
from jointie.mln.grounding import kernels
from jointie.mln.grounding.formulas import Literal, Way, shared, variables_of
from jointie.mln.grounding.intervals import Bound, bounds_of, windows
from jointie.mln.grounding.kernels import FALSE, NOTHING, TRUE
from jointie.mln.grounding.relation import Relation, distinct, ints
from jointie.mln.grounding.world import Overflow, World, domain_of
from jointie.mln.language.conditions import evaluate
from jointie.mln.language.syntax import (
    Atom,
    Call,
    Condition,
    Constant,
    Expression,
    Offset,
    Term,
    Variable,
    free_variables,
    variable_in,
)
from jointie.solvers.arrays import Ints

FAMILY = "#family"  # the predicate of a table of rules' constants
CHUNK = 1 << 20  # bindings in memory at once, per join
MANY_PAIRS = 100_000  # of bindings and rows in one instance, from which sorting pays
PASSING_BINDINGS = 20  # how many a plan may look at, per unit of the size limit


class Step(Protocol):
    def __call__(self, world: World, table: Ints) -> Ints: ...


@dataclass(frozen=True)
class Join:
    source: Hashable
    columns: tuple[int, ...]  # of the relation, to be equal to `key`
    key: Ints
    new: Ints  # the relation's other columns
    bounds: Sequence[Bound] = ()  # on those, where the key is just the instance

    def __call__(self, world: World, table: Ints, most: int) -> tuple[Ints, int]:
        """The joined table and its size. If that passes ``most``, the table is empty."""
        relation = world[self.source]
        is_large = len(table) * len(relation.rows) > MANY_PAIRS * len(world.start)
        if self.bounds and is_large and not relation.shared:
            with suppress(InputError):  # a limit is undefined, which its check reports if it counts
                if found := windows(table, relation.rows, self.bounds, world.constants):
                    return self._within(table, relation, *found, most)
        index = relation.index(self.columns)
        key = _any_instance(self.key) if relation.shared else self.key
        return kernels.join(table, key, relation.rows, relation.codes, *index, self.new, most)

    def _within(
        self, table: Ints, relation: Relation, order: Ints, starts: Ints, ends: Ints, most: int
    ) -> tuple[Ints, int]:
        counts = ends - starts
        if (size := int(counts.sum())) > most:
            return table[:0], size
        bindings = np.arange(len(table)).repeat(counts)
        rows = order[np.arange(size) + (ends - counts.cumsum())[bindings]]
        rows = np.sort(bindings * len(order) + rows) % len(order)  # as the plain join lists them
        added = relation.rows.take(self.new, 1).take(rows, 0)
        return np.column_stack((table.take(bindings, 0), added, relation.codes[rows])), size


@dataclass(frozen=True)
class LookUp:
    source: Hashable
    columns: tuple[int, ...]
    key: Ints
    drop: int

    def __call__(self, world: World, table: Ints) -> Ints:
        relation = world[self.source]
        columns, slots, _ = relation.index(self.columns)
        key = _any_instance(self.key) if relation.shared else self.key
        return kernels.look_up(table, key, relation.rows, relation.codes, columns, slots, self.drop)


def _any_instance(key: Ints) -> Ints:
    """The key into a shared relation, all of whose rows are filed under instance 0."""
    return ints(~0, *key[1:].tolist())


@dataclass(frozen=True)
class Shift:
    """Adds the constant that is so much more than a column's, or -1, which matches nothing."""

    column: int
    by: int

    def __call__(self, world: World, table: Ints) -> Ints:
        return kernels.append(table, world.constants.shifted(self.by)[table[:, self.column]])


@dataclass(frozen=True)
class Check:
    test: Expression
    columns: Mapping[str, int]
    drop: int

    def __call__(self, world: World, table: Ints) -> Ints:
        columns = {name: table[:, column] for name, column in self.columns.items()}
        holds = evaluate(self.test, columns, world.constants) if len(table) else False
        codes = np.empty(len(table), np.int32)
        codes[:] = np.where(holds, TRUE, FALSE)
        return kernels.append(table, codes)[codes != self.drop]


@dataclass(frozen=True)
class Union:
    """The bindings that any of the plans finds, once each."""

    plans: Sequence[tuple[JoinPlan, Ints]]  # with the columns to keep

    def __call__(self, world: World, table: Ints) -> Ints:
        return distinct([plan.all(world, table).take(kept, 1) for plan, kept in self.plans])


class JoinPlan:
    """Steps, and the column in which each variable, atom or subformula ends up."""

    def __init__(
        self,
        constants: Constants,
        types: Mapping[str, Collection[str]],
        sources: Mapping[Atom, Hashable],
        shared: Collection[str] = (),
    ) -> None:
        self.steps: list[Step | Join] = []
        self.columns: dict[Hashable, int] = {}
        self.width = 1
        self.ensured: set[Literal] = set()  # the literals that no binding makes false
        self.keys: set[Hashable] = set()  # the `!` keys that have a candidate in every binding
        self.filtered: set[str] = set()  # the predicates of those that it or a branch checks
        self.constants = constants
        self.types = types
        self.sources = sources  # atoms to read from another relation than their predicate's
        self.shared = shared  # the predicates whose facts all instances share

    def branch(self) -> Self:
        """An empty plan that starts from this one's tables."""
        branch = copy.copy(self)
        branch.steps, branch.columns, branch.ensured = [], dict(self.columns), set(self.ensured)
        branch.keys = set(self.keys)
        return branch

    def add(self, step: Step | Join, *names: Hashable) -> None:
        self.steps.append(step)
        for name in names:
            self.columns[name] = self.width
            self.width += 1

    def bind(self, ways: list[Way], variables: Sequence[str]) -> None:
        """Bind the variables so that no literal of some way is false. It may find a few more."""
        wanted = {*variables, *self.columns}
        sure = [guard for guard in shared(ways) if wanted >= {*variables_of(guard)}] if ways else []
        joined = {name for guard in sure if guard.binds for name in variables_of(guard)}
        if ways and (joined >= wanted - {*self.columns} or len(sure) == min(map(len, ways))):
            self._follow(sure, variables)
            return
        unbound = [name for name in variables if name not in self.columns]
        plans = []
        for way in ways:
            plan = self.branch()
            plan._follow(way, variables)
            plans.append((plan, ints(*range(self.width), *map(plan.columns.get, unbound))))
        self.add(Union(plans) if plans else _Nothing(self.width + len(unbound)), *unbound)

    def read(self, literal: Literal, drop: int = NOTHING) -> None:
        """Give the literal's base a column, and leave out bindings that make it ``drop``."""
        base = literal.base
        if base in self.columns:
            return
        if drop == FALSE:
            self.ensured.add(literal)
        if drop != NOTHING and not literal.positive:
            drop ^= 1
        if isinstance(base, Condition):
            columns = {name: self.columns[name] for name in variables_of(literal)}
            self.add(Check(base.test, columns, drop), base)
        else:
            columns_, key = self._key(base)
            self.add(LookUp(self.sources.get(base, base.predicate), columns_, key, drop), base)

    def column(self, term: Variable | Offset) -> int:
        """Where the value of a bound variable is, or will be after a further step."""
        if isinstance(term, Variable):
            return self.columns[term.name]
        if term not in self.columns:
            self.add(Shift(self.columns[term.variable.name], term.by), term)
        return self.columns[term]

    def keep_within(self, column: int, kinds: Collection[str]) -> None:
        """Leave out the bindings whose constant in the column is of none of the types."""
        self.add(LookUp(self._domain(kinds), (0, 1), ints(0, column), FALSE), object())

    def _domain(self, kinds: Collection[str]) -> Hashable:
        domains = frozenset(map(domain_of, kinds))
        return domains if len(domains) > 1 else min(domains)

    def _follow(self, way: Sequence[Literal], variables: Sequence[str]) -> None:
        waiting = list(way)
        while True:
            for guard in [guard for guard in waiting if not self._unbound(guard)]:
                self.read(guard, drop=FALSE)
                waiting.remove(guard)
            if joins := [guard for guard in waiting if guard.binds]:
                best = min(joins, key=self._fan_out)
                waiting.remove(best)
                self.ensured.add(best)
                assert isinstance(best.base, Atom)
                self._join(best.base, self.sources.get(best.base, best.base.predicate), waiting)
            elif unbound := [name for name in variables if name not in self.columns]:
                atom = Atom("#domain", (Variable(unbound[0]),))
                self._join(atom, self._domain(self.types[unbound[0]]), waiting)
            else:
                return

    def _unbound(self, literal: Literal) -> list[str]:
        return [name for name in variables_of(literal) if name not in self.columns]

    def _fan_out(self, literal: Literal) -> tuple[bool, bool, int]:
        """Best is a join that shares a variable with the table and adds few."""
        assert isinstance(literal.base, Atom)
        unbound = len(self._unbound(literal))
        apart = unbound == len(variables_of(literal))
        everywhere = is_common(literal.base) or literal.base.predicate in self.shared
        return apart, apart and everywhere, -unbound if apart else unbound

    def _join(self, atom: Atom, source: Hashable, guards: Sequence[Literal]) -> None:
        new: dict[str, int] = {}
        unsettled = []  # repeats and offsets get a column of their own, and are tied to it after
        for column, term in self._terms(atom):
            if (variable := variable_in(term)) and variable.name not in self.columns:
                name = variable.name
                if name in new or isinstance(term, Offset):
                    name = f"{name}#{self.width}.{column}"
                    unsettled.append((term, Variable(name)))
                new[name] = column
        columns, key = self._key(atom)
        is_apart = columns == (0,) and not is_common(atom)
        bounds = bounds_of(guards, new, self.columns) if is_apart else ()
        self.add(Join(source, columns, key, ints(*new.values()), bounds), *new, atom)
        for term, found in unsettled:
            variable, value = variable_in(term), found
            assert variable
            if isinstance(term, Offset):  # where i + 1 is 4, i is 3
                value = Variable(f"{found.name}'") if variable.name in self.columns else variable
                self.add(Shift(self.columns[found.name], -term.by), value.name)
            if value is variable:
                self.keep_within(self.columns[value.name], self.types[value.name])
            else:
                self.read(Literal(Condition(Call("=", (variable, value)))), drop=FALSE)

    def _terms(self, atom: Atom) -> Iterator[tuple[int, Term]]:
        return enumerate(atom.terms, 0 if is_common(atom) else 1)

    def _key(self, atom: Atom) -> tuple[tuple[int, ...], Ints]:
        key = {} if is_common(atom) else {0: 0}
        for column, term in self._terms(atom):
            if isinstance(term, Constant):
                key[column] = ~self.constants[term.text]
            elif free_variables(term)[0] in self.columns:
                key[column] = self.column(term)
        return tuple(key), ints(*key.values())

    def chunks(self, world: World, table: Ints) -> Iterator[tuple[Ints, float]]:
        """The bindings in tables of bounded size, each with the share of the work done so far."""
        pending, steps = [(table, 0, 0.0, 1.0)], self.steps
        passed = 0
        while pending:
            table, first, before, share = pending.pop()
            for number, step in enumerate(steps[first:], first):
                if not isinstance(step, Join):
                    table = step(world, table)
                    continue
                joined, size = step(world, table, CHUNK if len(table) > 1 else 2**31)
                if size > len(joined):
                    count = min(len(table), 2 * size // CHUNK + 1)
                    for at, piece in reversed(list(enumerate(np.array_split(table, count)))):
                        pending.append((piece, number, before + at * share / count, share / count))
                    break
                table, passed = joined, passed + size
            else:
                if passed > CHUNK:
                    check_size(passed / PASSING_BINDINGS, before + share, world.limit)
                yield table, before + share

    def all(self, world: World, table: Ints) -> Ints:
        tables, size = [], 0
        for found, done in self.chunks(world, table):
            tables.append(found)
            size += len(found)
            check_size(size, done, world.limit)
            world.check_budget(size, done)
        return tables[0] if len(tables) == 1 else np.concatenate(tables)


@dataclass(frozen=True)
class _Nothing:
    width: int

    def __call__(self, world: World, table: Ints) -> Ints:
        return np.empty((0, self.width), np.int32)


def is_common(base: Atom | Condition) -> bool:
    """Whether the relation is the program's own, and so has no column for the instance."""
    return isinstance(base, Atom) and base.predicate == FAMILY


def check_size(size: float, done: float, limit: float) -> None:
    """Stop at the limit, or well before it if the part that is done promises far more."""
    if size > limit or (size > CHUNK / PASSING_BINDINGS and size > 10 * limit * done):
        raise Overflow(size / done)
