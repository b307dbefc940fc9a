"""A study's windows, as tables."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from distimp.errors import InputError, listing
from distimp.measure.methods import METHODS
from distimp.plan.schedule import date_text
from distimp.results.record import Record
from distimp.results.stability import STABLE, adjusted_rand, follow_groups
from distimp.results.window import WindowResult


class Tables:
    """What was measured. Every table is a new DataFrame of plain columns, `window` first."""

    def __init__(self, parts: Sequence[WindowResult], record: Record) -> None:
        self.parts = tuple(parts)
        self.record = record

    @property
    def windows(self) -> pd.Index:
        """Each window's last date."""
        return self._windows

    @property
    def methods(self) -> tuple[str, ...]:
        """The methods that were run."""
        return tuple(self.record.settings["methods"])

    @property
    def features(self) -> tuple[str, ...]:
        """The features, in the panel's order."""
        return tuple(self.record.settings["features"])

    def summary(self) -> pd.DataFrame:
        """Mean, standard errors and significance, for each window, method and name."""
        return self._summary.copy()

    @property
    def skill(self) -> pd.DataFrame:
        """Each window's out-of-sample score, tested against a constant prediction."""
        return self._stack(lambda part: part.skill, marked=False)

    @property
    def groups(self) -> pd.DataFrame:
        """Each feature's group in each window, with the group's track and stability."""
        return self._groups.copy()

    @property
    def stability(self) -> pd.DataFrame:
        """Adjusted Rand between each window's halves and with the window before it."""
        labels = [pd.factorize(part.groups["group"])[0] for part in self.parts]
        unstable = self._groups[~self._groups["stable"]].groupby("window")["group"].unique()
        skill = self.skill
        return skill[["window", "halves_rand"]].assign(
            previous_rand=[np.nan, *map(adjusted_rand, labels, labels[1:])],
            n_groups=[line.max() + 1 for line in labels],
            unstable=[list(unstable.get(window, [])) for window in self._windows],
            has_skill=skill["has_skill"],
        )

    @property
    def folds(self) -> pd.DataFrame:
        """Each fold's rows by role, and the path that predicted: trees, linear or plain."""
        return self._stack(lambda part: part.folds)

    @property
    def fold_groups(self) -> pd.DataFrame:
        """The groups that each fold found on its own training dates, by number."""
        return self._stack(lambda part: _unpivot_folds(part.groups, "feature", "group"))

    @property
    def fold_dates(self) -> pd.DataFrame:
        """Each date's role in each fold: train, test, purged, embargoed or unused."""
        return self._stack(lambda part: _unpivot_folds(part.dates, "date", "role"))

    @property
    def date_scores(self) -> pd.DataFrame:
        """The model's and the constant's score on each test date."""
        return self._stack(lambda part: part.scores.drop(columns="position"))

    @property
    def left_out(self) -> pd.DataFrame:
        """The columns and rows that the panel did not use, with reasons."""
        return pd.DataFrame(self.record.left_out, columns=["what", "name", "rows", "reason"])

    def per_fold(self) -> pd.DataFrame:
        """Each method's value for each name in each fold."""
        return self._stack(
            lambda part: _long(part.summary[["method", "name"]], part.folds[["fold"]], part.by_fold)
        )

    def per_date(
        self, method: str | None = None, names: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """The out-of-sample methods' values on each test date; optionally of some names alone."""
        methods = [self.out_of_sample(method)] if method else list(self.parts[0].by_date)
        if not methods:
            self.out_of_sample(None)

        def table(part: WindowResult) -> pd.DataFrame:
            lines = pd.concat(pd.DataFrame({"method": m, "name": part.names(m)}) for m in methods)
            values = np.vstack([part.by_date[name] for name in methods])
            wanted = lines["name"].isin(lines["name"] if names is None else names).to_numpy()
            return _long(lines[wanted], part.scores[["fold", "date", "weight"]], values[wanted])

        return self._stack(table)

    def correlation(self, window: Any = None) -> pd.DataFrame:
        """The features' rank correlation, to 0.01, on a window's training dates."""
        return pd.DataFrame(self.part(window).correlation / 100, self.features, self.features)

    def part(self, window: Any = None) -> WindowResult:
        """The window that ends on this date; by default the last."""
        if window is None:
            return self.parts[-1]
        if not isinstance(place := self._windows.get_indexer([window])[0], np.integer) or place < 0:
            raise InputError(
                f"No window ends on {window}; they end on {listing(map(date_text, self._windows))}."
            )
        return self.parts[place]

    def out_of_sample(self, method: str | None) -> str:
        """Check that a method has per-date values; by default the first such, clustered if any."""
        available = sorted(self.parts[0].by_date, key=lambda name: not METHODS[name].clustered)
        if not available or (method is not None and method not in available):
            raise InputError(
                f"This needs an out-of-sample method such as {method or 'clustered_mda'!r}, but "
                f"the result has per-date values for {listing(available) or 'none'}."
            )
        return method or available[0]

    @cached_property
    def _windows(self) -> pd.Index:
        return pd.Index(
            pd.concat(part.dates["date"].iloc[-1:] for part in self.parts), name="window"
        )

    @cached_property
    def _groups(self) -> pd.DataFrame:
        table = self._stack(lambda part: part.groups[["group", "feature", "kind", "stability"]])
        followed = follow_groups([part.groups["group"].to_numpy(object) for part in self.parts])
        table = table.join(pd.concat(followed, ignore_index=True))
        return table.assign(stable=~(table[["stability", "persistence"]] < STABLE).any(axis=1))

    @cached_property
    def _summary(self) -> pd.DataFrame:
        table = self._stack(lambda part: part.summary)
        tracks = self._groups[["window", "group", "track"]].drop_duplicates()
        track = table.merge(tracks.rename(columns={"group": "name"}), how="left")["track"]
        clustered = table["method"].isin([name for name in METHODS if METHODS[name].clustered])
        return table.assign(track=track.where(clustered, table["name"]))

    def _stack(
        self, table: Callable[[WindowResult], pd.DataFrame], marked: bool = True
    ) -> pd.DataFrame:
        """All windows' rows, each marked with whether its window's model has skill."""
        tables = [table(part) for part in self.parts]
        sizes = [len(one) for one in tables]
        stacked = pd.concat(tables, ignore_index=True)
        stacked.insert(0, "window", self._windows.repeat(sizes))
        if marked:
            stacked["has_skill"] = np.repeat(
                [p.skill["has_skill"].item() for p in self.parts], sizes
            )
        return stacked


def _long(lines: pd.DataFrame, columns: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
    return lines.merge(columns, how="cross").assign(value=values.ravel())


def _unpivot_folds(table: pd.DataFrame, key: str, name: str) -> pd.DataFrame:
    by_fold = table.filter(regex=r"^fold_\d+$")
    folds = pd.DataFrame({"fold": range(by_fold.shape[1])})
    return _long(folds, table[[key]], by_fold.to_numpy().T).rename(columns={"value": name})
