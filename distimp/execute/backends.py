"""Where tasks run: this process's threads, or a Dask cluster."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import dask
from dask.callbacks import Callback
from dask.delayed import Delayed
from dask.system import CPU_COUNT

from distimp.execute.graph import WindowGraph


@dataclass(frozen=True)
class Running:
    """A window that has been submitted."""

    future: Any  # has done, result and add_done_callback
    folds_done: Callable[[], int]


class Backend(Protocol):
    """Runs graphs, and keeps the blocks that several of them share."""

    def compute(self, tasks: Sequence[Delayed], here: bool) -> list[Any]:
        """The tasks' values; `here` says that they read this process's memory."""

    def hold(self, tasks: Sequence[Delayed], here: bool) -> list[Delayed]:
        """Tasks that stand for the same values, computed once and kept while referred to."""

    def start(self, graph: WindowGraph) -> Running:
        """Submit a window without waiting for it."""

    def windows_in_flight(self, n_folds: int) -> int:
        """How many windows keep every thread busy."""


class Threads:
    """Dask's threaded scheduler, with one pool for all the windows in flight."""

    def __init__(self) -> None:
        self.n_threads = dask.config.get("num_workers", None) or CPU_COUNT
        self._pool = ThreadPoolExecutor(self.n_threads, "distimp")
        self._drivers = ThreadPoolExecutor(self.n_threads + 1, "distimp-window")
        self._stopped = threading.Event()

    def compute(self, tasks: Sequence[Delayed], here: bool = True) -> list[Any]:
        return list(dask.compute(*tasks, **self._options()))

    def hold(self, tasks: Sequence[Delayed], here: bool = True) -> list[Delayed]:
        values = self.compute(tasks)
        return [
            dask.delayed(value, name=task.key, traverse=False)
            for task, value in zip(tasks, values, strict=True)
        ]

    def start(self, graph: WindowGraph) -> Running:
        waiting = {fold.key for fold in graph.folds}
        options = self._options(lambda key, *_: waiting.discard(key))
        future = self._drivers.submit(graph.result.compute, **options)
        n_folds = len(waiting)
        return Running(future, lambda: n_folds - len(waiting))

    def windows_in_flight(self, n_folds: int) -> int:
        return windows_in_flight(self.n_threads, n_folds)

    def close(self) -> None:
        """Start no more tasks. One that is running can't be stopped, and is not waited for."""
        self._stopped.set()
        self._pool.shutdown(wait=False)
        self._drivers.shutdown(wait=False)

    def _options(self, after: Callable[..., None] | None = None) -> dict[str, Any]:
        def before(*_: Any) -> None:
            if self._stopped.is_set():
                raise CancelledError

        callbacks = [Callback(pretask=before, posttask=after)._callback]
        return {
            "scheduler": "threads",
            "pool": self._pool,
            "callbacks": callbacks,
            "optimize_graph": False,
        }


class Cluster:
    """A `distributed` client, which stays its owner's to close."""

    def __init__(self, client: Any, local: Threads) -> None:
        self._client, self._local = client, local

    def compute(self, tasks: Sequence[Delayed], here: bool) -> list[Any]:
        if here:
            return self._local.compute(tasks)
        return self._client.gather(self._client.compute(list(tasks)))

    def hold(self, tasks: Sequence[Delayed], here: bool) -> list[Delayed]:
        if not here:
            return [dask.delayed(future) for future in self._client.compute(list(tasks))]
        self._client.wait_for_workers(1)
        futures = self._client.scatter(self._local.compute(tasks), hash=False)
        return [dask.delayed(future) for future in futures]

    def start(self, graph: WindowGraph) -> Running:
        result, *folds = self._client.compute([graph.result, *graph.folds], optimize_graph=False)
        return Running(result, lambda: sum(fold.done() for fold in folds))

    def windows_in_flight(self, n_folds: int) -> int:
        return windows_in_flight(sum(self._client.nthreads().values()), n_folds)


def windows_in_flight(n_threads: int, n_folds: int) -> int:
    """Enough for a fit on every thread, and one more to cover a window's serial end."""
    return max(1, -(-n_threads // n_folds)) + 1


@contextmanager
def open_backend(client: Any) -> Iterator[Backend]:
    """The given client, else the active one, else threads."""
    if client is None and "distributed" in sys.modules:
        try:
            client = sys.modules["distributed"].default_client()
        except ValueError:
            client = None
    local = Threads()
    try:
        yield local if client is None else Cluster(client, local)
    finally:
        local.close()
