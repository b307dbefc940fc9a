"""What makes a mean less certain than its per-date values show."""

from typing import NamedTuple

import numpy as np


class Allowances(NamedTuple):
    """What, beside overlapping labels, each line's standard error has to allow for."""

    inflation: np.ndarray | float = 1.0  # from `shared_luck`
    collinearity: np.ndarray | float = 1.0  # from `variance_inflation`
    feedback: np.ndarray | float = 0.0  # from `measure_feedback`
    market_wide: np.ndarray | bool = False  # whether a feature has one value a date


def shared_luck(freedom: np.ndarray | float) -> np.ndarray | float:
    """How many times larger a mean's variance can be when folds train on one another's dates.

    Luck that two folds share is scored twice, once in each. That doubles the variance at most,
    and only when there are very many ways to be lucky: `freedom` bounds their effect.
    """
    return 2 - 1 / (1 + freedom)


def variance_inflation(correlation: np.ndarray, units: np.ndarray) -> np.ndarray:
    """How much noisier each unit's coefficients are for its likeness to the other features.

    A linear model leans on such noise, since it cancels between look-alikes until one is shuffled.
    """
    precision = np.linalg.pinv(correlation.astype(float), 1e-6, hermitian=True)
    by_feature = (correlation * precision * (units[:, None] == units)).sum(axis=1)
    return np.maximum(np.bincount(units, by_feature) / np.bincount(units), 1)
