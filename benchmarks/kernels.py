"""Time training and permutation alone, on one core, against the libraries' own, on many shapes.

Run `python benchmarks/kernels.py` for all shapes, or name some. Times are processor seconds. The
libraries' forest is fitted with a fifth of the trees, each then used five times, and its loop is
one predict times the number of swaps. Permutation includes conversion, but neither the shuffling
nor the scoring.
"""

import sys
import time
from dataclasses import dataclass, field

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from distimp.trees.convert import to_ensemble
from distimp.trees.forest import ForestClassifier, ForestRegressor

ROWS_AT_ONCE = 2_000


@dataclass(frozen=True)
class Shape:
    n_rows: int = 200_000  # for training; a quarter as many are tested
    n_features: int = 300
    n_classes: int = 0
    missing: float = 0.0
    params: dict = field(default_factory=dict)


SHAPES = {
    "headline": Shape(),
    "10-features": Shape(n_features=10),
    "1000-features": Shape(n_rows=100_000, n_features=1_000),
    "12000-rows": Shape(n_rows=12_000),
    "depth-5": Shape(params={"max_depth": 5}),
    "2-classes": Shape(n_classes=2),
    "3-classes": Shape(n_classes=3),
    "missing": Shape(missing=0.1),
    "sqrt": Shape(n_rows=40_000, params={"max_features": "sqrt", "n_estimators": 25}),
    "small": Shape(n_rows=4_000, n_features=12, n_classes=2, params={"n_estimators": 300}),
}


def make_data(shape):
    """Factors in correlated groups of five, and a target with a weak signal."""
    rng = np.random.default_rng(0)
    n_rows = shape.n_rows * 5 // 4
    groups = np.arange(shape.n_features) // 5
    themes = rng.standard_normal((groups[-1] + 1, n_rows), np.float32)
    X = themes[groups] + rng.standard_normal((shape.n_features, n_rows), np.float32) / 2
    if shape.missing:
        X[rng.random(X.shape, np.float32) < shape.missing] = np.nan
    y = (0.05 * themes[:5].sum(axis=0) + rng.normal(size=n_rows)).argsort().argsort() / n_rows
    return X, (y * shape.n_classes).astype(int) if shape.n_classes else y, groups


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def swap_seconds(model, X, Z, slots):
    starts = range(0, X.shape[1], ROWS_AT_ONCE)
    chunks = [[np.ascontiguousarray(A[:, at : at + ROWS_AT_ONCE]) for A in (X, Z)] for at in starts]

    def work():
        ensemble = to_ensemble(model)
        for chunk in chunks:
            ensemble.predict_swapped(*chunk, slots, slots.max() + 1)

    return min(seconds(work) for _ in range(2))


def predict_seconds(model, X):
    rows = np.ascontiguousarray(X.T)
    predict = getattr(model, "predict_proba", model.predict)
    return min(seconds(lambda: predict(rows)) for _ in range(3))


def compare(shape):
    """Own seconds and the libraries' for each kind of work."""
    X, y, groups = make_data(shape)
    train, y, test = X[:, : shape.n_rows], y[: shape.n_rows], X[:, shape.n_rows :]
    donors = test[:, np.random.default_rng(1).permutation(test.shape[1])]
    params = {"n_estimators": 100, "max_features": 1, "min_samples_leaf": 20} | shape.params
    own = (ForestClassifier if shape.n_classes else ForestRegressor)(random_state=0, **params)
    peer = (RandomForestClassifier if shape.n_classes else RandomForestRegressor)(**params)
    peer.set_params(n_estimators=own.n_estimators // 5, random_state=0)

    own_fit = min(
        seconds(lambda: own.fit_columns(lambda a, b: train[a:b], len(train), y)) for _ in range(2)
    )
    peer_fit = 5 * seconds(lambda: peer.fit(train.T, y))
    peer.estimators_, peer.n_estimators = 5 * peer.estimators_, own.n_estimators
    once = predict_seconds(peer, test)
    n_groups, singles = groups[-1] + 1, np.arange(len(X))
    both = np.array([groups, n_groups + singles])
    return {
        "training": (own_fit, peer_fit),
        "groups": (swap_seconds(peer, test, donors, groups[None]), (1 + n_groups) * once),
        "features": (swap_seconds(peer, test, donors, singles[None]), (1 + len(X)) * once),
        "training+groups": (
            own_fit + swap_seconds(own, test, donors, groups[None]),
            peer_fit + (1 + n_groups) * once,
        ),
        "audit": (
            own_fit + swap_seconds(own, test, donors, both),
            peer_fit + (1 + n_groups + len(X)) * once,
        ),
    }


if __name__ == "__main__":
    for name in sys.argv[1:] or SHAPES:
        times = compare(SHAPES[name]).items()
        cells = (f"{work} {own:.3f} s {peer / own:.0f}x" for work, (own, peer) in times)
        print(f"{name:14}", " | ".join(cells), flush=True)
