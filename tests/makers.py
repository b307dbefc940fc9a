"""Small panels and watching models for the tests."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

import distimp as di


def make_frame(n_dates=40, n_assets=30, seed=0, strength=0.1):
    """`a` and its copy `a2` predict `ret`, `b` does so less, and `z` is noise."""
    rng = np.random.default_rng(seed)
    a, b, z, jitter, noise = rng.normal(size=(5, n_dates * n_assets))
    return pd.DataFrame(
        {
            "date": pd.bdate_range("2021-01-04", periods=n_dates).repeat(n_assets),
            "asset": np.tile([f"s{number:04d}" for number in range(n_assets)], n_dates),
            "a": a,
            "a2": a + 0.2 * jitter,
            "b": b,
            "z": z,
            "ret": strength * (a + 0.5 * b) + noise,
        }
    )


def run(frame, model="ridge", *, panel=None, **options):
    """A study of `ret`; `panel` holds the Panel's own options."""
    panel_options = {"horizon": 1} | (panel or {})
    return di.importance(di.Panel(frame, "ret", **panel_options), model, **options)


def means(result, method="mda"):
    """The last window's mean importance, by name."""
    rows = result.summary().query("method == @method")
    return rows[rows["window"] == result.windows[-1]].set_index("name")["mean"]


def watcher():
    """A regressor that predicts its first column, and the record of what it was given."""
    seen = {"fit": [], "predict": []}

    class Watcher(RegressorMixin, BaseEstimator):
        def __init__(self, n_jobs=None, random_state=None):
            self.n_jobs, self.random_state = n_jobs, random_state

        def fit(self, X, y, sample_weight=None):
            seen["fit"].append({"X": X.copy(), "y": y, "weight": sample_weight, "model": self})
            self.n_features_in_ = X.shape[1]
            return self

        def predict(self, X):
            seen["predict"].append(X.copy())
            return np.asarray(X)[:, 0].astype(float)

    return Watcher(), seen
