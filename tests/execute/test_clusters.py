"""The loader, and the shipped files. No cloud cluster is ever made: that would reach a service."""

import ast
import os
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import dask
import psutil
import pytest

import distimp as di
from distimp.execute.cluster_file import ClusterFile
from tests.execute import trials

FILES = Path(__file__).parents[2] / "cluster_configs"
IN_PROCESS = """
module: distributed
class: LocalCluster
kwargs: {processes: false, protocol: "tcp://", host: 127.0.0.1, n_workers: 0,
         threads_per_worker: 1, dashboard_address: "127.0.0.1:0", silence_logs: 50}
"""


@pytest.fixture
def written(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "cluster.yaml").write_text(text, encoding=encoding)
        return tmp_path / "cluster.yaml"

    return write


@pytest.mark.parametrize("name", ["local", FILES / "local.yaml"], ids=["name", "file"])
def test_a_local_cluster_is_quiet_on_loopback_and_leaves_no_trace(name, capfd, monkeypatch):
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)  # left by any plain LocalCluster
    before = dict(os.environ), signal.getsignal(signal.SIGTERM)
    with pytest.raises(KeyboardInterrupt), di.open_cluster(name) as client:
        workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
        assert trials.listening([psutil.Process(), *workers]) == {"127.0.0.1"}
        assert set(client.run(os.getenv, "MALLOC_TRIM_THRESHOLD_").values()) == {None}
        raise KeyboardInterrupt
    assert workers and all(map(trials.is_gone, workers))
    assert (dict(os.environ), signal.getsignal(signal.SIGTERM)) == before
    assert capfd.readouterr() == ("", "")


def test_a_script_with_no_main_guard_is_told_so(tmp_path):
    (tmp_path / "run.py").write_text("import distimp\nwith distimp.open_cluster('local'): pass")
    run = subprocess.run([sys.executable, tmp_path / "run.py"], capture_output=True, timeout=60)
    assert run.stderr.count(b"Traceback") == run.returncode == 1
    assert b'if __name__ == "__main__"' in run.stderr.splitlines()[-1]


def test_a_file_that_leaves_out_the_safe_settings_gets_them(written):
    local = ClusterFile.read(written("module: distributed\nclass: LocalCluster"))
    assert local.arguments == {"dashboard_address": "127.0.0.1:0"}
    slurm = "module: dask_jobqueue\nclass: SLURMCluster\n"
    assert ClusterFile.read(written(slurm)).arguments == {"security": True}
    without = ClusterFile.read(written(slurm + "kwargs: {security: false}"))
    assert without.arguments == {"security": None}


def test_scale_and_config_last_as_long_as_the_cluster(written, monkeypatch):
    monkeypatch.setenv("WHERE", "here")
    file = written(IN_PROCESS + "scale: '2'\nconfig: {a.b: $WHERE}  # 集群", "utf-16")
    with di.open_cluster(file) as client:
        client.wait_for_workers(2, timeout=20)
        assert dask.config.get("a.b") == "here"
    assert dask.config.get("a.b", None) is None


def test_a_running_scheduler_is_left_running():
    with trials.cluster_in_process() as owner:
        address = owner.scheduler.address
        with di.open_cluster(scheduler=address) as client:
            assert client.submit(abs, -1).result() == 1
        assert client.status == "closed"
        assert owner.submit(abs, -2).result() == 2
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}),
        pytest.raises(di.InputError, match="No Dask scheduler answered"),
        di.open_cluster(scheduler=address),
    ):
        pass


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a `module:` and a `class:`"),
        ("module: [", "can't be read"),
        (IN_PROCESS + "workers: 2", "unknown key 'workers'"),
        (IN_PROCESS + "adapt: 2", "adapt takes indented"),
        (IN_PROCESS + "scale: 0", "at least 1"),
        (IN_PROCESS + "scale: 1\nadapt: {}", "both scale and adapt"),
        (IN_PROCESS + "adapt: {max: 2}", "adapt needs `maximum`"),
        (IN_PROCESS + "adapt: {maximum: null}", "adapt needs `maximum`"),
        (IN_PROCESS + "adapt: {maximum: many}", "maximum takes a whole number, not 'many'"),
        ("module: m\nclass: C\nkwargs: {cores: 1.5}", "cores takes a whole number"),
        ("module: m\nclass: C\nkwargs: {memory: 32}", "memory: 32 would be bytes"),
        ("module: distributed\nclass: Nothing", "can't be imported.*Nothing"),
        (IN_PROCESS + "config: {a: CHANGE-ME}", "Fill in each"),
    ],
)
def test_a_bad_file_is_refused(text, message, written):
    with pytest.raises(di.InputError, match=message), di.open_cluster(written(text)):
        pass


