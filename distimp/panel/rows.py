"""Validate the key columns of some rows, and put the rows that stay in order."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from distimp.errors import InputError
from distimp.panel.columns.cells import MISSING_WORD, as_numbers, as_text
from distimp.panel.columns.dates import NO_DATE, PERIODS, as_dates, show_date
from distimp.panel.columns.keys import EVERY_ROW, Keys, Order
from distimp.panel.columns.names import Columns
from distimp.panel.roles import Roles
from distimp.panel.universe import in_universe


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


def sort_rows(columns: Columns, roles: Roles, padding: np.ndarray) -> Rows:
    """Check and convert the key columns, without `padding` and rows outside the universe."""
    kept, left_out = _kept_rows(columns, roles, padding)
    keys = Keys.of_rows(columns, roles.date, roles.asset, roles.date_format, "the data", kept)
    order = keys.order if isinstance(kept, slice) else kept[keys.order]
    date = keys.date[keys.order]
    asset = pd.util.hash_array(keys.assets, categorize=False)[keys.stock[keys.order]]
    coded = {name: _categorical(columns[name])[order] for name in roles.keys if name in roles.coded}
    end = _label_ends(columns, roles, order, date) if roles.label_end else None
    target = _targets(columns[roles.target], roles, order, coded, end, left_out)
    weight = _weights(columns, roles.weight, order, target) if roles.weight else None
    exposures = {
        name: _group_codes(coded[name]) if name in coded else as_numbers(columns[name], name)[order]
        for name in roles.exposures
    }
    return Rows(order, date, end, asset, target, weight, coded, exposures, +left_out)


def _kept_rows(columns: Columns, roles: Roles, padding: np.ndarray) -> tuple[Order, Counter[str]]:
    n_rows = len(columns[roles.date])
    keep = in_universe(roles.universe, columns) if roles.universe else np.ones(n_rows, bool)
    inside = int(keep.sum())
    keep[padding] = False
    left_out = Counter(universe=n_rows - inside, padding=inside - int(keep.sum()))
    return EVERY_ROW if keep.all() else np.flatnonzero(keep), left_out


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
