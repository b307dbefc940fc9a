"""Nothing hangs in silence, even with no progress bar."""

import asyncio
import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import dask
import pytest
from distributed import Scheduler, Status

import distimp as di
from distimp.execute import watch
from tests.execute.trials import (
    Cued,
    assert_same,
    cluster_in_process,
    cue,
    make_frame,
    make_panel,
    run_cued,
    saved,
    until,
)


@pytest.fixture(autouse=True)
def impatient(monkeypatch, tmp_path):
    monkeypatch.setattr(watch, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(watch, "WARN_SECONDS", 0.3)
    yield
    cue(tmp_path)


def test_waiting_for_queued_workers_is_said_and_then_the_run_goes_on(tmp_path):
    with (
        cluster_in_process(n_workers=0) as client,
        warnings.catch_warnings(record=True) as caught,
        ThreadPoolExecutor() as pool,
    ):
        warnings.simplefilter("always")
        run = pool.submit(run_cued, tmp_path, make_panel(), client=client, progress=False)
        until(lambda: any("Waiting for a worker" in str(each.message) for each in caught))
        client.cluster.scale(1)
        assert_same(run.result(60), run_cued(tmp_path, make_panel()))


def test_an_adaptive_cluster_grows_from_nothing_to_more_than_one_window_needs(tmp_path):
    cue(tmp_path, "wait")
    panel = di.Panel(make_frame().query("day > 40"), "ret", horizon=1, allow=["day"])
    options = {"windows": di.Windows(20, step=2), "cv": di.PurgedKFold(2), "methods": ["mda"]}
    with cluster_in_process(n_workers=0) as client, ThreadPoolExecutor() as pool:
        client.cluster.adapt(minimum=0, maximum=8, interval="50ms", target_duration="10ms")
        run = pool.submit(di.importance, panel, Cued(str(tmp_path), 56), client=client, **options)
        until(lambda: len(client.nthreads()) == 8)
        cue(tmp_path)
        assert len(run.result(60).windows) == 14


def test_paused_workers_are_said_and_then_given_up_on(tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "GIVE_UP_SECONDS", 1.5)
    with (
        dask.config.set({"distributed.worker.memory.pause": False}),
        cluster_in_process() as client,
    ):
        client.run(lambda dask_worker: setattr(dask_worker, "status", Status.paused))
        with (
            pytest.warns(UserWarning, match="paused for lack of memory"),
            pytest.raises(di.RunError, match="more memory or fewer threads"),
        ):
            run_cued(tmp_path, make_panel(), client=client)


def test_a_scheduler_that_stops_answering_is_said_and_then_given_up_on(tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "GIVE_UP_SECONDS", 1)
    silent, answer = Event(), Scheduler.identity

    def identity(self, n_workers=-1):
        return asyncio.sleep(60) if silent.is_set() else answer(self, n_workers)

    monkeypatch.setattr(Scheduler, "identity", identity)  # a running scheduler caches its handlers
    with cluster_in_process() as client:
        silent.set()
        with (
            pytest.warns(UserWarning, match="Waiting for the scheduler"),
            pytest.raises(di.RunError, match="scheduler's machine"),
        ):
            run_cued(tmp_path, make_panel(), client=client)
        silent.clear()


def test_a_lost_scheduler_stops_the_run_and_keeps_its_windows(tmp_path):
    cue(tmp_path, "wait")
    out = tmp_path / "out"
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "3s"}),  # closing waits this long
        cluster_in_process(threads_per_worker=2) as client,
        ThreadPoolExecutor() as pool,
    ):
        run = pool.submit(run_cued, tmp_path, make_panel(), client=client, out=out)
        until(lambda: saved(out) and list(tmp_path.glob("arrived.*")))
        client.loop.add_callback(client.cluster.scheduler.close)
        with pytest.raises(di.RunError, match="connection to the scheduler is lost"):
            run.result(20)
        cue(tmp_path)
    assert saved(out)


def test_a_task_that_outlives_the_workers_is_reported(tmp_path):
    cue(tmp_path, "wait")
    with cluster_in_process(lifetime="1.5s") as client, ThreadPoolExecutor() as pool:
        run = pool.submit(run_cued, tmp_path, make_panel(tmp_path), client=client)
        until(lambda: replace_workers(client.cluster) or run.done())
        cue(tmp_path)
        with pytest.raises(di.RunError, match=r"fold \d, the task 'fit'.*lifetime"):
            run.result()


def replace_workers(cluster):
    if all(w.status != Status.running for w in cluster.workers.values()):
        n_workers = len(cluster.workers)
        cluster.scale(n_workers + 1)
        until(lambda: len(cluster.workers) > n_workers)
