"""Why an atom has its value: the best answer in which it has the other one, and what that costs."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from jointie.mln.errors import InputError, placed
from jointie.mln.grounding.network import HELPER, STRUCTURE, Network
from jointie.mln.inference.conflicts import groundings
from jointie.mln.inference.gold import lacking
from jointie.mln.inference.lazy import including, solve_lazily
from jointie.mln.instance import Answer
from jointie.mln.language.atoms import parse_atom
from jointie.mln.language.inverses import spellings
from jointie.mln.language.printer import atom_text
from jointie.mln.printable import Printable
from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.components import split
from jointie.solvers.conflict import BACKGROUND, conflict, one_of_each
from jointie.solvers.edits import clamped
from jointie.solvers.problem import Constraints, Options, Solution, Status
from jointie.solvers.solver import Solver, solution_of


class Change(NamedTuple):
    """One term of the difference between two answers' scores."""

    what: str  # an atom or a ground rule
    becomes: str  # true, false, broken or kept
    gain: float

    def __str__(self) -> str:
        return f"{self.gain:+8.4g}  {self.becomes:<6}  {self.what}"


@dataclass
class Why(Printable):
    atom: str
    value: bool  # in the best answer
    reason: str | None = None  # why no answer with the other value is given
    other: Answer | None = None  # the best answer with the other value
    cost: float | None = None  # how much less that scores
    changes: list[Change] = field(default_factory=list)  # their gains add up to minus the cost
    rules: list[str] = field(default_factory=list)  # that tie the changes together, or forbid them

    def __str__(self) -> str:
        value, opposite = ("true", "false") if self.value else ("false", "true")
        if self.other is None:
            return "\n  ".join((f"{self.atom} is {value}: {self.reason}", *self.rules))
        doubt = "" if self.other.status == "optimal" else ", as far as the solver could tell"
        title = f"{self.atom} is {value}. Making it {opposite} costs {self.cost:.4g}{doubt}:"
        lines = [title, *map(str, self.changes)]
        if self.rules:
            lines += ["These rules tie the changes together:", *(f"  {it}" for it in self.rules)]
        return "\n".join(lines)


def why(
    network: Network, best: Solution, atom: str, solver: Solver, options: Options
) -> tuple[Network, Solution, Why]:
    """For a network of one instance. An answer that beats the best on the way takes its place."""
    name, constants = parse_atom(atom)
    predicate, atom = network.program.predicate(name), atom_text(name, constants)
    if len(constants) != len(predicate.types):
        raise InputError(f"{atom} does not fit {name}({', '.join(predicate.types)})")
    variable = network.variable(0, name, constants)
    if variable is not None:
        return _why_variable(network, best, variable, atom, solver, options)
    if predicate.closed:
        raise InputError(f"{name} is closed, so the facts decide it; ask about an open predicate")
    [true], ways = network.true_atoms(best.values), spellings(network.program, name, constants)
    if all(lacking({other: [row]}, true) for other, row in ways):
        reason = "it is not a candidate, as it has no score and no := makes it."
        return network, best, Why(atom, False, reason)
    return network, best, Why(atom, True, "the facts say so.")


def _why_variable(
    network: Network, best: Solution, variable: int, atom: str, solver: Solver, options: Options
) -> tuple[Network, Solution, Why]:
    value = bool(best.values[variable])
    forced = partial(clamped, variables=np.array([variable]), values=np.array([not value]))
    grown, found = solve_lazily(network, solver, options, forced)
    status = found.statuses[found.component[variable]]
    if status == Status.INFEASIBLE:
        rows = conflict(forced(grown.problem), np.append(groundings(grown), BACKGROUND)).tolist()
        rules = [grown.describe(row) for row in rows]
        return network, best, Why(atom, value, "these hard rules allow nothing else.", rules=rules)
    if status == Status.UNKNOWN:
        return network, best, Why(atom, value, "the solver found no answer with the other value.")

    grown = including(grown, best.values, found.values)
    changed = found.values != best.values
    if not network.deferred:  # else rows that would join the changes may be missing
        changed = _connected(grown.problem.constraints, changed, variable)
    first, second = best.values, best.values ^ changed
    proven = found.status == best.status == Status.OPTIMAL
    if best.status != Status.OPTIMAL and grown.scores(second)[0] > grown.scores(first)[0]:
        first, second = second, first
    if grown is not network or first is not best.values:
        best = _as_solution(grown, first, best.status == Status.OPTIMAL, best.bound)
    [other] = grown.answers(_as_solution(grown, second, proven, best.bound))
    changes = _changes(grown, first, second, variable)
    rules = [grown.describe(row) for row in _ties(grown, first, second).tolist()]
    for structure in grown.structures:  # as a whole, since few of its rows are listed
        if (first != second)[structure.variables].sum() > 1:
            rules.append(placed(structure.declared.place, structure.declared.text))
    cost = max(0.0, 0.0 - sum(change.gain for change in changes))  # a tie may round either way
    return grown, best, Why(atom, bool(first[variable]), None, other, cost, changes, rules)


