"""Whether a line that mattered has fallen, and whether anything is left of it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from distimp.results.history import History
from distimp.results.inference import SKILL_LEVEL

_RECENT = (2, 4)  # a fall is looked for in the last half and the last quarter of the dates


class Standing(NamedTuple):
    """A line's estimate over all its dates, and how it has held up."""

    mean: float
    se: float
    lower: float
    q_value: float
    note: str
    fall: str  # in words, if it mattered and has since clearly halved; else ""
    lasts: bool  # whether the recent dates alone show that it helps


def standings(history: History, level: float) -> list[Standing]:
    """One for each line; `level` is the false-discovery rate at which a line mattered."""
    table, n_dates = history.estimates(), len(history.dates)
    half, quarter = cuts = [n_dates - n_dates // share for share in _RECENT]
    falls = [_falls(history, cut, table["q_value"], level) for cut in cuts]
    fall = np.where(falls[0] == "", falls[1], falls[0])
    columns = [table[name] for name in ("mean", "se", "lower", "q_value", "note")]
    return list(map(Standing, *columns, fall, _lasts(history, half, quarter)))


def _falls(history: History, cut: int, q_value: np.ndarray, level: float) -> np.ndarray:
    """Words for each line that mattered and, after this many dates, is clearly under half."""
    # Each cut is one more chance for noise to look as if it once mattered.
    q_early = history.on(slice(cut)).estimates()["q_value"] * (1 + len(_RECENT))
    # Luck that folds share raises both sides alike, so it adds nothing to their difference.
    unshared = history.allowances._replace(inflation=np.ones(len(history.values)))
    apart = replace(history, allowances=unshared)
    early, late = (apart.on(side).estimates() for side in (slice(cut), slice(cut, None)))
    margin = np.hypot(early["mean"] - early["lower"], late["upper"] - late["mean"])
    fell = early["mean"] - late["mean"] > np.maximum(margin, early["mean"] / 2)
    words = np.full(len(fell), "", object)
    for line in np.flatnonzero(fell & (np.fmin(q_value, q_early) <= level)):
        words[line] = (
            f"from {early['mean'][line]:.3g} to {late['mean'][line]:.3g} "
            f"in the last {len(history.dates) - cut} dates"
        )
    return words


def _lasts(history: History, half: int, quarter: int) -> np.ndarray:
    """The last quarter shows it; or the last half does, and hasn't halved again in that quarter."""
    late, latest = (history.on(slice(cut, None)).estimates() for cut in (half, quarter))
    holds = (late["p_value"] <= SKILL_LEVEL) & (latest["mean"] >= late["mean"] / 2)
    return holds | (latest["p_value"] <= SKILL_LEVEL)
