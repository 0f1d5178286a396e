"""Which templates serve a batch."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np

from jointie.mln.errors import InputError
from jointie.mln.grounding import ground
from jointie.mln.grounding.network import Network
from jointie.mln.inference.prepared import FALSE, TRUE
from jointie.mln.instance import Instance
from jointie.mln.language.syntax import Program
from jointie.mln.padded.cache import Cache
from jointie.mln.padded.cells import Cells, Part
from jointie.mln.padded.chains import Chain, ChainBatch
from jointie.mln.padded.layout import Axis, Layout
from jointie.mln.padded.padding import (
    Padding,
    Unpaddable,
    named_constants,
    needing_every_key,
    padding,
)
from jointie.mln.padded.step_rules import Positions, StepRules, tag_predicate
from jointie.mln.padded.template import Template, TemplateBatch
from jointie.mln.padded.weights import Weights
from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.circuits import FULL, LIGHT
from jointie.solvers.problem import Options
from jointie.solvers.solver import Clock

SIZES_PER_DOUBLING = 8  # of a padded axis, so a template is at most an eighth too long
SMALL, WIDE = 10_000, 16  # products of a circuit, in all and for each literal of its rows
SEEN = "seen"  # in place of a template that no second instance has needed yet

Compiled = TypeVar("Compiled", Template, Chain)


class Failed(NamedTuple):
    """In place of a template that could not be made. Twice the time is worth another try."""

    seconds: float


class Planner:
    """Finds the templates for one batch, and makes new ones within the options' time limit.

    With ``learning``, they keep the rules of weight 0.
    """

    def __init__(
        self, cells: Cells, weights: Weights, learning: bool, cache: Cache, limit: int,
        options: Options,
    ) -> None:  # fmt: skip
        self._cells, self._weights, self._learning = cells, weights, learning
        self._cache, self._limit, self._options = cache, limit, options
        self._clock, layout, declared = (
            Clock(options.time_limit),
            cells.layout,
            cells.program.domains,
        )
        named = (tuple(axis.names) for kind, axis in layout.axes.items() if kind not in declared)
        self._context = (
            learning,
            limit,
            *layout.spans,
            *cells.shared.items(),
            *filter(None, named),
        )

    def parts(self, summing: bool) -> Iterator[Part]:
        """Any instance that is in no part is better off ground by itself."""
        left = np.ones(self._cells.count, bool)
        if part := self.chain() or (None if self._fits_exactly() else self._padded()):
            yield part
            left[part[0]] = False
        if len(others := left.nonzero()[0]):
            yield from self._exact(others, summing)

    def chain(self) -> Part | None:
        """One step for sequences of all lengths, if the rules are the same at every position."""
        if (tag := tag_predicate(self._cells)) is None:
            return None
        restate = partial(StepRules.of, self._cells.program, self._cells.shared, tag)
        if (rules := self._cache.remember(("step rules", self._context), restate)) is None:
            return None
        has_atoms = self._cells.states.max(axis=1) != FALSE
        if not len(
            instances := np.flatnonzero(has_atoms & self._cells.with_every_key([tag.name], {}))
        ):
            return None
        positions = Positions(self._cells.only(instances), tag)
        key = ("chain", self._context, positions.cells.layout.shapes[tag.name][1:])
        chain = self._cache.get(key)
        known = set(chain.kinds.tolist()) if isinstance(chain, Chain) else set()
        if not known.issuperset(positions.distinct_kinds):
            kinds = np.array(sorted(known.union(positions.distinct_kinds)))
            chain = self._made(key, partial(Chain.of, rules, positions, kinds, self._ground))
        threads = self._options.threads
        return (instances, ChainBatch(chain, positions, self._weights, threads)) if chain else None

    def _padded(self) -> Part | None:
        """One template for instances of all lengths, if the rules allow a narrow circuit.

        A key without candidates leaves groundings out, which fixing variables may not imitate.
        """
        program, shared = self._cells.program, self._cells.shared
        needed, named = self._cache.remember(
            ("keys", self._context),
            lambda: (needing_every_key(program), named_constants(program, shared)),
        )
        instances = self._cells.with_every_key(needed, named).nonzero()[0]
        if not len(instances):
            return None
        cells = self._cells.only(instances)
        sizes = {kind: _rounded(axis) for kind, axis in cells.layout.axes.items()}
        key = (self._context, *sizes.items())
        template = self._cache.get(key)
        earlier = template if isinstance(template, Template) else None
        if earlier is None or _lacks_atoms(earlier, cells):
            template = self._made(key, partial(self._padded_template, cells, sizes, earlier))
        return (instances, self._batch(template, cells)) if template else None

    def _exact(self, instances: Ints, summing: bool) -> Iterator[Part]:
        """A template for the instances with the same candidates and facts, once those recur.

        Only sums repay a wide circuit.
        """
        for members in map(np.array, self._groups(instances)):
            key = (self._pattern(members[0]), summing)
            template = self._cache.get(key)
            if template is None and len(members) == 1:
                self._cache.put(key, SEEN)
                continue
            if not isinstance(template, Template):
                template = self._made(key, partial(self._exact_template, members[0], summing))
            if template:
                yield members, self._batch(template, self._cells.only(members))

    def _made(self, key: Hashable, make: Callable[[], Compiled | None]) -> Compiled | None:
        seconds = math.inf if self._clock.left is None else self._clock.left
        earlier = self._cache.get(key)
        if seconds == 0 or (isinstance(earlier, Failed) and seconds <= 2 * earlier.seconds):
            return None
        try:
            template = make()
        except InputError:  # grounding alone may do with fewer rows, or else names the instance
            template = None
        self._cache.put(key, template or Failed(seconds))
        return template

    def _batch(self, template: Template, cells: Cells) -> TemplateBatch:
        return TemplateBatch(template, cells, self._weights, self._options.threads)

    def _ground(self, program: Program, *instances: Instance) -> Network:
        seconds = self._clock.left
        return ground(
            program, instances, limit=self._limit, learning=self._learning, seconds=seconds
        )

    def _groups(self, instances: Ints) -> Iterable[list[int]]:
        if self._are_alike:
            return [instances.tolist()]
        groups: dict[bytes, list[int]] = {}
        for at in instances.tolist():
            groups.setdefault(self._cells.states[at].tobytes(), []).append(at)
        return groups.values()

    @cached_property
    def _are_alike(self) -> bool:
        states = self._cells.states
        return states.tobytes() == states[0].tobytes() * len(states)

    def _fits_exactly(self) -> bool:
        """Whether the instances are all alike, and like those of the first batch."""
        if self._cells.count == 1 or not self._are_alike:
            return False
        pattern = self._pattern(0)
        return pattern == self._cache.remember("first", lambda: pattern)

    def _pattern(self, at: int) -> Hashable:
        """An instance's candidates and facts, whatever its batch's shape."""
        layout, states = self._cells.layout, self._cells.states[at]
        live = states != FALSE
        atoms = [
            axis.tobytes() for name in layout.spans for axis in layout.view(live, name).nonzero()
        ]
        return self._context, *atoms, states[live].tobytes()

    def _exact_template(self, at: int, summing: bool) -> Template | None:
        cells, layout = self._cells, self._cells.layout
        network = self._ground(cells.program, cells.instance(at))
        [fixed] = network.true_atoms(np.zeros(len(network.instance), bool))
        facts = cells.states[at] == TRUE
        given = sum(layout.view(facts, name).sum() for name in fixed if name in layout.spans)
        if sum(map(len, fixed.values())) != given:  # rules have derived some
            return None
        return Template.of(network, layout, None, FULL if summing else LIGHT, self._clock.left)

    def _padded_template(
        self, cells: Cells, sizes: dict[str, int], earlier: Template | None
    ) -> Template | None:
        names, needed = tuple(cells.layout.spans), (cells.states != FALSE).any(axis=0)
        padded = self._cache.remember(("padding", names), lambda: _padding(cells.program, names))
        if padded is None:
            return None
        axes = {kind: Axis(sizes[kind], axis.names) for kind, axis in cells.layout.axes.items()}
        layout = Layout(axes, (*cells.layout.predicates.values(), *padded.switches))
        candidates = {name: self._candidates(layout, name, needed, earlier)[None] for name in names}
        scores = {
            name: [(*row, 0.0) for row in layout.rows(name, array[0])]
            for name, array in (candidates | padded.candidates(candidates)).items()
        }
        instance = Instance(scores, {**cells.shared, **padded.always_on(cells.shared)})
        network = self._ground(padded.program, instance)
        template = Template.of(network, layout, padded, LIGHT, self._clock.left)
        linear = max(SMALL, WIDE * len(network.problem.constraints.literals))
        if template and template.circuit.size > linear and any(map(self._relates_positions, names)):
            return None  # it grows so fast that the short instances are better off on their own
        return template

    def _candidates(
        self, layout: Layout, name: str, needed: Bools, earlier: Template | None
    ) -> Bools:
        """Every atom, except of a relation between positions, where that would make a clique."""
        own, chosen = self._cells.layout.view(needed, name), np.zeros(layout.shapes[name], bool)
        chosen[tuple(map(slice, own.shape))] = own
        if earlier and name in earlier.coordinates:
            chosen[tuple(earlier.coordinates[name])] = True
        if not self._relates_positions(name):
            chosen[...] = chosen.any()
        return chosen

    def _relates_positions(self, name: str) -> bool:
        program = self._cells.program
        positions = {
            kind
            for predicate in map(program.predicates.__getitem__, program.open_predicates)
            for column, kind in enumerate(predicate.types)
            if column not in predicate.labels and kind not in program.domains
        }
        return sum(kind in positions for kind in program.predicates[name].types) > 1


def _lacks_atoms(template: Template, cells: Cells) -> bool:
    missing = template.places(cells.layout).missing
    return len(missing) > 0 and bool((cells.states.take(missing, 1) != FALSE).any())


def _padding(program: Program, names: tuple[str, ...]) -> Padding | None:
    try:
        return padding(program, names)
    except Unpaddable:
        return None


def _rounded(axis: Axis) -> int:
    """The axis's size in a template, which lengths that are near each other share."""
    step = 1 if axis.names else max(1, 2 ** axis.size.bit_length() // (2 * SIZES_PER_DOUBLING))
    return -(-axis.size // step) * step
