"""Standard errors and p-values for the mean of a dependent per-date series."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.fft import dct
from scipy.special import stdtr, stdtrit

SKILL_LEVEL = 0.05
DISCOVERY_LEVEL = 0.10


@dataclass(frozen=True)
class Design:
    """What makes a window's per-date values depend on one another."""

    overlap: int  # dates that a label spans
    trains_on_later: bool  # whether folds train on one another's test dates
    linear: bool = False

    @staticmethod
    def is_linear(paths: Iterable[str]) -> bool:
        """Whether folds that predicted by these paths fitted one coefficient for each feature."""
        return set(paths) <= {"linear", "constant"}


def by_position(
    values: np.ndarray, position: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One column for each date, the mean of those that test it; and each date's weight."""
    order = np.argsort(position, kind="stable")
    _, first, count = np.unique(position[order], return_index=True, return_counts=True)
    mean = np.add.reduceat(values[:, order], first, axis=1) / count
    return mean, np.add.reduceat(weight[order], first) / count


def estimate(
    values: np.ndarray, weight: np.ndarray, design: Design, size: np.ndarray | int = 1
) -> dict[str, np.ndarray]:
    """Each line's mean, `se`, 95% limits and one-sided `p_value`, from lines x dates."""
    n_dates = values.shape[1]
    if n_dates < 2:
        empty = dict.fromkeys(
            ("mean", "se", "lower", "upper", "p_value"), np.full(len(values), np.nan)
        )
        return empty | {"note": np.full(len(values), "too few dates", object)}
    weight = weight / weight.mean()
    mean = (values * weight).mean(axis=1)
    terms = min(
        n_dates - 1,
        max(4, int(min(0.4 * n_dates ** (2 / 3), n_dates / 3 / max(design.overlap, 1)))),
    )
    waves = dct((values - mean[:, None]) * weight, norm="ortho")[:, 1 : terms + 1]
    with np.errstate(invalid="ignore", divide="ignore"):
        se = np.sqrt(np.square(waves).sum(axis=1) / terms / n_dates * (1 + design.trains_on_later))
        p_value = np.where(se > 0, stdtr(terms, -mean / se), 1.0)
    reach = stdtrit(terms, 0.975) * se
    return {
        "mean": mean,
        "se": se,
        "lower": mean - reach,
        "upper": mean + reach,
        "p_value": p_value,
        "note": np.full(len(values), "", object),
    }


def q_values(p_value: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg's false-discovery rates, among the p-values that exist."""
    tested = np.flatnonzero(~np.isnan(p_value))
    order = tested[np.argsort(-p_value[tested])]
    q_value = np.full(len(p_value), np.nan)
    q_value[order] = np.minimum.accumulate(
        p_value[order] * len(order) / np.arange(len(order), 0, -1)
    )
    return q_value
