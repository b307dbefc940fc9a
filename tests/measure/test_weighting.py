import numpy as np
import pandas as pd
import pytest

import distimp as di
from tests import oracle
from tests.makers import make_frame, run, watcher


@pytest.mark.parametrize("seed", range(4))
def test_uniqueness_equals_counting_open_labels(seed):
    rng = np.random.default_rng(seed)
    date, asset = np.nonzero(rng.random((40, 3)) < 0.6)
    end = date + rng.integers(0, 8, len(date))
    expected = oracle.uniqueness(date, end, asset)
    found = di.Weighting(uniqueness=True).of(date + 5, end + 5, asset)
    np.testing.assert_allclose(found, expected / expected.mean())


def test_decay_reaches_the_fit_and_not_the_score():
    model, seen = watcher()
    options = {"cv": di.WalkForward(1), "scoring": "mse"}
    decayed = run(make_frame(40, 10), model, weighting=di.Weighting(half_life=6), **options)
    weight = seen["fit"][0]["weight"]
    assert weight[60] / weight[0] == pytest.approx(2) and weight.mean() == pytest.approx(1)
    assert (
        decayed.skill["score"].item()
        == run(make_frame(40, 10), model, **options).skill["score"].item()
    )


def weighted_sum(y_true, y_pred, sample_weight):
    return sample_weight @ (y_true * y_pred)


@pytest.mark.parametrize("unit", [2.0**-20, 2.0**33])
@pytest.mark.parametrize(
    ("model", "parameters", "scoring"),
    [
        ("ridge", {"alpha": 100}, "mse"),
        ("ridge", {}, weighted_sum),
        ("lightgbm", {"n_estimators": 3, "reg_lambda": 50}, None),
        ("xgboost", {"n_estimators": 3}, None),
    ],
)
def test_the_unit_of_the_weights_changes_nothing(model, parameters, scoring, unit):
    frame = make_frame(20, 20, strength=1)
    options = {"model_params": parameters, "scoring": scoring, "panel": {"weight": "w"}}
    one, other = (
        run(frame.assign(w=np.exp(frame["z"]) * size), model, cv=di.PurgedKFold(2), **options)
        for size in (1, unit)
    )
    assert one.summary()["mean"].max() > 0.01
    pd.testing.assert_frame_equal(one.summary(), other.summary())


def test_rows_of_weight_zero_leave_the_others_at_one():
    model, seen = watcher()
    run(make_frame().assign(w=lambda f: 5.0 * (f["z"] > 0)), model, panel={"weight": "w"})
    assert set(seen["fit"][0]["weight"]) == {0, 1}


@pytest.mark.parametrize("half_life", [0, "1y"])
def test_a_bad_half_life_is_refused(half_life):
    with pytest.raises(di.InputError, match="number of dates"):
        di.Weighting(half_life=half_life)
