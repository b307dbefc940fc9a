import numpy as np
import pandas as pd
import pytest

import distimp as di


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    date, asset = np.divmod(np.arange(240), 40)
    frame = pd.DataFrame(rng.standard_t(2, (240, 3)), columns=["a", "b", "kept"])
    frame["b"] = frame.b.mask((rng.random(240) < 0.2) | (date == 2) | (asset % 4 == 0))
    sector = np.array(["w", "x", "y", "z"])[asset % 4]
    frame["board"] = np.where(asset < 25, "main", "growth")
    return frame.assign(date=date, asset=asset, sector=sector, size=rng.normal(20, 2, 240), y=0.5)


def slow(values, rows, steps):
    if steps.winsorise:
        reach = steps.winsorise * 1.4826 * (values - values.median()).abs().median()
        values = values.clip(values.median() - reach, values.median() + reach)
    if steps.fill:
        values = values.fillna(0 if steps.fill == "zero" else values.agg(steps.fill))
    if steps.neutralise:
        design = pd.get_dummies(rows[list(steps.neutralise)], dtype=float).assign(one=1)
        known = values.notna()
        values = values - design @ np.linalg.lstsq(design[known], values[known])[0]
    return (
        (values - values.mean()) / (values.std(ddof=0) or 1) if steps.scale == "zscore" else values
    )


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@pytest.mark.parametrize(
    "steps",
    [
        di.Preparation("zscore"),
        di.Preparation("zscore", winsorise=3, fill="median"),
        di.Preparation("none", fill="zero"),
        di.Preparation("rank", neutralise=["sector", "size"]),
        di.Preparation("none", neutralise=["size"]),
        di.Preparation("none", neutralise=["size", "board", "sector"]),
        di.Preparation("zscore", 5, "mean", ["sector", "size"]),
    ],
)
def test_each_date_is_prepared_as_pandas_would(frame, steps):
    panel = di.Panel(frame, "y", horizon=1, transform=steps, features=["a", "b", "kept"])
    slab = panel.readers[0].read()
    values = steps.apply(slab, np.array([True, True, False])).values
    for line, name in enumerate("ab"):
        expected = pd.concat(slow(rows[name], rows, steps) for _, rows in frame.groupby("date"))
        np.testing.assert_allclose(values[line], expected, atol=2e-5)
    np.testing.assert_array_equal(values[2], frame.kept.astype(np.float32))
    np.testing.assert_array_equal(slab.values[0], frame.a.astype(np.float32))


def test_nothing_is_left_of_a_factor_that_is_an_exposure(frame):
    steps = di.Preparation("zscore", neutralise=["sector", "size"])
    assert "size" not in di.Panel(frame, "y", horizon=1, transform=steps).features
    slab = di.Panel(frame, "y", horizon=1, transform=steps, features="size").readers[0].read()
    assert not steps.apply(slab, np.array([True])).values.any()


def test_plain_ranking_costs_nothing_here(frame):
    panel = di.Panel(frame, "y", horizon=1)
    slab = panel.readers[0].read()
    assert panel.preparation.ranks
    assert panel.preparation.apply(slab, np.ones(4, bool)) is slab


@pytest.mark.parametrize("options", [{"winsorise": 0.01}, {"fill": "ffill"}, {"scale": "log"}])
def test_bad_steps_are_refused(options):
    with pytest.raises(di.InputError, match=repr(*options.values())):
        di.Preparation(**options)
