"""Why a system gives an atom its value, found by decoding again without some of its rules.

A rule is named only if the system, run without it, really gives the atom the other value.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jointie.mln.constants import text_of
from jointie.mln.inference.lazy import including
from jointie.mln.instance import Atoms
from jointie.mln.language.printer import formula_text
from jointie.mln.language.syntax import Atom, Not, Rule, Structure, Variable
from jointie.report.cards import Cause, CitedRule
from jointie.runner.stages import assignments
from jointie.task import Scores, Settings
from jointie.tuned import TunedSystem

Key = tuple[str, tuple[str, ...]]  # an atom: its predicate, and its constants as text
Removed = frozenset[int]  # places among a program's rules, which its structures follow
Binding = dict[str, str]  # the constant of each variable of a rule


class Question(NamedTuple):
    document: int
    atom: Key


@dataclass
class Audit:
    """An answer, held against all of the system's rules."""

    score: float
    broken: dict[int, list[Binding]] = field(default_factory=lambda: defaultdict(list))  # by rule


def key_of(predicate: str, constants: Sequence[Any]) -> Key:
    return predicate, tuple(map(text_of, constants))


def keys_of(true: Atoms) -> set[Key]:
    return {key_of(name, row) for name, rows in true.items() for row in rows}


class Ablation:
    """One system with rules, and its answers to some documents."""

    def __init__(
        self, system: TunedSystem, scores: Sequence[Scores], true: Sequence[Atoms], limits: Settings
    ) -> None:
        assert system.program is not None
        self.system, self.program, self.scores, self.limits = system, system.program, scores, limits
        self.true, self._keys = true, [keys_of(it) for it in true]
        self.constraints: list[Rule | Structure] = [*self.program.rules, *self.program.structures]
        self.removable = [at for at, it in enumerate(self.constraints) if _constrains(it)]
        self._answers: dict[tuple[Removed, int], Atoms] = {}

    def causes(
        self, questions: Sequence[Question], word: Callable[[int, str], str]
    ) -> dict[Question, Cause]:
        """An atom without a cause keeps its value when any one rule is removed, and when all are.

        ``word`` gives what a reader should see for a constant of a document.
        """
        found = {it: Cause(kind="candidate") for it in self._without_candidate(questions)}
        removals = self._removals([it for it in questions if it not in found])
        audits = self._audits(
            {(removed, it.document) for it, each in removals.items() for removed in each}
        )
        for question, each in removals.items():
            actual = audits[None, question.document]
            others = {removed: audits[removed, question.document] for removed in each}
            found[question] = self._cause(
                question, actual, others, partial(word, question.document)
            )
        return found

    def _without_candidate(self, questions: Sequence[Question]) -> list[Question]:
        networks = self.system.networks(self.scores, **self.limits)
        places = [(it, at) for it in networks for at in range(len(it.instances))]
        return [
            Question(document, atom)
            for document, atom in questions
            if atom not in self._keys[document]
            if places[document][0].variable(places[document][1], *atom) is None
        ]

    def _removals(self, questions: Sequence[Question]) -> dict[Question, list[Removed]]:
        """For each atom that can change, the smallest sets of rules whose removal changes it."""
        found: dict[Question, list[Removed]] = {
            it: [Removed()] for it in self._changed(Removed(), questions)
        }
        questions = [it for it in questions if it not in found]
        for place in self.removable:
            for question in self._changed(Removed([place]), questions):
                found.setdefault(question, []).append(Removed([place]))

        # Where several rules each suffice, start without any, and put back all that can return.
        everything = Removed(self.removable)
        rest = self._changed(everything, [it for it in questions if it not in found])
        needed = dict.fromkeys(rest, everything)
        for place in self.removable:
            trials = defaultdict(list)
            for question, removed in needed.items():
                trials[removed - {place}].append(question)
            for removed, asked in trials.items():
                needed |= dict.fromkeys(self._changed(removed, asked), removed)
        return found | {question: [removed] for question, removed in needed.items()}

    def _changed(self, removed: Removed, questions: Sequence[Question]) -> list[Question]:
        """Those whose atom gets the other value without these rules."""
        documents = sorted({it.document for it in questions})
        if new := [it for it in documents if (removed, it) not in self._answers]:
            answers = self._decode(removed, [self.scores[it] for it in new])
            self._answers |= {(removed, it): true for it, true in zip(new, answers, strict=True)}
        changes = {it: keys_of(self._answers[removed, it]) ^ self._keys[it] for it in documents}
        return [it for it in questions if it.atom in changes[it.document]]

    def _decode(self, removed: Removed, scores: Sequence[Scores]) -> list[Atoms]:
        kept = [it for at, it in enumerate(self.constraints) if at not in removed]
        program = replace(
            self.program,
            rules=tuple(it for it in kept if isinstance(it, Rule)),
            structures=tuple(it for it in kept if isinstance(it, Structure)),
        )
        system = replace(self.system, program=program)
        if not system.joint:
            return system.decide(scores, **self.limits)
        engine = system.engine(**self.limits)
        answers = engine.each(partial(engine.best, guesses=True), system.instances(scores))
        return [answer.true for answer in answers]

    def _audits(
        self, wanted: Iterable[tuple[Removed, int]]
    ) -> dict[tuple[Removed | None, int], Audit]:
        """Of these answers, and under None, of the system's own to the same documents."""
        answers: dict[tuple[Removed | None, int], Atoms] = {}
        for removed, document in wanted:
            answers[None, document] = self.true[document]
            answers[removed, document] = self._answers[removed, document]
        networks = self.system.networks([self.scores[it] for _, it in answers], **self.limits)
        audits: list[Audit] = []
        for network, values in zip(
            networks, assignments(networks, [*answers.values()]), strict=True
        ):
            network = including(network, values)
            own = [Audit(score) for score in network.scores(values).tolist()]
            violated = network.problem.violated(values) & (network.rule >= 0)
            for row in np.flatnonzero(violated).tolist():
                audit = own[network.row_instance[row]]
                audit.broken[network.rule[row]].append(network.binding(row))
            audits += own
        return dict(zip(answers, audits, strict=True))

    def _cause(
        self,
        question: Question,
        actual: Audit,
        others: dict[Removed, Audit],
        word: Callable[[str], str],
    ) -> Cause:
        """A removal that only trades the answer for an equal one is no cause."""

        def is_tie(removed: Removed) -> bool:
            of_rules = all(isinstance(self.constraints[at], Rule) for at in removed)
            equal = math.isclose(others[removed].score, actual.score, rel_tol=1e-12, abs_tol=1e-12)
            return of_rules and equal and math.isfinite(actual.score)

        def nearness(binding: Binding) -> int:
            return len(set(binding.values()) & set(question.atom[1]))

        real = [removed for removed in others if not is_tie(removed)]
        if not real:
            return Cause(kind="tie")
        if real == [Removed()]:
            return Cause(kind="solver")
        bindings = {}
        for removed in real:
            for at in sorted(removed):
                new = [it for it in others[removed].broken[at] if it not in actual.broken[at]]
                bindings[at] = max(new, key=nearness, default={})
        rules = [
            _cited(self.constraints[at], {name: word(it) for name, it in bindings[at].items()})
            for at in sorted(bindings, key=lambda at: -nearness(bindings[at]))
        ]
        return Cause(kind="rule" if len(real[0]) == 1 else "rules", rules=rules)


def _constrains(constraint: Rule | Structure) -> bool:
    """A soft rule on a lone atom only adds to its score, so it counts among the weights."""
    if isinstance(constraint, Structure) or constraint.hard:
        return True
    formula = constraint.formula
    inner = formula.part if isinstance(formula, Not) else formula
    return constraint.weight != 0 and not isinstance(inner, Atom)


def _cited(constraint: Rule | Structure, values: Binding) -> CitedRule:
    if isinstance(constraint, Structure):
        return CitedRule(formula=constraint.text)
    weight = constraint.weight
    return CitedRule(
        formula=formula_text(constraint.formula),
        label=constraint.label,
        comment=constraint.comment,
        weight=None if constraint.hard or isinstance(weight, Variable) else float(f"{weight:.3g}"),
        hard=constraint.hard,
        values=values,
    )
