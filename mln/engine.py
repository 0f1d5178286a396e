"""Rules with their settings: the one object that every caller puts its questions to."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from jointie.mln.errors import InputError, setting, unknown
from jointie.mln.grounding import MAX_SIZE, TooLarge, batched, ground
from jointie.mln.grounding.network import Network
from jointie.mln.inference.best import answers_of, waive_fewest
from jointie.mln.inference.choice import solver_of
from jointie.mln.inference.lazy import Transform, solve_lazily
from jointie.mln.inference.prepared import Summing
from jointie.mln.instance import Answer, Evidence, Instance
from jointie.mln.language.syntax import Program
from jointie.mln.padded.cache import Cache
from jointie.mln.padded.cells import Cells, Part, allows_templates
from jointie.mln.padded.reading import BatchReading
from jointie.mln.padded.stack import Stack, stacks
from jointie.mln.padded.weights import Weights
from jointie.solvers.problem import Options, Solution, Status
from jointie.solvers.solver import Clock, Solver

if TYPE_CHECKING:  # the other questions load when they are asked, which keeps `best` quick to start
    from jointie.mln.inference.explain import Audit, Explanation
    from jointie.mln.inference.ground import Ground
    from jointie.mln.inference.marginals import Marginals, Method
    from jointie.mln.learning import Learned

Result = TypeVar("Result")
Question = Callable[[Network], Sequence[Result]]
"""Gives one result for each instance of the network."""
StackQuestion = Callable[[Stack], Mapping[int, Result]]
"""Gives the results of those members that templates can answer, by their numbers."""
Refused = Callable[[InputError, Instance | None], Result]
"""Makes a result of a bad instance's error."""

# The only divisions of an instance's time limit above the solvers.
FIRST_SHARE = 0.5  # for the first of two steps; the second has what is left
TRIAL_SHARE = 0.25  # for a quick way that may fail: many instances at once, or a template
LEAST_SHARE = 0.25  # for the last step, however long grounding and the other steps took


