"""Standard errors and p-values for the mean of a dependent per-date series.

docs/significance.md gives the reasoning, and benchmarks/calibration.py the evidence.
"""

from typing import NamedTuple

import numpy as np
from scipy.fft import dct
from scipy.special import nctdtrit, stdtr, stdtrit

from distimp.results.columns import Columns

SKILL_LEVEL = 0.05
DISCOVERY_LEVEL = 0.10
FEWEST_INDEPENDENT_DATES = 5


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


def by_position(position: np.ndarray, *lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct positions, and the lines with one column for each: the mean of its tests."""
    values = np.vstack(lines)
    if (position[1:] > position[:-1]).all():
        return position, values
    order = np.argsort(position, kind="stable")
    distinct, first, count = np.unique(position[order], return_index=True, return_counts=True)
    return distinct, np.add.reduceat(values[:, order], first, axis=1) / count


def estimate(
    values: np.ndarray, weight: np.ndarray, overlap: int, allowances: Allowances
) -> Columns:
    """Each line's mean, `se`, 95% limits, one-sided `p_value` and `note`, from lines x dates."""
    n_lines, n_dates = values.shape
    mean, se, reach, p_value = np.full((4, n_lines), np.nan)
    span, worth = max(overlap, 1), 0.0
    if weight.any():
        weight = weight / weight.mean()
        mean = (values * weight).mean(axis=1)
        worth = round(n_dates / np.square(weight).mean(), 6)  # fewer where weights are unequal
    terms = _terms(worth, span, np.broadcast_to(allowances.market_wide, n_lines))
    if worth > 1:
        variance = _variance_of_mean((values - mean[:, None]) * weight, terms, span)
        widening = allowances.inflation * allowances.collinearity
        bias = allowances.feedback * np.sqrt(n_dates / widening)
        se = np.sqrt(variance * widening) * _despite_bias(bias, terms)
    if enough := worth / span >= FEWEST_INDEPENDENT_DATES:
        reach = stdtrit(terms, 0.975) * se
        with np.errstate(invalid="ignore", divide="ignore"):
            p_value = np.where((mean == 0) & (se == 0), 1.0, stdtr(terms, -mean / se))
    note = np.full(n_lines, "" if enough else _too_few(n_dates, worth / span, span), object)
    limits = {"lower": mean - reach, "upper": mean + reach}
    return {"mean": mean, "se": se, **limits, "p_value": p_value, "note": note}


def _terms(n_dates: float, span: int, market_wide: np.ndarray) -> np.ndarray:
    """How many cosines to use; fewer where no cross-section averages out a feature's drift."""
    slow = np.where(market_wide, 0.4, 1) * n_dates ** (2 / 3)
    return np.minimum(np.maximum(slow, 4), max(n_dates / span - 1, 1)).astype(int)


def _variance_of_mean(deviations: np.ndarray, terms: np.ndarray, span: int) -> np.ndarray:
    """Each slow cosine's amplitude is one more draw of the noise that is in the mean."""
    n_dates, most = deviations.shape[1], terms.max()
    waves = dct(deviations, norm="ortho")[:, 1 : most + 1]
    draws = np.square(waves) / _damping(n_dates, most, span)
    return draws.mean(axis=1, where=np.arange(most) < terms[:, None]) / n_dates


def _damping(n_dates: int, terms: int, span: int) -> np.ndarray:
    """Each cosine's variance over the mean's, for sums of `span` dates of independent noise."""
    lag = np.arange(1, min(span, n_dates))
    angle = np.pi * np.arange(1, terms + 1)[:, None] / n_dates
    pairs = 1 - lag / n_dates
    lagged = pairs * np.cos(angle * lag) - np.sin(angle * lag) / (n_dates * np.sin(angle))
    shared = 2 * (1 - lag / span)
    return (1 + (lagged * shared).sum(axis=1)) / (1 + (pairs * shared).sum())


def _despite_bias(bias: np.ndarray | float, terms: np.ndarray) -> np.ndarray | float:
    """The widening at which a bias of this many standard errors no longer helps at 5%."""
    if not np.any(bias):
        return 1.0
    return nctdtrit(terms, bias, 0.95) / nctdtrit(terms, 0, 0.95)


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