def _as_solution(network: Network, values: Bools, proven: bool, bound: float) -> Solution:
    """The values as a solution of one instance. Its first component holds the whole gap."""
    solution = solution_of(network.problem, values)
    solution.statuses[:] = Status.OPTIMAL if proven else Status.FEASIBLE
    solution.bounds[:] = solution.objectives
    solution.bounds[0] += 0 if proven else max(0.0, bound - solution.objective)
    return solution


def _connected(rows: Constraints, changed: Bools, variable: int) -> Bools:
    """The changes that rows join to the variable's. The others only swap one tie for another."""
    kept = changed[rows.literals >> 1]
    starts = np.concatenate(([0], np.cumsum(kept)))[rows.starts]
    component = split(replace(rows, starts=starts, literals=rows.literals[kept])).of_variable
    return component == component[variable]


def _changes(network: Network, before: Bools, after: Bools, first: int) -> list[Change]:
    problem = network.problem
    atoms = np.flatnonzero((before != after) & (network.predicate >= 0)).astype(np.int32)
    # Under `#equivalence`, many pairs without a score just follow the others.
    program = network.program
    follows = np.array([name in program.clustered_predicates for name in program.predicates])
    atoms = atoms[
        ~follows[network.predicate[atoms]] | (problem.scores[atoms] != 0) | (atoms == first)
    ]
    atoms = atoms[np.argsort(atoms != first, kind="stable")]
    changes = []
    for atom, true, score in zip(
        network.atoms(atoms), after[atoms], problem.scores[atoms].tolist(), strict=True
    ):
        becomes, gain = ("true", score) if true else ("false", 0.0 - score)
        changes.append(Change(atom_text(*atom), becomes, gain))
    broken = problem.violated(after)
    for row in np.flatnonzero(broken != problem.violated(before)).tolist():
        cost = abs(float(problem.weights[row]))
        becomes, gain = ("broken", -cost) if broken[row] else ("kept", cost)
        changes.append(Change(network.describe(row), becomes, gain))
    return changes


def _ties(network: Network, before: Bools, after: Bools) -> Ints:
    """The rows that both answers keep, and that only some of the changes would break."""
    problem, rows = network.problem, network.problem.constraints
    row = rows.row_of_literal
    variables, changed = rows.literals >> 1, before != after
    kept = ~problem.violated(before) & ~problem.violated(after)
    true = before[variables] != (rows.literals & 1)
    while True:
        least = np.bincount(row, true & ~changed[variables], len(rows))
        most = np.bincount(row, true | changed[variables], len(rows))
        may_fail = (least < rows.low) | (most > rows.high)
        # A helper that is the same in both answers may still differ halfway between them.
        loose = variables[(may_fail & (network.rule == HELPER))[row]]
        loose = loose[(network.predicate[loose] == HELPER) & ~changed[loose]]
        if not len(loose):
            break
        changed[loose] = True
    may_hold = (least <= rows.high) & (most >= rows.low)
    at_risk = np.where(problem.weights < 0, may_hold, may_fail & (problem.weights > 0))
    return one_of_each(
        np.flatnonzero(at_risk & kept & (network.rule > STRUCTURE)), groundings(network)
    )
