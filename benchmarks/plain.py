"""The plain pandas and scikit-learn way of doing what distimp does.

As a script, it runs the twelve-feature reference study.
"""

import time

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn import metrics
from sklearn.base import clone, is_classifier

SAMPLE = 3


def _ic(date, y, predicted, ranked):
    table = pd.DataFrame({"y": y, "p": predicted})
    table = table.groupby(date).rank() if ranked else table
    table -= table.groupby(date).transform("mean")
    sums = (
        table.assign(yp=table["y"] * table["p"], y=table["y"] ** 2, p=table["p"] ** 2)
        .groupby(date)
        .sum()
    )
    return (sums["yp"] / np.sqrt(sums["y"] * sums["p"])).mean()


SCORES = {
    "rank_ic": lambda date, y, p: _ic(date, y, p, True),
    "ic": lambda date, y, p: _ic(date, y, p, False),
    "mse": lambda date, y, p: -metrics.mean_squared_error(y, p),
    "log_loss": lambda date, y, p: -metrics.log_loss(y, p),
    "accuracy": lambda date, y, p: metrics.accuracy_score(y, p > 0.5),
    "auc": lambda date, y, p: metrics.roc_auc_score(y, p),
}


def find_groups(X):
    distance = squareform(1 - np.abs(np.corrcoef(X.T)), checks=False)
    labels = fcluster(linkage(distance, "average"), 0.5, "distance")
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def predict(model, X):
    return model.predict_proba(X)[:, 1] if is_classifier(model) else model.predict(X)


def audit_seconds(frame, features, model, method, splits, scoring, ranks=True):
    """Ranking is timed in full; the middle fold and a sample of its groups are timed and scaled."""
    start = time.perf_counter()
    X = (frame.groupby("date")[features].rank(pct=True) if ranks else frame[features]).to_numpy()
    y = frame["ret"] if is_classifier(model) else frame.groupby("date")["ret"].rank(pct=True)
    y, date = y.to_numpy(), frame["date"].to_numpy()
    ranked = time.perf_counter()
    train, test = (slice(None), None) if method.endswith("mdi") else splits[len(splits) // 2]
    fitted = clone(model).fit(X[train], y[train])
    groups = find_groups(X[train])
    if method.endswith("mdi"):
        np.std([tree.feature_importances_ for tree in fitted], axis=0)
        return time.perf_counter() - start
    X_test = X[test]

    def score(model, X):
        return SCORES[scoring](date[test], y[test], predict(model, X))

    score(fitted, X_test)
    units = groups if method.startswith("clustered") else [[n] for n in range(len(features))]
    prepared = time.perf_counter()
    for columns in units[:SAMPLE]:
        rest = np.setdiff1d(range(len(features)), columns)
        if method.endswith("mda"):
            within = [date[test]]
            if "conditional" in method:
                within.append(pd.qcut(X_test[:, rest[0]], 5, labels=False, duplicates="drop"))
            noise = np.random.default_rng(0).random(len(test))
            shuffled = X_test.copy()
            shuffled[np.ix_(np.lexsort(within), columns)] = X_test[
                np.ix_(np.lexsort([noise, *within]), columns)
            ]
            score(fitted, shuffled)
        else:
            used = columns if method.endswith("sfi") else rest
            score(clone(model).fit(X[np.ix_(train, used)], y[train]), X_test[:, used])
    each = (time.perf_counter() - prepared) / len(units[:SAMPLE])
    return ranked - start + len(splits) * (prepared - ranked + each * len(units))


def in_order(frame):
    frame = frame.assign(date=pd.to_datetime(frame["date"])).sort_values(["date", "asset"])
    assert not frame.duplicated(["date", "asset"]).any()
    return frame


def validated(frame):
    values = in_order(frame).drop(columns=["date", "asset"])
    return values.replace([np.inf, -np.inf], np.nan).to_numpy("float32")


def zscore(frame, features):
    values, date = frame[features], frame["date"]
    median = values.groupby(date).transform("median")
    reach = 5 * 1.4826 * (values - median).abs().groupby(date).transform("median")
    values = values.clip(median - reach, median + reach)
    return (values - values.groupby(date).transform("mean")) / values.groupby(date).transform("std")


def neutralise(frame, features):
    def residuals(day):
        exposures = np.c_[pd.get_dummies(day["industry"]), day["size"]].astype(float)
        return day[features] - exposures @ np.linalg.lstsq(exposures, day[features])[0]

    return frame.groupby("date")[[*features, "industry", "size"]].apply(residuals)


def forward_returns(prices, horizon):
    prices = prices.sort_values(["asset", "date"])
    later = prices.groupby("asset")[["close", "date"]].shift(-1 - horizon)
    label = later["close"] / prices.groupby("asset")["close"].shift(-1) - 1
    return (
        prices[["date", "asset"]]
        .assign(label=label, label_end=later["date"])
        .sort_values(["date", "asset"])
    )


def reference_study():
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import KFold

    from distimp.datasets import make_redundant

    frame, rng = make_redundant(), np.random.default_rng(0)
    X, y, losses = frame.iloc[:, 1:-1].to_numpy(), frame["y"].to_numpy(), []
    for train, test in KFold(5).split(X):
        forest = RandomForestClassifier(300, max_features=1, min_samples_leaf=20).fit(
            X[train], y[train]
        )
        losses.append(np.mean([tree.feature_importances_ for tree in forest], axis=0))
        for columns in [[], *([n] for n in range(12)), *find_groups(X[train])]:
            shuffled = X[test]
            shuffled[:, columns] = rng.permutation(shuffled[:, columns])
            losses.append(metrics.log_loss(y[test], forest.predict_proba(shuffled)))
    return losses


if __name__ == "__main__":
    reference_study()
