"""The shipped cluster files on real back ends. `.ci/backends` starts those; else these skip."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import psutil
import pytest
import yaml

import distimp as di
from tests.execute import trials
from tests.execute.trials import FOREST, assert_same, make_panel, until

ROOT = Path(__file__).parents[2]


@pytest.fixture
def loopback_file(tmp_path, monkeypatch):
    """Makes a shipped cluster file, changed only as its back end on loopback requires."""

    def make(name, **changes):
        folder = Path(os.environ.get("DISTIMP_BACKENDS", tmp_path)) / name
        if not (folder / "loopback.yaml").exists():
            pytest.skip(f"{name} is not up; see .ci/backends")
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("HOME", str(folder))
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        monkeypatch.setenv("PYTHONPATH", str(ROOT))
        files = ROOT / "cluster_configs" / f"{name}.yaml", folder / "loopback.yaml"
        content = dask.config.merge(*(yaml.safe_load(f.read_bytes()) for f in files), changes)
        (tmp_path / "cluster.yaml").write_text(yaml.safe_dump(content))
        return tmp_path / "cluster.yaml"

    return make


def jobs():
    return subprocess.check_output(["squeue", "--noheader", "--format=%i"], text=True).split()


@pytest.mark.parametrize("name", ["slurm", "ssh", "gateway"])
def test_the_same_numbers_over_tls_and_nothing_left_running(name, loopback_file, tmp_path):
    file = loopback_file(name)
    expected = di.importance(make_panel(), **FOREST)
    with di.open_cluster(file) as client:
        client.wait_for_workers(2, timeout=60)
        for panel in make_panel(), make_panel(tmp_path):
            assert_same(di.importance(panel, client=client, **FOREST), expected)
        pids = client.run(os.getpid)
        workers = [psutil.Process(pid) for pid in pids.values()]
        scheduler = psutil.Process(client.run_on_scheduler(os.getpid))
        nannies = [worker.parent() for worker in workers]
        assert all(address.startswith("tls://") for address in pids)
        assert trials.listening([*workers, *nannies, scheduler]) == {"127.0.0.1"}
    others = [each for each in (*workers, *nannies, scheduler) if each.pid != os.getpid()]
    until(lambda: all(map(trials.is_gone, others)), 40)


def test_slurm_jobs_that_end_are_replaced(loopback_file, tmp_path):
    file = loopback_file("slurm", config={"distributed.deploy.lost-worker-timeout": "1s"})
    expected = trials.run_cued(tmp_path, make_panel())
    trials.cue(tmp_path, "wait")
    with di.open_cluster(file) as client, ThreadPoolExecutor() as pool:
        client.wait_for_workers(2, timeout=60)
        run = pool.submit(trials.run_cued, tmp_path, make_panel(), client=client, out="out")
        until(lambda: len(list(tmp_path.glob("arrived.*"))) > 1)
        first = jobs()
        subprocess.run(["scancel", "--signal=KILL", "--full", *first], check=True)
        until(lambda: not set(jobs()) & set(first))
        trials.cue(tmp_path)
        assert_same(run.result(90), expected)
    until(lambda: not jobs(), 20)


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM"])
def test_an_interrupted_run_leaves_no_slurm_job(ending, loopback_file, tmp_path):
    file = loopback_file("slurm", adapt={"minimum": 3, "maximum": 3})  # the third stays queued
    make_panel(tmp_path)
    keys = set(Path.home().glob(".dask-jobqueue*"))
    command = "run panel.parquet --target ret --horizon 1 --allow day --out out --window 40"
    slow = f"--step 1 --n-repeats 100 --cluster {file.name}"
    with subprocess.Popen([sys.executable, "-m", "distimp", *f"{command} {slow}".split()]) as run:
        until(lambda: trials.saved("out"))
        assert len(jobs()) == 3
        run.send_signal(getattr(signal, ending))
        assert run.wait(30) == 128 + getattr(signal, ending)
    until(lambda: not jobs(), 20)
    assert set(Path.home().glob(".dask-jobqueue*")) <= keys


def test_a_job_that_slurm_refuses_is_reported_at_once(loopback_file):
    file = loopback_file("slurm", kwargs={"queue": "nowhere"})
    with (
        pytest.raises(di.InputError, match=r"(?i)refused.*invalid partition"),
        di.open_cluster(file),
    ):
        pass
