"""The readings of a batch's templates, gathered by instance."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from jointie.mln.inference.prepared import TRUE, Reading
from jointie.mln.padded.cells import Cells, Padded, Part
from jointie.solvers.arrays import Floats, Ints


class BatchReading:
    """The arrays of a `Reading` for a whole batch. They are 0 for the instances that are `left`.

    An instance is left, to be ground by itself, if it is in no part, if it has no feasible answer
    (only grounding can say why), or if it is tied (a template might choose another answer).
    """

    def __init__(
        self, cells: Cells, parts: Iterable[Part], question: Callable[[Ints, Padded], Reading]
    ) -> None:
        self.cells, self.parts = cells, list(parts)
        readings = [question(*part) for part in self.parts]
        self.totals = self._gathered([it.totals for it in readings], np.zeros(0))
        self.atoms = self._gathered([it.atoms for it in readings], cells.scores)
        self.mended = any(it.mended for it in readings)
        self._weights = [it.weights for it in readings]

        self._answered = np.zeros(cells.count, bool)
        for (instances, _), reading in zip(self.parts, readings, strict=True):
            self._answered[instances] = True if reading.tied is None else ~reading.tied
        self._answered &= np.isfinite(self.totals)
        self.left = (~self._answered).nonzero()[0]
        if len(self.left):
            self.totals[self.left], self.atoms[self.left] = 0, 0

    @property
    def answered(self) -> Ints:
        return np.flatnonzero(self._answered)

    def weights(self, rules: int) -> Floats:
        """By instance and rule."""
        slopes = np.ascontiguousarray(self._gathered(self._weights, np.zeros((0, rules))))
        slopes[self.left] = 0
        return slopes

    def constants(self) -> Floats:
        """What the totals lack; see `Prepared.constant`."""
        constants = [prepared.constant()[0] for _, prepared in self.parts]
        return np.where(self._answered, self._gathered(constants, np.zeros(0)), 0)

    def warnings(self) -> list[list[str]]:
        found: list[list[str]] = [[] for _ in range(self.cells.count)]
        for instances, prepared in self.parts:
            for at in instances.tolist() if prepared.warnings else ():
                found[at] = list(prepared.warnings)
        return found

    def add_facts(self) -> None:
        """Make true the open atoms that facts make true."""
        if self.cells.has_open_facts:
            self.atoms[(self.cells.states == TRUE) & self._answered[:, None]] = 1

    def _gathered(self, arrays: list[np.ndarray], like: np.ndarray) -> np.ndarray:
        """The parts' arrays as one. Its rows are as wide as those of ``like``."""
        if len(arrays) == 1 and len(arrays[0]) == self.cells.count:
            return arrays[0]
        whole = np.zeros((self.cells.count, *like.shape[1:]))
        for (instances, _), array in zip(self.parts, arrays, strict=True):
            whole[instances] = array
        return whole
