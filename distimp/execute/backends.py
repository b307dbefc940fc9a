"""What the runner asks of the place where tasks run, and the simplest one: this process."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Protocol

import dask
import dask.threaded
from dask.delayed import Delayed
from dask.local import SynchronousExecutor
from dask.system import CPU_COUNT

from distimp.errors import RunError
from distimp.execute.graph import WindowGraph
from distimp.execute.threads import one_thread


class LostError(RunError):
    """Work went down with a worker or a connection, and may be sent again."""


@dataclass(frozen=True)
class Running:
    """Submitted work, and how many of its steps (folds, or blocks to read) are done."""

    future: Future
    steps_done: Callable[[], int] = int


Wait = Callable[[Running], Any]  # gives the value, and meanwhile looks after the rest of the run


class Backend(Protocol):
    """Runs graphs, and keeps the blocks that several of them share. Only `wait` ever blocks."""

    def prepare(self, wait: Wait) -> None:
        """Return once there is a place to run, or refuse one that can't run this study."""

    def start_each(self, tasks: Sequence[Delayed], here: bool) -> Running:
        """Submit independent tasks; `here` says that they read this process's memory."""

    def start(self, graph: WindowGraph) -> Running:
        """Submit a window."""

    def hold(self, tasks: Sequence[Delayed], here: bool, wait: Wait) -> list[Delayed]:
        """Tasks that stand for the same values, computed once and kept while referred to."""

    def holds(self, task: Delayed) -> bool:
        """Whether a value from `hold` is still there."""

    def windows_in_flight(self) -> int:
        """How many windows keep every thread busy, memory allowing."""

    def check(self) -> str | None:
        """What holds the run up, if anything does; raises if it can't go on."""

    def close(self) -> None:
        """Cancel this run's tasks. One that is running can't be stopped, and is not waited for."""


class Threads:
    """Dask's threaded scheduler, with one pool for all the windows in flight.

    With no threads, tasks run in the caller's as they are submitted.
    """

    def __init__(self, n_threads: int, n_windows: int) -> None:
        self._n_windows, self._stopped = n_windows, threading.Event()
        self._pool: Any = SynchronousExecutor()
        self._drivers: Executor = self._pool
        if n_threads:
            self._pool = ThreadPoolExecutor(n_threads, "distimp")
            self._drivers = ThreadPoolExecutor(n_windows + 1, "distimp-window")

    def prepare(self, wait: Wait) -> None:
        pass

    def start_each(self, tasks: Sequence[Delayed], here: bool = True) -> Running:
        return self._start(tasks, list, tasks)

    def start(self, graph: WindowGraph) -> Running:
        return self._start([graph.result], itemgetter(0), graph.folds)

    def hold(self, tasks: Sequence[Delayed], here: bool, wait: Wait) -> list[Delayed]:
        return [
            dask.delayed(value, name=task.key, traverse=False)
            for task, value in zip(tasks, wait(self.start_each(tasks)), strict=True)
        ]

    def holds(self, task: Delayed) -> bool:
        return True

    def windows_in_flight(self) -> int:
        return self._n_windows

    def check(self) -> None:
        pass

    def close(self) -> None:
        self._stopped.set()
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._drivers.shutdown(wait=False)

    def _start(
        self, tasks: Sequence[Delayed], finish: Callable[[Any], Any], steps: Sequence[Delayed]
    ) -> Running:
        waiting, n_steps = {step.key for step in steps}, len(steps)
        graph = {key: node for task in tasks for key, node in task.dask.items()}
        # Dask's five hooks; the third comes before each task, and the fourth after.
        hooks = None, None, self._go_on, lambda key, *_: waiting.discard(key), None

        @one_thread()  # held from task to task, which spares each the setting of it
        def compute() -> Any:
            # `dask.compute` would import distributed, which takes longer than a small study.
            keys = [task.key for task in tasks]
            return finish(dask.threaded.get(graph, keys, pool=self._pool, callbacks=[hooks]))

        future = self._drivers.submit(compute)
        return Running(future, lambda: n_steps - len(waiting))

    def _go_on(self, *_: Any) -> None:
        if self._stopped.is_set():
            raise CancelledError


def thread_count() -> int:
    """Dask's `num_workers` setting, or else the cores that this process may use."""
    return dask.config.get("num_workers", None) or CPU_COUNT
