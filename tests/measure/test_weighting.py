import numpy as np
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


@pytest.mark.parametrize("half_life", [0, "1y"])
def test_a_bad_half_life_is_refused(half_life):
    with pytest.raises(di.InputError, match="number of dates"):
        di.Weighting(half_life=half_life)
