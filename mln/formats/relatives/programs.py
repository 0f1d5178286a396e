"""Rule files in our own language or, failing that, in a relative's."""

from __future__ import annotations

import itertools
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jointie.mln.errors import InputError, Place, others
from jointie.mln.files import read_text
from jointie.mln.formats.relatives.formulas import (
    FormulaReader,
    NotAFormula,
    Vocabulary,
    members_table,
)
from jointie.mln.formats.relatives.statements import (
    Statement,
    constant_of,
    members,
    statements,
    words_of,
)
from jointie.mln.formats.relatives.weights import split_weight
from jointie.mln.language import tokens
from jointie.mln.language.parser import MAX_INCLUDE_DEPTH, load_program
from jointie.mln.language.printer import rule_text
from jointie.mln.language.syntax import Program, Rule
from jointie.mln.notes import Note

MAX_VARIANTS = 1024  # of one formula with `*` or `|`

_REFUSED = {
    "#fuzzy": "pracmln's fuzzy predicates are",
    "#unique": "pracmln's #unique is",
    "#group": "ProbCog's #group is",
    "#fixWeightFreq": "ProbCog's #fixWeightFreq is",
    "#fixUnitary": "ProbCog's #fixUnitary is",
    "#AdaptiveMLNDependency": "ProbCog's adaptive weights are",
}
_COLUMN = rf"\s*+({tokens.NAME})(?:\s++{tokens.NAME})?+\s*+[!?]?+\s*+"
_DECLARATION = re.compile(
    rf"\s*+(?:({tokens.NAME})\s++|\**+\s*+)?({tokens.NAME})\s*+\(((?:{_COLUMN},)*+{_COLUMN})\)\s*+"
)
_DOMAIN = re.compile(rf"\s*+(\*?+)\s*+({tokens.NAME})\s*+=\s*+\{{(.*)\}}\s*+", re.DOTALL)


class Loaded(NamedTuple):
    program: Program
    translated: bool  # from a relative's syntax


def load_any_program(paths: Sequence[str | Path], learning: bool = False) -> Loaded:
    """For ``learning``, a rule may lack a weight."""
    read = cache(read_text)  # a stream can be read only once
    try:
        return Loaded(load_program(paths, read, as_tuffy=True), False)
    except InputError:
        translation = _Translation(list(map(Path, paths)), read, learning)
        if not translation.rewritten:
            raise
    try:
        program = load_program(paths, translation.text_of, as_tuffy=True)
    except InputError as error:
        place = error.place and Place(error.place.file, error.place.line)
        if place in translation.rewritten:  # its columns are not the user's
            raise InputError(error.message, place) from None
        raise
    return Loaded(replace(program, warnings=(*program.warnings, *translation.warnings())), True)


