"""The slow, obvious check of a card's reasons: decode its one document without each rule."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

from jointie.cache import decode
from jointie.mln.language.printer import formula_text, spell
from jointie.mln.language.syntax import Atom
from jointie.runner import manifest, stages
from jointie.runner.executors import open_workers
from jointie.runner.jobs import execute
from jointie.runner.plan import Plan
from jointie.runner.progress import Progress


def check_reasons(path, cards, overrides=(), count=3):
    """For the first cards of a manifest that has been run. Counts the kinds of reason."""
    for card in cards:
        for pair in combinations(card["systems"], 2):
            if card["systems"][pair[0]] != card["systems"][pair[1]]:
                assert any(len({*pair} & {*it["chosen_by"]}) == 1 for it in card["disputes"])

    ((name, experiment),) = manifest.load(path, overrides).experiments.items()
    plan, kinds = Plan(name, experiment, path.parent), Counter()
    for contender in (it for it in plan.contenders if it.untuned[0].program):
        run, jobs = contender.runs[0], [contender.runs[0].scores, contender.tunings[0]]
        with open_workers(1, None) as workers:
            outcomes = execute(jobs, workers, Progress())
        scored, tuned = (outcomes[job.key] for job in jobs)
        system = stages.restore(plan.task, contender.untuned[0], tuned)
        ids = [it.id for it in run.fold.test.documents]
        for card in cards[:count]:
            at = ids.index(card["id"])
            decoder = Decoder(
                plan.task, system, run.fold.test.documents[at], decode(scored["test"])[at]
            )
            kinds.update(decoder.check(card["disputes"], contender.system))
    return kinds


class Decoder:
    def __init__(self, task, system, document, scores):
        self.task, self.system, self.document, self.scores = task, system, document, scores

    def atoms(self, removed):
        rules = tuple(it for it in self.system.program.rules if not any(it is r for r in removed))
        system = replace(self.system, program=replace(self.system.program, rules=rules))
        if system.joint:
            true = system.engine().best(system.networks([self.scores])[0])[0].true
        else:
            (true,) = system.decide([self.scores])
        return {self.worded(name, row) for name, rows in true.items() for row in rows}

    def worded(self, name, row):
        words = [self.task.words_of(self.document, str(it)) for it in row]
        spelt = [
            f"“{word}”" if word else spell(str(it)) for word, it in zip(words, row, strict=True)
        ]
        return f"{name}({', '.join(spelt)})"

    def check(self, disputes, name):
        rules = [it for it in self.system.program.rules if it.hard or type(it.formula) is not Atom]
        actual = self.atoms([])
        changes = {formula_text(it.formula): self.atoms([it]) ^ actual for it in rules}
        for dispute in disputes:
            atom, cause = (
                dispute["atom"],
                dispute["causes"].get(name, {"kind": "weights", "rules": []}),
            )
            named = {it["formula"] for it in cause["rules"]}
            alone = {formula for formula, changed in changes.items() if atom in changed}
            assert (atom in actual) == (name in dispute["chosen_by"])
            if cause["kind"] == "rule":
                assert named and named <= alone
            elif cause["kind"] == "rules":
                together = [it for it in rules if formula_text(it.formula) in named]
                assert not alone and atom in self.atoms(together) ^ actual
            elif cause["kind"] != "tie":
                assert not alone and atom not in self.atoms(rules) ^ actual
            yield cause["kind"]
