"""The columns of a pandas, Polars or Arrow table, by name."""

from typing import Any

import pandas as pd
import pyarrow as pa

from distimp.errors import InputError
from distimp.panel.columns.names import flat_name, require_distinct
from distimp.panel.columns.stacking import plain_types


def is_table(data: object) -> bool:
    """Whether this is data in memory, as against paths."""
    return hasattr(data, "columns") or hasattr(data, "__arrow_c_stream__")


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
