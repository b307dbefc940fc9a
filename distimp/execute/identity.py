"""Hashes of all that a window depends on, so that a saved one is reused only if nothing changed."""

import functools
import hashlib
import inspect
import sys
import sysconfig
import types
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import joblib
import numpy as np
import pandas as pd

from distimp import __version__
from distimp.measure import models
from distimp.measure.recipe import Recipe
from distimp.panel.survey import Survey
from distimp.plan.schedule import WindowPlan

_INSTALLED = tuple(sysconfig.get_paths()[kind] for kind in ("stdlib", "purelib", "platlib"))


def versions(model: Any) -> dict[str, str]:
    """The versions of distimp and of the libraries that compute the numbers."""
    libraries = {models.library(part) for part in models.parts(model)} | {"numpy", "sklearn"}
    found = {
        name: getattr(sys.modules.get(name), "__version__", None) for name in sorted(libraries)
    }
    return {"distimp": __version__} | {name: str(text) for name, text in found.items() if text}


@functools.cache
def environment() -> dict[str, str]:
    """The versions that don't change the numbers, but help to repeat a run."""
    others = {name: version(name) for name in ("dask", "numba", "pandas", "scipy")}
    return {"python": sys.version.split()[0], **others}


def window_digest(study: str, recipe: Recipe, plan: WindowPlan, survey: Survey) -> str:
    """A hash of the study's own hash, and of just the data that this window uses."""
    window, (date, end, _) = plan.window, survey.digests.T
    levels = [list(dtype.categories) for dtype in recipe.categories.values()]
    facts = study, window, plan.folds, plan.dates.astype(str).tolist(), levels, recipe.classes
    digest = hashlib.sha256(repr(facts).encode())
    digest.update(survey.digests[window.keeps(date, end)].tobytes())
    return digest.hexdigest()


def fingerprint(value: Any) -> str:
    """A hash that changes with a model's parameters, and with the code that its user wrote."""
    return hashlib.sha256(repr(_canonical(value, set())).encode()).hexdigest()[:16]


def _canonical(value: Any, seen: set[int]) -> Any:
    """Nested plain values whose repr is the same in every process."""
    if value is None or isinstance(value, str | bytes | int | float | np.generic):
        return value.item() if isinstance(value, np.generic) else value
    if id(value) in seen:
        return "recursion"
    inner = functools.partial(_canonical, seen=seen | {id(value)})
    if isinstance(value, Mapping):
        return sorted(((inner(key), inner(item)) for key, item in value.items()), key=repr)
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=repr)
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, np.ndarray | pd.Series | pd.DataFrame | pd.Index):
        return joblib.hash(value)
    return inner(_ingredients(value))


def _ingredients(value: Any) -> Any:
    """What an object's behaviour is made of."""
    if isinstance(value, types.ModuleType):
        return value.__name__
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, type | types.FunctionType):
        return _definition(value) if _is_users(value) else (value.__module__, value.__qualname__)
    if hasattr(value, "get_params"):
        return type(value), value.get_params(deep=False)
    if hasattr(value, "__dict__") and _is_users(type(value)):
        return type(value), vars(value)
    try:
        return joblib.hash(value)
    except Exception:  # locks, open files and the like have no content to compare
        return type(value).__qualname__


def _definition(value: type | types.FunctionType) -> Any:
    if isinstance(value, type):
        members = {name: getattr(item, "__func__", item) for name, item in vars(value).items()}
        plain = types.FunctionType | str | int | float
        return (
            value.__qualname__,
            value.__bases__,
            {
                name: item
                for name, item in members.items()
                if isinstance(item, plain) and name not in ("__module__", "__firstlineno__")
            },
        )
    used = inspect.getclosurevars(value)
    return value.__code__, value.__defaults__, value.__kwdefaults__, used.nonlocals, used.globals


def _is_users(value: type | types.FunctionType) -> bool:
    """Installed code is identified by its name and version; a user's own may have been edited."""
    package = (value.__module__ or "").partition(".")[0]
    file = getattr(sys.modules.get(value.__module__ or ""), "__file__", None) or ""
    return package not in ("distimp", *sys.builtin_module_names) and not file.startswith(_INSTALLED)
