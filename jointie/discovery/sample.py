"""Instances as worlds: their gold, and what chance would make of their candidates."""

from __future__ import annotations

import itertools
import math
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from jointie.discovery.claims import Pattern
from jointie.discovery.columns import Columns, domain_of, role_of
from jointie.discovery.worlds import Row, Table, World
from jointie.mln.constants import text_of
from jointie.mln.engine import Engine
from jointie.mln.inference.gold import closed_pairs
from jointie.mln.instance import Atoms, Instance
from jointie.mln.language.inverses import spellings
from jointie.mln.language.syntax import Predicate, Program, Rule, Variable
from jointie.mln.language.weights import BIAS, with_weight

CHANCE_WORLDS = 600  # about so many are drawn, with each instance between 1 and `MOST_COPIES` times
MOST_COPIES = 6
CHANCE_SECONDS = 1.0  # for each instance; a world need not be the best one to show what chance does
FIRM = 20.0  # the weight of soft rules in those worlds, which should keep them wherever they can

Candidates = Mapping[str, Sequence[Row]]


class Sample:
    """Instances whose gold has been read."""

    def __init__(self, program: Program, instances: Sequence[Instance]) -> None:
        self.program, self.instances = program, instances
        domains = [_domains(program, instance) for instance in instances]
        self.columns = Columns(program, domains)
        labels = {
            name: set().union(*(each[name] for each in domains))
            for name in self.columns.label_types
        }
        self._domains = [each | labels for each in domains]
        shared = _tables(program, program.facts) | _domain_tables(labels)
        self._facts = [
            ChainMap(self._own_tables(instance), shared, _domain_tables(each))
            for instance, each in zip(instances, domains, strict=True)
        ]
        self.gold = [self._world(at, it.gold or {}) for at, it in enumerate(instances)]
        self._labelled = [
            {name for name in instance.gold or () if not self._has_label_sets(name, world)}
            for instance, world in zip(instances, self.gold, strict=True)
        ]

    def gold_for(self, pattern: Pattern, among: Iterable[int]) -> Iterator[World]:
        """Of those instances that label every open predicate in the pattern."""
        needed = pattern.predicates.intersection(self.program.open_predicates)
        return (self.gold[at] for at in among if needed <= self._labelled[at])

    def by_chance(self, engine: Engine, among: Sequence[int]) -> list[World]:
        """Worlds that keep the engine's rules and are otherwise random, for some instances.

        Each label is about as frequent as in their gold. Noise on its log-odds makes the best
        answer a random one (perturb-and-MAP).
        """
        random = np.random.default_rng(engine.seed)
        candidates = {at: self._candidates(at) for at in among}
        odds = self._log_odds(candidates)
        drawn = list(among) * min(max(CHANCE_WORLDS // len(among), 1), MOST_COPIES)
        instances = []
        for at in drawn:
            scores = {}
            for name, rows in candidates[at].items():
                noise = random.gumbel if self._needs_label(name) else random.logistic
                noisy = zip(rows, noise(size=len(rows)).tolist(), strict=True)
                scores[name] = [(*row, odds[self._label(name, row)] + it) for row, it in noisy]
            instances.append(Instance(scores, self.instances[at].facts))
        seconds = engine.time_limit or CHANCE_SECONDS
        engine = replace(engine, program=_firm(engine.program), time_limit=seconds)
        answers = zip(drawn, engine.each(engine.best, instances), strict=True)
        return [self._world(at, it.true) for at, it in answers if it.score is not None]

    def _world(self, at: int, true: Atoms) -> World:
        """As the rules see it: with the open atoms that facts fix, in all their spellings."""
        program, facts = self.program, self.instances[at].facts
        atoms = {it: [*true.get(it, ()), *facts.get(it, ())] for it in program.open_predicates}
        for name in program.inverted_predicates:
            for row in list(atoms[name]):
                for other, respelt in spellings(program, name, row):
                    atoms[other].append(respelt)
        for name in program.clustered_predicates:
            atoms[name] = [*closed_pairs(atoms[name])]
        return self._facts[at].new_child({name: Table(rows) for name, rows in atoms.items()})

    def _own_tables(self, instance: Instance) -> dict[str, Table]:
        shared = self.program.facts
        facts = {name: [*rows, *shared.get(name, ())] for name, rows in instance.facts.items()}
        return _tables(self.program, facts)

    def _candidates(self, at: int) -> Candidates:
        """The gold is among them. Where nothing is scored, so is every atom of the right types."""
        instance, candidates = self.instances[at], {}
        for name in self.program.open_predicates:
            rows = [row[:-1] for row in instance.scores.get(name, ())]
            if not any(instance.scores.values()):
                types = self.program.predicates[name].types
                rows = list(itertools.product(*(sorted(self._domains[at][it]) for it in types)))
            candidates[name] = Table([*rows, *(instance.gold or {}).get(name, ())]).rows
        return candidates

    def _log_odds(self, candidates: Mapping[int, Candidates]) -> dict[Row, float]:
        """By predicate and label, those of a candidate's being true in the gold."""
        offered, true = Counter[Row](), Counter[Row]()
        for at, each in candidates.items():
            for name, rows in each.items():
                if name in self._labelled[at]:
                    offered.update(self._label(name, row) for row in rows)
                    true.update(self._label(name, row) for row in self.gold[at][name].rows)
        odds: dict[Row, float] = defaultdict(float)
        for label, count in offered.items():
            rate = (min(true[label], count) + 0.5) / (count + 1)
            odds[label] = math.log(rate if self._needs_label(label[0]) else rate / (1 - rate))
        return odds

    def _label(self, name: str, row: Row) -> Row:
        return name, *(row[at] for at in self.columns.labels(self.program.predicates[name]))

    def _has_label_sets(self, name: str, gold: World) -> bool:
        """Whether a `!` key has several labels. Any may be right, so they are no evidence."""
        if not self._needs_label(name):
            return False
        labels, rows = self.program.predicates[name].labels, gold[name].rows
        keys = {tuple(it for at, it in enumerate(row) if at not in labels) for row in rows}
        return len(keys) < len(rows)

    def _needs_label(self, name: str) -> bool:
        predicate = self.program.predicates[name]
        return bool(predicate.labels) and not predicate.optional


def _domains(program: Program, instance: Instance) -> dict[str, set[str]]:
    domains: dict[str, set[str]] = defaultdict(set)
    for name, constants in program.domains.items():
        domains[name].update(constants)
    for atoms in (instance.scores, instance.facts, instance.gold or {}):
        for name, rows in atoms.items():
            for column, type_name in enumerate(program.predicates[name].types):
                domains[type_name].update(map(text_of, {row[column] for row in rows}))
    return domains


def _domain_tables(domains: Mapping[str, set[str]]) -> dict[str, Table]:
    return {domain_of(name): Table(zip(sorted(each))) for name, each in domains.items()}


def _tables(program: Program, facts: Atoms) -> dict[str, Table]:
    """Those of the closed predicates, and of what stands in each of their columns."""
    predicates = (program.predicates[name] for name in facts)
    return dict(item for it in predicates if it.closed for item in _with_roles(it, facts))


def _with_roles(predicate: Predicate, facts: Atoms) -> Iterator[tuple[str, Table]]:
    rows = facts[predicate.name]
    yield predicate.name, Table(rows)
    for column in range(len(predicate.types)):
        yield role_of(predicate, column), Table([row[column]] for row in rows)


def _firm(program: Program) -> Program:
    """Without what depends on the model's scores, and with its soft rules nearly hard."""
    rules = [
        rule if rule.hard or isinstance(rule.weight, Variable) else _firm_rule(rule, rule.weight)
        for rule in program.rules
        if rule.weight != 0 and rule.label != BIAS
    ]
    return replace(program, rules=tuple(rules), scales={}, thresholds={})


def _firm_rule(rule: Rule, weight: float) -> Rule:
    return with_weight(rule, math.copysign(FIRM, weight))
