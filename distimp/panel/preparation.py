"""Prepare factors within each date, where nothing can leak from another."""

from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from distimp.errors import InputError, listing
from distimp.panel.neutralising import neutralise
from distimp.panel.slab import Slab
from distimp.ranks import run_bounds

_SCALES = ("rank", "zscore", "none")
_FILLS = ("median", "mean", "zero")
_MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class Preparation:
    """What is done to each factor within each date: winsorise, fill, neutralise, then scale.

    Flags, categories, market-wide factors and a single series are left as they are.

    Parameters
    ----------
    scale : {"rank", "zscore", "none"}
        "rank" also ranks a continuous target; the others leave the target alone.
    winsorise : float, optional
        Clip at this many robust standard deviations (1.4826 x the median absolute deviation)
        from the date's median. A factor that is mostly one value on a date is not clipped.
    fill : {"median", "mean", "zero"}, optional
        What takes the place of a missing value.
    neutralise : sequence of str
        Columns to regress each factor on, keeping the residual. Text, categories and a few
        whole numbers are groups, such as industries; other numbers enter as they are.

    Examples
    --------
    >>> Preparation("zscore", winsorise=5, neutralise=["industry"]).describe()
    "within each date: winsorised at 5 robust SD, neutralised against 'industry', z-scored"
    """

    scale: str = "rank"
    winsorise: float | None = None
    fill: str | None = None
    neutralise: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.scale not in _SCALES:
            raise InputError(f"transform must be one of {listing(_SCALES)}, not {self.scale!r}.")
        if self.fill is not None and self.fill not in _FILLS:
            raise InputError(f"fill must be one of {listing(_FILLS)}, not {self.fill!r}.")
        limit = self.winsorise
        if limit is not None and (limit is True or not (isinstance(limit, Real) and limit >= 1)):
            raise InputError(
                f"winsorise counts standard deviations and must be 1 or more, not {limit!r}. "
                "3 and 5 are usual."
            )
        names: Any = self.neutralise or ()
        object.__setattr__(self, "neutralise", (names,) if isinstance(names, str) else tuple(names))

    @classmethod
    def named(cls, transform: Any) -> "Preparation":
        """What a value of `transform` stands for; "zscore" winsorises at 5."""
        if isinstance(transform, cls):
            return transform
        if isinstance(transform, dict) and set(transform) <= set(cls.__dataclass_fields__):
            return cls(**transform)
        return cls("zscore", 5) if transform == "zscore" else cls(transform or "rank")

    @property
    def ranks(self) -> bool:
        """Whether factors and a continuous target are ranked after `apply`."""
        return self.scale == "rank"

    def describe(self) -> str:
        """Say what is done, in order."""
        steps = [
            self.winsorise and f"winsorised at {self.winsorise:g} robust SD",
            self.fill and f"gaps filled ({self.fill})",
            self.neutralise and f"neutralised against {listing(self.neutralise)}",
            {"rank": "ranked", "zscore": "z-scored"}.get(self.scale),
        ]
        done = ", ".join(str(step) for step in steps if step)
        return f"within each date: {done}" if done else "values kept as they are"

    def apply(self, slab: Slab, continuous: np.ndarray) -> Slab:
        """Do all but the ranking, to the features that the mask `continuous` marks."""
        idle = not (self.winsorise or self.fill or self.neutralise or self.scale == "zscore")
        if idle or not np.any(continuous):
            return slab
        values = slab.values.copy()
        for start, stop in pairwise(run_bounds(slab.date)):
            exposures = [each[start:stop] for each in slab.exposures.values()]
            lines = values[continuous, start:stop]
            values[continuous, start:stop] = self._prepare(np.ascontiguousarray(lines), exposures)
        return replace(slab, values=values)

    def _prepare(self, lines: np.ndarray, exposures: list[np.ndarray]) -> np.ndarray:
        if self.winsorise:
            median = _median(lines)
            reach = self.winsorise * _MAD_TO_SD * _median(np.abs(lines - median))
            reach[reach == 0] = np.inf
            lines = np.clip(lines, median - reach, median + reach)
        if self.fill:
            filler = {"median": _median, "mean": _mean}.get(self.fill, np.zeros_like)(lines)
            lines = np.where(np.isnan(lines), filler, lines)
        if self.neutralise:
            lines = neutralise(lines, exposures)
        if self.scale == "zscore":
            lines = lines - _mean(lines)
            spread = np.sqrt(_mean(lines * lines))
            lines = lines / np.where(spread > 0, spread, 1)
        return lines


def _median(lines: np.ndarray) -> np.ndarray:
    ordered = np.sort(lines, axis=1)
    present = np.count_nonzero(ordered == ordered, axis=1, keepdims=True)
    middle = np.take_along_axis(ordered, np.hstack([(present - 1) // 2, present // 2]), axis=1)
    return middle.mean(axis=1, keepdims=True)


def _mean(lines: np.ndarray) -> np.ndarray:
    present = lines == lines
    total = np.where(present, lines, 0).sum(axis=1, keepdims=True, dtype=np.float64)
    with np.errstate(invalid="ignore"):
        return total / np.count_nonzero(present, axis=1, keepdims=True)
