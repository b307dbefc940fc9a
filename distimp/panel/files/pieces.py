"""Open Parquet files, and read a few columns of a few row groups."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from distimp.errors import InputError
from distimp.panel.columns.cells import as_numbers
from distimp.panel.columns.names import UNNAMED, flat_name, require_distinct
from distimp.panel.columns.stacking import plain_types, stack
from distimp.panel.files.file import File
from distimp.panel.files.metadata import saved_categories, with_categories

_LEAST_ROWS = 4096
_CELLS_AT_ONCE = 1 << 21

# Converting a period is the public way to make pandas teach Arrow its period type.
pa.array(pd.PeriodIndex([], freq="D"))


@dataclass(frozen=True)
class Piece:
    """Consecutive row groups of a file."""

    file: File
    groups: range
    n_rows: int

    @contextmanager
    def open(self, repeating: str | None = None) -> Iterator["OpenPiece"]:
        """If the column `repeating` is text, each distinct cell is decoded only once."""
        footer = _footer(self.file)
        coded = [footer.stored[repeating]] if repeating in footer.stored else None
        with _parquet(self.file, metadata=footer.metadata, read_dictionary=coded) as parquet:
            yield OpenPiece(self, parquet, footer)

    def head(self) -> pa.Table:
        """A table with the file's columns: empty, unless one has only its cells to go by."""
        schema, tables = _footer(self.file).schema.remove_metadata(), []
        if unnamed := list(filter(UNNAMED.fullmatch, schema.names)):
            with _parquet(self.file) as parquet:
                tables.append(pa.table(next(parquet.iter_batches(64, self.groups, unnamed))))
        return plain_types(stack(tables, schema))


@dataclass(frozen=True)
class _Footer:
    metadata: pq.FileMetaData
    schema: pa.Schema
    stored: dict[str, str]  # each column's name in the file
    categories: set[str]


@dataclass(frozen=True)
class OpenPiece:
    """Reads on one thread; a column that the file lacks is missing throughout."""

    piece: Piece
    parquet: pq.ParquetFile
    footer: _Footer

    def has(self, name: str) -> bool:
        return name in self.footer.stored

    def table(self, names: Iterable[str]) -> pa.Table:
        """Some columns, whether the file or its path holds them."""
        names, in_path = list(names), dict(self.piece.file.keys)
        own = list(filter(self.has, names))
        stored = [self.footer.stored[name] for name in own]
        table = self.parquet.read_row_groups(self.piece.groups, stored, use_threads=False)
        table = with_categories(table, self.footer.categories)
        columns = dict(zip(own, map(table.column, stored), strict=True))
        for name in set(names) - set(own):
            columns[name] = pa.repeat(in_path.get(name), self.piece.n_rows)
        return plain_types(pa.table({name: columns[name] for name in names}))

    def numbers(self, names: list[str]) -> Iterator[np.ndarray]:
        """Numeric columns in turn, decoded a few at a time."""
        step = max(1, _CELLS_AT_ONCE // self.piece.n_rows)
        for first in range(0, len(names), step):
            some = names[first : first + step]
            for name, column in zip(some, self.table(some).columns, strict=True):
                is_float = pa.types.is_floating(column.type)
                yield column.to_numpy() if is_float else as_numbers(as_series(column), name)


def as_series(column: pa.ChunkedArray) -> pd.Series:
    """A column with the type that pandas would give it, or NaN if it has none."""
    column = column.cast(pa.float64()) if pa.types.is_null(column.type) else column
    return column.to_pandas(date_as_object=False, use_threads=False)


def stacked_columns(tables: list[pa.Table]) -> dict[str, pd.Series]:
    """The columns of some pieces' tables, end to end."""
    table = stack(tables)
    return dict(zip(table.schema.names, map(as_series, table.columns), strict=True))


def list_pieces(file: File) -> tuple[pa.Schema, list[Piece]]:
    """A file's columns and its row groups, the tiny ones joined to their neighbours."""
    footer = _footer(file)
    groups = range(footer.metadata.num_row_groups)
    sizes = [footer.metadata.row_group(group).num_rows for group in groups]
    starts = np.cumsum([0, *sizes]) // _LEAST_ROWS
    runs = [list(run) for _, run in groupby(groups, starts.__getitem__)]
    pieces = [Piece(file, range(run[0], run[-1] + 1), sum(sizes[g] for g in run)) for run in runs]
    return footer.schema, [piece for piece in pieces if piece.n_rows]


@contextmanager
def _parquet(file: File, **options: object) -> Iterator[pq.ParquetFile]:
    with file.open() as handle:
        try:
            yield pq.ParquetFile(handle, pre_buffer=False, **options)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{file} can't be read as Parquet: {error}") from None


@lru_cache(maxsize=8)
def _footer(file: File) -> _Footer:
    """Cached, because a footer of thousands of row groups takes longer than one of them."""
    with _parquet(file) as parquet:
        metadata, schema = parquet.metadata, parquet.schema_arrow
    names = [flat_name(name) for name in schema.names]
    require_distinct(names, str(file))
    stored = dict(zip(names, schema.names, strict=True))
    return _Footer(metadata, schema, stored, saved_categories(schema))
