"""Turn a column's cells, as people write them, into numbers, text or stock codes."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from distimp.errors import InputError

MISSING = (
    *("", "-", "--", "---", "—", "——", "–", ".", "?", "\\N"),
    *("NaN", "nan", "NAN", "NaT", "NA", "N/A", "n/a", "N.A.", "<NA>", "NULL", "null", "None"),
    *("#N/A", "#N/A N/A", "#NA", "#DIV/0!", "#VALUE!", "#NUM!", "#NULL!"),
)
# A class or a category may well be called "-" or "None".
MISSING_WORD = tuple(set(MISSING) - {"-", ".", "?", "None"})
_UNITS = {"": 1, "%": 1e-2, "‰": 1e-3, "万": 1e4, "亿": 1e8, "万亿": 1e12}
_REWRITES = (
    (r"(?i)^true$", "1"),
    (r"(?i)^false$", "0"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^(?:−|'-)(.+)$|^(.*\d)-$", r"-\1\2"),
    (r"^([-+]?) ?[$¥€£] ?| ?[$¥€£元]$", r"\1"),
)


def _number_pattern(point: str, thousands: str) -> str:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|\d+"
    digits = rf"(?:(?:{whole})(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d+)?"
    return rf"^(?P<digits>[-+]?(?:{digits}|(?i:inf|infinity))) ?(?P<unit>{'|'.join(_UNITS)})$"


def is_numeric(column: pd.Series) -> bool:
    """Whether the column's type is a real number or a flag."""
    return column.dtype.kind in "biuf"


def as_text(column: pd.Series | pd.Index, missing: Collection[str] = MISSING) -> pa.Array:
    """The cells as trimmed text, with null for every spelling of a missing value."""
    if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all():
        column = column.astype("Int64")  # one gap makes pandas hold whole numbers as floats
    if column.dtype == object and infer_dtype(column) == "bytes":
        column = column.map(lambda cell: cell.decode(errors="backslashreplace"), na_action="ignore")
    text = pa.array(column.astype("string[pyarrow]"), pa.large_string())
    return tidy_text(text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text, missing)


def tidy_text(text: pa.Array, missing: Collection[str] = MISSING) -> pa.Array:
    """Trim Arrow text, and make every spelling of a missing value null."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(text, pa.array(missing, text.type)), None, text)


def parse_numbers(text: pa.Array, decimal: str = ".") -> pa.Array:
    """Read tidy text such as `1,234.5`, `12%` or `3.2亿`; null where it is no number."""
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.float64())
    text = pc.utf8_normalize(text, "NFKC")
    for pattern, replacement in _REWRITES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    thousands = "," if decimal == "." else "."
    digits, unit = pc.extract_regex(text, _number_pattern(decimal, thousands)).flatten()
    digits = pc.replace_substring_regex(digits, rf"[{thousands} '’]", "")
    numbers = pc.replace_substring(digits, decimal, ".").cast(pa.float64())
    return pc.multiply(
        numbers, pc.take(list(map(float, _UNITS.values())), pc.index_in(unit, pa.array(_UNITS)))
    )


def holds_numbers(column: pd.Series) -> bool:
    """Whether a column is numeric, or text of which half or more reads as numbers."""
    if is_numeric(column) or column.dtype.kind in "mMc":
        return is_numeric(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    text = as_text(column).drop_null()
    # One bad spelling, however often it stands there, must not outvote the numbers.
    return any(
        2 * parse_numbers(cells[:512]).null_count <= len(cells[:512])
        for cells in (text, text.unique())
    )


def as_numbers(column: pd.Series, name: str) -> np.ndarray:
    """The column as float64, refusing a cell that is neither a number nor missing."""
    if is_numeric(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    text = as_text(column)
    numbers = parse_numbers(text)
    if numbers.null_count > text.null_count:
        bad = text.filter(pc.and_(text.is_valid(), numbers.is_null()))
        raise InputError(
            f"Column {name!r} holds numbers, but {len(bad):,} of its cells can't be read as one, "
            f"such as {bad[0].as_py()[:60]!r}. Correct or empty those cells, or exclude the column."
        )
    return numbers.to_numpy(zero_copy_only=False)


def padding_rows(features: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """The rows in which every feature is missing; reads on only while there may be one."""
    rows = None
    for values in features:
        rows = np.flatnonzero(pd.isna(values)) if rows is None else rows[pd.isna(values[rows])]
        if not len(rows):
            break
    return np.arange(n_rows) if rows is None else rows


def factorize(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each row's place among the distinct cells, or -1; for categories, without hashing."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return pd.factorize(column)
    codes, categories = column.array.codes, column.dtype.categories
    used = np.zeros(len(categories) + 1, bool)
    used[codes] = True
    if used[:-1].all():
        return codes, categories
    return np.append(np.cumsum(used[:-1]) - 1, -1)[codes], categories[used[:-1]]


def asset_codes(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place among the assets' sorted texts (-1 if it has none), and those texts.

    Short whole numbers are padded to six digits, so that a stock whose leading zeros a
    spreadsheet has dropped is still the same stock.
    """
    codes, distinct = factorize(column)
    text = as_text(distinct, ("", "--", "NaN", "nan", "#N/A"))  # NA and NAN are tickers
    text = pc.utf8_normalize(text, "NFKC")  # full-width digits
    text = pc.replace_substring_regex(text, r"""^(?:'|=")?(\d+)(?:\.0|")?$""", r"\1")
    short = pc.match_substring_regex(text, r"^(0|[1-9]\d{0,4})$")
    text = pc.if_else(short, pc.utf8_lpad(text, 6, "0"), text)
    names = text.drop_null().unique().sort()
    places = pc.index_in(text, names).fill_null(-1).to_numpy()
    return np.append(places, np.int32(-1))[codes], names.to_numpy(zero_copy_only=False)


@lru_cache(maxsize=1 << 16)
def plain_name(name: str) -> str:
    """A column's name without case, spaces or punctuation, to compare with usual names."""
    return re.sub(r"[\W_]+", "", name).casefold()
