"""What a benchmark reports, and how it is timed."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from typing import Any

Row = dict[str, Any]
ENOUGH = 2.0  # seconds of measuring


def row(
    name: str,
    workload: str,
    peer: str,
    ours: float | None = None,
    theirs: float | None = None,
    unit: str = "seconds",
    **details: Any,
) -> Row:
    """``ratio`` is the peer's figure over ours, so more is better; None if one is missing."""
    ratio = theirs / ours if ours and theirs else None
    figures = {"ratio": ratio, "ours": ours, "theirs": theirs, "unit": unit}
    return {"name": name, "workload": workload, "peer": peer} | figures | details


def once(work: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds that the work takes, and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def warm(work: Callable[[], Any], repeats: int) -> float:
    """The median seconds, after a run that loads and compiles."""
    work()
    return statistics.median(seconds for seconds, _ in repeated(work, repeats))


def repeated(work: Callable[[], Any], repeats: int) -> list[tuple[float, Any]]:
    """`once` for each repeat. A long run is steady enough by itself, so it ends them early."""
    runs = [once(work)]
    while len(runs) < repeats and sum(seconds for seconds, _ in runs) < ENOUGH:
        runs.append(once(work))
    return runs


def line(found: Row) -> str:
    """The row for a terminal."""
    text = f"{found['name']:11} {found['workload']:24} {found['peer']:24}"
    if found["ratio"] is not None:
        ours, theirs = (amount(found[side], found["unit"]) for side in ("ours", "theirs"))
        text += f" {times(found['ratio']):>7}  {ours} against {theirs}"
    if "worst_ratio" in found:
        text += (
            f"; alone, median {found['median_ratio']:.0f}x and worst {found['worst_ratio']:.1f}x"
        )
    if found.get("fastest"):
        text += "; the fastest free peer of this run"
    if found.get("agree") is False:
        text += "; THE OBJECTIVES DIFFER"
    return f"{text}  ({found['note']})" if found.get("note") else text


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.{3 if ratio >= 10 else 2}g}x"


def amount(value: float, unit: str) -> str:
    if unit == "cost":
        return f"a cost of {value:,.1f}"
    if unit == "bytes":
        return f"{value / 1e6:,.0f} MB"
    return f"{value:,.2f} s" if value >= 1 else f"{value * 1e3:.3g} ms"
