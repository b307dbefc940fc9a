"""Drop the remarks from a block of parsed text, and read the numbers that Arrow could not."""

from collections.abc import Collection
from contextlib import suppress
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distimp.panel.columns.cells import parse_numbers, tidy_text

REMARK = r"^\s*$|^\s*(#|[^\d\s][^,;|\t]*([:：]|\S \S))|^[^\d,;|\t]+$"
_TOTALS = ("Total", "Totals", "合计", "总计")
_COLUMNS_SAMPLED, _CELLS_SAMPLED = 50, 100


def without_remarks(table: pa.Table) -> pa.Table:
    """Drop a total, and empty rows and source lines that are padded to the table's width."""
    if all(each.null_count for each in table.itercolumns() if not _is_text(each)):
        table = table.filter(_has_data(table))
    return table[:-1] if len(table) and table[0][-1].as_py() in _TOTALS else table


def marked_cells(table: pa.Table, settled: Collection[str]) -> list[list[str]]:
    """Some cells with a point or a comma, from the text columns that aren't `settled`."""
    names = (each.name for each in table.schema if pa.types.is_string(each.type))
    columns = (table[name] for name in names if name not in settled)
    marked = (each.filter(pc.match_substring_regex(each, "[.,]")) for each in columns)
    return [each[:_CELLS_SAMPLED].to_pylist() for each in islice(marked, _COLUMNS_SAMPLED)]


def with_numbers(table: pa.Table, settled: Collection[str], decimal: str) -> pa.Table:
    """Columns that aren't `settled` as numbers where all their cells are, and no empty margin."""
    for place, name in reversed(list(enumerate(table.schema.names))):
        if name.startswith("Unnamed: ") and table[place].null_count == len(table):
            table = table.remove_column(place)
        elif name not in settled and table.field(place).type in (pa.string(), pa.binary()):
            # The cast fails if the file is not all in the encoding of its start.
            text = tidy_text(table[place].cast(pa.string()).combine_chunks())
            table = table.set_column(place, name, _numbers_if_all(text, decimal))
    return table


def _has_data(table: pa.Table) -> np.ndarray:
    typed = (each.is_valid() for each in table.columns if not _is_text(each))
    keep = np.array(reduce(pc.or_, typed, pa.repeat(False, len(table))))
    rows = table.filter(~keep)
    texts = [tidy_text(each.cast(pa.string())) for each in rows.columns if _is_text(each)]
    filled = sum(each.is_valid().to_numpy() for each in texts)
    remarks = sum(pc.match_substring_regex(t, REMARK).fill_null(False).to_numpy() for t in texts)
    keep[~keep] = (filled > 1) | (filled > remarks)
    return keep


def _is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_dictionary(column.type)


def _numbers_if_all(text: pa.Array, decimal: str) -> pa.Array:
    """Numbers, or else text with decimal points, in which the panel will name the bad cell."""
    first = text.drop_null()[:4096]
    if len(first) and parse_numbers(first, decimal).null_count == len(first):
        return text
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.int64())
    numbers = parse_numbers(text, decimal)
    if numbers.null_count == text.null_count:
        return numbers
    # Where every cell has a decimal point after all, 1.234 is no thousand.
    if decimal == "." or parse_numbers(text).null_count == text.null_count:
        return text
    return pc.coalesce(numbers.cast(pa.string()), text)
