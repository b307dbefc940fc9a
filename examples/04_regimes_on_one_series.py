"""Which factor leads in each year, on one index, and whether any of it holds out of sample.

    python examples/04_regimes_on_one_series.py [PATH]

PATH is a Parquet file with a row a day: `date`, the index's `high`, `low` and `close`, the
dollar index `DXY`, oil `WTI`, and the rate spreads `AAAFF` and `BAAFF`. Without it, random
walks stand in for them. The class is whether the index is higher 20 days later.
"""

import sys

import numpy as np
import pandas as pd

import distimp as di

HORIZON = 20
rng = np.random.default_rng(0)


def random_market():
    dates = pd.bdate_range("1990-01-01", "2000-12-31")
    names = ["close", "DXY", "WTI", "AAAFF", "BAAFF"]
    walks = 100 * np.exp(rng.normal(0, 0.01, (len(dates), len(names))).cumsum(axis=0))
    market = pd.DataFrame(walks, columns=names)
    reach = market["close"] * rng.uniform(0, 0.01, len(dates))
    return market.assign(date=dates, high=market["close"] + reach, low=market["close"] - reach)


def make_factors(market):
    """Each uses only what is known at the day's close."""
    high, low, close = market["high"], market["low"], market["close"]
    typical = (high + low + close) / 3
    true_range = np.fmax(high, close.shift()) - np.fmin(low, close.shift())
    factors = market[["DXY", "WTI", "AAAFF", "BAAFF"]].ffill()
    for days in (14, 100):
        recent = typical.rolling(days)
        deviation = recent.apply(lambda x: np.abs(x - x.mean()).mean(), raw=True)
        factors[f"CCI_{days}"] = (typical - recent.mean()) / (0.015 * deviation)
        factors[f"ATR_{days}"] = true_range.rolling(days).mean() / close
    later = close.shift(-HORIZON)
    return factors.assign(up=(later > close).astype(float).where(later.notna()))


def study(features, **options):
    panel = di.Panel(frame[[*features, "up"]].reset_index(), target="up", horizon=HORIZON)
    forest = di.ForestClassifier(
        max_features=1, max_depth=5, min_samples_split=500, min_samples_leaf=500
    )
    return di.importance(panel, forest, **options)


market = pd.read_parquet(sys.argv[1]) if len(sys.argv) > 1 else random_market()
frame = make_factors(market.set_index("date").sort_index())
frame = frame[frame.index.year > frame.index.year[0]]  # the first year warms up the averages
categories = {
    "currency": ["DXY"],
    "commodity": ["WTI"],
    "trend": ["CCI_14", "CCI_100"],
    "volatility": ["ATR_14", "ATR_100"],
    "rate spread": ["AAAFF", "BAAFF"],
}

# MDI always has a winner. It is in-sample, so this choice is for the yearly table, not for trading.
candidates = [name for members in categories.values() for name in members]
scout = study(candidates, methods=["mdi", "mda", "clustered_mda"], groups=categories)
mdi = scout.paths("mdi").set_index("name")["mean"]
best = [mdi[members].idxmax() for members in categories.values()]
print("The best of each category by MDI:", best)
print("Those that the out-of-sample evidence keeps:", scout.select(categories))

years = di.Windows(1200, step="year", expanding=True, latest=True)
yearly = study(best, methods=["mdi"], windows=years)
print("\nThe top factor by MDI, on all dates up to each year's end:")
print(yearly.top(1)[["window", "name", "mean"]].to_string(index=False, float_format="%.2f"))
for window in yearly.skill.query("not learned").itertuples():
    print(f"{window.window:%Y}: {window.note}")

result = study(best, methods=["mda"])
columns = ["name", "mean", "se", "p_value", "q_value"]
print("\nMDA in log-loss, on purged folds:")
print(result.summary()[columns].to_string(index=False, float_format="%.4f"))
skill = result.skill.iloc[0]
print(
    f"Log-loss is {skill['score']:.3f} against a constant's {skill['baseline']:.3f}: "
    f"the model has {'skill' if skill['has_skill'] else 'no skill'} (p = {skill['p_value']:.2f})."
)

# A regime has to be known on its date, so volatility is compared with its own past.
stormy = frame["ATR_14"] > frame["ATR_14"].expanding().median()
by_regime = result.by_regime(stormy.map({True: "stormy", False: "calm"}))
print("\nThe same by regime, with no refit:")
print(by_regime[["regime", *columns, "has_skill"]].to_string(index=False, float_format="%.4f"))

walks = [f"walk_{number}" for number in range(50)]
frame[walks] = rng.normal(size=(len(frame), len(walks))).cumsum(axis=0)
added = study([*best, *walks], methods=["mda"]).summary().set_index("name").loc[walks]
print(
    f"\nOf {len(walks)} added random walks, {(added['p_value'] <= 0.05).sum()} have p <= 0.05 "
    f"and {(added['q_value'] <= 0.1).sum()} are discovered at q <= 0.1."
)
