"""The way in from Python: rules, and everything that can be asked of them."""

from __future__ import annotations

import html
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypedDict, Unpack, overload

from jointie.batches import questions
from jointie.batches.batch import Batch, BatchAnswer, BatchMarginals, untraced
from jointie.batches.packed import Packed
from jointie.keywords import known_keywords, takes
from jointie.mln.engine import Engine
from jointie.mln.errors import InputError
from jointie.mln.files import writing
from jointie.mln.formats.jsonl import raising
from jointie.mln.grounding import MAX_SIZE
from jointie.mln.grounding.network import Network
from jointie.mln.grounding.shared import with_facts
from jointie.mln.instance import Answer, Instance, Kind
from jointie.mln.language.parser import load_program, parse_program
from jointie.mln.language.printer import atom_text, program_text
from jointie.mln.language.syntax import Program
from jointie.mln.language.weights import reweighted
from jointie.mln.notes import Notes
from jointie.scores import many_instances, one_instance, plain
from jointie.solvers.solver import Solver

if TYPE_CHECKING:
    from jointie.evaluation.atoms import UserMetric
    from jointie.mln import learning
    from jointie.mln.inference.explain import Audit, Explanation
    from jointie.mln.inference.marginals import Marginals, Method
    from jointie.tuning import Tuned


@dataclass(frozen=True)
class Grounded:
    """Instances that `Rules.ground` has prepared. Pass it in their place."""

    _networks: Sequence[Network] = field(repr=False)


ByPredicate = Mapping[str, Any]
One = Instance | ByPredicate
"""An instance, its JSON record, or just its scores."""
Many = Iterable[Instance | ByPredicate] | str | Path | Grounded
"""Any number of those, or a JSON Lines file."""


class LearningSettings(TypedDict, total=False):
    kind: Kind | None
    solver: str | Solver
    time_limit: float | None
    max_size: int | None
    seed: int


class Settings(LearningSettings, total=False):
    """What every question takes; see `Rules`. None stands for a setting's default."""

    threads: int
    least_violating: bool


class BestSettings(Settings, total=False):
    thresholds: Mapping[str, float] | None


class SumSettings(Settings, total=False):
    method: Method
    samples: int | None


ENGINE_SETTINGS = BestSettings.__annotations__.keys() - {"kind"}


class Question(NamedTuple):
    """One question, as it is put to each form in which the engine takes instances."""

    of_network: Callable[..., Sequence[Any]]
    of_batch: Callable[..., Any]
    of_stack: Callable[..., Mapping[int, Any]] | None = None
    summing: bool = False


def _explain(engine: Engine, network: Network, atom: str | None) -> list[Explanation]:
    return [engine.explain(network, atom)]


BEST = Question(Engine.best, questions.best, Engine.best_of_stack)
K_BEST = Question(Engine.k_best, questions.k_best)
MARGINALS = Question(Engine.marginals, questions.marginals, Engine.marginals_of_stack, summing=True)
EXPLAIN = Question(_explain, questions.explain)


