"""Rules with their settings: the one object that every caller puts its questions to."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from jointie.mln.errors import InputError, setting, unknown
from jointie.mln.grounding import MAX_SIZE, TooLarge, batched, ground, ground_evidence
from jointie.mln.grounding.network import Network
from jointie.mln.inference.best import answers_of, waive_fewest
from jointie.mln.inference.choice import solver_of
from jointie.mln.inference.lazy import solve_lazily
from jointie.mln.inference.rounds import Pose
from jointie.mln.instance import Answer, Evidence, Instance
from jointie.mln.language.syntax import Program
from jointie.solvers.problem import Options, Solution, Status
from jointie.solvers.solver import Clock, Solver

if TYPE_CHECKING:  # the other questions load when they are asked, which keeps `best` quick to start
    from jointie.mln.inference.explain import Audit, Explanation
    from jointie.mln.inference.marginals import Marginals, Method
    from jointie.mln.learning import Learned

Result = TypeVar("Result")
Question = Callable[[Network], Sequence[Result]]
"""Gives one result for each instance of the network."""

BATCH_SHARE = 0.25  # of one instance's time limit, for a first try at its whole batch
LEAST_SHARE = 0.25  # of the time limit, left for the question however long grounding took


@dataclass(frozen=True)
class Engine:
    """Grounds instances into networks, and answers questions about each instance of a network.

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

        A grounding in which nothing can wait is refused after ``seconds``.
        """
        lazy = not (whole or learning or hasattr(self.chosen_solver, "solve_network"))
        make: Callable[..., Network] = ground_evidence if isinstance(data, Evidence) else ground
        seconds = self.time_limit if lazy else seconds
        return make(
            self.program, data, limit=self.max_size, learning=learning, lazy=lazy, seconds=seconds
        )

    def whole(self, network: Network, seconds: float | None = None) -> Network:
        """With every grounding of every rule, as sums and exports need."""
        if not network.deferred:
            return network
        whole = self.ground(network.evidence or network.instances, whole=True, seconds=seconds)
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
        refused: Callable[[InputError, Instance | None], Result] | None = None,
        learning: bool = False,
    ) -> Iterator[Result]:
        """The results for a stream, in order and in bounded memory.

        A bad instance, or an error that the reader put in its place, is raised after the results
        before it. If ``refused`` is given, it makes a result of the error instead.
        """

        def failed(error: InputError, instance: Instance | None) -> Result:
            if refused is None:
                raise error
            return refused(error, instance)

        def results(batch: list[Instance]) -> Iterator[Result]:
            found = None
            if len(batch) > 1 and self.program.structures and not learning:  # as below, but sooner
                yield from (result for instance in batch for result in results([instance]))
                return
            try:
                network = self.ground(batch, learning=learning)
                if len(batch) == 1 or not network.deferred:  # cutting planes go one by one
                    found = question(network)
            except InputError as error:
                if len(batch) == 1:
                    found = [failed(_naming(batch[0], error), batch[0])]
            if found is None:
                yield from results(batch[: len(batch) // 2])
                yield from results(batch[len(batch) // 2 :])
            else:
                yield from found

        self.chosen_solver  # noqa: B018  an unknown name is no instance's fault, and is raised now
        return (
            result
            for batch in batched(instances)
            for result in (results(batch) if isinstance(batch, list) else [failed(batch, None)])
        )

    def again(
        self,
        question: Question[Result],
        networks: Iterable[Network],
        refused: Callable[[InputError, Instance | None], Result] | None = None,
    ) -> Iterator[Result]:
        """`each`, for instances that were ground before, perhaps under other weights."""
        for network in networks:
            found: Iterable[Result] | None = None
            if network.limit == self.max_size and network.takes_weights_of(self.program):
                with suppress(InputError):  # `each` finds the instance at fault
                    found = question(replace(network.reweighted(self.program), ground_seconds=0.0))
            yield from self.each(question, network.instances, refused) if found is None else found

    # Questions

    def solve(self, network: Network, pose: Pose | None = None) -> tuple[Network, Solution]:
        """The best assignment, and a network with every grounding that it violates.

        ``pose`` changes the problem first. The network as a whole has the time of one instance.
        """
        solver, clock = self.chosen_solver, Clock(self._seconds(network))
        share = 0.5 if self.least_violating else 1.0
        network, solution = solve_lazily(network, solver, clock.share(self._options, share), pose)
        if self.least_violating and solution.status > Status.FEASIBLE:
            return waive_fewest(network, solver, clock.share(self._options))
        return network, solution

    def best(
        self, network: Network, marginals: Sequence[Marginals] | None = None, guesses: bool = False
    ) -> list[Answer]:
        """With thresholds it needs the ``marginals``, and works them out unless they are given.

        With ``guesses``, an `unknown` answer lists the atoms at which the search ended.
        """
        if self._thresholds:
            from jointie.mln.inference.thresholds import TOLERANCE, qualified, thresholded

            marginals = marginals or self.sharing(0.75).marginals(network, tolerance=TOLERANCE)
            program, instances = thresholded(network, marginals, self._thresholds)
            program = replace(program, thresholds={})
            plain = replace(self.sharing(0.5), program=program, thresholds={})
            answers = plain.each(partial(plain.best, guesses=guesses), instances)
            return list(map(qualified, answers, marginals))
        return self._per_instance(
            network,
            lambda engine, part: answers_of(*engine.solve(part), guesses),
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
        from jointie.mln.inference.explain import explain

        clock = Clock(self._seconds(network))
        network, best = self.sharing(1 if atom is None else 0.5).solve(network)
        return explain(network, best, atom, self.chosen_solver, clock.share(self._options))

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

    def _with_waivers(self, network: Network) -> tuple[Engine, Network]:
        """The network without the hard groundings that must go, and an engine for the time left."""
        if not self.least_violating:
            return self, network
        half = self.sharing(0.5)
        return half, half.solve(network)[0]

    def _per_instance(
        self,
        network: Network,
        ask: Callable[[Engine, Network], list[Result]],
        settled: Callable[[Result], bool],
    ) -> list[Result]:
        """A batch is tried together, briefly. Whatever that leaves open gets its own time."""
        if self.time_limit is None or len(network.instances) == 1:
            return ask(self, network)
        together = ask(self.sharing(BATCH_SHARE), replace(network, ground_seconds=0.0))
        return [
            result if settled(result) else ask(self, self.ground([instance]))[0]
            for instance, result in zip(network.instances, together, strict=True)
        ]


def _naming(instance: Instance, error: InputError) -> InputError:
    """A rule that is too large names its own place, so the instance must be named too."""
    if isinstance(error, TooLarge) and instance.id != "":
        return TooLarge(f"instance '{instance.id}': {error.message}", error.place)
    return error
