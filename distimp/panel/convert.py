"""Rewrite any readable files as date-ordered Parquet, by sorting on disk."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from distimp.errors import InputError, listing, local_path
from distimp.panel.apart import index_labels
from distimp.panel.columns.cells import as_text, padding_rows
from distimp.panel.columns.keys import Keys
from distimp.panel.columns.names import Columns, require_column
from distimp.panel.files.finding import Paths, find_files
from distimp.panel.files.layouts import Layout
from distimp.panel.files.metadata import described
from distimp.panel.files.spelling import Spelling
from distimp.panel.files.spills import Spiller
from distimp.panel.joining import Labels
from distimp.panel.labels import LABEL_END, Recipe


def convert(
    paths: Paths,
    out: str | os.PathLike[str],
    *,
    date: str | None = None,
    asset: str | None = None,
    matrices: bool = False,
    price: str | None = None,
    horizon: int | None = None,
    lag: int | None = None,
    kind: str | None = None,
    quantile: float | None = None,
    name: str = "label",
    date_format: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    storage_options: dict[str, Any] | None = None,
) -> Path:
    """Write anything that `read_panel` reads as one long Parquet table in date order.

    Every column is kept. Memory is bounded; a sorted copy goes to disk beside `out` meanwhile.

    Parameters
    ----------
    paths : path or sequence of paths
        Files, folders, globs or fsspec URLs. Files with other columns, such as labels, are joined.
    out : path
        A new `.parquet` file, or a new or empty folder. Nothing is ever overwritten.
    matrices : bool
        Take files with no asset column as date x stock matrices, whatever the columns' names.
        Needed for tickers such as AAPL, which can't be told from the names of factors.
    price : str, optional
        Add a label and `label_end`, made from this column, which is held in memory with its keys.
    horizon, lag, kind, quantile, name
        As in `forward_labels`.
    date, asset, date_format, encoding, decimal, sheet, storage_options
        As in `read_panel`.

    Returns
    -------
    pathlib.Path
        `out`, which appears only once it is complete.

    Examples
    --------
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "ep.csv").write_text("date,000001,000002\\n20230317,0.1,0.2")
    ...     pd.read_parquet(convert(folder, Path(folder, "long"))).columns.tolist()
    ['date', 'asset', 'ep']
    """
    if price is None and horizon is not None:
        raise InputError("horizon is for labels from prices. Set price too, or leave horizon out.")
    recipe = Recipe.asked(price, horizon, name, lag=lag, kind=kind, quantile=quantile)
    spelling = Spelling(date, asset, date_format, encoding, decimal, sheet)
    out, files = _new_path(out), find_files(paths, storage_options)
    layout = Layout(spelling, price or "", all_matrices=matrices)
    with _scratch_beside(out) as scratch:
        spiller = Spiller(Path(scratch), layout)
        spiller.absorb(files)
        written = Path(scratch, "written")
        partitions = {key for file in files for key, _ in file.keys}
        _write(_tables(spiller, recipe), partitions, written, as_one=out.suffix == ".parquet")
        if _new_path(out).is_dir():
            out.rmdir()
        written.rename(out)
    return out


def _new_path(out: str | os.PathLike[str]) -> Path:
    path = local_path(out).absolute()
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{out} already exists, and is never overwritten. Choose a new path.")
    return path


def _scratch_beside(out: Path) -> TemporaryDirectory[str]:
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        return TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent)
    except OSError as error:
        raise InputError(f"Can't write to {out.parent}: {error.strerror}.") from None


def _tables(spiller: Spiller, recipe: Recipe | None) -> Iterator[tuple[pa.Table, np.ndarray]]:
    """The long table in parts of one schema, each with the bounds of its row groups."""
    date, asset = spiller.layout.keys["date"], spiller.layout.asset
    labels, types = None, spiller.types()
    if recipe:
        labels = _labels(spiller, recipe)
        types |= {recipe.name: pa.float64(), LABEL_END: types[date]}
    for frame in spiller.frames():
        columns: Columns = dict(frame.items())
        own = asset if asset in columns else None
        keys = Keys.of(columns, date, own, spiller.date_format, "the data")
        # A matrix has a cell for every stock on every date, listed or not.
        cells = (column.array for name, column in columns.items() if name not in (date, asset))
        order = np.arange(len(frame))[keys.order]
        order = order[~np.isin(order, padding_rows(cells, len(frame)))]
        if labels:
            columns = labels.join(columns, date, own, spiller.date_format)
        table = pa.table({name: _array(column, types[name]) for name, column in columns.items()})
        yield table.take(order), spiller.group_bounds(keys.date[order])


def _array(column: pd.Series, kind: pa.DataType) -> pa.Array:
    mixed = kind == pa.string() and column.dtype == object
    return (as_text(column, ()) if mixed else pa.array(column)).cast(kind)


def _labels(spiller: Spiller, recipe: Recipe) -> Labels:
    layout, parts = spiller.layout, []
    for frame in spiller.frames():
        if clash := {recipe.name, LABEL_END} & set(frame):
            raise InputError(f"The data already has {listing(clash)}. Rename it, or set name.")
        price = require_column(recipe.price, "price", list(frame))
        parts.append(frame[[*frame.columns.intersection(layout.keys.values()), price]].copy())
    spelling = Spelling(layout.keys["date"], layout.keys.get("asset"), spiller.date_format)
    return index_labels(pd.concat(parts, ignore_index=True), spelling, recipe)


def _write(
    tables: Iterator[tuple[pa.Table, np.ndarray]], partitions: set[str], path: Path, as_one: bool
) -> None:
    with ExitStack() as closing:
        for number, (table, bounds) in enumerate(tables):
            if not (as_one and number):
                closing.close()
                file = path if as_one else path / f"part-{number:05}.parquet"
                file.parent.mkdir(exist_ok=True)
                sink = closing.enter_context(file.open("wb"))
                writer = closing.enter_context(_writer(sink, described(table.schema, partitions)))
            for start, stop in pairwise(bounds):
                writer.write_table(table[start:stop], stop - start)


def _writer(sink: IO[bytes], schema: pa.Schema) -> pq.ParquetWriter:
    # Dictionaries of floats only slow both the writing and the reading.
    coded = [each.name for each in schema if not pa.types.is_floating(each.type)]
    return pq.ParquetWriter(sink, schema, use_dictionary=coded)
