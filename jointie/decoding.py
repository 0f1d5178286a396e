"""The lines that `jointie decode` writes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jointie.mln.engine import FIRST_SHARE, Engine
from jointie.mln.errors import InputError
from jointie.mln.grounding.network import Network
from jointie.mln.instance import Instance
from jointie.mln.padded.stack import Stack

if TYPE_CHECKING:
    from jointie.mln.inference.marginals import Method

Record = dict[str, Any]


def records(
    engine: Engine, k: int | None, method: Method | None, samples: int | None, network: Network
) -> list[Record]:
    """Each instance's best answer, with the ``k`` best and with marginals by ``method``."""
    marginals = None
    if method is not None:
        engine = engine.sharing(FIRST_SHARE)
        marginals = engine.marginals(network, method, samples)
    rankings = [] if k is None else engine.k_best(network, k)
    if k is None or engine.program.thresholds:  # their answer need not have the highest score
        lines = [answer.json() for answer in engine.best(network, marginals)]
    else:
        lines = [answers[0].json() for answers in rankings]
    for line, answers in zip(lines, rankings, strict=False):
        found = (answer.json() for answer in answers if answer.score is not None)
        line["k_best"] = [{key: one[key] for key in ("status", "score", "true")} for one in found]
    for line, one in zip(lines, marginals or (), strict=False):
        line |= {"marginals": one.probabilities, "method": one.method}
        line |= {"log_z": one.log_z, "error": one.error}
    return lines


def records_of_stack(engine: Engine, stack: Stack) -> dict[int, Record]:
    """Just the best answers."""
    return {number: answer.json() for number, answer in engine.best_of_stack(stack).items()}


def refusal(error: InputError, instance: Instance | None) -> Record:
    """The line in place of a bad instance's answer."""
    return {"id": instance and instance.id, "status": "error", "message": str(error)}
