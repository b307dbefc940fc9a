"""Tasks in the form that is sent to a cluster, and what a worker does around each.

A task travels as bytes that the worker unpickles inside the task. So the scheduler needs neither
distimp nor the model's library, and a worker that lacks them fails the task instead of dying.
"""

import operator
import pickle
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass
from importlib import import_module
from typing import Any

import cloudpickle
from dask.sizeof import sizeof
from dask.task_spec import Task
from distributed import Worker, get_worker

from distimp.errors import InputError, RunError
from distimp.execute.steps import Step
from distimp.measure.fitting import Fitted
from distimp.measure.rows import Rows
from distimp.panel.block import Block
from distimp.plan.consensus import Grouping
from distimp.plan.correlation import Sums


@dataclass(frozen=True)
class Escort:
    """Runs a step on a worker. Unpickling it checks the worker, however late that joined."""

    versions: dict[str, str]
    topic: str  # where to tell the client of a task that may outlive the workers

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self.versions, self.topic)

    def __call__(self, step: Step, *arguments: Any) -> Any:
        worker = get_worker()
        try:
            with self._timing(worker, step):
                return step(*arguments)
        except (InputError, RunError) as error:
            kind = InputError if isinstance(error, InputError) else RunError
            failure = kind(f"{error} (on the worker {worker.address})")
            failure.add_note(traceback.format_exc())
        # Raised with no cause, since the model's own exception may not survive pickling.
        raise failure

    @contextmanager
    def _timing(self, worker: Worker, step: Step) -> Iterator[None]:
        """Dask restarts for ever, and in silence, a task that outlives its workers."""
        if not worker.lifetime:
            yield
            return
        news = worker.get_current_task(), step.where, worker.lifetime
        timer = threading.Timer(worker.lifetime / 2, worker.log_event, (self.topic, news))
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def pack(graph: Mapping[Any, Any], escort: Escort) -> dict[Any, Task]:
    """A graph's steps, ready to send; its other entries stand for data already on the cluster."""
    packed: dict[int, tuple[Any, Task]] = {}

    def unpickling(value: Any) -> Task:
        if id(value) not in packed:  # keeping the value keeps its id from being reused
            packed[id(value)] = value, Task(None, pickle.loads, _pickled(value))
        return packed[id(value)][1]

    def escorted(task: Task, step: Step) -> Task:
        parts = escort, Step(step.function, step.where), *step.settings
        return Task(task.key, operator.call, *map(unpickling, parts), *task.args)

    return {key: escorted(graph[key], step) for key, step in steps_of(graph).items()}


def steps_of(graph: Mapping[Any, Any]) -> dict[Any, Step]:
    """The steps of a graph, by key."""
    functions = {key: getattr(task, "func", None) for key, task in graph.items()}
    return {key: step for key, step in functions.items() if isinstance(step, Step)}


def _pickled(value: Any) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(
            f"The model or the scoring function can't be sent to a cluster: {error}. "
            "Take what can't be pickled out of it, or run on threads."
        ) from error


def _arrive(versions: dict[str, str], topic: str) -> Escort:
    for name, wanted in versions.items():
        found = str(getattr(import_module(name), "__version__", "of an unknown version"))
        if found != wanted:
            raise ImportError(f"it has {name} {found}")
    return Escort(versions, topic)


@sizeof.register((Block, Fitted, Grouping, Rows, Sums))
def _sizeof_fields(value: Any) -> int:
    """Dask places tasks and spills data by size, and would take these for 48 bytes each."""
    return sum(
        _sizeof_fields(field) if is_dataclass(field) else sizeof(field)
        for field in vars(value).values()
    )
