"""What `jointie mln` does with one program, its evidence and a query."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from jointie.mln.engine import Engine
from jointie.mln.errors import InputError, Place
from jointie.mln.files import writing
from jointie.mln.formats.tuffy.evidence import read_evidence
from jointie.mln.formats.tuffy.output import map_lines, marginal_lines
from jointie.mln.formats.tuffy.query import Query
from jointie.mln.grounding.network import HELPER, Network
from jointie.mln.inference.conflicts import conflict, groundings
from jointie.mln.inference.lazy import Transform, objective
from jointie.mln.instance import Evidence
from jointie.mln.language.printer import atom_text, program_text
from jointie.mln.language.syntax import Program
from jointie.mln.notes import Note, Notes
from jointie.solvers.conflict import conflict as conflicting_rows
from jointie.solvers.conflict import one_of_each
from jointie.solvers.edits import clamped
from jointie.solvers.kernels import running_time
from jointie.solvers.problem import Solution, Status

_CONFLICT = "the hard rules cannot all hold (see --least-violating). A minimal conflict:"
_UNKNOWN = (
    "no answer that keeps the hard rules was found, and no proof that there is none; "
    "try a longer --time-limit or another --solver"
)


class NoAnswer(Exception):
    """The job ends without a result; ``code`` is the command's exit code."""

    def __init__(self, message: str, conflict: Iterable[str] = (), code: int = 3) -> None:
        super().__init__("\n  ".join((message, *conflict)))
        self.code = code


def with_closed(program: Program, names: Iterable[str]) -> Program:
    """The program with these predicates closed, as by Tuffy's `-cw`."""
    predicates = dict(program.predicates)
    for name in names:
        predicate = program.predicate(name, Place("-cw"))
        if name in (*program.inverted_predicates, *(it.predicate for it in program.structures)):
            raise InputError(f"{name} has an #inverse or a structure, so -cw cannot close it")
        predicates[name] = replace(predicate, closed=True)
    scopes = (d for d in program.scopes if d.prior or not predicates[d.head.predicate].closed)
    return replace(program, predicates=predicates, scopes=tuple(scopes))


def open_evidence_notes(program: Program, evidence: Evidence, query: Query) -> list[Note]:
    """Alchemy and LoMRF close a predicate that has evidence and is not queried."""
    given = {name for world in evidence.worlds for name in world.true}
    names = [it for it in program.open_predicates if it in given and it not in query.predicates]
    if not names:
        return []
    text = (
        f"{', '.join(names)}: open, not queried, and in the evidence, so the atoms that it does not"
        f" list are unknown rather than false; if they are false, declare *{names[0]} or add"
        f" -cw {','.join(names)}"
    )
    return [Note("open evidence", None, text)]


