"""Runs a graph of cached jobs. One that fails stops only those that need it."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial

from jointie import cache
from jointie.cache import Arrays
from jointie.mln.errors import InputError, spelling_settings
from jointie.runner.executors import Workers
from jointie.runner.manifest import as_key
from jointie.runner.progress import Progress, logging_as
from jointie.runner.provenance import engine_version
from jointie.solvers.solver import SolverUnavailable


@dataclass(frozen=True, eq=False)
class Job:
    stage: str
    key: str  # a hash of all that the result depends on
    name: str
    work: Callable[..., Arrays]  # takes the results of `needs`; it travels to workers
    needs: Sequence[Job] = ()
    fresh: bool = False  # ignore what the cache holds


@dataclass(frozen=True)
class Failure:
    """An error as text, since not every exception survives the trip from a worker."""

    job: str
    message: str
    kind: str = "error"  # in the code; or "system", "input", or "unavailable" for a missing solver
    details: str = ""  # the traceback

    @classmethod
    def of(cls, job: str, error: Exception) -> Failure:
        if isinstance(error, SolverUnavailable):
            return cls(job, str(error), "unavailable")
        if isinstance(error, InputError):
            return cls(job, str(error), "input")
        kind = "system" if isinstance(error, OSError) else "error"
        details = "".join(traceback.format_exception(error))
        return cls(job, f"{type(error).__name__}: {error}", kind, details)

    def error(self) -> Exception:
        """To raise, where one job is all there is. Only a fault in the code has a traceback."""
        if self.kind == "error":
            return RuntimeError(self.details)
        return OSError(self.message) if self.kind == "system" else InputError(self.message)


Outcome = Arrays | Failure


def execute(wanted: Iterable[Job], workers: Workers, progress: Progress) -> dict[str, Outcome]:
    """Outcomes by key. A job whose result is cached does not need its inputs."""
    outcomes: dict[str, Outcome] = {}
    waiting: dict[str, Job] = {}

    def ask(job: Job) -> None:
        if job.key in outcomes or job.key in waiting:
            return
        if not job.fresh and (stored := cache.lookup(job.stage, job.key)) is not None:
            outcomes[job.key] = stored
            return
        for need in job.needs:
            ask(need)
        waiting[job.key] = job

    for job in wanted:
        ask(job)
    # Jobs without inputs train models: starting them first keeps every worker busy to the end.
    queue = sorted(waiting.values(), key=lambda job: bool(job.needs))
    running: dict[Future[Outcome], Job] = {}
    with progress.showing(len(queue), cached=len(outcomes)):
        while queue or running:
            ready = [job for job in queue if all(need.key in outcomes for need in job.needs)]
            for job in ready[: workers.capacity - len(running)]:
                queue.remove(job)
                inputs = [outcomes[need.key] for need in job.needs]
                if failed := [it for it in inputs if isinstance(it, Failure)]:
                    outcomes[job.key] = failed[0]
                    progress.finish(job.name, "skipped")
                    continue
                progress.start(job.name)
                alone = Job(job.stage, job.key, job.name, partial(job.work, *inputs), (), job.fresh)
                running[workers.submit(partial(_perform, alone, engine_version()))] = job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job = running.pop(future)
                outcome = outcomes[job.key] = _collect(job, future, workers.remote)
                progress.finish(job.name, _state(outcome))
    return outcomes


def _perform(job: Job, wanted: str) -> Outcome:
    try:
        if engine_version() != wanted:
            raise InputError("a worker has another version of jointie; install this one there")
        with logging_as(job.name), spelling_settings(as_key):
            return cache.cached_arrays(job.stage, job.key, job.work, job.fresh)
    except Exception as error:
        return Failure.of(job.name, error)


def _collect(job: Job, future: Future[Outcome], remote: bool) -> Outcome:
    try:
        outcome = future.result()
        if remote and isinstance(outcome, dict):
            cache.cached_arrays(job.stage, job.key, outcome.copy, job.fresh)
    except Exception as error:  # the worker died, or our own disk is full
        return Failure(job.name, f"{type(error).__name__}: {error}", "system")
    return outcome


def _state(outcome: Outcome) -> str:
    if not isinstance(outcome, Failure):
        return "done"
    return "skipped" if outcome.kind == "unavailable" else f"failed ({outcome.message})"
