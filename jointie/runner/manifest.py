"""The TOML file that describes experiments: finding it, overriding it and checking its shape."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    model_validator,
)

from jointie.mln.errors import InputError, Place, unknown
from jointie.mln.files import read_text
from jointie.mln.instance import Kind
from jointie.validation import Strict, Values, blaming, check_names, parse_toml, validated

FORMAT = 1
PACKAGE = Path(__file__).resolve().parents[1]

T = TypeVar("T")


def _distinct(items: list[T]) -> list[T]:
    if repeated := [item for index, item in enumerate(items) if item in items[:index]]:
        raise ValueError(f"{repeated[0]!r} is listed twice")
    return items


Several = Annotated[list[T], Field(min_length=1, max_length=1000), AfterValidator(_distinct)]
Pair = Annotated[list[str], Field(min_length=2, max_length=2)]
Notes = Annotated[list[str], BeforeValidator(lambda it: [it] if isinstance(it, str) else it)]


class SystemEdit(Strict):
    """A system made from another, or changes to the built-in system of the same name."""

    base: str | None = None
    rules: str | None = None
    remove: list[str] = []
    harden: list[str] = []
    soften: dict[str, float] = {}
    settings: Values = {}
    grid: dict[str, Several[JsonValue]] = {}
    learn: bool | Values | None = None
    solver: str | None = None


class Variant(Strict):
    """The experiment with something changed; with ``over`` and ``values``, a sweep of variants."""

    scorer: str | None = None
    rules: str | None = None
    settings: Values = {}
    system_settings: Values = {}
    split: Values = {}
    systems: Several[str] | None = None
    solver: str | None = None
    over: str | None = None
    values: Several[JsonValue] | None = None

    @model_validator(mode="after")
    def _whole_sweep(self) -> Variant:
        if (self.over is None) != (self.values is None):
            raise ValueError("a sweep needs both 'over' and 'values'")
        if self.over is not None and not re.match(
            r"(settings|system_settings|split)\..", self.over
        ):
            raise ValueError("'over' is settings.NAME, system_settings.NAME or split.NAME")
        return self


class Quoted(Strict):
    name: str
    source: str
    figures: dict[str, float]
    subset: str | None = None
    table: str | None = None


class FurtherTable(Strict):
    """A plain list stands for its metrics."""

    metrics: Several[str]
    rows: Several[str] | None = None
    subset: str | None = None
    plot: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        return {"metrics": given} if isinstance(given, list) else given


class Experiment(Strict):
    title: str | None = None
    notes: Notes = []
    task: str = "instances"
    rules: str | None = None
    kind: Kind | None = None
    ignore: list[str] = []
    corpus: str
    split: Values = {}
    folds: Several[int] | None = None
    seeds: Several[Annotated[int, Field(ge=0, lt=2**31)]] = [0]
    scorers: dict[str, Values] = {}
    systems: Several[str] | None = None
    define: dict[str, SystemEdit] = {}
    variants: dict[str, Variant] = {}
    solvers: Several[str] = ["auto"]
    time_limit: Annotated[float, Field(gt=0)] | None = None
    max_size: Annotated[int, Field(gt=0)] | None = None
    least_violating: bool = False
    metrics: Several[str] | None = None
    objective: Several[str] | None = None
    primary: str | None = None
    baselines: list[str] | None = None
    headline: Pair | None = None
    compare: list[Pair] = []
    tables: dict[str, FurtherTable] = {}
    quoted: list[Quoted] = []

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The comparisons that it asks for."""
        return [(first, second) for first, second in filter(None, [self.headline, *self.compare])]

    def points(self, name: str) -> dict[str, Variant]:
        """The plain variants that a variant stands for, by the names that tables give them."""
        variant = self.variants[name]
        if variant.over is None or variant.values is None:
            return {name: variant}
        table, setting = variant.over.split(".", 1)
        shared = [it.over for it in self.variants.values()].count(variant.over) > 1
        prefix = f"{name}, " if shared else ""
        return {
            f"{prefix}{setting}={value}": variant.model_copy(
                update={table: {**getattr(variant, table), setting: value}}
            )
            for value in variant.values
        }


class Manifest(Strict):
    format: int = FORMAT
    title: str | None = None
    notes: Notes = []
    not_run: str | None = None
    sample: str | None = None
    experiments: Annotated[dict[str, Experiment], Field(min_length=1)]


def as_key(setting: str) -> str:
    """How an error names a setting to someone who runs a manifest."""
    return f"'{setting}' in the manifest"


def shipped() -> dict[str, Path]:
    """The manifests that come with the package, or lie beside it in a checkout."""
    inside = PACKAGE / "experiments"
    folder = inside if inside.is_dir() else PACKAGE.parent / "experiments"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find(name: str, folder: Path = Path()) -> Path:
    """A manifest by its path from the folder, or by its shipped name."""
    if (folder / name).is_file() or name.endswith(".toml") or os.sep in name:
        return folder / name
    if name not in shipped():
        raise unknown("manifest", name, shipped())
    return shipped()[name]


def load(path: Path, overrides: Sequence[str] = (), only: Sequence[str] = ()) -> Manifest:
    """The manifest with its defaults spread over its experiments, and ``KEY=VALUE`` overrides."""
    table = parse_toml(read_text(path), str(path))
    with blaming(path):
        if isinstance(table.get("format"), int) and table["format"] > FORMAT:
            message = f"the manifest has format {table['format']}, and this jointie reads {FORMAT}"
            raise InputError(f"{message}; upgrade jointie")
        own, defaults = _divide(table)
        listed = own.get("experiments", {path.stem: {}})
        if not isinstance(listed, dict) or not all(isinstance(it, dict) for it in listed.values()):
            raise InputError("expected tables such as [experiments.NAME]")
        own["experiments"] = {name: merged(defaults, it) for name, it in listed.items()}
        for text in overrides:
            changed, everywhere = _divide(assignment(text))
            if isinstance(changed.get("experiments"), dict):
                check_names("experiment", changed["experiments"], listed)
            own = merged(own, {"experiments": dict.fromkeys(listed, everywhere)})
            own = merged(own, changed)
        manifest = validated(Manifest, own, plain="experiments" not in table)
        check_names("experiment", only, listed)
    kept = {name: it for name, it in manifest.experiments.items() if not only or name in only}
    return manifest.model_copy(update={"experiments": kept})


def _divide(table: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The manifest's own keys, and those that it passes to every experiment."""
    check_names("key", table, {*Manifest.model_fields, *Experiment.model_fields})
    own = {key: value for key, value in table.items() if key in Manifest.model_fields}
    return own, {key: value for key, value in table.items() if key not in own}


def assignment(text: str) -> dict[str, Any]:
    """``KEY=VALUE`` as a table. Both sides are TOML, but a string needs no quotes."""
    key, equals, value = text.partition("=")
    literal = "".join(f"\\U{ord(character):08x}" for character in value.strip())
    for spelling in (value, f'"{literal}"') if equals else ():
        try:
            return tomllib.loads(f"{key} = {spelling}")
        except (RecursionError, ValueError):
            continue
    raise InputError(f"expected KEY=VALUE, such as seeds=[0,1], found '{text}'", Place("--set"))


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if tables else value
    return result
