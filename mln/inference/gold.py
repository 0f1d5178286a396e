"""The one reading of gold, for training and for scoring.

A predicate that the gold names is labelled: its listed atoms are true and the rest are false. One
that it leaves out, or gives as null, is unlabelled. Pairs under `#equivalence` stand for their
clusters. Several labels for one `!` key are a set, of which any is right.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import Any

import numpy as np

from jointie.mln.constants import Constants, text_of
from jointie.mln.grounding.given import ROW, error_in, tabulate
from jointie.mln.grounding.keys import key_text
from jointie.mln.grounding.network import KEY, Network
from jointie.mln.inference.prepared import FALSE, FREE, TRUE, States
from jointie.mln.instance import Atoms, Instance
from jointie.mln.language.syntax import Predicate, Program
from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.edits import only_rows


def read_gold(program: Program | None, instances: Sequence[Instance]) -> list[Atoms]:
    """The true atoms of each instance's labelled predicates, for a whole data set."""
    refuse_unclear_omissions(instances)
    return [labels_in(program, instance) for instance in instances]


def labels_in(program: Program | None, instance: Instance) -> Atoms:
    """The true atoms of one instance's labelled predicates, with clusters closed."""
    if instance.gold is None:
        raise error_in(instance, 'there is no "gold"')
    labels = {name: rows for name, rows in instance.gold.items() if rows is not None}
    if program is None:
        return labels
    for name in labels:
        if name in program.predicates and program.predicates[name].closed:
            raise error_in(instance, f"{name} is closed: it belongs in facts, not gold")
    for name in program.clustered_predicates:
        if name in labels:
            listed = [{name: atoms.get(name, ())} for atoms in (labels, instance.facts)]
            table = tabulate(program, [instance] * 2, listed, Constants(), scored=False)[name]
            labels[name] = closed_pairs(zip(table.cells[::2], table.cells[1::2], strict=True))
    return labels


def refuse_unclear_omissions(
    instances: Sequence[Instance], program: Program | None = None, fewest: int = 1
) -> None:
    """Refuse gold that names a predicate only where it has a true atom, ``fewest`` times or more.

    Its author may mean the other instances to be empty or unlabelled. With the ``program`` to
    train, a predicate with a `!` key is let through, since it cannot be empty.
    """
    labelled = [instance for instance in instances if instance.gold is not None]
    for name in dict.fromkeys(name for instance in labelled for name in instance.gold or ()):
        predicate = program.predicates.get(name) if program else None
        if predicate and predicate.labels and not predicate.optional:
            continue
        given = [it.gold[name] for it in labelled if it.gold and name in it.gold]
        if len(given) < fewest or not all(given):
            continue
        for instance in labelled:
            has_no_candidate = bool(instance.scores) and not instance.scores.get(name)
            if name not in (instance.gold or ()) and not has_no_candidate:
                raise error_in(
                    instance,
                    f"the gold leaves out {name}, and names it elsewhere only where it has a true"
                    f' atom. Write "{name}": [] where none is true, or "{name}": null (None in'
                    " Python) where it is unlabelled",
                )


def closed_pairs(pairs: Iterable[Sequence[Any]]) -> list[tuple[Any, ...]]:
    """Every two members, in both orders, of each cluster that the pairs connect."""
    clusters: dict[str, list[Any]] = {}
    for pair in pairs:
        small, large = sorted((clusters.setdefault(text_of(it), [it]) for it in pair), key=len)
        if small is not large:
            large += small
            clusters.update((text_of(member), large) for member in small)
    distinct = {id(cluster): cluster for cluster in clusters.values()}
    return [pair for cluster in distinct.values() for pair in permutations(cluster, 2)]


def gold_states(network: Network, labels: Sequence[Atoms]) -> States:
    """By variable, for training. A `!` key that the gold gives no label is refused."""
    listed = np.where(network.assignment(labels), TRUE, FALSE)
    states = np.where(labelled_variables(network, labels), listed, FREE).astype(np.int8)
    if network.evidence is None:  # Markov logic files may leave a key out
        _refuse_keys_without_labels(network, labels, states)
    return with_label_sets(network, states)


def with_label_sets(network: Network, states: States) -> States:
    """The states, with the labels that a `!` key may take left free where there is not just one.

    That is each of several listed labels, or every label if none of the candidates is allowed.
    """
    variables, key = _labels_by_key(network)
    own, states = states[variables], states.copy()
    listed, allowed = (np.bincount(key, chosen)[key] for chosen in (own == TRUE, own != FALSE))
    states[variables[((listed > 1) & (own == TRUE)) | (allowed == 0)]] = FREE
    return states


def _labels_by_key(network: Network) -> tuple[Ints, Ints]:
    """The variables under the keys that need a label, and a number for the key of each."""
    needs_label = (network.rule == KEY) & (network.problem.constraints.low == 1)
    keys = only_rows(network.problem, np.flatnonzero(needs_label)).constraints
    variables, key = keys.literals >> 1, keys.row_of_literal
    is_atom = variables < network.atom_count
    return variables[is_atom], key[is_atom]


def _refuse_keys_without_labels(network: Network, labels: Sequence[Atoms], states: States) -> None:
    variables, key = _labels_by_key(network)
    suspects = variables[np.bincount(key, states[variables] != FALSE)[key] == 0]
    known: dict[tuple[int, str], set[tuple[str, ...]]] = {}
    owners = network.instance[suspects].tolist()
    for at, (name, constants) in zip(owners, network.atoms(suspects), strict=True):
        predicate = network.program.predicates[name]
        if (at, name) not in known:
            known[at, name] = {_key_of(predicate, row) for row in labels[at][name]}
        if (missing := _key_of(predicate, constants)) not in known[at, name]:
            marked = ", ".join(
                f"{kind}?" if column in predicate.labels else kind
                for column, kind in enumerate(predicate.types)
            )
            raise error_in(
                network.instances[at],
                f"the gold gives no label to {key_text(predicate, list(missing))}, which must have"
                " one. List its label, also one that means 'none'; or list every label that may be"
                f" right; or, if it has none, declare {name}({marked})",
            )


def _key_of(predicate: Predicate, row: Any) -> tuple[str, ...]:
    constants = row if isinstance(row, ROW) else [row]
    return tuple(text_of(it) for n, it in enumerate(constants) if n not in predicate.labels)


def labels_of(network: Network, *, required: bool = True) -> list[Atoms]:
    """`labels_in` each instance. Unless gold is ``required``, one without it has no labels."""
    return [
        labels_in(network.program, instance) if required or instance.gold is not None else {}
        for instance in network.instances
    ]


def labelled_variables(network: Network, labels: Sequence[Atoms]) -> Bools:
    names = network.program.predicates
    named = np.array([[name in gold for name in names] for gold in labels], bool)
    atoms = np.flatnonzero(network.predicate >= 0)
    labelled = np.zeros(len(network.predicate), bool)
    labelled[atoms] = named[network.instance[atoms], network.predicate[atoms]]
    return labelled


def lacking(atoms: Atoms, among: Atoms) -> dict[str, list[tuple[str, ...]]]:
    """The atoms that are not among the others, which may carry scores."""
    found = {}
    for name, rows in atoms.items():
        if wanted := dict.fromkeys(tuple(map(text_of, row)) for row in rows):
            arity = len(next(iter(wanted)))
            present = {tuple(map(text_of, row[:arity])) for row in among.get(name, ())}
            if missing := [row for row in wanted if row not in present]:
                found[name] = missing
    return found
