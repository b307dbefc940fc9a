"""What distimp needs to know of a user's estimator, and how it makes a copy to fit."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, OneToOneFeatureMixin, clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from distimp.trees import impurity

_THREAD_PARAMETERS = {"n_jobs", "nthread", "num_threads", "thread_count"}


def library(model: Any) -> str:
    """The package that defines the model's class."""
    return type(model).__module__.partition(".")[0]


def lineage(model: Any) -> set[str]:
    """The packages that define the model's class and its parents."""
    return {kind.__module__.partition(".")[0] for kind in type(model).__mro__}


def parts(model: Any) -> list[Any]:
    """The model and every estimator nested in it."""
    values = model.get_params().values()
    return [model, *(v for v in values if hasattr(v, "get_params") and not isinstance(v, type))]


def last_step(model: Any) -> Any:
    """The estimator that ends a pipeline, or the model itself."""
    return last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def offers(model: Any, method: str) -> bool:
    """Whether the model has this method; a stack with no final estimator gets it when fitted."""
    last = last_step(model)
    default_stack = getattr(last, "final_estimator", False) is None
    return hasattr(model, method) or (default_stack and hasattr(type(last), method))


def classifies(model: Any) -> bool:
    """Also true of a class that lacks the tag, as when it lists BaseEstimator before its mixin."""
    acts_so = isinstance(last_step(model), ClassifierMixin) or hasattr(model, "predict_proba")
    return is_classifier(model) or (acts_so and not is_regressor(model))


def fresh_copy(model: Any, seed: int, has_categories: bool) -> Any:
    """An unfitted copy on one thread, seeded wherever its owner set no seed."""
    copy = clone(model)
    for part in parts(copy):
        parameters = part.get_params(deep=False)
        changes: dict[str, Any] = dict.fromkeys(_THREAD_PARAMETERS & set(parameters), 1)
        if library(part) == "sklearn" and parameters.get("n_jobs") is None:
            changes.pop("n_jobs", None)  # already one thread, and deprecated in some estimators
        if parameters.get("random_state", seed) is None:
            changes["random_state"] = seed
        if "lightgbm" in lineage(part) and not {"verbose", "verbosity"} & set(parameters):
            changes["verbose"] = -1  # it would print into the tables on stdout
        if "xgboost" in lineage(part) and has_categories:
            changes["enable_categorical"] = True
        if changes:
            part.set_params(**changes)
    return copy


def weigh_only(model: Any, labels: np.ndarray) -> None:
    """Drop the class weights of classes that a fold lacks, which LightGBM would refuse."""
    for part in parts(model):
        if "lightgbm" in lineage(part) and isinstance(part.class_weight, dict):
            present = np.unique(labels).tolist()
            part.class_weight = {k: w for k, w in part.class_weight.items() if k in present}


def takes_nan(model: Any) -> bool:
    """Whether the model can be given missing values."""
    if any(type(part).__module__.startswith("sklearn.impute") for part in parts(model)):
        return True
    steps = [step for _, step in getattr(model, "steps", []) if hasattr(step, "get_params")]
    if steps:
        return all(takes_nan(step) for step in steps)
    if hasattr(model, "transformers"):
        return all(takes_nan(part) for _, part, _ in model.transformers if hasattr(part, "fit"))
    return hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.allow_nan


def weight_argument(model: Any) -> str | None:
    """The name under which `fit` takes sample weights, if it does."""
    if hasattr(model, "steps"):
        name, step = model.steps[-1]
        inner = weight_argument(step)
        return inner and f"{name}__{inner}"
    if has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    # Searches and target transformers hand their fit parameters on.
    inner_model = getattr(model, "estimator", None) or getattr(model, "regressor", None)
    hands_on = has_fit_parameter(model, "params") or has_fit_parameter(model, "fit_params")
    return weight_argument(inner_model) if hands_on and inner_model is not None else None


def has_mdi(model: Any) -> bool:
    """Whether impurity can be traced to features: trees, after steps that don't mix columns."""
    if not hasattr(model, "steps"):
        return impurity.has_mdi(model)
    *before, last = (step for _, step in model.steps)
    return impurity.has_mdi(last) and all(_keeps_columns(step) for step in before)


def _keeps_columns(step: Any) -> bool:
    if type(step).__module__.startswith("sklearn.impute"):
        return not getattr(step, "add_indicator", True)
    selects = hasattr(step, "get_support")
    return step in (None, "passthrough") or selects or isinstance(step, OneToOneFeatureMixin)


def tree_importances(fitted: Any, columns: tuple[str, ...]) -> np.ndarray:
    """Trees x columns; the column means are the MDI, and no trees means that none split."""
    by_tree = impurity.tree_importances(last_step(fitted))
    if by_tree.shape[1] == len(columns):
        return by_tree
    place = {name: number for number, name in enumerate(columns)}
    full = np.zeros((len(by_tree), len(columns)))
    full[:, [place[name] for name in fitted[:-1].get_feature_names_out(columns)]] = by_tree
    return full
