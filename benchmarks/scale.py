"""How time, memory and the graph grow with windows, rows and workers.

    python benchmarks/scale.py [windows] [rows] [workers] [graph] [memory] [tasks] [large]

With no names, all but `large` run; that one writes 6 GB of Parquet. Every study runs in a new
process, after a small one that loads the kernels. Its time includes reading the panel and saving
each window, and its memory is the peak of the resident sizes of all its processes, added up.
"""

import argparse
import multiprocessing
import pickle
import tempfile
import textwrap
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

import distimp as di

DATES_IN_A_FILE, DATES_IN_A_ROW_GROUP, GROUP_SIZE = 64, 16, 5


@dataclass(frozen=True)
class Case:
    """A panel's shape, and a study of it with the default methods and folds."""

    dates: int
    assets: int
    features: int
    window: int = 250
    step: int = 25
    model: str = "forest"
    params: dict = field(default_factory=lambda: {"n_estimators": 10})
    threads: int = 2
    workers: int = 0  # processes of one thread each, in place of the threads

    def path(self, folder):
        return folder / f"{self.dates}x{self.assets}x{self.features}"

    def study(self, folder):
        panel = di.read_panel(self.path(folder), "ret", horizon=5)
        windows = di.Windows(self.window, self.step)
        return di.Study(panel, self.model, model_params=self.params, windows=windows)


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak: int
    windows: int
    estimate: int


WARM_UP = Case(64, 200, 10, window=48, step=4)


