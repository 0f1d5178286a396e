"""Counting an answer's atoms against the gold: for `score`, manifests, tuning and discovery."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from jointie.evaluation.tally import ENDINGS, Tally
from jointie.mln.constants import text_of
from jointie.mln.engine import Engine
from jointie.mln.errors import InputError, setting, unknown
from jointie.mln.grounding.labels import near_miss
from jointie.mln.inference.gold import closed_pairs, labels_of, read_gold
from jointie.mln.instance import Atoms, Instance
from jointie.mln.language.inverses import in_one_spelling, spellings
from jointie.mln.language.syntax import Predicate, Program
from jointie.task import Counts

ALL, EXACT = "all", "exact"  # every predicate together; the instances that are wholly right
# Labels without case or punctuation: those that say "none", and those that may.
NONE = {"none", "null", "nil", "norelation", "norel", "nolabel", "notype", "noentity", "nonentity"}
PERHAPS_NONE = {"o", "n", "na", "other", "others", "outside", "neg", ""}
FEWEST = 20  # atoms of a predicate, before one label's share of them means anything
UNCOUNTED = Counts(0, 0, 0, 0)

Row = tuple[str, ...]
UserMetric = Callable[[Atoms, Atoms], float]
"""From one instance's gold and its true atoms, a number that is higher when they agree."""


def means_none(label: str) -> bool:
    return _word(label) in NONE


def none_labels(program: Program | None, instances: Iterable[Instance]) -> frozenset[str]:
    """The labels that are not counted unless the user says which are: each of them would count a
    rejected candidate as a find."""
    listed = (atoms for it in instances for atoms in (it.gold or {}, _unscored(it.scores)))
    found = set()
    for labels in _labels(program, listed).values():
        found |= {label for label in labels if means_none(label)}
        if any(label[:2] in ("B-", "I-") or label in ("B", "I") for label in labels):
            found |= {"O"} & labels.keys()
    return frozenset(found)


def refuse_unclear_labels(program: Program | None, instances: Sequence[Instance]) -> None:
    """Refuse gold in which most atoms have a label that may or may not mean "none"."""
    clear = none_labels(program, instances)
    for name, labels in _labels(program, (it.gold or {} for it in instances)).items():
        for label, count in labels.most_common(1):
            is_unclear = label not in clear and _word(label) in PERHAPS_NONE
            if is_unclear and 2 * count > labels.total() >= FEWEST:
                raise InputError(
                    f"{count / labels.total():.0%} of the gold of {name} has the label '{label}'."
                    f" If it means 'none', name it in {setting('ignore')}, or it would inflate the"
                    " score. To count every label, ignore the empty string instead"
                )


def refuse_misspelt_labels(
    program: Program | None, instances: Sequence[Instance], ignore: Collection[str]
) -> None:
    """Refuse to ignore a label that only resembles one in the data, which would stay counted."""
    listed = (atoms for it in instances for atoms in (it.gold or {}, _unscored(it.scores)))
    known = {label for labels in _labels(program, listed).values() for label in labels}
    for label in sorted(set(ignore) - known - {""}):
        if near_miss(label, known) or _word(label) in map(_word, known):
            raise unknown("label", label, known)


def _labels(program: Program | None, listed: Iterable[Atoms]) -> dict[str, Counter[str]]:
    """By predicate, how often each constant stands in its marked column, or else in its last."""
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for atoms in listed:
        for name, rows in atoms.items():
            column = label_column(program.predicates[name]) if program else -1
            if column is not None:
                labels[name].update(text_of(row[column]) for row in rows or () if len(row) > 1)
    return labels


def label_column(predicate: Predicate) -> int | None:
    """None where the last column has the type of an earlier one, as in ``Link(span, span)``."""
    if predicate.labels:
        return predicate.labels[-1]
    return None if predicate.types[-1] in predicate.types[:-1] else -1


def atom_labels(program: Program | None, name: str, row: Sequence[Any]) -> set[str]:
    """The constants that ``ignore`` may name. The others are things, such as the token 0."""
    if not (program and name in program.predicates):
        return set(map(text_of, row[-1:]))
    labels, types = program.predicates[name].labels, program.predicates[name].types
    columns = labels or [at for at, kind in enumerate(types) if types.count(kind) == 1]
    return {text_of(row[at]) for at in columns}


def _unscored(scores: Atoms) -> Atoms:
    return {name: [row[:-1] for row in rows] for name, rows in scores.items()}


def _word(label: str) -> str:
    return "".join(filter(str.isalnum, label)).lower()


def count_atoms(
    program: Program | None,
    instance: Instance,
    true: Atoms,
    ignore: Collection[str] = (),
    clustered: Collection[str] = (),
    by_label: bool = False,
) -> dict[str, Counts]:
    """By predicate that the instance's gold labels, and for all of them together.

    Facts were not the model's to find, so they are not counted, nor atoms with a label in
    ``ignore``. ``clustered`` names the predicates under `#equivalence`, where there are no rules.
    """
    gold = {name: rows for name, rows in (instance.gold or {}).items() if rows is not None}
    if program:
        clustered = {*clustered, *program.clustered_predicates}
    given, wanted, found = (
        _comparable(program, atoms, instance.facts, clustered) for atoms in ({}, gold, true)
    )
    counts, labelled = {}, {}
    all_right, all_answered = {}, {}
    for name in gold:
        right, answered = wanted[name], found[name]
        if program and name in program.predicates:
            right = _one_label_each(program.predicates[name], right, answered)
        right, answered = right - given[name], answered - given[name]
        if ignore:
            right, answered = (
                {row for row in rows if atom_labels(program, name, row).isdisjoint(ignore)}
                for rows in (right, answered)
            )
        counts[name] = _counts(right, answered)
        all_right[name], all_answered[name] = right, answered
        if by_label:
            for label in sorted({row[-1] for row in right | answered}):
                sides = ({row for row in rows if row[-1] == label} for rows in (right, answered))
                labelled[f"{name}[{label}]"] = _counts(*sides)
    total = _counts(_pooled(program, all_right), _pooled(program, all_answered))
    is_exact = total.correct == total.predicted == total.gold
    exact = _share(1.0 if is_exact else 0.0) if gold else UNCOUNTED
    return {**counts, **labelled, ALL: total, EXACT: exact}


