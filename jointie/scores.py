"""Instances in the forms that users give them: rows, dicts, tables, arrays, tensors and files."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from jointie.mln.errors import InputError, setting, unknown
from jointie.mln.formats.jsonl import KEYS, instances_or_errors, parse_instance
from jointie.mln.grounding import batched
from jointie.mln.grounding.given import NUMBERS, ROW, ArrayRows, error_in
from jointie.mln.instance import KINDS, Instance, Kind
from jointie.mln.language.syntax import Predicate, Program, is_numeric
from jointie.mln.tables import is_table, rows_of
from jointie.solvers.arrays import Floats, Ints

Stream = Iterator[Instance | InputError]

SMALLEST_PROBABILITY = 1e-12  # a model's 0 or 1 is rounding, which must not overrule the rules
LARGEST_TOTAL = 1.05  # of a `?` key's probabilities; anything over 1 is rounding
LEAST_FLOAT32 = -3e38  # just above that of float32 and bfloat16, which may arrive in a wider type
SMALL_ARRAY = 10_000  # cells

# Standard normal logits would pass for probabilities, by either test, once in a billion times.
FEWEST_FRACTIONS = 20  # scores strictly between 0 and 1
TINY_WEIGHT = 1e-4
FEWEST_KEYS = 4  # whose labels' scores add up to 1


def one_instance(
    program: Program, given: Any, facts: Mapping[str, Any] | None = None, kind: Kind | None = None
) -> Instance:
    """An `Instance`, its JSON record or just its scores, made `plain`."""
    instance = as_instance(program, given)
    if facts is not None:
        instance = replace(instance, facts={**instance.facts, **facts})
    instance = plain(program, instance, kind)
    _refuse_unstated(program, [instance], set())
    return instance


def many_instances(program: Program, given: Any, kind: Kind | None = None) -> Stream:
    """From a file, or any number of what `one_instance` takes. A bad one gives its error."""
    return plain_each(program, as_instances(program, given), kind)


def as_instance(program: Program, given: Any) -> Instance:
    """With its atoms in whatever form they have."""
    if isinstance(given, Instance):
        if not hasattr(given.scores, "items"):
            raise error_in(given, 'expected scores by predicate, as in {"Tag": logits}')
        return given
    if not isinstance(given, Mapping):
        found = type(given).__name__
        raise InputError(f"expected an Instance or a dict of scores by predicate, not a {found}")
    is_record = not (given.keys() - program.predicates.keys()).isdisjoint(KEYS)
    return parse_instance({"id": "", **given}) if is_record else Instance(given)


def as_instances(program: Program, given: Any) -> Stream:
    if isinstance(given, str | Path):
        return instances_or_errors(given)
    is_one = isinstance(given, Instance | Mapping) or is_table(given)
    if not (is_one or isinstance(given, Iterable) or hasattr(given, "__getitem__")):
        raise InputError(f"expected instances or a file of them, not a {type(given).__name__}")
    return _each_or_error(partial(as_instance, program), [given] if is_one else given)


def plain_each(
    program: Program, instances: Iterable[Instance | InputError], kind: Kind | None = None
) -> Stream:
    """Unless their kind is stated, plain probabilities are refused."""
    check_kind(kind)
    converted = _each_or_error(partial(plain, program, kind=kind), instances)
    return converted if kind else _judged_together(program, converted)


def _judged_together(program: Program, instances: Stream) -> Stream:
    """Over many instances, so that no small one is taken for probabilities by chance."""
    cleared: set[str] = set()
    for batch in batched(instances):
        if isinstance(batch, InputError):
            yield batch
        else:
            _refuse_unstated(program, batch, cleared)
            yield from batch


def plain(program: Program, instance: Instance, kind: Kind | None = None) -> Instance:
    """The instance with all its scores as rows of weights, and its other atoms as rows.

    Its own kind goes before the call's.
    """
    kind = instance.kind or kind
    check_kind(kind)
    try:
        scores = {name: _scored(program, name, it, kind) for name, it in instance.scores.items()}
        facts = {name: atom_rows(program, name, it) for name, it in instance.facts.items()}
        gold = instance.gold and {n: atom_rows(program, n, it) for n, it in instance.gold.items()}
    except InputError as error:
        raise error_in(instance, error.message) from None
    now: Kind | None = None if kind is None else "weights"
    return Instance(
        scores, facts, gold, instance.id, instance.place, now, instance.text, instance.data
    )


def _each_or_error(convert: Callable[[Any], Instance], given: Iterable[Any]) -> Stream:
    for each in given:
        try:
            yield each if isinstance(each, InputError) else convert(each)
        except InputError as error:
            yield error


def refuse_probabilities(name: str, scores: Floats, totals: Floats | None = None) -> None:
    """For scores of no stated kind. The ``totals`` are those of each key of a `!` predicate.

    Added up as they are, probabilities would make every atom true, and no rule worth keeping.
    """
    if not (scores.size and scores.min() >= 0 and scores.max() <= 1):
        return
    fractions = scores[(scores > 0) & (scores < 1)]
    if len(np.unique(fractions)) < 2:  # marks, such as 0.5 for each
        return
    if scores.max() < min(TINY_WEIGHT, 10 * np.median(fractions)):
        return  # weights in a small unit; probabilities this low would span orders of magnitude
    is_softmax = totals is not None and len(totals) >= FEWEST_KEYS and abs(totals - 1).max() < 0.02
    if is_softmax or len(fractions) >= FEWEST_FRACTIONS:
        raise InputError(
            f"all {scores.size:,} scores of {name} lie between 0 and 1; say with {setting('kind')}"
            ' whether they are "probabilities", or "weights" that are to be added up as they are'
        )


def _refuse_unstated(program: Program, instances: Sequence[Instance], cleared: set[str]) -> None:
    """Adds to ``cleared`` each predicate that has a score which is no probability."""
    suspects = defaultdict(list)
    for instance in instances:
        if instance.kind is not None or cleared.issuperset(instance.scores):
            continue
        for name, rows in instance.scores.items():
            if name not in cleared and _are_probabilities(rows):
                suspects[name].append(instance)
            else:
                cleared.add(name)
    for name, listed in suspects.items():
        tables = [instance.scores[name] for instance in listed]
        if name in cleared or name not in program.predicates or sum(map(len, tables)) < FEWEST_KEYS:
            continue
        predicate, scores, totals = with_tree_key(program, name), [], []
        for rows in tables:
            scores.append(np.array([row[-1] for row in rows], float))
            totals.append(np.bincount(_keys(predicate, [row[:-1] for row in rows]), scores[-1]))
        try:
            by_key = np.concatenate(totals, dtype=float) if predicate.labels else None
            refuse_probabilities(name, np.concatenate(scores), by_key)
        except InputError as error:
            raise InputError(error.message, listed[0].place) from None


def _are_probabilities(rows: Any) -> bool:
    if isinstance(rows, ArrayRows):
        return rows.scores.min(initial=0) >= 0 and rows.scores.max(initial=0) <= 1
    scores = (row[-1] if isinstance(row, ROW) and len(row) else None for row in rows)
    return all(isinstance(score, NUMBERS) and 0 <= score <= 1 for score in scores)


def check_kind(kind: Kind | None) -> None:
    if kind is not None and kind not in KINDS:
        raise unknown("kind of score", str(kind), KINDS)


def flatten(program: Program, predicate: str, scores: Any) -> tuple[list[tuple[Any, ...]], Any]:
    """The candidates' constants, and their scores in a list or a flat array or tensor."""
    if is_table(scores):
        scores = rows_of(scores, program.predicate(predicate), scored=True)
    if isinstance(scores, Mapping) or _has_labels(scores):
        entries = list(_entries(scores))
        return [key for key, _ in entries], [score for _, score in entries]
    if not hasattr(scores, "shape"):
        rows = list(scores) if isinstance(scores, Iterable) else [scores]
        if not all(isinstance(row, ROW) and len(row) for row in rows):
            raise InputError(f"expected rows, a dict or an array as the scores of {predicate}")
        return [tuple(row[:-1]) for row in rows], [row[-1] for row in rows]
    scores = _as_array(scores)
    present = ~(scores <= least(scores))
    return _atoms_where(program, predicate, present), scores[present]


