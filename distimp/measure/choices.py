"""Turn a caller's model, methods and score into a Recipe, refusing what can't work."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from pandas.api.types import is_list_like
from sklearn.base import clone

from distimp.errors import InputError, listing, require_count
from distimp.measure import models
from distimp.measure.catalogue import named_model, sized_parameters
from distimp.measure.inputs import takes_categories
from distimp.measure.methods import METHODS, Method
from distimp.measure.parameters import set_parameters
from distimp.measure.recipe import Recipe
from distimp.measure.scores import SCORES, EachDate, Score
from distimp.measure.weighting import Weighting
from distimp.panel.panel import Panel

DEFAULT_METHODS = ("mdi", "mda", "clustered_mda")
MOST_REPEATS = 1_000
Scoring = str | Callable[..., float] | None


def make_recipe(
    panel: Panel,
    model: Any,
    parameters: Mapping[str, Any] | None,
    methods: Iterable[str] | None,
    scoring: Scoring,
    weighting: Weighting | None,
    n_repeats: int,
    seed: int,
) -> Recipe:
    """Check the options against one another and the panel, and fill in the defaults."""
    require_count("n_repeats", n_repeats, 1)
    require_count("random_state", seed, 0)
    if n_repeats > MOST_REPEATS:
        raise InputError(f"n_repeats={n_repeats:,} is above the limit of {MOST_REPEATS:,}.")
    if not isinstance(parameters, Mapping | None):
        raise InputError(f"model_params must be a dict of names and values, not {parameters!r}.")
    sized = sized_parameters(model, parameters or {})
    model = _choose_model(panel, model, parameters)
    weighted = panel.has_weights or weighting is not None
    _check_model(panel, model, weighted)
    classes, class_values = _classes(panel) if models.classifies(model) else (None, None)
    return Recipe(
        model=model,
        sized=sized,
        methods=_choose_methods(methods, model),
        score=_choose_score(panel, scoring, model, classes),
        weighting=weighting,
        n_repeats=int(n_repeats),
        seed=int(seed),
        features=panel.features,
        categories=panel.categories,
        classes=classes,
        class_values=class_values,
        ranks_target=panel.preparation.ranks and not panel.has_classes and classes is None,
        weight_argument=models.weight_argument(model) if weighted else None,
        takes_nan=models.takes_nan(model),
        is_series=panel.is_series,
    )


def _choose_model(panel: Panel, model: Any, parameters: Mapping[str, Any] | None) -> Any:
    """A private, unfitted copy of the default, the named or the given model."""
    if model is None or isinstance(model, str):
        model = named_model(model or "forest", panel)
    needed = ("fit", "predict", "get_params", "__sklearn_tags__")
    if isinstance(model, type) or not all(models.offers(model, name) for name in needed):
        raise InputError(
            "model must be a name or an instance of a scikit-learn-compatible estimator (one "
            f"that inherits BaseEstimator and has fit and predict), not {model!r}."
        )
    try:
        model = clone(model)
    except (AttributeError, RuntimeError, TypeError) as error:
        raise InputError(
            f"{type(model).__name__} can't be copied ({error}). Its __init__ must store each "
            "parameter unchanged, under the same name."
        ) from error
    set_parameters(model, parameters or {})
    return model


def _check_model(panel: Panel, model: Any, weighted: bool) -> None:
    name = type(model).__name__
    if not models.classifies(model) and not panel.target_is_numeric:
        raise InputError(f"{name} is a regressor, but the target {panel.target!r} holds text.")
    if weighted and models.weight_argument(model) is None:
        raise InputError(f"{name} takes no sample weights. Drop the weights or change the model.")
    if panel.categories:
        takes_categories(model, list(panel.categories))


def _classes(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """The labels that the model is given, and the values that stand for them in the blocks."""
    levels = np.array(panel.target_levels or [])
    if not len(levels) or (panel.target_is_numeric and (levels.astype(float) % 1).any()):
        raise InputError(
            f"The model is a classifier, but the target {panel.target!r} is continuous. "
            "Use a regressor, or a target with at most 100 whole-number or text classes."
        )
    return levels, levels.astype(float) if panel.target_is_numeric else np.arange(len(levels))


def _choose_methods(names: Iterable[str] | None, model: Any) -> tuple[Method, ...]:
    if names is None:
        names = [name for name in DEFAULT_METHODS if name != "mdi" or models.has_mdi(model)]
    names = list(dict.fromkeys(map(str, names if is_list_like(names) else [names])))
    if (unknown := [name for name in names if name not in METHODS]) or not names:
        found = f"Unknown methods {listing(unknown)}" if unknown else "No methods were given"
        raise InputError(f"{found}; choose from {listing(METHODS, len(METHODS))}.")
    methods = tuple(METHODS[name] for name in names)
    if any(method.action == "impurity" for method in methods) and not models.has_mdi(model):
        raise InputError(
            f"{type(model).__name__} has no MDI, which needs trees that split on the features "
            "themselves. Ask for mda or clustered_mda, or use a tree model."
        )
    return methods


def _choose_score(panel: Panel, scoring: Scoring, model: Any, classes: np.ndarray | None) -> Score:
    if scoring is None:
        comparable = panel.rows_per_date.max() >= SCORES["rank_ic"].fewest_rows
        scoring = "log_loss" if classes is not None else "rank_ic" if comparable else "mse"
    if callable(scoring):
        score = _users_score(scoring, classes, panel.has_weights)
    elif isinstance(scoring, str) and scoring in SCORES:
        score = SCORES[scoring]
    else:
        raise InputError(f"Unknown scoring {scoring!r}; choose from {listing(SCORES)}.")
    _check_score(panel, score, model, classes)
    return score


def _check_score(panel: Panel, score: Score, model: Any, classes: np.ndarray | None) -> None:
    if score.needs_classes and classes is None:
        raise InputError(f"scoring={score.name!r} needs a target with classes and a classifier.")
    if score.name == "log_loss" and not models.offers(model, "predict_proba"):
        raise InputError(
            f"{type(model).__name__} gives no probabilities, which log-loss needs. "
            "Use scoring='auc' or 'accuracy', or another classifier."
        )
    unordered = classes is not None and classes.dtype.kind == "U" and len(classes) > 2
    if score.name in ("rank_ic", "ic") and unordered:
        raise InputError(
            f"scoring={score.name!r} needs classes in an order, but {panel.target!r} holds text. "
            "Number the classes from lowest to highest, or use 'log_loss' or 'auc'."
        )
    widest = int(panel.rows_per_date.max())
    if not panel.is_series and widest < score.fewest_rows:
        raise InputError(
            f"scoring={score.name!r} needs {score.fewest_rows} assets on a date, but no date has "
            f"more than {widest}. Use scoring='mse'."
        )


def _users_score(
    function: Callable[..., float], classes: np.ndarray | None, weighted: bool
) -> Score:
    """Try the function out, and learn its direction from a good and a bad prediction."""
    name = getattr(function, "__name__", type(function).__name__)
    if weighted and "sample_weight" not in inspect.signature(function).parameters:
        raise InputError(f"The panel has weights, but scoring {name} takes no sample_weight.")
    by_date = EachDate(function, weighted)
    fault = "gave a perfect and a wrong prediction the same score"
    for y, guesses in _trials(classes):
        try:
            with warnings.catch_warnings(action="ignore"):
                good, bad = by_date(guesses, y, np.ones(len(y)), np.array([0, len(y)]))[:, 0]
        except Exception as error:
            fault = f"raised {error!r}"
            continue
        if not np.isclose(good, bad, atol=0):
            return Score(name, by_date, 1 if good > bad else -1, fewest_rows=5)
    raise InputError(
        f"scoring must be a function of (y_true, y_pred) that returns a number, but {name} "
        f"{fault}. For classes, y_pred holds probabilities."
    )


def _trials(classes: np.ndarray | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """Labels, each with a good and a bad prediction. Some scores read signs, and some take logs."""
    if classes is None:
        labels = np.linspace(-0.4, 0.5, 50), np.linspace(0.1, 0.9, 50)
        return [(y, np.stack([y, y[::-1]])[:, :, None]) for y in labels]
    y = np.arange(10 * len(classes)) % len(classes)
    return [(y, 0.8 * np.eye(len(classes))[np.stack([y, np.roll(y, 1)])] + 0.2 / len(classes))]
