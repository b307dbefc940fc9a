"""Which models can take the tree kernel, and their conversion."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from distimp.trees import from_lightgbm, from_sklearn, from_xgboost
from distimp.trees.ensemble import Ensemble
from distimp.trees.families import family_of
from distimp.trees.layout import UnsupportedError

_CONVERTERS: dict[str | None, Callable[[Any], Ensemble]] = {
    "own": attrgetter("ensemble_"),
    "tree": from_sklearn.averaged,
    "forest": from_sklearn.averaged,
    "bagging": from_sklearn.averaged,
    "boosting": from_sklearn.boosting,
    "histogram_boosting": from_sklearn.histogram_boosting,
    "lightgbm": from_lightgbm.ensemble,
    "xgboost": from_xgboost.ensemble,
}
# A subclass with its own `fit` may have fitted the trees to something else, but predicts by them.
_PREDICTING = ("predict", "predict_proba", "decision_function", "_predict", "_raw_predict")


def is_convertible(model: Any) -> bool:
    """Guess from an unfitted model's class whether `to_ensemble` will take it."""
    return family_of(model, _PREDICTING) is not None


def to_ensemble(model: Any) -> Ensemble | None:
    """Put a fitted model into the flat format, or return None if that would not be exact."""
    converter = _CONVERTERS.get(family_of(model, _PREDICTING))
    if converter is None:
        return None
    try:
        ensemble = converter(model)
    except UnsupportedError:
        return None
    # Boosters allow a single class, and objectives meant for another task.
    n_outputs = ensemble.link(np.zeros((len(ensemble.baseline), 1))).shape[1]
    return ensemble if n_outputs == len(getattr(model, "classes_", [0])) else None
