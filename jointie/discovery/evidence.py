"""Which claims the gold keeps, and keeps more often than chance would."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from jointie.discovery.claims import (
    AnyOf,
    Bound,
    Claim,
    Conclusion,
    Lacks,
    Outcomes,
    Support,
    labels_in,
)
from jointie.discovery.worlds import Row

TOLERANCE = 0.1  # the share of its cases that may break a soft rule
EFFECT = 4  # chance must break a rule at least this many times as often as the gold does
LARGEST_COUNT = 3  # a higher limit tells more of the sample than of the task
BOUNDS = (Bound(1), *(Bound(0, high) for high in range(LARGEST_COUNT + 1)))

Observed = Mapping[Row, Outcomes]


@dataclass(frozen=True)
class Evidence:
    """What happens in one pattern's cases, in the gold and in worlds drawn by chance.

    ``level`` is the accepted probability of any false claim about the pattern.
    """

    gold: Observed
    by_chance: Callable[[], Observed]  # it takes solving, so it is asked only when it matters
    level: float

    def bounds(self) -> list[Claim]:
        """One claim for all labels if they agree, else a claim for each label that has one."""
        level = self.level / len(BOUNDS) / (1 + len(self.gold))
        if general := self._bound(None, level):
            return [general]
        return [claim for labels in self.gold if labels and (claim := self._bound(labels, level))]

    def implications(self) -> list[Claim]:
        """Each label that the head nearly always has."""
        pairs = [(labels, it) for labels, seen in self.gold.items() for it in labels_in(seen)]
        return list(self._tested([(labels, AnyOf((it,))) for labels, it in pairs]))

    def exclusions(self) -> list[Claim]:
        """Each label that the head nearly never has."""
        by_chance = self.by_chance()
        pairs = [(at, it) for at in self.gold for it in labels_in(by_chance.get(at, Counter()))]
        return list(self._tested([(labels, Lacks(it)) for labels, it in pairs]))

    def choices(self) -> list[Claim]:
        """The labels among which a head with a single label chooses."""
        claims = []
        for labels, outcomes in self.gold.items():
            by_chance = self.by_chance().get(labels, Counter())
            seen, expected = labels_in(outcomes), labels_in(by_chance)
            share = outcomes.total() / max(1, by_chance.total())
            usual = [it for it, count in seen.items() if count > TOLERANCE * share * expected[it]]
            conclusion = AnyOf(tuple(sorted(usual)))
            support = Support.of(conclusion, outcomes)
            # As many new labels are yet to come as were seen once (Good and Turing).
            unseen = sum(seen[it] == 1 for it in usual)
            foreseen = Support(support.broken + unseen, support.cases)
            if self._convinces(foreseen, labels, conclusion, self.level / len(self.gold)):
                claims.append(Claim(labels, conclusion, support))
        return claims

    def _tested(self, hypotheses: list[tuple[Row, Conclusion]]) -> Iterator[Claim]:
        for labels, conclusion in hypotheses:
            support = Support.of(conclusion, self.gold[labels])
            if self._convinces(support, labels, conclusion, self.level / len(hypotheses)):
                yield Claim(labels, conclusion, support)

    def _bound(self, labels: Row | None, level: float) -> Claim | None:
        """The tightest bounds, each of which convinces by itself."""
        parts = _parts(self.gold, labels)

        def passes(bound: Bound) -> bool:
            supports = (Support.of(bound, part) for part in parts)
            agreed = all(it.broken <= 1 or it.within(TOLERANCE) for it in supports)
            return agreed and self._convinces(Support.of(bound, *parts), labels, bound, level)

        if not (passed := list(filter(passes, BOUNDS))):
            return None
        bound = Bound(max(it.low for it in passed), min(it.high for it in passed))
        return Claim(labels, bound, Support.of(bound, *parts))

    def _convinces(
        self, gold: Support, labels: Row | None, conclusion: Conclusion, level: float
    ) -> bool:
        """A one-sided binomial test, against a cautious estimate of how often chance breaks it."""
        from scipy.special import bdtr, betaincinv

        if not gold.cases or not gold.within(TOLERANCE):
            return False
        broken, cases = Support.of(conclusion, *_parts(self.by_chance(), labels))
        if not broken:
            return False
        rate = betaincinv(broken, cases - broken + 1, 0.05)
        return gold.within(rate / EFFECT) and bdtr(gold.broken, gold.cases, rate) <= level


def _parts(observed: Observed, labels: Row | None) -> list[Outcomes]:
    return list(observed.values()) if labels is None else [observed.get(labels, Counter())]
