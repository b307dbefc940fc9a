"""Give each column its role, from the options and a sample of the rows."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from distimp.errors import InputError, listing
from distimp.panel.bookkeeping import why_no_factor
from distimp.panel.columns.cells import asset_codes, holds_numbers
from distimp.panel.columns.dates import as_dates, settle_format
from distimp.panel.columns.names import (
    ANOTHER_LABEL,
    Columns,
    find_key,
    require_column,
    require_date,
)
from distimp.panel.options import Options
from distimp.panel.universe import Condition, parse_universe

MOST_FEATURES = 10_000
_MOST_INDUSTRIES = 500
_ALPHALENS_RETURN = re.compile(r"(\d+(D|h|m|s))+")


@dataclass(frozen=True)
class Roles:
    """Which column is what; all that is needed to read any piece of the data alike."""

    date: str
    asset: str | None
    target: str
    label_end: str | None
    weight: str | None
    horizon: int | None
    universe: tuple[Condition, ...]
    exposures: tuple[str, ...]
    date_format: str | None
    end_format: str | None
    features: tuple[str, ...] = ()
    coded: frozenset[str] = frozenset()  # the target, features and exposures that are categories

    @property
    def categories(self) -> list[str]:
        return [name for name in self.features if name in self.coded]

    @property
    def keys(self) -> list[str]:
        """Every column but the numeric features."""
        named = (self.date, self.asset, self.target, self.label_end, self.weight)
        filters = (condition.column for condition in self.universe)
        names = (*named, *filters, *self.exposures, *self.categories)
        return [name for name in dict.fromkeys(names) if name is not None]


def assign_roles(
    sample: Columns, options: Options, known: Mapping[str, str]
) -> tuple[Roles, dict[str, str]]:
    """The roles, and why each unused column is left out; `known` has reasons known already."""
    roles = _key_roles(sample, options, known)
    reasons = _left_out(sample, roles, options, known)
    used = {roles.date, roles.asset, roles.target, roles.label_end, roles.weight}
    if options.features is None:
        features = [name for name in sample if name not in reasons and name not in used]
    else:
        listed = dict.fromkeys(require_column(n, "features", sample) for n in options.features)
        features = [name for name in listed if name not in reasons]
    _require_features(features, roles, sample, reasons)
    coded = {name for name in (roles.target, *features) if not holds_numbers(sample[name])}
    coded |= {name for name in roles.exposures if _names_groups(sample[name])}
    return replace(roles, features=tuple(features), coded=frozenset(coded)), reasons


def find_keys(sample: Columns, options: Options) -> tuple[str, str | None]:
    """The date's column and the asset's, if there is one."""
    taken = {*options.not_keys, options.date, options.asset}
    free = {name: cells for name, cells in sample.items() if name not in taken}
    date = require_date(options.date, sample if options.date else free, options.exclude)
    asset = find_key("asset", options.asset, sample if options.asset else free, options.exclude)
    return date, asset


def _key_roles(sample: Columns, options: Options, known: Mapping[str, str]) -> Roles:
    def column(option: str, name: str | None) -> str | None:
        return None if name is None else require_column(name, option, sample)

    labels = [name for name, reason in known.items() if reason == ANOTHER_LABEL]
    only_label = options.target == "label" and len(labels) == 1 and "label" not in sample
    date, asset = find_keys(sample, options)
    label_end = column("label_end", options.label_end)
    return Roles(
        date=date,
        asset=asset,
        target=require_column(min(labels) if only_label else options.target, "target", sample),
        label_end=label_end,
        weight=column("weight", options.weight),
        horizon=options.horizon,
        universe=parse_universe(options.universe, sample),
        exposures=tuple(
            require_column(name, "neutralise", sample) for name in options.transform.neutralise
        ),
        date_format=settle_format(sample[date], options.date_format),
        end_format=settle_format(sample[label_end], options.date_format) if label_end else None,
    )


def _left_out(
    sample: Columns, roles: Roles, options: Options, known: Mapping[str, str]
) -> dict[str, str]:
    excluded = {require_column(name, "exclude", sample) for name in options.exclude}
    wanted = {require_column(name, "allow", sample) for name in options.allow}
    listed = {require_column(name, "features", sample) for name in options.features or ()}
    used = {roles.date, roles.asset, roles.target, roles.label_end, roles.weight}
    others = [name for name in sample if name not in used]
    if options.features is not None:
        reasons = {name: "not listed in features" for name in others if name not in listed}
    else:
        known = {**known, **_other_uses(sample, roles)}
        keys = _sample_keys(sample, roles, others)
        reasons = {
            name: reason
            for name in others
            if name not in wanted | excluded
            and (reason := known.get(name) or why_no_factor(name, sample[name], *keys))
        }
    return reasons | {name: "excluded" for name in others if name in excluded}


def _sample_keys(sample: Columns, roles: Roles, others: list[str]) -> tuple[np.ndarray, ...]:
    """The sample's dates and assets, which only columns that aren't floats are checked against."""
    if all(sample[name].dtype.kind == "f" for name in others):
        return np.zeros(0), np.zeros(0)
    date = pd.factorize(sample[roles.date])[0]
    if sample[roles.date].dtype.kind in "Miu" or roles.date_format:
        date = as_dates(sample[roles.date], roles.date, roles.date_format)
    return date, asset_codes(sample[roles.asset])[0] if roles.asset else np.zeros(len(date))


def _other_uses(names: Collection[str], roles: Roles) -> dict[str, str]:
    uses: dict[str, str] = {}
    if _ALPHALENS_RETURN.fullmatch(roles.target):
        uses |= dict.fromkeys(filter(_ALPHALENS_RETURN.fullmatch, names), ANOTHER_LABEL)
        uses["factor_quantile"] = "alphalens' own binning of the factor"
    uses |= dict.fromkeys(roles.exposures, "neutralised against")
    flags = (each.column for each in roles.universe if each.is_flag or each.sign in {"=", "=="})
    return uses | dict.fromkeys(flags, "defines the universe")


def _names_groups(column: pd.Series) -> bool:
    """Whether an exposure is like an industry, which is often coded by whole numbers."""
    if column.dtype.kind not in "iuf":
        return not holds_numbers(column)
    values = column.dropna()
    return (values % 1 == 0).all() and values.nunique() <= min(_MOST_INDUSTRIES, len(values) / 2)


def _require_features(
    features: list[str], roles: Roles, sample: Columns, reasons: dict[str, str]
) -> None:
    if not features:
        why = "; ".join(f"{name!r}: {reason}" for name, reason in list(reasons.items())[:8])
        raise InputError(
            f"No column is left to be a factor{f' ({why})' if why else ''}. "
            "Add numeric columns to the data, or list the factors in features."
        )
    if len(features) > MOST_FEATURES:
        raise InputError(
            f"The data has {len(features):,} factors, and the limit is {MOST_FEATURES:,}. "
            "Choose some with features."
        )
    if taken := {roles.date, roles.target, roles.label_end} & set(features):
        raise InputError(
            f"features lists {listing(taken)}, but the date, the target and the label's end "
            "can't be factors. Take it off the list."
        )
    if odd := [name for name in (roles.target, *features) if sample[name].dtype.kind in "mMc"]:
        raise InputError(
            f"Column {odd[0]!r} is of type {sample[odd[0]].dtype}, but a factor or a target must "
            "hold real numbers or categories. Convert it, or exclude it."
        )
