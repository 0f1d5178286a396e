"""Evidence files: `Friend(Ada, Bo)`, `!Friend(Ada, Cy)`, `0.8 Ill(Ada)`."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import compress
from operator import add
from pathlib import Path
from typing import Any

import numpy as np

from jointie.mln.errors import InputError
from jointie.mln.files import read_text
from jointie.mln.instance import Evidence
from jointie.mln.language import tokens
from jointie.mln.language.atoms import BARE, GAP, Scanner, constant_text
from jointie.mln.language.printer import atom_text
from jointie.mln.language.syntax import Predicate, Program, is_numeric

Row = tuple[str, ...]
Beliefs = dict[str, dict[Row, float]]  # the probability of each atom, by predicate

_PRIOR = rf"(?:[01]\.(?=\s)|{tokens.NUMBER})"
_CONSTANT = f"{BARE}|{tokens.STRING}"
_FACT = re.compile(
    rf"{GAP}(?:((?:{_PRIOR}\s*+)?+!?+)\s*+({tokens.NAME})\s*+"  # prior and sign, name
    rf'\(((?:[^()"/]++|{tokens.STRING})++)\)'  # arguments
    r"|([\s\S]*+))"  # or else all that is left
)
_SEPARATORS = str.maketrans(",)", "  ")


def read_evidence(paths: str | Path | Iterable[str | Path], program: Program) -> Evidence:
    """The world that the files describe together."""
    listed = [paths] if isinstance(paths, str | Path) else paths
    return evidence_in(((read_text(path), str(path)) for path in listed), program)


def evidence_in(files: Iterable[tuple[str, str]], program: Program) -> Evidence:
    """Each file is its text and its name."""
    beliefs: Beliefs = defaultdict(dict)
    for text, name in files:
        try:
            _read_in_bulk(text, program, beliefs)
        except (ValueError, KeyError):  # whatever bulk reading has added, this adds again
            _read_by_token(Scanner(text, name), program, beliefs)
    evidence = Evidence()
    for name, known in beliefs.items():
        p = np.fromiter(known.values(), float, len(known))
        soft = (p > 0) & (p < 1)
        log_odds = np.log(p[soft] / (1 - p[soft])).tolist()
        for table, rows in (
            (evidence.true, list(compress(known, (p == 1).tolist()))),
            (evidence.false, list(compress(known, (p == 0).tolist()))),
            (evidence.scores, list(map(add, compress(known, soft.tolist()), zip(log_odds)))),
        ):
            if rows:
                table[name] = rows
    return evidence


def _read_in_bulk(text: str, program: Program, beliefs: Beliefs) -> None:
    """A column at a time, which is many times faster. Gives up on anything unusual."""
    cells = _FACT.split(text)  # for each match: what precedes it, which is nothing, and 4 groups
    if any(cells[4::5]):
        raise ValueError("not an atom")
    starts, names, arguments = cells[1::5], cells[2::5], cells[3::5]
    probability = {s: _probability(*s.partition("!")[:2]) for s in set(starts) - {None}}
    groups: dict[Any, list[int]] = defaultdict(list)
    for at, name in enumerate(names):
        groups[name].append(at)
    del groups[None]  # the end of the text
    for name, facts in groups.items():
        rows = _rows(program.predicates[name], [arguments[at] for at in facts])
        probabilities = [probability[starts[at]] for at in facts]
        if list(map(beliefs[name].setdefault, rows, probabilities)) != probabilities:
            raise ValueError("an atom has two values")


def _rows(predicate: Predicate, arguments: list[str]) -> Iterator[Row]:
    arity, joined = len(predicate.types), ")".join(arguments) + ")"
    cell = rf"\s*+(?:{_CONSTANT})\s*+"
    if not re.fullmatch(rf"(?:(?:{cell},){{{arity - 1}}}{cell}\))*+", joined):
        raise ValueError("not a list of constants")
    quoted = '"' in joined
    cells = re.findall(_CONSTANT, joined) if quoted else joined.translate(_SEPARATORS).split()
    columns: list[Any] = [cells[at::arity] for at in range(arity)]
    for at, numeric in enumerate(map(is_numeric, predicate.types)):
        if quoted or numeric:
            texts = {spelling: constant_text(spelling, numeric) for spelling in set(columns[at])}
            columns[at] = map(texts.__getitem__, columns[at])
    return zip(*columns, strict=True)


def _read_by_token(scanner: Scanner, program: Program, beliefs: Beliefs) -> None:
    while not scanner.at_end():
        prior, sign = scanner.take(_PRIOR), scanner.take("!")
        name = scanner.expect(tokens.NAME, "an atom such as Friend(Ada, Bo)")
        scanner.expect(r"\(", "'('")
        arguments = scanner.arguments()
        predicate = scanner.predicate(program, name, arguments)
        row = tuple(map(scanner.constant, arguments, map(is_numeric, predicate.types)))
        try:
            probability = _probability(prior.spelling if prior else "", "!" if sign else "")
            earlier = beliefs[predicate.name].setdefault(row, probability)
            if not math.isclose(earlier, probability):
                atom = atom_text(predicate.name, row)
                both = " and as ".join(_belief_text(p) for p in (earlier, probability))
                raise InputError(f"{atom} is given both as {both}")
        except InputError as error:
            raise InputError(error.message, scanner.place((prior or name).position)) from None


def _probability(prior: str, sign: str) -> float:
    probability = float(prior or 1)
    if not 0 <= probability <= 1:
        raise InputError(f"a probability lies between 0 and 1, found {prior}")
    return 1 - probability if sign else probability


def _belief_text(probability: float) -> str:
    return {0.0: "false", 1.0: "true"}.get(probability, f"{probability:g}")
