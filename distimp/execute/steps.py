"""Functions as Dask tasks that have readable names, and errors that say where they arose."""

import uuid
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

from dask.core import flatten
from dask.delayed import Delayed, delayed

from distimp.errors import InputError, RunError
from distimp.execute.threads import one_thread


class Step:
    """A task's function: on one thread, and saying where it was if it fails.

    Settings are bound here, so that Dask neither searches nor hashes them.
    """

    def __init__(self, function: Callable[..., Any], where: str, *settings: Any) -> None:
        self.function, self.where, self.settings = function, where, settings

    def __call__(self, *arguments: Any) -> Any:
        try:
            with one_thread():
                return self.function(*self.settings, *arguments)
        except InputError:
            raise
        except Exception as error:
            raise RunError(f"In {self.where}: {type(error).__name__}: {error}") from error


def task(
    name: str, where: str, function: Callable[..., Any], *settings: Any
) -> Callable[..., Delayed]:
    """Inputs go to Dask one by one, as it optimises the whole graph behind any list of them."""

    def call(*inputs: Delayed | list[Delayed]) -> Delayed:
        sizes = [len(each) if isinstance(each, list) else None for each in inputs]
        regrouping = partial(_regrouped, function, [None] * len(settings) + sizes)
        step = delayed(Step(regrouping, where, *settings), name=name, traverse=False)
        return step(*flatten(inputs), dask_key_name=f"{name}-{uuid.uuid4().hex}")

    return call


def _regrouped(function: Callable[..., Any], sizes: list[int | None], *arguments: Any) -> Any:
    flat = iter(arguments)
    return function(*[next(flat) if size is None else list(islice(flat, size)) for size in sizes])
