"""Other ways to get permutation importance for one fold, each at its best on all cores.

Each returns the seconds for one group, from a sample of the groups.
"""

import copy
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from dask.system import CPU_COUNT
from hidimstat import PFI
from sklearn.base import is_classifier
from sklearn.inspection import permutation_importance

SAMPLE = 8


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def with_jobs(model, n_jobs):
    return copy.copy(model).set_params(n_jobs=n_jobs)


@dataclass
class TestFold:
    """Ranked float32 test rows in date order; preparing them is not counted against a peer."""

    X: np.ndarray
    y: np.ndarray
    date: np.ndarray

    def score(self, y, predicted):
        """Log-loss, or the mean rank IC of the dates; `y` is already ranked."""
        if predicted.ndim == 2:
            return np.log(predicted[np.arange(len(y)), y]).mean()
        ranks = pd.Series(predicted).groupby(self.date).rank(pct=True).to_numpy() - 0.5
        products, left, right = (np.bincount(self.date, v) for v in (ranks * y, ranks**2, y**2))
        return (products / np.sqrt(left * right)).mean()


def _response(model):
    return "predict_proba" if is_classifier(model) else "predict"


def in_place_loop(model, fold, groups):
    """The better of a parallel predict, and a thread with its own buffer for each core."""
    order = np.lexsort([np.random.default_rng(0).random(len(fold.y)), fold.date])

    def loop(model, buffer, groups):
        for columns in groups:
            own = buffer[:, columns]
            buffer[:, columns] = own[order]
            fold.score(fold.y, getattr(model, _response(model))(buffer))
            buffer[:, columns] = own

    sample = groups[:SAMPLE]
    buffers = [fold.X.copy() for _ in range(CPU_COUNT)]
    together = seconds(loop, with_jobs(model, CPU_COUNT), buffers[0], sample)
    with ThreadPoolExecutor(CPU_COUNT) as pool:
        shares = [sample[core::CPU_COUNT] for core in range(CPU_COUNT)]
        models = [with_jobs(model, 1)] * CPU_COUNT
        apart = seconds(lambda: list(pool.map(loop, models, buffers, shares)))
    return min(together, apart) / len(sample)


def scikit_learn(model, fold, groups):
    """`permutation_importance` has no groups and takes every column; it is stopped early."""
    if any(len(columns) > 1 for columns in groups):
        return None
    model, times = with_jobs(model, CPU_COUNT), []

    def scorer(model, X, y):
        score = fold.score(y, getattr(model, _response(model))(X))
        times.append(time.perf_counter())
        if len(times) > SAMPLE:
            raise TimeoutError
        return score

    with suppress(TimeoutError):
        permutation_importance(model, fold.X, fold.y, scoring=scorer, n_repeats=1)
    return np.diff(times).mean()


def hidimstat(model, fold, groups):
    named = {number: list(columns) for number, columns in enumerate(groups[:SAMPLE])}
    options = {"n_permutations": 1, "features_groups": named, "statistical_test": _no_test}
    pfi = PFI(with_jobs(model, CPU_COUNT), _response(model), fold.score, **options)
    pfi.fit(fold.X, fold.y)
    return seconds(pfi.importance, fold.X, fold.y) / (len(named) + 1)


def _no_test(values):
    return type("Test", (), {"pvalue": np.ones(len(values))})


PEERS = {"in-place loop": in_place_loop, "scikit-learn": scikit_learn, "hidimstat": hidimstat}
