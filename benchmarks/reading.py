"""Time reading and validating files, and converting them.

    python benchmarks/reading.py csv FOLDER      1 GB of CSV, against pyarrow.csv.read_csv
    python benchmarks/reading.py growth FOLDER   ten times the rows, and ten times the files
    python benchmarks/reading.py convert FOLDER  the memory that conversion takes
    python benchmarks/reading.py prepare FOLDER  preparation within dates, against pandas

Input files are written to FOLDER once, and kept for later runs.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import distimp as di

DATES = pd.bdate_range("1990-01-01", periods=10_000).date


def day(number, n_assets, n_features):
    rng = np.random.default_rng(number)
    values = rng.standard_normal((n_features + 1, n_assets)).round(6)
    return pa.table(
        {
            "date": pa.repeat(DATES[number], n_assets),
            "code": [f"{code:06}.SZ" for code in range(n_assets)],
            "ret": values[0],
            **{
                f"f{line}": pa.array(column, mask=rng.random(n_assets) < 0.02)
                for line, column in enumerate(values[1:])
            },
        }
    )


def one_file(folder, suffix, n_dates, *shape):
    path = folder / f"{'x'.join(map(str, (n_dates, *shape)))}.{suffix}"
    if not path.exists():
        schema, draft = day(0, *shape).schema, path.with_suffix(".draft")
        kind = pyarrow.csv.CSVWriter if suffix == "csv" else pq.ParquetWriter
        with kind(draft, schema) as writer:
            for number in range(n_dates):
                writer.write_table(day(number, *shape))
        draft.rename(path)
    return path


def many_files(folder, suffix, n_dates, *shape):
    path = folder / f"{n_dates}_files_{suffix}"
    path.mkdir(exist_ok=True)
    write = pyarrow.csv.write_csv if suffix == "csv" else pq.write_table
    for number in range(n_dates):
        if not (file := path / f"{DATES[number]}.{suffix}").exists():
            write(day(number, *shape).drop_columns("date"), file)
    return path


def seconds(function, *arguments, repeats=2):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def read(path):
    return di.read_panel(path, "ret", horizon=1)


def csv(folder):
    for shape in ((360, 1000, 300), (2600, 5000, 5)):
        path = one_file(folder, "csv", *shape)
        theirs, ours = seconds(pyarrow.csv.read_csv, path), seconds(read, path)
        print(
            f"{path.stat().st_size / 1e9:.2f} GB, {shape[2]} factors: read_csv {theirs:.2f} s, "
            f"read_panel {ours:.2f} s, {ours / theirs:.2f}x"
        )


def growth(folder):
    for suffix in ("csv", "parquet"):
        for what, make, n_assets in (("rows", one_file, 2000), ("files", many_files, 300)):
            small, large = (
                seconds(read, make(folder, suffix, n_dates, n_assets, 30)) for n_dates in (60, 600)
            )
            print(f"{suffix}, 10x the {what}: {small:.2f} to {large:.2f} s, {large / small:.1f}x")


def measured_conversion(path):
    process, done, sizes = psutil.Process(), Event(), []

    def watch():
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    Thread(target=watch, daemon=True).start()
    with TemporaryDirectory(dir=path.parent) as out:
        taken = seconds(di.convert, path, out, repeats=1)
    done.set()
    return taken, max(sizes)


def convert(folder):
    for n_dates in (120, 360):
        path = one_file(folder, "csv", n_dates, 1000, 300)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            taken, peak = pool.submit(measured_conversion, path).result()
        print(f"{path.stat().st_size / 1e9:.2f} GB: {taken:.1f} s, peak {peak / 1e9:.2f} GB")


def prepare(_):
    frame = pa.concat_tables(day(number, 1000, 300) for number in range(16)).to_pandas()
    frame["industry"] = frame.code.str[4:6].astype(int) % 30
    factors = frame.filter(regex=r"^f\d")

    def with_pandas(neutralise):
        median = factors.groupby(frame.date).transform("median")
        reach = 5 * 1.4826 * (factors - median).abs().groupby(frame.date).transform("median")
        values = factors.mask(factors > median + reach, median + reach)
        values = values.mask(values < median - reach, median - reach)
        if neutralise:
            values -= values.groupby([frame.date, frame.industry]).transform("mean")
        groups = values.groupby(frame.date)
        return (values - groups.transform("mean")) / groups.transform("std")

    for neutralise in ((), ("industry",)):
        steps = di.Preparation("zscore", 5, neutralise=neutralise)
        panel = di.Panel(frame, "ret", horizon=1, features=list(factors), transform=steps)
        ours = seconds(steps.apply, panel.readers[0].read(), np.ones(300, bool))
        theirs = seconds(with_pandas, neutralise)
        print(f"{steps.describe()}: {ours * 1e3:.0f} ms, pandas {theirs * 1e3:.0f} ms")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (csv, growth, convert, prepare)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    parts[arguments.part](arguments.folder)
