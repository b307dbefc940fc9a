"""Standard errors and p-values for the mean of a dependent per-date series.

docs/significance.md gives the reasoning, and benchmarks/calibration.py the evidence.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.fft import dct
from scipy.special import stdtr, stdtrit

SKILL_LEVEL = 0.05
DISCOVERY_LEVEL = 0.10
FEWEST_INDEPENDENT_DATES = 5


@dataclass(frozen=True)
class Design:
    """What makes a window's per-date values depend on one another."""

    overlap: int  # dates that a label spans
    trains_on_later: bool  # whether folds train on one another's test dates
    linear: bool = False  # whether each feature gives the model just one coefficient

    @classmethod
    def of(cls, overlap: int, trains_on_later: bool, paths: Iterable[str]) -> "Design":
        """For a window whose folds predicted by these paths."""
        return cls(overlap, trains_on_later, set(paths) <= {"linear", "constant"})

    @property
    def span(self) -> int:
        """The dates that are worth one independent date."""
        return max(self.overlap, 1)

    def inflation(self, size: np.ndarray | int) -> np.ndarray | float:
        """The variance of the mean, over what it would be if the folds were independent.

        Luck that two folds share is scored twice, once in each, which at most doubles the
        variance. The bound is reached only as the model's freedom grows.
        """
        if not self.trains_on_later:
            return 1.0
        return 2 - 1 / (size + 1) if self.linear else 2.0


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
    """Each line's mean, `se`, 95% limits, one-sided `p_value` and `note`, from lines x dates.

    `size` is the number of features behind each line.
    """
    n_lines, n_dates = values.shape
    mean, se, reach, p_value = np.full((4, n_lines), np.nan)
    worth = 0.0
    if weight.any():
        weight = weight / weight.mean()
        mean = (values * weight).mean(axis=1)
        worth = round(n_dates / np.square(weight).mean(), 6)  # fewer where weights are unequal
    independent = worth / design.span
    terms = max(1, int(min(max(4, 0.4 * worth ** (2 / 3)), independent - 1)))
    if worth > 1:
        variance = _variance_of_mean((values - mean[:, None]) * weight, terms, design.span)
        se = np.sqrt(variance * design.inflation(size))
    if enough := independent >= FEWEST_INDEPENDENT_DATES:
        reach = stdtrit(terms, 0.975) * se
        with np.errstate(invalid="ignore", divide="ignore"):
            p_value = np.where((mean == 0) & (se == 0), 1.0, stdtr(terms, -mean / se))
    note = "" if enough else _too_few(n_dates, independent, design.span)
    limits = {"lower": mean - reach, "upper": mean + reach}
    notes = np.full(n_lines, note, object)
    return {"mean": mean, "se": se, **limits, "p_value": p_value, "note": notes}


def _variance_of_mean(deviations: np.ndarray, terms: int, span: int) -> np.ndarray:
    """Each slow cosine's amplitude is one more draw of the noise that is in the mean."""
    n_dates = deviations.shape[1]
    waves = dct(deviations, norm="ortho")[:, 1 : terms + 1]
    return (np.square(waves) / _damping(n_dates, terms, span)).mean(axis=1) / n_dates


def _damping(n_dates: int, terms: int, span: int) -> np.ndarray:
    """Each cosine's variance over the mean's, for sums of `span` dates of independent noise."""
    lag = np.arange(1, min(span, n_dates))
    angle = np.pi * np.arange(1, terms + 1)[:, None] / n_dates
    pairs = 1 - lag / n_dates
    lagged = pairs * np.cos(angle * lag) - np.sin(angle * lag) / (n_dates * np.sin(angle))
    shared = 2 * (1 - lag / span)
    return (1 + (lagged * shared).sum(axis=1)) / (1 + (pairs * shared).sum())


def _too_few(n_dates: int, independent: float, span: int) -> str:
    return (
        f"too few independent dates: {n_dates} scored dates, with labels that span {span}, are "
        f"worth {int(10 * independent) / 10:g} and a p-value needs {FEWEST_INDEPENDENT_DATES}; "
        "use more dates or a shorter horizon"
    )


def q_values(p_value: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg's false-discovery rates, among the p-values that exist."""
    tested = np.flatnonzero(~np.isnan(p_value))
    order = tested[np.argsort(-p_value[tested])]
    q_value = np.full(len(p_value), np.nan)
    q_value[order] = np.minimum.accumulate(
        p_value[order] * len(order) / np.arange(len(order), 0, -1)
    )
    return q_value
