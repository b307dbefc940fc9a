"""Join long tables and date x stock matrices on their keys."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from distimp.errors import InputError
from distimp.panel.cells import asset_codes
from distimp.panel.dates import NO_DATE, PERIODS, as_dates, date_index, settle_format
from distimp.panel.keys import repeated_key
from distimp.panel.names import UNNAMED


@dataclass(frozen=True)
class Side:
    """A long table, or the matrix of a factor."""

    frame: pd.DataFrame
    factor: str | None
    where: str


@dataclass(frozen=True)
class _Axes:
    """A side's dates and assets: each row's, or a matrix's rows' and columns'."""

    date: np.ndarray
    date_format: str | None
    asset: np.ndarray
    assets: np.ndarray


def outer_join(sides: list[Side], date: str, asset: str, date_format: str | None) -> pd.DataFrame:
    """A row for every key of any side, in order."""
    has_assets = [side.factor is not None or asset in side.frame for side in sides]
    axes = [_axes(side, date, asset, date_format) for side in sides]
    _require_alike(sides, has_assets, "assets")
    _require_alike(sides, [each.date_format == PERIODS for each in axes], "integer periods")
    dates = np.unique(np.concatenate([pd.unique(each.date) for each in axes]))
    assets = np.unique(np.concatenate([each.assets for each in axes]))
    parts = [
        _keyed(side, side.frame.drop(columns=[date, asset], errors="ignore"), own, dates, assets)
        for side, own in zip(sides, axes, strict=True)
    ]
    joined = pd.concat(parts, axis=1, sort=True)
    day, stock = np.divmod(joined.index.to_numpy(), len(assets))
    joined.index = pd.RangeIndex(len(joined))
    keys = pd.DataFrame({date: date_index(dates[day], axes[0].date_format)})
    if has_assets[0]:
        keys[asset] = pd.Categorical.from_codes(stock, assets)
    return pd.concat([keys, joined], axis=1)


def _axes(side: Side, date: str, asset: str, date_format: str | None) -> _Axes:
    frame = side.frame
    stocks = frame.get(asset) if side.factor is None else pd.Series(frame.columns.drop(date))
    codes, names = asset_codes(pd.Series(["0"]) if stocks is None else stocks)
    date_format = settle_format(frame[date], date_format)
    stamps = as_dates(frame[date], date, date_format)
    if (stamps == NO_DATE).any() or (codes < 0).any():
        raise InputError(f"{side.where} has a row with no date or asset. Fill it in, or delete it.")
    return _Axes(stamps, date_format, codes, names)


def _keyed(
    side: Side, cells: pd.DataFrame, own: _Axes, dates: np.ndarray, assets: np.ndarray
) -> pd.DataFrame:
    """A side's values, indexed by one number that stands for the date and the asset."""
    day = np.searchsorted(dates, own.date) * len(assets)
    stock = np.searchsorted(assets, own.assets)[own.asset]
    keys = pd.Index(day + stock if side.factor is None else (day[:, None] + stock).ravel())
    if not keys.is_unique:
        day, stock = divmod(keys[keys.duplicated()][0], len(assets))
        raise repeated_key(dates[day], own.date_format, assets[stock], side.where)
    if side.factor is None:
        # Saved indexes would clash, and mean nothing once the rows are joined.
        return cells.drop(columns=list(filter(UNNAMED.fullmatch, cells))).set_axis(keys)
    return pd.DataFrame({side.factor: _flat(cells)}, keys)


def _flat(matrix: pd.DataFrame) -> np.ndarray:
    # A stock with no value at all has no type of its own.
    odd = matrix.select_dtypes(exclude=["number", "bool"])
    if odd.notna().any(axis=None):
        return matrix.to_numpy(object).ravel()
    kind = np.float32 if set(matrix.dtypes) == {np.dtype(np.float32)} else np.float64
    return matrix.to_numpy(kind, na_value=np.nan).ravel()


def _require_alike(sides: list[Side], has: list[bool], what: str) -> None:
    if any(has) and not all(has):
        one, other = (sides[has.index(way)].where for way in (True, False))
        raise InputError(
            f"{one} has {what} and {other} has not, so they can't be joined. Give them like keys."
        )
