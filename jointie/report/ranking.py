"""Every system on the primary metric, with what it is and the one that it is tested against."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jointie.report.results import Comparison, Figure, SystemRecord
from jointie.report.table import ABSENT, Table, change, with_interval
from jointie.report.view import ExperimentView

BETTER, WORSE, UNSURE = "▲", "▼", "n.s."
MARKS = (
    f"{BETTER} and {WORSE} mark a significant difference (p<0.05), and {UNSURE} one that is not."
)
NOTE = f"Percentages, with 95% intervals. {MARKS} The tests are corrected by Holm's method."
KINDS = {
    "baseline": "A baseline, without a solver",
    "hard": "Joint inference under hard rules",
    "soft": "Joint inference under soft rules",
    None: "Joint inference with a solver",
}


@dataclass(frozen=True)
class Entry:
    system: SystemRecord
    description: str
    figure: Figure
    chosen: bool  # for a side of a finding
    opponent: str | None
    test: Comparison | None

    @property
    def label(self) -> str:
        return self.system.label

    @property
    def mark(self) -> str:
        return mark(self.test) if self.test else ""


def mark(test: Comparison) -> str:
    if not test.significant:
        return UNSURE
    return BETTER if test.difference > 0 else WORSE


def ranking(view: ExperimentView) -> list[Entry]:
    """The sides of the manifest's headline, then the rest in its order, less the sweeps."""
    entries, headline = [], list(view.headline or ())
    for label in dict.fromkeys([*headline, *view.unswept]):
        if figure := view.find(label, view.primary):
            system = view.systems[label]
            sides = view.sides(system.scorer, system.variant)
            opponent = _opponent(view, system, sides[1] if sides else None)
            if label in headline:
                opponent = headline[1] if label == headline[0] else None
            test = view.test(label, opponent) if opponent else None
            chosen = label in (headline or sides or ())
            entries.append(
                Entry(system, _description(view, system), figure, chosen, opponent, test)
            )
    return entries


def _opponent(view: ExperimentView, system: SystemRecord, baseline: str | None) -> str | None:
    """A variant faces the same system in the main run; all else, the strongest baseline."""
    pairs = view.primary_tests
    tested = [second for first, second in pairs if first == system.label]
    if system.variant:
        main = view.label_of(system.scorer, None, system.system)
        tested += [first for first, second in pairs if second == system.label]
        wanted = [main, system.system, baseline, *tested]
    else:
        wanted = [baseline] if baseline else [*tested]
    return next((other for other in wanted if other and view.test(system.label, other)), None)


def as_table(view: ExperimentView, entries: Sequence[Entry]) -> Table:
    rows = []
    for it in entries:
        figure = with_interval(it.figure.value, it.figure.low, it.figure.high)
        difference = ABSENT
        if it.test:
            difference = f"{change(it.test.difference, it.test.low, it.test.high)} {it.mark}"
        rows.append([it.label, figure, difference, it.opponent or ABSENT, it.description])
    header = ["system", view.primary, "difference", "against", "what it is"]
    chosen = frozenset((row, 1) for row, it in enumerate(entries) if it.chosen)
    note = f"{NOTE} The two sides of a finding are bold." if chosen else NOTE
    return Table("Systems", header, rows, note, bold=chosen)


def _description(view: ExperimentView, system: SystemRecord) -> str:
    """From the task, or from what the manifest changes."""
    name = system.system
    if system.variant:
        sweeps = (it.name for it in view.about.sweeps if system.variant in it.variants)
        variant = view.manifest.get("variants", {}).get(next(sweeps, system.variant), {})
        return _changed(f"As {name}", [*_changes_of_variant(variant)])
    if system.scorer != view.about.scorer:
        return f"As {name}, on the scores of {system.scorer}"
    if definition := view.manifest.get("define", {}).get(name):
        base = definition.get("base", name)
        origin = f"The task's {name}" if base == name else f"As {base}"
        return _changed(origin, [*_changes_of_definition(definition)])
    return system.description or KINDS[system.kind]


def _changed(base: str, changes: Sequence[str]) -> str:
    return f"{base}, with {', '.join(changes)}" if changes else base


def _changes_of_definition(definition: Mapping[str, Any]) -> Iterator[str]:
    if "rules" in definition:
        yield f"the rules of {Path(definition['rules']).name}"
    yield from (f"no rule '{label}'" for label in definition.get("remove", ()))
    yield from (f"'{label}' hard" for label in definition.get("harden", ()))
    yield from (f"'{label}' soft" for label in definition.get("soften", ()))
    yield from _settings(definition.get("settings", {}))
    yield from (f"other values of {name} to try" for name in definition.get("grid", ()))
    if "learn" in definition:
        yield "no learning" if definition["learn"] is False else "learning"
        if isinstance(definition["learn"], dict):
            yield from _settings(definition["learn"])
    if "solver" in definition:
        yield f"the solver {definition['solver']}"


def _changes_of_variant(variant: Mapping[str, Any]) -> Iterator[str]:
    yield from (f"the {key} {variant[key]}" for key in ("scorer", "solver") if key in variant)
    if "rules" in variant:
        yield f"the further rules of {Path(variant['rules']).name}"
    for table in ("settings", "system_settings", "split"):
        yield from _settings(variant.get(table, {}))


def _settings(table: Mapping[str, Any]) -> Iterator[str]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _settings(value)
        else:
            yield f"{name}={json.dumps(value, ensure_ascii=False)}"
