"""What an engine has compiled for its program."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

MOST_ENTRIES = 1024
MOST_SIZE = 20_000_000  # in the entries' ``size``, which is about 10 bytes

Entry = TypeVar("Entry")


class Cache:
    """The least recently used entries go first. A copy starts empty."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock, self._size = threading.Lock(), 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, ()

    def get(self, key: Hashable, default: Any = None) -> Any:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
            return self._entries.get(key, default)

    def put(self, key: Hashable, entry: Entry) -> Entry:
        with self._lock:
            entries = self._entries
            self._size += getattr(entry, "size", 0) - getattr(entries.get(key), "size", 0)
            entries[key] = entry
            while len(entries) > MOST_ENTRIES or (self._size > MOST_SIZE and len(entries) > 1):
                self._size -= getattr(entries.popitem(last=False)[1], "size", 0)
        return entry

    def remember(self, key: Hashable, make: Callable[[], Entry]) -> Entry:
        """The entry, which is made if there is none. It may be None."""
        entry = self.get(key, self)
        return self.put(key, make()) if entry is self else entry
