"""What a panel hands to the rest of the package: its label spans, and slabs of whole dates."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

_CELLS_IN_CACHE = 1 << 18


@dataclass(frozen=True)
class Spans:
    """The labelled rows, counted by (date, label end) and sorted so; all that a plan needs.

    Both are positions among the panel's dates. An end between two dates counts as the later
    one, and an end after the last date is at least the number of dates.
    """

    date: np.ndarray
    end: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True)
class Slab:
    """All rows of some consecutive dates, labelled or not, sorted by date and then asset."""

    values: np.ndarray  # float32, features x rows; NaN for missing or infinite; categories as codes
    date: np.ndarray  # int32 position among the panel's dates
    end: np.ndarray  # int32 position of the label's end, as in Spans
    asset: np.ndarray  # uint64 hash of the asset's text
    target: np.ndarray  # float64; text classes as codes; NaN for exactly the rows not in Spans
    weight: np.ndarray | None  # float64
    infinite: np.ndarray  # how many infinite values of each feature became NaN
    exposures: dict[str, np.ndarray] = field(default_factory=dict)  # to neutralise against


class SlabReader(Protocol):
    """Reads the dates at positions `start` to `stop` - 1; small to send if it reads files."""

    @property
    def start(self) -> int: ...

    @property
    def stop(self) -> int: ...

    def read(self) -> Slab: ...


def dates_per_slab(is_series: bool) -> int:
    """How many dates a reader spans, unless the files' order calls for more."""
    return 4096 if is_series else 16


def clear_infinite(values: np.ndarray) -> np.ndarray:
    """Make infinite values NaN, in place, and count them for each feature."""
    counts = np.zeros(len(values), np.int64)
    step = max(1, _CELLS_IN_CACHE // max(1, values.shape[1]))
    for first in range(0, len(values), step):
        lines = values[first : first + step]
        if (infinite := np.isinf(lines)).any():
            counts[first : first + step] = infinite.sum(axis=1)
            lines[infinite] = np.nan
    return counts
