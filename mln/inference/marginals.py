"""The probability of each candidate, when an answer's weight is exp(score)."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from jointie.mln.constants import text_of
from jointie.mln.errors import InputError, setting, unknown
from jointie.mln.grounding.network import Network
from jointie.mln.inference.conflicts import conflict
from jointie.mln.language.inverses import as_texts, spellings
from jointie.mln.language.printer import atom_text
from jointie.mln.language.syntax import NO_DECLARATIONS, Program
from jointie.mln.notes import Note
from jointie.mln.printable import Printable
from jointie.mln.tables import Tabular, atom_record
from jointie.solvers import marginals as numeric
from jointie.solvers.marginals import METHODS, Distribution, Method

SAMPLED = (
    "exact sums would take too long, so some marginals are sampled and have the stated error; drop"
    " very unlikely candidates, or tie fewer atoms together"
)


@dataclass
class Marginals(Printable, Tabular):
    """The probability of each candidate of one instance."""

    id: str
    method: str  # exact, sampled or infeasible
    log_z: float | None  # the log of the sum of exp(score) over all answers, if exact
    error: float  # the largest standard error of a probability
    probabilities: dict[str, list[tuple[Any, ...]]]  # rows of constants and then a probability
    conflict: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    declarations: Program = field(default=NO_DECLARATIONS, compare=False, repr=False)

    def __getitem__(self, atom: tuple[Any, ...]) -> float:
        """``marginals["Span", "a", "O"]``; 0 for an atom that is not a candidate."""
        if self.method == "infeasible":
            raise InputError("there are no probabilities, since the hard rules cannot hold")
        predicate, *constants = atom
        if predicate not in self._by_atom:
            raise unknown("open predicate", predicate, self._by_atom)
        ways = map(as_texts, spellings(self.declarations, predicate, constants))
        return max(self._by_atom[name].get(texts, 0.0) for name, texts in ways)

    def records(self) -> list[dict[str, Any]]:
        """As those of an `Answer`, for every candidate and with its ``probability``."""
        predicates = self.declarations.predicates
        return [
            atom_record(self.id, predicates[name], row[:-1]) | {"probability": row[-1]}
            for name, rows in self.probabilities.items()
            for row in rows
        ]

    def json(self) -> dict[str, Any]:
        always = ("id", "method", "log_z", "error", "probabilities")
        notes = [name for name in ("conflict", "warnings") if getattr(self, name)]
        return {name: getattr(self, name) for name in (*always, *notes)}

    def __str__(self) -> str:
        if self.method == "infeasible":
            title, lines = "infeasible; these rules cannot hold together", self.conflict
        else:
            title = f"sampled, standard errors up to {self.error:.4f}"
            if self.log_z is not None:
                title = f"exact, log Z {self.log_z:.6g}"
            lines = [
                f"{row[-1]:.4f}  {atom_text(name, row[:-1])}"
                for name, rows in self.probabilities.items()
                for row in sorted(rows, key=lambda row: -row[-1])
            ]
        lines = [*lines, *(f"warning: {warning}" for warning in self.warnings)]
        return "\n  ".join((f"{self.id}: {title}" if self.id != "" else title, *lines))

    @cached_property
    def _by_atom(self) -> dict[str, dict[tuple[str, ...], float]]:
        return {
            name: {tuple(map(text_of, row[:-1])): row[-1] for row in rows}
            for name, rows in self.probabilities.items()
        }


def distribution(
    network: Network,
    *,
    method: Method = "auto",
    samples: int | None = None,
    seed: int = 0,
    seconds: float | None = None,
    tolerance: float = 0,
) -> Distribution:
    """`marginals`, as arrays over the network's variables, rows and components."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if samples is not None and samples < 1:
        raise InputError(f"the number of samples must be at least 1, not {samples}")
    summed = partial(
        numeric.marginals,
        method=method,
        samples=samples,
        seed=seed,
        time_limit=seconds,
        tolerance=tolerance,
        atoms=network.atom_count,
    )
    try:
        if network.deferred:  # as `Engine.for_sums` leaves trees
            from jointie.mln.inference.structured.tree_sums import with_trees

            return with_trees(network, summed)
        return summed(network.problem)
    except TimeoutError:
        raise InputError(
            "in the time allowed, no answer that keeps the hard rules was found for sampling to"
            f" start from; raise {setting('time_limit')}"
        ) from None
    except numeric.TooHard as error:
        instance = network.instances[network.instance[error.variables[0]]]
        example = atom_text(*network.atoms(error.variables[:1])[0])
        where = f"in instance '{instance.id}', " if instance.id != "" else ""
        message = f"{where}{error} (it has {example}); the method 'auto' samples it"
        raise InputError(message, instance.place) from None


def marginals(
    network: Network,
    *,
    method: Method = "auto",
    samples: int | None = None,
    seed: int = 0,
    seconds: float | None = None,
    tolerance: float = 0,
) -> list[Marginals]:
    """One per instance. Atoms that facts make true have probability 1."""
    found = distribution(
        network, method=method, samples=samples, seed=seed, seconds=seconds, tolerance=tolerance
    )
    count, owners = len(network.instances), network.component_instance
    log_z = network.fixed_scores + np.bincount(owners, found.log_z, count)
    infeasible = set(owners[found.log_z == -np.inf].tolist())
    errors = np.zeros(count)
    atoms = np.arange(network.atom_count, dtype=np.int32)
    np.maximum.at(errors, network.instance[atoms], found.errors[atoms])

    tables = network.with_values(found.true)
    results = []
    for at, instance in enumerate(network.instances):
        if at in infeasible:
            reasons = conflict(network, at, seconds)
            result = Marginals(instance.id, "infeasible", None, 0.0, {}, reasons)
        elif np.isnan(log_z[at]):
            result = Marginals(instance.id, "sampled", None, float(errors[at]), tables[at])
        else:
            result = Marginals(instance.id, "exact", float(log_z[at]), 0.0, tables[at])
        result.warnings = list(network.warnings.get(at, ()))
        if result.method == "sampled" and method == "auto" and not tolerance:
            result.warnings.append(Note("sampled marginals", None, SAMPLED))
        result.declarations = network.program.declarations
        results.append(result)
    return results
