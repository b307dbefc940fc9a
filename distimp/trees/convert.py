"""Which models can take the tree kernel, and their conversion."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from distimp.trees.ensemble import Ensemble
from distimp.trees.layout import UnsupportedError

# By name, so that no library is imported for the sake of another's model.
_CONVERTERS = {
    ("distimp", "ForestClassifier"): "convert:_own_forest",
    ("distimp", "ForestRegressor"): "convert:_own_forest",
    **{
        (library, family + task): converter
        for library, family, converter in [
            ("sklearn", "DecisionTree", "from_sklearn:single_tree"),
            ("sklearn", "ExtraTree", "from_sklearn:single_tree"),
            ("sklearn", "RandomForest", "from_sklearn:forest"),
            ("sklearn", "ExtraTrees", "from_sklearn:forest"),
        ]
        for task in ("Classifier", "Regressor")
    },
}
_PREDICTING = ("predict", "predict_proba", "decision_function", "_raw_predict")


def is_convertible(model: Any) -> bool:
    """Guess from a model, fitted or not, whether `to_ensemble` will take it."""
    return _converter(model) is not None


def to_ensemble(model: Any) -> Ensemble | None:
    """Put a fitted model into the flat format, or return None if that would not be exact."""
    converter = _converter(model)
    try:
        return converter(model) if converter else None
    except UnsupportedError:
        return None


def _converter(model: Any) -> Callable[[Any], Ensemble] | None:
    for kind in type(model).__mro__:
        found = _CONVERTERS.get((kind.__module__.partition(".")[0], kind.__name__))
        if found:
            module, name = found.split(":")
            return getattr(import_module(f"distimp.trees.{module}"), name)
        if any(name in vars(kind) for name in _PREDICTING):
            break
    return None


def _own_forest(model: Any) -> Ensemble:
    return model.ensemble_
