"""How far labels overlap, going by the labels alone."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

_LEAST_CORRELATION = 0.15
_MOST_LAGS = 300


def overlap_shown(labels: np.ndarray, horizon: int, has_classes: bool) -> int | None:
    """The dates that labels (assets x dates) share, if clearly more than `horizon`.

    A label that sums H steps takes a step in and drops it again H dates later, so its changes
    have a correlation of -0.5 at that lag and none at others. A label that is merely
    persistent, such as volatility, has no such spike.
    """
    lag, reach = max(horizon, 1), min(_MOST_LAGS, labels.shape[1] // 2)
    if reach <= lag + 1 or np.isnan(labels[:, lag:] + labels[:, :-lag]).all():
        return None
    levels = _centred(labels)
    noise = 1 / np.sqrt(np.count_nonzero(levels) or 1)
    least = max(_LEAST_CORRELATION, 3 * noise)
    if (levels[:, lag:] * levels[:, :-lag]).sum() <= least * (levels**2).sum():
        return None
    if has_classes:
        shown = _fades_at(_autocorrelation(levels, reach), 5 * noise)
    else:
        changes = _autocorrelation(_centred(np.diff(labels)), reach)
        shown = int(changes.argmin()) if changes.min() < -max(0.2, 5 * noise) else 0
    return shown if shown > 1.2 * lag else None


def _fades_at(correlation: np.ndarray, least: float) -> int:
    """Classes blur the spike; but overlap fades in a line, where persistence has a long tail."""
    faint = int(np.argmax(correlation < 0.1))
    # The classes of a sum of H steps correlate by (2 / pi) arcsin(1 - lag / H).
    return round(faint / 0.87) if correlation[faint // 2] > max(0.33, least) else 0


def _centred(lines: np.ndarray) -> np.ndarray:
    """Without outliers or a mean, and 0 where missing."""
    present = lines[~np.isnan(lines)]
    if not len(present):
        return np.zeros_like(lines)
    low, high = np.quantile(present, [0.005, 0.995])
    return np.nan_to_num(lines.clip(low, high) - present.clip(low, high).mean())


def _autocorrelation(lines: np.ndarray, reach: int) -> np.ndarray:
    size = next_fast_len(lines.shape[1] + reach)

    def products(values: np.ndarray) -> np.ndarray:
        return irfft((np.abs(rfft(values, size)) ** 2).sum(axis=0), size)[: reach + 1]

    covariance = products(lines) / np.maximum(products(lines != 0), 1)
    return covariance / (covariance[0] or 1)
