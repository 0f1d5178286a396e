"""Rule weights and score scales from labelled data."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Literal, NamedTuple, get_args

import numpy as np

from jointie.mln.errors import InputError, setting, unknown
from jointie.mln.grounding import MAX_SIZE, ground
from jointie.mln.grounding.network import Network
from jointie.mln.inference.choice import solver_of
from jointie.mln.inference.gold import gold_states, labels_of, lacking, refuse_unclear_omissions
from jointie.mln.inference.ground import Ground
from jointie.mln.inference.objectives import nearest_gold
from jointie.mln.inference.prepared import FREE, TRUE, States
from jointie.mln.inference.structured.tree_sums import has_determinants
from jointie.mln.instance import Atoms, Evidence, Instance
from jointie.mln.language.syntax import Program
from jointie.mln.language.weights import with_weight
from jointie.mln.learning.compiled import Compiled
from jointie.mln.learning.likelihood import Likelihood
from jointie.mln.learning.margin import Margin
from jointie.mln.learning.parameters import Parameters
from jointie.mln.notes import Notes
from jointie.mln.printable import Printable
from jointie.solvers.arrays import Bools
from jointie.solvers.components import split
from jointie.solvers.kernels import running_time
from jointie.solvers.problem import Options
from jointie.solvers.solver import Clock, Solver

Method = Literal["likelihood", "margin"]
Towards = Literal["zero", "start"]

PREPARING = 0.3  # of the time that is left, for mending the gold and for each compilation


@dataclass(frozen=True)
class Learned(Printable):
    """The learned program, and how learning went."""

    program: Program = field(repr=False)
    instances: int
    outside: int  # instances with gold atoms that are not candidates
    inconsistent: int  # instances whose gold breaks a hard rule; the nearest answer stood in
    skipped: int  # instances that have no feasible answer
    components: int
    sampled: int  # components whose expectations were sampled
    converged: bool
    unscaled: tuple[str, ...] = ()  # predicates whose scores a margin would have ignored
    late: bool = False  # it stopped at the time limit
    unobserved: tuple[str, ...] = ()  # open predicates that the evidence gives only in part
    warnings: tuple[str, ...] = ()  # of grounding, each kind once

    def summary(self) -> str:
        lines = [f"Learned from {self.instances - self.skipped:,} of {self.instances:,} instances."]
        if self.sampled:
            lines.append(f"{self.sampled:,} of {self.components:,} components were sampled.")
        warnings = (f"warning: {warning}" for warning in self.warnings)
        return "\n".join((*lines, *self.caveats(), *warnings))

    def caveats(self) -> list[str]:
        """Each way in which it did not learn just what it was asked to."""
        counts = {
            "gold atoms that are not candidates were left out": self.outside,
            "the gold breaks a hard rule, and the nearest answer stood in": self.inconsistent,
            "the hard rules cannot hold, so nothing was learned": self.skipped,
        }
        lines = [
            f"In {count:,} of the instances, {what}." for what, count in counts.items() if count
        ]
        lines += [
            f"The scale of {name} was left alone, since the margin was best served by ignoring its"
            " scores and choosing nothing. The likelihood suits rare atoms better."
            for name in self.unscaled
        ]
        lines += [
            f"{name} is open and not queried, so its atoms that the evidence does not list were"
            f" taken as unknown, which keeps its rules' weights near 0. If they are false, declare"
            f" it with a star: *{name}(...)."
            for name in self.unobserved
        ]
        if not self.converged:
            limit = "time limit" if self.late else "limit of iterations"
            lines.append(f"Learning stopped at its {limit}, before it converged.")
        return lines

    __str__ = summary


def learn(
    program: Program,
    data: Iterable[Instance] | Evidence,
    *,
    query: Iterable[str] = (),
    method: Method = "likelihood",
    deviation: float = 2.0,
    towards: Towards = "zero",
    scales: bool | None = None,
    iterations: int = 200,
    seed: int = 0,
    solver: str | Solver = "auto",
    limit: int = MAX_SIZE,
    time_limit: float | None = None,
    progress: Callable[[str], None] | None = None,
) -> Learned:
    """Fit the weights that are neither hard, frozen nor read from a table.

    The prior is Gaussian, with this ``deviation``. Its mean is the starting value for a scale, and
    for a weight is as ``towards`` says. Of `Evidence`, the ``query`` predicates are the labels, and
    scales are learned only on request. After ``time_limit`` seconds, the weights so far are kept.
    """
    for name, value, choices in (("method", method, Method), ("prior mean", towards, Towards)):
        if value not in get_args(choices):
            raise unknown(name, value, get_args(choices))
    if not 1e-6 <= deviation <= 1e6:
        raise InputError(f"the deviation must be from 1e-6 to 1e6, not {deviation}")
    if iterations < 1:
        raise InputError(f"the number of iterations must be at least 1, not {iterations}")
    solver, progress = solver_of(solver), progress or (lambda line: None)
    clock = Clock(time_limit)
    network, labels = _network(program, data, query, method, limit, clock)
    components = split(network.problem.constraints).of_variable
    options = clock.share(Options(seed=seed), PREPARING)
    prepared = Ground(network, solver, options, groups=components)

    parameters_for = partial(
        Parameters, prepared, deviation=deviation, to_start=towards == "start", clock=clock
    )
    is_scaled = network.evidence is None if scales is None else scales
    parameters = parameters_for(program.open_predicates if is_scaled else ())
    if not len(parameters.start):
        raise InputError("there is nothing to learn: no soft rule is free and no score is scaled")
    gold = _feasible_gold(prepared, gold_states(network, labels))
    used = ~gold.infeasible[network.component_instance]

    sampled, unscaled = 0, list[str]()
    if method == "likelihood":
        try:
            likelihood = Likelihood(Compiled(prepared, used), parameters, gold.states, gold.values)
            vector, converged = likelihood.fit(iterations, progress)
            sampled = int(likelihood.sampled.sum())
        except TimeoutError:
            vector, converged = parameters.start, False
    else:
        while True:
            margin = Margin(prepared, parameters, gold.states, gold.values, used)
            vector, converged = margin.fit(iterations, progress)
            ignored = margin.ignored_scores(vector)
            if not ignored:
                break
            unscaled += ignored
            parameters = parameters_for([it for it in parameters.scaled if it not in ignored])
    return Learned(
        program=parameters.program(vector),
        instances=len(labels),
        outside=_count_outside(network, labels),
        inconsistent=int(gold.inconsistent.sum()),
        skipped=int(gold.infeasible.sum()),
        components=int(used.sum()),
        sampled=sampled,
        converged=converged,
        unscaled=tuple(unscaled),
        late=clock.expired and not converged,
        unobserved=_unobserved(network),
        warnings=tuple(Notes(chain.from_iterable(network.warnings.values())).summary()),
    )


def _network(
    program: Program, data: Iterable[Instance] | Evidence, query: Iterable[str], method: Method,
    limit: int, clock: Clock,
) -> tuple[Network, list[Atoms]]:  # fmt: skip
    """All the data as one network, in which each deferred structure lies in one component."""
    if isinstance(data, Evidence):
        names = list(query)
        worlds, labels = zip(
            *(_without_labels(program, it, names) for it in data.worlds), strict=True
        )
        evidence = replace(worlds[0], further=list(worlds[1:]))
        make = partial(ground, program, evidence, limit=limit, learning=True)
    elif instances := list(data):
        refuse_unclear_omissions(instances, program)
        make = partial(ground, program, instances, limit=limit, learning=True)
    else:
        raise InputError("there is no instance to learn from")
    network = make(lazy=True, seconds=clock.left)
    if network.deferred and method == "likelihood" and not has_determinants(network):
        network = make(lazy=False, seconds=clock.left)
    started = running_time()
    for structure in network.structures:
        if structure in network.deferred:
            structure.add_link()
    return network.grown(started), list(labels) if network.evidence else labels_of(network)


class Gold(NamedTuple):
    states: States  # by variable
    values: Bools  # a feasible answer that matches them
    inconsistent: Bools  # by instance: the labels broke a hard rule, and were changed
    infeasible: Bools  # by instance: no answer is feasible, and the rest means nothing


def _feasible_gold(prepared: Ground, given: States) -> Gold:
    network, states = prepared.network, given
    if (given == FREE).all():
        raise InputError("there is nothing to learn from: the gold labels no candidate")
    values = network.completed(given == TRUE)
    totals = prepared.reading_of(values, prepared.potentials).totals
    if (broken := totals == -np.inf).any():
        states, found = nearest_gold(prepared, given, broken)
        values = np.where(prepared.spread(broken), found.atoms, values)
        totals[broken] = found.totals[broken]
    if np.isnan(totals).any():
        raise InputError(
            "in the time allowed, no answer that keeps the hard rules was found to stand for the"
            f" gold; raise {setting('time_limit')}"
        )
    instances = np.arange(len(network.instances))
    infeasible = np.isin(instances, network.component_instance[totals == -np.inf])
    if infeasible.all():
        raise InputError("there is nothing to learn from: the hard rules cannot hold")
    changed = np.isin(instances, network.instance[states != given])
    return Gold(states, values, changed & ~infeasible, infeasible)


def _count_outside(network: Network, labels: list[Atoms]) -> int:
    """How many instances have gold atoms that are no candidates."""
    candidates = network.true_atoms(network.assignment(labels))
    for atoms in candidates:
        for name in network.program.clustered_predicates:
            atoms[name] += [pair[::-1] for pair in atoms[name]]
    return sum(1 for pair in zip(labels, candidates, strict=True) if lacking(*pair))


def _unobserved(network: Network) -> tuple[str, ...]:
    """The predicates that are evidence, and yet have unknown atoms to be summed over."""
    worlds = network.evidence.worlds if network.evidence else []
    given = {name for world in worlds for name, rows in world.true.items() if rows}
    names = enumerate(network.program.predicates)
    return tuple(name for at, name in names if name in given and at in network.predicate)


def soften(program: Program, weight: float = 2.0) -> Program:
    """With this weight on each hard rule, so that it can be learned. Keys stay hard."""
    if not math.isfinite(weight):
        raise InputError(f"a soft rule needs a finite weight, not {weight}")
    rules = (
        with_weight(replace(rule, frozen=False), weight) if rule.hard else rule
        for rule in program.rules
    )
    return replace(program, rules=tuple(rules))


def _without_labels(program: Program, world: Evidence, query: list[str]) -> tuple[Evidence, Atoms]:
    """The evidence with the queried atoms unknown, and those of them that were true."""
    for name in query:
        if name not in program.predicates:
            raise unknown("predicate", name, program.predicates)
    names = [name for name in program.open_predicates if name in query]
    if not names:
        raise InputError("learning needs a query that names the labelled open predicates")
    constants = {kind: list(texts) for kind, texts in world.constants.items()}
    for name in names:
        for row in (*world.true.get(name, ()), *world.false.get(name, ())):
            for kind, text in zip(program.predicates[name].types, row, strict=True):
                constants.setdefault(kind, []).append(text)
    true, false = (
        {name: rows for name, rows in atoms.items() if name not in names}
        for atoms in (world.true, world.false)
    )
    rest = replace(world, true=true, false=false, constants=constants)
    return rest, {name: world.true.get(name, []) for name in names}
