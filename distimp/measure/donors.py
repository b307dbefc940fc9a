"""The values that replace a feature's own when it is shuffled.

All features take the same permutation of a date's rows, so a group's columns move together.
Market-wide features, and so all those of a single series, swap whole test dates instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from distimp.measure.recipe import Draw, Job
from distimp.measure.rows import Rows
from distimp.ranks import centred_ranks

_ALIKE = 4  # rows in a stratum of the conditional shuffle
_RIDGE = 1e-3


@dataclass(frozen=True)
class Guides:
    """What makes rows alike, for a conditional shuffle."""

    coefficients: np.ndarray  # units x features: the others' best prediction of each unit
    unit: np.ndarray  # each feature's unit

    @classmethod
    def for_features(cls, correlation: np.ndarray, groups: np.ndarray) -> "Guides":
        """Each feature is predicted from the rest of its group."""
        coefficients = np.zeros(correlation.shape)
        for group in np.flatnonzero(np.bincount(groups) > 1):
            inside = np.ix_(groups == group, groups == group)
            coefficients[inside] = -_precision(correlation[inside])
        np.fill_diagonal(coefficients, 0)
        return cls(coefficients, np.arange(len(groups)))

    @classmethod
    def for_groups(cls, correlation: np.ndarray, groups: np.ndarray) -> "Guides":
        """Each group's first principal component is predicted from all other features."""
        precision = _precision(correlation)
        coefficients = np.zeros((groups.max() + 1, len(groups)))
        for group, line in enumerate(coefficients):
            inside = groups == group
            if correlation[inside][:, ~inside].any():
                component = np.linalg.eigh(correlation[inside][:, inside])[1][:, -1]
                component *= np.sign(component[np.abs(component).round(4).argmax()])
                fit = np.linalg.solve(precision[inside][:, inside], precision[inside][:, ~inside])
                line[~inside] = -component @ fit
        return cls(coefficients, groups)


@dataclass(frozen=True)
class Shuffle:
    """One repeat of a fold's shuffle."""

    job: Job
    repeat: int
    guides: Guides | None
    market: np.ndarray  # which features are market-wide
    swapped: np.ndarray  # their values on the test dates, after the swap

    @classmethod
    def of(
        cls, job: Job, repeat: int, guides: Guides | None, market: np.ndarray, levels: np.ndarray
    ) -> "Shuffle":
        """`levels` holds the market-wide features' values on the fold's test dates."""
        if market.any():
            generators = [job.generator(Draw.DATES, repeat=repeat)]
            own = guides and Guides(guides.coefficients[:, market], guides.unit[market])
            levels = _shuffled(levels, np.array([0, levels.shape[1]]), generators, own)
        return cls(job, repeat, guides, market, levels)

    def donors(self, X: np.ndarray, rows: Rows) -> np.ndarray:
        """The replacement for every value in `X`, which holds whole test dates."""
        if self.market.all():
            Z = np.empty_like(X)
        else:
            bounds = rows.bounds
            dates = rows.date[bounds[:-1]]
            generators = [self.job.generator(Draw.ROWS, date, self.repeat) for date in dates]
            Z = _shuffled(X, bounds, generators, self.guides)
        if self.market.any():
            Z[self.market] = self.swapped[:, np.searchsorted(self.job.test_dates, rows.date)]
        return Z


def _shuffled(
    values: np.ndarray,
    bounds: np.ndarray,
    generators: Sequence[np.random.Generator],
    guides: Guides | None,
) -> np.ndarray:
    runs = list(zip(generators, pairwise(bounds), strict=True))
    order = np.concatenate([first + rng.permutation(last - first) for rng, (first, last) in runs])
    out = values.take(order, axis=1)
    if guides is None:
        return out
    guided = np.flatnonzero(np.count_nonzero(guides.coefficients, axis=1)[guides.unit])
    units, line = np.unique(guides.unit[guided], return_inverse=True)
    ranks = np.nan_to_num(centred_ranks(values, bounds), copy=False)
    for rng, (first, last) in runs:
        mixed = order[first:last]  # rows that tie are ordered at random
        likeness = (guides.coefficients[units] @ ranks[:, mixed]).astype(np.float32)
        ladder = mixed[np.argsort(likeness, axis=1, kind="stable")][line]
        partners = ladder[:, _partners(last - first, rng)]
        out[guided[:, None], ladder] = values[guided[:, None], partners]
    return out


def _partners(size: int, rng: np.random.Generator) -> np.ndarray:
    """Rotate each stratum of neighbours by a random step, so that no row keeps its value."""
    place = np.arange(size)
    stratum = np.minimum(place // _ALIKE, max(size // _ALIKE - 1, 0))
    sizes = np.bincount(stratum)
    step = rng.integers(1, np.maximum(sizes, 2))
    return stratum * _ALIKE + (place - stratum * _ALIKE + step[stratum]) % sizes[stratum]


def _precision(correlation: np.ndarray) -> np.ndarray:
    """The inverse, held off singularity; pairwise correlations need not be positive definite."""
    values, vectors = np.linalg.eigh(correlation.astype(float))
    return vectors / (np.maximum(values, 0) + _RIDGE) @ vectors.T
