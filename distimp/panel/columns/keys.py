"""Sort a table's rows by date and asset, refusing a key that is missing or repeated."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from distimp.errors import InputError
from distimp.panel.columns.cells import asset_codes
from distimp.panel.columns.dates import NO_DATE, as_dates, settle_format, show_date
from distimp.panel.columns.names import Columns

Order = np.ndarray | slice
EVERY_ROW = slice(None)


@dataclass(frozen=True)
class Keys:
    """Each row's date, as `as_dates` gives it, and its place among the sorted `assets`."""

    date: np.ndarray
    stock: np.ndarray
    assets: np.ndarray
    order: Order  # sorts the rows by both
    date_format: str | None

    @classmethod
    def of(
        cls, columns: Columns, date: str, asset: str | None, date_format: str | None, where: str
    ) -> Self:
        """The keys of a whole table."""
        return cls.of_rows(columns, date, asset, settle_format(columns[date], date_format), where)

    @classmethod
    def of_rows(
        cls,
        columns: Columns,
        date: str,
        asset: str | None,
        date_format: str | None,
        where: str,
        rows: Order = EVERY_ROW,
    ) -> Self:
        """The keys of some rows of a table whose date format is settled."""
        dates = as_dates(columns[date], date, date_format)
        stock, assets = np.zeros(len(dates), np.int32), np.array([""], object)
        if asset:
            stock, assets = asset_codes(columns[asset])
        dates, stock = dates[rows], stock[rows]
        for name, missing in ((date, dates == NO_DATE), (asset, stock < 0)):
            if missing.any():
                raise InputError(
                    f"Column {name!r} is empty in {missing.sum():,} rows of {where}. "
                    "Every row needs its date and asset: fill them in, or delete those rows."
                )
        order, twice = _sort(dates, stock, len(assets))
        if len(twice):
            raise _repeated(show_date(dates[twice[0]], date_format), assets[stock[twice[0]]], where)
        return cls(dates, stock, assets, order, date_format)

    @cached_property
    def calendar(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's place among the sorted dates, and those dates."""
        return pd.factorize(self.date, sort=True)

    def cells(self, dates: np.ndarray, assets: np.ndarray) -> np.ndarray:
        """Each row's place in a grid of sorted dates x assets that include ours."""
        day, own = self.calendar
        down, across = np.searchsorted(dates, own), np.searchsorted(assets, self.assets)
        return down[day] * len(assets) + across[self.stock]


def _sort(date: np.ndarray, stock: np.ndarray, n_assets: int) -> tuple[Order, np.ndarray]:
    """The order of the rows, and those that repeat another's key."""
    later, same = date[1:] > date[:-1], date[1:] == date[:-1]
    if (later | (same & (stock[1:] > stock[:-1]))).all():
        return EVERY_ROW, np.zeros(0, int)
    key = pd.factorize(date, sort=True)[0] * n_assets + stock
    order = np.argsort(key)
    return order, order[1:][np.diff(key[order]) == 0]


def _repeated(day: str, asset: str, where: str) -> InputError:
    if not asset:
        return InputError(
            f"The date {day} is repeated in {where}, and no asset column was found. "
            "Name the asset column with asset=, or keep one row for each date."
        )
    return InputError(
        f"The key ({day}, {asset!r}) is repeated in {where}. Keep one row for each date and asset."
    )
