"""Scan Parquet files by their key columns, and lay readers that fetch their own dates."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from distimp.errors import InputError
from distimp.panel.columns.cells import padding_rows
from distimp.panel.columns.dates import as_dates
from distimp.panel.columns.keys import Order
from distimp.panel.columns.names import Columns, flat_name
from distimp.panel.files.pieces import OpenPiece, Piece, as_series, stacked_columns
from distimp.panel.files.threads import in_threads
from distimp.panel.joining import LabelSource
from distimp.panel.options import Options
from distimp.panel.roles import Roles
from distimp.panel.rows import Rows, sort_rows
from distimp.panel.sample import floats_to_sample, sample_positions
from distimp.panel.slab import Slab, clear_infinite, dates_per_slab
from distimp.panel.tally import Census, Coding, Tally

SLAB_CELLS = 64_000_000
_KEY_CELLS = 24  # what a row's keys weigh while it is read, in float32 values
_FEW_DECODINGS, _MOST_DECODINGS = 2, 24


@dataclass(frozen=True)
class ParquetReader:
    """Reads some dates from the row groups that hold them."""

    start: int
    stop: int
    pieces: tuple[Piece, ...] = field(repr=False)
    roles: Roles = field(repr=False)
    coding: Coding = field(repr=False)
    labels: LabelSource | None = field(repr=False)

    def read(self) -> Slab:
        roles = self.roles
        chosen, parts = zip(*map(self._keys, self.pieces), strict=True)
        columns = stacked_columns(list(parts))
        values = self._features(chosen, len(columns[roles.date]))
        features = (
            columns[name].array if name in roles.coded else line
            for name, line in zip(roles.features, values, strict=True)
        )
        padding = padding_rows(features, values.shape[1])
        rows = sort_rows(_labelled(columns, roles, self.labels), roles, padding)
        values = _reorder(values, rows)
        for name in roles.categories:
            values[roles.features.index(name)] = self.coding.codes(name, rows)
        slab = self.coding.keys(rows, roles)
        return replace(slab, values=values, infinite=clear_infinite(values))

    def _keys(self, piece: Piece) -> tuple[Order, pa.Table]:
        """Which of a piece's rows fall on our dates, and their key columns."""
        roles = self.roles
        with piece.open(roles.asset) as opened:
            keys = _stored_keys(opened, roles, self.labels)
        date = as_dates(as_series(keys[roles.date]), roles.date, roles.date_format)
        first, last = self.coding.dates[[0, self.stop - self.start - 1]]
        rows = np.flatnonzero((date >= first) & (date <= last))
        if len(rows) and rows[-1] - rows[0] == len(rows) - 1:
            return (run := slice(rows[0], rows[-1] + 1)), keys[run]
        return rows, keys.take(rows)

    def _features(self, chosen: tuple[Order, ...], n_rows: int) -> np.ndarray:
        """The numeric features, in the order in which the rows are stored."""
        features, first = self.roles.features, 0
        numeric = {name: line for line, name in enumerate(features) if name not in self.roles.coded}
        values = np.zeros((len(features), n_rows), np.float32)
        for piece, rows in zip(self.pieces, chosen, strict=True):
            count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
            with piece.open() as opened, np.errstate(over="ignore"):
                for line, column in zip(numeric.values(), opened.numbers([*numeric]), strict=True):
                    values[line, first : first + count] = column[rows]
            first += count
        return values


def sample_pieces(pieces: list[Piece], schema: pa.Schema, options: Options) -> Columns:
    """The rows that `sample_rows` would take, of every column but the unneeded floats."""
    types = dict(zip(map(flat_name, schema.names), schema.types, strict=True))
    floats = floats_to_sample(types, options)
    wanted = [name for name in types if name in floats or not pa.types.is_floating(types[name])]
    bounds = np.cumsum([0, *(piece.n_rows for piece in pieces)])
    positions = sample_positions(int(bounds[-1]))
    owners = np.searchsorted(bounds, positions, "right") - 1
    parts = []
    for owner in np.unique(owners):
        rows = positions[owners == owner] - bounds[owner]
        with pieces[owner].open() as opened:
            parts.append(pa.table({name: opened.table([name])[0].take(rows) for name in wanted}))
    return dict.fromkeys(types, pd.Series([], dtype=float)) | stacked_columns(parts)


