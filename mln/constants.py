"""Constants as small integers, so that grounding works on arrays."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from jointie.solvers.arrays import Floats, Ints

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")  # the one spelling of each whole number


def text_of(constant: Any) -> str:
    """The text that identifies a constant: ``1``, ``1.0`` and ``"1"`` all give ``"1"``."""
    if isinstance(constant, str):
        return constant
    if isinstance(constant, Real) and not isinstance(constant, bool):
        if isinstance(constant, Integral) or float(constant).is_integer():
            return str(int(constant))  # type: ignore[call-overload]
        if math.isfinite(constant):
            return repr(float(constant))
    raise ValueError(f"expected a string or a finite number, found {constant!r}")


def number_of(text: str) -> float:
    """The number that a constant spells; NaN if it spells none."""
    return float(text) if NUMBER.fullmatch(text) else math.nan


class Constants(dict[Any, int]):
    """Maps any spelling of a constant to its id, giving new constants the next one."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.texts = list(texts)
        self._numbers: Floats = np.empty(0)
        self._shifted: dict[int, Ints] = {}
        super().__init__(zip(self.texts, range(len(self.texts)), strict=True))

    def copy(self) -> Constants:
        """Quicker than building it again, which matters with a large table of shared facts."""
        copy = Constants()
        copy.update(self)
        copy.texts, copy._numbers = list(self.texts), self._numbers
        return copy

    def __missing__(self, constant: Any) -> int:
        if isinstance(constant, str):
            self.texts.append(constant)
            self[constant] = len(self.texts) - 1
        else:
            self[constant] = self[text_of(constant)]
        return self[constant]

    @property
    def numbers(self) -> Floats:
        """`number_of` by id."""
        if unread := self.texts[len(self._numbers) :]:
            self._numbers = np.concatenate((self._numbers, list(map(number_of, unread))))
        return self._numbers

    def shifted(self, by: int) -> Ints:
        """By id, that of the whole number which is so much larger; -1 if there is none."""
        if by not in self._shifted or len(self._shifted[by]) != len(self.texts):
            ids = [self.get(str(int(t) + by), -1) if WHOLE.fullmatch(t) else -1 for t in self.texts]
            self._shifted[by] = np.array(ids, np.int32)
        return self._shifted[by]
