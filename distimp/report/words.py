"""Names, numbers and methods, as a reader should see them."""

import math
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
from rich.cells import cell_len, set_cell_size

from distimp.measure.methods import METHODS

_SCORES = {
    "rank_ic": "rank IC",
    "ic": "IC",
    "mse": "squared error",
    "log_loss": "log-loss",
    "auc": "AUC",
}
_TITLES = {
    "mdi": "MDI",
    "mda": "MDA",
    "conditional_mda": "conditional MDA",
    "sfi": "SFI",
    "drop": "drop",
}


def visible(text: object) -> str:
    """Text with its control characters spelled out, so that none acts on the screen."""
    if (shown := str(text)).isprintable():
        return shown
    return "".join(
        c if c.isprintable() or unicodedata.category(c) == "Zs" else ascii(c)[1:-1] for c in shown
    )


def shorten(text: str, width: int) -> str:
    """Cut the middle out, since related names often differ only in their ends."""
    if cell_len(text) <= width:
        return text
    half = (width - 3) // 2
    head, tail = (set_cell_size(side, half).rstrip() for side in (text, text[::-1]))
    return f"{head}...{tail[::-1]}"


def series(names: Iterable[object], most: int = 6) -> str:
    """Names with commas between them, and a count of those left off."""
    shown = [str(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def count(number: int, noun: str) -> str:
    """As in "1 window" and "2,000 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(shown: int, total: int, method: str) -> str:
    """As in "top 5 of 18 features"."""
    whole = count(total, "group" if is_clustered(method) else "feature")
    return f"top {shown} of {whole}" if 0 < shown < total else whole


def sized(name: str, size: int) -> str:
    """A group's name, with its number of features if there are several."""
    return f"{name} ({size})" if size > 1 else name


def sentence(text: str) -> str:
    """A note with its capital and its full stop."""
    return _capital(text.removesuffix(".")) + "."


def _capital(text: str) -> str:
    """Unlike `str.capitalize`, this leaves MDA in capitals."""
    return text[:1].upper() + text[1:]


def method_title(method: str) -> str:
    """As in "Clustered MDA"."""
    name = _TITLES[method.removeprefix("clustered_")]
    return _capital(f"clustered {name}" if is_clustered(method) else name)


def is_clustered(method: str) -> bool:
    """Whether a method's rows are groups."""
    return METHODS[method].clustered


def is_mdi(method: str) -> bool:
    """Whether a method is in-sample, and so has neither a p-value nor per-date values."""
    return METHODS[method].action == "impurity"


def by_trust(method: str) -> tuple[bool, bool]:
    """A sorting key that ends with the methods to decide by: out of sample, then clustered."""
    return not is_mdi(method), is_clustered(method)


def score_title(scoring: str) -> str:
    """As in "rank IC"; a user's score keeps its name."""
    return _SCORES.get(scoring, scoring)


def number_format(values: Any) -> str:
    """One format for a column, which gives its largest value three digits."""
    largest = np.nanmax(np.abs(np.append(values, 0)))
    decimals = 2 - int(np.floor(np.log10(largest))) if 0 < largest < np.inf else 3
    return f",.{max(decimals, 0)}f" if -4 <= decimals <= 7 else ".2e"


def number(value: float, spec: str = ".3g") -> str:
    """A missing number is left blank, and zero has no sign."""
    return "" if math.isnan(value) else format(value, "z" + spec)


def with_error(mean: float, se: float, spec: str) -> str:
    """As in "0.148 ± 0.008"."""
    return " ± ".join(filter(None, (number(mean, spec), number(se, spec))))


def chance(value: float) -> str:
    """A p-value or a q-value."""
    return "<0.001" if value < 0.001 else number(value, ".3f")
