"""The rows and columns that are looked at to tell what each column is."""

from collections.abc import Collection

import numpy as np

from distimp.panel.columns.names import Columns, usual_keys
from distimp.panel.options import Options

_RUNS, _RUN_ROWS = 8, 1024


def sample_positions(n_rows: int) -> np.ndarray:
    """Runs of rows from all over a table."""
    if n_rows <= _RUNS * _RUN_ROWS:
        return np.arange(n_rows)
    starts = np.linspace(0, n_rows - _RUN_ROWS, _RUNS).astype(int)
    return (starts[:, None] + np.arange(_RUN_ROWS)).ravel()


def sample_rows(columns: Columns, n_rows: int, floats: set[str]) -> Columns:
    """A sample of the rows; columns of floats come whole unless their values are needed."""
    rows = sample_positions(n_rows)
    return {
        name: column.take(rows) if column.dtype.kind != "f" or name in floats else column
        for name, column in columns.items()
    }


def floats_to_sample(names: Collection[str], options: Options) -> set[str]:
    """The columns whose values `assign_roles` looks at even if they are floats."""
    given = (options.date, options.asset, options.label_end, *options.transform.neutralise)
    named = {name.strip().casefold() for name in given if name}
    keys = {*usual_keys("date", names), *usual_keys("asset", names)}
    return keys | {name for name in names if name.strip().casefold() in named}
