"""jointie compare"""

import json
from typing import Any

from jointie.cli.score import (
    AsJson,
    Empty,
    Gold,
    Ignore,
    Overlap,
    Predicted,
    Rules,
    StrictTags,
    Symmetric,
    TaskName,
)


def command(
    task: TaskName,
    gold: Gold,
    a: Predicted,
    b: Predicted,
    as_json: AsJson = False,
    ignore: Ignore = None,
    symmetric: Symmetric = None,
    overlap: Overlap = False,
    strict_tags: StrictTags = False,
    empty: Empty = None,
    rules: Rules = None,
) -> None:
    """Test whether two sets of predictions differ. Differences are A less B."""
    from jointie.comparing import compare
    from jointie.report.table import TESTS, Table, percent, tested
    from jointie.report.terminal import show_table

    options: dict[str, Any] = {"ignore": ignore, "symmetric": symmetric, "overlap": overlap}
    options |= {"strict_tags": strict_tags, "empty": empty, "rules": rules}
    found = compare(task, gold, a, b, **options)
    if as_json:
        print(json.dumps(found, indent=1))
        return
    rows = [
        [name, percent(figures.pop("a")), percent(figures.pop("b")), tested(**figures)]
        for name, figures in sorted(found.items(), key=lambda item: "[" in item[0])
    ]
    show_table(Table(f"A is {a}, B is {b}", ["metric", "A", "B", "A − B"], rows, TESTS))
