"""What the benchmarks run on: generated sentences, or the user's own files."""

from __future__ import annotations

import itertools
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from jointie import cache
from jointie.mln.errors import InputError, Place
from jointie.mln.formats.export import export
from jointie.mln.formats.jsonl import read_instances
from jointie.mln.formats.tuffy.evidence import read_evidence
from jointie.mln.formats.tuffy.query import Query
from jointie.mln.grounding import ground
from jointie.mln.grounding.network import Network
from jointie.mln.instance import Instance
from jointie.mln.language.parser import load_program
from jointie.mln.language.syntax import Program
from jointie.task import Scorer, Scores, System, Task
from jointie.tasks.opinion.atoms import LABELS, LINKS, NONE
from jointie.tasks.opinion.systems import RULES

HARD_RULES, SOFT_RULES = RULES / "ilp.mln", RULES / "mln.mln"


@dataclass(frozen=True)
class Workload:
    """Rules with instances."""

    name: str
    rules: Path
    program: Program
    instances: Sequence[Instance]

    def network(self) -> Network:
        return ground(self.program, self.instances)

    def first(self, count: int) -> Workload:
        return replace(self, instances=self.instances[:count])

    def exported(self, count: int, folder: Path) -> Case:
        """The first so many instances, as files for Tuffy."""
        export(self.first(count).network(), "tuffy", folder)
        return Case(self.name, folder)


@dataclass(frozen=True)
class Case:
    """A folder with Tuffy's three files."""

    name: str
    folder: Path

    @property
    def flags(self) -> list[str]:
        files = {"-i": "prog.mln", "-e": "evidence.db", "-queryFile": "query.db"}
        return [
            w for flag, name in files.items() for w in (flag, str(self.folder.resolve() / name))
        ]

    def network(self) -> Network:
        rules, facts, query = self.flags[1::2]
        program = load_program(rules)
        evidence = read_evidence(facts, program)
        evidence.constants = Query(program, [query], "").constants
        return ground(program, evidence)


def generated(size: int) -> list[Workload]:
    """The same sentences under the opinion task's hard rules, and under its soft ones."""
    instances = [sentence(seed) for seed in range(size)]
    files = {"generated, hard": HARD_RULES, "generated, soft": SOFT_RULES}
    return [Workload(name, rules, load_program(rules), instances) for name, rules in files.items()]


def tiny(size: int) -> Workload:
    """Sentences as a sure tagger scores them, so that a call is little but its fixed cost."""
    instances = [sentence(seed, phrases=(1, 3), rivals=(1, 1)) for seed in range(size)]
    return Workload("generated, tiny", SOFT_RULES, load_program(SOFT_RULES), instances)


def sentence(
    seed: int, phrases: tuple[int, int] = (2, 5), rivals: tuple[int, int] = (2, 6)
) -> Instance:
    """A few phrases, each with rival boundaries and labels. Their numbers are in these ranges."""
    random = np.random.default_rng(seed)
    ranges: dict[str, tuple[int, int]] = {}
    spans: dict[tuple[str, str], float] = {}
    for phrase in range(random.integers(*phrases, endpoint=True)):
        usual = str(random.choice(list(LABELS.values())))
        for rival in range(random.integers(*rivals, endpoint=True)):
            first, end = (
                4 * phrase + int(random.integers(3)),
                4 * phrase + int(random.integers(3, 6)),
            )
            name = f"s{first}_{end}"
            label = usual if random.random() < 0.8 else str(random.choice(list(LABELS.values())))
            ranges[name], spans[name, NONE] = (first, end), 0.0
            spans.setdefault((name, label), random.normal(1 - 0.7 * rival))

    def drawn(mean: float, *constants: str) -> tuple[str | float, ...]:
        return (*constants, round(random.normal(mean, 1.5), 4))

    opinions = [name for name, label in spans if label == LABELS["opinion"]]
    scores: dict[str, list] = {"Span": [(*atom, round(score, 4)) for atom, score in spans.items()]}
    for link in LINKS:
        arguments = [name for name, label in spans if label == LABELS[link.argument]]
        scores[link.predicate] = [drawn(-1, o, a) for o in opinions for a in arguments if o != a]
        scores[link.implicit] = [drawn(0, opinion) for opinion in opinions]
    overlaps = [
        (one, other)
        for one, other in itertools.combinations(ranges, 2)
        if ranges[one][0] < ranges[other][1] and ranges[other][0] < ranges[one][1]
    ]
    return Instance(
        scores, {"Overlap": overlaps, "Opinion": [(o,) for o in opinions]}, id=str(seed)
    )


def from_files(rules: Path, instances: Path) -> Workload:
    found = list(read_instances(instances))
    if not found:
        raise InputError("expected at least one instance", Place(str(instances)))
    return Workload(f"{instances.stem}, {rules.stem}", rules, load_program(rules), found)


def trained(task: Task[Any], corpus: Path) -> Scorer[Any]:
    """The task's first scorer, which is trained only once."""
    kind = next(iter(task.scorers.values()))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def train() -> cache.Arrays:
            split = task.splits(corpus, {})[0]
            (saved := folder / "saved").mkdir()
            kind.train(kind.Settings(), split.train, split.dev, 0).save(saved)
            archive = shutil.make_archive(str(saved), "zip", saved)
            return {"zip": np.fromfile(archive, np.uint8)}

        key = [task.name, task.version, kind.version, corpus]
        cache.cached_arrays("bench-scorer", key, train)["zip"].tofile(folder / "scorer.zip")
        shutil.unpack_archive(folder / "scorer.zip", folder / "scorer")
        return kind.load(folder / "scorer")


def from_corpus(task_name: str, corpus: Path) -> Iterator[Workload]:
    """The held-out documents under `ilp` and `mln`, untuned."""
    from jointie.runner.untuned import UntunedSystem
    from jointie.tasks import get_task
    from jointie.tuned import TunedSystem, adjusted

    task = get_task(task_name)
    if not task.scorers:
        raise InputError(f"the task '{task_name}' has no scorer; use --instances")
    split, scorer = task.splits(corpus, {})[0], next(iter(task.scorers.values()))

    def score() -> list[Scores]:
        held_out = [document.unlabelled() for document in (*split.dev, *split.test)]
        return trained(task, corpus).score(held_out)

    scores = cache.cached("bench", [task.name, task.version, scorer.version, corpus], score)
    for name in dict.fromkeys((task.reference, "mln")):
        if isinstance(system := task.systems.get(name), System) and not callable(system.rules):
            defaults = UntunedSystem.of(task, name).defaults
            program = adjusted(load_program(system.rules), defaults)
            instances = TunedSystem(system, program, defaults).instances(scores)
            yield Workload(f"{corpus.stem}, {name}", system.rules, program, instances)
