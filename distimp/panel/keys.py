"""Number a table's dates and assets, refusing a key that is missing or repeated."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from distimp.errors import InputError
from distimp.panel.cells import asset_codes
from distimp.panel.dates import NO_DATE, as_dates, settle_format, show_date
from distimp.panel.names import Columns


@dataclass(frozen=True)
class Keys:
    """The sorted dates and assets, each row's place among them, and the rows in that order."""

    dates: np.ndarray
    assets: np.ndarray
    day: np.ndarray
    stock: np.ndarray
    order: np.ndarray
    date_format: str | None

    @classmethod
    def of(
        cls, columns: Columns, date: str, asset: str | None, date_format: str | None, where: str
    ) -> "Keys":
        date_format = settle_format(columns[date], date_format)
        day, dates = pd.factorize(as_dates(columns[date], date, date_format), sort=True)
        stock, assets = asset_codes(columns[asset]) if asset else (0 * day, np.array([""], object))
        if not len(day) or dates[0] == NO_DATE or stock.min() < 0:
            raise InputError(f"Every row of {where} needs its date and asset. Fill in the gaps.")
        key = day * len(assets) + stock
        order = np.argsort(key)
        if len(twice := order[1:][np.diff(key[order]) == 0]):
            raise repeated_key(dates[day[twice[0]]], date_format, assets[stock[twice[0]]], where)
        return cls(dates, assets, day, stock, order, date_format)


def repeated_key(date: int, date_format: str | None, asset: str, where: str) -> InputError:
    """The refusal of two rows for one key; `asset` is empty if there is no such column."""
    day = show_date(date, date_format)
    if not asset:
        return InputError(
            f"The date {day} is repeated in {where}, and no asset column was found. "
            "Name the asset column with asset=, or keep one row for each date."
        )
    return InputError(
        f"The key ({day}, {asset!r}) is repeated in {where}. Keep one row for each date and asset."
    )
