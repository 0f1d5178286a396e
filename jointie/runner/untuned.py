"""A system as a job sees it: its rules parsed and edited, and the settings still to be chosen."""

from __future__ import annotations

import inspect
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from jointie.mln.errors import InputError, unknown
from jointie.mln.files import read_text
from jointie.mln.language.parser import load_program, parse_program
from jointie.mln.language.printer import program_text
from jointie.mln.language.syntax import Program
from jointie.mln.language.tokens import quote
from jointie.mln.language.weights import ALL_HARD
from jointie.runner.manifest import SystemEdit
from jointie.task import Baseline, Document, Settings, System, Task, is_joint
from jointie.tuned import RULE_SETTINGS, THRESHOLD, adjusted
from jointie.validation import blaming, check_names


@dataclass(frozen=True, eq=False)
class UntunedSystem:
    base: str  # the task's system that turns scores into instances, or decides
    program: Program | None  # None for a `Baseline`
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    learning: Settings | None = None  # None if nothing is learned
    joint: bool = False
    text: str | None = None  # of the rules, if they were written from the training documents

    @classmethod
    def of(
        cls, task: Task[Any], name: str, train: Sequence[Document] = (), added: Path | None = None
    ) -> UntunedSystem:
        """``added`` is a file of the user's rules, which join the system's own."""
        check_names("system", [name], task.systems)
        system = task.systems[name]
        if isinstance(system, Baseline):
            return cls(name, None, system.grid)
        learning = system.learning if system.learn else None
        if callable(system.rules):
            text: str | None = system.rules(train)
            program = parse_program(str(text), "rules.mln")
        else:
            text, program = None, load_program(system.rules)
        if added is not None:
            text, program = text and f"{text}\n{read_text(added)}", _extended(program, added)
        return cls(name, program, system.grid, learning, is_joint(system), text)

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: values[0] for name, values in self.grid.items()}

    @cached_property
    def key(self) -> list[Any]:
        """What a result depends on. The order of the grid counts, since tuning follows it."""
        rules = self.program and program_text(self.program)
        return [self.base, rules, list(self.grid.items()), self.learning]

    def takes(self, setting: str) -> bool:
        if setting.startswith(THRESHOLD) and not self.joint:
            return False
        return setting in self.grid or (
            self.program is not None and setting in _rule_settings(self.program)
        )

    def fixing(self, settings: Settings) -> UntunedSystem:
        """With these values for those of the settings that it takes."""
        return self.trying({name: [it] for name, it in settings.items() if self.takes(name)})

    def trying(self, grid: Mapping[str, Sequence[Any]]) -> UntunedSystem:
        """With other values for some settings."""
        for name, values in grid.items():
            if not self.takes(name):
                further = _rule_settings(self.program) if self.program else []
                raise unknown("setting", name, filter(self.takes, {*self.grid, *further}))
            numeric = all(map(_is_number, self.grid.get(name, ())))
            if numeric and (wrong := [value for value in values if not _is_number(value)]):
                raise InputError(f"'{name}' takes a finite number, found {wrong[0]!r}")
            if name.startswith(THRESHOLD) and (wrong := [it for it in values if not 0 < it < 1]):
                raise InputError(f"'{name}' takes a number between 0 and 1, found {wrong[0]}")
        return replace(self, grid={**self.grid, **grid})


def _extended(program: Program, added: Path) -> Program:
    """The file is included, so that a mistake in it is reported at its own line."""
    include = f"#include {quote(str(added.absolute()))}"
    return parse_program(f"{program_text(program)}\n{include}", "rules.mln")


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _labels(program: Program) -> list[str]:
    return [rule.label for rule in program.rules if rule.label]


def _rule_settings(program: Program) -> list[str]:
    weights = [f"weight.{label}" for label in (ALL_HARD, *_labels(program))]
    return weights + [
        kind + name for kind in ("scale.", THRESHOLD) for name in program.open_predicates
    ]


def resolve(
    task: Task[Any],
    name: str,
    definitions: Mapping[str, SystemEdit],
    folder: Path,
    train: Sequence[Document] = (),
    added: Path | None = None,
    seen: Collection[str] = (),
) -> UntunedSystem:
    """A built-in system, or one that the manifest in the folder defines."""
    check_names("system", [name], {*task.systems, *definitions})
    if name not in definitions:
        return UntunedSystem.of(task, name, train, added)
    definition = definitions[name]
    with blaming(f"define.{name}"):
        if name in seen:
            raise InputError("the system is its own base")
        if definition.base not in (None, name):
            base = str(definition.base)
            untuned = resolve(task, base, definitions, folder, train, added, {*seen, name})
        elif name in task.systems:
            untuned = UntunedSystem.of(task, name, train, added)
        else:
            raise InputError(f"a new system needs a 'base', one of {', '.join(task.systems)}")
        if {"rules", "remove", "harden", "soften", "learn", "solver"} & definition.model_fields_set:
            system = task.systems[untuned.base]
            if isinstance(system, Baseline):
                raise InputError(f"'{untuned.base}' uses no rules and no solver")
            if definition.solver and not untuned.joint:
                raise InputError(f"'{untuned.base}' uses no solver")
            untuned = _with_learning(
                _edited(untuned, system, definition, folder, added), system, definition
            )
        fixed = {setting: [value] for setting, value in definition.settings.items()}
        return untuned.trying({**definition.grid, **fixed})


def _edited(
    untuned: UntunedSystem, system: System, definition: SystemEdit, folder: Path, added: Path | None
) -> UntunedSystem:
    program = untuned.program
    if definition.rules is not None:
        ours = folder / definition.rules
        theirs = ours if callable(system.rules) else system.rules.parent / definition.rules
        program = load_program(theirs if theirs.is_file() and not ours.is_file() else ours)
        program = _extended(program, added) if added else program
    assert program is not None
    weights = {**dict.fromkeys(definition.harden, math.inf), **definition.soften}
    check_names("rule label", [*definition.remove, *weights], _labels(program))
    for rule in program.rules:
        if rule.label in definition.harden and isinstance(rule.weight, float) and rule.weight < 0:
            raise InputError(f"'{rule.label}' has a negative weight: negate it to make it hard")
    settings = {f"weight.{label}": weight for label, weight in weights.items()}
    kept = tuple(rule for rule in program.rules if rule.label not in definition.remove)
    program = adjusted(replace(program, rules=kept), settings)
    # Tuning must not undo an edit, nor spend trials on a rule that is gone.
    live = set(_rule_settings(program)) - set(settings)
    grid = {
        name: values
        for name, values in untuned.grid.items()
        if name in live or not name.startswith(RULE_SETTINGS)
    }
    return replace(untuned, program=program, grid=grid)


def _with_learning(untuned: UntunedSystem, system: System, definition: SystemEdit) -> UntunedSystem:
    if definition.learn is None:
        return untuned
    if definition.learn is False:
        return replace(untuned, learning=None)
    from jointie.mln.learning import learn

    options = {} if definition.learn is True else definition.learn
    allowed = set(inspect.signature(learn).parameters) - {"program", "data", "seed", "progress"}
    check_names("learning option", options, {*allowed, "settings", "priors"})
    return replace(untuned, learning={**system.learning, **(untuned.learning or {}), **options})
