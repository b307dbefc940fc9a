"""What a study will cost, from the panel's row counts alone, and how fast memory lets it run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import psutil
from dask.utils import format_bytes

from distimp.errors import InputError
from distimp.execute import footprint
from distimp.execute.batches import is_slight
from distimp.execute.graph import count_tasks
from distimp.measure.methods import REFITS
from distimp.measure.recipe import Recipe
from distimp.panel.panel import Panel
from distimp.plan.groups import Grouper
from distimp.plan.schedule import WindowPlan

_ANY_MACHINE_HAS = 2**30
_WORKER_PAUSES_AT = 0.8  # of its memory limit


@dataclass(frozen=True)
class Description:
    """The size of a study. Rows are those of all folds of all windows, summed.

    Attributes
    ----------
    windows, folds, tasks : int
        In the whole study.
    fits, refits : int
        Fits on all features, one a fold; and those of "sfi" and "drop", at most.
    train_rows, test_rows, purged_rows, embargoed_rows : int
        What becomes of the rows.
    worker_bytes, thread_bytes : int
        The estimated memory that a worker with one thread needs, and what each other thread adds.

    Examples
    --------
    >>> import distimp as di
    >>> di.Study(di.Panel(di.datasets.make_factors(), "ret", horizon=1)).describe().fits
    5
    """

    windows: int
    folds: int
    fits: int
    refits: int
    tasks: int
    train_rows: int
    test_rows: int
    purged_rows: int
    embargoed_rows: int
    worker_bytes: int
    thread_bytes: int

    def __str__(self) -> str:
        rows = {
            "training": self.train_rows,
            "test": self.test_rows,
            "purged": self.purged_rows,
            "embargoed": self.embargoed_rows,
        }
        refits = f", and up to {self.refits:,} on some of the features" if self.refits else ""
        facts = {
            "Windows": f"{self.windows:,}",
            "Folds": f"{self.folds // self.windows:,} a window",
            "Fits": f"{self.fits:,}{refits}",
            "Tasks": f"{self.tasks:,}",
            "Rows": ", ".join(f"{n / self.folds:,.0f} {role}" for role, n in rows.items())
            + " in the average fold",
            "Memory": f"about {format_bytes(self.worker_bytes)} for a worker with one thread, "
            f"and {format_bytes(self.thread_bytes)} for each further thread",
        }
        return "\n".join(f"{name:8} {fact}" for name, fact in facts.items())


@dataclass(frozen=True)
class Budget:
    """The bytes that a study's largest window takes, piece by piece."""

    window: int  # its blocks, labels and fitted models
    step: int  # what each further window in flight adds
    task: int  # a running task's peak
    results: int  # of all windows, held by the client
    n_folds: int
    n_windows: int
    refits: bool  # whether a fold has work for any number of threads at a fit's peak
    is_slight: bool = False  # whether threads would only slow it down

    @classmethod
    def of(cls, panel: Panel, recipe: Recipe, plans: Sequence[WindowPlan]) -> Self:
        """The budget of these windows."""
        held = footprint.block_bytes(panel)
        first, last = [p.window.start for p in plans], [p.window.stop for p in plans]
        starts = [reader.start for reader in panel.readers]
        low, high = np.searchsorted(starts, first, "right") - 1, np.searchsorted(starts, last)
        total = np.cumsum([0, *held])
        train = max(fold["train_rows"] for plan in plans for fold in plan.counts)
        own = footprint.window_bytes(panel, recipe, plans, train)
        new = total[high[1:]] - total[np.maximum(high[:-1], low[1:])]
        return cls(
            window=int((total[high] - total[low]).max()) + own,
            step=int(new.max(initial=0)) + own,
            task=max(footprint.read_bytes(panel), footprint.fit_bytes(recipe, train)),
            results=footprint.result_bytes(recipe, plans),
            n_folds=len(plans[0].folds),
            n_windows=len(plans),
            refits=bool(recipe.doing(*REFITS)),
            is_slight=is_slight(recipe, train),
        )

    @classmethod
    def of_first_pass(cls, panel: Panel) -> Self:
        """The budget of reading the data and fitting nothing."""
        return cls(0, 0, footprint.read_bytes(panel), 0, n_folds=1, n_windows=1, refits=True)

    def need(self, threads: int, windows: int = 1) -> int:
        """The peak of one process with this many threads and windows in flight."""
        windows = min(windows, self.n_windows)
        fits = threads if self.refits else min(threads, windows * self.n_folds)
        return footprint.PROCESS + self.window + (windows - 1) * self.step + fits * self.task

    def on_this_machine(self, threads: int) -> tuple[int, int]:
        """The threads to use and the windows to have in flight; fewer if memory is short.

        No threads means the caller's own.
        """
        wanted = self._keeping_busy(threads)
        if self.need(threads, wanted) + self.results < _ANY_MACHINE_HAS:
            return (0, 1) if self.is_slight else (threads, wanted)
        limit, free = _machine_memory()
        self._require(self.need(1) + self.results, limit, "this machine has", "a larger machine")
        free -= self.results
        threads = next((n for n in range(threads, 1, -1) if self.need(n) <= free), 1)
        return threads, self._fitting(threads, self._keeping_busy(threads), free)

    def require_worker(self, threads: int, memory_limit: int) -> None:
        """Refuse a worker in which not even one window fits."""
        fewer = f"fewer threads a worker (each of its {threads} takes {format_bytes(self.task)}), "
        remedy = (fewer if self.need(1) < self.need(threads) else "") + "workers with more memory"
        has = f"a worker pauses at {_WORKER_PAUSES_AT:.0%} of its {format_bytes(memory_limit)}, or"
        self._require(self.need(threads), int(_WORKER_PAUSES_AT * memory_limit), has, remedy)

    def on_workers(self, n_workers: int, threads: int, memory_limit: int) -> int:
        """The windows to have in flight, with work in hand to make an adaptive cluster grow."""
        # The extra window gives a worker something to do while Dask moves tasks over to it.
        wanted = self._keeping_busy(2 * n_workers * threads) + 1
        room = _WORKER_PAUSES_AT * memory_limit
        if not memory_limit:
            return wanted
        each = self._fitting(threads, wanted, room)
        # Blocks spread over the workers, but any worker may get a fit on each of its threads.
        fits_crowd = replace(self, step=0).need(threads, wanted) > room
        return each if fits_crowd else min(wanted, each * n_workers)

    def _keeping_busy(self, threads: int) -> int:
        """Windows for a fit on every thread, and one more to cover a window's serial end."""
        return -(-threads // self.n_folds) + 1

    def _fitting(self, threads: int, windows: int, room: float) -> int:
        return next((n for n in range(windows, 1, -1) if self.need(threads, n) <= room), 1)

    def _require(self, need: int, room: int, has: str, remedy: str) -> None:
        if need > room:
            raise InputError(
                f"This study needs about {format_bytes(need)} of memory, but {has} "
                f"{format_bytes(room)}. Use {remedy}, shorter windows, fewer features or assets, "
                "or a smaller model (fewer trees, larger leaves)."
            )


def describe(
    panel: Panel, recipe: Recipe, grouper: Grouper, plans: Sequence[WindowPlan]
) -> Description:
    """Count a study's work without reading a factor or building a graph."""
    budget, counts = Budget.of(panel, recipe, plans), [c for plan in plans for c in plan.counts]
    refits = len(recipe.doing(*REFITS)) * len(recipe.features)
    return Description(
        windows=len(plans),
        folds=len(counts),
        fits=len(counts),
        refits=len(counts) * refits,
        tasks=count_tasks(panel, recipe, grouper, plans),
        **{role: sum(fold[role] for fold in counts) for role in counts[0]},
        worker_bytes=budget.need(1),
        thread_bytes=budget.task,
    )


def _machine_memory() -> tuple[int, int]:
    """The most that a run could get and what it can get now, less what this process holds."""
    from distributed.system import memory_limit  # slow to import, but it knows of containers

    held = psutil.Process().memory_info().rss - footprint.PROCESS
    limit = memory_limit() - max(held, 0)
    return limit, min(limit, psutil.virtual_memory().available + footprint.PROCESS)
