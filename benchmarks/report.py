"""The report's size and writing time for 500 factors in 200 windows, beside the run's own time.

Run `python benchmarks/report.py [FOLDER]`. The study has the default model and methods on a very
small panel, 40 assets and windows of 30 dates: a real panel makes the run far longer and leaves
the report as it is. With a folder the result is saved there too, outside the timing.
"""

import sys
import tempfile
import time

import numpy as np
import pandas as pd

import distimp as di

N_FEATURES, N_FAMILIES, N_WINDOWS, WINDOW, N_ASSETS = 500, 100, 200, 30, 40


def make_panel() -> di.Panel:
    """Families of five noisy copies; six families drive returns, with premiums that come and go."""
    rng = np.random.default_rng(0)
    n_dates = WINDOW + N_WINDOWS - 1
    date, asset = np.divmod(np.arange(n_dates * N_ASSETS), N_ASSETS)
    signals = rng.normal(size=(len(date), N_FAMILIES))
    family = np.arange(N_FEATURES) % N_FAMILIES
    values = signals[:, family] + 0.5 * rng.normal(size=(len(date), N_FEATURES))
    premiums = 0.15 * (1 + np.cos(np.outer(date / n_dates, np.arange(1, 7)) * np.pi))
    ret = (signals[:, :6] * premiums).sum(axis=1) + rng.normal(size=len(date))
    names = [f"family_{number:02d}_{i // N_FAMILIES}" for i, number in enumerate(family)]
    keys = {"date": pd.bdate_range("2020-01-01", periods=n_dates)[date], "asset": asset, "ret": ret}
    frame = pd.concat([pd.DataFrame(keys), pd.DataFrame(values, columns=names)], axis=1)
    return di.Panel(frame, target="ret", horizon=1)


def main() -> None:
    panel = make_panel()
    start = time.perf_counter()
    result = di.importance(panel, windows=di.Windows(WINDOW, step=1))
    run = time.perf_counter() - start
    if len(sys.argv) > 1:
        result.save(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        size = result.report(folder).stat().st_size
        writing = time.perf_counter() - start
    print(f"{len(result.features)} factors x {len(result.windows)} windows: run {run:.1f} s")
    print(f"report {size / 1e6:.1f} MB in {writing:.1f} s, {writing / run:.1%} of the run")


if __name__ == "__main__":
    main()
