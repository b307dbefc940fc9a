"""Tell factors from the other columns that a table carries along."""

import re

import numpy as np
import pandas as pd

from distimp.panel.columns.cells import as_text, holds_numbers, is_numeric, plain_name
from distimp.panel.columns.names import UNNAMED, USUAL_NAMES

_BY_NAME = {
    name: reason
    for reason, names in {
        "a row counter": "no idx row rowid rownum rownumber 序号 编号 行号",
        "an identifier": " ".join(USUAL_NAMES["asset"]) + " permco innercode companycode",
        "a date": USUAL_NAMES["date"][0] + " labelend",
        "a status flag": "status tradestatus 状态 交易状态",
    }.items()
    for name in names.split()
}
# Short names that honest factors have too, such as DT for debt to assets.
_ALSO_FACTORS = {"asset", "dt", "ric", "stock"}
_DATE_NAME = re.compile(r"(?i).*(_date|_dt|日期)")
_ENOUGH = 8


def why_no_factor(name: str, sample: pd.Series, date: np.ndarray, asset: np.ndarray) -> str | None:
    """Why a column is no factor, going by its name and by a sample with its rows' keys."""
    plain, kind = plain_name(name), sample.dtype.kind
    if UNNAMED.fullmatch(name):
        return "a saved index"
    if plain in _BY_NAME and not (kind == "f" and plain in _ALSO_FACTORS):
        return _BY_NAME[plain]
    if kind in "bf" or isinstance(sample.dtype, pd.CategoricalDtype):
        return None
    if kind in "mM":
        return "a date"
    if not holds_numbers(sample):
        return "text"
    if not is_numeric(sample) and _is_zero_padded(sample):
        return "an identifier"
    whole = pd.to_numeric(sample, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if _DATE_NAME.fullmatch(name) and (whole > 1800_01_01).any():
        return "a date"
    return _counts_what(whole, date, asset) if (whole % 1 == 0).all() else None


def _is_zero_padded(sample: pd.Series) -> bool:
    cells = as_text(sample).drop_null().unique().to_pylist()
    same_length = len(set(map(len, cells))) == 1 and all(map(str.isdecimal, cells))
    return same_length and any(len(cell) > 1 and cell[0] == "0" for cell in cells)


def _counts_what(values: np.ndarray, date: np.ndarray, asset: np.ndarray) -> str | None:
    """What a column of whole numbers merely enumerates, if anything."""
    n_values = len(pd.unique(values))
    if n_values < _ENOUGH:
        return None
    if n_values == len(values):
        orders = (np.arange(n_values), np.lexsort((asset, date)), np.lexsort((date, asset)))
        if np.ptp(values) == n_values - 1 or any(_is_monotone(values[each]) for each in orders):
            return "a row counter"
    elif (by_date := _one_each(values, date, n_values)) is not None and _is_monotone(by_date):
        return "a counter of dates"
    elif _one_each(values, asset, n_values) is not None and len(values) >= 2 * n_values:
        return "an identifier"
    within_date = date[1:] == date[:-1]
    if within_date.sum() >= _ENOUGH and (np.diff(values)[within_date] == 1).all():
        return "a row counter"
    return None


def _one_each(values: np.ndarray, key: np.ndarray, n_values: int) -> np.ndarray | None:
    """Each key's value, in the keys' order, if keys and values pair off exactly."""
    codes, keys = pd.factorize(key, sort=True)
    own = np.empty(len(keys))
    own[codes] = values
    return own if len(keys) == n_values and (own[codes] == values).all() else None


def _is_monotone(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())
