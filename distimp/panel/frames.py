"""Read slabs from a frame in memory, through views of its columns."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import as_strided

from distimp.panel.columns.cells import as_numbers, is_numeric, padding_rows
from distimp.panel.columns.keys import Order
from distimp.panel.columns.names import Columns
from distimp.panel.roles import Roles
from distimp.panel.rows import sort_rows
from distimp.panel.slab import Slab, clear_infinite, dates_per_slab
from distimp.panel.tally import Census, Tally

_CELLS_IN_CACHE = 1 << 15


@dataclass(frozen=True, eq=False)
class _Table:
    keys: Slab
    order: Order
    blocks: list[Any]  # each a column, or rows x features of a row-major array
    codes: dict[int, np.ndarray]  # category features, in the keys' order
    lines: list[int]  # the first feature of each block
    n_features: int
    owner: Columns  # while pandas sees these alive, it copies before the caller writes to them


@dataclass(frozen=True, eq=False)
class FrameReader:
    """Copies some dates out of a frame."""

    start: int
    stop: int
    rows: slice = field(repr=False)
    table: _Table = field(repr=False)

    def read(self) -> Slab:
        table, rows, keys = self.table, self.rows, self.table.keys
        source = rows if isinstance(table.order, slice) else table.order[rows]
        values = np.empty((table.n_features, rows.stop - rows.start), np.float32)
        with np.errstate(over="ignore"):
            for line, block in zip(table.lines, table.blocks, strict=True):
                _copy(block, source, values[line:])
        for line, codes in table.codes.items():
            values[line] = codes[rows]
        per_row = {
            name: getattr(keys, name) for name in ("date", "end", "asset", "target", "weight")
        }
        return replace(
            keys,
            values=values,
            infinite=clear_infinite(values),
            exposures={name: each[rows].copy() for name, each in keys.exposures.items()},
            **{name: each[rows].copy() for name, each in per_row.items() if each is not None},
        )


def scan_frame(columns: Columns, roles: Roles) -> tuple[Census, tuple[FrameReader, ...]]:
    """Validate a frame, and lay readers over its dates."""
    numeric = {
        line: _numbers(columns[name], name)
        for line, name in enumerate(roles.features)
        if name not in roles.coded
    }
    features = [numeric.get(line, columns[name].array) for line, name in enumerate(roles.features)]
    rows = sort_rows(columns, roles, padding_rows(features, len(columns[roles.date])))
    tally = Tally(roles)
    tally.add(rows)
    census = tally.census()
    coding = census.coding
    codes = {roles.features.index(name): coding.codes(name, rows) for name in roles.categories}
    lines, blocks = _join_neighbours(numeric)
    keys = coding.keys(rows, roles)
    table = _Table(keys, rows.order, blocks, codes, lines, len(roles.features), columns)
    bounds = [0, *np.cumsum(census.rows_per_date).tolist()]
    edges = [*range(0, len(coding.dates), dates_per_slab(coding.is_series)), len(coding.dates)]
    return census, tuple(
        FrameReader(start, stop, slice(bounds[start], bounds[stop]), table)
        for start, stop in pairwise(edges)
    )


def _numbers(column: pd.Series, name: str) -> Any:
    if not is_numeric(column):
        return as_numbers(column, name)
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _join_neighbours(columns: dict[int, Any]) -> tuple[list[int], list[Any]]:
    """View columns that lie side by side in a row-major array as one block."""
    runs: dict[int, list[Any]] = {}
    first = 0
    for line, column in columns.items():
        if line - 1 in columns and _lies_after(columns[line - 1], column):
            runs[first].append(column)
        else:
            first, runs[line] = line, [column]
    return list(runs), [run[0] if len(run) == 1 else _side_by_side(run) for run in runs.values()]


def _lies_after(left: Any, right: Any) -> bool:
    return (
        isinstance(left, np.ndarray)
        and isinstance(right, np.ndarray)
        and left.dtype == right.dtype
        and left.strides == right.strides != (left.itemsize,)
        and right.ctypes.data - left.ctypes.data == left.itemsize
    )


def _side_by_side(run: list[np.ndarray]) -> np.ndarray:
    first = run[0]
    return as_strided(first, (len(first), len(run)), (*first.strides, first.itemsize), False, False)


def _copy(block: Any, rows: Order, out: np.ndarray) -> None:
    if not isinstance(block, np.ndarray):
        out[0] = block[rows].to_numpy(np.float32, na_value=np.nan)
    elif block.ndim == 1:
        out[0] = block[rows]
    else:
        # Transposing a few rows at a time keeps both sides in the cache.
        step = max(64, _CELLS_IN_CACHE // block.shape[1])
        for first in range(0, out.shape[1], step):
            some = slice(first, first + step)
            piece = block[rows][some] if isinstance(rows, slice) else block[rows[some]]
            out[: block.shape[1], some] = piece.T
