"""Slow, obvious twins of distimp's calculations. Nothing here imports distimp."""

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.base import clone


def centred_rank(frame, columns):
    by_date = frame.groupby("date")[columns]
    return (by_date.rank() - 0.5) / by_date.transform("count") - 0.5


def training_rows(date, end, test_blocks, embargo):
    """Compare every row with every test row. `test_blocks` are masks of the rows."""
    train = np.ones(len(date), bool)
    for block in test_blocks:
        for first, last in zip(date[block], end[block], strict=True):
            train &= ~((date <= last) & (end >= first))
        reach = end[block].max()
        train &= ~((date > reach) & (date <= reach + embargo))
    return train


def mda_by_date(frame, features, groups, model, horizon, n_folds, embargo, seed):
    """The loop that users write: rank, purge, fit, shuffle within dates, score by rank IC."""
    frame = frame.sort_values(["date", "asset"]).reset_index(drop=True)
    frame[features] = centred_rank(frame, features).astype("float32").astype(float)
    frame["position"], dates = pd.factorize(frame["date"])
    frame = frame.dropna(subset="ret").copy()
    frame["ret"] = centred_rank(frame, "ret")
    position, records = frame["position"].to_numpy(), []
    for fold, tested in enumerate(np.array_split(np.unique(position), n_folds)):
        train = frame[
            training_rows(position, position + horizon, [np.isin(position, tested)], embargo)
        ]
        fitted = clone(model).fit(train[features].to_numpy(), train["ret"])
        for date in tested:
            day = frame[position == date]
            key = np.random.SeedSequence(seed, spawn_key=(len(dates), fold, 1, int(date), 0))
            order = np.random.default_rng(key).permutation(len(day))
            score = spearmanr(fitted.predict(day[features].to_numpy()), day["ret"])[0]
            for name, members in groups.items():
                shuffled = day[features].copy()
                shuffled[members] = day[members].to_numpy()[order]
                worse = spearmanr(fitted.predict(shuffled.to_numpy()), day["ret"])[0]
                records.append((name, fold, dates[date], score, score - worse))
    return pd.DataFrame(records, columns=["name", "fold", "date", "score", "value"])


def uniqueness(date, end, asset):
    shares = []
    for first, last, own in zip(date, np.maximum(end, date + 1), asset, strict=True):
        same = asset == own
        n_open = [
            ((date[same] <= t) & (np.maximum(end, date + 1)[same] > t)).sum()
            for t in range(first, last)
        ]
        shares.append(np.mean(1 / np.array(n_open)))
    return np.array(shares)
