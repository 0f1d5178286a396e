"""`#inverse`: all the spellings of an atom share one variable."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from jointie.mln.constants import Constants
from jointie.mln.grounding.candidates import Candidates, mean_shares
from jointie.mln.grounding.given import tabulate
from jointie.mln.grounding.kernels import TRUE
from jointie.mln.grounding.relation import Relation, filled
from jointie.mln.grounding.world import World
from jointie.mln.instance import Atoms, Instance
from jointie.mln.language.inverses import Spelling, as_texts, directions, spellings
from jointie.mln.language.syntax import Atom, Constant, Program
from jointie.solvers.arrays import Bools, Ints

# What a spelling is to its atom, in the order of the rows of `Candidates`.
FACT, VARIABLE, LISTED, UNLISTED, DENIED = range(5)


def join_spellings(world: World, candidates: Mapping[str, Candidates]) -> dict[str, Candidates]:
    """The inverted predicates' candidates, numbered. They must hold every spelling already.

    Spellings are numbered through all these predicates, one predicate after another.
    """
    parts = {name: candidates[name] for name in world.program.inverted_predicates}
    ends = np.cumsum([len(part.scores) for part in parts.values()])
    numbers = dict(zip(parts, np.split(np.arange(ends[-1], dtype=np.int32), ends), strict=False))
    atom, denied = _atoms(world, parts, numbers)
    scores = np.concatenate([part.scores for part in parts.values()])
    sources = np.concatenate([part.sources for part in parts.values()])
    is_fact = np.concatenate([np.arange(len(part.scores)) < part.fixed for part in parts.values()])
    shares = mean_shares(atom, sources, scores)

    # One spelling stands for the atom: the first that has a score, else a prior, else any.
    order = np.lexsort((shares == 0, atom))
    is_first = np.zeros(len(atom), bool)
    is_first[order[np.unique(atom[order], return_index=True)[1]]] = True
    true = _in_any_spelling(atom, is_fact)
    listed = is_fact | (sources >= 0) | (is_first & ~true) | world.as_tuffy
    roles = np.select(
        [true & listed, true, _in_any_spelling(atom, denied), is_first, listed],
        [FACT, UNLISTED, DENIED, VARIABLE, LISTED],
        UNLISTED,
    )
    scores *= shares
    scores[true & (sources < 0)] = 0

    joined, kept, codes = {}, {}, filled(len(atom), TRUE)
    for name, part in parts.items():
        own = roles[numbers[name]]
        rows = np.argsort(own, kind="stable")[: np.count_nonzero(own != DENIED)]
        kept[name] = at = numbers[name][rows]
        counts = np.bincount(own, minlength=DENIED).tolist()
        joined[name] = atoms = Candidates(
            Relation.true(part.relation.rows[rows]),
            scores[at],
            sources[at],
            part.scored,
            fixed=counts[FACT],
            listed=sum(counts[:UNLISTED]),
            shares=shares[at],
        ).numbered(world, counts[VARIABLE])
        codes[atom[at[atoms.own]]] = atoms.relation.codes[atoms.own]
    for name, atoms in joined.items():
        atoms.relation.codes[:] = codes[atom[kept[name]]]
    return joined


def with_gold_as_scored(program: Program, instance: Instance) -> Instance:
    """With each gold atom in the spellings that the answer would list it in."""
    if not instance.gold:
        return instance
    inverted = program.inverted_predicates
    scored = {as_texts(atom) for atom in _atoms_in(program, instance, instance.scores, scored=True)}
    labelled = [name for name in inverted if instance.gold.get(name) is not None]
    gold: dict[str, dict[object, tuple[object, ...]]] = {name: {} for name in labelled}
    for source, target in directions(program):
        if source.predicate in labelled and not any(isinstance(t, Constant) for t in target.terms):
            gold.setdefault(target.predicate, {})  # all its atoms are labelled by the other's
    for name, row in _atoms_in(program, instance, instance.gold, scored=False):
        ways = spellings(program, name, row)
        for way in [way for way in ways if as_texts(way) in scored] or ways[:1]:
            gold.setdefault(way[0], {}).setdefault(as_texts(way), way[1])
    respelt = {name: list(rows.values()) for name, rows in gold.items()}
    return replace(instance, gold={**instance.gold, **respelt})


def _atoms_in(
    program: Program, instance: Instance, atoms: Atoms, scored: bool
) -> Iterator[Spelling]:
    """Those of the inverted predicates, checked."""
    own = {name: atoms[name] for name in program.inverted_predicates if atoms.get(name) is not None}
    for name, given in tabulate(program, [instance], [own], Constants(), scored=scored).items():
        yield from ((name, row) for row in given.spelt(np.arange(len(given.rows), dtype=np.int32)))


def _atoms(
    world: World, parts: Mapping[str, Candidates], numbers: Mapping[str, Ints]
) -> tuple[Ints, Bools]:
    """Per spelling: the least number among its atom's, and whether evidence denies its inverse."""
    atom = np.concatenate(list(numbers.values()))
    denied, links = np.zeros(len(atom), bool), []
    for source, target in directions(world.program):
        fits, rows = _respelt(
            parts[source.predicate].relation.rows, source, target, world.constants
        )
        known = Relation(parts[target.predicate].relation.rows, numbers[target.predicate])
        origins, images = numbers[source.predicate][fits], known.codes_of(rows)
        denied[origins[images < 0]] = True
        links.append(np.stack((origins, images))[:, images >= 0])
    origins, images = np.concatenate(links, axis=1)
    while (atom[origins] != atom[images]).any():
        np.minimum.at(atom, images, atom[origins])
    return atom, denied


def _respelt(rows: Ints, source: Atom, target: Atom, constants: Constants) -> tuple[Bools, Ints]:
    """Which rows fit the source, and those as rows of the target."""
    fits = np.ones(len(rows), bool)
    for column, term in enumerate(source.terms, 1):
        if isinstance(term, Constant):
            fits &= rows[:, column] == constants[term.text]
    respelt = np.empty((np.count_nonzero(fits), 1 + len(target.terms)), np.int32)
    respelt[:, 0] = rows[fits, 0]
    for column, term in enumerate(target.terms, 1):
        if isinstance(term, Constant):
            respelt[:, column] = constants[term.text]
        else:
            respelt[:, column] = rows[fits, 1 + source.terms.index(term)]
    return fits, respelt


def _in_any_spelling(atom: Ints, flags: Bools) -> Bools:
    return np.bincount(atom, flags, len(atom))[atom] > 0
