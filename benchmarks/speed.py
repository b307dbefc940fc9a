"""distimp beside its peers, in one run.

    python benchmarks/speed.py                 the main table
    python benchmarks/speed.py shapes [CSI]    other shapes, and a real panel labelled `return`

distimp's whole audit is timed in full, from the raw frame to the summary. A peer is timed on one
fold and a sample of the groups, and scaled; it gets its ranks, folds and groups for nothing.
"""

import multiprocessing
import sys
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import dask
import numpy as np
import pandas as pd
import psutil
from dask.system import CPU_COUNT
from lightgbm import LGBMRegressor
from peers import PEERS, TestFold, seconds
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import distimp as di
from distimp.execute.batches import shuffle_batches
from distimp.execute.threads import one_thread
from distimp.measure import evaluation, fitting
from distimp.measure.inputs import Inputs
from distimp.measure.predictors import Plain
from distimp.measure.recipe import Job
from distimp.measure.rows import window_rows
from distimp.panel.block import load_block
from distimp.plan.consensus import Grouping

N_FOLDS = 5
FOREST = {"n_estimators": 100, "max_features": 1, "min_samples_leaf": 20, "max_samples": None}
SHAPES = {
    "20 factors": ({"n_features": 20}, {}),
    "1,000 factors, 100 dates": ({"n_features": 1000, "n_dates": 100}, {}),
    "50 assets, 1,000 dates": ({"n_assets": 50, "n_dates": 1000}, {}),
    "5,000 assets, 60 dates": ({"n_assets": 5000, "n_dates": 60}, {}),
    "Depth 5": ({}, {"max_depth": 5}),
    "2 classes": ({"n_classes": 2}, {}),
    "3 classes": ({"n_classes": 3}, {}),
}


