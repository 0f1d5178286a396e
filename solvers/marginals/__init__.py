"""Probabilities under the distribution in which a world's weight is exp(objective)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.circuits import FULL, LIGHT, Effort, compile_circuit
from jointie.solvers.components import extract, split
from jointie.solvers.conflict import feasible_values
from jointie.solvers.edits import only_rows, only_variables
from jointie.solvers.events import events_of, potentials
from jointie.solvers.marginals.estimate import UNKNOWN, estimate
from jointie.solvers.marginals.particles import filter_particles
from jointie.solvers.problem import Problem
from jointie.solvers.solver import Clock

Method = Literal["auto", "exact", "sample"]
METHODS = get_args(Method)

TINY = 12  # atoms in a component
MOST_ENUMERATED = 200  # variables, rows and literals of a whole problem; past that, circuits win
MODERATE = Effort(0, 4_000_000)  # giving up takes less time than a quick estimate


class TooHard(ValueError):
    """Exact marginals were demanded of a component that does not allow them."""

    def __init__(self, variables: Ints, late: bool = False) -> None:
        why = "could not be summed exactly in time" if late else "is too hard to sum exactly"
        super().__init__(f"a component of {len(variables):,} variables {why}")
        self.variables = variables


@dataclass(frozen=True, eq=False)
class Distribution:
    """Probabilities are NaN in a component whose hard rows cannot hold."""

    true: Floats  # per variable
    holds: Floats  # per row; NaN where a tolerance let `particles` answer
    errors: Floats  # per variable: the standard error of `true`, 0 where it is exact
    component: Ints  # per variable
    exact: Bools  # per component
    log_z: Floats  # per component: NaN where sampled, -inf where infeasible


def marginals(
    problem: Problem,
    *,
    method: Method = "auto",
    samples: int | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    tolerance: float = 0,
    atoms: int | None = None,
) -> Distribution:
    """Exact where that is affordable, else sampled. Tiny components are exact under any limit.

    Without ``samples``, a component is sampled until its errors are small or its work is spent.
    With a ``tolerance``, a quick estimate that aims at that standard error replaces a slow sum.
    Any variables after the first ``atoms`` are functions of earlier ones, and so add no worlds.
    Raises `TimeoutError` if a component to be sampled shows no feasible world in time.
    """
    if method not in METHODS:
        raise ValueError(f"unknown method '{method}'; expected one of {', '.join(METHODS)}")
    sums, clock = _Sums(problem, method), Clock(time_limit)
    if method != "sample":
        sums.add_easy(len(problem.scores) if atoms is None else atoms, clock)
    left = sorted(np.flatnonzero(~sums.exact).tolist(), key=lambda it: -sums.parts.sizes[it])
    while left and not clock.expired:  # the smallest first, and one at a time to bound the memory
        turn = clock.part(1 / len(left))
        sums.add_hard(left.pop(), samples, seed, tolerance, turn, clock)
    if left:
        sums.add_unfinished(left)
    return sums.distribution()


class _Sums:
    """Each component's log sum and each event's probability, as far as they are known."""

    def __init__(self, problem: Problem, method: Method) -> None:
        self.problem, self.method, self.parts = problem, method, split(problem.constraints)
        self.exact, self.log_z = np.zeros(self.parts.number, bool), np.zeros(self.parts.number)
        self.events = np.zeros(len(problem.scores) + len(problem.weights))
        self.errors = np.zeros(len(problem.scores))

    def add_easy(self, atoms: int, clock: Clock) -> None:
        """The tiny components, and those whose circuits take about as long as grounding them."""
        parts = self.parts
        is_tiny = np.bincount(parts.of_variable[:atoms], minlength=parts.number) <= TINY
        if parts.sizes.sum() > MOST_ENUMERATED:  # or else a first call needs no kernel
            if clock.left is not None:
                self._add_circuits(np.flatnonzero(is_tiny), None)
            self._add_circuits(np.flatnonzero(~self.exact), clock.left)
        elif not is_tiny.all():
            self._add_circuits(np.flatnonzero(~is_tiny), clock.left)
        for component in np.flatnonzero(is_tiny & ~self.exact).tolist():
            self._set_exact(component, *_enumerated(extract(self.problem, component)))

    def add_hard(
        self, component: int, samples: int | None, seed: int, tolerance: float,
        turn: Clock, clock: Clock,
    ) -> None:  # fmt: skip
        """Within its ``turn``, except that finding a feasible world may take the whole clock."""
        own, variables = extract(self.problem, component), self.parts.variables_of(component)
        events, before_sampling = events_of(self.problem, component), turn.part(0.5)
        may_estimate = tolerance > 0 and self.method != "exact"
        found = may_estimate and filter_particles(own, tolerance, seed, before_sampling.left)
        if found:
            self.events[events] = self.log_z[component] = math.nan
            self.events[variables], self.errors[variables] = found
            return
        if self.method != "sample":
            compiling = turn if self.method == "exact" else before_sampling
            effort = MODERATE if may_estimate else FULL
            circuit = compile_circuit(own, effort=effort, time_limit=compiling.left)
            if circuit.covered.all():
                logs, counts = circuit.sums(potentials(own)[None])
                self._set_exact(component, logs.sum(), counts[0])
                return
        late = turn.expired
        if (start := feasible_values(own, clock.left)) is None:
            self._set_exact(component, -math.inf, math.nan)
        elif self.method == "exact":
            raise TooHard(variables, late)
        else:
            sampled = estimate(own, start, samples, seed, turn.left, tolerance)
            self.events[events], self.errors[variables] = sampled
            self.log_z[component] = math.nan

    def add_unfinished(self, components: list[int]) -> None:
        """With the time spent, one feasible world stands for all of these, in a single pass."""
        variables = np.isin(self.parts.of_variable, components)
        rows = np.isin(self.parts.of_row, components)
        rest = only_variables(only_rows(self.problem, np.flatnonzero(rows)), variables)
        start = feasible_values(rest, 0)
        if start is None and len(components) == 1:
            self._set_exact(components[0], -math.inf, math.nan)
        elif start is None:
            self.add_unfinished(components[: len(components) // 2])
            self.add_unfinished(components[len(components) // 2 :])
        elif self.method == "exact":
            raise TooHard(self.parts.variables_of(components[0]), late=True)
        else:
            self.events[np.append(variables, rows)] = np.append(
                start, ~rest.constraints.holds(start)
            )
            self.errors[variables], self.log_z[components] = UNKNOWN, math.nan

    def distribution(self) -> Distribution:
        parts, variables = self.parts, len(self.errors)
        negative = np.bincount(parts.of_row, np.minimum(self.problem.weights, 0), parts.number)
        events = self.events.clip(0, 1)
        events[(self.log_z == -math.inf)[np.append(parts.of_variable, parts.of_row)]] = math.nan
        true, holds = events[:variables], 1 - events[variables:]
        log_z = self.log_z + negative
        return Distribution(true, holds, self.errors, parts.of_variable, self.exact, log_z)

    def _add_circuits(self, components: Ints, seconds: float | None) -> None:
        if not len(components):
            return
        circuit = compile_circuit(
            self.problem, components=components, effort=LIGHT, time_limit=seconds
        )
        (logs,), (counts,) = circuit.sums(potentials(self.problem)[None])
        self.log_z += logs
        self.events += counts
        self.exact |= circuit.covered

    def _set_exact(self, component: int, log_z: float, events: Floats | float) -> None:
        self.exact[component], self.log_z[component] = True, log_z
        self.events[events_of(self.problem, component)] = events


def _enumerated(problem: Problem) -> tuple[float, Floats | float]:
    """The log sum and the events' probabilities, from a list of the feasible worlds.

    After the first `TINY` variables, the list grows by one at a time. A partial world is dropped
    once it breaks a hard row, so a variable that earlier ones decide does not lengthen it for long.
    """
    rows, hard = problem.constraints, problem.weights == math.inf
    owners = rows.row_of_literal
    listed = np.bincount(
        rows.literals * len(rows) + owners, minlength=2 * rows.variables * len(rows)
    )
    gains = listed.reshape(rows.variables, 2, len(rows))[:, ::-1]  # true literals, by value and row
    first = min(rows.variables, TINY)
    worlds = (np.arange(2**first)[:, None] >> np.arange(rows.variables).clip(max=first)) & 1
    true = worlds[:, :first] @ gains[:first, 1] + (1 - worlds[:, :first]) @ gains[:first, 0]
    for variable in range(first, rows.variables):
        own = np.flatnonzero(gains[variable].any(axis=0))
        least = true[:, None, own] + gains[variable][:, own]  # by world, value and row
        most = least + gains[variable + 1 :, :, own].sum(axis=(0, 1))
        broken = (least > rows.high[own]) | (most < rows.low[own])
        kept, values = np.nonzero(~broken[..., hard[own]].any(axis=2))
        if not np.array_equal(kept, np.arange(len(worlds))):
            worlds, true = worlds[kept], true[kept]
        worlds[:, variable], true[:, own] = values, least[kept, values]
    fails = (true < rows.low) | (true > rows.high)
    events = np.hstack((worlds, fails))[~fails[:, hard].any(axis=1)]
    if not len(events):
        return -math.inf, math.nan
    logs = events @ np.append(problem.scores, np.where(hard, 0, -problem.weights))
    weights = np.exp(logs - logs.max())
    return logs.max() + math.log(weights.sum()), weights @ events / weights.sum()
