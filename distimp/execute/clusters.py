"""Start the cluster that a file describes, or connect to a running one."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from distimp.errors import InputError, RunError
from distimp.execute.cluster_file import ClusterFile

if TYPE_CHECKING:
    from distributed import Client

_LOCAL = ClusterFile(
    "distributed",
    "LocalCluster",
    {
        "host": "127.0.0.1",
        "silence_logs": logging.CRITICAL,
        # A terminal sends Ctrl-C to the workers too, and each would print a traceback.
        "preload": ["import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"],
    },
)
_TRIAL, _UNGUARDED = "distimp-trial", 86  # a process's name, and its exit code
_CONFIG = {
    # Dask's 64 KiB makes glibc map every array afresh, which costs a worker a fifth of its time.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # Sampling every process's stack a hundred times a second takes time from the fits.
    "distributed.worker.profile.enabled": False,
}
_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def open_cluster(
    cluster: str | Path | None = None, scheduler: str | None = None
) -> Iterator["Client | None"]:
    """A Dask client for the length of a `with` block; None, for threads, if given nothing.

    However the block ends, what was opened here is closed, batch jobs included.

    Parameters
    ----------
    cluster : str or Path, optional
        A cluster file, as in `cluster_configs/`, or "local" for processes on this machine. Such
        a file can run any code, so trust it as you would a script.
    scheduler : str, optional
        The address of a running scheduler, which is left running.

    Examples
    --------
    >>> with open_cluster() as client:
    ...     client is None
    True
    """
    if cluster is not None and scheduler is not None:
        raise InputError("Give a cluster to start or a scheduler to connect to, not both.")
    with ExitStack() as stack:
        if cluster is not None:
            file = _LOCAL if cluster == "local" else ClusterFile.read(Path(cluster).expanduser())
            yield _start(file, str(cluster), stack)
        else:
            yield None if scheduler is None else stack.enter_context(_connect(scheduler))


def _start(file: ClusterFile, name: str, stack: ExitStack) -> "Client":
    if multiprocessing.current_process().name == _TRIAL:
        sys.exit(_UNGUARDED)
    import dask

    with _trying_the_script(file), _keeping_ctrl_c():
        from distributed import Client

        make = file.maker()
    stack.enter_context(_exiting_on_signals())
    stack.enter_context(dask.config.set(_CONFIG))
    stack.enter_context(dask.config.set(dask.config.expand_environment_variables(file.config)))
    stack.enter_context(_keeping_environment(dask.config.get("distributed.nanny")))
    try:
        cluster = stack.enter_context(make(**file.arguments))
        if hasattr(cluster, "job_script") and (refusal := cluster.sync(_submit_a_job, cluster)):
            raise ValueError(refusal)
        if file.adapt is not None:
            cluster.adapt(**file.adapt)
        elif file.scale is not None:  # Dask's own `scale` never replaces a job that has ended
            cluster.adapt(minimum=file.scale, maximum=file.scale)
        return stack.enter_context(Client(cluster))
    except (TypeError, ValueError, ImportError) as error:
        raise InputError(f"The cluster {name} can't be made: {error}") from error
    except Exception as error:  # each back end has errors of its own
        raise RunError(f"The cluster {name} failed to start: {error}") from error


async def _submit_a_job(cluster: Any) -> str | None:
    """Why the batch system refuses the job, if it does; scaling would only log it, for ever."""
    from distributed import Status

    cluster.worker_spec.update(cluster.new_worker_spec())
    try:
        await cluster
    except RuntimeError as error:
        for job in cluster.workers.values():
            job.status = Status.failed  # or closing the cluster trips an assertion
        return f"its job was refused: {str(error).rpartition('stderr:')[2].strip()}"
    return None


def _connect(address: str) -> "Client":
    from distributed import Client

    try:
        return Client(address)
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answered at {address!r} ({error}). Give the address that "
            "`dask scheduler` printed, such as tls://10.0.0.5:8786."
        ) from error


@contextmanager
def _trying_the_script(file: ClusterFile) -> Iterator[None]:
    """A new process imports this script. Older Dask restarts for ever one that dies of it."""
    import dask

    if file.name != "LocalCluster" or file.kwargs.get("processes") is False:
        yield
        return
    method = dask.config.get("distributed.worker.multiprocessing-method", "spawn")
    context: Any = multiprocessing.get_context(method)
    trial = context.Process(name=_TRIAL, daemon=True)
    trial.start()
    yield
    trial.join()
    if trial.exitcode:
        cause = "starts a cluster again" if trial.exitcode == _UNGUARDED else "fails"
        raise InputError(
            f"Each worker process imports this script, which then {cause}. Keep it in a file, "
            'and put its work under `if __name__ == "__main__":`.'
        )


@contextmanager
def _keeping_ctrl_c() -> Iterator[None]:
    """Importing dask-jobqueue makes Ctrl-C end Python as if all had gone well."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is not handler:
            signal.signal(signal.SIGINT, handler)


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """By default `kill` or a closed terminal would end Python with the jobs still queued."""
    in_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in _ENDINGS if in_main and signal.getsignal(each) == signal.SIG_DFL]
    for ending in taken:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for ending in taken:
            signal.signal(ending, signal.SIG_DFL)


@contextmanager
def _keeping_environment(nanny: dict[str, Any]) -> Iterator[None]:
    """Starting a worker process leaves OMP_NUM_THREADS=1 and the like in its parent."""
    names = [*nanny["pre-spawn-environ"], "PYTHONHASHSEED", "DASK_PARENT", "__DASK_PARENT_PID"]
    before = {name: os.environ[name] for name in names if name in os.environ}
    try:
        yield
    finally:
        for name in names:
            os.environ.pop(name, None)
        os.environ.update(before)
