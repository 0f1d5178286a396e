"""How names, numbers and strings are spelt in rule, evidence and query files."""

from __future__ import annotations

import json
import math
import re
from functools import lru_cache

from jointie.mln.constants import number_of, text_of
from jointie.mln.errors import InputError, Place

NAME = r"[^\W\d_][\w-]*+"
# A dot after the digits ends a hard rule, unless what follows shows that it cannot.
NUMBER = r"[+-]?(?:[0-9]++(?:\.[0-9]++|\.(?=[,)\]]))?|\.[0-9]++)(?:[eE][+-]?[0-9]++)?"
STRING = r'"(?:[^"\\\n]++|\\.)*+"'
COMMENT = r"//[^\n]*+|/\*[\s\S]*?\*/"
KEYWORDS = frozenset(("v", "EXIST", "Exist", "exist", "AND", "OR", "NOT"))


def is_variable(name: str) -> bool:
    return name[0].islower()


def unquote(string: str, place: Place | None = None) -> str:
    """The text of a `STRING`, whose escapes are JSON's and ``\\'``."""
    if "\\" not in string:
        return string[1:-1]
    as_json = re.sub(r"\\.", lambda escape: "'" if escape[0] == "\\'" else escape[0], string)
    try:
        text: str = json.loads(as_json, strict=False)
        text.encode()  # half a surrogate pair could never be written out
    except ValueError:
        raise InputError("bad escape in a string; write a backslash as \\\\", place) from None
    return text


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


@lru_cache(maxsize=4096)  # an explanation spells the same constants in many groundings
def spell(text: str) -> str:
    """A constant as a rule must write it: bare where that is unambiguous."""
    name = re.fullmatch(NAME, text) and not is_variable(text) and text not in KEYWORDS
    return text if name or re.fullmatch(NUMBER, text) else quote(text)


def numeric_text(text: str, place: Place | None = None) -> str:
    """The one spelling of a number in a numeric column, where ``1.50`` is ``1.5``."""
    number = number_of(text)
    if not math.isfinite(number):
        raise InputError(f"expected a finite number in this column, found '{text}'", place)
    return text_of(number)


def stray(text: str, position: int) -> str:
    """Why no token starts at the position."""
    if text.startswith("/*", position):
        return "this comment is never closed"
    character = text[position]
    if character == '"':
        return "this string is not closed on its line"
    if character == "#":
        directives = "#include, #scale, #threshold, #inverse, #equivalence, #acyclic or #tree"
        return f"unexpected '#'; a comment starts with //, and a directive is {directives}"
    return f"unexpected character {character!r}; put such a constant in double quotes"