def _has_labels(given: Any) -> bool:
    """Whether it is a pandas `Series` whose index says more than the positions."""
    is_series = hasattr(given, "index") and hasattr(given, "items")
    return is_series and list(given.index) != list(range(len(given)))


def least(scores: Any) -> float:
    """The score at or under which an array masks an atom: ``-inf``, or its type's least value."""
    dtype = getattr(scores, "dtype", None)
    is_half = getattr(dtype, "itemsize", 0) == 2 and str(dtype) in ("float16", "torch.float16")
    return float(np.finfo(np.float16).min) if is_half else LEAST_FLOAT32


def _entries(scores: Mapping[Any, Any], outer: tuple[Any, ...] = ()) -> Iterator[tuple[Any, Any]]:
    for key, value in scores.items():
        constants = (*outer, *key) if isinstance(key, tuple) else (*outer, key)
        if isinstance(value, dict):
            yield from _entries(value, constants)
        else:
            yield constants, value


def _scored(program: Program, name: str, scores: Any, kind: Kind | None) -> Any:
    is_rows = type(scores) in (list, tuple, ArrayRows) and _has_numbers(scores)
    if is_rows and kind != "probabilities":
        return scores
    if hasattr(scores, "shape") and not (is_table(scores) or _has_labels(scores)):
        return _array_rows(program, name, scores, kind)
    constants, values = flatten(program, name, scores)
    numbers = list(map(_number, values))
    if kind == "probabilities":
        if odd := [number for number in numbers if not isinstance(number, int | float)]:
            raise InputError(f"expected probabilities for {name}, found {odd[0]!r}")
        predicate, shares = with_tree_key(program, name), np.array(numbers, float)
        numbers = weights_of(predicate, shares, _key_totals(predicate, constants, shares)).tolist()
    return [(*row, number) for row, number in zip(constants, numbers, strict=True)]