class Rules:
    """A rule file. Given one instance, a method gives one result; given many, an iterator;
    given a `Batch`, arrays.

    The methods share these settings:

    - ``kind`` says whether scores are "weights", "logits" or "probabilities". Without it they are
      weights, and are refused if they are plainly probabilities.
    - ``solver`` is a name or a `Solver`; it gets the ``seed`` and the number of ``threads``.
    - ``time_limit`` is in seconds for each instance, grounding included.
    - ``max_size`` limits each instance's grounding. By default it is the rules' own.
    - ``least_violating`` waives the fewest ground hard rules where they cannot all hold.
    - ``keep_going`` gives a bad instance's `InputError` in its place, instead of raising it.
    """

    def __init__(self, program: Program, *, max_size: int = MAX_SIZE) -> None:
        if not isinstance(program, Program):
            raise TypeError("use Rules.parse(text) or Rules.load(path)")
        self.training: learning.Learned | Tuned | None = None  # from `learn` or `tune`
        self._defaults, self._notes = Engine(program, max_size=max_size), Notes()

    @property
    def program(self) -> Program:
        """The parsed rule file."""
        return self._defaults.program

    @property
    def max_size(self) -> int:
        """The limit on each instance's grounding, unless a call gives another."""
        return self._defaults.max_size

    @classmethod
    def load(cls, path: str | Path, *, max_size: int = MAX_SIZE) -> Self:
        """The rules in a file."""
        return cls(load_program(path), max_size=max_size)

    @classmethod
    def parse(cls, text: str, *, max_size: int = MAX_SIZE) -> Self:
        """The rules in a string."""
        return cls(parse_program(text), max_size=max_size)

    def save(self, path: str | Path) -> None:
        """Write a rule file that `load` reads back."""
        with writing(path) as file:
            file.write(str(self))

    # fmt: off
    @overload
    def best(
        self, scores: Batch, facts: ByPredicate | None = None, **settings: Unpack[BestSettings]
    ) -> BatchAnswer: ...
    @overload
    def best(
        self, scores: One, facts: ByPredicate | None = None, **settings: Unpack[BestSettings]
    ) -> Answer: ...
    @overload
    def best(
        self, scores: Many, facts: ByPredicate | None = None, **settings: Unpack[BestSettings]
    ) -> Iterator[Answer]: ...
    @overload
    def best(
        self, scores: Many, facts: ByPredicate | None = None, *, keep_going: bool,
        **settings: Unpack[BestSettings],
    ) -> Iterator[Answer | InputError]: ...
    @takes(BestSettings)
    def best(
        self, scores: One | Many | Batch, facts: ByPredicate | None = None, *,
        keep_going: bool = False, **settings: Unpack[BestSettings],
    ) -> Any:
        """The answer with the highest score.

        With ``thresholds`` by predicate, it is instead the answer that keeps the hard rules and
        whose atoms' marginals pass their thresholds by the most.
        """
        return self._ask(BEST, scores, facts, settings, keep_going)

    @overload
    def k_best(
        self, scores: Batch, facts: ByPredicate | None = None, *, k: int,
        **settings: Unpack[Settings],
    ) -> BatchAnswer: ...
    @overload
    def k_best(
        self, scores: One, facts: ByPredicate | None = None, *, k: int, **settings: Unpack[Settings]
    ) -> list[Answer]: ...
    @overload
    def k_best(
        self, scores: Many, facts: ByPredicate | None = None, *, k: int,
        **settings: Unpack[Settings],
    ) -> Iterator[list[Answer]]: ...
    @overload
    def k_best(
        self, scores: Many, facts: ByPredicate | None = None, *, k: int, keep_going: bool,
        **settings: Unpack[Settings],
    ) -> Iterator[list[Answer] | InputError]: ...
    @takes(Settings)
    def k_best(
        self, scores: One | Many | Batch, facts: ByPredicate | None = None, *, k: int,
        keep_going: bool = False, **settings: Unpack[Settings],
    ) -> Any:
        """The ``k`` highest-scoring answers, best first; fewer if there are no more."""
        return self._ask(K_BEST, scores, facts, settings, keep_going, k=k)

    @overload
    def marginals(
        self, scores: Batch, facts: ByPredicate | None = None, **settings: Unpack[SumSettings]
    ) -> BatchMarginals: ...
    @overload
    def marginals(
        self, scores: One, facts: ByPredicate | None = None, **settings: Unpack[SumSettings]
    ) -> Marginals: ...
    @overload
    def marginals(
        self, scores: Many, facts: ByPredicate | None = None, **settings: Unpack[SumSettings]
    ) -> Iterator[Marginals]: ...
    @overload
    def marginals(
        self, scores: Many, facts: ByPredicate | None = None, *, keep_going: bool,
        **settings: Unpack[SumSettings],
    ) -> Iterator[Marginals | InputError]: ...
    @takes(SumSettings)
    def marginals(
        self, scores: One | Many | Batch, facts: ByPredicate | None = None, *,
        keep_going: bool = False, **settings: Unpack[SumSettings],
    ) -> Any:
        """Each candidate's probability: exact where that is possible, else sampled.

        ``method`` may demand "exact" or "sample". Without a number of ``samples``, it samples
        until the errors are small. The solver only decides what ``least_violating`` waives.
        """
        method, samples = settings.get("method") or "auto", settings.get("samples")
        return self._ask(
            MARGINALS, scores, facts, settings, keep_going, method=method, samples=samples
        )

    @overload
    def explain(
        self, scores: Batch, facts: ByPredicate | None = None, *,
        atom: str | tuple[Any, ...] | None = None, **settings: Unpack[Settings],
    ) -> list[Explanation]: ...
    @overload
    def explain(
        self, scores: One, facts: ByPredicate | None = None, *,
        atom: str | tuple[Any, ...] | None = None, **settings: Unpack[Settings],
    ) -> Explanation: ...
    @takes(Settings)
    def explain(
        self, scores: One | Batch, facts: ByPredicate | None = None, *,
        atom: str | tuple[Any, ...] | None = None, **settings: Unpack[Settings],
    ) -> Any:
        """What the rules changed and, for an atom such as ``"Span(a, O)"``, why it is so."""
        if isinstance(atom, tuple):  # as in ``atom in answer``
            atom = atom_text(atom[0], atom[1:])
        if not isinstance(scores, Instance | Mapping | Batch):
            found = type(scores).__name__
            raise InputError(f"explain takes one instance or a Batch, not a {found}")
        return self._ask(EXPLAIN, scores, facts, settings, atom=atom)

    @takes(LearningSettings)
    def learn(
        self, instances: Many, *, method: learning.Method = "likelihood", deviation: float = 2.0,
        towards: learning.Towards = "zero", scales: bool | None = None, iterations: int = 200,
        progress: Callable[[str], None] | None = None, query: Iterable[str] = (),
        **settings: Unpack[LearningSettings],
    ) -> Rules:
        """New rules, with weights and scales fitted to the instances' gold.

        ``method`` is "likelihood" or "margin". A Gaussian prior with this ``deviation`` pulls the
        weights ``towards`` "zero" or their "start". ``scales=False`` leaves the scales alone.
        """
        learned = self._engine(settings).learn(
            self._instances(instances, settings.get("kind")), method=method, deviation=deviation,
            towards=towards, scales=scales, iterations=iterations, progress=progress, query=query,
        )
        self._notes.warn((*learned.warnings, *learned.caveats()))
        rules = Rules(learned.program, max_size=self.max_size)
        rules.training = learned
        return rules

    @takes(LearningSettings)
    def discover(
        self, instances: Many, *, metric: str | UserMetric = "f1", ignore: Collection[str] = (),
        **settings: Unpack[LearningSettings],
    ) -> Rules:
        """New rules, with the further ones that the gold keeps and that do no harm on held-out
        instances. ``metric`` and ``ignore`` are as for `tune`."""
        from jointie.discovery import discover

        labelled = list(self._instances(instances, settings.get("kind")))
        program = discover(self._engine(settings), labelled, metric, ignore)
        return Rules(program, max_size=self.max_size)

    @takes(LearningSettings)
    def tune(
        self, instances: Many, *, metric: str | UserMetric = "f1", ignore: Collection[str] = (),
        **settings: Unpack[LearningSettings],
    ) -> Rules:
        """New rules, with the biases, scales, weights and way of decoding that score best.

        ``metric`` is "f1", "precision", "recall" or "exact"; one predicate's, as in "Link.recall"
        or "Type.macro_f1"; or a function of one instance's gold and its true atoms. Labels in
        ``ignore`` are not counted.
        """
        from jointie.tuning import tune

        labelled = list(self._instances(instances, settings.get("kind")))
        tuned = tune(self._engine(settings), labelled, metric, ignore)
        self._notes.warn(tuned.warnings)
        rules = Rules(tuned.program, max_size=self.max_size)
        rules.training = tuned
        return rules

    @takes(LearningSettings)
    def audit(
        self, instances: Many, *, metric: str | UserMetric = "f1", ignore: Collection[str] = (),
        **settings: Unpack[LearningSettings],
    ) -> Audit:
        """How often the local model's answers and the gold break each rule, and how much of the
        ``metric`` is lost without it. ``metric`` and ``ignore`` are as for `tune`."""
        from jointie.worth import audit

        given = list(self._instances(instances, settings.get("kind")))
        found = audit(self._engine(settings), given, metric, ignore)
        self._notes.warn(found.warnings)
        return found
    # fmt: on

    @known_keywords
    def ground(self, instances: Many, *, kind: Kind | None = None) -> Grounded:
        """The instances, ground once, for these rules and for any `reweighted` from them."""
        return Grounded(list(self._defaults.networks(self._instances(instances, kind))))

    def reweighted(
        self,
        weights: Mapping[Any, float] | None = None,
        scales: Mapping[str, float] | None = None,
    ) -> Rules:
        """New rules, with other weights by rule and other scales by predicate.

        A rule is named by its label or its number from 1, and ``"*"`` names every hard rule. The
        weight ``math.inf`` makes a rule hard.
        """
        return Rules(reweighted(self.program, weights or {}, scales or {}), max_size=self.max_size)

    def with_facts(self, facts: ByPredicate) -> Rules:
        """New rules, in which these facts of closed predicates hold in every instance."""
        rows = plain(self.program, Instance(facts=facts)).facts
        return Rules(with_facts(self.program, rows), max_size=self.max_size)

    def softened(self, weight: float = 2.0) -> Rules:
        """New rules, with this weight on each hard one. Keys stay hard."""
        from jointie.mln.learning import soften

        return Rules(soften(self.program, weight), max_size=self.max_size)

    def __str__(self) -> str:
        return program_text(self.program)

    def __repr__(self) -> str:
        rules, names = self.program.rules, ", ".join(self.program.open_predicates)
        hard = sum(rule.hard for rule in rules)
        return f"<Rules: {hard} hard and {len(rules) - hard} soft, on {names}>"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    def _engine(self, settings: Mapping[str, Any]) -> Engine:
        given = {it: settings[it] for it in ENGINE_SETTINGS if settings.get(it) is not None}
        return replace(self._defaults, **given) if given else self._defaults

    def _ask(
        self, question: Question, given: One | Many | Batch, facts: ByPredicate | None,
        settings: Mapping[str, Any], keep_going: bool = False, **options: Any,
    ) -> Any:  # fmt: skip
        """The one way from any form of input to a question's results."""
        kind = settings.get("kind")
        if isinstance(given, Batch):
            batch = replace(given, facts={**given.facts, **facts}) if facts else given
            return self._warned(_of_batch(question, self._engine(settings), batch, kind, options))

        is_one = isinstance(given, Instance | Mapping)
        engine = (self.with_facts(facts) if facts and not is_one else self)._engine(settings)
        of_network = partial(question.of_network, engine, **options)
        of_stack = question.of_stack and partial(question.of_stack, engine, **options)
        each = partial(engine.each, of_network, of_stack=of_stack, summing=question.summing)
        if is_one:
            [result] = each([one_instance(self.program, given, facts, kind)])
            return self._warned(result)
        refused: Any = (lambda error, _: error) if keep_going else None
        if isinstance(given, Grounded):
            results = engine.again(of_network, given._networks, refused)
        else:
            results = each(many_instances(self.program, given, kind), refused)
        return (self._warned(result) for result in results)

    def _warned(self, result: Any) -> Any:
        if warnings := _warnings_of(result):
            self._notes.warn(warnings)
        return result

    def _instances(self, given: Many, kind: Kind | None) -> Iterator[Instance]:
        """With their scores as rows of weights."""
        if isinstance(given, Grounded):
            return (instance for network in given._networks for instance in network.instances)
        return raising(many_instances(self.program, given, kind))


@untraced
def _of_batch(
    question: Question, engine: Engine, batch: Batch, kind: Kind | None, options: dict[str, Any]
) -> Any:
    return question.of_batch(engine, Packed(engine.program, batch, kind), **options)


def _warnings_of(result: Any) -> Iterable[str]:
    if isinstance(result, Answer):
        return result.warnings
    if isinstance(result, list):  # a ranking, or a batch's explanations
        return chain.from_iterable(map(_warnings_of, result))
    if isinstance(result, BatchAnswer | BatchMarginals):
        return chain.from_iterable(result.warnings)
    return getattr(getattr(result, "answer", result), "warnings", ())  # an error has none
