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
from distimp.panel.cells import as_numbers
from distimp.panel.files import File
from distimp.panel.names import UNNAMED, flat_name, require_distinct
from distimp.panel.stacking import stack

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
    def open(self) -> Iterator["OpenPiece"]:
        with _parquet(self.file) as parquet:
            yield OpenPiece(self, parquet)

    def head(self) -> pa.Table:
        """A table with the file's columns: empty, unless one has only its cells to go by."""
        with _parquet(self.file) as parquet:
            schema = parquet.schema_arrow
            if not (unnamed := list(filter(UNNAMED.fullmatch, schema.names))):
                return schema.empty_table()
            first = next(parquet.iter_batches(64, self.groups, unnamed))
            return stack([pa.table(first)], schema.remove_metadata())


class OpenPiece:
    """Reads on one thread; a column that the file lacks is missing throughout."""

    def __init__(self, piece: Piece, parquet: pq.ParquetFile) -> None:
        self._piece, self._parquet = piece, parquet
        self._stored, self._categories = _names(piece.file)

    def has(self, name: str) -> bool:
        return name in self._stored

    def columns(self, names: Iterable[str]) -> dict[str, pd.Series]:
        """Some columns, with the types that pandas would give them."""
        return {name: self._series(name, array) for name, array in self._arrays(list(names))}

    def numbers(self, names: list[str]) -> Iterator[np.ndarray]:
        """Numeric columns in turn, decoded a few at a time."""
        step = max(1, _CELLS_AT_ONCE // self._piece.n_rows)
        for first in range(0, len(names), step):
            for name, array in self._arrays(names[first : first + step]):
                if array is not None and pa.types.is_floating(array.type):
                    yield array.to_numpy()
                else:
                    yield as_numbers(self._series(name, array), name)

    def _arrays(self, names: list[str]) -> Iterator[tuple[str, pa.ChunkedArray | None]]:
        stored = [self._stored[name] for name in names if name in self._stored]
        table = self._parquet.read_row_groups(self._piece.groups, stored, use_threads=False)
        for name in names:
            yield name, table[self._stored[name]] if name in self._stored else None

    def _series(self, name: str, array: pa.ChunkedArray | None) -> pd.Series:
        if array is None:
            value, n_rows = dict(self._piece.file.keys).get(name), self._piece.n_rows
            return pd.Series(np.full(n_rows, np.nan) if value is None else [value] * n_rows)
        if pa.types.is_decimal(array.type):
            array = array.cast(pa.float64())
        if name in self._categories:
            array = array.dictionary_encode()
        return array.to_pandas(date_as_object=False, use_threads=False)


def list_pieces(file: File) -> tuple[pa.Schema, list[Piece]]:
    """A file's columns and its row groups, the tiny ones joined to their neighbours."""
    footer, schema = _footer(file)
    sizes = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
    starts = np.cumsum([0, *sizes]) // _LEAST_ROWS
    runs = [list(run) for _, run in groupby(range(len(sizes)), starts.__getitem__)]
    pieces = [Piece(file, range(run[0], run[-1] + 1), sum(sizes[g] for g in run)) for run in runs]
    return schema, [piece for piece in pieces if piece.n_rows]


@contextmanager
def _parquet(file: File, known: bool = True) -> Iterator[pq.ParquetFile]:
    with file.open() as handle:
        try:
            metadata = _footer(file)[0] if known else None
            yield pq.ParquetFile(handle, metadata=metadata, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{file} can't be read as Parquet: {error}") from None


@lru_cache(maxsize=8)
def _footer(file: File) -> tuple[pq.FileMetaData, pa.Schema]:
    """Cached, because a footer of thousands of row groups takes longer than one of them."""
    with _parquet(file, known=False) as parquet:
        return parquet.metadata, parquet.schema_arrow


@lru_cache(maxsize=8)
def _names(file: File) -> tuple[dict[str, str], set[str]]:
    """Each column's stored name, and the categories, of which Parquet restores only text."""
    schema = _footer(file)[1]
    names = [flat_name(name) for name in schema.names]
    require_distinct(names, str(file))
    described = (schema.pandas_metadata or {}).get("columns", [])
    categories = (each["name"] for each in described if each["pandas_type"] == "categorical")
    return dict(zip(names, schema.names, strict=True)), set(map(flat_name, categories))
