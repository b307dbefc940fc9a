"""The two ways in which a study stops, and the checks that every layer shares."""

import os
import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from numbers import Integral
from pathlib import Path
from types import ModuleType


class InputError(ValueError):
    """The data or the options can't be used; the message says what to change."""


class RunError(RuntimeError):
    """A run failed after it had started; windows already saved are kept."""


def require_count(name: str, value: object, least: int) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def require_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say which extra installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{error.name} is not installed. Install distimp with its {extra!r} extra: "
            f'in the checkout, run pip install ".[{extra}]".'
        ) from error


def local_path(path: str | os.PathLike[str]) -> Path:
    """`Path` alone would make a folder called `~` or `s3:`, where nobody looks for results."""
    if not isinstance(path, str | os.PathLike) or re.match(r"[\w+]{2,}:[/\\]", str(path)):
        raise InputError(
            "Results are kept in a local or mounted folder, which a URL or an object can't "
            "name. Give such a path, and copy the folder afterwards."
        )
    return Path(path).expanduser()


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to end a message with, if some known name is close to this one."""
    return "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, known, 1))


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
