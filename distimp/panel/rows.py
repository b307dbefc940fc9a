"""Validate the key columns of some rows, and put the rows that stay in order."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from distimp.errors import InputError
from distimp.panel.cells import MISSING_WORD, as_numbers, as_text, asset_codes
from distimp.panel.dates import NO_DATE, PERIODS, as_dates, show_date
from distimp.panel.keys import repeated_key
from distimp.panel.names import Columns
from distimp.panel.roles import Roles
from distimp.panel.universe import in_universe

Order = np.ndarray | slice


@dataclass(frozen=True)
class Rows:
    """The rows that stay, sorted by date and asset, with dates as `as_dates` gives them."""

    order: Order  # where each was in the columns
    date: np.ndarray
    end: np.ndarray | None
    asset: np.ndarray
    target: np.ndarray  # NaN if unlabelled; for a coded target, a place in coded[target]
    weight: np.ndarray | None
    coded: dict[str, pd.Categorical]
    exposures: dict[str, np.ndarray]
    left_out: Counter[str]


def padding_rows(features: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """The rows in which every feature is missing; reads on only while there may be one."""
    rows = None
    for values in features:
        rows = np.flatnonzero(pd.isna(values)) if rows is None else rows[pd.isna(values[rows])]
        if not len(rows):
            break
    return np.arange(n_rows) if rows is None else rows


def sort_rows(columns: Columns, roles: Roles, padding: np.ndarray) -> Rows:
    """Check and convert the key columns, without `padding` and rows outside the universe."""
    date = as_dates(columns[roles.date], roles.date, roles.date_format)
    kept, left_out = _kept_rows(columns, roles, padding, len(date))
    order, asset = _key_order(columns, roles, date, kept)
    date = date[order]
    coded = {name: _categorical(columns[name])[order] for name in roles.keys if name in roles.coded}
    end = _label_ends(columns, roles, order, date) if roles.label_end else None
    target = _targets(columns[roles.target], roles, order, coded, end, left_out)
    weight = _weights(columns, roles.weight, order, target) if roles.weight else None
    exposures = {
        name: _group_codes(coded[name]) if name in coded else as_numbers(columns[name], name)[order]
        for name in roles.exposures
    }
    return Rows(order, date, end, asset, target, weight, coded, exposures, +left_out)


def _kept_rows(
    columns: Columns, roles: Roles, padding: np.ndarray, n_rows: int
) -> tuple[Order, Counter[str]]:
    keep = in_universe(roles.universe, columns) if roles.universe else np.ones(n_rows, bool)
    inside = int(keep.sum())
    keep[padding] = False
    left_out = Counter(universe=n_rows - inside, padding=inside - int(keep.sum()))
    return slice(None) if keep.all() else np.flatnonzero(keep), left_out


def _key_order(
    columns: Columns, roles: Roles, date: np.ndarray, kept: Order
) -> tuple[Order, np.ndarray]:
    """The order of the kept rows, and in that order the hashes of their assets."""
    asset, names = np.zeros(len(date), np.int32), np.array([""], object)
    if roles.asset:
        asset, names = asset_codes(columns[roles.asset])
    date, asset = date[kept], asset[kept]
    for name, missing in ((roles.date, date == NO_DATE), (roles.asset, asset < 0)):
        if missing.any():
            raise InputError(
                f"Column {name!r} is empty in {missing.sum():,} rows that have factor values. "
                "Every row needs its date and asset: fill them in, or delete those rows."
            )
    hashes = pd.util.hash_array(names, categorize=False)
    later, same = date[1:] > date[:-1], date[1:] == date[:-1]
    if (later | (same & (asset[1:] > asset[:-1]))).all():
        return kept, hashes[asset]
    key = pd.factorize(date, sort=True)[0] * len(names) + asset
    order = np.argsort(key)
    if len(twice := order[1:][np.diff(key[order]) == 0]):
        raise repeated_key(date[twice[0]], roles.date_format, names[asset[twice[0]]], "the data")
    return order if isinstance(kept, slice) else kept[order], hashes[asset[order]]


def _categorical(column: pd.Series) -> pd.Categorical:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    codes, distinct = pd.factorize(column)
    return pd.Categorical(as_text(distinct, MISSING_WORD).to_pylist()).take(codes, allow_fill=True)


def _group_codes(groups: pd.Categorical) -> np.ndarray:
    """Codes in the order of the groups' texts, however the column was stored."""
    places = np.argsort(np.argsort(groups.categories.astype(str)))
    return np.append(places, -1)[groups.codes]


def _label_ends(columns: Columns, roles: Roles, order: Order, date: np.ndarray) -> np.ndarray:
    name = str(roles.label_end)
    end = as_dates(columns[name], name, roles.end_format)[order]
    known = end != NO_DATE
    if known.any() and (roles.end_format == PERIODS) != (roles.date_format == PERIODS):
        raise InputError(
            f"One of {roles.date!r} and {name!r} holds dates and the other integer periods. "
            "Write each label's end as the dates are written; for a length, set horizon instead."
        )
    if len(early := np.flatnonzero(known & (end < date))):
        ends, starts = (show_date(each[early[0]], roles.date_format) for each in (end, date))
        raise InputError(
            f"Column {name!r} has a label that ends on {ends}, before its date {starts}. "
            "label_end must hold the last date that each label depends on."
        )
    return end


def _targets(
    column: pd.Series,
    roles: Roles,
    order: Order,
    coded: dict[str, pd.Categorical],
    end: np.ndarray | None,
    left_out: Counter[str],
) -> np.ndarray:
    if roles.target in coded:
        target = np.where(coded[roles.target].codes < 0, np.nan, coded[roles.target].codes)
    else:
        target = as_numbers(column, roles.target)[order]
    labelled = np.isfinite(target)
    left_out.update(missing=int(np.isnan(target).sum()), infinite=int(np.isinf(target).sum()))
    if end is not None:
        left_out.update(endless=int((labelled & (end == NO_DATE)).sum()))
        labelled &= end != NO_DATE
    return np.where(labelled, target, np.nan)


def _weights(columns: Columns, name: str, order: Order, target: np.ndarray) -> np.ndarray:
    weight = as_numbers(columns[name], name)[order]
    usable = np.isfinite(weight) & (weight >= 0)
    if len(bad := weight[~usable & ~np.isnan(target)]):
        raise InputError(
            f"Column {name!r} gives {len(bad):,} labelled rows a weight such as {bad[0]:g}. "
            "Weights must be finite and not negative: correct them, or drop those rows."
        )
    return np.where(usable, weight, 0.0)
