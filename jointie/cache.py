"""Results of slow stages, stored under a hash of everything that they depend on."""

from __future__ import annotations

import hashlib
import json
import os
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from filelock import FileLock
from pydantic import BaseModel

from mln.files import replacing

FORMAT = 1


def folder() -> Path:
    return Path(os.environ.get("JOINTIE_CACHE") or platformdirs.user_cache_path("jointie") / "stages")


def digest(value: Any) -> str:
    """A hash of plain data, dataclasses and settings. A `Path` stands for its contents."""
    text = json.dumps(value, default=_plain, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {part.name: getattr(value, part.name) for part in fields(value) if part.compare}
    if isinstance(value, BaseModel | Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, Path):
        if value.is_dir():
            return {child.name: child for child in value.iterdir()}
        with value.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    raise TypeError(f"cannot hash a {type(value).__name__}")


def cached_arrays(
    stage: str, key: Any, compute: Callable[[], dict[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """What ``compute`` gave before for this key, if the entry is whole; else computed and kept."""
    path = folder() / stage / f"{digest([FORMAT, key])}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):  # a second job waits instead of repeating the work
        try:
            with np.load(path) as stored:
                return dict(stored)
        except (OSError, EOFError, ValueError, zipfile.BadZipFile):
            pass
        arrays = compute()
        with replacing(path) as scratch:
            np.savez(scratch, allow_pickle=False, **arrays)
        return arrays


def cached(stage: str, key: Any, compute: Callable[[], Any]) -> Any:
    """`cached_arrays` for a JSON value."""

    def encoded() -> dict[str, np.ndarray]:
        return {"json": np.frombuffer(json.dumps(compute()).encode(), np.uint8)}

    return json.loads(cached_arrays(stage, key, encoded)["json"].tobytes())