def scan_pieces(
    pieces: list[Piece], roles: Roles, labels: LabelSource | None
) -> tuple[Census, tuple[ParquetReader, ...]]:
    """Validate the keys piece by piece, and lay readers over the dates."""
    tally, dated = Tally(roles), {}
    for piece, rows in zip(pieces, in_threads(partial(_scan, roles, labels), pieces), strict=True):
        tally.add(rows)
        if len(rows.date):
            dated[piece] = rows.date[[0, -1]]
    census = tally.census()
    return census, tuple(_readers(census, dated, roles, labels))


def _stored_keys(opened: OpenPiece, roles: Roles, labels: LabelSource | None) -> pa.Table:
    apart = labels.names if labels else ()
    return opened.table(name for name in roles.keys if name not in apart or opened.has(name))


def _labelled(columns: Columns, roles: Roles, labels: LabelSource | None) -> Columns:
    if labels is None:
        return columns
    return labels.load().join(columns, roles.date, roles.asset, roles.date_format)


def _scan(roles: Roles, labels: LabelSource | None, piece: Piece) -> Rows:
    with piece.open(roles.asset) as opened:
        columns = stacked_columns([_stored_keys(opened, roles, labels)])
        padding = padding_rows(_feature_columns(opened, columns, roles), piece.n_rows)
    return sort_rows(_labelled(columns, roles, labels), roles, padding)


def _feature_columns(opened: OpenPiece, keys: Columns, roles: Roles) -> Iterator[np.ndarray]:
    """The features, lazily; as a rule the first few already rule out padding."""
    numeric = [name for name in roles.features if name not in roles.coded]
    batches = [numeric[:1], numeric[1:4], numeric[4:16], numeric[16:]]
    categories = (keys[name].array for name in roles.categories)
    return chain(categories, chain.from_iterable(map(opened.numbers, batches)))


def _readers(
    census: Census, dated: dict[Piece, np.ndarray], roles: Roles, labels: LabelSource | None
) -> Iterator[ParquetReader]:
    coding, spans, pieces = census.coding, census.spans, list(dated)
    first, last = coding.positions(np.array(list(dated.values()))).T
    sizes = np.array([piece.n_rows for piece in pieces])
    step = _dates_per_reader(census, first, last, sizes, len(roles.features))
    for start, stop in pairwise([*range(0, len(coding.dates), step), len(coding.dates)]):
        own = tuple(pieces[each] for each in np.flatnonzero((first < stop) & (last >= start)))
        ends = spans.end[slice(*np.searchsorted(spans.date, [start, stop]))]
        calendar = coding.between(start, max(stop, ends.max(initial=0) + 1))
        own_labels = labels.between(*coding.dates[[start, stop - 1]]) if labels else None
        yield ParquetReader(start, stop, own, roles, calendar, own_labels)


def _dates_per_reader(
    census: Census, first: np.ndarray, last: np.ndarray, sizes: np.ndarray, n_features: int
) -> int:
    """The fewest dates for which a row group is decoded only a few times, memory allowing."""
    least = dates_per_slab(census.coding.is_series)
    most = max(least, SLAB_CELLS // ((n_features + _KEY_CELLS) * int(census.rows_per_date.max())))
    for step in range(least, most + 1, least):
        decodings = np.average(last // step - first // step + 1, weights=sizes)
        if decodings <= _FEW_DECODINGS:
            break
    if decodings > _MOST_DECODINGS:
        raise InputError(
            f"A row group of these files spans {np.average(last - first + 1, weights=sizes):,.0f} "
            f"dates on average, so the data would be decoded {decodings:.0f} times in each pass. "
            "Put it in date order once, with `distimp convert DATA --out FOLDER`, and use that."
        )
    return step


def _reorder(values: np.ndarray, rows: Rows) -> np.ndarray:
    """Keep and sort the rows within the same memory, a feature at a time."""
    if isinstance(rows.order, slice):
        return values
    ordered = values.reshape(-1)[: len(values) * len(rows.order)].reshape(len(values), -1)
    for line in range(len(values)):
        ordered[line] = values[line][rows.order]
    return ordered
