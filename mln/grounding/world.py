"""What joins run on: the relations of one batch, within a size limit."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from jointie.mln.constants import Constants
from jointie.mln.errors import InputError, Place, setting
from jointie.mln.grounding.helpers import Helpers
from jointie.mln.grounding.relation import Relation, Rows, distinct, ints
from jointie.mln.language.syntax import Definition, Program, Rule, is_numeric
from jointie.mln.notes import Note
from jointie.solvers.arrays import Ints
from jointie.solvers.problem import Constraints
from jointie.solvers.solver import Clock

MAX_SIZE = 20_000_000
_NO_CONSTANTS = np.empty((0, 2), np.int32)


class TooLarge(InputError):
    """A grounding would pass the size limit."""


class OutOfTime(Exception):
    """A rule would not be ground within the time limit."""


class Budget(NamedTuple):
    """What one rule may take before grounding it is given up for another way."""

    size: float = math.inf
    clock: Clock = Clock(None)


class Overflow(Exception):
    """`TooLarge`, before the rule at fault is known."""

    def __init__(self, size: float) -> None:
        self.size = size


class blaming:
    """Names the rule in whatever goes wrong inside the block."""

    def __init__(self, rule: Rule | Definition, limit: int) -> None:
        self.rule, self.limit = rule, limit

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Overflow):
            raise TooLarge(
                f"grounding `{self.rule.text}` passes the limit of {self.limit:,} literals and"
                f" atoms (it alone needs about {float(f'{error.size:.2g}'):,.0f} or more);"
                f" narrow it with a := rule or a closed literal, or raise {setting('max_size')}",
                self.rule.place and Place(self.rule.place.file, self.rule.place.line),
            ) from None
        if isinstance(error, InputError) and error.place is None:
            raise InputError(error.message, self.rule.place) from None


class Domain(NamedTuple):
    """The key of the relation that lists a type's constants."""

    kind: str


@cache
def domain_of(kind: str) -> Domain:
    return Domain("float_" if is_numeric(kind) else kind)


class DomainSources(NamedTuple):
    """Where the constants of the types come from."""

    common: Mapping[Domain, Sequence[int]]  # the program's, which every instance has
    shared: Mapping[Domain, Ints]  # those of the shared facts, which may be many
    listed: Mapping[Domain, Sequence[tuple[int, int]]]  # an instance, and a constant that it lists
    mentions: Sequence[tuple[str, Ints]]  # the rows of the data, by predicate


def constraints_of(variables: int, blocks: Sequence[Rows]) -> Constraints:
    shapes = np.concatenate([np.empty((0, 4), np.int32), *(rows.shapes for rows in blocks)])
    literals = np.concatenate([ints(), *(rows.literals for rows in blocks)])
    starts = np.zeros(len(shapes) + 1, np.int64)
    np.cumsum(shapes[:, 1], out=starts[1:])
    return Constraints(variables, starts, literals, shapes[:, 2].copy(), shapes[:, 3].copy())


class World(dict[Hashable, Relation]):
    """Relations by predicate, with empty ones and domains made when first asked for."""

    def __init__(
        self,
        program: Program,
        instances: int,
        constants: Constants,
        sources: DomainSources,
        limit: int,
        as_tuffy: bool,
    ) -> None:
        self.program = program
        self.as_tuffy = as_tuffy  # the data are evidence files, and rules mean what they do there
        self.constants = constants
        self.limit = limit
        self.budget = Budget()  # of the rule at hand
        self.start = np.arange(instances, dtype=np.int32).reshape(-1, 1)  # one binding each
        self.variables = 0
        self.helpers: list[Helpers] = []  # in the order of their variables
        self.warnings: list[tuple[int, Note]] = []  # about the data, each with its instance
        self.skipped_bindings = 0  # those that mention a `!` key without a candidate
        self._sources = sources

    def __missing__(self, key: Hashable) -> Relation:
        if isinstance(key, Domain):
            rows = self.own_domain(key)
            if key in self._sources.shared:
                rows = distinct([rows, self.everywhere(self._sources.shared[key][:, None])])
        elif isinstance(key, frozenset):  # the domain of a variable that has several types
            rows = distinct([self[domain].rows for domain in sorted(key)])
        else:
            rows = self.rows_of(str(key))
        self[key] = Relation.true(rows)
        return self[key]

    def check_budget(self, size: int, done: float) -> None:
        """Stop a rule that is out of time, or whose finished share promises too great a size."""
        if size > self.budget.size * min(1.0, 0.05 + 1.25 * done):
            raise Overflow(size / done)
        if done < 1 - 1e-9 and self.budget.clock.expired:
            raise OutOfTime

    def rows_of(self, predicate: str) -> Ints:
        if predicate in self:
            return self[predicate].rows
        return np.empty((0, 1 + len(self.program.predicates[predicate].types)), np.int32)

    def add_helpers(self, helpers: Helpers) -> Ints:
        """Gives the codes of their variables, which must be the next ones."""
        variables = helpers.variables
        if len(variables):
            self.variables += len(variables)
            self.helpers.append(helpers)
        return 2 * variables

    def everywhere(self, constants: Ints) -> Ints:
        """The rows of constants, once for each instance."""
        instances, (count, width) = len(self.start), constants.shape
        if instances > 1 and instances * count > self.limit:
            raise TooLarge(f"{instances:,} copies of {count:,} shared rows pass the size limit")
        rows = np.empty((instances, count, 1 + width), np.int32)
        rows[..., 0], rows[..., 1:] = self.start, constants
        return rows.reshape(-1, 1 + width)

    def own_domain(self, domain: Domain) -> Ints:
        """Without the constants that only the shared facts have."""
        common, listed = self._sources.common.get(domain), self._sources.listed.get(domain)
        tables = [self.everywhere(np.array(common, np.int32)[:, None]) if common else _NO_CONSTANTS]
        tables += [np.array(listed, np.int32)] if listed else []
        for name, rows in self._sources.mentions:
            for column, kind in enumerate(self.program.predicates[name].types, 1):
                if domain_of(kind) == domain:
                    tables.append(rows[:, : column + 1 : column])
        return distinct(tables)
