"""The flags that several commands share, so that each has one meaning."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from jointie.mln.errors import InputError

Kind = Literal["weights", "logits", "probabilities"]
SolverName = Annotated[str, Option("--solver", help="See 'jointie solvers'.")]
TimeLimit = Annotated[
    float | None, Option("--time-limit", min=0, help="Seconds for each instance.")
]
MaxSize = Annotated[int | None, Option("--max-size", min=1, help="Refuse a larger grounding.")]
LeastViolating = Annotated[
    bool,
    Option("--least-violating", help="Where the hard rules cannot all hold, waive the fewest."),
]
InstancesFile = Annotated[
    Path, Argument(help="Instances, as JSON Lines or one JSON list; - is standard input.")
]
ScoreKind = Annotated[
    Kind | None, Option("--kind", help="What the scores are, where an instance does not say.")
]
MetricName = Annotated[
    str,
    Option(
        "--metric", help="f1, precision, recall or exact; or one predicate's, such as Link.recall."
    ),
]
RulesOut = Annotated[
    Path | None,
    Option("--out", metavar="FILE", dir_okay=False, help="Where to write the rules."),
]
FactsFile = Annotated[
    Path | None,
    Option("--facts", metavar="FILE", help="Facts that all instances share, as one JSON object."),
]


def given(**settings: Any) -> dict[str, Any]:
    """Without the flags that were left out, so that the engine's own defaults apply."""
    return {name: value for name, value in settings.items() if value is not None}


def numbers(flag: str, texts: list[str] | None) -> dict[str, float]:
    """The values of a repeated flag that takes ``NAME=NUMBER``."""
    found = {}
    for text in texts or ():
        name, _, number = text.rpartition("=")
        try:
            found[name.strip()] = float(number)
        except ValueError:
            name = ""
        if not name:
            raise InputError(f"expected {flag} NAME=NUMBER, found '{text}'")
    return found
