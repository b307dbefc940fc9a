import numpy as np
import pytest

from distimp.trees.bins import MISSING, bin_columns

RNG, N = np.random.default_rng(0), 60_000
NEIGHBOURS = np.float32(1) + np.finfo(np.float32).eps * RNG.integers(9, size=N)
MANY_VALUED = {
    "normal": RNG.normal(size=N),
    "heavy tails": RNG.standard_cauchy(N) ** 3,
    "narrow": 1000 + RNG.random(N),
    "two far clumps": RNG.random(N) + 1e3 * (RNG.random(N) < 0.5),
    "the whole range": RNG.uniform(-3.4e38, 3.4e38, N),
    "trend": np.arange(N),
    "gaps": np.where(RNG.random(N) < 0.3, np.nan, RNG.normal(size=N)),
}
FEW_VALUED = {
    "constant": np.full(N, 3.0),
    "all missing": np.full(N, np.nan),
    "signed zeros": RNG.choice([-1, -0.0, 0.0, 1], N),
    "rare flag": np.arange(N) == 777,
    "rare counts": np.maximum(np.arange(N) - (N - 255), 0),
    "adjacent floats": NEIGHBOURS,
    "denormals": RNG.integers(-5, 5, N) * 1.4e-45,
}


def binned(values):
    values = values.astype(np.float32)
    bins, edges = bin_columns(lambda start, stop: values[None], 1, len(values))
    expected = np.where(np.isnan(values), MISSING, np.searchsorted(edges[0], values))
    np.testing.assert_array_equal(bins[0], expected)
    present = ~np.isnan(values)
    assert MISSING not in bins[0, present]
    return values[present], bins[0, present]


@pytest.mark.parametrize("name", MANY_VALUED)
def test_many_values_fill_the_bins_evenly(name):
    _, bins = binned(MANY_VALUED[name])
    shares = np.bincount(bins, minlength=255) / len(bins) * 255
    assert 0.5 < shares.min() < shares.max() < 1.6


@pytest.mark.parametrize("name", FEW_VALUED)
def test_few_values_each_keep_a_bin(name):
    values, bins = binned(FEW_VALUED[name])
    np.testing.assert_array_equal(bins, np.unique(values, return_inverse=True)[1])


@pytest.mark.parametrize("share", [0.5, 0.97, 0.99])
def test_a_common_value_shares_its_bin_with_no_other(share):
    values, bins = binned(RNG.normal(size=N) * (RNG.random(N) > share))
    assert not values[bins == bins[values == 0][0]].any()
    assert len(np.unique(bins)) > 100
