"""The forest's parameters, checked and turned into counts as scikit-learn does."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from distimp.errors import InputError, listing, require_count
from distimp.trees.grow import Limits
from distimp.trees.layout import MOST_COLUMNS


@dataclass(frozen=True)
class Settings:
    """How to grow a forest on data of a known size."""

    limits: Limits  # with the least weight of a leaf as a fraction of the tree's
    seeds: np.ndarray  # one for each tree
    n_draws: int  # 0 takes every row once
    balance_each_tree: bool
    n_jobs: int | None


def resolve(
    params: Mapping[str, Any], criteria: tuple[str, ...], n_rows: int, n_features: int
) -> Settings:
    """Check a forest's parameters against the size of its data."""
    require_count("n_estimators", params["n_estimators"], 1)
    if params["criterion"] not in criteria:
        raise InputError(f"criterion must be {listing(criteria)}, not {params['criterion']!r}.")
    if n_features > MOST_COLUMNS:
        raise InputError(f"The forest takes at most {MOST_COLUMNS:,} features, not {n_features:,}.")
    random = check_random_state(params["random_state"])
    return Settings(
        limits=_limits(params, n_rows, n_features),
        seeds=random.randint(2**64, size=params["n_estimators"], dtype=np.uint64),
        n_draws=_n_draws(params["bootstrap"], params["max_samples"], n_rows),
        balance_each_tree=params.get("class_weight") == "balanced_subsample",
        n_jobs=params["n_jobs"],
    )


def _limits(params: Mapping[str, Any], n_rows: int, n_features: int) -> Limits:
    depth, share = params["max_depth"], params["min_weight_fraction_leaf"]
    if depth is not None:
        require_count("max_depth", depth, 1)
    if not isinstance(share, Real) or not 0 <= float(share) <= 0.5:
        raise InputError(f"min_weight_fraction_leaf must be from 0 to 0.5, not {share!r}.")
    leaf = math.ceil(_amount("min_samples_leaf", params["min_samples_leaf"], n_rows))
    split = math.ceil(_amount("min_samples_split", params["min_samples_split"], n_rows, least=2))
    return Limits(
        max_features=_max_features(params["max_features"], n_features),
        max_depth=n_rows if depth is None else int(depth),
        min_split=max(split, 2 * leaf),
        min_leaf=leaf,
        min_leaf_weight=float(share),
        entropy=params["criterion"] in ("entropy", "log_loss"),
    )


def _max_features(value: Any, n_features: int) -> int:
    named = {"sqrt": math.sqrt(n_features), "log2": math.log2(n_features), None: n_features}
    if value is not None and not isinstance(value, str):
        return max(1, int(_amount("max_features", value, n_features)))
    if value not in named:
        raise InputError(f"max_features must be a number, 'sqrt', 'log2' or None, not {value!r}.")
    return max(1, int(named[value]))


def _n_draws(bootstrap: Any, max_samples: Any, n_rows: int) -> int:
    if not isinstance(bootstrap, bool | np.bool_):
        raise InputError(f"bootstrap must be True or False, not {bootstrap!r}.")
    if max_samples is None:
        return n_rows if bootstrap else 0
    if not bootstrap:
        raise InputError("max_samples sizes the bootstrap. Leave it out, or set bootstrap=True.")
    return max(1, round(_amount("max_samples", max_samples, n_rows)))


def _amount(name: str, value: Any, whole: int, least: int = 1) -> float:
    """A count as it stands, or a fraction of `whole`."""
    if isinstance(value, Integral):
        require_count(name, value, least)
        return int(value)
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise InputError(
            f"{name} must be a whole number of at least {least}, or a fraction above 0 and at "
            f"most 1, not {value!r}."
        )
    return float(value) * whole
