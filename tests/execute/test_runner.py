"""However a run ends, the windows that finished are kept."""

import os
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

import dask
import psutil
import pytest

import distimp as di
from distimp.execute import batches, graph, runner
from distimp.execute.backends import Threads
from distimp.execute.runner import Runner
from tests.execute import trials
from tests.execute.trials import assert_same, cue, make_panel, run_cued, saved, until

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
SCRIPT = """
import sys, distimp as di
from tests.execute import trials
if __name__ == "__main__":
    with di.open_cluster(*sys.argv[1:]) as client:
        trials.run_cued(".", trials.make_panel(), client=client, out="out")
"""


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    yield
    cue(tmp_path)


@pytest.fixture(params=["threads", "cluster"])
def client(request):
    place = trials.cluster_in_process(1, 2) if request.param == "cluster" else nullcontext()
    with dask.config.set(num_workers=2), place as client:
        yield client


def n_fits():
    return len(list(Path().glob("fit.*")))


@contextmanager
def script_at_the_last_window():
    """A run that has saved a window, and whose model waits in the last one."""
    Path("run.py").write_text(SCRIPT)
    cue(Path(), "wait")
    command = [sys.executable, "run.py", Path(__file__).parents[2] / "cluster_configs/local.yaml"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as script:
        try:
            until(lambda: saved("out") and list(Path().glob("arrived.*")))
            yield script
        finally:
            script.kill()


def test_a_model_that_raises_names_its_window_and_fold_and_stops_the_rest(client):
    options = {"methods": ["mda"], "windows": di.Windows(40, step=1), "client": client}
    cue(Path(), "raise")
    with pytest.raises(di.RunError, match=r"window 2020-03-\d\d, fold \d: ZeroDivisionError: on"):
        di.importance(make_panel(), trials.Cued(".", 56), out="out", **options)
    assert 15 <= len(saved("out")) <= 19  # of 49; the twentieth is the first to raise
    if client:
        until(lambda: not client.cluster.scheduler.tasks, 10)


def test_windows_that_finish_beside_a_failure_are_saved(client, monkeypatch):
    """Both end while the runner isn't looking, and the one that fails was started first."""
    tick = Runner._tick

    def late_tick(self, *arguments):
        if len(self._running) == 2:
            until(lambda: len(self._ended()) == 2)
        tick(self, *arguments)

    frame = di.datasets.make_factors(80, 80, n_noise=0).groupby("date").head(50)
    frame = frame.drop(frame.index[0])  # so only the first date has 49 assets
    monkeypatch.setattr(Runner, "_tick", late_tick)
    with pytest.raises(di.RunError, match="ZeroDivisionError"):
        di.importance(
            di.Panel(frame, "ret", horizon=1),
            "tree",
            scoring=lambda y_true, y_pred: float(y_true @ y_pred) / (len(y_true) - 49),
            windows=di.Windows(40),
            client=client,
            out="out",
        )
    assert [name[:10] for name in saved("out")] == ["2020-04-21"]


def test_each_block_is_loaded_once_and_let_go_when_no_window_needs_it(monkeypatch):
    load, alive, peaks = graph.load_block, [], []

    def counting(reader, *arguments):
        block = load(reader, *arguments)
        alive.append(weakref.ref(block))
        peaks.append(sum(each() is not None for each in alive))
        return block

    monkeypatch.setattr(graph, "load_block", counting)
    panel = di.Panel(di.datasets.make_factors(320, 20, n_noise=0), "ret", horizon=1)
    with dask.config.set(num_workers=2):
        di.importance(panel, "ridge", windows=di.Windows(32, step=16), methods=["mda"])
    assert len(alive) == len(panel.readers) == 20
    assert max(peaks) <= 6


def test_a_slight_study_stays_on_the_callers_thread_with_the_same_numbers(monkeypatch):
    fit, seen = graph.fit_fold, set()
    monkeypatch.setattr(graph, "fit_fold", lambda *a: seen.add(threading.get_ident()) or fit(*a))
    slight = di.importance(make_panel(n_assets=20), **trials.FOREST)
    assert seen == {threading.get_ident()}
    monkeypatch.setattr(batches, "_SLIGHT_VALUES", 0)
    assert_same(di.importance(make_panel(n_assets=20), **trials.FOREST), slight)
    assert len(seen) > 1


def test_tasks_that_wait_for_a_thread_never_start_once_the_run_has_ended(monkeypatch):
    threads, release, started, submitted = Threads(1, 2), threading.Event(), [], []
    submit = threads._pool.submit
    monkeypatch.setattr(
        threads._pool, "submit", lambda *a: submitted.append(future := submit(*a)) or future
    )
    task = dask.delayed(lambda: started.append(1) or release.wait(20))
    runs = [threads.start_each([task()]) for _ in range(2)]
    until(lambda: started and len(submitted) == 2)
    threads.close()
    release.set()
    assert sum(run.future.exception(20) is None for run in runs) == len(started) == 1


def test_progress_covers_the_first_pass_and_the_folds(client, monkeypatch):
    reports = []
    bar = nullcontext(lambda *report: reports.append(report))
    monkeypatch.setattr(runner, "progress_bar", lambda wanted: bar)
    run_cued(".", make_panel(), client=client)
    assert ("Reading", 6, 6) in reports
    assert reports[-1] == ("Folds", 20, 20)


@pytest.mark.parametrize("wrong", ["tcp://127.0.0.1:1", "local", 4])
def test_a_client_that_is_not_one_is_refused(wrong):
    with pytest.raises(di.InputError, match=r"must be a distributed\.Client.*open_cluster"):
        run_cued(".", make_panel(), client=wrong)


def test_a_closed_client_and_a_bare_cluster_are_refused():
    with trials.cluster_in_process(0) as client, pytest.raises(di.InputError, match="LocalCluster"):
        run_cued(".", make_panel(), client=client.cluster)
    with pytest.raises(di.InputError, match="client is closed"):
        run_cued(".", make_panel(), client=client)


@posix
@pytest.mark.parametrize("ending", ["SIGKILL", "SIGINT"])
def test_an_ended_client_leaves_no_worker_and_a_rerun_computes_only_the_rest(ending):
    with script_at_the_last_window() as script:
        children = psutil.Process(script.pid).children(recursive=True)
        # A terminal sends Ctrl-C to the workers too.
        (os.killpg if ending == "SIGINT" else os.kill)(script.pid, getattr(signal, ending))
        errors = script.communicate(timeout=30)[1]
        assert "Dask Worker process" not in errors
        until(lambda: all(map(trials.is_gone, children)), 20)
    cue(Path())
    finished, before = len(saved("out")), n_fits()
    result = run_cued(".", make_panel(), out="out")
    assert 0 < finished < trials.N_WINDOWS
    assert n_fits() - before == 5 * (trials.N_WINDOWS - finished)
    assert_same(result, run_cued(".", make_panel()))


@posix
def test_a_full_disk_loses_no_finished_window(client):
    import resource

    expected, limits = run_cued(".", make_panel()), resource.getrlimit(resource.RLIMIT_FSIZE)
    cue(Path(), "wait")
    with ThreadPoolExecutor() as pool:
        run = pool.submit(run_cued, ".", make_panel(), client=client, out="out")
        until(lambda: saved("out"))
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
            cue(Path())
            error = run.exception(60)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert isinstance(error, di.RunError) and "run the study again to resume" in str(error)
    assert 0 < len(saved("out")) < trials.N_WINDOWS
    assert_same(run_cued(".", make_panel(), client=client, out="out"), expected)


@posix
def test_ctrl_c_ends_the_command_without_waiting_for_a_fit():
    make_panel(".")
    Path("run.py").write_text(
        "import pathlib, time, distimp.cli, distimp.execute.graph as graph\n"
        "graph.fit_fold = lambda *_: pathlib.Path('arrived').touch() or time.sleep(600)\n"
        "distimp.cli.main()"
    )
    command = "run.py run panel.parquet --target ret --horizon 1 --allow day --out out"
    with subprocess.Popen([sys.executable, *command.split()], stderr=subprocess.PIPE) as script:
        try:
            until(Path("arrived").exists)
            script.send_signal(signal.SIGINT)
            assert b"Traceback" not in script.communicate(timeout=20)[1]
        finally:
            script.kill()
    assert script.returncode == 130
