"""Hashes of all that a window depends on, so that a saved one is reused only if nothing changed."""

import dis
import functools
import hashlib
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from distimp import __version__
from distimp.measure import models
from distimp.measure.recipe import Recipe
from distimp.panel.survey import Survey
from distimp.plan.schedule import WindowPlan

_STDLIB = sysconfig.get_paths()["stdlib"]
_READS = ("LOAD_GLOBAL", "LOAD_NAME")


def versions(model: Any) -> dict[str, str]:
    """The versions of distimp and of the libraries that compute the numbers."""
    libraries = {"numpy", "sklearn"}.union(*map(models.lineage, models.parts(model))) - {"__main__"}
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
    target = recipe.classes, recipe.ranks_target  # both are judged on the whole panel
    facts = study, window, plan.folds, plan.dates.astype(str).tolist(), levels, target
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
    if isinstance(value, property):
        return value.fget
    return _state(value)


def _state(value: Any) -> Any:
    """An instance's content. Pickling would name the user's functions in it, and miss an edit."""
    attributes = getattr(value, "__dict__", {})
    if hasattr(value, "get_params"):
        learnt = {name: item for name, item in attributes.items() if name.endswith("_")}
        return type(value), value.get_params(deep=False), learnt
    if "__wrapped__" in attributes and not _is_users(type(value)):  # cached or compiled
        return type(value), value.__wrapped__
    functions = [item for item in attributes.values() if isinstance(item, types.FunctionType)]
    if hasattr(value, "__dict__") and (_is_users(type(value)) or any(map(_is_users, functions))):
        return type(value), attributes
    try:
        return joblib.hash(value)
    except Exception:  # locks, open files and the like have no content to compare
        return type(value).__qualname__


def _definition(value: type | types.FunctionType) -> Any:
    if isinstance(value, type):
        members = {name: getattr(item, "__func__", item) for name, item in vars(value).items()}
        written = {  # Python adds dunder data of its own, some only once an instance is pickled
            name: item
            for name, item in members.items()
            if isinstance(item, types.FunctionType) or not name.startswith("__")
        }
        return value.__qualname__, value.__bases__, written
    closure = [cell.cell_contents for cell in value.__closure__ or () if cell != types.CellType()]
    return value.__code__, value.__defaults__, value.__kwdefaults__, closure, _used(value)


def _used(function: types.FunctionType) -> dict[str, Any]:
    """The globals that a function reads, and what it takes from the user's own modules."""
    steps = list(_instructions(function.__code__))
    used = {s.argval: function.__globals__.get(s.argval) for s in steps if s.opname in _READS}
    for name in (step.argval for step in steps if step.opname == "IMPORT_NAME"):
        with suppress(ImportError, ValueError):
            used[name] = import_module(name)
    names = {step.argval for step in steps if step.opcode in dis.hasname}
    modules = list(used.values())
    for module in modules:  # grows, for `package.module.helper`
        if isinstance(module, types.ModuleType) and _is_users(module):
            taken = {name: vars(module)[name] for name in names & set(vars(module))}
            used |= {f"{module.__name__}.{name}": item for name, item in taken.items()}
            modules += [i for i in taken.values() if not any(i is known for known in modules)]
    return used


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """With those of the comprehensions and functions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _is_users(value: type | types.FunctionType | types.ModuleType) -> bool:
    """Installed code is identified by its name and version; a user's own may have been edited."""
    name = (value.__name__ if isinstance(value, types.ModuleType) else value.__module__) or ""
    file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    installed = file.is_relative_to(_STDLIB) or {"site-packages", "dist-packages"} & set(file.parts)
    return name.partition(".")[0] not in ("distimp", *sys.builtin_module_names) and not installed
