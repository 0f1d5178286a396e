"""Program, evidence and query files that mean to real Tuffy what a network means to us.

Every predicate gains a first column for the instance. Scores become weight tables, which also
scope the open predicates. A rule that Tuffy would misread is written as tables of its groundings.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from jointie.mln.constants import text_of
from jointie.mln.formats.tuffy.dialect import INSTANCE, Names, Table, decimal, lifted, safe_constant
from jointie.mln.formats.tuffy.rewrites import BEFORE, Cap, cap_of, exclusions
from jointie.mln.formats.tuffy.tables import Files, TableAtom
from jointie.mln.grounding.network import HELPER, KEY, STRUCTURE, Network
from jointie.mln.instance import Atoms
from jointie.mln.language.printer import rule_text
from jointie.mln.language.syntax import (
    Program,
    atoms_in,
    is_numeric,
)
from jointie.solvers.problem import Problem

MAX_CAP_CLAUSES = 50_000  # that Tuffy would ground for one count: at most 3 of 34


def problem_files(problem: Problem) -> Files:
    """For a problem that comes without its rules."""
    files = Files(problem, lambda row: f"row {row}")
    table = files.declare("X", ("variable",), closed=False)
    files.queried.append(table)
    files.atoms += (
        TableAtom(table, "I0", (f"V{v}",)) for v in range(problem.constraints.variables)
    )
    files.tabulate("Clause", ((row, "I0") for row in range(len(problem.constraints))))
    return files


def network_files(network: Network) -> Files:
    program, files = network.program, Files(network.problem, network.describe)
    atoms = network.atoms(np.arange(network.atom_count, dtype=np.int32))
    uncertain = {*program.open_predicates, *(atom.predicate for atom in atoms)}
    tables = _declare(files, program, uncertain)
    files.queried += (table for name, table in tables.items() if name in uncertain)
    instances = [f"I{number}" for number in network.instance.tolist()]
    for (name, constants), instance in zip(atoms, instances, strict=False):
        files.atoms.append(TableAtom(tables[name], instance, _cells(tables[name], constants)))
    files.helpers(instances[len(atoms) :])

    rows: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for row, (rule, at) in enumerate(zip(network.rule, network.row_instance, strict=True)):
        rows[int(rule)].append((row, f"I{at}"))
    # Only the grounder knows all the facts of these, so their rules are always tabulated.
    derived = {definition.head.predicate for definition in program.derivations}
    derived |= {d.head.predicate for d in program.scopes if d.prior is not None}
    derived |= {*program.facts, *program.inverted_predicates}
    keyed = [p for p in program.predicates.values() if p.labels and p.name in uncertain]
    at_most_one = [lifted(rule, tables, derived) for p in keyed for rule in exclusions(p)]
    given = derived | {name for facts in _facts(network) for name in facts if facts[name]}
    used = set(uncertain)
    if keyed:
        files.comment(f"one label for each key of {', '.join(p.name for p in keyed)}")
        for text in filter(None, at_most_one):
            files.rule(text)
        files.tabulate("Key", rows[KEY], upper=not all(at_most_one))
    for number, rule in enumerate(program.rules):
        files.comment(rule_text(rule))
        alike = number not in network.unlike_tuffy
        if alike and (clause := lifted(rule, tables, derived)):
            files.rule(clause)
            used.update(atom.predicate for atom in atoms_in(rule.formula))
        elif not rows[number]:
            files.rule("// has no grounding here that could cost anything")
        elif alike and (cap := cap_of(rule)) and cap.predicate not in given:
            _write_cap(files, cap, tables, rows[number])
        else:
            files.tabulate(f"Rule{number + 1}", rows[number])
    for number, structure in enumerate(program.structures):
        files.comment(structure.text)
        files.tabulate(f"Structure{number + 1}", rows[STRUCTURE - number])
    if rows[HELPER]:
        files.comment("what the helper atoms stand for")
        files.tabulate("Definition", rows[HELPER])

    for number, facts in enumerate(_facts(network)):
        for name in (name for name in facts if name in used and name not in derived):
            for fact in facts[name]:
                files.fact(tables[name], f"I{number}", _cells(tables[name], fact))
    return files


def _write_cap(
    files: Files, cap: Cap, tables: dict[str, Table], rows: list[tuple[int, str]]
) -> None:
    counted = [(instance, files.atoms_of(row)) for row, instance in rows]
    if any(math.comb(len(atoms), cap.limit + 1) > MAX_CAP_CLAUSES for _, atoms in counted):
        files.tabulate("Cap", rows)
        return
    before = files.declare("Before", [tables[cap.predicate].types[cap.column]] * 2)
    text = lifted(cap.clause, {**tables, BEFORE: before})
    assert text, "a cap's clause negates every atom, and an open predicate has no float_ column"
    files.rule(text)
    for instance, atoms in counted:
        for pair in combinations(sorted(atom.constants[cap.column] for atom in atoms), 2):
            files.fact(before, instance, pair)


def _declare(files: Files, program: Program, uncertain: set[str]) -> dict[str, Table]:
    names = Names("t", taken=(INSTANCE, "helper", "grounding", "number"))
    kinds = dict.fromkeys(kind for p in program.predicates.values() for kind in p.types)
    renamed = {kind: names.new(kind) for kind in kinds if not is_numeric(kind)}
    tables = {}
    for name, predicate in program.predicates.items():
        numeric = "number" if name in uncertain else "float_"  # Tuffy has no open numeric atoms
        types = (renamed.get(kind, numeric) for kind in predicate.types)
        tables[name] = files.declare(name, types, closed=name not in uncertain)
    return tables


def _cells(table: Table, constants: Sequence[object]) -> tuple[str, ...]:
    return tuple(
        decimal(float(text)) if kind == "float_" else safe_constant(text)
        for text, kind in zip(map(text_of, constants), table.types, strict=True)
    )


def _facts(network: Network) -> list[Atoms]:
    return [network.evidence.true] if network.evidence else [i.facts for i in network.instances]
