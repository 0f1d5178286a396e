"""Answers explained in the words of the user's rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from jointie.mln.grounding.network import Network
from jointie.mln.inference.best import answers_of
from jointie.mln.inference.explain.audit import Audit, audit
from jointie.mln.inference.explain.breaches import Breach, breaches, gold_world, local_values
from jointie.mln.inference.explain.why import Why, why
from jointie.mln.inference.gold import lacking
from jointie.mln.inference.lazy import including
from jointie.mln.instance import Answer, Atoms, listing
from jointie.mln.language.printer import atom_text
from jointie.mln.printable import Printable
from jointie.solvers.arrays import Bools
from jointie.solvers.problem import Options, Solution, Status
from jointie.solvers.solver import Solver

__all__ = ["Audit", "Explanation", "audit", "by_marginals", "explain"]

SHOWN = 30  # lines of one list, when printed


@dataclass
class Explanation(Printable):
    """What the rules changed in one instance, and why an atom that was asked about is so."""

    answer: Answer
    local: list[Breach]  # what the local model's answer breaks
    added: list[str] = field(default_factory=list)  # atoms of the answer that the local one lacks
    removed: list[str] = field(default_factory=list)
    paid: list[Breach] = field(default_factory=list)  # the soft rules that the answer breaks
    gold: list[Breach] | None = None  # None without gold
    outside: list[str] = field(default_factory=list)  # gold atoms that are not candidates
    why: Why | None = None
    by_marginals: bool = False  # thresholds chose the answer

    def __str__(self) -> str:
        answer = self.answer
        title = f"{answer.id}: {answer.status}" if answer.id != "" else answer.status
        if answer.status in ("optimal", "feasible"):
            title += f", score {answer.score:.6g}"
            title += "\n" + _wrapped(listing(answer) or ["no atom is true"])
        parts = [title, *(f"warning: {warning}" for warning in answer.warnings)]
        if self.by_marginals:
            parts.append("Under #threshold, an atom's score is its probability less its threshold.")
        if answer.conflict:
            heading = "These hard rules cannot hold together, though they can without any one:"
            if len(answer.conflict) == 1:
                heading = "With these facts and candidates, this cannot hold:"
            parts.append("\n  ".join((heading, *answer.conflict)))
        if self.why:
            return "\n\n".join((*parts, str(self.why)))
        parts.append(_listed("The local model's answer", self.local))
        for verb, atoms in (("add", self.added), ("remove", self.removed)):
            if atoms:
                parts.append(f"The rules {verb}:\n{_wrapped(atoms)}")
        if self.paid:
            parts.append(_listed("The answer", self.paid))
        if self.gold is not None:
            parts.append(_listed("The gold", self.gold))
        if self.outside:
            parts.append(f"These gold atoms are not candidates:\n{_wrapped(self.outside)}")
        return "\n\n".join(parts)


def explain(
    network: Network, best: Solution, atom: str | None, solver: Solver, options: Options
) -> Explanation:
    """One instance's best answer against the local one and the gold, and why the atom is so."""
    reason = None
    if atom is not None and best.status <= Status.FEASIBLE:
        network, best, reason = why(network, best, atom, solver, options)
    [answer] = answers_of(network, best, options.time_limit)
    return _compared(network, answer, best.values, reason)


def by_marginals(network: Network, answer: Answer, reason: Why | None) -> Explanation:
    """For an answer that thresholds chose, which need not be the best one of the network."""
    found = _compared(network, answer, network.assignment([answer.true]), reason)
    return replace(found, by_marginals=True)


def _compared(network: Network, answer: Answer, values: Bools, reason: Why | None) -> Explanation:
    local, is_found = local_values(network), answer.score is not None
    network = including(network, local, values) if is_found else including(network, local)
    found = Explanation(answer, breaches(network, local), why=reason)
    if is_found:
        (before,), after = network.true_atoms(local), answer.true
        found.added, found.removed = _texts(lacking(after, before)), _texts(lacking(before, after))
        found.paid = breaches(network, values)
    if network.instances[0].gold is not None:
        labelled, gold, (outside,) = gold_world(network)
        found.gold, found.outside = breaches(labelled, gold), _texts(outside)
    return found


def _texts(atoms: Atoms) -> list[str]:
    return [atom_text(name, row) for name, rows in atoms.items() for row in rows]


def _wrapped(atoms: Sequence[str]) -> str:
    lines = [""]
    for atom in atoms:
        if lines[-1] and len(lines[-1]) + len(atom) > 96:
            lines.append("")
        lines[-1] += f"  {atom}"
    return "\n".join(lines)


def _listed(who: str, found: Sequence[Breach]) -> str:
    if not found:
        return f"{who} breaks no rule."
    more = [f"  and {len(found) - SHOWN:,} more"] if len(found) > SHOWN else []
    return "\n".join((f"{who} breaks:", *map(str, found[:SHOWN]), *more))
