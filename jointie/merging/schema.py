"""A schema as users write it: the types, and which of them each relation joins."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from jointie.mln.errors import Place
from jointie.mln.files import read_text
from jointie.mln.language.printer import spell
from jointie.tasks.spans.formats.reading import Label
from jointie.tasks.spans.schema import DECLARATIONS, ENDS
from jointie.validation import Strict, blaming, check_names, parse_toml, validated

Types = Annotated[list[Label], BeforeValidator(lambda it: [it] if isinstance(it, str) else it)]


class Relation(Strict):
    heads: Types = Field([], alias="from")  # none means any
    tails: Types = Field([], alias="to")
    symmetric: bool = False  # its direction means nothing
    one_way: bool = False  # it never holds in both directions
    one_head: bool = False  # a tail has at most one
    one_tail: bool = False

    @model_validator(mode="after")
    def _has_a_direction(self) -> Self:
        if self.symmetric and (self.one_way or self.one_head or self.one_tail):
            raise ValueError("a symmetric relation has no one_way, one_head or one_tail")
        return self

    def joins(self, head: str, tail: str) -> bool:
        return head in (self.heads or [head]) and tail in (self.tails or [tail])


class Schema(Strict):
    types: list[Label] = Field(min_length=1)
    relations: dict[Label, Relation] = Field({})
    nested: bool = False  # an entity may lie inside another

    @model_validator(mode="after")
    def _joins_its_types(self) -> Self:
        for name, relation in self.relations.items():
            with blaming(f"relations.{name}"):
                check_names("type", [*relation.heads, *relation.tails], self.types)
        return self

    @classmethod
    def load(cls, source: str | os.PathLike[str] | Mapping[str, Any]) -> Self:
        """From a TOML file, or the same as a dict."""
        if isinstance(source, Mapping):
            with blaming("schema"):
                return validated(cls, dict(source))
        file = os.fspath(source)
        with blaming(Place(file)):
            return validated(cls, parse_toml(read_text(file), file))

    def rules_text(self) -> str:
        """The rule file that it stands for."""
        domains = {"type": self.types, "relation": self.relations}
        lists = (
            f"{name} = {{{', '.join(map(spell, it))}}}\n" for name, it in domains.items() if it
        )
        rules = (f'[Label] "{label}" {formula}.\n' for label, formula in self._rules())
        declarations = DECLARATIONS.format(one_type="?", one_relation="")
        return "\n".join([declarations, "".join(lists), ENDS, "".join(rules)])

    def _rules(self) -> Iterator[tuple[str, str]]:
        if self.nested:
            yield "overlap", "Crosses(a, b), Entity(a, s) => COUNT(t: Entity(b, t)) = 0"
        else:
            yield "overlap", "COUNT(a, t: Covers(a, p), Entity(a, t)) <= 1"
        yield "two-ends", "!Relation(a, a, r)"
        for name, relation in self.relations.items():
            forth, back = (f"Relation({ends}, {spell(name)})" for ends in ("a, b", "b, a"))
            if typed := _typed("a", relation.heads, "b", relation.tails):
                if relation.symmetric and relation.heads != relation.tails:
                    typed = f"({typed}) v ({_typed('b', relation.heads, 'a', relation.tails)})"
                yield "signature", f"{forth} => {typed}"
            if relation.one_way:
                yield "one-way", f"{forth} => !{back}"
            if relation.one_head:
                yield "one-head", f"COUNT(a: {forth}) <= 1"
            if relation.one_tail:
                yield "one-tail", f"COUNT(b: {forth}) <= 1"


def _typed(head: str, heads: list[str], tail: str, tails: list[str]) -> str:
    """The formula that these two variables have one of their types each."""
    parts = []
    for variable, types in ((head, heads), (tail, tails)):
        either = " v ".join(f"Entity({variable}, {spell(it)})" for it in types)
        parts.append(f"({either})" if len(types) > 1 else either)
    return " ^ ".join(filter(None, parts))
