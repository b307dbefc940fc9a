"""Read slabs from a frame in memory, through views of its columns."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.lib.stride_tricks import as_strided

from distimp.errors import InputError
from distimp.panel.cells import as_numbers, is_numeric
from distimp.panel.names import Columns, flat_name, require_distinct
from distimp.panel.roles import Roles
from distimp.panel.rows import Order, padding_rows, sort_rows
from distimp.panel.slab import Slab
from distimp.panel.stacking import plain_types
from distimp.panel.tally import Census, Tally

_SAMPLE_RUNS, _SAMPLE_RUN_ROWS = 8, 1024
_CELLS_IN_CACHE = 1 << 15


def dates_per_slab(is_series: bool) -> int:
    """How many dates a reader spans, unless the files' order calls for more."""
    return 4096 if is_series else 16


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas frame of our own, that shares the values of a pandas, Polars or Arrow table."""
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=False)
    if isinstance(data, pd.Series) or not hasattr(data, "__arrow_c_stream__"):
        raise InputError(
            f"The data must be a pandas, Polars or Arrow table, not a {type(data).__name__}. "
            "For files, use read_panel; for a lazy frame, collect it first."
        )
    table = data.to_arrow() if hasattr(data, "to_arrow") else pa.table(data)
    return plain_types(table).to_pandas(split_blocks=True, date_as_object=False)


def frame_columns(frame: pd.DataFrame) -> dict[str, pd.Series]:
    """The frame's index levels and columns, by name and by position only."""
    names = [flat_name(name) for name in frame.columns]
    require_distinct(names, "The data")
    index, frame = frame.index, frame.copy(deep=False)
    frame.index = pd.RangeIndex(len(frame))
    columns = {}
    for level, name in enumerate(index.names):
        unnamed_numbers = name is None and index.nlevels == 1 and index.dtype.kind in "iu"
        name = f"__index_level_{level}__" if name is None else flat_name(name)
        if name not in names and not unnamed_numbers:
            columns[name] = pd.Series(index.get_level_values(level))
    return columns | {name: column for name, (_, column) in zip(names, frame.items(), strict=True)}


def sample_positions(n_rows: int) -> np.ndarray:
    """Runs of rows from all over a table."""
    if n_rows <= _SAMPLE_RUNS * _SAMPLE_RUN_ROWS:
        return np.arange(n_rows)
    starts = np.linspace(0, n_rows - _SAMPLE_RUN_ROWS, _SAMPLE_RUNS).astype(int)
    return (starts[:, None] + np.arange(_SAMPLE_RUN_ROWS)).ravel()


def sample_rows(columns: Columns, n_rows: int, floats: set[str]) -> Columns:
    """A sample of the rows; columns of floats come whole unless their values are needed."""
    rows = sample_positions(n_rows)
    return {
        name: column.take(rows) if column.dtype.kind != "f" or name in floats else column
        for name, column in columns.items()
    }


def clear_infinite(values: np.ndarray) -> np.ndarray:
    """Make infinite values NaN, in place, and count them for each feature."""
    counts = np.zeros(len(values), np.int64)
    step = max(1, 8 * _CELLS_IN_CACHE // max(1, values.shape[1]))
    for first in range(0, len(values), step):
        lines = values[first : first + step]
        if (infinite := np.isinf(lines)).any():
            counts[first : first + step] = infinite.sum(axis=1)
            lines[infinite] = np.nan
    return counts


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
