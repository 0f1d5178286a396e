"""A compiled problem, and the questions that it answers for any potentials."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from jointie.solvers.arrays import Bools, Floats, Ints, read_only
from jointie.solvers.circuits import evaluation
from jointie.solvers.circuits.evaluation import Nodes
from jointie.solvers.circuits.lanes import WIDTH
from jointie.solvers.circuits.ranking import Ranked

MOST_CELLS = 8_000_000  # nodes times lanes; a larger circuit is read in one lane
FEWEST = 3  # members of a batch that repay all the lanes
KEPT_CELLS = 4_000_000  # of working memory, from one call to the next
LINE = 8  # numbers in a cache line
MARGIN = 50.0  # in logs: a weight this far behind another is lost in rounding
MODEST = 1e4  # a loss that holding variables true seldom passes

_THREAD = threading.local()

Reading = tuple[Floats, Floats]  # a figure for each component, and one for each column
Reader = Callable[[Floats], Reading]  # from potentials


@dataclass(frozen=True, eq=False)
class Circuit:
    """All the worlds of the covered components, as sums and products.

    Potentials have a row for each member of a batch, and a column for each source (see
    `compile_circuit`). On a variable, -inf means that it is false, and inf that it is true and adds
    nothing. Components that are not covered count as 0 in every result.
    """

    nodes: Nodes
    covered: Bools  # per component
    uses: Floats  # per column: how many events read it
    owners: Ints  # per column that a variable reads: its component
    worlds: float  # a bound on the log of the number of worlds

    @property
    def size(self) -> int:
        """The number of products, to which time and memory are proportional."""
        return len(self.nodes.pairs)

    def log_z(self, potentials: Floats) -> Floats:
        """Each component's log sum over its worlds; -inf if it has none."""
        return self._read(partial(self._sums, False), potentials)[0]

    def sums(self, potentials: Floats) -> Reading:
        """`log_z`, and its gradient: how many of each column's events are expected to happen."""
        return self._read(partial(self._sums, True), potentials)

    def covariances(self, potentials: Floats, direction: Floats) -> Floats:
        """The Jacobian of the expected counts, which is symmetric, times the direction."""
        room, along = self._room(5, len(potentials)), read_only(direction, np.float64)
        read = partial(evaluation.covariances, self.nodes)
        return self._read(lambda own: read(own, along, room), potentials)[1]

    def best(self, potentials: Floats) -> Reading:
        """Each component's best value, and how many of each column's events happen to reach it."""
        return self.best_with_ties(potentials)[:2]

    def best_with_ties(self, potentials: Floats) -> tuple[Floats, Floats, Bools]:
        """`best`, and for each member whether another world is as good, but for rounding."""
        [room], tied = self._room(1, len(potentials)), np.zeros(len(potentials), bool)

        def read(own: Floats) -> Reading:
            tops, counts, tied[:] = evaluation.best(self.nodes, own, room)
            return tops, counts

        return *self._read(read, potentials), tied

    def ranked(self, potentials: Floats) -> Ranked:
        """The worlds in order, under one row of potentials."""
        row, held = potentials[None], np.flatnonzero(potentials == math.inf)
        if len(held):
            _, (_, sure) = self._bonuses(row)
            row = np.where(row == math.inf, sure, row)
        values = np.empty((len(self.nodes.starts) - 1, 1))
        evaluation.best(self.nodes, read_only(row, np.float64), values)
        return Ranked(self.nodes, values, held, self.owners[held])

    def _sums(self, counting: bool, potentials: Floats) -> Reading:
        return evaluation.sums(self.nodes, potentials, counting, self._room(3, len(potentials)))

    def _room(self, arrays: int, members: int) -> Floats:
        """Working arrays that last until this thread asks again.

        Fresh memory, or rows that straddle cache lines, would double the time of a reading.
        """
        nodes = len(self.nodes.starts) - 1
        shape = arrays, nodes, WIDTH if members >= FEWEST and nodes * WIDTH <= MOST_CELLS else 1
        size, room = math.prod(shape), getattr(_THREAD, "room", np.empty(0))
        if len(room) < size:
            room = np.empty(size + LINE)
            room = room[-(room.ctypes.data // 8) % LINE :]
            if size <= KEPT_CELLS:
                _THREAD.room = room
        return room[:size].reshape(shape)

    def _read(self, reader: Reader, potentials: Floats) -> Reading:
        """Kernels take no inf. A variable that is held true gets a bonus instead, so large that the
        worlds without it count for nothing. A modest bonus keeps more digits, so it is tried first.
        """
        if potentials.max(initial=0) < math.inf:
            return reader(read_only(potentials, np.float64))
        held = potentials == math.inf
        lanes, columns = np.nonzero(held)
        shape = len(potentials), len(self.covered)
        places = lanes * shape[1] + self.owners[columns]
        number = np.bincount(places, minlength=math.prod(shape)).reshape(shape)
        number[:, ~self.covered] = 0
        ceiling, bonuses = self._bonuses(potentials)
        for bonus in bonuses:
            logs, counts = reader(read_only(np.where(held, bonus, potentials), np.float64))
            logs -= number * bonus
            broken = (logs < ceiling - bonus + MARGIN) & (number > 0)
            if not broken.any():
                break
        return np.where(broken, -math.inf, logs), counts

    def _bonuses(self, potentials: Floats) -> tuple[Floats, tuple[Floats, Floats]]:
        """Per lane: a bound on any log sum, a bonus that is likely enough, and one that is sure."""
        finite = np.where(np.isfinite(potentials), potentials, 0)
        gains, losses = np.maximum(finite, 0) @ self.uses, np.maximum(-finite, 0) @ self.uses
        ceiling = gains[:, None] + self.worlds
        modest, sure = np.minimum(losses, MODEST)[:, None], losses[:, None]
        return ceiling, (ceiling + modest + 2 * MARGIN, ceiling + sure + 2 * MARGIN)
