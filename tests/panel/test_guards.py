import numpy as np
import pandas as pd
import pytest

import distimp as di
from distimp.panel.evidence import inspect
from distimp.panel.guards import judge


def market(n_dates=400, n_assets=40, seed=0):
    rng = np.random.default_rng(seed)
    risk = rng.lognormal(-4, 0.15, n_assets)
    return pd.DataFrame(rng.normal(size=(n_dates, n_assets)) * risk)


def ahead(returns, dates):
    return returns.rolling(dates).sum().shift(-dates)


def alerts(target, horizon, columns, **options):
    stacked = {name: wide.stack(future_stack=True) for name, wide in columns.items()}
    frame = pd.DataFrame(stacked).rename_axis(["date", "asset"])
    frame["noise"] = np.random.default_rng(9).normal(size=len(frame))
    panel = di.Panel(frame, target, horizon=horizon, **options)
    return judge(panel, [inspect(each.read(), panel.is_series) for each in panel.readers])


@pytest.mark.parametrize("shape", [(400, 40), (60, 500), (3000, 1)])
@pytest.mark.parametrize(
    ("name", "dates", "sign"),
    [
        ("x", 19, 1),
        ("x", 20, -1),
        ("ret_5d", 5, 1),
        ("fwd_5", 5, 1),
        ("nextRet", 3, 1),
        ("未来收益", 30, 1),
    ],
)
def test_the_future_among_the_factors(shape, name, dates, sign):
    returns = market(*shape)
    columns = {"ret_20d": ahead(returns, 20), name: sign * ahead(returns, dates)}
    with pytest.raises(di.InputError, match=f"from the future.*'{name}'"):
        alerts("ret_20d", 20, columns)


@pytest.mark.parametrize("options", [{"allow": "x"}, {"features": ["x"]}])
def test_a_listed_column_is_used_and_heads_the_report(options):
    returns = market()
    (alert,) = alerts("ret", 0, {"ret": returns, "x": returns}, **options)
    assert "on purpose" in alert


@pytest.mark.parametrize("cut", [0, 0.03])
def test_the_return_behind_a_class_is_stopped(cut):
    returns = market()
    with pytest.raises(di.InputError, match=r"'x' \(a near copy"):
        alerts("up", 0, {"up": returns > cut, "x": returns.mask(market(seed=1) > 0.01)})


@pytest.mark.parametrize("shape", [(400, 40), (80, 8), (600, 1)])
def test_an_honest_factor_taken_for_a_leak(shape):
    returns = market(*shape) * np.exp(np.sin(np.arange(shape[0]) / 40) / 3)[:, None]
    past = {"ret_5d": returns.rolling(5).sum(), "vol_20": returns.rolling(20).std()}
    assert alerts("ret_20d", 20, past | {"ret_20d": ahead(returns, 20)}) == ()
    assert alerts("fwd_vol_20", 20, past | {"fwd_vol_20": past["vol_20"].shift(-20)}) == ()


def test_a_strong_factor_for_a_class_on_one_series_is_no_alert():
    signal = market(4000, 1)
    assert alerts("y", 0, {"I_1": signal, "y": signal + market(4000, 1, seed=1) > 0}) == ()


def test_an_implausible_factor_heads_the_report():
    returns = market()
    (alert,) = alerts("ret", 20, {"ret": ahead(returns, 20), "x": ahead(returns, 2)})
    assert "Too strong to be plausible for returns: 'x'" in alert


@pytest.mark.parametrize("shape", [(400, 40), (3000, 1)])
@pytest.mark.parametrize("as_class", [False, True])
def test_a_short_horizon_is_questioned(shape, as_class):
    label = ahead(market(*shape), 20)
    label = np.sign(label) if as_class else label
    (alert,) = alerts("y", 5, {"y": label})
    assert 15 <= int(alert.split("about ")[1].split()[0]) <= 25
    assert alerts("y", 20, {"y": label}) == ()


@pytest.mark.parametrize("memory", [0.3, 0.05])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_persistent_label_is_not_questioned(memory, noise):
    label = market().ewm(alpha=memory).mean() + noise * market(seed=1)
    assert alerts("y", 1, {"y": label}) == ()
    assert alerts("y", 1, {"y": label > 0}) == ()


def test_real_factors_pass(shared_data):
    panel = di.read_panel(shared_data / "csi300_monthly_factors.parquet", "return", horizon=1)
    assert len(panel.features) == 82
    assert judge(panel, [inspect(each.read(), False) for each in panel.readers]) == ()
