"""Results of slow stages, stored under a hash of everything that they depend on."""

from __future__ import annotations

import json
import os
import re
import shutil
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import platformdirs
from filelock import FileLock, Timeout

from jointie.hashing import digest
from jointie.mln.errors import InputError
from jointie.mln.files import replacing

FORMAT = 1
ENTRY = re.compile(r"(?:\.partial-\w+-)?([0-9a-f]{64})(?:\.npz)?")

Arrays = dict[str, np.ndarray]


def folder() -> Path:
    return Path(
        os.environ.get("JOINTIE_CACHE") or platformdirs.user_cache_path("jointie") / "stages"
    )


def encode(value: Any) -> np.ndarray:
    """A JSON value as an array of bytes."""
    return np.frombuffer(zlib.compress(json.dumps(value).encode(), 1), np.uint8)


def decode(array: np.ndarray) -> Any:
    return json.loads(zlib.decompress(array.tobytes()))


def pack(path: Path) -> Arrays:
    """A file, or a folder's files, by their paths from the parent folder."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return {
        f"./{file.relative_to(path.parent).as_posix()}": np.fromfile(file, np.uint8)
        for file in files
        if file.is_file()
    }


def unpack(files: Arrays, parent: Path) -> None:
    for name, content in files.items():
        if not (parent / name).resolve().is_relative_to(parent.resolve()):
            raise InputError(f"a cache entry names a file outside its folder: {name}")
        with replacing(parent / name) as scratch:
            scratch.write_bytes(content.data)


def _path(stage: str, key: Any) -> Path:
    return folder() / stage / f"{digest([FORMAT, key])}.npz"


def lookup(stage: str, key: Any) -> Arrays | None:
    """The entry for this key, if there is one and it is whole."""
    path = _path(stage, key)
    try:
        with path.open("rb") as file, np.load(file) as stored:
            arrays = dict(stored)
    except Exception:  # damage shows as any of a dozen errors, and all have the same cure
        return None
    with suppress(OSError):
        os.utime(path)  # pruning goes by last use
    return arrays


def cached_arrays(
    stage: str, key: Any, compute: Callable[[], Arrays], fresh: bool = False
) -> Arrays:
    """What ``compute`` gave before for this key; else, or if ``fresh``, computed and kept."""
    path = _path(stage, key)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):  # a second job waits instead of repeating the work
        if fresh or (arrays := lookup(stage, key)) is None:
            arrays = compute()
            with replacing(path) as scratch:
                np.savez(scratch, allow_pickle=False, **arrays)
        return arrays


def cached(stage: str, key: Any, compute: Callable[[], Any]) -> Any:
    """`cached_arrays` for a JSON value."""

    def encoded() -> Arrays:
        return {"json": np.frombuffer(json.dumps(compute()).encode(), np.uint8)}

    return json.loads(cached_arrays(stage, key, encoded)["json"].tobytes())


def cached_by_group(
    stage: str,
    key: Any,
    groups: Sequence[Sequence[Any]],
    compute: Callable[[list[Any]], list[np.ndarray]],
    ahead: int = 512,
) -> list[list[np.ndarray]]:
    """An array for each item. Each group, such as an article's sentences, is an entry, so that
    folds share it. A miss computes up to ``ahead`` items, since models want large batches."""
    items = [item for group in groups for item in group]
    ready: dict[int, np.ndarray] = {}

    def entry(first: int, last: int) -> Arrays:
        if missing := [number for number in range(first, last) if number not in ready]:
            stop = max(last, missing[0] + ahead)
            ready.update(enumerate(compute(items[missing[0] : stop]), missing[0]))
        arrays = [ready.pop(number) for number in range(first, last)]
        return {"rows": np.concatenate(arrays), "ends": np.cumsum([len(a) for a in arrays])}

    results, last = [], 0
    for group in groups:
        first, last = last, last + len(group)
        stored = cached_arrays(stage, [key, group], partial(entry, first, last))
        results.append(np.split(stored["rows"], stored["ends"][:-1]))
    return results


class Entry(NamedTuple):
    stage: str
    path: Path
    size: int
    used: float  # seconds since the epoch


def entries() -> list[Entry]:
    """What the cache holds, with what killed runs left half written. Other files are not ours."""
    found = []
    for path in sorted(folder().glob("*/*")):
        if ENTRY.fullmatch(path.name):
            with suppress(FileNotFoundError):  # another run has just finished writing it
                size = sum(file.stat().st_size for file in (path, *path.rglob("*")))
                found.append(Entry(path.parent.name, path, size, path.stat().st_mtime))
    return found


def remove(entry: Entry) -> bool:
    """Delete an entry, unless a run is writing it."""
    lock = entry.path.with_name(ENTRY.sub(r"\1.lock", entry.path.name))
    try:
        with FileLock(lock, timeout=0):
            if entry.path.is_dir():
                shutil.rmtree(entry.path)
            entry.path.unlink(missing_ok=True)
    except Timeout:
        return False
    return True