@dataclass
class MlnCommand:
    engine: Engine
    searcher: Engine  # the same with a time limit in any case, since a search may never end
    evidence: Evidence
    query: Query
    say: Callable[[str], None]  # the `###` lines that scripts look for in Tuffy's log
    notes: Notes
    stats: dict[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        for world in self.evidence.worlds:
            for kind, texts in self.query.constants.items():
                world.constants.setdefault(kind, []).extend(texts)
        self.stats = dict.fromkeys(("status", "cost", "bound", "atoms", "components"))
        self.stats.update(ground_seconds=0.0, solve_seconds=0.0)
        for name in self.query.predicates:
            if self.engine.program.predicates[name].closed:
                text = f"the queried predicate {name} is closed, so none of its atoms is listed"
                self.notes.warn([Note(f"closed {name}", None, text)])

    def map(self, out: str | None) -> None:
        network, solution = self._solve()
        if self.engine.least_violating:
            self.stats["broken"] = len(
                one_of_each(np.array(network.waived, int), groundings(network))
            )
        if solution.status == Status.INFEASIBLE:
            raise NoAnswer(_CONFLICT, conflict(network, 0))
        cost, bound = self.stats["cost"], self.stats["bound"]
        proof = "optimal" if solution.status == Status.OPTIMAL else "not proven optimal"
        self.say(f"### Best answer has cost {cost:.2f}")
        self.say(f"### The answer is {proof}; no answer costs less than {bound or 0:.4f}")
        with writing(out) as file:
            file.writelines(map_lines(network.true_atoms(solution.values)[0], self.query))

    def k_best(self, out: str | None, k: int) -> None:
        network = self._network
        with self._solving():
            (answers,) = self.searcher.k_best(network, k)
        self._describe(network, answers[0].warnings)
        self.stats["status"] = answers[0].status
        if answers[0].status == "infeasible":
            raise NoAnswer(_CONFLICT, answers[0].conflict)
        if answers[0].score is None:
            raise NoAnswer(_UNKNOWN, code=1)
        costs = [network.cost(answer.score) for answer in answers if answer.score is not None]
        self.stats["cost"] = costs[0]
        self.say(f"### Best answer has cost {costs[0]:.2f}")
        with writing(out) as file:
            for rank, (answer, cost) in enumerate(zip(answers, costs, strict=False), 1):
                file.write(f"// answer {rank}: cost {cost:.4f}, {answer.status}\n")
                file.writelines(map_lines(answer.true, self.query))

    def marginals(
        self, out: str | None, sample: bool, samples: int | None, least: float, prolog: bool
    ) -> None:
        network = self.engine.for_sums(self._network, "sample" if sample else "auto")
        with self._solving():
            (found,) = self.engine.marginals(network, "sample" if sample else "auto", samples)
        self._describe(network, found.warnings)
        self.stats.update(marginals=found.method, error=found.error, log_z=found.log_z)
        self.stats["status"] = self.stats["status"] or found.method
        if found.method == "infeasible":
            raise NoAnswer(_CONFLICT, found.conflict)
        if found.method == "sampled":
            self.say(f"### Marginals are sampled, with standard error up to {found.error:.4f}")
        else:
            self.say("### Marginals are exact")
        unknown_atoms = {
            name: [row for row in rows if (name, row[:-1]) not in self._given]
            for name, rows in found.probabilities.items()
        }
        priors = self.evidence.scores
        with writing(out) as file:
            file.writelines(marginal_lines(unknown_atoms, priors, self.query, least, prolog))

    def learn(self, out: str | None, iterations: int) -> None:
        with self._solving():
            query = self.query.predicates
            learned = self.engine.learn(self.evidence, query=query, iterations=iterations)
        self.stats["status"] = "converged" if learned.converged else "stopped"
        self.say(f"### {learned.summary()}")
        with writing(out) as file:
            file.write(program_text(learned.program))

    def evaluate(self, path: str | Path) -> float:
        """The cost of the answer in the file, with the best values for the atoms not queried."""
        network, answer = self._network, read_evidence(path, self.engine.program)
        if answer.scores:
            raise InputError("expected a MAP answer, found probabilities", Place(str(path)))
        listed = {(name, row) for name, rows in answer.true.items() for row in rows}
        variables = np.arange(network.atom_count, dtype=np.int32)
        atoms = network.atoms(variables)
        if impossible := listed - set(atoms) - self._given:
            message = f"{atom_text(*min(impossible))} is false by the evidence, or out of scope"
            raise NoAnswer(f"{path}: {message}")
        asked = np.array([self.query.asks(*atom) for atom in atoms], bool)
        values = np.array([atom in listed for atom in atoms], bool)
        if asked.all():  # nothing is left to search, so no violated grounding needs a row
            world = network.completed(np.pad(values, (0, len(network.predicate) - len(values))))
            with self._solving():
                network, reached = objective(network, world)
            if reached > -math.inf:
                self._describe(network, network.warnings.get(0, ()))
                cost = max(0.0, round(network.cost(reached), 9))
                self.stats.update(status="optimal", cost=cost, bound=cost)
                return cost
        as_listed = partial(clamped, variables=variables[asked], values=values[asked])
        network, solution = self._solve(as_listed)
        if solution.status == Status.INFEASIBLE:
            rows = conflicting_rows(as_listed(network.problem)).tolist()
            own = (row for row in rows if row < len(network.rule) and network.rule[row] != HELPER)
            raise NoAnswer(
                f"{path}: this answer breaks hard rules:", dict.fromkeys(map(network.describe, own))
            )
        if solution.status != Status.OPTIMAL:
            text = "the atoms that were not queried may have cheaper values"
            self.notes.warn([Note("unproven cost", None, text)])
        return self.stats["cost"]

    @cached_property
    def _network(self) -> Network:
        return self.engine.ground(self.evidence)

    @cached_property
    def _given(self) -> set[tuple[str, tuple[str, ...]]]:
        """The atoms that the evidence makes true, itself or through Datalog."""
        fixed = self._network.true_atoms(np.zeros(len(self._network.predicate), bool))[0]
        atoms = {**self.evidence.true, **fixed}
        return {(name, row) for name, rows in atoms.items() for row in rows}

    @contextmanager
    def _solving(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.stats["solve_seconds"] += time.perf_counter() - start

    def _solve(self, transform: Transform | None = None) -> tuple[Network, Solution]:
        first = self._network.grown(running_time())
        with self._solving():
            network, solution = self.searcher.solve(first, transform)
        self.stats["solve_seconds"] -= network.ground_seconds - first.ground_seconds
        self._describe(network, network.warnings.get(0, ()))
        self._record(network, solution)
        return network, solution

    def _describe(self, network: Network, warnings: Iterable[str]) -> None:
        if self.stats["atoms"] is not None:  # -dual asks two questions
            return
        rows = network.problem.constraints
        self.stats["atoms"] = atoms = network.atom_count
        self.stats["components"] = int(rows.components.number)
        self.stats["ground_seconds"] = network.ground_seconds
        self.notes.warn(warnings)
        self.say(f"### atoms = {atoms:,}; clauses = {len(rows):,}")

    def _record(self, network: Network, solution: Solution) -> None:
        self.stats["status"] = str(solution.status)
        for key, value in (("cost", solution.objective), ("bound", solution.bound)):
            if math.isfinite(value):  # rounded, to hide the noise of long sums
                self.stats[key] = max(0.0, round(network.cost(value), 9))
        if solution.status == Status.UNKNOWN:
            raise NoAnswer(_UNKNOWN, dict.fromkeys(solution.notes.values()), code=1)
