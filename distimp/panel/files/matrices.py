"""Date x stock matrices, as long tables."""

import numpy as np
import pyarrow as pa

from distimp.panel.columns.names import require_distinct
from distimp.panel.columns.stacking import common_type


def melt(matrix: pa.Table, asset: str, factor: str) -> pa.Table:
    """A row for each cell, date by date; the matrix's first column is the date."""
    date, *stocks = matrix.schema.names
    require_distinct([date, asset, factor], f"With its keys, the matrix of {factor!r}")
    dates = matrix[0].combine_chunks()
    dates = dates.dictionary_encode() if pa.types.is_string(dates.type) else dates
    day = np.repeat(np.arange(len(matrix), dtype=np.int32), len(stocks))
    stock = np.tile(np.arange(len(stocks), dtype=np.int32), len(matrix))
    return pa.table(
        {
            date: dates.take(day),
            asset: pa.DictionaryArray.from_arrays(stock, pa.array(stocks, pa.string())),
            factor: _by_stock(matrix.remove_column(0)).take(stock * np.int64(len(matrix)) + day),
        }
    )


def _by_stock(cells: pa.Table) -> pa.Array:
    kinds = set(cells.schema.types)
    kind = common_type(kinds)
    if pa.types.is_boolean(kind) or pa.types.is_null(kind):
        kind = pa.float64()
    columns = (
        cells.columns if kinds == {kind} else [each.cast(kind, False) for each in cells.columns]
    )
    return pa.chunked_array([c for each in columns for c in each.chunks], kind).combine_chunks()