def write_panel(case, folder):
    """Float32 factors in correlated groups of five, of which the first three groups predict."""
    if case.path(folder).exists():
        return
    case.path(folder).mkdir(parents=True)
    rng = np.random.default_rng(0)
    for first in range(0, case.dates, DATES_IN_A_FILE):
        dates = np.arange(first, min(first + DATES_IN_A_FILE, case.dates))
        n_rows = len(dates) * case.assets
        themes = rng.standard_normal((case.features // GROUP_SIZE, n_rows), np.float32)
        columns = {
            "date": np.busday_offset("2010-01-04", dates).repeat(case.assets),
            "asset": np.tile([f"{n:06d}.SZ" for n in range(case.assets)], len(dates)),
            "ret": 0.05 * themes[:3].sum(axis=0) + rng.standard_normal(n_rows, np.float32),
        }
        for number in range(case.features):
            columns[f"f{number}"] = themes[number // GROUP_SIZE] + rng.random(n_rows, np.float32)
        pq.write_table(
            pa.table(columns),
            case.path(folder) / f"part-{first:05d}.parquet",
            row_group_size=DATES_IN_A_ROW_GROUP * case.assets,
            use_dictionary=["asset"],
            compression=None,
        )


def local_cluster(workers, folder):
    """The shipped file for this machine, with this many workers."""
    content = yaml.safe_load(
        (Path(__file__).parents[1] / "cluster_configs/local.yaml").read_bytes()
    )
    content["kwargs"]["n_workers"] = workers
    (folder / "cluster.yaml").write_text(yaml.safe_dump(content), encoding="utf-8")
    return di.open_cluster(folder / "cluster.yaml")


def timed(case, folder):
    warnings.filterwarnings("error", "Sending large graph")
    dask.config.set(num_workers=case.threads)
    with local_cluster(case.workers, folder) if case.workers else nullcontext():
        replace(WARM_UP, model=case.model, params=case.params).study(folder).run(progress=False)
        with tempfile.TemporaryDirectory() as out:
            start = time.perf_counter()
            study = case.study(folder)
            windows = len(study.run(out=out, progress=False).windows)
            return time.perf_counter() - start, windows, study.describe().worker_bytes


def resident(processes):
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def measure(case, folder):
    for each in (WARM_UP, case):
        write_panel(each, folder)
    peak, done = 0, threading.Event()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        run = pool.submit(timed, case, folder)
        run.add_done_callback(lambda _: done.set())
        while not done.is_set():
            processes = psutil.Process().children(recursive=True)  # slow, so only once a second
            for _ in range(10):
                peak = max(peak, resident(processes))
                done.wait(0.1)
    seconds, windows, estimate = run.result()
    where = f"{case.workers} workers" if case.workers else f"{case.threads} threads"
    print(
        f"  {case.path(folder).name}, {case.model}, {windows} windows, {where}: "
        f"{seconds:.1f} s, {peak / 1e9:.2f} GB",
        flush=True,
    )
    return Cost(seconds, peak, windows, estimate)


def large(folder):
    """2,500 dates x 2,000 assets x 300 factors in over 100 windows; target: within 4 GB."""
    measure(Case(2500, 2000, 300, step=22), folder)


def windows(folder):
    """Ten times the windows; targets: at most 11x the time and 1.25x the memory."""
    few, many = (measure(Case(250 + 20 * (n - 1), 300, 100, step=20), folder) for n in (10, 100))
    print(f"  {many.seconds / few.seconds:.1f}x the time, {many.peak / few.peak:.2f}x the memory")


def rows(folder):
    """Ten times the rows; target: at most 13x the time."""
    few, many = (measure(Case(325, assets, 100), folder) for assets in (400, 4000))
    print(f"  {many.seconds / few.seconds:.1f}x the time")


def workers(folder):
    """Two worker processes against one; target: 1.8x."""
    for trees in (10, 100):
        case = Case(375, 2000, 150, params={"n_estimators": trees})
        one, two = (measure(replace(case, workers=n), folder) for n in (1, 2))
        print(f"  {one.seconds / two.seconds:.2f}x as fast with {trees} trees")


def graph(folder):
    """The graph for ten times the rows; target: no larger."""
    for assets in (400, 4000):
        write_panel(case := Case(325, assets, 100), folder)
        tasks = dict(case.study(folder).graph().dask)
        size = len(pickle.dumps(tasks))
        print(f"  {case.path(folder).name}: {len(tasks):,} tasks, {size:,} bytes pickled")


def memory(folder):
    """The estimate of `distimp plan` against the peak on one thread."""
    shape = {"dates": 250, "assets": 2000, "features": 150, "threads": 1}
    for model, params in [
        ("forest", {"n_estimators": 10}),
        ("forest", {"n_estimators": 10, "min_samples_leaf": 2}),
        ("ridge", {}),
        ("lightgbm", {"n_estimators": 5}),
        ("random_forest", {"n_estimators": 3, "max_features": 1}),
    ]:
        cost = measure(Case(**shape, model=model, params=params), folder)
        print(f"    estimated {cost.estimate / 1e9:.2f} GB: {cost.estimate / cost.peak:.2f}x")


def tasks(folder):
    """Task sizes at 5,000 assets x 1,000 factors with the default forest, and Dask's overhead."""
    from distributed import get_task_stream

    wide, tiny = Case(80, 5000, 1000, window=80, params={}), replace(WARM_UP, dates=256)
    for case in (wide, tiny):
        write_panel(case, folder)
    with local_cluster(2, folder):
        study, start = tiny.study(folder), time.process_time()
        study.run(progress=False)
        overhead = (time.process_time() - start) / study.describe().tasks
        print(f"  client and scheduler: {1000 * overhead:.1f} ms a task")
        study = wide.study(folder)
        with get_task_stream() as stream:
            study.run(progress=False)
    print(textwrap.indent(str(study.describe()), "  "))
    seconds = pd.DataFrame(
        {"task": task["key"].partition("-")[0], "seconds": span["stop"] - span["start"]}
        for task in stream.data
        for span in task["startstops"]
        if span["action"] == "compute"
    )
    print(seconds.groupby("task")["seconds"].agg(["count", "mean", "sum"]).round(2).to_string())


if __name__ == "__main__":
    known = {each.__name__: each for each in (windows, rows, workers, graph, memory, tasks, large)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(known)[:-1], help=", ".join(known))
    parser.add_argument("--folder", type=Path, help="keep the generated panels here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in [known[name] for name in arguments.names]:
            print(benchmark.__doc__, flush=True)
            benchmark(arguments.folder or Path(scratch))
