"""Finding the rules that some gold keeps.

Two thirds of the instances propose rules, one family after another. A rule is proposed if the gold
keeps it far more often than do random worlds that obey the rules so far; so neither a coincidence
nor a consequence of other rules is. The last third then measures what each is worth.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from jointie.discovery.columns import role_of
from jointie.discovery.evidence import Evidence
from jointie.discovery.patterns import Family, families
from jointie.discovery.sample import Sample
from jointie.discovery.wording import Proposal, unused
from jointie.discovery.worlds import World
from jointie.evaluation.atoms import Metric, UserMetric
from jointie.evaluation.bootstrap import Difference
from jointie.mln.engine import Engine
from jointie.mln.instance import Instance
from jointie.mln.language.parser import parse_program
from jointie.mln.language.printer import program_text
from jointie.mln.language.syntax import Atom, Definition, Predicate, Program, Variable, atoms_in
from jointie.tuning.grid import unit_of
from jointie.worth import Ablation, worth_of

LEVEL = 0.05  # the accepted probability of proposing any rule by chance
HARM = 0.2  # a rule goes if it loses on held-out instances, with a two-sided p below this


class Found(NamedTuple):
    family: Family
    proposal: Proposal


def discover(
    engine: Engine,
    instances: Sequence[Instance],
    metric: str | UserMetric = "f1",
    ignore: Collection[str] = (),
) -> Program:
    """The engine's rules with further ones, each commented with its support and its worth."""
    measure = Metric(engine, instances, metric, ignore)
    discovery = _Discovery(engine, measure)
    found = discovery.without_consequences(discovery.proposals())
    found, worth = discovery.without_harm([discovery.safe(it) for it in found])
    remarks = {label: discovery.remark(lost) for label, lost in worth.items()}
    final = [discovery.safe(discovery.refitted(it)) for it in found]
    return parse_program(program_text(discovery.program_with(final, remarks)))


class _Discovery:
    def __init__(self, engine: Engine, metric: Metric) -> None:
        self.engine, self.metric = engine, metric
        self.sample = Sample(engine.program, metric.instances)
        self.families = families(self.sample.columns)
        self.unit = unit_of(engine.program, metric.instances)
        order = np.random.default_rng(engine.seed).permutation(len(metric.instances)).tolist()
        self.is_scored = any(any(it.scores.values()) for it in metric.instances)
        held_out = len(order) // 3 if self.is_scored else 0
        self.held_out, self.proposing = sorted(order[:held_out]), sorted(order[held_out:])
        self._chance: dict[str, list[World]] = {}  # by the text of the rules that they obey
        self._before: dict[str, list[Found]] = {}  # by label, the rules that it was tested under

    def proposals(self) -> list[Found]:
        found: list[Found] = []
        for family in self.families:
            if claims := family.claims(self._evidence(family, found, self.proposing)):
                rules = self.program_with(found).rules
                label = unused(family.kind, [rule.label for rule in rules], "-")
                self._before[label] = list(found)
                found.append(Found(family, Proposal(label, family.pattern, claims)))
        return found

    def without_consequences(self, found: list[Found]) -> list[Found]:
        """Later rules may have made an earlier one needless."""
        for each in found[:-1]:
            others = [other for other in found if other is not each]
            if not each.family.claims(self._evidence(each.family, others, self.proposing)):
                found = others
        return found

    def without_harm(self, found: list[Found]) -> tuple[list[Found], dict[str, Difference | None]]:
        """Drops the most harmful until none is. Also gives the worth of the rest, by label."""
        if not self.held_out:
            return found, dict.fromkeys(it.proposal.label for it in found)
        while True:
            program = self.program_with(found)
            ablation = Ablation(replace(self.engine, program=program), self._held_out_metric)
            worth = {}
            for label in (it.proposal.label for it in found):
                numbers = [n for n, rule in enumerate(program.rules) if rule.label == label]
                worth[label] = ablation.without_rules(numbers)
            harmful = [it for it, lost in worth.items() if lost.difference < 0 and lost.p < HARM]
            if not harmful:
                return found, dict(worth)
            worst = min(harmful, key=worth.__getitem__)
            found = [it for it in found if it.proposal.label != worst]

    def refitted(self, found: Found) -> Found:
        """On all the instances. If they no longer bear it out, it has no claims."""
        everything = range(len(self.metric.instances))
        evidence = self._evidence(found.family, self._before[found.proposal.label], everything)
        return Found(found.family, replace(found.proposal, claims=found.family.claims(evidence)))

    def safe(self, found: Found) -> Found:
        """Soft, if as a hard rule it would leave an instance without an answer."""
        if not self.is_scored or not any(it.support.certain for it in found.proposal.claims):
            return found
        if self._answered(self.program_with([found])) >= self._answered_before:
            return found
        return Found(found.family, replace(found.proposal, may_be_hard=False))

    def remark(self, lost: Difference | None) -> str:
        if lost is None:
            return "Its worth is unknown: that takes scores, and three instances or more."
        count = len(self.held_out)
        return f"Worth {worth_of(lost)} in {self.metric.name}, on {count:,} held-out instances."

    def program_with(
        self, found: Sequence[Found], remarks: dict[str, str] | None = None
    ) -> Program:
        program = self.engine.program
        for _, proposal in found:
            program = proposal.added_to(program, self.unit, (remarks or {}).get(proposal.label, ""))
        return _with_roles(program)

    def _evidence(self, family: Family, under: Sequence[Found], among: Sequence[int]) -> Evidence:
        gold = family.pattern.observe(self.sample.gold_for(family.pattern, among))
        by_chance = cache(lambda: family.pattern.observe(self._worlds_by_chance(under)))
        return Evidence(gold, by_chance, LEVEL / len(self.families))

    def _worlds_by_chance(self, under: Sequence[Found]) -> list[World]:
        program = self.program_with(under)
        if (key := program_text(program)) not in self._chance:
            engine = replace(self.engine, program=program)
            self._chance[key] = self.sample.by_chance(engine, self.proposing)
        return self._chance[key]

    @cached_property
    def _held_out_metric(self) -> Metric:
        return self.metric.among(self.held_out)

    @cached_property
    def _answered_before(self) -> int:
        return self._answered(self.engine.program)

    def _answered(self, program: Program) -> int:
        hard = replace(program, rules=tuple(it for it in program.rules if it.hard), thresholds={})
        engine = replace(self.engine, program=hard)
        answers = engine.each(engine.best, self.metric.instances)
        return sum(answer.status != "infeasible" for answer in answers)


def _with_roles(program: Program) -> Program:
    """Declares and derives those of the predicates `role_of` that the rules use."""
    used = {atom.predicate for rule in program.rules for atom in atoms_in(rule.formula)}
    predicates, derivations = dict(program.predicates), list(program.derivations)
    for fact in program.predicates.values():
        variables = tuple(map(Variable, "abcdefghijkl"[: len(fact.types)]))
        for column, type_name in enumerate(fact.types):
            if (role := role_of(fact, column)) in used and role not in predicates:
                predicates[role] = Predicate(role, (type_name,), closed=True)
                head = Atom(role, (variables[column],))
                derivations.append(Definition(head, (Atom(fact.name, variables),)))
    return replace(program, predicates=predicates, derivations=tuple(derivations))
