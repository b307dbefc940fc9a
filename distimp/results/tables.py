"""A study's windows, as tables."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from distimp.errors import InputError, listing
from distimp.results.columns import Columns, labelled, n_rows, stack, take
from distimp.results.parts import Parts
from distimp.results.record import Record
from distimp.results.stability import STABLE, adjusted_rand
from distimp.results.window import WindowResult

_Matrix = tuple[Columns, np.ndarray, Columns]  # between what describes its lines and its columns


class Tables:
    """What was measured. Every table is a new DataFrame of plain columns, `window` first."""

    def __init__(self, parts: Sequence[WindowResult], record: Record) -> None:
        self.parts = Parts(parts)
        self.record = record

    @property
    def windows(self) -> pd.Index:
        """Each window's last date."""
        return self.parts.last_dates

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
        return self._frame(
            labelled("method", {m: self.parts.tracked(m, place) for m in self.methods})
            for place in range(len(self.parts))
        )

    @property
    def skill(self) -> pd.DataFrame:
        """Each window's out-of-sample score, tested against a constant prediction."""
        rows = [part.skill for part in self.parts]
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        return pd.DataFrame({"window": self.windows, **columns})

    @property
    def groups(self) -> pd.DataFrame:
        """Each feature's group in each window, with the group's track and stability."""
        return self._frame(map(self._groups, range(len(self.parts))))

    @property
    def stability(self) -> pd.DataFrame:
        """Adjusted Rand between each window's halves and with the window before it."""
        labels = [followed.labels for followed in self.parts.followed]
        groups = map(self._groups, range(len(self.parts)))
        columns = {
            "window": self.windows,
            "halves_rand": [part.skill["halves_rand"] for part in self.parts],
            "previous_rand": [np.nan, *(adjusted_rand(*pair) for pair in pairwise(labels))],
            "n_groups": [line.max() + 1 for line in labels],
            "unstable": [list(dict.fromkeys(own["group"][~own["stable"]])) for own in groups],
            "has_skill": [part.has_skill for part in self.parts],
        }
        return pd.DataFrame(columns)

    @property
    def folds(self) -> pd.DataFrame:
        """Each fold's rows by role, and the path that predicted: trees, linear or plain."""
        return self._frame(part.folds for part in self.parts)

    @property
    def fold_groups(self) -> pd.DataFrame:
        """The groups that each fold found on its own training dates, by number."""
        return self._long((_by_fold(part, part.groups, "feature") for part in self.parts), "group")

    @property
    def fold_dates(self) -> pd.DataFrame:
        """Each date's role in each fold: train, test, purged, embargoed or unused."""
        return self._long((_by_fold(part, part.dates, "date") for part in self.parts), "role")

    @property
    def date_scores(self) -> pd.DataFrame:
        """The model's and the constant's score on each test date."""
        return self._frame(part.scores for part in self.parts).drop(columns="position")

    @property
    def left_out(self) -> pd.DataFrame:
        """The columns and rows that the panel did not use, with reasons."""
        return pd.DataFrame(self.record.left_out, columns=["what", "name", "rows", "reason"])

    def per_fold(self) -> pd.DataFrame:
        """Each method's value for each name in each fold."""
        return self._long(
            (*_lines(part, part.by_fold), {"fold": part.folds["fold"]}) for part in self.parts
        )

    def per_date(
        self, method: str | None = None, names: Iterable[str] | None = None
    ) -> pd.DataFrame:
        """The out-of-sample methods' values on each test date; optionally of some names alone."""
        checked = self.parts.out_of_sample(method)
        methods = [checked] if method else self.parts.tested
        known = (part.summary[name]["name"] for part in self.parts for name in methods)
        wanted = None if names is None else require_names(names, np.concatenate(list(known)))

        def matrix(part: WindowResult) -> _Matrix:
            lines, values = _lines(part, {name: part.by_date[name] for name in methods})
            rows = np.array([wanted is None or name in wanted for name in lines["name"]])
            dates = {key: part.scores[key] for key in ("fold", "date", "weight")}
            return take(lines, rows), values[rows], dates

        return self._long(map(matrix, self.parts))

    def correlation(self, window: Any = None) -> pd.DataFrame:
        """The features' rank correlation, to 0.01, on a window's training dates."""
        hundredths = self.parts.at(window).correlation
        return pd.DataFrame(hundredths / 100, self.features, self.features)

    def _groups(self, place: int) -> Columns:
        own, (labels, track_of, persistence) = self.parts[place].groups, self.parts.followed[place]
        return {
            **{name: own[name] for name in ("group", "feature", "kind", "stability")},
            "track": np.array(list(track_of.values()), object)[labels],
            "persistence": persistence[labels],
            "stable": ~(np.fmin(own["stability"], persistence[labels]) < STABLE),
        }

    def _frame(self, tables: Iterable[Columns]) -> pd.DataFrame:
        """A table from each window, its rows marked with whether that window's model has skill."""
        tables = list(tables)
        sizes = [n_rows(table) for table in tables]
        marks = np.repeat([part.has_skill for part in self.parts], sizes)
        windows = self.windows.to_numpy().repeat(sizes)
        return pd.DataFrame({"window": windows, **stack(tables), "has_skill": marks}, copy=False)

    def _long(self, matrices: Iterable[_Matrix], name: str = "value") -> pd.DataFrame:
        """A row for each cell of each window's matrix."""
        lines, values, columns = zip(*matrices, strict=True)
        heights, widths = np.transpose([matrix.shape for matrix in values])
        # pandas repeats its own text far faster than it converts repeated text.
        rows = self._frame(lines).take(np.arange(heights.sum()).repeat(widths.repeat(heights)))
        cells = stack(
            {key: np.tile(line, len(matrix)) for key, line in own.items()} | {name: matrix.ravel()}
            for matrix, own in zip(values, columns, strict=True)
        )
        described = dict(rows.set_axis(pd.RangeIndex(len(rows))))
        marks = {"has_skill": described.pop("has_skill")}
        return pd.DataFrame(described | cells | marks, copy=False)


def require_names(names: Iterable[str], known: np.ndarray) -> set[str]:
    """Refuse a feature or a group that has no rows."""
    wanted = {names} if isinstance(names, str) else set(names)
    if unknown := wanted.difference(known):
        raise InputError(
            f"There are no rows for {listing(sorted(unknown, key=str))}; "
            f"the names are {listing(dict.fromkeys(known))}."
        )
    return wanted


def _lines(part: WindowResult, values: dict[str, np.ndarray]) -> tuple[Columns, np.ndarray]:
    """The method and name of each line of some methods' values, and those lines."""
    names = {method: {"name": part.summary[method]["name"]} for method in values}
    return labelled("method", names), np.vstack(list(values.values()))


def _by_fold(part: WindowResult, table: Columns, key: str) -> _Matrix:
    return {"fold": part.folds["fold"]}, part.each_fold(table), {key: table[key]}
