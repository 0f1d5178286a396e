"""The decorators for compiled functions, and a clock that does not count compiling."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from functools import cache
from threading import Lock
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic, is_jitted, typeof_impl
from numpy.typing import NDArray

from jointie.solvers.kernel_store import is_stored, keep_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for kernels. An unsigned index spares each look-up the test for being negative.
Indices = NDArray[np.uint32]
signed, unsigned = cast(tuple[Callable[[Any], int], ...], (np.int64, np.uint32))

_KERNEL = {"error_model": "numpy", "no_cfunc_wrapper": True}
_STEP = _KERNEL | {"no_cpython_wrapper": True, "_nrt": False}

SMALL = 600  # numbers in the arguments of a call that is interpreted
PATIENCE = 1.0  # seconds of interpreting; a process that needs more is better off for compiling

_seconds_interpreted = 0.0


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the interpreter lock."""
    compiled = numba.njit(nogil=True, _nrt=True, forceinline=False, **_KERNEL)(function)
    if is_jitted(compiled):  # it is not under NUMBA_DISABLE_JIT
        keep_on_disk(compiled)
    return compiled


def step(function: Function) -> Function:
    """A part of a kernel that only kernels call and that makes no array.

    It counts no references, which would otherwise cost more than a small function's work.
    """
    return numba.njit(forceinline=False, **_STEP)(function)


def inlined(function: Function) -> Function:
    """A `step` in a hot loop, where even passing its arrays would cost too much."""
    return numba.njit(forceinline=True, **_STEP)(function)


def unchecked(compiled: Any, *examples: Any) -> Callable[..., Any]:
    """The kernel's machine code for arguments like these. It is quicker to call, and unsafe."""
    if not is_jitted(compiled):
        return compiled
    return compiled.compile(tuple(map(numba.typeof, examples)))


@intrinsic
def _trailing_zeros(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, False))

    return bits(bits), emit


trailing_zeros = cast(Callable[[int], int], _trailing_zeros)
"""In a kernel, the position of the lowest bit that is set."""


def interpretable(function: Function) -> Function:
    """A `kernel` that means the same as plain Python, and runs so on the first small inputs.

    Compiling takes seconds, which would be most of the wait for a newcomer's first answer.
    """
    compiled = kernel(function)
    return cast(Function, Interpretable(compiled)) if is_jitted(compiled) else compiled


class Interpretable:
    def __init__(self, compiled: Any) -> None:
        self.compiled, self.py_func = compiled, compiled.py_func

    def __call__(self, *arguments: Any) -> Any:
        if can_wait(self.compiled) and _size(arguments) <= SMALL:
            return interpreted(self, *arguments)
        return self.compiled(*arguments)


@typeof_impl.register(Interpretable)
def _type_in_kernels(function: Interpretable, context: Any) -> Any:
    """Another kernel always calls the compiled form."""
    return typeof_impl(function.compiled, context)


def can_wait(compiled: Any) -> bool:
    """Whether the kernel has never been compiled, and this process may still do without it."""
    if getattr(compiled, "overloads", True):  # it has no such field under NUMBA_DISABLE_JIT
        return False
    return _seconds_interpreted < PATIENCE and not is_stored(compiled)


def stop_waiting() -> None:
    """From now on, every kernel is compiled when it is first called."""
    global _seconds_interpreted
    _seconds_interpreted = math.inf


def interpreted(compiled: Any, *arguments: Any) -> Any:
    """Call the kernel as plain Python."""
    global _seconds_interpreted
    start = time.thread_time()
    with np.errstate(over="ignore"):  # hashes wrap around
        result = _plain(compiled.py_func)(*arguments)
    _seconds_interpreted += time.thread_time() - start
    return result


@cache
def _plain(function: Any) -> Callable[..., Any]:
    """A copy of the function that calls the Python originals of the kernels that it names."""
    names = dict(function.__globals__)
    for name in function.__code__.co_names:
        if original := getattr(names.get(name), "py_func", None):
            names[name] = _plain(original)
    return FunctionType(function.__code__, names)


def _size(argument: Any) -> int:
    return sum(map(_size, argument)) if isinstance(argument, tuple) else np.size(argument)


class _Stopwatch(event.Listener):
    """Stands still for as long as any thread holds or awaits Numba's compiler."""

    def __init__(self) -> None:
        self._lock, self._compiling = Lock(), 0
        # The seconds skipped, and the time at which it stands. One field, to be read with no lock.
        self._state: tuple[float, float | None] = 0.0, None

    def read(self) -> float:
        skipped, stopped_at = self._state
        return time.monotonic() - skipped if stopped_at is None else stopped_at

    def on_start(self, _: Any) -> None:
        with self._lock:
            self._compiling += 1
            self._state = 0.0, self.read()

    def on_end(self, _: Any) -> None:
        with self._lock:
            self._compiling = max(0, self._compiling - 1)  # it may have begun before this import
            if self._compiling == 0:
                self._state = time.monotonic() - self.read(), None


_STOPWATCH = _Stopwatch()
event.register("numba:compiler_lock", _STOPWATCH)


def running_time() -> float:
    """A monotonic clock that stands still while kernels are compiled or loaded."""
    return _STOPWATCH.read()
