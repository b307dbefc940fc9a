"""Mean decrease in impurity, tree by tree, for every model that has it."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from distimp.trees import from_lightgbm, from_sklearn, from_xgboost
from distimp.trees.families import family_of

_Gains = dict[str | None, Callable[[Any], Any]]
# In a forest every tree has the same say.
_AVERAGED: _Gains = {
    "own": attrgetter("tree_importances_"),
    "tree": from_sklearn.gains,
    "forest": from_sklearn.gains,
    "bagging": from_sklearn.gains,
    None: lambda model: [model.feature_importances_],
}
# In boosting each tree counts by what it gained.
_BOOSTED: _Gains = {
    "boosting": from_sklearn.gains,
    "histogram_boosting": from_sklearn.histogram_gains,
    "lightgbm": from_lightgbm.gains,
    "xgboost": from_xgboost.gains,
}
_IMPORTANCES = ("feature_importances_",)


def has_mdi(model: Any) -> bool:
    """Whether `tree_importances` will work once the model is fitted."""
    if getattr(model, "booster", None) == "gblinear":  # XGBoost passes off its coefficients
        return False
    if (inner := getattr(model, "estimator", None)) is not None and not has_mdi(inner):
        return False  # AdaBoost has the attribute, whatever it boosts
    return bool(family_of(model, _IMPORTANCES)) or hasattr(type(model), "feature_importances_")


def tree_importances(model: Any) -> np.ndarray:
    """A line for each tree that split (trees, features), whose column means are the MDI.

    The MDI sums to 1. A model of no known family gives one line, from its `feature_importances_`.
    """
    family = family_of(model, _IMPORTANCES)
    gains = np.array((_AVERAGED | _BOOSTED)[family](model), np.float64)
    gains = gains[gains.sum(axis=1) > 0]
    totals = gains.sum(axis=1, keepdims=True)
    return gains / (totals.mean() if family in _BOOSTED and len(gains) else totals)
