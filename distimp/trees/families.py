"""Which family a model belongs to, told by name so that no library need be imported."""

from collections.abc import Iterable
from typing import Any

_SKLEARN = {
    "DecisionTree": "tree",
    "ExtraTree": "tree",
    "RandomForest": "forest",
    "ExtraTrees": "forest",
    "Bagging": "bagging",
    "GradientBoosting": "boosting",
    "HistGradientBoosting": "histogram_boosting",
}
_STEMS = {
    ("distimp", "Forest"): "own",
    ("lightgbm", "LGBM"): "lightgbm",
    ("xgboost", "XGB"): "xgboost",
    **{("sklearn", stem): family for stem, family in _SKLEARN.items()},
}
_CLASSES = {
    (library, stem + task): family
    for (library, stem), family in _STEMS.items()
    for task in ("Classifier", "Regressor")
}


def family_of(model: Any, untouched: Iterable[str]) -> str | None:
    """The family of a model made of trees, unless a subclass overrides a name in `untouched`."""
    for kind in type(model).__mro__:
        family = _CLASSES.get((kind.__module__.partition(".")[0], kind.__name__))
        if family == "bagging" and model.estimator is not None:
            return family if family_of(model.estimator, untouched) == "tree" else None
        if family == "xgboost" and model.booster == "gblinear":
            return None
        if family or any(name in vars(kind) for name in untouched):
            return family
    return None
