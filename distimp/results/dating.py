"""Match the dates that a caller gives, of a window or of regimes, to a result's own."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from distimp.errors import InputError, listing
from distimp.plan.schedule import date_text

MOST_REGIMES = 100
Regimes: TypeAlias = pd.Series | Mapping[Any, Hashable]


def as_dates(keys: pd.Index, dates: pd.Index) -> pd.Index:
    """Text, `date` objects and numbers like 20230317 mean the same as timestamps."""
    if not isinstance(dates, pd.DatetimeIndex):
        return keys
    if not isinstance(keys, pd.DatetimeIndex):
        try:
            written = keys.astype(str) if keys.dtype.kind == "i" else keys
            keys = pd.DatetimeIndex(pd.to_datetime(written, format="ISO8601"))
        except (ValueError, TypeError):
            return keys
    return keys if keys.tz is None else keys.tz_localize(None)  # a panel's dates are local


def split_by_regime(dates: pd.Index, regimes: Regimes) -> dict[Any, np.ndarray]:
    """The places among `dates` of each regime, in the labels' order."""
    labels = _labels_by_date(regimes, dates)
    found = labels.index.get_indexer(dates)
    if not len(labelled := np.flatnonzero(found >= 0)):
        span = f"run from {date_text(dates[0])} to {date_text(dates[-1])}" if len(dates) else ""
        raise InputError(
            f"regimes labels none of the test dates, which {span or 'all went unscored'}. "
            f"Its index must hold dates, and has {listing(labels.index, 3)}."
        )
    codes, names = pd.factorize(labels.iloc[found[labelled]], sort=True)
    if len(names) > MOST_REGIMES:
        raise InputError(
            f"regimes has {len(names):,} labels, above the limit of {MOST_REGIMES}. "
            "Cut a continuous series into a few classes, for instance with pandas.qcut."
        )
    return {name: labelled[codes == code] for code, name in enumerate(names)}


def _labels_by_date(regimes: Regimes, dates: pd.Index) -> pd.Series:
    """One label for each date that has any."""
    if not isinstance(regimes, pd.Series | Mapping):
        raise InputError(
            f"regimes must be a Series or dict from date to label, not {type(regimes).__name__}."
        )
    given = pd.Series(regimes).dropna()
    keys = as_dates(given.index, dates)
    if isinstance(keys, pd.DatetimeIndex) != isinstance(dates, pd.DatetimeIndex):
        raise InputError(
            "The index of regimes must hold dates of the panel's kind, year first, "
            f"but has {listing(keys, 3)}."
        )
    if keys.is_unique:
        return given.set_axis(keys)
    pairs = pd.DataFrame({"date": keys, "label": given.array}).drop_duplicates()
    if len(twice := pairs.loc[pairs["date"].duplicated(), "date"]):
        raise InputError(f"regimes has several labels for {listing(map(date_text, twice))}.")
    return pairs.set_index("date")["label"]
