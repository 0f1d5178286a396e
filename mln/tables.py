"""Results as pandas or Polars tables and NetworkX graphs. These libraries are optional."""

from __future__ import annotations

import importlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any

Attributes = Mapping[str, Any]


class Tabular:
    """A result that has `records`, and so can be a table."""

    def records(self) -> list[dict[str, Any]]:
        """One dict for each row. A row may lack columns that others have."""
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """The `records` as a pandas `DataFrame`."""
        pandas = _library("pandas")
        # Plain columns would turn whole numbers into fractions wherever a row has none.
        columns = _columns(self.records())
        return pandas.DataFrame({name: pandas.array(cells) for name, cells in columns.items()})

    def to_polars(self) -> Any:
        """The `records` as a Polars `DataFrame`."""
        return _library("polars").DataFrame(_columns(self.records()), strict=False)


def graph(nodes: Mapping[Any, Attributes], edges: Iterable[tuple[Any, Any, Attributes]]) -> Any:
    """A NetworkX `MultiDiGraph`."""
    made = _library("networkx").MultiDiGraph()
    made.add_nodes_from(nodes.items())
    made.add_edges_from(edges)
    return made


def column_names(types: Sequence[str]) -> list[str]:
    """A predicate's columns are named by their types: ``span``, ``span_2``, ``label``."""
    seen = Counter(("id", "predicate", "score"))  # the names of the other columns
    names = []
    for kind in types:
        seen[kind] += 1
        names.append(kind if seen[kind] == 1 else f"{kind}_{seen[kind]}")
    return names


def _columns(records: Sequence[Attributes]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def _library(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"this needs {name}; run: pip install {name}") from error
