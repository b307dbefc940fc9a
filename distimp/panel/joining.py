"""Labels kept apart from the factors, matched to them by date and asset."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd

from distimp.errors import InputError
from distimp.panel.columns.cells import asset_codes
from distimp.panel.columns.dates import PERIODS, as_dates
from distimp.panel.columns.keys import Keys
from distimp.panel.columns.names import Columns, find_key, require_date


class LabelSource(Protocol):
    """Labels, in a form that can be sent to a worker."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def load(self) -> "Labels": ...

    def between(self, first: int, last: int) -> "LabelSource": ...


@dataclass(frozen=True, eq=False)
class Labels:
    """A table of labels, sorted by a key made of the date's place and the asset's."""

    dates: np.ndarray = field(repr=False)
    assets: pd.Index | None = field(repr=False)
    key: np.ndarray = field(repr=False)
    columns: Columns = field(repr=False)
    has_periods: bool

    @classmethod
    def of(
        cls, columns: Columns, date: str | None, asset: str | None, date_format: str | None
    ) -> "Labels":
        """Index a table, whose keys have usual names if none are given."""
        date, asset = require_date(date, columns), find_key("asset", asset, columns)
        keys = Keys.of(columns, date, asset, date_format, "the labels")
        dates = keys.calendar[1]
        key = keys.cells(dates, keys.assets)[keys.order]
        rest = {n: each.iloc[keys.order] for n, each in columns.items() if n not in (date, asset)}
        assets = pd.Index(keys.assets, dtype=object) if asset else None
        return cls(dates, assets, key, rest, keys.date_format == PERIODS)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    def load(self) -> "Labels":
        return self

    def between(self, first: int, last: int) -> "Labels":
        """The labels of some dates only."""
        width = 1 if self.assets is None else len(self.assets)
        start, stop = np.searchsorted(self.dates, [first, last + 1])
        rows = np.arange(*np.searchsorted(self.key, [start * width, stop * width]))
        columns = {name: pd.Series(each.array.take(rows)) for name, each in self.columns.items()}
        key = self.key[rows] - start * width
        return Labels(self.dates[start:stop], self.assets, key, columns, self.has_periods)

    def join(
        self, columns: Columns, date: str, asset: str | None, date_format: str | None
    ) -> Columns:
        """The columns, with each row's labels beside them; missing where it has none."""
        if (self.assets is None) != (asset is None) or self.has_periods != (date_format == PERIODS):
            raise InputError(
                "The labels and the factors have different keys. Both need the same kind of date "
                "(calendar dates or integer periods), and an asset column in both or in neither."
            )
        key = _find(self.dates, as_dates(columns[date], date, date_format))
        if asset and self.assets is not None:
            codes, names = asset_codes(columns[asset])
            places = np.append(self.assets.get_indexer(pd.Index(names, dtype=object)), -1)[codes]
            key = np.where((key < 0) | (places < 0), -1, key * len(self.assets) + places)
        rows = _find(self.key, key)
        return dict(columns) | {
            name: pd.Series(each.array.take(rows, allow_fill=True))
            for name, each in self.columns.items()
            if name not in columns
        }


def _find(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Where each value is among sorted ones, or -1."""
    if not len(ordered):
        return np.full(len(values), -1)
    places = np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)
    return np.where(ordered[places] == values, places, -1)
