import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def long():
    """A ragged panel with gaps, whose numbers survive being written as text."""
    rng = np.random.default_rng(0)
    codes = ["000001", "000002", "000063", "000100", "002001", "300750", "600000", "600519"]
    keys = pd.MultiIndex.from_product(
        [pd.bdate_range("2023-01-02", periods=40), codes], names=["date", "asset"]
    )
    frame = keys.to_frame(index=False)
    frame["市盈率"] = rng.normal(0, 0.3, len(frame)).round(4)
    frame["G/PE"] = np.where(
        rng.random(len(frame)) < 0.1, np.nan, rng.normal(size=len(frame)).round(4)
    )
    frame["size"] = rng.lognormal(12, 2, len(frame)).round(2)
    frame["ret"] = (0.01 * frame["市盈率"] + rng.normal(0, 0.02, len(frame))).round(5)
    return frame[rng.random(len(frame)) < 0.93].reset_index(drop=True)


def _contents(panel):
    slabs = [reader.read() for reader in panel.readers]
    parts = ("values", "date", "end", "asset", "target") + ("weight",) * panel.has_weights
    return {part: np.concatenate([getattr(each, part) for each in slabs], -1) for part in parts}


@pytest.fixture
def contents():
    """Every slab of a panel, end to end."""
    return _contents


@pytest.fixture
def assert_same():
    def check(panel, expected):
        assert panel.features == expected.features
        assert panel.categories == expected.categories
        assert panel.target_levels == expected.target_levels
        np.testing.assert_array_equal(panel.dates, expected.dates)
        np.testing.assert_array_equal(panel.rows_per_date, expected.rows_per_date)
        np.testing.assert_equal(vars(panel.spans), vars(expected.spans))
        found, wanted = _contents(panel), _contents(expected)
        np.testing.assert_allclose(found.pop("target"), wanted.pop("target"), rtol=1e-12)
        np.testing.assert_equal(found, wanted)

    return check
