"""Tasks by name. Ours register under the entry point group ``jointie.tasks``, like anyone's."""

from __future__ import annotations

from functools import cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from jointie.mln.errors import InputError, unknown

if TYPE_CHECKING:
    from jointie.task import Task

GROUP = "jointie.tasks"


@cache
def get_task(name: str) -> Task[Any]:
    """The built-in or installed task of this name."""
    found = entry_points(group=GROUP)
    if name not in found.names:
        raise unknown("task", name, found.names)
    try:
        return found[name].load()
    except ImportError as error:
        raise InputError(f"the task '{name}' cannot be loaded: {error}") from error
