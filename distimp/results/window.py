"""Everything that is kept of one window."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class WindowResult:
    """One window's tables, none with a `window` column, and the arrays behind them."""

    summary: pd.DataFrame  # a row for each method and name
    skill: pd.DataFrame  # one row
    groups: pd.DataFrame  # a row for each feature, in the panel's order
    folds: pd.DataFrame  # a row for each fold
    dates: pd.DataFrame  # a row for each of the window's dates, with its role in each fold
    scores: pd.DataFrame  # a row for each fold and scored test date
    by_fold: np.ndarray  # the summary's rows x folds
    by_date: dict[str, np.ndarray]  # each out-of-sample method's names x the rows of `scores`
    correlation: np.ndarray  # features x features, in hundredths

    @property
    def last_date(self) -> Any:
        """The date that names the window."""
        return self.dates["date"].iloc[-1]

    @property
    def learned(self) -> bool:
        """False if no fold's model learned anything."""
        return self.skill["learned"].item()

    @property
    def has_skill(self) -> bool:
        """Whether the model clearly beats a constant prediction."""
        return self.skill["has_skill"].item()

    def names(self, method: str) -> np.ndarray:
        """The features or groups that a method has rows for."""
        return self.summary["name"].to_numpy()[self.summary["method"].to_numpy() == method]
