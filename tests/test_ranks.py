import numpy as np
import pandas as pd
import pytest

from distimp.ranks import centred_ranks
from tests import oracle


@pytest.mark.parametrize("seed", range(6))
def test_ranks_equal_pandas_with_ties_gaps_and_signed_zeros(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(0, 60, 12)
    values = rng.normal(size=(4, sizes.sum())).round(seed % 3).astype("float32")
    values[rng.random(values.shape) < 0.2] = np.nan
    values[3] *= 1e30
    frame = pd.DataFrame(values.T).assign(date=np.repeat(np.arange(12), sizes))
    ranks = centred_ranks(values, np.r_[0, sizes.cumsum()])
    np.testing.assert_allclose(ranks.T, oracle.centred_rank(frame, [0, 1, 2, 3]), atol=1e-15)


def test_a_date_too_wide_for_sixteen_bits():
    order = np.random.default_rng(0).permutation(70_000)
    ranks = centred_ranks(order[None], np.array([0, len(order)]))
    np.testing.assert_allclose(ranks[0], (order + 0.5) / len(order) - 0.5)
