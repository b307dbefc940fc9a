"""Sample a slab for the guards: correlations with the label, and a few assets' labels."""

from dataclasses import dataclass

import numpy as np

from distimp.jit import kernel
from distimp.panel.slab import Slab
from distimp.ranks import rank_codes, run_bounds

_LEAST_ROWS, _ROWS_OF_A_DATE, _SHARE = 512, 64, 32
_ASSETS_FOLLOWED = 24


@dataclass(frozen=True)
class Evidence:
    """A little of a slab, which adds up over the panel."""

    sums: np.ndarray  # by feature: rank x label's rank, each squared, and degrees of freedom
    date: np.ndarray  # of the labels of a few assets, much the same ones in every slab
    asset: np.ndarray
    label: np.ndarray


def inspect(slab: Slab, is_series: bool) -> Evidence:
    """Gather evidence from a sample of the labelled rows."""
    labelled = np.flatnonzero(~np.isnan(slab.target))
    if not len(labelled):
        return Evidence(np.zeros((4, len(slab.values))), *(labelled,) * 3)
    bounds = run_bounds(slab.date[labelled])
    if is_series:
        rows = labelled[:: max(1, len(labelled) // (2 * _LEAST_ROWS))]
    else:
        rows = labelled[_sample(bounds, int(slab.date[0]))]
    lines = np.empty((len(slab.values) + 1, len(rows)), np.float32)
    slab.values.take(rows, axis=1, out=lines[:-1], mode="clip")
    lines[-1] = slab.target[rows].clip(-3e38, 3e38)
    edges = np.array([0, len(rows)]) if is_series else run_bounds(slab.date[rows])
    # Asset hashes are uniform, so the lowest ones are a sample that other slabs share.
    highest = min(1.0, _ASSETS_FOLLOWED / np.diff(bounds).max()) * 2.0**64
    followed = labelled[slab.asset[labelled] <= highest]
    labels = slab.date[followed], slab.asset[followed], slab.target[followed]
    return Evidence(_rank_sums(rank_codes(lines, edges)[0], edges), *labels)


def followed_labels(evidences: list[Evidence], n_dates: int) -> np.ndarray:
    """Assets x dates, for the assets that were seen most."""
    seen = [each for each in evidences if len(each.date)] or evidences
    date, asset, label = (
        np.concatenate([getattr(each, part) for each in seen])
        for part in ("date", "asset", "label")
    )
    _, line, counts = np.unique(asset, return_inverse=True, return_counts=True)
    line = np.argsort(np.argsort(-counts))[line]
    kept = line < 4 * _ASSETS_FOLLOWED
    labels = np.full((min(len(counts), 4 * _ASSETS_FOLLOWED), n_dates), np.nan)
    labels[line[kept], date[kept]] = label[kept]
    return labels


def _sample(bounds: np.ndarray, first_date: int) -> np.ndarray:
    """Runs of rows from evenly spread dates, starting at another asset each time."""
    sizes, budget = np.diff(bounds), max(_LEAST_ROWS, bounds[-1] // _SHARE)
    each = max(_ROWS_OF_A_DATE, budget // len(sizes))
    dates = np.arange(0, len(sizes), max(1, round(np.minimum(sizes, each).sum() / budget)))
    counts = np.minimum(sizes[dates], each)
    starts = bounds[dates] + (first_date + dates) * 7919 % (sizes[dates] - counts + 1)
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


@kernel
def _rank_sums(codes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Sums for each line's correlation with the last one, centred within dates."""
    sums = np.zeros((4, len(codes) - 1))
    for line in range(len(codes) - 1):
        for date in range(len(bounds) - 1):
            n = sum_y = xy = xx = yy = np.int64(0)
            for row in range(bounds[date], bounds[date + 1]):
                x = np.int64(codes[line, row])
                y = np.int64(codes[-1, row]) * (x > 0)
                n, sum_y, xy, xx, yy = n + (x > 0), sum_y + y, xy + x * y, xx + x * x, yy + y * y
            if n > 1:
                # The codes of n present values average n; the label's count all rows.
                scale = n / (bounds[date + 1] - bounds[date])
                sums[0, line] += (xy - n * sum_y) * scale / n**2
                sums[1, line] += (xx - n**3) / n**2
                sums[2, line] += (yy - sum_y * (sum_y / n)) * (scale / n) ** 2
                sums[3, line] += n - 1
    return sums
