"""Scan 210 price and volume factors over rolling windows, against a 20-day label.

    python examples/03_rolling_a_share_scan.py PRICES.parquet OUT

PRICES has date, asset, adjusted open, high, low and close, volume and amount, with suspended days
absent. With no arguments, a small generated market stands in.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import distimp as di

SPANS = (5, 10, 20, 40, 60, 120, 250)
FIELDS = ["open", "high", "low", "close", "volume", "amount"]


def factors_over(span, open, high, low, close, volume, amount):
    """Thirty factors over the last `span` dates, from date x asset frames."""

    def roll(values):
        return values.rolling(span, min_periods=max(3, span // 2))

    def corr(left, right):
        covariance = roll(left * right).mean() - roll(left).mean() * roll(right).mean()
        return covariance / (roll(left).std(ddof=0) * roll(right).std(ddof=0))

    last = close.ffill().shift()
    change, overnight, day = close / last - 1, open / last - 1, close / open - 1
    market = change * 0 + change.mean(axis=1).to_numpy()[:, None]
    log_volume, spread = np.log1p(volume), (high - low) / last
    top, bottom, volatility = roll(high).max(), roll(low).min(), roll(change).std()
    with_market = corr(change, market)
    return {
        "momentum": close / close.ffill().shift(span) - 1,
        "above_mean": close / roll(close).mean() - 1,
        "below_high": close / top - 1,
        "above_low": close / bottom - 1,
        "stochastic": (close - bottom) / (top - bottom),
        "up_days": roll(np.sign(change)).mean(),
        "efficiency": roll(change).sum() / roll(change.abs()).sum(),
        "overnight": roll(overnight).mean(),
        "intraday": roll(day).mean(),
        "volatility": volatility,
        "downside": roll(change.clip(upper=0)).std(),
        "range": roll(spread).mean(),
        "range_volatility": roll(spread).std(),
        "best_day": roll(change).max(),
        "worst_day": roll(change).min(),
        "skew": roll(change).skew(),
        "kurtosis": roll(change).kurt(),
        "beta": with_market * volatility / roll(market).std(),
        "market_correlation": with_market,
        "residual_volatility": roll(change - market).std(),
        "upper_shadow": roll((high - np.maximum(open, close)) / last).mean(),
        "lower_shadow": roll((np.minimum(open, close) - low) / last).mean(),
        "amount": roll(amount).mean(),
        "amount_volatility": roll(amount).std(),
        "illiquidity": roll(change.abs() / amount).mean(),
        "volume_surge": volume / roll(volume).mean(),
        "volume_variation": roll(volume).std() / roll(volume).mean(),
        "price_volume": corr(np.log(close), log_volume),
        "return_volume": corr(change, log_volume.diff()),
        "money_flow": roll(np.sign(change) * volume).sum() / roll(volume).sum(),
    }


def write_factors(prices, path):
    """One long table in date order, so that each task reads only its own dates."""
    wide = {name: prices.pivot(index="date", columns="asset", values=name) for name in FIELDS}
    close = wide["close"]
    date, asset = np.nonzero(close.notna().to_numpy())
    columns = {"date": close.index[date], "asset": close.columns[asset]}
    for span in SPANS:
        for name, values in factors_over(span, **wide).items():
            columns[f"{name}_{span}"] = values.to_numpy("float32")[date, asset]
    labels = di.forward_labels(prices, horizon=20, lag=1, kind="excess", name="ret_20d")
    table = pd.DataFrame(columns).merge(labels, on=["date", "asset"])
    table.to_parquet(path, row_group_size=20_000, use_dictionary=["asset"])


def generated_prices(n_dates=330, n_assets=25):
    rng = np.random.default_rng(0)
    keys = [pd.bdate_range("2020-01-01", periods=n_dates), [f"{n:06d}" for n in range(n_assets)]]
    close = 10 * np.exp(rng.normal(0, 0.02, (n_dates, n_assets)).cumsum(axis=0)).ravel()
    open, up, down, volume = rng.lognormal(0, [[0.01], [0.01], [0.01], [0.5]], (4, len(close)))
    high, low = close * np.maximum(open, 1) * up, close * np.minimum(open, 1) / down
    values = np.c_[close * open, high, low, close, volume, volume * close]
    index = pd.MultiIndex.from_product(keys, names=["date", "asset"])
    return pd.DataFrame(values, index, FIELDS).reset_index()


def main(source=None, out="scan"):
    Path(out).mkdir(exist_ok=True)
    factors = Path(out, "factors.parquet")
    write_factors(pd.read_parquet(source) if source else generated_prices(), factors)

    panel = di.read_panel(factors, target="ret_20d", label_end="label_end")
    windows = di.Windows(500 if source else 290, step="quarter", latest=True)
    result = di.importance(panel, windows=windows, out=out)

    print(result.skill[["window", "score", "se", "p_value", "has_skill"]].to_string(index=False))
    print(result.overall().nlargest(10, "mean")[["name", "mean", "se", "q_value"]])
    print("Keep:", result.select())
    print("Report:", result.report(out))


if __name__ == "__main__":
    main(*sys.argv[1:])
