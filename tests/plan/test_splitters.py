import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score

import distimp as di
from tests import oracle
from tests.makers import make_frame, run, watcher


def series(n_rows, dates=None, **span):
    x, y = np.random.default_rng(0).normal(size=(2, n_rows))
    dates = pd.date_range("2020-01-01", periods=n_rows) if dates is None else dates
    return di.Panel(pd.DataFrame({"date": dates, "x": x, "y": y}), "y", **span)


def ragged(seed):
    """Gaps, suspensions, missing labels and rows in no order."""
    rng = np.random.default_rng(seed)
    frame = make_frame(80, 4, seed).assign(date=np.repeat(np.arange(80), 4))
    span = rng.integers(0, 4, len(frame)) + 9 * (rng.random(len(frame)) < 0.02)
    frame["end"] = np.minimum(frame["date"] + span, 79)
    frame.loc[(frame["asset"] != "s0000") & (rng.random(len(frame)) < 0.1), "ret"] = np.nan
    kept = (frame["asset"] == "s0000") | (rng.random(len(frame)) < 0.6)
    return frame[kept].sample(frac=1, random_state=seed)


@pytest.mark.parametrize("seed", range(12))
def test_purging_equals_a_brute_force_overlap_check(seed):
    frame, embargo = ragged(seed), seed % 4
    panel = di.Panel(frame, "ret", label_end="end")
    labelled = np.flatnonzero(frame["ret"].notna())
    date, end = frame["date"].to_numpy()[labelled], frame["end"].to_numpy()[labelled]
    blocks = [np.isin(date, run) for run in np.array_split(np.arange(80), 5)]
    cases = [
        (di.PurgedKFold(5, embargo=embargo), [[block] for block in blocks]),
        (di.CombinatorialPurgedKFold(5, 2, embargo), itertools.combinations(blocks, 2)),
        (di.WalkForward(4), [[block] for block in blocks[1:]]),
    ]
    for cv, tested in cases:
        for (train, test), masks in zip(cv.split(panel), tested, strict=True):
            expected = oracle.training_rows(date, end, masks, embargo)
            if isinstance(cv, di.WalkForward):
                expected &= date < date[masks[0]].min()
            assert train.tolist() == labelled[expected].tolist()
            assert test.tolist() == labelled[np.any(masks, axis=0)].tolist()


def test_the_model_is_fitted_on_exactly_the_purged_rows():
    frame = ragged(1)
    model, seen = watcher()
    cv = di.PurgedKFold(4, embargo=2)
    options = {"horizon": None, "label_end": "end", "transform": "none"}
    result = run(frame, model, cv=cv, panel=options)
    trains = [train for train, _ in cv.split(di.Panel(frame, "ret", **options))]
    expected = sorted(sorted(frame["ret"].iloc[train]) for train in trains)
    assert sorted(sorted(fit["y"]) for fit in seen["fit"]) == expected
    assert result.folds["train_rows"].tolist() == [len(train) for train in trains]


def test_purge_starts_too_late():
    train, test = list(di.PurgedKFold(3, embargo=0).split(series(30, horizon=5)))[1]
    assert test.tolist() == list(range(10, 20))
    assert train.tolist() == [*range(5), *range(25, 30)]


def test_label_ends_taken_as_ordered():
    frame = make_frame(400, 2).assign(date=np.repeat(np.arange(400), 2))
    frame["end"] = frame["date"] + 1
    frame.loc[20, "end"] = 310
    splits = di.WalkForward(7).split(di.Panel(frame, "ret", label_end="end"))
    assert [20 in train for train, _ in splits] == [False] * 6 + [True]


def test_a_date_cut_in_two():
    frame = make_frame(23, 3)
    tests = [test for _, test in di.PurgedKFold(5).split(di.Panel(frame, "ret", horizon=1))]
    assert sum(frame["date"].iloc[test].nunique() for test in tests) == 23
    assert sorted(np.concatenate(tests)) == list(range(69))


@pytest.mark.parametrize(
    "dates",
    [
        pd.date_range("2015-01-31", periods=30, freq="ME"),
        pd.bdate_range("2020-09-15", periods=35).delete(range(12, 17)),
    ],
)
def test_calendar_days_for_trading_dates(dates):
    train, _ = list(di.PurgedKFold(3, embargo=1).split(series(30, dates, horizon=2)))[1]
    assert train.tolist() == [*range(8), *range(23, 30)]


def test_separate_test_blocks_taken_as_one():
    splits = di.CombinatorialPurgedKFold(5, 2, embargo=1).split(series(50, horizon=2))
    train = next(train for train, test in splits if test[0] == 0 and test[-1] == 49)
    assert train.tolist() == list(range(13, 38))


def test_empty_or_tiny_training_set():
    model, seen = watcher()
    with pytest.raises(di.InputError, match=r"fold \d only 0 training rows.*purging 960 rows"):
        run(make_frame(40), model, panel={"horizon": 35})
    assert not seen["fit"]


def test_the_default_embargo_is_one_per_cent_rounded_up():
    train, test = next(di.PurgedKFold(2).split(series(202, horizon=0)))
    assert train[0] - test[-1] - 1 == 3


@pytest.mark.parametrize("kind", [di.PurgedKFold, di.WalkForward, di.CombinatorialPurgedKFold])
def test_splitters_work_in_scikit_learn(kind):
    frame = make_frame(60).sample(frac=1, random_state=0)
    frame.loc[frame["date"] == frame["date"].max(), "ret"] = np.nan
    cv = kind(panel=di.Panel(frame, "ret", horizon=2))
    X, y = frame[["a", "b"]], frame["ret"]
    by_hand = [
        Ridge().fit(X.iloc[a], y.iloc[a]).score(X.iloc[b], y.iloc[b]) for a, b in cv.split(X)
    ]
    np.testing.assert_allclose(cross_val_score(Ridge(), X, y, cv=cv), by_hand)
    search = GridSearchCV(Ridge(), {"alpha": [1.0]}, cv=cv, refit=False).fit(X, y)
    assert search.best_score_ == pytest.approx(np.mean(by_hand))
    with pytest.raises(di.InputError, match="same rows"):
        next(cv.split(X[:10]))
    with pytest.raises(di.InputError, match="panel=panel"):
        next(kind().split(X))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: di.PurgedKFold(1), "n_splits"),
        (lambda: di.PurgedKFold(5, embargo=0.01), "number of dates"),
        (lambda: di.CombinatorialPurgedKFold(40, 20), "limit of 1,000"),
        (lambda: di.CombinatorialPurgedKFold(3, 3), "n_blocks"),
        (lambda: run(make_frame(4)), "at least 5 dates"),
    ],
)
def test_bad_splits_are_refused(make, cause):
    with pytest.raises(di.InputError, match=cause):
        make()
