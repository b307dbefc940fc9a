"""How far a market-wide feature that is made from past labels can flatter its own importance.

A later price holds the returns before it. So whatever compares a fold's dates with one another,
as a swap of dates or a correlation does, sees a little of each label: Stambaugh's bias.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from distimp.measure.rows import Rows
from distimp.panel.block import Block, levels_on
from distimp.panel.survey import Kind
from distimp.plan.schedule import WindowPlan

_RANDOM_WALK = 1.8  # the worst case: the Dickey-Fuller statistic's mean, 1.53, over its SD, 0.84


def measure_feedback(plan: WindowPlan, rows: Rows, blocks: Sequence[Block]) -> np.ndarray:
    """The bias that each feature can add to a t-statistic, over the root of the number of dates."""
    market = blocks[0].kinds == Kind.MARKET
    feedback = np.zeros(len(market))
    bounds, span = rows.bounds, max(plan.overlap, 1)
    fold_dates = len(plan.dates_with("test", plan.folds[0]))
    if market.any() and fold_dates and len(bounds) > 4 * span + 1:
        levels = levels_on(blocks, rows.date[bounds[:-1]])
        labels = np.add.reduceat(rows.target, bounds[:-1], dtype=float) / np.diff(bounds)
        feedback[market] = fold_bias(levels, labels, span, fold_dates) / np.sqrt(fold_dates)
    return feedback


def fold_bias(levels: np.ndarray, labels: np.ndarray, span: int, fold_dates: int) -> np.ndarray:
    """In standard errors: how closely a feature's news follows the label, times its memory."""
    filled = pd.DataFrame(levels.T, dtype=float).ffill().bfill().fillna(0).to_numpy().T
    before, now, after = (
        _unit(filled[:, first : first + len(labels) - 2 * span]) for first in (0, span, 2 * span)
    )
    # A second lag uncovers the news in a smoothed feature, such as a moving average.
    news = _without(_without(after, now), _without(before, now))
    follows = np.abs((news * _unit(labels[None, span:-span])).sum(axis=1))
    persistence = np.clip((now * after).sum(axis=1), 0, 1 - 1e-9)
    memory = span * (1 + persistence) / (1 - persistence)
    return follows * np.minimum(np.sqrt(memory / fold_dates), _RANDOM_WALK)


def _unit(lines: np.ndarray) -> np.ndarray:
    """Centred and of length 1, or all 0 if constant."""
    lines = lines - lines[:, :1]
    lines = lines - lines.mean(axis=1, keepdims=True)
    length = np.sqrt(np.square(lines).sum(axis=1, keepdims=True))
    return lines / np.where(length > 1e-12, length, np.inf)


def _without(lines: np.ndarray, others: np.ndarray) -> np.ndarray:
    return _unit(lines - others * (lines * others).sum(axis=1, keepdims=True))
