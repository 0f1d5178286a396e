"""Which rule is behind each difference between the votes and the answer.

A difference is undone, and the rule that this breaks is its reason.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product, zip_longest
from typing import NamedTuple

from jointie.extraction.passage import UNTYPED
from jointie.merging.votes import PREDICATES, Atom, Ballot, by_predicate, kind_of
from jointie.mln.engine import Engine
from jointie.mln.grounding.network import KEY, Network
from jointie.mln.inference.conflicts import breached
from jointie.tasks.spans.formats.reading import GENERIC

FEW_VOTES = "too few votes"


class Decision(NamedTuple):
    ballot: Ballot
    weights: dict[Atom, float]
    true: set[Atom]


class Trial(NamedTuple):
    action: str  # that merging took
    atom: Atom
    flipped: set[Atom]  # the atoms whose values change if that is undone


def add_reasons(engine: Engine, decisions: Sequence[Decision]) -> None:
    """Records each change with its rule, and takes out types that no source or rule chose."""
    trials = [list(_trials(it)) for it in decisions]
    instances = (
        replace(ballot.instance(weights), data=(true, own))
        for (ballot, weights, true), own in zip(decisions, trials, strict=True)
    )
    broken = engine.each(lambda network: _broken(engine.whole(network)), instances)
    for (ballot, weights, true), own, rules in zip(decisions, trials, broken, strict=True):
        ways = defaultdict(list)  # to undo a difference, of which the mildest counts
        for (action, atom, _), names in zip(own, rules, strict=True):
            ways[action, atom].append(names)
        for (action, atom), each in ways.items():
            mildest = min(each, key=len)
            rule = mildest[0] if mildest else None
            if action == "typed" and rule is None:
                true.remove(atom)
            else:
                ballot.changes.append(ballot.change(action, atom, rule or FEW_VOTES))
        weak = (it for it in ballot.votes if weights.get(it, 1) <= 0 and it not in true)
        ballot.changes += [ballot.change("dropped", atom, FEW_VOTES) for atom in weak]


def _trials(decision: Decision) -> Iterator[Trial]:
    ballot, weights, true = decision
    types = defaultdict(list)  # by span, its candidates, the heaviest first
    for atom in sorted(weights, key=weights.__getitem__, reverse=True):
        if kind_of(atom) == "entity":
            types[atom[0]].append(atom)
    retyped = set()
    for atom in (it for it in weights if weights[it] > 0 and it not in true):
        if kind_of(atom) == "relation":
            lacking = (types[span] for span in atom[:2] if true.isdisjoint(types[span]))
            best = [[it for it in own if weights[it] == weights[own[0]]] for own in lacking if own]
            yield from (Trial("dropped", atom, {atom, *ends}) for ends in product(*best))
        elif chosen := {it for it in types[atom[0]] if it in true and weights[it] < weights[atom]}:
            retyped |= chosen
            yield Trial("retyped", min(chosen), {atom, *chosen})
        else:
            yield Trial("dropped", atom, {atom})
    for atom in sorted(it for it in true - retyped if weights.get(it, 0) <= 0):
        is_offered = kind_of(atom) == "entity" and (atom[0], UNTYPED) in ballot.votes
        if atom in ballot.votes or not is_offered:
            yield Trial("added", atom, {atom})
        elif others := [it for it in types[atom[0]] if it != atom]:
            yield from (Trial("typed", atom, {atom, other}) for other in others)
        else:
            yield Trial("typed", atom, set() if atom[1] == GENERIC else {atom})


def _broken(network: Network) -> list[list[list[str]]]:
    """By instance and trial, the rules that it breaks and the answer does not, costliest first.

    Instances share no rule, so they all take their first trial at once, then their second.
    """
    rows, weights = network.problem.constraints, network.problem.weights

    def variable(number: int, atom: Atom) -> int | None:
        return network.variable(number, PREDICATES[kind_of(atom)], atom)

    answers, trials = zip(*(instance.data for instance in network.instances), strict=True)
    answer = network.assignment([by_predicate(true) for true in answers])
    anyway = set(breached(network, answer).tolist())
    found: list[list[list[str]]] = [[[] for _ in own] for own in trials]
    for turn, current in enumerate(zip_longest(*trials)):
        values = answer.copy()
        changed = [variable(n, atom) for n, it in enumerate(current) if it for atom in it.flipped]
        flipped = [it for it in changed if it is not None]  # else a fact has settled it
        values[flipped] = ~answer[flipped]
        new = set(breached(network, network.completed(values)).tolist()) - anyway
        for row in sorted(new, key=lambda row: (-abs(weights[row]), row)):
            number = network.instance[rows.literals[rows.starts[row]] >> 1]
            found[number][turn].append(_name_of_rule(network, row))
    return found


def _name_of_rule(network: Network, row: int) -> str:
    if (number := network.rule[row]) < 0:
        return "one label" if number == KEY else network.describe(row)
    rule = network.program.rules[number]
    return rule.label or rule.text
