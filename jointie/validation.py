"""Checking tables of settings, with one error that names the key at fault."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError, model_validator

from jointie.mln.errors import InputError, Place, unknown

M = TypeVar("M", bound=BaseModel)
Values = dict[str, JsonValue]


class Strict(BaseModel):
    """A table that converts no value and takes no unknown key."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            check_names("key", given, [it.alias or name for name, it in cls.model_fields.items()])
        return given


def validated(model: type[M], table: Mapping[str, Any], plain: bool = False) -> M:
    """The model, or one error that names the key. A ``plain`` manifest names no experiment."""
    try:
        return model.model_validate(table)
    except ValidationError as errors:
        error = errors.errors()[0]
        keys = error["loc"][2:] if plain and error["loc"][0] == "experiments" else error["loc"]
        message = error["msg"].removeprefix("Value error, ").partition(" or instance of")[0]
        if error["type"] == "missing":
            message = "this key is required"
        elif error["type"] != "value_error":
            message = f"{message[0].lower()}{message[1:]}, found {error['input']!r:.80}"
        raise InputError(f"{'.'.join(map(str, keys))}: {message}" if keys else message) from None


def parse_toml(text: str, file: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (RecursionError, ValueError) as error:
        message = "values nested too deeply" if isinstance(error, RecursionError) else str(error)
        place = Place(file)
        if at := re.search(r" \(at line (\d+), column (\d+)\)$", message):
            line = int(at[1])
            place = Place(file, line, int(at[2]), text.split("\n")[line - 1])
            message = message[: at.start()]
        raise InputError(f"not valid TOML: {message}", place) from None


def check_names(kind: str, names: Any, choices: Any) -> None:
    for name in names:
        if name not in choices:
            raise unknown(kind, name, choices)


@contextmanager
def blaming(where: Path | Place | str) -> Iterator[None]:
    """Name the file, the line or the key in errors that have no place of their own."""
    try:
        yield
    except InputError as error:
        if error.place is not None:
            raise
        if isinstance(where, str):
            raise InputError(f"{where}: {error.message}") from None
        place = where if isinstance(where, Place) else Place(str(where))
        raise InputError(error.message, place) from None
