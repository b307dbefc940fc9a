"""Everything that is kept of one window."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from distimp.results.columns import Columns


@dataclass(frozen=True)
class WindowResult:
    """One window's tables, none with a `window` column, and the arrays behind them."""

    summary: dict[str, Columns]  # for each method, a row for each feature or group
    skill: dict[str, Any]  # one row
    groups: Columns  # a row for each feature, in the panel's order
    folds: Columns  # a row for each fold
    dates: Columns  # a row for each of the window's dates, with its role in each fold
    scores: Columns  # a row for each fold and scored test date
    by_fold: dict[str, np.ndarray]  # each method's names x folds
    by_date: dict[str, np.ndarray]  # each out-of-sample method's names x the rows of `scores`
    correlation: np.ndarray  # features x features, in hundredths

    @property
    def learned(self) -> bool:
        """False if no fold's model learned anything."""
        return self.skill["learned"]

    @property
    def has_skill(self) -> bool:
        """Whether the model clearly beats a constant prediction."""
        return self.skill["has_skill"]

    def each_fold(self, table: Columns) -> np.ndarray:
        """The `fold_N` columns of `groups` or `dates`, as folds x rows."""
        return np.array([table[f"fold_{fold}"] for fold in self.folds["fold"]])