def make_frame(n_dates=250, n_assets=1000, n_features=300, n_classes=0):
    """Groups of five factors that correlate 0.8, a sixth of the groups with a weak signal."""
    rng, n_rows = np.random.default_rng(0), n_dates * n_assets
    values = rng.standard_normal((n_features, n_rows), np.float32)
    ret = rng.normal(size=n_rows)
    for group in range(n_features // 5):
        common = rng.standard_normal(n_rows, np.float32)
        values[5 * group : 5 * group + 5] += 2 * common
        ret += 0.04 * common * (group % 6 == 0)
    frame = pd.DataFrame(values.T, columns=[f"f{n}" for n in range(n_features)], copy=False)
    frame["date"] = pd.bdate_range("2020-01-01", periods=n_dates).repeat(n_assets)
    frame["asset"] = np.tile([f"{n:06d}.SZ" for n in range(n_assets)], n_dates)
    frame["ret"] = pd.qcut(ret, n_classes, labels=False) if n_classes else ret
    return frame


def audit(frame, model, **options):
    result = di.importance(di.Panel(frame, "ret", horizon=1), model, progress=False, **options)
    result.summary()
    return result


def best_of(count, function, *arguments, **options):
    return min(seconds(function, *arguments, **options) for _ in range(count))


class Contest:
    """A peer's model fitted on the last fold, and what each side then needs for that fold."""

    def __init__(self, frame, model, groups):
        self.panel, self.model = di.Panel(frame, "ret", horizon=1), model
        self.labels = pd.factorize(groups["group"])[0]
        study = di.Study(self.panel, model)
        self.plan, kinds = study.plans[0], np.zeros(len(self.labels), np.int8)
        self.blocks = [load_block(r, self.panel.preparation, kinds) for r in self.panel.readers]
        labelling = study.recipe.ranks_target, study.recipe.class_values
        self.rows = window_rows(self.plan.window, *labelling, self.blocks)
        self.fold = self.plan.folds[-1]
        train = self.rows[self.fold.trains(self.rows.date, self.rows.end)]
        test = self.rows[self.fold.tests(self.rows.date)]
        self.train = train.select(self.blocks).read().T, train.target
        X = np.ascontiguousarray(test.select(self.blocks).read().T)
        self.test = TestFold(X, test.target, test.date - test.date[0])
        self.fit_seconds = seconds(model.set_params(n_jobs=CPU_COUNT).fit, *self.train)

    def peers(self, method):
        """Seconds for all of one fold's groups or factors, by peer."""
        labels = self.labels if method == "clustered_mda" else np.arange(len(self.labels))
        groups = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
        each = {name: peer(self.model, self.test, groups) for name, peer in PEERS.items()}
        return {name: len(groups) * time for name, time in each.items() if time}

    def stage(self, method):
        """distimp's seconds for one fold: conversion and its check, shuffling, scoring."""
        recipe = di.Study(self.panel, self.model, methods=[method]).recipe
        job = Job(recipe, self.plan.window, self.fold, self.plan.dates_with("test", self.fold))
        baseline = fitting._baseline(self.rows, recipe.classes)
        plain = Plain(self.model.set_params(n_jobs=1), Inputs.of(self.model, recipe.features, {}))
        context = Grouping(self.labels, None), self.rows, evaluation.market_levels(job, self.blocks)

        def one_fold(_):
            with one_thread():
                unconverted = fitting.Fitted(plain, "plain", *baseline)
                fitted = fitting._quicken(unconverted, self.model, self.test.X[:200].T.copy())
                assert fitted.path == "trees"
                for batch in shuffle_batches(recipe, job.test_dates):
                    evaluation.shuffle_batch(job, batch, fitted, *context, self.blocks)

        with ThreadPoolExecutor(CPU_COUNT) as pool:  # a fold on each core, as in a real run
            return best_of(3, lambda: list(pool.map(one_fold, range(CPU_COUNT)))) / CPU_COUNT


def compare(frame, own, peer):
    """Rows of (work, distimp's seconds, the peers' seconds)."""
    contest = Contest(frame, peer, audit(frame, own).groups)
    grouped, single = contest.peers("clustered_mda"), contest.peers("mda")
    fit = contest.fit_seconds
    clustered = {name: N_FOLDS * (fit + time) for name, time in grouped.items()}
    whole = {
        name: N_FOLDS * (fit + grouped.get(name, min(grouped.values())) + single[name])
        for name in single
    }
    rows = [
        ("Whole audit", best_of(2, audit, frame, own), whole),
        (
            "Clustered MDA alone",
            best_of(2, audit, frame, own, methods=["clustered_mda"]),
            clustered,
        ),
        ("Permutation stage, groups, a fold", contest.stage("clustered_mda"), grouped),
        ("Permutation stage, factors, a fold", contest.stage("mda"), single),
    ]
    if not isinstance(own, LGBMRegressor):
        alone = best_of(
            2, type(own)(**own.get_params() | {"n_jobs": CPU_COUNT}).fit, *contest.train
        )
        rows.append(("Training, a fold", alone, {"scikit-learn": fit}))
    return rows


def forests(frame, **changes):
    if frame["ret"].dtype.kind == "i":
        return di.ForestClassifier(**FOREST, **changes), RandomForestClassifier(**FOREST, **changes)
    return di.ForestRegressor(**FOREST, **changes), RandomForestRegressor(**FOREST, **changes)


def peak_memory():
    """The audit's peak above the imports and the frame, over the factors' size as float32."""
    audit(make_frame(20, 50, 10), di.ForestRegressor(2))
    frame, process, done = make_frame(), psutil.Process(), threading.Event()
    before, peaks = process.memory_info().rss, []

    def watch():
        while not done.wait(0.002):
            peaks.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    audit(frame, forests(frame)[0])
    done.set()
    return (max(peaks) - before) / (len(frame) * 300 * 4)


def ratio(own, peers):
    times = min(peers.values()) / own
    return f"{times:.1f}x" if times < 10 else f"{times:.0f}x"


def line(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main_table():
    frame = make_frame()
    booster = {"n_estimators": 200, "num_leaves": 31, "verbose": -1}
    line("Work", "distimp", *PEERS, "Against the fastest")
    line(*["---"] * 6)
    boosters = LGBMRegressor(**booster), LGBMRegressor(**booster)
    for family, models in {"Forest": forests(frame), "LightGBM": boosters}.items():
        for work, own, peers in compare(frame, *models):
            others = [f"{peers[name]:.1f} s" if name in peers else "" for name in PEERS]
            line(f"{family}: {work}", f"{own:.2f} s", *others, ratio(own, peers))
    both = best_of(2, audit, frame, forests(frame)[0])
    with dask.config.set(num_workers=1):
        one = best_of(2, audit, frame, forests(frame)[0])
    print(f"\n{CPU_COUNT} cores against one: {one / both:.2f}x")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        print(f"Peak memory: {pool.submit(peak_memory).result():.2f}x the panel as float32")


def shapes_table(real=None):
    line("Shape", "Whole audit", "Clustered MDA", "Stage, groups", "Stage, factors", "Training")
    line(*["---"] * 6)

    def row(name, frame, changes):
        rows = compare(frame, *forests(frame, **changes))
        line(name, *(ratio(own, peers) for _, own, peers in rows))

    for name, (shape, changes) in SHAPES.items():
        row(name, make_frame(**shape), changes)
    if real:
        row(
            "CSI 300",
            pd.read_parquet(real).drop(columns="month").rename(columns={"return": "ret"}),
            {},
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    shapes_table(*sys.argv[2:]) if sys.argv[1:2] == ["shapes"] else main_table()