@dataclass(frozen=True)
class Engine:
    """Prepares instances, as networks or through templates, and answers questions about them.

    The limits on time and size hold for each instance by itself.
    """

    program: Program
    solver: str | Solver = "auto"
    time_limit: float | None = None  # in seconds, grounding included
    max_size: int = MAX_SIZE
    seed: int = 0
    threads: int = 1
    least_violating: bool = False  # where the hard rules cannot all hold, waive the fewest
    thresholds: Mapping[str, float] = field(default_factory=dict)  # `best` decodes by marginals
    cache: Cache = field(default_factory=Cache, compare=False, repr=False)  # for this program

    def __post_init__(self) -> None:
        if self.time_limit is not None and not self.time_limit >= 0:
            raise InputError(f"{setting('time_limit')} takes seconds, found {self.time_limit}")
        if self.time_limit == math.inf:
            object.__setattr__(self, "time_limit", None)
        for name, threshold in self.thresholds.items():
            if name not in self.program.open_predicates:
                raise unknown("open predicate", name, self.program.open_predicates)
            if not 0 < threshold < 1:
                raise InputError(f"a threshold lies between 0 and 1, found {threshold} for {name}")

    # Grounding

    def ground(
        self,
        data: Sequence[Instance] | Evidence,
        *,
        whole: bool = False,
        learning: bool = False,
        seconds: float | None = None,
    ) -> Network:
        """Unless it must be ``whole``, a huge or slow rule waits until an answer violates it.

        With ``learning``, only structures wait. A grounding in which no rule can wait is refused
        after ``seconds``.
        """
        lazy = not (whole or self.chosen_solver.grounds_rules)
        seconds = self.time_limit if lazy and not learning else seconds
        return ground(
            self.program, data, limit=self.max_size, learning=learning, lazy=lazy, seconds=seconds
        )

    def whole(self, network: Network, seconds: float | None = None) -> Network:
        """With every grounding of every rule, as sums and exports need."""
        if not network.deferred:
            return network
        data, learning = network.evidence or network.instances, bool(network.parameters)
        whole = self.ground(data, whole=True, learning=learning, seconds=seconds)
        return replace(whole, ground_seconds=network.ground_seconds + whole.ground_seconds)

    def for_sums(self, network: Network, method: Method = "auto") -> Network:
        """`whole`, unless all that it lacks are trees that a determinant can sum."""
        if network.deferred and network.structures and method != "sample":
            from jointie.mln.inference.structured.tree_sums import has_determinants

            if has_determinants(network):
                return network
        return self.whole(network, self._seconds(network))

    def networks(self, instances: Iterable[Instance], learning: bool = False) -> Iterator[Network]:
        """A stream of any length, ground in batches."""
        return self.each(lambda network: [network], instances, learning=learning)

    def each(
        self,
        question: Question[Result],
        instances: Iterable[Instance | InputError],
        refused: Refused[Result] | None = None,
        *,
        of_stack: StackQuestion[Result] | None = None,
        learning: bool = False,
        summing: bool = False,
    ) -> Iterator[Result]:
        """The results for a stream, in order and in bounded memory.

        A bad instance, or an error that the reader put in its place, is raised after the results
        before it. If ``refused`` is given, it makes a result of the error instead.
        """
        self.chosen_solver  # noqa: B018  an unknown name is no instance's fault, and is raised now
        prepare = partial(self.ground, learning=learning)
        if summing and not self.program.structures:  # sums will need every grounding
            prepare = partial(prepare, whole=True, seconds=self.time_limit)
        by_grounding = partial(self._results, question, prepare, refused or _raise)

        def results(batch: list[Instance] | InputError) -> Iterable[Result]:
            if isinstance(batch, InputError):
                return [(refused or _raise)(batch, None)]
            found: dict[int, Result] = {}
            if of_stack is not None:
                for stack in stacks(self.program, batch, self.cache):
                    found |= of_stack(stack)
            if not found:
                return by_grounding(batch)
            left = [instance for at, instance in enumerate(batch) if at not in found]
            others = iter(by_grounding(left) if left else ())
            return (found[at] if at in found else next(others) for at in range(len(batch)))

        return (result for batch in batched(instances) for result in results(batch))

    def _results(
        self,
        question: Question[Result],
        prepare: Callable[[list[Instance]], Network],
        refused: Refused[Result],
        batch: list[Instance],
    ) -> Iterable[Result]:
        """Instances are ground together, which is quicker, unless one is bad or needs cutting
        planes. Halving the batch then singles that one out."""
        if len(batch) == 1:
            try:
                return question(prepare(batch))
            except InputError as error:
                failure = _naming(batch[0], error)
            return [refused(failure, batch[0])]
        if not self.program.structures:  # those always need cutting planes
            with suppress(InputError):
                network = prepare(batch)
                if not network.deferred:
                    return question(network)
        halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
        return chain.from_iterable(self._results(question, prepare, refused, it) for it in halves)

    def again(
        self,
        question: Question[Result],
        networks: Iterable[Network],
        refused: Refused[Result] | None = None,
    ) -> Iterator[Result]:
        """`each`, for instances that were ground before, perhaps under other weights."""
        for network in networks:
            found: Iterable[Result] | None = None
            if network.limit == self.max_size and network.takes_weights_of(self.program):
                with suppress(InputError):  # `each` finds the instance at fault
                    found = question(replace(network.reweighted(self.program), ground_seconds=0.0))
            yield from self.each(question, network.instances, refused) if found is None else found

    # Preparing for many questions

    def prepared(
        self, instances: Iterable[Instance], summing: Summing | None, learning: bool = False
    ) -> Iterator[Ground]:
        """Networks for the objectives, with ``summing`` if those need sums."""
        from jointie.mln.inference.ground import Ground

        def prepare(network: Network) -> list[Ground]:
            engine = self.sharing(len(network.instances))
            if summing:
                network = engine.for_sums(network, summing.method)
            engine, network = engine._with_waivers(network)
            options = engine.sharing(FIRST_SHARE)._options  # a loss asks two questions
            return [Ground(network, self.chosen_solver, options, summing)]

        return self.each(prepare, instances, learning=learning, summing=summing is not None)

    def templated(
        self, cells: Cells, summing: Summing | None, weights: Weights | None = None
    ) -> Iterable[Part]:
        """The instances that templates can answer for. ``weights`` are being trained, and replace
        the program's own."""
        wanted = (
            summing.method in ("auto", "exact") if summing else self.chosen_solver.chooses_methods
        )
        if not (wanted and allows_templates(self.program)):
            return ()
        from jointie.mln.padded.planner import Planner

        options = self.sharing(TRIAL_SHARE * cells.count)._options
        learning = weights is not None
        planner = Planner(
            cells, weights or self.weights, learning, self.cache, self.max_size, options
        )
        return planner.parts(summing is not None)

    def best_of_cells(self, cells: Cells, weights: Weights | None = None) -> BatchReading:
        parts = () if self._thresholds else self.templated(cells, None, weights)
        found = BatchReading(cells, parts, lambda _, padded: padded.answers())
        found.add_facts()
        return found

    def sums_of_cells(
        self, cells: Cells, summing: Summing, weights: Weights | None = None
    ) -> BatchReading:
        parts = self.templated(cells, summing, weights)
        found = BatchReading(cells, parts, lambda _, padded: padded.sums(padded.potentials))
        found.add_facts()
        return found

    def best_of_stack(self, stack: Stack) -> dict[int, Answer]:
        return stack.answers(self.best_of_cells(stack.cells))

    def marginals_of_stack(
        self, stack: Stack, method: Method = "auto", samples: int | None = None
    ) -> dict[int, Marginals]:
        return stack.marginals(self.sums_of_cells(stack.cells, Summing(method)))

    # Questions

    def solve(
        self, network: Network, transform: Transform | None = None
    ) -> tuple[Network, Solution]:
        """The best assignment, and a network with every grounding that it violates.

        ``transform`` changes the problem first. The whole network has the time of one instance.
        """
        solver, clock = self.chosen_solver, Clock(self._seconds(network))
        share = FIRST_SHARE if self.least_violating else 1.0
        network, solution = solve_lazily(
            network, solver, clock.share(self._options, share), transform
        )
        if self.least_violating and solution.status > Status.FEASIBLE:
            return waive_fewest(network, solver, clock.remaining(self._options))
        return network, solution

    def best(
        self, network: Network, marginals: Sequence[Marginals] | None = None, guesses: bool = False
    ) -> list[Answer]:
        """With thresholds it needs the ``marginals``, and works them out unless they are given.

        With ``guesses``, an `unknown` answer lists the atoms at which the search ended.
        """
        if self._thresholds:
            from jointie.mln.inference.thresholds import qualified

            plain, instances, marginals = self._by_marginals(network, marginals)
            answers = plain.each(partial(plain.best, guesses=guesses), instances)
            return list(map(qualified, answers, marginals))
        return self._per_instance(
            network,
            lambda engine, part: answers_of(*engine.solve(part), engine.time_limit, guesses),
            lambda answer: answer.status in ("optimal", "infeasible"),
        )

    def k_best(self, network: Network, k: int) -> list[list[Answer]]:
        from jointie.mln.inference.k_best import k_best

        def ask(engine: Engine, part: Network) -> list[list[Answer]]:
            engine, part = engine._with_waivers(part)
            return k_best(part, k, engine.chosen_solver, engine._options_for(part))

        def settled(answers: list[Answer]) -> bool:
            last = answers[-1].status
            return last == "infeasible" or (last == "optimal" and len(answers) == k)

        if self.thresholds:
            raise InputError("thresholds decide one answer, so they give no ranking")
        return self._per_instance(network, ask, settled)

    def marginals(
        self,
        network: Network,
        method: Method = "auto",
        samples: int | None = None,
        tolerance: float = 0,
    ) -> list[Marginals]:
        """An estimate whose standard errors are within ``tolerance`` may replace a slow sum."""
        from jointie.mln.inference.marginals import marginals

        summed = partial(
            marginals, method=method, samples=samples, seed=self.seed, tolerance=tolerance
        )

        def ask(engine: Engine, part: Network) -> list[Marginals]:
            engine, part = engine._with_waivers(engine.for_sums(part, method))
            return summed(part, seconds=engine._seconds(part))

        def settled(found: Marginals) -> bool:
            return found.method != "sampled" or found.error < tolerance

        return self._per_instance(network, ask, settled)

    def explain(self, network: Network, atom: str | None = None) -> Explanation:
        """For a network of one instance."""
        from jointie.mln.inference.explain import by_marginals, explain
        from jointie.mln.inference.thresholds import qualified

        if self._thresholds:
            plain, instances, [marginals] = self._by_marginals(network)
            found = plain.explain(plain.ground(instances), atom)
            return by_marginals(network, qualified(found.answer, marginals), found.why)
        clock = Clock(self._seconds(network))
        network, best = self.sharing(1 if atom is None else FIRST_SHARE).solve(network)
        return explain(network, best, atom, self.chosen_solver, clock.remaining(self._options))

    def audit(self, instances: Iterable[Instance]) -> Audit:
        from jointie.mln.inference.explain import audit

        def counted(network: Network) -> list[Network]:
            return [self.whole(network) if network.defers_rules else network]

        return audit(self.program, self.each(counted, instances))

    def learn(self, data: Iterable[Instance] | Evidence, **options: Any) -> Learned:
        """The options are those of `learning.learn`. It has each instance's time, added up."""
        from jointie.mln.learning import learn

        data = data if isinstance(data, Evidence) else list(data)
        settings: dict[str, Any] = {
            "solver": self.solver,
            "seed": self.seed,
            "limit": self.max_size,
        }
        if self.time_limit is not None:
            count = 1 if isinstance(data, Evidence) else len(data)
            settings["time_limit"] = self.time_limit * count
        return learn(self.program, data, **settings | options)

    # Settings

    @cached_property
    def chosen_solver(self) -> Solver:
        return solver_of(self.solver)

    @property
    def weights(self) -> Weights:
        return self.cache.remember("weights", lambda: Weights.of(self.program))

    def under(self, weights: Weights | None) -> Engine:
        """The engine of the program with these weights."""
        program = weights.program(self.program) if weights else self.program
        return self if program is self.program else replace(self, program=program, cache=Cache())

    @property
    def _thresholds(self) -> Mapping[str, float]:
        return {**self.program.thresholds, **self.thresholds}

    @property
    def _options(self) -> Options:
        return Options(self.time_limit, self.seed, self.threads)

    def _options_for(self, network: Network) -> Options:
        return Options(self._seconds(network), self.seed, self.threads)

    def _seconds(self, network: Network) -> float | None:
        """What grounding has left of the time limit."""
        limit = self.time_limit
        return limit and max(limit - network.ground_seconds, LEAST_SHARE * limit)

    def sharing(self, share: float) -> Engine:
        """With a share of the time limit, for one of several questions about an instance."""
        if self.time_limit is None or share == 1:
            return self
        return replace(self, solver=self.chosen_solver, time_limit=share * self.time_limit)

    def _by_marginals(
        self, network: Network, marginals: Sequence[Marginals] | None = None
    ) -> tuple[Engine, list[Instance], Sequence[Marginals]]:
        """The problem that the thresholds make, as an engine and instances, and the marginals."""
        from jointie.mln.inference.thresholds import TOLERANCE, thresholded

        clock, first = Clock(self.time_limit), self.sharing(FIRST_SHARE)
        marginals = marginals or first.marginals(network, tolerance=TOLERANCE)
        program, instances = thresholded(network, marginals, self._thresholds)
        program = replace(program, thresholds={})
        plain = replace(self._after(clock), program=program, thresholds={}, cache=Cache())
        return plain, instances, marginals

    def _after(self, clock: Clock) -> Engine:
        """With the time that the first of two steps has left."""
        if not self.time_limit or clock.left is None:
            return self
        return self.sharing(max(clock.left / self.time_limit, LEAST_SHARE))

    def _with_waivers(self, network: Network) -> tuple[Engine, Network]:
        """The network without the hard groundings that must go, and an engine for the time left."""
        if not self.least_violating:
            return self, network
        clock = Clock(self.time_limit)
        network, _ = self.sharing(FIRST_SHARE).solve(network)
        return self._after(clock), network

    def _per_instance(
        self,
        network: Network,
        ask: Callable[[Engine, Network], list[Result]],
        settled: Callable[[Result], bool],
    ) -> list[Result]:
        """A batch is tried together, briefly. Whatever that leaves open gets its own time."""
        if self.time_limit is None or len(network.instances) == 1:
            return ask(self, network)
        together = ask(self.sharing(TRIAL_SHARE), replace(network, ground_seconds=0.0))
        return [
            result if settled(result) else ask(self, self.ground([instance]))[0]
            for instance, result in zip(network.instances, together, strict=True)
        ]


def _raise(error: InputError, instance: Instance | None) -> NoReturn:
    raise error


def _naming(instance: Instance, error: InputError) -> InputError:
    """A rule that is too large names its own place, so the instance must be named too."""
    if isinstance(error, TooLarge) and instance.id != "":
        return TooLarge(f"instance '{instance.id}': {error.message}", error.place)
    return error
