"""Which rule is behind each difference between the votes and the answer.

A difference is undone, and the rule that this breaks is its reason.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from jointie.extraction.passage import UNTYPED
from jointie.merging.votes import Atom, Ballot
from jointie.mln.engine import Engine
from jointie.mln.grounding.network import KEY, Network
from jointie.mln.inference.conflicts import breached
from jointie.mln.instance import Atoms, Instance
from jointie.tasks.spans.formats.reading import GENERIC

FEW_VOTES = "too few votes"


class Decision(NamedTuple):
    ballot: Ballot
    weights: dict[Atom, float]
    true: set[Atom]


class Trial(NamedTuple):
    action: str  # that merging took
    atom: Atom
    undone: set[Atom]  # the answer as it would be without that


def add_reasons(engine: Engine, decisions: Sequence[Decision]) -> None:
    """Adds to the ballots' changes. A type that neither a source nor a rule chose is taken out."""
    trials = [list(_trials(it)) for it in decisions]
    broken = engine.each(
        lambda network: _broken(engine.whole(network)), _instances(decisions, trials)
    )
    for (ballot, weights, true), own in zip(decisions, trials, strict=True):
        anyway = next(broken) if own else {}  # the soft rules that the answer itself breaks
        reasons = {}
        for trial in own:
            found = (rule for ground, rule in next(broken).items() if ground not in anyway)
            if reasons.get(trial[:2], "") is not None:  # of several trials, each must break one
                reasons[trial[:2]] = next(found, None)
        for (action, atom), rule in reasons.items():
            if action == "typed" and rule is None:
                true.symmetric_difference_update({atom, (atom[0], UNTYPED)})
            else:
                ballot.changes.append(ballot.change(action, atom, rule or FEW_VOTES))
        weak = (it for it in ballot.votes if weights.get(it, 1) <= 0 and it not in true)
        ballot.changes += [ballot.change("dropped", atom, FEW_VOTES) for atom in weak]


def _trials(decision: Decision) -> Iterator[Trial]:
    ballot, weights, true = decision
    types = {span: {it for it in true if it[:-1] == (span,)} for span, *_ in weights}
    ranked = sorted((it for it in weights if len(it) == 2), key=weights.__getitem__)
    best = {atom[0]: atom for atom in ranked}
    retyped = set()
    for atom in (it for it in weights if weights[it] > 0 and it not in true):
        if len(atom) == 3:
            ends = {best[span] for span in atom[:2] if span in best and not types.get(span)}
            yield Trial("dropped", atom, true | ends | {atom})
        elif chosen := {it for it in types[atom[0]] if weights[it] < weights[atom]}:
            retyped |= chosen
            yield Trial("retyped", min(chosen), true - chosen | {atom})
        else:
            yield Trial("dropped", atom, true | {atom})
    for atom in sorted(it for it in true - retyped if weights.get(it, 0) <= 0):
        if len(atom) == 3 or atom in ballot.votes:
            yield Trial("added", atom, true - {atom})
            continue
        others = [it for it in ranked if it[0] == atom[0] and it != atom]
        for other in others or [(atom[0], GENERIC)]:
            yield Trial("typed", atom, true - {atom} | {other})


def _instances(decisions: Sequence[Decision], trials: list[list[Trial]]) -> Iterator[Instance]:
    """For each text with trials, the answer and then each of them, as an instance's gold."""
    for (ballot, weights, true), own in zip(decisions, trials, strict=True):
        instance = ballot.instance(weights)
        for atoms in [true, *(trial.undone for trial in own)] if own else ():
            yield replace(instance, gold=_by_predicate(atoms))


def _by_predicate(atoms: set[Atom]) -> Atoms:
    rows = {
        "Entity": [it for it in atoms if len(it) == 2],
        "Relation": [it for it in atoms if len(it) == 3],
    }
    return {name: some for name, some in rows.items() if some}


def _broken(network: Network) -> list[dict[str, str]]:
    """By instance, the ground rules that its gold breaks, the costliest first, with their names."""
    found: list[dict[str, str]] = [{} for _ in network.instances]
    problem = network.problem
    values = network.assignment([it.gold or {} for it in network.instances])
    for row in sorted(breached(network, values).tolist(), key=lambda it: -abs(problem.weights[it])):
        number, ground = network.rule[row], network.describe(row)
        if number >= 0:
            rule = network.program.rules[number]
            name = rule.label or rule.text
        else:
            name = "one label" if number == KEY else ground
        variable = problem.constraints.literals[problem.constraints.starts[row]] >> 1
        found[network.instance[variable]][ground] = name
    return found
