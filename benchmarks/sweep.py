"""Time every feature at three sizes, beside the plain pandas or scikit-learn way.

    python benchmarks/sweep.py [--cli] [SECTION]...

The sections: methods splitters scores models readers transforms tables plots commands.
With --cli, the first six are timed as whole processes: `distimp run` beside the plain way with its
imports and its reading added, and `distimp convert` beside a pandas script.

Each cell is distimp's time, and the plain way's time over it: above 1x, distimp is faster. The last
column is how distimp's time grows with ten times the rows.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import count
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import plain
from plain import forward_returns, in_order
from sklearn.ensemble import RandomForestRegressor

import distimp as di
from distimp.measure.catalogue import MODEL_NAMES, named_model
from distimp.measure.methods import METHODS
from distimp.panel.block import load_block

CLI = "--cli" in sys.argv
HERE = Path(__file__).resolve().parent
SIZES = {"tiny": (45, 22, 1), "usual": (140, 330, 35), "ten times": (420, 1100, 35)}
THREADS = ThreadPoolExecutor(os.cpu_count())
FOREST = {"n_estimators": 20, "max_features": 1, "min_samples_leaf": 20}
SPLITTERS = {
    "kfold": di.PurgedKFold,
    "walk_forward": di.WalkForward,
    "combinatorial": di.CombinatorialPurgedKFold,
}
FEW_TREES = {  # scikit-learn's exact boosting and bagging would take hours at their defaults
    "bagging": {"n_estimators": 4, "max_samples": 0.1},
    "gradient_boosting": {"n_estimators": 10, "max_features": 3},
    "hist_gradient_boosting": {"max_iter": 40},
    **{name: {"n_estimators": 40} for name in ("lightgbm", "xgboost")},
    **dict.fromkeys(("forest", "random_forest", "extra_trees"), FOREST),
}


def seconds(function):
    """The best of up to five runs, within about a second; a first may be compiling or paging."""
    times = []
    while len(times) < 5 and sum(times) < (1 if len(times) > 1 else 4):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def python(*words):
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)


def process(*words):
    return seconds(lambda: python(*words))


def command(verb, path, *words):
    """Once only, as a second run would resume."""
    start, out = time.perf_counter(), path.with_name("out")
    python("-m", "distimp", verb, path, "--target=ret", "--horizon=3", *words, "--out", out)
    return time.perf_counter() - start


def run(frame, *words):
    """`distimp run` on a file, and the time in which a plain script starts and reads it."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(path := Path(folder, "data.parquet"))
        reading = seconds(lambda: pd.read_parquet(path))
        return command("run", path, *words), reading + plain_imports()


@cache
def plain_imports():
    modules = "plain, sklearn.ensemble"
    return process("-c", f"import sys; sys.path.append({str(HERE)!r}); import {modules}")


def convert(path, plain_table, *words):
    """`distimp convert`, and a process that saves `plain_table()` with pandas alone."""
    outs = (path.with_name(f"{number}.parquet") for number in count())
    script = path.with_name("script.pickle")
    cloudpickle.register_pickle_by_value(plain)
    script.write_bytes(cloudpickle.dumps(lambda out: plain_table().to_parquet(out)))
    theirs = (
        f"import pickle, sys; pickle.load(open({str(script)!r}, 'rb'))(sys.argv[1]); "
        "assert not {'sklearn', 'distimp'} & set(sys.modules)"
    )
    return (
        seconds(lambda: python("-m", "distimp", "convert", path, *words, "--out", next(outs))),
        seconds(lambda: python("-c", theirs, next(outs))),
    )


@cache
def data(size, classes=False):
    n_dates, n_assets, n_noise = SIZES[size]
    frame = di.datasets.make_factors(n_dates, n_assets, n_noise=n_noise, horizon=3).dropna()
    frame = frame.assign(ret=frame["ret"] > 0) if classes else frame
    return frame.reset_index(drop=True), list(frame.columns[2:-1])


def study(size, method="mda", model="forest", splitter="kfold", scoring="rank_ic"):
    frame, features = data(size, scoring in ("log_loss", "accuracy", "auc"))
    panel, cv = di.Panel(frame, "ret", horizon=3), SPLITTERS[splitter]()
    own = named_model(model, panel).set_params(**FEW_TREES.get(model, {}))
    peer = RandomForestRegressor(**FOREST) if model == "forest" else own
    if hasattr(peer, "n_estimators") and "n_jobs" in peer.get_params():
        peer = type(peer)(
            **peer.get_params() | {"n_jobs": -1} | ({"verbose": -1} if model == "lightgbm" else {})
        )
    if CLI:
        words = ["--methods", method, "--model", model, "--cv", splitter, "--scoring", scoring]
        parameters = (f"--param={key}={value}" for key, value in FEW_TREES.get(model, {}).items())
        ours, start = run(frame, *words, *parameters)
    else:
        options = {"methods": [method], "cv": cv, "scoring": scoring, "progress": False}
        ours, start = seconds(lambda: audit(frame, own, options)), 0
    timed = partial(
        plain.audit_seconds, frame, features, peer, method, list(cv.split(panel)), scoring
    )
    return ours, start + min(timed() for _ in range(3 if ours < 0.5 else 2 if ours < 4 else 1))


