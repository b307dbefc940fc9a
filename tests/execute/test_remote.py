"""Studies on a cluster of real processes, some of which die."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import dask
import pytest
from distributed import Client
from sklearn.ensemble import RandomForestRegressor

import distimp as di
from distimp.execute import runner
from tests.execute import trials
from tests.execute.trials import FOREST, assert_same, cue, make_panel, run_cued, saved, until

posix = pytest.mark.skipif(os.name != "posix", reason="sends signals")


def start_processes(n_workers):
    """Not the active client, so that a study without `client=` runs on threads."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    return Client(n_workers=n_workers, threads_per_worker=1, set_as_default=False, **options)


@pytest.fixture(scope="module")
def processes():
    with start_processes(2) as client:
        yield client


@pytest.fixture
def client(processes):
    processes.wait_for_workers(2, timeout=60)
    yield processes
    until(lambda: not processes.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))


@pytest.mark.parametrize("on_disk", [False, True])
def test_the_same_numbers_as_threads(client, on_disk, tmp_path):
    options = FOREST | {"methods": ["mdi", "mda", "clustered_mda", "conditional_mda"]}
    panel = make_panel(tmp_path if on_disk else None, n_assets=301)
    assert_same(di.importance(panel, client=client, **options), di.importance(panel, **options))


def test_second_run_on_one_client(client):
    seeds = [1, 1, 2]
    with ThreadPoolExecutor(2) as pool:
        runs = pool.map(
            lambda seed: di.importance(make_panel(), client=client, random_state=seed, **FOREST),
            seeds,
        )
        for seed, result in zip(seeds, runs, strict=True):
            assert_same(result, di.importance(make_panel(), random_state=seed, **FOREST))


def test_too_many_threads(client):
    class Counting(RandomForestRegressor):
        def fit(self, X, y):
            from threadpoolctl import threadpool_info

            raise ValueError((self.n_jobs, {pool["num_threads"] for pool in threadpool_info()}))

    def unleash():
        import sklearn.ensemble  # noqa: F401
        from threadpoolctl import threadpool_limits

        threadpool_limits(2, "blas")

    client.run(unleash)
    with pytest.raises(di.RunError, match=r"\(1, \{1\}\)"):
        di.importance(make_panel(), Counting(n_jobs=-1), methods=["mda"], client=client)


def test_a_frame_is_sent_once_and_no_graph_is_large(client, monkeypatch):
    scatter, sent = client.scatter, []
    monkeypatch.setattr(client, "scatter", lambda v, **kw: sent.extend(v) or scatter(v, **kw))
    panel = make_panel(n_assets=1500)
    with (
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "150 kB"}),
        trials.no_warning("large graph"),
    ):
        di.importance(panel, "ridge", windows=trials.WINDOWS, client=client)
    blocks = [value for value in sent if hasattr(value, "codes")]
    assert [block.start for block in blocks] == [reader.start for reader in panel.readers]
    assert blocks[0].nbytes > 500_000


@posix
@pytest.mark.parametrize(("n_killed", "on_disk"), [(1, False), (2, False), (2, True)])
def test_killed_workers_change_no_number(client, n_killed, on_disk, tmp_path):
    panel, out = make_panel(tmp_path if on_disk else None), tmp_path / "out"
    expected = run_cued(tmp_path, panel)
    pids = list(client.run(os.getpid).values())
    cue(tmp_path, "wait")
    with ThreadPoolExecutor() as pool:
        run = pool.submit(run_cued, tmp_path, panel, client=client, out=out)
        until(lambda: all((tmp_path / f"arrived.{pid}").exists() for pid in pids))
        for pid in pids[:n_killed]:
            os.kill(pid, signal.SIGKILL)
        cue(tmp_path)
        assert_same(run.result(90), expected)
    assert len(saved(out)) == trials.N_WINDOWS


@posix
@pytest.mark.parametrize("on_disk", [False, True])
def test_a_model_that_kills_its_workers_is_reported(on_disk, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_MOST_LOSSES", 1)
    cue(tmp_path, "crash")
    # Dask may blame any task that the worker had, so the place in the message varies.
    message = "In .*: workers died.*memory" if on_disk else "In window .*workers were lost.*memory"
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0 if on_disk else 3}),
        start_processes(1) as client,
        pytest.raises(di.RunError, match=message),
    ):
        run_cued(tmp_path, make_panel(tmp_path if on_disk else None), client=client)


def test_a_model_that_cannot_be_pickled_is_refused(client):
    lock = threading.Lock()
    with pytest.raises(di.InputError, match="can't be sent to a cluster"):
        di.importance(
            make_panel(), "ridge", scoring=lambda y, p: y @ p + lock.locked(), client=client
        )


@contextmanager
def odd_worker(client, folder, oddity):
    """A worker process that runs some Python before it joins."""
    address = client.scheduler.address
    options = "--no-nanny --nthreads 1 --host 127.0.0.1 --dashboard-address 127.0.0.1:0"
    code = f"{oddity}\nfrom distributed.cli.dask_worker import main; main()"
    command = [sys.executable, "-c", code, address, *options.split()]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        command, cwd=folder, env=environment, stderr=subprocess.DEVNULL
    ) as worker:
        try:
            until(lambda: worker.pid in client.run(os.getpid).values())
            yield
        finally:
            worker.kill()


NO_DISTIMP = "import sys; sys.modules['distimp'] = None"
OLD_SKLEARN = "import sklearn; sklearn.__version__ = '0.1'"
NO_DISK = """
import fsspec.implementations.local as local
def refuse(self, path, **_): raise FileNotFoundError(path)
local.LocalFileSystem.info = refuse
"""


def test_a_worker_with_another_distimp_is_named_before_any_work(tmp_path):
    oddity = "import distimp; distimp.__version__ = '0.0.1'"
    with (
        trials.cluster_in_process() as client,
        odd_worker(client, tmp_path, oddity),
        pytest.raises(di.RunError, match=rf"worker tcp.*distimp 0.0.1.*distimp {di.__version__}"),
    ):
        run_cued(tmp_path, make_panel(), client=client)
    assert not list(tmp_path.glob("fit.*"))


@pytest.mark.parametrize(
    ("oddity", "on_disk", "message"),
    [
        (NO_DISTIMP, False, r"worker tcp.*can't run this study.*distimp"),
        (OLD_SKLEARN, True, r"worker tcp.*it has sklearn 0\.1"),
        (NO_DISK, True, r"Can't open .*panel.parquet.*all workers.*on the worker tcp"),
    ],
    ids=["no distimp", "old sklearn", "no disk"],
)
def test_a_late_joiner_that_cannot_work_is_named(oddity, on_disk, message, tmp_path):
    cue(tmp_path, "wait")
    panel = make_panel(tmp_path if on_disk else None, 600)  # wide enough for several readers
    with trials.cluster_in_process() as client, ThreadPoolExecutor() as pool:
        run = pool.submit(run_cued, tmp_path, panel, 56, client=client, windows=di.Windows(56, 4))
        until(lambda: list(tmp_path.glob("arrived.*")))
        (first,) = client.nthreads()
        with odd_worker(client, tmp_path, oddity):
            client.sync(client.cluster.scheduler.remove_worker, first, stimulus_id="test")
            cue(tmp_path)
            with pytest.raises((di.RunError, di.InputError), match=message):
                run.result(60)
