"""The default model, and models by name."""

from typing import Any

from distimp.errors import InputError, listing, require_extra
from distimp.panel.panel import Panel
from distimp.trees.forest import ForestClassifier, ForestRegressor

_LIKE_THE_DEFAULT = {"max_features": 1, "min_samples_leaf": 20}
# name: (module, regressor, classifier, starting parameters)
_MODELS: dict[str, tuple[str, str, str, dict[str, Any]]] = {
    "random_forest": (
        "sklearn.ensemble",
        "RandomForestRegressor",
        "RandomForestClassifier",
        _LIKE_THE_DEFAULT,
    ),
    "extra_trees": (
        "sklearn.ensemble",
        "ExtraTreesRegressor",
        "ExtraTreesClassifier",
        _LIKE_THE_DEFAULT,
    ),
    "bagging": ("sklearn.ensemble", "BaggingRegressor", "BaggingClassifier", {}),
    "tree": ("sklearn.tree", "DecisionTreeRegressor", "DecisionTreeClassifier", {"max_depth": 6}),
    "gradient_boosting": (
        "sklearn.ensemble",
        "GradientBoostingRegressor",
        "GradientBoostingClassifier",
        {},
    ),
    "hist_gradient_boosting": (
        "sklearn.ensemble",
        "HistGradientBoostingRegressor",
        "HistGradientBoostingClassifier",
        {"early_stopping": False},  # it would validate on shuffled, unpurged rows
    ),
    "lightgbm": ("lightgbm", "LGBMRegressor", "LGBMClassifier", {}),
    "xgboost": ("xgboost", "XGBRegressor", "XGBClassifier", {}),
    "linear": ("sklearn.linear_model", "LinearRegression", "LogisticRegression", {}),
    "ridge": ("sklearn.linear_model", "Ridge", "LogisticRegression", {}),
}
MODEL_NAMES = ("forest", *_MODELS)


def default_forest(panel: Panel) -> ForestClassifier | ForestRegressor:
    """The forest, with a bootstrap that shrinks as labels overlap."""
    kind = ForestClassifier if panel.has_classes else ForestRegressor
    return kind()


def named_model(name: str, panel: Panel) -> Any:
    """The regressor or the classifier of this name, whichever the panel's target needs."""
    if name == "forest":
        return default_forest(panel)
    if name not in _MODELS:
        raise InputError(f"Unknown model {name!r}; choose from {listing(MODEL_NAMES, 20)}.")
    module, regressor, classifier, start = _MODELS[name]
    kind = classifier if panel.has_classes else regressor
    return getattr(require_extra(module, name), kind)(**start)
