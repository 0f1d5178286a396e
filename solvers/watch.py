"""Long calls: ending them at Ctrl-C or a deadline, and telling the user of one that has none.

Python handles a signal only between bytecodes of the main thread, so that thread must not be the
one inside a native call.
"""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from threading import TIMEOUT_MAX, Thread, Timer
from typing import TypeVar

import numpy as np

from jointie.solvers.arrays import Bools, Ints
from jointie.solvers.kernels import running_time
from jointie.solvers.partition import Components
from jointie.solvers.problem import Options

Result = TypeVar("Result")

BRIEF = 50_000_000  # work that is over long before anyone minds that Ctrl-C had to wait
BATCHES_PER_THREAD = 8
SMALLEST_BATCH = 20_000  # in `Components.sizes`; a smaller one is not worth a thread's time

LONG = 10  # seconds, after which a search without a time limit says that it may not end
ADVICE = (
    "Still searching after %d s: no quick method applies to %s, and a proof may take very long."
    " Set time_limit (--time-limit) to get the best answer so far, with a bound. Leaving out"
    " unlikely candidates, or rules that tie many atoms together, makes the search shorter."
)


def watched(
    jobs: Sequence[Callable[[], Result]],
    stop: Callable[[], object],
    threads: int = 1,
    seconds: float | None = None,
) -> list[Result]:
    """Run the jobs on other threads. At Ctrl-C, or after `seconds`, `stop` makes them return."""
    pool = ThreadPoolExecutor(threads)
    try:
        futures = [pool.submit(job) for job in jobs]
        if wait(futures, seconds).not_done:
            stop()
        return [future.result() for future in futures]
    except BaseException:
        stop()
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def run_on_components(
    run: Callable[[Ints, Bools], None],
    parts: Components,
    components: Ints,
    effort: float,
    options: Options,
) -> None:
    """Call ``run(batch, stop)``, which does at most `effort` work per unit of size and returns
    soon after ``stop[0]`` is set, on the options' threads and until their time limit."""
    stop = np.zeros(1, np.bool_)
    if options.time_limit is not None and options.time_limit <= 0:
        return
    ends = parts.sizes[components].cumsum()
    brief = BRIEF if options.time_limit is None else BRIEF * min(1, options.time_limit / 2)
    if len(ends) == 0 or ends[-1] * effort <= brief:
        run(components, stop)
        return
    run(components[:0], stop)  # any compiling is done here, before the clock starts
    count = min(ends[-1] // SMALLEST_BATCH + 1, BATCHES_PER_THREAD * (options.threads - 1) + 1)
    batches = np.split(components, ends.searchsorted(ends[-1] * np.arange(1, count) // count))
    jobs = [partial(run, batch, stop) for batch in batches if len(batch)]
    watched(jobs, partial(stop.fill, True), options.threads, options.time_limit)


@contextmanager
def alarm(seconds: float | None, stop: Bools) -> Iterator[None]:
    """Set ``stop[0]`` after so many seconds, for a kernel on this thread to see."""
    timer = Timer(min(seconds or 0, TIMEOUT_MAX), stop.fill, [True])
    if seconds is not None:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


class _Watchdog:
    """One thread for all searches, since starting a timer for each would outlast a short one."""

    def __init__(self) -> None:
        self.searches: dict[object, tuple[float, str]] = {}  # when each began, and its subject
        self.has_spoken = False
        self._thread: Thread | None = None

    def add(self, key: object, subject: str) -> None:
        self.searches[key] = running_time(), subject
        if self._thread is None or not self._thread.is_alive():  # as after a fork
            self._thread = Thread(target=self._watch, daemon=True)
            self._thread.start()

    def _watch(self) -> None:
        while not self.has_spoken:
            time.sleep(LONG / 10)
            began, subject = min(self.searches.copy().values(), default=(math.inf, ""))
            if running_time() - began >= LONG and not self.has_spoken:
                self.has_spoken = True
                logging.getLogger("jointie").warning(ADVICE, LONG, subject)


_WATCHDOG = _Watchdog()


@contextmanager
def advising(time_limit: float | None, subject: str) -> Iterator[None]:
    """Around a search. If it has no time limit and runs long, the user is told, once a process.

    ``subject`` completes "no quick method applies to". Of nested searches, the outermost is named.
    """
    key = object()
    if time_limit is None and not _WATCHDOG.has_spoken:
        _WATCHDOG.add(key, subject)
    try:
        yield
    finally:
        _WATCHDOG.searches.pop(key, None)
