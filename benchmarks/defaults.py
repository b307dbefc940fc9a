"""The evidence for the default forest: skill, and how stable the ranking is across seeds.

    python benchmarks/defaults.py MONTHLY.parquet DAILY_FACTORS.parquet DAILY_PRICES.parquet

MONTHLY has the label `return` and the counter `month`. DAILY_FACTORS is the file that
examples/03_rolling_a_share_scan.py writes from DAILY_PRICES.
"""

import sys
import time

import numpy as np
import pandas as pd

import distimp as di

SEEDS = range(3)
SETTINGS = [  # trees, rows in a leaf, share of the rows in a bootstrap
    (100, 20, 1.0),
    (100, 200, 1.0),
    (100, 50, 0.2),
    (100, 200, 0.2),
    (100, 50, 0.05),
    (200, 200, 1.0),
    (200, 500, 1.0),
    (),  # the default
]


def panels(monthly, daily, prices):
    yield "monthly", di.read_panel(monthly, "return", horizon=1, exclude=["month"]), None
    factors = pd.read_parquet(daily).drop(columns=["ret_20d", "label_end"])
    for horizon in (1, 5, 20):
        labels = di.forward_labels(prices, horizon, kind="excess", name="ret")
        panel = di.Panel(factors.merge(labels), "ret", label_end="label_end")
        yield f"daily, {horizon}-day label", panel, di.Windows(500, step=1000)


def measure(panel, windows, parameters):
    """Mean rank IC, the mean rank correlation of clustered MDA between seeds, and CPU seconds."""
    start = time.process_time()
    options = {"model_params": parameters, "windows": windows, "methods": ["clustered_mda"]}
    results = [di.importance(panel, random_state=seed, **options) for seed in SEEDS]
    means = pd.concat([r.summary().set_index(["window", "name"])["mean"] for r in results], axis=1)
    pairs = np.triu_indices(len(SEEDS), 1)
    agreement = [part.corr("spearman").to_numpy()[pairs] for _, part in means.groupby("window")]
    skill = np.mean([result.skill["score"] for result in results])
    return skill, np.mean(agreement), (time.process_time() - start) / len(SEEDS)


def main(*paths):
    for name, panel, windows in panels(*paths):
        for setting in SETTINGS:
            names = "n_estimators", "min_samples_leaf", "max_samples"
            ic, stability, seconds = measure(
                panel, windows, dict(zip(names, setting, strict=False))
            )
            print(f"{name}, {setting or 'default'}: {ic:.4f} / {stability:.2f} / {seconds:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