def _array_rows(program: Program, name: str, array: Any, kind: Kind | None) -> Any:
    predicate, masking = with_tree_key(program, name), least(array)
    array = array.detach().cpu().double() if hasattr(array, "detach") else array
    if (values := np.asarray(array)).dtype.kind not in "fiu":
        raise InputError(f"expected numbers as the scores of {name}, found {values.dtype}")
    axes, values = _axes(program, name, values.shape), values.astype(float)
    masked = values <= masking
    if kind == "probabilities":
        totals = values.sum(predicate.labels, keepdims=True, where=~masked)
        totals = np.broadcast_to(totals, values.shape)[~masked]
        values[~masked] = weights_of(predicate, values[~masked], totals)
    scores = values.ravel()
    positions = (_small_positions if len(scores) <= SMALL_ARRAY else _positions)(values.shape)
    if np.count_nonzero(masked):
        positions, scores = positions.compress(~masked.ravel(), axis=1), values[~masked]
    rows = ArrayRows(axes, positions, scores)
    # In a numeric column a constant has several spellings, which only the slow reading unites.
    return list(rows) if any(map(is_numeric, predicate.types)) else rows


def _has_numbers(rows: Any) -> bool:
    """Rather than tensors, by the first row. Grounding names a row that has neither."""
    try:
        return not hasattr(rows[0][-1], "detach")
    except (LookupError, TypeError):
        return True


def _number(value: Any) -> Any:
    return value.tolist() if hasattr(value, "shape") else value