def audit(frame, model, options):
    return di.importance(di.Panel(frame, "ret", horizon=3), model, **options).summary()


def methods():
    return {name: partial(study, method=name) for name in METHODS}


def splitters():
    return {name: partial(study, splitter=name) for name in SPLITTERS}


def scores():
    return {name: partial(study, model="ridge", scoring=name) for name in plain.SCORES}


def models():
    return {name: partial(study, model=name) for name in MODEL_NAMES}


def read_slabs(path):
    """On every core, as a study reads them and as pandas reads its files."""
    readers = di.read_panel(path, "ret", horizon=3).readers
    return list(THREADS.map(lambda reader: reader.read(), readers))


def read(write, load, name, size):
    frame = data(size)[0]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        write(frame, path)
        if CLI:
            return convert(path, lambda: in_order(load(path)))
        return seconds(lambda: read_slabs(path)), seconds(lambda: plain.validated(load(path)))


def readers():
    def write_daily(frame, path):
        path.mkdir()
        for date, day in frame.groupby("date"):
            day.drop(columns="date").to_csv(path / f"{date:%Y%m%d}.csv", index=False)

    def write_wide(frame, path):
        path.mkdir()
        for name in frame.columns[2:]:
            frame.pivot(index="date", columns="asset", values=name).to_csv(path / f"{name}.csv")

    def load_wide(path):
        columns = {file.stem: pd.read_csv(file, index_col=0).stack() for file in path.iterdir()}
        return pd.DataFrame(columns).rename_axis(["date", "asset"]).reset_index()

    forms = {
        "a.parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
        "a.feather": (pd.DataFrame.to_feather, pd.read_feather),
        "a.csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
        "a.xlsx": (lambda f, path: f[: len(f) // 20].to_excel(path, index=False), pd.read_excel),
        "a file a date": (
            write_daily,
            lambda path: pd.concat(pd.read_csv(f).assign(date=f.stem) for f in path.iterdir()),
        ),
        "a matrix a factor": (write_wide, load_wide),
    }
    return {name: partial(read, *pair, name) for name, pair in forms.items()}


def transform(preparation, words, theirs, size):
    frame, features = data(size)
    frame = frame.assign(industry="i" + frame["asset"].str[5], size=frame["quality"] ** 2)
    panel = di.Panel(frame, "ret", horizon=3, features=features, transform=preparation)
    if CLI:
        ours, start = run(frame, "--model=ridge", "--methods=mda", "--exclude=size", *words.split())
        splits, ridge = list(di.PurgedKFold().split(panel)), named_model("ridge", panel)
        rest = plain.audit_seconds(frame, features, ridge, "mda", splits, "rank_ic", ranks=False)
        return ours, start + rest + seconds(lambda: theirs(frame, features))
    kinds = np.zeros(len(features), np.int8)
    ours = seconds(lambda: [load_block(r, panel.preparation, kinds) for r in panel.readers])
    return ours, seconds(lambda: theirs(frame, features))


def transforms():
    def labels(size):
        prices = data(size)[0].eval("close = 10 + quality")[["date", "asset", "close"]]
        if not CLI:
            ours = seconds(lambda: di.forward_labels(prices, 5))
            return ours, seconds(lambda: forward_returns(prices, 5))

        def labelled():
            read = pd.read_parquet(path)
            return forward_returns(read, 5).assign(close=read["close"])

        with tempfile.TemporaryDirectory() as folder:
            prices.to_parquet(path := Path(folder, "prices.parquet"))
            return convert(path, labelled, "--price=close", "--horizon=5")

    cases = {
        "rank": ("rank", "", lambda f, names: f.groupby("date")[names].rank(pct=True)),
        "zscore": ("zscore", "--transform=zscore", plain.zscore),
        "fill": (
            di.Preparation("none", fill="median"),
            "--transform=none --fill=median",
            lambda f, names: f[names].fillna(f.groupby("date")[names].transform("median")),
        ),
        "neutralise": (
            di.Preparation("none", neutralise=["industry", "size"]),
            "--transform=none --neutralise=industry --neutralise=size",
            plain.neutralise,
        ),
    }
    return {name: partial(transform, *case) for name, case in cases.items()} | {"labels": labels}


@cache
def finished(size):
    """A result whose windows grow tenfold between sizes, and its per-date values."""
    n_windows = {"tiny": 1, "usual": 12, "ten times": 120}[size]
    frame = di.datasets.make_factors(55 + 5 * n_windows, 40, n_noise=SIZES[size][2])
    panel, forest = di.Panel(frame, "ret", horizon=1), di.ForestRegressor(5)
    result = di.importance(panel, forest, windows=di.Windows(60, 5), progress=False)
    regimes = pd.Series(panel.dates.month % 2, panel.dates)
    return result, result.per_date("clustered_mda"), regimes


def view(ours, theirs, size):
    result, values, regimes = finished(size)

    def fresh():  # a result caches its tables
        return ours(di.Result(result.parts, result.record, []), regimes)

    return seconds(fresh), theirs and seconds(lambda: theirs(values, regimes))


def _means(values, *keys):
    by_date = values.groupby([*keys, "date"])["value"].mean()
    return by_date.groupby(list(keys)).agg(["mean", "sem"]).reset_index()


def _by_regime(values, regimes):
    return _means(values.assign(regime=values["date"].map(regimes)), "name", "regime")


def tables():
    pairs = {
        "summary": (lambda r, _: r.summary(), lambda v, _: _means(v, "window", "name")),
        "overall": (lambda r, _: r.overall(), lambda v, _: _means(v, "name")),
        "by_regime": (lambda r, regimes: r.by_regime(regimes), _by_regime),
        **{
            name: (lambda r, _, name=name: getattr(r, name)(), None)
            for name in ("top", "paths", "verdicts", "select", "per_fold", "per_date")
        },
        **{
            name: (lambda r, _, name=name: getattr(r, name), None)
            for name in ("skill", "groups", "stability", "folds")
        },
    }
    return {name: partial(view, *pair) for name, pair in pairs.items()}


def plots():
    import plotly.express as px

    def last(values):
        return _means(values[values["window"] == values["window"].max()], "name")

    theirs = {
        "importance": lambda v, _: px.bar(last(v), "mean", "name", error_x="sem"),
        "heatmap": lambda v, _: px.imshow(v.pivot_table("value", "name", "window")),
        "paths": lambda v, _: px.line(_means(v, "window", "name"), "window", "mean", color="name"),
    }
    names = "importance", "compare", "heatmap", "paths", "dendrogram", "stability", "skill", "folds"
    pairs = {n: (lambda r, _, n=n: getattr(r.plot, n)(), theirs.get(n)) for n in names}
    pairs["regimes"] = (
        lambda r, regimes: r.plot.regimes(regimes),
        lambda v, regimes: px.scatter(_by_regime(v, regimes), "mean", "name", error_x="sem"),
    )
    return {name: partial(view, *pair) for name, pair in pairs.items()}


def with_defaults(words, size):
    with tempfile.TemporaryDirectory() as folder:
        data(size)[0].to_parquet(path := Path(folder, "data.parquet"))
        if words[0] != "report":
            return command(words[0], path, *words[1:]), None
        command("run", path)
        return process("-m", "distimp", "report", path.with_name("out")), None


def commands():
    lines = "run", "run --cluster local", "plan", "report"
    return {line: partial(with_defaults, line.split()) for line in lines}


def start_up():
    print(f"\ndistimp --help: {process('-m', 'distimp', '--help'):.2f} s")
    ours = min(process(HERE.parent / "examples/01_three_methods.py") for _ in range(3))
    theirs = min(process(HERE / "plain.py") for _ in range(3))
    print(f"The reference study as a process: {ours:.2f} s, {theirs / ours:.1f}x the plain loop")


def main(names):
    sections = methods, splitters, scores, models, readers, transforms, tables, plots, commands
    sections = sections[:6] if CLI else sections
    print("| Feature |", " | ".join(SIZES), "| Growth |\n" + "|---" * 5 + "|")
    for section in (one for one in sections if not names or one.__name__ in names):
        for name, timed in section().items():
            times = [timed(size) for size in SIZES]
            cells = [
                f"{1000 * own:,.0f} ms" + (f", {peer / own:.1f}x" if peer else "")
                for own, peer in times
            ]
            print(
                f"| {section.__name__}: {name} |",
                " | ".join(cells),
                f"| {times[2][0] / times[1][0]:.1f}x |",
                flush=True,
            )
    if not (names or CLI) or "commands" in names:
        start_up()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main([word for word in sys.argv[1:] if word != "--cli"])
