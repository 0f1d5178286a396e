"""What an experiment found. A finding is one sentence about one comparison.

Test scores never choose the comparison: development data does, or the manifest.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from jointie.report.ranking import BETTER, WORSE, ranking
from jointie.report.results import Comparison, SolverRun
from jointie.report.table import chance, percent, seconds, signed, with_interval
from jointie.report.view import ExperimentView

FEW_GROUPS = 30  # a bootstrap over fewer gives intervals that are too narrow

Verdict = Literal["win", "loss", "tie", "unclear"]


@dataclass(frozen=True)
class Finding:
    headline: str
    details: Sequence[str] = ()
    sides: tuple[str, str] | None = None  # the labels of the two systems
    test: Comparison | None = None  # of the first against the second

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.test) if self.test else "unclear"


def verdict_of(test: Comparison) -> Verdict:
    """It is unclear where the interval leaves out zero, but the corrected p is too high."""
    if test.significant:
        return "win" if test.difference > 0 else "loss"
    return "tie" if test.low <= 0 <= test.high else "unclear"


def findings(view: ExperimentView) -> list[Finding]:
    """The manifest's own headline, if it has one. Otherwise one for each scorer, since only systems
    that decode the same scores are rivals, and one for the variants."""
    return _asked(view, [view.headline]) if view.headline else _usual_findings(view)


def _usual_findings(view: ExperimentView) -> list[Finding]:
    scorers = [scorer for scorer, variant in view.groups if variant is None]
    if not scorers:
        return [Finding(f"No system has a figure for {view.primary}.")]
    found = []
    for scorer in scorers:
        scope = f"With the scorer {scorer}, " if len(scorers) > 1 else ""
        if sides := view.sides(scorer, None):
            finding = _joint_against_baseline(view, *sides, scope)
            found.append(replace(finding, details=list(_details(view, *sides))))
        else:
            found.append(_among_peers(view, view.groups[scorer, None], scope))
    return [*found, *_of_best_variant(view)]


def further_findings(view: ExperimentView) -> list[Finding]:
    """The comparisons that the manifest asks for, and joint inference in each variant."""
    found = [*_asked(view, view.manifest.get("compare", ())), *_usual_findings(view)]
    for scorer, variant in view.groups:
        if variant is not None and (sides := view.sides(scorer, variant)):
            found.append(_joint_against_baseline(view, *sides, f"With {variant}, "))
    main = [finding.sides for finding in findings(view)]
    return [finding for finding in found if finding.sides not in main]


def _asked(view: ExperimentView, pairs: Iterable[Sequence[str]]) -> list[Finding]:
    tested = ((first, second) for first, second in pairs if view.test(first, second))
    return [_comparison(view, first, second, first, second) for first, second in tested]


def _comparison(view: ExperimentView, first: str, second: str, subject: str, rival: str) -> Finding:
    """``subject`` and ``rival`` are what the sentence calls the two systems."""
    test = view.test(first, second)
    scores = f"{percent(view.score(first))} against {percent(view.score(second))}"
    if test is None:
        headline = f"{subject} was not tested against {rival}; on {view.primary} it has {scores}."
        return Finding(headline, sides=(first, second))
    direction = "above" if test.difference > 0 else "below"
    verb = {
        "win": "beats",
        "loss": "loses to",
        "tie": "ties with",
        "unclear": f"is not significantly {direction}",
    }[verdict_of(test)]
    p = test.p if test.p_holm is None else test.p_holm
    headline = (
        f"{subject} {verb} {rival} on {view.primary}: {scores}, a difference of"
        f" {signed(test.difference)} (95% interval {signed(test.low)} to {signed(test.high)},"
        f" {chance(p)})."
    )
    return Finding(headline, sides=(first, second), test=test)


def _joint_against_baseline(view: ExperimentView, joint: str, baseline: str, scope: str) -> Finding:
    ours, theirs = view.systems[joint], view.systems[baseline]
    opening = f"{scope}joint inference" if scope else "Joint inference"
    chosen = theirs.strongest and len(_baselines_beside(view, baseline)) > 1
    role = "the strongest baseline" if chosen else "the baseline"
    subject, rival = f"{opening} ({ours.system})", f"{role} ({theirs.system})"
    return _comparison(view, joint, baseline, subject, rival)


def _rivals_of(view: ExperimentView, label: str) -> list[str]:
    system = view.systems[label]
    return view.groups[system.scorer, system.variant]


def _baselines_beside(view: ExperimentView, label: str) -> list[str]:
    return [other for other in _rivals_of(view, label) if not view.systems[other].solver]


def _details(view: ExperimentView, joint: str, baseline: str) -> Iterator[str]:
    """What a reader should know beside the headline."""
    rivals = _rivals_of(view, joint)
    if len(rivals) > 2 and view.systems[joint].dev is None:
        yield "There is no development data, so the manifest's order chose both systems."
    elif len(rivals) > 2:
        yield "Development data chose both systems."
    test = view.test(joint, baseline)
    if test and test.p_holm is not None and chance(test.p) != chance(test.p_holm):
        count = len(view.primary_tests)
        yield f"The p is corrected for {count} tests; alone, {chance(test.p)}."
    highest = max(_baselines_beside(view, baseline), key=view.score)
    if view.score(highest) > view.score(baseline):
        yield f"On the test documents the baseline {highest} has {percent(view.score(highest))}."
    steps = [row for row in view.steps if view.label(row) in rivals]
    if len(steps) > 1:
        parts = listed([f"{signed(row.difference)} from {row.step}" for row in steps])
        yield f"From {view.other_label(steps[0])} to {view.label(steps[-1])}: {parts}."


def _among_peers(view: ExperimentView, labels: Sequence[str], scope: str) -> Finding:
    """Where all the systems are baselines, or none is."""
    best = view.best_on_dev(labels) or labels[0]
    tested = [label for label in labels if view.test(best, label)]
    details = []
    if len(labels) > 1 and view.systems[best].dev is not None:
        details.append(f"Development data chose {best}.")
    if tested:
        rival = view.best_on_dev(tested) or tested[0]
        return replace(_comparison(view, best, rival, f"{scope}{best}", rival), details=details)
    figure = view.find(best, view.primary)
    assert figure is not None
    score = with_interval(figure.value, figure.low, figure.high)
    return Finding(f"{scope}{best} scores {score} on {view.primary}.", details)


def _of_best_variant(view: ExperimentView) -> Iterator[Finding]:
    entries = {it.label: it for it in ranking(view) if it.system.variant and it.test}
    best = view.best_on_dev(list(entries))
    if best is None:
        return
    details = []
    for mark, word in ((BETTER, "higher"), (WORSE, "lower")):
        marked = [it for it in entries.values() if it.mark == mark]
        if named := [f"{it.label} ({signed(it.test.difference)})" for it in marked if it.test]:
            details.append(f"Significantly {word}: {listed(named)}.")
    rival, subject = str(entries[best].opponent), f"The best variant on development data ({best})"
    yield replace(_comparison(view, best, rival, subject, rival), details=details)


def caveats(view: ExperimentView) -> Iterator[str]:
    """What limits all of an experiment's findings."""
    if absent := [label for label in view.systems if not view.find(label, "violations")]:
        yield f"Left out, because a job failed: {listed(absent)}."
    if view.about.groups < FEW_GROUPS:
        yield f"With only {view.about.groups} groups of documents, the intervals are too narrow."


