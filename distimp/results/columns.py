"""Tables as plain arrays: pandas costs more for each table than most of a window's are worth."""

from collections.abc import Iterable
from typing import Any

import numpy as np

Columns = dict[str, np.ndarray]


def stack(tables: Iterable[Columns]) -> Columns:
    """The rows of tables that have the same columns."""
    tables = list(tables)
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def take(table: Columns, rows: np.ndarray | int) -> Columns:
    """Some of the rows."""
    return {name: column[rows] for name, column in table.items()}


def n_rows(table: Columns) -> int:
    """The length of every column."""
    return len(next(iter(table.values())))


def labelled(name: str, tables: dict[Any, Columns]) -> Columns:
    """The rows of all the tables, after a column that gives each one's key."""
    keys = np.fromiter(tables, object).repeat([n_rows(table) for table in tables.values()])
    return {name: keys} | stack(tables.values())
