"""Run a study's windows a few at a time, sharing the blocks that they have in common."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from distimp.execute.backends import Backend, Running
from distimp.execute.graph import Loaded, WindowGraph, load_tasks, window_graph
from distimp.execute.progress import Report
from distimp.measure.recipe import Recipe
from distimp.panel.panel import Panel
from distimp.plan.groups import Grouper
from distimp.plan.schedule import WindowPlan
from distimp.results.window import WindowResult


@dataclass(frozen=True)
class Work:
    """A window to compute."""

    plan: WindowPlan
    kinds: np.ndarray


class Graphs:
    """Builds windows' graphs in date order, loading each block once for all that overlap it."""

    def __init__(
        self,
        panel: Panel,
        recipe: Recipe,
        grouper: Grouper,
        hold: Callable[[list[Loaded]], list[Loaded]] = list,
    ) -> None:
        self._panel, self._recipe, self._grouper, self._hold = panel, recipe, grouper, hold
        self._loaded: dict[tuple[int, bytes], Loaded] = {}

    def of(self, work: Work) -> WindowGraph:
        """The next window's graph. Blocks that it doesn't use are let go."""
        window, kinds = work.plan.window, work.kinds
        readers = {
            (reader.start, kinds.tobytes()): reader
            for reader in self._panel.readers
            if reader.start < window.stop and reader.stop > window.start
        }
        self._loaded = {key: part for key, part in self._loaded.items() if key in readers}
        new = [key for key in readers if key not in self._loaded]
        held = self._hold([load_tasks(self._panel, readers[key], kinds) for key in new])
        self._loaded.update(zip(new, held, strict=True))
        loaded = [self._loaded[key] for key in readers]
        return window_graph(self._recipe, self._grouper, work.plan, kinds, loaded)


def run_windows(
    panel: Panel,
    recipe: Recipe,
    grouper: Grouper,
    works: Sequence[Work],
    backend: Backend,
    report: Report,
) -> Iterator[tuple[int, WindowResult]]:
    """Each window's place in `works` and its result, as it finishes."""

    def hold(parts: list[Loaded]) -> list[Loaded]:
        tasks = [task for part in parts for task in (part.block, part.sums)]
        held = iter(backend.hold(tasks, panel.in_memory) if tasks else [])
        return [Loaded(part.start, part.stop, next(held), next(held)) for part in parts]

    graphs, waiting = Graphs(panel, recipe, grouper, hold), deque(enumerate(works))
    running: dict[int, Running] = {}
    n_folds, n_finished, woken = len(works[0].plan.folds) if works else 1, 0, threading.Event()
    while waiting or running:
        if waiting and len(running) < backend.windows_in_flight(n_folds):
            place, work = waiting.popleft()
            running[place] = backend.start(graphs.of(work))
            running[place].future.add_done_callback(lambda _: woken.set())
        else:
            woken.wait(0.2)
            woken.clear()
        for place in [place for place, window in running.items() if window.future.done()]:
            yield place, running.pop(place).future.result()
            n_finished += 1
        done = n_finished * n_folds + sum(window.folds_done() for window in running.values())
        report("Folds", done, len(works) * n_folds)
