"""Holding out documents, the same ones on every machine."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from jointie.task import D


def held_out(documents: Sequence[D], parts: int) -> list[tuple[list[D], list[D]]]:
    """Each of several parts of whole groups, with the other documents.

    Groups are dealt in the order of a hash of their names, which no library version changes.
    """
    groups = {document.group for document in documents}
    dealt = sorted(
        groups, key=lambda name: hashlib.sha256(name.encode(errors="surrogatepass")).digest()
    )
    part = {name: number % parts for number, name in enumerate(dealt)}
    return [
        ([d for d in documents if part[d.group] == n], [d for d in documents if part[d.group] != n])
        for n in range(parts)
    ]
