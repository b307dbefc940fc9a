"""Scores of many sets of predictions at once, date by date.

Each function takes predictions (sets x rows x outputs), labels, weights and the dates' bounds,
and returns sets x dates.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from distimp.jit import kernel
from distimp.measure.rows import Rows
from distimp.measure.weighting import unit_free
from distimp.ranks import rank_codes

_LEAST_PROBABILITY = 1e-15
_JACKKNIFE_RUNS = 20
_NUDGE, _TURNS = 1e-3, 10


@dataclass(frozen=True)
class Score:
    """A way of scoring predictions."""

    name: str
    by_date: Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    sign: int  # 1 if higher is better, else -1
    fewest_rows: int = 1  # above 1 for a score that compares rows with one another
    needs_classes: bool = False
    ignores_market: bool = False  # unchanged when all of a date's predictions move together

    def of(self, predictions: np.ndarray, rows: Rows, is_series: bool) -> np.ndarray:
        """Sets x dates, with NaN for the dates that can't be scored."""
        if is_series and self.fewest_rows > 1:
            return self._pseudo_values(predictions, rows)
        return self._where_possible(predictions, rows, rows.bounds)

    def _where_possible(
        self, predictions: np.ndarray, rows: Rows, bounds: np.ndarray
    ) -> np.ndarray:
        counted = rows.weight > 0
        possible = np.add.reduceat(counted, bounds[:-1], dtype=int) >= self.fewest_rows
        if self.fewest_rows > 1:
            target = np.where(counted, rows.target, np.nan)
            low, high = np.fmin.reduceat(target, bounds[:-1]), np.fmax.reduceat(target, bounds[:-1])
            possible &= low < high
        if possible.all():
            return self.by_date(predictions, rows.target, rows.weight, bounds)
        scores = np.full((len(predictions), len(possible)), np.nan)
        if possible.any():
            kept = np.repeat(possible, np.diff(bounds))
            scores[:, possible] = self.by_date(
                predictions[:, kept], rows.target[kept], rows.weight[kept], rows[kept].bounds
            )
        return scores

    def _pseudo_values(self, predictions: np.ndarray, rows: Rows) -> np.ndarray:
        """Spread one series' score over its dates, by what leaving out each run of them costs."""
        whole = self._where_possible(predictions, rows, np.array([0, len(rows)]))
        n_runs = min(_JACKKNIFE_RUNS, len(rows))
        run = np.arange(len(rows)) * n_runs // len(rows)
        values = np.zeros((len(predictions), len(rows)))
        for rest in (run != left_out for left_out in range(n_runs if n_runs > 1 else 0)):
            without = self._where_possible(
                predictions[:, rest], rows[rest], np.array([0, rest.sum()])
            )
            values[:, ~rest] = (n_runs - 1) * np.nan_to_num(whole - without)
        centre = (values * rows.weight).sum(axis=1, keepdims=True) / (rows.weight.sum() or 1)
        return whole + values - centre


def _expected(predictions: np.ndarray) -> np.ndarray:
    """A regressor's output, or the expected class number."""
    if predictions.shape[2] <= 2:
        return predictions[:, :, -1]
    return (predictions * np.arange(predictions.shape[2])).sum(axis=2)