def test_a_cluster_and_a_scheduler_together_are_refused():
    with pytest.raises(di.InputError, match="not both"), di.open_cluster("local", "127.0.0.1:1"):
        pass


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("walltime: 12:00:00", "12:00:00"),
        ("account: 0123", "0123"),
        ('account: "123"', "123"),
        ("cores: 8", 8),
        ('cores: "8"', 8),
        ('processes: "false"', False),
        ('worker_options: {nthreads: "4"}', {"nthreads": 4}),
        ("memory_limit: 0.5", 0.5),
    ],
)
def test_counts_are_numbers_and_times_and_codes_stay_text(text, value, written):
    file = ClusterFile.read(written(f"module: m\nclass: C\nkwargs:\n  {text}"))
    assert repr(list(file.kwargs.values())) == repr([value])


@pytest.mark.parametrize(
    ("name", "library", "extra"),
    [
        ("slurm", "dask_jobqueue", "jobqueue"),
        ("ssh", "asyncssh", "ssh"),
        ("gateway", "dask_gateway", "gateway"),
        ("kubernetes", "dask_kubernetes", "kubernetes"),
        ("aws", "dask_cloudprovider", "aws"),
    ],
)
def test_a_missing_back_end_names_its_extra(name, library, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(di.InputError, match=f"{library} is not installed.*'{extra}' extra"):
        ClusterFile.read(FILES / f"{name}.yaml").maker()


def test_a_missing_batch_system_is_named(monkeypatch):
    pytest.importorskip("dask_jobqueue")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(di.InputError, match=r"'qsub'.*login node"):
        ClusterFile.read(FILES / "pbs.yaml").maker()


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("slurm", ["#SBATCH -t 04:00:00", "--cpus-per-task=8", "--mem=32G"]),
        ("pbs", ["#PBS -l walltime=04:00:00", "ncpus=8:mem=32GB"]),
        ("sge", ["#$ -l h_rt=04:00:00", "#$ -pe smp 8", "m_mem_free=4G"]),
        ("lsf", ["#BSUB -W 04:00", "#BSUB -n 8", "span[hosts=1]"]),
    ],
)
def test_job_scripts_ask_for_one_whole_worker_with_tls(name, lines, tmp_path, monkeypatch):
    jobqueue = pytest.importorskip("dask_jobqueue")
    from distributed.cli.dask_worker import main as worker_command

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    file = ClusterFile.read(FILES / f"{name}.yaml")
    with getattr(jobqueue, file.name)(**file.kwargs, interface="lo") as cluster:  # submits no job
        script = cluster.job_script()
        assert trials.listening([psutil.Process()]) == {"127.0.0.1"}
        arguments = os.path.expandvars(script.strip().splitlines()[-1]).split()[3:]
        options = worker_command.make_context("worker", arguments).params
    assert all(line in script for line in lines), script
    assert options["scheduler"].startswith("tls://") and options["tls_key"]
    assert (options["nthreads"], options["memory_limit"]) == (8, "32.00GiB")
    assert options["dashboard_address"] == "127.0.0.1:0"
    lifetime = sum(dask.utils.parse_timedelta(options[k]) for k in ("lifetime", "lifetime_stagger"))
    assert lifetime < 4 * 3600


def parameters(package, *classes):
    """What these classes' constructors take, read from the source so that nothing is run."""
    if (spec := find_spec(package)) is None:
        pytest.skip(f"{package} is not installed")
    found = set()
    for path, name in classes:
        tree = ast.parse((Path(spec.origin).parent / path).read_bytes())
        (body,) = (node.body for node in tree.body if getattr(node, "name", "") == name)
        (init,) = (node.args for node in body if getattr(node, "name", "") == "__init__")
        found |= {each.arg for each in (*init.args, *init.kwonlyargs)}
    return found


def test_the_aws_file_opens_nothing_to_the_world():
    kwargs = ClusterFile.read(FILES / "aws.yaml").kwargs
    assert kwargs["security"] and kwargs["use_private_ip"] and kwargs["security_groups"]
    classes = ("aws/ec2.py", "EC2Cluster"), ("generic/vmcluster.py", "VMCluster")
    assert set(kwargs) <= parameters("dask_cloudprovider", *classes)


def test_the_kubernetes_file_calls_commands_that_exist():
    from distributed.cli import dask_scheduler, dask_worker

    kwargs = ClusterFile.read(FILES / "kubernetes.yaml").kwargs
    spec = kwargs["custom_cluster_spec"]["spec"]
    for role, command in {"scheduler": dask_scheduler.main, "worker": dask_worker.main}.items():
        arguments = spec[role]["spec"]["containers"][0]["args"]
        assert arguments[:2] == ["dask", role]
        assert not command.make_context(role, arguments[2:]).params["preload_argv"]
    assert spec["scheduler"]["service"]["type"] == "ClusterIP"
    source = "operator/kubecluster/kubecluster.py", "KubeCluster"
    assert set(kwargs) <= parameters("dask_kubernetes", source)
