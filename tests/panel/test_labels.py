import numpy as np
import pandas as pd
import pytest

import distimp as di


@pytest.fixture
def prices(long):
    rng = np.random.default_rng(2)
    long["close"] = np.where(rng.random(len(long)) < 0.05, np.nan, rng.uniform(9, 11, len(long)))
    suspended = (long.asset == "000002") & long.date.between("2023-01-10", "2023-02-10")
    return long[~suspended].drop(columns="ret").sample(frac=1, random_state=0)


def slow_labels(prices, horizon, lag):
    dates = sorted(set(prices.date))
    quotes = {
        (row.asset, row.date): row.close for row in prices.dropna(subset="close").itertuples()
    }

    def next_trade(asset, position):
        return next((p for p in range(position, len(dates)) if (asset, dates[p]) in quotes), 999)

    for row in prices.itertuples():
        bought = next_trade(row.asset, dates.index(row.date) + lag)
        sold = next_trade(row.asset, bought + horizon)
        if sold == 999:
            yield np.nan, pd.NaT, False
        else:
            gain = quotes[row.asset, dates[sold]] / quotes[row.asset, dates[bought]] - 1
            yield gain, dates[sold], sold == dates.index(row.date) + lag + horizon


@pytest.mark.parametrize(("horizon", "lag"), [(1, 0), (5, 1), (3, 2), (50, 1)])
def test_labels_across_suspensions(prices, horizon, lag):
    labels = di.forward_labels(prices, horizon, lag=lag)
    gains, ends, _ = zip(*slow_labels(prices, horizon, lag), strict=True)
    assert labels[["date", "asset"]].equals(prices[["date", "asset"]].reset_index(drop=True))
    np.testing.assert_allclose(labels.label, gains)
    assert labels.label_end.tolist() == list(ends)


def test_kinds_compare_with_the_stocks_that_were_sold_on_time(prices):
    gains, _, on_time = map(pd.Series, zip(*slow_labels(prices, 5, 1), strict=True))
    peers = {date: each.dropna() for date, each in gains.where(on_time).groupby(prices.date.values)}
    mean, low, high = np.array(
        [[peers[date].mean(), *peers[date].quantile([0.25, 0.75])] for date in prices.date]
    ).T
    expected = {
        "excess": gains - mean,
        "direction": np.select([gains > 0, gains <= 0], [1, 0], np.nan),
        "quantile": np.select([gains >= high, gains <= low], [1, 0], np.nan),
    }
    for kind, values in expected.items():
        labels = di.forward_labels(prices, 5, kind=kind, quantile=0.25)
        np.testing.assert_allclose(labels.label, values, atol=1e-15)
        assert labels.label.isna().equals(labels.label_end.isna())


def test_execution_lag_forgotten():
    prices = pd.DataFrame({"date": range(4), "close": [1.0, 2.0, 6.0, 3.0]})
    panel = di.Panel(prices.merge(di.forward_labels(prices, 1)), "label", label_end="label_end")
    assert panel.spans.end.tolist() == [2, 3]
    assert panel.readers[0].read().target[:2].tolist() == [2, -0.5]


def test_newest_first():
    prices = pd.DataFrame({"trade_date": [20230317, 20230316, 20230315], "close": [4.0, 2.0, 1.0]})
    np.testing.assert_array_equal(di.forward_labels(prices, 1, lag=0).label, [np.nan, 1, 1])


def test_every_way_to_labels_from_prices_agrees(prices, tmp_path, assert_same):
    labels = di.forward_labels(prices, 5, name="y")
    expected = di.Panel(prices.merge(labels), "y", label_end="label_end", exclude="close")
    wide = prices.pivot(index="date", columns="asset", values="close")
    prices.to_parquet(both := tmp_path / "a.parquet")
    prices.to_csv(text := tmp_path / "a.csv")
    wide.to_csv(tmp_path / "close.csv")
    making = {"price": "close", "horizon": 5}
    out = di.convert(text, tmp_path / "out.parquet", name="y", **making)
    for path, options in [
        (both, making),
        (text, making),
        (both, making | {"labels": tmp_path / "close.csv"}),
        (both, {"labels": labels}),
        (text, {"labels": di.forward_labels(both, 5, name="y")}),
        (text, {"labels": di.forward_labels(wide, 5, price=None, name="y")}),
        (out, {"label_end": "label_end"}),
    ]:
        assert_same(di.read_panel(path, "y", exclude="close", **options), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "at least 1"),
        ({"lag": -1}, "lag must be"),
        ({"kind": "log"}, "kind must be one of"),
        ({"quantile": 0.7}, "at most 0.5"),
        ({"price": "vwap"}, "price names the column 'vwap'"),
    ],
)
def test_bad_options_are_refused(prices, options, message):
    with pytest.raises(di.InputError, match=message):
        di.forward_labels(prices, **{"horizon": 1} | options)


def test_one_key_twice(prices):
    with pytest.raises(di.InputError, match="repeated in the prices"):
        di.forward_labels(pd.concat([prices, prices[:1]]), 1)
