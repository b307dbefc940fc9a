"""Run tasks on a Dask cluster, and put its failures into words."""

import asyncio
import pickle
import uuid
import weakref
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from distributed import Client, Future, KilledWorker

from distimp.errors import InputError, RunError
from distimp.execute.backends import LostError, Running, Threads, Wait
from distimp.execute.budget import Budget
from distimp.execute.graph import WindowGraph
from distimp.execute.shipping import Escort, pack, steps_of
from distimp.execute.watch import Watch

_TASKS_AT_ONCE = 32  # each reader names every feature, so all in one graph could pass 10 MB
_VALUES_AT_ONCE = 16  # what is scattered passes through the scheduler's memory
_SCATTER_SECONDS = 5


@dataclass(frozen=True)
class _Held:
    """In a graph, the place of a value on the cluster; it keeps that value there."""

    future: Future


class Cluster:
    """A `distributed` client, which stays its owner's to close."""

    def __init__(
        self, client: Client, local: Threads, budget: Budget, versions: dict[str, str]
    ) -> None:
        self._client, self._local, self._budget = client, local, budget
        self._escort = Escort(versions, f"distimp-{uuid.uuid4().hex}")
        self._watch = Watch(client)
        self._futures: weakref.WeakValueDictionary[Any, Future] = weakref.WeakValueDictionary()
        client.subscribe_topic(self._escort.topic, self._watch.note_long_task)

    def prepare(self, wait: Wait) -> None:
        wait(self._await(self._first_worker))
        for worker in self._watch.workers:
            if worker["memory_limit"]:
                self._budget.require_worker(worker["nthreads"], worker["memory_limit"])
        wait(self._await(self._vet_workers))

    def start_each(self, tasks: Sequence[Delayed], here: bool) -> Running:
        if here:
            return self._local.start_each(tasks)
        futures = self._submit_each(tasks)
        return self._await(lambda: self._gather(futures, {}), futures)

    def start(self, graph: WindowGraph) -> Running:
        result, *folds = self._submit([graph.result, *graph.folds])
        where = {key: step.where for key, step in steps_of(graph.result.dask).items()}
        return self._await(lambda: self._gather(result, where), folds)

    def hold(self, tasks: Sequence[Delayed], here: bool, wait: Wait) -> list[Delayed]:
        if here:
            futures = []
            for some in _chunks(tasks, _VALUES_AT_ONCE):
                values = wait(self._local.start_each(some))
                futures += wait(self._await(partial(self._scatter, values)))
        else:
            futures = self._submit_each(tasks)
        return [dask.delayed(_Held(each), name=each.key, traverse=False) for each in futures]

    def holds(self, task: Delayed) -> bool:
        return not self._futures[task.key].cancelled()

    def windows_in_flight(self) -> int:
        workers = self._watch.workers
        # Jobs that are still queued count too, or a cluster would grow by one queue wait a step.
        n_workers = max(1, len(workers), len(getattr(self._client.cluster, "worker_spec", ())))
        threads = max((worker["nthreads"] for worker in workers), default=1)
        memory = min(filter(None, (worker["memory_limit"] for worker in workers)), default=0)
        return self._budget.on_workers(n_workers, threads, memory) if workers else 1

    def check(self) -> str | None:
        return self._watch.check()

    def close(self) -> None:
        self._local.close()
        self._watch.close()
        if self._client.status == "running":
            self._client.unsubscribe_topic(self._escort.topic)
            for future in list(self._futures.values()):
                future.release()

    def _submit_each(self, tasks: Sequence[Delayed]) -> list[Future]:
        return [future for some in _chunks(tasks, _TASKS_AT_ONCE) for future in self._submit(some)]

    def _submit(self, tasks: Sequence[Delayed]) -> list[Future]:
        graph = pack(HighLevelGraph.merge(*(task.dask for task in tasks)), self._escort)
        keys = [task.key for task in tasks]
        # With no grace period, the tasks of an earlier window always go first.
        return self._own(self._client.get(graph, keys, sync=False, fifo_timeout=0))

    def _own(self, futures: list[Future]) -> list[Future]:
        self._futures.update({future.key: future for future in futures})
        return futures

    def _await(self, work: Callable[[], Awaitable[Any]], steps: Sequence[Future] = ()) -> Running:
        future = self._watch.in_background(self._explaining(work))
        return Running(future, lambda: sum(step.done() for step in steps))

    async def _explaining(self, work: Callable[[], Awaitable[Any]]) -> Any:
        try:
            return await work()
        except (InputError, RunError):
            raise
        except CancelledError as error:
            raise LostError(f"The cluster dropped part of the run: {error}") from None
        except Exception as error:
            await self._vet_workers()
            if isinstance(error, OSError):
                raise LostError(f"A connection within the cluster failed: {error}") from None
            raise self._unfit("A worker", error) from error

    async def _gather(self, futures: Any, where: dict[Any, str]) -> Any:
        try:
            return await self._client.gather(futures, asynchronous=True)
        except KilledWorker as error:
            raise RunError(
                f"In {where.get(error.task, 'reading the data')}: workers died "
                f"{error.allowed_failures + 1} times while they had the task "
                f"{str(error.task).partition('-')[0]!r}, the last at {error.last_worker.address}. "
                "The usual causes are too little memory, the walltime and a crash in the model's "
                "library; that worker's log tells which."
            ) from None

    async def _scatter(self, values: list[Any]) -> list[Future]:
        await self._first_worker()
        options = {"hash": False, "timeout": _SCATTER_SECONDS, "asynchronous": True}
        return self._own(await self._client.scatter(values, **options))

    async def _first_worker(self) -> None:
        """Wait by means of a task, which is what makes an adaptive cluster ask for a worker."""
        await self._watch.refresh()
        if not any(worker["status"] == "running" for worker in self._watch.workers):
            await self._gather(self._own([self._client.submit(int, pure=False)]), {})
            await self._watch.refresh()

    async def _vet_workers(self) -> None:
        """Name a worker that can't run the study. This also lets all of them import at once."""
        check = asyncio.to_thread, pickle.loads, pickle.dumps(self._escort)
        answers = await self._client.run(*check, on_error="return")
        for address, answer in answers.items():
            if isinstance(answer, ImportError | AttributeError | TypeError):
                raise self._unfit(f"The worker {address}", answer)

    def _unfit(self, who: str, error: BaseException) -> RunError:
        wanted = ", ".join(f"{name} {version}" for name, version in self._escort.versions.items())
        return RunError(
            f"{who} can't run this study: {error}. Every worker needs what this machine has: "
            f"{wanted}, and any module of your own that the model or the score uses."
        )


def _chunks(tasks: Sequence[Delayed], size: int) -> list[Sequence[Delayed]]:
    return [tasks[first : first + size] for first in range(0, len(tasks), size)]
