"""Count a panel piece by piece into its calendar, label spans and categories."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from distimp.errors import InputError
from distimp.panel.columns.dates import NO_DATE
from distimp.panel.roles import Roles
from distimp.panel.rows import Rows
from distimp.panel.slab import Slab, Spans
from distimp.ranks import run_bounds

MOST_LEVELS = 100
_SPANS_BETWEEN_MERGES = 1 << 20


@dataclass(frozen=True)
class Coding:
    """How dates, classes and categories become numbers, alike in every piece of a panel."""

    dates: np.ndarray
    levels: tuple[Any, ...] | None
    categories: dict[str, pd.CategoricalDtype]
    is_series: bool
    first: int = 0  # the position of dates[0]

    def between(self, start: int, stop: int) -> "Coding":
        return replace(self, dates=self.dates[start:stop].copy(), first=start)

    def positions(self, dates: np.ndarray) -> np.ndarray:
        return (self.first + np.searchsorted(self.dates, dates)).astype(np.int32)

    def codes(self, name: str, rows: Rows) -> np.ndarray:
        """A category feature's values."""
        return _places(rows.coded[name], self.categories[name].categories).astype(np.float32)

    def keys(self, rows: Rows, roles: Roles) -> Slab:
        """A slab of the rows that has no features yet."""
        bounds = run_bounds(rows.date)
        date = np.repeat(self.positions(rows.date[bounds[:-1]]), np.diff(bounds))
        if rows.end is None:
            end = date + np.int32(roles.horizon or 0)
        else:
            end = np.maximum(self.positions(rows.end), date)
        target = rows.target
        if roles.target in rows.coded:
            classes = _places(rows.coded[roles.target], pd.Index(self.levels))
            target = np.where(np.isnan(target), np.nan, classes)
        asset = np.zeros_like(rows.asset) if self.is_series else rows.asset
        nothing = np.empty((0, len(date)), np.float32), np.zeros(0, np.int64)
        return Slab(nothing[0], date, end, asset, target, rows.weight, nothing[1], rows.exposures)


@dataclass(frozen=True)
class Census:
    """All that is known of a panel without its factors' values."""

    coding: Coding
    rows_per_date: np.ndarray
    spans: Spans
    left_out: Counter[str]


class Tally:
    """Adds up pieces in memory that depends on the calendar, not on the rows."""

    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        self._counts: list[np.ndarray] = []  # lines of date, end (NO_DATE if unlabelled) and rows
        self._unmerged = 0
        self._levels: set[Any] = set()
        self._first_seen: dict[str, dict[Any, int]] = {name: {} for name in roles.categories}
        self._ordered: dict[str, pd.CategoricalDtype] = {}
        self._left_out: Counter[str] = Counter()
        self._weighs = roles.weight is None

    def add(self, rows: Rows) -> None:
        labelled = ~np.isnan(rows.target)
        self._add_spans(rows, labelled)
        self._add_levels(rows, rows.target[labelled])
        for name in self._first_seen:
            self._add_categories(name, rows)
        self._left_out += rows.left_out
        self._weighs |= rows.weight is not None and bool(rows.weight[labelled].any())

    def census(self) -> Census:
        date, end, rows = _merge(self._counts)
        self._require_labels(len(date))
        bounds = run_bounds(date)
        rows_per_date = np.add.reduceat(rows, bounds[:-1])
        levels = tuple(sorted(self._levels)) if len(self._levels) <= MOST_LEVELS else None
        categories = {name: self._category_type(name) for name in self._first_seen}
        coding = Coding(date[bounds[:-1]], levels, categories, bool(rows_per_date.max() == 1))
        date, end, rows = (line[end != NO_DATE] for line in (date, end, rows))
        date, end = coding.positions(date), coding.positions(end) + (self._roles.horizon or 0)
        spans = Spans(*_merge([np.stack([date, end, rows])]))
        return Census(coding, rows_per_date, spans, self._left_out)

    def _add_spans(self, rows: Rows, labelled: np.ndarray) -> None:
        end = rows.date if rows.end is None else rows.end
        starts = np.ones(len(end), bool)
        starts[1:] = (rows.date[1:] != rows.date[:-1]) | (labelled[1:] != labelled[:-1])
        starts[1:] |= end[1:] != end[:-1]
        first = np.flatnonzero(starts)
        ends = np.where(labelled[first], end[first], NO_DATE)
        counts = np.stack([rows.date[first], ends, np.diff(first, append=len(end))])
        self._counts.append(counts)
        self._unmerged += len(first)
        if self._unmerged > _SPANS_BETWEEN_MERGES:
            self._counts, self._unmerged = [_merge(self._counts)], 0

    def _add_levels(self, rows: Rows, labels: np.ndarray) -> None:
        if self._roles.target in rows.coded:
            classes = rows.coded[self._roles.target].categories
            self._levels.update(classes[pd.unique(labels).astype(int)].tolist())
            return
        for some in (labels[: 4 * MOST_LEVELS], labels):
            if len(self._levels) <= MOST_LEVELS:
                self._levels.update(pd.unique(some)[: MOST_LEVELS + 1].tolist())

    def _add_categories(self, name: str, rows: Rows) -> None:
        column, seen = rows.coded[name], self._first_seen[name]
        if column.ordered:
            self._ordered[name] = column.dtype
        firsts = pd.Series(column).dropna().drop_duplicates()
        for category, date in zip(firsts, rows.date[firsts.index], strict=True):
            seen[category] = min(date, seen.get(category, date))

    def _category_type(self, name: str) -> pd.CategoricalDtype:
        """Categories in order of first appearance, so that new dates change no earlier code."""
        seen = self._first_seen[name]
        if name in self._ordered and set(seen) <= set(self._ordered[name].categories):
            return self._ordered[name]
        return pd.CategoricalDtype(sorted(seen, key=lambda each: (seen[each], str(each))))

    def _require_labels(self, n_spans: int) -> None:
        roles, gone = self._roles, self._left_out
        if not n_spans:
            raise InputError(
                f"No rows are left: {gone['universe']:,} are outside the universe and "
                f"{gone['padding']:,} have no factor values. Check the data and the filter."
            )
        if not self._levels:
            needed = f" and an end in {roles.label_end!r}" if roles.label_end else ""
            raise InputError(
                f"No row has a label in {roles.target!r}{needed}. Check the target; labels kept "
                "apart must have the same dates and stock codes as the factors."
            )
        if roles.target in roles.coded and len(self._levels) > MOST_LEVELS:
            raise InputError(
                f"The target {roles.target!r} is text with over {MOST_LEVELS} different values. "
                "Give a column of numbers, or one of a few classes."
            )
        if not self._weighs:
            raise InputError(f"Every weight in {roles.weight!r} is 0. Some must be positive.")


def _merge(counts: list[np.ndarray]) -> np.ndarray:
    """Add up the rows of equal (date, end), and sort by both."""
    table = np.concatenate([np.zeros((3, 0), np.int64), *counts], axis=1)
    table = table[:, np.lexsort(table[1::-1])]
    if not table.size:
        return table
    first = np.flatnonzero(np.append(True, (table[:2, 1:] != table[:2, :-1]).any(axis=0)))
    return np.vstack([table[:2, first], np.add.reduceat(table[2], first)])


def _places(column: pd.Categorical, among: pd.Index) -> np.ndarray:
    return np.append(among.get_indexer(column.categories), np.nan)[column.codes]
