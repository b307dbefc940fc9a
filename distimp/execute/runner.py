"""Run a study's windows a few at a time, keeping each as it ends."""

import heapq
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import closing, contextmanager
from typing import Any

from distimp.errors import InputError, RunError
from distimp.execute import identity
from distimp.execute.backends import Backend, LostError, Running, Threads, thread_count
from distimp.execute.budget import Budget
from distimp.execute.graph import Loaded, WindowGraph, survey_tasks
from distimp.execute.progress import Report, progress_bar
from distimp.execute.sharing import Graphs, Work
from distimp.measure.recipe import Recipe
from distimp.panel.panel import Panel
from distimp.panel.survey import Survey
from distimp.plan.groups import Grouper
from distimp.results.window import WindowResult

_TICK_SECONDS = 0.2
_MOST_LOSSES = 4  # as many as the deaths that Dask allows a task

Keep = Callable[[int, WindowResult], None]  # given a window's place among the works, as it ends


class Runner:
    """Submits a study's work; while it waits, it keeps finished windows and reports progress."""

    def __init__(self, panel: Panel, backend: Backend, report: Report) -> None:
        self._panel, self._backend, self._report = panel, backend, report
        self._stage: tuple[str, Callable[[], int], int | None] = "Starting", int, None
        self._waiting: list[int] = []
        self._running: dict[int, tuple[Running, WindowGraph]] = {}
        self._works: Sequence[Work] = ()
        self._keep: Keep = lambda place, result: None
        self._n_kept = self._n_losses = 0

    def survey(self, digest: bool) -> Survey:
        """The first pass over the data, once there is a place to run."""
        self._backend.prepare(self._wait)
        tasks = survey_tasks(self._panel, digest)
        running = self._backend.start_each(tasks, self._panel.in_memory)
        self._stage = "Reading", running.steps_done, len(tasks)
        return Survey.join(self._wait(running))

    def windows(self, recipe: Recipe, grouper: Grouper, works: Sequence[Work], keep: Keep) -> None:
        """Compute these windows. However the run ends, `keep` gets each one that finished."""
        self._works, self._keep, self._waiting = works, keep, list(range(len(works)))
        self._stage = "Folds", self._folds_done, sum(len(work.plan.folds) for work in works)
        graphs = Graphs(self._panel, recipe, grouper, self._hold, self._holds)
        try:
            while self._waiting or self._running:
                has_room = len(self._running) < self._backend.windows_in_flight()
                if self._waiting and has_room:
                    self._start(heapq.heappop(self._waiting), graphs)
                self._tick(0 if self._waiting and has_room else _TICK_SECONDS)
        finally:
            self._keep_finished()

    def _start(self, place: int, graphs: Graphs) -> None:
        try:
            graph = graphs.of(self._works[place])
            self._running[place] = self._backend.start(graph), graph
        except LostError as error:
            self._try_again(place, error)

    def _hold(self, parts: list[Loaded]) -> list[Loaded]:
        tasks = [task for part in parts for task in (part.block, part.sums)]
        held = iter(self._backend.hold(tasks, self._panel.in_memory, self._wait) if tasks else [])
        return [Loaded(part.start, part.stop, next(held), next(held)) for part in parts]

    def _holds(self, part: Loaded) -> bool:
        return self._backend.holds(part.block) and self._backend.holds(part.sums)

    def _wait(self, running: Running) -> Any:
        while True:
            done = running.future.done()
            self._tick(_TICK_SECONDS, running.future)
            if done:
                return running.future.result()

    def _tick(self, seconds: float, *others: futures.Future) -> None:
        awaited = [*others, *(running.future for running, _ in self._running.values())]
        futures.wait(awaited, seconds, futures.FIRST_COMPLETED)
        self._keep_finished()
        trouble, (text, done, total) = self._backend.check(), self._stage
        for place, error in self._ended().items():
            if isinstance(error, LostError):
                del self._running[place]
                self._try_again(place, error)
            elif error:
                raise error
        self._report(trouble or text, done(), total)

    def _ended(self) -> dict[int, BaseException | None]:
        windows = {place: running.future for place, (running, _) in self._running.items()}
        return {place: future.exception() for place, future in windows.items() if future.done()}

    def _keep_finished(self) -> None:
        for place, error in self._ended().items():
            if error is None:
                self._keep(place, self._running[place][0].future.result())
                del self._running[place]  # only now, so that Ctrl-C in mid-write loses nothing
                self._n_kept, self._n_losses = self._n_kept + 1, 0

    def _try_again(self, place: int, error: LostError) -> None:
        """One death can take many windows, so only losses of the earliest are counted."""
        heapq.heappush(self._waiting, place)
        self._n_losses += place == min([self._waiting[0], *self._running])
        if self._n_losses >= _MOST_LOSSES:
            raise RunError(
                f"In window {self._works[place].plan.label}: workers were lost with its data "
                f"{_MOST_LOSSES} times in a row. The usual causes are too little memory, too "
                "short a walltime or lifetime, and a crash in the model's library; the workers' "
                "logs tell which."
            ) from error

    def _folds_done(self) -> int:
        started = sum(running.steps_done() for running, _ in self._running.values())
        return started + self._n_kept * (len(self._works[0].plan.folds) if self._works else 0)


@contextmanager
def open_runner(
    panel: Panel, recipe: Recipe, budget: Budget, client: Any, progress: bool | None
) -> Iterator[Runner]:
    """On the given client, else the active one, else threads."""
    with (
        closing(_backend(_client(client), recipe, budget)) as backend,
        progress_bar(progress) as bar,
    ):
        yield Runner(panel, backend, bar)


def _backend(client: Any, recipe: Recipe, budget: Budget) -> Backend:
    if client is None:
        return Threads(*budget.on_this_machine(thread_count()))
    from distimp.execute.remote import Cluster  # importing distributed takes half a second

    return Cluster(client, Threads(thread_count(), 0), budget, identity.versions(recipe.model))


def _client(client: Any) -> Any:
    distributed = sys.modules.get("distributed")
    if client is None:
        try:
            client = distributed and distributed.default_client()
        except ValueError:
            return None
    elif not (distributed and isinstance(client, distributed.Client)):
        raise InputError(
            f"client must be a distributed.Client, not {type(client).__name__}. Use "
            "Client(cluster), or distimp.open_cluster for a cluster file or a scheduler's address."
        )
    if client is not None and (client.asynchronous or client.status != "running"):
        state = "asynchronous" if client.asynchronous else client.status
        raise InputError(f"The client is {state}. Give an open, synchronous distributed.Client.")
    return client
