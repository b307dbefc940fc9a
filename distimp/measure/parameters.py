"""Set a model's parameters, and refuse any that its library would refuse late or ignore."""

import inspect
import re
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from distimp.errors import InputError, suggestion
from distimp.measure import models
from distimp.trees.forest import Forest


def set_parameters(model: Any, parameters: Mapping[str, Any]) -> None:
    """Change the model, and check every estimator in it."""
    try:
        model.set_params(**parameters)
        for part in models.parts(model):
            _check(part)
    except (ValueError, AttributeError, TypeError) as error:
        reason = str(error).partition("Stack trace")[0].strip()  # XGBoost's, of its C++
        raise InputError(f"{type(model).__name__} can't take its parameters: {reason}") from error


def _check(part: Any) -> None:
    if "lightgbm" in models.lineage(part):
        _settle_lightgbm(part)
    elif "xgboost" in models.lineage(part) and getattr(part, "kwargs", None):
        _require_known(part.kwargs, {*_xgboost_names(part), *_signature(part)})
    elif isinstance(part, Forest):
        part.settings(n_rows=1, n_features=1)
    elif models.library(part) == "sklearn" and hasattr(part, "_parameter_constraints"):
        part._validate_params()  # what `fit` does first; it has no public name


def _settle_lightgbm(model: Any) -> None:
    """An alias such as `eta` loses to the default `learning_rate`, so it is copied to that name."""
    from lightgbm.basic import _ConfigAliases  # the only list of them outside its manual

    defaults, given = _signature(model), model.get_params(deep=False)
    if not (extra := [name for name in given if name not in defaults]):
        return
    aliases = {n: same for same in _ConfigAliases._get_all_param_aliases().values() for n in same}
    _require_known(extra, {*aliases, *defaults})
    for name in extra:
        for twin in defaults.keys() & set(aliases[name]) - {"n_jobs"}:  # a fit gets one thread
            if getattr(model, twin) not in (defaults[twin], given[name]):
                raise ValueError(f"{name} and {twin} are the same one, but differ. Keep one.")
            model.set_params(**{twin: given[name]})


def _xgboost_names(model: Any) -> list[str]:
    """Those in the configuration of a booster with no trees, which follow its choices."""
    import xgboost

    given = model.get_params()
    choices = "booster", "objective", "tree_method", "eval_metric"
    settings = {name: given[name] for name in choices if isinstance(given[name], str)}
    if settings.get("objective", "").startswith("multi:"):
        settings["num_class"] = "2"
    with warnings.catch_warnings(action="ignore"):
        empty = xgboost.train(settings | model.kwargs, xgboost.DMatrix(np.eye(2), [0, 1]), 0)
    return [*re.findall(r'"(\w+)":', empty.save_config()), *xgboost.get_config()]


def _signature(model: Any) -> dict[str, Any]:
    """The parameters that the class and its parents name, with their defaults."""
    kinds: list[Any] = type(model).mro()[::-1]
    return {
        name: parameter.default
        for kind in kinds
        for name, parameter in inspect.signature(kind.__init__).parameters.items()
        if parameter.kind is not parameter.VAR_KEYWORD
    }


def _require_known(names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            hint = suggestion(name, known) or " Leave it out."
            raise ValueError(f"it would ignore {name!r}.{hint}")
