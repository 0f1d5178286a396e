"""pandas and Polars tables, in and out, and NetworkX graphs. These libraries are optional."""

from __future__ import annotations

import importlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from types import ModuleType
from typing import Any

from jointie.mln.errors import InputError
from jointie.mln.language.syntax import Predicate, is_numeric

Attributes = Mapping[str, Any]


def is_table(given: Any) -> bool:
    """Whether it is a pandas or Polars `DataFrame`."""
    return hasattr(given, "columns") and hasattr(given, "shape")


def rows_of(table: Any, predicate: Predicate, scored: bool) -> list[tuple[Any, ...]]:
    """The columns go by their `column_names` if the table has them all, and else by their order."""
    if any(getattr(getattr(table, "index", None), "names", ())):  # after pandas' `set_index`
        table = table.reset_index()
    if len(table) == 0:
        return []
    names = [*column_names(predicate.types), *(["score"] if scored else [])]
    if not {*names} <= {*table.columns}:
        names = _in_order(table, predicate, names)
    elif "predicate" in table.columns and "predicate" not in predicate.types:  # of an answer
        table = groups_of(table, "predicate").get(predicate.name, table.head(0))
    return list(zip(*(table[name].to_list() for name in names), strict=True))


def _in_order(table: Any, predicate: Predicate, wanted: list[str]) -> list[Any]:
    names = sorted(table.columns, key=lambda name: name == "score")
    expected = f"expected the columns {', '.join(wanted)} for {predicate.name}"
    found = f"found {', '.join(map(str, table.columns))}"
    if len(names) != len(wanted):
        raise InputError(f"{expected}, by name or in this order; {found}")
    for name, kind in zip(names, predicate.types, strict=False):
        if name != kind and name in (*predicate.types, "score"):
            raise InputError(f"{expected}, by name or in this order; {found}")
        has_fractions = any(isinstance(it, float) and it % 1 > 0 for it in table[name].to_list())
        if has_fractions and not is_numeric(kind):
            advice = "give one row for each atom, as `melt` or `unpivot` makes them"
            raise InputError(f"{expected}, but the column '{name}' holds fractions; {advice}")
    return names


def groups_of(table: Any, column: str) -> dict[Any, Any]:
    """For each value in the column, a table of its rows without that column."""
    positions = defaultdict(list)
    for position, value in enumerate(table[column].to_list()):
        if not isinstance(value, str | int):
            raise InputError(f"expected text or a whole number in '{column}', found {value!r}")
        positions[value].append(position)
    rest = table[[name for name in table.columns if name != column]]
    by_position = getattr(rest, "iloc", rest)
    return {value: by_position[rows] for value, rows in positions.items()}


class Tabular:
    """A result that has `records`, and so can be a table."""

    def records(self) -> list[dict[str, Any]]:
        """One dict for each row. A row may lack columns that others have."""
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """The `records` as a pandas `DataFrame`."""
        pandas = _library("pandas")
        # Plain columns would turn whole numbers into fractions wherever a row has none.
        columns = self._columns()
        return pandas.DataFrame({name: pandas.array(cells) for name, cells in columns.items()})

    def to_polars(self) -> Any:
        """The `records` as a Polars `DataFrame`."""
        return _library("polars").DataFrame(self._columns(), strict=False)

    def _column_names(self) -> list[str]:
        """Those that the table has even without rows."""
        return []

    def _columns(self) -> dict[str, list[Any]]:
        records = self.records()
        names = dict.fromkeys(chain(self._column_names(), *records))
        return {name: [record.get(name) for record in records] for name in names}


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


def atom_record(id: Any, predicate: Predicate, constants: Sequence[Any]) -> dict[str, Any]:
    named = zip(column_names(predicate.types), constants, strict=True)
    return {"id": id, "predicate": predicate.name, **dict(named)}


def _library(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"this needs {name}; run: pip install {name}") from error