def sweeps(view: ExperimentView) -> Iterator[str]:
    """Each system's primary metric along each sweep."""
    for sweep in view.about.sweeps:
        points = defaultdict(list)
        for label, it in view.systems.items():
            if it.variant in sweep.variants and view.find(label, view.primary):
                value = sweep.variants[it.variant]
                points[it.system].append(f"{percent(view.score(label))} at {value}")
        for system, scores in points.items():
            yield f"Sweep {sweep.name}, {system}: {', '.join(scores)}."


def solvers(view: ExperimentView) -> str:
    """Whether the choice of solver mattered. It is empty if there was none."""
    runs: dict[str, list[SolverRun]] = defaultdict(list)
    for row in view.solver_runs:
        runs[str(row.solver)].append(row)
    exact, others = {}, []
    for solver, own in runs.items():
        total, solved = sum(it.documents for it in own), sum(it.solved for it in own)
        proven, shortfall = sum(it.optimal for it in own), sum(it.shortfall for it in own)
        if proven == total:
            exact[solver] = own
        elif solved < total:
            others.append(f"{solver} solves {solved:,} of {total:,} problems.")
        elif shortfall >= 0.001:
            others.append(f"{solver} falls {shortfall:,.3f} short of the best total objective.")
        else:
            others.append(f"{solver} proves {proven:,} of its {total:,} answers optimal.")
    missing = {it.solver: it.unavailable.rstrip(".") for it in view.missing_solvers}
    others += [f"{solver} is not available: {reason}." for solver, reason in missing.items()]
    if not others and len(exact) < 2:
        return ""
    proofs = [f"Every answer is proven optimal by {listed(list(exact))}."] if exact else []
    return " ".join([*_fastest(view, exact), *proofs, *others])


def _fastest(view: ExperimentView, exact: dict[str, list[SolverRun]]) -> Iterator[str]:
    """Over the systems that all of these solvers ran."""
    times = {
        solver: {view.label(it): it.seconds for it in runs if it.seconds is not None}
        for solver, runs in exact.items()
    }
    timed = {solver: own for solver, own in times.items() if own}
    shared = set(view.systems).intersection(*timed.values())
    if len(timed) < 2 or not shared:
        return
    totals = {solver: sum(own[label] for label in shared) for solver, own in timed.items()}
    first, second, *_ = sorted(totals, key=totals.__getitem__)
    among = "" if len(timed) == len(exact) else " whose time may be published"
    yield (
        f"The fastest exact solver{among} is {first}, with {seconds(totals[first])} seconds in all"
        f" against {seconds(totals[second])} for {second}."
    )


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
