"""Turn a column of dates, however they are written, into whole numbers that sort."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from distimp.errors import InputError
from distimp.panel.columns.cells import as_text, factorize

NO_DATE = np.iinfo(np.int64).min
PERIODS = "integer"

# What a column of numbers means when all of them lie in a range.
_NUMBER_FORMATS = {
    "excel": (20_000, 60_000),
    "%Y%m%d": (1800_01_01, 2300_01_01),
    "s": (3e8, 5e9),
    "%Y%m%d%H%M": (1800e8, 2300e8),
    "ms": (3e11, 5e12),
    "%Y%m%d%H%M%S": (1800e10, 2300e10),
    "us": (3e14, 5e15),
    "ns": (3e17, 5e18),
}
_PLAIN = re.compile(r"\d{4}-\d\d?-\d\d?")
_YEAR_FIRST = r"^(\d{4}) ?[-/.年] ?(\d\d?)(?: ?[-/.月] ?(\d\d?)[日号]?|月)?(?:[ T]+(.*))?$"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b"
_ZONE = r"(?<=:\d\d)(\.\d+)? ?(?:Z|UTC|[-+]\d\d:?\d\d)$"


def settle_format(sample: pd.Series, date_format: str | None) -> str | None:
    """Decide once what dates written as numbers mean, so that all pieces are read alike."""
    if date_format or sample.dtype.kind == "M":
        return date_format
    distinct = _distinct(sample)[1].dropna()
    if distinct.dtype.kind not in "iuf" or distinct.empty:
        return None
    if distinct.between(*_NUMBER_FORMATS["%Y%m%d"]).mean() >= 0.5:
        return "%Y%m%d"  # so that a stray number is shown, and doesn't turn the rest into periods
    low, high = distinct.min(), distinct.max()
    fitting = (name for name, span in _NUMBER_FORMATS.items() if span[0] <= low <= high < span[1])
    return next(fitting, PERIODS)


def as_dates(column: pd.Series, name: str, date_format: str | None) -> np.ndarray:
    """Microseconds since 1970 in local time, or integer periods; NO_DATE where missing."""
    if column.dtype.kind == "M":
        return _microseconds(column)
    codes, distinct = _distinct(column)
    present = distinct.dropna()
    parsed = _parse(present, name, date_format)
    if parsed.isna().any():
        wanted = f"the format {date_format!r}" if date_format else "a date such as 2023-03-17"
        raise InputError(
            f"Column {name!r} holds {str(present[parsed.isna()].iloc[0])[:60]!r}, which is not "
            f"{'a whole number' if date_format == PERIODS else wanted}. "
            "Correct the cell, or say how dates are written with date_format, such as '%d/%m/%Y'."
        )
    values = np.full(len(distinct) + 1, NO_DATE)
    values[present.index] = _microseconds(parsed) if parsed.dtype.kind == "M" else parsed
    return values[codes]


def date_index(values: np.ndarray, date_format: str | None) -> pd.Index:
    """The inverse of `as_dates`."""
    return pd.Index(values if date_format == PERIODS else values.view("datetime64[us]"))


def show_date(value: int, date_format: str | None) -> str:
    """One date, for a message."""
    return str(date_index(np.array([value], np.int64), date_format).astype(str)[0])


def _microseconds(column: pd.Series) -> np.ndarray:
    if not isinstance(column.dtype, np.dtype):
        column = pd.DatetimeIndex(column).tz_localize(None)
    return column.to_numpy().astype("datetime64[us]", copy=False).view(np.int64)


def _distinct(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's place among the distinct cells, and those as timestamps, numbers or text."""
    codes, cells = factorize(column)
    if isinstance(cells, pd.PeriodIndex):
        cells = cells.to_timestamp()
    if cells.dtype.kind in "Miuf":
        return codes, pd.Series(cells)
    text = pd.Series(as_text(cells).to_pylist(), dtype=object)
    numbers = pd.to_numeric(text, errors="coerce")
    return codes, numbers if numbers.count() == text.count() else text


def _parse(cells: pd.Series, name: str, date_format: str | None) -> pd.Series:
    if cells.dtype.kind == "M" or cells.empty:
        return cells
    if date_format == PERIODS or date_format in {"excel", "s", "ms", "us", "ns"}:
        return _parse_counts(pd.to_numeric(cells, errors="coerce"), date_format)
    text = pd.Series(as_text(cells).to_pylist(), cells.index, dtype=object)
    if date_format is None:
        return _parse_text(text, name)
    # strptime would take 2023031 for the first of March.
    whole = text.mask(text.str.fullmatch(r"\d{7}") & (date_format == "%Y%m%d"))
    try:
        parsed = pd.to_datetime(whole, format=date_format, errors="coerce")
    except ValueError as error:
        raise InputError(f"date_format {date_format!r} can't be used: {error}") from error
    # The format settles what is ambiguous; a second date column may well be written plainly.
    plain = parsed.isna().all() and text.str.match(_YEAR_FIRST).all()
    return _parse_text(text, name) if plain else parsed


def _parse_counts(numbers: pd.Series, unit: str) -> pd.Series:
    if unit == PERIODS:
        return numbers.where(numbers % 1 == 0)
    if unit == "excel":
        numbers, unit = ((numbers - 25_569) * 86_400).round(), "s"
    return pd.to_datetime(numbers, unit=unit, errors="coerce")


def _parse_text(text: pd.Series, name: str) -> pd.Series:
    if all(map(_PLAIN.fullmatch, text)):
        return pd.to_datetime(text, format="%Y-%m-%d", errors="coerce")
    text = text.str.normalize("NFKC").str.replace(_ZONE, r"\1", regex=True)
    text = text.str.replace(_YEAR_LAST, _year_first(text, name), regex=True)
    text = text.str.replace(_YEAR_FIRST, _iso, regex=True)
    parsed = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    if parsed.isna().any():
        spelled = text.where(text.str.contains(r"(?i)[a-z]{3}.*\d\d|\d.*[ap]m$|^\d{4}-?Q\d$"))
        parsed = parsed.fillna(pd.to_datetime(spelled, format="mixed", errors="coerce", utc=True))
    return parsed.dt.tz_localize(None)


def _iso(match: re.Match[str]) -> str:
    year, month, day, time = match.groups()
    return f"{year}-{month:0>2}-{day or '1':0>2} {time or ''}".strip()


def _year_first(text: pd.Series, name: str) -> Callable[[re.Match[str]], str]:
    """How to rewrite 17/03/2023 or 03/17/2023, going by which field passes 12."""
    fields = text.str.extract(_YEAR_LAST).dropna().astype(int)
    day_first, month_first = (fields[0] > 12).any(), (fields[1] > 12).any()
    if len(fields) and day_first == month_first:
        raise InputError(
            f"Column {name!r} has dates such as {text[fields.index[0]]!r}, in which the day and "
            "the month can't be told apart. Set date_format, such as '%d/%m/%Y' or '%m/%d/%Y'."
        )

    def rewrite(match: re.Match[str]) -> str:
        day, month = (match[1], match[2]) if day_first else (match[2], match[1])
        century = "" if len(match[3]) == 4 else "20" if match[3] < "69" else "19"
        return f"{century}{match[3]}-{month}-{day}"

    return rewrite