class _Translation:
    def __init__(self, paths: list[Path], read: Callable[[Path], str], learning: bool) -> None:
        self.rewritten: set[Place] = set()
        self._read, self._learning = read, learning
        self._vocabulary = vocabulary = Vocabulary()
        self._files: dict[str, list[Statement]] = {}
        self._declarations: dict[Place, str] = {}
        self._unused: list[tuple[str, Place]] = []  # domains
        self._regrouped: list[Place] = []
        self._frozen = False  # the next rule follows `#fixweight`
        listed = [statement for path in paths for statement in self._gathered(path, 0)]
        self._uses = Counter(word for statement in listed for word in statement.words)
        for statement in listed:
            self._declare(statement)
        for statement in listed:
            words = statement.words
            vocabulary.marked_variables |= any(word[0] == "?" and word[1:] for word in words)
            vocabulary.pracmln |= "=/=" in words or "#fixweight" in words
            if statement.place not in self._declarations:
                vocabulary.pracmln |= split_weight(statement, vocabulary.predicates)[1]
        vocabulary.pracmln |= vocabulary.marked_variables
        self._texts = {
            name: "\n".join(map(self._translated, file)) for name, file in self._files.items()
        }
        for kind in sorted(vocabulary.stepped_types):
            table = members_table(kind)
            self._texts[next(iter(self._texts))] += f"\n*{table}({kind}) {table}(x) :- x = x."

    def text_of(self, path: Path) -> str:
        real = os.path.realpath(path)
        return self._texts[real] if real in self._texts else self._read(path)

    def warnings(self) -> Iterator[Note]:
        for name, place in self._unused[:1]:
            text = f"no predicate has the type {name}{others(len(self._unused))}"
            yield Note("unused type", place, text)
        for place in self._regrouped[:1]:
            yield Note(
                "pracmln's grouping",
                place,
                f"this rule{others(len(self._regrouped))} is grouped as in pracmln, where v binds"
                " tighter than ^ and EXIST covers only what follows it; parentheses settle it",
            )

    def _gathered(self, path: Path, depth: int) -> Iterator[Statement]:
        """The statements, with those of includes in their place. Our parser reports bad ones."""
        if (real := os.path.realpath(path)) in self._files or depth > MAX_INCLUDE_DEPTH:
            return
        self._files[real] = list(statements(self._read(path), str(path)))
        for statement in self._files[real]:
            yield statement
            match statement.words:
                case ["#include", "<", *_]:
                    raise statement.refusal("including from a .pracmln project is", "name a file")
                case ["#include", word] if name := constant_of(word, statement.place):
                    if name.endswith(".cpp"):
                        raise statement.refusal("Alchemy's functions in C++ are")
                    if os.path.isfile(path.parent / name):  # noqa: PTH113  even an overlong name
                        yield from self._gathered(path.parent / name, depth + 1)

    def _declare(self, statement: Statement) -> None:
        """An atom alone declares its predicate the first time, and is a formula after that."""
        found = _DECLARATION.fullmatch(statement.text)
        if not found or "?" in "".join(word[0] for word in statement.words if word[1:]):
            return
        result, name, predicates = found[1], found[2], self._vocabulary.predicates
        types = [column.split()[0].rstrip("!?") for column in found[3].split(",")]
        text = statement.text
        if result and name in predicates:
            return  # a rule with a weight such as `inf`
        if result:
            self._vocabulary.functions.add(name)
            text = f"*{name}({', '.join(types)}, {result}?)"
            types.append(result)
        if predicates.setdefault(name, types) == types:
            self._declarations[statement.place] = text

    def _translated(self, statement: Statement) -> str:
        """With as many lines as the statement had."""
        text = self._new_text(statement) if statement.words else None
        if text is None or text == statement.text:
            return statement.text
        self.rewritten.add(statement.place)
        return text + "\n" * statement.text.count("\n")

    def _new_text(self, statement: Statement) -> str | None:
        words = statement.words
        if statement.place in self._declarations:
            return self._declarations[statement.place]
        if domain := _DOMAIN.fullmatch(statement.text):
            return self._domain(statement, *domain.groups())
        if words == ["#fixweight"]:
            self._frozen = True
            return ""
        if words[0] in _REFUSED:
            raise statement.refusal(_REFUSED[words[0]])
        match words:
            case ["P" | "R", "(", *_, ")", "=", _]:
                raise statement.refusal("ProbCog's probability constraints are")
            case [name] if re.fullmatch(tokens.NAME, name) and name not in tokens.KEYWORDS:
                raise statement.refusal(f"a predicate without arguments, such as {name}, is")
        if "|" in words and "count" in words and "count" not in self._vocabulary.predicates:
            raise statement.refusal("ProbCog's count(... | ...) is", "write COUNT(x: ...)")
        frozen, self._frozen = self._frozen, False
        return self._rules(statement, frozen)

    def _domain(self, statement: Statement, star: str, name: str, listing: str) -> str | None:
        if self._uses[name] == 1:
            self._unused.append((name, statement.place))
            return ""
        constants = members(listing, statement.place)
        if constants is None:
            return None
        return f"{star}{name} = {{{', '.join(map(tokens.spell, constants))}}}"

    def _rules(self, statement: Statement, frozen: bool) -> str | None:
        weight, _, rest = split_weight(statement, self._vocabulary.predicates)
        words = words_of(rest)
        hard = words[-1:] == ["."]
        if ":-" in words and (not hard or self._vocabulary.functions.intersection(words)):
            if weight is None and not hard and not self._learning:
                return None  # our parser asks for the period
            raise statement.refusal("LoMRF's definite clauses are", "write them with => and <=>")
        if hard and weight is not None:
            return None
        variants = list(self._variants(words[:-1] if hard else words, statement))
        readers = [FormulaReader(variant, self._vocabulary, statement) for variant in variants]
        try:
            formulas = [reader.whole() for reader in readers]
        except NotAFormula:
            return None
        unweighted = weight is None and not hard
        foreign = len(readers) > 1 or readers[0].foreign
        if not (foreign or (unweighted and self._learning)):
            return None
        if unweighted and not self._learning:
            message = "a rule needs a weight in front, or a period at its end to be hard"
            raise InputError(f"{message}; only -learnwt takes it without", statement.place)
        if readers[0].regrouped:
            self._regrouped.append(statement.place)
        weight = math.inf if hard else weight or 0.0
        return " ".join(rule_text(Rule(formula, weight, frozen)) for formula in formulas)

    def _variants(self, words: list[str], statement: Statement) -> Iterator[list[str]]:
        """`*P(x)` stands for both signs, and `P|Q(x)` for both predicates."""
        predicates, choices = self._vocabulary.predicates, list[list[list[str]]]()
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
            if word == "*" and after in predicates:
                choices.append([[], ["!"]])
            elif before == "|" and word in predicates and len(choices) > 1:
                choices.pop()
                choices[-1].append([word])
            else:
                choices.append([[word]])
        if math.prod(map(len, choices)) > MAX_VARIANTS:
            message = f"this stands for more than {MAX_VARIANTS:,} formulas"
            raise InputError(message, statement.place)
        return (list(itertools.chain(*chosen)) for chosen in itertools.product(*choices))
