"""An export as a folder: the other program's files, and a list of what their variables mean."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from jointie.mln.errors import InputError, unknown
from jointie.mln.folders import write_folder
from jointie.mln.formats.lp import lp_text
from jointie.mln.formats.tuffy.writer import network_files
from jointie.mln.formats.wcnf import wcnf
from jointie.mln.grounding.given import error_in
from jointie.mln.grounding.network import Network

FORMAT = 1  # of atoms.json
TARGETS = ("tuffy", "lp", "wcnf")


def export(network: Network, target: str, folder: str | Path) -> list[Path]:
    """Write the files and return their paths. A refusal comes before anything is written."""
    if network.program.thresholds:
        raise InputError(
            "#threshold decodes by marginals, which no export can express; remove it from the"
            " rules to export the search for the highest score"
        )
    for row in np.flatnonzero(network.refuted)[:1].tolist():
        text = f"no answer keeps {network.describe(row)}, so the whole export would have none"
        raise error_in(network.instances[network.row_instance[row]], text)
    variables = np.arange(network.atom_count, dtype=np.int32)
    index: dict[str, Any] = {"format": FORMAT, "target": target}
    names: list[Any]
    if target == "tuffy":
        written = network_files(network)
        texts, names = written.texts, [written.name(variable) for variable in variables.tolist()]
    elif target == "lp":
        texts, names = {"problem.lp": lp_text(network)}, [f"x{v}" for v in variables]
    elif target == "wcnf":
        text, index["offset"], index["scale"] = wcnf(network)
        texts, names = {"problem.wcnf": text}, (variables + 1).tolist()
    else:
        raise unknown("export format", target, TARGETS)
    ids = (network.instances[at].id for at in network.instance[variables].tolist())
    index["atoms"] = [
        {"name": name, "id": instance, "predicate": atom.predicate, "constants": atom.constants}
        for name, instance, atom in zip(names, ids, network.atoms(variables), strict=True)
    ]
    files = {**texts, "atoms.json": json.dumps(index, ensure_ascii=False) + "\n"}
    write_folder(files, folder)
    return [Path(folder, name) for name in files]
