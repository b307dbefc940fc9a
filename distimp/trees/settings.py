"""The forest's parameters, checked and turned into counts as scikit-learn does."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from joblib import cpu_count
from sklearn.utils import check_random_state

from distimp.errors import InputError, listing, require_count
from distimp.trees.grow import Limits
from distimp.trees.layout import MOST_COLUMNS


@dataclass(frozen=True)
class Settings:
    """How to grow a forest on data of a known size."""

    limits: Limits  # with the least weight of a leaf as a fraction of the tree's
    n_trees: int
    random: np.random.RandomState
    n_draws: int  # 0 takes every row once
    balance_each_tree: bool
    n_threads: int

    def draw_seeds(self) -> np.ndarray:
        """One for each tree; drawn late, so that checking the parameters costs nothing."""
        return self.random.randint(2**64, size=self.n_trees, dtype=np.uint64)


def resolve(
    params: Mapping[str, Any], criteria: tuple[str, ...], n_rows: int, n_features: int
) -> Settings:
    """Check a forest's parameters against the size of its data."""
    n_trees = params["n_estimators"]
    require_count("n_estimators", n_trees, 1)
    if params["criterion"] not in criteria:
        raise InputError(f"criterion must be {listing(criteria)}, not {params['criterion']!r}.")
    if n_features > MOST_COLUMNS:
        raise InputError(f"The forest takes at most {MOST_COLUMNS:,} features, not {n_features:,}.")
    return Settings(
        limits=_limits(params, n_rows, n_features),
        n_trees=n_trees,
        random=_random(params["random_state"]),
        n_draws=_n_draws(params["bootstrap"], params["max_samples"], n_rows),
        balance_each_tree=_balances_each_tree(params.get("class_weight")),
        n_threads=min(_n_threads(params["n_jobs"]), n_trees),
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


def _random(random_state: Any) -> np.random.RandomState:
    try:
        return check_random_state(random_state)
    except ValueError as error:
        raise InputError(
            f"random_state must be a whole number from 0 to 2**32 - 1, not {random_state!r}."
        ) from error


def _balances_each_tree(class_weight: Any) -> bool:
    if isinstance(class_weight, dict) or class_weight in (None, "balanced", "balanced_subsample"):
        return class_weight == "balanced_subsample"
    raise InputError(
        f"class_weight must be a dict, 'balanced' or 'balanced_subsample', not {class_weight!r}."
    )


def _n_threads(n_jobs: Any) -> int:
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of threads, or -1 for all, not {n_jobs!r}.")
    return int(n_jobs) if int(n_jobs) > 0 else max(1, cpu_count() + 1 + int(n_jobs))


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
