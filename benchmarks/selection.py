"""Do the factors that distimp selects predict as well as all of them, on later dates?

    python benchmarks/selection.py PATH

PATH is a monthly panel with `date`, `asset`, factors and next month's `return`. Factors are
chosen and models fitted on the first two thirds of the dates, and scored on the last third.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import distimp as di

MODELS = {
    "forest": di.ForestRegressor(100, max_features=1, min_samples_leaf=200, random_state=0),
    "ridge": Ridge(),
}


def rank_ic(model, train: pd.DataFrame, test: pd.DataFrame, features: list[str]) -> pd.Series:
    """On each test date."""
    model.fit(train[features].to_numpy(), train["return"])
    predicted = pd.Series(model.predict(test[features].to_numpy()), test.index)
    ranks = predicted.groupby(test["date"]).rank()
    return ranks.groupby(test["date"]).corr(test["return"])


def choose(frame: pd.DataFrame) -> dict[str, list[str]]:
    """All factors; then distimp's choices, each beside as many of the best by MDI."""
    panel = di.Panel(frame, target="return", horizon=1)
    by_mda = di.importance(panel, MODELS["forest"])
    by_sfi = di.importance(panel, MODELS["forest"], methods=["mda", "clustered_sfi"])
    choices = {
        "`select()`": by_mda.select(),
        "`select(level=0.25)`": by_mda.select(level=0.25),
        "`select()` after `clustered_sfi`": by_sfi.select(),
    }
    sets = {"all": list(panel.features)}
    for name, features in choices.items():
        print(f"{name}: {features}")
        if features:
            by_mdi = by_mda.top(len(features), "mdi")["name"].tolist()
            sets |= {name: features, f"the best {len(features)} by MDI": by_mdi}
    return sets


def compare(frame: pd.DataFrame) -> None:
    """Print a table of each set's mean rank IC on the last third of the dates."""
    dates = np.sort(frame["date"].unique())
    early = frame["date"] < dates[2 * len(dates) // 3]
    sets = choose(frame[early])
    ranked = frame.groupby("date")[[*sets["all"], "return"]].rank(pct=True).fillna(0.5) - 0.5
    ranked = ranked.assign(date=frame["date"])
    scores = {
        (name, kind): rank_ic(model, ranked[early], ranked[~early], features)
        for name, features in sets.items()
        for kind, model in MODELS.items()
    }
    print("\n| Factors | Number | Forest | Less all | Ridge | Less all |\n" + "|---" * 6 + "|")
    for name, features in sets.items():
        cells = [
            _with_error(scores[name, kind] - base)
            for kind in MODELS
            for base in (0, scores["all", kind])
        ]
        print(f"| {name} | {len(features)} | {' | '.join(cells)} |")


def _with_error(by_date: pd.Series) -> str:
    """Monthly labels don't overlap, so dates count as independent."""
    return f"{by_date.mean():.3f} ± {by_date.sem():.3f}" if by_date.any() else ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path")
    compare(pd.read_parquet(parser.parse_args().path).drop(columns="month", errors="ignore"))
