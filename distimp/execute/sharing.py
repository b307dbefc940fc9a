"""Graphs of successive windows, which share the blocks that they have in common."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from distimp.execute.graph import Loaded, WindowGraph, load_tasks, window_graph
from distimp.measure.recipe import Recipe
from distimp.panel.panel import Panel
from distimp.panel.slab import SlabReader
from distimp.plan.groups import Grouper
from distimp.plan.schedule import WindowPlan


@dataclass(frozen=True)
class Work:
    """A window to compute."""

    plan: WindowPlan
    kinds: np.ndarray


class Graphs:
    """Builds windows' graphs, loading each block once for all that overlap it.

    A block lasts as long as some graph that uses it does, and the latest graph is kept.
    """

    def __init__(
        self,
        panel: Panel,
        recipe: Recipe,
        grouper: Grouper,
        hold: Callable[[list[Loaded]], list[Loaded]] = list,
        holds: Callable[[Loaded], bool] = bool,
    ) -> None:
        self._panel, self._recipe, self._grouper = panel, recipe, grouper
        self._hold, self._holds = hold, holds
        self._loaded: weakref.WeakValueDictionary[Any, Loaded] = weakref.WeakValueDictionary()
        self._latest: list[Loaded] = []

    def of(self, work: Work) -> WindowGraph:
        """A window's graph."""
        window, kinds = work.plan.window, work.kinds
        readers = {
            (reader.start, kinds.tobytes()): reader
            for reader in self._panel.readers
            if reader.start < window.stop and reader.stop > window.start
        }
        # Let go of the blocks that this window has passed before loading its new ones.
        self._latest = [part for key in readers if (part := self._loaded.get(key))]
        self._latest = self._load(readers, kinds)
        return window_graph(self._recipe, self._grouper, work.plan, kinds, self._latest)

    def _load(self, readers: dict[Any, SlabReader], kinds: np.ndarray) -> list[Loaded]:
        new = [
            key for key in readers if not (key in self._loaded and self._holds(self._loaded[key]))
        ]
        held = self._hold([load_tasks(self._panel, readers[key], kinds) for key in new])
        self._loaded.update(zip(new, held, strict=True))
        return [self._loaded[key] for key in readers]
