"""Labels from prices, each with the date on which it becomes known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from distimp.errors import InputError, listing, require_count
from distimp.panel.columns.cells import as_numbers
from distimp.panel.columns.dates import PERIODS, date_index
from distimp.panel.columns.keys import Keys
from distimp.panel.columns.names import Columns, find_key, require_column, require_date, usual_keys
from distimp.panel.columns.tables import as_frame, frame_columns, is_table
from distimp.panel.files.finding import find_files
from distimp.panel.files.layouts import Layout
from distimp.panel.files.loading import load_frame
from distimp.panel.files.spelling import Spelling

LABEL_END = "label_end"
_KINDS = ("return", "excess", "direction", "quantile")


@dataclass(frozen=True)
class Recipe:
    """How labels are made from prices; see `forward_labels`."""

    price: str
    horizon: int
    lag: int
    kind: str
    quantile: float
    name: str

    def __post_init__(self) -> None:
        require_count("horizon, for labels from prices,", self.horizon, 1)
        require_count("lag", self.lag, 0)
        if self.kind not in _KINDS:
            raise InputError(f"kind must be one of {listing(_KINDS)}, not {self.kind!r}.")
        if not isinstance(self.quantile, float) or not 0 < self.quantile <= 0.5:
            raise InputError(f"quantile must be above 0 and at most 0.5, not {self.quantile!r}.")

    @classmethod
    def asked(
        cls, price: str | None, horizon: int | None, name: str, **options: Any
    ) -> "Recipe | None":
        """None without a price. A lag would then be ignored, and the purge fall short by it."""
        given = {option: value for option, value in options.items() if value is not None}
        if price is not None:
            usual: dict[str, Any] = {"lag": 1, "kind": "return", "quantile": 0.3}
            return cls(price, horizon or 0, name=name, **usual | given)
        if given:
            raise InputError(
                f"{next(iter(given))} is for labels from prices. Set price too, or leave it out. "
                "For a label that you made, horizon includes the execution lag."
            )
        return None

    def describe(self) -> str:
        return (
            f"{self.name!r} was made from {self.price!r}, of kind {self.kind!r}: "
            f"bought {self.lag} and sold {self.lag + self.horizon} dates after each row's date, "
            "or later if suspended."
        )

    def make(self, columns: Columns, spelling: Spelling) -> dict[str, pd.Series]:
        """The keys as they came, the label and its end, for each row."""
        date = require_date(spelling.date, columns)
        asset = find_key("asset", spelling.asset, columns)
        price = require_column(self.price, "price", columns)
        keys = Keys.of(columns, date, asset, spelling.date_format, "the prices")
        prices = as_numbers(columns[price], price)
        day, dates = keys.calendar
        gain, end = _gains(day, keys.stock, prices, self.lag, self.horizon)
        label = self._shape(gain, day, end == day + self.lag + self.horizon, asset)
        ends = pd.Series(date_index(dates[end], keys.date_format))
        ends = ends.astype("Int64") if keys.date_format == PERIODS else ends
        made = {self.name: pd.Series(label), LABEL_END: ends.where(~np.isnan(label))}
        return {name: columns[name] for name in (date, asset) if name} | made

    def _shape(
        self, gain: np.ndarray, day: np.ndarray, on_time: np.ndarray, asset: str | None
    ) -> np.ndarray:
        if self.kind == "return":
            return gain
        if self.kind == "direction":
            return np.where(np.isnan(gain), np.nan, gain > 0)
        if asset is None:
            raise InputError(f"kind {self.kind!r} compares assets, but no asset column was found.")
        # A suspended stock's late return in the benchmark would postpone every label of its date.
        peers = pd.Series(np.where(on_time, gain, np.nan)).groupby(day)
        if self.kind == "excess":
            return gain - peers.transform("mean").to_numpy()
        low, high = (
            peers.transform("quantile", q).to_numpy() for q in (self.quantile, 1 - self.quantile)
        )
        top, bottom = gain >= high, gain <= low
        return np.where(top == bottom, np.nan, top)


def forward_labels(
    prices: Any,
    horizon: int,
    *,
    price: str | None = "close",
    lag: int = 1,
    kind: str = "return",
    quantile: float = 0.3,
    name: str = "label",
    date: str | None = None,
    asset: str | None = None,
    date_format: str | None = None,
    storage_options: dict[str, Any] | None = None,
) -> pd.DataFrame:
    """Make forward-looking labels from adjusted prices, in any row order.

    A stock is bought `lag` dates after the row's date and sold `horizon` dates after that. If it
    has no positive price on either date, the trade waits for its next price.

    Parameters
    ----------
    prices : table or paths
        A long table, or anything that `read_panel` reads.
    horizon : int
        How many of the table's dates the stock is held.
    price : str or None
        The column of prices; None if `prices` is a date x stock frame.
    lag : int
        The dates between knowing the factors and trading.
    kind : {"return", "excess", "direction", "quantile"}
        The simple return; that less the date's mean; 1 if it is positive, else 0; or 1 for the
        date's top `quantile`, 0 for its bottom one and no label between.
    quantile : float
        The share of stocks at each end, for kind "quantile".
    name : str
        What to call the label.
    date, asset, date_format, storage_options
        As in `read_panel`.

    Returns
    -------
    pandas.DataFrame
        For each row of `prices`: its date and asset, the label and `label_end`, the date of sale.

    Examples
    --------
    >>> prices = pd.DataFrame({"date": [1, 2, 3, 4], "close": [10.0, 10.0, 15.0, 12.0]})
    >>> forward_labels(prices, 1).round(2).head(2)
       date  label  label_end
    0     1    0.5          3
    1     2   -0.2          4
    """
    spelling = Spelling(date, asset, date_format)
    recipe = Recipe(price or "close", horizon, lag, kind, quantile, name)
    if not is_table(prices):
        files = find_files(prices, storage_options)
        frame = load_frame(files, Layout(spelling, recipe.price), recipe.price)
    elif price is None:
        frame = long_frame(as_frame(prices), recipe.price)
    else:
        frame = as_frame(prices)
    return pd.DataFrame(recipe.make(frame_columns(frame), spelling))


def long_frame(matrix: pd.DataFrame, name: str) -> pd.DataFrame:
    """A date x stock frame, with its dates as the index or a column, as date, asset and `name`."""
    if dated := usual_keys("date", map(str, matrix.columns)):
        matrix = matrix.set_index(dated[0])
    cells = matrix.rename_axis(index="date", columns="asset").stack(future_stack=True)
    return cells.rename(name).reset_index()


def _gains(
    day: np.ndarray, stock: np.ndarray, prices: np.ndarray, lag: int, horizon: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's return, NaN if the stock is never sold, and the day of the sale."""
    stride = int(day.max(initial=0)) + 1
    key = stock * np.int64(stride) + day
    order = np.argsort(key)
    traded = order[(np.isfinite(prices) & (prices > 0))[order]]
    keys, quotes = (
        np.append(key[traded], np.iinfo(np.int64).max // 2),
        np.append(prices[traded], np.nan),
    )
    bought = np.searchsorted(keys, key[order] + lag)
    sold = np.minimum(np.searchsorted(keys, keys[bought] + horizon), len(traded))
    gain, end = np.empty(len(key)), np.empty(len(key), np.int64)
    same_stock = keys[sold] // stride == stock[order]
    gain[order] = np.where(same_stock, quotes[sold] / quotes[bought] - 1, np.nan)
    end[order] = keys[sold] % stride
    return gain, end
