"""Read a file that gives each date a regime."""

import pandas as pd

from distimp.errors import InputError, listing
from distimp.panel.columns.dates import as_dates, date_index, settle_format
from distimp.panel.columns.names import require_date
from distimp.panel.columns.stacking import stack
from distimp.panel.files.finding import Paths, find_files
from distimp.panel.files.formats import read_tables
from distimp.panel.files.spelling import Spelling


def read_regimes(path: Paths) -> pd.Series:
    """The regimes by date, from a table of two columns in any format that `read_panel` reads."""
    tables = [t for file in find_files(path) for t in read_tables(file, Spelling())]
    columns = dict(stack(tables).to_pandas(date_as_object=False).items())
    if len(columns) != 2:
        raise InputError(f"{path} must have a date and a regime column, not {listing(columns)}.")
    name = require_date(None, columns)
    written, (regimes,) = columns.pop(name), columns.values()
    date_format = settle_format(written, None)
    return regimes.set_axis(date_index(as_dates(written, name, date_format), date_format))