def _date_means(values: np.ndarray, weight: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    values *= weight
    return np.add.reduceat(values, bounds[:-1], axis=1) / np.add.reduceat(weight, bounds[:-1])


def _rank_ic(p: np.ndarray, y: np.ndarray, weight: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    label_ranks = rank_codes(y[None], bounds)[0][0].astype(float)
    return _correlations(rank_codes(_expected(p), bounds)[0], label_ranks, weight, bounds)


def _ic(p: np.ndarray, y: np.ndarray, weight: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return _correlations(np.ascontiguousarray(_expected(p)), y.astype(float), weight, bounds)


def _mse(p: np.ndarray, y: np.ndarray, weight: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    if p.shape[2] <= 2:
        return _date_means(np.square(p[:, :, -1] - y), weight, bounds)
    return _date_means(np.square(p - np.eye(p.shape[2])[y]).sum(axis=2), weight, bounds)


def _log_loss(p: np.ndarray, y: np.ndarray, weight: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    truth = p.reshape(len(p), -1).take(np.arange(len(y)) * p.shape[2] + y, axis=1)
    return -_date_means(np.log(np.maximum(truth, _LEAST_PROBABILITY)), weight, bounds)


def _accuracy(p: np.ndarray, y: np.ndarray, weight: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    # As float32, so that an even vote goes the same way however it was added up.
    return _date_means((p.astype(np.float32).argmax(axis=2) == y).astype(float), weight, bounds)


def _auc(p: np.ndarray, y: np.ndarray, weight: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Each class against the rest, averaged over the classes that a date has."""
    classes = range(p.shape[2]) if p.shape[2] > 2 else [1]
    areas = [_areas(rank_codes(p[:, :, k], bounds)[0], y == k, weight, bounds) for k in classes]
    return np.nanmean(areas, axis=0)


@kernel
def _correlations(x: np.ndarray, y: np.ndarray, w: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    out = np.zeros((len(x), len(bounds) - 1))
    for date in range(len(bounds) - 1):
        first, last = bounds[date], bounds[date + 1]
        weight = w[first:last] / w[first:last].sum()
        label = y[first:last] - (weight * y[first:last]).sum()
        weighted = weight * label
        label_variance = (weighted * label).sum()
        counted = weight.argmax()
        for line in range(len(x)):
            values = x[line, first:last]
            origin = float(values[counted])  # makes a constant's variance exactly 0
            mean = square = product = 0.0
            for row in range(len(values)):
                value = values[row] - origin
                mean += weight[row] * value
                square += weight[row] * value * value
                product += weighted[row] * value
            scale = (square - mean * mean) * label_variance
            if scale > 0:
                out[line, date] = product / np.sqrt(scale)
    return out


@kernel
def _areas(codes: np.ndarray, hit: np.ndarray, w: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    out = np.empty((len(codes), len(bounds) - 1))
    for line in range(len(codes)):
        for date in range(len(bounds) - 1):
            by_rank = np.zeros((2 * (bounds[date + 1] - bounds[date]), 2))
            for row in range(bounds[date], bounds[date + 1]):
                by_rank[codes[line, row], int(hit[row])] += w[row]
            area = misses = hits = 0.0
            for code in range(len(by_rank)):
                area += by_rank[code, 1] * (misses + by_rank[code, 0] / 2)
                misses += by_rank[code, 0]
                hits += by_rank[code, 1]
            out[line, date] = area / (hits * misses)
    return out


@dataclass(frozen=True)
class EachDate:
    """Applies a user's `function(y_true, y_pred)` to each date and set of predictions."""

    function: Callable[..., float]
    weighted: bool

    def __call__(
        self, p: np.ndarray, y: np.ndarray, weight: np.ndarray, bounds: np.ndarray
    ) -> np.ndarray:
        shaped = p if p.shape[2] > 2 else p[:, :, -1]
        scores = np.empty((len(p), len(bounds) - 1))
        for date, (first, last) in enumerate(pairwise(bounds)):
            extra = {"sample_weight": unit_free(weight[first:last])} if self.weighted else {}
            score = partial(self._score, y[first:last], extra)
            for line, predicted in enumerate(shaped[:, first:last]):
                scores[line, date] = score(predicted)
                if np.isnan(scores[line, date]):
                    others = np.array([*map(score, _tie_breaks(predicted))], float)
                    scores[line, date] = others.mean()
        return np.where(np.isnan(scores), 0, scores)

    def _score(self, y: np.ndarray, extra: dict[str, np.ndarray], predicted: np.ndarray) -> float:
        return self.function(y.copy(), predicted.copy(), **extra)


def _tie_breaks(predicted: np.ndarray) -> list[np.ndarray]:
    """A correlation or a top quintile needs an order; these favour each row equally often."""
    steps = np.linspace(-_NUDGE, _NUDGE, len(predicted))
    turns = [np.roll(steps, len(steps) * turn // _TURNS) for turn in range(_TURNS)]
    return [(predicted.T + sign * turn).T for turn in turns for sign in (1, -1)]


SCORES = {
    score.name: score
    for score in [
        Score("rank_ic", _rank_ic, 1, fewest_rows=5, ignores_market=True),
        Score("ic", _ic, 1, fewest_rows=5, ignores_market=True),
        Score("mse", _mse, -1),
        Score("log_loss", _log_loss, -1, needs_classes=True),
        Score("accuracy", _accuracy, 1, needs_classes=True),
        Score("auc", _auc, 1, fewest_rows=2, needs_classes=True, ignores_market=True),
    ]
}
