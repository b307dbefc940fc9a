"""Score a batch of a fold's test dates and units, a unit being a feature or a group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from distimp.measure.donors import Guides, Shuffle
from distimp.measure.fitting import Fitted, fit_fold
from distimp.measure.methods import REFITS, Method
from distimp.measure.recipe import Job
from distimp.measure.rows import Rows
from distimp.panel.block import Block, levels_on
from distimp.panel.survey import Kind
from distimp.plan.consensus import Grouping

_PREDICTIONS_AT_ONCE = 400_000  # keeps a kernel's output in cache until it is scored
_PLAIN_ROWS_AT_ONCE = 50_000  # spreads the overhead of a model's own predict
SKILL = "skill"
SKILL_LINES = ("score", "baseline", "weight")


@dataclass(frozen=True)
class Batch:
    """A share of a fold's work: these test dates, and every `stride`-th unit from `first`."""

    dates: np.ndarray
    first: int = 0
    stride: int = 1

    def units(self, labels: np.ndarray) -> np.ndarray:
        """This batch's share of the units that `labels` numbers."""
        return np.arange(self.first, labels.max() + 1, self.stride)


@dataclass(frozen=True)
class Patch:
    """Part of a fold's table: of a shuffle's losses, a refit's scores, or its SKILL_LINES."""

    table: str
    lines: np.ndarray
    dates: np.ndarray
    values: np.ndarray


def unit_labels(method: Method, grouping: Grouping) -> np.ndarray:
    """Each feature's unit under a method."""
    return grouping.labels if method.clustered else np.arange(len(grouping.labels))


def market_levels(job: Job, blocks: Sequence[Block]) -> np.ndarray:
    """The market-wide features' values on a fold's test dates."""
    return levels_on(blocks, job.test_dates)


def shuffle_batch(
    job: Job,
    batch: Batch,
    fitted: Fitted,
    grouping: Grouping,
    rows: Rows,
    levels: np.ndarray,
    blocks: Sequence[Block],
) -> list[Patch]:
    """The model's own score, and how much worse it gets as each unit is shuffled."""
    market = blocks[0].kinds == Kind.MARKET
    patches: list[Patch] = []
    for methods, guides in _passes(job, grouping):
        labels = [unit_labels(method, grouping) for method in methods]
        units = [batch.units(line) for line in labels]
        slots, n_slots = _slots(labels, units, len(market))
        repeats = range(job.recipe.n_repeats if n_slots else 1)
        shuffles = [Shuffle.of(job, repeat, guides, market, levels) for repeat in repeats]
        chunks = [
            _shuffle_chunk(job, fitted, chunk, blocks, shuffles, slots, n_slots)
            for chunk in _chunks(job, rows.on(batch.dates), fitted, n_slots)
        ]
        skill, *losses = np.split(
            np.hstack(chunks), np.cumsum([len(SKILL_LINES), *map(len, units)])[:-1]
        )
        if batch.first == 0 and not patches:
            patches.append(Patch(SKILL, np.arange(len(skill)), batch.dates, skill))
        for method, lines, values in zip(methods, units, losses, strict=True):
            patches.append(Patch(method.name, lines, batch.dates, values))
    return patches


def refit_batch(
    job: Job, batch: Batch, grouping: Grouping, rows: Rows, blocks: Sequence[Block]
) -> list[Patch]:
    """The score of a model fitted on each unit alone, or without it."""
    test, recipe = rows.on(batch.dates), job.recipe
    selection = test.select(blocks)

    def scored(features: np.ndarray) -> np.ndarray:
        predictions = fit_fold(job, rows, blocks, features).predict(selection.read(features))
        return recipe.score.of(predictions, test, recipe.is_series)[0]

    patches = []
    for method in recipe.doing(*REFITS):
        labels, alone = unit_labels(method, grouping), method.action == "fit_alone"
        units = batch.units(labels)
        scores = [scored(np.flatnonzero((labels == unit) == alone)) for unit in units]
        table = np.reshape(scores, (len(units), len(batch.dates)))
        patches.append(Patch(method.name, units, batch.dates, table))
    return patches


def _passes(job: Job, grouping: Grouping) -> Iterator[tuple[list[Method], Guides | None]]:
    """Methods that share their donors share a pass; the model's own score needs one at least."""
    plain, conditional = job.recipe.doing("shuffle"), job.recipe.doing("shuffle_alike")
    if plain or not conditional:
        yield plain, None
    for method in conditional:
        guide = Guides.for_groups if method.clustered else Guides.for_features
        yield [method], guide(grouping.correlation, grouping.labels)


def _slots(
    labels: list[np.ndarray], units: list[np.ndarray], n_features: int
) -> tuple[np.ndarray, int]:
    slots, n_slots = np.full((max(len(labels), 1), n_features), -1, np.int32), 0
    for line, label, chosen in zip(slots, labels, units, strict=False):
        wanted = np.isin(label, chosen)
        line[wanted] = n_slots + np.searchsorted(chosen, label[wanted])
        n_slots += len(chosen)
    return slots, n_slots


def _chunks(job: Job, rows: Rows, fitted: Fitted, n_slots: int) -> list[Rows]:
    """Runs of whole dates to predict at once; a single series may be scored only as a whole."""
    if job.recipe.is_series and job.recipe.score.fewest_rows > 1:
        return [rows]
    size = _PREDICTIONS_AT_ONCE // ((1 + n_slots) * len(fitted.baseline))
    size = _PLAIN_ROWS_AT_ONCE if fitted.path == "plain" else min(max(size, 500), 4_000)
    bounds = rows.bounds
    cuts = bounds[np.searchsorted(bounds, np.arange(0, len(rows), size))]
    return [rows[first:last] for first, last in pairwise(np.unique([*cuts, len(rows)]))]


def _shuffle_chunk(
    job: Job,
    fitted: Fitted,
    rows: Rows,
    blocks: Sequence[Block],
    shuffles: list[Shuffle],
    slots: np.ndarray,
    n_slots: int,
) -> np.ndarray:
    """SKILL_LINES and then each slot's importance, x dates."""
    X, score, is_series = rows.select(blocks).read(), job.recipe.score, job.recipe.is_series
    losses = []
    for shuffle in shuffles:
        predictions = fitted.predict_swapped(X, shuffle.donors(X, rows), slots, n_slots)
        scores = score.of(predictions, rows, is_series)
        losses.append(score.sign * (scores[0] - scores[1:]) + 0.0)  # + 0.0 clears negative zeros
    baseline = score.of(np.tile(fitted.baseline, (1, len(rows), 1)), rows, is_series)[0]
    weight = np.add.reduceat(rows.weight, rows.bounds[:-1]) / np.diff(rows.bounds)
    return np.vstack([scores[0], baseline, weight, np.mean(losses, axis=0)])
