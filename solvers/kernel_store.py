"""Compiled kernels on disk.

Numba's own cache does not serve: it misses changes to code that a kernel imports, forgets
everything when files are copied, and cannot read from a folder that it may not write to. This one
stands in for it through Numba's private parts, which is why `pyproject.toml` caps Numba's version.
"""

from __future__ import annotations

import hashlib
import logging
import os
import pickle
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


def keep_on_disk(compiled: Any) -> None:
    compiled._cache = KernelStore(compiled.py_func)


def is_stored(compiled: Any) -> bool:
    """Whether some process has compiled the kernel, so that it only needs loading."""
    return compiled._cache.has_any()


class KernelStore(NullCache):
    """One file for each signature of a function, named after all that its code depends on."""

    def __init__(self, function: Any) -> None:
        self._name = function.__name__
        self._home = Path(function.__code__.co_filename).parent / "__pycache__"
        sources = sorted(_sources(function, {}).values())
        self._stem = f"{self._name}-{_digest(sources, numba.__version__, sys.version_info[:2])}"

    @property
    def folders(self) -> list[Path]:
        """Kernels are read from any of them, and written to the first that allows it."""
        if chosen := os.environ.get("NUMBA_CACHE_DIR"):
            return [Path(chosen, "jointie"), self._home]
        return [self._home, platformdirs.user_cache_path("jointie") / "kernels"]

    def has_any(self) -> bool:
        for folder in self.folders:
            with suppress(OSError):
                if any(folder.glob(f"{self._stem}-*")):
                    return True
        return False

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        name = self._file_name(sig, target_context.codegen())
        for folder in self.folders:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                parts = pickle.loads((folder / name).read_bytes())
                return CompileResult._rebuild(target_context, *parts)
        _announce()
        return None

    def save_overload(self, sig: Any, compiled: Any) -> None:
        """Where nothing can be written, each process compiles for itself."""
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process only
            return
        name, content = self._file_name(sig, compiled.codegen), dumps(compiled._reduce())
        for folder in self.folders:
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                scratch = folder / f".partial-{uuid.uuid4().hex}"
                scratch.write_bytes(content)
                scratch.replace(folder / name)
                return

    def _file_name(self, sig: Any, codegen: Any) -> str:
        arguments = tuple(getattr(sig, "args", sig))
        return f"{self._stem}-{_digest(arguments, codegen.magic_tuple())}.kernel"


@cache
def _announce() -> None:
    logging.getLogger("jointie").warning("Compiling jointie's kernels; later runs reuse them.")


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def _digest_of_file(name: str) -> str:
    return hashlib.sha256(Path(name).read_bytes()).hexdigest()


def _sources(function: Any, found: dict[str, str]) -> dict[str, str]:
    """A digest for the function's file, and for those of the compiled functions that it imports.

    Numbers that a file imports are compiled into its kernels, so they count too.
    """
    if (file := function.__code__.co_filename) not in found:
        values = list(function.__globals__.values())
        numbers = [value for value in values if isinstance(value, int | float)]
        found[file] = _digest(_digest_of_file(file), numbers)
        for value in values:
            if original := getattr(value, "py_func", None):
                _sources(original, found)
    return found
