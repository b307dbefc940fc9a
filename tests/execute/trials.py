"""A small study to put through trials, and models that misbehave on cue."""

import os
import signal
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from distributed import Client
from sklearn.base import BaseEstimator, RegressorMixin

import distimp as di

WINDOWS = di.Windows(40, step=16)
N_WINDOWS = 4
FOREST = {"model_params": {"n_estimators": 5}, "windows": WINDOWS}


def make_frame(n_assets=60):
    """`day` shows a model which dates it is given."""
    frame = di.datasets.make_factors(88, n_assets, n_noise=2)
    frame.insert(2, "day", frame["date"].rank(method="dense") - 1)
    return frame


def make_panel(folder=None, n_assets=60):
    """In memory, or else in a Parquet file in this folder."""
    options = {"target": "ret", "horizon": 1, "allow": ["day"]}
    if folder is None:
        return di.Panel(make_frame(n_assets), **options)
    path = Path(folder) / "panel.parquet"
    if not path.exists():
        make_frame(n_assets).to_parquet(path, row_group_size=8 * n_assets)
    return di.read_panel(path, **options)


class Cued(RegressorMixin, BaseEstimator):
    """Least squares. Past the day `after`, it first does what a file `cue.*` in `folder` says.

    By default that is in the last window, which two threads get only once another is saved.
    It leaves a file named `arrived.PID` when it gets there, and `fit.*` after every fit.
    """

    def __init__(self, folder="", after=72):
        self.folder, self.after = folder, after

    def fit(self, X, y):
        if X[:, 0].max() > self.after:
            self._obey(Path(self.folder))
        self.weights_ = np.linalg.lstsq(X[:, 1:], y)[0]
        (Path(self.folder) / f"fit.{time.time_ns()}").touch()
        return self

    def predict(self, X):
        return X[:, 1:] @ self.weights_

    def _obey(self, folder):
        (folder / f"arrived.{os.getpid()}").touch()
        until(lambda: _cue(folder) != "wait")
        if _cue(folder) == "raise":
            raise ZeroDivisionError("on cue")
        if _cue(folder) == "crash":
            os.kill(os.getpid(), signal.SIGKILL)


def _cue(folder):
    return next((path.suffix[1:] for path in folder.glob("cue.*")), None)


def cue(folder, what=None):
    """Tell the model to "wait", "raise" or "crash", or with None to go on."""
    old = list(folder.glob("cue.*"))
    if what:
        (folder / f"cue.{what}").touch()
    for path in old:
        path.unlink()


def run_cued(folder, panel, after=72, **options):
    options = {"methods": ["mda"], "windows": WINDOWS} | options
    return di.importance(panel, Cued(str(folder), after), **options)


def saved(out):
    """The names of the finished windows in a results folder."""
    return sorted(path.name for path in Path(out).glob("windows/[!.]*"))


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


@contextmanager
def cluster_in_process(n_workers=1, threads_per_worker=1, **options):
    """Starts at once, and yet talks over sockets. It is not the active client."""
    quiet = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    sizes = {"n_workers": n_workers, "threads_per_worker": threads_per_worker}
    with Client(
        processes=False, protocol="tcp://", set_as_default=False, **quiet, **sizes, **options
    ) as client:
        yield client


@contextmanager
def no_warning(text):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    assert not [each for each in caught if text in str(each.message)]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def listening(processes):
    """The addresses on which these processes accept connections."""
    pids = {process.pid for process in processes}
    sockets = psutil.net_connections("tcp")
    return {each.laddr.ip for each in sockets if each.status == "LISTEN" and each.pid in pids}


def assert_same(result, expected):
    """Bit for bit."""
    pd.testing.assert_frame_equal(result.summary(), expected.summary(), check_exact=True)
    pd.testing.assert_frame_equal(result.skill, expected.skill, check_exact=True)
    pd.testing.assert_frame_equal(result.groups, expected.groups, check_exact=True)
