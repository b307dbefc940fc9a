"""The `dask.delayed` graph of a window.

load -> sums -> groups (fold) -> fit (fold) -> shuffle or refit (fold x batch) -> gather -> reduce
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from dask.delayed import Delayed

from distimp.execute.batches import refit_batches, shuffle_batches
from distimp.execute.steps import task
from distimp.measure.evaluation import market_levels, refit_batch, shuffle_batch
from distimp.measure.fitting import Fitted, fit_fold
from distimp.measure.outcome import gather_fold
from distimp.measure.recipe import Job, Recipe
from distimp.measure.rows import Rows, window_rows
from distimp.panel.block import Block, load_block
from distimp.panel.panel import Panel
from distimp.panel.slab import SlabReader
from distimp.panel.survey import survey
from distimp.plan.consensus import Grouping, find_consensus, group_features
from distimp.plan.correlation import shared_sums
from distimp.plan.groups import CorrelationClusters, Grouper
from distimp.plan.schedule import WindowPlan, date_text
from distimp.results.feedback import measure_feedback
from distimp.results.reduction import reduce_window


@dataclass(frozen=True)
class Loaded:
    """The tasks that hold some dates' block and its correlation sums."""

    start: int
    stop: int
    block: Delayed
    sums: Delayed


@dataclass(frozen=True)
class WindowGraph:
    """A window's result, the tasks that mark its folds as done, and the blocks that it uses."""

    result: Delayed
    folds: list[Delayed]
    loaded: Sequence[Loaded]


def count_tasks(panel: Panel, recipe: Recipe, grouper: Grouper, plans: Sequence[WindowPlan]) -> int:
    """The tasks of the first pass and of all windows, without building them."""
    starts = np.array([reader.start for reader in panel.readers])
    used = np.zeros(len(starts), bool)
    count = len(starts)
    for plan in plans:
        first = np.searchsorted(starts, plan.window.start, "right") - 1
        used[first : np.searchsorted(starts, plan.window.stop)] = True
        count += 4 + len(_halves(grouper, plan))  # rows, consensus, feedback and reduce
        for dates in (plan.dates_with("test", fold) for fold in plan.folds):
            batches = shuffle_batches(recipe, dates) + refit_batches(recipe, dates)
            count += 3 + bool(batches) + len(batches)  # groups, fit and gather; then levels
    return count + 2 * int(used.sum())


def survey_tasks(panel: Panel, digest: bool) -> list[Delayed]:
    """The first pass."""
    return [
        task("survey", _reading(panel, reader), survey, reader, panel.is_series, digest)()
        for reader in panel.readers
    ]


def load_tasks(panel: Panel, reader: SlabReader, kinds: np.ndarray) -> Loaded:
    """Read, prepare and rank some dates, and take their correlation sums."""
    where = _reading(panel, reader)
    block = task("load", where, load_block, reader, panel.preparation, kinds)()
    return Loaded(reader.start, reader.stop, block, task("sums", where, shared_sums)(block))


def window_graph(
    recipe: Recipe, grouper: Grouper, plan: WindowPlan, kinds: np.ndarray, loaded: Sequence[Loaded]
) -> WindowGraph:
    """Every task of one window, given the blocks that it overlaps."""
    where = f"window {plan.label}"
    blocks, sums = [part.block for part in loaded], [part.sums for part in loaded]
    labelling = plan.window, recipe.ranks_target, recipe.class_values
    rows = task("rows", where, window_rows, *labelling)(blocks)

    def grouping(dates: np.ndarray) -> Delayed:
        return task("groups", where, group_features, grouper, dates)(blocks, sums)

    groupings = [grouping(plan.dates_with("train", fold)) for fold in plan.folds]
    folds = [
        _fold_graph(
            Job(recipe, plan.window, fold, plan.dates_with("test", fold)),
            f"{where}, fold {fold.number}",
            groups,
            rows,
            loaded,
        )
        for fold, groups in zip(plan.folds, groupings, strict=True)
    ]
    consensus = task("consensus", where, find_consensus, grouper, recipe.features)(
        groupings, [grouping(half) for half in _halves(grouper, plan)]
    )
    feedback = task("feedback", where, measure_feedback, plan)(rows, blocks)
    result = task("reduce", where, reduce_window, recipe, plan, kinds)(consensus, folds, feedback)
    return WindowGraph(result, folds, loaded)


def _halves(grouper: Grouper, plan: WindowPlan) -> list[np.ndarray]:
    """The dates on which to group again, to see how stable the groups are."""
    halves = np.array_split(np.arange(plan.window.start, plan.window.stop), 2)
    return halves if isinstance(grouper, CorrelationClusters) and len(halves[1]) else []


def _fold_graph(
    job: Job, where: str, groups: Delayed, rows: Delayed, loaded: Sequence[Loaded]
) -> Delayed:
    blocks = [part.block for part in loaded]
    fitted = task("fit", where, _fit_once_grouped, job)(groups, rows, blocks)
    levels = task("levels", where, market_levels, job)(blocks)
    batches = [
        task("shuffle", where, shuffle_batch, job, batch)(
            fitted, groups, rows, levels, _holding(batch.dates, loaded)
        )
        for batch in shuffle_batches(job.recipe, job.test_dates)
    ]
    batches += [
        task("refit", where, refit_batch, job, batch)(groups, rows, blocks)
        for batch in refit_batches(job.recipe, job.test_dates)
    ]
    return task("gather", where, gather_fold, job)(fitted, groups, batches)


def _fit_once_grouped(job: Job, groups: Grouping, rows: Rows, blocks: Sequence[Block]) -> Fitted:
    """Waiting for the groups keeps a fitted model from lying idle in memory."""
    return fit_fold(job, rows, blocks)


def _holding(dates: np.ndarray, loaded: Sequence[Loaded]) -> list[Delayed]:
    return [part.block for part in loaded if ((dates >= part.start) & (dates < part.stop)).any()]


def _reading(panel: Panel, reader: SlabReader) -> str:
    first, last = (date_text(panel.dates[place]) for place in (reader.start, reader.stop - 1))
    return f"reading {first} to {last}"
