"""From rule files to a checked `Program`."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from lark import Token, Tree

from jointie.mln.errors import InputError
from jointie.mln.files import read_text
from jointie.mln.language import syntax, tokens
from jointie.mln.language.checker import check
from jointie.mln.language.grammar import Source
from jointie.mln.language.statement import Statement
from jointie.mln.language.syntax import Atom, Constant, Predicate, Program, Rule

MAX_INCLUDE_DEPTH = 32

Reader = Callable[[Path], str]
Statements = Iterator[tuple[Source, Tree]]


def load_program(
    paths: str | Path | Iterable[str | Path], read: Reader = read_text, *, as_tuffy: bool = False
) -> Program:
    """The program in a rule file, or in several read as one.

    ``as_tuffy`` accepts what Tuffy does, so that a likely slip gets a warning instead of an error.
    """
    seen: set[Path] = set()
    listed = [paths] if isinstance(paths, str | Path) else paths
    statements = [found for path in listed for found in _read(Path(path), (), seen, read)]
    return _checked(statements, as_tuffy)


def parse_program(text: str, name: str = "<rules>", *, as_tuffy: bool = False) -> Program:
    """The program in the text. Its includes are relative to the folder of ``name``."""
    source = Source(text.removeprefix("\ufeff"), name)
    statements = list(_expand(source, (), set(), read_text))
    return _checked(statements, as_tuffy)


def _checked(statements: list[tuple[Source, Tree]], as_tuffy: bool) -> Program:
    if not as_tuffy:
        for source, tree in statements:
            source.check_precedence(tree)
    return _with_facts_apart(check(_program(statements), as_tuffy))


def _read(path: Path, chain: tuple[Path, ...], seen: set[Path], read: Reader) -> Statements:
    """A file that two others include counts once."""
    if (real := Path(os.path.realpath(path))) not in seen:
        seen.add(real)
        yield from _expand(Source(read(path), str(path)), (*chain, real), seen, read)


def _expand(source: Source, chain: tuple[Path, ...], seen: set[Path], read: Reader) -> Statements:
    for statement in source.statements():
        if statement.data != "include":
            yield source, statement
            continue
        string: Any = statement.children[0]
        path = Path(source.name).parent / tokens.unquote(string, source.place(string))
        if not os.path.isfile(path):  # noqa: PTH113  Path.is_file raises on an overlong name
            raise source.error(f"cannot include '{path}': no such file", string)
        if path.resolve() in chain:
            names = " -> ".join(file.name for file in (*chain, path))
            raise source.error(f"the includes form a cycle: {names}", string)
        if len(chain) > MAX_INCLUDE_DEPTH:
            raise source.error(f"includes are nested more than {MAX_INCLUDE_DEPTH} deep", string)
        yield from _read(path, chain, seen, read)


def _program(statements: list[tuple[Source, Tree]]) -> Program:
    predicates: dict[str, Predicate] = {}
    others = []
    for source, tree in statements:  # first, so that a rule may come before what it uses
        statement = Statement(source, tree, predicates)
        if declared := statement.declaration():
            predicates[declared.name] = declared
        else:
            others.append(statement)

    inverses = []
    definitions: dict[str, list[syntax.Definition]] = {":-": [], ":=": []}
    domains: dict[str, tuple[str, ...]] = {}
    closed_types = set()
    settings: dict[str, dict[str, float]] = {"#scale": {}, "#threshold": {}}
    structures: dict[str, syntax.Structure] = {}
    for statement in others:
        match statement.tree:
            case Tree("definition", [_, _, Token() as arrow, _, _]):
                definitions[arrow].append(statement.definition())
            case Tree("domain", [star, *_]):
                name, constants = statement.domain()
                domains[name] = tuple(dict.fromkeys((*domains.get(name, ()), *constants)))
                if star:
                    closed_types.add(name)
            case Tree("setting", [Token() as directive, *_]):
                name, number = statement.setting()
                settings[directive][name] = number
            case Tree("inverse"):
                inverses.append(statement.inverse())
            case Tree("structure"):
                structure = statement.structure()
                earlier = structures.setdefault(structure.predicate, structure)
                if earlier != structure:
                    message = f"a predicate has one structure; {earlier.place} has `{earlier.text}`"
                    raise InputError(message, structure.place)
    return Program(
        predicates,
        rules=tuple(_rules([statement for statement in others if statement.tree.data == "rule"])),
        derivations=tuple(definitions[":-"]),
        scopes=tuple(definitions[":="]),
        domains=domains,
        scales=settings["#scale"],
        structures=tuple(structures.values()),
        closed_types=frozenset(closed_types),
        inverses=tuple(dict.fromkeys(inverses)),
        thresholds=settings["#threshold"],
    )


def _rules(statements: list[Statement]) -> Iterator[Rule]:
    """A comment above an unbroken run of rules belongs to each that has none beside it."""
    heading, next_line = "", None
    for statement in statements:
        source, tree = statement.source, statement.tree
        if (source, tree.meta.line) != next_line:
            heading = source.comment_above(tree)
        next_line = source, tree.meta.end_line + 1
        yield statement.rule(source.comment_beside(tree) or heading)


def _with_facts_apart(program: Program) -> Program:
    """A hard rule that is one ground atom of a closed predicate states a fact."""
    rules, facts = [], defaultdict[str, dict[tuple[str, ...], None]](dict)
    for rule in program.rules:
        match rule:
            case Rule(Atom(name, terms), math.inf, False, None) if program.predicates[
                name
            ].closed and not syntax.free_variables(rule.formula):
                facts[name][tuple(t.text for t in terms if isinstance(t, Constant))] = None
            case _:
                rules.append(rule)
    shared = {name: tuple(rows) for name, rows in facts.items()}
    return replace(program, rules=tuple(rules), facts=shared)
