"""A study's windows side by side, and lines that run through them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from distimp.errors import InputError, listing
from distimp.measure.methods import METHODS
from distimp.plan.schedule import date_text
from distimp.results.columns import Columns
from distimp.results.dating import as_dates
from distimp.results.stability import Followed, follow_groups
from distimp.results.window import WindowResult


@dataclass(frozen=True)
class Lines:
    """For each line, such as a track, one of a method's rows in each window."""

    parts: Sequence[WindowResult]
    method: str
    rows: np.ndarray  # windows x lines; -1 where a window lacks the line

    def grid(self, column: str, absent: Any = np.nan) -> np.ndarray:
        """A column of the summary, as windows x lines."""
        columns = (part.summary[self.method][column] for part in self.parts)
        return np.where(self.rows < 0, absent, list(map(np.ndarray.take, columns, self.rows)))

    def only(self, which: np.ndarray | slice) -> "Lines":
        """Some of the lines."""
        return Lines(self.parts, self.method, self.rows[:, which])


class Parts(tuple[WindowResult, ...]):
    """The windows in order, and the checked choice of a window or a method among them."""

    @cached_property
    def last_dates(self) -> pd.Index:
        """The dates that name the windows."""
        return pd.Index(np.array([part.dates["date"][-1] for part in self]), name="window")

    @cached_property
    def followed(self) -> list[Followed]:
        """Each window's groups, matched to those before."""
        return follow_groups([part.groups["group"] for part in self])

    @property
    def tested(self) -> list[str]:
        """The out-of-sample methods."""
        return list(self[0].by_date)

    def place(self, window: Any) -> int:
        """The place of the window that ends on this date; by default the last."""
        if window is None:
            return len(self) - 1
        wanted = as_dates(pd.Index([window if is_scalar(window) else None]), self.last_dates)
        if (place := self.last_dates.get_indexer(wanted)[0]) < 0:
            ends = listing(map(date_text, self.last_dates))
            raise InputError(f"No window ends on {window}; they end on {ends}.")
        return int(place)

    def at(self, window: Any) -> WindowResult:
        """The window that ends on this date; by default the last."""
        return self[self.place(window)]

    def method(self, method: str | None = None) -> str:
        """Check that a method was run; by default the one that decides."""
        methods = list(self[0].summary)
        if method is None:
            return self.out_of_sample() if self.tested else methods[0]
        if method not in methods:
            raise InputError(f"{method!r} was not run; the result has {listing(methods)}.")
        return method

    def out_of_sample(self, method: str | None = None) -> str:
        """Check that a method has per-date values; by default the first such, clustered if any."""
        available = sorted(self.tested, key=lambda name: not METHODS[name].clustered)
        if not available or (method is not None and method not in available):
            raise InputError(
                f"This needs an out-of-sample method such as {method or 'clustered_mda'!r}, but "
                f"the result has per-date values for {listing(available) or 'none'}."
            )
        return method or available[0]

    def tracked(self, method: str, place: int) -> Columns:
        """A method's rows in a window, with each one's `track`."""
        rows = self[place].summary[method]
        if not METHODS[method].clustered:
            return rows | {"track": rows["name"]}
        track_of = self.followed[place].track_of
        return rows | {"track": np.array([track_of[name] for name in rows["name"]], object)}

    def lines(self, method: str) -> tuple[np.ndarray, Lines]:
        """A method's tracks as they first appear, and a line for each."""
        by_window = [self.tracked(method, place)["track"] for place in range(len(self))]
        line_of = {track: line for line, track in enumerate(dict.fromkeys(chain(*by_window)))}
        rows = np.full((len(self), len(line_of)), -1)
        for place, tracks in enumerate(by_window):
            rows[place, [line_of[track] for track in tracks]] = np.arange(len(tracks))
        return np.array(list(line_of), object), Lines(self, method, rows)
