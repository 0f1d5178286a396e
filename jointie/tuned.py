"""A system whose settings are chosen: what a saved model and the runner both decode with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jointie.mln.engine import Engine
from jointie.mln.grounding.network import Network
from jointie.mln.inference.greedy import greedy
from jointie.mln.instance import Atoms, Instance
from jointie.mln.language.syntax import Program
from jointie.mln.language.weights import ALL_HARD, reweighted
from jointie.task import Baseline, Scores, Settings, System, is_joint

RULE_SETTINGS = ("weight.", "scale.")
THRESHOLD = "threshold."


@dataclass(frozen=True)
class TunedSystem:
    """A system with nothing left to choose."""

    system: System | Baseline
    program: Program | None
    settings: Settings

    @property
    def joint(self) -> bool:
        return is_joint(self.system)

    @property
    def thresholds(self) -> dict[str, float]:
        """By predicate. With any, the system decodes by marginals."""
        return _named(THRESHOLD, self.settings)

    def instances(self, scores: Sequence[Scores]) -> list[Instance]:
        assert isinstance(self.system, System)
        settings = of_scores(self.settings)
        return [self.system.instance(each, settings) for each in scores]

    def engine(self, **settings: Any) -> Engine:
        """The engine whose best answer is the system's. The settings are those of `Engine`."""
        assert self.program is not None
        return Engine(self.program, thresholds=self.thresholds, **settings)

    def networks(self, scores: Sequence[Scores], **settings: Any) -> list[Network]:
        return list(self.engine(**settings).networks(self.instances(scores)))

    def decide(self, scores: Sequence[Scores], **settings: Any) -> list[Atoms]:
        """The answers of a system that is not `joint`. The settings are those of `Engine`."""
        if isinstance(self.system, Baseline):
            return self.system.decide_all(scores, self.settings)
        return list(self.engine(**settings).each(self.greedily, self.instances(scores)))

    def greedily(self, network: Network) -> list[Atoms]:
        assert isinstance(self.system, System)
        return greedy(network, cascade=self.system.search == "cascade")


def adjusted(program: Program, settings: Settings) -> Program:
    """The rules under the settings ``weight.LABEL``, ``weight.NUMBER`` and ``scale.Predicate``."""
    # A variant may share its settings with a system that has more rules.
    known: dict[str, str | int] = {str(n): n for n in range(1, len(program.rules) + 1)}
    known |= {name: name for name in (ALL_HARD, *(rule.label for rule in program.rules)) if name}
    weights, scales = (_named(kind, settings) for kind in RULE_SETTINGS)
    return reweighted(
        program,
        {known[name]: weight for name, weight in weights.items() if name in known},
        {name: scale for name, scale in scales.items() if name in program.open_predicates},
    )


def of_scores(settings: Settings) -> dict[str, Any]:
    """The settings that are the system's own."""
    general = (*RULE_SETTINGS, THRESHOLD)
    return {name: value for name, value in settings.items() if not name.startswith(general)}


def _named(kind: str, settings: Settings) -> dict[str, Any]:
    given = (name for name in settings if name.startswith(kind) and settings[name] is not None)
    return {name.removeprefix(kind): settings[name] for name in given}
