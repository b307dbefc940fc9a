import numpy as np
import pandas as pd
import pytest

import distimp as di
from distimp.measure.catalogue import forest_sizes
from tests.makers import make_frame, run


@pytest.mark.parametrize(
    ("n_rows", "span", "share", "leaf"),
    [(3_000, 0, 1, 20), (20_000, 6, 1, 100), (500_000, 40, 0.5, 100), (2_500, 90, 0.8, 20)],
)
def test_the_default_forest_follows_rows_and_overlap(n_rows, span, share, leaf):
    sizes = forest_sizes(np.full(n_rows, span))
    assert sizes == {"max_samples": pytest.approx(share), "min_samples_leaf": leaf}


def test_the_sizes_reach_the_fit_unless_the_caller_sets_them():
    frame, options = make_frame(60, 200), {"methods": ["mdi"], "panel": {"horizon": 40}}

    def mdi(model, **parameters):
        return run(frame, model, model_params={"n_estimators": 3} | parameters, **options).summary()

    pd.testing.assert_frame_equal(
        mdi(None), mdi(di.ForestRegressor(max_samples=0.5, min_samples_leaf=30))
    )
    pd.testing.assert_frame_equal(
        mdi(None, min_samples_leaf=20, bootstrap=False), mdi(di.ForestRegressor(bootstrap=False))
    )
