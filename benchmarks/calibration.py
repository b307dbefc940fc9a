"""How often distimp's tests cry wolf, and how often they find what is there.

    python benchmarks/calibration.py [--share 0.1] [--cache FILE]

Prints the tables of docs/significance.md. Every run goes through `distimp.importance`.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

import dask
import numpy as np
import pandas as pd
from scipy.special import stdtr
from simulation import PRICE_FACTORS, Case
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

SMOOTH_MODELS = {
    "pipeline": make_pipeline(StandardScaler(), Ridge()),
    "search": GridSearchCV(Ridge(), {"alpha": [0.1, 1]}, cv=2),
    "network": MLPRegressor(hidden_layer_sizes=[8], solver="lbfgs", max_iter=30),
}


class Smooth(Case):
    """A study by a model in which look-alikes cancel, though it takes no linear fast path."""

    def _model(self, n_rows: int):
        return SMOOTH_MODELS[self.model]


FIRST_SEED = 1_000  # the rule's constants were chosen on lower seeds
MODELS, SPLITTERS = ("linear", "forest"), ("k-fold", "walk-forward")
KINDS = ("independent", "persistent", "static", "heavy tails", "prices")
GRID = [Case(*cell) for cell in product(KINDS, (1, 5, 20), (250, 750), MODELS, SPLITTERS)]
PLAIN = Case(horizon=10)
VARIANTS = {
    "CombinatorialPurgedKFold": replace(PLAIN, cv="combinatorial"),
    **{
        f"scoring: {score}": replace(PLAIN, scoring=score)
        for score in ("ic", "mse", "log_loss", "accuracy", "auc", "callable")
    },
    **{
        f"prices, linear, mse, {cv}": Case("prices", 5, model="linear", cv=cv, scoring="mse")
        for cv in SPLITTERS
    },
    **{
        f"prices, {model}, mse, {cv}": Smooth("prices", 5, model=model, cv=cv, scoring="mse")
        for model, cv in product(SMOOTH_MODELS, SPLITTERS)
    },
    **{
        f"prices, linear, mse, conditional_mda, {cv}": Case(
            "prices", 5, model="linear", cv=cv, method="conditional_mda", scoring="mse"
        )
        for cv in SPLITTERS
    },
    "label_end, uneven": replace(PLAIN, extra="label_end"),
    "weights": replace(PLAIN, extra="weights"),
    "clustered_mda": replace(PLAIN, method="clustered_mda"),
    "clustered_mda, linear": replace(PLAIN, method="clustered_mda", model="linear"),
    "conditional_mda": replace(PLAIN, method="conditional_mda"),
    "sfi": replace(PLAIN, method="sfi", n_factors=4),
    "drop": replace(PLAIN, method="drop", n_factors=4),
    **{f"overall, {cv}": replace(PLAIN, cv=cv, dates=400, extra="windows") for cv in SPLITTERS},
}
SCORES = ("mse", "ic", "rank_ic", "log_loss", "accuracy", "auc", "callable")
SERIES = [
    Case("prices", horizon, 1000, model, cv, n_factors=7, assets=1, scoring=score)
    for score, horizon, model, cv in product(SCORES, (1, 20), MODELS, SPLITTERS)
]
WIDE = [
    Case(kind, horizon, 250, model, cv, n_real, strength=15, n_factors=300, assets=40)
    for (kind, horizon), model, cv, n_real in product(
        [("independent", 1), ("persistent", 10)], MODELS, SPLITTERS, (0, 15)
    )
]
BROAD = [
    Case("persistent", 10, 250, model, cv, 15, strength=15, n_factors=300, assets=200)
    for model, cv in product(("linear", "greedy forest"), SPLITTERS)
]
EXPERIMENTS = {  # cases, and the runs of each
    "null": (GRID, 24),
    "signal": ([replace(case, n_real=3) for case in GRID], 7),
    "variants": (list(VARIANTS.values()), 66),
    "closer": ([VARIANTS["CombinatorialPurgedKFold"], VARIANTS["clustered_mda, linear"]], 400),
    "series": (SERIES, 24),
    "wide": (WIDE, 24),
    "broad": (BROAD, 10),
}


def trial(case: Case, seed: int) -> dict[str, float]:
    """One run's share of each kind of factor that each rule calls significant at 5%."""
    result = case.run(seed)
    if case.extra == "windows":
        table = result.overall().assign(fold_se=np.nan)
        has_skill = table["has_skill"].iloc[0]
    else:
        table, has_skill = result.summary(), result.skill["has_skill"].item()
    n_folds = result.folds["fold"].nunique()
    t = table["mean"] / table["fold_se"]
    called = pd.DataFrame(
        {
            "distimp": table["p_value"] <= 0.05,
            "usual": t > 1.645 if t.notna().any() else np.nan,
            "nadeau": stdtr(n_folds - 1, -t / np.sqrt(1 + n_folds / (n_folds - 1))) <= 0.05,
        }
    )
    real, found = table["name"].str.startswith("real_"), table["q_value"] <= 0.1
    return {
        **called[~real].mean().add_prefix("false_"),
        **called[real].mean().add_prefix("power_"),
        "false_priced": called["distimp"][table["name"].isin(PRICE_FACTORS)].mean(),
        "false_log_price": called["distimp"][table["name"] == "log_price"].mean(),
        "false_skill": np.nan if case.n_real else float(has_skill),
        "untested": table["p_value"].isna().mean(),
        "false_discoveries": (found & ~real).sum() / max(found.sum(), 1),
        "discovered": found[real].mean(),
    }


