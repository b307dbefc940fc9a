"""Rolling and expanding windows over a panel's dates."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd

from distimp.errors import InputError, listing, require_count

MOST_WINDOWS = 10_000
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


@dataclass(frozen=True)
class Window:
    """The dates at positions `start` to `stop` - 1."""

    start: int
    stop: int
    point_in_time: bool = True

    def keeps(self, date: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Which of these labelled rows the window may use."""
        inside = (date >= self.start) & (date < self.stop)
        return inside & (end < self.stop) if self.point_in_time else inside


@dataclass(frozen=True)
class Windows:
    """Point-in-time windows: each uses only the rows whose labels end by its last date.

    Windows are laid from the panel's first date, so new dates never move an earlier one.

    Parameters
    ----------
    length : int
        Panel dates in a window; for expanding windows, the least.
    step : int or {"month", "quarter", "year"}, optional
        Panel dates from one window's end to the next, or a window at each such period's last
        date. By default `length`.
    expanding : bool
        Start every window at the panel's first date.
    latest : bool
        Add a window that ends on the panel's last date, if no step falls there.

    Examples
    --------
    >>> [w.stop for w in Windows(4, step=3, latest=True).lay(pd.RangeIndex(11))]
    [4, 7, 10, 11]
    """

    length: int
    step: int | str | None = None
    _: KW_ONLY
    expanding: bool = False
    latest: bool = False

    def __post_init__(self) -> None:
        require_count("A window's length", self.length, 2)
        if isinstance(self.step, str):
            if self.step not in _MONTHS:
                raise InputError(
                    f"step must be a number of dates or one of {listing(_MONTHS)}, "
                    f"not {self.step!r}."
                )
        elif self.step is not None:
            require_count("step", self.step, 1)

    def lay(self, dates: pd.Index) -> list[Window]:
        """The windows over these sorted dates, earliest first."""
        stops = [stop for stop in self._stops(dates) if stop >= self.length]
        if self.latest and len(dates) >= self.length and len(dates) not in stops:
            stops.append(len(dates))
        if not stops:
            raise InputError(
                f"No window of {self.length} dates fits the panel's {len(dates)} dates. Lengths "
                "count the panel's own dates: shorten the window, or include the latest date."
            )
        if len(stops) > MOST_WINDOWS:
            raise InputError(
                f"{len(stops):,} windows are more than the limit of {MOST_WINDOWS:,}. "
                "Use a longer step."
            )
        return [Window(0 if self.expanding else stop - self.length, stop) for stop in stops]

    def _stops(self, dates: pd.Index) -> list[int]:
        if not isinstance(self.step, str):
            return list(range(self.length, len(dates) + 1, self.step or self.length))
        if not isinstance(dates, pd.DatetimeIndex):
            raise InputError(
                f"step={self.step!r} needs calendar dates, but the panel has whole-number "
                "periods. Give the step as a number of them."
            )
        # The last date closes its period only if no date like the panel's could still fall in it.
        day = pd.offsets.Day() if (dates.day_of_week > 4).any() else pd.offsets.BDay()
        time = dates - dates.normalize()
        mid_day = dates.normalize().has_duplicates and time[-1] < time.max()
        extended = dates if mid_day else dates.append(dates[-1:] + day)
        period = (extended.year * 12 + extended.month - 1) // _MONTHS[self.step]
        return (np.flatnonzero(np.diff(period)) + 1).tolist()