def weights_of(predicate: Predicate, probabilities: Floats, totals: Floats) -> Floats:
    """A `!` key's labels compete with each other. Any other atom competes with there being none,
    whose probability is what the ``totals`` of its key, or of the atom alone, leave.
    """
    if len(odd := probabilities[~((probabilities >= 0) & (probabilities <= 1))]):
        raise InputError(f"expected probabilities for {predicate.name}, found {odd[0]}")
    if predicate.optional and (most := totals.max(initial=0)) > LARGEST_TOTAL:
        raise InputError(
            f"a key of {predicate.name} has at most one label, but its probabilities add up to"
            f" {most:.3g}. If each label has a sigmoid of its own, give the logits instead"
        )
    exactly_one = predicate.labels and not predicate.optional
    against = 1 if exactly_one else np.maximum(1 - totals, SMALLEST_PROBABILITY)
    return np.log(np.maximum(probabilities, SMALLEST_PROBABILITY) / against)


def with_tree_key(program: Program, name: str) -> Predicate:
    """Under `#tree`, a child's parents compete with each other as a `!` key's labels do."""
    predicate = program.predicate(name)
    is_tree = any(it.kind == "tree" and it.predicate == name for it in program.structures)
    return replace(predicate, labels=(1,), optional=False) if is_tree else predicate


def _key_totals(predicate: Predicate, rows: list[tuple[Any, ...]], probabilities: Floats) -> Floats:
    if not predicate.optional:
        return probabilities
    key = _keys(predicate, rows)
    return np.bincount(key, probabilities)[key]


def _keys(predicate: Predicate, rows: Sequence[Sequence[Any]]) -> np.ndarray:
    """A number for each row's key."""
    numbers: dict[tuple[str, ...], int] = {}
    keys = (tuple(str(c) for n, c in enumerate(row) if n not in predicate.labels) for row in rows)
    return np.array([numbers.setdefault(each, len(numbers)) for each in keys], int)


def atom_rows(program: Program, name: str, atoms: Any) -> Any:
    if isinstance(atoms, (set, frozenset)):
        return sorted(atoms, key=repr)
    if not hasattr(atoms, "shape"):
        return atoms
    if is_table(atoms):
        return rows_of(atoms, program.predicate(name), scored=False)
    if "bool" in str(atoms.dtype) and _has_labels(atoms):
        return list(atoms.index[atoms])
    if "bool" in str(atoms.dtype).lower():
        return _atoms_where(program, name, atoms)
    return _as_array(atoms).tolist()


def _as_array(given: Any) -> Any:
    """A Polars `Series` lacks some of an array's methods."""
    return given.to_numpy() if hasattr(given, "to_numpy") else given


def _atoms_where(program: Program, name: str, mask: Any) -> list[tuple[Any, ...]]:
    axes = _axes(program, name, tuple(mask.shape))
    positions = np.argwhere(np.asarray(mask.cpu() if hasattr(mask, "cpu") else mask)).T
    return ArrayRows(axes, positions.astype(np.int32), np.zeros(positions.shape[1])).constants()


def _axes(program: Program, name: str, shape: tuple[int, ...]) -> Sequence[Sequence[Any]]:
    """An array's axis counts from 0, or follows its type's declared constants."""
    types, domains = program.predicate(name).types, program.domains
    axes = [domains.get(kind) or range(size) for kind, size in zip(types, shape, strict=False)]
    if len(shape) != len(types) or tuple(map(len, axes)) != shape:
        sizes = ", ".join(str(len(domains[kind])) if domains.get(kind) else kind for kind in types)
        raise InputError(f"expected an array of shape ({sizes}) for {name}, found {shape}")
    return axes


def _positions(shape: tuple[int, ...]) -> Ints:
    """By axis and cell."""
    return np.indices(shape, np.int32).reshape(len(shape), math.prod(shape))


_small_positions = lru_cache(256)(_positions)  # a stream has few shapes
