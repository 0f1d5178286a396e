"""Other programs as solvers: stopped at a time limit, and never outliving this process."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, CompletedProcess, Popen

GRACE_SECONDS = 5  # for a program to tidy up when it is stopped, as Tuffy drops its schema
LONGEST_WAIT = 2e6  # seconds; the system's timers take little more


def run_child(
    command: Sequence[str], seconds: float | None, folder: str | Path | None = None
) -> CompletedProcess[str] | None:
    """Run the command in the folder. None if it was stopped after so many seconds."""
    pipes = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE}
    with Popen(command, cwd=folder, text=True, errors="replace", **pipes) as child:  # type: ignore[call-overload]
        try:
            with _tied(child.pid):
                timeout = None if seconds is None or seconds > LONGEST_WAIT else seconds
                out, err = child.communicate(timeout=timeout)
            return CompletedProcess(command, child.returncode, out, err)
        except subprocess.TimeoutExpired:
            return None
        finally:
            child.terminate()
            try:
                child.wait(GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()


def patience(seconds: float | None) -> float | None:
    """How long to wait for a program that was asked to end after so many seconds."""
    return None if seconds is None else max(1.2 * seconds, 0.3)


@contextmanager
def _tied(pid: int) -> Iterator[None]:
    """End that process if this one dies, as by SIGTERM, with no chance to do so itself.

    A shell waits on a pipe that only this process holds open.
    """
    if os.name != "posix":
        yield
        return
    command = ["/bin/sh", "-c", f"read _; kill {pid}"]
    with Popen(
        command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
    ) as guard:
        try:
            yield
        finally:
            guard.kill()
