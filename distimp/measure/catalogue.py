"""The default model, and models by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from distimp.errors import InputError, listing, require_extra
from distimp.panel.panel import Panel
from distimp.trees.forest import ForestClassifier, ForestRegressor

_DEFAULT_TREES = 200
_FULL_BOOTSTRAP_SPAN, _FEWEST_DRAWS = 10, 2_000
_SMALLEST_LEAF, _LARGEST_LEAF, _ROWS_FOR_A_LEAF_ROW = 20, 200, 200
_ONE_FEATURE_A_NODE = {"max_features": 1, "min_samples_leaf": 20}
_NO_EARLY_STOP = {"early_stopping": False}  # it would validate on shuffled, unpurged rows
# name: (module, class or the stem of two, starting parameters)
_MODELS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "random_forest": ("sklearn.ensemble", "RandomForest", _ONE_FEATURE_A_NODE),
    "extra_trees": ("sklearn.ensemble", "ExtraTrees", _ONE_FEATURE_A_NODE),
    "bagging": ("sklearn.ensemble", "Bagging", {}),
    "tree": ("sklearn.tree", "DecisionTree", {"max_depth": 6}),
    "gradient_boosting": ("sklearn.ensemble", "GradientBoosting", {}),
    "hist_gradient_boosting": ("sklearn.ensemble", "HistGradientBoosting", _NO_EARLY_STOP),
    "lightgbm": ("lightgbm", "LGBM", {}),
    "xgboost": ("xgboost", "XGB", {}),
    "linear": ("sklearn.linear_model", "LinearRegression", {}),
    "ridge": ("sklearn.linear_model", "Ridge", {}),
}
MODEL_NAMES = ("forest", *_MODELS)


def forest_sizes(spans: np.ndarray) -> dict[str, Any]:
    """The default forest's bootstrap and leaves, for training labels that span these many dates.

    Long labels repeat one another, so a tree loses little by seeing fewer of them. Leaves
    shrink with the bootstrap, which keeps the trees as deep. The evidence is in docs/models.md.
    """
    overlap = max(1.0, float(np.median(spans)) / _FULL_BOOTSTRAP_SPAN)
    share = min(1.0, max(overlap**-0.5, _FEWEST_DRAWS / len(spans)))
    leaf = share * min(len(spans) / _ROWS_FOR_A_LEAF_ROW, _LARGEST_LEAF)
    return {"max_samples": share, "min_samples_leaf": max(_SMALLEST_LEAF, round(leaf))}


def sized_parameters(model: Any, parameters: Mapping[str, Any]) -> tuple[str, ...]:
    """Which of `forest_sizes` apply: those that the caller left to the default forest."""
    if model is not None and model != "forest":
        return ()
    samples = ("max_samples",) if parameters.get("bootstrap", True) else ()
    return tuple(name for name in (*samples, "min_samples_leaf") if name not in parameters)


def named_model(name: str, panel: Panel) -> Any:
    """The regressor or the classifier of this name, whichever the panel's target needs."""
    if name == "forest":
        return (ForestClassifier if panel.has_classes else ForestRegressor)(_DEFAULT_TREES)
    if name not in _MODELS:
        raise InputError(f"Unknown model {name!r}; choose from {listing(MODEL_NAMES, 20)}.")
    module, kind, start = _MODELS[name]
    if module != "sklearn.linear_model":
        kind += "Classifier" if panel.has_classes else "Regressor"
    elif panel.has_classes:
        kind = "LogisticRegression"
    return getattr(require_extra(module, name), kind)(**start)