def _pooled(program: Program | None, atoms: dict[str, set[Row]]) -> set[tuple[str, Row]]:
    """Each atom once, also where `#inverse` spells it with two predicates."""
    pooled = {(name, row) for name, rows in atoms.items() for row in rows}
    if program and any(it.left.predicate != it.right.predicate for it in program.inverses):
        return {min(spellings(program, *atom)) for atom in pooled}
    return pooled


def _comparable(
    program: Program | None, atoms: Atoms, facts: Atoms, clustered: Collection[str]
) -> dict[str, set[Row]]:
    """The atoms and the facts, each in one spelling, with every pair of a cluster once."""
    names = [name for name in facts if not program or name in program.open_predicates]
    atoms = {name: [*atoms.get(name, ()), *facts.get(name, ())] for name in {*atoms, *names}}
    if program and program.inverses:
        atoms = in_one_spelling(program, atoms)
    found: dict[str, set[Row]] = defaultdict(set)
    for name, rows in atoms.items():
        found[name] = {tuple(map(text_of, row)) for row in rows}
        if name in clustered:
            found[name] = {pair for pair in closed_pairs(found[name]) if pair[0] < pair[1]}
    return found


def _one_label_each(predicate: Predicate, gold: set[Row], answered: set[Row]) -> set[Row]:
    """Where the gold allows a `!` key several labels, the answer's own is right if it is one."""
    if not predicate.labels or predicate.optional:
        return gold
    chosen = {}
    for row in (*sorted(gold), *(gold & answered)):
        chosen[tuple(it for at, it in enumerate(row) if at not in predicate.labels)] = row
    return set(chosen.values())


def _counts(gold: set[Any], answered: set[Any]) -> Counts:
    correct = len(gold & answered)
    return Counts(correct, len(answered), correct, len(gold))


def _share(value: float) -> Counts:
    """Counts whose precision, recall and F1 are all the mean of the values."""
    return Counts(value, 1, value, 1)


def check_atoms(engine: Engine, instances: Iterable[Instance]) -> None:
    """Refuse scores, facts or gold that do not fit the declarations, naming their place."""
    for network in engine.networks(instances):
        network.assignment(labels_of(network))


class Metric:
    """One number for the answers to some instances, such as "f1", "exact" or "Link.recall"."""

    def __init__(
        self,
        engine: Engine,
        instances: Sequence[Instance],
        metric: str | UserMetric = "f1",
        ignore: Collection[str] = (),
    ) -> None:
        if not instances:
            raise InputError("there are no instances")
        program = engine.program
        check_atoms(engine, instances)
        golds = zip(instances, read_gold(program, instances), strict=True)
        self.program, self.metric = program, metric
        self.instances = [replace(instance, gold=gold) for instance, gold in golds]
        self.ignore = {ignore} if isinstance(ignore, str) else set(map(text_of, ignore))
        if not self.ignore:
            refuse_unclear_labels(program, self.instances)
            self.ignore = set(none_labels(program, self.instances))
        else:
            refuse_misspelt_labels(program, self.instances, self.ignore)
        self.key = _key(program, metric)  # in a `Tally`

    @property
    def name(self) -> str:
        if callable(self.metric):
            return getattr(self.metric, "__name__", "the metric")
        return {"f1": "F1", EXACT: "exact match"}.get(self.metric, self.metric)

    def among(self, chosen: Iterable[int]) -> Metric:
        """The same metric, on the instances with these numbers."""
        part = copy(self)
        part.instances = [self.instances[at] for at in chosen]
        return part

    def count(self, at: int, true: Atoms) -> dict[str, Counts]:
        """For the answer to one instance."""
        instance = self.instances[at]
        if not callable(self.metric):
            by_label = self.key.endswith(".macro_f1")
            return count_atoms(self.program, instance, true, self.ignore, by_label=by_label)
        if not instance.gold:
            return {ALL: UNCOUNTED}
        return {ALL: _share(float(self.metric(instance.gold, true)))}

    def tally(self, answers: Iterable[Atoms]) -> Tally:
        counts = [self.count(at, true) for at, true in enumerate(answers)]
        return Tally.of(counts, list(map(str, range(len(counts)))), [0] * len(counts))


def _key(program: Program, metric: str | UserMetric) -> str:
    if callable(metric):
        return f"{ALL}.precision"  # the plain mean, which may also be negative
    keys = {ending: f"{ALL}.{ending}" for ending in ENDINGS} | {EXACT: f"{EXACT}.f1"}
    own = [f"{name}.{it}" for name in program.open_predicates for it in (*ENDINGS, "macro_f1")]
    keys |= {key: key for key in (*keys.values(), *own)}
    if metric not in keys:
        raise unknown("metric", metric, keys)
    return keys[metric]
