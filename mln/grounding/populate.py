"""From a batch's data to its world: which atoms are facts, and which are candidates."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from jointie.mln.constants import Constants
from jointie.mln.errors import InputError
from jointie.mln.grounding.candidates import Candidates, Pool, Prior
from jointie.mln.grounding.compiled import compiled
from jointie.mln.grounding.definitions import CompiledDefinition
from jointie.mln.grounding.given import GivenAtoms, error_in, tabulate
from jointie.mln.grounding.inverses import join_spellings
from jointie.mln.grounding.relation import Relation, distinct, group_rows
from jointie.mln.grounding.world import Domain, DomainSources, World, domain_of
from jointie.mln.instance import Evidence, Instance
from jointie.mln.language.checker import reads_only_facts
from jointie.mln.language.printer import atom_text
from jointie.mln.language.syntax import And, Program, Structure, atoms_in

Tables = Mapping[str, GivenAtoms]
Pools = Mapping[str, Pool]


def populate(
    program: Program, instances: Sequence[Instance], evidence: Evidence | None, limit: int
) -> tuple[World, dict[str, Candidates]]:
    """The world of the batch, or of the evidence, with its variables numbered."""
    plans = compiled(program)
    world, scores, false = _read(program, instances, evidence, limit)
    for stratum in plans.strata:
        stratum.derive(world)

    uncertain = {*program.open_predicates, *scores, *(scope.predicate for scope in plans.scopes)}
    denied = {name: given.rows for name, given in false.items()}
    pools = {
        name: Pool(world.rows_of(name), scores.get(name), denied.get(name))
        for name in program.predicates
        if name in uncertain
    }
    for name, pool in pools.items():
        world[name] = pool.candidates.relation
    if evidence:
        _scope_in_order(world, pools)
    else:
        _scope_to_fixpoint(world, pools)

    candidates = {name: pool.candidates for name, pool in pools.items()}
    for name, atoms in candidates.items():
        _refuse_two_scores(name, atoms, instances, world.constants)
    for structure in _equivalences(program):
        candidates[structure.predicate] = candidates[structure.predicate].with_pairs_averaged()
    for name, atoms in candidates.items():
        if name not in program.inverted_predicates:
            candidates[name] = atoms.numbered(world)
    if program.inverses:
        candidates |= join_spellings(world, candidates)
    for name, atoms in candidates.items():
        world[name] = atoms.relation
    return world, candidates


def _read(
    program: Program, instances: Sequence[Instance], evidence: Evidence | None, limit: int
) -> tuple[World, Tables, Tables]:
    """A world of the given facts, the scores, and the atoms that evidence denies."""
    plans = compiled(program)
    constants = plans.constants.copy()
    worlds = evidence.worlds if evidence else []
    sheets = [Instance(each.scores, each.true) for each in worlds] or instances
    facts = tabulate(program, sheets, [sheet.facts for sheet in sheets], constants, scored=False)
    scores = tabulate(program, sheets, [sheet.scores for sheet in sheets], constants, scored=True)
    false = tabulate(program, sheets, [each.false for each in worlds], constants, scored=False)
    if not evidence:
        _refuse_misplaced_scores(program, instances, scores)

    listed: dict[Domain, list[tuple[int, int]]] = defaultdict(list)
    for number, each in enumerate(worlds):
        for kind, texts in each.constants.items():
            listed[domain_of(kind)] += ((number, constants[text]) for text in texts)
    mentions = [
        (name, given.rows) for part in (facts, scores, false) for name, given in part.items()
    ]
    mentions.sort(key=lambda mention: mention[0])  # so that the batch does not affect the order
    sources = DomainSources(plans.domains, plans.shared.domains, listed, mentions)
    world = World(program, len(sheets), constants, sources, limit, as_tuffy=evidence is not None)
    world.warnings += plans.labels.check(sheets, constants, scores, (facts, false), world.as_tuffy)
    for name, given in facts.items():
        world[name] = Relation.true(distinct([given.rows]))
    if program.facts:
        plans.shared.add_to(world, scores.keys(), false)
    return world, scores, false


def _scope_to_fixpoint(world: World, pools: Pools) -> None:
    """`:=` rules read candidates as if they were facts, so their order does not matter."""
    plans = compiled(world.program)
    scoped = {name for stratum in plans.scope_strata for name in stratum.predicates}
    equivalences = _equivalences(world.program)
    for structure in equivalences:
        if structure.predicate not in scoped:
            _close(world, structure, pools[structure.predicate])
    for stratum in plans.scope_strata:
        stratum.derive(world)
        for scope in plans.scopes:
            if scope.predicate in stratum.predicates and scope.definition.prior is not None:
                _add_heads(world, scope, pools[scope.predicate])
        for name in stratum.predicates:
            _refuse_two_priors(world, name, pools[name].priors)
            pools[name].add(world[name].rows)
            world[name] = pools[name].candidates.relation
        for structure in equivalences:
            if structure.predicate in stratum.predicates:
                _close(world, structure, pools[structure.predicate])


def _scope_in_order(world: World, pools: Pools) -> None:
    """As in Tuffy, each `:=` rule runs once, and a predicate that has none has every atom."""
    plans = compiled(world.program)
    for scope in (*plans.everything, *plans.scopes):
        _add_heads(world, scope, pools[scope.predicate])
        world[scope.predicate] = pools[scope.predicate].candidates.relation
    for stratum in plans.inverse_strata:
        stratum.derive(world)
        for name in stratum.predicates:
            pools[name].add(world[name].rows)
    for structure in _equivalences(world.program):
        _close(world, structure, pools[structure.predicate])


def _add_heads(world: World, scope: CompiledDefinition, pool: Pool) -> None:
    prior = scope.definition.prior
    if prior is None:
        pool.add(scope.heads(world))
    elif prior == 1:
        pool.add_facts(scope.heads(world))
    elif prior > 0:
        score = math.log(prior / (1 - prior))
        pool.add_prior(Prior(scope.heads(world), score, scope.definition))


def _equivalences(program: Program) -> list[Structure]:
    return [structure for structure in program.structures if structure.kind == "equivalence"]


def _close(world: World, structure: Structure, pool: Pool) -> None:
    """Every pair of nodes is a candidate, and the facts imply further facts."""
    from jointie.mln.grounding.closure import closure  # SciPy is slow to import

    pool.true, pairs, pool.denied = closure(world, structure, pool.true, pool.denied)
    pool.add(pairs)
    world[structure.predicate] = pool.candidates.relation


def _refuse_misplaced_scores(
    program: Program, instances: Sequence[Instance], scores: Tables
) -> None:
    for instance in instances:
        if instance.kind == "probabilities":
            raise error_in(instance, "its probabilities were not turned into weights")
    scored = {name: given.rows[0, 0] for name, given in scores.items() if len(given.rows)}
    for name, first in scored.items():
        if program.predicates[name].closed:
            message = f"{name} is closed (declared with *), so it belongs in facts, not in scores"
            raise error_in(instances[first], message)
    for definition in program.derivations:
        for atom in atoms_in(And(definition.body)):
            if atom.predicate in scored:
                raise InputError(reads_only_facts(atom.predicate), atom.place)


def _refuse_two_scores(
    name: str, atoms: Candidates, instances: Sequence[Instance], constants: Constants
) -> None:
    given = atoms.scored
    if given is None or len(given.rows) == np.count_nonzero(atoms.sources >= 0):
        return
    assert given.scores is not None
    group, firsts = group_rows(given.rows)
    earlier = given.scores[firsts[group]]
    for row in (given.scores != earlier).nonzero()[0][:1]:
        instance, *ids = given.rows[row].tolist()
        atom = atom_text(name, [constants.texts[number] for number in ids])
        message = f"{atom} has two scores, {earlier[row]:g} and {given.scores[row]:g}"
        raise error_in(instances[instance], message)


def _refuse_two_priors(world: World, name: str, priors: Sequence[Prior]) -> None:
    if len(priors) < 2:
        return
    rows = np.concatenate([prior.rows for prior in priors])
    scores = np.concatenate([np.full(len(prior.rows), prior.score) for prior in priors])
    group, firsts = group_rows(rows)
    for row in (scores != scores[firsts[group]]).nonzero()[0][:1]:
        atom = atom_text(name, [world.constants.texts[number] for number in rows[row, 1:]])
        rule = next(prior.rule for prior in priors if prior.score == scores[row])
        raise InputError(
            f"two ':=' rules give {atom} different priors; make their bodies exclude each other"
            " or, to add them up, write rules with weights",
            rule.place,
        )