def trials(share: float, cache: Path | None) -> Iterator[dict]:
    """Every run of every experiment; those in the cache are read, and others added to it."""
    lines = cache.read_text(encoding="utf-8").splitlines() if cache and cache.exists() else []
    known = dict(map(json.loads, lines))
    for experiment, (cases, runs) in EXPERIMENTS.items():
        for seed, case in product(
            range(FIRST_SEED, FIRST_SEED + max(round(share * runs), 2)), cases
        ):
            if (key := f"{case} {seed}") not in known:
                known[key] = trial(case, seed)
                if cache:
                    with cache.open("a", encoding="utf-8") as file:
                        print(json.dumps([key, known[key]]), file=file)
            yield {
                "experiment": experiment,
                "case": case,
                "seed": seed,
                **asdict(case),
                **known[key],
            }


def percent(shares: pd.Series) -> str:
    """A mean with its Monte Carlo error; runs are independent, and a run's factors are not."""
    return f"{100 * shares.mean():.1f} ± {100 * shares.sem():.1f}" if shares.count() else ""


def show(title: str, rows: dict[str, pd.DataFrame], columns: dict[str, str]) -> None:
    """Print a Markdown table, with a row for each set of runs."""
    print(f"\n{title}\n\n| | Runs | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 2)}")
    for name, runs in rows.items():
        cells = " | ".join(percent(runs[column]) for column in columns.values())
        print(f"| {name} | {len(runs):,} | {cells} |")


def regimes(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The grid's runs by each of its axes in turn."""
    axes = {"horizon": "horizon {}", "dates": "{} dates", "factors": "{}", "model": "{}"}
    rows = {
        label.format(level): part
        for axis, label in axes.items()
        for level, part in runs.groupby(axis, sort=False)
    }
    return rows | {"all": runs}


def report(runs: pd.DataFrame) -> None:
    """Print every table."""
    by_experiment = dict(list(runs.groupby("experiment")))
    alarms = {"Factors": "false_distimp", "Skill": "false_skill", "Usual rule": "false_usual"}
    power = {"Power": "power_distimp", "Nadeau-Bengio's power": "power_nadeau"}
    priced = {"Price factors": "false_priced", "Log price": "false_log_price"}
    grid = runs[runs["experiment"].isin(["null", "signal"])]
    for cv, part in grid.groupby("cv"):
        show(f"Panels, {cv}", regimes(part), alarms | power)
    prices = grid[grid["factors"] == "prices"]
    show("Panels of random walks", _by(prices, ["cv", "model"]), priced | {"Skill": "false_skill"})
    variants = runs[runs["experiment"].isin(["variants", "closer"])]
    variants = variants.drop_duplicates(["case", "seed"])
    rows = {name: variants[variants["case"] == case] for name, case in VARIANTS.items()}
    show("Other options", rows, alarms)
    series = by_experiment["series"]
    rows = _by(series, ["scoring"]) | _by(series, ["cv", "model"])
    show("One series", rows, {"Factors": "false_distimp", **priced, "Skill": "false_skill"})
    wide = runs[runs["n_factors"] == 300]
    wide = wide.assign(
        n_real=wide["n_real"].map("{} real".format), assets=wide["assets"].map("{} assets".format)
    )
    rows = _by(wide, ["n_real", "cv"]) | _by(wide, ["n_real", "assets", "factors", "model"])
    show("300 factors", rows, {"False discoveries": "false_discoveries", "Found": "discovered"})
    print(f"\nFactors left without a p-value: {percent(runs['untested'])} %")


def _by(runs: pd.DataFrame, keys: list[str]) -> dict[str, pd.DataFrame]:
    return {", ".join(key): part for key, part in runs.groupby(keys, sort=False)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--share", type=float, default=1.0, help="of the full number of runs")
    parser.add_argument("--cache", type=Path, help="a file from which a stopped run resumes")
    arguments = parser.parse_args()
    with dask.config.set(num_workers=1):
        report(pd.DataFrame(trials(arguments.share, arguments.cache)))
