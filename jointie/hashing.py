"""What identifies data, a folder or a pretrained model, in cache keys and in saved models."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

COMMIT = "commit:"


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
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"cannot hash a {type(value).__name__}")


def folder_fingerprint(folder: Path) -> str:
    """A hash of a model's files. Hidden files and its README are no part of the model."""
    folder = folder.absolute()
    names = (it.relative_to(folder) for it in sorted(folder.rglob("*")) if it.is_file())
    kept = [it for it in names if it.suffix != ".md" and "/." not in f"/{it.as_posix()}"]
    states = [(folder / name).stat() for name in kept]
    return _contents(folder, tuple(kept), tuple((it.st_size, it.st_ctime_ns) for it in states))


@lru_cache(maxsize=32)
def _contents(folder: Path, names: tuple[Path, ...], _states: Any) -> str:
    """Weights take seconds to read, so they are read again only when a file's state changes."""
    return "sha256:" + digest({name.as_posix(): folder / name for name in names})


def encoder_fingerprint(name: str) -> str | None:
    """The contents of a Hugging Face model's folder, or its commit on the hub.

    It is None if there is no such model, which loading it will explain.
    """
    return folder_fingerprint(Path(name)) if Path(name).is_dir() else _commit(name)


@cache
def _commit(name: str) -> str | None:
    try:
        from huggingface_hub import hf_hub_download

        snapshot = Path(hf_hub_download(name, "config.json")).parent
    except Exception:  # a missing package, a bad name, no network: each has its own error
        return None
    return COMMIT + snapshot.name
