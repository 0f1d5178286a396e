"""The report's cards: the documents on which systems disagree, atom by atom."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from jointie.cache import Arrays, decode, encode
from jointie.mln.instance import Atoms
from jointie.mln.language.printer import spell
from jointie.report.cards import Card, Dispute, Marks
from jointie.runner import stages
from jointie.runner.causes import Ablation, Key, Question, key_of, keys_of
from jointie.runner.untuned import UntunedSystem
from jointie.task import Counts, Document, Scores, Settings, Task
from jointie.tuned import TunedSystem

SECONDS = 120  # about as long as finding one fold's causes may take; slow systems get fewer cards
FEWEST_CARDS = 8


@dataclass(frozen=True)
class Judge:
    """Shows and counts any answer to one document."""

    task: Task[Any]
    gold: Document
    scores: Scores
    primary: str

    def marks(self, true: Atoms) -> Marks:
        return Marks.of(self.task.markup(self._labelled(true)))

    def errors(self, true: Atoms) -> float:
        """What is wrongly predicted plus what is missed, as the primary metric counts them."""
        counts = self.task.count(self.gold, self._labelled(true))
        found = Counts(*counts.get(self.primary.rpartition(".")[0], (0, 0, 0, 0)))
        return found.predicted - found.correct + found.gold - found.found

    def shown(self, true: Atoms, atoms: Sequence[Key]) -> list[Key]:
        """Those of the atoms without which the answer would look different."""
        whole = self.marks(true)

        def among(some: Sequence[Key]) -> list[Key]:  # most show nothing, so they go by halves
            if not some or self.marks(_without(true, some)) == whole:
                return []
            half = len(some) // 2
            return among(some[:half]) + among(some[half:]) if half else list(some)

        return among(sorted(atoms, key=lambda atom: (atom[0], atom[1][::-1])))

    def word(self, constant: str) -> str:
        words = self.task.words_of(self.gold, constant)
        return spell(constant) if words is None else f"“{words}”"

    def _labelled(self, true: Atoms) -> Document:
        return self.task.label(self.gold.unlabelled(), self.scores, true)


def contrast(
    task: Task[Any],
    systems: dict[str, UntunedSystem],
    gold: Sequence[Document],
    primary: str,
    limit: int,
    limits: Settings,
    scored: Arrays,
    *results: Arrays,
) -> Arrays:
    """Cards for the first documents that differ. ``results`` are each system's tuning, then its
    answers."""
    tunings, answers = (dict(zip(systems, results[at::2], strict=True)) for at in (0, 1))
    tuned = {name: stages.restore(task, it, tunings[name]) for name, it in systems.items()}
    true = {name: decode(it["true"]) for name, it in answers.items()}
    differing = []
    for at, (document, scores) in enumerate(zip(gold, decode(scored["test"]), strict=True)):
        judge, own = Judge(task, document, scores, primary), {it: true[it][at] for it in systems}
        first, *others = map(judge.marks, own.values())
        if any(marks != first for marks in others):
            differing.append((judge, own))

    seconds = sum(  # for one document, since a system decodes it once for each of its rules
        decode(answers[name]["summary"])["processor_seconds"] * len(it.program.rules) / len(gold)
        for name, it in tuned.items()
        if it.program
    )
    if limit * seconds > SECONDS:
        limit = min(limit, max(FEWEST_CARDS, int(SECONDS / seconds)))
    cards = [it.model_dump() for it in _cards(differing[:limit], tuned, limits)]
    return {"contrast": encode({"differing": len(differing), "documents": cards})}


def _cards(
    documents: Sequence[tuple[Judge, dict[str, Atoms]]],
    systems: Mapping[str, TunedSystem],
    limits: Settings,
) -> list[Card]:
    judges = [judge for judge, _ in documents]
    disputed = [_disputed(judge, answers) for judge, answers in documents]
    questions = [Question(at, atom) for at, atoms in enumerate(disputed) for atom in atoms]
    causes = {}
    for name, system in systems.items():
        if system.program is not None and questions:
            own = [answers[name] for _, answers in documents]
            ablation = Ablation(system, [judge.scores for judge in judges], own, limits)
            causes[name] = ablation.causes(questions, lambda at, it: judges[at].word(it))

    cards = []
    for at, (judge, answers) in enumerate(documents):
        errors = {name: judge.errors(true) for name, true in answers.items()}
        keys = {name: keys_of(true) for name, true in answers.items()}
        disputes = []
        for atom, shown_by in disputed[at].items():
            question = Question(at, atom)
            dispute = Dispute(
                atom=f"{atom[0]}({', '.join(map(judge.word, atom[1]))})",
                chosen_by=[name for name in answers if atom in keys[name]],
                shown_by=shown_by,
                errors={
                    name: round(errors[name] - judge.errors(_without(answers[name], [atom])), 2)
                    for name in shown_by
                },
                causes={name: it[question] for name, it in causes.items() if question in it},
            )
            disputes.append(dispute)
        card = Card(
            id=str(judge.gold.id),
            gold=Marks.of(judge.task.markup(judge.gold)),
            systems={name: judge.marks(true) for name, true in answers.items()},
            errors={name: round(count, 2) for name, count in errors.items()},
            disputes=disputes,
        )
        cards.append(card)
    return cards


def _disputed(judge: Judge, answers: Mapping[str, Atoms]) -> dict[Key, list[str]]:
    """The atoms that make answers look different, each with the systems in which it shows.

    Many atoms never show, such as a label for "none". Where two answers look different and no
    single atom shows, as when clusters are merged, all the atoms on which they differ are taken.
    """
    keys = {name: keys_of(true) for name, true in answers.items()}
    shared = set.intersection(*keys.values())
    shown = {name: judge.shown(answers[name], [*own - shared]) for name, own in keys.items()}
    marks = {name: judge.marks(true) for name, true in answers.items()}
    atoms = {atom for own in shown.values() for atom in own}
    for first, second in combinations(answers, 2):
        differing = keys[first] ^ keys[second]
        if marks[first] != marks[second] and differing.isdisjoint([*shown[first], *shown[second]]):
            atoms |= differing
    return {atom: [name for name in answers if atom in shown[name]] for atom in sorted(atoms)}


def _without(true: Atoms, atoms: Collection[Key]) -> Atoms:
    dropped = set(atoms)
    return {
        name: [row for row in rows if key_of(name, row) not in dropped]
        for name, rows in true.items()
    }
